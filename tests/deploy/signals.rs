//! Policies on the alerts of a real Prometheus.

use std::{
    fs,
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    extract::Request,
    http::{StatusCode, header::AUTHORIZATION},
};
use kbheal_testbed::*;
use serde_json::{Value, json};

use crate::{KBHEAL, container::*, helm::*, placement::*, prometheus::Prometheus};

fn rule(name: &str, wait: &str, labels: Value) -> Value {
    json!({"alert": name, "expr": "vector(1)", "for": wait, "labels": labels})
}

async fn alerting(bed: &Bed, rules: &[Value]) -> Prometheus {
    let file = bed.dir().join("rules.json");
    fs::write(&file, json!({"groups": [{"name": "databases", "rules": rules}]}).to_string()).expect("the rules");
    let prometheus = Prometheus::with_rules(bed, &[], &file);
    prometheus.wait_for(&format!("count(ALERTS) == {}", rules.len())).await;
    prometheus
}

fn policy() -> String {
    let when = "\"'Lagging' in pod.alerts || 'Smart' in node.alerts\"";
    let policy = stock_policy("node-gone").replace("node.gone && volume.local", when);
    policy.replace("  rebuild:\n", "  rebuild:\n    allowReady: true\n")
}

#[tokio::test]
async fn an_alert_that_fires_opens_an_incident_for_its_pod_or_node_and_a_pending_one_does_not() {
    let bed = Bed::start().await;
    let kbheal = Kbheal::install(&bed, KBHEAL).await;
    bed.create_cluster(ClusterSpec::new("shop")).await;
    let rules = [
        rule("Lagging", "0s", json!({"namespace": "default", "pod": "shop-db-1"})),
        rule("Lagging", "1h", json!({"namespace": "default", "pod": "shop-db-0"})),
        rule("Lagging", "0s", json!({"namespace": "other", "pod": "shop-db-0"})),
        rule("Smart", "0s", json!({"instance": format!("{}:9100", bed.node_of("shop-db-2").await)})),
    ];
    let prometheus = alerting(&bed, &rules).await;
    kbheal.set_policies(&[&policy()]);

    let daemon = kbheal.replica("a").args(&["--observe-only", "--prometheus-url", &prometheus.url()]).start().await;

    assert_eq!(daemon.wait_for_record("shop-db-1", "Detected").await["facts"]["pod"]["alerts"], json!(["Lagging"]));
    assert_eq!(daemon.wait_for_record("shop-db-2", "Detected").await["facts"]["node"]["alerts"], json!(["Smart"]));
    stays("the primary has no incident", secs(4), async || bed.list(Kind::Incident).await.len() == 2).await;
}

#[tokio::test]
async fn matchers_keep_other_clusters_out_and_an_address_of_one_node_names_it() {
    let bed = Bed::start().await;
    let kbheal = Kbheal::install(&bed, KBHEAL).await;
    bed.create_cluster(ClusterSpec::new("shop")).await;
    // Every Node of the testbed has 127.0.0.1. Nothing connects to the others.
    for (instance, own) in [("shop-db-1", "127.0.0.11"), ("shop-db-2", "fd00:0::2")] {
        let addresses = [("InternalIP", "127.0.0.1"), ("InternalIP", own), ("ExternalIP", own)];
        let addresses = addresses.map(|(kind, address)| json!({"type": kind, "address": address}));
        bed.patch_status(Kind::Node, &bed.node_of(instance).await, json!({"addresses": addresses})).await;
    }
    let smart = |instance| rule("Smart", "0s", json!({"cluster": "eu.\"prod\" & co", "instance": instance}));
    let lagging = |cluster, team| {
        rule("Lagging", "0s", json!({"cluster": cluster, "team": team, "namespace": "default", "pod": "shop-db-0"}))
    };
    let rules = [
        smart("127.0.0.1:9100"),
        smart("127.0.0.11"),
        smart("[fd00::2]:9100"),
        lagging("staging", "shop"),
        lagging("eu.\"prod\" & co", "test"),
    ];
    let prometheus = alerting(&bed, &rules).await;
    kbheal.set_policies(&[&policy()]);

    let url = format!("--prometheus-url={}/?timeout=9s", prometheus.url());
    let matchers = [r#"--prometheus-match=cluster=~"eu\\.\"prod\" & .+""#, r#"--prometheus-match=team != "test""#];
    let daemon = kbheal.replica("a").args(&["--observe-only", &url]).args(&matchers).start().await;

    for instance in ["shop-db-1", "shop-db-2"] {
        assert_eq!(daemon.wait_for_record(instance, "Detected").await["facts"]["node"]["alerts"], json!(["Smart"]));
    }
    stays("the primary has no incident", secs(4), async || bed.list(Kind::Incident).await.len() == 2).await;
}

#[tokio::test]
async fn a_bad_matcher_or_header_stops_the_start_and_no_secret_is_quoted() {
    let bed = Bed::builder().bare().start().await;
    let kbheal = Kbheal::uninstalled(&bed, KBHEAL);
    kbheal.set_policies(&[&policy()]);
    let policies = format!("--policies={}", kbheal.policy_dir().display());
    for (flags, words) in [
        (&["--prometheus-match=cluster=prod"][..], "like cluster=\"prod\""),
        (&["--prometheus-match=cluster=~\"(\""], "unclosed group"),
        (&["--prometheus-header=A: b\nBearer hunter2"], "header 2 of --prometheus-header"),
        (&["--prometheus-header=A key: hunter2"], "header 1 of --prometheus-header"),
        (&["--prometheus-header=authorization: hunter2", "--prometheus-token-file=token"], "cannot go with"),
    ] {
        let outcome =
            kbheal.command(&[&["run", &policies, "--prometheus-url=http://127.0.0.1:1"], flags].concat()).await;
        assert!(outcome.code != Some(0) && outcome.stderr.contains(words), "{outcome:?}");
        assert!(!outcome.stderr.contains("hunter2"), "{outcome:?}");
    }
}

/// Stands for a gateway that wants the token `hunter2-new`. Returns its address, and the last request as text.
async fn gateway() -> (String, Arc<Mutex<String>>) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.expect("a free port");
    let (address, last) = (listener.local_addr().expect("an address"), Arc::new(Mutex::new(String::new())));
    let seen = last.clone();
    let answer = async move |request: Request| {
        *seen.lock().expect("the lock") = format!("{} {:?}", request.uri(), request.headers());
        match request.headers().get(AUTHORIZATION) {
            Some(token) if token == "Bearer hunter2-new" => (StatusCode::OK, r#"{"data": {"result": []}}"#),
            _ => (StatusCode::UNAUTHORIZED, ""),
        }
    };
    tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
    (format!("http://{address}"), last)
}

#[tokio::test]
async fn a_refused_token_is_reported_while_a_policy_needs_it_and_a_new_one_needs_no_restart() {
    let bed = &Bed::builder().with_deployments().start().await;
    create_restricted_namespace(bed, "kbheal").await;
    let (url, last_request) = gateway().await;
    let data = json!({
        "url": format!("{url}/mimir?key=hunter2"), "token": "hunter2-old\n",
        "headers": "X-Scope-OrgID: prod\r\nX-Key: hunter2, a:b\r\n",
    });
    bed.create(Kind::Secret, json!({"metadata": {"namespace": "kbheal", "name": "mimir"}, "stringData": data})).await;
    let prometheus =
        json!({"urlSecret": "mimir", "headersSecret": "mimir", "tokenSecret": "mimir", "matchers": ["env=\"prod\""]});
    // The release then has no right to create Events but in its own Roles.
    let values = json!({"prometheus": prometheus, "logLevel": "trace", "namespaces": ["default"]});
    Release { bed, name: "kbheal", namespace: "kbheal" }.install(values);
    let [pod, _] = two_replicas_apart(bed, "kbheal/kbheal").await;
    let container = Container::start(bed, &pod).await;
    let page = async |port, path| http_get(container.forward(port), path).await.unwrap_or_default().1;
    let is_unknown = async || page(8080, "/metrics").await.contains("\nkbheal_alerts_unknown 1\n");
    let events = async || bed.list(Kind::Event).await.into_iter().filter(|it| it["reason"] == "AlertsUnknown");
    let reported = async |what, cause: &str| {
        bed.wait_for(Kind::HealingStatus, "kbheal/kbheal", what, |it| it["status"]["alertsUnknown"] == cause).await
    };

    eventually("the token is refused", secs(30), async || container.daemon.stderr().contains("HTTP 401")).await;
    let request = last_request.lock().unwrap().clone();
    let parts = ["/mimir/api/v1/query?key=hunter2&query=", "env%3D%22prod%22", ": \"prod\"", ": \"hunter2, a:b\""];
    assert!(parts.iter().all(|part| request.contains(part)), "{request}");
    reported("has nothing to report", "").await;
    stays("no policy needs alerts", secs(2), async || !is_unknown().await && events().await.count() == 0).await;

    let files = root_of(bed, &pod).join("etc/kbheal");
    fs::write(files.join("policies/node-gone.yaml"), policy()).unwrap();
    let status = reported("gives the cause", "HTTP 401").await;
    let event = eventually("there is an Event", secs(30), async || events().await.next()).await;
    assert!(event.text("/message").contains("HTTP 401") && event["involvedObject"]["uid"] == status.uid(), "{event}");
    assert!(is_unknown().await);
    let shown = [page(8080, "/metrics").await, page(8081, "/").await, format!("{pod}{status}{event}")];

    fs::write(files.join("prometheus/token"), "hunter2-new\n").unwrap();
    reported("is well again", "").await;
    assert!(!is_unknown().await && events().await.count() == 1);
    for text in shown.into_iter().chain([container.daemon.stderr(), container.daemon.stdout()]) {
        assert!(!text.is_empty() && !text.contains("hunter2"), "{text}");
    }
    container.assert_nothing_was_forbidden(bed);
}
