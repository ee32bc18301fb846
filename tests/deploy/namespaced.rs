//! Two releases in one namespace, each looking after namespaces of its own, with policies from git and a ConfigMap.

use std::{fs, os::unix::fs::symlink};

use kbheal_testbed::*;
use serde_json::{Value, json};

use crate::{KBHEAL, container::*, helm::*, placement::*, support::*};

/// Leaves what git-sync does with the pod's arguments: a link to a worktree. Returns the commit.
fn sync_git(bed: &Bed, pod: &Value) -> String {
    let flag = |name| {
        let mut arguments = strings(&pod["spec"]["initContainers"][0]["args"]);
        arguments.find_map(|argument| argument.strip_prefix(name)).expect("git-sync has the flag")
    };
    let root = root_of(bed, pod).join(flag("--root=/"));
    fs::create_dir_all(root.join("teams/red")).expect("a checkout");
    fs::write(root.join("teams/red/node-gone.yaml"), stock_policy("node-gone")).expect("a policy");
    for line in ["init", "add .", "commit -m policies", "worktree add --detach .worktrees/first"] {
        git(&root, line);
    }
    symlink(".worktrees/first", root.join(flag("--link="))).expect("the link");
    git(&root, "rev-parse HEAD")
}

#[tokio::test]
async fn two_releases_share_a_fleet_and_each_reaches_only_its_namespaces() {
    let bed = &Bed::builder().with_deployments().start().await;
    for cluster in ["red/shop", "blue/shop"] {
        bed.create_cluster(ClusterSpec::new(cluster).on_nodes(&["node-0", "node-1", "node-2", "node-3"])).await;
    }
    bed.backup("red/shop", "nightly", PHYSICAL).await;
    create_restricted_namespace(bed, "ops").await;
    let metadata = json!({"name": "blue", "namespace": "ops"});
    let webhook = Port::reserve().unwrap();
    bed.create(Kind::Secret, json!({"metadata": metadata, "stringData": {"url": webhook.url("http")}})).await;
    bed.create(Kind::ConfigMap, json!({"metadata": metadata, "data": {"a.yaml": stock_policy("node-gone")}})).await;

    Release { bed, name: "red", namespace: "ops" }.install(json!({
        "namespaces": ["red", "default"], "observeOnly": false, "rights": {"rebuild": true},
        "policies": {"git": {"repo": "git@127.0.0.1:policies", "path": "teams/red", "sshSecret": "deploy-key"}},
        "auditLog": {"enabled": true}, "logFormat": "json",
    }));
    Release { bed, name: "blue", namespace: "ops" }.install(json!({
        "namespaces": ["blue"], "crds": {"install": false}, "policies": {"existingConfigMap": "blue"},
        "webhook": {"secret": "blue", "format": "slack"}, "statusPage": {"exposed": true},
    }));
    let [red_pod, _] = two_replicas_apart(bed, "ops/kbheal-red").await;
    let [blue_pod, _] = two_replicas_apart(bed, "ops/kbheal-blue").await;
    let commit = sync_git(bed, &red_pod);
    let (red, blue) = tokio::join!(Container::start(bed, &red_pod), Container::start(bed, &blue_pod));
    for (lease, pod) in [("ops/kbheal-red", &red_pod), ("ops/kbheal-blue", &blue_pod)] {
        bed.wait_for(Kind::Lease, lease, "is its pod's", |it| it["spec"]["holderIdentity"] == pod.name()).await;
    }
    assert_eq!(http_get(blue.port("status"), "/").await.map(|(code, _)| code), Some(200));

    // As the chart's notes say to.
    let drill = bed.daemon(KBHEAL).kubeconfig(bed.kubeconfig_for(&blue.user)).args(["drill", "--namespace", "blue"]);
    let drill = drill.arg("--policies").arg(repository_file("policies")).start().outcome().await;
    assert!(drill.code == Some(0) && drill.stdout.contains("blue/shop-db-0: held"), "{drill:?}");

    // Three instances each on four nodes, so the clusters have a node in common.
    let mut shared = None;
    for (red, blue) in (1..3).flat_map(|red| (0..3).map(move |blue| (red, blue))) {
        let node = bed.node_of(&format!("red/shop-db-{red}")).await;
        if node == bed.node_of(&format!("blue/shop-db-{blue}")).await {
            shared = Some(node);
        }
    }
    bed.delete_node(&shared.unwrap()).await;

    let healed = red.wait_for_record("Healed").await;
    assert_eq!((healed.text("/namespace"), healed.text("/revision")), ("red", &*commit));
    assert_eq!(blue.wait_for_record("Detected").await["namespace"], "blue");
    assert_eq!(bed.list(Kind::OpsRequest).await.iter().map(Object::namespace).collect::<Vec<_>>(), ["red"]);
    let audit_log = fs::read_to_string(root_of(bed, &red_pod).join("var/log/kbheal/audit.jsonl")).unwrap();
    assert!(audit_log.contains("RebuildRequested"), "{audit_log}");

    for (container, foreign) in [(&red, "blue/shop"), (&blue, "red/shop")] {
        container.assert_nothing_was_forbidden(bed);
        let refusal = bed.api_as(&container.user).get(Kind::Cluster, foreign).await.unwrap_err();
        assert_eq!(refusal.downcast_ref::<Refusal>().map(|refusal| refusal.code), Some(403), "{refusal:#}");
    }
}
