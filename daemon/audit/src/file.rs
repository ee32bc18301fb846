//! Appends to the log file. It is opened for each write, so it may be moved away, or come back, at any time.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, BufRead, BufReader, Write},
    path::PathBuf,
    time::SystemTime,
};

use crate::chain::{Chain, Entry, Progress};

pub(crate) struct LogFile {
    path: PathBuf,
    chain: Chain,
    progress: Progress,
    ends_mid_line: bool,
    /// Length and modification time when last seen. While they hold, the file need not be read again.
    known: Option<(u64, SystemTime)>,
}

impl LogFile {
    pub fn new(path: PathBuf) -> Self {
        Self { path, chain: Chain::default(), progress: Progress::default(), ends_mid_line: false, known: None }
    }

    /// Where an earlier run left off.
    pub fn resume(&mut self) -> io::Result<(Chain, Progress)> {
        self.open()?;
        Ok((self.chain.clone(), self.progress.clone()))
    }

    pub fn append<'a>(&mut self, entries: impl IntoIterator<Item = &'a Entry> + Copy) -> io::Result<()> {
        let mut file = self.open()?;
        // A torn line is closed and kept: nothing is ever cut from the log.
        let mut text = String::from(if self.ends_mid_line { "\n" } else { "" });
        for entry in entries.into_iter().filter(|entry| !self.progress.has(entry)) {
            text.push_str(&self.chain.link(entry));
            text.push('\n');
        }
        self.known = None;
        file.write_all(text.as_bytes())?;
        file.sync_data()?;
        entries.into_iter().for_each(|entry| self.progress.advance(entry));
        self.ends_mid_line = false;
        self.known = Some(state_of(&file)?);
        Ok(())
    }

    fn open(&mut self) -> io::Result<File> {
        // A pipe would block the daemon, and a device may never end.
        if fs::metadata(&self.path).is_ok_and(|metadata| !metadata.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        let file = OpenOptions::new().read(true).append(true).create(true).open(&self.path)?;
        file.try_lock().map_err(|error| io::Error::other(format!("it cannot be locked: {error}")))?;
        let state = state_of(&file)?;
        if self.known != Some(state) {
            self.scan(&file)?;
            self.sync_name();
            self.known = Some(state);
        }
        Ok(file)
    }

    /// A new file outlasts a power cut only once its folder is synced, which not every file system can do.
    fn sync_name(&self) {
        let folder = self.path.canonicalize().ok().and_then(|path| File::open(path.parent()?).ok());
        let _ = folder.map(|folder| folder.sync_all());
    }

    fn scan(&mut self, file: &File) -> io::Result<()> {
        (self.chain, self.ends_mid_line) = (Chain::default(), false);
        let mut reader = BufReader::new(file);
        let mut line = Vec::new();
        while reader.read_until(b'\n', &mut line)? > 0 {
            self.ends_mid_line = line.pop_if(|byte| *byte == b'\n').is_none();
            self.chain.follow(&line);
            self.progress.read(&line);
            line.clear();
        }
        Ok(())
    }
}

fn state_of(file: &File) -> io::Result<(u64, SystemTime)> {
    let metadata = file.metadata()?;
    Ok((metadata.len(), metadata.modified()?))
}
