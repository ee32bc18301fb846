//! The format of a line.

use std::collections::HashMap;

use kbheal_core::incident::{Incident, Record};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize)]
pub(crate) struct Entry {
    #[serde(flatten)]
    record: Record,
    #[serde(flatten)]
    subject: Option<Subject>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Subject {
    incident: String,
    incident_id: String,
    namespace: String,
    cluster: String,
    instance: String,
}

impl Entry {
    pub fn new(record: Record, incident: Option<&Incident>) -> Self {
        let subject = incident.map(|incident| Subject {
            incident: incident.key.name.clone(),
            incident_id: incident.id(),
            namespace: incident.key.namespace.clone(),
            cluster: incident.spec.cluster.clone(),
            instance: incident.spec.instance.clone(),
        });
        Self { record, subject }
    }

    fn position(&self) -> Option<(&str, u32)> {
        Some((&self.subject.as_ref()?.incident_id, self.record.seq?))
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

/// The last `seq` of each incident.
#[derive(Clone, Default)]
pub(crate) struct Progress(HashMap<String, u32>);

impl Progress {
    pub fn of(&self, incident_id: &str) -> u32 {
        self.0.get(incident_id).copied().unwrap_or(0)
    }

    pub fn has(&self, entry: &Entry) -> bool {
        entry.position().is_some_and(|(incident_id, seq)| seq <= self.of(incident_id))
    }

    pub fn advance(&mut self, entry: &Entry) {
        if let Some((incident_id, seq)) = entry.position() {
            self.0.insert(incident_id.to_owned(), seq.max(self.of(incident_id)));
        }
    }

    /// A line that is no whole record counts for nothing, so a torn record is written again.
    pub fn read(&mut self, line: &[u8]) {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Position {
            incident_id: String,
            seq: u32,
        }
        if let Ok(Position { incident_id, seq }) = serde_json::from_slice(line) {
            let last = self.0.entry(incident_id).or_default();
            *last = seq.max(*last);
        }
    }
}
