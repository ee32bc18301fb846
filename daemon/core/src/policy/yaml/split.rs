//! Cuts a file into documents.

use crate::policy::problem::Page;

/// Splits at `---`, which starts a document wherever it stands at the start of a line. Apart, each document can
/// have its own type and report its own errors.
pub fn documents<'a>(file: &'a str, text: &'a str) -> Vec<Page<'a>> {
    let text = text.trim_start_matches('\u{feff}');
    let mut found = Vec::new();
    let (mut start, mut lines_before, mut offset) = (0, 0, 0);
    let mut after_directive = false;
    for (number, line) in (0..).zip(text.split_inclusive('\n')) {
        let is_marker =
            line.strip_prefix("---").is_some_and(|rest| rest.chars().next().is_none_or(char::is_whitespace));
        if is_marker && !after_directive {
            found.push(Page { file, lines_before, text: &text[start..offset] });
            (start, lines_before) = (offset, number);
        }
        after_directive = line.starts_with('%');
        offset += line.len();
    }
    found.push(Page { file, lines_before, text: &text[start..] });
    found
}
