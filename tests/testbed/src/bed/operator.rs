//! Stopping the operator, and having it do now what it does once an hour.

use std::sync::atomic::Ordering;

use super::Bed;
use crate::api::object::seconds_since;
use crate::kubeblocks::real::{self, DATA_PROTECTION, MANAGER};
use crate::{Kind, Object, OrFail};

impl Bed {
    /// Backups and restores go on, since another program runs them.
    pub async fn stop_operator(&self) {
        let _turn = self.sim().turn.lock().await;
        self.sim().manager_is_down.store(true, Ordering::Relaxed);
        self.plane.stop(MANAGER);
    }

    pub fn start_operator(&self) {
        self.sim().manager_is_down.store(false, Ordering::Relaxed);
        if let Some(programs) = &self.real_operator {
            real::run(&self.plane, self.version(), programs, MANAGER).or_fail();
        }
    }

    /// One round of the collector, which the real operator makes as it starts. Does not wait.
    pub async fn collect_expired_backups(&self) {
        if let Some(programs) = &self.real_operator {
            return real::run(&self.plane, self.version(), programs, DATA_PROTECTION).or_fail();
        }
        for backup in self.list(Kind::Backup).await {
            if seconds_since(backup.text("/status/expiration")) > 0 {
                self.delete(Kind::Backup, &backup.key()).await;
            }
        }
    }
}
