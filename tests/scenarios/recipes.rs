//! A user's recipe in the policy folder, under the daemon and under `doctor` and `drill`.

use kbheal_testbed::*;
use serde_json::{Value, json};

use crate::{policy::Policy, world::*};

#[tokio::test]
async fn recommended_passes_over_a_new_backup_without_the_right_and_doctor_says_so() {
    let world = World::start().await;
    world.create_cluster(ClusterSpec::new("shop")).await;
    let roles: Value = serde_json::from_str(&world.kubectl(&["get", "clusterroles", "-o", "json"]).await).unwrap();
    let takes_backups = |rule: &Value| rule["resources"] == json!(["backups"]) && rule["verbs"] == json!(["create"]);
    for role in roles.items("/items") {
        if let Some(place) = role.items("/rules").iter().position(takes_backups) {
            let removal = json!([{"op": "remove", "path": format!("/rules/{place}")}]).to_string();
            world.kubectl(&["patch", "clusterrole", role.name(), "--type=json", "--patch", &removal]).await;
        }
    }
    let recipe = Policy::recipe("from: [{source: NewBackup}, {source: Replica}]");
    world.set_policies(&[Policy::node_gone(), recipe]);
    eventually("doctor says so", PATIENCE, async || {
        let report = rehearse(&world, "doctor").await;
        if report.contains("Recommended passes over NewBackup for default/shop-db") { Ok(()) } else { Err(report) }
    })
    .await;

    let daemon = world.run_again().await;
    world.delete_node_of("shop-db-1").await;
    assert_eq!(world.expect_healed_once(&daemon, "shop-db-1").await.text(BACKUP), "");
    assert_eq!(world.list(Kind::Backup).await.len(), 0);
}

#[tokio::test]
async fn doctor_and_drill_foretell_a_proof_that_cannot_be_taken() {
    let world = World::start().await;
    world.create_cluster(ClusterSpec::new("shop")).await;
    let expect = async |proof: &str, why: Option<&str>| {
        world.set_policies(&[Policy::node_gone(), Policy::recipe(&format!("from: [{{source: Replica}}], {proof}"))]);
        for command in ["doctor", "drill"] {
            let report = rehearse(&world, command).await;
            let told = report.lines().find_map(|line| Some(line.split_once("would be unproven: ")?.1));
            assert_eq!(told.map(|told| told.trim_end_matches('.')), why, "{report}");
        }
    };
    let let_in = async |rules: &str| {
        let head = "apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: wall, namespace: default}";
        world.apply_yaml(&format!("{{{head}, spec: {{podSelector: {{}}, ingress: [{rules}]}}}}")).await;
    };
    let by_http = "proof: {http: {port: 8008, path: /}}";

    expect("", Some("no recipe declares a proof")).await;
    expect("proof: {opsDefinition: absent}", Some("OpsDefinition absent is not installed")).await;
    expect(&format!("{by_http}, after: {{opsDefinition: absent}}"), None).await;
    for command in ["doctor", "drill"] {
        let report = rehearse(&world, command).await;
        assert!(report.contains("would stop at its step `after`: OpsDefinition absent is not installed"), "{report}");
    }
    expect(by_http, None).await;
    let_in("{ports: [{port: 5432}]}").await;
    expect(by_http, Some("NetworkPolicy wall may keep kbheal from port 8008")).await;
    let_in("{from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kbheal}}}]}").await;
    expect(by_http, None).await;
}

/// What the command prints when it is run as the daemon.
async fn rehearse(world: &World, command: &str) -> String {
    let (policies, user) = (world.kbheal().policy_dir().display().to_string(), Kbheal::user());
    let place = if command == "doctor" { "--lease-namespace=kbheal" } else { "--daemon-namespace=kbheal" };
    world.kbheal().command(&[command, "--policies", &policies, "--as", &user, place]).await.stdout
}
