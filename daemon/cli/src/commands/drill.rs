//! `kbheal drill`

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    process::ExitCode,
};

use anyhow::{bail, ensure};
use clap::Args;
use kbheal_engine::{
    report,
    report::{Detail, Drill, DrillOutcome, Estimate, Forecast},
};
use kbheal_model::{Key, Node};
use serde::Serialize;
use serde_json::json;

use super::compare::{CompareArgs, Results};
use crate::{
    args::{ClusterArgs, PolicyPaths},
    fleet::{Fleet, FleetArgs},
    output::{Format, count},
    policies,
    unproven::{self, Unproven},
    wording,
};

#[derive(Args)]
pub struct DrillArgs {
    #[command(flatten)]
    policies: PolicyPaths,
    #[command(flatten)]
    fleet: FleetArgs,
    /// Lose this node; repeat it to lose several at once [default: every node in turn]
    #[arg(long = "node", value_name = "NAME")]
    nodes: Vec<String>,
    /// Lose every node of this zone at once
    #[arg(long = "zone", value_name = "NAME")]
    zones: Vec<String>,
    /// The nodes stop answering and nobody deletes them, as when a machine dies
    #[arg(long)]
    unreachable: bool,
    /// Exit with 1 if an instance would not be healed, if there is no instance, or if an object cannot be decoded
    #[arg(long)]
    fail_on_unhealable: bool,
    /// Group the text by cause and component, with each remedy once
    #[arg(long)]
    summary: bool,
    /// Leave out the instances that would be healed or moved with no person's help
    #[arg(long)]
    problems: bool,
    /// Where kbheal runs, to tell whether NetworkPolicies let it take a proof
    #[arg(long, value_name = "NAME", default_value = "kbheal")]
    daemon_namespace: String,
    #[command(flatten)]
    compare: CompareArgs,
}

#[derive(Serialize)]
struct Findings<'a> {
    decisions: Vec<&'a Forecast>,
    unmatched: Vec<&'a Forecast>,
    summary: BTreeMap<DrillOutcome, usize>,
    unproven: Vec<Unproven>,
    /// When each node is lost in turn, for the one that takes longest.
    #[serde(skip_serializing_if = "Option::is_none")]
    estimate: Option<Estimate>,
}

pub async fn drill(args: &DrillArgs, cluster: &ClusterArgs, format: Format) -> anyhow::Result<ExitCode> {
    let (policies, old_policies) = (policies::load(&args.policies.paths)?, args.compare.old_policies()?);
    let detail = if format == Format::Json || old_policies.is_some() { Detail::Request } else { Detail::Verdict };
    let mut fleet = Fleet::open(&args.fleet, cluster, policies).await?;
    fleet.prepare_drill().await?;
    let (forecasts, estimate) = args.forecasts(&fleet, cluster, detail)?;
    let counts = |outcome| (outcome, forecasts.iter().filter(|forecast| forecast.outcome == outcome).count());
    let summary = BTreeMap::from_iter(DrillOutcome::ALL.iter().copied().map(counts));

    if let Some(old_policies) = old_policies {
        fleet.context.set_policies(old_policies);
        fleet.context.evaluate(fleet.now);
        let comparison = results(&forecasts).changes_from(&results(&args.forecasts(&fleet, cluster, detail)?.0));
        format.print(&json!({"changes": comparison.changes, "summary": summary}), || comparison.lines)?;
    } else {
        let (decisions, unmatched) =
            forecasts.iter().filter(|it| args.shows(it)).partition(|forecast| forecast.decision.is_some());
        let findings =
            Findings { decisions, unmatched, summary, unproven: args.unproven(&fleet, &forecasts).await, estimate };
        format.print(&findings, || args.describe(&forecasts, &findings))?;
    }
    let unhealable = forecasts.iter().filter(|forecast| forecast.outcome.is_unhealable()).count();
    if args.fail_on_unhealable && unhealable > 0 {
        bail!("{} would not come back", count(unhealable, "instance", "instances"));
    }
    // Nor may a gate pass on what it has not seen.
    if let Some(object) = fleet.context.snapshot.unreadable().next().filter(|_| args.fail_on_unhealable) {
        bail!("{} {} cannot be decoded, so the drill may have missed instances", object.kind, object.key);
    }
    ensure!(!args.fail_on_unhealable || !forecasts.is_empty(), "the drill found no instance on those nodes");
    Ok(ExitCode::SUCCESS)
}

impl DrillArgs {
    fn shows(&self, forecast: &Forecast) -> bool {
        !self.problems || forecast.outcome > DrillOutcome::Healed
    }

    fn is_in_turn(&self) -> bool {
        self.nodes.is_empty() && self.zones.is_empty()
    }

    fn forecasts(
        &self,
        fleet: &Fleet,
        cluster: &ClusterArgs,
        detail: Detail,
    ) -> anyhow::Result<(Vec<Forecast>, Option<Estimate>)> {
        let mut drill = Drill::new(&fleet.context, detail, fleet.now);
        drill.are_unreachable = self.unreachable;
        let nodes: Vec<&Node> = fleet.context.snapshot.all().collect();
        let mut forecasts = match self.is_in_turn() {
            true => drill.lose_each(&nodes),
            false => drill.lose(&self.chosen(&nodes)?),
        };
        let losses = forecasts.chunk_by(|one, next| !self.is_in_turn() || one.lost_node == next.lost_node);
        let estimates = losses
            .filter_map(|loss| report::estimate(&fleet.context, loss.iter().filter_map(|it| it.decision.as_ref())));
        let estimate = estimates.max_by_key(|estimate| estimate.last_back_in_seconds);
        forecasts.retain(|forecast| cluster.includes(&forecast.instance.namespace));
        forecasts.sort_by(|one, other| one.lost_node.cmp(&other.lost_node));
        Ok((forecasts, estimate))
    }

    fn chosen<'a>(&self, nodes: &[&'a Node]) -> anyhow::Result<Vec<&'a Node>> {
        for name in &self.nodes {
            ensure!(
                nodes.iter().any(|node| node.key.name == *name),
                wording::unknown("node", name, nodes.iter().map(|node| node.key.name.as_str()))
            );
        }
        for zone in &self.zones {
            let fix = "See `kubectl get nodes -L topology.kubernetes.io/zone`.";
            ensure!(nodes.iter().any(|node| node.zone() == Some(zone)), "no node is in zone {zone}. {fix}");
        }
        let is_chosen = |node: &&Node| {
            self.nodes.iter().any(|name| node.key.name == *name)
                || self.zones.iter().any(|zone| node.zone() == Some(zone))
        };
        Ok(nodes.iter().copied().filter(is_chosen).collect())
    }

    fn describe(&self, forecasts: &[Forecast], findings: &Findings) -> Vec<String> {
        let shown = Vec::from_iter(forecasts.iter().filter(|it| self.shows(it)));
        let mut lines = if self.summary { by_component(&shown) } else { by_node(&shown) };
        let counted = findings.summary.iter().filter(|(_, number)| **number > 0);
        let counts: Vec<String> =
            counted.map(|(outcome, number)| format!("{number} {}", wording::outcome(*outcome))).collect();
        let loss = if self.is_in_turn() { "Losing each node in turn" } else { "After this loss" };
        lines.push(match counts.is_empty() {
            true => format!("{loss}: no instance is affected."),
            false => format!("{loss}: {}.", counts.join(", ")),
        });
        let oldest =
            forecasts.iter().filter_map(|one| one.decision.as_ref()?.backup.as_ref()).max_by_key(|it| it.age_seconds);
        lines.extend(
            oldest.map(|it| format!("The oldest backup needed is {}, {} old.", it.name, wording::age(it.age_seconds))),
        );
        lines.extend(
            findings
                .estimate
                .iter()
                .map(|estimate| wording::estimate(estimate, if self.is_in_turn() { "At worst, the" } else { "The" })),
        );
        let unproven = findings.unproven.iter();
        lines.extend(unproven.map(|one| format!("A rebuild of {} would be unproven: {}.", one.component, one.why)));
        lines
    }

    /// Of the components that would be rebuilt.
    async fn unproven(&self, fleet: &Fleet, forecasts: &[Forecast]) -> Vec<Unproven> {
        let is_rebuilt = |one: &&Forecast| {
            matches!(one.outcome, DrillOutcome::Healed | DrillOutcome::Delayed | DrillOutcome::Observed)
        };
        let rebuilt: BTreeSet<Key> = forecasts.iter().filter(is_rebuilt).map(|one| one.instance.set()).collect();
        let proofs: Vec<_> = rebuilt.iter().filter_map(|set| report::proof_of(&fleet.context, set)).collect();
        unproven::among(&proofs, fleet.api.as_ref().map(|api| (api, self.daemon_namespace.as_str()))).await
    }
}

fn by_node(forecasts: &[&Forecast]) -> Vec<String> {
    let mut lines = Vec::new();
    for on_node in forecasts.chunk_by(|one, next| one.lost_node == next.lost_node) {
        lines.push(format!("{}:", on_node[0].lost_node));
        let described = on_node.iter().flat_map(|one| wording::about(&one.instance, wording::forecast(one)));
        lines.extend(described.map(|line| format!("  {line}")));
    }
    lines
}

/// The worst first. Components with the same outcome for the same reasons share one remedy, that of the first.
fn by_component(forecasts: &[&Forecast]) -> Vec<String> {
    let mut causes = BTreeMap::<_, Vec<&Forecast>>::new();
    for forecast in forecasts {
        let ruling =
            forecast.decision.as_ref().map(|it| (&it.policy, Vec::from_iter(it.holds.iter().map(|hold| hold.reason))));
        causes.entry((Reverse(forecast.outcome), ruling)).or_default().push(forecast);
    }
    let mut lines = Vec::new();
    for ((Reverse(outcome), ruling), alike) in causes {
        let mut components = BTreeMap::new();
        alike.iter().for_each(|it| *components.entry(it.instance.set()).or_insert(0) += 1);
        let policy = ruling.map(|(policy, _)| format!(" ({policy})")).unwrap_or_default();
        lines.push(format!(
            "{} of {} would be {}{policy}:",
            count(alike.len(), "instance", "instances"),
            count(components.len(), "component", "components"),
            wording::outcome(outcome)
        ));
        lines.push(format!(
            "  {}",
            Vec::from_iter(components.iter().map(|(set, number)| format!("{set} ({number})"))).join(", ")
        ));
        lines.extend(alike[0].decision.iter().flat_map(|it| wording::holds(&it.holds)));
    }
    lines
}

fn results(forecasts: &[Forecast]) -> Results {
    let mut results = Results::default();
    for one in forecasts {
        results.add(format!("{}, if {} is lost", one.instance, one.lost_node), one, wording::forecast(one));
    }
    results
}
