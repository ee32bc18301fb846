//! The audit log: JSON lines, each with the SHA-256 of the line before it.
//!
//! Incidents and PostProvisionRuns hold the records that count. The log mirrors them, and catches up on whatever it has missed.

mod chain;
mod file;

use std::{
    collections::VecDeque,
    io::{self, Write},
    path::PathBuf,
};

use chain::{Chain, Entry, Progress};
use file::LogFile;
use kbheal_core::{incident::Record, ledger::Ledger};

pub struct AuditLog<W> {
    /// What has been taken in, whether or not it has reached the file.
    accepted: Progress,
    stream: W,
    stream_chain: Chain,
    file: Option<LogFile>,
    unwritten: VecDeque<Entry>,
}

impl<W: Write> AuditLog<W> {
    /// Every record also goes to `stream`. A file that cannot be used yet is reported by [`Self::sync`].
    pub fn new(path: Option<PathBuf>, stream: W) -> Self {
        let mut file = path.map(LogFile::new);
        let (stream_chain, accepted) = file.as_mut().and_then(|file| file.resume().ok()).unwrap_or_default();
        Self { accepted, stream, stream_chain, file, unwritten: VecDeque::new() }
    }

    /// Adds a record that belongs to no object.
    pub fn note(&mut self, record: Record) {
        self.accept(Entry { record, about: None });
    }

    /// Adds those of the ledger's records that the log does not have yet.
    pub fn mirror<'a>(&mut self, ledger: impl Into<Ledger<'a>>) {
        let ledger = ledger.into();
        for record in ledger.records_after(self.accepted.of(&ledger.about.id)) {
            self.accept(Entry { record: record.clone(), about: Some(ledger.about.clone()) });
        }
    }

    /// Puts everything accepted so far on disk. After an error nothing is lost, and the next call tries again.
    pub fn sync(&mut self) -> io::Result<()> {
        match &mut self.file {
            Some(file) if !self.unwritten.is_empty() => file.append(&self.unwritten).map(|()| self.unwritten.clear()),
            _ => Ok(()),
        }
    }

    fn accept(&mut self, entry: Entry) {
        self.accepted.advance(&entry);
        // A closed pipe must not stop healing, and the record is safe in its object.
        let _ = writeln!(self.stream, "{}", self.stream_chain.link(&entry)).and_then(|()| self.stream.flush());
        if self.file.is_some() {
            self.unwritten.push_back(entry);
        }
    }
}
