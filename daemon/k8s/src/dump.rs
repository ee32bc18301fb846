//! Reads the output of `kubectl get -o json` or `-o yaml`.

use std::collections::{BTreeMap, BTreeSet};

use kbheal_core::{
    instance::Group,
    manifest::MANAGED_BY_LABEL,
    model::{InstanceSet, Kind, KubeBlocks, Object, Resources},
    snapshot::Snapshot,
};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    catalog::{POD_MANAGERS, Resource},
    decode,
};

/// Without these, what is missing from the file would look deleted from the cluster.
const ESSENTIAL: [Kind; 5] = [Kind::Cluster, Kind::Component, Kind::InstanceSet, Kind::Node, Kind::Pod];
const HOW_TO_MAKE_ONE: &str = "Make the snapshot with the command in `kbheal plan --help`";

#[derive(Default)]
pub struct Dump {
    pub snapshot: Snapshot,
    /// What the pods on each node have requested, by node and pod UID.
    pub loads: BTreeMap<String, BTreeMap<String, Resources>>,
    kinds: BTreeSet<Kind>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a Kubernetes object or list")]
struct Envelope<'a> {
    api_version: Option<String>,
    kind: Option<String>,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

/// Takes a list, a stream of objects, or several of either. The error says where and what is wrong.
pub fn parse(text: &str) -> Result<Dump, String> {
    let mut dump = Dump::default();
    if text.trim_start().starts_with('{') {
        for document in serde_json::Deserializer::from_str(text).into_iter::<&RawValue>() {
            dump.add(document.map_err(|error| format!("not valid JSON: {error}"))?.get(), None)?;
        }
    } else {
        // The default limits suit hand-written files; a dump has millions of nodes and no aliases.
        let budget = serde_saphyr::budget! {
            max_nodes: usize::MAX, max_events: usize::MAX, max_documents: usize::MAX, max_total_scalar_bytes: usize::MAX,
        };
        let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false, budget: budget };
        let documents: Vec<serde_json::Value> =
            serde_saphyr::from_multiple_with_options(text, options).map_err(|error| {
                format!("not valid YAML: {}", error.render_with_formatter(&serde_saphyr::UserMessageFormatter))
            })?;
        documents.iter().try_for_each(|document| dump.add(&document.to_string(), None))?;
    }
    dump.check_complete()?;
    for set in dump.snapshot.all::<InstanceSet>().filter(|set| Group::find(&dump.snapshot, &set.key).is_none()) {
        tracing::warn!(instance_set = set.key.to_string(), "left out: the snapshot lacks its Cluster or its Component");
    }
    Ok(dump)
}

impl Dump {
    /// Items of a list straight from the API server have no kind of their own; `list` lends its.
    fn add(&mut self, json: &str, list: Option<&Envelope>) -> Result<(), String> {
        let mut envelope: Envelope = serde_json::from_str(json)
            .map_err(|_| format!("this is not the output of kubectl get. {HOW_TO_MAKE_ONE}"))?;
        if let Some(list) = list {
            envelope.kind = envelope.kind.or_else(|| Some(list.kind.as_ref()?.strip_suffix("List")?.to_owned()));
            envelope.api_version = envelope.api_version.or_else(|| list.api_version.clone());
        }
        let (Some(kind_name), Some(api_version)) = (&envelope.kind, &envelope.api_version) else {
            return Err(format!("an object has no kind or no apiVersion. {HOW_TO_MAKE_ONE}"));
        };
        if let Some(items) = envelope.items.as_ref().filter(|_| list.is_none()) {
            return items.iter().try_for_each(|item| self.add(item.get(), Some(&envelope)));
        }
        // Other projects have a Cluster and a Backup too.
        let Some(kind) = Kind::ALL.iter().copied().find(|kind| kind.name() == kind_name) else { return Ok(()) };
        let served_as = |version: &KubeBlocks| Resource::of(kind, *version).api_version() == *api_version;
        let Some(version) = [KubeBlocks::V0_9, KubeBlocks::V1_0].into_iter().find(served_as) else { return Ok(()) };
        if kind == Kind::Cluster {
            self.snapshot.version = version;
        }
        self.kinds.insert(kind);

        let object = decode::object(kind, json).map_err(|_| format!("an object of kind {kind} has no name"))?;
        if let Object::Pod(pod) = &object {
            if let Some(node) = pod.node.clone().filter(|_| !pod.has_finished()) {
                self.loads.entry(node).or_default().insert(pod.uid.clone(), pod.needs.requests);
            }
            if !pod.labels.get(MANAGED_BY_LABEL).is_some_and(|manager| POD_MANAGERS.contains(&manager.as_str())) {
                return Ok(());
            }
        }
        self.snapshot.apply(object);
        Ok(())
    }

    fn check_complete(&self) -> Result<(), String> {
        let has_volumes = self.snapshot.all::<InstanceSet>().any(|set| !set.volume_templates.is_empty());
        let storage = [Kind::PersistentVolumeClaim, Kind::PersistentVolume].into_iter().filter(|_| has_volumes);
        let needed = ESSENTIAL.into_iter().chain(storage);
        let missing: Vec<&str> = needed.filter(|kind| !self.kinds.contains(kind)).map(Kind::name).collect();
        match missing.is_empty() {
            true => Ok(()),
            false => Err(format!("it has no object of kind {}. {HOW_TO_MAKE_ONE}", missing.join(", "))),
        }
    }
}
