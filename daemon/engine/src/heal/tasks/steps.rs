//! A recipe's steps. Each is put to a healthy peer as a proof is, and repeated until it passes or its time is up.

use kbheal_model::{
    Text,
    hold::Reason,
    incident::{Attempt, Check, Incident, State, Task, TaskKind, TaskStage},
    record::Event,
    replica_group::Instance,
    time::{Duration, Time},
};
use kbheal_policy::recipe::{self, ProofAnswer, ProofCall, StepCall};

use super::{Procedure, Progress, Verdict, Wish};
use crate::{
    Context, Effect, copies,
    decide::{Case, Subject, check},
    heal::reconciler::IncidentReconciler,
    proofs,
};

const PAUSE: Duration = Duration::seconds(10);

pub(super) struct Step(pub TaskKind);

fn declared(context: &Context, Subject { group, .. }: Subject, kind: TaskKind) -> Option<recipe::Step> {
    context.policies.recipe_for(&group.component.definition)?.spec.step(kind)
}

fn joined<'a>(names: impl Iterator<Item = &'a Text>) -> Text {
    Vec::from_iter(names.map(Text::as_str)).join(",").into()
}

impl Procedure for Step {
    fn kind(&self) -> TaskKind {
        self.0
    }

    fn wanted(&self, case: &Case, verdict: Verdict) -> Option<Wish> {
        let Case { group, instance, incident, .. } = *case;
        let is_open = incident.task(self.0).is_some_and(|task| !task.is_over() && task.attempt.is_none());
        let is_wanted = match (self.0, verdict) {
            (TaskKind::Check, Err(holds)) => is_open || check::is_wanted(case, holds),
            // A new backup, or a view that was out of contact, has kept the attempt waiting.
            (TaskKind::Check, Ok(_)) => check::has_old_yes(case),
            (_, verdict) => verdict.is_ok_and(|proposal| proposal.steps.contains(&self.0)),
        };
        let step = declared(case.context, Subject { group, instance }, self.0).filter(|_| is_wanted)?;
        let peers = group.peers_of(instance).filter(|peer| self.0 == TaskKind::Check && peer.is_healthy());
        Some(Wish { name: Text::default(), subject: joined(peers.map(|peer| peer.name)), timeout: step.within })
    }

    fn start(&self, case: &Case, _: Verdict, task: &Task) -> Option<Effect> {
        try_again(case.context, case.incident, Subject { group: case.group, instance: case.instance }, task, case.now)
    }

    fn follow(&self, context: &Context, incident: &Incident, _: Option<Subject>, task: &Task, now: Time) -> Progress {
        let (is_check, is_late) = (self.0 == TaskKind::Check, task.timeout.has_passed(task.since, now));
        let failed = |how: String| Progress::Failed(format!("The step `{}` {how}.", self.0.step().unwrap_or_default()));
        let last = context.proofs.tries.of(incident, task);
        let (answer, at) = match last.map(|last| &last.answer) {
            Some(Some(answer)) => answer,
            // A try has a time limit of its own, and a daemon that has just started makes one more.
            Some(None) => return Progress::Absent,
            None if !task.timeout.has_passed(task.timeout.after(task.since), now) => return Progress::Absent,
            None => return failed(format!("could not be put to a healthy peer within {}", task.timeout)),
        };
        match answer {
            // One no may only mean that the operator could not get into the pod that it chose.
            ProofAnswer::No(why) if is_check && last.is_some_and(|last| last.follows_a_no) => {
                failed(format!("says no: {why}"))
            }
            ProofAnswer::Never(why) | ProofAnswer::Impossible(why) => failed(format!("cannot succeed: {why}")),
            ProofAnswer::No(why) | ProofAnswer::Untaken(why) if is_late => {
                failed(format!("has not succeeded within {}: {why}", task.timeout))
            }
            yes if yes.passes() == Some(true) && !(is_check && check::YES_LASTS.has_passed(*at, now)) => Progress::Done,
            _ => Progress::Absent,
        }
    }

    /// A check is repeated while a person is awaited, so `note_check` records only its changes.
    fn record(&self, task: &Task) -> Option<(Event, String)> {
        let name = self.0.step().filter(|_| self.0 != TaskKind::Check)?;
        Some(match task.stage {
            TaskStage::Recorded | TaskStage::Started => (Event::StepStarted, format!("The step `{name}` begins.")),
            TaskStage::Done => (Event::StepPassed, format!("The step `{name}` has succeeded.")),
            TaskStage::Failed => (Event::StepFailed, task.message.clone()),
        })
    }
}

/// The first try goes to the primary, and each later one to the next peer.
fn try_again(context: &Context, incident: &Incident, subject: Subject, task: &Task, now: Time) -> Option<Effect> {
    let (Subject { group, instance }, last) = (subject, context.proofs.tries.of(incident, task));
    if last.is_some_and(|last| last.answer.as_ref().is_none_or(|(_, at)| !PAUSE.has_passed(*at, now))) {
        return None;
    }
    // The operator runs it in any pod that is Ready, as one on a lost node claims to be for a minute.
    if instance.pod.is_some_and(|pod| pod.ready) && !instance.is_up() {
        return None;
    }
    let is_fit = |peer: &&Instance| peer.is_healthy() && !copies::distrusts_now(&context.snapshot, group, peer);
    let mut peers = Vec::from_iter(group.peers_of(instance).filter(is_fit));
    peers.sort_by_key(|peer| !group.is_primary(peer));
    let peer = peers.iter().cycle().nth(last.map_or(0, |last| last.count))?;
    let call = proofs::call_for(context.inputs(), group, peer, declared(context, subject, task.kind)?.probe, now)?;
    let step = Some(StepCall { instance: instance.name.clone(), kind: task.kind, number: task.number });
    Some(Effect::Prove(Box::new(ProofCall { step, peer: None, incident: incident.key.name.clone(), ..call })))
}

/// Where the step `after` stands for the instance's present claims.
#[derive(PartialEq)]
pub(in crate::heal) enum After {
    /// The recipe has none, or there was no peer to join.
    Needless,
    Awaited,
    Running,
    Done(Time),
    Failed(String),
}

impl IncidentReconciler<'_> {
    pub(super) fn note_check(&mut self, task: &Task) {
        let (passed, message) = (task.stage == TaskStage::Done, task.message.clone());
        let peers = task.subject.split_terminator(',').map(Text::from).collect();
        let before = self.incident.status.check.replace(Check { passed, at: self.now, peers, message });
        match before.map(|check| check.passed) {
            same if same == Some(passed) => {}
            _ if passed => {
                self.record(Event::StepPassed, "The step `check` has found another copy of all the data.", |_| {})
            }
            _ => self.record(Event::StepFailed, &task.message, |_| {}),
        }
    }

    /// The InstanceSet may make a claim of its own in the middle of the swap, and what was done to that counts for nothing.
    fn present_claims(&self) -> Text {
        joined(self.subject.iter().flat_map(|it| &it.instance.disks).filter_map(|disk| Some(&disk.claim?.uid)))
    }

    fn task_after(&self, attempt: &Attempt) -> Option<&Task> {
        let task = self.incident.task(TaskKind::After)?;
        (task.attempt.as_ref() == Some(&attempt.ops_request) && task.subject == self.present_claims()).then_some(task)
    }

    pub fn after(&self, attempt: &Attempt) -> After {
        let is_declared = self.subject.is_some_and(|it| declared(self.context, it, TaskKind::After).is_some());
        match self.task_after(attempt) {
            _ if !is_declared || !attempt.proof.had_healthy_peer => After::Needless,
            None => After::Awaited,
            Some(task) if task.stage == TaskStage::Done => After::Done(task.since),
            Some(task) if task.stage == TaskStage::Failed => After::Failed(task.message.clone()),
            Some(_) => After::Running,
        }
    }

    /// It waits for no readiness, since the engine may not start without it, and for no word of the operator's.
    pub fn take_step_after(&mut self) -> Option<Effect> {
        let is_in_hand = matches!(self.incident.status.state, State::Attempting | State::Swapped);
        let attempt = self.incident.status.attempts.last().filter(|attempt| attempt.swapped && is_in_hand)?;
        let subject = self.subject?;
        let is_on_new_volumes =
            subject.instance.pod.is_some_and(|pod| pod.uid != attempt.pod_uid && pod.node.is_some())
                && subject.instance.disks.iter().all(|disk| disk.bound().is_some() && !self.is_other(disk, attempt));
        match self.after(attempt) {
            After::Running => try_again(self.context, &self.incident, subject, self.task_after(attempt)?, self.now),
            After::Awaited if is_on_new_volumes => {
                let timeout = declared(self.context, subject, TaskKind::After)?.within;
                let wish = Wish { name: Text::default(), subject: self.present_claims(), timeout };
                self.note_task(wish.into_task(TaskKind::After, &self.incident, Some(attempt), self.now));
                None
            }
            _ => None,
        }
    }

    /// Returns whether the instance is Ready on its old volumes although `before` may have cut it off from its peers.
    pub fn doubt_a_return(&mut self, subject: Subject) -> bool {
        let attempt =
            self.incident.task(TaskKind::Before).and_then(|task| self.incident.attempt_named(task.attempt.as_ref()?));
        let attempt = attempt.filter(|_| subject.instance.is_healthy() && self.incident.last_swap().is_none()).cloned();
        let evidence =
            "The instance runs on its old volumes again, but the step `before` may have cut it off from its peers";
        attempt.map(|attempt| self.doubt(&attempt, Reason::UnsafeForEngine, evidence)).is_some()
    }
}
