//! Every kind of object that a snapshot holds.

use std::fmt;

use crate::{
    Deployment, Key, KubeBlocks, Labels,
    account::CopyAccount,
    directive::Directive,
    incident::Incident,
    inquiry::Inquiry,
    objects::*,
    rebuild_record::RebuildRecord,
    run::PostProvisionRun,
    team_pause::TeamPause,
    team_policy::{Namespace, TeamPolicy},
};

/// An object that exists but could not be decoded. It must never pass for a deleted one.
#[derive(Clone, Debug, PartialEq)]
pub struct Unreadable {
    pub key: Key,
    pub kind: Kind,
    pub labels: Labels,
    pub cause: String,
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

            fn own_name(self) -> &'static str {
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
    PostProvisionRun,
    Directive,
    RebuildRecord,
    CopyAccount,
    Deployment,
    CSIDriver,
    CSINode,
    FormerOpsRequest,
    TeamPolicy,
    Namespace,
    TeamPause,
    Inquiry
);

impl Object {
    /// Whether it is a pod or a claim of this InstanceSet.
    pub fn is_member_of(&self, set: &Key) -> bool {
        let own = match self {
            Self::Pod(pod) => pod.set.as_ref(),
            Self::PersistentVolumeClaim(claim) => claim.set.as_ref(),
            _ => None,
        };
        self.key().namespace == set.namespace && own == Some(&set.name)
    }
}

impl Kind {
    /// The kind as Kubernetes spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::FormerOpsRequest => Self::OpsRequest.own_name(),
            Self::TeamPolicy => "HealingPolicy",
            Self::TeamPause => "HealingPause",
            _ => self.own_name(),
        }
    }

    /// Defined by kbheal's CRDs, and written only by kbheal.
    pub fn is_kbheals(self) -> bool {
        matches!(
            self,
            Self::Incident
                | Self::PostProvisionRun
                | Self::Directive
                | Self::RebuildRecord
                | Self::CopyAccount
                | Self::TeamPause
        )
    }

    /// Tenants write its spec, so its status is a subresource, to which they have no right.
    pub fn has_status_apart(self) -> bool {
        matches!(self, Self::Incident | Self::PostProvisionRun | Self::TeamPause | Self::Inquiry)
    }

    /// kbheal does without it where it is not served, or may not be read.
    pub fn is_optional(self) -> bool {
        matches!(
            self,
            Self::Deployment
                | Self::CSIDriver
                | Self::CSINode
                | Self::FormerOpsRequest
                | Self::TeamPolicy
                | Self::Namespace
        )
    }

    /// The kinds that a whole snapshot has. Only KubeBlocks 0.9 runs actions as Jobs.
    pub fn needed_for(version: KubeBlocks) -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(move |kind| match kind {
            Self::Job => version.capabilities().runs_actions_as_jobs,
            Self::FormerOpsRequest => version != KubeBlocks::V0_9,
            Self::Inquiry => false,
            _ => true,
        })
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}
