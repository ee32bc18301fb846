//! The operator's Switchover, with the refusals and hangs of the real one. It takes no time, and checks no lag.

use kbheal_model::*;
use serde_json::Value;

use super::{Replica, World};

const JOB_FAILED: &str = "the switchover job has not succeeded";

impl World {
    pub(super) fn accept_switchover(&mut self, key: &Key, spec: &Value) {
        let asked = &spec["switchover"][0];
        let heir =
            asked["candidateName"].as_str().or(asked["instanceName"].as_str()).and_then(|name| self.find_replica(name));
        let Some(heir) = heir.filter(|_| self.api.find(Kind::OpsRequest, key).is_none()).cloned() else { return };
        let (phase, failure) = self.switch_over(asked, &heir);
        let uid = self.api.new_uid();
        self.api.put(OpsRequest {
            key: key.clone(),
            uid,
            cluster: heir.cluster,
            is_own_switchover: true,
            phase: phase.into(),
            failure: failure.into(),
            created: Some(self.now),
            ..OpsRequest::default()
        });
        self.heirs.push(heir.name);
    }

    /// Returns the phase in which the request stays, and why it has failed.
    fn switch_over(&mut self, asked: &Value, heir: &Replica) -> (&'static str, &'static str) {
        let (cluster, is_job) = (self.api.get::<Cluster>(&heir.cluster), asked["candidateName"].is_null());
        if asked["componentName"].is_string()
            && self.api.get(&heir.set).is_some_and(|it: &Component| it.sharding.is_some())
        {
            return ("Failed", "the component is not in the Cluster's spec");
        }
        if cluster.is_some_and(|cluster| cluster.phase == "Updating") {
            return ("Failed", "Switchover is forbidden when Cluster.status.phase=Updating");
        }
        let members = || self.replicas().filter(|it| it.set == heir.set && self.api.get::<Pod>(&it.name).is_some());
        let leaving = members().find(|it| self.is_healthy(&it.name) && self.is_primary(&it.name));
        let leaving = leaving.map(|it| it.name.clone());
        let template = leaving.as_ref().and_then(|name| name.rsplit_once('-')).map_or("", |(template, _)| template);
        let is_valid = (0..members().count()).any(|ordinal| heir.name == format!("{template}-{ordinal}"));
        let job = format!("kb-switchover-job-{}-{}", heir.set, cluster.map_or(0, |cluster| cluster.generation));
        if is_job && (!is_valid || job.len() > 63) {
            return ("Creating", "");
        }
        let has_failed_job =
            self.api.all().any(|it: &OpsRequest| it.cluster == heir.cluster && it.failure == JOB_FAILED);
        if self.troubles.failing_switchovers || has_failed_job {
            return ("Failed", if is_job { JOB_FAILED } else { "the action has failed" });
        }
        let is_eligible = |name: &Text| members().any(|it| it.name == *name) && self.is_healthy(name);
        let winner = self.troubles.favourite.clone().filter(is_eligible).unwrap_or(heir.name.clone());
        let leaving = leaving.filter(|_| !self.troubles.no_failover);
        if let Some(leaving) = &leaving {
            self.set_role(leaving, "secondary");
            self.set_role(&winner, "primary");
        }
        match leaving.is_some() && winner == heir.name {
            true => ("Succeed", ""),
            // It waits for the role for ever, and never looks at its timeout.
            false if is_job => ("Running", ""),
            false => ("Failed", ""),
        }
    }
}
