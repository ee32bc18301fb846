//! Every change that kbheal makes to objects other than by storing its own records.

use serde_json::Value;

use crate::{
    Key, Text,
    directive::Directive,
    restoration::Restoration,
    time::{Duration, Time},
};

/// Each is called for by a record that has already been stored, and may be repeated without harm.
#[derive(Clone, Debug)]
pub enum Write {
    /// Set the volume to `Retain`, noting on it the incident and the policy it had.
    KeepVolume {
        volume: Text,
        uid: Text,
        incident: Text,
        original_policy: Text,
    },
    /// Give the volume this reclaim policy and remove the notes.
    ReturnVolume {
        volume: Text,
        uid: Text,
        policy: Text,
    },
    /// Note on the volume that it works on this machine.
    NoteMachine {
        volume: Text,
        uid: Text,
        machine: Text,
    },
    /// Have the operator leave the backup alone, and clear its expiration.
    PinBackup {
        backup: Key,
        uid: Text,
    },
    /// Scale these StatefulSets of a pinned archive to zero. The operator starts them again once the pin is gone.
    StopArchivers {
        backup: Key,
        uid: Text,
        archivers: Vec<Text>,
    },
    UnpinBackup {
        backup: Key,
        uid: Text,
        expires: Option<Time>,
    },
    CreateBackup(Value),
    CreateTrial(Box<TrialOrder>),
    /// Have the trial's BackupPolicy use the repository and the encryption of another backup, and create this one.
    BackUpTrial {
        manifest: Value,
        like: Key,
    },
    /// Delete a trial cluster's Restores, the Cluster if it has a UID, and these claims, given by name and UID.
    DeleteTrial {
        cluster: Key,
        uid: Option<Text>,
        claims: Vec<(Text, Text)>,
    },
    CreateRequest(Value),
    /// Set `timeoutSeconds` to 1, the only thing that stops a running rebuild.
    ExpireRequest {
        request: Key,
        uid: Text,
    },
    DeleteRequest {
        request: Key,
        uid: Text,
        strip_finalizers: bool,
    },
    /// Delete a request's temporary claims, given by name and UID, and its Restores if they are still at work.
    DiscardRestore {
        request: Key,
        claims: Vec<(Text, Text)>,
        stop_restores: bool,
    },
    /// Set or remove the Component's mark, provided that the Component is still exactly as it was read.
    Mark {
        component: Key,
        resource_version: String,
        value: Option<String>,
    },
    /// Take the node's Lease and create the remediation, unless someone else has the Lease.
    StartFence(Box<Directive>),
    RenewNodeLease(Box<Directive>),
    /// Delete the fence's own remediation, and give up the node's Lease.
    EndFence(Box<Directive>),
    CreatePlaceholder(Value),
    DeletePlaceholder {
        pod: Key,
        uid: Text,
    },
    CreateJob(JobOrder),
    SuspendJob {
        job: Key,
        uid: Text,
    },
    DeleteJob {
        job: Key,
        uid: Text,
    },
}

#[derive(Clone, Debug)]
pub struct JobOrder {
    pub job: Key,
    pub component: Key,
    pub definition: Text,
    pub template_pod: Text,
    /// The host name of the node that the Job has to run on.
    pub pinned_to: Option<Text>,
    pub deadline: Duration,
    pub lists: Vec<(String, String)>,
}

#[derive(Clone, Debug)]
pub struct TrialOrder {
    pub cluster: Key,
    /// The Component that it is modelled on, and that one's name within its Cluster.
    pub source: Key,
    pub component: Text,
    pub restoration: Restoration,
    pub restores_by_spec: bool,
    /// For the check of its data.
    pub variables: Vec<(&'static str, String)>,
}

impl Write {
    /// Whether the write destroys something, or starts what cannot be called off, if the view behind it is out of date.
    pub fn needs_live_view(&self) -> bool {
        match self {
            Self::ReturnVolume { .. }
            | Self::CreateRequest(_)
            | Self::DeleteRequest { .. }
            | Self::DiscardRestore { .. }
            | Self::StartFence(_)
            | Self::CreateJob(_) => true,
            Self::KeepVolume { .. }
            | Self::NoteMachine { .. }
            | Self::PinBackup { .. }
            | Self::StopArchivers { .. }
            | Self::UnpinBackup { .. }
            | Self::CreateBackup(_)
            | Self::CreateTrial(_)
            | Self::BackUpTrial { .. }
            | Self::DeleteTrial { .. }
            | Self::ExpireRequest { .. }
            | Self::Mark { .. }
            | Self::RenewNodeLease(_)
            | Self::EndFence(_)
            | Self::CreatePlaceholder(_)
            | Self::DeletePlaceholder { .. }
            | Self::SuspendJob { .. }
            | Self::DeleteJob { .. } => false,
        }
    }
}
