//! Crash loops, and what their logs say.

use kbheal_testbed::*;

use crate::{policy::Policy, world::*};

/// Logs hold queries and passwords.
const SECRET: &str = "IDENTIFIED BY 'swordfish'";

pub const MYSQL_CORRUPTION: &str = "\
2026-03-01T09:00:01.204113Z 1 [System] [MY-013576] [Server] InnoDB initialization has started.
2026-03-01T09:00:02.118240Z 1 [ERROR] [MY-011906] [InnoDB] Database page corruption on disk or a failed file read of \
page [page id: space=4, page number=5]. You may have to recover from a backup.
";
const POSTGRESQL_CORRUPTION: &str = "\
2026-03-01 09:00:01.532 UTC [27] LOG:  invalid primary checkpoint record
2026-03-01 09:00:01.532 UTC [27] PANIC:  could not locate a valid checkpoint record
2026-03-01 09:00:01.871 UTC [1] LOG:  startup process (PID 27) was terminated by signal 6: Aborted
";
const BAD_SETTING: &str = "\
2026-03-01T09:00:01.102311Z 0 [ERROR] [MY-000067] [Server] unknown variable 'innodb_bufer_pool_size=2G'.
2026-03-01T09:00:01.102398Z 0 [ERROR] [MY-010119] [Server] Aborting
";

#[tokio::test]
async fn a_crash_loop_is_healed_only_when_its_log_blames_the_data() {
    let world = World::start().await;
    world.create_backed_up([ClusterSpec::new("shop")]).await;
    let daemon = world.run(&[Policy::corruption()]).await;
    let with_secret = |log: &str| format!("ALTER USER root {SECRET}\n{log}");

    world.corrupt("shop-db-1", &with_secret(BAD_SETTING)).await;
    expect_left_alone(&world, 1).await;

    // Only the end of a log is read, so an old complaint does not count.
    world.crash_again("shop-db-1", &format!("{MYSQL_CORRUPTION}{}", BAD_SETTING.repeat(10_000))).await;
    expect_left_alone(&world, 2).await;

    world.crash_again("shop-db-1", &with_secret(MYSQL_CORRUPTION)).await;
    world.expect_healed_once(&daemon, "shop-db-1").await;
    world.wait_for_cluster("shop", "Running").await;
    // So many long lines that the kubelet's limit cuts the last ones off.
    let long_lines = format!("{}\n", "x".repeat(1000)).repeat(500);
    world.corrupt("shop-db-2", &with_secret(&format!("{long_lines}{POSTGRESQL_CORRUPTION}"))).await;
    world.expect_healed_once(&daemon, "shop-db-2").await;

    for instance in ["shop-db-1", "shop-db-2"] {
        assert_eq!(daemon.story_of(instance), ["Detected", "RebuildRequested", "Healed"]);
        assert_eq!(daemon.wait_for_record(instance, "Healed").await["policy"], "mysql-corruption");
    }
    let mut reads = world.requests_by(&Kbheal::user());
    reads.retain(|request| request.resource == "pods/log");
    assert_eq!(reads.len(), 5, "one read for each crash, and one more for the long lines: {reads:#?}");
    assert!(reads.iter().all(|read| read.uri.contains("tailLines=") && read.uri.contains("limitBytes=")), "{reads:#?}");

    let mut written = vec![daemon.stdout(), daemon.stderr()];
    for kind in [Kind::Incident, Kind::Event, Kind::OpsRequest] {
        written.extend(world.list(kind).await.iter().map(ToString::to_string));
    }
    for text in written {
        for excerpt in [SECRET, "page number=5", "UTC [27]", "innodb_bufer_pool_size"] {
            assert!(!text.contains(excerpt), "{excerpt:?} has leaked into {text}");
        }
    }
}

async fn expect_left_alone(world: &World, reads: usize) {
    eventually("the log is read", PATIENCE, async || world.log_reads() >= reads).await;
    stays("the log is not read again, and no incident is opened", A_WHILE, async || {
        world.log_reads() == reads && world.list(Kind::Incident).await.is_empty()
    })
    .await;
}
