//! Reads that go past the watches.

use crate::{
    Crash, Key, Kind, Object, Occupancy, Pod, Text, directive::Directive, fence, set_name, snapshot::Snapshot,
    time::Duration,
};

/// One call to the API server, whose answer goes into the snapshot.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Read {
    EveryRequest,
    EveryDirective,
    /// The pods or the claims of a component.
    Members {
        kind: Kind,
        cluster: Key,
        component: Text,
    },
    NodesLabelled {
        label: Text,
        value: Text,
    },
    /// Those that any rebuild has begun to swap in.
    StagedVolumes,
    One(Kind, Key),
}

impl Read {
    pub fn take_in(&self, snapshot: &mut Snapshot, mut answer: Vec<Object>) {
        match self {
            Self::EveryRequest => snapshot.replace(Kind::OpsRequest, answer, |_| true),
            Self::EveryDirective => snapshot.replace(Kind::Directive, answer, |_| true),
            Self::Members { kind, cluster, component } => {
                let set = cluster.sibling(set_name(&cluster.name, component));
                snapshot.replace(*kind, answer, |known| known.is_member_of(&set))
            }
            // A node that is not listed may only have lost the label.
            Self::NodesLabelled { .. } => snapshot.replace(Kind::Node, answer, |_| false),
            Self::StagedVolumes => snapshot.replace(Kind::PersistentVolume, answer, |_| false),
            Self::One(kind, key) => match answer.pop() {
                Some(object) => snapshot.put(object),
                None => snapshot.remove(*kind, key),
            },
        };
    }
}

/// A question about something that no watch follows.
#[derive(Clone, Debug)]
pub enum Query {
    CrashLog {
        pod: Key,
        pod_uid: Text,
        crash: Crash,
    },
    /// The pods on the node, and the strangers in this namespace, or in all if it is empty.
    NodeLoad {
        node: Text,
        namespace: Text,
    },
    AgentLog {
        pod: Key,
        reaching_back: Duration,
    },
    JobPods {
        job: Key,
        uid: Text,
    },
    Fence(Box<Directive>),
    Placeholders {
        namespace: Text,
    },
}

/// The answer to the [`Query`] of the same name.
#[derive(Debug)]
pub enum Reading {
    /// The error says why the log could not be read.
    CrashLog {
        pod_uid: Text,
        crash: Crash,
        log: Result<String, String>,
    },
    NodeLoad {
        node: Text,
        namespace: Text,
        occupancy: Occupancy,
    },
    /// `None` if the log could not be read in full.
    AgentLog {
        pod: Text,
        log: Option<String>,
    },
    JobPods {
        job_uid: Text,
        pods: Vec<Object>,
    },
    Fence(fence::View),
    Placeholders(Vec<Pod>),
}
