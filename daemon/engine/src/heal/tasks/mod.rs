//! The tasks around a rebuild's request, and the one way in which each is recorded, started, followed, timed
//! out and undone.

mod backup;
mod fence;
mod steps;
mod switchover;

use kbheal_model::{
    Text,
    hold::Hold,
    incident::{Attempt, Incident, Task, TaskKind, TaskStage},
    record::Event,
    text::shortened,
    time::{Duration, Time},
};

pub(super) use self::steps::After;
use self::steps::Step;
use super::reconciler::IncidentReconciler;
use crate::{
    Context, Effect,
    decide::{Case, Proposal, Subject},
};

/// Each of these lifts a hold, while no attempt is under way.
pub(super) const BEFORE_AN_ATTEMPT: &[&dyn Procedure] =
    &[&switchover::Switchover, &fence::Fence, &Step(TaskKind::Check)];
/// These are part of an attempt, in this order. The guards have passed before each, and one that fails ends the attempt.
pub(super) const BEFORE_THE_REQUEST: &[&dyn Procedure] =
    &[&backup::NewBackup, &Step(TaskKind::Check), &Step(TaskKind::Before)];

/// What the guards have said.
pub(super) type Verdict<'a> = Result<&'a Proposal, &'a [Hold]>;

/// How one kind of task is done. Each method may be called again at any time, so it goes by the snapshot alone.
pub(super) trait Procedure {
    fn kind(&self) -> TaskKind;

    /// The task that is called for, if any.
    fn wanted(&self, case: &Case, verdict: Verdict) -> Option<Wish>;

    /// The write that starts a task which is recorded and still wanted. `None` waits.
    fn start(&self, case: &Case, verdict: Verdict, task: &Task) -> Option<Effect>;

    /// `subject` is `None` once the instance is gone.
    fn follow(
        &self,
        context: &Context,
        incident: &Incident,
        subject: Option<Subject>,
        task: &Task,
        now: Time,
    ) -> Progress;

    /// The write that takes back a task which has failed or been abandoned, for as long as something is left of it.
    fn undo(&self, _context: &Context, _incident: &Incident, _task: &Task) -> Option<Effect> {
        None
    }

    /// The audit record for the stage that the task has just entered.
    fn record(&self, _task: &Task) -> Option<(Event, String)> {
        None
    }
}

pub(super) struct Wish {
    pub name: Text,
    pub subject: Text,
    pub timeout: Duration,
}

impl Wish {
    fn into_task(self, kind: TaskKind, incident: &Incident, attempt: Option<&Attempt>, now: Time) -> Task {
        let Self { name, subject, timeout } = self;
        // One that was only recorded has made nothing under its number. A step may have been tried all the same.
        let next = |last: &Task| last.number.saturating_add((last.is_over() || last.is_at_work()).into());
        let (number, attempt) = (incident.task(kind).map_or(1, next), attempt.map(|it| it.ops_request.clone()));
        Task {
            kind,
            number,
            name,
            subject,
            attempt,
            stage: TaskStage::Recorded,
            since: now,
            timeout,
            message: String::new(),
        }
    }
}

pub(super) enum Progress {
    /// There is no sign of it, so it has to be started.
    Absent,
    Running,
    Done,
    Failed(String),
}

/// What to do for the first task that is wanted.
pub(super) enum Next {
    Record(Task),
    Act(Option<Effect>),
}

/// `None` if none of these is wanted. A task that an attempt has done is not asked again.
pub(super) fn next(procedures: &[&dyn Procedure], case: &Case, verdict: Verdict) -> Option<Next> {
    let attempt = case.attempt.map(|attempt| attempt.ops_request.clone());
    procedures.iter().find_map(|procedure| {
        let last = case.incident.task(procedure.kind());
        let own = last.filter(|task| task.attempt == attempt);
        if attempt.is_some() && own.is_some_and(Task::is_over) {
            return None;
        }
        let wish = procedure.wanted(case, verdict)?;
        if let Some(task) = own.filter(|task| task.stage == TaskStage::Recorded && task.subject == wish.subject) {
            return Some(Next::Act(procedure.start(case, verdict, task)));
        }
        // Only the latest task of a kind is stored, so nothing may be left of the one before.
        let remains = last.and_then(|task| undo_if_due(case.context, case.incident, task));
        if remains.is_some() || own.is_some_and(|task| task.stage == TaskStage::Started) {
            return Some(Next::Act(remains));
        }
        Some(Next::Record(wish.into_task(procedure.kind(), case.incident, case.attempt, case.now)))
    })
}

pub(super) fn undo_if_due(context: &Context, incident: &Incident, task: &Task) -> Option<Effect> {
    let is_due = task.stage == TaskStage::Failed || incident.has_abandoned(task);
    is_due.then(|| procedure_of(task)?.undo(context, incident, task))?
}

fn procedure_of(task: &Task) -> Option<&'static dyn Procedure> {
    const AFTER_THE_SWAP: &[&dyn Procedure] = &[&Step(TaskKind::After)];
    BEFORE_AN_ATTEMPT
        .iter()
        .chain(BEFORE_THE_REQUEST)
        .chain(AFTER_THE_SWAP)
        .copied()
        .find(|procedure| procedure.kind() == task.kind)
}

impl IncidentReconciler<'_> {
    pub fn take(&mut self, next: Next) -> Option<Effect> {
        match next {
            Next::Act(effect) => effect,
            Next::Record(task) => {
                self.note_task(task);
                None
            }
        }
    }

    pub fn follow_tasks(&mut self) {
        let is_open = |task: &&Task| !task.is_over() && !self.incident.has_abandoned(task);
        for task in Vec::from_iter(self.incident.status.tasks.iter().filter(is_open).cloned()) {
            let Some(procedure) = procedure_of(&task) else { continue };
            let is_late = task.stage == TaskStage::Started && task.timeout.has_passed(task.since, self.now);
            let (stage, message) = match procedure.follow(self.context, &self.incident, self.subject, &task, self.now) {
                Progress::Absent => (TaskStage::Recorded, String::new()),
                Progress::Running if is_late => {
                    (TaskStage::Failed, format!("{:?} {} did not complete in time.", task.kind, task.name))
                }
                Progress::Running => (TaskStage::Started, String::new()),
                Progress::Done => (TaskStage::Done, String::new()),
                Progress::Failed(why) => (TaskStage::Failed, shortened(why.trim_end(), 500)),
            };
            if stage != task.stage {
                self.note_task(Task { stage, since: self.now, message, ..task });
            }
        }
    }

    fn note_task(&mut self, task: Task) {
        if let Some((event, message)) = procedure_of(&task).and_then(|procedure| procedure.record(&task)) {
            self.record(event, message, |record| {
                record.ops_request = (!task.name.is_empty()).then(|| task.name.to_string())
            });
        }
        if task.kind == TaskKind::Check && task.is_over() {
            self.note_check(&task);
        }
        self.incident.status.tasks.retain(|other| other.kind != task.kind);
        self.incident.status.tasks.push(task);
    }
}
