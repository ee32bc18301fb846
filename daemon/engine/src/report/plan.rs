//! What would happen if the present state lasted past each policy's `for`.

use kbheal_model::{InstanceId, Mode, effect::Query, incident::Attempt, replica_group::ReplicaGroup, time::Time};
use serde::Serialize;

use super::{
    Estimate,
    decision::{Decision, Detail, Verdict},
    estimate,
};
use crate::{
    Context,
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
    /// Reads that would make the report exact, where there is a live cluster to ask.
    #[serde(skip)]
    pub queries: Vec<(InstanceId, Query)>,
}

#[derive(Debug, Serialize)]
pub struct Unmatched {
    #[serde(flatten)]
    pub instance: InstanceId,
    pub symptoms: String,
}

pub fn plan(context: &Context, detail: Detail, now: Time) -> Report {
    let mut report = Report { post_provision: summaries(context, now), ..Report::default() };
    let mut fleet = FleetState::gather(context, now);
    for id in context.instances_in_trouble() {
        match (decision(context, &id, &mut fleet, &mut report.queries, detail, now), context.findings.get(&id)) {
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

fn decision(
    context: &Context,
    id: &InstanceId,
    fleet: &mut FleetState,
    queries: &mut Vec<(InstanceId, Query)>,
    detail: Detail,
    now: Time,
) -> Option<Decision> {
    let group = ReplicaGroup::find(&context.snapshot, &id.set())?;
    let incident =
        Some(context.incident_for(id, &group.cluster.uid)).filter(|it| it.spec.cluster_uid == group.cluster.uid)?;
    let subject = Subject::named(&group, &id.name)?;
    let matches = context.findings.get(id).map(|it| it.matches(subject.instance.pod, now)).unwrap_or_default();
    let mandate =
        Mandate { matched_since: Time::UNIX_EPOCH, ..Mandate::find(context, &incident, matches.first(), now)? };
    let attempt = incident.active_attempt();
    let case = Case { attempt, is_rehearsal: true, ..Case::new(context, fleet, subject, &mandate, &incident, now) };
    let mut assessment = decide::assess(&case);
    let load = assessment.unread_node.take().filter(|_| !attempt.is_some_and(Attempt::is_sent));
    queries.extend([mandate.cause.query(), load].into_iter().flatten().map(|query| (id.clone(), query)));
    let sustained_for = context.policies.named(&mandate.spec.name).map(|policy| policy.sustained_for);
    let target = assessment.target.clone();
    let decision = Decision::new(&case, sustained_for, assessment, detail);
    if decision.verdict == Verdict::Rebuild && decision.mode != Mode::Observe && attempt.is_none() {
        let request = group.cluster.key.sibling(manifest::request_name(&context.snapshot, &incident));
        let arrival = target.map(|node| Arrival::of(&context.snapshot, subject, request.clone(), &node));
        fleet.reserve(request, group.cluster.key.clone(), arrival);
    }
    Some(decision)
}
