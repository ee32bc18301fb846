//! A node that is missing from half a list would look deleted.

use kbheal_testbed::*;
use serde_json::json;

use crate::support::*;

const PAGE_SIZE: usize = 500;

#[tokio::test]
async fn nothing_is_decided_until_the_list_of_nodes_is_whole() {
    let bed = Bed::start().await;
    let kbheal = shop(&bed).await;
    corrupt(&bed, "shop-db-1").await;
    // These sort first, which puts every real machine on the second page.
    for index in 0..PAGE_SIZE {
        bed.create(Kind::Node, json!({"metadata": {"name": format!("a-{index}")}})).await;
    }
    let second_page = || Match::read("/nodes").query("continue=");
    let proxy = bed.proxy(&Kbheal::user());
    let forbidden = proxy.inject(Match::read("/nodes"), Fault::Status(403));
    let torn = proxy.inject(second_page(), Fault::Status(500));
    let daemon = kbheal.replica("a").through(&proxy).spawn();

    for fault in [forbidden, torn] {
        eventually("the list is tried again", secs(90), async || fault.hits() >= 2).await;
        let (code, why) = daemon.probe("/readyz").await.unwrap();
        assert!(code == 503 && why.contains("Node"), "{code} {why}");
        assert!(proxy.requests(&Match::write("/incidents")).is_empty());
        assert_eq!(lease_holder(&bed).await, "", "a blind replica must leave the Lease to others");
        fault.lift();
    }
    assert_healed_cleanly(&bed, &daemon, "shop-db-1.1").await;

    // A running daemon keeps its old list until it has the whole of a new one.
    let torn = proxy.inject(second_page(), Fault::Status(500));
    proxy.inject(Match::watch("/nodes").times(1), Fault::WatchExpired);
    eventually("the list is tried again", secs(90), async || torn.hits() >= 2).await;
    assert!(!daemon.is_ready().await);
    assert_eq!(bed.list(Kind::Incident).await.len(), 1);
}
