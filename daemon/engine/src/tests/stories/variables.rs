//! The value of every CEL variable.

use super::*;

/// Requires `when` to be true of `DB1`, and returns the facts that were recorded.
fn facts_when(world: &mut World, when: &str) -> Value {
    world.change_policy(json!({"when": format!("pod.name == '{DB1}' && {when}")}));
    world.tick();
    assert!(!world.holds(DB1).contains(&PolicyError));
    json!(world.incident(DB1).expect(when).status.records[0].facts)
}

#[test]
fn a_crashing_instance_on_a_ready_node() {
    let mut world = World::with(Blueprint { sharding: Some("shard"), ..Blueprint::default() });
    world.label_nodes(&["n2"], ZONE_LABEL, "a");
    world.taint("n2", "db", "NoSchedule");
    world.api.edit("db", |cluster: &mut Cluster| {
        (cluster.labels, cluster.annotations) = (labels(&[("tier", "gold")]), labels(&[("owner", "ada")]));
    });
    world.disk_mut(DB1).unwrap().symptom =
        Some(Symptom { exit_code: 134, message: "back-off".into(), ..Symptom::default() });
    world.tick();
    world.troubles.no_controllers = true;
    world.set_role(DB1, "secondary");
    let expected = json!({
        "node": {
            "name": "n2", "exists": true, "ready": true, "gone": false, "replaced": false, "zone": "a",
            "labels": {HOSTNAME_LABEL: "n2", ZONE_LABEL: "a"},
            "taints": [{"key": "db", "value": "", "effect": "NoSchedule"}],
            "conditions": {"Ready": "True"}, "evacuating": false,
        },
        "volume": {"local": true, "lost": false, "storageClass": "local"},
        "pod": {
            "name": DB1, "exists": true, "phase": "Running", "ready": false, "terminating": false,
            "unschedulable": false, "crashLooping": true, "restarts": 3, "exitCode": 134,
            "waitingReason": "CrashLoopBackOff", "message": "back-off", "role": "secondary",
            "labels": {CLUSTER_LABEL: "db", COMPONENT_LABEL: "mysql", ROLE_LABEL: "secondary"},
            "annotations": {}, "oomKilled": false, "healthyTwins": 2,
        },
        "component": {
            "name": "mysql", "definition": "mysql-8.0", "serviceKind": "mysql", "sharding": "shard",
            "phase": "Failed", "replicas": 3, "healthyReplicas": 2, "lostReplicas": 0,
        },
        "cluster": {
            "name": "db", "namespace": "default", "phase": "Failed",
            "labels": {"tier": "gold"}, "annotations": {"owner": "ada"},
        },
    });
    let clauses = expected.as_object().unwrap().iter().flat_map(|(variable, fields)| {
        fields.as_object().unwrap().iter().map(move |(field, value)| format!("{variable}.{field} == {value}"))
    });
    assert_eq!(facts_when(&mut world, &clauses.collect::<Vec<_>>().join(" && ")), expected);
}

#[test]
fn each_kind_of_loss() {
    let rows: [(Change, &str, &str); 8] = [
        (|world| world.delete_node("n2"), "10s", "node.gone && pod.ready && component.healthyReplicas == 2"),
        (
            |world| world.delete_node("n2"),
            "2m",
            "node.name == 'n2' && node.zone == 'a' && !node.exists && !node.ready && node.labels == {} \
             && node.conditions == {} && node.taints == [] && pod.unschedulable && pod.phase == 'Pending'",
        ),
        (|world| world.cut_off("n2"), "6m", "node.conditions.Ready == 'Unknown' && !node.gone && pod.terminating"),
        (|world| world.take_out_of_service("n2"), "1m", "node.exists && node.gone"),
        (|world| world.taint("n2", OUT_OF_SERVICE_TAINT, "NoExecute"), "10s", "node.ready && !node.gone"),
        (|world| world.replace_node("n2"), "1m", "node.replaced && node.ready && !node.gone"),
        (|world| drop(world.delete_volume(DB1)), "10s", "volume.lost && !volume.local"),
        (
            |world| {
                world.troubles.no_new_pods = true;
                world.api.delete(Kind::Pod, DB1);
            },
            "10s",
            "!pod.exists && pod.labels == {} && pod.restarts == 0 && node.name == 'n2' && component.replicas == 3",
        ),
    ];
    for (lose, after, when) in rows {
        let mut world = World::new();
        world.change_policy(json!({"when": "false"}));
        world.label_nodes(&["n2"], ZONE_LABEL, "a");
        lose(&mut world);
        world.pass(after);
        facts_when(&mut world, when);
    }
}

#[test]
fn a_backups_fields() {
    let mut world = World::new();
    world.add_backup("db", "db-a", |backup| backup.labels = labels(&[("checked", "yes")]));
    let condition = "backup.name == 'db-a' && backup.method == 'xtrabackup' && backup.repo == 'repo' \
                     && backup.labels.checked == 'yes'";
    world.change_policy(json!({"rebuild": {"backup": {"where": condition}}}));
    assert_eq!(start_rebuild(&mut world).backup.unwrap(), "db-a");
}
