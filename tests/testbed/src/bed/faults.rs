//! What can go wrong on a machine that stays up.

use super::Bed;
use crate::api::object::now;
use crate::kubeblocks::keys;
use crate::machines::{Damage, failover};
use crate::{JobKind, JobOutcome, Kind, Object, OrFail, locked};

impl Bed {
    /// Any pod that mounts the instance's present volume crash-loops with this log, from five restarts up.
    pub async fn corrupt(&self, instance: &str, log: &str) {
        let volume = self.volume_of(instance).await;
        locked(&self.sim().machines).damage.insert(volume.uid().into(), Damage::new(log));
        self.sim().cache.changed.notify_one();
        self.wait_for(Kind::Pod, instance, "crash-loops", |pod| !pod.is_ready()).await;
    }

    /// One more restart of a corrupt instance, with this log.
    pub async fn crash_again(&self, instance: &str, log: &str) {
        const RESTARTS: &str = "/status/containerStatuses/0/restartCount";
        let crashes = self.get(Kind::Pod, instance).await.number(RESTARTS) + 1;
        let volume = self.volume_of(instance).await;
        let damage = Damage { log: log.into(), crashes, last_crash: now() };
        locked(&self.sim().machines).damage.insert(volume.uid().into(), damage);
        self.sim().cache.changed.notify_one();
        self.wait_for(Kind::Pod, instance, "restarts", |pod| pod.number(RESTARTS) >= crashes).await;
    }

    pub async fn repair(&self, instance: &str) {
        for volume in self.volumes_of(instance).await {
            locked(&self.sim().machines).damage.remove(volume.uid());
        }
        self.sim().cache.changed.notify_one();
        self.wait_for(Kind::Pod, instance, "is ready", Object::is_ready).await;
    }

    /// While frozen, no secondary takes over from a lost primary.
    pub fn freeze_failover(&self, frozen: bool) {
        locked(&self.sim().machines).failover_frozen = frozen;
        self.sim().cache.changed.notify_one();
    }

    /// The engine's own choice, whoever was meant to get the role.
    pub async fn promote(&self, instance: &str) {
        let pod = self.get(Kind::Pod, instance).await;
        locked(&self.sim().machines).primaries.insert(failover::set_of(&pod), pod.uid().into());
        self.sim().cache.changed.notify_one();
        self.wait_for(Kind::Pod, instance, "is the primary", |pod| pod.label(keys::ROLE) == "primary").await;
    }

    /// While held, no job on that machine ends.
    pub fn hold_jobs_on(&self, node: &str, held: bool) {
        locked(&self.sim().machines).jobs_held_on.insert(node.into(), held);
        self.sim().cache.changed.notify_one();
    }

    /// How jobs of this kind end from now on, those that are being held included.
    pub fn set_jobs(&self, kind: JobKind, outcome: JobOutcome) {
        locked(&self.sim().machines).jobs.insert(kind, outcome);
        self.sim().cache.changed.notify_one();
    }

    /// For database pods that start from now on.
    pub fn set_start_takes(&self, time: std::time::Duration) {
        locked(&self.sim().machines).start_takes = time;
    }

    /// How many requests for container logs have reached a kubelet.
    pub fn log_reads(&self) -> usize {
        locked(&self.sim().machines).log_reads
    }

    /// Keeps the phases as they are, as a failing lifecycle action does. Only the stand-in can be told to.
    pub async fn freeze_phase(&self, cluster: &str, frozen: bool) {
        assert!(!self.has_real_operator(), "only the stand-in can freeze a phase: start the bed with `stand_in`");
        self.annotate(Kind::Cluster, cluster, keys::FROZEN_PHASE, frozen.then_some("true")).await;
        let _turn = self.sim().turn.lock().await;
        let key = self.get(Kind::Cluster, cluster).await.key();
        self.sim().cache.refresh(Kind::Cluster, &key).await.or_fail();
    }
}
