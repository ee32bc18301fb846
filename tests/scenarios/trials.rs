//! What kbheal may do with its right to create Clusters. The lab restores real rows into them.

use kbheal_testbed::*;
use serde_json::{Value, json};

use crate::{policy::Policy, world::*};

const TRIAL: &str = "kbtrial-0123abcd";

async fn expect_refused(why: &str, write: impl AsyncFn() -> anyhow::Result<()>) {
    eventually(&format!("the write is refused with {why:?}"), PATIENCE, async || {
        write().await.is_err_and(|refusal| format!("{refusal:#}").contains(why))
    })
    .await;
}

fn cluster(name: &str, labels: Value, component: Value) -> Value {
    let mut spec = json!({"name": "db", "componentDef": "absent", "replicas": 1});
    component.as_object().into_iter().flatten().for_each(|(field, value)| spec[field] = value.clone());
    json!({"metadata": {"name": name, "labels": labels}, "spec": {"terminationPolicy": "Delete", "componentSpecs": [spec]}})
}

#[tokio::test]
async fn kbheal_touches_no_cluster_but_its_trials_and_sweeps_up_those_that_nothing_speaks_for() {
    let world = World::start().await;
    world.create_backed_up([ClusterSpec::new("shop")]).await;
    world.bind("team", "cluster-admin", Some("default")).await;
    let (kbheal, team) = (world.api_as(&Kbheal::user()), world.api_as("team"));
    let label = json!({"kbheal.io/trial": "true"});

    let only_its_own = "may only touch its own trial clusters";
    expect_refused(only_its_own, async || kbheal.delete(Kind::Cluster, "shop", json!({"dryRun": ["All"]})).await).await;
    let secret =
        json!({"env": [{"name": "KBHEAL_X", "valueFrom": {"secretKeyRef": {"name": "root", "key": "password"}}}]});
    for (writer, object, why) in [
        (&kbheal, cluster("mine", label.clone(), json!({})), only_its_own),
        (&kbheal, cluster(TRIAL, json!({}), json!({})), only_its_own),
        (&kbheal, cluster(TRIAL, label.clone(), json!({"replicas": 3})), "has one replica"),
        (&kbheal, cluster(TRIAL, label.clone(), secret), "Secrets of others"),
        (&team, cluster(TRIAL, label.clone(), json!({})), "only kbheal makes a Cluster a trial"),
    ] {
        expect_refused(why, async || writer.create(Kind::Cluster, object.clone()).await.map(drop)).await;
    }

    let namesake = team.create(Kind::Cluster, cluster("kbtrial-4567cdef", json!({}), json!({}))).await.unwrap();
    kbheal.create(Kind::Cluster, cluster(TRIAL, label, json!({}))).await.unwrap();
    let _daemon = world.run(&[Policy::node_gone()]).await;
    world.wait_until_gone(Kind::Cluster, TRIAL).await;
    assert!(!world.get(Kind::Cluster, namesake.name()).await.is_terminating());
}

#[tokio::test]
async fn a_refused_test_is_inconclusive_and_the_report_has_it_beside_the_losses() {
    let world = World::start().await;
    world.create_backed_up([ClusterSpec::new("shop")]).await;
    world.refused(&["test-restore", "shop"], "nobody would run the test").await;
    let recipe = Policy::recipe("from: [{source: LatestFullBackup}], restored: {opsDefinition: shop-restored}");
    let daemon = world.run(&[Policy::node_gone(), recipe]).await;
    world.refused(&["test-restore", "shpo"], "shpo").await;

    world.forbid("CREATE", "clusters").await;
    let test = world.kbheal().command(&["test-restore", "shop"]).await;
    assert!(test.code == Some(3) && test.stdout.contains("shop-nightly is inconclusive"), "{test:?}");

    world.delete_node_of("shop-db-1").await;
    world.expect_healed_once(&daemon, "shop-db-1").await;
    let report = world.command(&["report", "-o", "json"]).await.json();
    let row = &report["databases"][0];
    let found = ["cluster", "losses", "secondsDown", "restorableFrom", "lastTest"].map(|column| &row[column]);
    assert_eq!(json!(found), json!(["shop", 1, 0, "shop-nightly", "Inconclusive"]));
    assert!(row["secondsDegraded"].as_u64() > Some(0), "{row}");
    assert!(world.command(&["report", "-o", "csv"]).await.stdout.contains("\ndefault,shop,db,3,1,0,"));
}
