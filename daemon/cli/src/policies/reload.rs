//! Notices changed policy files.
//!
//! File events only make it prompt. They stop without a word when a watched symlink is swapped, so the files are
//! also read on a timer, and only their content decides.

use std::{io, path::PathBuf, sync::mpsc, thread, time::Duration};

use kbheal_policy::PolicySet;
use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::mpsc::{Receiver, channel},
};

use super::{Reading, Rejected, revision};

const READ_EVERY: Duration = Duration::from_secs(1);
/// Files count as written once they have stood still for this long.
const SETTLE: Duration = Duration::from_millis(250);
/// A lock that lasts longer was left behind by a git that crashed.
const MOST_SETTLES_FOR_GIT: u32 = 40;

pub struct Reload {
    pub parsed: Result<PolicySet, Rejected>,
    pub revision: Option<String>,
    pub files_hash: String,
}

enum Cause {
    Files,
    /// SIGHUP loads the files even if they have not changed, so that whoever sent it gets a record.
    Signal,
}

/// Sends each new content of the files, parsed or rejected, until the receiver is dropped.
pub fn follow(paths: Vec<PathBuf>, mut current: Reading) -> io::Result<Receiver<Reload>> {
    let ((changes, receiver), (wake, woken)) = (channel(1), mpsc::channel());
    let (mut hangups, on_hangup) = (signal(SignalKind::hangup())?, wake.clone());
    tokio::spawn(async move { while hangups.recv().await.is_some() && on_hangup.send(Cause::Signal).is_ok() {} });
    thread::spawn(move || {
        let mut _watcher = watch(&paths, wake.clone());
        while !changes.is_closed() {
            let causes = woken.recv_timeout(READ_EVERY).into_iter().chain(woken.try_iter());
            let is_asked = causes.filter(|cause| matches!(cause, Cause::Signal)).count() > 0;
            let reading = Reading::of(&paths);
            if reading == current && !is_asked {
                // A busy file beside the policies must not keep them being read.
                thread::sleep(SETTLE);
                continue;
            }
            let reading = settled(&paths, reading);
            if reading != current || is_asked {
                current = reading;
                _watcher = watch(&paths, wake.clone());
                let (revision, files_hash) = (current.revision.clone(), current.hash());
                let _ = changes.blocking_send(Reload { parsed: current.parse(), revision, files_hash });
            }
        }
    });
    Ok(receiver)
}

/// Half of a checkout can be a valid set, so git is waited for as well.
fn settled(paths: &[PathBuf], mut reading: Reading) -> Reading {
    let mut patience = MOST_SETTLES_FOR_GIT;
    loop {
        thread::sleep(SETTLE);
        let is_git_at_work = patience > 0 && paths.iter().any(|path| revision::is_changing(path));
        let again = Reading::of(paths);
        if again == reading && !is_git_at_work {
            return reading;
        }
        (reading, patience) = (again, patience.saturating_sub(1));
    }
}

fn watch(paths: &[PathBuf], wake: mpsc::Sender<Cause>) -> Option<RecommendedWatcher> {
    // Reading the files would otherwise be an event itself.
    let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
    let mut watcher = RecommendedWatcher::new(move |_| _ = wake.send(Cause::Files), config).ok()?;
    for path in paths {
        // The timer covers whatever cannot be watched.
        let _ = watcher.watch(path, RecursiveMode::Recursive);
    }
    Some(watcher)
}
