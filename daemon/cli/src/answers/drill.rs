//! What would come back if some nodes died now.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use anyhow::ensure;
use clap::Args;
use kbheal_engine::{
    Context,
    report::{self, Detail, DrillOutcome, Estimate, Forecast},
};
use kbheal_k8s::live;
use kbheal_model::{Key, Node, time::Time};
use kbheal_policy::Waiver;
use serde::{Deserialize, Serialize};

use super::{Printout, Question, Scene, waivers::Waived};
use crate::{
    output::count,
    unproven::{self, Unproven},
    wording,
};

const MOST_NODES_FOR_THE_DAEMON: usize = 3;

#[derive(Args, Clone, Serialize, Deserialize)]
pub struct Drill {
    /// Lose this node; repeat it to lose several at once [default: every node in turn]
    #[arg(long = "node", value_name = "NAME")]
    nodes: Vec<String>,
    /// Lose every node of this zone at once
    #[arg(long = "zone", value_name = "NAME")]
    zones: Vec<String>,
    /// The nodes stop answering and nobody deletes them, as when a machine dies
    #[arg(long)]
    unreachable: bool,
    /// Exit with 1 if an instance without a waiver would not be healed, if there is no instance, or if an object cannot be decoded
    #[arg(long)]
    fail_on_unhealable: bool,
    /// Group the text by cause and component, with each remedy once
    #[arg(long)]
    summary: bool,
    /// Leave out the instances that would be healed or moved with no person's help
    #[arg(long)]
    problems: bool,
    #[arg(skip)]
    pub waivers: Vec<Waiver>,
    /// Where kbheal runs, to tell whether NetworkPolicies let it take a proof.
    #[arg(skip)]
    pub daemon_namespace: String,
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
    #[serde(skip_serializing_if = "Vec::is_empty")]
    waivers: Vec<Waived>,
}

impl Question for Drill {
    type Answer = Printout;
    const NAME: &str = "drill";
    const IS_FOR_TEAMS: bool = false;

    fn needs_policies(&self) -> bool {
        true
    }

    fn suits_the_daemon(&self, _: &Scene) -> bool {
        self.is_of_few_nodes()
    }

    async fn answer(&self, scene: &mut Scene<'_>) -> anyhow::Result<Printout> {
        let (forecasts, estimate) =
            self.forecasts(scene, if scene.wants_json { Detail::Request } else { Detail::Verdict }).await?;
        let (decisions, unmatched) =
            forecasts.iter().filter(|it| self.shows(it)).partition(|forecast| forecast.decision.is_some());
        let (unproven, waivers) = (self.unproven(scene, &forecasts).await, self.waived(scene, &forecasts));
        let findings = Findings { decisions, unmatched, summary: summary(&forecasts), unproven, estimate, waivers };
        let printout = scene.printout(&findings, || self.describe(&forecasts, &findings));
        Ok(Printout { failure: self.failure(scene, &forecasts), ..printout })
    }
}

pub fn summary(forecasts: &[Forecast]) -> BTreeMap<DrillOutcome, usize> {
    let counts = |outcome| (outcome, forecasts.iter().filter(|forecast| forecast.outcome == outcome).count());
    DrillOutcome::ALL.iter().copied().map(counts).collect()
}

impl Drill {
    fn shows(&self, forecast: &Forecast) -> bool {
        !self.problems || forecast.outcome > DrillOutcome::Healed
    }

    fn is_in_turn(&self) -> bool {
        self.nodes.is_empty() && self.zones.is_empty()
    }

    fn is_of_few_nodes(&self) -> bool {
        self.zones.is_empty() && (1..=MOST_NODES_FOR_THE_DAEMON).contains(&self.nodes.len())
    }

    pub async fn forecasts(
        &self,
        scene: &mut Scene<'_>,
        detail: Detail,
    ) -> anyhow::Result<(Vec<Forecast>, Option<Estimate>)> {
        self.check_names(scene.context)?;
        // It may choose any node, so it needs to know how full each is.
        if let Some(api) = scene.api.filter(|_| !self.is_of_few_nodes()) {
            scene.context.take_in_all_pods(live::occupancy(api).await?, scene.now);
        }
        let lose = |context: &Context, now: Time| {
            let mut drill = report::Drill::new(context, detail, now);
            drill.are_unreachable = self.unreachable;
            let nodes = Vec::from_iter(context.snapshot.all().filter(|node| self.is_in_turn() || self.names(node)));
            if self.is_in_turn() { drill.lose_each(&nodes) } else { drill.lose(&nodes) }
        };
        let mut forecasts = scene
            .settle(lose, |all: &Vec<Forecast>| all.iter().filter_map(|it| it.decision.as_ref()).collect())
            .await?;
        let losses = forecasts.chunk_by(|one, next| !self.is_in_turn() || one.lost_node == next.lost_node);
        let estimates = losses.filter_map(|loss| {
            report::estimate_for(scene.context, loss.iter().filter_map(|it| it.decision.as_ref()), |it| {
                scene.includes(it)
            })
        });
        let estimate = estimates.max_by_key(|estimate| estimate.last_back_in_seconds);
        forecasts.retain(|forecast| scene.includes(&forecast.instance.namespace));
        forecasts.sort_by(|one, other| one.lost_node.cmp(&other.lost_node));
        Ok((forecasts, estimate))
    }

    fn names(&self, node: &Node) -> bool {
        self.nodes.iter().any(|name| node.key.name == *name) || self.zones.iter().any(|zone| node.zone() == Some(zone))
    }

    fn check_names(&self, Context { snapshot, .. }: &Context) -> anyhow::Result<()> {
        for name in &self.nodes {
            let known = snapshot.all::<Node>().map(|node| node.key.name.as_str());
            ensure!(snapshot.get::<Node>("", name).is_some(), wording::unknown("node", name, known));
        }
        for zone in &self.zones {
            let fix = "See `kubectl get nodes -L topology.kubernetes.io/zone`.";
            ensure!(
                snapshot.zones().any(|known| known == zone && !zone.is_empty()),
                "no node is in zone {zone}. {fix}"
            );
        }
        Ok(())
    }

    fn all_waivers<'a>(&'a self, scene: &'a Scene) -> impl Iterator<Item = &'a Waiver> {
        self.waivers.iter().chain(&scene.context.policies().waivers)
    }

    /// Only a drill of everything shows that a waiver is no longer needed.
    fn waived(&self, scene: &Scene, forecasts: &[Forecast]) -> Vec<Waived> {
        let is_whole = self.is_in_turn() && scene.namespaces.is_empty();
        let waived = self.all_waivers(scene).map(|waiver| Waived::by(waiver, forecasts, scene.now));
        waived.filter(|it| is_whole || !it.instances.is_empty()).collect()
    }

    /// Why the gate does not pass.
    pub fn failure(&self, scene: &Scene, forecasts: &[Forecast]) -> Option<String> {
        let is_waived = |it: &Forecast| {
            self.all_waivers(scene).any(|waiver| waiver.covers(&it.instance) && !waiver.has_expired(scene.now))
        };
        let unhealable = forecasts.iter().filter(|it| it.outcome.is_unhealable() && !is_waived(it)).count();
        // Nor may a gate pass on what it has not seen.
        let failure = match scene.context.snapshot.unreadable().next() {
            _ if unhealable > 0 => format!("{} would not come back", count(unhealable, "instance", "instances")),
            Some(object) => {
                format!("{} {} cannot be decoded, so the drill may have missed instances", object.kind, object.key)
            }
            None if forecasts.is_empty() => "the drill found no instance on those nodes".to_owned(),
            None => return None,
        };
        self.fail_on_unhealable.then_some(failure)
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
            findings.estimate.iter().flat_map(|estimate| {
                wording::estimate(estimate, if self.is_in_turn() { "At worst, the" } else { "The" })
            }),
        );
        let unproven = findings.unproven.iter();
        lines.extend(
            unproven.map(|one| format!("A rebuild of {} would {}: {}.", one.component, one.outlook(), one.why)),
        );
        lines.extend(findings.waivers.iter().map(Waived::describe));
        lines
    }

    /// Of the components that would be rebuilt.
    async fn unproven(&self, scene: &Scene<'_>, forecasts: &[Forecast]) -> Vec<Unproven> {
        let is_rebuilt = |one: &&Forecast| {
            matches!(one.outcome, DrillOutcome::Healed | DrillOutcome::Delayed | DrillOutcome::Observed)
        };
        let rebuilt: BTreeSet<Key> = forecasts.iter().filter(is_rebuilt).map(|one| one.instance.set()).collect();
        let proofs: Vec<_> = rebuilt.iter().filter_map(|set| report::proof_of(scene.context, set)).collect();
        unproven::among(&proofs, scene.api.map(|api| (api, self.daemon_namespace.as_str()))).await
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
