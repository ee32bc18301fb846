//! The files of one log: `audit.jsonl.000001`, `audit.jsonl.000002` and so on, then `audit.jsonl`.
//!
//! Numbers only grow, so a rotation is a single rename, and a crash cannot leave it half done.

use std::{
    fs, io,
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

/// Enough to keep these names apart from logrotate's `.1`.
const DIGITS: usize = 6;

#[derive(Clone, Copy, Debug)]
pub struct Rotation {
    /// A file is rotated once it has reached this many bytes.
    pub size: u64,
    /// How many rotated files to keep, if not all.
    pub keep: Option<NonZeroUsize>,
}

impl Default for Rotation {
    fn default() -> Self {
        Self { size: u64::MAX, keep: None }
    }
}

impl Rotation {
    pub(crate) fn rotate(self, current: &Path) -> io::Result<()> {
        let earlier = rotated_from(current)?;
        let mut name = current.as_os_str().to_owned();
        name.push(format!(".{:0DIGITS$}", earlier.last().map_or(1, |(number, _)| number.saturating_add(1))));
        fs::rename(current, name)?;
        let surplus = self.keep.map_or(0, |keep| (earlier.len() + 1).saturating_sub(keep.get()));
        earlier.iter().take(surplus).try_for_each(|(_, path)| fs::remove_file(path))
    }
}

/// Oldest first, each with its number.
pub(crate) fn rotated_from(current: &Path) -> io::Result<Vec<(u64, PathBuf)>> {
    let folder = current.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = current.with_file_name(entry?.file_name());
        found.extend(origin_of(&path).filter(|(origin, _)| origin == current).map(|(_, number)| (number, path)));
    }
    found.sort();
    Ok(found)
}

/// For a rotated file, the log's own name and the file's number.
pub(crate) fn origin_of(path: &Path) -> Option<(PathBuf, u64)> {
    let digits = path.extension()?.to_str().filter(|ending| ending.len() >= DIGITS)?;
    Some((path.with_extension(""), digits.parse().ok()?))
}
