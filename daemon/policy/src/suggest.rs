//! What the writer of an unknown name may have meant.

const MOST_CHOICES: usize = 20;

/// The known name that differs from `name` only in case and punctuation, by a slip or two, or by an ending.
pub(crate) fn nearest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    let bare = |text: &str| text.chars().take(100).filter(|c| !"_- ".contains(*c)).collect::<String>().to_lowercase();
    let name = bare(name);
    let slips_allowed = (name.chars().count() / 3).clamp(1, 2);
    let by_distance = known.iter().map(|one| (strsim::damerau_levenshtein(&bare(one), &name), *one));
    let closest = by_distance.min_by_key(|(distance, _)| *distance).filter(|(distance, _)| *distance <= slips_allowed);
    closest.map(|(_, one)| one).or_else(|| {
        let mut longer = known.iter().filter(|one| name.len() >= 4 && bare(one).starts_with(&name));
        longer.next().filter(|_| longer.next().is_none()).copied()
    })
}

/// The end of a message about an unknown name. `prefix` goes before a suggestion.
pub fn advice(name: &str, prefix: &str, known: &[&str]) -> String {
    match nearest(name, known) {
        Some(meant) => format!("did you mean `{prefix}{meant}`?"),
        None if known.is_empty() => "there are none".to_owned(),
        None if known.len() > MOST_CHOICES + 1 => format!("choose from {}, ...", known[..MOST_CHOICES].join(", ")),
        None => format!("choose from {}", known.join(", ")),
    }
}
