//! The fields of Kubernetes and KubeBlocks objects that decisions read, the same for every KubeBlocks version.

mod action;
mod backup;
mod labels;
mod name;
mod node;
mod pod;
mod request;
mod selector;
mod storage;
mod workload;

use std::fmt;

pub use action::*;
pub use backup::*;
pub use labels::Labels;
pub use name::Name;
pub use node::*;
pub use pod::*;
pub use request::*;
pub use selector::*;
pub use storage::*;
pub use workload::*;

use crate::{incident::Incident, post_provision::PostProvisionRun};

/// Names an object within its kind. The namespace is empty for cluster-scoped kinds.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub namespace: Name,
    pub name: Name,
}

impl Key {
    pub fn new(namespace: impl Into<Name>, name: impl Into<Name>) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    pub fn global(name: impl Into<Name>) -> Self {
        Self::new("", name)
    }

    /// Another object in the same namespace.
    pub fn sibling(&self, name: impl Into<Name>) -> Self {
        Self::new(&self.namespace, name)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => out.write_str(&self.name),
            namespace => write!(out, "{namespace}/{}", self.name),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum KubeBlocks {
    V0_9,
    #[default]
    V1_0,
    V1_1,
}

impl KubeBlocks {
    pub fn operations_group(self) -> &'static str {
        match self {
            Self::V0_9 => "apps.kubeblocks.io",
            Self::V1_0 | Self::V1_1 => "operations.kubeblocks.io",
        }
    }
}

impl fmt::Display for KubeBlocks {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::V0_9 => "0.9",
            Self::V1_0 => "1.0",
            Self::V1_1 => "1.1",
        })
    }
}

/// An object that exists but could not be decoded. It must never pass for a deleted one.
#[derive(Clone, Debug, PartialEq)]
pub struct Unreadable {
    pub key: Key,
    pub kind: Kind,
    pub labels: Labels,
    pub cause: String,
}

/// An object of one of kbheal's own kinds. People write the spec, and the daemon the status.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Custom<Spec, Status> {
    pub key: Key,
    pub uid: Name,
    /// `None` until it has been stored.
    pub resource_version: Option<Name>,
    pub generation: i64,
    pub spec: Spec,
    pub status: Status,
}

impl<Spec, Status> Custom<Spec, Status> {
    pub(crate) fn predates(&self, other: &Self) -> bool {
        self.uid == other.uid && self.generation < other.generation
    }
}

/// A type that a snapshot stores.
pub trait Stored: Into<Object> {
    const KIND: Kind;
    fn from_object(object: &Object) -> Option<&Self>;
}

macro_rules! kinds {
    ($($kind:ident),+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Kind { $($kind),+ }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$kind),+];

            /// The kind as Kubernetes spells it.
            pub fn name(self) -> &'static str {
                match self { $(Self::$kind => stringify!($kind)),+ }
            }
        }

        #[derive(Clone, Debug, PartialEq)]
        pub enum Object { $($kind(Box<$kind>),)+ Unreadable(Box<Unreadable>) }

        impl Object {
            pub fn kind(&self) -> Kind {
                match self { $(Self::$kind(_) => Kind::$kind,)+ Self::Unreadable(object) => object.kind }
            }

            pub fn key(&self) -> &Key {
                match self { $(Self::$kind(object) => &object.key,)+ Self::Unreadable(object) => &object.key }
            }
        }

        $(impl From<$kind> for Object {
            fn from(object: $kind) -> Self {
                Self::$kind(Box::new(object))
            }
        }

        impl Stored for $kind {
            const KIND: Kind = Kind::$kind;

            fn from_object(object: &Object) -> Option<&Self> {
                if let Object::$kind(object) = object { Some(object) } else { None }
            }
        })+
    };
}

kinds!(
    Node,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
    CSIStorageCapacity,
    Pod,
    Cluster,
    Component,
    ComponentDefinition,
    InstanceSet,
    OpsRequest,
    Backup,
    BackupPolicy,
    BackupRepo,
    ActionSet,
    Job,
    Incident,
    PostProvisionRun
);

impl Object {
    /// Whether it is a pod or a claim of this InstanceSet.
    pub(crate) fn is_member_of(&self, set: &Key) -> bool {
        let own = match self {
            Self::Pod(pod) => pod.set.as_ref(),
            Self::PersistentVolumeClaim(claim) => claim.set.as_ref(),
            _ => None,
        };
        self.key().namespace == set.namespace && own == Some(&set.name)
    }
}

impl Kind {
    /// Defined by kbheal's CRDs, and written only by kbheal.
    pub fn is_kbheals(self) -> bool {
        matches!(self, Self::Incident | Self::PostProvisionRun)
    }

    /// The kinds that a whole snapshot has. Only KubeBlocks 0.9 runs actions as Jobs.
    pub fn needed_for(version: KubeBlocks) -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(move |kind| *kind != Self::Job || version == KubeBlocks::V0_9)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}
