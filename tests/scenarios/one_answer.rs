//! The commands say what the running daemon would do.

use kbheal_testbed::*;
use serde_json::json;

use crate::{policy::Policy, world::*};

#[tokio::test]
async fn the_commands_go_by_the_daemons_policies_limits_and_rights_or_say_that_none_runs() {
    let world = World::start().await;
    world.create_cluster(ClusterSpec::new("shop")).await;
    let node = world.node_of("shop-db-1").await;
    let repair = ["rebuild", "shop-db-1", "--allow-ready", "--from", "Replica", "--dry-run"];
    for command in [&["plan"][..], &["drill"], &["explain", "shop-db-1"], &repair, &["evacuate", &node, "--dry-run"]] {
        world.refused(command, "no daemon is running").await;
    }

    let rules = world.kubectl(&["get", "clusterrole", "kbheal", "-o", "jsonpath={.rules}"]).await;
    let mut rules: Vec<serde_json::Value> = serde_json::from_str(&rules).unwrap();
    rules.retain(|rule| (&rule["resources"], &rule["verbs"]) != (&json!(["backups"]), &json!(["create"])));
    world
        .kubectl(&["patch", "clusterrole", "kbheal", "--type=merge", "-p", &json!({"rules": rules}).to_string()])
        .await;
    let policies = |limits| [Policy::node_gone(), Policy::recipe("from: [{source: NewBackup}]"), limits];
    let _daemon = world.run(&policies(Policy::stock("limits"))).await;
    let (daemons_user, files) = (Kbheal::user(), world.kbheal().policy_dir());
    let own_files = ["drill", "--policies", files.to_str().unwrap(), "--as", &daemons_user];
    for command in [
        &["drill"][..],
        &["drill", "--node", &node],
        &["drill", "--as", &daemons_user],
        &own_files,
        &["explain", "default/shop-db-1"],
    ] {
        let said = world.command(command).await.stdout;
        assert!(
            said.contains("NoUsableBackup") && said.contains("rights.newBackup") && !said.contains("healed"),
            "{command:?}: {said}"
        );
    }

    assert!(!world.command(&repair).await.stdout.contains("Budget"));
    world.set_policies(&policies(Policy::stock("limits").replace("maxCausesPerHour: ", "maxPerHour: 0 # ")));
    for command in [&repair[..], &["evacuate", &node, "--dry-run"], &["drill"]] {
        world.wait_for_output(command, "maxPerHour (0)").await;
    }
    assert!(world.list(Kind::Incident).await.is_empty() && world.list(Kind::Directive).await.is_empty());

    world.bind("reader", "view", None).await;
    world.refused(&["plan", "--as", "reader"], "cannot create resource \"inquiries\"").await;
    let before = world.requests_by("admin").len();
    for command in
        [&["status"][..], &["explain", "shop-db-1"], &repair, &["evacuate", &node, "--dry-run"], &["copies", "shop"]]
    {
        world.command(command).await;
    }
    let lists = Vec::from_iter(world.requests_by("admin").split_off(before).into_iter().filter(|it| it.verb == "list"));
    assert!(lists.is_empty(), "{lists:?}");
}

#[tokio::test]
async fn a_drained_database_is_down_in_the_status_whether_or_not_a_daemon_runs() {
    let world = World::with_nodes(1).await;
    world.create_cluster(ClusterSpec::new("games/cache").replicas(1)).await;
    let mut daemon = world.run(&[Policy::node_gone()]).await;
    world.cordon("node-0").await;
    world.purge(Kind::Pod, "games/cache-db-0").await;
    let said = world.wait_for_output(&["status"], "A person is needed").await;
    assert!(said.starts_with("games/cache (db) is DOWN") && said.contains("`kubectl uncordon node-0`"), "{said}");

    daemon.terminate().await;
    let said = world.command(&["status"]).await.stdout;
    assert!(said.starts_with("games/cache (db) is DOWN") && said.contains("NONE holds Lease"), "{said}");
}

#[tokio::test]
async fn a_team_learns_only_of_its_namespace_whatever_its_inquiry_says() {
    let world = World::with_nodes(1).await;
    world.create_cluster(ClusterSpec::new("blue/wiki").replicas(1)).await;
    world.bind("team", "admin", Some("default")).await;
    let _daemon = world.run(&[Policy::node_gone()]).await;
    let letter =
        |name, body| json!({"name": name, "namespaces": ["blue"], "wants_json": false, "body": body}).to_string();
    for (name, question, answer) in [
        (
            "elsewhere",
            letter("explain", json!({"instance": "wiki-db-0"})),
            "no KubeBlocks instance wiki-db-0 in namespace default",
        ),
        ("cluster", letter("cluster", json!({"namespace": "blue", "name": "wiki"})), "Error"),
        ("settings", letter("settings", json!({})), "about the whole fleet"),
        ("garbled", "{".to_owned(), "cannot read the question"),
    ] {
        let inquiry = json!({"metadata": {"name": name}, "spec": {"daemon": "kbheal", "question": question}});
        world.api_as("team").create(Kind::Inquiry, inquiry).await.unwrap();
        world.wait_for(Kind::Inquiry, name, answer, |it| it.text("/status/answer").contains(answer)).await;
    }
    eventually("they are swept up", PATIENCE, async || world.list(Kind::Inquiry).await.is_empty()).await;
}
