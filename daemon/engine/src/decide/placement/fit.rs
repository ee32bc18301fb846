//! Whether one node can take the instance and its volumes.

use std::{collections::BTreeSet, slice};

use kbheal_model::{
    HOSTNAME_LABEL, Node, Occupant, Operator, PLATFORM_LABELS, Pod, Requirement, Resources, Taint, Text, admits,
    directive::Action, snapshot::Link,
};

use super::{neighbours::Neighbours, staying::is_being_emptied, storage::Storage};
use crate::decide::case::Case;

/// The control plane puts it on each node that is cordoned.
const CORDON_TAINT: &str = "node.kubernetes.io/unschedulable";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Misfit {
    NotReady,
    Cordoned,
    Paused,
    BeingEmptied,
    BeingRemoved,
    Tainted,
    NotSelected,
    BoundElsewhere,
    OtherPlatform,
    AntiAffinity,
    Affinity,
    Spread,
    Unsteerable,
    NoStorage,
    PortTaken,
    NoRoom,
}

impl Misfit {
    pub fn wording(self) -> &'static str {
        match self {
            Self::NotReady => "not Ready",
            Self::Cordoned => "cordoned",
            Self::Paused => "paused",
            Self::BeingEmptied => "being emptied",
            Self::BeingRemoved => "being removed",
            Self::Tainted => "with a taint that the pod does not tolerate",
            Self::NotSelected => "outside the pod's node selector or affinity",
            Self::BoundElsewhere => "other than the nodeName of the pod's template",
            Self::OtherPlatform => "of a platform on which no replica runs, and which the pod does not select",
            Self::AntiAffinity => "ruled out by pod anti-affinity",
            Self::Affinity => "ruled out by pod affinity",
            Self::Spread => "ruled out by topology spread",
            Self::Unsteerable => "that the volume need not land on, since its storage class binds Immediate",
            Self::NoStorage => "without storage for the volumes",
            Self::PortTaken => "with a host port of the pod in use",
            Self::NoRoom => "without enough free CPU, memory or other resources",
        }
    }

    /// A person may know better, or be about to make room. No rule of the pod, and no order, forbids the node.
    pub fn can_be_overridden(self) -> bool {
        use Misfit::*;
        matches!(self, Cordoned | OtherPlatform | Unsteerable | NoStorage | PortTaken | NoRoom)
    }

    /// A fresh look at the pods that no watch follows may end it.
    pub fn turns_on_a_reading(self) -> bool {
        matches!(self, Self::AntiAffinity | Self::Affinity | Self::Spread | Self::PortTaken | Self::NoRoom)
    }
}

pub(super) struct Fit<'a> {
    case: &'a Case<'a>,
    pod: &'a Pod,
    pub neighbours: Neighbours<'a>,
    pub storage: Storage<'a>,
    pub platform: Vec<Requirement>,
}

impl<'a> Fit<'a> {
    pub fn new(case: &'a Case<'a>, pod: &'a Pod) -> Self {
        Self {
            case,
            pod,
            neighbours: Neighbours::of(case, pod, |node| selects(case, pod, node)),
            storage: Storage::of(case),
            platform: known_platform(case, pod),
        }
    }

    pub fn has_other_platform(&self, node: &Node) -> bool {
        !self.platform.iter().all(|rule| rule.is_met_by(node))
    }

    /// Returns the node's host name.
    pub fn check<'n>(&self, node: &'n Node) -> Result<&'n str, Misfit> {
        let (Self { case, pod, .. }, name) = (self, &node.key.name);
        let is_named = case.named_node() == Some(name);
        let require = |holds: bool, otherwise: Misfit| {
            (holds || (is_named && otherwise.can_be_overridden())).then_some(()).ok_or(otherwise)
        };
        require(node.is_ready() && !case.lost_nodes.contains(name.as_str()), Misfit::NotReady)?;
        require(!node.unschedulable, Misfit::Cordoned)?;
        let is_ordered =
            case.snapshot.directives(Action::Pause).any(|it| it.pause().is_some() && it.node().name == *name);
        require(!node.paused && !is_ordered && case.snapshot.inherited_pause(name).is_none(), Misfit::Paused)?;
        require(!is_being_emptied(case, node), Misfit::BeingEmptied)?;
        require(!node.is_being_removed(), Misfit::BeingRemoved)?;
        let is_borne = |it: &Taint| (is_named && it.key == CORDON_TAINT) || pod.needs.tolerates(slice::from_ref(it));
        require(node.taints.iter().all(is_borne), Misfit::Tainted)?;
        require(selects(case, pod, node), Misfit::NotSelected)?;
        require(case.group.set.node_name_of(pod).is_none_or(|bound| bound == name), Misfit::BoundElsewhere)?;
        // A replica that is down has nothing to lose by a try.
        require(!(case.instance.is_up() && self.has_other_platform(node)), Misfit::OtherPlatform)?;
        require(!self.neighbours.repel_from(node), Misfit::AntiAffinity)?;
        require(self.neighbours.attract_to(node), Misfit::Affinity)?;
        require(self.neighbours.stay_spread_with(node), Misfit::Spread)?;
        require(self.storage.is_steerable(), Misfit::Unsteerable)?;
        require(self.storage.is_on(node), Misfit::NoStorage)?;

        let (read, newcomers) = (case.loads.on(name), newcomers(case, name));
        let others = || read.iter().chain(&newcomers).filter(|other| other.uid != pod.uid);
        let clashes = |other: &Occupant| {
            other.host_ports.iter().any(|taken| pod.needs.rare().host_ports.iter().any(|port| port.clashes_with(taken)))
        };
        require(!others().any(clashes), Misfit::PortTaken)?;
        let taken = others().fold(Resources::default(), |sum, other| sum.plus(&other.requests));
        let attached = others().map(|other| other.claims).sum();
        require(
            pod.needs.requests.fits_beside(&taken, &node.allocatable) && self.storage.can_attach(node, attached),
            Misfit::NoRoom,
        )?;
        node.hostname().ok_or(Misfit::NotSelected)
    }
}

/// Its images are known to run only where an instance is up. A pod that names a platform knows better.
fn known_platform(case: &Case, pod: &Pod) -> Vec<Requirement> {
    let rules = || pod.needs.node_affinity.iter().flat_map(|term| &term.match_expressions);
    let is_open = |label: &&str| !pod.needs.node_selector.contains_key(label) && rules().all(|it| it.key != *label);
    let known = |label: &str| {
        let nodes = case.group.instances.iter().filter(|it| it.is_up()).filter_map(|it| it.pods_node);
        let values = Vec::from_iter(BTreeSet::from_iter(nodes.filter_map(|node| node.labels.get(label)).cloned()));
        (!values.is_empty()).then(|| Requirement { key: label.into(), operator: Operator::In, values })
    };
    PLATFORM_LABELS.into_iter().filter(is_open).filter_map(known).collect()
}

/// The instances that have come to the node since its pods were read, and those that are about to.
fn newcomers(case: &Case, node: &Text) -> Vec<Occupant> {
    let is_unread = |pod: &&Pod| !pod.has_finished() && case.loads.on(node).iter().all(|read| read.uid != pod.uid);
    let landed = case.snapshot.linked::<Pod>(Link::PodsOn(node.clone())).filter(is_unread);
    landed.chain(case.arrivals_on(node).filter(|it| !it.has_landed).map(|it| &it.pod)).map(Occupant::of).collect()
}

fn selects(case: &Case, pod: &Pod, node: &Node) -> bool {
    lasting_selector(case, pod).all(|(key, value)| node.labels.get(key) == Some(value))
        && admits(&pod.needs.node_affinity, node)
}

/// An earlier rebuild leaves its target in the pod's selector, for that pod only.
pub(super) fn lasting_selector<'a>(case: &Case, pod: &'a Pod) -> impl Iterator<Item = (&'a Text, &'a Text)> {
    let selects_hostname = case.group.set.selects_hostname;
    pod.needs.node_selector.iter().filter(move |(key, _)| *key != HOSTNAME_LABEL || selects_hostname)
}
