//! The steps and the proof of Redis Sentinel.

use std::{fs, net::TcpStream};

use kbheal_model::incident::TaskKind;
use kbheal_testbed::*;

use crate::{
    PATIENCE,
    script::{Answer, Pod, SECRET},
};

const DEFINITION: &str = "redis-sentinel-7-1.0.2";
const INSTANCE: &str = "shop-sentinel-2";
/// Sentinels are the members 0 to 2.
const PRIMARY: u8 = 3;
const REPLICA: u8 = 4;

struct Group(Servers);

impl Group {
    /// On an empty volume.
    async fn start(&self, member: u8, settings: &str, flags: &str) -> Server {
        let (address, port) = (self.0.address(member), self.0.port());
        let common = format!("bind {address}\nbind-source-addr {address}\nport {port}\nrequirepass '{SECRET}'\n");
        fs::write(self.0.dir().join(format!("{member}.conf")), common + settings).expect("a file");
        let server = self.0.start(&format!("redis-{member}"), &format!("exec redis-server {member}.conf {flags}"));
        self.wait_for(member, "PING", "PONG").await;
        server
    }

    fn ask(&self, member: u8, command: &str) -> String {
        let (address, port) = (self.0.address(member), self.0.port());
        let line = format!("REDISCLI_AUTH='{SECRET}' redis-cli -h {address} -p {port} {command}");
        self.0.run(&line, &[]).unwrap_or_else(|complaint| complaint)
    }

    async fn wait_for(&self, member: u8, command: &str, wanted: &str) {
        eventually(&format!("{command} on {member} has {wanted}"), PATIENCE, async || {
            self.ask(member, command).contains(wanted)
        })
        .await;
    }
}

#[tokio::test]
async fn a_blank_sentinel_passes_only_once_it_has_joined_and_its_vote_then_counts() {
    let group = Group(Servers::of(Database::Redis));
    let primary_address = format!("{} {}", group.0.address(PRIMARY), group.0.port());
    let primary = group.start(PRIMARY, "repl-diskless-sync-delay 0", "").await;
    let _replica = group.start(REPLICA, &format!("replicaof {primary_address}\nmasterauth '{SECRET}'"), "").await;
    group.wait_for(REPLICA, "INFO replication", "master_link_status:up").await;
    let pod = Pod::new(&group.0, DEFINITION, &["shop-sentinel"; 3])
        .with("SENTINEL_PASSWORD", SECRET)
        .with("SENTINEL_SERVICE_PORT", group.0.port());
    let (check, join) = (pod.taking(DEFINITION, TaskKind::Check), pod.taking(DEFINITION, TaskKind::After));
    let watching = format!(
        "sentinel monitor shop {primary_address} 2\nsentinel auth-pass shop '{SECRET}'\n\
         sentinel down-after-milliseconds shop 3000\nsentinel failover-timeout shop 5000\n"
    );
    let blank = group.start(0, "", "--sentinel").await;
    assert_eq!(check.prove(INSTANCE), Answer::No, "the peer watches nothing");
    drop(blank);
    assert!(TcpStream::connect((group.0.address(0), group.0.port())).is_err(), "its port is free at once");
    let mut sentinels = vec![];
    for member in 0..3 {
        sentinels.push(group.start(member, &watching, "--sentinel").await);
    }
    eventually("a sound one passes", PATIENCE, async || pod.prove(INSTANCE) == Answer::Yes).await;
    let own_settings = || fs::read_to_string(group.0.dir().join("2.conf")).unwrap();
    group.ask(2, "SENTINEL SET shop rename-command SLOWLOG unused");
    assert!(join.prove(INSTANCE) == Answer::Yes && own_settings().contains("rename-command"), "it is left alone");
    // Where the primary needs no password, a try that was cut short leaves only default settings.
    group.ask(2, "SENTINEL SET shop failover-timeout 180000");
    assert!(join.prove(INSTANCE) == Answer::Yes && own_settings().contains("failover-timeout shop 5000"));
    assert!(own_settings().contains("down-after-milliseconds shop 3000"));

    sentinels.pop();
    assert_eq!((check.prove(INSTANCE), pod.prove(INSTANCE)), (Answer::Yes, Answer::Untaken));
    sentinels.push(group.start(2, "", "--sentinel").await);
    assert_eq!(join.with("HOSTNAME", "shop-sentinel-1").prove(INSTANCE), Answer::Yes);
    assert_eq!(pod.prove(INSTANCE), Answer::No, "only the peer's pod acts");
    // As a try that was cut short leaves it: with no password for the primary, but greeted by the others.
    group.ask(2, &format!("SENTINEL MONITOR shop {primary_address} 2"));
    group.ask(2, "SENTINEL SET shop down-after-milliseconds 3000 failover-timeout 5000");
    group.wait_for(2, "SENTINEL MASTER shop", "num-other-sentinels\n2").await;
    assert_eq!(pod.prove(INSTANCE), Answer::No);
    assert_eq!(join.prove(INSTANCE), Answer::Yes);
    eventually("it passes", PATIENCE, async || pod.prove(INSTANCE) == Answer::Yes).await;
    assert!(own_settings().contains("down-after-milliseconds shop 3000"));

    drop((sentinels.remove(1), primary));
    group.wait_for(REPLICA, "ROLE", "master").await;
}
