//! What the lab must know of a database to write rows to it and to read them back.

use std::process::Command;

use crate::command::command;

pub struct Engine {
    /// Names the component, and the Cluster's manifest in files/clusters.
    pub name: &'static str,
    /// The addon's system account that the clients use, if it has any.
    pub account: Option<&'static str>,
    /// The Service that takes writes.
    pub service: &'static str,
    /// That of the primary, and that of the others.
    pub roles: [&'static str; 2],
    pub backup_method: &'static str,
    /// Takes a host and a password. The client reads a statement from each line, and prints each value on a line.
    pub client: fn(&str, &str) -> Command,
    /// Makes room for the rows.
    pub prepare: &'static str,
    /// Prints 1 once the row `{id}` is committed.
    pub insert: &'static str,
    /// Prints the ID of every row.
    pub select: &'static str,
}

pub const POSTGRESQL: Engine = Engine {
    name: "postgresql",
    account: Some("postgres"),
    service: "postgresql",
    roles: ["primary", "secondary"],
    backup_method: "pg-basebackup",
    client: |host, password| {
        let mut psql = command("psql --no-psqlrc --quiet --no-align --tuples-only --set ON_ERROR_STOP=1 -U postgres");
        psql.args(["--host", host]).env("PGPASSWORD", password);
        psql
    },
    prepare: "create table if not exists written (id bigint primary key);",
    insert: "insert into written values ({id}) returning 1;",
    select: "select id from written;",
};

pub const REDIS: Engine = Engine {
    name: "redis",
    account: Some("default"),
    service: "redis",
    roles: ["primary", "secondary"],
    backup_method: "datafile",
    client: |host, password| {
        let mut cli = command("redis-cli");
        cli.args(["-h", host]).env("REDISCLI_AUTH", password);
        cli
    },
    prepare: "ping",
    insert: "sadd written {id}",
    select: "smembers written",
};

pub const ETCD: Engine = Engine {
    name: "etcd",
    account: None,
    service: "client",
    roles: ["leader", "follower"],
    backup_method: "datafile",
    client: |host, _| {
        // etcdctl has no session.
        let each_line = r#"while read -r line; do
          said=$(etcdctl --endpoints "$0:2379" --command-timeout 4s $line < /dev/null) || exit
          echo "$said" | sed -e 's/^OK$/1/' -e '/^$/d'
        done"#;
        let mut shell = command("sh -c");
        shell.args([each_line, host]);
        shell
    },
    prepare: "get row",
    insert: "put row/{id} {id}",
    // From the member's own copy.
    select: "get row/ --prefix --print-value-only --consistency s",
};
