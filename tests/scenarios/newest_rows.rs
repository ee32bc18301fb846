//! Losses in which the newest rows are not where the pods suggest, and what `kbheal copies` does about them.

use kbheal_testbed::*;
use serde_json::{Value, json};

use crate::{policy::Policy, rows::Rows, world::*};

const USERS: &str = "
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: team},
 rules: [{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: team},
 roleRef: {kind: Role, name: team}, subjects: [{kind: User, name: team}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: reader},
 rules: [{apiGroups: ['*'], resources: ['*'], verbs: [get, list, watch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: reader},
 roleRef: {kind: ClusterRole, name: reader}, subjects: [{kind: User, name: reader}]}
";

#[tokio::test]
async fn only_a_person_gives_up_rows_that_may_be_nowhere_else() {
    let world = World::with_nodes(1).await;
    world.apply_yaml(USERS).await;
    world.create_apart(["shop", "blog", "wiki", "mail"].map(|name| ClusterSpec::new(name).replicas(2))).await;
    let rows = Rows::start(&world).await;
    let replica_stale = Policy(repository_text("policies/replica-stale.yaml"));
    let mut daemon = world.run(&[Policy::node_gone(), replica_stale, Policy::roomy_limits(), rows.recipe()]).await;

    side_by_side!(
        a_replica_stops_following(&world, &rows),
        a_rebuilt_replica_fails_its_proof_and_its_incident_is_deleted(&world, &rows),
        a_kept_volume_stays_once_both_present_copies_are_lost(&world, &rows, &daemon),
        a_former_primarys_volume_goes_if_its_successor_was_in_step(&world, &rows, &daemon),
    );
    daemon.expect_metrics(&["kbheal_stale_replicas 2"]).await;

    // The new daemon has only the accounts to go by.
    daemon.kill().await;
    let volumes = [world.volume_of("shop-db-0").await, world.volume_of("blog-db-0").await];
    for instance in ["shop-db-0", "blog-db-0"] {
        world.delete_node_of(instance).await;
    }
    let daemon = world.run_again().await;
    daemon.expect_metrics(&["kbheal_stale_primaries 2"]).await;
    side_by_side!(
        async {
            nothing_is_refilled_from_the_stale_primary(&world, "shop", &volumes[0]).await;
            a_person_accepts_the_stale_primary(&world, &rows, &daemon).await;
            a_tenant_cannot_release_the_kept_volume(&world, &volumes[0]).await;
            a_person_releases_the_kept_volume(&world, &daemon, &volumes[0]).await;
        },
        nothing_is_refilled_from_the_stale_primary(&world, "blog", &volumes[1]),
    );
}

/// It stands both for three days and for a forgery.
async fn run_out_the_timer(world: &World, incident: &str) {
    let healed = world.wait_for_phase(Kind::Incident, incident, "Healed").await;
    assert!(healed.text("/status/releaseAt") > healed.text("/status/closedAt"), "{healed}");
    let due = json!({"releaseAt": healed["status"]["closedAt"]});
    world.patch_status(Kind::Incident, incident, due).await;
}

async fn a_replica_stops_following(world: &World, rows: &Rows<'_>) {
    let volume = world.volume_of("shop-db-1").await;
    let sound = world.wait_for_copy(volume.name(), "standing", "proven").await;
    assert_eq!((sound.text("/kind"), sound.text("/instance")), ("replica", "shop-db-1"));
    assert_eq!((sound.text("/node"), &sound["isCurrent"]), (&*world.node_of("shop-db-1").await, &json!(true)));

    rows.set("shop-db-0", 2).await;
    world.backup("shop", "of-the-stale", PHYSICAL).await;
    let stale = world.wait_for_copy(volume.name(), "standing", "stale").await;
    assert_eq!((stale.text("/note"), &stale["isCurrent"]), ("It fails its proof.", &json!(false)));
    let nightly = world.wait_for_copy("shop-nightly", "standing", "unknown").await;
    assert!(!nightly.text("/wholeUntil").is_empty() && nightly.text("/wholeUntil") < stale.text("/wholeUntil"));
    world.wait_for_copy("of-the-stale", "standing", "stale").await;
}

async fn a_rebuilt_replica_fails_its_proof_and_its_incident_is_deleted(world: &World, rows: &Rows<'_>) {
    world.delete_node_of("blog-db-1").await;
    rows.set_once_rebuilt("blog-db-1", 0).await;
    world.wait_for_phase(Kind::Incident, "blog-db-1.1", "Unverified").await;
    world.wait_for_copy(world.volume_of("blog-db-1").await.name(), "standing", "stale").await;
    world.delete(Kind::Incident, "blog-db-1.1").await;
    world.boot_for("blog", "blog-spare-2").await;
}

async fn a_kept_volume_stays_once_both_present_copies_are_lost(world: &World, rows: &Rows<'_>, daemon: &Replica) {
    let (old, node) = (world.volume_of("wiki-db-1").await, world.node_of("wiki-db-1").await);
    world.command(&["evacuate", &node]).await;
    rows.set_once_rebuilt("wiki-db-1", 1).await;
    world.expect_healed_once(daemon, "wiki-db-1").await;

    for instance in ["wiki-db-1", "wiki-db-0"] {
        world.delete_node_of(instance).await;
    }
    let why = world.kbheal().wait_for_hold("wiki-db-0.1", "NoHealthyPeer").await;
    assert!(why.contains(&format!("{} on node {node}", old.name())), "{why}");
    run_out_the_timer(world, "wiki-db-1.1").await;
    world.expect_kept(&old, "does not serve").await;
}

async fn a_former_primarys_volume_goes_if_its_successor_was_in_step(world: &World, rows: &Rows<'_>, daemon: &Replica) {
    let old = world.volume_of("mail-db-0").await;
    world.wait_for_copy(world.volume_of("mail-db-1").await.name(), "standing", "proven").await;
    world.delete_node_of("mail-db-0").await;
    rows.set_once_rebuilt("mail-db-0", 1).await;
    world.expect_healed_once(daemon, "mail-db-0").await;

    world.expect_kept(&old, "The primary has its rows. It is released at").await;
    run_out_the_timer(world, "mail-db-0.1").await;
    world.wait_until_gone(Kind::PersistentVolume, old.name()).await;
}

async fn nothing_is_refilled_from_the_stale_primary(world: &World, cluster: &str, lost: &Value) {
    let why = world.expect_held(&format!("{cluster}-db-0.1"), &["StalePrimary"]).await;
    assert!(why.contains(&format!("{cluster}-db-1 became the primary")), "{why}");
    assert_eq!(world.volume_of(&format!("{cluster}-db-0")).await.uid(), lost.uid());

    let ahead = world.wait_for_copy(lost.name(), "standing", "diverged").await;
    let table = world.command(&["copies", cluster]).await.stdout;
    let has_row = |cells: &[&str]| table.lines().any(|line| cells.iter().all(|cell| line.contains(cell)));
    assert!(has_row(&[lost.name(), "diverged", &ahead.text("/wholeUntil")[..19]]), "{table}");
    assert!(has_row(&["primary ", " stale ", "became the primary"]) && !has_row(&["wiki"]), "{table}");
}

async fn a_person_accepts_the_stale_primary(world: &World, rows: &Rows<'_>, daemon: &Replica) {
    world.refused(&["copies", "accept", "mail"], "mail has no primary that is known to be stale").await;
    world.refused(&["copies", "accept", "shop", "--as", "reader"], "patch copyaccounts").await;
    world.command(&["copies", "accept", "shop"]).await;
    daemon.wait_for_message("StalePrimaryEnded", "admin has accepted that shop-db-1").await;

    rows.set_once_rebuilt("shop-db-0", 1).await;
    assert_eq!(world.expect_healed_once(daemon, "shop-db-0").await.text(BACKUP), "shop-nightly");
    assert!(world.requests_for("blog-db-0").await.is_empty());
}

async fn a_tenant_cannot_release_the_kept_volume(world: &World, old: &Value) {
    const WHY: &str = "nothing showed that its successor had its rows";
    world.refused(&["copies", "release", old.name(), "-n", "default", "--as", "team"], "patch copyaccounts").await;
    let (team, order) = (world.api_as("team"), json!({"number": 9, "by": "team", "subject": old.uid()}));
    let refusal = team.patch(Kind::CopyAccount, "default.shop-db", json!({"spec": {"orders": [order]}})).await;
    assert_eq!(refusal.expect_err("a tenant is refused").downcast_ref::<Refusal>().map(|it| it.code), Some(403));

    run_out_the_timer(world, "shop-db-0.1").await;
    world.expect_kept(old, WHY).await;
    world.patch_status(Kind::Incident, "shop-db-0.1", json!({"releaseAt": null})).await;
    world.expect_kept(old, WHY).await;
    team.delete(Kind::Incident, "shop-db-0.1", json!({})).await.expect("a tenant may");
    world.expect_kept(old, WHY).await;
}

async fn a_person_releases_the_kept_volume(world: &World, daemon: &Replica, old: &Value) {
    daemon.wait_for_message("VolumeKept", &format!("kbheal copies release {}", old.name())).await;
    world.refused(&["copies", "release", old.name(), "--as", "reader"], "patch copyaccounts").await;
    world.refused(&["copies", "release", "shop-nighty"], "did you mean `shop-nightly`").await;
    world.refused(&["copies", "release", world.volume_of("shop-db-1").await.name()], "it is in use").await;

    world.command(&["copies", "release", old.name()]).await;
    world.wait_until_gone(Kind::PersistentVolume, old.name()).await;
    daemon.wait_for_message("VolumeReleased", &format!("admin has given up the rows that only {}", old.name())).await;
}
