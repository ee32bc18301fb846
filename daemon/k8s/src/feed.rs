//! What a daemon lists and watches, when it may be limited to some namespaces.

use std::fmt;

use kbheal_model::{Kind, Object};

use crate::Api;

/// The objects of one kind in one namespace, or in all if that is empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Feed {
    pub kind: Kind,
    pub namespace: String,
}

impl Feed {
    pub fn includes(&self, object: &Object) -> bool {
        self.namespace.is_empty() || object.key().namespace == self.namespace
    }
}

impl fmt::Display for Feed {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => self.kind.fmt(out),
            namespace => write!(out, "{} in {namespace}", self.kind),
        }
    }
}

impl Api {
    /// With none, it has them all.
    pub fn limited_to(self, namespaces: &[String]) -> Self {
        let mut namespaces = namespaces.to_vec();
        namespaces.sort();
        namespaces.dedup();
        Self { namespaces: namespaces.into(), ..self }
    }

    /// A single empty name stands for all.
    pub(crate) fn own_namespaces(&self) -> Vec<&str> {
        if self.namespaces.is_empty() { vec![""] } else { self.namespaces.iter().map(String::as_str).collect() }
    }

    pub fn feeds(&self, kind: Kind) -> Vec<Feed> {
        let namespaces = match kind {
            // Any tenant could make a Deployment with the operator's labels.
            Kind::Deployment => vec![self.operator_namespace.as_str()],
            _ if is_read_everywhere(kind) => vec![""],
            _ => self.own_namespaces(),
        };
        namespaces.into_iter().map(|namespace| Feed { kind, namespace: namespace.to_owned() }).collect()
    }
}

/// Beside the kinds that have no namespace: a driver publishes its capacity in its own, and rebuilds in any two
/// namespaces can swap volumes, so `maxConcurrent` has to count everyone's.
fn is_read_everywhere(kind: Kind) -> bool {
    use Kind::*;
    matches!(
        kind,
        Node | PersistentVolume
            | StorageClass
            | ComponentDefinition
            | BackupRepo
            | ActionSet
            | CSIStorageCapacity
            | OpsRequest
            | FormerOpsRequest
            | CSIDriver
            | CSINode
            | Directive
            | RebuildRecord
            | CopyAccount
            | Namespace
    )
}
