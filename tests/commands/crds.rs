//! `kbheal crds`

use kbheal_testbed::repository_text;

use crate::support::*;

#[test]
fn the_crd_in_deploy_is_the_one_that_the_binary_prints() {
    assert_eq!(
        kbheal(&["crds"]).stdout,
        repository_text("deploy/crds.yaml"),
        "run: cargo run --bin kbheal -- crds > deploy/crds.yaml"
    );
    assert_eq!(kbheal(&["crds", "-o", "json"]).json()["items"][0]["metadata"]["name"], "incidents.kbheal.io");
    // A doc comment on an enum's variant makes one, and the API server refuses it.
    assert!(!repository_text("deploy/crds.yaml").contains("oneOf"));
}
