//! The record is kbheal's word, and a name in it is the API server's.

use kbheal_testbed::*;
use serde_json::{Value, json};

use crate::{policy::Policy, world::*};

const INCIDENT: &str = "shop-db-1.1";
const AT: &str = "2030-01-01T00:00:00Z";

async fn awaiting_approval(world: &World) -> Replica {
    world.create_backed_up([ClusterSpec::new("shop")]).await;
    let team = Policy::delegation("namespaces: [default], maxMode: Approve");
    let daemon = world.run(&[Policy::node_gone().replace("Enforce", "Approve"), team]).await;
    world.delete_node_of("shop-db-1").await;
    world.kbheal().wait_for_hold(INCIDENT, "AwaitingApproval").await;
    daemon
}

async fn approval_by(world: &World, name: &str) -> Value {
    let hash = world.get(Kind::Incident, INCIDENT).await["status"]["policyHash"].take();
    json!({"spec": {"approval": {"by": name, "at": AT, "attempt": 1, "policyHash": hash}}})
}

#[track_caller]
fn assert_refused(answer: anyhow::Result<Value>, why: &str) {
    let refusal = format!("{:#}", answer.expect_err(why));
    assert!(refusal.contains(why), "{refusal}");
}

#[tokio::test]
async fn nobody_signs_with_anothers_name_and_no_tenant_writes_a_status() {
    let world = World::start().await;
    world.bind("team", "admin", Some("default")).await;
    world.bind("owner", "cluster-admin", Some("default")).await;
    let daemon = awaiting_approval(&world).await;
    let (team, own_name) = (world.api_as("team"), "sign with your own name, which is ");
    let patch = async |change: Value| team.patch(Kind::Incident, INCIDENT, change).await;

    let healed = json!({"status": {"state": "Healed", "proof": {"result": "Proven", "message": "", "at": AT}}});
    assert_eq!(patch(healed.clone()).await.unwrap().phase(), "Held");
    assert_refused(team.patch_status(Kind::Incident, INCIDENT, healed.clone()).await, "cannot patch resource");
    assert_refused(world.api_as("owner").patch_status(Kind::Incident, INCIDENT, healed).await, "only kbheal writes");
    assert_refused(patch(json!({"spec": {"instance": "shop-db-0"}})).await, "cannot be changed");

    assert_refused(patch(approval_by(&world, "admin").await).await, own_name);
    assert_refused(patch(json!({"spec": {"request": {"by": "admin", "at": AT, "from": ["Replica"]}}})).await, own_name);
    assert_refused(patch(json!({"spec": {"refusal": {"by": "admin", "at": AT}}})).await, own_name);
    let pause = json!({"metadata": {"name": "shop"}, "spec": {"by": "admin", "at": AT, "quietUntil": AT}});
    assert_refused(team.create(Kind::HealingPause, pause).await, own_name);
    let order =
        json!({"metadata": {"name": "pause-all"}, "spec": {"action": "Pause", "pause": {}, "by": "team", "at": AT}});
    assert_refused(world.api().create(Kind::Directive, order).await, own_name);
    let orders = json!({"spec": {"orders": [{"number": 1, "by": "team", "subject": "any"}]}});
    assert_refused(world.api().patch(Kind::CopyAccount, "default.shop-db", orders).await, own_name);

    world.command(&["pause", "--cluster", "shop", "--as", "owner"]).await;
    for change in [json!({"reason": "my words"}), json!({"undoneBy": "owner"})] {
        assert_refused(team.patch(Kind::HealingPause, "shop", json!({"spec": change})).await, own_name);
    }
    world.command(&["resume", "--cluster", "shop", "--as", "team"]).await;
    world.command(&["reject", INCIDENT, "--as", "owner"]).await;
    assert_refused(patch(json!({"spec": {"refusal": null}})).await, "lifted only by an approval");

    world.command(&["pause", "--all"]).await;
    world.command(&["approve", INCIDENT, "--as", "team"]).await;
    daemon.wait_for_message("Approved", "team approved.").await;
    assert_refused(patch(json!({"spec": {"approval": {"overrides": ["Backoff"]}}})).await, "has been recorded already");
    world.command(&["resume", "--all"]).await;
    world.expect_healed_once(&daemon, "shop-db-1").await;
    assert!(!world.command(&["audit", "rebuilds"]).await.stdout.contains("unverified"));
}

#[tokio::test]
async fn without_the_admission_policy_the_record_says_that_a_name_is_unverified() {
    let world = World::start().await;
    // Its binding stays, which alone vouches for nothing.
    world.kubectl(&["delete", "validatingadmissionpolicy", "kbheal.kbheal.kbheal"]).await;
    world.bind("team", "admin", Some("default")).await;
    let daemon = awaiting_approval(&world).await;
    world.api_as("team").patch(Kind::Incident, INCIDENT, approval_by(&world, "admin").await).await.unwrap();
    daemon.wait_for_message("Approved", "admin approved. The name is unverified.").await;
    world.wait_for_output(&["audit", "rebuilds"], "admin (unverified)").await;
    world.command(&["pause", "--all"]).await;
    daemon.wait_for_message("Paused", "The name is unverified.").await;
    assert!(world.kbheal().command(&["doctor"]).await.stdout.contains("warn  names"));
}

#[tokio::test]
async fn the_platforms_approval_takes_over_its_own_overrides_and_none_of_a_teams() {
    let world = World::start().await;
    world.bind("team", "admin", Some("default")).await;
    let _daemon = awaiting_approval(&world).await;
    world.command(&["pause", "--all"]).await;
    let mut planted = approval_by(&world, "team").await;
    planted["spec"]["approval"]["overrides"] = json!(["MassOutage", "NoHealthyPeer"]);
    world.api_as("team").patch(Kind::Incident, INCIDENT, planted).await.unwrap();
    let overrides = async || world.get(Kind::Incident, INCIDENT).await["spec"]["approval"]["overrides"].take();

    world.command(&["approve", INCIDENT, "--override", "Backoff"]).await;
    assert_eq!(overrides().await, json!(["Backoff"]));
    world.command(&["approve", INCIDENT, "--override", "Budget"]).await;
    assert_eq!(overrides().await, json!(["Budget", "Backoff"]));
}
