//! Reads that go past the watches.

use futures::future::try_join_all;
use kbheal_model::{
    CLUSTER_LABEL, COMPONENT_LABEL, Crash, Key, Kind, MANAGED_BY_LABEL, Node, Object, Occupancy, PLACEHOLDER_LABEL,
    Pod, Stored,
    effect::{Query, Read, Reading},
    snapshot::{Listing, Snapshot},
    time::Duration,
};
use kube::api::LogParams;

use crate::{
    Api, Result,
    api::Selection,
    catalog::{POD_MANAGERS, label_selector},
    decode,
    error::Tolerate,
    fence::Fence,
};

/// A database says why it stops in its last lines.
const LOG_LINES: [i64; 5] = [500, 100, 20, 4, 1];
/// What a container that still runs said before that may be about a fault that is long over.
const RUNNING_LOG_SECONDS: i64 = 300;
const LOG_BYTES: u32 = 256 << 10;
const LARGEST_AGENT_LOG: u64 = 4 << 20;
const UNFINISHED: &str = "status.phase!=Succeeded,status.phase!=Failed";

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
        let selection = Selection { namespace: &feed.namespace, labels: &labels, ..Selection::default() };
        let mut listing = Listing::default();
        api.list_each(kind, selection, |json| decode::object(kind, json).map(|object| listing.add(object, snapshot)))
            .await?;
        listing.finish(kind, |known| feed.includes(known), snapshot);
    }
    Ok(())
}

pub async fn reread(api: &Api, snapshot: &mut Snapshot, kind: Kind, key: &Key) -> Result<()> {
    read_into(api, snapshot, &[Read::One(kind, key.clone())]).await
}

pub async fn read_into(api: &Api, snapshot: &mut Snapshot, reads: &[Read]) -> Result<()> {
    let answers = try_join_all(reads.iter().map(|read| list(api, read))).await?;
    for (read, answer) in reads.iter().zip(answers) {
        read.take_in(snapshot, answer);
    }
    Ok(())
}

async fn list(api: &Api, read: &Read) -> Result<Vec<Object>> {
    let (kind, namespace, labels) = match read {
        Read::One(kind, key) => return Ok(api.get(*kind, key).await?.into_iter().collect()),
        Read::EveryRequest => (Kind::OpsRequest, "", String::new()),
        Read::EveryDirective => (Kind::Directive, "", String::new()),
        Read::StagedVolumes => (Kind::PersistentVolume, "", api.version.capabilities().staged_label.to_owned()),
        Read::NodesLabelled { label, value } => (Kind::Node, "", format!("{label}={value}")),
        Read::Members { kind, cluster: Key { namespace, name }, component } => {
            let labels = format!("{},{CLUSTER_LABEL}={name},{COMPONENT_LABEL}={component}", label_selector(*kind));
            (*kind, namespace.as_str(), labels)
        }
    };
    // A name that cannot be a label's value, as a forged Incident may have, is the name of nothing.
    Ok(api
        .list(kind, Selection { namespace, labels: &labels, ..Selection::default() })
        .await
        .tolerate(400)?
        .unwrap_or_default())
}

/// A log that cannot be read is an answer too.
pub async fn ask(api: &Api, query: &Query) -> Result<Reading> {
    Ok(match query {
        Query::Fence(directive) => Reading::Fence(Fence::of(api, directive).view().await?),
        Query::CrashLog { pod, pod_uid, crash } => {
            let log = crash_log(api, pod, crash).await.map_err(|error| error.to_string());
            Reading::CrashLog { pod_uid: pod_uid.clone(), crash: crash.clone(), log }
        }
        Query::NodeLoad { node, namespace } => Reading::NodeLoad {
            occupancy: around(api, node, namespace).await?,
            node: node.clone(),
            namespace: namespace.clone(),
        },
        Query::AgentLog { pod, reaching_back } => {
            Reading::AgentLog { pod: pod.name.clone(), log: agent_log(api, pod, *reaching_back).await }
        }
        Query::Placeholders { namespace } => {
            let (selection, mut pods) =
                (Selection { namespace, labels: PLACEHOLDER_LABEL, ..Selection::default() }, Vec::new());
            each_pod(api, selection, |pod| pods.push(pod.clone())).await?;
            Reading::Placeholders(pods)
        }
        Query::JobPods { job, uid } => Reading::JobPods { job_uid: uid.clone(), pods: job_pods(api, job, uid).await? },
    })
}

/// The API server parses the selector, and says what is wrong with it.
pub async fn nodes_matching(api: &Api, labels: &str) -> Result<Vec<Node>> {
    let nodes = api.list(Kind::Node, Selection { labels, ..Selection::default() }).await?;
    Ok(nodes.iter().filter_map(Node::from_object).cloned().collect())
}

/// Of every node.
pub async fn occupancy(api: &Api) -> Result<Occupancy> {
    let mut occupancy = Occupancy::default();
    each_pod(api, Selection { fields: UNFINISHED, ..Selection::default() }, |pod| count_in(&mut occupancy, pod))
        .await?;
    Ok(occupancy)
}

/// Only the API server's cache has pods by node; etcd would have to read out every pod there is. Room is a forecast anyway.
async fn around(api: &Api, node: &str, namespace: &str) -> Result<Occupancy> {
    let (mut occupancy, cached) = (Occupancy::default(), Selection { cached: true, ..Selection::default() });
    let fields = format!("spec.nodeName={node},{UNFINISHED}");
    each_pod(api, Selection { fields: &fields, ..cached }, |pod| count_in(&mut occupancy, pod)).await?;
    let labels = format!("{MANAGED_BY_LABEL} notin ({})", POD_MANAGERS.join(","));
    // A whole cluster's pods do not fit into one answer.
    let strangers = Selection { namespace, labels: &labels, fields: UNFINISHED, cached: !namespace.is_empty() };
    each_pod(api, strangers, |pod| occupancy.add_stranger(pod)).await?;
    Ok(occupancy)
}

async fn each_pod(api: &Api, selection: Selection<'_>, mut take: impl FnMut(&Pod)) -> Result<()> {
    api.list_each(Kind::Pod, selection, |text| {
        Pod::from_object(&decode::object(Kind::Pod, text)?).into_iter().for_each(&mut take);
        Ok(())
    })
    .await
}

pub(crate) fn is_watched(pod: &Pod) -> bool {
    pod.labels.get(MANAGED_BY_LABEL).is_some_and(|manager| POD_MANAGERS.contains(&manager.as_str()))
}

pub(crate) fn count_in(occupancy: &mut Occupancy, pod: &Pod) {
    occupancy.add(pod);
    if !is_watched(pod) {
        occupancy.add_stranger(pod);
    }
}

/// The end of a crashed container's log. The kubelet cuts off the end of what is too long, so then fewer lines are
/// asked for, until the last is among them.
async fn crash_log(api: &Api, pod: &Key, crash: &Crash) -> Result<String> {
    let mut log = String::new();
    for lines in LOG_LINES {
        let params = LogParams {
            container: Some(crash.container.to_string()),
            previous: crash.previous,
            tail_lines: Some(lines),
            since_seconds: crash.still_runs.then_some(RUNNING_LOG_SECONDS),
            limit_bytes: Some(LOG_BYTES.into()),
            ..LogParams::default()
        };
        let part = api.read_log(pod, &params, LOG_BYTES.into()).await?;
        log += &String::from_utf8_lossy(&part);
        if part.len() < LOG_BYTES as usize {
            break;
        }
        log.push('\n');
    }
    Ok(log)
}

/// The recent log of a pod's sidecar, or nothing if the kubelet will not give all of it.
async fn agent_log(api: &Api, pod: &Key, reaching_back: Duration) -> Option<String> {
    let since_seconds = Some(reaching_back.as_seconds().into());
    let params = LogParams { container: Some("kbagent".to_owned()), since_seconds, ..LogParams::default() };
    let log = api.read_log(pod, &params, LARGEST_AGENT_LOG).await;
    let log =
        log.inspect_err(|error| tracing::warn!(%pod, cause = error.to_string(), "cannot read kb-agent's log")).ok()?;
    ((log.len() as u64) < LARGEST_AGENT_LOG).then(|| String::from_utf8_lossy(&log).into_owned())
}

/// No watch has them, as they carry none of KubeBlocks' labels.
async fn job_pods(api: &Api, job: &Key, uid: &str) -> Result<Vec<Object>> {
    let labels = format!("controller-uid={uid}");
    api.list(Kind::Pod, Selection { namespace: &job.namespace, labels: &labels, ..Selection::default() }).await
}
