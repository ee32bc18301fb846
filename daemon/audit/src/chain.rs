//! The format of a line.

use std::collections::HashMap;

use kbheal_core::{incident::Record, ledger::About};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize)]
pub(crate) struct Entry {
    #[serde(flatten)]
    pub record: Record,
    #[serde(flatten)]
    pub about: Option<About>,
}

impl Entry {
    fn position(&self) -> Option<(&str, u32)> {
        Some((&self.about.as_ref()?.id, self.record.seq?))
    }
}

/// The hash of the last line. All zeros before the first.
#[derive(Clone, Default)]
pub(crate) struct Chain([u8; 32]);

impl Chain {
    /// The line for an entry, without its line break.
    pub fn link(&mut self, entry: &Entry) -> String {
        #[derive(Serialize)]
        struct Line<'a> {
            v: u32,
            #[serde(flatten)]
            entry: &'a Entry,
            prev: String,
        }
        let line = Line { v: FORMAT_VERSION, entry, prev: hex::encode(self.0) };
        let line = one_line(&serde_json::to_string(&line).expect("a record has only string keys"));
        self.follow(line.as_bytes());
        line
    }

    pub fn follow(&mut self, line: &[u8]) {
        self.0 = Sha256::digest(line).into();
    }
}

/// JSON allows these characters as they are, but some readers end a line at them and terminals obey them.
fn one_line(json: &str) -> String {
    let mut line = String::with_capacity(json.len());
    for letter in json.chars() {
        if letter.is_control() || matches!(letter, '\u{2028}' | '\u{2029}') {
            line.push_str(&format!("\\u{:04x}", u32::from(letter)));
        } else {
            line.push(letter);
        }
    }
    line
}

/// The last `seq` of each ledger.
#[derive(Clone, Default)]
pub(crate) struct Progress(HashMap<String, u32>);

impl Progress {
    pub fn of(&self, id: &str) -> u32 {
        self.0.get(id).copied().unwrap_or(0)
    }

    pub fn has(&self, entry: &Entry) -> bool {
        entry.position().is_some_and(|(id, seq)| seq <= self.of(id))
    }

    pub fn advance(&mut self, entry: &Entry) {
        if let Some((id, seq)) = entry.position() {
            self.0.insert(id.to_owned(), seq.max(self.of(id)));
        }
    }

    /// A line that is no whole record counts for nothing, so a torn record is written again.
    pub fn read(&mut self, line: &[u8]) {
        #[derive(Deserialize)]
        struct Position {
            id: String,
            seq: u32,
        }
        if let Ok(Position { id, seq }) = serde_json::from_slice(line) {
            let last = self.0.entry(id).or_default();
            *last = seq.max(*last);
        }
    }
}
