//! Watches whose sockets stay open and say nothing.

use kbheal_testbed::*;

use crate::support::*;

#[tokio::test]
async fn a_node_that_returns_unseen_is_not_rebuilt_and_a_later_loss_is() {
    let bed = Bed::start().await;
    let kbheal = shop(&bed).await;
    let (daemon, proxy) = behind_proxy(&bed, &kbheal, "a").await;
    let node = bed.node_of("shop-db-1").await;

    // The daemon has made up its mind, and is kept from acting until the node is back.
    let delay = proxy.inject(Match::write("/incidents").body("RebuildRequested"), Fault::StallBefore);
    bed.delete_node(&node).await;
    delay.wait_for_hit().await;
    let silence = proxy.inject(Match::watch(""), Fault::Silence);
    proxy.close_watches(&Match::any());
    bed.power_on(&node).await;
    bed.wait_for(Kind::Pod, "shop-db-1", "is ready", Object::is_ready).await;
    delay.lift();

    bed.wait_for_phase(Kind::Incident, "shop-db-1.1", "Recovered").await;
    eventually("the old volume is given back", secs(60), async || is_settled(&bed, "shop-db-1.1").await).await;
    assert!(proxy.requests(&Match::write("/opsrequests")).is_empty());

    // Once the silence is noticed, every watch comes back but that of the nodes.
    let no_nodes = proxy.inject(Match::read("/nodes"), Fault::Status(503));
    silence.lift();
    corrupt(&bed, "shop-db-2").await;
    wait_for_log(&daemon, "the watch has gone silent").await;
    kbheal.wait_for_hold("shop-db-2.1", "StaleView").await;
    assert_eq!(daemon.probe("/readyz").await.map(|(code, _)| code), Some(503));
    assert!(proxy.requests(&Match::write("/opsrequests")).is_empty());

    no_nodes.lift();
    assert_healed_cleanly(&bed, &daemon, "shop-db-2.1").await;
    assert_eq!(kbheal.requests().await.len(), 1);
    daemon.wait_until_ready().await;
}
