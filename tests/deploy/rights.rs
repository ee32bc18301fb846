//! What each value grants, and that the plain manifests grant the same.

use std::collections::BTreeSet;

use kbheal_testbed::*;
use serde_json::{Value, json};

use crate::{helm::render, support::*};

/// Each as `verb resource.group`, followed by ` in namespace` if a Role grants it.
fn grants(objects: &[Value]) -> BTreeSet<String> {
    let mut grants = BTreeSet::new();
    let is_for_people = |role: &Value| {
        role["metadata"]["labels"].to_string().contains("aggregate-to") || role.name().ends_with(":on-call")
    };
    for role in objects.iter().filter(|object| object.text("/kind").ends_with("Role") && !is_for_people(object)) {
        let place = if role["kind"] == "Role" { format!(" in {}", role.namespace()) } else { String::new() };
        for rule in role.items("/rules") {
            for (group, resource) in strings(&rule["apiGroups"])
                .flat_map(|group| strings(&rule["resources"]).map(move |resource| (group, resource)))
            {
                let name = format!("{resource}.{group}");
                grants.extend(
                    strings(&rule["verbs"]).map(|verb| format!("{verb} {}{place}", name.trim_end_matches('.'))),
                );
            }
        }
    }
    grants
}

fn every_right() -> Value {
    json!({"rebuild": true, "newBackup": true, "logs": true, "postProvision": true, "fence": true})
}

fn is_read(grant: &str) -> bool {
    ["get ", "list ", "watch "].iter().any(|verb| grant.starts_with(verb))
}

#[test]
fn by_default_it_writes_only_its_own_records_and_each_switch_adds_its_own_rights() {
    let default = grants(&render(json!({})));
    let writes = default.iter().filter(|grant| !is_read(grant) && !grant.contains(".kbheal.io"));
    let lease = "leases.coordination.k8s.io in kbheal";
    assert_eq!(
        writes.cloned().collect::<Vec<_>>(),
        [
            "create events".into(),
            "create events in kbheal".into(),
            format!("create {lease}"),
            format!("update {lease}")
        ]
    );

    let added = |rights: Value| Vec::from_iter(&grants(&render(json!({"rights": rights}))) - &default);
    assert_eq!(added(json!({"newBackup": true})), ["create backups.dataprotection.kubeblocks.io"]);
    let for_trials = &BTreeSet::from_iter(added(json!({"rebuild": true, "newBackup": true, "trialClusters": true})))
        - &BTreeSet::from_iter(added(json!({"rebuild": true, "newBackup": true})));
    assert_eq!(
        Vec::from_iter(for_trials),
        [
            "create clusters.apps.kubeblocks.io",
            "delete clusters.apps.kubeblocks.io",
            "patch backuppolicies.dataprotection.kubeblocks.io"
        ]
    );
    let on_placeholders = ["create", "delete", "list"].map(|verb| format!("{verb} pods in kbheal-spare"));
    assert_eq!(added(json!({"spareNodes": true})), on_placeholders);
    assert_eq!(added(json!({"logs": true})), ["get pods/log"]);
    assert_eq!(added(json!({"postProvision": true})), ["get configmaps"]);
    assert_eq!(added(json!({"fence": true})), ["patch components.apps.kubeblocks.io"]);
    let jobs = grants(&documents(&repository_text("deploy/rbac-jobs.yaml")));
    assert_eq!(added(json!({"jobsIn": ["old"]})), Vec::from_iter(jobs.iter().map(|grant| format!("{grant} in old"))));
}

#[test]
fn the_plain_manifest_grants_what_the_chart_does_and_neither_reaches_secrets() {
    let chart = grants(&render(json!({"rights": every_right()})));
    assert_eq!(grants(&documents(&repository_text("deploy/rbac.yaml"))), chart);
    for grant in chart {
        assert!(!["*", "secrets", "pods/exec", "pods/attach"].iter().any(|it| grant.contains(it)), "{grant}");
    }
}

#[test]
fn a_namespaced_release_has_little_outside_its_namespaces() {
    let grants = grants(&render(json!({"rights": every_right(), "namespaces": ["red"]})));
    let everywhere = grants.iter().filter(|grant| !grant.contains(" in "));
    let (reads, writes): (Vec<_>, Vec<_>) = everywhere.partition(|grant| is_read(grant));
    let writable: BTreeSet<_> = writes.iter().filter_map(|grant| grant.split([' ', '.']).nth(1)).collect();
    assert_eq!(writable, ["copyaccounts", "directives", "persistentvolumes", "rebuildrecords"].into());
    assert_eq!(
        writes.into_iter().filter(|grant| !grant.ends_with(".kbheal.io")).collect::<Vec<_>>(),
        ["patch persistentvolumes"]
    );
    let readable: BTreeSet<_> = reads.iter().filter_map(|grant| grant.split([' ', '.']).nth(1)).collect();
    let shared = "actionsets backuprepos componentdefinitions copyaccounts csidrivers csinodes csistoragecapacities deployments \
                  directives namespaces nodes opsdefinitions opsrequests persistentvolumes pods rebuildrecords storageclasses \
                  validatingadmissionpolicybindings";
    assert_eq!(readable, shared.split(' ').collect());
    assert_eq!(reads.into_iter().filter(|grant| grant.ends_with(" pods")).collect::<Vec<_>>(), ["list pods"]);
}
