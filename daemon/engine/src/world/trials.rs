//! What the operator does with a trial cluster.

use std::collections::BTreeMap;

use kbheal_model::{effect::TrialOrder, time::Time, *};
use kbheal_policy::recipe::ProofAnswer;

use super::{World, labels};

#[derive(Default)]
pub struct Trials {
    /// Every one that the daemon has created, with the time.
    pub ordered: Vec<(TrialOrder, Time)>,
    /// By the name of a backup or an archive.
    pub flaws: BTreeMap<Text, Flaw>,
    pub have_no_room: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    Truncated,
    Empty,
    Gap,
}

impl World {
    pub(super) fn accept_trial(&mut self, order: TrialOrder) -> Key {
        let key = order.cluster.clone();
        if self.api.get::<Cluster>(&key.name).is_none() {
            let (uid, phase) = (key.name.clone(), "Creating".into());
            self.api.put(Cluster {
                key: key.clone(),
                uid,
                phase,
                restoring: true,
                is_trial: true,
                ..Cluster::default()
            });
            let set = set_name(&key.name, &order.component);
            let claim = key.sibling(format!("data-{set}-0"));
            self.api.put(PersistentVolumeClaim {
                uid: claim.name.clone(),
                key: claim,
                set: Some(set),
                ..Default::default()
            });
            self.trials.ordered.push((order, self.now));
        }
        key
    }

    pub fn trial_order(&self, name: &str) -> Option<&TrialOrder> {
        self.trials.ordered.iter().map(|(order, _)| order).rfind(|order| name.starts_with(order.cluster.name.as_str()))
    }

    fn flaw_of(&self, order: &TrialOrder) -> Option<Flaw> {
        [&order.restoration.backup]
            .into_iter()
            .chain(&order.restoration.archive)
            .find_map(|name| self.trials.flaws.get(name))
            .copied()
    }

    pub(super) fn trial_deadlines(&self) -> impl Iterator<Item = Time> {
        self.trials.ordered.iter().map(|(_, at)| self.timing.restore.after(*at))
    }

    pub(super) fn run_trials(&mut self) {
        let is_open = |(order, _): &&(TrialOrder, Time)| {
            self.api.get(&order.cluster.name).is_some_and(|it: &Cluster| it.restoring)
        };
        let open = Vec::from_iter(self.trials.ordered.iter().filter(is_open).cloned());
        let node = self
            .api
            .all::<Node>()
            .find(|node| node.is_ready() && !self.trials.have_no_room)
            .map(|it| it.key.name.clone());
        for (order, at) in open.into_iter().filter(|_| node.is_some() && !self.troubles.no_operator) {
            let (key, flaw) = (&order.cluster, self.flaw_of(&order));
            let pod = |name: String| Pod {
                uid: name.as_str().into(),
                key: key.sibling(name),
                node: node.clone(),
                is_running: true,
                ..Pod::default()
            };
            let restore = |number| Pod {
                labels: labels(&[("restore", &key.name)]),
                ..pod(format!("{}-restore-{number}", key.name))
            };
            let set = set_name(&key.name, &order.component);
            let pods = match flaw {
                _ if !self.timing.restore.has_passed(at, self.now) => vec![restore(0)],
                Some(Flaw::Truncated) => Vec::from_iter((0..2).map(|number| Pod {
                    phase: "Failed".into(),
                    is_running: false,
                    ..restore(number)
                })),
                _ => vec![Pod { set: Some(set.clone()), ..pod(format!("{set}-0")) }],
            };
            if pods[0].set.is_some() && flaw != Some(Flaw::Gap) {
                self.api.edit(&key.name, |it: &mut Cluster| (it.phase, it.restoring) = ("Running".into(), false));
                let source = self
                    .api
                    .all::<BackupPolicy>()
                    .find(|it| set_name(&it.coverage.cluster, &it.coverage.component) == order.source.name);
                if let Some(source) = source.cloned() {
                    let coverage = Coverage { cluster: key.name.clone(), ..source.coverage.clone() };
                    self.api.put(BackupPolicy { key: key.clone(), coverage, ..source });
                }
            }
            for pod in pods {
                if self.api.get(&pod.key.name) != Some(&pod) {
                    self.api.put(pod);
                }
            }
        }
    }

    pub(super) fn check_trial(&self, pod: &str) -> ProofAnswer {
        match self.trial_order(pod).and_then(|order| self.flaw_of(order)) {
            _ if self.troubles.unreachable_proofs => ProofAnswer::Untaken("no answer".into()),
            Some(Flaw::Gap) => ProofAnswer::Never("a log is missing".into()),
            Some(_) => ProofAnswer::No("it has no rows".into()),
            None => ProofAnswer::Yes,
        }
    }

    /// The claim of a failed restore outlives its Cluster, so it goes only if it is named.
    pub(super) fn delete_trial(&mut self, cluster: &Key, claims: &[(Text, Text)]) -> Vec<(Kind, Key)> {
        let is_its_own = |key: &&Key| key.name.starts_with(cluster.name.as_str());
        let kinds = [Kind::Cluster, Kind::BackupPolicy, Kind::Pod];
        let own = kinds.into_iter().flat_map(|kind| {
            self.api.objects(kind).map(Object::key).filter(is_its_own).map(move |key| (kind, key.clone()))
        });
        let claims = claims.iter().map(|(name, _)| (Kind::PersistentVolumeClaim, cluster.sibling(name)));
        let deleted = Vec::from_iter(own.chain(claims).chain([(Kind::Cluster, cluster.clone())]));
        deleted.iter().for_each(|(kind, key)| self.api.delete(*kind, &key.name));
        deleted
    }
}
