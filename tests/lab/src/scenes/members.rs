//! The stories that are the same for every engine.

use crate::stage::{Instance, Stage};

/// A follower, the leader and pod 0, one after another. Each loss leaves the database in need of the member that was
/// rebuilt before. An engine with no roles loses its pods 1 and 0, and then the only copy of a row.
pub async fn lose_each(stage: &Stage) {
    let engine = stage.engine();
    if engine.healing.source == "nightly" {
        stage.back_up("nightly").await;
    }
    let mut lost = vec![];
    if let Some(hold) = &engine.healing.first_is_held_by {
        // It leads at first, so one of the others leads when they are lost.
        let first = stage.member(0).await;
        stage.switch_off(&first).await;
        stage.delete_node_of(&first).await;
        stage.expect_held(&first, "node-gone", hold).await;
        stage.expect_back_on_its_disk(&first).await;
        lost.extend([0, lose_and_heal(stage, &stage.member(2).await).await]);
    }
    if engine.roles.is_some() {
        lost.push(lose_and_heal(stage, &stage.secondary_other_than(&stage.member(0).await).await).await);
        lost.push(lose_and_heal(stage, &stage.primary().await).await);
    } else {
        lost.push(lose_and_heal(stage, &stage.member(1).await).await);
    }
    if !lost.contains(&0) {
        lose_and_heal(stage, &stage.member(0).await).await;
    }
    if let Some(only_copy) = &engine.only_copy {
        let holder = stage.member(1).await;
        stage.query(&holder, &only_copy.insert.replace("{ordinal}", "1")).await;
        stage.switch_off(&holder).await;
        stage.delete_node_of(&holder).await;
        stage.expect_asked_after_a_no(&holder).await;
        stage.expect_back_on_its_disk(&holder).await;
        stage.wait_for_answer(&holder, &only_copy.select, "1").await;
    }
}

pub async fn lose_secondary(stage: &Stage) {
    stage.back_up("nightly").await;
    lose_and_heal(stage, &stage.secondary().await).await;
}

pub async fn lose_primary(stage: &Stage) {
    stage.back_up("nightly").await;
    lose_and_heal(stage, &stage.primary().await).await;
}

/// Returns the instance's ordinal.
pub(super) async fn lose_and_heal(stage: &Stage, instance: &Instance) -> u8 {
    stage.lose_machine_of(instance).await;
    let healing = &stage.engine().healing;
    let source = healing.source_of_a_leader.as_ref().filter(|_| stage.has_led(instance)).unwrap_or(&healing.source);
    let incident = stage.expect_healed(instance, &[source]).await;
    for definition in &healing.requests {
        stage.expect_proof_by(definition, &incident).await;
    }
    instance.ordinal()
}

/// The machine has the primary of MySQL, a Redis with a Sentinel, an etcd member and a Kafka broker. No writer pauses.
pub async fn mixed_node(stage: &Stage) {
    let mut neighbours = vec![];
    for (cluster, engine) in [("cache", "redis"), ("locks", "etcd"), ("events", "kafka")] {
        neighbours.push(stage.add_neighbour(cluster, engine).await);
    }
    stage.back_up("nightly").await;
    let primary = stage.primary().await;
    let mut moved = vec![];
    for neighbour in &neighbours {
        moved.push((neighbour, neighbour.instance_on(primary.machine).await));
    }
    let sentinel = stage.beside(&primary, "redis-sentinel").await;
    stage.command(&format!("evacuate {} --dry-run", primary.machine.name())).await;
    stage.command(&format!("evacuate {} --wait", primary.machine.name())).await;
    stage.expect_healed(&primary, &["NewBackup"]).await;
    stage.expect_joined(&sentinel).await;
    for (neighbour, instance) in &moved {
        neighbour.expect_healed(instance, &["Replica"]).await;
    }
    for instance in moved.iter().map(|(_, instance)| instance).chain([&primary, &sentinel]) {
        stage.expect_moved(instance).await;
    }
    for neighbour in neighbours {
        stage.judge_neighbour(neighbour).await;
    }
}
