//! Judges a rebuild by the volumes that the instance ended up on, not by the operator's word.

use kbheal_model::{
    OpsRequest, PersistentVolume, RETAIN, Text, Trigger,
    facts::{PostProvisionFacts, RebuildFacts},
    hold::{Class, Reason},
    incident::{Attempt, Ending, Incident, ProofResult, Stage, State},
    record::Event,
    replica_group::{Disk, ReplicaGroup},
    run::{PostProvisionRef, RunPhase},
    time::Duration,
};
use kbheal_policy::PolicySet;

use super::{prove::Judgement, reconciler::IncidentReconciler, tasks::After};
use crate::{
    Effect,
    decide::{Subject, guards},
};

/// How long an instance may take to look healthy after the operator has said that it is.
const VERIFY_WITHIN: Duration = Duration::minutes(5);

enum Origin {
    /// Made by the attempt.
    Ours,
    /// Made by someone's own rebuild of this instance.
    ByHand,
    /// Not the attempt's. That is wrong only once the instance runs on it.
    Other,
    /// Shared with another instance's rebuild, which is wrong at once.
    Crossed(String),
}

/// Where the incident's last swap stands.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Swap {
    /// There was none, or the instance does not run on its volumes.
    NotUp,
    BeingProven,
    Stale,
    /// The incident has ended, or has been handed to a person.
    Concluded,
}

impl IncidentReconciler<'_> {
    pub fn verify(&mut self) -> Option<Effect> {
        let (swap, question) = self.subject.map_or((Swap::Concluded, None), |subject| self.conclude_swap(subject));
        let mut attempt = self.incident.active_attempt()?.clone();
        let settle = self.context.options.settle;
        let keeps_failing =
            self.progress().is_some_and(|progress| progress.is_unsettled_for(VERIFY_WITHIN, settle, self.now));
        // The proof attempt times only the pod, which can be up while its volumes are not in order.
        let is_up = self.subject.is_some_and(|subject| subject.instance.is_up());
        let is_amiss = swap == Swap::NotUp && (is_up || attempt.proof.ready_at.is_none());
        let is_late = |since| (keeps_failing || is_amiss) && VERIFY_WITHIN.has_passed(since, self.now);
        match self.after(&attempt) {
            _ if matches!(swap, Swap::Concluded | Swap::Stale) => attempt.enter(Stage::Ended, self.now),
            After::Failed(why) if swap == Swap::NotUp => self.fail(&mut attempt, why),
            // The kubelet may have five minutes of back-off to sit out first.
            After::Done(at) if is_late(VERIFY_WITHIN.after(at)) => {
                self.fail(&mut attempt, "The step `after` has succeeded, but the instance is not healthy.".to_owned())
            }
            After::Needless | After::Awaited | After::Failed(_) if is_late(attempt.since) => {
                self.fail(&mut attempt, "The operator reported success, but the instance is not healthy.".to_owned())
            }
            _ => {}
        }
        self.replace_attempt(attempt);
        question
    }

    /// Also returns the proof to take, if one is due.
    pub fn conclude_swap(&mut self, subject: Subject) -> (Swap, Option<Effect>) {
        let Some(mut attempt) = self.incident.last_swap().cloned() else { return (Swap::NotUp, None) };
        if let Some(settled) = self.check_volumes(subject, &attempt) {
            return (settled, None);
        }
        let after = self.after(&attempt);
        if matches!(after, After::Awaited | After::Running) && self.incident.status.state != State::Stale {
            return (Swap::BeingProven, None);
        }
        let (judgement, question) = self.judge(subject, &mut attempt.proof);
        let swap = match judgement {
            Judgement::Passed(ProofResult::NoProof | ProofResult::NotTaken, _) if let After::Failed(why) = after => {
                self.doubt(
                    &attempt,
                    Reason::RestoreUnfinished,
                    &format!("{why} No proof shows that it has joined its peers"),
                );
                Swap::Concluded
            }
            Judgement::Passed(..) if let Some(stale) = guards::stale_source(subject.group, &attempt) => {
                let evidence = format!("{}. The old volumes are kept", stale.describe());
                self.doubt(&attempt, Reason::StalePrimary, &evidence);
                Swap::Concluded
            }
            Judgement::Passed(result, message) => {
                self.heal(subject, &attempt, result, message);
                Swap::Concluded
            }
            Judgement::Stale(why) => {
                if !attempt.is_stale() {
                    self.record_attempt(Event::RebuildFailed, &attempt, &why);
                    (attempt.ending, attempt.message) = (Some(Ending::Stale), why);
                }
                if self.incident.status.state == State::Swapped {
                    self.incident.status.state = State::Stale;
                }
                Swap::Stale
            }
            Judgement::NoPrimary if attempt.is_stale() => Swap::Stale,
            Judgement::NoPrimary => {
                let message = "The rebuilt replica cannot be proven while no primary is up. Wait for the failover, \
                               or promote another replica.";
                self.hold(vec![Reason::NoPrimary.because(message)]);
                Swap::BeingProven
            }
            Judgement::Pending if !attempt.is_stale() => {
                self.lift_holds();
                Swap::BeingProven
            }
            // What holds the incident goes on holding it, so that a pod that is up for moments silences no alert.
            Judgement::Pending | Judgement::PassedEarlier | Judgement::Unsettled => Swap::BeingProven,
        };
        if let Some(stored) = self.incident.status.attempts.iter_mut().rfind(|attempt| attempt.swapped) {
            *stored = attempt;
        }
        (swap, question)
    }

    /// `None` if the instance runs on the attempt's volumes, and their restore has finished.
    fn check_volumes(&mut self, subject: Subject, attempt: &Attempt) -> Option<Swap> {
        let instance = subject.instance;
        let origins: Vec<(&Disk, Origin)> =
            instance.disks.iter().filter_map(|disk| Some((disk, self.origin(disk, disk.volume?, attempt)))).collect();
        let crossed =
            origins.iter().find_map(|(_, origin)| if let Origin::Crossed(how) = origin { Some(how) } else { None });
        if let Some(how) = crossed {
            self.doubt(attempt, Reason::VolumeMismatch, how);
            return Some(Swap::Concluded);
        }
        let is_bound = instance.disks.iter().all(|disk| disk.bound().is_some());
        let is_old_pod = !attempt.succeeded && instance.pod.is_some_and(|pod| pod.uid == attempt.pod_uid);
        if !instance.is_up() || !is_bound || is_old_pod {
            return Some(Swap::NotUp);
        }
        let is_half_restored = attempt.is_half_restored();
        #[cfg(test)]
        let is_half_restored = is_half_restored && !crate::tests::Guard::Hold(Reason::RestoreUnfinished).is_off();
        if origins.iter().all(|(_, origin)| matches!(origin, Origin::ByHand)) {
            self.close_without_healing("Someone else's rebuild has made the instance healthy.");
        } else if let Some((disk, _)) = origins.iter().find(|(_, origin)| !matches!(origin, Origin::Ours)) {
            let how = format!("The volume of claim {} was not made by {}", disk.claim_name, attempt.ops_request);
            self.doubt(attempt, Reason::VolumeMismatch, &how);
        } else if attempt.had_recovered {
            let evidence = "The instance had recovered, and the operator replaced its volumes all the same. They are kept, and may hold newer data";
            self.doubt(attempt, Reason::VolumeReplaced, evidence);
        } else if is_half_restored {
            self.doubt(
                attempt,
                Reason::RestoreUnfinished,
                "The instance runs, but the restore's postReady stage did not finish",
            );
        } else {
            return None;
        }
        Some(Swap::Concluded)
    }

    pub fn has_other_volumes(&self, subject: Subject, attempt: &Attempt) -> bool {
        subject.instance.disks.iter().any(|disk| self.is_other(disk, attempt))
    }

    /// Whether it has a volume, which the attempt did not make.
    pub fn is_other(&self, disk: &Disk, attempt: &Attempt) -> bool {
        disk.volume.is_some_and(|it| !attempt.swapped || !matches!(self.origin(disk, it, attempt), Origin::Ours))
    }

    fn origin(&self, disk: &Disk, volume: &PersistentVolume, attempt: &Attempt) -> Origin {
        let (namespace, name) = (&self.incident.key.namespace, &volume.key.name);
        let is_temporary = |claim: &str| claim.starts_with("rebuild-");
        if let Some(holder) = volume.claim.as_ref().filter(|holder| {
            holder.namespace != *namespace || (holder.name != disk.claim_name && !is_temporary(&holder.name))
        }) {
            return Origin::Crossed(format!(
                "Volume {name}, meant for claim {}, is bound to claim {holder}",
                disk.claim_name
            ));
        }
        let attempts = &self.incident.status.attempts;
        let is_old = attempts.iter().flat_map(|tried| &tried.old_volumes).any(|old| old.volume_uid == volume.uid);
        match &volume.rebuilt_by {
            Some(request) if *request == attempt.ops_request => Origin::Ours,
            _ if is_old => Origin::Other,
            Some(request) if attempts.iter().any(|tried| tried.ops_request == *request) => Origin::Other,
            Some(request) => match self.context.snapshot.get::<OpsRequest>(namespace, request) {
                Some(theirs) if theirs.instances.contains(&self.incident.spec.instance) => Origin::ByHand,
                _ => Origin::Crossed(format!(
                    "Claim {} is on volume {name}, which was made by {request}",
                    disk.claim_name
                )),
            },
            // With no backup, KubeBlocks 1.1 just has a new claim provisioned, and leaves no mark.
            None if attempt.backup.is_none() || !self.context.snapshot.release().capabilities().marks_volumes => {
                Origin::Ours
            }
            None => Origin::Other,
        }
    }

    pub fn doubt(&mut self, attempt: &Attempt, reason: Reason, evidence: &str) {
        let effect = if reason == Reason::VolumeMismatch { " All rebuilds in this namespace are stopped." } else { "" };
        let message = format!("{evidence}.{effect} Check the data, then run `{}`.", self.incident.approve_command());
        self.record_attempt(Event::RebuildFailed, attempt, format!("{evidence}."));
        // An approval given for something else must not pass for the acknowledgement.
        self.take_in_approval(None);
        self.hold_in(State::Unverified, vec![reason.because(message).of_class(Class::Check)]);
    }

    fn heal(&mut self, subject: Subject, attempt: &Attempt, result: ProofResult, proof: String) {
        let node = subject.instance.location.name().unwrap_or_default();
        // The operator removes its pin only once the node's name equals it.
        let keeps_pin = attempt.target_node.is_some()
            && subject.instance.location.node().is_some_and(|it| it.hostname() != Some(node));
        let pin = if keeps_pin {
            " The operator will pin every later pod to this node too; `kbheal doctor` says how to end that."
        } else {
            ""
        };
        self.record_attempt(
            Event::Healed,
            attempt,
            format!("The instance is healthy on node {node}, on its new volumes. {proof}{pin}"),
        );
        if result == ProofResult::NotTaken {
            // An approval given for something else must not pass for a check of the data.
            self.take_in_approval(None);
            let message = format!(
                "{proof} Until it passes, the old volumes are kept and no backup from this replica is used. If you \
                 have checked the data, run `{}`.",
                self.incident.approve_command()
            );
            self.record_attempt(Event::ProofNotTaken, attempt, message);
        }
        self.close(State::Healed);
        self.conclude_proof(result, proof, attempt);
        // An incident that was reopened has had this attempt's run already.
        if self.incident.status.post_provision.as_ref().is_none_or(|run| run.ops_request != attempt.ops_request) {
            self.incident.status.post_provision =
                post_provision_due(&self.context.policies, subject.group, &self.incident, attempt);
        }
        let mut new_volumes = self.volumes_of(subject);
        let status = &mut self.incident.status;
        new_volumes
            .retain(|new| new.reclaim_policy != RETAIN && status.kept_volumes.iter().any(|old| old.claim == new.claim));
        status.new_volumes = new_volumes;
    }
}

/// Decided once, as the incident is healed, so that a policy added later does not reach back to old rebuilds.
fn post_provision_due(
    policies: &PolicySet,
    group: &ReplicaGroup,
    incident: &Incident,
    attempt: &Attempt,
) -> Option<PostProvisionRef> {
    let rebuild = RebuildFacts {
        instance: incident.spec.instance.clone(),
        source: format!("{:?}", attempt.source).into(),
        peer_survived: attempt.proof.had_healthy_peer,
    };
    let facts = PostProvisionFacts { rebuild, ..policies.post_provision_facts(group) };
    let (policy, policy_error) = policies.post_provision_for(&[Trigger::Rebuild], &facts)?;
    let own = || group.action.map(|_| group.set.component.clone());
    Some(PostProvisionRef {
        component: policy.spec.target_component.as_ref().map(Text::from).or_else(own)?,
        policy: policy.name.clone(),
        ops_request: attempt.ops_request.clone(),
        policy_error,
        run: None,
        phase: RunPhase::Waiting,
        message: String::new(),
    })
}
