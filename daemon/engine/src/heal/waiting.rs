//! An incident with no attempt under way: timers, approvals, and whether it is over.

use chrono::TimeDelta;
use kbheal_model::{
    Cluster, Mode, PersistentVolumeClaim,
    account::Place,
    hold::{Class, Reason},
    incident::{Incident, Motive, Phase, State, Timer, VolumeRef},
    record::Event,
    replica_group::Disk,
    text::{because, shortened},
    time::{Duration, Time},
};
use kbheal_policy::RebuildSpec;

use super::{reconciler::IncidentReconciler, tasks::After, verifying::Swap};
use crate::{
    Effect,
    context::{FIRST_REPORT, Match, UNMATCHED_ALERT_AFTER},
    decide::{Cause, Mandate, Subject, stakes},
};

const START_OF_A_POD: Duration = Duration::minutes(2);

impl<'a> IncidentReconciler<'a> {
    pub fn wait(&mut self) -> Option<Effect> {
        let is_new = self.incident.is_blank();
        let Some(subject) = self.subject else {
            if self.is_only_stopped() {
                self.wait_for_a_start();
            } else if !is_new {
                self.incident.status.detected_at.get_or_insert(self.now);
                self.close_without_healing("The instance or its cluster no longer exists.");
            }
            return None;
        };
        if self.doubt_a_return(subject) {
            return None;
        }
        self.consider_rebuild(subject, is_new)
    }

    /// An instance that is stopped or scaled away comes back on the claims that it has left, and those are in doubt.
    pub fn is_only_stopped(&self) -> bool {
        let (snapshot, Incident { key, spec, status, .. }) = (&self.context.snapshot, &self.incident);
        let cluster = snapshot.get::<Cluster>(&key.namespace, &spec.cluster);
        let mut known = status.attempts.iter().flat_map(|attempt| &attempt.old_volumes).chain(&status.volumes);
        self.incident.doubted_since().is_some()
            && cluster.is_some_and(|cluster| cluster.uid == spec.cluster_uid && !cluster.deleting)
            && known.any(|old| {
                snapshot.get::<PersistentVolumeClaim>(&key.namespace, &old.claim).is_some_and(|claim| !claim.deleting)
            })
    }

    fn wait_for_a_start(&mut self) {
        // On a volume that was never handed over it has not run, so there is no data to look at.
        let is_bound = |volume: &VolumeRef| {
            let claim = self.context.snapshot.get::<PersistentVolumeClaim>(&self.incident.key.namespace, &volume.claim);
            claim.is_some_and(|claim| claim.phase != "Pending")
        };
        match self.incident.last_swap().cloned() {
            Some(attempt) if attempt.is_half_restored() && attempt.old_volumes.iter().all(is_bound) => self.doubt(
                &attempt,
                Reason::RestoreUnfinished,
                "The instance was stopped before the restore's postReady stage had finished",
            ),
            _ if self.incident.status.phase() == Phase::Unverified => self.hold(self.incident.status.holds.clone()),
            _ => {
                let message =
                    "The instance is stopped, and its new volumes are not proven. Start it, or delete its claims.";
                self.hold(vec![Reason::ClusterBusy.because(message).of_class(Class::Remedy)]);
            }
        }
    }

    pub fn judge_or_try_again(&mut self) -> Option<Effect> {
        match self.subject.map_or((Swap::NotUp, None), |subject| self.conclude_swap(subject)) {
            (Swap::Concluded | Swap::BeingProven, question) => question,
            _ if self.incident.last_swap().is_some_and(|attempt| self.after(attempt) == After::Running) => None,
            (Swap::NotUp | Swap::Stale, question) => self.wait().or(question),
        }
    }

    pub fn keep_holding(&mut self) -> Option<Effect> {
        self.hold(self.incident.status.holds.clone());
        None
    }

    pub fn close_as_acknowledged(&mut self) -> Option<Effect> {
        self.take_in_approval(None);
        self.close_without_healing("The unverified rebuild was acknowledged. Its volumes stay on Retain.");
        None
    }

    fn consider_rebuild(&mut self, subject: Subject, is_new: bool) -> Option<Effect> {
        let is_healthy = subject.instance.is_healthy();
        let mut matches = self.matches(subject);
        if let Some(query) = matches.iter().find_map(Match::query) {
            return Some(Effect::Ask(query));
        }
        // A `when` that fails for every instance must not open an incident for every healthy one. Nor is a primary ever proven.
        let is_primary = subject.group.is_primary(subject.instance);
        let is_idle = |deciding: &Match| deciding.doubt.is_some() && (!deciding.lacks_a_signal() || is_primary);
        if is_healthy && matches.first().is_some_and(is_idle) {
            matches.clear();
        }
        if is_new && matches.first().is_some_and(|deciding| self.may_be_passing(deciding)) {
            return None;
        }
        if is_new && matches.is_empty() {
            return None;
        }
        self.run_timers(&matches, is_healthy);

        if self.has_outlived_its_refusal(subject, &matches) {
            self.record(
                Event::Closed,
                "The refusal was for a lesser trouble, so a new incident takes this one up.",
                |_| {},
            );
            self.close(State::Closed);
            return None;
        }

        let Some(mandate) = Mandate::find(self.context, &self.incident, matches.first(), self.now) else {
            self.lose_cause(subject);
            return None;
        };
        self.adopt(subject, &mandate);
        let motive =
            mandate.spec.rebuild.motive().filter(|motive| is_healthy && (*motive == Motive::Move || !is_primary));
        let is_wanted = !is_healthy || motive.is_some();
        let status = &mut self.incident.status;
        // What only observes must not put a backup out of use. A repair stays one, since its backups stay in doubt.
        status.motive = status
            .motive
            .filter(|known| *known == Motive::Repair)
            .or(motive.filter(|_| mandate.spec.mode != Mode::Observe));
        if let Some(request) = &self.incident.spec.request
            && is_healthy
            && (!is_wanted || self.was_aborted_since(request.at) || self.incident.spec.refusal.is_some())
        {
            self.close_without_healing("The instance is healthy, so the rebuild that was asked for is dropped.");
            return None;
        }
        self.take_in_approval((is_wanted || mandate.spec.rebuild.allow_ready).then_some(&mandate.spec));
        self.incident.status.loss = stakes::loss_of_rebuild(&self.case(subject, &mandate, None));
        if let Cause::Match { sustained_for } = mandate.cause
            && is_wanted
            && !sustained_for.has_passed(mandate.matched_since, self.now)
        {
            self.lift_holds();
            return None;
        }
        self.decide(subject, &mandate)
    }

    /// Whoever declined a repair has said nothing of a lost node. A restart is no new trouble, so a policy has to wait out its `for`.
    fn has_outlived_its_refusal(&self, Subject { group, instance }: Subject, matches: &[Match]) -> bool {
        let Incident { spec, status, .. } = &self.incident;
        let has_waited = |found: &Match| {
            let since = self.incident.matched_since(&found.policy.spec.hash);
            found.policy.spec.rebuild.motive().is_none()
                && since.is_some_and(|since| found.policy.sustained_for.has_passed(since, self.now))
        };
        spec.refusal.is_some()
            && status.state == State::Waiting
            && status.refused_while.is_some_and(|then| self.context.plight(group, instance) > then)
            && matches.first().is_some_and(has_waited)
    }

    fn was_aborted_since(&self, time: Time) -> bool {
        self.incident
            .status
            .attempts
            .last()
            .is_some_and(|last| last.is_aborted() && last.counts() && last.started_at >= time)
    }

    /// Every start of a pod would otherwise leave an Incident.
    fn may_be_passing(&self, found: &Match) -> bool {
        let grace = found.policy.sustained_for.min(START_OF_A_POD);
        self.seen_since(found).is_some_and(|since| !grace.has_passed(since, self.now))
    }

    fn seen_since(&self, found: &Match) -> Option<Time> {
        Some(self.finding?.candidate(&found.policy.spec.name).filter(|_| found.policy.matches_in_passing())?.since)
    }

    /// A timer stands at zero while the match is in doubt, or the instance is healthy and the policy is not for such.
    /// Otherwise a policy that had long matched a healthy instance would rebuild it at its first unready second.
    fn run_timers(&mut self, matches: &[Match], is_healthy: bool) {
        let applies = |found: &&Match| !is_healthy || found.policy.spec.rebuild.motive().is_some();
        let running = matches.iter().filter(applies).filter(|found| found.doubt.is_none());
        let timer = |found: &Match| {
            let policy_hash = found.policy.spec.hash.clone();
            let before_the_incident = || {
                self.seen_since(found)
                    .filter(|_| self.incident.status.detected_at.is_none())
                    .map(|since| since.max(self.now - TimeDelta::seconds(START_OF_A_POD.as_seconds().into())))
            };
            let since = self.incident.matched_since(&policy_hash).or_else(before_the_incident);
            // One that lies ahead was started by a clock that has been set back since.
            Timer { since: since.map_or(self.now, |since| since.min(self.now)), policy_hash }
        };
        self.incident.status.timers = running.map(timer).collect();
    }

    pub fn detect(&mut self, Subject { group, instance }: Subject) {
        let status = &mut self.incident.status;
        if status.detected_at.is_none() {
            status.detected_at = Some(self.now);
            let signs = [
                self.finding.and_then(|finding| finding.unhealthy_since),
                group.account.copy_of(instance.name).filter(|copy| copy.place == Place::Down).map(|copy| copy.since),
                instance.location.node().filter(|node| node.is_silent()).and_then(|node| node.down_since),
            ];
            status.began_at = Some(signs.into_iter().flatten().fold(self.now, Time::min));
            status.node = instance.location.name().unwrap_or_default().into();
            status.zone = instance.location.zone().unwrap_or_default().into();
            status.volumes.extend(self.finding.and_then(|finding| finding.former_volume.as_deref().cloned()));
        }
        if status.volumes.is_empty() && status.attempts.is_empty() {
            status.volumes = instance
                .disks
                .iter()
                .filter(|disk| disk.claim.is_some_and(|claim| claim.volume.is_some()))
                .map(Disk::reference)
                .collect();
        }
        #[cfg(test)]
        status.volumes.retain(|_| !crate::tests::Guard::Hold(Reason::VolumeReplaced).is_off());
    }

    fn adopt(&mut self, subject: Subject, mandate: &Mandate) {
        self.detect(subject);
        let (status, spec) = (&mut self.incident.status, &mandate.spec);
        status.node_replaced = self.finding.is_some_and(|finding| finding.facts.node.replaced);
        status.unmatched_since = None;
        status.mode = spec.mode;
        if status.policy_hash == spec.hash {
            return;
        }
        (status.policy, status.policy_hash) = (spec.name.clone(), spec.hash.clone());
        let message = match (&self.incident.spec.request, self.finding) {
            (Some(request), _) => {
                format!("{} asked for a rebuild.{}", shortened(&request.by, 200), self.doubt_about_names())
            }
            (None, Some(finding)) => {
                format!(
                    "Policy {} matches: {}.",
                    spec.name,
                    self.context.symptoms(&self.incident.instance(), &finding.facts)
                )
            }
            (None, None) => format!("Policy {} has changed.", spec.name),
        };
        self.lift_holds();
        self.record(Event::Detected, message, |_| {});
    }

    fn lose_cause(&mut self, Subject { group, instance }: Subject) {
        self.take_in_approval(None);
        if self.incident.last_swap().is_some() {
            let policy = &self.incident.status.policy;
            let message = format!(
                "A rebuild was left unfinished and its policy, {policy}, is no longer loaded. \
                 Bring the policy back, or run `kbheal rebuild`."
            );
            return match self.incident.stale_attempt() {
                Some(stale) => self.hold(vec![self.incident.proof_failed(stale, &message)]),
                None => self.hold(vec![Reason::PolicyError.because(message)]),
            };
        }
        let since = self.incident.status.unmatched_since.unwrap_or(self.now);
        if instance.is_healthy() && (!instance.was_ready_before_its_node() || FIRST_REPORT.has_passed(since, self.now))
        {
            let why = match self.incident.status.motive {
                Some(Motive::Move) => "The instance is no longer to be moved.",
                Some(Motive::Repair) if group.is_primary(instance) => {
                    "The replica has become the primary, so it can no longer be judged."
                }
                _ => return self.close_without_healing("The instance is healthy again."),
            };
            self.record(Event::Closed, why, |_| {});
            return self.close(State::Closed);
        }
        // A pod whose node has come back needs a while to start.
        self.incident.status.unmatched_since = Some(since);
        // With its claim gone, it may yet come up blank.
        let is_on_own_claims = self.incident.status.volumes.iter().all(|old| {
            instance
                .disks
                .iter()
                .filter_map(|disk| disk.claim)
                .any(|claim| claim.uid == old.claim_uid && !claim.deleting)
        });
        match is_on_own_claims && UNMATCHED_ALERT_AFTER.has_passed(since, self.now) {
            true => self.close_without_healing("No policy matches any more, though the instance is still unhealthy."),
            false => self.lift_holds(),
        }
    }

    /// Records a new approval, and voids one that was given for anything but `spec`.
    pub fn take_in_approval(&mut self, spec: Option<&RebuildSpec>) {
        let Some(approval) = self.incident.spec.approval.clone() else { return };
        if self.incident.status.approval_seen.replace(approval.at) != Some(approval.at) {
            let overrides: Vec<String> = approval.overrides.iter().map(Reason::to_string).collect();
            let lifting =
                if overrides.is_empty() { String::new() } else { format!(", overriding {}", overrides.join(", ")) };
            let (by, reason) = (shortened(&approval.by, 200), because(&approval.reason));
            self.record(
                Event::Approved,
                format!("{by} approved{lifting}{reason}.{}", self.doubt_about_names()),
                |_| {},
            );
            self.incident.status.approved_loss = self.incident.status.loss;
        }
        let was_good = self.incident.valid_approval(&approval.policy_hash).is_some();
        if spec.is_none_or(|spec| spec.hash != approval.policy_hash) {
            self.incident.status.approval_voided = Some(approval.at);
            if let Some(spec) = spec.filter(|_| was_good) {
                let message = format!(
                    "The approval by {} is void: another policy, or another version of {}, now decides.",
                    approval.by, spec.name
                );
                self.record(Event::ApprovalVoided, message, |_| {});
            }
        }
    }
}
