//! A SIGKILL at every single write. The writes are taken as they come, so a new one is covered without a word here.

mod rare_writes;
mod saboteur;

use kbheal_testbed::*;
use saboteur::{Saboteur, Writes};
use serde_json::Value;

use crate::support::*;

/// Counts the writes of each kind. Left out are notes of passing states, which a daemon may never get to see.
fn tally(writes: &Writes) -> Vec<&str> {
    let passing = ["incidents Held", "incidents Waiting", "Requested swapped=true", "stage=Verifying"];
    let lasting = writes.iter().filter(|write| !passing.iter().any(|state| write.contains(state)));
    lasting.map(|write| write.split(" pvc-").next().unwrap_or(write)).collect()
}

#[tokio::test]
async fn a_rebuild_survives_a_kill_before_and_after_each_write() {
    let bed = Bed::start().await;
    let kbheal = shop(&bed).await;
    let (mut daemon, proxy) = behind_proxy(&bed, &kbheal, "a").await;
    bed.wait_for(Kind::CopyAccount, "default.shop-db", "is stored", |_| true).await;
    let mut rebuild = async |incident: &str, fault| {
        let mut saboteur = Saboteur::new(&proxy, fault);
        bed.set_jobs(JobKind::Restore, JobOutcome::Hold);
        corrupt(&bed, "shop-db-1").await;
        let is_requested = async || {
            bed.find(Kind::Incident, incident)
                .await
                .is_some_and(|it| it.text("/status/attempts/0/stage") == "Requested")
        };
        saboteur.until(&mut daemon, "the request is sent", is_requested).await;
        bed.set_jobs(JobKind::Restore, JobOutcome::Succeed);
        saboteur.until(&mut daemon, "the rebuild ends", async || is_settled(&bed, incident).await).await;
        let writes = saboteur.finish();
        assert_healed_cleanly(&bed, &daemon, incident).await;
        writes
    };

    let clean = rebuild("shop-db-1.1", None).await;
    for write in ["POST incidents", "PATCH persistentvolumes Retain", "POST opsrequests"] {
        assert!(tally(&clean).contains(&write), "{write} is not among {clean:?}");
    }

    assert_eq!(tally(&rebuild("shop-db-1.2", Some(Fault::StallBefore)).await), tally(&clean));
    assert_eq!(tally(&rebuild("shop-db-1.3", Some(Fault::StallAfter)).await), tally(&clean));
    assert_eq!(kbheal.requests().await.len(), 3);
}

#[tokio::test]
async fn an_abort_survives_a_kill_before_and_after_each_write() {
    let bed = Bed::start().await;
    let kbheal = shop(&bed).await;
    let (mut daemon, proxy) = behind_proxy(&bed, &kbheal, "a").await;
    bed.set_jobs(JobKind::Restore, JobOutcome::Hold);
    let is_temporary = |claim: &Value| claim.name().starts_with("rebuild-");
    let is_restoring = async || bed.list(Kind::PersistentVolumeClaim).await.iter().any(is_temporary);
    let mut abort = async |incident: &str, fault| {
        let volume = bed.volume_of("shop-db-1").await;
        corrupt(&bed, "shop-db-1").await;
        wait_for_stage(&bed, incident, "Requested").await;
        eventually("the restore begins", secs(120), async || is_restoring().await).await;

        let mut saboteur = Saboteur::new(&proxy, fault);
        bed.repair("shop-db-1").await;
        let is_over = async || is_settled(&bed, incident).await && !is_restoring().await;
        saboteur.until(&mut daemon, "the abort is cleaned up", is_over).await;

        let incident = bed.get(Kind::Incident, incident).await;
        assert_eq!(story(&incident), ["Detected", "RebuildRequested", "RebuildAborted", "Recovered"]);
        assert_eq!(bed.volume_of("shop-db-1").await.uid(), volume.uid());
        assert_audit_is_whole(&bed, &daemon).await;
        saboteur.finish()
    };

    let clean = abort("shop-db-1.1", None).await;
    for write in ["PATCH opsrequests", "DELETE restores", "DELETE persistentvolumeclaims"] {
        assert!(tally(&clean).contains(&write), "{write} is not among {clean:?}");
    }

    assert_eq!(tally(&abort("shop-db-1.2", Some(Fault::StallBefore)).await), tally(&clean));
    assert_eq!(tally(&abort("shop-db-1.3", Some(Fault::StallAfter)).await), tally(&clean));
    assert_eq!(kbheal.requests().await.len(), 3);
}
