//! Snapshots of a control plane with the real operator and the real MySQL addon.
//!
//! They are ApeCloud's data and lie beside the real CRDs, outside the repository, so these tests have to be asked for.

use std::{env, path::Path};

use serde_json::{Value, json};

use crate::support::*;

const NOW: &str = "2026-12-25T13:00:00Z";

fn path(version: &str, name: &str) -> String {
    let folder = env::var("KUBEBLOCKS_CRDS")
        .expect("set KUBEBLOCKS_CRDS to the folder with <version>/healthy.json and the rest");
    Path::new(&folder).join(format!("{version}/{name}.json")).display().to_string()
}

fn plan(version: &str, name: &str) -> Value {
    let snapshot = path(version, name);
    let args = ["plan", "--policies", "policies/node-gone.yaml", "--now", NOW, "-o", "json", "--from", &snapshot];
    let outcome = kbheal(&args);
    assert_eq!(outcome.stderr, "", "every object must decode");
    outcome.json()
}

fn decisions(version: &str, name: &str) -> Vec<Value> {
    plan(version, name)["decisions"].as_array().cloned().expect("a list of decisions")
}

#[test]
#[ignore = "needs snapshots of a real control plane in KUBEBLOCKS_CRDS"]
fn only_a_deleted_node_leads_to_a_rebuild() {
    for (version, group) in [("0.9", "apps"), ("1.0", "operations")] {
        for quiet in ["healthy", "crash-loop", "node-unreachable", "rebuilt"] {
            assert_eq!(decisions(version, quiet), [] as [Value; 0], "{version} {quiet}");
        }

        let [rebuild] = &decisions(version, "node-deleted")[..] else { panic!("one decision on {version}") };
        let request = &rebuild["opsRequest"];
        assert_eq!(
            json!([
                rebuild["instance"],
                request["apiVersion"],
                request["spec"]["rebuildFrom"][0]["backupName"],
                request["spec"]["force"]
            ]),
            json!(["shop-mysql-1", format!("{group}.kubeblocks.io/v1alpha1"), "shop-full-2", null])
        );

        let [busy] = &decisions(version, "rebuilding")[..] else { panic!("one decision on {version}") };
        assert_eq!(hold_reasons(busy), ["NoTargetNode", "ClusterBusy", "Budget"]);
    }
    let [frozen] = &decisions("0.9", "frozen-phase")[..] else { panic!("one decision") };
    assert_eq!(hold_reasons(frozen), ["WaitingForOperator"]);
}

#[test]
#[ignore = "needs snapshots of a real control plane in KUBEBLOCKS_CRDS"]
fn each_component_with_an_action_is_shown_as_done() {
    for (version, name) in [("0.9", "healthy"), ("0.9", "frozen-phase"), ("1.0", "healthy")] {
        let report = plan(version, name);
        let shown = report["postProvision"].as_array().into_iter().flatten();
        let shown: Vec<_> = shown.map(|one| json!([one["cluster"], one["phase"]])).collect();
        assert_eq!(json!(shown), json!([["solo", "Done"], ["split", "Done"], ["split", "Done"]]), "{version} {name}");
    }
}

#[test]
#[ignore = "needs snapshots of a real control plane in KUBEBLOCKS_CRDS"]
fn a_drill_of_the_healthy_fleet_foretells_the_request_that_followed_the_real_loss() {
    for version in ["0.9", "1.0"] {
        let [real] = &decisions(version, "node-deleted")[..] else { panic!("one decision on {version}") };
        // A debug build also checks that cutting a snapshot down changes no object.
        let cut_down = kbheal(&["snapshot", "--from", &path(version, "healthy")]).stdout;
        let drill = ["drill", "--policies", "policies/node-gone.yaml", "--now", NOW, "-o", "json", "--from", "-"];
        let foretold = kbheal_with_input(&drill, cut_down.as_bytes()).json();
        let foretold = foretold["decisions"].as_array().unwrap().iter().find(|it| it["instance"] == real["instance"]);
        assert_eq!(foretold.unwrap()["opsRequest"], real["opsRequest"], "{version}");
    }
}
