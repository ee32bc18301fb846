//! Healing: one pass over the instances in trouble gives the next step for each. `state.rs` has the way that one takes.

mod abort;
mod cleanup;
mod ledger;
mod prepare;
mod prove;
mod reconciler;
mod replaced;
mod running;
mod state;
mod tasks;
mod verifying;
mod volumes;
mod waiting;
mod watchdog;

use std::collections::BTreeMap;

use kbheal_model::{
    InstanceId, Key, OpsRequest,
    effect::Write,
    hold::Reason,
    incident::{Incident, Stage},
    replica_group::ReplicaGroup,
    time::{Duration, Time},
};
use reconciler::IncidentReconciler;

use crate::{
    Answer, Context, Effect, Failure, Owner, Step, Warning,
    agenda::Agenda,
    controller::Controller,
    decide::{Arrival, Charge, FleetState, Subject, manifest},
    pacing::Pacing,
    step::Priority,
};

/// How often instances in trouble are planned again for the sake of windows, back-offs and deadlines.
const TICK: Duration = Duration::seconds(2);

#[derive(Debug, Default)]
pub(crate) struct Healer {
    /// InstanceSets whose incidents may have left something to clean up.
    cleanups: Agenda,
    /// Why the API server refused a write, by the request of the attempt that needed it.
    refusals: BTreeMap<Key, String>,
}

impl Controller for Healer {
    fn plan(&mut self, context: &mut Context, pacing: &Pacing, now: Time) -> Vec<Step> {
        let troubled = context.instances_in_trouble();
        if troubled.is_empty() {
            (context.loads, context.proofs.tries) = Default::default();
            self.refusals.clear();
        }
        context.note_stalls(now);
        troubled.iter().for_each(|id| watchdog::look_at(context, id, now));

        let context = &*context;
        let mut steps = Vec::new();
        if !troubled.is_empty() {
            let mut fleet = FleetState::gather(context, now);
            steps.extend(troubled.iter().filter_map(|id| self.paced_step(context, id, &mut fleet, pacing, now)));
        }
        let unproven = context.incidents_awaiting_proof();
        steps.extend(unproven.filter_map(|incident| step_towards_proof(context, incident, now)));
        steps.extend(cleanup::steps(context, &mut self.cleanups, now));
        for (id, note) in &context.notes {
            steps.push(Step::new(Owner::Instance(id.clone()), Effect::Write(note.clone())).at_leisure());
        }
        steps.iter_mut().filter(|step| helps_an_abort(context, step)).for_each(|step| step.priority = Priority::Abort);
        steps
    }

    fn next_look(&self, context: &Context, now: Time) -> Option<Time> {
        let has_work = !context.findings.is_empty()
            || !context.proofs.is_empty()
            || !self.cleanups.due.is_empty()
            || context.stuck(Time::MAX_UTC).next().is_some()
            || context.open_incidents().next().is_some();
        let timers = context.open_incidents().filter_map(|incident| context.timer_end(incident));
        timers.filter(|end| *end > now).chain(self.cleanups.next_look()).chain(has_work.then(|| TICK.after(now))).min()
    }

    /// A refusal of a write that the request waits for ends the attempt, and the Incident then says why.
    fn take_in(&mut self, context: &mut Context, step: &Step, result: &Result<Answer, Failure>, _: Time) -> bool {
        let Owner::Instance(id) = &step.owner else { return false };
        if let (Effect::Warn(Warning::NoPolicyMatches, _), Some(finding)) = (&step.effect, context.findings.get_mut(id))
        {
            finding.warned |= result.is_ok();
        }
        let Err(Failure { refusal: Some(_), cause, .. }) = result else { return false };
        let attempt = context.open_incident(id).and_then(Incident::active_attempt);
        let Some(attempt) = attempt.filter(|attempt| !attempt.is_sent() && leads_to_request(&step.effect)) else {
            return false;
        };
        self.refusals.insert(Key::new(&id.namespace, &attempt.ops_request), cause.clone());
        true
    }

    fn notice(&mut self, context: &Context, set: &Key) {
        self.cleanups.notice(set.clone(), context.knows(set));
    }
}

impl Healer {
    /// A way to stop a request that has not been tried does not wait for the pause that another way has earned.
    fn paced_step(
        &self,
        context: &Context,
        id: &InstanceId,
        fleet: &mut FleetState,
        pacing: &Pacing,
        now: Time,
    ) -> Option<Step> {
        let owner = Owner::Instance(id.clone());
        if pacing.is_free(&owner, now) {
            return self.step_for(context, id, fleet, now);
        }
        if !pacing.has_steps_left(&owner) || !context.open_incident(id).is_some_and(has_sent_request) {
            return None;
        }
        let step = self.step_for(context, id, fleet, now)?;
        let is_untried = context.obstacles.last_failure(&owner.key(), &step.effect).is_none();
        (is_untried && matches!(step.effect, Effect::Write(_))).then(|| step.despite_a_pause())
    }

    fn step_for(&self, context: &Context, id: &InstanceId, fleet: &mut FleetState, now: Time) -> Option<Step> {
        let stored = context.open_incident(id);
        if watchdog::unreadable_part(context, id, stored).is_some() {
            return None;
        }
        let group = ReplicaGroup::find(&context.snapshot, &id.set());
        let mut incident = stored.cloned().or_else(|| Some(context.incident_for(id, &group.as_ref()?.cluster.uid)))?;
        let shift = context.shift_of(&incident);
        incident.status.shift(shift);
        let request = incident.active_attempt().map(|attempt| incident.key.sibling(&attempt.ops_request));
        let mut reconciler = IncidentReconciler::new(context, fleet, group.as_ref(), incident, now);
        reconciler.refusal = request.and_then(|request| self.refusals.get(&request));
        reconciler.incident.status.during_outage = fleet.has_outage();
        let effect = reconciler.reconcile();
        let (owner, mut incident) = (Owner::Instance(id.clone()), reconciler.incident);

        if let Some(blank) = stored.filter(|_| incident.is_blank() && effect.is_none()) {
            return Some(Step::new(owner, Effect::delete(blank)).on_a_live_view_if(true).at_leisure());
        }
        let has_changed = stored.map_or(incident.status.detected_at.is_some(), |stored| *stored != incident);
        // An attempt that the Incident only claims gets no slot before the guards have passed it.
        let is_passed =
            if has_changed { stored.is_none_or(|stored| stored.active_attempt().is_none()) } else { effect.is_some() };
        if let Some(attempt) = incident.active_attempt().filter(|attempt| is_passed && !attempt.is_sent()) {
            let request = incident.key.sibling(&attempt.ops_request);
            let subject = group.as_ref().and_then(|group| Subject::named(group, &id.name));
            let arrival = subject
                .zip(attempt.target_node.as_ref())
                .map(|(subject, node)| Arrival::of(&context.snapshot, subject, request.clone(), node));
            let spec = context.policies.named(&incident.status.policy).map(|policy| &policy.spec);
            let charge = subject.map(|subject| Charge::of(context, &fleet.emptying, subject, spec)).unwrap_or_default();
            fleet.reserve(request, incident.key.sibling(&id.cluster), charge, arrival);
        }
        if !has_changed {
            let effect = effect.or_else(|| watchdog::unmatched_alert(context, id, &incident, now))?;
            // Its refusal must not slow the instance down, for which a node may turn up all the same.
            if let Effect::Write(Write::CreatePlaceholder(pod)) = &effect {
                fleet.placeholders_left = fleet.placeholders_left.saturating_sub(1);
                return Some(Step::new(Owner::Fleet(manifest::key_in(pod)), effect));
            }
            let begins_a_fence = matches!(effect, Effect::StoreDirective(_));
            return Some(Step::new(owner, effect).on_a_live_view_if(begins_a_fence));
        }
        incident.update_conditions(now);
        fleet.count_in(&incident);
        let store = Effect::StoreIncident(Box::new(incident.clone()));
        // A write that protects the data does not wait for a record that is being refused.
        let last_failure = |effect: &Effect| context.obstacles.last_failure(&owner.key(), effect);
        if last_failure(&store).is_some() && has_sent_request(&incident) {
            // What is stored may be two stages behind: the request has been created, and has to be stopped.
            let mut ahead = IncidentReconciler::new(context, fleet, group.as_ref(), incident.clone(), now);
            let next =
                ahead.reconcile().or_else(|| ahead.incident.active_attempt().is_some().then(|| ahead.reconcile())?);
            let is_due = |next: &Effect| matches!(next, Effect::Write(_)) && last_failure(next) < last_failure(&store);
            if let Some(effect) = next.filter(is_due) {
                return Some(Step::new(owner, effect).on_a_live_view_if(true));
            }
        }
        let is_judgement = judges_a_rebuild(stored.unwrap_or(&Incident::default()), &incident);
        Some(Step::new(owner, store).on_a_live_view_if(is_judgement))
    }
}

fn has_sent_request(incident: &Incident) -> bool {
    incident.active_attempt().is_some_and(|attempt| attempt.is_sent())
}

/// Whether the OpsRequest waits for this effect, so that its refusal ends the attempt.
fn leads_to_request(effect: &Effect) -> bool {
    let Effect::Write(write) = effect else {
        return matches!(effect, Effect::StoreRebuild(record) if record.is_open());
    };
    match write {
        Write::KeepVolume { .. } | Write::CreateBackup(_) | Write::CreateTrial(_) | Write::CreateRequest(_) => true,
        Write::ReturnVolume { .. }
        | Write::NoteMachine { .. }
        | Write::PinBackup { .. }
        | Write::StopArchivers { .. }
        | Write::UnpinBackup { .. }
        | Write::BackUpTrial { .. }
        | Write::DeleteTrial { .. }
        | Write::ExpireRequest { .. }
        | Write::DeleteRequest { .. }
        | Write::DiscardRestore { .. }
        | Write::Mark { .. }
        | Write::StartFence(_)
        | Write::RenewNodeLease(_)
        | Write::EndFence(_)
        | Write::CreatePlaceholder(_)
        | Write::DeletePlaceholder { .. }
        | Write::CreateJob(_)
        | Write::SuspendJob { .. }
        | Write::DeleteJob { .. } => false,
    }
}

fn step_towards_proof(context: &Context, stored: &Incident, now: Time) -> Option<Step> {
    let id = Some(stored.instance()).filter(|id| watchdog::unreadable_part(context, id, Some(stored)).is_none())?;
    let (group, fleet) = (ReplicaGroup::find(&context.snapshot, &id.set()), FleetState::default());
    let mut reconciler = IncidentReconciler::new(context, &fleet, group.as_ref(), stored.clone(), now);
    let question = reconciler.reconcile();
    let (owner, mut incident) = (Owner::Instance(id), reconciler.incident);
    if incident == *stored {
        return Some(Step::new(owner, question?));
    }
    incident.update_conditions(now);
    Some(Step::new(owner, Effect::StoreIncident(Box::new(incident))).on_a_live_view_if(true))
}

fn is_stopping(context: &Context, incident: Option<&Incident>) -> bool {
    let attempt = incident.and_then(Incident::active_attempt).filter(|attempt| attempt.stage == Stage::Stopping);
    let request = incident
        .zip(attempt)
        .and_then(|(incident, attempt)| context.snapshot.get(&incident.key.namespace, &attempt.ops_request));
    request.is_some_and(|request: &OpsRequest| !request.is_finished())
}

fn helps_an_abort(context: &Context, step: &Step) -> bool {
    match (&step.effect, &step.owner) {
        (Effect::StoreIncident(incident), _) => is_stopping(context, Some(incident)),
        (Effect::Write(_), Owner::Instance(id)) => is_stopping(context, context.open_incident(id)),
        _ => false,
    }
}

/// The watches of different kinds run apart, so a rebuild is ended, stopped or verified only on a live view.
fn judges_a_rebuild(before: &Incident, after: &Incident) -> bool {
    let progress = |incident: &Incident| incident.active_attempt().map(|attempt| (attempt.stage, attempt.swapped));
    match (progress(before), progress(after)) {
        (Some((Stage::Recorded, false)), Some((Stage::Requested, false))) => false,
        // The request's success is final, and nothing is decided until the attempt ends.
        (Some(_), Some((Stage::Verifying, _))) => false,
        (Some(_), _) => true,
        // An approval can be seen before the Directive that backs it.
        (None, _) if after.is_held_by(Reason::NotDelegated) && !before.is_held_by(Reason::NotDelegated) => true,
        (None, _) => {
            (after.doubted_since().is_some() || !after.is_open()) && before.status.phase() != after.status.phase()
        }
    }
}
