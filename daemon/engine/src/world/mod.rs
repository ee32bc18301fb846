//! The one in-memory world: the truth about machines and data, the controllers that act on it, and a daemon that runs
//! the real [`Driver`](crate::Driver) and sees the rest only through watches. `kbheal test`, the stories and the random
//! histories all play in it.

mod actions;
mod api;
mod daemon;
mod effects;
mod fleet;
mod helpers;
mod medik8s;
mod operator;
mod steps;
mod switchover;
mod trials;
mod workloads;

use std::{
    collections::{BTreeMap, VecDeque},
    rc::Rc,
};

pub use actions::{Actions, Start};
pub use api::Api;
pub use daemon::{Daemon, Mishap};
pub use fleet::{Content, Disk, Replica, Symptom, labels, pinned_by};
use kbheal_model::{
    HOSTNAME_LABEL, Key, KubeBlocks, Node, NodeTerm, PersistentVolume, Pod, Text,
    effect::Write,
    incident::TaskKind,
    time::{Duration, Time},
};
use kbheal_policy::{
    PolicySet,
    policy_test::{ProofOutcome, StepOutcomes},
    recipe::ProofAnswer,
};
pub use medik8s::Medik8s;
pub use operator::{Fate, Order};
pub use trials::{Flaw, Trials};
pub use workloads::CORRUPTION;

use crate::{Alerts, Step};

/// How long things take.
#[derive(Clone, Copy)]
pub struct Timing {
    pub restore: Duration,
    pub backup: Duration,
    pub action: Duration,
    /// Until the pods of a deleted Node are deleted.
    pub pod_collection: Duration,
    pub settle: Duration,
}

/// Ways in which the controllers can let the databases down.
#[derive(Default)]
pub struct Troubles {
    pub no_controllers: bool,
    pub no_operator: bool,
    pub no_failover: bool,
    /// It gets the primary's role at a failover or a switchover, if it is up.
    pub favourite: Option<Text>,
    pub frozen_phases: bool,
    pub no_new_pods: bool,
    pub no_new_volumes: bool,
    pub failing_backups: bool,
    pub failing_switchovers: bool,
    pub unreadable_logs: bool,
    /// What the replicas that are Ready print.
    pub ready_log: String,
    pub unreadable_loads: bool,
    pub unreachable_proofs: bool,
    pub refused_jobs: bool,
    /// So many proofs say yes whatever the truth.
    pub false_yeses: u32,
    /// What the proofs of these instances answer, whatever the truth.
    pub proof_answers: BTreeMap<Text, ProofAnswer>,
    pub no_roles: bool,
    /// Instances that crash for a reason that no rebuild cures.
    pub misconfigured: Vec<Text>,
    /// Writes that keep failing: their namespace, the wording of their [`Operation`](crate::Operation), and the status code of a refusal.
    pub blocked: Vec<(Text, &'static str, Option<u16>)>,
    /// Namespaces whose quota has no room for another claim.
    pub full_quotas: Vec<Text>,
    /// What the database makes of a volume that no rebuild has filled. Usually it cannot start on one.
    pub fresh_content: Option<Content>,
}

impl Troubles {
    fn refusal_of(&self, step: &Step) -> Option<Option<u16>> {
        let mut blocked = self.blocked.iter().filter(|(_, task, _)| *task == step.effect.operation().to_string());
        blocked.find(|(namespace, ..)| *namespace == step.owner.key().namespace).map(|(.., code)| *code)
    }
}

pub struct World {
    pub now: Time,
    pub timing: Timing,
    pub api: Api,
    pub daemon: Daemon,
    /// By the name of the PersistentVolume.
    pub disks: BTreeMap<Text, Disk>,
    pub troubles: Troubles,
    /// How the next rebuilds go.
    pub fates: VecDeque<Fate>,
    /// How they go once `fates` is empty.
    pub usual_fate: Fate,
    /// What the proof says after each of the next rebuilds, by component. After the last it tells the truth.
    pub proof_outcomes: BTreeMap<Text, VecDeque<ProofOutcome>>,
    /// By component.
    pub step_outcomes: BTreeMap<Text, StepOutcomes>,
    /// Each try, with the peer that it was put to.
    pub steps_taken: Vec<(TaskKind, Text)>,
    pub actions: Actions,
    pub medik8s: Medik8s,
    pub trials: Trials,
    /// Each with its manifest. No scheduler or autoscaler looks at them, unless a test plays one.
    pub placeholders: BTreeMap<Key, (Pod, serde_json::Value)>,
    /// How the storage driver ties a new local volume to its node.
    pub affinity: fn(&Node) -> Vec<NodeTerm>,
    /// Every write of the daemon's that has reached the API server.
    pub writes: Vec<Write>,
    /// The owner of the step that made the latest.
    pub last_writer: Key,
    /// Every OpsRequest that the daemon has created.
    pub requests: Vec<Order>,
    /// The replica that each Switchover has named.
    pub heirs: Vec<Text>,
    /// What Prometheus says, if it answers.
    pub alerts: Option<Alerts>,
    /// The volumes whose claims the operator has deleted, as they were then, each after its request.
    pub swapped_out: Vec<(Text, PersistentVolume)>,
    pub warnings: Vec<String>,
    /// By instance.
    pub proofs_taken: BTreeMap<Text, usize>,
    /// Backups that were read from a stale replica.
    pub stale_backups: Vec<Text>,
    pub components: Vec<Rc<[Replica]>>,
    #[cfg(test)]
    pub rows: crate::tests::Rows,
    #[cfg(test)]
    pub safety: crate::tests::Safety,
    rebuilds: Vec<operator::Rebuild>,
    /// Since when each pod, by UID, has been without a Ready node.
    stranded_since: BTreeMap<Text, Time>,
}

impl World {
    pub fn bare(version: KubeBlocks, policies: PolicySet, now: Time, timing: Timing) -> Self {
        Self {
            now,
            timing,
            api: Api::default(),
            daemon: Daemon::new(version, policies, timing.settle),
            disks: BTreeMap::new(),
            troubles: Troubles::default(),
            fates: VecDeque::new(),
            usual_fate: Fate::Succeeds,
            proof_outcomes: BTreeMap::new(),
            step_outcomes: BTreeMap::new(),
            steps_taken: Vec::new(),
            actions: Actions::new(),
            medik8s: Medik8s::default(),
            trials: Trials::default(),
            placeholders: BTreeMap::new(),
            affinity: |node| pinned_by(HOSTNAME_LABEL, node.hostname().unwrap_or(&node.key.name)),
            writes: Vec::new(),
            last_writer: Key::default(),
            requests: Vec::new(),
            heirs: Vec::new(),
            alerts: None,
            swapped_out: Vec::new(),
            warnings: Vec::new(),
            proofs_taken: BTreeMap::new(),
            stale_backups: Vec::new(),
            components: Vec::new(),
            #[cfg(test)]
            rows: Default::default(),
            #[cfg(test)]
            safety: Default::default(),
            rebuilds: Vec::new(),
            stranded_since: BTreeMap::new(),
        }
    }

    /// Moves the clock and lets every controller but the daemon take one step.
    pub fn advance(&mut self, by: Duration) {
        self.now = by.after(self.now);
        if !self.troubles.no_controllers {
            self.run_remediators();
            self.run_operator();
            self.run_trials();
            self.run_helper_pods();
            self.run_actions();
            self.run_workloads();
            #[cfg(test)]
            self.run_clients(by);
        }
    }

    /// The next time at which a controller acts by its clock alone.
    pub fn next_event(&self) -> Option<Time> {
        let times = self
            .operators_deadlines()
            .chain(self.trial_deadlines())
            .chain(self.action_deadlines())
            .chain(self.eviction_deadlines())
            .chain(self.medik8s.deadlines());
        times.filter(|time| *time > self.now).min()
    }
}
