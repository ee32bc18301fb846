//! Objects as Kubernetes and KubeBlocks write them, changed one at a time in the example snapshot.

use serde_json::{Value, json};

use crate::{fleet::Fleet, support::*};

impl Fleet {
    /// The decision about shop-mysql-1, or null.
    fn decide(&self, when: &str) -> Value {
        let policies = Folder::with(&[("p.yaml", policy("p", &format!("when: {}", json!(when))).as_bytes())]);
        let report = self.run(&["plan", "--policies", policies.path(), "-o", "json"]).json();
        let mut decisions = report["decisions"].as_array().into_iter().flatten();
        decisions.find(|decision| decision["instance"] == "shop-mysql-1").cloned().unwrap_or_default()
    }

    fn holds(&self) -> Vec<String> {
        let decision = self.decide("node.gone");
        assert!(decision.is_object());
        hold_reasons(&decision).into_iter().map(str::to_owned).collect()
    }
}

#[test]
fn a_crash_loop_is_unbroken_through_its_restarts_and_an_old_crash_is_none() {
    let crash = |at: &str| json!({"terminated": {"exitCode": 2, "finishedAt": at}});
    let (recent, long_ago) = (crash("2026-03-02T10:05:00Z"), crash("2026-01-01T00:00:00Z"));
    for (state, last, restarts, is_loop) in [
        (json!({"waiting": {"reason": "CrashLoopBackOff"}}), &recent, 1, true),
        (json!({"running": {}}), &recent, 4, true),
        (recent.clone(), &recent, 4, true),
        (json!({"running": {}}), &recent, 1, false),
        (json!({"running": {}}), &long_ago, 4, false),
        (json!({"waiting": {"reason": "ImagePullBackOff"}}), &json!({}), 0, false),
    ] {
        let status = json!({
            "conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": "2026-03-02T10:00:00Z"}],
            "containerStatuses": [{"name": "db", "restartCount": restarts, "state": state, "lastState": last}],
        });
        let snapshot = Fleet::node_deleted().set("Pod", "shop-mysql-1", &["status"], status);
        let decision = snapshot.decide(&format!("pod.crashLooping && pod.exitCode == 2 && pod.restarts == {restarts}"));
        assert_eq!(decision.is_object(), is_loop, "{state} after {last}");
    }
}

#[test]
fn the_primary_role_is_found_as_each_version_declares_it() {
    // The example's healthy pods have the roles primary and secondary, so only a primary called `leader` is missing.
    for (roles, leader_is_primary) in [
        (json!([{"name": "leader", "isLeader": true}, {"name": "secondary"}]), true),
        (json!([{"name": "leader", "updatePriority": 2}, {"name": "secondary", "updatePriority": 1}]), true),
        (json!([{"name": "leader", "isExclusive": true}, {"name": "secondary", "updatePriority": 9}]), true),
        (json!([{"name": "leader", "updatePriority": 1}, {"name": "peer", "updatePriority": 1}]), false),
        (json!([{"name": "leader"}]), false),
    ] {
        let holds = Fleet::node_deleted().set("InstanceSet", "shop-mysql", &["spec", "roles"], roles.clone()).holds();
        assert_eq!(holds, Vec::from_iter(leader_is_primary.then_some("NoPrimary")), "{roles}");
    }
}

#[test]
fn any_value_but_false_pauses() {
    for (value, expected) in
        [("true", &["Paused"][..]), ("", &["Paused"]), ("until Monday", &["Paused"]), ("false", &[])]
    {
        let annotations = json!({"kbheal.io/paused": value});
        let holds = Fleet::node_deleted().set("Cluster", "shop", &["metadata", "annotations"], annotations).holds();
        assert_eq!(holds, expected, "{value:?}");
    }
}

#[test]
fn annotations_that_may_hold_secrets_are_kept_from_policies() {
    let annotations = json!({
        "kubectl.kubernetes.io/last-applied-configuration": "secret",
        "kubeblocks.io/restore-from-backup": "secret",
        "team": "shop",
    });
    let snapshot = Fleet::node_deleted().set("Cluster", "shop", &["metadata", "annotations"], annotations);
    assert_eq!(snapshot.decide("cluster.annotations.exists(key, cluster.annotations[key] == 'secret')"), Value::Null);
    assert_eq!(hold_reasons(&snapshot.decide("cluster.annotations.team == 'shop'")), ["ClusterBusy"]);
}

#[test]
fn room_counts_sidecars_and_every_unfinished_pod_on_the_node() {
    let asks = |cpu: &str| json!({"resources": {"requests": {"cpu": cpu}}});
    let with_neighbour = |cpu: &str, phase: &str| {
        let sidecar = json!({"restartPolicy": "Always", "resources": {"requests": {"cpu": "1"}}});
        let neighbour = json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web", "namespace": "web", "uid": "web"},
            "spec": {"nodeName": "node-4", "containers": [asks(cpu)]}, "status": {"phase": phase},
        });
        Fleet::node_deleted()
            .set("Pod", "shop-mysql-1", &["spec", "containers"], json!([asks("2500m"), asks("500m")]))
            .set("Pod", "shop-mysql-1", &["spec", "initContainers"], json!([asks("3"), sidecar]))
            .add(neighbour)
            .decide("node.gone")["opsRequest"]["spec"]["rebuildFrom"][0]["instances"][0]["targetNodeName"]
            .take()
    };
    assert_eq!(with_neighbour("12", "Running"), "node-4");
    assert_eq!(with_neighbour("12001m", "Running"), "node-1");
    assert_eq!(with_neighbour("16", "Succeeded"), "node-4");
}

#[test]
fn an_offline_instance_is_nobodys_to_rebuild() {
    let snapshot =
        Fleet::node_deleted().set("InstanceSet", "shop-mysql", &["spec", "offlineInstances"], json!(["shop-mysql-1"]));
    assert_eq!(snapshot.decide("node.gone"), Value::Null);
}

#[test]
fn a_stopped_set_has_no_instances_even_where_it_lists_them() {
    let with_stop = |stop| Fleet::node_deleted().set("InstanceSet", "shop-mysql", &["spec", "stop"], json!(stop));
    assert_eq!(with_stop(true).decide("node.gone"), Value::Null);
    assert_eq!(with_stop(false).decide("node.gone")["verdict"], "Rebuild");
}

#[test]
fn a_compressed_list_of_instances_falls_back_to_the_pods() {
    let snapshot =
        Fleet::node_deleted().set("InstanceSet", "shop-mysql", &["status", "updateRevisions"], json!({"zstd": "KLUv"}));
    assert_eq!(snapshot.decide("node.gone && component.replicas == 3")["verdict"], "Rebuild");
}

#[test]
fn an_undecodable_node_is_not_a_deleted_one_and_an_undecodable_backup_is_passed_over() {
    let broken_node =
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node-2"}, "spec": {"taints": 7}});
    assert_eq!(Fleet::node_deleted().add(broken_node).holds(), ["StaleView"]);

    let snapshot = Fleet::node_deleted().set("Backup", "shop-monday", &["status", "expiration"], json!("soon"));
    assert_eq!(snapshot.decide("node.gone")["opsRequest"]["spec"]["rebuildFrom"][0]["backupName"], "shop-sunday");
}

#[test]
fn kinds_of_the_same_name_from_other_projects_are_ignored() {
    let other = json!({"apiVersion": "postgresql.cnpg.io/v1", "kind": "Cluster", "metadata": {"name": "shop", "namespace": "prod"}});
    assert_eq!(Fleet::node_deleted().add(other).decide("node.gone")["verdict"], "Rebuild");
}
