//! `kbheal rebuild`

use kbheal_testbed::*;

use crate::{policy::Policy, world::*};

/// User `team` owns the namespace `default`, and beyond it may list only what belongs to no namespace or counts for all.
const TEAM_RIGHTS: &str = "
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: team},
 rules: [{apiGroups: ['*'], verbs: [list], resources: [nodes, persistentvolumes, storageclasses, csistoragecapacities,
                                                       componentdefinitions, backuprepos, actionsets, opsrequests, pods]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: team},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: team}, subjects: [{kind: User, name: team}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: team},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: User, name: team}]}
";

#[tokio::test]
async fn a_person_can_have_broken_instances_rebuilt_but_no_others() {
    let world = World::start().await;
    world.create_backed_up([ClusterSpec::new("shop"), ClusterSpec::new("blog").replicas(2)]).await;
    world.backup("blog", "blog-tainted", PHYSICAL).await;
    let daemon = world.run(&[Policy::node_gone(), Policy::recipe("from: [{source: Replica}]")]).await;
    for instance in ["blog-db-1", "shop-db-1", "shop-db-2"] {
        world.corrupt(instance, "a fault that no policy knows\n").await;
    }

    for (other, complaint) in [("shop-db-0", "is healthy"), ("shop-db-7", "no KubeBlocks instance shop-db-7")] {
        let refusal = world.kbheal().command(&["rebuild", "blog-db-1", other]).await;
        assert!(refusal.code == Some(1) && refusal.stderr.contains(complaint), "{refusal:?}");
        assert!(world.list(Kind::Incident).await.is_empty(), "a refused command must ask for nothing");
    }

    world.command(&["rebuild", "blog-db-1", "--backup", "blog-nightly"]).await;
    assert_eq!(world.expect_healed_once(&daemon, "blog-db-1").await.text(BACKUP), "blog-nightly");

    world.command(&["rebuild", "shop-db-1", "shop-db-2"]).await;
    for instance in ["shop-db-1", "shop-db-2"] {
        assert_eq!(world.expect_healed_once(&daemon, instance).await.pointer(BACKUP), None, "the recipe decides");
        world.wait_for_reclaim_policy(&world.volume_of(instance).await, "Delete").await;
        assert_eq!(daemon.story_of(instance), ["Detected", "RebuildRequested", "Healed"]);
        assert_eq!(daemon.wait_for_record(instance, "Detected").await["message"], "admin asked for a rebuild.");
    }
    assert_eq!(world.list(Kind::OpsRequest).await.len(), 3);
    assert_eq!(world.list(Kind::Restore).await.len(), 1);
}

#[tokio::test]
async fn a_team_can_ask_and_approve_in_its_own_namespace_on_a_kubernetes_that_does_not_name_it() {
    let world = World::start().await;
    world.apply_yaml(TEAM_RIGHTS).await;
    // Such a Kubernetes has no admission policies either.
    world.kubectl(&["delete", "validatingadmissionpolicybinding", "kbheal.kbheal.kbheal"]).await;
    world.create_backed_up([ClusterSpec::new("shop")]).await;
    let team = Policy::delegation("namespaces: [default], maxMode: Approve, allow: [force]");
    let daemon = world.run(&[Policy::node_gone(), team]).await;
    world.annotate(Kind::Cluster, "shop", "kbheal.io/paused", Some("true")).await;
    world.corrupt("shop-db-1", "a fault that no policy knows\n").await;
    let before_1_28 = world.proxy("team");
    let _unknown = before_1_28.inject(Match::any().path("/selfsubjectreviews"), Fault::Status(404));
    let as_team = ["--kubeconfig", before_1_28.kubeconfig().to_str().unwrap()];

    let asked = world.command(&[&["rebuild", "shop-db-1"], &as_team[..]].concat()).await;
    assert!(asked.stdout.contains("Paused: ") && asked.stderr.is_empty(), "{asked:?}");
    world.expect_held("shop-db-1.1", &["Paused"]).await;
    world.command(&[&["approve", "shop-db-1.1", "--override", "Paused"], &as_team[..]].concat()).await;

    world.expect_healed_once(&daemon, "shop-db-1").await;
    let approval = daemon.wait_for_record("shop-db-1", "Approved").await;
    assert_eq!(approval["message"], "an unnamed user approved, overriding Paused. The name is unverified.");
}
