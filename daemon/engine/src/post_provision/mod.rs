//! Sees that each component's postProvision action is applied. `state.rs` has the way that one run takes.
//!
//! An action is started only while kbheal's marker on the Component keeps the operator off, only after the attempt has
//! been stored, and never again once it has succeeded for its occasion.

mod after_rebuild;
mod agent_log;
mod attempt;
mod declaration;
mod drain;
mod follow;
mod lists;
mod marker;
mod memory;
mod reconciler;
pub mod report;
mod run_policy;
mod runs;
mod state;
mod takeover;
mod track;
mod user_requests;

use kbheal_model::{
    Key, Kind, Object, Text,
    effect::{ActionResult, Call, Write},
    incident::Incident,
    replica_group::ReplicaGroup,
    run::{AttemptOutcome, PostProvisionRun, RunStage},
    snapshot::Link,
    time::Time,
};
use memory::RunMemory;
use reconciler::RunReconciler;

use crate::{Answer, Context, Effect, Failure, Owner, Step, agenda::Agenda, pacing::Pacing};

#[derive(Debug, Default)]
pub(crate) struct Provisioner {
    pub agenda: Agenda,
    memory: RunMemory,
}

impl Provisioner {
    /// Up to about `most` steps. Those left over come with the next call.
    pub fn plan(&mut self, context: &Context, pacing: &Pacing, most: usize, now: Time) -> Vec<Step> {
        self.agenda.catch_up(now);
        self.memory.forget_what_is_spent(&context.snapshot);
        let (mut steps, mut busy) = (Vec::<Step>::new(), Vec::new());
        while steps.len() < most
            && let Some(set) = self.agenda.due.pop_first()
        {
            let mut found = self.reconcile(context, pacing, &set, now);
            // A sharding's run is reconciled both for itself and for its first shard.
            found.retain(|step| !steps.iter().any(|earlier| earlier.owner == step.owner));
            busy.extend((!found.is_empty()).then_some(set));
            steps.extend(found);
        }
        self.agenda.due.extend(busy);
        steps
    }

    /// The next step for each run of one component, and for each of its incidents that calls for a run.
    pub fn reconcile(&mut self, context: &Context, pacing: &Pacing, set: &Key, now: Time) -> Vec<Step> {
        let snapshot = &context.snapshot;
        let is_unreadable = |kind, key: &Key| matches!(snapshot.object(kind, key), Some(Object::Unreadable(_)));
        let group = ReplicaGroup::find(snapshot, set);
        let definition = group.as_ref().map(|group| Key::global(&group.component.definition));
        if is_unreadable(Kind::Component, set)
            || definition.is_some_and(|key| is_unreadable(Kind::ComponentDefinition, &key))
        {
            return Vec::new();
        }
        let owner = |record: &Key, cluster: &Text, component: &Text| Owner::Action {
            record: record.clone(),
            cluster: cluster.clone(),
            component: component.clone(),
        };
        let (mut steps, mut wakes, mut has_started) = (Vec::new(), Vec::new(), false);
        for run in runs::runs_of(snapshot, set, group.as_ref()) {
            if is_unreadable(Kind::PostProvisionRun, &run.key) {
                continue;
            }
            let (owner, attempts_before) =
                (owner(&run.key, &run.spec.cluster, &run.spec.component), run.status.attempts.len());
            let mut reconciler = RunReconciler::new(context, &self.memory, run, now);
            let effect = reconciler.reconcile(group.as_ref());
            let RunReconciler { run, wake, needs_live_view, .. } = reconciler;
            wakes.extend(wake);
            // The component's other runs see this attempt only once it is stored.
            if run.status.attempts.len() > attempts_before && std::mem::replace(&mut has_started, true) {
                continue;
            }
            let is_stored = matches!(effect, Some(Effect::StoreAndCall(..))) || snapshot.find(&run.key) == Some(&run);
            let effect = if is_stored { effect } else { Some(Effect::StoreRun(Box::new(run))) };
            steps.extend(effect.map(|effect| Step::new(owner, effect).on_a_live_view_if(needs_live_view)));
        }
        for incident in snapshot.linked::<Incident>(Link::IncidentsOf(set.clone())) {
            let Some(effect) = after_rebuild::follow(context, incident, now) else { continue };
            let owner = owner(&incident.key, &incident.spec.cluster, &incident.spec.component);
            steps.push(Step::new(owner, effect));
        }
        steps.retain(|step| pacing.paused_until(&step.owner, now).inspect(|until| wakes.push(*until)).is_none());
        wakes.into_iter().for_each(|wake| self.agenda.look_at(set.clone(), wake));
        steps
    }

    /// Returns the failure, unless it is a refusal that the run will show.
    pub fn take_in(
        &mut self,
        context: &Context,
        run: &Key,
        effect: &Effect,
        result: Result<Answer, Failure>,
        now: Time,
    ) -> Option<Failure> {
        if let Effect::StoreAndCall(_, Call { started_at, .. }) = effect {
            match result {
                Ok(Answer::Done) => drop(self.memory.calls.insert(run.clone(), (*started_at, None))),
                Ok(Answer::Conflict | Answer::Reading(_)) => {}
                Err(_) => {
                    let result = ActionResult::new(AttemptOutcome::NotStarted, "its record was not confirmed");
                    self.call_ended(context, run, *started_at, result);
                }
            }
        }
        match result {
            Ok(Answer::Reading(reading)) => self.memory.take_in(run, reading, now),
            Ok(Answer::Done | Answer::Conflict) => {}
            Err(Failure { refusal: Some(code), .. })
                if code != 404 && code < 500 && is_held_up_by(context, run, effect) =>
            {
                self.job_refused(context, run, code);
            }
            Err(failure) => return Some(failure),
        }
        None
    }

    pub fn call_ended(&mut self, context: &Context, run: &Key, started_at: Time, result: ActionResult) {
        self.memory.calls.insert(run.clone(), (started_at, Some(result)));
        self.agenda.due.extend(context.snapshot.find::<PostProvisionRun>(run).map(PostProvisionRun::set));
    }

    fn job_refused(&mut self, context: &Context, run: &Key, code: u16) {
        // The API server's own words could quote the Job, with its environment.
        let cause = format!(
            "the API server refused a write to a Job with status {code}; check that deploy/rbac-jobs.yaml is bound in \
             this namespace, and its admission rules"
        );
        match context.snapshot.find::<PostProvisionRun>(run).and_then(PostProvisionRun::attempt_in_flight) {
            Some(attempt) => {
                self.call_ended(context, run, attempt.started_at, ActionResult::new(AttemptOutcome::Refused, cause))
            }
            None => drop(self.memory.refusals.insert(run.clone(), cause)),
        }
    }
}

/// Whether the run cannot go on without this write to a Job. Clearing one up can wait.
fn is_held_up_by(context: &Context, run: &Key, effect: &Effect) -> bool {
    let stage = context.snapshot.find::<PostProvisionRun>(run).map(|run| run.status.stage);
    matches!(effect, Effect::Write(Write::CreateJob(_) | Write::SuspendJob { .. } | Write::DeleteJob { .. }))
        && !matches!(stage, Some(RunStage::Finished | RunStage::Releasing))
}
