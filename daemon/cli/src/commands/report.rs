//! `kbheal report`

use std::collections::{BTreeMap, BTreeSet};

use clap::Args;
use kbheal_engine::report::{Absence, Exposure};
use kbheal_k8s::{discovery, own};
use kbheal_model::{
    Key,
    rebuild_record::{Outcome, RebuildRecord},
    set_name,
    time::{Duration, Time},
};
use serde_json::{Value, json};

use super::audit::{moment, writes_lost};
use crate::{
    answers::report::{Databases, Report},
    args::ClusterArgs,
    asking::DaemonsLease,
    output::{Format, print_csv, table},
};

const COLUMNS: [&str; 15] = [
    "namespace",
    "cluster",
    "component",
    "replicas",
    "losses",
    "secondsDown",
    "secondsWithoutRedundancy",
    "secondsDegraded",
    "secondsOfWritesLost",
    "lossesOfUnknownLength",
    "secondsAtRisk",
    "restorableFrom",
    "lastTest",
    "lastTestAt",
    "lastTestSeconds",
];

#[derive(Args)]
pub struct ReportArgs {
    /// Only this cluster
    cluster: Option<String>,
    /// From this time on: 2026-03-01T09:00:00Z, a day in UTC like 2026-03-01, or an age like 7d
    #[arg(long, value_name = "TIME", value_parser = moment, default_value = "30d")]
    since: Time,
    /// Before this time, written in the same ways [default: now]
    #[arg(long, value_name = "TIME", value_parser = moment)]
    until: Option<Time>,
    #[command(flatten)]
    lease: DaemonsLease,
}

struct Row {
    exposure: Exposure,
    losses: usize,
    /// With no replica, with one at most, and with fewer than all.
    times: [Duration; 3],
    writes_lost: Duration,
    unknown_losses: usize,
}

pub async fn report(args: &ReportArgs, cluster: &ClusterArgs, format: Format) -> anyhow::Result<()> {
    anyhow::ensure!(args.until.is_none_or(|until| args.since < until), "--since has to be earlier than --until");
    let (cluster, name) = &cluster.narrowed_by(args.cluster.as_deref().unwrap_or_default())?;
    let asker = args.lease.find(cluster.connect().await?).await?;
    discovery::require_crds(&asker.api).await?;
    let question = Report { cluster: args.cluster.as_ref().map(|_| name.clone()) };
    let (Databases { at, all }, records) = tokio::try_join!(asker.ask(&question, cluster, format), async {
        anyhow::Context::context(
            own::whole_records(&asker.api).await,
            "this takes the right to list rebuildrecords.kbheal.io",
        )
    })?;
    let mut by_set = BTreeMap::<Key, Vec<&RebuildRecord>>::new();
    records.iter().for_each(|record| by_set.entry(record.set()).or_default().push(record));
    let period = (args.since, args.until.map_or(at, |until| until.min(at)));
    let row = |(exposure, absences): (Exposure, Vec<Absence>)| {
        let records = by_set.remove(&Key::new(&exposure.namespace, set_name(&exposure.cluster, &exposure.component)));
        Row::new(exposure, absences, &records.unwrap_or_default(), period)
    };
    let rows = Vec::from_iter(all.into_iter().map(row));
    let values = Vec::from_iter(rows.iter().map(|row| row.value(at)));
    if format == Format::Csv {
        return print_csv(COLUMNS, &values);
    }
    let header = [
        "DATABASE",
        "LOSSES",
        "DOWN",
        "NO REDUNDANCY",
        "DEGRADED",
        "WRITES LOST",
        "WOULD LOSE NOW",
        "LAST RESTORE TEST",
    ];
    format.print(&json!({"since": period.0, "until": period.1, "databases": values}), || {
        table(header, rows.iter().map(|row| row.line(at)))
    })
}

impl Row {
    fn new(
        exposure: Exposure,
        mut absences: Vec<Absence>,
        records: &[&RebuildRecord],
        (start, end): (Time, Time),
    ) -> Self {
        // A record outlives its Incident. The names of Incidents come round again.
        let mut attempts = Vec::from_iter(records.iter().filter_map(|it| Some((it.spec.lost_at?, it))));
        attempts.sort_by_key(|(_, record)| std::cmp::Reverse(record.spec.started_at));
        for (since, RebuildRecord { spec, status, .. }) in attempts {
            if !absences.iter().any(|it| {
                it.incident == spec.incident
                    && it.until.is_none_or(|until| since < until)
                    && it.since <= spec.started_at
            }) {
                absences.push(Absence {
                    incident: spec.incident.clone(),
                    instance: spec.instance.clone(),
                    since,
                    until: status.ended_at,
                });
            }
        }
        let losses = absences.iter().filter(|it| (start..end).contains(&it.since)).count();
        let has_swapped = |it: &&&RebuildRecord| matches!(it.status.outcome, Outcome::Healed | Outcome::Unverified);
        let lost = Vec::from_iter(
            records
                .iter()
                .filter(has_swapped)
                .filter(|it| (start..end).contains(&it.spec.started_at))
                .filter_map(|it| writes_lost(it)),
        );
        let seconds =
            lost.iter().filter_map(|loss| loss.length()).fold(0, |sum: u32, it| sum.saturating_add(it.as_seconds()));
        let replicas = exposure.replicas;
        Self {
            losses,
            times: [replicas, replicas.saturating_sub(1), 1]
                .map(|out| time_without(out.max(1), &absences, (start, end))),
            writes_lost: Duration::seconds(seconds),
            unknown_losses: lost.iter().filter(|loss| loss.length().is_none()).count(),
            exposure,
        }
    }

    fn value(&self, now: Time) -> Value {
        let (exposure, [down, alone, degraded]) = (&self.exposure, self.times.map(Duration::as_seconds));
        let test = exposure.last_test;
        let values = json!([
            exposure.namespace,
            exposure.cluster,
            exposure.component,
            exposure.replicas,
            self.losses,
            down,
            alone,
            degraded,
            self.writes_lost.as_seconds(),
            self.unknown_losses,
            exposure.length(now).map(Duration::as_seconds),
            exposure.restorable_from,
            test.map(|it| it.outcome),
            test.map(|it| it.at),
            test.map(|it| it.seconds),
        ]);
        COLUMNS.into_iter().zip(values.as_array().into_iter().flatten().cloned()).collect()
    }

    fn line(&self, now: Time) -> [String; 8] {
        let words = |time: Duration| if time == Duration::default() { "-".to_owned() } else { time.to_string() };
        let [down, alone, degraded] = self.times.map(words);
        let lost = match (self.unknown_losses, self.writes_lost.as_seconds()) {
            (0, _) => words(self.writes_lost),
            (_, 0) => "unknown".to_owned(),
            _ => format!("more than {}", self.writes_lost),
        };
        [
            self.exposure.name(),
            self.losses.to_string(),
            down,
            alone,
            degraded,
            lost,
            self.exposure.would_lose(now),
            self.exposure.tested(),
        ]
    }
}

/// For how much of the period at least so many instances were out at once.
fn time_without(count: usize, absences: &[Absence], (start, end): (Time, Time)) -> Duration {
    let edges = absences.iter().flat_map(|it| [it.since, it.until.unwrap_or(end)]).map(|time| time.min(end).max(start));
    let edges = Vec::from_iter(BTreeSet::from_iter(edges));
    let is_short = |from: Time| {
        let out = absences.iter().filter(|it| it.since <= from && it.until.is_none_or(|until| from < until));
        BTreeSet::from_iter(out.map(|it| &it.instance)).len() >= count
    };
    let spans = edges.windows(2).filter(|pair| is_short(pair[0])).map(|pair| pair[1] - pair[0]);
    Duration::between(start, start + spans.sum::<chrono::TimeDelta>())
}

#[test]
fn a_time_counts_once_however_many_losses_overlap_and_only_within_the_period() {
    let at = |minute| Duration::minutes(minute).after(Time::UNIX_EPOCH);
    let out = |instance: &str, since, until: Option<u32>| Absence {
        incident: "".into(),
        instance: instance.into(),
        since: at(since),
        until: until.map(at),
    };
    let absences = [out("a", 0, Some(30)), out("a", 20, Some(25)), out("b", 20, Some(40)), out("c", 28, None)];
    let times = [3, 2, 1].map(|count| time_without(count, &absences, (at(10), at(60))));
    assert_eq!(times, [2, 20, 50].map(Duration::minutes));
}
