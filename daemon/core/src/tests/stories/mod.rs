//! One file per topic. Each test starts from [`World::new`], changes only what it names, and says what must follow.

mod aborts;
mod alerts;
mod approvals;
mod backups;
mod copies;
mod crash_logs;
mod disks;
mod events;
mod fleet;
mod holds;
mod live_view;
mod operator;
mod policies;
mod retries;
mod sources;
mod targets;
mod undecodable;
mod variables;
mod verification;
mod views;
mod volumes;

use serde_json::{Value, json};

use super::world::*;
use crate::{
    hold::Reason::{self, *},
    incident::{Event, Incident, Phase, Stage},
    model::*,
};

/// A change to the world, as a row of a table.
type Change = fn(&mut World);

const UNREADY: &str = "!node.ready && volume.local";

/// Deletes the node of `DB1` and waits out the policy's five minutes.
fn lose_n2(world: &mut World) {
    world.delete_node("n2");
    world.pass("5m10s");
}

/// The operator is restoring `DB1` and has not touched its volume yet.
fn start_rebuild(world: &mut World) -> Order {
    world.delete_node("n2");
    let order = world.pass_until_requested();
    world.pass("20s");
    order
}

/// Adds clusters `a` and `b`, with `A0` on n4 and `B0` on n7, so that nine nodes hold instances.
fn three_clusters(limit: Value) -> World {
    let mut world = World::new();
    world.add_database(Blueprint::on("a", &["n4", "n5", "n6"]));
    world.add_database(Blueprint::on("b", &["n7", "n8", "n9"]));
    world.load(&[policy("node-gone", json!({})), limits(limit)]);
    world.tick();
    world
}

const A0: &str = "a-mysql-0";
const B0: &str = "b-mysql-0";

fn volume_name(world: &World, instance: &str) -> String {
    world.volume_of(instance).unwrap().key.name.to_string()
}

fn count(world: &World, instance: &str, event: Event) -> usize {
    world.events(instance).into_iter().filter(|recorded| *recorded == event).count()
}
