//! Small operations on text that came from users or from the cluster.

use sha2::{Digest, Sha256};

/// The first `digits` hexadecimal digits of the SHA-256 of `content`.
pub fn digest(content: &str, digits: usize) -> String {
    let mut hex = hex::encode(Sha256::digest(content));
    hex.truncate(digits);
    hex
}

/// At most `bytes` long, with an ellipsis where something was cut.
pub fn shortened(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    format!("{}...", &text[..text.floor_char_boundary(bytes.saturating_sub(3))])
}

/// One line that cannot steer a terminal or forge a log entry.
pub fn printable(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control() {
            line.extend(letter.escape_default());
        } else {
            line.push(letter);
        }
    }
    line
}

/// UTF-8, or UTF-16 with its byte order mark, as PowerShell's `>` writes it.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let (text, encoding, has_errors) = encoding_rs::UTF_8.decode(bytes);
    match text.find(['\u{fffd}', '\0']).filter(|_| has_errors || text.contains('\0')) {
        None => Ok(text.into_owned()),
        Some(at) => {
            let line = 1 + text[..at].matches('\n').count();
            Err(format!("line {line} is not {} text; save the file as UTF-8", encoding.name()))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortening_keeps_characters_whole() {
        assert_eq!(shortened("ééééé", 8), "éé...");
        assert_eq!(shortened("ééééé", 10), "ééééé");
    }

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(printable("a\n\u{1b}[2Jé"), "a\\n\\u{1b}[2Jé");
    }
}
