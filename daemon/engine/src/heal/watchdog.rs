//! Sees that no instance in trouble goes unnoticed, where its Incident cannot say what is wrong.

use kbheal_model::{
    InstanceId, Key, Kind, Object, Unreadable,
    incident::{Incident, Phase},
    time::{Duration, Time},
};

use crate::{
    Context, Effect, Operation, Owner, Warning,
    context::{PATIENCE, UNMATCHED_ALERT_AFTER},
    decide::guards,
};

pub(super) fn look_at(context: &mut Context, id: &InstanceId, now: Time) {
    let incident = context.open_incident(id);
    let (operation, cause, patience) = if let Some(object) = unreadable_part(context, id, incident) {
        (
            Operation::Anything,
            format!("{} {} cannot be decoded: {}", object.kind, object.key, object.cause),
            Duration::default(),
        )
    } else if let Some(longest) = incident.and_then(|incident| longest_wait(context, incident, now)) {
        let cause = "it has stayed unhealthy, but no policy has matched it for long enough without a break";
        (Operation::Decide, cause.to_owned(), longest)
    } else {
        return;
    };
    context.obstacles.meet(&Owner::Instance(id.clone()), operation, &cause, patience, now);
}

/// An object that cannot be decoded would otherwise be taken for deleted, and end the incident or its attempt.
pub(super) fn unreadable_part<'a>(
    context: &'a Context,
    id: &InstanceId,
    incident: Option<&Incident>,
) -> Option<&'a Unreadable> {
    let key = |name: &str| Key::new(&id.namespace, name);
    let mut needed =
        vec![(Kind::Cluster, key(&id.cluster)), (Kind::Component, id.set()), (Kind::InstanceSet, id.set())];
    if let Some(attempt) = incident.and_then(Incident::active_attempt) {
        needed.push((Kind::OpsRequest, key(&attempt.ops_request)));
        needed.extend(attempt.old_volumes.iter().map(|old| (Kind::PersistentVolumeClaim, key(&old.claim))));
    }
    let unreadable = needed.iter().find_map(|(kind, key)| match context.snapshot.object(*kind, key)? {
        Object::Unreadable(object) => Some(&**object),
        _ => None,
    });
    unreadable.or_else(|| guards::unreadable_incident(&context.snapshot, id).filter(|_| incident.is_none()))
}

/// For an incident that neither holds nor acts: how long that may last. A timer that starts again and again never ends.
fn longest_wait(context: &Context, incident: &Incident, now: Time) -> Option<Duration> {
    let id = incident.instance();
    let is_being_proven =
        context.proofs.get(&id).is_some_and(|progress| progress.is_settled(context.options.settle, now));
    let is_idle = incident.status.phase() == Phase::Waiting && context.findings.get(&id)?.unhealthy_since.is_some();
    let timer = context.policies.named(&incident.status.policy).map_or(0, |policy| policy.sustained_for.as_seconds());
    // A minute more, so that an incident which no policy matches is closed first.
    (is_idle && !is_being_proven)
        .then(|| Duration::seconds(timer + UNMATCHED_ALERT_AFTER.as_seconds() + PATIENCE.as_seconds()))
}

pub(super) fn unmatched_alert(context: &Context, id: &InstanceId, incident: &Incident, now: Time) -> Option<Effect> {
    let finding =
        context.findings.get(id).filter(|finding| !finding.warned && incident.status.detected_at.is_none())?;
    UNMATCHED_ALERT_AFTER.has_passed(finding.unhealthy_since?, now).then(|| {
        let symptoms = context.symptoms(id, &finding.facts);
        let message =
            format!("{} has been unhealthy for {UNMATCHED_ALERT_AFTER} and no policy matches it: {symptoms}.", id.name);
        Effect::Warn(Warning::NoPolicyMatches, message)
    })
}
