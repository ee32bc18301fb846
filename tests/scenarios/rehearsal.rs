//! Ways of seeing what kbheal would do.

use kbheal_testbed::*;

use crate::{policy::Policy, world::*};

#[tokio::test]
async fn observe_mode_records_a_rebuild_and_touches_nothing() {
    let world = World::start().await;
    world.create_backed_up([ClusterSpec::new("shop")]).await;
    let observing = Policy::node_gone().replace("mode: Enforce", "mode: Observe");
    let daemon = world.run(&[observing]).await;

    world.delete_node_of("shop-db-1").await;

    assert_eq!(daemon.wait_for_record("shop-db-1", "WouldRebuild").await["backup"], "shop-nightly");
    let approval = world.kbheal().command(&["approve", "shop-db-1.1"]).await;
    assert!(approval.code == Some(1) && approval.stderr.contains("only observes"), "{approval:?}");
    stays("there is no request", A_WHILE, async || world.list(Kind::OpsRequest).await.is_empty()).await;
    assert_eq!(daemon.story_of("shop-db-1"), ["Detected", "WouldRebuild"]);
    for resource in resources_written_by(&world, &Kbheal::user()) {
        assert!(
            ["incidents", "copyaccounts", "healingstatuses", "leases", "events"]
                .iter()
                .any(|own| resource.starts_with(own)),
            "it wrote {resource}"
        );
    }
}

#[tokio::test]
async fn a_live_plan_writes_nothing_and_foretells_what_the_daemon_does() {
    let world = World::with_nodes(2).await;
    world.create_backed_up([ClusterSpec::new("shop").replicas(2)]).await;
    world.create_cluster(ClusterSpec::new("blog").replicas(2)).await;
    world.boot("spare").await;
    let (shop, blog) = (world.instance_on("shop", "node-1").await, world.instance_on("blog", "node-1").await);
    world.delete_node("node-1").await;
    world.set_policies(&[Policy::node_gone()]);
    let policies = world.kbheal().policy_dir();

    // The operator takes a moment to notice the loss.
    let decisions = eventually("the plan has a rebuild", PATIENCE, async || {
        let plan = world.command(&["plan", "--output", "json", "--policies", policies.to_str().unwrap()]).await.json();
        let decisions = plan.items("/decisions").to_vec();
        if decisions.iter().any(|decision| decision["verdict"] == "Rebuild") { Ok(decisions) } else { Err(plan) }
    })
    .await;
    assert!(!world.requests_by("admin").is_empty(), "the plan must have run as admin");
    assert_eq!(resources_written_by(&world, "admin"), [""; 0]);
    assert_eq!(decisions.len(), 2);
    let decision = |instance: &str| decisions.iter().find(|decision| decision["instance"] == instance).unwrap();

    let daemon = world.run_again().await;
    let request = world.expect_healed_once(&daemon, &shop).await;
    for (field, planned) in decision(&shop)["opsRequest"]["spec"].as_object().unwrap() {
        assert_eq!(&request["spec"][field], planned, "spec.{field}");
    }
    let why = world.expect_held(&format!("{blog}.1"), &["NoUsableBackup"]).await;
    assert_eq!(decision(&blog)["verdict"], "Hold");
    assert!(decision(&blog).items("/holds").iter().any(|hold| hold["message"] == why), "{decisions:#?}");
}

/// A question about one's own rights is sent as a create, but stores nothing.
fn resources_written_by(world: &World, user: &str) -> Vec<String> {
    let writes = world.requests_by(user).into_iter().filter(AuditedRequest::is_write);
    writes.map(|write| write.resource).filter(|resource| !resource.starts_with("selfsubject")).collect()
}
