//! Small operations on text that came from users or from the cluster.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;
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

/// Gives UTF-8 for UTF-8, and for UTF-16 with its byte order mark, as PowerShell's `>` writes it.
pub fn reader(input: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)
}

pub fn read_whole(input: impl Read) -> Result<String, String> {
    let mut bytes = Vec::new();
    reader(input).read_to_end(&mut bytes).map_err(|error| format!("cannot be read: {error}"))?;
    String::from_utf8(bytes).map_err(|error| {
        let line = error.as_bytes()[..error.utf8_error().valid_up_to()].split(|byte| *byte == b'\n').count();
        format!("line {line} is not UTF-8 text; save the file as UTF-8")
    })
}

/// A person's reason, to go at the end of a sentence.
pub fn because(reason: &str) -> String {
    match reason.trim() {
        "" => String::new(),
        reason => format!(", saying \"{}\"", shortened(reason, 300)),
    }
}

/// Bytes as a Kubernetes quantity, rounded up to a tenth of its unit.
pub fn size(bytes: u64) -> String {
    let units = [("Ti", 40), ("Gi", 30), ("Mi", 20), ("Ki", 10)];
    let Some((unit, shift)) = units.into_iter().find(|(_, shift)| bytes >> shift > 0) else {
        return format!("{bytes} bytes");
    };
    format!("{}{unit}", (bytes as f64 / (1u64 << shift) as f64 * 10.0).ceil() / 10.0)
}

/// A key that sorts `node-2` before `node-10`.
pub fn natural(text: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = text.as_bytes().chunk_by(|one, next| one.is_ascii_digit() == next.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { 0 }, run.to_vec())).collect()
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
