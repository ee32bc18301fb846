//! What one trial cluster is for, and how far it has come. It goes by the snapshot alone, so any daemon can carry it on.

use kbheal_model::{
    Key, Pod,
    effect::{TrialOrder, Write},
    incident::{Incident, Stage, TaskKind},
    replica_group::ReplicaGroup,
    restoration::Restoration,
    time::{Duration, Time, timestamp},
    trial::Trial,
};
use kbheal_policy::{
    DataCheck,
    recipe::{Probe, ProofAnswer, ProofCall, StepCall},
};

use crate::{Context, Effect};

/// The operator's Job may give up after so few pods.
const FAILED_RESTORES: usize = 2;
const MOST_SILENT_TRIES: usize = 5;
const PAUSE: Duration = Duration::seconds(10);
const PAUSE_WHILE_RECOVERING: Duration = Duration::seconds(45);

pub(crate) struct Job<'a> {
    pub context: &'a Context,
    pub group: &'a ReplicaGroup<'a>,
    pub cluster: Key,
    pub restoration: &'a Restoration,
    pub check: DataCheck,
}

pub(crate) enum Course {
    Absent,
    /// With the check to take, if one is due.
    Underway(Option<Effect>),
    Sound,
    Unsound {
        why: String,
        by_the_check: bool,
    },
    Inconclusive(String),
}

impl<'a> Job<'a> {
    /// For an attempt that has yet to get its backup.
    pub fn of_recovery(context: &'a Context, incident: &'a Incident, group: &'a ReplicaGroup<'a>) -> Option<Self> {
        let attempt = incident.active_attempt().filter(|attempt| attempt.stage == Stage::BackingUp)?;
        let cluster = Trial::key_for(&incident.key.sibling(&attempt.ops_request));
        let check = context.inputs().recipe_for(group).and_then(|recipe| recipe.restored.clone()).unwrap_or_default();
        Some(Self { context, group, cluster, restoration: attempt.recovery.as_ref()?, check })
    }

    pub fn trial(&self) -> Option<Trial<'a>> {
        Trial::find(&self.context.snapshot, &self.cluster, &self.group.set.component)
    }

    pub fn create(&self) -> Effect {
        let Restoration { archive, until, .. } = self.restoration;
        let time = archive.as_ref().map(|_| ("KBHEAL_RECOVERS_TO", timestamp(*until)));
        Effect::Write(Write::CreateTrial(Box::new(TrialOrder {
            cluster: self.cluster.clone(),
            source: self.group.component.key.clone(),
            component: self.group.set.component.clone(),
            restoration: self.restoration.clone(),
            restores_by_spec: self.context.snapshot.release().capabilities().restores_by_spec,
            variables: self.check.variables().into_iter().chain(time).collect(),
        })))
    }

    pub fn course(&self, now: Time) -> Course {
        let Some(trial) = self.trial() else { return Course::Absent };
        let unsound = |why: &str| Course::Unsound { why: why.to_owned(), by_the_check: false };
        let failures = trial.helpers.iter().filter(|pod| pod.phase == "Failed" && !pod.is_evicted).count();
        match trial.pod {
            _ if trial.cluster.deleting => Course::Inconclusive("Someone has deleted the trial cluster.".to_owned()),
            _ if trial.has_bypassed_its_restore() => Course::Inconclusive(
                "The trial cluster got an empty volume, because the provisioner of its storage class ignores the claim's \
                 dataSourceRef, by which this KubeBlocks restores."
                    .to_owned(),
            ),
            _ if failures >= FAILED_RESTORES && !trial.is_restored() => {
                unsound("Its restore has failed twice, so a file is cut short, missing or out of reach.")
            }
            Some(pod) if pod.is_crash_looping() && pod.oom_killed => {
                Course::Inconclusive("The restored database runs out of memory.".to_owned())
            }
            Some(pod) if pod.is_crash_looping() => unsound("The database does not start on the restored data."),
            // Only the engine knows that a recovery has stopped short, so it is asked before it is up.
            Some(pod) if trial.is_restored() || (pod.is_running && self.restoration.archive.is_some()) => {
                self.check(pod, trial.is_restored(), now)
            }
            _ => Course::Underway(None),
        }
    }

    fn check(&self, pod: &Pod, is_restored: bool, now: Time) -> Course {
        let Some(definition) = self.check.definition() else {
            return Course::Inconclusive("The engine's recipe has no check of restored data.".to_owned());
        };
        let step = StepCall { instance: pod.key.name.clone(), kind: TaskKind::Backup, number: is_restored.into() };
        let last = self.context.proofs.trial_tries.of_step(&pod.key, &step);
        let pause = if is_restored { PAUSE } else { PAUSE_WHILE_RECOVERING };
        let cannot_be_taken = |why| Course::Inconclusive(format!("Its check, {definition}, cannot be taken: {why}."));
        match last.map(|last| (last, &last.answer)) {
            None => {}
            Some((_, None)) => return Course::Underway(None),
            Some((last, Some((answer, at)))) => match answer {
                ProofAnswer::Never(_) => {
                    let why = "The replay stopped short of its time, so the log archive has a gap or a damaged file.";
                    return Course::Unsound { why: why.to_owned(), by_the_check: false };
                }
                ProofAnswer::Impossible(why) => return cannot_be_taken(why),
                yes if is_restored && yes.passes() == Some(true) => return Course::Sound,
                ProofAnswer::No(_) if is_restored && last.follows_a_no => {
                    let why = format!("The database has started, but its check, {definition}, does not find the data.");
                    return Course::Unsound { why, by_the_check: true };
                }
                ProofAnswer::Untaken(why) if is_restored && last.count >= MOST_SILENT_TRIES => {
                    return cannot_be_taken(why);
                }
                _ if !pause.has_passed(*at, now) => return Course::Underway(None),
                _ => {}
            },
        }
        Course::Underway(Some(Effect::Prove(Box::new(ProofCall {
            probe: Probe::OpsDefinition(definition.to_owned()),
            pod: pod.key.clone(),
            pod_uid: pod.uid.clone(),
            watched: None,
            peer: None,
            cluster: self.cluster.name.clone(),
            component: self.group.set.component.clone(),
            incident: Default::default(),
            asked_at: now,
            step: Some(step),
        }))))
    }
}
