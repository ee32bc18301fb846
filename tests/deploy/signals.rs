//! Policies on the alerts of a real Prometheus.

use kbheal_testbed::*;
use serde_json::json;

use crate::{KBHEAL, prometheus::Prometheus};

#[tokio::test]
async fn an_alert_that_fires_opens_an_incident_for_its_pod_or_node_and_a_pending_one_does_not() {
    let bed = Bed::start().await;
    let kbheal = Kbheal::install(&bed, KBHEAL).await;
    bed.create_cluster(ClusterSpec::new("shop")).await;
    let rule = |name, wait, labels| json!({"alert": name, "expr": "vector(1)", "for": wait, "labels": labels});
    let rules = json!({"groups": [{"name": "databases", "rules": [
        rule("Lagging", "0s", json!({"namespace": "default", "pod": "shop-db-1"})),
        rule("Lagging", "1h", json!({"namespace": "default", "pod": "shop-db-0"})),
        rule("Lagging", "0s", json!({"namespace": "other", "pod": "shop-db-0"})),
        rule("Smart", "0s", json!({"instance": format!("{}:9100", bed.node_of("shop-db-2").await)})),
    ]}]});
    let file = bed.dir().join("rules.json");
    std::fs::write(&file, rules.to_string()).unwrap();
    let prometheus = Prometheus::with_rules(&bed, &[], &file);
    let when = "\"'Lagging' in pod.alerts || 'Smart' in node.alerts\"";
    kbheal.set_policies(&[&stock_policy("replica-stale").replace("pod.ready && node.ready && !pod.passesProof", when)]);

    let daemon = kbheal.replica("a").args(&["--observe-only", "--prometheus-url", &prometheus.url()]).start().await;

    assert_eq!(daemon.wait_for_record("shop-db-1", "Detected").await["facts"]["pod"]["alerts"], json!(["Lagging"]));
    assert_eq!(daemon.wait_for_record("shop-db-2", "Detected").await["facts"]["node"]["alerts"], json!(["Smart"]));
    stays("the primary has no incident", secs(4), async || bed.list(Kind::Incident).await.len() == 2).await;
}
