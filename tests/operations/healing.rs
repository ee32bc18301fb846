//! One loss from the drill before it to the audit after it, as each outlet shows it.

use axum::http::StatusCode;
use kbheal_testbed::*;
use serde_json::{Value, json};

use crate::{
    KBHEAL,
    browser::Browser,
    receiver::{Receiver, TOKEN},
};

const MARKUP: &str = "<img src=x onerror=alert(1)>";

#[tokio::test]
async fn a_healing_is_foretold_shown_announced_counted_and_recorded() {
    let bed = Bed::start().await;
    let kbheal = Kbheal::install(&bed, KBHEAL).await;
    bed.create_cluster(ClusterSpec::new("shop")).await;
    bed.backup("shop", "nightly", PHYSICAL).await;
    let when = format!("when: node.gone && cluster.name != '{MARKUP}'");
    let policy = stock_policy("node-gone").replace("Enforce", "Approve").replace("when: node.gone", &when);
    kbheal.set_policies(&[&policy]);
    let policies = kbheal.policy_dir().display().to_string();
    let webhook =
        Receiver::start(|number| Some(if number == 0 { StatusCode::BAD_GATEWAY } else { StatusCode::OK })).await;
    let daemon =
        kbheal.replica("a").args(&["--webhook-url", &webhook.url, "--audit-log-max-size", "2Ki"]).start().await;
    let node = bed.node_of("shop-db-1").await;

    // Before: a live drill, and the same from a snapshot.
    let drill = ["drill", "--policies", &policies, "--node", &node, "-o", "json"];
    let foretold = kbheal.command(&drill).await.json()["decisions"][0].take();
    assert_eq!(
        json!([foretold["instance"], foretold["outcome"], foretold["backup"]["name"]]),
        json!(["shop-db-1", "Delayed", "nightly"])
    );
    let snapshot = bed.dir().join("snapshot.json");
    std::fs::write(&snapshot, kbheal.command(&["snapshot"]).await.stdout).unwrap();
    let offline = kbheal.command(&[&drill[..], &["--from", snapshot.to_str().unwrap()]].concat()).await.json();
    assert_eq!(offline["decisions"][0]["holds"], foretold["holds"]);

    let browser = Browser::start(&bed).await;
    browser.open(&daemon.status_page()).await;
    browser.wait_for_text("#map", "3 healed after a wait").await;
    browser.wait_for_text("#policies", MARKUP).await;
    assert_eq!(
        browser.evaluate("[document.images.length, performance.getEntriesByType('resource').length]").await,
        json!([0, 0])
    );
    browser.evaluate("scrollTo(0, 60)").await;
    daemon
        .expect_metrics(&[
            "kbheal_leader 1",
            "kbheal_instances{state=\"healthy\"} 3",
            "kbheal_policies{mode=\"Approve\"} 1",
        ])
        .await;

    // During: the page follows by itself, and the webhook is tried again.
    bed.delete_node(&node).await;
    let command = "kbheal approve -n default shop-db-1.1";
    assert!(browser.wait_for_text("#incidents", command).await.contains("Detected"));
    assert_ne!(browser.evaluate("scrollY").await, json!(0), "a reload keeps the reader's place");
    browser.open(&format!("{}?q=%22%3E%3Cimg+src%3Dx%3E&paused=1", daemon.status_page())).await;
    assert_eq!(
        browser.evaluate("[document.images.length, document.querySelector('input').value]").await,
        json!([0, "\"><img src=x>"])
    );
    browser.wait_for_text("#incidents", "None.").await;
    drop(browser);
    daemon.expect_metrics(&["kbheal_holds{reason=\"AwaitingApproval\"} 1", "kbheal_incidents{phase=\"Held\"} 1"]).await;
    let posts = webhook.wait_for(2).await;
    assert_eq!((&posts[0], posts[1].text("/type"), posts[1].text("/command")), (&posts[1], "ApprovalNeeded", command));
    let held = bed.get(Kind::Incident, "shop-db-1.1").await;
    assert_eq!(
        conditions(&held),
        json!({"Held": "True", "Rebuilding": "False", "Healed": "False", "Resolved": "False"})
    );
    let explained = kbheal.command(&["explain", "shop-db-1", "--policies", &policies]).await.stdout;
    assert!(explained.contains("has passed; it has matched since") && explained.contains(command), "{explained}");

    assert_eq!(kbheal.command(&command.split(' ').skip(1).collect::<Vec<_>>()).await.code, Some(0));

    // After.
    let healed = bed.wait_for_phase(Kind::Incident, "shop-db-1.1", "Healed").await;
    assert_eq!(
        conditions(&healed),
        json!({"Held": "False", "Rebuilding": "False", "Healed": "True", "Proven": "False", "Resolved": "True"})
    );
    let posts = webhook.wait_for(4).await;
    let told: Value = posts[2..].iter().map(|post| json!([post["type"], post["event"], post["backup"]])).collect();
    assert_eq!(told, json!([["RebuildStarted", "RebuildRequested", "nightly"], ["RebuildEnded", "Healed", "nightly"]]));
    let counted = [
        "kbheal_rebuilds_total{outcome=\"healed\"} 1",
        "kbheal_heals_total{proof=\"unproven\"} 1",
        "kbheal_unproven_incidents{reason=\"NoProof\"} 1",
        "kbheal_time_to_heal_seconds_count 1",
        "kbheal_notifications_total{result=\"sent\"} 3",
    ];
    daemon.expect_metrics(&counted).await;
    assert!(!(daemon.stderr() + &daemon.stdout()).contains(TOKEN));
    assert_records_agree(&kbheal, &daemon).await;

    let described = bed.kubectl(&["describe", "clusters.apps.kubeblocks.io", "shop"]).await;
    assert!(described.contains("Incident shop-db-1.1: The instance is healthy"), "{described}");
    let table = bed.kubectl(&["get", "incidents"]).await;
    assert!(table.contains("PHASE") && table.contains("node-gone   Healed"), "{table}");
}

fn conditions(incident: &Value) -> Value {
    incident.items("/status/conditions").iter().map(|one| (one.text("/type"), one["status"].clone())).collect()
}

async fn assert_records_agree(kbheal: &Kbheal<'_>, daemon: &Replica) {
    let file = daemon.audit_log.to_str().expect("a UTF-8 path");
    let verified = kbheal.command(&["audit", "verify", file, "-o", "json"]).await.json();
    assert!(verified.items("/logs/0/files").len() > 1, "the log has rotated: {verified}");
    let list = ["audit", "list", "--instance", "shop-db-1", "-o", "csv"];
    let stored = kbheal.command(&list).await.stdout;
    assert!(
        stored.contains(",Approved,") && stored == kbheal.command(&[&list[..], &[file]].concat()).await.stdout,
        "{stored}"
    );
    for source in [&[][..], &[file]] {
        let replayed = kbheal.command(&[&["audit", "replay", "-o", "json"], source].concat()).await.json();
        assert_eq!(replayed["summary"], json!({"same": 2, "different": 0, "unknown": 0}));
    }
}
