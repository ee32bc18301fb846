//! Carries out the driver's steps against the API server.

use kbheal_model::{
    effect::{Query, Read, Reading, Write},
    time::Duration,
    *,
};
use kbheal_policy::{policy_test::ProofOutcome, recipe::ProofAnswer};

use super::{Mishap, World, daemon::Reply};
use crate::{Answer, Effect, Failure, Step, decide::manifest::key_in};

/// `None` if the daemon was killed on the way.
type StepResult = Option<Result<Answer, Failure>>;

/// A write's answer, with the objects that it brings into the snapshot.
type Response = (Answer, Vec<(Kind, Key)>);

fn failure(cause: &str, refusal: Option<u16>) -> StepResult {
    Some(Err(Failure { cause: cause.to_owned(), refusal, retry_after: Duration::default() }))
}

impl World {
    pub(super) fn carry_out(&mut self, step: &Step) -> StepResult {
        match &step.effect {
            _ if let Some(refusal) = self.troubles.refusal_of(step) => {
                return failure("denied by an admission policy", refusal);
            }
            Effect::StoreIncident(incident) => return self.store_in_two_writes(&**incident),
            Effect::StoreRun(run) => return self.store_in_two_writes(&**run),
            Effect::StoreTeamPause(pause) => return self.send(|world| world.store((**pause).clone())),
            Effect::StoreDirective(directive) => return self.send(|world| world.store((**directive).clone())),
            Effect::StoreRebuild(record) => return self.send(|world| world.store((**record).clone())),
            Effect::StoreAccount(account) => return self.send(|world| world.store((**account).clone())),
            Effect::StoreTeamPolicy(policy) => return self.send(|world| world.store((**policy).clone())),
            Effect::StoreAndCall(run, call) => {
                let result = self.send(|world| world.store((**run).clone()));
                if matches!(result, Some(Ok(Answer::Done))) {
                    self.start_call(run, call);
                }
                return result;
            }
            Effect::DeleteRecord { kind, key, .. } => {
                return self.send(|world| {
                    world.api.delete(*kind, &key.name);
                    (Answer::Done, vec![(*kind, key.clone())])
                });
            }
            Effect::Write(Write::CreateJob(_) | Write::SuspendJob { .. } | Write::DeleteJob { .. })
                if self.troubles.refused_jobs =>
            {
                return failure("no rights", Some(403));
            }
            // It goes on for as long as a fence stands, and does not show that the daemon is at work.
            Effect::Write(Write::RenewNodeLease(fence)) => drop(self.medik8s.hold_lease(fence, self.now)),
            Effect::Write(write) => {
                self.last_writer = step.owner.key();
                return self.send(|world| (Answer::Done, world.write(write.clone())));
            }
            Effect::Ask(Query::NodeLoad { .. }) if self.troubles.unreadable_loads => return failure("no answer", None),
            Effect::Ask(query) => return Some(Ok(Answer::Reading(self.look_up(query.clone())))),
            Effect::ReadLive(reads) => reads.iter().for_each(|read| self.read(read)),
            Effect::Prove(call) => {
                let answer = match &call.step {
                    Some(_) if call.cluster.starts_with(TRIAL_PREFIX) => self.check_trial(&call.pod.name),
                    Some(step) => self.take_step(step, &call.pod.name),
                    None => self.take_proof(&call.pod.name),
                };
                self.daemon.replies.push(Reply::Proof(call.clone(), answer));
            }
            Effect::Warn(_, message) => self.warnings.push(message.clone()),
        }
        Some(Ok(Answer::Done))
    }

    /// A new object and its status are two writes, so every other mishap comes between them.
    fn store_in_two_writes<Spec: Clone, Status: Clone + Default>(&mut self, record: &Custom<Spec, Status>) -> StepResult
    where
        Custom<Spec, Status>: Stored,
    {
        let is_cut_short = matches!(self.daemon.mishaps.front(), Some(Mishap::Fails | Mishap::CrashBefore));
        if record.resource_version.is_none() && is_cut_short && self.daemon.writes.is_multiple_of(2) {
            self.store(Custom { status: Status::default(), ..record.clone() });
        }
        self.send(|world| world.store(record.clone()))
    }

    fn send(&mut self, write: impl FnOnce(&mut Self) -> Response) -> StepResult {
        let mishap = self.daemon.mishaps.pop_front().unwrap_or(Mishap::None);
        let arrives = matches!(mishap, Mishap::None | Mishap::ReplyLost | Mishap::CrashAfter);
        self.daemon.writes += usize::from(arrives);
        match (arrives.then(|| write(self)), mishap) {
            (Some((answer, objects)), Mishap::None) => {
                objects.into_iter().for_each(|(kind, key)| self.read(&Read::One(kind, key)));
                Some(Ok(answer))
            }
            (_, Mishap::CrashBefore | Mishap::CrashAfter) => {
                self.restart();
                None
            }
            (_, Mishap::Refused) => failure("denied by a webhook", Some(403)),
            _ => failure("no answer", None),
        }
    }

    pub fn read(&mut self, read: &Read) {
        let listed =
            |kind, fits: &dyn Fn(&Object) -> bool| self.api.objects(kind).filter(|it| fits(it)).cloned().collect();
        let answer = match read {
            Read::EveryRequest => listed(Kind::OpsRequest, &|_| true),
            Read::EveryDirective => listed(Kind::Directive, &|_| true),
            Read::Members { kind, cluster, component } => {
                let set = cluster.sibling(set_name(&cluster.name, component));
                listed(*kind, &|object| object.is_member_of(&set))
            }
            Read::NodesLabelled { label, value } => listed(
                Kind::Node,
                &|object| matches!(object, Object::Node(node) if node.labels.get(label) == Some(value)),
            ),
            Read::StagedVolumes => listed(
                Kind::PersistentVolume,
                &|it| matches!(it, Object::PersistentVolume(it) if it.rebuilt_by.is_some()),
            ),
            Read::One(kind, key) => self.api.find(*kind, key).cloned().into_iter().collect(),
        };
        read.take_in(&mut self.context_mut().snapshot, answer);
    }

    fn look_up(&self, query: Query) -> Reading {
        match query {
            Query::CrashLog { pod, pod_uid, crash } => {
                let symptom = self.find_replica(&pod.name).and_then(|replica| self.symptom_of(replica));
                let log = match self.troubles.unreadable_logs {
                    true => Err("the kubelet does not answer".to_owned()),
                    false => Ok(symptom.map_or_else(|| self.troubles.ready_log.clone(), |symptom| symptom.log)),
                };
                Reading::CrashLog { pod_uid, crash, log }
            }
            Query::NodeLoad { node, namespace } => {
                let mut occupancy = Occupancy::default();
                self.api.all::<Pod>().filter(|pod| pod.node.as_ref() == Some(&node)).for_each(|pod| occupancy.add(pod));
                Reading::NodeLoad { node, namespace, occupancy }
            }
            Query::Fence(fence) => Reading::Fence(self.medik8s.view(&fence)),
            Query::Placeholders { namespace } => {
                let pods = self.placeholders.values().map(|(pod, _)| pod).filter(|pod| pod.key.namespace == namespace);
                Reading::Placeholders(pods.cloned().collect())
            }
            Query::AgentLog { pod, .. } => Reading::AgentLog { pod: pod.name, log: self.actions.agent_log.clone() },
            Query::JobPods { uid, .. } => {
                Reading::JobPods { job_uid: uid, pods: self.actions.job_pods.iter().cloned().map(Into::into).collect() }
            }
        }
    }

    fn take_proof(&mut self, instance: &str) -> ProofAnswer {
        *self.proofs_taken.entry(instance.into()).or_default() += 1;
        if let Some(answer) = self.troubles.proof_answers.get(instance) {
            return answer.clone();
        }
        match self.disk_of(instance).and_then(|disk| disk.proof) {
            Some(ProofOutcome::Fails) => return ProofAnswer::No("the test says so".into()),
            Some(ProofOutcome::CannotBeTaken) => return ProofAnswer::Untaken("the test says so".into()),
            Some(ProofOutcome::Passes) | None => {}
        }
        if self.troubles.unreachable_proofs || !self.is_healthy(instance) {
            return ProofAnswer::Untaken("no answer".into());
        }
        #[cfg(test)]
        if !self.follows_a_primary(instance) {
            return ProofAnswer::No("it follows no primary".into());
        }
        let lies = self.troubles.false_yeses > 0;
        self.troubles.false_yeses -= u32::from(lies);
        if self.is_stale(instance) && !lies { ProofAnswer::No("it is behind".into()) } else { ProofAnswer::Yes }
    }

    /// Returns the objects that it has touched.
    pub fn write(&mut self, write: Write) -> Vec<(Kind, Key)> {
        self.writes.push(write.clone());
        let written = match write {
            Write::KeepVolume { volume, uid, incident, original_policy } => {
                self.set_reclaim_policy(&volume, &uid, RETAIN.into(), Some(Kept { incident, original_policy }))
            }
            Write::ReturnVolume { volume, uid, policy } => self.set_reclaim_policy(&volume, &uid, policy, None),
            Write::NoteMachine { volume, machine, .. } => {
                self.api.edit(&volume, |volume: &mut PersistentVolume| volume.seen_on = Some(machine));
                (Kind::PersistentVolume, Key::global(volume))
            }
            Write::PinBackup { backup, .. } => {
                self.api.edit(&backup.name, |it: &mut Backup| (it.is_pinned, it.expires) = (true, None));
                (Kind::Backup, backup)
            }
            Write::StopArchivers { backup, .. } => {
                self.api.edit(&backup.name, |it: &mut Backup| it.is_stopped = true);
                (Kind::Backup, backup)
            }
            Write::UnpinBackup { backup, expires, .. } => {
                self.api.edit(&backup.name, |it: &mut Backup| {
                    (it.is_pinned, it.is_stopped, it.expires) = (false, false, expires);
                });
                (Kind::Backup, backup)
            }
            Write::CreateBackup(manifest) | Write::BackUpTrial { manifest, .. } => {
                (Kind::Backup, self.accept_backup(&manifest))
            }
            Write::CreateTrial(order) => (Kind::Cluster, self.accept_trial(*order)),
            Write::DeleteTrial { cluster, claims, .. } => return self.delete_trial(&cluster, &claims),
            Write::CreateRequest(manifest) => (Kind::OpsRequest, self.accept_request(manifest)),
            Write::ExpireRequest { request, .. } => {
                self.api.edit(&request.name, |request: &mut OpsRequest| request.timeout_seconds = 1);
                (Kind::OpsRequest, request)
            }
            Write::DeleteRequest { request, strip_finalizers, .. } => {
                self.api.edit(&request.name, |request: &mut OpsRequest| request.deleting = true);
                if strip_finalizers || self.api.get(&request.name).is_some_and(OpsRequest::is_finished) {
                    self.api.delete(Kind::OpsRequest, &request.name);
                }
                (Kind::OpsRequest, request)
            }
            Write::DiscardRestore { request, claims, .. } => {
                claims.iter().for_each(|(name, _)| self.api.delete(Kind::PersistentVolumeClaim, name));
                return claims.iter().map(|(name, _)| (Kind::PersistentVolumeClaim, request.sibling(name))).collect();
            }
            Write::Mark { component, resource_version, value } => {
                self.api.edit(&component.name, |component: &mut Component| {
                    if component.resource_version == resource_version {
                        (component.post_provision_mark, component.post_provision_failed) =
                            (value.map(Text::from), false);
                    }
                });
                (Kind::Component, component)
            }
            Write::RenewNodeLease(fence) => {
                self.medik8s.hold_lease(&fence, self.now);
                return Vec::new();
            }
            Write::StartFence(fence) => {
                self.medik8s.start(&fence, self.now);
                return Vec::new();
            }
            Write::EndFence(fence) => {
                self.medik8s.end(&fence);
                return Vec::new();
            }
            Write::CreatePlaceholder(manifest) => {
                let pod = Pod {
                    key: key_in(&manifest),
                    labels: serde_json::from_value(manifest["metadata"]["labels"].clone()).unwrap_or_default(),
                    created: Some(self.now),
                    ..Pod::default()
                };
                self.placeholders.entry(pod.key.clone()).or_insert((pod, manifest));
                return Vec::new();
            }
            Write::DeletePlaceholder { pod, .. } => {
                self.placeholders.remove(&pod);
                return Vec::new();
            }
            Write::CreateJob(order) => (Kind::Job, self.start_job(order)),
            Write::SuspendJob { job, .. } => {
                self.api.edit(&job.name, |job: &mut Job| (job.suspended, job.live_pods) = (true, 0));
                (Kind::Job, job)
            }
            Write::DeleteJob { job, .. } => {
                self.api.delete(Kind::Job, &job.name);
                (Kind::Job, job)
            }
        };
        vec![written]
    }

    pub fn store<Spec, Status>(&mut self, mut record: Custom<Spec, Status>) -> Response
    where
        Custom<Spec, Status>: Stored,
    {
        let written = vec![(<Custom<Spec, Status>>::KIND, record.key.clone())];
        let stored =
            self.api.get::<Custom<Spec, Status>>(&record.key.name).and_then(|stored| stored.resource_version.clone());
        if stored != record.resource_version {
            return (Answer::Conflict, written);
        }
        if stored.is_none() {
            record.uid = self.api.new_record_uid(written[0].0);
        }
        self.api.put(record);
        (Answer::Done, written)
    }

    /// What `kbheal approve` does beside the approval, for someone with cluster-wide rights.
    pub fn back_approval(&mut self, incident: &str) {
        self.back(self.api.get(incident).and_then(directive::Directive::backing));
    }

    pub fn back(&mut self, backing: Option<directive::Directive>) {
        if let Some(backing) = backing {
            self.api.delete(Kind::Directive, &backing.key.name);
            self.store(backing);
        }
    }

    /// What `kbheal write-off` does. Returns whether the node is down and holds instances.
    pub fn write_off(&mut self, node: &str, by: &str) -> bool {
        let write_off = self.context().write_off(node, by, self.now);
        write_off.map(|new| self.api.put(directive::Directive { uid: self.api.new_uid_aside(), ..new })).is_some()
    }

    /// What `kbheal evacuate` does.
    pub fn evacuate(&mut self, node: &str, by: &str) {
        if let Some(node) = self.api.get(node).map(directive::NodeRef::of) {
            self.store(directive::Directive::about(directive::Order::Evacuate, node, by, self.now));
        }
    }

    pub fn cancel_evacuation(&mut self, node: &str, by: &str) {
        let key = directive::Directive::key_for(directive::Action::Evacuate, node);
        self.api.edit(&key.name, |it: &mut directive::Directive| {
            it.spec.undone_by = Some(by.to_owned());
        });
    }

    fn set_reclaim_policy(&mut self, name: &str, uid: &str, policy: Text, kept: Option<Kept>) -> (Kind, Key) {
        self.api.edit(name, |volume: &mut PersistentVolume| {
            if volume.uid == uid {
                (volume.reclaim_policy, volume.kept) = (policy, kept);
            }
        });
        (Kind::PersistentVolume, Key::global(name))
    }
}
