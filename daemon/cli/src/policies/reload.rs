//! Notices changed policy files.
//!
//! File events only make it prompt. They stop without a word when a watched symlink is swapped, so the files are
//! also read on a timer, and only their content decides.

use std::{path::PathBuf, sync::mpsc, thread, time::Duration};

use kbheal_core::policy::PolicySet;
use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::mpsc::{Receiver, channel};

use super::{Reading, Rejected};

const READ_EVERY: Duration = Duration::from_secs(1);
/// Files count as written once they have stood still for this long.
const SETTLE: Duration = Duration::from_millis(250);

/// Sends each new content of the files, parsed or rejected, until the receiver is dropped.
pub fn follow(paths: Vec<PathBuf>, mut current: Reading) -> Receiver<Result<PolicySet, Rejected>> {
    let (changes, receiver) = channel(1);
    thread::spawn(move || {
        let (wake, woken) = mpsc::sync_channel(1);
        let mut _watcher = watch(&paths, wake.clone());
        while !changes.is_closed() {
            let _ = woken.recv_timeout(READ_EVERY);
            let reading = Reading::of(&paths);
            thread::sleep(SETTLE);
            if reading != current && reading == Reading::of(&paths) {
                current = reading;
                _watcher = watch(&paths, wake.clone());
                let _ = changes.blocking_send(current.parse());
            }
        }
    });
    receiver
}

fn watch(paths: &[PathBuf], wake: mpsc::SyncSender<()>) -> Option<RecommendedWatcher> {
    // Reading the files would otherwise be an event itself.
    let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
    let mut watcher = RecommendedWatcher::new(move |_| _ = wake.try_send(()), config).ok()?;
    for path in paths {
        // The timer covers whatever cannot be watched.
        let _ = watcher.watch(path, RecursiveMode::Recursive);
    }
    Some(watcher)
}
