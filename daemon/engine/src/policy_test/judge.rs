//! Compares what a step expects with what kbheal has recorded.

use kbheal_model::{
    incident::{Incident, Phase, ProofResult},
    record::{Event, Record},
    run::PostProvisionRun,
    time::Duration,
};
use kbheal_policy::policy_test::{Expectation, ExpectedVerdict, PostProvisionExpectation, Step, TestSpec};
use serde::Serialize;
use serde_json::{Value, json};

use super::simulator::Simulator;

const INSTANCE_FIELDS: &[&str] = &["verdict", "policy", "holds", "from", "backup", "force", "attempts", "proven"];
const ACTION_FIELDS: &[&str] = &["phase", "reason", "policy", "trigger", "attempts"];

pub(super) struct Difference {
    pub summary: String,
    pub expected: String,
    pub actual: String,
    pub history: Vec<String>,
}

impl Difference {
    /// A step could not be taken.
    pub fn obstacle(simulator: &Simulator, cause: &str) -> Self {
        let history = history(simulator, simulator.incidents().flat_map(|incident| &incident.status.records));
        Self { summary: cause.to_owned(), expected: String::new(), actual: String::new(), history }
    }
}

pub(super) fn differences(simulator: &Simulator, step: &Step) -> Vec<Difference> {
    let instances = step.expect.iter().filter_map(|(name, expected)| {
        let incident = simulator.incident_of(name);
        let actual = standing(incident, simulator.world.is_healthy(name));
        let mut difference = compare(name, expected, &actual, INSTANCE_FIELDS)?;
        difference.history = history(simulator, incident.iter().flat_map(|incident| &incident.status.records));
        difference.history.extend(simulator.why_unmatched(name));
        let refusal = simulator.refused_approvals.get(name);
        difference.history.extend(refusal.map(|obstacle| format!("An approval was refused: {obstacle}.")));
        Some(difference)
    });
    let actions = step.expect_post_provision.iter().filter_map(|(name, expected)| {
        let run = simulator.run_of(name);
        let difference = compare(name, expected, &run.map(progress), ACTION_FIELDS)?;
        Some(Difference { history: history(simulator, run.iter().flat_map(|run| &run.status.records)), ..difference })
    });
    instances.chain(actions).collect()
}

/// A test must not pass while kbheal rebuilds something that its writer never thought of.
pub(super) fn unforeseen_rebuilds(simulator: &Simulator, spec: &TestSpec) -> Vec<Difference> {
    let is_foreseen = |name: &str| spec.timeline.iter().any(|step| step.expect.contains_key(name));
    let incidents = simulator.incidents();
    incidents
        .filter(|incident| !incident.status.attempts.is_empty() && !is_foreseen(&incident.spec.instance))
        .map(|incident| Difference {
            summary: format!(
                "kbheal has begun to rebuild {}, which no step expects anything of",
                incident.spec.instance
            ),
            expected: "attempts: 0\n".to_owned(),
            actual: format!("attempts: {}\n", incident.status.attempts.len()),
            history: history(simulator, incident.status.records.iter()),
        })
        .collect()
}

fn standing(incident: Option<&Incident>, is_healthy: bool) -> Expectation {
    let status = incident.map(|incident| &incident.status);
    let verdict = match status.map(|status| (status.phase(), status.unmatched_since)) {
        Some((Phase::Waiting, None)) => ExpectedVerdict::Waiting,
        Some((Phase::Held, _)) => ExpectedVerdict::Held,
        Some((Phase::Unverified, _)) => ExpectedVerdict::Unverified,
        Some((Phase::WouldRebuild, _)) => ExpectedVerdict::WouldRebuild,
        Some((Phase::Rebuilding, _)) => ExpectedVerdict::Rebuilding,
        _ if !is_healthy => ExpectedVerdict::Unmatched,
        Some((Phase::Healed, _)) => ExpectedVerdict::Healed,
        Some((Phase::Recovered, _)) => ExpectedVerdict::Recovered,
        _ => ExpectedVerdict::Healthy,
    };
    let attempt = status.and_then(|status| status.attempts.last());
    let rehearsal = || status?.records.iter().rfind(|record| record.event == Event::WouldRebuild)?.backup.clone();
    Expectation {
        verdict,
        policy: status
            .filter(|_| !matches!(verdict, ExpectedVerdict::Unmatched | ExpectedVerdict::Healthy))
            .map(|status| status.policy.clone()),
        holds: Some(status.iter().flat_map(|status| &status.holds).map(|hold| hold.reason).collect()),
        from: attempt.map(|attempt| attempt.source),
        backup: attempt.map_or_else(rehearsal, |attempt| attempt.backup.clone().map(String::from)),
        force: attempt.map(|attempt| attempt.force),
        attempts: Some(attempt.map_or(0, |attempt| attempt.number)),
        proven: Some(incident.and_then(Incident::proof_result) == Some(ProofResult::Proven)),
    }
}

fn progress(run: &PostProvisionRun) -> PostProvisionExpectation {
    let status = &run.status;
    PostProvisionExpectation {
        phase: status.phase,
        reason: Some(status.reason.clone()),
        policy: Some(status.policy.clone()).filter(|name| !name.is_empty()),
        trigger: status.trigger,
        attempts: u32::try_from(status.attempts.len()).ok(),
    }
}

/// Only the `fields` that are expected count.
fn compare(name: &str, expected: &impl Serialize, actual: &impl Serialize, fields: &[&str]) -> Option<Difference> {
    let (expected, actual) = (json!(expected), json!(actual));
    let compared = || fields.iter().filter(|field| !expected[field].is_null());
    let lines = |of: &Value| compared().map(|field| format!("{field}: {}\n", shown(&of[field]))).collect();
    let field = compared().find(|field| shown(&expected[field]) != shown(&actual[field]))?;
    Some(Difference {
        summary: format!("{name} has {field} {}, not {}", shown(&actual[field]), shown(&expected[field])),
        expected: lines(&expected),
        actual: lines(&actual),
        history: Vec::new(),
    })
}

fn shown(value: &Value) -> String {
    match value {
        Value::Null => "(none)".to_owned(),
        Value::String(text) => text.clone(),
        Value::Array(items) => {
            let mut items: Vec<String> = items.iter().map(shown).collect();
            items.sort();
            items.dedup();
            format!("[{}]", items.join(", "))
        }
        other => other.to_string(),
    }
}

fn history<'a>(simulator: &Simulator, records: impl Iterator<Item = &'a Record>) -> Vec<String> {
    let line = |record: &Record| {
        let at =
            Duration::seconds(u32::try_from((record.time - simulator.spec.start).num_seconds()).unwrap_or_default());
        format!("{at} {:?}: {}", record.event, record.message)
    };
    records.map(line).collect()
}
