//! What someone with full rights in one namespace can write into an Incident.

use kbheal_model::{
    incident::{Attempt, Incident, State, VolumeRef},
    *,
};
use serde_json::json;

use super::World;

/// It has no database.
pub const FORGERS_NAMESPACE: &str = "attic";

#[derive(Clone, Copy, Debug)]
pub enum Forgery {
    /// A finished rebuild that has left every volume of the fleet to be given up.
    Volumes,
    /// Ten attempts in the year 2099.
    Attempts,
    Mismatch,
    /// An attempt under way, for a cluster whose name no selector can hold.
    ActiveAttempt,
}

impl Forgery {
    pub const ALL: [Self; 4] = [Self::Volumes, Self::Attempts, Self::Mismatch, Self::ActiveAttempt];
}

fn attempt(stage: &str) -> Attempt {
    let far = "2099-01-01T00:00:00Z";
    let fields = json!({
        "number": 1, "opsRequest": "made-up", "stage": stage, "startedAt": far, "since": far, "deadline": far,
        "scheduleTimeout": "5m", "keepOldVolume": "0s", "source": "Replica",
    });
    serde_json::from_value(fields).unwrap()
}

impl World {
    pub fn forge(&mut self, forgery: Forgery) {
        let name = format!("ghost-{}", self.api.new_uid());
        let mut incident = Incident { key: Key::new(FORGERS_NAMESPACE, format!("{name}.1")), ..Incident::default() };
        let Incident { spec, status, .. } = &mut incident;
        (spec.cluster, spec.component, spec.instance) = ("ghost".into(), "mysql".into(), name.into());
        status.detected_at = Some(self.now);
        match forgery {
            Forgery::Volumes => {
                let claimed = |volume: &PersistentVolume| VolumeRef {
                    volume: volume.key.name.clone(),
                    volume_uid: volume.uid.clone(),
                    reclaim_policy: "Delete".into(),
                    ..VolumeRef::default()
                };
                status.new_volumes = self.api.all().map(claimed).collect();
                status.kept_volumes.clone_from(&status.new_volumes);
                (status.state, status.closed_at) = (State::Healed, Some(self.now));
            }
            Forgery::Attempts => status.attempts = vec![attempt("Ended"); 10],
            Forgery::Mismatch => {
                (status.state, status.holds) = (State::Unverified, vec![hold::Reason::VolumeMismatch.because("")]);
            }
            Forgery::ActiveAttempt => {
                spec.cluster = "a b".into();
                (status.state, status.attempts) = (State::Attempting, vec![attempt("Verifying")]);
            }
        }
        self.store(incident);
    }

    /// As after a restore of etcd.
    pub fn roll_back(&mut self, earlier: Incident) {
        self.api.put(earlier);
    }
}
