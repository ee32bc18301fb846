//! What the driver asks its caller to do, and what the caller answers.

use kbheal_model::{
    Custom, InstanceId, Key, Kind, Stored, Text,
    account::CopyAccount,
    directive::Directive,
    effect::{Call, Query, Read, Reading, Write},
    incident::Incident,
    rebuild_record::RebuildRecord,
    run::PostProvisionRun,
    set_name,
    team_pause::TeamPause,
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
    pub(crate) priority: Priority,
    /// The step is taken even while its owner rests after a failure.
    pub(crate) ignores_pause: bool,
}

/// In the order in which steps are taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Priority {
    Abort,
    Urgent,
    Chore,
}

impl Step {
    pub(crate) fn new(owner: Owner, effect: Effect) -> Self {
        let needs_live_view = matches!(&effect, Effect::Write(write) if write.needs_live_view());
        let is_abort = matches!(effect, Effect::Write(Write::ExpireRequest { .. } | Write::DeleteRequest { .. }));
        let priority = if is_abort { Priority::Abort } else { Priority::Urgent };
        Self { owner, effect, needs_live_view, priority, ignores_pause: false }
    }

    /// Lets the step wait for healing, unless it stops a request.
    pub(crate) fn at_leisure(self) -> Self {
        let priority = if self.priority == Priority::Abort { Priority::Abort } else { Priority::Chore };
        Self { priority, ..self }
    }

    /// For a step that is harmless in itself, but stores or follows from a judgement that cannot be taken back.
    pub(crate) fn on_a_live_view_if(self, is_judgement: bool) -> Self {
        Self { needs_live_view: self.needs_live_view || is_judgement, ..self }
    }

    pub(crate) fn despite_a_pause(self) -> Self {
        Self { ignores_pause: true, ..self }
    }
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
    /// A Directive, a RebuildRecord, a trial cluster, a backup, a placeholder, or a team's policy or pause.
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
    StoreTeamPause(Box<TeamPause>),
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

/// What kbheal can fail at. Each is worded to follow "cannot".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::VariantArray)]
pub enum Operation {
    #[strum(to_string = "store the Incident")]
    StoreIncident,
    #[strum(to_string = "store the PostProvisionRun")]
    StoreRun,
    #[strum(to_string = "store a Directive")]
    StoreDirective,
    #[strum(to_string = "store the RebuildRecord")]
    StoreRebuild,
    #[strum(to_string = "store the account of copies")]
    StoreAccount,
    #[strum(to_string = "say whether a HealingPolicy counts")]
    StoreTeamPolicy,
    #[strum(to_string = "delete a record")]
    DeleteRecord,
    #[strum(to_string = "read from the API server")]
    Read,
    #[strum(to_string = "take the proof")]
    Prove,
    #[strum(to_string = "warn")]
    Warn,
    #[strum(to_string = "keep a volume")]
    KeepVolume,
    #[strum(to_string = "give a volume its reclaim policy back")]
    ReturnVolume,
    #[strum(to_string = "annotate a volume")]
    NoteMachine,
    #[strum(to_string = "keep a backup from expiring")]
    PinBackup,
    #[strum(to_string = "stop the archiver of a pinned log archive")]
    StopArchivers,
    #[strum(to_string = "hand a backup back to the operator")]
    UnpinBackup,
    #[strum(to_string = "create the Backup")]
    CreateBackup,
    #[strum(to_string = "create a trial cluster")]
    CreateTrial,
    #[strum(to_string = "delete a trial cluster")]
    DeleteTrial,
    #[strum(to_string = "create the OpsRequest")]
    CreateRequest,
    #[strum(to_string = "stop the OpsRequest")]
    ExpireRequest,
    #[strum(to_string = "delete the OpsRequest")]
    DeleteRequest,
    #[strum(to_string = "discard the restore")]
    DiscardRestore,
    #[strum(to_string = "start the fence")]
    StartFence,
    #[strum(to_string = "renew a node's Lease")]
    RenewNodeLease,
    #[strum(to_string = "end the fence")]
    EndFence,
    #[strum(to_string = "create a placeholder")]
    CreatePlaceholder,
    #[strum(to_string = "delete a placeholder")]
    DeletePlaceholder,
    #[strum(to_string = "mark the Component")]
    Mark,
    #[strum(to_string = "write a Job")]
    WriteJob,
    #[strum(to_string = "decide on a rebuild")]
    Decide,
    #[strum(to_string = "do anything")]
    Anything,
}

impl Operation {
    /// It sorts before every other.
    pub(crate) const FIRST: Self = <Self as strum::VariantArray>::VARIANTS[0];
}

impl Effect {
    pub(crate) fn delete<Spec, Status>(object: &Custom<Spec, Status>) -> Self
    where
        Custom<Spec, Status>: Stored,
    {
        Self::DeleteRecord { kind: <Custom<Spec, Status>>::KIND, key: object.key.clone(), uid: object.uid.clone() }
    }

    pub fn operation(&self) -> Operation {
        match self {
            Self::StoreIncident(_) => Operation::StoreIncident,
            Self::StoreRun(_) | Self::StoreAndCall(..) => Operation::StoreRun,
            Self::StoreDirective(_) | Self::StoreTeamPause(_) => Operation::StoreDirective,
            Self::StoreRebuild(_) => Operation::StoreRebuild,
            Self::StoreAccount(_) => Operation::StoreAccount,
            Self::StoreTeamPolicy(_) => Operation::StoreTeamPolicy,
            Self::DeleteRecord { .. } => Operation::DeleteRecord,
            Self::ReadLive(_) | Self::Ask(_) => Operation::Read,
            Self::Prove(_) => Operation::Prove,
            Self::Warn(..) => Operation::Warn,
            Self::Write(Write::KeepVolume { .. }) => Operation::KeepVolume,
            Self::Write(Write::ReturnVolume { .. }) => Operation::ReturnVolume,
            Self::Write(Write::NoteMachine { .. }) => Operation::NoteMachine,
            Self::Write(Write::PinBackup { .. }) => Operation::PinBackup,
            Self::Write(Write::StopArchivers { .. }) => Operation::StopArchivers,
            Self::Write(Write::UnpinBackup { .. }) => Operation::UnpinBackup,
            Self::Write(Write::CreateBackup(_) | Write::BackUpTrial { .. }) => Operation::CreateBackup,
            Self::Write(Write::CreateTrial(_)) => Operation::CreateTrial,
            Self::Write(Write::DeleteTrial { .. }) => Operation::DeleteTrial,
            Self::Write(Write::CreateRequest(_)) => Operation::CreateRequest,
            Self::Write(Write::ExpireRequest { .. }) => Operation::ExpireRequest,
            Self::Write(Write::DeleteRequest { .. }) => Operation::DeleteRequest,
            Self::Write(Write::DiscardRestore { .. }) => Operation::DiscardRestore,
            Self::Write(Write::StartFence(_)) => Operation::StartFence,
            Self::Write(Write::RenewNodeLease(_)) => Operation::RenewNodeLease,
            Self::Write(Write::EndFence(_)) => Operation::EndFence,
            Self::Write(Write::CreatePlaceholder(_)) => Operation::CreatePlaceholder,
            Self::Write(Write::DeletePlaceholder { .. }) => Operation::DeletePlaceholder,
            Self::Write(Write::Mark { .. }) => Operation::Mark,
            Self::Write(Write::CreateJob(_) | Write::SuspendJob { .. } | Write::DeleteJob { .. }) => {
                Operation::WriteJob
            }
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
