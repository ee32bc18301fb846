//! `/metrics`. Outside `trouble_series` and `backups`, every label value comes from a fixed list or is a hash.

use std::fmt::Debug;

use kbheal_engine::report::{DrillOutcome, Exposure, Trouble, Troubles};
use kbheal_model::{
    Kind, Mode,
    hold::Reason,
    incident::{Phase, ProofResult},
    restoration::TestOutcome,
    run::RunPhase::{Done, Failed, Running, Skipped, Stalled, Unknown, Waiting},
    time::Time,
};
use prometheus_client::{
    encoding::text::encode,
    metrics::{family::Family, gauge::Gauge},
    registry::Registry,
};
use tokio::runtime::Handle;

use super::{
    Overview, Role,
    trouble_series::{self, Labels, MOST_NAMED},
};
use crate::run::counters::Counters;

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Why an instance that no hold stops would not be healed.
const UNHEALED: [(&str, DrillOutcome); 3] = [
    ("NoPolicy", DrillOutcome::Uncovered),
    ("ObserveOnly", DrillOutcome::Observed),
    ("UnknownStorage", DrillOutcome::UnknownStorage),
];

struct Gauges(Registry);

pub fn render(overview: &Overview, counters: &Counters) -> String {
    let mut gauges = Gauges(Registry::with_prefix("kbheal"));
    gauges.daemon(overview);
    // Zeros from a replica that has not seen the fleet yet would pass for good news.
    if overview.role != Role::Starting {
        gauges.fleet(overview);
    }
    counters.clone().register(&mut gauges.0);
    let mut text = String::new();
    encode(&mut text, &gauges.0).expect("writing to a String cannot fail");
    text
}

/// Every metric, for the manual's reference.
#[cfg(test)]
pub fn sample() -> String {
    let drilled = super::drill_cache::DrillCache { made_at: Some(Default::default()), ..Default::default() };
    render(&Overview { role: Role::Leader, drill_cache: drilled.into(), ..Overview::default() }, &Counters::new())
}

fn each<T: Debug + Copy>(label: &'static str, values: &[T], count: impl Fn(T) -> usize) -> Vec<(Labels, usize)> {
    values.iter().map(|value| (vec![(label, format!("{value:?}"))], count(*value))).collect()
}

fn troubles(overview: &Overview) -> Troubles {
    let mut troubles = overview.counts.troubles.clone();
    // A standby takes no steps, so it has only those of a former term.
    troubles.0.retain(|trouble, _| *trouble != Trouble::Stuck || overview.role != Role::Standby);
    for one in overview.drill_cache.replicas().filter(|one| one.outcome != DrillOutcome::Observed) {
        let unheld = || UNHEALED.iter().find(|(_, of)| *of == one.outcome).map(|(reason, _)| reason.to_string());
        if let Some(reason) = one.hold.map(|hold| hold.to_string()).or_else(unheld) {
            troubles.add(Trouble::InstanceUnhealable, &reason, &one.instance.namespace, &one.instance.cluster);
        }
    }
    troubles
}

impl Gauges {
    fn labelled(&mut self, name: &str, help: &str, series: Vec<(Labels, usize)>) {
        let family = Family::<Labels, Gauge>::default();
        series.iter().for_each(|(labels, value)| _ = family.get_or_create(labels).set(*value as i64));
        self.0.register(name, help, family);
    }

    fn plain(&mut self, name: &str, help: &str, value: impl Into<usize>) {
        let gauge = Gauge::<i64>::default();
        gauge.set(value.into() as i64);
        self.0.register(name, help, gauge);
    }

    fn daemon(&mut self, overview: &Overview) {
        let Overview { policies, stale, .. } = overview;
        let build =
            vec![("version", env!("CARGO_PKG_VERSION").to_owned()), ("kubeblocks", overview.kubeblocks.to_string())];
        self.labelled("build_info", "The versions of kbheal and KubeBlocks", vec![(build, 1)]);
        self.plain("leader", "1 if this replica holds the Lease", overview.role == Role::Leader);
        let in_force = |mode| if overview.observes_only { Mode::Observe } else { mode };
        let in_mode = |mode| policies.summary().filter(|(_, of, _)| in_force(*of) == mode).count();
        self.labelled(
            "policies",
            "Policies in force",
            each("mode", &[Mode::Observe, Mode::Approve, Mode::Enforce], in_mode),
        );
        let active = vec![("hash", policies.hash.clone()), ("revision", policies.revision.clone().unwrap_or_default())];
        self.labelled("policy_info", "The hash and the git commit of the policies in force", vec![(active, 1)]);
        self.plain("policies_rejected", "1 while the policy files on disk are refused", overview.rejection.is_some());
        let is_stale = |kind| usize::from(stale.contains(&kind));
        self.labelled("watch_stale", "1 while this kind's watch is out of contact", each("kind", Kind::ALL, is_stale));
        let help = "1 while a policy reads alerts, and Prometheus does not say which fire";
        self.plain("alerts_unknown", help, overview.missing_alerts.is_some());
        self.plain("tasks", "Asynchronous tasks that are alive", Handle::current().metrics().num_alive_tasks());
        self.plain("audit_log_failing", "1 while the audit file cannot be written", overview.audit_error.is_some());
    }

    fn fleet(&mut self, overview: &Overview) {
        let Overview { counts, open, phases, proofs, run_phases, drill_cache, .. } = overview;
        let state = |state: &str, count| (vec![("state", state.to_owned())], count);
        let states = vec![
            state("healthy", counts.instances.saturating_sub(counts.unhealthy)),
            state("unhealthy", counts.unhealthy),
        ];
        self.labelled("instances", "Instances that are healthy or unhealthy", states);
        let in_phase = |phase| phases.iter().filter(|of| **of == phase).count();
        self.labelled("incidents", "Incidents, finished ones included", each("phase", Phase::ALL, in_phase));
        let with_result = |result| proofs.iter().filter(|of| **of == result).count();
        let reasons =
            ProofResult::ALL.iter().copied().filter(|result| *result != ProofResult::Proven).collect::<Vec<_>>();
        self.labelled(
            "unproven_incidents",
            "Healed incidents that passed no proof. The reason is NoProof, NotTaken, Approved (a person vouched for the \
             data) or Superseded (the volumes have since been replaced)",
            each("reason", &reasons, with_result),
        );
        let held_by = |reason| open.iter().filter(move |one| one.holds.iter().any(|hold| hold.reason == reason));
        self.labelled(
            "holds",
            "Incidents that have this hold",
            each("reason", Reason::ALL, |reason| held_by(reason).count()),
        );
        let overdue = |reason| held_by(reason).filter(|one| one.is_overdue).count();
        self.labelled(
            "holds_overdue",
            "Incidents that have this hold, and have been held for 30 minutes",
            each("reason", Reason::ALL, overdue),
        );
        self.plain(
            "stuck",
            "Steps that keep failing, and unhealthy instances about which kbheal cannot decide",
            overview.stuck.len(),
        );
        self.plain("outage", "1 while MassOutage holds all healing", overview.outage.is_some());
        self.plain("pauses_overdue", "Pauses that have outlived their stated time", overview.overdue_pauses);
        self.plain("kept_volumes", "Old volumes that may hold rows which are nowhere else", overview.copies.kept);
        for (name, help, trouble) in [
            ("stale_primaries", "Primaries that are known to be stale", Trouble::StalePrimary),
            ("stale_replicas", "Ready replicas that fail their proof", Trouble::StaleReplica),
            ("kept_volumes_in_reach", "Kept volumes whose node is Ready", Trouble::KeptVolumeInReach),
            ("archives_at_risk", "Log archives of lost last copies that are not pinned", Trouble::ArchiveAtRisk),
            ("archives_stopped", "Log archives that stay pinned beside a restored copy", Trouble::ArchivingStopped),
        ] {
            self.plain(name, help, counts.troubles.total(trouble));
        }
        self.plain("unreadable_objects", "Objects that cannot be decoded", overview.unreadable);
        self.plain("unmatched_instances", "Unhealthy instances that no policy matches", counts.unmatched.len());
        self.plain("unmatched_instances_overdue", "Instances unmatched for 15 minutes", counts.unmatched_overdue);
        let help = format!(
            "What the alerts about databases count, by the alert's name. Each trouble has up to {MOST_NAMED} series that \
             name a database, and the rest is counted with no name"
        );
        self.labelled("database_troubles", &help, trouble_series::series(troubles(overview)));
        let runs = |phase| run_phases.iter().filter(|of| **of == phase).count();
        let all_phases = [Waiting, Running, Done, Failed, Stalled, Unknown, Skipped];
        self.labelled(
            "post_provision_runs",
            "PostProvisionRuns, finished ones included",
            each("phase", &all_phases, runs),
        );

        if drill_cache.made_at.is_some() {
            let held = |reason| drill_cache.replicas().filter(|one| one.hold == Some(reason)).count();
            let mut series = each("reason", Reason::ALL, held);
            for (reason, outcome) in UNHEALED {
                let count = drill_cache.replicas().filter(|one| one.outcome == outcome).count();
                series.push((vec![("reason", reason.to_owned())], count));
            }
            let help = "Instances that would not be healed if their node died now. The reason is NoPolicy, ObserveOnly, \
                        UnknownStorage, or the first hold that neither time nor a plain approval lifts";
            self.labelled("unhealable_instances", help, series);
            self.backups(&drill_cache.exposures, overview.at);
        }
    }

    fn backups(&mut self, exposures: &[Exposure], now: Time) {
        let named = |it: &Exposure| {
            let names = [
                ("database_namespace", &it.namespace),
                ("database_cluster", &it.cluster),
                ("database_component", &it.component),
            ];
            Vec::from(names.map(|(label, name)| (label, trouble_series::name_or_nothing(name))))
        };
        let lengths = exposures.iter().filter_map(|it| Some((named(it), it.length(now)?.as_seconds() as usize)));
        let help = format!(
            "The writes that a database would lose if all its disks died now, for the worst {MOST_NAMED} that have a backup"
        );
        self.labelled("writes_at_risk_seconds", &help, lengths.take(MOST_NAMED).collect());
        let unrestorable = exposures.iter().filter(|it| it.restorable_until.is_none()).count();
        self.plain(
            "unrestorable_databases",
            "Databases with volumes, and no backup that kbheal would restore",
            unrestorable,
        );
        let mut tests = Vec::from_iter(exposures.iter().filter_map(|it| Some((it.last_test?, it))));
        tests.sort_by_key(|(test, _)| (test.outcome == TestOutcome::Passed, test.at));
        let series = tests.into_iter().take(MOST_NAMED).map(|(test, it)| {
            ([named(it), vec![("outcome", format!("{:?}", test.outcome))]].concat(), test.at.timestamp() as usize)
        });
        let help = format!(
            "When a database's last restore test ended, for {MOST_NAMED}: those that did not pass, and then the oldest"
        );
        self.labelled("restore_test_timestamp_seconds", &help, series.collect());
    }
}
