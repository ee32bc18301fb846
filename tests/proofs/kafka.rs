//! The check and the proof of a Kafka broker, in a cluster with logins.

use std::fs;

use kbheal_model::incident::TaskKind;
use kbheal_testbed::*;

use crate::{
    PATIENCE,
    script::{Answer, Pod, SECRET},
};

const DEFINITION: &str = "kafka-broker-1.0.2";
const INSTANCE: &str = "shop-broker-1";
const JAVA: &str = r#"java -Xmx300m -XX:-UsePerfData -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -cp "$(dirname "$(command -v java)")/../libs/*""#;
const LOGIN: &str = "org.apache.kafka.common.security.plain.PlainLoginModule required";

struct Cluster(Servers);

impl Cluster {
    /// The member 0 is the controller too. Each keeps what is in its folder.
    fn start(&self, member: u8) -> Server {
        let (address, port, controller) = (self.0.address(member), self.0.port(), self.0.address(0));
        let (roles, voting) = match member {
            0 => ("broker,controller", format!(",CONTROLLER://{address}:9093")),
            _ => ("broker", String::new()),
        };
        let settings = format!(
            "node.id=10{member}\nprocess.roles={roles}\nlog.dirs=data-{member}\ncontroller.quorum.voters=100@{controller}:9093\n\
             listeners=INTERNAL://{address}:{port}{voting}\ncontroller.listener.names=CONTROLLER\n\
             inter.broker.listener.name=INTERNAL\nlistener.security.protocol.map=INTERNAL:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT\n\
             sasl.enabled.mechanisms=PLAIN\nsasl.mechanism.inter.broker.protocol=PLAIN\n\
             listener.name.internal.plain.sasl.jaas.config={LOGIN} username=admin password=\"{SECRET}\" user_admin=\"{SECRET}\";\n\
             log.cleaner.enable=false"
        );
        fs::write(self.0.dir().join(format!("{member}.properties")), settings).expect("a file");
        let format = format!("kafka.tools.StorageTool format -g -c {member}.properties -t MkU3OEVBNTcwNTJENDM2Qk");
        self.0
            .start(&format!("kafka-{member}"), &format!("{JAVA} {format}; exec {JAVA} kafka.Kafka {member}.properties"))
    }

    async fn topics(&self, arguments: &str) {
        let server = format!("--bootstrap-server {}:{} --command-config client", self.0.address(0), self.0.port());
        let line = format!("{JAVA} org.apache.kafka.tools.TopicCommand {server} {arguments}");
        eventually(arguments, PATIENCE, async || self.0.run(&line, &[]).map_err(anyhow::Error::msg)).await;
    }
}

#[tokio::test]
async fn a_broker_may_go_only_while_others_have_its_partitions_and_passes_only_once_it_is_in_step() {
    let cluster = Cluster(Servers::of(Database::Kafka));
    let login = format!("sasl.jaas.config={LOGIN} username=admin password=\"{SECRET}\";");
    fs::write(
        cluster.0.dir().join("client"),
        format!("security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n{login}"),
    )
    .unwrap();
    let (_peer, broker) = (cluster.start(0), cluster.start(1));
    let tools = repository_file("tests/lab/files/engines/kafka/usr/bin");
    let pod = Pod::new(&cluster.0, DEFINITION, &["shop-broker"; 2])
        .with("PATH", format!("{}:{}", tools.display(), cluster.0.search_path()))
        .with("KAFKA_PREFIX", cluster.0.prefix.display())
        .with("KAFKA_CFG_LISTENERS", format!("INTERNAL://:{},CLIENT://:1", cluster.0.port()))
        .with("KAFKA_LOG_DIR", "data-0")
        .with("KB_KAFKA_ENABLE_SASL", true)
        .with("KAFKA_ADMIN_USER", "admin")
        .with("KAFKA_ADMIN_PASSWORD", SECRET);
    let check = pod.taking(DEFINITION, TaskKind::Check);
    cluster.topics("--create --if-not-exists --topic shared --partitions 2 --replication-factor 2").await;
    cluster.topics("--create --topic elsewhere --replica-assignment 100").await;
    eventually("a sound broker may go", PATIENCE, async || check.prove(INSTANCE) == Answer::Yes).await;
    let anonymous = check.with("KB_KAFKA_ENABLE_SASL", false).with("KAFKA_CFG_AUTHORIZER_CLASS_NAME", "Standard");
    assert_eq!(anonymous.prove(INSTANCE), Answer::Untaken);

    cluster.topics("--create --topic single --replica-assignment 101").await;
    let copies = check.starting_at("copies");
    assert_eq!(copies.prove(INSTANCE), Answer::No, "it has the only copy");
    drop(broker);
    assert_eq!(copies.prove(INSTANCE), Answer::No, "the only copy is down");
    cluster.topics("--delete --topic single").await;
    eventually("a lost broker may go", PATIENCE, async || copies.prove(INSTANCE) == Answer::Yes).await;
    assert_eq!(pod.prove(INSTANCE), Answer::Untaken);
    assert_eq!(pod.starting_at("replication").prove(INSTANCE), Answer::No, "it is not in step");

    fs::remove_dir_all(cluster.0.data(1)).unwrap();
    let _blank = cluster.start(1);
    eventually("it passes", PATIENCE, async || pod.prove(INSTANCE) == Answer::Yes).await;
    assert!(cluster.0.data(1).join("shared-1").exists());
}
