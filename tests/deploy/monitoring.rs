//! Every query of the dashboard and the alerts, on a real Prometheus that scrapes two replicas through a healing.

use kbheal_testbed::*;
use serde_json::Value;

use crate::{KBHEAL, alerts::*, prometheus::*};

/// As Grafana would send it.
fn interpolated(query: &str) -> String {
    query.replace("$namespace", "kbheal").replace("$job", "kbheal").replace("$__interval", "2m")
}

/// The expression's selectors, one for each alternative of a regular expression.
fn selectors(expression: &str) -> Vec<String> {
    let whole = expression.match_indices("kbheal_").filter_map(|(at, _)| expression[at..].split_inclusive('}').next());
    let alternatives = |selector: &str| match selector.split_once("=~\"") {
        Some((head, rest)) => {
            rest.trim_end_matches("\"}").split('|').map(|one| format!("{head}=\"{one}\"}}")).collect()
        }
        None => vec![selector.to_owned()],
    };
    whole.flat_map(alternatives).collect()
}

fn panel_query(dashboard: &Value, title: &str) -> String {
    let panel = dashboard.items("/panels").iter().find(|panel| panel["title"] == title).expect("such a panel");
    interpolated(panel.text("/targets/0/expr"))
}

#[tokio::test]
async fn the_dashboard_and_the_alerts_follow_a_healing() {
    let dashboard: Value = serde_json::from_str(&repository_text("deploy/monitoring/dashboard.json")).unwrap();
    let bed = &Bed::start().await;
    let ports = [Port::reserve().unwrap(), Port::reserve().unwrap()];
    let prometheus = Prometheus::start(bed, &[&ports[0], &ports[1]]);
    bed.create_cluster(ClusterSpec::new("shop")).await;
    let kbheal = Kbheal::install(bed, KBHEAL).await;
    kbheal.set_policies(&[&stock_policy("node-gone").replace("mode: Enforce", "mode: Approve")]);
    let _replicas = ports.each_ref().map(|port| {
        let command = bed.daemon(KBHEAL).kubeconfig(bed.kubeconfig_for(&Kbheal::user()));
        let command = command.args(["run", "--lease-namespace=kbheal", "--status-listen=127.0.0.1:0", "--settle=0s"]);
        command.arg(format!("--listen=127.0.0.1:{}", port.number)).arg("--policies").arg(kbheal.policy_dir()).start()
    });
    let panel = async |title| prometheus.query(&panel_query(&dashboard, title)).await;
    let alert = async |name| prometheus.wait_for(&format!(r#"ALERTS{{alertname="{name}"}}"#)).await;
    let names_shop = async |name| {
        let labels = r#"namespace="kbheal", database_namespace="default", database_cluster="shop""#;
        prometheus.wait_for(&format!(r#"ALERTS{{alertname="{name}", {labels}}}"#)).await
    };

    // With no backup nothing could be healed. Both replicas say so, and it is counted once.
    prometheus.wait_for(r#"count(kbheal_unhealable_instances{reason="NoUsableBackup"} == 3) == 2"#).await;
    assert_eq!(panel("Unhealable").await, [3.0]);
    assert_eq!(panel("Unhealable if the node died").await, [3.0]);
    assert_eq!(alert("KbhealInstanceUnhealable").await, names_shop("KbhealInstanceUnhealable").await);
    assert_eq!(prometheus.query("sum by (instance) (kbheal_database_troubles)").await, [3.0, 3.0]);

    bed.backup("shop", "nightly", PHYSICAL).await;
    bed.delete_node(&bed.node_of("shop-db-1").await).await;
    prometheus.wait_for(r#"count(kbheal_holds{reason="AwaitingApproval"} == 1) == 2"#).await;
    assert_eq!(alert("KbhealAwaitingApproval").await, names_shop("KbhealAwaitingApproval").await);
    for title in ["Leaders", "Unhealthy instances", "Awaiting approval"] {
        assert_eq!(panel(title).await, [1.0], "{title}");
    }
    assert_eq!(kbheal.command(&["approve", "shop-db-1.1"]).await.code, Some(0));
    prometheus.wait_for(r#"kbheal_rebuilds_total{outcome="healed"} == 1"#).await;

    // Over the last minutes, as a graph shows it.
    for target in dashboard.items("/panels").iter().flat_map(|panel| panel.items("/targets")) {
        let query = interpolated(target.text("/expr"));
        prometheus
            .wait_for(&if target["instant"] == true { query } else { format!("last_over_time(({query})[5m:1s])") })
            .await;
    }
    for variable in dashboard.items("/templating/list").iter().filter(|variable| variable["type"] == "query") {
        let query = interpolated(variable.text("/query"));
        let (series, label) =
            query.trim_start_matches("label_values(").trim_end_matches(')').rsplit_once(", ").unwrap();
        assert_eq!(prometheus.get(&format!("label/{label}/values?match[]={}", escaped(series))).await[0], "kbheal");
    }

    // A rule on a series that does not exist would be quiet too.
    for rule in rules() {
        let selectors = selectors(rule.text("/expr"));
        assert!(!selectors.is_empty());
        for selector in selectors {
            assert!(!prometheus.query(&selector).await.is_empty(), "the daemon has no {selector}");
        }
        let quiet = async || prometheus.query(rule.text("/expr")).await.is_empty();
        eventually(&format!("{} is quiet once all is well", rule["alert"]), secs(60), quiet).await;
    }
    assert_eq!(prometheus.query(r#"kbheal_database_troubles{database_namespace!=""}"#).await, [0.0; 0]);
    let health = Vec::from_iter(rules_in(&prometheus.get("rules").await).iter().map(|it| it["health"].clone()));
    assert_eq!(health, vec!["ok"; rules().len()]);

    kbheal.set_policies(&["kind: Nonsense"]);
    alert("KbhealPolicyRejected").await;
}
