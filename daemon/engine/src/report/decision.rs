//! The verdict on one instance, for a person or a script to read.

use kbheal_model::{
    Backup, InstanceId, Mode, Text,
    effect::Query,
    hold::Hold,
    time::{Duration, Time},
};
use serde::Serialize;
use serde_json::Value;

use super::turn::Turn;
use crate::decide::{
    Assessment, Case, Data, Order, Proposal, manifest,
    source::{self, SourceReview},
};

/// How much a [`Decision`] spells out. Each level includes the one before, and costs more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Verdict,
    Request,
    Sources,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Decision {
    #[serde(flatten)]
    pub instance: InstanceId,
    pub policy: String,
    pub mode: Mode,
    /// The policy's `for`. A rebuild by hand has none.
    #[serde(rename = "for", skip_serializing_if = "Option::is_none")]
    pub sustained_for: Option<Duration>,
    pub verdict: Verdict,
    pub holds: Vec<Hold>,
    /// The rebuild in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// The existing backup that is restored, now or once the holds are lifted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup: Option<ChosenBackup>,
    /// The Backup that is taken first, for the source `NewBackup`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new_backup: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ops_request: Option<Value>,
    #[serde(flatten)]
    pub review: Option<SourceReview>,
    /// The node that would take the instance, held or not.
    #[serde(skip)]
    pub target: Option<Text>,
    /// Reads that would make it exact, where there is a live cluster to ask.
    #[serde(skip)]
    pub queries: Vec<Query>,
    #[serde(skip)]
    pub(super) turn: Option<Turn>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Verdict {
    Rebuild,
    Hold,
    /// The request has been sent.
    Rebuilding,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ChosenBackup {
    pub name: String,
    pub taken: Time,
    pub age_seconds: i64,
}

impl Decision {
    pub(super) fn new(case: &Case, sustained_for: Option<Duration>, assessment: Assessment, detail: Detail) -> Self {
        let decision = Self::afresh(case, sustained_for, assessment, detail);
        let Some(sent) = case.attempt.filter(|attempt| attempt.is_sent()) else { return decision };
        let source = sent
            .backup
            .as_ref()
            .map_or("on an empty volume that its peers fill".to_owned(), |name| format!("from backup {name}"));
        let node = sent.target_node.as_ref().map(|node| format!(" on node {node}")).unwrap_or_default();
        Self {
            verdict: Verdict::Rebuilding,
            summary: Some(format!("{source}{node}")),
            backup: sent.backup.as_deref().and_then(|name| ChosenBackup::named(case, name)),
            holds: Vec::new(),
            new_backup: None,
            ..decision
        }
    }

    fn afresh(case: &Case, sustained_for: Option<Duration>, assessment: Assessment, detail: Detail) -> Self {
        let proposal = assessment.outcome.as_ref().ok();
        let (new_backup, ops_request) =
            proposal.filter(|_| detail >= Detail::Request).map(|it| orders(case, it)).unzip();
        Self {
            instance: case.group.id_of(case.instance),
            policy: case.spec.name.clone(),
            mode: case.spec.mode,
            sustained_for,
            verdict: if proposal.is_some() { Verdict::Rebuild } else { Verdict::Hold },
            summary: proposal.map(Proposal::describe),
            backup: assessment.backup.as_deref().and_then(|name| ChosenBackup::named(case, name)),
            new_backup: new_backup.flatten(),
            ops_request,
            review: (detail >= Detail::Sources).then(|| source::review(case)),
            turn: Turn::of(case, sustained_for, &assessment),
            target: assessment.target,
            queries: case.cause.query().into_iter().chain(assessment.unread_node).collect(),
            holds: assessment.outcome.err().unwrap_or_default(),
        }
    }
}

impl ChosenBackup {
    fn named(case: &Case, name: &str) -> Option<Self> {
        let taken = case.snapshot.get::<Backup>(&case.group.cluster.key.namespace, name)?.taken?;
        Some(Self { name: name.to_owned(), taken, age_seconds: (case.now - taken).num_seconds().max(0) })
    }
}

/// The Backup to take first, if any, and the OpsRequest.
fn orders(case: &Case, proposal: &Proposal) -> (Option<Value>, Value) {
    let name = case.attempt.map_or_else(
        || manifest::request_name(case.snapshot, case.incident),
        |attempt| attempt.ops_request.to_string(),
    );
    let order = Order::of(case, &name);
    let backup = if let Data::New(new) = &proposal.data { Some(order.backup(new, proposal.timeout)) } else { None };
    (backup, order.ops_request(case.snapshot.version, proposal))
}
