//! The KubeBlocks operator, with the refusals and hangs of the real one. It wipes whatever it is told to.
//!
//! `tests/testbed/tests/operator_contract/cases.rs` has what the two must have in common.

use std::collections::VecDeque;

use kbheal_model::{time::Time, *};
use serde_json::Value;

use super::{Content, Flaw, Replica, World};
use crate::decide::manifest::key_in;

/// A request's last phase, and why it failed.
type Ending = Option<(&'static str, &'static str)>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Succeeds,
    /// It is never refused, has no deadline of its own, and swaps in no time, as a PolicyTest is promised.
    Prompt,
    RestoreFails,
    FindsNoNode,
    /// Before the swap, and deaf to `timeoutSeconds`.
    Hangs,
    /// Fails after deleting the old claim.
    LosesTheClaim,
    /// Hangs with a new claim whose volume still belongs to the temporary one.
    StrandsTheVolume,
    TakesAnothersVolume,
    PostReadyFails,
    /// Reports success on data that the database cannot start from.
    RestoresGarbage,
    RestoresStale,
    /// Fails once the pod crashes on its empty volume, as it does until a step lets it join.
    CrashesBlank,
}

/// What an OpsRequest asks for.
#[derive(Clone, Debug)]
pub struct Order {
    pub name: Text,
    pub instance: Text,
    pub backup: Option<Text>,
    pub target: Option<Text>,
    pub force: bool,
    /// The instance was healthy, on a node that was being emptied.
    #[cfg(test)]
    pub is_move: bool,
    pub at: Time,
    pub manifest: Value,
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Queued,
    Restoring,
    Detached,
    Released,
    Bound,
}

pub(super) struct Rebuild {
    order: Order,
    uid: Text,
    replica: Replica,
    fate: Fate,
    progress: Progress,
    restoring_since: Option<Time>,
    /// The instance's claim, the temporary claim, and the volume restored into.
    restored: Vec<(Text, Text, Option<Text>)>,
    inherited_policy: Text,
    /// The operator has been down. When it starts, it does what is due before it looks at the timeout.
    is_overlooked: bool,
}

impl World {
    pub(super) fn accept_request(&mut self, manifest: Value) -> Key {
        let (key, spec) = (key_in(&manifest), &manifest["spec"]);
        if spec["type"] == "Switchover" {
            self.accept_switchover(&key, spec);
            return key;
        }
        let (from, text) = (&spec["rebuildFrom"][0], |value: &Value| value.as_str().map(Text::from));
        let replica = from["instances"][0]["name"].as_str().and_then(|name| self.find_replica(name)).cloned();
        let Some(replica) = replica.filter(|_| self.api.find(Kind::OpsRequest, &key).is_none()) else { return key };
        let uid = self.api.new_uid();
        self.api.put(OpsRequest {
            key: key.clone(),
            uid: uid.clone(),
            cluster: replica.cluster.clone(),
            is_rebuild: true,
            instances: vec![replica.name.clone()],
            has_backup: from["backupName"].is_string(),
            timeout_seconds: spec["timeoutSeconds"].as_i64().unwrap_or_default(),
            created: Some(self.now),
            ..OpsRequest::default()
        });
        let order = Order {
            name: key.name.clone(),
            instance: replica.name.clone(),
            backup: text(&from["backupName"]),
            target: text(&from["instances"][0]["targetNodeName"]),
            force: spec["force"] == true,
            #[cfg(test)]
            is_move: self.is_healthy(&replica.name)
                && self.machine_of(&replica.name).is_some_and(|it| self.is_being_emptied(it)),
            at: self.now,
            manifest,
        };
        self.requests.push(order.clone());
        let (fate, progress) = (self.fates.pop_front().unwrap_or(self.usual_fate), Progress::Queued);
        self.rebuilds.push(Rebuild {
            order,
            uid,
            replica,
            fate,
            progress,
            restoring_since: None,
            restored: Vec::new(),
            inherited_policy: "Delete".into(),
            is_overlooked: false,
        });
        key
    }

    pub(super) fn accept_backup(&mut self, manifest: &Value) -> Key {
        let (key, spec) = (key_in(manifest), &manifest["spec"]);
        let policy = spec["backupPolicyName"].as_str().and_then(|name| self.api.get::<BackupPolicy>(name));
        let Some(policy) = policy.filter(|_| self.api.find(Kind::Backup, &key).is_none()) else { return key };
        let method = policy.methods.iter().find(|method| spec["backupMethod"] == method.name.as_str()).cloned();
        let backup = Backup { phase: "Running".into(), method, ..self.backup_by(policy, &key.name) };
        self.api.put(backup);
        key
    }

    /// A usable backup, taken just now with the policy's first method.
    pub fn backup_by(&self, policy: &BackupPolicy, name: &str) -> Backup {
        Backup {
            key: policy.key.sibling(name),
            uid: name.into(),
            coverage: policy.coverage.clone(),
            cluster_uid: self.api.get::<Cluster>(&policy.coverage.cluster).map(|it| it.uid.clone()).unwrap_or_default(),
            backup_type: "Full".into(),
            phase: "Completed".into(),
            method: policy.methods.first().cloned(),
            repo: policy.repo.clone(),
            created: Some(self.now),
            taken: Some(self.now),
            ..Backup::default()
        }
    }

    pub(super) fn operators_deadlines(&self) -> impl Iterator<Item = Time> {
        let restores = self.rebuilds.iter().map(|rebuild| self.timing.restore.after(rebuild.order.at));
        restores.chain(self.running_backups().map(|(_, end)| end))
    }

    fn running_backups(&self) -> impl Iterator<Item = (&Backup, Time)> {
        let running = self.api.all::<Backup>().filter(|backup| backup.phase == "Running");
        running.filter_map(|backup| Some((backup, self.timing.backup.after(backup.taken?))))
    }

    /// The rebuilds that can still be stopped with the old volume intact.
    pub fn restoring(&self) -> impl Iterator<Item = &Order> {
        self.rebuilds.iter().filter(|rebuild| rebuild.progress == Progress::Restoring).map(|rebuild| &rebuild.order)
    }

    /// The temporary claims that are being filled, each with its machine. A prompt restore runs wherever it can.
    pub(super) fn restores(&self) -> Vec<(Key, Option<Text>)> {
        let restoring = self.rebuilds.iter().filter(|rebuild| rebuild.progress == Progress::Restoring);
        let claims = restoring.flat_map(|rebuild| rebuild.restored.iter().map(move |staged| (rebuild, staged)));
        let placed = claims.filter_map(|(rebuild, (_, temporary, volume))| match rebuild.fate {
            Fate::Prompt => Some((rebuild.replica.key_of(temporary), None)),
            _ => Some((rebuild.replica.key_of(temporary), Some(self.disks.get(volume.as_ref()?)?.machine.clone()))),
        });
        placed.filter(|(claim, _)| self.api.get::<PersistentVolumeClaim>(&claim.name).is_some()).collect()
    }

    pub fn has_swapped(&self, request: &str) -> bool {
        self.rebuilds.iter().any(|rebuild| rebuild.progress == Progress::Bound && rebuild.order.name == request)
    }

    pub fn is_between_claims(&self, instance: &str) -> bool {
        self.rebuilds.iter().any(|rebuild| rebuild.progress == Progress::Released && rebuild.order.instance == instance)
    }

    pub(super) fn run_operator(&mut self) {
        if self.troubles.no_operator {
            return self.rebuilds.iter_mut().for_each(|rebuild| rebuild.is_overlooked = true);
        }
        for mut rebuild in std::mem::take(&mut self.rebuilds) {
            let Some(request) = self.api.get::<OpsRequest>(&rebuild.order.name).filter(|it| !it.is_finished()) else {
                continue;
            };
            let has_timed_out = (1..=(self.now - rebuild.order.at).num_seconds()).contains(&request.timeout_seconds);
            let ending = match rebuild.progress {
                Progress::Queued if request.deleting => Some(("Cancelled", "")),
                Progress::Queued => self.start(&mut rebuild),
                _ if rebuild.fate == Fate::Prompt && (request.deleting || request.timeout_seconds == 1) => {
                    Some(("Aborted", ""))
                }
                _ if rebuild.fate == Fate::Prompt => self.swap_at_once(&mut rebuild),
                Progress::Restoring if rebuild.fate == Fate::Hangs || self.lacks_backup(&rebuild) => None,
                _ if has_timed_out && !rebuild.is_overlooked && !self.hangs_on_old_volume(&rebuild) => {
                    Some(("Aborted", ""))
                }
                _ => self.carry_on(&mut rebuild),
            };
            rebuild.is_overlooked &= matches!(rebuild.progress, Progress::Detached | Progress::Released);
            match ending {
                Some((phase, failure)) => self.finish(&rebuild.order.name, phase, failure),
                None => self.rebuilds.push(rebuild),
            }
        }
        let phase = if self.troubles.failing_backups { "Failed" } else { "Completed" };
        let due = self.running_backups().filter(|(_, end)| *end <= self.now);
        for backup in due.map(|(backup, _)| backup.clone()).collect::<Vec<_>>() {
            self.api.put(Backup { phase: phase.into(), ..backup });
        }
    }

    fn is_truncated(&self, rebuild: &Rebuild) -> bool {
        rebuild.order.backup.as_ref().and_then(|name| self.trials.flaws.get(name)) == Some(&Flaw::Truncated)
    }

    fn lacks_backup(&self, rebuild: &Rebuild) -> bool {
        rebuild.order.backup.as_ref().is_some_and(|name| self.api.object(Kind::Backup, name).is_none())
    }

    fn is_restored(&self, rebuild: &Rebuild) -> bool {
        let is_live = |volume: &Text| self.api.get(&self.disks[volume].machine).is_some_and(Node::is_ready);
        rebuild.restored.iter().all(|(_, _, volume)| volume.as_ref().is_some_and(is_live))
            && rebuild.restoring_since.is_some_and(|since| self.timing.restore.has_passed(since, self.now))
    }

    /// The swap stops at the missing object each time, before the operator has looked at the timeout.
    fn hangs_on_old_volume(&self, rebuild: &Rebuild) -> bool {
        rebuild.progress == Progress::Restoring
            && self.is_restored(rebuild)
            && rebuild.restored.iter().any(|(claim, _, _)| self.volume_of_claim(claim).is_none())
    }

    fn finish(&mut self, name: &str, phase: &str, failure: &str) {
        let now = Some(self.now);
        self.api.edit(name, |request: &mut OpsRequest| {
            (request.phase, request.failure, request.ended) = (phase.into(), failure.into(), now)
        });
        if self.api.get::<OpsRequest>(name).is_some_and(|request| request.deleting) {
            self.api.delete(Kind::OpsRequest, name);
        }
    }

    fn start(&mut self, rebuild: &mut Rebuild) -> Ending {
        let (order, replica) = (&rebuild.order, &rebuild.replica);
        let is_running = self.api.get::<Cluster>(&replica.cluster).is_none_or(|cluster| cluster.phase == "Running");
        let is_checked = !order.force && rebuild.fate != Fate::Prompt;
        if is_checked && is_running {
            return Some(("Failed", "RebuildInstance is forbidden when Cluster.status.phase=Running"));
        }
        if is_checked && self.is_healthy(&order.instance) {
            return Some(("Failed", "the instance is available"));
        }
        if !self.deletes_at_once(rebuild) {
            self.stage_volumes(rebuild);
            return None;
        }
        self.api.edit(&order.name, |request: &mut OpsRequest| request.phase = "Running".into());
        self.release(rebuild);
        None
    }

    /// With no backup, the newer releases stage nothing.
    fn deletes_at_once(&self, rebuild: &Rebuild) -> bool {
        let operator = Release::of(self.context().snapshot.version, self.api.all()).capabilities();
        operator.rebuilds_without_old_volume && rebuild.order.backup.is_none() && rebuild.fate != Fate::Prompt
    }

    /// The new claims get plain volumes on the target node, which carry no mark of the request.
    fn claim_afresh(&mut self, rebuild: &mut Rebuild) {
        let Rebuild { order, replica, fate, .. } = &*rebuild;
        let is_target = |node: &&Node| order.target.as_deref().is_none_or(|target| node.hostname() == Some(target));
        let node = self.api.all::<Node>().filter(is_target).find(|node| node.is_ready()).map(|it| it.key.name.clone());
        let content = if *fate == Fate::RestoresStale { Content::Stale } else { Content::Good };
        for claim in replica.claims.values() {
            let volume = node.as_ref().map(|node| self.provision(replica, claim, node, content));
            self.create_claim(replica, claim, volume, None);
        }
        rebuild.progress = Progress::Bound;
    }

    fn stage_volumes(&mut self, rebuild: &mut Rebuild) {
        let (order, replica) = (&rebuild.order, &rebuild.replica);
        let is_target = |node: &&Node| order.target.as_deref().is_none_or(|target| node.hostname() == Some(target));
        let own =
            self.first_disk(replica).filter(|_| order.target.is_none()).and_then(|disk| self.api.get(&disk.machine));
        let node = own.into_iter().chain(self.api.all::<Node>().filter(is_target)).find(|node| node.is_ready());
        let node = node.filter(|_| rebuild.fate != Fate::FindsNoNode).map(|node| node.key.name.clone());
        let content = match rebuild.fate {
            Fate::TakesAnothersVolume => Content::Foreign,
            Fate::RestoresGarbage | Fate::CrashesBlank => Content::Blank,
            Fate::RestoresStale => Content::Stale,
            Fate::PostReadyFails if order.backup.is_some() => Content::HalfRestored,
            _ => Content::Good,
        };
        rebuild.restored.clear();
        for claim in replica
            .claims
            .values()
            .filter(|_| !self.troubles.full_quotas.contains(&replica.namespace))
            .collect::<Vec<_>>()
        {
            let temporary = format!("rebuild-{}-{claim}", rebuild.uid);
            let volume = node.as_ref().map(|node| self.provision(replica, &temporary, node, content));
            if let Some(disk) = volume.as_ref().and_then(|volume| self.disks.get_mut(volume)) {
                disk.restored_from.clone_from(&order.backup);
            }
            self.create_claim(replica, &temporary, volume.clone(), Some(&order.name));
            rebuild.restored.push((claim.clone(), temporary.into(), volume));
        }
        self.api.edit(&order.name, |request: &mut OpsRequest| request.phase = "Running".into());
        (rebuild.progress, rebuild.restoring_since) =
            (Progress::Restoring, rebuild.restoring_since.map_or(order.at, |_| self.now).into());
    }

    fn carry_on(&mut self, rebuild: &mut Rebuild) -> Ending {
        let is_discarded =
            rebuild.restored.iter().all(|(_, claim, _)| self.api.get::<PersistentVolumeClaim>(claim).is_none());
        let has_claims =
            rebuild.replica.claims.values().any(|claim| self.api.get::<PersistentVolumeClaim>(claim).is_some());
        match (rebuild.progress, rebuild.fate) {
            (Progress::Restoring, _) if is_discarded => self.stage_volumes(rebuild),
            (Progress::Restoring, _) if !self.is_restored(rebuild) => {}
            (Progress::Restoring, fate) if fate == Fate::RestoreFails || self.is_truncated(rebuild) => {
                return Some(("Failed", "due to the Restore \"r\" is Failed"));
            }
            (Progress::Restoring, _) => self.detach(rebuild),
            (Progress::Detached, _) => self.release(rebuild),
            (Progress::Released, _) if has_claims => self.strip_finalizers(&rebuild.replica),
            (Progress::Released, Fate::LosesTheClaim) => return Some(("Failed", "the claim already exists")),
            (Progress::Released, _) if self.deletes_at_once(rebuild) => self.claim_afresh(rebuild),
            (Progress::Released, _) => self.bind(rebuild),
            (_, Fate::CrashesBlank) if self.api.get(&rebuild.order.instance).is_some_and(Pod::is_crash_looping) => {
                return Some(("Failed", "the pod has failed"));
            }
            (_, Fate::RestoresGarbage) => return Some(("Succeed", "")),
            _ if !self.is_healthy(&rebuild.order.instance) => {}
            (_, Fate::PostReadyFails) if rebuild.order.backup.is_some() => return Some(("Failed", "postReady failed")),
            _ => return Some(("Succeed", "")),
        }
        None
    }

    /// With no backup the swap comes first, and the peers then fill the volume.
    fn swap_at_once(&mut self, rebuild: &mut Rebuild) -> Ending {
        let end = self.timing.restore.after(rebuild.order.at);
        if rebuild.progress != Progress::Bound && (self.now >= end || rebuild.order.backup.is_none()) {
            self.detach(rebuild);
            self.bind(rebuild);
            self.api.edit(&rebuild.order.name, |request: &mut OpsRequest| request.is_swapping = true);
            let proof = self.proof_outcomes.get_mut(&rebuild.replica.set).and_then(VecDeque::pop_front);
            let disk = self.disk_mut(&rebuild.order.instance)?;
            (disk.proof, disk.filled_at) = (proof, Some(end));
            let machine = disk.machine.clone();
            self.create_pod(&rebuild.replica, Some(&machine));
        }
        (self.now >= end && self.disk_of(&rebuild.order.instance).is_some()).then_some(("Succeed", ""))
    }

    /// Hangs while the old volume's object is missing.
    fn detach(&mut self, rebuild: &mut Rebuild) {
        for (claim, _, _) in &rebuild.restored {
            match self.volume_of_claim(claim) {
                Some(old) => rebuild.inherited_policy.clone_from(&old.reclaim_policy),
                None if rebuild.fate == Fate::Prompt => {}
                None => return,
            }
        }
        let maker = if rebuild.fate == Fate::TakesAnothersVolume { "someone-elses" } else { &rebuild.order.name };
        for (_, temporary, volume) in &rebuild.restored {
            self.api.edit(volume.as_deref().unwrap_or_default(), |volume: &mut PersistentVolume| {
                (volume.reclaim_policy, volume.rebuilt_by) = (RETAIN.into(), Some(maker.into()));
            });
            self.api.delete(Kind::PersistentVolumeClaim, temporary);
        }
        rebuild.progress = Progress::Detached;
    }

    /// Unforced, the pod goes only when its kubelet says so.
    fn release(&mut self, rebuild: &mut Rebuild) {
        for claim in rebuild.replica.claims.values() {
            self.swapped_out.extend(self.volume_of_claim(claim).map(|old| (rebuild.order.name.clone(), old.clone())));
            self.api.edit(claim, |claim: &mut PersistentVolumeClaim| claim.deleting = true);
        }
        self.api.edit(&rebuild.order.name, |request: &mut OpsRequest| request.is_swapping = true);
        match rebuild.order.force {
            true => self.api.delete(Kind::Pod, &rebuild.order.instance),
            false => self.api.edit(&rebuild.order.instance, |pod: &mut Pod| pod.terminating = true),
        }
        rebuild.progress = Progress::Released;
    }

    /// The old claims go even under a pod that stays. One that the InstanceSet has made again is not touched.
    fn strip_finalizers(&mut self, replica: &Replica) {
        for claim in replica.claims.values() {
            if self.api.get::<PersistentVolumeClaim>(claim).is_some_and(|claim| claim.deleting) {
                self.api.delete(Kind::PersistentVolumeClaim, claim);
            }
        }
    }

    fn bind(&mut self, rebuild: &mut Rebuild) {
        let now = Some(self.now);
        for (claim, _, volume) in &rebuild.restored {
            self.create_claim(&rebuild.replica, claim, volume.clone(), Some(&rebuild.order.name));
            if rebuild.fate == Fate::StrandsTheVolume {
                self.api.edit(claim, |claim: &mut PersistentVolumeClaim| claim.phase = "Pending".into());
                continue;
            }
            self.api.edit(volume.as_deref().unwrap_or_default(), |volume: &mut PersistentVolume| {
                (volume.claim, volume.bound_at) = (Some(rebuild.replica.key_of(claim)), now);
                volume.reclaim_policy.clone_from(&rebuild.inherited_policy);
            });
        }
        rebuild.progress = Progress::Bound;
    }
}
