//! Stalls a daemon's writes, and kills it there.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use kbheal_testbed::*;
use serde_json::Value;

pub type Writes = BTreeSet<String>;

/// What a write does, without names and times. Leases and Events are no part of a rebuild.
fn purpose(request: &ProxiedRequest) -> Option<String> {
    let parts: Vec<&str> = request.path.trim_end_matches("/status").split('/').collect();
    let is_named = request.method != "POST" && request.query.is_empty();
    let resource = parts[parts.len() - 1 - usize::from(is_named)];
    let body: Value = serde_json::from_str(&request.body).unwrap_or_default();
    let detail = match resource {
        _ if request.query.contains("dryRun") => return None,
        "leases" | "healingstatuses" | "events" | "selfsubjectaccessreviews" => return None,
        "incidents" if request.method == "PATCH" => {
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
        "opsrequests" if body["metadata"].get("finalizers").is_some() => "finalizers".to_owned(),
        _ => String::new(),
    };
    Some(format!("{} {resource} {detail}", request.method).trim_end().to_owned())
}

/// Stalls the first try of each write that gets as far as this trap. With no fault it only takes notes.
struct Trap {
    fault: Option<Fault>,
    rule: Rule,
    writes: Arc<Mutex<Writes>>,
}

impl Trap {
    fn new(proxy: &Proxy, fault: Option<Fault>, is_wanted: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        let writes = Arc::<Mutex<Writes>>::default();
        let seen = writes.clone();
        let is_first_try = move |request: &ProxiedRequest| {
            let write = purpose(request).filter(|write| is_wanted(write));
            write.is_some_and(|write| seen.lock().expect("no panic").insert(write)) && fault.is_some()
        };
        let rule = proxy.inject(Match::write("").when(is_first_try), fault.unwrap_or(Fault::StallBefore));
        Self { fault, rule, writes }
    }

    fn stalls(&self) -> usize {
        self.fault.map_or(0, |_| self.writes.lock().expect("no panic").len())
    }
}

pub struct Saboteur {
    traps: Vec<Trap>,
    kills: usize,
}

impl Saboteur {
    /// For every write.
    pub fn new(proxy: &Proxy, fault: Option<Fault>) -> Self {
        Self { traps: vec![Trap::new(proxy, fault, |_| true)], kills: 0 }
    }

    /// For the writes that have one of these `parts`: a kill before the first try, and another after the second.
    pub fn on_both_sides(proxy: &Proxy, parts: &'static [&'static str]) -> Self {
        let trap = |fault| Trap::new(proxy, Some(fault), move |write| parts.iter().any(|part| write.contains(part)));
        Self { traps: [Fault::StallBefore, Fault::StallAfter].map(trap).into(), kills: 0 }
    }

    pub async fn until(&mut self, daemon: &mut Replica, what: &str, mut is_done: impl AsyncFnMut() -> bool) {
        let faults: Vec<Fault> = self.traps.iter().filter_map(|trap| trap.fault).collect();
        let rules: Vec<Rule> = self.traps.iter().map(|trap| trap.rule.clone()).collect();
        let is_over = async |kills| is_done().await && kills == self.traps.iter().map(Trap::stalls).sum::<usize>();
        daemon.restart_at_each(&rules, &mut self.kills, &format!("{what} despite {faults:?}"), is_over).await;
    }

    /// The writes that have met every trap.
    pub fn finish(self) -> Writes {
        self.traps.iter().for_each(|trap| trap.rule.lift());
        self.traps.last().map(|trap| trap.writes.lock().expect("no panic").clone()).unwrap_or_default()
    }
}
