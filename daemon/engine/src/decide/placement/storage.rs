//! Whether the instance's claims can get new volumes on a node, as the scheduler and the volume binder judge it.

use std::{cmp::Reverse, collections::BTreeMap};

use kbheal_model::{
    CSIDriver, CSINode, CSIStorageCapacity, ClaimTemplate, Node, NodeTerm, PersistentVolume, StorageClass, Text,
    admits, snapshot::Link,
};

use crate::decide::case::Case;

pub(super) struct Storage<'a> {
    case: &'a Case<'a>,
    demands: Vec<Demand<'a>>,
}

/// What is wanted of one storage class.
struct Demand<'a> {
    name: Text,
    class: Option<&'a StorageClass>,
    /// The largest first.
    claims: Vec<ClaimTemplate>,
    /// The new volumes are taken to be tied to their place in the same way.
    old_volume: Option<&'a PersistentVolume>,
    /// Otherwise the new volumes need not have the old one's driver.
    is_old_class: bool,
}

impl<'a> Storage<'a> {
    pub fn of(case: &'a Case<'a>) -> Self {
        let mut demands = BTreeMap::new();
        for (disk, claim) in case.group.new_claims(case.snapshot, case.instance) {
            let name = &claim.storage_class;
            let new = || Demand {
                name: name.clone(),
                class: case.snapshot.get("", name),
                claims: Vec::new(),
                old_volume: disk.volume,
                is_old_class: disk.claim.is_some_and(|old| old.storage_class == *name),
            };
            let claims = &mut demands.entry(name.clone()).or_insert_with(new).claims;
            claims.push(claim);
            claims.sort_by_key(|claim| Reverse(claim.bytes));
        }
        Self { case, demands: demands.into_values().collect() }
    }

    /// What to do, if a claim would have no class to provision it.
    pub fn advice_on_class(&self) -> Option<String> {
        let lacks_class = |demand: &&Demand| demand.class.is_none() && self.case.snapshot.knows_storage_classes();
        let cause = match self.demands.iter().find(lacks_class)?.name.as_str() {
            "" => "The volume template names no storage class, and no class is the default".to_owned(),
            name => format!("The storage class {name} does not exist"),
        };
        Some(format!("{cause}. Name a class in the Cluster's volumeClaimTemplates, or create a volume by hand."))
    }

    /// A class that binds at once places a volume wherever it likes, unless it allows only one place.
    pub fn is_steerable(&self) -> bool {
        self.demands.iter().all(|demand| {
            let Some((class, old)) = demand.class.zip(demand.old_volume).filter(|(class, _)| class.binds_at_once)
            else {
                return true;
            };
            let is_fixed = |label: &Text| match &class.allowed_topologies[..] {
                [only] => only.match_expressions.iter().any(|rule| rule.key == *label && rule.only_value().is_some()),
                _ => false,
            };
            old.affinity.iter().flat_map(|term| &term.match_expressions).all(|rule| is_fixed(&rule.key))
        })
    }

    /// For each class, where it allows a volume.
    pub fn topologies(&self) -> impl Iterator<Item = &[NodeTerm]> {
        self.demands.iter().filter_map(|demand| Some(&demand.class?.allowed_topologies[..]))
    }

    pub fn is_on(&self, node: &Node) -> bool {
        self.demands.iter().all(|demand| match demand.class {
            Some(class) if !class.is_static => self.can_provision(demand, class, node),
            None if !self.case.snapshot.knows_storage_classes() && self.free_volumes(demand).next().is_none() => {
                self.has_capacity(demand, false, node)
            }
            _ => self.has_free_volumes(demand, node),
        })
    }

    /// `attached` counts the claims of the node's pods, whatever their driver.
    pub fn can_attach(&self, node: &Node, attached: usize) -> bool {
        let drivers = self.case.snapshot.find::<CSINode>(&node.key).into_iter().flat_map(|it| &it.drivers);
        drivers.filter_map(|(driver, limit)| Some((driver, (*limit)?))).all(|(driver, limit)| {
            let of_driver =
                self.demands.iter().filter(|demand| demand.class.is_some_and(|class| class.provisioner == *driver));
            let wanted: usize = of_driver.map(|demand| demand.claims.len()).sum();
            wanted == 0 || attached + wanted <= limit as usize
        })
    }

    fn can_provision(&self, demand: &Demand<'a>, class: &StorageClass, node: &Node) -> bool {
        let driver = self.case.snapshot.get::<CSIDriver>("", &class.provisioner);
        let is_csi = driver.is_some() || demand.old_volume.is_some_and(|old| old.driver == class.provisioner);
        let runs_driver = match self.case.snapshot.find::<CSINode>(&node.key) {
            Some(listed) => listed.drivers.iter().any(|(name, _)| *name == class.provisioner),
            None => self.case.snapshot.unordered::<CSINode>().next().is_none(),
        };
        // A driver labels the nodes that it runs on.
        let pin = demand.old_volume.filter(|_| demand.is_old_class).and_then(|old| old.pin()?.label);
        (!is_csi || runs_driver)
            && pin.is_none_or(|label| node.labels.contains_key(label))
            && admits(&class.allowed_topologies, node)
            && self.has_capacity(demand, driver.is_some_and(|driver| driver.publishes_capacity), node)
    }

    /// With those that other rebuilds are about to make of the same class on the node, the largest first.
    fn claims_on<'d>(&self, demand: &'d Demand<'a>, node: &Node) -> Vec<&'d ClaimTemplate> {
        let others = self.case.arrivals_on(&node.key.name).flat_map(|arrival| &arrival.claims);
        let mut claims = Vec::from_iter(&demand.claims);
        claims.extend(others.filter(|claim| claim.storage_class == demand.name));
        claims.sort_by_key(|claim| Reverse(claim.bytes));
        claims
    }

    fn has_capacity(&self, demand: &Demand<'a>, must_be_published: bool, node: &Node) -> bool {
        let total = self.claims_on(demand, node).iter().fold(0, |sum: u64, claim| sum.saturating_add(claim.bytes));
        let mut published =
            self.case.snapshot.linked::<CSIStorageCapacity>(Link::CapacitiesOf(demand.name.clone())).peekable();
        let has_space = |capacity: &CSIStorageCapacity| {
            demand.claims.iter().all(|claim| claim.bytes <= capacity.largest_volume)
                && capacity.free.is_none_or(|free| total <= free)
                && capacity.nodes.as_ref().is_some_and(|nodes| nodes.matches(&node.labels))
        };
        (published.peek().is_none() && !must_be_published) || published.any(has_space)
    }

    fn free_volumes(&self, demand: &Demand<'a>) -> impl Iterator<Item = &'a PersistentVolume> {
        let unclaimed = self.case.snapshot.linked::<PersistentVolume>(Link::UnclaimedVolumes);
        unclaimed.filter(|volume| volume.storage_class == demand.name)
    }

    /// Each claim takes the smallest volume that suits it.
    fn has_free_volumes(&self, demand: &Demand<'a>, node: &Node) -> bool {
        let mut free = Vec::from_iter(self.free_volumes(demand).filter(|volume| admits(&volume.affinity, node)));
        free.sort_by_key(|volume| volume.bytes);
        self.claims_on(demand, node).iter().all(|claim| {
            let suits = |volume: &&PersistentVolume| volume.bytes >= claim.bytes && volume.modes.satisfy(claim.modes);
            free.iter().position(suits).map(|at| free.remove(at)).is_some()
        })
    }
}
