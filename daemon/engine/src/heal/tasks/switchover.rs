//! The Switchover by which a primary gives up its role before it is moved.

use kbheal_model::{
    OpsRequest,
    effect::Write,
    incident::{Incident, Task, TaskKind, TaskStage},
    record::Event,
    time::Time,
};

use super::{Procedure, Progress, Verdict, Wish};
use crate::{
    Context, Effect,
    decide::{Case, Order, Subject, guards, manifest},
    stop,
};

pub(super) struct Switchover;

impl Procedure for Switchover {
    fn kind(&self) -> TaskKind {
        TaskKind::Switchover
    }

    fn wanted(&self, case: &Case, verdict: Verdict) -> Option<Wish> {
        Some(Wish {
            subject: guards::candidate(case, verdict.err()?)?.clone(),
            name: manifest::request_name(case.snapshot, case.incident).into(),
            timeout: manifest::SWITCHOVER_DEADLINE,
        })
    }

    fn start(&self, case: &Case, _: Verdict, task: &Task) -> Option<Effect> {
        let request = Order::of(case, &task.name).switchover(case.snapshot.version, &task.subject);
        Some(Effect::Write(Write::CreateRequest(request)))
    }

    fn follow(&self, context: &Context, incident: &Incident, _: Option<Subject>, task: &Task, _: Time) -> Progress {
        match context.snapshot.get::<OpsRequest>(&incident.key.namespace, &task.name) {
            None if task.stage == TaskStage::Recorded => Progress::Absent,
            None => Progress::Failed("The switchover was deleted before it finished.".to_owned()),
            Some(request) if request.has_succeeded() => Progress::Done,
            Some(request) if request.is_finished() => {
                Progress::Failed(format!("The switchover ended as {}. {}", request.phase, request.failure))
            }
            Some(_) => Progress::Running,
        }
    }

    /// A request that hangs would keep the cluster busy, and could switch over long after its candidate was proven.
    /// One that has failed keeps its Job, whose failure the next switchover would read without running anything.
    fn undo(&self, context: &Context, incident: &Incident, task: &Task) -> Option<Effect> {
        let request = context.snapshot.get::<OpsRequest>(&incident.key.namespace, &task.name)?;
        let has_job = context.snapshot.version.capabilities().runs_actions_as_jobs && !request.has_succeeded();
        // A forged Incident can name any request.
        (request.is_own_switchover && (has_job || !request.is_finished())).then(|| stop::purge(request))
    }

    fn record(&self, task: &Task) -> Option<(Event, String)> {
        let candidate = &task.subject;
        match task.stage {
            TaskStage::Recorded => Some((
                Event::SwitchoverRequested,
                format!("The primary hands over to {candidate}, which has passed its proof."),
            )),
            TaskStage::Started => None,
            TaskStage::Done => Some((Event::SwitchedOver, format!("{candidate} is the primary now."))),
            TaskStage::Failed => Some((Event::SwitchoverFailed, task.message.clone())),
        }
    }
}
