//! Takes the objects out of JSON lists as the bytes arrive, so that no list is ever held whole.
//!
//! serde_json can stream only from a blocking reader and at a third of its speed, so this walks the outer level and
//! hands serde_json one object at a time. What is cut off by the end of the buffer is parsed again with the next bytes.

use encoding_rs::{Decoder, DecoderResult, UTF_8};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

/// Several objects' worth, so that little is parsed twice.
const BATCH: usize = 192 << 10;

pub(crate) trait Sink {
    /// `text` starts with an item of a list whose fields so far are `list`, and may end anywhere. Returns its length.
    fn item(&mut self, text: &str, list: &Fields) -> Result<usize, Fault>;
    /// A whole top-level object, without its `items`.
    fn end(&mut self, fields: &Fields) -> Result<(), Fault>;
}

#[derive(Debug)]
pub(crate) enum Fault {
    Json(serde_json::Error),
    Refused(String),
}

/// The fields of a top-level object, as they were written.
#[derive(Default)]
pub(crate) struct Fields {
    pairs: Vec<(String, Box<RawValue>)>,
    pub is_list: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Level {
    Outside,
    Fields,
    Items,
    /// A top-level array, as `jq .items` prints.
    BareItems,
}

pub(crate) struct Splitter {
    decoder: Decoder,
    buffer: String,
    /// The buffer is parsed again once it has this many bytes.
    wanted: usize,
    lines_dropped: usize,
    level: Level,
    fields: Fields,
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::Json(error)
    }
}

impl Fields {
    pub fn get<'a, T: Deserialize<'a>>(&'a self, name: &str) -> Option<T> {
        self.pairs.iter().find(|(key, _)| key == name).and_then(|(_, value)| serde_json::from_str(value.get()).ok())
    }

    pub fn to_json(&self) -> String {
        let pairs = self.pairs.iter().map(|(key, value)| format!("{}:{value}", serde_json::json!(key)));
        format!("{{{}}}", pairs.collect::<Vec<_>>().join(","))
    }
}

/// The value at the start of `text`, and its length.
pub(crate) fn first<'a, T: Deserialize<'a>>(text: &'a str) -> serde_json::Result<(T, usize)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let value = values.next().unwrap_or_else(|| serde_json::from_str(text))?;
    Ok((value, values.byte_offset()))
}

/// The key at the start of `text`, and where its value starts.
pub(crate) fn key(text: &str) -> serde_json::Result<(String, usize)> {
    let (key, length) = first(text)?;
    Ok((key, text.len() - text[length..].trim_start_matches(|letter| letter == ':' || is_blank(letter)).len()))
}

pub(crate) fn skip_separators(text: &str) -> &str {
    text.trim_start_matches(|letter| letter == ',' || is_blank(letter))
}

fn is_blank(letter: char) -> bool {
    letter.is_ascii_whitespace()
}

impl Splitter {
    /// Reads UTF-8, or UTF-16 with its byte order mark.
    pub fn new() -> Self {
        let (decoder, fields) = (UTF_8.new_decoder(), Fields::default());
        Self { decoder, buffer: String::new(), wanted: BATCH, lines_dropped: 0, level: Level::Outside, fields }
    }

    /// No bytes mean the end. The error says where and what is wrong.
    pub fn feed(&mut self, bytes: &[u8], sink: &mut impl Sink) -> Result<(), String> {
        let is_end = bytes.is_empty();
        self.decode(bytes, is_end)?;
        if self.buffer.len() < self.wanted && !is_end {
            return Ok(());
        }
        // Cut there, the text never ends in a number that only looks whole.
        let usable = if is_end { self.buffer.len() } else { self.buffer.rfind([',', '}']).map_or(0, |at| at + 1) };
        let (buffer, mut done) = (std::mem::take(&mut self.buffer), 0);
        let line_at = |at: usize| 1 + buffer.as_bytes()[..at].iter().filter(|byte| **byte == b'\n').count();
        loop {
            let rest = skip_separators(&buffer[done..usable]);
            done = usable - rest.len();
            if rest.is_empty() && (!is_end || self.level == Level::Outside) {
                break;
            }
            match self.step(rest, sink) {
                Ok(length) => done += length,
                Err(Fault::Json(error)) if error.is_eof() && !is_end => break,
                Err(Fault::Json(error)) => {
                    let line = self.lines_dropped + line_at(done) + error.line().saturating_sub(1);
                    let cause = error.to_string();
                    return Err(format!(
                        "not valid JSON: {} at line {line}",
                        cause.split(" at line ").next().unwrap_or(&cause)
                    ));
                }
                Err(Fault::Refused(cause)) => {
                    return Err(format!("{cause} (line {})", self.lines_dropped + line_at(done)));
                }
            }
        }
        self.lines_dropped += line_at(done) - 1;
        self.buffer = buffer;
        self.buffer.drain(..done);
        self.wanted = BATCH.max(self.buffer.len() * 2);
        Ok(())
    }

    fn decode(&mut self, mut bytes: &[u8], is_end: bool) -> Result<(), String> {
        loop {
            self.buffer.reserve(bytes.len() + 8);
            match self.decoder.decode_to_string_without_replacement(bytes, &mut self.buffer, is_end) {
                (DecoderResult::InputEmpty, _) => return Ok(()),
                (DecoderResult::OutputFull, read) => bytes = &bytes[read..],
                (DecoderResult::Malformed(..), _) => {
                    let line = self.lines_dropped + 1 + self.buffer.matches('\n').count();
                    return Err(format!(
                        "line {line} is not {} text; save the file as UTF-8",
                        self.decoder.encoding().name()
                    ));
                }
            }
        }
    }

    /// Returns how much of `text` it has used.
    fn step(&mut self, text: &str, sink: &mut impl Sink) -> Result<usize, Fault> {
        self.level = match (self.level, text.bytes().next()) {
            (Level::Outside, Some(b'{')) => Level::Fields,
            (Level::Outside, Some(b'[')) => {
                self.fields.is_list = true;
                Level::BareItems
            }
            (Level::Outside, _) => {
                first::<IgnoredAny>(text)?;
                return Err(Fault::Refused("expected an object or a list".to_owned()));
            }
            (Level::Fields, Some(b'}')) | (Level::BareItems, Some(b']')) => {
                sink.end(&std::mem::take(&mut self.fields))?;
                Level::Outside
            }
            (Level::Fields, _) => return self.field(text),
            (Level::Items, Some(b']')) => Level::Fields,
            (Level::Items | Level::BareItems, _) => return sink.item(text, &self.fields),
        };
        Ok(1)
    }

    fn field(&mut self, text: &str) -> Result<usize, Fault> {
        let (key, start) = key(text)?;
        if key == "items" && text[start..].starts_with('[') {
            (self.level, self.fields.is_list) = (Level::Items, true);
            return Ok(start + 1);
        }
        let (value, length) = first::<&RawValue>(&text[start..])?;
        self.fields.is_list |= key == "items" && value.get() == "null";
        self.fields.pairs.push((key, value.to_owned()));
        Ok(start + length)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    impl Sink for Vec<Value> {
        fn item(&mut self, text: &str, _: &Fields) -> Result<usize, Fault> {
            let (value, length) = first(text)?;
            self.push(value);
            Ok(length)
        }

        fn end(&mut self, fields: &Fields) -> Result<(), Fault> {
            self.push(serde_json::from_str(&fields.to_json())?);
            Ok(())
        }
    }

    /// Parses at the cut, however short the text.
    fn split_at(bytes: &[u8], cut: usize) -> Result<Vec<Value>, String> {
        let (mut splitter, mut found) = (Splitter { wanted: 0, ..Splitter::new() }, Vec::new());
        for part in [&bytes[..cut], &bytes[cut..]].into_iter().filter(|part| !part.is_empty()).chain([&[][..]]) {
            splitter.feed(part, &mut found)?;
        }
        Ok(found)
    }

    fn items() -> [Value; 2] {
        [json!({"name": "é}, ]\"", "items": [1.5, -2]}), json!({"count": 1234, "none": null})]
    }

    #[test]
    fn the_result_is_the_same_wherever_the_bytes_are_cut() {
        let text = format!("{:#}\n{}", json!({"a": 1234, "items": items(), "z": {"y": true}}), json!({"alone": 1}));
        let [one, two] = items();
        let expected = vec![one, two, json!({"a": 1234, "z": {"y": true}}), json!({"alone": 1})];
        for cut in 0..text.len() {
            assert_eq!(split_at(text.as_bytes(), cut), Ok(expected.clone()), "cut at {cut}");
        }
    }

    #[test]
    fn a_list_that_is_cut_short_never_passes_for_whole() {
        let text = format!("{:#}", json!({"items": items(), "kind": "List"}));
        for length in 1..text.len() {
            assert!(split_at(&text.as_bytes()[..length], length / 2).is_err(), "{length} bytes");
        }
    }

    #[test]
    fn an_error_has_its_line_in_the_whole_text() {
        let text = "{\"items\": [\n{},\n{},\n{\n\"a\": oops}]}";
        for cut in 0..text.len() {
            assert_eq!(split_at(text.as_bytes(), cut), Err("not valid JSON: expected value at line 5".to_owned()));
        }
    }
}
