//! The question that the guards, the choice of a source and the placement all answer.

use std::collections::BTreeSet;

use kbheal_model::{
    Capabilities, Mode, Text,
    account::Copy,
    directive::Directive,
    hold::Reason,
    incident::{Attempt, Incident, Motive, Plight},
    replica_group::{Disk, Instance, ReplicaGroup},
    snapshot::{Link, Snapshot},
    time::{Duration, Time},
};
use kbheal_policy::{PolicySet, RebuildSpec, recipe::Recipe};

use super::{Arrival, Cause, Charge, Mandate, Subject, fleet_state::FleetState};
use crate::copies;
use crate::{Context, context::Loads};

/// Everything that the decision about one instance may read.
pub(crate) struct Case<'a> {
    pub context: &'a Context,
    pub snapshot: &'a Snapshot,
    pub operator: Capabilities,
    pub policies: &'a PolicySet,
    pub recipe: Option<&'a Recipe>,
    /// Every disk of the component is supposed to be lost.
    pub is_alone: bool,
    /// Other namespaces may have instances that the snapshot lacks.
    pub sees_only_some: bool,
    /// Nothing will be done, so a fence that could begin is taken to succeed.
    pub is_rehearsal: bool,
    /// The incident's approval and request are only supposed, together with the Directives that would back them.
    pub supposes_backing: bool,
    pub fleet: &'a FleetState,
    pub loads: &'a Loads,
    /// Nodes that a drill imagines gone, though the snapshot has them.
    pub lost_nodes: &'a BTreeSet<&'a str>,
    pub group: &'a ReplicaGroup<'a>,
    pub instance: &'a Instance<'a>,
    pub spec: &'a RebuildSpec,
    pub incident: &'a Incident,
    /// Set when an attempt is being checked again before its next step.
    pub attempt: Option<&'a Attempt>,
    pub matched_since: Time,
    pub cause: &'a Cause,
    pub now: Time,
}

impl<'a> Case<'a> {
    pub fn new(
        context: &'a Context,
        fleet: &'a FleetState,
        Subject { group, instance }: Subject<'a>,
        mandate: &'a Mandate,
        incident: &'a Incident,
        now: Time,
    ) -> Self {
        Self {
            context,
            snapshot: &context.snapshot,
            operator: context.snapshot.release().capabilities(),
            policies: &context.policies,
            recipe: context.policies.recipe_for(&group.component.definition),
            is_alone: false,
            sees_only_some: !context.namespaces.is_empty(),
            is_rehearsal: mandate.spec.mode == Mode::Observe,
            supposes_backing: false,
            fleet,
            loads: &context.loads,
            lost_nodes: const { &BTreeSet::new() },
            group,
            instance,
            spec: &mandate.spec,
            incident,
            attempt: None,
            matched_since: mandate.matched_since,
            cause: &mandate.cause,
            now,
        }
    }

    pub fn has_healthy_peer(&self) -> bool {
        !self.is_alone && self.group.has_healthy_peer(self.instance)
    }

    pub(super) fn overrides(&self) -> Vec<Reason> {
        let approved =
            self.incident.valid_approval(&self.spec.hash).into_iter().flat_map(|approval| &approval.overrides);
        let is_backed =
            |reason: &Reason| !reason.protects_others() || self.is_backed(Directive::backing(self.incident));
        approved.copied().filter(|reason| reason.can_be_overridden() && is_backed(reason)).collect()
    }

    /// Whether an approval or a request comes from someone with cluster-wide rights.
    pub(super) fn is_backed(&self, backing: Option<Directive>) -> bool {
        // An attempt that 0.1 let through has none, and is carried on.
        let is_inherited = self.attempt.is_some() && self.incident.status.began_at.is_none();
        let is_stored = |backing: &Directive| self.snapshot.find::<Directive>(&backing.key).is_some();
        backing.is_some_and(|backing| self.supposes_backing || is_inherited || is_stored(&backing))
    }

    /// The node that a person has named to override `NoTargetNode`.
    pub(super) fn named_node(&self) -> Option<&'a str> {
        let approval = self.incident.valid_approval(&self.spec.hash);
        approval.filter(|it| it.overrides.contains(&Reason::NoTargetNode))?.target_node.as_deref()
    }

    /// This incident as it is being planned, and the component's others as stored.
    pub fn history(&self) -> impl Iterator<Item = &'a Incident> + use<'a> {
        let (this, cluster) = (self.incident, self.group.cluster);
        let stored = self.snapshot.linked::<Incident>(Link::IncidentsOf(self.group.set.key.clone()));
        stored.filter(move |other| other.key != this.key && other.spec.cluster_uid == cluster.uid).chain([this])
    }

    pub fn group_attempts(&self) -> impl Iterator<Item = &'a Attempt> + use<'a> {
        self.history().flat_map(|incident| &incident.status.attempts)
    }

    pub fn instance_attempts(&self) -> impl Iterator<Item = &'a Attempt> + use<'a> {
        let name = self.instance.name;
        self.history()
            .filter(move |incident| incident.spec.instance == *name)
            .flat_map(|incident| &incident.status.attempts)
    }

    /// The instances that other rebuilds are about to bring to this node.
    pub(super) fn arrivals_on(&self, node: &str) -> impl Iterator<Item = &'a Arrival> + use<'a> {
        let (namespace, name) = (&self.group.set.key.namespace, self.instance.name);
        let is_other = move |other: &&Arrival| (&other.pod.key.namespace, &other.pod.key.name) != (namespace, name);
        self.fleet.arrivals.get(node).into_iter().flatten().filter(is_other)
    }

    /// The instance runs, but on volumes from a rebuild that has failed its proof.
    pub(super) fn is_redo(&self) -> bool {
        self.instance.is_up() && self.incident.stale_attempt().is_some()
    }

    /// Why the instance may be rebuilt although it serves, if it does and may. A pod that is not Ready, on a node that
    /// is, may only be restarting, so a move keeps its guards, and so does a repair that began while the pod was Ready.
    pub(crate) fn motive(&self) -> Option<Motive> {
        let motive = self.spec.rebuild.motive()?;
        let is_of_a_serving_one = motive == Motive::Move || self.incident.status.motive == Some(motive);
        (self.instance.is_healthy() || (is_of_a_serving_one && self.may_be_restarting())).then_some(motive)
    }

    pub(super) fn may_be_restarting(&self) -> bool {
        let instance = self.instance;
        // The only copy on a drained node has a hold of its own, with the remedy.
        let is_drained = !self.group.has_healthy_peer(instance) && self.drained_node().is_some();
        !instance.is_up()
            && !is_drained
            && !instance.is_unproven
            && instance.location.is_ready()
            && !instance.disks.iter().any(Disk::is_lost)
    }

    /// The node that still has the instance's disk, if a drain is what keeps the pod away.
    pub(crate) fn drained_node(&self) -> Option<&'a Text> {
        let Self { context, group, instance, .. } = self;
        let node = instance.location.node().filter(|node| node.is_ready() && node.unschedulable)?;
        let is_evicted = instance.pod.is_none_or(|pod| pod.node.is_none() || pod.terminating);
        let is_replaced =
            context.findings.get(&group.id_of(instance)).is_some_and(|finding| finding.facts.node.replaced);
        let has_disk = instance.local_volume().is_some() && instance.disks.iter().all(|disk| disk.bound().is_some());
        (is_evicted && has_disk && !is_replaced && !instance.is_unproven).then_some(&node.key.name)
    }

    /// Whether the trouble, or the component's last change of primary, is more recent than this. What lasts longer
    /// does not pass by itself. A drill shows what lasts.
    pub(super) fn has_just_begun(&self, patience: Duration) -> bool {
        let finding = self.context.findings.get(&self.group.id_of(self.instance));
        let leader = self.group.account.leader().map(Copy::last_change);
        let tasks = self.incident.status.tasks.iter().map(|task| task.since);
        let starts = tasks.chain(finding.and_then(|finding| finding.unhealthy_since)).chain(leader);
        self.lost_nodes.is_empty() && !patience.has_passed(starts.fold(self.matched_since, Time::max), self.now)
    }

    /// Whether a copy that began now from this replica would be worthless.
    pub(super) fn distrusts(&self, instance: &Instance) -> bool {
        copies::distrusts_now(&self.context.snapshot, self.group, instance)
    }

    /// Whether the instance counts towards a quorum. One whose role cannot be believed is taken to, if any member does.
    pub(crate) fn votes(&self, instance: &Instance) -> bool {
        let (voting, role) = (&self.group.set.voting_roles, instance.role().filter(|_| instance.is_healthy()));
        if self.group.has_voters() {
            return role.is_none_or(|role| voting.iter().any(|it| it == role));
        }
        self.recipe.is_some_and(|recipe| recipe.spec.quorum) && !matches!(role, Some("learner" | "observer"))
    }

    pub(crate) fn charge(&self) -> Charge {
        Charge::of(
            self.context,
            &self.fleet.emptying,
            Subject { group: self.group, instance: self.instance },
            Some(self.spec),
        )
    }

    pub(crate) fn plight(&self) -> Plight {
        self.context.plight(self.group, self.instance)
    }

    /// The command that lifts a hold, for its message.
    pub(super) fn override_command(&self, reason: Reason) -> String {
        let rights = if reason.protects_others() { " with cluster-wide rights" } else { "" };
        let node = if reason == Reason::NoTargetNode { " --target-node NODE" } else { "" };
        format!("`{} --override {reason}{node}`{rights}", self.incident.approve_command())
    }
}
