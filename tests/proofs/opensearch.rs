//! The check and the proof of an OpenSearch node.

use std::fs;

use kbheal_model::incident::TaskKind;
use kbheal_testbed::*;

use crate::{
    PATIENCE,
    script::{Answer, Pod},
};

const DEFINITION: &str = "opensearch-core-1.0.2";
const INSTANCE: &str = "shop-search-1";

struct Cluster(Servers);

impl Cluster {
    /// On an empty volume, with no modules but the one that serves HTTP. Only `manager` may be elected.
    async fn start(&self, member: u8, manager: u8) -> Server {
        let _ = fs::remove_dir_all(self.0.data(member));
        let (prefix, address, port) = (self.0.prefix.display(), self.0.address(member), self.0.port());
        let roles = if member == manager { "data,cluster_manager" } else { "data" };
        let line = format!(
            "mkdir data-{member}; cd data-{member}; mkdir plugins logs modules; from={prefix}/libexec/opensearch
             cp -r $from/bin $from/config .; ln -s $from/lib .; cp -r $from/modules/transport-netty4 modules
             export OPENSEARCH_JAVA_HOME={prefix}/lib/jvm _JAVA_OPTIONS=-XX:-UsePerfData OPENSEARCH_TMPDIR=$PWD
             export OPENSEARCH_JAVA_OPTS='-Xms256m -Xmx256m -XX:TieredStopAtLevel=1'
             exec bin/opensearch -Enode.name=shop-search-{member} -Enode.roles={roles} -Enetwork.host={address} \
               -Ehttp.port={port} -Etransport.port=9300 -Ediscovery.seed_hosts={} \
               -Ecluster.initial_cluster_manager_nodes=shop-search-{manager} \
               -Ecluster.routing.allocation.disk.threshold_enabled=false",
            self.0.address(manager)
        );
        let server = self.0.start(&format!("opensearch-{member}"), &line);
        self.ask(member, "GET", "_cluster/health", "").await;
        server
    }

    async fn ask(&self, member: u8, method: &str, path: &str, body: &str) -> String {
        let url = format!("http://{}:{}/{path}", self.0.address(member), self.0.port());
        let line = r#"curl -sS --fail -X "$1" -H Content-Type:application/json -d "$2" "$3""#;
        eventually(&url, PATIENCE, async || self.0.run(line, &[method, body, &url]).map_err(anyhow::Error::msg)).await
    }
}

#[tokio::test]
async fn a_node_may_go_only_while_others_have_its_shards_and_passes_only_once_every_shard_has_its_copies() {
    let cluster = Cluster(Servers::of(Database::Opensearch));
    let (_peer, node) = tokio::join!(cluster.start(0, 0), cluster.start(1, 0));
    let pod = Pod::new(&cluster.0, DEFINITION, &["shop-search"; 2]);
    let check = pod.taking(DEFINITION, TaskKind::Check);
    cluster.ask(0, "PUT", "shared", r#"{"settings": {"unassigned.node_left.delayed_timeout": 0}}"#).await;
    cluster.ask(0, "PUT", "shared/_doc/1?refresh=true", "{}").await;
    assert_eq!((pod.prove(INSTANCE), check.prove(INSTANCE)), (Answer::Yes, Answer::Yes));

    let only_there =
        r#"{"settings": {"hidden": true, "number_of_replicas": 0, "routing.allocation.require._name": "*-1"}}"#;
    cluster.ask(0, "PUT", ".single", only_there).await;
    assert_eq!(check.prove(INSTANCE), Answer::No, "it has the only copy of a hidden index");
    drop(node);
    cluster.ask(0, "GET", "_cluster/health?wait_for_nodes=1", "").await;
    assert_eq!(check.prove(INSTANCE), Answer::No, "the only copy is down");
    cluster.ask(0, "DELETE", ".single", "").await;
    assert_eq!((check.prove(INSTANCE), pod.prove(INSTANCE)), (Answer::Yes, Answer::Untaken));

    let alone = cluster.start(1, 1).await;
    assert_eq!(pod.prove(INSTANCE), Answer::No, "it is green, in a cluster of its own");
    drop(alone);
    let allocate = |which| format!(r#"{{"persistent": {{"cluster.routing.allocation.enable": "{which}"}}}}"#);
    cluster.ask(0, "PUT", "_cluster/settings", &allocate("none")).await;
    let _blank = cluster.start(1, 0).await;
    assert_eq!(pod.prove(INSTANCE), Answer::No, "it has joined, and has no shard yet");
    cluster.ask(0, "PUT", "_cluster/settings", &allocate("all")).await;
    eventually("it passes", PATIENCE, async || pod.prove(INSTANCE) == Answer::Yes).await;
    cluster.ask(1, "GET", "shared/_doc/1?preference=_only_local", "").await;
}
