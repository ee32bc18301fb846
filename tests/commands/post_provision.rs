//! The `PostProvisionPolicy` format, and what `plan` says of the action.

use serde_json::{Value, json};

use crate::support::*;

fn policy(spec: &str) -> String {
    format!("apiVersion: kbheal.io/v1alpha1\nkind: PostProvisionPolicy\nmetadata: {{name: p}}\nspec: {{{spec}}}\n")
}

#[test]
fn a_broken_policy_is_reported_with_its_place_and_cause() {
    assert_eq!(kbheal(&["validate", "examples/post-provision-takeover.yaml"]).code, Some(0));
    for (spec, expected) in [
        ("mode: Enforce", "7: missing field `triggers`"),
        ("triggers: []", "18: this list is empty"),
        ("triggers: [Rebuilt]", "19: unknown value `Rebuilt`"),
        ("triggers: [Rebuild], when: node.gone", "35: in `when`: there is no `node`"),
        ("triggers: [Rebuild], retry: {maxAttempts: 0}", "37: expected a number above 0"),
        ("triggers: [Rebuild], stalledAfter: 0s", "43: this duration must be longer than 0s"),
        ("triggers: [Rebuild], repeat: true", "29: unknown field `repeat`"),
    ] {
        assert_rejected(policy(spec).as_bytes(), &format!("/p.yaml:4:{expected}"));
    }
}

/// The line about the example's component, given an action with this precondition and these annotations.
fn planned(precondition: &str, annotations: Value) -> String {
    let mut snapshot = example();
    for item in snapshot["items"].as_array_mut().into_iter().flatten() {
        if item["kind"] == "ComponentDefinition" {
            let action = json!({"preCondition": precondition, "exec": {"command": ["true"]}});
            item["spec"]["lifecycleActions"] = json!({"postProvision": action});
        } else if item["kind"] == "Component" {
            item["metadata"]["annotations"] = annotations.clone();
        }
    }
    let folder = Folder::with(&[("p.yaml", policy("mode: Enforce, triggers: [OperatorFailure]").as_bytes())]);
    let outcome =
        kbheal_with_input(&["plan", "--policies", folder.path(), "--from", "-"], snapshot.to_string().as_bytes());
    let line = outcome.stdout.lines().find_map(|line| line.strip_prefix("prod/shop-mysql: postProvision (initial) "));
    line.unwrap_or_else(|| panic!("{outcome:?}")).to_owned()
}

#[test]
fn plan_shows_where_the_action_stands() {
    assert_eq!(planned("ClusterReady", json!({})), "Waiting. The precondition ClusterReady does not hold yet.");
    assert!(planned("ClusterReady", json!({"kubeblocks.io/post-provision-done": "x"})).starts_with("Done."));
    let failed = planned("ClusterReady", json!({"apps.kubeblocks.io/post-provision-failure-fingerprint": "x"}));
    assert!(failed.starts_with("Failed.") && failed.ends_with("kbheal would take it over."), "{failed}");
}
