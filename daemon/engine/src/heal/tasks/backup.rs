//! The backup that `NewBackup` takes from a healthy peer, or `PointInTime` from a trial cluster. One that is not needed
//! after all expires by itself.

use kbheal_model::{
    Backup,
    effect::Write,
    incident::{Incident, Motive, Task, TaskKind},
    time::{Duration, Time},
};

use super::{Procedure, Progress, Verdict, Wish};
use crate::{
    Context, Effect, copies,
    decide::{Case, Data, Order, Subject},
    trials::{Course, Job},
};

pub(super) struct NewBackup;

impl Procedure for NewBackup {
    fn kind(&self) -> TaskKind {
        TaskKind::Backup
    }

    fn wanted(&self, case: &Case, verdict: Verdict) -> Option<Wish> {
        let proposal = verdict.ok().filter(|proposal| proposal.data.is_to_be_taken())?;
        // A recovery restores the data before it can back it up.
        let transfers = if proposal.data.recovery().is_some() { 2 } else { 1 };
        let timeout = Duration::seconds(proposal.timeout.as_seconds().saturating_mul(transfers));
        Some(Wish { name: case.attempt?.ops_request.clone(), subject: Default::default(), timeout })
    }

    fn start(&self, case: &Case, verdict: Verdict, task: &Task) -> Option<Effect> {
        match &verdict.ok()?.data {
            Data::New(new) => {
                Some(Effect::Write(Write::CreateBackup(Order::of(case, &task.name).backup(new, task.timeout))))
            }
            _ => Some(Job::of_recovery(case.context, case.incident, case.group)?.create()),
        }
    }

    fn follow(
        &self,
        context: &Context,
        incident: &Incident,
        subject: Option<Subject>,
        task: &Task,
        now: Time,
    ) -> Progress {
        let Some(backup) = context.snapshot.get::<Backup>(&incident.key.namespace, &task.name) else {
            let job = subject.and_then(|subject| Job::of_recovery(context, incident, subject.group));
            return match job.as_ref().map(|job| (job.course(now), job.restoration.describe())) {
                None | Some((Course::Absent, _)) => Progress::Absent,
                Some((Course::Underway(_) | Course::Sound, _)) => Progress::Running,
                Some((Course::Unsound { why, .. } | Course::Inconclusive(why), what)) => {
                    Progress::Failed(format!("The recovery of {what} has failed. {why}"))
                }
            };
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
