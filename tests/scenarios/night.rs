//! A night's loss under the stock policies, with no other rights than those of the chart's roles.

use kbheal_testbed::*;
use serde_json::json;

use crate::{policy::Policy, world::*};

/// `red/shop`, `red/blog` and `blue/wiki` have a replica on node-1, which also has the only copy of `red/solo`.
async fn lose_node_1(more: Option<Policy>) -> (World, Replica) {
    let world = World::with_nodes(2).await;
    world.cordon("node-0").await;
    world.create_backed_up([ClusterSpec::new("red/solo").replicas(1)]).await;
    world.kubectl(&["uncordon", "node-0"]).await;
    world.create_backed_up(["red/shop", "red/blog", "blue/wiki"].map(|name| ClusterSpec::new(name).replicas(2))).await;
    world.boot("spare").await;
    let stock = ["limits", "last-copy", "node-gone", "node-unreachable"].map(Policy::stock);
    let daemon = world.run(&Vec::from_iter(stock.into_iter().chain(more))).await;
    assert!(world.command(&["status"]).await.stdout.starts_with("Every database is up"));
    world.power_off("node-1").await;
    eventually("each replica waits for a person", PATIENCE, async || {
        let incidents = world.list(Kind::Incident).await;
        incidents.iter().filter(|it| it["status"]["holds"].to_string().contains("AwaitingApproval")).count() == 4
    })
    .await;
    (world, daemon)
}

async fn as_user(world: &World, user: &str, line: &str) -> Outcome {
    let kubeconfig = world.kubeconfig_for(user);
    let words = line.split(' ').chain(["--kubeconfig", kubeconfig.to_str().expect("a path in UTF-8")]);
    world.kbheal().command(&Vec::from_iter(words)).await
}

#[track_caller]
fn assert_says(outcome: &Outcome, code: i32, wanted: &[&str]) {
    let said = format!("{}{}", outcome.stdout, outcome.stderr);
    assert!(outcome.code == Some(code) && wanted.iter().all(|words| said.contains(words)), "{wanted:?} in {outcome:?}");
}

#[tokio::test]
async fn the_person_on_call_approves_a_node_and_then_its_last_copy_by_name() {
    let (world, daemon) = lose_node_1(None).await;
    world.bind("pager", "kbheal:on-call", None).await;
    let run = async |line: &str| as_user(&world, "pager", line).await;

    let status = run("status").await;
    assert!(status.stdout.starts_with("red/solo (db) is DOWN: no replica is up. A person is needed."), "{status:?}");
    assert_says(
        &status,
        0,
        &["blue/wiki (db) has", "Next: kbheal approve -n red solo-db-0.1\n  Also: kbheal approve --node node-1\n"],
    );
    let before = world.list(Kind::Incident).await;
    assert_says(&run("approve --node node-1 --dry-run").await, 0, &["would be approved", "make sure that it is off"]);
    assert!(world.list(Kind::Incident).await.iter().map(|it| &it["spec"]).eq(before.iter().map(|it| &it["spec"])));
    assert!(world.list(Kind::Directive).await.is_empty());

    let approved = run("approve --node node-1 --reason burnt").await;
    assert_says(&approved, 0, &["red/solo-db-0.1: NOT approved"]);
    assert_eq!(approved.stdout.matches(": approved").count(), 3, "{approved:?}");
    world.wait_for_output(&["status"], "3 healed").await;

    world.delete_node("node-1").await;
    // The pod is made again meanwhile, and without one there is no target.
    eventually("the page has the command's card", PATIENCE, async || {
        let card = world.wait_for_output(&["approve", "red/solo-db-0.1", "--dry-run"], "would be approved\n").await;
        let page = daemon.probe("/").await.unwrap_or_default().1;
        let mut rows = card.lines().skip(1).filter(|row| !row.contains("still ")).map(|row| &row[11..]);
        let is_shown =
            page.contains("policy last-copy ·") && page.contains("Destroys") && rows.all(|row| page.contains(row));
        if is_shown && card.contains("Target   Node ") { Ok(()) } else { Err(format!("{card}{page}")) }
    })
    .await;
    assert_says(&run("approve red/solo-db-0").await, 0, &["seconds of writes", "Source   Backup "]);
    daemon.wait_for_record("solo-db-0", "Healed").await;
    world.wait_for_output(&["status"], "Every database is up").await;

    let history = run("audit rebuilds -o json").await.json();
    for row in history.items("/rebuilds") {
        assert_eq!(json!([row["approvedBy"], row["namesVerified"]]), json!(["pager", true]));
        assert_eq!(row["writesLost"].is_object(), row["cluster"] == "solo", "{row}");
        assert_eq!(row["reason"] == "burnt", row["cluster"] != "solo", "{row}");
        assert!(row["outcome"] != "Healed" || row.number("/secondsSinceLoss") > row.number("/seconds"), "{row}");
    }
    assert_eq!(run("audit rebuilds --cluster red/solo").await.stdout.lines().count(), 2);
    for line in [
        "drill",
        "plan",
        "copies red/solo",
        "explain red/solo-db-0.1",
        "pause --cluster red/solo-db",
        "resume --cluster red/solo",
    ] {
        assert_says(&run(line).await, 0, &[]);
    }
    assert!(world.list(Kind::Inquiry).await.is_empty());
}

#[tokio::test]
async fn a_namespaces_admin_sees_pauses_explains_and_approves_its_own_and_nothing_else() {
    let (world, daemon) =
        lose_node_1(Some(Policy::delegation("namespaces: [red], maxMode: Approve, allow: [force]"))).await;
    world.bind("team", "admin", Some("red")).await;
    let run = async |line: &str| as_user(&world, "team", line).await;
    let incidents = world.list(Kind::Incident).await;
    let of_shop = incidents.iter().find(|it| it["spec"]["cluster"] == "shop").unwrap();
    let shop = of_shop.sibling(of_shop.text("/spec/instance"));

    assert_says(&run("status").await, 1, &["-n"]);
    let status = run("status -n red").await;
    assert_says(&status, 0, &["red/solo (db) is DOWN", "red/shop (db) has", "Destroys"]);
    let explained = run(&format!("explain {shop}")).await;
    assert_says(&explained, 0, &["Policy node-unreachable (Approve", "AwaitingApproval"]);
    assert!(!format!("{status:?}{explained:?}").contains("wiki"));
    assert_says(&run("explain blue/wiki-db-1").await, 1, &["cannot create resource \"inquiries\""]);
    assert_says(&run("drill -n red").await, 1, &["the whole fleet"]);
    assert_says(&run("write-off --node node-1").await, 1, &["only the platform"]);
    assert_says(&run("pause --cluster blue/wiki").await, 1, &["blue/wiki"]);
    assert_says(&run("pause --cluster red/shpo").await, 1, &["did you mean `red/shop`"]);

    assert_says(&run("pause --cluster red/shop --reason looking").await, 0, &["team has paused cluster red/shop"]);
    world.kbheal().wait_for_hold(&format!("{shop}.1"), "Paused").await;
    assert_says(
        &run("approve --node node-1 -n red").await,
        0,
        &["but it stays held", "still held by Paused", "NOT approved"],
    );
    world.wait_for_output(&["status", "-n", "red"], "1 healed").await;
    assert_says(&run("resume --cluster red/shop").await, 0, &["Resumed cluster red/shop"]);
    world.wait_for_output(&["status", "-n", "red"], "2 healed").await;
    daemon.wait_for_message("Resumed", "team has resumed cluster red/shop.").await;

    assert_says(
        &run("approve red/solo-db-0.1 --override NoHealthyPeer").await,
        0,
        &["still held by NotDelegated", "allowDataLoss", "solo-db-0.1 --override NoHealthyPeer`"],
    );
    world.expect_held("red/solo-db-0.1", &["NotDelegated"]).await;
    world.command(&["pause", "--cluster", "red/solo"]).await;
    assert_says(&run("resume --cluster red/solo").await, 1, &["a pause of the platform's"]);
    assert!(daemon.records().iter().all(|record| !record.text("/message").contains("unverified")));
}
