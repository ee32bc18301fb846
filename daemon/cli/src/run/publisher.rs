//! Sends Kubernetes Events on the side, so that they never delay healing.

use std::time::Duration;

use kbheal_k8s::{Api, events::Notice};
use tokio::{
    sync::mpsc,
    task::JoinHandle,
    time::{Instant, sleep_until},
};

use super::throttle::Throttle;

const MOST_QUEUED: usize = 4096;
/// The calls that a record leads to have the API server first.
const DELAY: Duration = Duration::from_millis(200);

pub struct Publisher {
    /// Each with the moment at which it is due.
    notices: mpsc::Sender<(Instant, Notice)>,
    task: JoinHandle<()>,
}

impl Publisher {
    pub fn start(api: Api) -> Self {
        let (notices, mut queue) = mpsc::channel::<(Instant, Notice)>(MOST_QUEUED);
        let task = tokio::spawn(async move {
            let mut throttle = Throttle::new();
            while let Some((due, notice)) = queue.recv().await {
                sleep_until(due).await;
                throttle.wait_for_turn().await;
                if let Err(error) = notice.publish(&api).await {
                    tracing::warn!(cause = error.to_string(), "cannot publish an Event");
                }
            }
        });
        Self { notices, task }
    }

    pub fn send(&self, notice: Notice) {
        if self.notices.try_send((Instant::now() + DELAY, notice)).is_err() {
            tracing::warn!("an Event was dropped, as too many are waiting");
        }
    }

    /// Ends when the queue is empty.
    pub async fn close(self) {
        drop(self.notices);
        let _ = self.task.await;
    }
}
