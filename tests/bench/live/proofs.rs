//! What the proofs at rest cost, with 3,000 PostgreSQL instances whose Patroni is a canned reply on loopback.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use anyhow::ensure;
use kbheal_testbed::*;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
    time::sleep,
};

use super::{load, open_accounts, rest};
use crate::{KBHEAL, fleet::Fleet, policies};

const MINUTES: usize = 3;
const WITHOUT_PROOF: &str = "apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: postgresql}
spec: {componentDefs: ['postgresql*'], from: [{source: Replica}]}
";

pub async fn measure() -> anyhow::Result<()> {
    let fleet = Fleet::new(1000, 3000)?.of_postgresql();
    let bed = Bed::builder().bare().version(Version::V1_0).start().await;
    let kbheal = Kbheal::install(&bed, KBHEAL).await;
    load::load(&bed, &fleet).await?;
    let proofs = serve(&fleet).await?;
    let stock = policies::hundred()?;
    kbheal.set_policies(&[&stock]);
    open_accounts(&bed, &kbheal, &fleet).await;

    let mut shares = Vec::new();
    for (title, documents) in [("with no proof", &[&stock, WITHOUT_PROOF][..]), ("with the stock proof", &[&stock])] {
        kbheal.set_policies(documents);
        let mut daemon = kbheal.replica("kbheal").settle(None).start().await;
        // Each verdict that changes is stored.
        let passing = if documents.len() == 1 { 2 * fleet.clusters } else { 0 };
        eventually("the accounts are up to date", secs(900), async || count_passing(&bed).await == passing).await;
        sleep(secs(60)).await;
        println!("{title}:");
        proofs.store(0, Ordering::Relaxed);
        shares.push(rest(&bed, &fleet, &daemon, secs(60 * MINUTES as u64)).await?);
        let taken = proofs.load(Ordering::Relaxed);
        println!("{} proofs a minute", taken / MINUTES);
        ensure!(
            taken >= passing * (MINUTES - 1) && (passing > 0 || taken == 0),
            "the proofs are not as they should be"
        );
        daemon.terminate().await;
    }
    println!("the proofs take {:.2}% of a core", shares[1] - shares[0]);
    Ok(())
}

async fn count_passing(bed: &Bed) -> usize {
    let accounts = bed.list(Kind::CopyAccount).await;
    accounts.iter().flat_map(|it| it.items("/status/copies")).filter(|copy| copy["verdict"] == "Passes").count()
}

/// Returns the count of the replicas' answers.
async fn serve(fleet: &Fleet) -> anyhow::Result<Arc<AtomicUsize>> {
    let count = Arc::new(AtomicUsize::new(0));
    for (cluster, ordinal) in (0..fleet.clusters).flat_map(|cluster| [0, 1, 2].map(|ordinal| (cluster, ordinal))) {
        let listener = TcpListener::bind(format!("127.{}.{ordinal}:8008", Fleet::subnet_of(cluster))).await?;
        let (body, count) = (reply(ordinal).to_string(), count.clone());
        let response = format!("HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n\r\n{body}");
        tokio::spawn(async move {
            while let Ok((mut stream, _)) = listener.accept().await {
                if stream.read(&mut [0; 1024]).await.is_ok() && stream.write_all(response.as_bytes()).await.is_ok() {
                    count.fetch_add(usize::from(ordinal > 0), Ordering::Relaxed);
                }
            }
        });
    }
    Ok(count)
}

fn reply(ordinal: usize) -> Value {
    let (time, position) = ("2026-12-25 12:00:00.123456+00:00", 83_886_080);
    let follower = |ordinal: usize| {
        json!({"usename": "standby", "application_name": format!("shop-{ordinal}"), "client_addr": "127.100.0.1",
            "state": "streaming", "sync_state": "async", "sync_priority": 0})
    };
    let mut reply = match ordinal {
        0 => json!({"role": "primary", "xlog": {"location": position}, "replication": [follower(1), follower(2)]}),
        _ => json!({"role": "replica", "replication_state": "streaming", "xlog": {"received_location": position,
            "replayed_location": position, "replayed_timestamp": time, "paused": false}}),
    };
    let common = json!({"state": "running", "postmaster_start_time": time, "server_version": 150_014, "timeline": 1,
        "dcs_last_seen": 1_798_200_000, "database_system_identifier": "7588000000000000000"});
    reply.as_object_mut().into_iter().for_each(|reply| reply.extend(common.as_object().cloned().unwrap_or_default()));
    reply["patroni"] = json!({"version": "4.0.4", "scope": "shop", "name": format!("shop-{ordinal}")});
    reply
}
