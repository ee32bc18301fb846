//! The commit that a checkout is at, read from its files: the daemon's image has no git.

use std::{
    fs,
    path::{Path, PathBuf},
};

/// Whether git is writing the files of the checkout.
pub(super) fn is_changing(path: &Path) -> bool {
    git_dir_of(path).is_some_and(|git_dir| git_dir.join("index.lock").exists())
}

fn git_dir_of(path: &Path) -> Option<PathBuf> {
    let path = path.canonicalize().ok()?;
    let dot_git = path.ancestors().map(|directory| directory.join(".git")).find(|candidate| candidate.exists())?;
    // In a linked worktree, as git-sync makes, `.git` is a file that names the real directory.
    match read(&dot_git) {
        Some(link) => Some(dot_git.parent()?.join(link.strip_prefix("gitdir: ")?)),
        None => Some(dot_git),
    }
}

pub(super) fn of(path: &Path) -> Option<String> {
    let git_dir = git_dir_of(path)?;
    let head = read(&git_dir.join("HEAD"))?;
    let commit = match head.strip_prefix("ref: ") {
        None => head,
        Some(branch) => {
            let common = read(&git_dir.join("commondir")).map_or(git_dir.clone(), |relative| git_dir.join(relative));
            read(&common.join(branch)).or_else(|| {
                let packed = read(&common.join("packed-refs"))?;
                packed
                    .lines()
                    .filter_map(|line| line.split_once(' '))
                    .find(|(_, name)| *name == branch)
                    .map(|(commit, _)| commit.to_owned())
            })?
        }
    };
    (commit.len() >= 40 && commit.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(commit)
}

fn read(file: &Path) -> Option<String> {
    fs::read_to_string(file).ok().map(|text| text.trim().to_owned())
}
