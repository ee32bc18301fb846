//! PostgreSQL under Patroni.

use std::fs;

use kbheal_k8s::proof::over_http;
use kbheal_policy::recipe::{HttpProof, Probe, ProofAnswer};
use kbheal_testbed::*;
use serde_json::{Value, json};

use crate::{
    PATIENCE,
    script::{Answer, Pod, TRIAL},
    shipped_proof,
};

const PRIMARY: u8 = 0;
const LAG_ALONE: &str = "/replica?lag=16MB";

struct Patroni {
    running: Vec<Server>,
    servers: Servers,
    version: &'static str,
    proof: std::sync::Arc<HttpProof>,
    /// The member that the proof compares with.
    primary: u8,
}

impl Patroni {
    async fn with_one_row(version: &'static str) -> Self {
        let Probe::Http(proof) = shipped_proof("postgresql-16-1.0.2") else { panic!("it has another proof") };
        let servers = Servers::of(Database::Postgresql);
        let [clients, peers] = [2379, 2380].map(|port| format!("http://{}:{port}", servers.address(PRIMARY)));
        let etcd = format!(
            "etcd --listen-client-urls {clients} --advertise-client-urls {clients} --listen-peer-urls {peers} \
             --initial-advertise-peer-urls {peers} --initial-cluster default={peers}"
        );
        let mut patroni =
            Self { running: vec![servers.start("etcd", &etcd)], servers, version, proof, primary: PRIMARY };
        patroni.start(PRIMARY).await;
        let first = "CREATE TABLE orders AS SELECT 1 AS n";
        eventually("the primary takes a row", PATIENCE, async || patroni.sql(PRIMARY, first)).await;
        // PostgreSQL is up before Patroni has stored its configuration, and until then a patch is refused.
        eventually("the bootstrap is over", PATIENCE, async || patroni.send("PATCH", "config", json!({"ttl": 600})))
            .await;
        patroni
    }

    /// Returns once PostgreSQL accepts connections, which is all that the addon's readiness probe asks.
    async fn start(&mut self, member: u8) {
        self.launch(member, json!({}));
        self.wait_until_up(member).await;
    }

    fn launch(&mut self, member: u8, tags: Value) {
        let address = |member, port: u16| format!("{}:{port}", self.servers.address(member));
        let [api, sql] = [self.proof.port.get(), self.servers.port()].map(|port| address(member, port));
        let config = json!({
            "scope": "shop", "name": format!("shop_{member}"),
            "etcd3": {"host": address(PRIMARY, 2379)},
            "restapi": {"listen": api, "connect_address": api},
            "watchdog": {"mode": "off"}, "tags": tags,
            "bootstrap": {"dcs": {"ttl": 600, "loop_wait": 1, "retry_timeout": 60}, "initdb": ["no-sync"]},
            "postgresql": {
                "listen": sql, "connect_address": sql, "data_dir": self.servers.data(member),
                "pgpass": self.servers.dir().join(format!("pgpass-{member}")),
                "authentication": {"superuser": {"username": "postgres"}, "replication": {"username": "standby"}},
                "pg_hba": ["host all all 127.0.0.0/8 trust", "host replication all 127.0.0.0/8 trust"],
                "basebackup": [{"checkpoint": "fast"}, "no-sync"],
                "parameters": {"unix_socket_directories": "", "fsync": "off", "dynamic_shared_memory_type": "mmap"},
            },
        });
        fs::write(self.servers.dir().join(format!("{member}.yaml")), config.to_string()).expect("a configuration");
        let modules = self.servers.prefix.join(format!("patroni-{}", self.version));
        let line = format!("PYTHONPATH='{}' python -m patroni {member}.yaml", modules.display());
        self.running.push(self.servers.start(&format!("patroni-{member}"), &line));
    }

    /// As `patronictl pause` and `patronictl resume` do.
    fn set_pause(&self, pause: bool) {
        self.send("PATCH", "config", json!({"pause": pause})).expect("a patch");
    }

    /// As the addon's action does.
    fn switch_over_to(&self, member: u8) -> Result<String, String> {
        self.send(
            "POST",
            "switchover",
            json!({"leader": format!("shop_{PRIMARY}"), "candidate": format!("shop_{member}")}),
        )
    }

    fn send(&self, method: &str, route: &str, body: Value) -> Result<String, String> {
        let url = format!("http://{}:{}/{route}", self.servers.address(PRIMARY), self.proof.port);
        let call = "from sys import argv; import urllib.request as r\n\
                    r.urlopen(r.Request(argv[1], argv[2].encode(), method=argv[3]))";
        self.servers.run(r#"python -c "$@""#, &[call, &url, &body.to_string(), method])
    }

    async fn wait_until_up(&self, member: u8) {
        eventually("PostgreSQL is up", PATIENCE, async || self.sql(member, "SELECT 1")).await;
    }

    fn client(&self, member: u8) -> String {
        format!("-U postgres -h {} -p {}", self.servers.address(member), self.servers.port())
    }

    fn sql(&self, member: u8, statement: &str) -> Result<String, String> {
        self.servers.run(&format!(r#"psql {} -XAtc "$1""#, self.client(member)), &[statement])
    }

    fn on_primary(&self, statement: &str) {
        self.sql(PRIMARY, statement).expect(statement);
    }

    fn rows(&self, member: u8) -> String {
        self.sql(member, "SELECT string_agg(n::text, ',') FROM orders").expect("the table is there")
    }

    fn back_up_into(&self, member: u8) {
        let line = format!("pg_basebackup {} --checkpoint=fast --no-sync -D data-{member}", self.client(PRIMARY));
        self.servers.run(&line, &[]).expect("a backup");
    }

    async fn wait_for_log(&self, member: u8, words: &str) {
        eventually(words, PATIENCE, async || self.servers.log(&format!("patroni-{member}")).contains(words)).await;
    }

    async fn verdict(&self, member: u8, proof: &HttpProof) -> ProofAnswer {
        let address = |member| (self.servers.address(member), proof.port.get()).into();
        over_http(address(member), Some(address(self.primary)), proof).await
    }

    /// A stuck replica seems to stream for the instant of each new try, so the answer has to come three times.
    async fn comes_to(&self, member: u8, proof: &HttpProof, passes: bool) {
        eventually(&format!("member {member} passes: {passes}"), PATIENCE, async || {
            for _ in 0..3 {
                let verdict = self.verdict(member, proof).await;
                if verdict.passes() != Some(passes) {
                    return Err(verdict);
                }
                tokio::time::sleep(secs(1) / 5).await;
            }
            Ok(())
        })
        .await;
    }

    /// Patroni's own check is content with it, and the shipped proof is not.
    async fn is_caught_though(&self, member: u8, path: &str) {
        self.comes_to(member, &self.by_status(path), true).await;
        self.comes_to(member, &self.proof, false).await;
    }

    fn by_status(&self, path: &str) -> HttpProof {
        let mut naive = HttpProof { matches: None, passes: None, ..HttpProof::clone(&self.proof) };
        naive.path.0 = path.to_owned();
        naive
    }
}

async fn recycled_wal_fails_and_a_clone_passes(version: &'static str) -> Patroni {
    let mut patroni = Patroni::with_one_row(version).await;
    patroni.back_up_into(1);
    patroni.on_primary("INSERT INTO orders VALUES (2)");
    // Patroni keeps eight segments.
    for _ in 0..12 {
        patroni.on_primary("SELECT txid_current(), pg_logical_emit_message(true, '', ''), pg_switch_wal()");
    }
    patroni.on_primary("CHECKPOINT");

    patroni.start(1).await;
    patroni.wait_for_log(1, "has already been removed").await;
    patroni.is_caught_though(1, "/replica").await;
    assert_eq!(patroni.rows(1), "1");
    patroni.running.pop();

    patroni.start(2).await;
    patroni.comes_to(2, &patroni.proof, true).await;
    assert_eq!(patroni.rows(2), "1,2");
    patroni
}

#[tokio::test]
async fn an_old_patroni_is_judged_by_the_lag() {
    recycled_wal_fails_and_a_clone_passes(Database::PATRONI_VERSIONS[0]).await;
}

#[tokio::test]
async fn a_new_patroni_must_stream_as_well() {
    let mut patroni = recycled_wal_fails_and_a_clone_passes(Database::PATRONI_VERSIONS[1]).await;

    // A backup of a primary that went its own way.
    patroni.back_up_into(3);
    let diverge = format!(
        "touch data-3/standby.signal; pg_ctl -D data-3 -l diverge.log -t 300 -o '-h {}' start
         pg_ctl -D data-3 -t 300 promote; pg_ctl -D data-3 -t 300 stop",
        patroni.servers.address(3)
    );
    patroni.servers.run(&diverge, &[]).unwrap();
    patroni.on_primary("INSERT INTO orders VALUES (3)");
    patroni.start(3).await;
    patroni.wait_for_log(3, "is behind recovery timeline").await;
    patroni.is_caught_though(3, LAG_ALONE).await;
    assert_eq!(patroni.rows(3), "1,2");

    // Cut off from a primary that writes little.
    eventually("it has the row", PATIENCE, async || patroni.rows(2) == "1,2,3").await;
    patroni.on_primary("ALTER ROLE standby NOLOGIN");
    patroni.on_primary("SELECT pg_terminate_backend(pid, 300000) FROM pg_stat_replication");
    patroni.on_primary("INSERT INTO orders VALUES (4)");
    patroni.is_caught_though(2, LAG_ALONE).await;
    assert_eq!(patroni.rows(2), "1,2,3");
}

#[tokio::test]
async fn a_replica_that_load_balancers_must_avoid_is_judged_like_any_other() {
    for version in Database::PATRONI_VERSIONS {
        let mut patroni = Patroni::with_one_row(version).await;
        patroni.launch(1, json!({"noloadbalance": true}));
        patroni.comes_to(1, &patroni.proof, true).await;
        patroni.comes_to(1, &patroni.by_status(LAG_ALONE), false).await;
        assert_eq!(patroni.rows(1), "1");

        // It streams, and falls more than 16 MB behind. Only a paused Patroni lets the replay stay paused.
        patroni.set_pause(true);
        patroni.wait_for_log(1, "PAUSE").await;
        patroni.sql(1, "SELECT pg_wal_replay_pause()").unwrap();
        for _ in 0..3 {
            patroni.on_primary("INSERT INTO orders VALUES (2); SELECT pg_switch_wal()");
        }
        patroni.comes_to(1, &patroni.proof, false).await;
    }
}

#[tokio::test]
async fn a_paused_patroni_says_so_and_starts_neither_an_empty_nor_a_restored_member() {
    for version in Database::PATRONI_VERSIONS {
        let mut patroni = Patroni::with_one_row(version).await;
        let is_paused =
            async |patroni: &Patroni| matches!(patroni.verdict(PRIMARY, &patroni.proof).await, ProofAnswer::Paused(_));
        assert!(!is_paused(&patroni).await);
        patroni.back_up_into(2);
        patroni.set_pause(true);
        eventually("the primary says so", PATIENCE, async || is_paused(&patroni).await).await;
        for (member, words) in [(1, "PAUSE: running with empty data directory"), (2, "PAUSE: postgres is not running")]
        {
            patroni.launch(member, json!({}));
            patroni.wait_for_log(member, words).await;
            assert!(patroni.sql(member, "SELECT 1").is_err());
        }

        patroni.set_pause(false);
        for member in [1, 2] {
            patroni.comes_to(member, &patroni.proof, true).await;
        }
        assert!(!is_paused(&patroni).await);
    }
}

#[tokio::test]
async fn a_replica_that_streams_from_a_former_primary_fails() {
    let mut patroni = Patroni::with_one_row(Database::PATRONI_VERSIONS[1]).await;
    for member in [1, 2] {
        patroni.start(member).await;
        patroni.comes_to(member, &patroni.proof, true).await;
    }
    patroni.primary = 2;
    assert_eq!(patroni.verdict(1, &patroni.proof).await.passes(), None, "that one is still a replica");

    // A paused Patroni leaves two primaries as they are.
    patroni.set_pause(true);
    for member in [1, 2] {
        patroni.wait_for_log(member, "PAUSE").await;
    }
    patroni.sql(2, "SELECT pg_promote()").unwrap();
    patroni.sql(2, "INSERT INTO orders VALUES (2)").unwrap();
    patroni.is_caught_though(1, LAG_ALONE).await;
    assert_eq!(patroni.sql(1, "SELECT status FROM pg_stat_wal_receiver").unwrap(), "streaming");
    assert_eq!([patroni.rows(1), patroni.rows(2)], ["1", "1,2"]);
}

#[tokio::test]
async fn a_replica_can_lead_only_if_patroni_would_switch_over_to_it() {
    for version in Database::PATRONI_VERSIONS {
        let mut patroni = Patroni::with_one_row(version).await;
        let mut members =
            vec![(1, json!({"nosync": true})), (2, json!({})), (3, json!({"nofailover": true, "nosync": true}))];
        // The older Patroni has no such tag.
        members.extend(
            (version != Database::PATRONI_VERSIONS[0]).then(|| (4, json!({"failover_priority": 0, "nosync": true}))),
        );
        members.iter().for_each(|(member, tags)| patroni.launch(*member, tags.clone()));
        let only_these_can_lead = async |heirs: &[u8]| {
            for (member, _) in &members {
                let wanted = if heirs.contains(member) { ProofAnswer::Yes } else { ProofAnswer::YesButCannotLead };
                eventually(&format!("member {member} of {version} says {wanted:?}"), PATIENCE, async || {
                    let verdict = patroni.verdict(*member, &patroni.proof).await;
                    if verdict == wanted { Ok(()) } else { Err(verdict) }
                })
                .await;
                if !heirs.contains(member) {
                    let refusal = patroni.switch_over_to(*member).unwrap_err();
                    assert!(refusal.contains("HTTP Error 412"), "{refusal}");
                }
            }
        };
        only_these_can_lead(&[1, 2]).await;

        patroni.send("PATCH", "config", json!({"synchronous_mode": true})).unwrap();
        only_these_can_lead(&[2]).await;
        eventually("Patroni takes that one", PATIENCE, async || patroni.switch_over_to(2)).await;
        assert_eq!(patroni.sql(2, "SELECT pg_is_in_recovery()").unwrap(), "f");
    }
}

#[tokio::test]
async fn restored_data_passes_only_with_a_row_and_a_replay_that_reached_its_time() {
    let patroni = Patroni::with_one_row(Database::PATRONI_VERSIONS[1]).await;
    let servers = &patroni.servers;
    let trial =
        Pod::new(servers, "postgresql-16-1.0.2", &["shop-postgresql"]).restored_in(TRIAL, "postgresql-16-1.0.2");
    let trial =
        trial.with("PGHOST", servers.address(PRIMARY)).with("PGPORT", servers.port()).with("PGUSER", "postgres");
    let answer = |pod: &Pod| pod.prove("shop-postgresql-0");
    assert_eq!(answer(&trial), Answer::Yes);
    for (query, expected) in [
        ("SELECT max(n) = 1 FROM orders", Answer::Yes),
        ("SELECT count(*) FROM orders WHERE n > 1", Answer::No),
        ("DELETE FROM orders RETURNING n", Answer::No),
    ] {
        assert_eq!(answer(&trial.with("KBHEAL_QUERY", query)), expected, "{query}");
    }

    let history = r"mkdir -p root/data/pg_wal; printf '1\t0/3000060\tbefore 2030-01-01 00:00:01.5+00\n' > root/data/pg_wal/2.history";
    servers.run(history, &[]).unwrap();
    for (time, expected) in [("2030-01-01T00:00:01Z", Answer::Yes), ("2030-01-01T00:05:00Z", Answer::Never)] {
        assert_eq!(answer(&trial.with("PGROOT", "root").with("KBHEAL_RECOVERS_TO", time)), expected, "{time}");
    }

    patroni.on_primary("DELETE FROM orders");
    assert_eq!(answer(&trial), Answer::No);
}
