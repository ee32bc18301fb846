//! The series that name databases in trouble, and the bound on their number.

use std::collections::BTreeMap;

use kbheal_engine::report::{Trouble, Troubles};
use kbheal_model::Key;

/// For each trouble, so that a fleet with no backups cannot crowd out one stale primary.
pub const MOST_NAMED: usize = 100;

pub type Labels = Vec<(&'static str, String)>;

/// What is beyond the bound is counted with no name, so it still alerts.
pub fn series(mut troubles: Troubles) -> Vec<(Labels, usize)> {
    let mut series = BTreeMap::<Labels, usize>::new();
    for trouble in Trouble::ALL.iter().copied() {
        series.insert(labels(trouble, "", &Key::default()), 0);
        // Namespaces take turns, so that one cannot use up the names of the others.
        let (found, mut turns) = (troubles.0.remove(&trouble).unwrap_or_default(), BTreeMap::<_, usize>::new());
        let mut found = Vec::from_iter(found.into_iter().map(|entry| {
            let ((cluster, _), _) = &entry;
            (*turns.entry(cluster.namespace.clone()).and_modify(|turn| *turn += 1).or_default(), entry)
        }));
        found.sort();
        for (place, (_, ((cluster, detail), count))) in found.into_iter().enumerate() {
            let cluster = if place < MOST_NAMED { cluster } else { Key::default() };
            *series.entry(labels(trouble, &detail, &cluster)).or_default() += count;
        }
    }
    series.into_iter().collect()
}

/// Prometheus drops the empty ones. It has labels of its own called `namespace` and `cluster`, which say where kbheal runs.
fn labels(trouble: Trouble, detail: &str, cluster: &Key) -> Labels {
    let (reason, phase) = if trouble == Trouble::PostProvisionStuck { ("", detail) } else { (detail, "") };
    vec![
        ("trouble", format!("{trouble:?}")),
        ("reason", reason.to_owned()),
        ("phase", phase.to_owned()),
        ("database_namespace", name_or_nothing(&cluster.namespace)),
        ("database_cluster", name_or_nothing(&cluster.name)),
    ]
}

/// A tenant can write any text into an Incident, and one stray quote would spoil the whole scrape.
pub fn name_or_nothing(text: &str) -> String {
    let is_name = text.len() <= 253 && text.bytes().all(|it| it.is_ascii_alphanumeric() || b"-.".contains(&it));
    if is_name { text.to_owned() } else { String::new() }
}

#[test]
fn the_names_are_bounded_and_shared_fairly_and_the_rest_is_still_counted() {
    let mut troubles = Troubles::default();
    (0..500).for_each(|number| troubles.add(Trouble::HeldTooLong, "Budget", "big", &format!("db-{number}")));
    troubles.add(Trouble::HeldTooLong, "Budget", "small", "shop");
    troubles.add(Trouble::Stuck, "", "big", "a\"} 1\n");
    let series = BTreeMap::from_iter(series(troubles));
    let count = |trouble, detail, cluster| series[&labels(trouble, detail, &cluster)];
    assert_eq!(count(Trouble::HeldTooLong, "Budget", Key::new("small", "shop")), 1);
    assert_eq!(count(Trouble::HeldTooLong, "Budget", Key::default()), 501 - MOST_NAMED);
    assert_eq!(count(Trouble::Stuck, "", Key::new("big", "")), 1);
    assert_eq!((series.len(), series.values().sum()), (Trouble::ALL.len() + MOST_NAMED + 2, 502));
}
