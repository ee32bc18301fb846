//! PostgreSQL replicas that are broken, or have to move, on machines that work.

use futures::future::join_all;
use kbheal_testbed::secs;

use super::postgresql::recycle_wal;
use crate::stage::{Instance, Stage};

const DATA: &str = "/home/postgres/pgdata/pgroot/data";

/// Patroni stays up and tries again, so there is no crash loop.
pub async fn damaged_control_file(stage: &Stage) {
    let secondary = stage.secondary().await;
    stop_and(stage, &secondary, "immediate", "printf damage | dd of=global/pg_control bs=1 seek=40 conv=notrunc");
    stage.say(&format!("The control file of {} is damaged.", secondary.name));
    let incident = stage.expect_healed(&secondary, &["Replica"]).await;
    stage.expect(incident["status"]["policy"] == "postgresql-corruption", "another policy has decided");
}

pub async fn cut_off_from_wal(stage: &Stage) {
    let secondary = stage.secondary().await;
    cut_off_from_its_primary(stage, &secondary).await;
    let incident = stage.expect_healed(&secondary, &["Replica"]).await;
    stage.expect(incident["status"]["attempts"][0]["start"] != "Down", "the replica was not Ready");
}

/// The replica stays Ready, and asks in vain for a segment that the primary no longer has.
pub(super) async fn cut_off_from_its_primary(stage: &Stage, secondary: &Instance) {
    let primary = stage.primary().await;
    stage.shell(secondary, "pkill -STOP -f 'walreceive[r]'");
    let its_sender = format!("from pg_stat_replication where application_name = '{}'", secondary.name);
    stage.query(&primary, &format!("select pg_terminate_backend(pid) {its_sender};")).await;
    recycle_wal(stage).await;
    stage.shell(secondary, "pkill -CONT -f 'walreceive[r]'");
}

/// The machine has the primary of one cluster and a secondary of another. Neither writer pauses.
pub async fn evacuation(stage: &Stage) {
    let (neighbour, primary) = (stage.add_neighbour("blog", "postgresql").await, stage.primary().await);
    let secondary = neighbour.instance_on(primary.machine).await;
    if neighbour.primary().await.name == secondary.name {
        let order = serde_json::json!({"leader": secondary.name});
        neighbour.shell(&secondary, &format!("curl --fail --data '{order}' localhost:8008/switchover"));
        tokio::time::sleep(secs(30)).await;
    }
    stage.expect(neighbour.primary().await.name != secondary.name, "the machine has no secondary");
    let node = primary.machine.name();
    stage.command(&format!("evacuate {node} --dry-run")).await;
    stage.command(&format!("evacuate {node} --wait")).await;
    join_all([stage.expect_healed(&primary, &["Replica"]), neighbour.expect_healed(&secondary, &["Replica"])]).await;
    join_all([stage.expect_moved(&primary), neighbour.expect_moved(&secondary)]).await;
    stage.command(&format!("evacuate {node} --cancel")).await;
    stage.judge_neighbour(neighbour).await;
}

pub async fn full_disk(stage: &Stage) {
    let (primary, secondary) = (stage.primary().await, stage.secondary().await);
    stage.move_to_a_small_disk(&secondary).await;
    // The limit keeps the host's disk safe, should the small one not be there.
    stage.shell(&secondary, &format!("! head -c 500M /dev/zero > {DATA}/../ballast"));
    stage.say(&format!("The disk of {} is full.", secondary.name));
    stage.query(&primary, "create table more as select generate_series(1, 1000000);").await;
    stage.expect_nothing_is_rebuilt(&[&secondary]).await;
    stage.shell(&secondary, &format!("rm {DATA}/../ballast"));
}

pub async fn bad_setting(stage: &Stage) {
    let first = stage.secondary().await;
    let all = [&stage.secondary_other_than(&first).await, &first, &stage.primary().await];
    let pause = stage.pause_if_primary(all[2]).await;
    for instance in all {
        stop_and(stage, instance, "fast", "echo 'shared_bufers = 1GB' >> postgresql.auto.conf");
    }
    drop(pause);
    stage.say("Every replica has a bad setting.");
    stage.expect_nothing_is_rebuilt(&all).await;
    all.iter()
        .for_each(|instance| stage.shell(instance, &format!("sed -i /shared_bufers/d {DATA}/postgresql.auto.conf")));
}

/// A policy would rebuild every secondary, if silence were taken to mean that no alert fires.
pub async fn unreachable_prometheus(stage: &Stage) {
    stage.expect_nothing_is_rebuilt(&[]).await;
}

fn stop_and(stage: &Stage, instance: &Instance, mode: &str, then: &str) {
    let as_postgres = format!("setpriv --reuid postgres --regid postgres --init-groups pg_ctl stop -D . -m {mode}");
    stage.shell(instance, &format!("cd {DATA} && {as_postgres} && {then}"));
}
