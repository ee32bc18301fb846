//! An API server that forgets, throttles, restarts and fails to answer.

use kbheal_testbed::*;

use crate::support::*;

#[tokio::test]
async fn healing_outlasts_an_expired_watch_throttling_a_restart_and_lost_replies() {
    let bed = Bed::start().await;
    let kbheal = shop(&bed).await;
    let (mut daemon, proxy) = behind_proxy(&bed, &kbheal, "a").await;

    a_node_is_deleted_in_the_gap_of_an_expired_watch(&bed, &proxy).await;
    assert_healed_cleanly(&bed, &daemon, "shop-db-1.1").await;
    assert!(!daemon.stderr().contains("gone silent"), "the 410 must lead to the new list, not a timeout");

    each_step_is_throttled(&bed, &proxy).await;
    assert_healed_cleanly(&bed, &daemon, "shop-db-1.2").await;

    the_api_server_restarts_during_a_restore(&bed, &daemon).await;
    assert_healed_cleanly(&bed, &daemon, "shop-db-1.3").await;

    the_replies_to_both_creates_are_lost(&bed, &proxy).await;
    assert_healed_cleanly(&bed, &daemon, "shop-db-1.4").await;
    assert_eq!(bed.list(Kind::Incident).await.len(), 4);
    assert_eq!(daemon.exit_status(), None);
}

async fn a_node_is_deleted_in_the_gap_of_an_expired_watch(bed: &Bed, proxy: &Proxy) {
    let silence = proxy.inject(Match::watch("/nodes"), Fault::Silence);
    bed.delete_node(&bed.node_of("shop-db-1").await).await;
    silence.lift();
    proxy.inject(Match::watch("/nodes").times(1), Fault::WatchExpired).wait_for_hit().await;
}

async fn each_step_is_throttled(bed: &Bed, proxy: &Proxy) {
    let calls = [
        Match::write("/incidents"),
        Match::write("/persistentvolumes"),
        Match::read("/opsrequests"),
        Match::write("/opsrequests"),
        Match::write("/leases"),
        Match::watch("/pods"),
    ];
    let throttles = calls.map(|call| proxy.inject(call.times(1), Fault::RetryAfter(1)));
    proxy.close_watches(&Match::watch("/pods"));
    corrupt(bed, "shop-db-1").await;
    for throttle in throttles {
        throttle.wait_for_hit().await;
    }
}

async fn the_api_server_restarts_during_a_restore(bed: &Bed, daemon: &Replica) {
    bed.set_jobs(JobKind::Restore, JobOutcome::Hold);
    corrupt(bed, "shop-db-1").await;
    wait_for_stage(bed, "shop-db-1.3", "Requested").await;

    bed.stop_apiserver();
    eventually("kbheal is not ready", secs(60), async || !daemon.is_ready().await).await;
    assert_eq!(daemon.probe("/healthz").await.map(|(code, _)| code), Some(200));
    bed.restart_apiserver().await;
    bed.set_jobs(JobKind::Restore, JobOutcome::Succeed);
    daemon.wait_until_ready().await;
}

async fn the_replies_to_both_creates_are_lost(bed: &Bed, proxy: &Proxy) {
    // With these watches silent too, nothing tells the daemon that its creates have landed.
    let paths = ["/incidents", "/opsrequests"];
    let silences = paths.map(|path| proxy.inject(Match::watch(path), Fault::Silence));
    let losses = paths.map(|path| proxy.inject(Match::write(path).method("POST").times(1), Fault::LoseReply));
    bed.set_jobs(JobKind::Restore, JobOutcome::Hold);
    corrupt(bed, "shop-db-1").await;
    wait_for_stage(bed, "shop-db-1.4", "Requested").await;
    bed.set_jobs(JobKind::Restore, JobOutcome::Succeed);
    assert!(losses.iter().all(|loss| loss.hits() == 1));
    silences.iter().for_each(Rule::lift);
    proxy.close_watches(&Match::any());
}
