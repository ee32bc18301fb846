//! What kbheal writes for medik8s, and what it believes. The test plays the remediator; the lab has the real one.

use chrono::{SecondsFormat, Utc};
use kbheal_testbed::*;
use serde_json::{Value, json};

use crate::{policy::Policy, world::*};

const LEASES: &str = "medik8s-leases";

fn power_off() -> Value {
    json!({"agent": "fence_ipmilan", "sharedparameters": {"--action": "off", "--password": "hunter2"}})
}

fn policy() -> Policy {
    Policy(repository_text("examples/node-fencing.yaml")).replace("for: 5m", "for: 2s")
}

/// The node of `shop-db-1` has just stopped answering.
async fn cut_off() -> (World, String) {
    let world = World::start().await;
    world.serve_fence_agents(power_off()).await;
    world.create_backed_up([ClusterSpec::new("shop")]).await;
    let node = world.node_of("shop-db-1").await;
    world.power_off(&node).await;
    (world, node)
}

async fn report(world: &World, remediation: &str, status: &str, reason: &str) {
    let now = Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true);
    let condition = |name| json!({"type": name, "status": status, "reason": reason, "lastTransitionTime": now});
    let conditions = ["FenceAgentActionSucceeded", "Succeeded"].map(condition);
    world.patch_status(Kind::FenceAgentsRemediation, remediation, json!({"conditions": conditions})).await;
}

#[tokio::test]
async fn a_remediation_is_made_under_the_lease_and_only_its_own_evidence_counts() {
    let (world, node) = cut_off().await;
    world.create(Kind::FenceAgentsRemediation, json!({"metadata": {"name": node}, "spec": power_off()})).await;
    report(&world, &node, "True", "ForgedByATenant").await;
    let daemon = world.run(&[policy()]).await;

    let (key, lease_key) = (format!("medik8s/{node}"), format!("{LEASES}/node-{node}"));
    let remediation = world.wait_for(Kind::FenceAgentsRemediation, &key, "exists", |_| true).await;
    assert_eq!(remediation["spec"], power_off());
    let lease = world.get(Kind::Lease, &lease_key).await;
    assert_eq!(
        (lease.text("/spec/holderIdentity"), lease.text("/metadata/ownerReferences/0/name")),
        ("kbheal", &*node)
    );
    world.expect_held("shop-db-1.1", &["Fencing"]).await;

    report(&world, &key, "True", "FenceAgentSucceeded").await;
    assert_eq!(world.expect_healed_once(&daemon, "shop-db-1").await["spec"]["force"], true);
    for (kind, name) in
        [(Kind::FenceAgentsRemediation, key), (Kind::Lease, lease_key), (Kind::Directive, format!("fence-{node}"))]
    {
        world.wait_until_gone(kind, &name).await;
    }
    let records = daemon.records();
    let of_node = records.iter().filter(|record| record["node"] == node).map(|record| record.text("/event"));
    assert_eq!(Vec::from_iter(of_node), ["FenceRequested", "Fenced", "FenceReleased"]);
    assert!(!format!("{records:?}{}", daemon.stderr()).contains("hunter2"));
}

#[tokio::test]
async fn node_health_checks_remediation_is_followed_and_its_failure_asks_for_an_approval() {
    let (world, node) = cut_off().await;
    let renewed = Utc::now().to_rfc3339_opts(SecondsFormat::Micros, true);
    let spec = json!({"holderIdentity": "NodeHealthCheck-workers", "leaseDurationSeconds": 660, "renewTime": renewed});
    world
        .create(Kind::Lease, json!({"metadata": {"namespace": LEASES, "name": format!("node-{node}")}, "spec": spec}))
        .await;
    let daemon = world.run(&[policy()]).await;
    world.expect_held("shop-db-1.1", &["Fencing"]).await;
    assert!(world.list(Kind::FenceAgentsRemediation).await.is_empty());

    let metadata =
        json!({"namespace": "medik8s", "name": "theirs", "annotations": {"remediation.medik8s.io/node-name": node}});
    world.create(Kind::FenceAgentsRemediation, json!({"metadata": metadata, "spec": power_off()})).await;
    report(&world, "medik8s/theirs", "False", "FenceAgentTimedOut").await;
    world.delete(Kind::Lease, &format!("{LEASES}/node-{node}")).await;
    assert!(world.expect_held("shop-db-1.1", &["AwaitingApproval"]).await.contains("FenceAgentTimedOut"));

    world.command(&["approve", "shop-db-1.1"]).await;
    world.expect_healed_once(&daemon, "shop-db-1").await;
    world.wait_until_gone(Kind::Directive, &format!("fence-{node}")).await;
    assert_eq!(world.list(Kind::FenceAgentsRemediation).await.len(), 1);
}

#[tokio::test]
async fn an_only_copy_is_fenced_after_an_approval_and_a_deleted_node_leaves_no_remediation() {
    let world = World::with_nodes(3).await;
    world.serve_fence_agents(power_off()).await;
    world.create_backed_up([ClusterSpec::new("solo").replicas(1)]).await;
    let node = world.node_of("solo-db-0").await;
    let _daemon = world.run(&[policy()]).await;
    world.power_off(&node).await;
    world.expect_held("solo-db-0.1", &["NoHealthyPeer", "AwaitingApproval", "Fencing", "RiskyFence"]).await;
    assert!(world.list(Kind::FenceAgentsRemediation).await.is_empty());

    world.command(&["approve", "solo-db-0.1"]).await;
    let key = format!("medik8s/{node}");
    world.wait_for(Kind::FenceAgentsRemediation, &key, "exists", |_| true).await;
    world.patch(Kind::FenceAgentsRemediation, &key, json!({"metadata": {"finalizers": ["medik8s.io/far"]}})).await;
    world.delete_node(&node).await;
    world.wait_until_gone(Kind::FenceAgentsRemediation, &key).await;
}

#[tokio::test]
async fn a_missing_template_fails_the_doctor_and_then_the_fence() {
    let (world, _) = cut_off().await;
    world.delete(Kind::FenceAgentsRemediationTemplate, "medik8s/power-off").await;
    let _daemon = world.run(&[policy()]).await;
    let doctor =
        world.kbheal().command(&["doctor", "--policies", &world.kbheal().policy_dir().to_string_lossy()]).await;
    assert!(doctor.code == Some(1) && doctor.stdout.contains("cannot read template medik8s/power-off"), "{doctor:?}");
    assert!(world.expect_held("shop-db-1.1", &["AwaitingApproval"]).await.contains("\"power-off\" not found"));
}

#[tokio::test]
async fn an_action_without_dashes_counts_as_a_reboot_and_the_doctor_warns_of_it() {
    let (world, node) = cut_off().await;
    let bare = json!({"spec": {"template": {"spec": {"sharedparameters": {"--action": null, "action": "off"}}}}});
    world.patch(Kind::FenceAgentsRemediationTemplate, "medik8s/power-off", bare).await;
    let _daemon = world.run(&[policy()]).await;
    let doctor =
        world.kbheal().command(&["doctor", "--policies", &world.kbheal().policy_dir().to_string_lossy()]).await;
    assert!(doctor.stdout.contains("Write it as `--action`") && !doctor.stdout.contains("hunter2"), "{doctor:?}");

    let key = format!("medik8s/{node}");
    world.wait_for(Kind::FenceAgentsRemediation, &key, "exists", |_| true).await;
    report(&world, &key, "True", "FenceAgentSucceeded").await;
    let waits = |incident: &Value| incident["status"]["holds"].to_string().contains("was rebooted");
    world.wait_for(Kind::Incident, "shop-db-1.1", "waits for the node to come back", waits).await;
}
