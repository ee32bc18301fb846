//! What would happen if the present state lasted past each policy's `for`.

use kbheal_model::{
    InstanceId, Mode, Text,
    incident::{Attempt, Incident},
    replica_group::ReplicaGroup,
    time::Time,
};
use kbheal_policy::Policy;
use serde::Serialize;

use super::{
    Estimate,
    decision::{Decision, Detail, Verdict},
    estimate,
};
use crate::{
    Context,
    context::Match,
    decide::{self, Arrival, Case, FleetState, Mandate, Subject, manifest},
    post_provision::report::{RunSummary, summaries},
};

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub decisions: Vec<Decision>,
    /// Unhealthy instances that no policy matches.
    pub unmatched: Vec<Unmatched>,
    /// Every component that declares a postProvision action.
    pub post_provision: Vec<RunSummary>,
    /// For the whole fleet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimate: Option<Estimate>,
}

#[derive(Debug, Serialize)]
pub struct Unmatched {
    #[serde(flatten)]
    pub instance: InstanceId,
    pub symptoms: String,
}

/// What a person is about to write.
#[derive(Debug, Default)]
pub struct Supposition {
    /// Each with a new approval or request.
    pub incidents: Vec<Incident>,
    /// That person has cluster-wide rights.
    pub is_backed: bool,
    /// The instances of a node that is to be emptied.
    pub moves: Vec<InstanceId>,
    pub emptied: Vec<Text>,
}

pub fn plan(context: &Context, detail: Detail, now: Time) -> Report {
    let mut report = Report { post_provision: summaries(context, now), ..Report::default() };
    let mut fleet = FleetState::gather(context, now);
    for id in context.instances_in_trouble() {
        match (decision(context, &id, &Supposition::default(), &mut fleet, detail, now), context.findings.get(&id)) {
            (Some(decision), _) => report.decisions.push(decision),
            (None, Some(finding)) if finding.unhealthy_since.is_some() => {
                report.unmatched.push(Unmatched { symptoms: context.symptoms(&id, &finding.facts), instance: id });
            }
            (None, _) => {}
        }
    }
    report.estimate = estimate(context, report.decisions.iter());
    report
}

/// The decisions about some instances, behind those whose turn comes first.
pub fn foresee(
    context: &Context,
    wanted: &[InstanceId],
    supposed: &Supposition,
    detail: Detail,
    now: Time,
) -> Vec<Decision> {
    let mut queue = context.instances_in_trouble();
    queue.extend(Vec::from_iter(wanted.iter().filter(|id| !queue.contains(id)).cloned()));
    queue.truncate(queue.iter().rposition(|id| wanted.contains(id)).map_or(0, |last| last + 1));
    let mut fleet = FleetState::gather(context, now);
    fleet.emptying.ordered.extend(supposed.emptied.iter().cloned());
    let decide = |id: &InstanceId| match wanted.contains(id) {
        true => decision(context, id, supposed, &mut fleet, detail, now),
        false => decision(context, id, &Supposition::default(), &mut fleet, Detail::Verdict, now).and(None),
    };
    queue.iter().filter_map(decide).collect()
}

/// Puts a question to the instance's case, if anything calls for its rebuild.
pub(super) fn with_case<T>(
    context: &Context,
    id: &InstanceId,
    supposed: &Supposition,
    fleet: &FleetState,
    now: Time,
    ask: impl FnOnce(&Case) -> T,
) -> Option<T> {
    let group = ReplicaGroup::find(&context.snapshot, &id.set())?;
    let changed = supposed.incidents.iter().find(|incident| incident.instance() == *id);
    let incident = changed.cloned().unwrap_or_else(|| context.incident_for(id, &group.cluster.uid));
    let subject = Subject::named(&group, &id.name).filter(|_| incident.spec.cluster_uid == group.cluster.uid)?;
    let matches = match supposed.moves.contains(id) {
        true => vec![Match { policy: Policy::evacuation(), doubt: None }],
        false => context.findings.get(id).map(|it| it.matches(subject.instance.pod, now)).unwrap_or_default(),
    };
    let mandate =
        Mandate { matched_since: Time::UNIX_EPOCH, ..Mandate::find(context, &incident, matches.first(), now)? };
    Some(ask(&Case {
        attempt: incident.active_attempt(),
        is_rehearsal: true,
        supposes_backing: supposed.is_backed,
        ..Case::new(context, fleet, subject, &mandate, &incident, now)
    }))
}

fn decision(
    context: &Context,
    id: &InstanceId,
    supposed: &Supposition,
    fleet: &mut FleetState,
    detail: Detail,
    now: Time,
) -> Option<Decision> {
    let (decision, turn) = with_case(context, id, supposed, fleet, now, |case| {
        let Case { group, instance, incident, .. } = *case;
        let mut assessment = decide::assess(case);
        assessment.unread_node.take_if(|_| case.attempt.is_some_and(Attempt::is_sent));
        let sustained_for = context.policies.named(&case.spec.name).map(|policy| policy.sustained_for);
        let target = assessment.target.clone();
        let decision = Decision::new(case, sustained_for, assessment, detail);
        let begins = decision.verdict == Verdict::Rebuild && decision.mode != Mode::Observe && case.attempt.is_none();
        // A move that waits for its turn takes its room all the same.
        let is_to_come = supposed.moves.contains(id) && decision.lasting_hold().is_none() && case.attempt.is_none();
        let turn = (begins || is_to_come).then(|| {
            let request = group.cluster.key.sibling(manifest::request_name(&context.snapshot, incident));
            let subject = Subject { group, instance };
            let arrival = target.map(|node| Arrival::of(&context.snapshot, subject, request.clone(), &node));
            (begins.then(|| (request, group.cluster.key.clone(), case.charge())), arrival)
        });
        (decision, turn)
    })?;
    match turn {
        Some((Some((request, cluster, charge)), arrival)) => fleet.reserve(request, cluster, charge, arrival),
        Some((None, arrival)) => fleet.expect(arrival),
        None => {}
    }
    Some(decision)
}
