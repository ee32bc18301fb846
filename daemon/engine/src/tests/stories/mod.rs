//! One file per topic. Each test starts from [`World::new`], changes only what it names, and says what must follow.

mod aborts;
mod alerts;
mod approvals;
mod archives;
mod backups;
mod bounds;
mod budgets;
mod copies;
mod courses;
mod crash_logs;
mod databases;
mod disks;
mod durations;
mod evacuations;
mod events;
mod fences;
mod fleet;
mod holds;
mod leaving;
mod live_view;
mod locality;
mod new_claims;
mod newest_rows;
mod on_call;
mod operator;
mod operator_contract;
mod policies;
mod proofs;
mod queue;
mod recipes;
mod recoveries;
mod refusals;
mod releases;
mod replacements;
mod restore_tests;
mod retries;
mod serving;
mod sources;
mod spare_nodes;
mod stakes;
mod stale;
mod steps;
mod switchovers;
mod targets;
mod teams;
mod tenants;
mod undecodable;
mod variables;
mod verification;
mod views;
mod volumes;
mod voters;
mod write_offs;

use kbheal_model::{
    Source,
    hold::Reason::{self, *},
    incident::{Incident, Phase, ProofResult, Stage},
    record::Event,
    *,
};
use serde_json::{Value, json};

use super::world::*;
use crate::{Answer, Effect, report};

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

/// The volume of `DB1` has been kept, and its request is next.
fn about_to_request() -> World {
    let mut world = World::new();
    let old = volume_name(&world, DB1);
    world.delete_node("n2");
    world.step_until(|world| world.reclaim_policy(&old) == Some("Retain"));
    world
}

/// Answers the driver's reads, with `meanwhile` before each layer of them, and returns what it wants next.
fn step_after_reads(world: &mut World, mut meanwhile: impl FnMut(&mut World)) -> Effect {
    loop {
        let (driver, now) = (&mut world.daemon.driver, world.now);
        let step = driver.next_step(now).or_else(|| driver.next_step(now)).expect("the driver has nothing to do");
        let Effect::ReadLive(reads) = &step.effect else { return step.effect };
        meanwhile(world);
        reads.iter().for_each(|read| world.read(read));
        world.daemon.driver.complete(&step, Ok(Answer::Done), now);
    }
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

/// With a recipe whose proof must pass within ten minutes.
fn with_proof(from: &[&str]) -> World {
    let mut world = World::new();
    world.load(&[policy("node-gone", json!({"rebuild": {"from": from}})), proving_recipe()]);
    world
}

fn proving_recipe() -> Value {
    recipe(json!({"proof": {"http": {"port": 8008, "path": "/replica"}, "within": "10m"}}))
}

fn repair_by_hand() -> incident::ManualRequest {
    incident::ManualRequest { from: vec![Source::LatestFullBackup], allow_ready: true, ..Default::default() }
}

const ONE: &[&str] = &["n1"];
const TWO: &[&str] = &["n1", "n2"];
const THREE: &[&str] = &["n1", "n2", "n3"];

fn pass_four_days(world: &mut World) {
    world.skip("4d");
    world.pass("2m");
}

#[track_caller]
fn assert_kept(world: &World, volume: &str, why: &str) {
    assert_eq!(world.reclaim_policy(volume), Some("Retain"), "\n{}", world.records());
    let listed = world.listed_copies().into_iter().find(|copy| copy.name == volume).unwrap();
    assert!(listed.kind == report::CopyKind::Kept && listed.note.contains(why), "{listed:?}");
}

const A0: &str = "a-mysql-0";
const B0: &str = "b-mysql-0";

fn volume_name(world: &World, instance: &str) -> String {
    world.volume_of(instance).unwrap().key.name.to_string()
}

fn count(world: &World, instance: &str, event: Event) -> usize {
    world.events(instance).into_iter().filter(|recorded| *recorded == event).count()
}
