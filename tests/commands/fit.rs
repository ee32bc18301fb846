//! Whether a copy fits, from the fields as Kubernetes has them and as `kbheal snapshot` keeps them.

use serde_json::{Value, json};

use crate::{fleet::Fleet, support::*};

fn decision(fleet: &Fleet, policies: &str) -> Value {
    let cut_down = kbheal_with_input(&["snapshot", "--from", "-"], fleet.0.to_string().as_bytes()).json();
    let mut plan = Fleet(cut_down).run(&["plan", "--policies", policies, "-o", "json"]).json();
    plan["decisions"][0].take()
}

fn claim(size: &str) -> Value {
    json!({"resources": {"requests": {"storage": size}}})
}

fn with_template(fleet: Fleet, size: &str) -> Fleet {
    let fleet = fleet.set(
        "PersistentVolumeClaim",
        "data-shop-mysql-1",
        &["spec", "resources"],
        claim("200Gi")["resources"].take(),
    );
    fleet.set(
        "Component",
        "shop-mysql",
        &["spec", "volumeClaimTemplates"],
        json!([{"name": "data", "spec": claim(size)}]),
    )
}

#[test]
fn a_claim_that_has_outgrown_its_template_is_held_and_fails_a_drill() {
    let held = decision(&with_template(Fleet::node_deleted(), "20Gi"), "policies");
    assert_eq!(hold_reasons(&held), ["VolumeTooSmall"]);
    assert_eq!(decision(&with_template(Fleet::node_deleted(), "200Gi"), "policies")["verdict"], "Rebuild");

    let drill = ["drill", "--policies", "policies", "-n", "prod", "--fail-on-unhealable"];
    let codes = ["20Gi", "200Gi"].map(|size| with_template(Fleet::healthy(), size).run(&drill).code);
    assert_eq!(codes, [Some(1), Some(0)]);
}

#[test]
fn a_template_without_a_class_needs_a_default_one() {
    for (is_default, holds) in [("true", &[][..]), ("false", &["NoTargetNode"])] {
        let annotations = json!({"storageclass.kubernetes.io/is-default-class": is_default});
        let fleet = with_template(Fleet::node_deleted(), "200Gi").add(json!({
            "apiVersion": "storage.k8s.io/v1",
            "kind": "StorageClass",
            "metadata": {"name": "local-path", "annotations": annotations},
            "provisioner": "rancher.io/local-path",
        }));
        assert_eq!(hold_reasons(&decision(&fleet, "policies")), holds);
    }
}

#[test]
fn a_backup_of_size_zero_gives_way_to_the_one_before() {
    for (size, restored) in [(json!("0"), "shop-sunday"), (json!(""), "shop-monday")] {
        let fleet = Fleet::node_deleted().set("Backup", "shop-sunday", &["status", "totalSize"], json!("15Gi")).set(
            "Backup",
            "shop-monday",
            &["status", "totalSize"],
            size,
        );
        assert_eq!(decision(&fleet, "policies")["backup"]["name"], restored);
    }
}

#[test]
fn one_of_two_members_stays_if_their_roles_vote() {
    for (field, votes) in [("participatesInQuorum", true), ("canVote", true), ("participatesInQuorum", false)] {
        let role = |name: &str, priority: u8| json!({"name": name, "updatePriority": priority, field: votes});
        let fleet = Fleet::healthy()
            .set("InstanceSet", "shop-mysql", &["spec", "roles"], json!([role("primary", 2), role("secondary", 1)]))
            .set("InstanceSet", "shop-mysql", &["spec", "offlineInstances"], json!(["shop-mysql-2"]))
            .set(
                "Node",
                "node-2",
                &["spec", "taints"],
                json!([{"key": "example.com/failing-disk", "effect": "NoSchedule"}]),
            );
        let decision = decision(&fleet, "examples/failing-disk.yaml");
        assert_eq!(decision["instance"], "shop-mysql-1");
        assert_eq!(hold_reasons(&decision).contains(&"InstanceHealthy"), votes, "{field}: {decision}");
    }
}
