//! Redis, with TLS and as a cluster.

use kbheal_testbed::*;

use crate::{
    PATIENCE,
    script::{Answer, Pod, SECRET, TRIAL},
};

struct Redis {
    servers: Servers,
    tls: bool,
}

impl Redis {
    fn new(tls: bool) -> Self {
        let servers = Servers::of(Database::Redis);
        let certify = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=redis -keyout tls.key -out tls.crt";
        servers.run(certify, &[]).expect("a certificate");
        Self { servers, tls }
    }

    async fn start(&self, member: u8, options: &str) -> Server {
        let (address, port) = (self.servers.address(member), self.servers.port());
        let listen = match self.tls {
            true => format!(
                "--port 0 --tls-port {port} --tls-cert-file ../tls.crt --tls-key-file ../tls.key \
                 --tls-ca-cert-file ../tls.crt --tls-auth-clients no --tls-replication yes"
            ),
            false => format!("--port {port}"),
        };
        let line = format!(
            "mkdir -p data-{member}; cd data-{member}; exec redis-server --bind {address} {listen} \
             --requirepass '{SECRET}' --masterauth '{SECRET}' --repl-diskless-sync-delay 0 {options}"
        );
        let server = self.servers.start(&format!("redis-{member}"), &line);
        self.wait_for(member, "PING", "PONG").await;
        server
    }

    fn ask(&self, member: u8, command: &str) -> String {
        let (address, port) = (self.servers.address(member), self.servers.port());
        let tls = if self.tls { "--tls --insecure" } else { "" };
        let line = format!("REDISCLI_AUTH='{SECRET}' redis-cli -h {address} -p {port} {tls} {command}");
        self.servers.run(&line, &[]).unwrap_or_else(|complaint| complaint)
    }

    async fn wait_for(&self, member: u8, command: &str, wanted: &str) {
        eventually(&format!("{command} on {member} has {wanted}"), PATIENCE, async || {
            let reply = self.ask(member, command);
            if reply.contains(wanted) { Ok(()) } else { Err(reply) }
        })
        .await;
    }

    fn pod<'a>(&'a self, definition: &str, members: &[&'a str]) -> Pod<'a> {
        Pod::new(&self.servers, definition, members)
            .with("REDIS_DEFAULT_PASSWORD", SECRET)
            .with("TLS_ENABLED", self.tls)
    }
}

#[tokio::test]
async fn a_replica_passes_only_once_it_has_the_primarys_keys() {
    let redis = Redis::new(true);
    let pod = redis.pod("redis-7-1.0.2", &["shop-redis"; 2]);
    let _primary = redis.start(0, "").await;
    assert_eq!(redis.ask(0, "MSET old 1"), "OK");
    assert_eq!(redis.ask(0, "SAVE"), "OK");
    redis.servers.run("cp -r data-0 data-1", &[]).unwrap();
    assert_eq!(redis.ask(0, "MSET new 2"), "OK");
    assert_eq!(pod.prove("shop-redis-1"), Answer::Untaken, "nothing listens yet");

    let _restored = redis.start(1, "--masterauth outdated").await;
    assert_eq!(pod.prove("shop-redis-1"), Answer::No, "it came up as a second primary");
    redis.ask(1, &format!("REPLICAOF {} {}", redis.servers.address(0), redis.servers.port()));
    eventually("the primary refuses it", PATIENCE, async || redis.servers.log("redis-1").contains("Unable to AUTH"))
        .await;
    assert_eq!(redis.ask(1, "MGET old new"), "1");
    assert_eq!(pod.prove("shop-redis-1"), Answer::No);

    redis.ask(1, &format!("CONFIG SET masterauth '{SECRET}'"));
    eventually("it passes", PATIENCE, async || pod.prove("shop-redis-1") == Answer::Yes).await;
    assert_eq!(redis.ask(1, "MGET old new"), "1\n2");

    assert_eq!(pod.with("REDIS_DEFAULT_PASSWORD", "s3cret but wrong").prove("shop-redis-1"), Answer::Untaken);
    let valkey = pod.with("REDIS_DEFAULT_PASSWORD", "").with("VALKEY_DEFAULT_PASSWORD", SECRET);
    assert_eq!(valkey.prove("shop-redis-1"), Answer::Yes);
}

#[tokio::test]
async fn a_replica_is_compared_with_the_present_primary() {
    let redis = Redis::new(false);
    let pod = redis.pod("redis-7-1.0.2", &["shop-redis"; 3]);
    let _servers = [redis.start(0, "").await, redis.start(1, "").await, redis.start(2, "").await];
    let follow = async |member, source| {
        redis.ask(member, &format!("REPLICAOF {} {}", redis.servers.address(source), redis.servers.port()));
        redis.wait_for(member, "INFO replication", "master_link_status:up").await;
    };
    follow(1, 0).await;
    follow(2, 0).await;
    let promoted = pod.with_primary("shop-redis-2");
    assert_eq!(promoted.prove("shop-redis-1"), Answer::Untaken, "that one is still a replica");

    redis.ask(2, "REPLICAOF NO ONE");
    assert_eq!(redis.ask(2, "SET new 1"), "OK");
    assert_eq!(pod.prove("shop-redis-1"), Answer::Yes, "it is in step with the former primary");
    assert_eq!((promoted.prove("shop-redis-1"), redis.ask(1, "GET new").as_str()), (Answer::No, ""));
    follow(1, 2).await;
    assert_eq!((promoted.prove("shop-redis-1"), redis.ask(1, "GET new").as_str()), (Answer::Yes, "1"));

    // Its link is up, and it applies nothing.
    redis.ask(1, "CLIENT PAUSE 3600000 WRITE");
    redis.ask(2, "SET new 2");
    assert_eq!((promoted.prove("shop-redis-1"), redis.ask(1, "GET new").as_str()), (Answer::No, "1"));
    assert!(redis.ask(1, "INFO replication").contains("master_link_status:up"));
}

#[tokio::test]
async fn a_node_of_another_shard_passes_only_once_it_has_joined() {
    let redis = Redis::new(false);
    // The proof runs in the first shard, which needs no server for that.
    let pod = redis.pod("redis-cluster-7-1.0.2", &["shop-shard-abc", "shop-shard-xyz", "shop-shard-xyz"]);
    let pod = pod.with("CLUSTER_BUS_PORT", 16379).with_primary("shop-shard-xyz-1");
    let mut nodes = vec![];
    for member in [1, 2] {
        let address = redis.servers.address(member);
        nodes.push(redis.start(member, &format!("--cluster-enabled yes --cluster-announce-ip {address}")).await);
    }
    redis.ask(1, "CLUSTER ADDSLOTSRANGE 0 16383");
    redis.wait_for(1, "SET key 1", "OK").await;
    assert_eq!(redis.ask(2, "DBSIZE"), "0");
    assert_eq!(pod.prove("shop-shard-xyz-2"), Answer::No);

    redis.ask(2, &format!("CLUSTER MEET {} {}", redis.servers.address(1), redis.servers.port()));
    redis.wait_for(2, &format!("CLUSTER REPLICATE {}", redis.ask(1, "CLUSTER MYID")), "OK").await;
    eventually("it passes", PATIENCE, async || pod.prove("shop-shard-xyz-2") == Answer::Yes).await;
    assert_eq!(redis.ask(2, "DBSIZE"), "1");
    assert_eq!(pod.with("HOSTNAME", "node-7").prove("shop-shard-xyz-2"), Answer::Untaken, "on the host's network");
}

#[tokio::test]
async fn only_a_pod_of_the_requests_own_cluster_is_dialled() {
    let redis = Redis::new(false);
    let _servers = [redis.start(0, "").await, redis.start(1, "").await];
    // Each name resolves to a server, so only the script can keep the password from it.
    for (own, other, answer) in [
        ("shop-redis", "shop-redis", Answer::No),
        ("shop-redis", "ledger-redis", Answer::Untaken),
        ("shop-redis", "shop-eu", Answer::Untaken),
        ("shop-shard-abc", "ledger-shard-abc", Answer::Untaken),
        ("shop-redis.elsewhere", "shop-redis.elsewhere", Answer::Untaken),
    ] {
        assert_eq!(redis.pod("redis", &[own, other]).prove(&format!("{other}-1")), answer, "{other} from {own}");
        let with_other_primary = redis.pod("redis", &[own, other]).with_primary(&format!("{other}-1"));
        assert_eq!(with_other_primary.prove(&format!("{own}-0")), answer, "the primary {other} from {own}");
    }
    let pod = redis.pod("redis", &["shop-redis"; 2]);
    for instance in
        ["", "$(PEER)", "--help", "shop-redis-1; touch ran", "shop-redis-$(touch ran)", "shop-redis-1\ntouch ran"]
    {
        assert_eq!(pod.prove(instance), Answer::Untaken, "{instance}");
        assert_eq!(pod.with_primary(instance).prove("shop-redis-1"), Answer::Untaken, "the primary {instance}");
    }
    assert!(!redis.servers.dir().join("ran").exists());
}

#[tokio::test]
async fn restored_data_passes_only_with_a_key_and_only_in_a_trial_cluster() {
    let redis = Redis::new(false);
    let pod = redis.pod("redis-7-1.0.2", &["shop-redis"]).with("REDIS_HOST", redis.servers.address(0));
    let trial = pod.restored_in(TRIAL, "redis-7-1.0.2");
    let _server = redis.start(0, "").await;
    assert_eq!(trial.prove("shop-redis-0"), Answer::No);
    assert_eq!(redis.ask(0, "SET order 1"), "OK");
    assert_eq!(trial.prove("shop-redis-0"), Answer::Yes);
    assert_eq!(pod.restored_in("shop", "redis-7-1.0.2").prove("shop-redis-0"), Answer::Untaken);
    for (query, answer) in [("EXISTS order", Answer::Yes), ("EXISTS other", Answer::No), ("NONSENSE", Answer::No)] {
        assert_eq!(trial.with("KBHEAL_QUERY", query).prove("shop-redis-0"), answer, "{query}");
    }
}
