//! The steps and the proof of a RabbitMQ node.

use std::fs;

use kbheal_model::incident::TaskKind;
use kbheal_testbed::*;

use crate::{
    PATIENCE,
    script::{Answer, Pod},
};

const DEFINITION: &str = "rabbitmq-1.0.2";
const INSTANCE: &str = "shop-rabbitmq-2";
const ON_LOOPBACK: &str =
    "-kernel inet_dist_use_interface {127,0,0,1} -start_epmd false -setcookie shop +S 1 +sbwt none";

struct Cluster(Servers, [Port; 3]);

impl Cluster {
    fn variables(&self, member: u8) -> [(&'static str, String); 7] {
        [
            ("HOME", self.0.dir().display().to_string()),
            ("LC_ALL", "C.UTF-8".into()),
            ("ERL_EPMD_ADDRESS", "127.0.0.1".into()),
            ("ERL_EPMD_PORT", self.0.port().to_string()),
            ("RABBITMQ_NODENAME", format!("shop-rabbitmq-{member}@localhost")),
            ("RABBITMQ_CTL_ERL_ARGS", ON_LOOPBACK.into()),
            ("RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS", ON_LOOPBACK.into()),
        ]
    }

    /// On an empty volume. Streams replicate to the host's name, so each node has one that leads to loopback.
    async fn start(&self, member: u8, seed: u8) -> Server {
        let (data, address) = (self.0.data(member), self.0.address(member));
        let _ = fs::remove_dir_all(&data);
        fs::create_dir(&data).expect("a folder");
        let settings = format!(
            "listeners.tcp.1 = {address}:5672\nmanagement.tcp.ip = {address}\nloopback_users = none\n\
             cluster_formation.classic_config.nodes.1 = shop-rabbitmq-{seed}@localhost\n"
        );
        fs::write(data.join("rabbitmq.conf"), settings).expect("a file");
        fs::write(data.join("plugins"), "[rabbitmq_management].").expect("a file");
        let variables = self.variables(member).map(|(name, value)| format!("{name}='{value}'")).join(" ");
        let line = format!(
            "cd data-{member}; export {variables} RABBITMQ_DIST_PORT={} RABBITMQ_CONFIG_FILE=$PWD/rabbitmq.conf \
               RABBITMQ_ENABLED_PLUGINS_FILE=$PWD/plugins RABBITMQ_MNESIA_BASE=$PWD RABBITMQ_LOGS=- RABBITMQ_LOG_BASE=$PWD
             exec unshare --map-root-user --uts sh -c 'hostname localhost; exec rabbitmq-server'",
            self.1[usize::from(member)].number
        );
        let server = self.0.start(&format!("rabbitmq-{member}"), &line);
        self.ask(member, "GET", "whoami", "").await;
        server
    }

    async fn ask(&self, member: u8, method: &str, path: &str, body: &str) -> String {
        let url = format!("http://{}:15672/api/{path}", self.0.address(member));
        let line = r#"curl -sS --fail -u guest:guest -X "$1" -d "$2" "$3""#;
        eventually(&url, PATIENCE, async || self.0.run(line, &[method, body, &url]).map_err(anyhow::Error::msg)).await
    }

    /// The queue is named after its kind.
    async fn fill(&self, member: u8, kind: &str) {
        let queue = format!(r#"{{"durable": true, "arguments": {{"x-queue-type": "{kind}"}}}}"#);
        self.ask(member, "PUT", &format!("queues/%2f/{kind}"), &queue).await;
        let row = format!(
            r#"{{"routing_key": "{kind}", "payload": "row", "payload_encoding": "string", "properties": {{}}}}"#
        );
        assert!(self.ask(member, "POST", "exchanges/%2f/amq.default/publish", &row).await.contains("true"));
    }

    /// The management API answers from statistics, which are some seconds behind.
    async fn expect_members(&self, count: usize) {
        for kind in ["quorum", "stream"] {
            eventually(&format!("the {kind} queue has {count} members"), PATIENCE, async || {
                let queue = self.ask(0, "GET", &format!("queues/%2f/{kind}"), "").await;
                serde_json::from_str::<serde_json::Value>(&queue).expect("JSON").items("/members").len() == count
            })
            .await;
        }
    }
}

#[tokio::test]
async fn a_lost_node_is_forgotten_and_gets_its_replicas_back_and_a_sound_one_is_left_alone() {
    let cluster = Cluster(Servers::of(Database::Rabbitmq), [(); 3].map(|()| Port::reserve().unwrap()));
    let _mapper = cluster.0.start("epmd", &format!("exec epmd -address 127.0.0.1 -port {}", cluster.0.port()));
    let _peer = cluster.start(0, 0).await;
    let (other, node) = tokio::join!(cluster.start(1, 0), cluster.start(2, 0));
    let pod = Pod::new(&cluster.0, DEFINITION, &["shop-rabbitmq"; 3]);
    let pod = cluster.variables(0).into_iter().fold(pod, |pod, (name, value)| pod.with(name, value));
    let [check, forget, join] =
        [TaskKind::Check, TaskKind::Before, TaskKind::After].map(|it| pod.taking(DEFINITION, it));
    for (member, kind) in [(0, "quorum"), (0, "stream"), (1, "classic")] {
        cluster.fill(member, kind).await;
    }
    assert_eq!((forget.prove(INSTANCE), join.prove(INSTANCE)), (Answer::No, Answer::Yes));
    assert_eq!(check.prove("shop-rabbitmq-1"), Answer::No, "it has a classic queue");

    drop(node);
    assert_eq!((check.prove(INSTANCE), pod.prove(INSTANCE)), (Answer::Yes, Answer::Untaken));
    assert_eq!([forget.prove(INSTANCE), forget.prove(INSTANCE)], [Answer::Yes, Answer::Yes]);
    cluster.expect_members(2).await;
    assert_eq!(join.with_primary(INSTANCE).prove("shop-rabbitmq-1"), Answer::No, "the peer is down");

    let _alone = cluster.start(2, 2).await;
    cluster.fill(2, "classic").await;
    assert_eq!((join.prove(INSTANCE), pod.prove(INSTANCE)), (Answer::No, Answer::No), "it has taken a message");
    let purge =
        "ERL_EPMD_PORT=$1 RABBITMQ_CTL_ERL_ARGS=$2 rabbitmqctl -n shop-rabbitmq-2@localhost purge_queue classic";
    cluster.0.run(purge, &[&cluster.0.port().to_string(), ON_LOOPBACK]).unwrap();
    eventually("it joins", PATIENCE, async || join.prove(INSTANCE) == Answer::Yes).await;
    eventually("it passes", PATIENCE, async || pod.prove(INSTANCE) == Answer::Yes).await;
    cluster.expect_members(3).await;

    drop(other);
    assert_eq!(check.prove("shop-rabbitmq-1"), Answer::No, "its classic queue is down");
    assert_eq!(check.prove(INSTANCE), Answer::No, "one member of three is no majority");
    let one = r#"{"count": 1, "ackmode": "ack_requeue_false", "encoding": "auto"}"#;
    assert!(cluster.ask(2, "POST", "queues/%2f/quorum/get", one).await.contains(r#""payload":"row""#));
}
