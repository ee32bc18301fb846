//! The backup that the source `NewBackup` takes from a healthy peer. One that is not needed after all expires by itself.

use kbheal_model::{
    Backup,
    effect::Write,
    incident::{Incident, Motive, Task, TaskKind},
    time::Time,
};

use super::{Procedure, Progress, Verdict, Wish};
use crate::{
    Context, Effect, copies,
    decide::{Case, Data, Order, Subject},
};

pub(super) struct NewBackup;

impl Procedure for NewBackup {
    fn kind(&self) -> TaskKind {
        TaskKind::Backup
    }

    fn wanted(&self, case: &Case, verdict: Verdict) -> Option<Wish> {
        let proposal = verdict.ok().filter(|proposal| matches!(proposal.data, Data::New(_)))?;
        Some(Wish { name: case.attempt?.ops_request.clone(), subject: Default::default(), timeout: proposal.timeout })
    }

    fn start(&self, case: &Case, verdict: Verdict, task: &Task) -> Option<Effect> {
        let Data::New(new) = &verdict.ok()?.data else { return None };
        Some(Effect::Write(Write::CreateBackup(Order::of(case, &task.name).backup(new, task.timeout))))
    }

    fn follow(
        &self,
        context: &Context,
        incident: &Incident,
        subject: Option<Subject>,
        task: &Task,
        _: Time,
    ) -> Progress {
        let Some(backup) = context.snapshot.get::<Backup>(&incident.key.namespace, &task.name) else {
            return Progress::Absent;
        };
        let failed = |how: &str| Progress::Failed(format!("Backup {} {how}.", task.name));
        if backup.phase == "Failed" {
            return failed("failed");
        }
        if backup.source_pods.contains(&incident.spec.instance) && incident.status.motive != Some(Motive::Move) {
            return failed("was taken from the broken instance");
        }
        if subject.is_some_and(|subject| copies::distrusts(&context.snapshot, subject.group, backup).is_some()) {
            return failed("was taken from a replica that is not proven");
        }
        if backup.phase == "Completed" { Progress::Done } else { Progress::Running }
    }
}
