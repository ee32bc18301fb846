use std::collections::BTreeSet;

use kbheal_model::{CSINode, Node, Taint, Text, host};
use serde::Deserialize;

use super::{Condition, Skipped, Wire, quantity::Amounts};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Spec {
    taints: Vec<Taint>,
    unschedulable: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Status {
    conditions: Vec<Condition>,
    allocatable: Amounts,
    node_info: Info,
    addresses: Vec<Address>,
}

#[derive(Deserialize)]
struct Address {
    #[serde(default)]
    address: String,
}

#[derive(Default, Deserialize)]
struct Info {
    #[serde(default, rename = "machineID")]
    machine_id: Text,
}

pub(super) fn node(Wire { metadata, spec, status }: Wire<Spec, Status>) -> Node {
    let ready = status.conditions.iter().find(|condition| condition.r#type == "Ready");
    let since = |is_true| ready.filter(|it| (it.status == "True") == is_true).and_then(|it| it.last_transition_time);
    Node {
        key: metadata.key(),
        paused: metadata.is_paused(),
        deleting: metadata.is_deleting(),
        uid: metadata.uid,
        machine_id: status.node_info.machine_id,
        addresses: BTreeSet::from_iter(status.addresses.iter().map(|it| host(&it.address))).into_iter().collect(),
        created: metadata.creation_timestamp,
        labels: metadata.labels,
        ready_since: since(true),
        down_since: since(false),
        machine_labels: Default::default(),
        conditions: status.conditions.into_iter().map(|condition| (condition.r#type, condition.status)).collect(),
        taints: spec.taints,
        unschedulable: spec.unschedulable,
        allocatable: (&status.allocatable).into(),
    }
}

#[derive(Default, Deserialize)]
pub(super) struct Drivers {
    drivers: Option<Vec<Driver>>,
}

#[derive(Deserialize)]
struct Driver {
    name: Text,
    #[serde(default)]
    allocatable: Limit,
}

#[derive(Default, Deserialize)]
struct Limit {
    count: Option<u32>,
}

pub(super) fn drivers(Wire { metadata, spec, .. }: Wire<Drivers, Skipped>) -> CSINode {
    let drivers = spec.drivers.into_iter().flatten().map(|driver| (driver.name, driver.allocatable.count));
    CSINode { key: metadata.key(), drivers: drivers.collect() }
}
