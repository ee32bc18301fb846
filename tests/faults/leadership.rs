//! Several replicas.

use kbheal_testbed::*;
use serde_json::json;

use crate::{KBHEAL, support::*};

fn writes_besides_the_lease(proxy: &Proxy) -> Vec<ProxiedRequest> {
    let mut writes = proxy.requests(&Match::write(""));
    let only_asks = |write: &ProxiedRequest| write.path.ends_with("reviews") || write.query.contains("dryRun");
    writes.retain(|write| !write.path.contains("/leases") && !only_asks(write));
    writes
}

#[tokio::test]
async fn a_leader_that_cannot_renew_stops_before_the_standby_may_start() {
    let bed = Bed::start().await;
    let kbheal = shop(&bed).await;
    let (a, proxy_a) = behind_proxy(&bed, &kbheal, "a").await;
    wait_for_log(&a, "leading").await;
    let (b, proxy_b) = behind_proxy(&bed, &kbheal, "b").await;

    // Everything but the Lease still works for the leader, so only its own clock can stop it.
    let claim = proxy_b.inject(Match::write("/leases"), Fault::Status(503));
    proxy_a.inject(Match::any().path("/leases"), Fault::StallBefore);
    claim.wait_for_hit().await;
    let while_it_led = writes_besides_the_lease(&proxy_a).len();
    corrupt(&bed, "shop-db-1").await;
    stays("nobody acts", secs(2), async || bed.list(Kind::Incident).await.is_empty()).await;
    claim.lift();

    assert_healed_cleanly(&bed, &b, "shop-db-1.1").await;
    assert_eq!(lease_holder(&bed).await, "b");
    assert_eq!(writes_besides_the_lease(&proxy_a).len(), while_it_led, "{:?}", writes_besides_the_lease(&proxy_a));
    assert_audit_is_whole(&bed, &a).await;
}

#[tokio::test]
async fn a_standby_carries_on_a_timer_after_sigkill_and_a_rebuild_after_sigterm() {
    let bed = Bed::start().await;
    let kbheal = shop(&bed).await;
    kbheal.set_policies(&[&POLICIES.replace("for: 1s", "for: 12s")]);
    bed.set_jobs(JobKind::Restore, JobOutcome::Hold);
    let mut a = kbheal.replica("a").start().await;
    wait_for_leader(&bed, "a").await;
    let (mut b, proxy_b) = behind_proxy(&bed, &kbheal, "b").await;

    corrupt(&bed, "shop-db-1").await;
    let waiting = bed.wait_for_phase(Kind::Incident, "shop-db-1.1", "Waiting").await;
    assert!(writes_besides_the_lease(&proxy_b).is_empty());
    a.kill().await;

    let rebuilding = wait_for_stage(&bed, "shop-db-1.1", "Requested").await;
    assert_eq!(lease_holder(&bed).await, "b");
    assert_eq!(waiting.items("/status/timers").len(), 1);
    assert_eq!(rebuilding["status"]["timers"], waiting["status"]["timers"]);

    a.restart().await;
    a.wait_until_ready().await;
    assert_eq!(b.terminate().await.code(), Some(0));
    // A Lease that keeps changing never expires, so it can only be taken because it was released.
    let mut touches = 0;
    eventually("a takes the released Lease", secs(60), async || {
        touches += 1;
        bed.patch(Kind::Lease, LEASE, json!({"spec": {"leaseTransitions": touches}})).await;
        lease_holder(&bed).await == "a"
    })
    .await;
    bed.set_jobs(JobKind::Restore, JobOutcome::Succeed);

    assert_healed_cleanly(&bed, &a, "shop-db-1.1").await;
    b.restart().await;
    assert_audit_is_whole(&bed, &b).await;
}

#[tokio::test]
async fn two_daemons_that_both_lead_make_one_request() {
    let bed = Bed::start().await;
    let kbheal = shop(&bed).await;
    // With one identity, each takes the Lease for its own.
    let proxy = bed.proxy(&Kbheal::user());
    let first = kbheal.replica("twin").through(&proxy).start().await;
    let second = kbheal.replica("twin").through(&proxy).audit_log(bed.dir().join("second.jsonl")).start().await;
    wait_for_log(&first, "leading").await;
    wait_for_log(&second, "leading").await;

    let races = ["/incidents", "/opsrequests"].map(|path| proxy.inject(Match::write(path), Fault::StallBefore));
    corrupt(&bed, "shop-db-1").await;
    for race in races {
        eventually("both send the same create", secs(90), async || race.hits() >= 2).await;
        race.lift();
    }

    assert_healed_cleanly(&bed, &first, "shop-db-1.1").await;
    assert_audit_is_whole(&bed, &second).await;
    assert_eq!(bed.list(Kind::Incident).await.len(), 1);
}

#[tokio::test]
async fn the_lease_is_released_by_its_holder_alone_even_after_an_unanswered_renewal() {
    let bed = Bed::builder().bare().start().await;
    let kbheal = Kbheal::install(&bed, KBHEAL).await;
    kbheal.set_policies(&[POLICIES]);
    let (mut leader, proxy) = behind_proxy(&bed, &kbheal, "a").await;
    wait_for_leader(&bed, "a").await;

    assert_eq!(kbheal.replica("b").start().await.terminate().await.code(), Some(0));
    assert_eq!(bed.get(Kind::Lease, LEASE).await["spec"]["holderIdentity"], "a");

    proxy.inject(Match::write("/leases").times(1), Fault::StallAfter).wait_for_hit().await;
    assert_eq!(leader.terminate().await.code(), Some(0));
    assert_eq!(lease_holder(&bed).await, "");
}
