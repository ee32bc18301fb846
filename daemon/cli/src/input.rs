//! Turns a file's bytes into text.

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
