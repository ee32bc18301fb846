//! Healing: one pass over the instances in trouble gives the next step for each. `state.rs` has the way that one takes.

mod abort;
mod cleanup;
mod fence;
mod fleet_chores;
mod handover;
mod ledger;
mod prepare;
mod prove;
mod reconciler;
mod replaced;
mod running;
mod state;
mod stop;
mod verifying;
mod volumes;
mod waiting;
mod watchdog;

use std::collections::BTreeMap;

use kbheal_model::{
    InstanceId, Key, OpsRequest,
    directive::Action,
    effect::Write,
    incident::{Incident, Stage},
    replica_group::ReplicaGroup,
    time::{Duration, Time},
};
use reconciler::IncidentReconciler;

use crate::{
    Answer, Context, Effect, Failure, Owner, Step, Warning,
    agenda::Agenda,
    copies,
    decide::{Arrival, FleetState, Subject},
    pacing::Pacing,
};

/// How often instances in trouble are planned again for the sake of windows, back-offs and deadlines.
const TICK: Duration = Duration::seconds(2);
const SWEEP_RECORDS_EVERY: Duration = Duration::hours(1);

#[derive(Debug, Default)]
pub(crate) struct Healer {
    /// InstanceSets whose incidents may have left something to clean up.
    pub cleanups: Agenda,
    /// Why the API server refused a write, by the request of the attempt that needed it.
    refusals: BTreeMap<Key, String>,
    records_swept: Option<Time>,
}

impl Healer {
    /// The steps to take now: aborts, then healing, then clean-up. Within each, the namespace that has had the least of
    /// the daemon's time comes first.
    pub fn plan(&mut self, context: &mut Context, pacing: &Pacing, now: Time) -> Vec<Step> {
        let troubled = context.instances_in_trouble();
        if troubled.is_empty() {
            context.loads = Default::default();
            self.refusals.clear();
        }
        if context.snapshot.directives(Action::Fence).next().is_none() {
            context.fences = Default::default();
        }
        context.note_stalls(now);
        troubled.iter().for_each(|id| watchdog::look_at(context, id, now));

        let is_free = |owner: &Owner| pacing.paused_until(owner, now).is_none();
        let (mut healing, new_accounts) = copies::steps(context, is_free);
        let context = &*context;
        healing.extend(context.obstacles.warnings(now));
        if !troubled.is_empty() {
            let mut fleet = FleetState::gather(context, now);
            for id in &troubled {
                let owner = Owner::Instance(id.clone());
                // A way to stop a request that has not been tried does not wait for the pause that another has earned.
                let is_untried = |step: &Step| context.obstacles.last_failure(&owner.key(), &step.effect).is_none();
                match is_free(&owner) {
                    true => healing.extend(self.step_for(context, id, &mut fleet, now)),
                    false
                        if pacing.has_steps_left(&owner) && context.open_incident(id).is_some_and(has_sent_request) =>
                    {
                        let step = self.step_for(context, id, &mut fleet, now);
                        healing.extend(step.filter(|step| matches!(step.effect, Effect::Write(_)) && is_untried(step)));
                    }
                    false => {}
                }
            }
        }
        let unproven =
            context.incidents_awaiting_proof().filter_map(|incident| step_towards_proof(context, incident, now));
        healing.extend(unproven.chain(fleet_chores::steps(context, now)).filter(|step| is_free(&step.owner)));

        let mut chores = cleanup::steps(context, &mut self.cleanups, now);
        chores.extend(context.notes.iter().map(|(id, note)| Step {
            owner: Owner::Instance(id.clone()),
            effect: Effect::Write(note.clone()),
            needs_live_view: false,
        }));
        if self.records_swept.is_none_or(|swept| SWEEP_RECORDS_EVERY.has_passed(swept, now) || now < swept) {
            let before = chores.len();
            chores.extend(fleet_chores::expired_records(context, now));
            self.records_swept = (chores.len() == before).then_some(now);
        }
        chores.extend(context.team_conditions(now).chain(context.routine_proofs(now)).chain(new_accounts));
        chores.retain(|step| is_free(&step.owner));

        let ranked = healing.into_iter().map(|step| (1, step)).chain(chores.into_iter().map(|step| (2, step)));
        let mut ranked: Vec<(u8, Step)> = ranked.collect();
        ranked.sort_by_cached_key(|(rank, step)| {
            (if is_abort(context, step) { 0 } else { *rank }, pacing.spent_on(&step.owner))
        });
        ranked.into_iter().map(|(_, step)| step).collect()
    }

    pub fn next_look(&self, context: &Context, now: Time) -> Option<Time> {
        let has_work = !context.findings.is_empty()
            || !context.proofs.is_empty()
            || !self.cleanups.due.is_empty()
            || context.stuck(Time::MAX_UTC).next().is_some()
            || context.open_incidents().next().is_some();
        let timers = context.open_incidents().filter_map(|incident| context.timer_end(incident));
        let proofs = context.awake_proofs().flat_map(|(_, progress)| progress.next_looks(context.options.settle));
        let proofs = proofs.chain(context.proof_agenda.next_look());
        let pauses = context.snapshot.directives(Action::Pause).filter_map(|it| Some(it.pause()?.quiet_until));
        let timers = timers.chain(proofs).chain(pauses).filter(|end| *end > now);
        timers
            .chain(self.cleanups.next_look())
            .chain(context.next_look_at_accounts())
            .chain(has_work.then(|| TICK.after(now)))
            .min()
    }

    /// Returns the failure, unless it is a refusal that will end the attempt.
    pub fn take_in(
        &mut self,
        context: &mut Context,
        id: &InstanceId,
        effect: &Effect,
        result: Result<Answer, Failure>,
        now: Time,
    ) -> Option<Failure> {
        match result {
            Ok(Answer::Reading(reading)) => context.take_in(id, reading, now),
            Ok(Answer::Conflict) => {}
            Ok(Answer::Done) => {
                if let (Effect::Prove(call), Some(progress)) = (effect, context.proofs.get_mut(id)) {
                    progress.asked(call);
                }
                if let (Effect::Warn(Warning::NoPolicyMatches, _), Some(finding)) =
                    (effect, context.findings.get_mut(id))
                {
                    finding.warned = true;
                }
            }
            Err(failure) => match context.open_incident(id).and_then(Incident::active_attempt) {
                Some(attempt) if failure.refusal.is_some() && leads_to_request(effect) && !attempt.is_sent() => {
                    self.refusals.insert(Key::new(&id.namespace, &attempt.ops_request), failure.cause);
                }
                _ => return Some(failure),
            },
        }
        None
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
            fleet.reserve(request, incident.key.sibling(&id.cluster), arrival);
        }
        if !has_changed {
            let effect = effect.or_else(|| watchdog::unmatched_alert(context, id, &incident, now))?;
            return Some(Step {
                owner,
                needs_live_view: matches!(
                    effect,
                    Effect::Write(
                        Write::CreateRequest(_)
                            | Write::DiscardRestore { .. }
                            | Write::StartFence(_)
                            | Write::DeleteRequest { .. }
                    ) | Effect::StoreDirective(_)
                ),
                effect,
            });
        }
        incident.update_conditions(now);
        fleet.count_in(&incident, now);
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
                return Some(Step { owner, effect, needs_live_view: true });
            }
        }
        let needs_live_view = judges_a_rebuild(stored.unwrap_or(&Incident::default()), &incident);
        Some(Step { owner, effect: store, needs_live_view })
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
        Write::KeepVolume { .. } | Write::CreateBackup(_) | Write::CreateRequest(_) => true,
        Write::ReturnVolume { .. }
        | Write::NoteMachine { .. }
        | Write::PinBackup { .. }
        | Write::StopArchivers { .. }
        | Write::UnpinBackup { .. }
        | Write::ExpireRequest { .. }
        | Write::DeleteRequest { .. }
        | Write::DiscardRestore { .. }
        | Write::Mark { .. }
        | Write::StartFence(_)
        | Write::RenewNodeLease(_)
        | Write::EndFence(_)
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
        return Some(Step { owner, effect: question?, needs_live_view: false });
    }
    incident.update_conditions(now);
    Some(Step { owner, effect: Effect::StoreIncident(Box::new(incident)), needs_live_view: true })
}

fn is_stopping(context: &Context, incident: Option<&Incident>) -> bool {
    let attempt = incident.and_then(Incident::active_attempt).filter(|attempt| attempt.stage == Stage::Stopping);
    let request = incident
        .zip(attempt)
        .and_then(|(incident, attempt)| context.snapshot.get(&incident.key.namespace, &attempt.ops_request));
    request.is_some_and(|request: &OpsRequest| !request.is_finished())
}

fn is_abort(context: &Context, step: &Step) -> bool {
    match (&step.effect, &step.owner) {
        (Effect::Write(Write::ExpireRequest { .. } | Write::DeleteRequest { .. }), _) => true,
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
        (None, _) => (after.doubted_since().is_some() || !after.is_open()) && before.status.phase != after.status.phase,
    }
}
