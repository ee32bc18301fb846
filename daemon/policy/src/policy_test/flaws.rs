//! What is wrong with a test before it is run: names that its world lacks, times out of order, nothing expected.

use std::collections::BTreeSet;

use kbheal_model::time::Duration;

use super::{Event, Step, TestSpec, World};
use crate::{problem::Flaw, suggest::advice};

const LONGEST_TIMELINE: Duration = Duration::days(31);
const MOST_NODES: u32 = 500;
const MOST_CLUSTERS: usize = 100;
const MOST_REPLICAS: usize = 50;

/// The names of one sort of thing.
struct Names(&'static str, Vec<String>);

#[derive(Default)]
struct Flaws(Vec<Flaw>);

impl Flaws {
    fn add(&mut self, path: &[&str], is_in_key: bool, message: impl Into<String>) {
        self.0.push(Flaw { is_in_key, ..Flaw::in_key(&[&["spec"], path].concat(), message) });
    }

    fn require(&mut self, path: &[&str], name: &str, Names(sort, known): &Names) {
        if !known.iter().any(|one| one == name) {
            let known: Vec<&str> = known.iter().map(String::as_str).collect();
            let message = format!("there is no {sort} `{name}`: {}", advice(name, "", &known));
            self.add(path, path.last() == Some(&name), message);
        }
    }
}

struct Cast {
    nodes: Names,
    zones: Names,
    instances: Names,
    actions: Names,
    pausable: Names,
    policies: Option<Names>,
}

impl TestSpec {
    /// `policies` are the names in the set, where they are all known.
    pub(crate) fn flaws(&self, policies: Option<&[&str]>) -> Vec<Flaw> {
        let mut flaws = Flaws::default();
        check_size(&self.world, &mut flaws);
        if !flaws.0.is_empty() {
            return flaws.0;
        }
        let cast = Cast::of(&self.world, policies);
        for (index, name) in self.policies.iter().enumerate() {
            cast.policies.iter().for_each(|known| flaws.require(&["policies", &index.to_string()], name, known));
        }
        check_world(&self.world, &cast, &mut flaws);
        let mut before = Duration::default();
        for (index, step) in self.timeline.iter().enumerate() {
            let (index, at) = (index.to_string(), step.at.unwrap_or(before));
            if at < before {
                flaws.add(
                    &["timeline", &index, "at"],
                    false,
                    format!("`at` counts from the start, and {at} is before {before}"),
                );
            } else if step.at > Some(LONGEST_TIMELINE) {
                flaws.add(
                    &["timeline", &index, "at"],
                    false,
                    format!("a timeline may be {LONGEST_TIMELINE} long at most"),
                );
            }
            before = at;
            check_step(step, &index, &cast, &mut flaws);
        }
        if self.timeline.iter().all(|step| step.expect.is_empty() && step.expect_post_provision.is_empty()) {
            flaws.add(&["timeline"], true, "this test expects nothing: give a step `expect` or `expectPostProvision`");
        }
        flaws.0
    }
}

impl Cast {
    fn of(world: &World, policies: Option<&[&str]>) -> Self {
        let nodes = || world.machines().map(|(name, _)| name);
        let with_action = world.clusters.iter().filter(|database| database.post_provision.is_some());
        let clusters = world.clusters.iter().map(|database| database.name.clone());
        Self {
            nodes: Names("node", nodes().collect()),
            zones: Names("zone", world.zones.iter().take(world.nodes as usize).cloned().collect()),
            instances: Names("instance", world.instances().into_iter().map(|instance| instance.name).collect()),
            actions: Names(
                "component with `postProvision` named",
                with_action.map(|database| database.set()).collect(),
            ),
            pausable: Names("cluster or node", clusters.chain(nodes()).collect()),
            policies: policies.map(|names| Names("policy", names.iter().map(|name| name.to_string()).collect())),
        }
    }
}

fn check_size(world: &World, flaws: &mut Flaws) {
    if !(1..=MOST_NODES).contains(&world.nodes) {
        flaws.add(&["world", "nodes"], false, format!("a world has 1 to {MOST_NODES} nodes"));
    }
    if world.clusters.len() > MOST_CLUSTERS {
        flaws.add(&["world", "clusters"], true, format!("a world has {MOST_CLUSTERS} components at most"));
    }
    for (index, database) in world.clusters.iter().enumerate() {
        if !(1..=MOST_REPLICAS).contains(&database.replica_count()) {
            let message = format!("a component has 1 to {MOST_REPLICAS} replicas");
            flaws.add(&["world", "clusters", &index.to_string(), "replicas"], false, message);
        }
    }
}

fn check_world(world: &World, cast: &Cast, flaws: &mut Flaws) {
    world.node_labels.keys().for_each(|node| flaws.require(&["world", "nodeLabels", node], node, &cast.nodes));
    let mut sets = BTreeSet::new();
    for (index, database) in world.clusters.iter().enumerate() {
        let entry = ["world", "clusters", &index.to_string()];
        let earlier = &world.clusters[..index];
        if !sets.insert(database.set()) {
            flaws.add(
                &entry,
                true,
                format!("there is already a {}: give this another `name` or `component`", database.set()),
            );
        } else if let Some(other) =
            earlier.iter().find(|one| one.name == database.name && one.namespace != database.namespace)
        {
            flaws.add(&entry, true, format!("cluster {} is in namespace {} already", other.name, other.namespace));
        } else if earlier.iter().any(|one| {
            one.definition() == database.definition()
                && (one.post_provision.is_some(), &one.service_kind)
                    != (database.post_provision.is_some(), &database.service_kind)
        }) {
            let message = "components with one `definition` must agree in `serviceKind`, and in having `postProvision`";
            flaws.add(&entry, true, message);
        }
        if !database.nodes.is_empty() && database.nodes.len() != database.replica_count() {
            flaws.add(&[&entry[..], &["nodes"]].concat(), true, "`nodes` must have one node for each of `replicas`");
        }
        for (position, node) in database.nodes.iter().enumerate() {
            flaws.require(&[&entry[..], &["nodes", &position.to_string()]].concat(), node, &cast.nodes);
        }
    }
}

fn check_step(step: &Step, index: &str, cast: &Cast, flaws: &mut Flaws) {
    use Event::*;
    for (count, (key, event)) in step.events().enumerate() {
        if count > 0 {
            flaws.add(&["timeline", index, key], true, "a step has one event at most: start another with `- `");
        }
        let (inner_key, name, known) = match event {
            DeleteNode(name)
            | CutOffNode(name)
            | OutOfService(name)
            | ReplaceNode(name)
            | RestoreNode(name)
            | WriteOff(name)
            | Evacuate(name)
            | CancelEvacuation(name) => (None, name, &cast.nodes),
            DeleteZone(name) | CutOffZone(name) | RestoreZone(name) => (None, name, &cast.zones),
            LoseVolume(name)
            | Recover(name)
            | Approve(name)
            | FailRebuild(name)
            | StopReplicating(name)
            | LoseRole(name) => (None, name, &cast.instances),
            Pause(name) | Resume(name) => (None, name, &cast.pausable),
            RetryPostProvision(name) => (None, name, &cast.actions),
            TaintNode(taint) => (Some("node"), &taint.node, &cast.nodes),
            SetCondition(condition) => (Some("node"), &condition.node, &cast.nodes),
            Crash(crash) => (Some("instance"), &crash.instance, &cast.instances),
            AnnotatePod(new) => (Some("instance"), &new.instance, &cast.instances),
            Alerts(alerts) => {
                for (sort, firing, known) in
                    [("instances", &alerts.instances, &cast.instances), ("nodes", &alerts.nodes, &cast.nodes)]
                {
                    firing.keys().for_each(|name| flaws.require(&["timeline", index, key, sort, name], name, known));
                }
                continue;
            }
        };
        flaws.require(&["timeline", index, key].into_iter().chain(inner_key).collect::<Vec<_>>(), name, known);
    }
    if !step.overrides.is_empty() && !step.events().any(|(_, event)| matches!(event, Approve(_))) {
        flaws.add(&["timeline", index, "override"], true, "`override` goes with `approve`");
    }
    for (position, reason) in step.overrides.iter().enumerate().filter(|(_, reason)| !reason.can_be_overridden()) {
        flaws.add(
            &["timeline", index, "override", &position.to_string()],
            false,
            format!("{reason} cannot be overridden"),
        );
    }
    let instances = step.expect.iter().map(|(name, wanted)| ("expect", name, &wanted.policy, &cast.instances));
    let actions = step
        .expect_post_provision
        .iter()
        .map(|(name, wanted)| ("expectPostProvision", name, &wanted.policy, &cast.actions));
    for (key, name, policy, known) in instances.chain(actions) {
        flaws.require(&["timeline", index, key, name], name, known);
        if let (Some(policy), Some(known)) = (policy, &cast.policies) {
            flaws.require(&["timeline", index, key, name, "policy"], policy, known);
        }
    }
}
