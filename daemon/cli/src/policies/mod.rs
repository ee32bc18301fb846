//! Finds and reads policy files.

pub mod diagnostics;
pub mod reload;
mod revision;

use std::{
    collections::BTreeSet,
    fmt,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use diagnostics::Severity;
use kbheal_model::text;
use kbheal_policy::{PolicySet, Problem, Review, SourceFile, Waiver};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

const LARGEST_FILE: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Rejected(pub Vec<Problem>);

impl fmt::Display for Rejected {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.iter().map(Problem::to_string).collect::<Vec<_>>().join("; "))
    }
}

impl Rejected {
    /// For a terminal, with a line break at its end.
    pub fn report(&self) -> String {
        diagnostics::for_terminal(Severity::Error, &self.0)
    }
}

impl std::error::Error for Rejected {}

/// What was on disk at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    origin: String,
    files: Vec<SourceFile>,
    problems: Vec<Problem>,
    revision: Option<String>,
    /// What `sha256sum` would print for the files.
    checksums: String,
}

/// Prints any warnings.
pub fn load(paths: &[PathBuf]) -> Result<PolicySet, Rejected> {
    Reading::of(paths).parse().inspect(|set| eprint!("{}", diagnostics::for_terminal(Severity::Warning, &set.warnings)))
}

pub fn load_waivers(paths: &[PathBuf]) -> Result<Vec<Waiver>, Rejected> {
    match if paths.is_empty() { Default::default() } else { Reading::of(paths).review() } {
        Review { set, errors, .. } if errors.is_empty() => Ok(set.waivers),
        Review { errors, .. } => Err(Rejected(errors)),
    }
}

impl Reading {
    pub fn of(paths: &[PathBuf]) -> Self {
        let names: Vec<String> = paths.iter().map(|path| path.display().to_string()).collect();
        let revision = paths.first().and_then(|path| revision::of(path));
        let mut reading = Self { origin: names.join(", "), revision, ..Self::default() };
        let mut seen = BTreeSet::new();
        for root in paths {
            // A ConfigMap's files are links into a hidden directory.
            let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
            for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.path())) {
                match entry {
                    Ok(entry) if entry.file_type().is_dir() || (entry.depth() > 0 && !is_policy_file(entry.path())) => {
                    }
                    Ok(entry) => {
                        if seen.insert(entry.path().canonicalize().unwrap_or_else(|_| entry.path().to_owned())) {
                            reading.add(entry.path());
                        }
                    }
                    Err(error) => reading.add_failure(root, &error),
                }
            }
        }
        reading
    }

    pub fn parse(&self) -> Result<PolicySet, Rejected> {
        match PolicySet::load(&self.origin, &self.files) {
            Ok(set) if self.problems.is_empty() => Ok(PolicySet { revision: self.revision.clone(), ..set }),
            parsed => Err(Rejected(self.with_unread_files(parsed.err().unwrap_or_default()))),
        }
    }

    /// Of the files' names and bytes, so that the chart can work it out as well.
    pub fn hash(&self) -> String {
        hex::encode(Sha256::digest(&self.checksums))
    }

    /// Stricter than [`Self::parse`], and with the tests.
    pub fn review(&self) -> Review {
        let Review { set, tests, errors } = Review::of(&self.origin, &self.files);
        Review {
            set: PolicySet { revision: self.revision.clone(), ..set },
            tests,
            errors: self.with_unread_files(errors),
        }
    }

    /// With a file unread, "no policy found" would only mislead.
    fn with_unread_files(&self, errors: Vec<Problem>) -> Vec<Problem> {
        let telling = errors.into_iter().filter(|problem| self.problems.is_empty() || problem.line.is_some());
        self.problems.iter().cloned().chain(telling).collect()
    }

    fn add(&mut self, path: &Path) {
        let name = path.display().to_string();
        let bytes = read_bytes(path).inspect(|bytes| {
            let file = path.file_name().unwrap_or_default().display();
            self.checksums += &format!("{}  {file}\n", hex::encode(Sha256::digest(bytes)));
        });
        match bytes.and_then(|bytes| text::read_whole(&bytes[..])) {
            Ok(text) => self.files.push(SourceFile { path: name, text }),
            Err(cause) => self.problems.push(Problem::in_file(name, cause)),
        }
    }

    fn add_failure(&mut self, root: &Path, error: &walkdir::Error) {
        let path = error.path().unwrap_or(root);
        // An editor's lock file, for one, is a link to nothing.
        let is_stray_link = path.is_symlink() && !path.exists() && (is_hidden(path) || !is_policy_file(path));
        if error.depth() == 0 || !is_stray_link {
            let cause = error.io_error().map_or_else(|| error.to_string(), ToString::to_string);
            self.problems.push(Problem::in_file(path.display().to_string(), format!("cannot be read: {cause}")));
        }
    }
}

fn read_bytes(path: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes));
    match read.map_err(|error| format!("cannot be read: {error}"))? as u64 {
        0..=LARGEST_FILE => Ok(bytes),
        _ => Err("a policy file may be 1 MiB at most; split it".to_owned()),
    }
}

fn lowercase_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn is_hidden(path: &Path) -> bool {
    lowercase_name(path).starts_with('.')
}

fn is_policy_file(path: &Path) -> bool {
    let name = lowercase_name(path);
    name.rsplit_once('.')
        .is_some_and(|(stem, ending)| matches!(ending, "yaml" | "yml" | "json") && stem != "kustomization")
}
