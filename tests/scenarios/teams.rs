//! A team with no other rights than those of the role `admin` in its namespace.

use kbheal_testbed::*;
use serde_json::{Value, json};

use crate::{policy::Policy, world::*};

async fn wait_for_reason(world: &World, kind: Kind, key: &str, reason: &str) -> Value {
    world
        .wait_for(kind, key, &format!("is {reason}"), |it| {
            it.condition("Ready").is_some_and(|it| it["reason"] == reason)
        })
        .await
}

#[tokio::test]
async fn a_team_writes_its_policy_and_approves_its_incident_within_its_delegation() {
    let world = World::start().await;
    world.bind("team", "admin", Some("default")).await;
    world.bind("guest", "view", Some("default")).await;
    world.create_backed_up([ClusterSpec::new("shop")]).await;
    let daemon = world
        .run(&[
            Policy::node_gone().replace("Enforce", "Observe"),
            Policy::delegation("namespaceSelector: {matchLabels: {tier: product}}, maxMode: Approve"),
        ])
        .await;
    let team = world.api_as("team");
    for (name, when) in [("own", "node.gone"), ("typo", "node.gnoe")] {
        let spec = json!({"mode": "Enforce", "priority": 1, "when": when, "for": "1s", "rebuild": {"from": ["LatestFullBackup"]}});
        let policy = json!({"metadata": {"name": name}, "spec": spec});
        eventually("the team may create it", PATIENCE, async || team.create(Kind::HealingPolicy, policy.clone()).await)
            .await;
    }
    wait_for_reason(&world, Kind::HealingPolicy, "own", "NotDelegated").await;
    world.patch(Kind::Namespace, "default", json!({"metadata": {"labels": {"tier": "product"}}})).await;
    wait_for_reason(&world, Kind::HealingPolicy, "own", "InForce").await;
    let typo = wait_for_reason(&world, Kind::HealingPolicy, "typo", "Invalid").await;
    assert!(typo.to_string().contains("did you mean `node.gone`"), "{typo}");

    let (policies, file) = (world.kbheal().policy_dir(), world.dir().join("snapshot.yaml"));
    std::fs::write(&file, world.command(&["snapshot"]).await.stdout).unwrap();
    let drill = ["drill", "--policies", policies.to_str().unwrap(), "--from", file.to_str().unwrap()];
    for args in [&drill[..3], &drill] {
        let outcome = world.command(args).await;
        assert!(outcome.stdout.contains("(default/own, Approve)"), "{outcome:?}");
    }

    world.delete_node_of("shop-db-1").await;
    world.expect_held("shop-db-1.1", &["AwaitingApproval"]).await;
    let seen = world.command(&["status", "-n", "default", "--as", "guest"]).await.stdout;
    assert!(seen.contains("default/shop-db-1.1") && seen.contains("cannot read"), "{seen}");
    world.refused(&["approve", "shop-db-1.1", "--as", "guest"], "guest").await;
    world.refused(&["pause", "--all", "--as", "team"], "team").await;
    world.command(&["approve", "shop-db-1.1", "--as", "team"]).await;
    world.expect_healed_once(&daemon, "shop-db-1").await;
    assert_eq!(daemon.wait_for_record("shop-db-1", "Healed").await["policy"], "default/own");
    assert_eq!(world.list(Kind::RebuildRecord).await[0]["spec"]["approvedBy"], "team");
}

#[tokio::test]
async fn one_object_shows_that_the_files_are_rejected() {
    let world = World::with_nodes(1).await;
    let _daemon = world.run(&[Policy::node_gone()]).await;
    let wait_for = async |reason| wait_for_reason(&world, Kind::HealingStatus, "kbheal/kbheal", reason).await;
    let good = wait_for("PolicyLoaded").await;

    world.set_policies(&[Policy::node_gone().replace("node.gone &&", "node.gnoe &&")]);
    let rejected = wait_for("PolicyRejected").await;
    assert_eq!(rejected["status"]["conditions"][0]["status"], "False");
    assert_eq!(rejected["status"]["policyHash"], good["status"]["policyHash"]);
    world.wait_for_output(&["status"], "node.gnoe").await;

    world.set_policies(&[Policy::node_gone().without_backoff()]);
    assert_ne!(wait_for("PolicyLoaded").await["status"]["policyHash"], good["status"]["policyHash"]);
}
