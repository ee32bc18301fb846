//! The status page when a great deal is wrong.

use kbheal_testbed::*;

use crate::KBHEAL;

#[tokio::test]
async fn the_fifth_open_incident_is_a_row_that_links_to_its_card() {
    let bed = Bed::builder().nodes(2).start().await;
    let kbheal = Kbheal::install(&bed, KBHEAL).await;
    let clusters = ["shop0", "shop1", "shop2", "shop3", "shop4"];
    for cluster in clusters {
        bed.submit_cluster(ClusterSpec::new(cluster).replicas(2)).await;
    }
    for cluster in clusters {
        bed.wait_for_roles(cluster).await;
    }
    kbheal.set_policies(&[&stock_policy("node-gone")]);
    let daemon = kbheal.replica("a").args(&["--observe-only"]).start().await;

    bed.delete_node("node-1").await;

    let incidents = eventually("the page has an incident for each cluster", secs(90), async || {
        let (_, page) = daemon.probe("/").await?;
        let section = page.split_once(r#"<section id="incidents">"#)?.1.split_once("</section>")?.0;
        clusters.iter().all(|cluster| section.contains(cluster)).then(|| section.to_owned())
    })
    .await;
    let (cards, rows) = incidents.split_once("<table>").expect("a table");
    assert_eq!((cards.matches("<article").count(), rows.matches("<tr>").count()), (4, 1), "{incidents}");
    let fifth = clusters.into_iter().find(|cluster| !cards.contains(cluster)).expect("a cluster with no card");
    assert!(rows.contains(&format!(r#"<a href="?q=default/{fifth}-db-"#)), "{rows}");
}
