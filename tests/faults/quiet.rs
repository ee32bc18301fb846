//! What the daemon does not ask of the API server.

use kbheal_testbed::*;

use crate::support::*;

#[tokio::test]
async fn a_dry_run_writes_nothing_and_a_daemon_at_rest_only_watches_and_renews() {
    let bed = Bed::start().await;
    let kbheal = shop(&bed).await;
    let mut rehearsal = kbheal.replica("dry").args(&["--dry-run"]).start().await;

    corrupt(&bed, "shop-db-1").await;

    assert_eq!(rehearsal.wait_for_record("shop-db-1", "WouldRebuild").await["backup"], "nightly");
    assert_eq!(rehearsal.terminate().await.code(), Some(0));
    assert_eq!(rehearsal.story_of("shop-db-1"), ["Detected", "WouldRebuild"]);
    let mut writes = bed.requests_by(&Kbheal::user());
    writes.retain(|request| request.is_write() && request.resource != "selfsubjectaccessreviews");
    assert!(writes.is_empty(), "{writes:?}");

    let (daemon, proxy) = behind_proxy(&bed, &kbheal, "a").await;
    assert_healed_cleanly(&bed, &daemon, "shop-db-1.1").await;
    proxy_falls_quiet(&proxy).await;

    // Long enough for the API server to end a watch, which must be resumed without a new list.
    let (calls, watches) = (other_calls(&proxy).len(), proxy.requests(&Match::watch("/nodes")).len());
    eventually("a watch is resumed", secs(90), async || proxy.requests(&Match::watch("/nodes")).len() > watches).await;
    proxy_falls_quiet(&proxy).await;
    assert_eq!(other_calls(&proxy).split_off(calls), [""; 0]);
}

fn other_calls(proxy: &Proxy) -> Vec<String> {
    let calls = proxy.requests(&Match::any()).into_iter();
    calls.filter(|call| !call.is_watch() && !call.path.contains("/leases")).map(|call| call.path).collect()
}

async fn proxy_falls_quiet(proxy: &Proxy) {
    wait_until_steady("the calls stop", secs(30), || other_calls(proxy).len()).await;
}
