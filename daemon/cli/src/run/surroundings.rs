//! What can change under a running daemon: its policies, its rights, Prometheus, KubeBlocks, and the clock.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use kbheal_k8s::{Api, Error, admission, discovery, rights};
use kbheal_model::{
    Kind, Release,
    directive::{Directive, Stage},
    time::Time,
};
use kbheal_policy::{PolicySet, Problem};
use tokio::time::Instant;

use super::{daemon::Daemon, prometheus};
use crate::policies::{Rejected, reload::Reload};

const LOOK_AROUND_EVERY: Duration = Duration::from_secs(60);
const TRY_POLICIES_EVERY: Duration = Duration::from_secs(5);
const SMALLEST_CLOCK_STEP: TimeDelta = TimeDelta::seconds(5);

/// A dry run keeps its records in memory, apart from those of any real daemon.
pub(super) async fn kinds_to_watch(api: &Api, is_dry_run: bool) -> kbheal_k8s::Result<Vec<Kind>> {
    let kinds = rights::readable_kinds(api, true, Kind::is_optional).await?;
    Ok(kinds.into_iter().filter(|kind| !(is_dry_run && kind.is_kbheals())).collect())
}

impl Daemon {
    pub(super) fn reload(&mut self, Reload { parsed, revision, files_hash }: Reload) {
        self.journal.files_hash = files_hash;
        self.surroundings.waiting = match parsed {
            Ok(policies) => Some((policies, Instant::now())),
            Err(rejected) => {
                self.journal.policies_rejected(&rejected, revision);
                None
            }
        };
    }

    /// After a failure, the last alerts count for a while yet.
    pub(super) fn hear_prometheus(&mut self, reply: prometheus::Reply) {
        self.driver.context.prometheus_failure = reply.as_ref().err().cloned();
        if let Ok(read) = reply {
            self.driver.context.take_in_alerts(Some(read));
        }
    }

    /// Policies that kbheal could not act on would fail on the night, and keep the next replica from starting.
    pub(super) async fn adopt_waiting_policies(&mut self) {
        let Some((policies, _)) = self.surroundings.waiting.take_if(|(_, due)| *due <= Instant::now()) else { return };
        let (context, version) = (&self.driver.context, self.api.version);
        let needs = |policies: &PolicySet| rights::Needs::of_daemon(policies, version, !context.is_observing_only());
        match rights::require(&self.api, &needs(&policies).beyond(&needs(&context.policy_files()))).await {
            Ok(()) => {
                // The right to watch them may have come together with the first Delegation.
                let lacks_teams =
                    [Kind::TeamPolicy, Kind::Namespace].iter().any(|kind| !self.surroundings.kinds.contains(kind));
                if (policies.delegates() || policies.selects_namespaces()) && lacks_teams {
                    self.surroundings.is_outdated = kinds_to_watch(&self.api, self.is_dry_run())
                        .await
                        .is_ok_and(|kinds| kinds != self.surroundings.kinds);
                }
                self.journal.policies_loaded(&policies);
                self.driver.context.set_policies(policies);
                self.surroundings.looked = None;
            }
            Err(error) => {
                let rejected = Rejected(vec![Problem::in_file("the policies", error.to_string())]);
                if self.journal.rejection().is_none_or(|told| !told.starts_with(&rejected.to_string())) {
                    self.journal.policies_rejected(&rejected, policies.revision.clone());
                }
                self.surroundings.waiting = Some((policies, Instant::now() + TRY_POLICIES_EVERY));
            }
        }
    }

    /// A right can be granted without a restart, as the remedy for a hold. At rest nothing is asked, unless the
    /// operator's release changes.
    pub(super) async fn look_around(&mut self, is_asked: bool) {
        let context = &self.driver.context;
        let has_new_order =
            context.snapshot.unordered::<Directive>().any(|it| it.status.stage == Stage::New && it.spec.by != "kbheal");
        let is_waited_for = is_asked || has_new_order || context.open_incidents().next().is_some();
        let release = context.snapshot.release();
        let is_due =
            |(at, then): &(Instant, Release)| *then != release || (is_waited_for && at.elapsed() >= LOOK_AROUND_EVERY);
        if self.surroundings.looked.as_ref().is_some_and(|looked| !is_due(looked)) {
            return;
        }
        if let Err(error) = self.read_rights().await.and(self.notice_upgrade().await) {
            tracing::warn!(cause = error.to_string(), "cannot look up kbheal's rights and the release of KubeBlocks");
        }
        self.surroundings.looked = Some((Instant::now(), self.driver.context.snapshot.release()));
    }

    async fn read_rights(&mut self) -> Result<(), Error> {
        let is_dry_run = self.is_dry_run();
        let context = &mut self.driver.context;
        if !context.is_observing_only() {
            context.rights = rights::optional(&self.api).await?;
        }
        if !is_dry_run {
            context.snapshot.names_vouched_since = admission::vouched_since(&self.api).await?;
        }
        Ok(())
    }

    async fn notice_upgrade(&mut self) -> Result<(), Error> {
        let (then, now) = (self.api.version, discovery::kubeblocks(&self.api).await?);
        if now != then {
            tracing::info!(from = %then, to = %now, "KubeBlocks has changed");
            self.surroundings.is_outdated =
                now.capabilities().workloads_version != then.capabilities().workloads_version;
            if !self.surroundings.is_outdated {
                (self.api.version, self.driver.context.snapshot.version) = (now, now);
            }
        }
        // The CRDs of a former KubeBlocks are removed at the end of a migration, and their watch would stay out of contact.
        if self.driver.context.snapshot.stale().keys().any(|kind| kind.is_optional()) {
            self.surroundings.is_outdated |=
                kinds_to_watch(&self.api, self.is_dry_run()).await? != self.surroundings.kinds;
        }
        Ok(())
    }

    /// The wall clock, after the driver has been told of any jump that it has made.
    pub(super) fn now(&mut self) -> Time {
        let (steady, wall) = std::mem::replace(&mut self.surroundings.clocks, (Instant::now(), Utc::now()));
        let (steady_now, now) = self.surroundings.clocks;
        let step = now - wall - TimeDelta::from_std(steady_now - steady).unwrap_or_default();
        if step.abs() >= SMALLEST_CLOCK_STEP {
            tracing::warn!(seconds = step.num_seconds(), "the clock has been set; waits keep their length");
            self.driver.clock_was_set(step);
        }
        now
    }
}
