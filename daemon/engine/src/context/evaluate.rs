//! Evaluates the policies for the instances that have changed.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use kbheal_model::{
    InstanceId, Key, Kind, Node, OpsRequest, Pod, Text,
    account::Place,
    facts::Facts,
    incident::{Incident, Motive, Phase, VolumeRef},
    replica_group::{Instance, ReplicaGroup},
    snapshot::Link,
    time::Time,
};
use kbheal_policy::{Policy, PolicySet, Undecided};

use super::{
    Context,
    deciding_policy::{LogEvidence, Match, matches},
    log_match::Logs,
    node_identity::{NodeIdentity, Recorded},
    outage::Host,
};
use crate::inputs::Inputs;

/// What is remembered of every instance.
#[derive(Debug, Default)]
pub(crate) struct Memory {
    known: Option<NodeIdentity>,
    host: Option<Host>,
    /// The UIDs of its first claim and of that claim's volume. After a change they stay until an Incident has them.
    disk: Option<(Text, Text)>,
    /// A hash of the facts and the policies that the instance was last evaluated with.
    evaluated: Option<u64>,
}

#[derive(Debug, Default)]
pub(crate) struct Finding {
    pub facts: Facts,
    /// The policies whose `match` holds and whose `when` is true or failed, in deciding order.
    pub candidates: Vec<Candidate>,
    pub unhealthy_since: Option<Time>,
    /// Someone else has replaced this volume, and no Incident says so yet.
    pub former_volume: Option<Box<VolumeRef>>,
    pub logs: Logs,
    /// The engine's recipe has messages for `logShows`.
    has_messages: bool,
    pub warned: bool,
}

#[derive(Debug)]
pub(crate) struct Candidate {
    pub policy: Arc<Policy>,
    pub error: Option<Undecided>,
    /// Since when this daemon has seen it so.
    pub since: Time,
}

impl Context {
    /// Takes in the changes since the last call, and returns the InstanceSets that they touched.
    pub fn evaluate(&mut self, now: Time) -> Vec<Key> {
        self.admit_team_policies(now);
        self.end_probations(now);
        self.forget_stale_alerts(now);
        self.proofs.wake(&mut self.snapshot, self.options.settle, now);
        self.accounts.wake(&mut self.snapshot, now);
        let sampled = if self.options.observe_only { 0 } else { self.policies.limits.sampled_components() };
        self.proofs.sampling.take_turns(&mut self.snapshot, sampled, now);
        let touched = Vec::from_iter(self.snapshot.take_touched_sets());
        touched.iter().for_each(|set| self.evaluate_set(set, now));
        let Self { snapshot, policies, outage, .. } = self;
        // A tenant can write an Incident, but cannot make a Node come back.
        let has_just_ended = || {
            let is_recent = |since| !policies.limits.outage_cooldown.has_passed(since, now);
            snapshot.linked::<Incident>(Link::OpenIncidents).any(|incident| incident.status.during_outage)
                && snapshot.unordered::<Node>().any(|node| node.ready_since.is_some_and(is_recent))
        };
        outage.settle(snapshot, &policies.limits, has_just_ended, now);
        touched
    }

    /// One team's edits must not cost the others an evaluation, or their logs a reading.
    fn admit_team_policies(&mut self, now: Time) {
        if !std::mem::take(&mut self.snapshot.teams_have_changed) {
            return;
        }
        for namespace in self.teams.admit(&self.snapshot, &mut self.policies, now) {
            let of_team = self.findings.iter_mut().filter(|(id, _)| id.namespace == namespace);
            of_team.for_each(|(_, finding)| finding.logs = Default::default());
            let sets = self.memories.keys().filter(|set| set.namespace == namespace);
            sets.for_each(|set| self.snapshot.touch_sets_of(Kind::InstanceSet, set));
        }
    }

    fn evaluate_set(&mut self, set: &Key, now: Time) {
        let mut unseen = BTreeMap::new();
        if !self.memories.contains_key(set) {
            // Only the account knows which volumes the instances had before this daemon started.
            let present = self.snapshot.account(set).copies.iter().filter(|copy| copy.place != Place::Left);
            unseen.extend(present.filter_map(|it| Some((it.instance.clone(), it.volumes.first()?.uid.clone()))));
        }
        if self.looks_after(&set.namespace) {
            self.accounts.keep(&mut self.snapshot, &self.policies, self.options, &self.proofs, set, now);
        }
        let inputs = Inputs { snapshot: &self.snapshot, policies: &self.policies, options: self.options };
        let mut before = BTreeMap::from_iter(self.memories.remove(set).unwrap_or_default());
        let mut earlier_findings = BTreeMap::from_iter(before.keys().filter_map(|id| self.findings.remove_entry(id)));
        let group = ReplicaGroup::find(&self.snapshot, set);
        let instances = group.iter().flat_map(|group| group.instances.iter().map(move |instance| (group, instance)));
        self.proofs.observe_component(inputs, set, group.as_ref());
        let mut memories = Vec::with_capacity(group.as_ref().map_or(0, |group| group.instances.len()));
        for (group, instance) in instances {
            let id = group.id_of(instance);
            let Memory { mut known, host: earlier_host, mut disk, evaluated } = before.remove(&id).unwrap_or_default();
            disk = disk.or_else(|| unseen.remove(&id.name).map(|volume_uid| (Text::default(), volume_uid)));
            let recoveries =
                self.snapshot.incidents_of(&id).filter(|incident| incident.status.phase() == Phase::Recovered);
            let recorded = Recorded {
                replaced: self.open_incident(&id).is_some_and(|incident| incident.status.node_replaced),
                recovered_at: recoveries.filter_map(|incident| incident.status.closed_at).max(),
            };
            let replaced = NodeIdentity::is_replaced(&mut known, instance, recorded);
            let mut facts = self.facts_of(group, instance, replaced);
            self.proofs.observe(inputs, group, instance, &facts, now);
            facts.pod.passes_proof = self.proofs.passes(&id, now);
            let status = self.open_incident(&id).map(|incident| &incident.status);
            let decided_by = status.map(|status| status.policy.clone());
            let former_volume = self.former_volume(&mut disk, instance, &id, &facts);
            // After a restart, only the incident knows a deleted node's zone.
            if let Some(status) = status.filter(|status| status.node == facts.node.name && !facts.node.exists) {
                facts.node.zone.clone_from(&status.zone);
            }
            match NodeIdentity::note(instance).filter(|_| !replaced && inputs.may_write_volumes()) {
                Some(note) => self.notes.insert(id.clone(), note),
                None => self.notes.remove(&id),
            };
            let host = Host::of(&facts);
            self.outage.replace(earlier_host.as_ref(), host.as_ref());
            // Most events change nothing that a policy can see, and CEL is the costly part.
            let mut hasher = DefaultHasher::new();
            let is_sound = instance.is_healthy() && !group.lacks_role(instance);
            (&facts, is_sound, &decided_by, former_volume.is_some(), self.reloads, self.teams.edits_in(&id.namespace))
                .hash(&mut hasher);
            let finding = match earlier_findings.remove(&id) {
                earlier if evaluated == Some(hasher.finish()) => earlier,
                earlier => Finding::of(&self.policies, is_sound, decided_by, facts, former_volume, earlier, now),
            };
            self.findings.extend(finding.map(|finding| (id.clone(), finding)));
            memories.push((id, Memory { known, host, disk, evaluated: Some(hasher.finish()) }));
        }
        for (gone, memory) in &before {
            self.notes.remove(gone);
            self.proofs.forget(gone);
            self.outage.replace(memory.host.as_ref(), None);
        }
        self.memories.extend((!memories.is_empty()).then(|| (set.clone(), memories)));
    }

    /// All but `pod.passesProof`.
    pub(crate) fn facts_of<'a>(&self, group: &ReplicaGroup<'a>, instance: &Instance<'a>, node_replaced: bool) -> Facts {
        let mut facts = Facts::gather(group, instance, node_replaced);
        facts.node.evacuating =
            instance.location.node().is_some_and(|node| self.snapshot.evacuation_of(node).is_some());
        facts.node.alerts = self.alerts_for(|| Key::global(&facts.node.name));
        facts.pod.alerts = self.alerts_for(|| group.set.key.sibling(instance.name));
        // They change often and go into records, so only a policy that reads them has them.
        if let Some(pod) = instance.pod.filter(|_| self.policies.reads("pod.annotations", &facts)) {
            facts.pod.annotations = pod.annotations.clone();
        }
        facts
    }

    /// A storage driver can delete a claim before any policy has matched, and the instance then comes up blank.
    fn former_volume(
        &self,
        known: &mut Option<(Text, Text)>,
        instance: &Instance,
        id: &InstanceId,
        facts: &Facts,
    ) -> Option<Box<VolumeRef>> {
        let disk = instance.disks.first()?;
        let (claim, volume) = disk.bound()?;
        let former = known.clone().map(|(claim_uid, volume_uid)| VolumeRef {
            claim: disk.claim_name.clone(),
            claim_uid,
            volume_uid,
            ..VolumeRef::default()
        });
        let is_news = |former: &VolumeRef| {
            let mut recorded = self.snapshot.incidents_of(id).flat_map(|incident| {
                incident.status.attempts.iter().flat_map(|attempt| &attempt.old_volumes).chain(&incident.status.volumes)
            });
            let is_its_rebuild =
                |request: &OpsRequest| request.key.namespace == id.namespace && request.instances.contains(&id.name);
            !recorded.any(|old| old.claim_uid == former.claim_uid || old.volume_uid == former.volume_uid)
                && self.open_incident(id).is_none_or(Incident::is_blank)
                && volume.rebuilt_by.is_none()
                && !self.snapshot.linked(Link::UnfinishedRequests).any(is_its_rebuild)
                && self.policies.policies.iter().any(|policy| policy.covers(facts))
        };
        let former = former.filter(|former| disk.replaces(std::slice::from_ref(former)) && is_news(former));
        if former.is_none() {
            *known = Some((claim.uid.clone(), volume.uid.clone()));
        }
        former.map(Box::new)
    }
}

impl Finding {
    /// Whether the deciding policy takes it for a Ready replica that needs repair.
    pub fn looks_broken(&self) -> bool {
        let repairs = |it: &Candidate| it.error.is_none() && it.policy.spec.rebuild.motive() == Some(Motive::Repair);
        self.facts.pod.ready && self.facts.node.ready && self.candidates.first().is_some_and(repairs)
    }

    pub fn candidate(&self, policy: &str) -> Option<&Candidate> {
        self.candidates.iter().find(|candidate| candidate.policy.spec.name == policy)
    }

    /// In deciding order.
    pub fn matches(&self, pod: Option<&Pod>, now: Time) -> Vec<Match<'_>> {
        let candidates = self.candidates.iter().map(|candidate| (&candidate.policy, candidate.error.clone()));
        matches(candidates, |test| {
            pod.map_or(LogEvidence::NoMatch, |pod| self.logs.evidence(test, self.has_messages, pod, now))
        })
        .collect()
    }

    fn of(
        policies: &PolicySet,
        is_sound: bool,
        decided_by: Option<String>,
        facts: Facts,
        former_volume: Option<Box<VolumeRef>>,
        earlier: Option<Self>,
        now: Time,
    ) -> Option<Self> {
        let earlier = earlier.unwrap_or_default();
        let candidate = |(policy, error): (&Arc<Policy>, _)| {
            let same =
                earlier.candidates.iter().find(|it| it.policy.spec.hash == policy.spec.hash && it.error == error);
            Candidate { policy: policy.clone(), since: same.map_or(now, |it| it.since.min(now)), error }
        };
        let mut candidates: Vec<Candidate> = policies.candidates(&facts).map(candidate).collect();
        // An unknown signal keeps a lower policy from taking over, and an Incident from ending. It begins nothing.
        let is_idle = |it: &mut Candidate| {
            matches!(it.error, Some(Undecided::Unknown(_))) && decided_by.as_ref() != Some(&it.policy.spec.name)
        };
        while candidates.pop_if(is_idle).is_some() {}
        let is_in_trouble = !is_sound || former_volume.is_some();
        if !is_in_trouble && candidates.is_empty() {
            return None;
        }
        let has_messages = policies.messages_for(&facts.component.definition).is_some();
        if !is_in_trouble {
            return Some(Self { facts, candidates, has_messages, logs: earlier.logs, ..Self::default() });
        }
        Some(Self {
            facts,
            candidates,
            former_volume,
            has_messages,
            unhealthy_since: earlier.unhealthy_since.or(Some(now)),
            ..earlier
        })
    }
}
