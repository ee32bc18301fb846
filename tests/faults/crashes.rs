//! A SIGKILL at every single write. The writes are taken as they come, so a new one is covered without a word here.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use kbheal_testbed::*;
use serde_json::Value;

use crate::support::*;

type Writes = BTreeSet<String>;

/// What a write does, without names and times. Leases and Events are no part of a rebuild.
fn purpose(request: &ProxiedRequest) -> Option<String> {
    let parts: Vec<&str> = request.path.split('/').collect();
    let is_named = request.method != "POST" && request.query.is_empty();
    let resource = parts[parts.len() - 1 - usize::from(is_named)];
    let body: Value = serde_json::from_str(&request.body).unwrap_or_default();
    let detail = match resource {
        "leases" | "events" | "selfsubjectaccessreviews" => return None,
        "incidents" if is_named => {
            let status = &body[1]["value"];
            let last = |list| status.items(list).last().cloned().unwrap_or_default();
            let attempt = last("/attempts");
            format!(
                "{} stage={} swapped={} last={} new={}",
                status.text("/phase"),
                attempt.text("/stage"),
                attempt["swapped"] == true,
                last("/records").text("/event"),
                status.items("/newVolumes").len()
            )
        }
        "persistentvolumes" => format!("{} {}", body.text("/spec/persistentVolumeReclaimPolicy"), parts[4]),
        _ => String::new(),
    };
    Some(format!("{} {resource} {detail}", request.method).trim_end().to_owned())
}

/// Counts the writes of each kind. Left out are notes of passing states, which a daemon may never get to see.
fn tally(writes: &Writes) -> Vec<&str> {
    let passing = ["incidents Held", "incidents Waiting", "Requested swapped=true", "stage=Verifying"];
    let lasting = writes.iter().filter(|write| !passing.iter().any(|state| write.contains(state)));
    lasting.map(|write| write.split(" pvc-").next().unwrap_or(write)).collect()
}

/// Stalls the first try of each write, and kills the daemon there. With no fault it only takes notes.
struct Saboteur {
    fault: Option<Fault>,
    rule: Rule,
    writes: Arc<Mutex<Writes>>,
    kills: usize,
}

impl Saboteur {
    fn new(proxy: &Proxy, fault: Option<Fault>) -> Self {
        let writes = Arc::<Mutex<Writes>>::default();
        let seen = writes.clone();
        let is_first_try = move |request: &ProxiedRequest| {
            purpose(request).is_some_and(|write| seen.lock().expect("no panic").insert(write)) && fault.is_some()
        };
        let rule = proxy.inject(Match::write("").when(is_first_try), fault.unwrap_or(Fault::StallBefore));
        Self { fault, rule, writes, kills: 0 }
    }

    async fn until(&mut self, daemon: &mut Replica, what: &str, mut is_done: impl AsyncFnMut() -> bool) {
        eventually(&format!("{what} despite {:?}", self.fault), secs(240), async || {
            let is_done = is_done().await;
            if self.rule.hits() > self.kills {
                self.kills += 1;
                daemon.restart().await;
                return false;
            }
            is_done && (self.fault.is_none() || self.rule.hits() == self.writes.lock().expect("no panic").len())
        })
        .await;
    }

    fn finish(self) -> Writes {
        self.rule.lift();
        self.writes.lock().expect("no panic").clone()
    }
}

#[tokio::test]
async fn a_rebuild_survives_a_kill_before_and_after_each_write() {
    let bed = Bed::start().await;
    let kbheal = shop(&bed).await;
    let (mut daemon, proxy) = behind_proxy(&bed, &kbheal, "a").await;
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
