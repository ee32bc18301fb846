//! Reads that go past the watches.

use std::collections::BTreeMap;

use futures::future::try_join_all;
use kbheal_core::{
    Planner,
    instance::{Group, InstanceId},
    model::{
        CLUSTER_LABEL, COMPONENT_LABEL, Crash, Key, Kind, KubeBlocks, Name, Object, Pod, Resources, Stored,
        operators_job_name,
    },
    planner::{Action, Read, Round, Step},
    post_provision::{self, PostProvisionRun},
    snapshot::Snapshot,
    time::Time,
};

use crate::{
    Api, Result,
    api::Selection,
    catalog::{label_selector, with_query},
    decode,
};

/// A database says why it stops in its last lines.
const LOG_LINES: &str = "500";
const LOG_BYTES: u64 = 256 << 10;

/// What each unfinished pod has requested, by node and pod UID.
pub type Loads = BTreeMap<Name, BTreeMap<Name, Resources>>;

pub async fn snapshot(api: &Api, kinds: &[Kind]) -> Result<Snapshot> {
    let mut snapshot = Snapshot::new(api.version);
    for kind in kinds {
        relist(api, &mut snapshot, *kind).await?;
    }
    Ok(snapshot)
}

pub async fn relist(api: &Api, snapshot: &mut Snapshot, kind: Kind) -> Result<()> {
    let labels = label_selector(kind);
    for feed in api.feeds(kind) {
        let objects =
            api.list(kind, Selection { namespace: &feed.namespace, labels: &labels, ..Selection::default() }).await?;
        snapshot.replace(kind, objects, |known| feed.includes(known));
    }
    Ok(())
}

/// Brings everything that a decision about this instance reads up to date.
pub async fn refresh(api: &Api, planner: &mut Planner, id: &InstanceId) -> Result<()> {
    let mut next = Some(Round::first(planner, id));
    while let Some(round) = next {
        let answers = try_join_all(round.reads().map(|read| ask(api, read))).await?;
        next = round.conclude(planner, answers);
    }
    Ok(())
}

/// Brings everything that a decision about a component's postProvision action reads up to date.
pub async fn refresh_component(api: &Api, snapshot: &mut Snapshot, step: &post_provision::Step) -> Result<()> {
    let set = step.set();
    let owners = vec![
        (Kind::Cluster, set.sibling(&step.cluster)),
        (Kind::Component, set.clone()),
        (Kind::InstanceSet, set.clone()),
    ];
    reread(api, snapshot, owners).await?;
    let pods =
        Read::Members { kind: Kind::Pod, cluster: set.sibling(&step.cluster), component: step.component.clone() };
    read_into(api, snapshot, &[pods]).await?;

    let mut rest = Vec::new();
    if api.version == KubeBlocks::V0_9 {
        let own = snapshot.find::<PostProvisionRun>(&step.subject).and_then(|run| run.attempt_in_flight()?.job.clone());
        rest.extend(
            own.map(Name::from)
                .into_iter()
                .chain([operators_job_name(&set)])
                .map(|name| (Kind::Job, set.sibling(&name))),
        );
    } else if let post_provision::Action::StoreAndCall(..) = step.action {
        let nodes = Group::find(snapshot, &set)
            .into_iter()
            .flat_map(|group| group.instances)
            .filter_map(|one| one.pod?.node.clone());
        rest.extend(nodes.map(|name| (Kind::Node, Key::global(&name))));
    }
    reread(api, snapshot, rest).await
}

pub async fn reread(api: &Api, snapshot: &mut Snapshot, objects: Vec<(Kind, Key)>) -> Result<()> {
    let reads: Vec<Read> = objects.into_iter().map(|(kind, key)| Read::One(kind, key)).collect();
    read_into(api, snapshot, &reads).await
}

async fn read_into(api: &Api, snapshot: &mut Snapshot, reads: &[Read]) -> Result<()> {
    let answers = try_join_all(reads.iter().map(|read| ask(api, read))).await?;
    for (read, answer) in reads.iter().zip(answers) {
        read.take_in(snapshot, answer);
    }
    Ok(())
}

async fn ask(api: &Api, read: &Read) -> Result<Vec<Object>> {
    let (kind, namespace, labels) = match read {
        Read::One(kind, key) => return Ok(api.get(*kind, key).await?.into_iter().collect()),
        Read::EveryRequest => (Kind::OpsRequest, "", String::new()),
        Read::NodesLabelled { label, value } => (Kind::Node, "", format!("{label}={value}")),
        Read::Members { kind, cluster: Key { namespace, name }, component } => {
            let labels = format!("{},{CLUSTER_LABEL}={name},{COMPONENT_LABEL}={component}", label_selector(*kind));
            (*kind, namespace.as_str(), labels)
        }
    };
    api.list(kind, Selection { namespace, labels: &labels, ..Selection::default() }).await
}

/// Makes the read that a step asks for, if it asks for one, and tells the planner the result.
pub async fn answer(api: &Api, planner: &mut Planner, step: &Step, now: Time) -> Result<()> {
    match &step.action {
        Action::ReadLoad { node } => {
            let requests = loads(api, Some(node)).await?.remove(node).unwrap_or_default();
            planner.load_read(node, requests, now);
        }
        Action::ReadLog { pod, pod_uid, crash } => {
            let log = crash_log(api, pod, crash).await;
            planner.log_read(&step.instance, pod_uid, crash, log.as_deref().map_err(ToString::to_string), now);
        }
        _ => {}
    }
    Ok(())
}

/// Of one node, or of all.
pub async fn loads(api: &Api, node: Option<&str>) -> Result<Loads> {
    let on_node = node.map(|node| format!("spec.nodeName={node},")).unwrap_or_default();
    let fields = format!("{on_node}status.phase!=Succeeded,status.phase!=Failed");
    let mut loads = Loads::new();
    let take = |text: &str| {
        let decoded = decode::leading(Kind::Pod, text)?;
        Pod::from_object(&decoded.object).into_iter().for_each(|pod| count_load(&mut loads, pod));
        Ok(decoded.length)
    };
    // Only the cache has pods by node; etcd would have to read out every pod there is. Room is a forecast anyway.
    api.list_each(Kind::Pod, Selection { fields: &fields, cached: node.is_some(), ..Selection::default() }, take)
        .await?;
    Ok(loads)
}

pub(crate) fn count_load(loads: &mut Loads, pod: &Pod) {
    if let Some(node) = pod.node.clone().filter(|_| !pod.has_finished()) {
        loads.entry(node).or_default().insert(pod.uid.clone(), pod.needs.requests);
    }
}

/// The end of a crashed container's log.
async fn crash_log(api: &Api, pod: &Key, crash: &Crash) -> Result<String> {
    let query = [
        ("container", crash.container.as_str()),
        ("previous", if crash.previous { "true" } else { "" }),
        ("tailLines", LOG_LINES),
        ("limitBytes", &LOG_BYTES.to_string()),
    ];
    let path = with_query(&format!("{}/log", api.resource(Kind::Pod).object(pod)), &query);
    Ok(String::from_utf8_lossy(&api.read_bytes(&path, LOG_BYTES).await?).into_owned())
}
