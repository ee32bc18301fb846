//! A loss with no free node, under a stand-in for an autoscaler and under the real ones.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use kbheal_testbed::*;
use serde_json::{Value, json};

use crate::{KBHEAL, policy::Policy, world::*};

const SPARE: &str = "kbheal-spare";

async fn placeholders(world: &World) -> Vec<Value> {
    let mut pods = world.list(Kind::Pod).await;
    pods.retain(|pod| pod.namespace() == SPARE);
    pods
}

fn limits() -> Policy {
    Policy::stock("limits").with(&format!("spareNodes: {{namespace: {SPARE}, max: 4}}"))
}

/// Each node has a replica, and the replicas repel each other.
async fn lose_a_node(world: &World) -> Replica {
    world.create_backed_up([ClusterSpec::new("shop").storage(Storage::TopoLvm)]).await;
    let daemon = world.run(&[Policy::node_gone(), limits()]).await;
    world.set_jobs(JobKind::Restore, JobOutcome::Hold);
    world.delete_node_of("shop-db-1").await;
    daemon
}

/// Returns the target, once nothing but the instance's room is held there.
async fn wait_for_the_reservation(world: &World) -> String {
    let target = world.wait_for_restore().await.text(TARGET).to_owned();
    eventually("one placeholder holds the room", PATIENCE, async || {
        let pods = placeholders(world).await;
        let [pod] = &pods[..] else { return Err(format!("{pods:?}")) };
        let nodes = world.list(Kind::Node).await;
        let node = nodes.iter().find(|node| node.name() == pod.text("/spec/nodeName"));
        let is_there = node.is_some_and(|node| node.label("kubernetes.io/hostname") == target);
        match is_there && pod.label("kbheal.io/placeholder") == "reserve" {
            true => Ok(pod.text("/spec/nodeName").to_owned()),
            false => Err(pod.to_string()),
        }
    })
    .await
}

async fn finish(world: &World, daemon: &Replica) {
    world.set_jobs(JobKind::Restore, JobOutcome::Succeed);
    world.expect_healed_once(daemon, "shop-db-1").await;
    eventually("no placeholder is left", PATIENCE, async || placeholders(world).await.is_empty()).await;
}

#[tokio::test]
async fn a_placeholder_draws_a_node_outlives_the_daemon_and_goes_at_the_end() {
    let world = World::on(Bed::builder().nodes(3).with_deployments()).await;
    let mut daemon = lose_a_node(&world).await;
    let asking = eventually("a placeholder waits", PATIENCE, async || {
        placeholders(&world).await.pop().filter(|pod| pod.condition("PodScheduled").is_some())
    })
    .await;
    assert_eq!((asking.text("/spec/nodeName"), &asking["spec"]["priority"]), ("", &json!(-10)));
    assert_eq!(
        asking["spec"]["containers"][0]["resources"]["requests"],
        json!({"cpu": "500m", "memory": (512u64 << 20).to_string()})
    );
    let policies = world.kbheal().policy_dir();
    let doctor = world.kbheal().command(&["doctor", "--policies", &policies.to_string_lossy()]).await;
    assert!(doctor.stdout.contains("placeholders are admitted"), "{doctor:?}");

    let kbheal = world.api_as(&Kbheal::user());
    let mut thief = json!({"metadata": {"namespace": SPARE, "name": "thief", "labels": asking["metadata"]["labels"]}, "spec": asking["spec"]});
    thief["spec"]["volumes"] = json!([{"name": "loot", "secret": {"secretName": "any"}}]);
    let refusal = format!("{:#}", kbheal.create(Kind::Pod, thief).await.unwrap_err());
    assert!(refusal.contains("no volumes"), "{refusal}");

    daemon.kill().await;
    let daemon = world.run_again().await;
    tokio::select! {
        _ = world.autoscale(secs(1)) => {}
        () = async {
            assert_eq!(wait_for_the_reservation(&world).await, "added-0");
            finish(&world, &daemon).await;
        } => {}
    }
    assert_eq!(world.list(Kind::Node).await.len(), 3);
}

/// The autoscaler shows that it is at work by removing a node that a tenant has drawn during the restore, and left.
async fn heal_and_keep_the_node(world: &World) {
    let story = async {
        let daemon = lose_a_node(world).await;
        let target = wait_for_the_reservation(world).await;
        let any = json!([{"topologyKey": "kubernetes.io/hostname", "namespaceSelector": {}, "labelSelector": {}}]);
        let spec = json!({
            "containers": [{"name": "app", "image": "app", "resources": {"requests": {"cpu": "100m"}}}],
            "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": any}},
        });
        world.create(Kind::Pod, json!({"metadata": {"name": "tenant"}, "spec": spec})).await;
        world.wait_for(Kind::Pod, "tenant", "runs", Object::is_ready).await;
        let drawn = world.node_of("tenant").await;
        world.purge(Kind::Pod, "tenant").await;
        world.wait_until_gone(Kind::Node, &drawn).await;
        stays("the target is left alone", secs(40), async || {
            let node = world.get(Kind::Node, &target).await;
            !node.is_terminating() && node.items("/spec/taints").is_empty()
        })
        .await;
        finish(world, &daemon).await;
    };
    tokio::select! {
        _ = world.adopt_nodes() => {}
        () = story => {}
    }
}

fn named_by(variable: &str) -> PathBuf {
    env::var_os(variable).unwrap_or_else(|| panic!("set {variable}; see docs/design/contributing.md")).into()
}

#[tokio::test]
#[ignore = "needs CLUSTER_AUTOSCALER, the program with its kwok provider"]
async fn the_real_cluster_autoscaler_adds_a_node_and_leaves_it_to_the_restore() {
    let (program, world) = (named_by("CLUSTER_AUTOSCALER"), World::with_nodes(3).await);
    let config = json!({
        "apiVersion": "v1alpha1", "readNodesFrom": "configmap", "configmap": {"name": "kwok-provider-templates"},
        "nodegroups": {"fromNodeLabelKey": "pool"}, "nodes": {"skipTaint": true},
    });
    let size = json!({"cpu": "8", "memory": "32Gi", "pods": "110"});
    let template = json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": "template", "labels": {"pool": "databases"}, "annotations": {"kwok.x-k8s.io/node": "fake"}},
        "status": {"capacity": size, "allocatable": size, "conditions": [{"type": "Ready", "status": "True"}]},
    });
    let templates = json!({"apiVersion": "v1", "kind": "List", "items": [template]});
    for (key, text) in [("config", config), ("templates", templates)] {
        let map = json!({"metadata": {"name": format!("kwok-provider-{key}")}, "data": {key: text.to_string()}});
        world.create(Kind::ConfigMap, map).await;
    }
    let flags = "--cloud-provider=kwok --address=127.0.0.1:0 --leader-elect=false --scan-interval=2s \
        --scale-down-unneeded-time=5s --scale-down-delay-after-add=5s --unremovable-node-recheck-timeout=5s";
    let command = world.daemon(program).env("KWOK_PROVIDER_MODE", "local").env("POD_NAMESPACE", "default");
    let _autoscaler = command.args(flags.split_whitespace()).arg("--kubeconfig").arg(world.kubeconfig()).start();
    heal_and_keep_the_node(&world).await;
}

/// Beside three machines that it does not manage.
async fn start_karpenter() -> (World, Daemon) {
    let interfaces = fs::read_to_string("/proc/net/dev").expect("Linux lists its interfaces");
    let is_apart = interfaces.lines().skip(2).all(|line| line.trim().starts_with("lo:"));
    assert!(
        is_apart,
        "Karpenter listens on every interface, so run this in a network namespace; see docs/design/contributing.md"
    );
    let (source, world) = (named_by("KARPENTER"), World::with_nodes(3).await);
    for folder in ["pkg/apis/crds", "kwok/apis/crds"] {
        world.kubectl(&["create", "--filename", &source.join(folder).to_string_lossy()]).await;
    }
    world.kubectl(&["wait", "--for=condition=Established", "crd", "--all"]).await;
    let pool = "---
        {apiVersion: karpenter.kwok.sh/v1alpha1, kind: KWOKNodeClass, metadata: {name: any}}
        ---
        {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: databases}, spec: {
          disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 0s, budgets: [{nodes: 100%}]},
          template: {spec: {nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: any},
            requirements: [{key: kubernetes.io/os, operator: In, values: [linux]}]}}}}";
    let file = world.dir().join("pool.yaml");
    fs::write(&file, pool.replace("\n        ", "\n")).expect("the bed's folder is writable");
    world.kubectl(&["create", "--filename", &file.to_string_lossy()]).await;
    let karpenter = world.daemon(source.join("bin/karpenter")).arg("--disable-leader-election").start();
    (world, karpenter)
}

#[tokio::test]
#[ignore = "needs KARPENTER, its repository with the kwok program as bin/karpenter, and a network namespace"]
async fn the_real_karpenter_adds_a_node_and_leaves_it_to_the_restore() {
    let (world, _karpenter) = start_karpenter().await;
    heal_and_keep_the_node(&world).await;
    let doctor = world.kbheal().command(&["doctor"]).await;
    assert!(doctor.stdout.contains("Karpenter leaves no spare node"), "{doctor:?}");
}

/// Each change makes the pool's nodes drift, and binds only the nodes that come after it.
async fn expire_nodes_after(world: &World, lifetime: &str) {
    let patch = json!({"spec": {"template": {"spec": {"expireAfter": lifetime}}}}).to_string();
    world.kubectl(&["patch", "nodepool", "databases", "--type=merge", "--patch", &patch]).await;
}

#[tokio::test]
#[ignore = "needs KARPENTER, a network namespace and jq"]
async fn the_manual_retires_a_node_of_the_real_karpenter_that_has_drifted_and_one_that_expires() {
    let page = repository_text("docs/tasks/autoscalers.md");
    let block_with = |words| fenced_blocks(&page).into_iter().find(|(_, code)| code.contains(words)).unwrap().1;
    let (world, _karpenter) = start_karpenter().await;
    let story = async {
        let protected = json!({"annotations": {"karpenter.sh/do-not-disrupt": "true"}});
        world.create_backed_up([ClusterSpec::new("shop").component_patch(protected)]).await;
        let expiry = Policy(block_with("node-expired").into()).replace("for: 5m", "for: 2s");
        let recipe = Policy::recipe("from: [{source: LatestFullBackup}]");
        let daemon = world.run(&[Policy::node_gone(), expiry, recipe, limits()]).await;
        world.delete_node_of("shop-db-2").await;
        world.expect_healed_once(&daemon, "shop-db-2").await;
        let drifted = world.node_of("shop-db-2").await;

        expire_nodes_after(&world, "2m").await;
        world.kubectl(&["wait", "--for=condition=Drifted", "--timeout=2m", "nodeclaims", "--all"]).await;
        stays("the database keeps its node", secs(40), async || {
            world.get(Kind::Node, &drifted).await.items("/spec/taints").is_empty()
        })
        .await;
        let (kubectl, inherited) = (Program::Kubectl.path(), env::var_os("PATH").unwrap_or_default());
        let programs = [&kubectl, Path::new(KBHEAL)].map(|program| program.parent().unwrap().to_owned());
        let path = env::join_paths(programs.into_iter().chain(env::split_paths(&inherited))).unwrap();
        let shell = world.daemon("sh").env("PATH", path).env("KUBECACHEDIR", world.dir().join("kube-cache"));
        let outcome = shell.args(["-ec", block_with("retire=yes")]).start().outcome().await;
        assert_eq!(outcome.code, Some(0), "{outcome:?}");
        world.expect_healed(&daemon, "shop-db-2.2").await;
        let expiring = world.node_of("shop-db-2").await;
        expire_nodes_after(&world, "Never").await;
        world.wait_until_gone(Kind::Node, &drifted).await;

        world.wait_for(Kind::Node, &expiring, "has expired", Object::is_terminating).await;
        world.expect_healed(&daemon, "shop-db-2.3").await;
        assert_eq!(world.get(Kind::Incident, "shop-db-2.3").await.text("/status/policy"), "node-expired");
        world.wait_until_gone(Kind::Node, &expiring).await;
    };
    tokio::select! {
        _ = world.adopt_nodes() => {}
        () = story => {}
    }
}
