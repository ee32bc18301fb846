//! What the driver asks its caller to do, and what the caller answers.

use kbheal_model::{
    InstanceId, Key, Kind, Text,
    account::CopyAccount,
    directive::Directive,
    effect::{Call, Query, Read, Reading, Write},
    incident::Incident,
    rebuild_record::RebuildRecord,
    run::PostProvisionRun,
    set_name,
    team_policy::TeamPolicy,
    time::Duration,
};
use kbheal_policy::recipe::ProofCall;

/// Any step may be repeated, or lost, without harm.
#[derive(Clone, Debug)]
pub struct Step {
    pub owner: Owner,
    pub effect: Effect,
    /// The driver first reads the owner's objects live, plans again, and takes the step from that plan instead.
    pub(crate) needs_live_view: bool,
}

/// What a step is for. An owner's steps are paced together, so that its failures cost no other owner a turn.
#[derive(Clone, Debug, PartialEq)]
pub enum Owner {
    Instance(InstanceId),
    /// `record` is a PostProvisionRun, or the Incident that calls for one.
    Action {
        record: Key,
        cluster: Text,
        component: Text,
    },
    /// The account of a component's copies.
    Account {
        set: Key,
        cluster: Text,
    },
    /// A Directive, a RebuildRecord or a team's policy.
    Fleet(Key),
}

impl Owner {
    pub fn key(&self) -> Key {
        match self {
            Self::Instance(id) => Key::new(&id.namespace, &id.name),
            Self::Action { record, .. } | Self::Fleet(record) => record.clone(),
            Self::Account { set, .. } => set.clone(),
        }
    }

    /// The key of its Component and InstanceSet.
    pub fn set(&self) -> Key {
        match self {
            Self::Instance(id) => id.set(),
            Self::Action { record, cluster, component } => record.sibling(set_name(cluster, component)),
            Self::Account { set, .. } => set.clone(),
            Self::Fleet(_) => Key::default(),
        }
    }

    pub fn cluster(&self) -> Option<Key> {
        match self {
            Self::Instance(id) => Some(Key::new(&id.namespace, &id.cluster)),
            Self::Action { record, cluster, .. } | Self::Account { set: record, cluster } => {
                Some(record.sibling(cluster))
            }
            Self::Fleet(_) => None,
        }
    }
}

/// The caller leaves in the snapshot whatever object it has read or written for one.
#[derive(Clone, Debug)]
pub enum Effect {
    /// Create the Incident or replace its status, provided that nobody has changed it since it was read.
    StoreIncident(Box<Incident>),
    /// The same for a run.
    StoreRun(Box<PostProvisionRun>),
    StoreDirective(Box<Directive>),
    StoreRebuild(Box<RebuildRecord>),
    StoreAccount(Box<CopyAccount>),
    StoreTeamPolicy(Box<TeamPolicy>),
    /// Store the run, and start the call only if that write is known to have gone through. The call goes on beside the
    /// loop, and its result goes to [`Driver::call_ended`](crate::Driver::call_ended).
    StoreAndCall(Box<PostProvisionRun>, Call),
    DeleteRecord {
        kind: Kind,
        key: Key,
        uid: Text,
    },
    /// These may be made at the same time.
    ReadLive(Vec<Read>),
    Ask(Query),
    Write(Write),
    /// Start the proof beside the loop. Its answer goes to [`Driver::proof_answered`](crate::Driver::proof_answered).
    Prove(Box<ProofCall>),
    /// Tell people what no record can.
    Warn(Warning, String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Warning {
    NoPolicyMatches,
    MassOutage,
    /// kbheal cannot get on with the step's owner.
    Stuck,
}

impl Effect {
    /// In words, to follow "cannot".
    pub fn task(&self) -> &'static str {
        match self {
            Self::StoreIncident(_) => "store the Incident",
            Self::StoreRun(_) | Self::StoreAndCall(..) => "store the PostProvisionRun",
            Self::StoreDirective(_) => "store a Directive",
            Self::StoreRebuild(_) => "store the RebuildRecord",
            Self::StoreAccount(_) => "store the account of copies",
            Self::StoreTeamPolicy(_) => "say whether a HealingPolicy counts",
            Self::DeleteRecord { .. } => "delete a record",
            Self::ReadLive(_) | Self::Ask(_) => "read from the API server",
            Self::Prove(_) => "take the proof",
            Self::Warn(..) => "warn",
            Self::Write(Write::KeepVolume { .. }) => "keep a volume",
            Self::Write(Write::ReturnVolume { .. }) => "give a volume its reclaim policy back",
            Self::Write(Write::NoteMachine { .. }) => "annotate a volume",
            Self::Write(Write::PinBackup { .. }) => "keep a backup from expiring",
            Self::Write(Write::StopArchivers { .. }) => "stop the archiver of a pinned log archive",
            Self::Write(Write::UnpinBackup { .. }) => "hand a backup back to the operator",
            Self::Write(Write::CreateBackup(_)) => "create the Backup",
            Self::Write(Write::CreateRequest(_)) => "create the OpsRequest",
            Self::Write(Write::ExpireRequest { .. }) => "stop the OpsRequest",
            Self::Write(Write::DeleteRequest { .. }) => "delete the OpsRequest",
            Self::Write(Write::DiscardRestore { .. }) => "discard the restore",
            Self::Write(Write::StartFence(_)) => "start the fence",
            Self::Write(Write::RenewNodeLease(_)) => "renew a node's Lease",
            Self::Write(Write::EndFence(_)) => "end the fence",
            Self::Write(Write::Mark { .. }) => "mark the Component",
            Self::Write(Write::CreateJob(_) | Write::SuspendJob { .. } | Write::DeleteJob { .. }) => "write a Job",
        }
    }
}

#[derive(Debug)]
pub enum Answer {
    Done,
    /// Someone else's write came first, so nothing was stored.
    Conflict,
    Reading(Reading),
}

/// Unless it was refused, a write that failed may have taken effect.
#[derive(Debug, Default)]
pub struct Failure {
    pub cause: String,
    /// The API server's status code, if it has said no.
    pub refusal: Option<u16>,
    pub retry_after: Duration,
}
