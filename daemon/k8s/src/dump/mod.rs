//! Snapshot files: the output of `kubectl get -o json` or `-o yaml`, or of `kbheal snapshot`.

mod export;
mod items;

use std::{collections::BTreeSet, io::Read};

pub use export::Export;
use items::Collector;
use kbheal_core::{
    instance::Group,
    manifest::MANAGED_BY_LABEL,
    model::{InstanceSet, Kind, KubeBlocks, Object},
    snapshot::Snapshot,
    time::Time,
};
use serde::{Deserialize, Serialize};

use crate::{
    catalog::POD_MANAGERS,
    decode,
    live::{Loads, count_load},
    split::{Fault, Fields},
};

/// Without these, what is missing from the file would look deleted from the cluster.
const ESSENTIAL: [Kind; 5] = [Kind::Cluster, Kind::Component, Kind::InstanceSet, Kind::Node, Kind::Pod];
const HOW_TO_MAKE_ONE: &str = "Make the snapshot with `kbheal snapshot`";
/// The field of the list that holds the [`Stamp`].
const STAMP: &str = "kbheal";

#[derive(Default)]
pub struct Dump {
    pub snapshot: Snapshot,
    pub loads: Loads,
    /// Only `kbheal snapshot` leaves one.
    pub stamp: Option<Stamp>,
    kinds: BTreeSet<Kind>,
}

/// What the objects themselves cannot tell.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stamp {
    pub taken_at: Time,
    pub kubeblocks: String,
}

/// The error says where and what is wrong.
pub fn read(input: impl Read) -> Result<Dump, String> {
    let mut dump = Dump::default();
    items::read(input, &mut dump)?;
    match &dump.stamp {
        Some(stamp) if stamp.kubeblocks == KubeBlocks::V1_1.to_string() => dump.snapshot.version = KubeBlocks::V1_1,
        _ => {}
    }
    dump.check_complete()?;
    for set in dump.snapshot.all::<InstanceSet>().filter(|set| Group::find(&dump.snapshot, &set.key).is_none()) {
        tracing::warn!(instance_set = set.key.to_string(), "left out: the snapshot lacks its Cluster or its Component");
    }
    Ok(dump)
}

fn decode_named(kind: Kind, text: &str) -> Result<decode::Decoded, Fault> {
    decode::leading(kind, text).map_err(|error| match error.is_data() {
        true => Fault::Refused(format!("an object of kind {kind} has no name")),
        false => Fault::Json(error),
    })
}

impl Collector for Dump {
    fn object(&mut self, kind: Kind, version: KubeBlocks, text: &str) -> Result<usize, Fault> {
        let decode::Decoded { object, length, .. } = decode_named(kind, text)?;
        if kind == Kind::Cluster {
            self.snapshot.version = version;
        }
        self.kinds.insert(kind);
        if let Object::Pod(pod) = &object {
            count_load(&mut self.loads, pod);
            if !pod.labels.get(MANAGED_BY_LABEL).is_some_and(|manager| POD_MANAGERS.contains(&manager.as_str())) {
                return Ok(length);
            }
        }
        self.snapshot.apply(object);
        Ok(length)
    }

    fn list(&mut self, fields: &Fields) {
        self.stamp = fields.get(STAMP);
    }
}

impl Dump {
    fn check_complete(&self) -> Result<(), String> {
        let has_volumes = self.snapshot.all::<InstanceSet>().any(|set| !set.volume_templates.is_empty());
        let storage = [Kind::PersistentVolumeClaim, Kind::PersistentVolume].into_iter().filter(|_| has_volumes);
        let needed = ESSENTIAL.into_iter().chain(storage);
        let missing: Vec<&str> = needed.filter(|kind| !self.kinds.contains(kind)).map(Kind::name).collect();
        // kbheal lists every kind, so one that is missing from its own snapshot has no objects.
        match missing.is_empty() || self.stamp.is_some() {
            true => Ok(()),
            false => Err(format!("it has no object of kind {}. {HOW_TO_MAKE_ONE}", missing.join(", "))),
        }
    }
}
