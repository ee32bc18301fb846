//! Trial clusters: the recovery of a last copy to a point in time, the tests of backups, and the backup that follows a
//! restore. `job.rs` has what they share. Whatever no attempt and no test speaks for is swept away.

mod after_restore;
mod job;
mod sweep;
mod tester;

use std::collections::BTreeSet;

pub(crate) use job::{Course, Job};
use kbheal_model::{
    Backup, BackupPolicy, Key,
    account::Account,
    effect::Write,
    incident::{Attempt, Incident, Stage, TaskKind},
    replica_group::ReplicaGroup,
    snapshot::Link,
    time::{Duration, Time},
    trial::Trial,
};

use crate::{
    Answer, Context, Effect, Failure, Owner, Step,
    agenda::Agenda,
    controller::Controller,
    decide::{NewBackup, manifest},
    pacing::Pacing,
};

/// Neither a trial's objects nor plain backups concern any component, so whoever waits for them looks this often.
const TICK: Duration = Duration::seconds(5);

#[derive(Debug, Default)]
pub(crate) struct Trials {
    /// The components whose account or schedule has to be looked at.
    agenda: Agenda,
    tester: tester::Tester,
    /// Those that have been restored, and have no backup since.
    unsaved: BTreeSet<Key>,
}

impl Controller for Trials {
    fn plan(&mut self, context: &mut Context, _: &Pacing, now: Time) -> Vec<Step> {
        self.agenda.catch_up(now);
        for set in std::mem::take(&mut self.agenda.due) {
            if context.snapshot.account(&set).fork.as_ref().is_some_and(|fork| !fork.is_backed_up) {
                self.unsaved.insert(set.clone());
            }
            self.tester.schedule(context, &set, now).into_iter().for_each(|due| self.agenda.look_at(set.clone(), due));
        }
        let mut steps = self.tester.plan(context, now);
        self.unsaved.retain(|set| after_restore::is_unsaved(context, set));
        if context.snapshot.linked_keys(&Link::TrialClusters).len() == 0 {
            context.proofs.trial_tries = Default::default();
        }
        if context.is_observing_only() {
            return steps;
        }
        steps.extend(self.unsaved.iter().filter_map(|set| after_restore::step(context, set, now)));
        let mut wanted = BTreeSet::from_iter(self.tester.clusters(context));
        for incident in context.open_incidents() {
            let recovers = |attempt: &&Attempt| attempt.recovery.is_some() && attempt.stage == Stage::BackingUp;
            let Some(attempt) = incident.active_attempt().filter(recovers) else { continue };
            let cluster = Trial::key_for(&incident.key.sibling(&attempt.ops_request));
            steps
                .extend(recover(context, incident, now).map(|effect| Step::new(Owner::Fleet(cluster.clone()), effect)));
            wanted.insert(cluster);
        }
        steps.extend(sweep::steps(context, &wanted));
        steps
    }

    fn next_look(&self, _: &Context, now: Time) -> Option<Time> {
        let is_waiting = self.tester.is_busy() || !self.unsaved.is_empty();
        self.agenda.next_look().into_iter().chain(is_waiting.then(|| TICK.after(now))).min()
    }

    fn take_in(&mut self, context: &mut Context, step: &Step, result: &Result<Answer, Failure>, now: Time) -> bool {
        match (&step.owner, &step.effect, result) {
            (Owner::Fleet(_), Effect::Prove(call), Ok(_)) => {
                call.step.iter().for_each(|step| context.proofs.trial_tries.asked(call, step));
                false
            }
            (
                Owner::Fleet(_),
                Effect::Write(Write::CreateTrial(order)),
                Err(Failure { refusal: Some(_), cause, .. }),
            ) => {
                self.tester.was_refused(context, &order.source, cause, now);
                true
            }
            _ => false,
        }
    }

    fn notice(&mut self, context: &Context, set: &Key) {
        let account = context.snapshot.account(set);
        let has_a_part =
            account.fork.is_some() || account.tests.is_some() || !context.policies.restore_tests.is_empty();
        self.agenda.notice(set.clone(), has_a_part && context.knows(set) && context.looks_after(&set.namespace));
    }

    fn clock_was_set(&mut self) {
        self.tester.clock_was_set();
    }
}

/// The attempt has made the trial cluster, and goes on once this has backed it up.
fn recover(context: &Context, incident: &Incident, now: Time) -> Option<Effect> {
    let group = ReplicaGroup::find(&context.snapshot, &incident.instance().set())?;
    let (job, task) = (Job::of_recovery(context, incident, &group)?, incident.task(TaskKind::Backup)?);
    let key = Some(incident.key.sibling(&task.name)).filter(|key| context.snapshot.find::<Backup>(key).is_none())?;
    match job.course(now) {
        Course::Underway(check) => check,
        Course::Sound => {
            let mut policies = context.snapshot.linked::<BackupPolicy>(Link::BackupPoliciesOf(job.cluster.clone()));
            let method = &job.restoration.method;
            let policy = policies.find(|it| it.available && it.methods.iter().any(|it| it.name == *method))?;
            let new = NewBackup { policy: policy.key.name.to_string(), method: method.to_string() };
            let manifest = manifest::backup(&key, &incident.key.name, &new, Some(task.timeout));
            Some(Effect::Write(Write::BackUpTrial { manifest, like: key.sibling(&job.restoration.backup) }))
        }
        _ => None,
    }
}

/// The change counts at once, and is stored with the account's others.
fn amend(context: &mut Context, set: &Key, change: impl FnOnce(&mut Account)) {
    let mut account = context.snapshot.account(set).clone();
    change(&mut account);
    if account != *context.snapshot.account(set) {
        context.snapshot.draft_account(set, Some(account));
        context.snapshot.touch_set(set.clone());
    }
}
