//! MySQL with TLS required, as a plain replica and as a member of a group.

use kbheal_testbed::*;
use serde_json::json;

use crate::{
    PATIENCE,
    script::{Answer, Pod, SECRET, TRIAL},
};

/// The addon too switches performance_schema off, below 8 GiB.
const OPTIONS: &str = "--no-defaults --performance-schema=OFF --mysqlx=OFF --skip-name-resolve --gtid-mode=ON \
                       --enforce-gtid-consistency --innodb-redo-log-capacity=8M --innodb-flush-log-at-trx-commit=0 \
                       --sync-binlog=0 --innodb-use-native-aio=OFF --log-bin=binlog --relay-log=relay";

/// Up to three members.
struct Mysql {
    servers: Servers,
}

impl Mysql {
    /// Gives each member the same empty database, as a backup of a new cluster would.
    fn new() -> Self {
        let servers = Servers::of(Database::Mysql);
        let accounts = format!("SET sql_log_bin = 0;\nCREATE USER root IDENTIFIED BY '{SECRET}';\n");
        let line = format!(
            r#"printf '%sGRANT ALL ON *.* TO root;\n' "$1" > init.sql
               mysqld {OPTIONS} --initialize-insecure --datadir="$PWD/data-0" --init-file="$PWD/init.sql"
               rm -f data-0/auto.cnf data-0/binlog.*; cp -r data-0 data-1; cp -r data-0 data-2"#
        );
        servers.run(&line, &[&accounts]).expect("MySQL initializes");
        Self { servers }
    }

    /// The loop stands in for the kubelet: a member ends after it has cloned another.
    fn start(&self, member: u8, options: &str) -> Server {
        let (address, port) = (self.servers.address(member), self.servers.port());
        let line = format!(
            r#"for _ in 1 2; do mysqld {OPTIONS} --datadir="$PWD/data-{member}" --socket=mysql.sock \
               --bind-address={address} --report-host={address} --port={port} --server-id=1{member} \
               --require-secure-transport {options} || true; done"#
        );
        self.servers.start(&format!("mysql-{member}"), &line)
    }

    fn client(&self, member: u8) -> String {
        let (address, port) = (self.servers.address(member), self.servers.port());
        format!("MYSQL_PWD='{SECRET}' mysql --no-defaults -u root -h {address} -P {port} -BN")
    }

    fn try_sql(&self, member: u8, statements: &str) -> Result<String, String> {
        self.servers.run(&format!(r#"{} -e "$1""#, self.client(member)), &[statements])
    }

    async fn sql(&self, member: u8, statements: &str) -> String {
        eventually("MySQL is up", PATIENCE, async || self.try_sql(member, "DO 1")).await;
        self.try_sql(member, statements).unwrap_or_else(|complaint| panic!("{statements}: {complaint}"))
    }

    async fn wait_for(&self, member: u8, query: &str, wanted: &str) {
        eventually(&format!("{query} on {member} has {wanted}"), PATIENCE, async || {
            self.try_sql(member, query).and_then(|rows| if rows.contains(wanted) { Ok(()) } else { Err(rows) })
        })
        .await;
    }

    async fn rows(&self, member: u8) -> String {
        self.sql(member, "SELECT GROUP_CONCAT(n) FROM shop.orders").await
    }

    async fn follow(&self, member: u8, source: u8) {
        let (address, port) = (self.servers.address(source), self.servers.port());
        let follow = format!(
            "STOP REPLICA; CHANGE REPLICATION SOURCE TO SOURCE_HOST = '{address}', SOURCE_PORT = {port},
             SOURCE_USER = 'root', SOURCE_PASSWORD = '{SECRET}', SOURCE_SSL = 1, SOURCE_AUTO_POSITION = 1; START REPLICA"
        );
        self.sql(source, "DO 1").await;
        self.sql(member, &follow).await;
        self.wait_for(member, "SHOW REPLICA STATUS", "\tYes\tYes\t").await;
    }

    async fn purge_binlog(&self, member: u8) {
        let purge = "FLUSH BINARY LOGS; PURGE BINARY LOGS BEFORE NOW() + INTERVAL 1 DAY;
                     SELECT IF(GTID_SUBSET(@@gtid_executed, @@gtid_purged), 'purged', 'kept')";
        self.wait_for(member, purge, "purged").await;
    }

    fn pod(&self, definition: &str) -> Pod<'_> {
        let pod = Pod::new(&self.servers, definition, &["shop-mysql"; 3]);
        pod.with("MYSQL_ROOT_USER", "root").with("MYSQL_ROOT_PASSWORD", SECRET)
    }
}

const FIRST_ROW: &str =
    "CREATE DATABASE shop; CREATE TABLE shop.orders (n INT PRIMARY KEY); INSERT shop.orders VALUES (1)";

#[tokio::test]
async fn a_replica_passes_only_while_it_has_the_primarys_rows() {
    let mysql = Mysql::new();
    let pod = mysql.pod("mysql-8.0-1.0.2");
    assert_eq!(pod.prove("shop-mysql-1"), Answer::Untaken, "nothing listens yet");
    assert_eq!(pod.starting_at("recoverable").prove("shop-mysql-1"), Answer::No, "a lost connection is not never");
    let _servers = [mysql.start(0, ""), mysql.start(1, "")];
    mysql.sql(0, FIRST_ROW).await;
    mysql.sql(1, "DO 1").await;
    assert_eq!(pod.prove("shop-mysql-1"), Answer::No, "it has no source");

    mysql.follow(1, 0).await;
    eventually("it passes", PATIENCE, async || pod.prove("shop-mysql-1") == Answer::Yes).await;
    assert_eq!(mysql.rows(1).await, "1");
    assert_eq!(pod.with("MYSQL_ROOT_PASSWORD", "s3cret but wrong").prove("shop-mysql-1"), Answer::Untaken);

    // Both threads run, and it is an hour behind.
    mysql.sql(1, "STOP REPLICA; CHANGE REPLICATION SOURCE TO SOURCE_DELAY = 3600; START REPLICA").await;
    mysql.sql(0, "INSERT shop.orders VALUES (2)").await;
    mysql.wait_for(1, "SHOW REPLICA STATUS", "\tYes\tYes\t").await;
    assert_eq!(pod.prove("shop-mysql-1"), Answer::No);
    assert_eq!(mysql.rows(1).await, "1");

    // As a backup from before the oldest binlog leaves it.
    mysql.sql(1, "STOP REPLICA; CHANGE REPLICATION SOURCE TO SOURCE_DELAY = 0").await;
    mysql.sql(0, "INSERT shop.orders VALUES (3)").await;
    mysql.purge_binlog(0).await;
    mysql.sql(1, "START REPLICA").await;
    mysql.wait_for(1, "SHOW REPLICA STATUS", "Got fatal error 1236").await;
    assert_eq!(pod.prove("shop-mysql-1"), Answer::Never);
    assert_eq!(mysql.rows(1).await, "1");
}

#[tokio::test]
async fn a_replica_is_compared_with_the_present_primary_and_may_have_no_other_rows() {
    let mysql = Mysql::new();
    let pod = mysql.pod("mysql-8.0-1.0.2");
    let _servers = [0, 1, 2].map(|member| mysql.start(member, ""));
    mysql.sql(0, FIRST_ROW).await;
    mysql.follow(2, 0).await;
    mysql.follow(1, 2).await;
    assert_eq!(pod.prove("shop-mysql-1"), Answer::Yes, "it follows the primary through another replica");
    mysql.follow(1, 0).await;
    mysql.sql(2, "SET GLOBAL read_only = ON").await;
    assert_eq!(pod.with_primary("shop-mysql-2").prove("shop-mysql-1"), Answer::Untaken, "that one is a replica");
    mysql.sql(0, "SET GLOBAL read_only = ON").await;
    assert_eq!(pod.prove("shop-mysql-1"), Answer::Yes, "as in a standby cluster");
    mysql.sql(0, "SET GLOBAL read_only = OFF").await;

    // The replica has a row whose commit waits for an acknowledgement that never comes.
    let semisync = "INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so';
                    SET GLOBAL rpl_semi_sync_source_timeout = 3600000, GLOBAL rpl_semi_sync_source_enabled = ON";
    mysql.sql(0, semisync).await;
    let client = mysql.client(0);
    let _writer = mysql.servers.start("writer", &format!("{client} -e 'INSERT shop.orders VALUES (2)'"));
    mysql.wait_for(1, "SELECT n FROM shop.orders", "2").await;
    assert_eq!((mysql.rows(0).await.as_str(), pod.prove("shop-mysql-1")), ("1", Answer::Yes));
    mysql.sql(0, "SET GLOBAL rpl_semi_sync_source_enabled = OFF").await;

    // A failover leaves it with the former primary, which goes on to take a row.
    mysql.wait_for(2, "SELECT n FROM shop.orders", "2").await;
    mysql.sql(2, "STOP REPLICA; RESET REPLICA ALL; SET GLOBAL read_only = OFF").await;
    let pod = pod.with_primary("shop-mysql-2");
    assert_eq!(pod.prove("shop-mysql-1"), Answer::No, "it has every row, but would get no more");
    mysql.sql(0, "INSERT shop.orders VALUES (3)").await;
    mysql.wait_for(1, "SELECT n FROM shop.orders", "3").await;
    mysql.follow(1, 2).await;
    assert_eq!(pod.prove("shop-mysql-1"), Answer::Never);
    assert_eq!([mysql.rows(1).await, mysql.rows(2).await], ["1,2,3", "1,2"]);
}

#[tokio::test]
async fn a_former_primary_that_is_restored_from_before_its_last_writes_skips_them_and_fails_at_once() {
    let mysql = Mysql::new();
    let pod = mysql.pod("mysql-8.0-1.0.2").with_primary("shop-mysql-2");
    let [former, _restored, _successor] = [0, 1, 2].map(|member| mysql.start(member, ""));
    mysql.sql(0, FIRST_ROW).await;
    for replica in [1, 2] {
        mysql.follow(replica, 0).await;
        mysql.wait_for(replica, "SELECT n FROM shop.orders", "1").await;
    }
    mysql.sql(1, "STOP REPLICA; SET GLOBAL server_id = 10").await;
    mysql.sql(0, "INSERT shop.orders VALUES (2)").await;
    mysql.wait_for(2, "SELECT n FROM shop.orders", "2").await;
    drop(former);
    mysql.sql(2, "STOP REPLICA; RESET REPLICA ALL; INSERT shop.orders VALUES (3)").await;
    mysql.follow(1, 2).await;
    mysql.wait_for(1, "SELECT n FROM shop.orders", "3").await;
    assert_eq!((mysql.rows(1).await.as_str(), pod.prove("shop-mysql-1")), ("1,3", Answer::Never));
}

#[tokio::test]
async fn a_blank_member_of_a_group_passes_only_once_it_has_cloned_another() {
    let mysql = Mysql::new();
    let pod = mysql.pod("mysql-mgr-8.0-1.0.2");
    // A group accepts no loopback address but 127.0.0.1, so the first member needs a second port.
    let second_port = Port::reserve().unwrap();
    let ports = [second_port.number, mysql.servers.port()];
    let address = |member: u8| format!("127.0.0.1:{}", ports[usize::from(member)]);
    // The other communication stack listens on every interface.
    let _servers = [0, 1].map(|member| {
        let options = format!(
            "--plugin-load-add=group_replication.so --group-replication-start-on-boot=OFF \
             --group-replication-group-name=00000000-0000-0000-0000-000000000001 \
             --group-replication-communication-stack=MYSQL --group-replication-ssl-mode=REQUIRED \
             --group-replication-recovery-use-ssl --group-replication-local-address={} \
             --group-replication-group-seeds={} --plugin-load-add=mysql_clone.so",
            address(member),
            address(0)
        );
        let own = mysql.servers.address(member);
        let listen = match member {
            0 => format!("--port={} --admin-address={own} --admin-port={}", ports[0], ports[1]),
            _ => String::new(),
        };
        mysql.start(member, &format!("{options} --bind-address={own},127.0.0.1 {listen}"))
    });
    let join = format!("START GROUP_REPLICATION USER = 'root', PASSWORD = '{SECRET}'");
    let state = "SELECT MEMBER_STATE FROM performance_schema.replication_group_members WHERE MEMBER_ID = @@server_uuid";
    mysql.sql(0, &format!("SET GLOBAL group_replication_bootstrap_group = ON; {join}")).await;
    mysql.wait_for(0, "SELECT IF(@@read_only, 'no', 'writable')", "writable").await;
    mysql.sql(0, FIRST_ROW).await;
    mysql.purge_binlog(0).await;

    // With the binlog purged and no donor to clone, it gives up.
    mysql.sql(0, "SET sql_log_bin = 0; UNINSTALL PLUGIN clone").await;
    mysql.sql(1, &join).await;
    mysql.wait_for(1, state, "ERROR").await;
    assert_eq!(mysql.sql(1, "SHOW DATABASES LIKE 'shop'").await, "");
    assert_eq!(pod.prove("shop-mysql-1"), Answer::No);

    mysql.sql(1, "STOP GROUP_REPLICATION").await;
    mysql.sql(0, "SET sql_log_bin = 0; INSTALL PLUGIN clone SONAME 'mysql_clone.so'").await;
    mysql.sql(1, &join).await;
    // After the clone's restart it is outside the group again.
    mysql.wait_for(1, &format!("DO (SELECT COUNT(*) FROM shop.orders); {join}; SELECT 'joined'"), "joined").await;
    eventually("it passes", PATIENCE, async || pod.prove("shop-mysql-1") == Answer::Yes).await;
    assert_eq!(mysql.rows(1).await, "1");

    // It is ONLINE in a group of its own.
    mysql.sql(1, "STOP GROUP_REPLICATION; SET GLOBAL group_replication_bootstrap_group = ON").await;
    mysql.sql(1, &join).await;
    mysql.wait_for(1, state, "ONLINE").await;
    assert_eq!(pod.prove("shop-mysql-1"), Answer::Never, "founding a group is a transaction");
}

/// What the stock policies make of a replica that has crashed for 31 minutes, and has printed this.
fn stock_verdict(folder: &std::path::Path, log: &str, wanted: serde_json::Value) {
    let timeline =
        json!([{"crash": {"instance": "db-mysql-1", "log": log}}, {"at": "31m", "expect": {"db-mysql-1": wanted}}]);
    let test = json!({"apiVersion": "kbheal.io/v1alpha1", "kind": "PolicyTest", "metadata": {"name": "crash"}, "spec": {"timeline": timeline}});
    std::fs::write(folder.join("test.json"), test.to_string()).expect("the test is written");
    let mut kbheal = std::process::Command::new(env!("CARGO_BIN_EXE_kbheal"));
    kbheal.arg("test").arg(repository_file("policies/data-corruption.yaml")).arg(folder.join("test.json"));
    let outcome = Outcome::from(kbheal.output().expect("kbheal runs"));
    assert_eq!(outcome.code, Some(0), "{outcome:?} for {log}");
}

#[test]
fn damaged_files_are_rebuilt_if_the_log_is_printed_and_asked_about_under_the_addons_log_settings() {
    let Mysql { servers } = Mysql::new();
    servers
        .run("dd if=/dev/urandom of=data-1/ibdata1 bs=16k seek=4 count=4 conv=notrunc", &[])
        .expect("the pages are overwritten");
    let printed = |member: u8, options: &str| {
        let start = format!(
            r#"timeout 200 mysqld {OPTIONS} --skip-networking --socket=mysql.sock --datadir="$PWD/data-{member}""#
        );
        // As much of it as the daemon's first request to a kubelet would bring.
        let line =
            format!("! {start} --log-error-verbosity=2 {options} > printed 2>&1 && tail -n 500 printed | head -c 256K");
        servers.run(&line, &[]).expect("MySQL does not start")
    };

    let log = printed(1, r#"--log-error="$PWD/mysqld-error.log""#);
    let asks = json!({"verdict": "Held", "policy": "replica-down", "holds": ["AwaitingApproval"]});
    stock_verdict(servers.dir(), &log, asks);
    let log = printed(1, "--skip-log-error");
    stock_verdict(servers.dir(), &log, json!({"verdict": "Healed", "policy": "mysql-corruption"}));
    let log = printed(0, "--skip-log-error --innodb-bufer-pool-size=2G");
    stock_verdict(servers.dir(), &log, json!({"verdict": "Unmatched"}));
}

#[tokio::test]
async fn restored_data_passes_only_with_a_row_of_the_users() {
    let mysql = Mysql::new();
    let pod = mysql.pod("mysql-8.0-1.0.2").with("MYSQL_HOST", mysql.servers.address(0));
    let trial = pod.restored_in(TRIAL, "mysql-8.0-1.0.2");
    let _server = mysql.start(0, "");
    mysql.sql(0, "CREATE DATABASE `a b`; CREATE TABLE `a b`.empty_one (n INT)").await;
    assert_eq!(trial.prove("shop-mysql-0"), Answer::No);
    mysql.sql(0, FIRST_ROW).await;
    assert_eq!(trial.prove("shop-mysql-0"), Answer::Yes);
    for (query, answer) in [("SELECT COUNT(*) FROM orders", Answer::Yes), ("SELECT MAX(n) > 1 FROM orders", Answer::No)]
    {
        let own = trial.with("KBHEAL_QUERY", query).with("KBHEAL_DATABASE", "shop");
        assert_eq!(own.prove("shop-mysql-0"), answer, "{query}");
    }
}
