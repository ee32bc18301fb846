//! Where one component's rows are, stored as a cluster-scoped `CopyAccount` object. Tenants cannot write it, and it
//! outlives every Incident.
//!
//! The doc comments here become the descriptions in the CustomResourceDefinition.

use std::ops::Not;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Backup, Custom, Key, Text,
    record::Record,
    restoration::{Fork, Tests},
    set_name,
    time::{Time, timestamp},
};

pub type CopyAccount = Custom<Spec, Account>;

/// Which component, and what people have decided about its copies.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    pub namespace: Text,
    pub cluster: Text,
    pub component: Text,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub orders: Vec<Order>,
}

/// Written by `kbheal copies release`, `kbheal copies accept` and `kbheal test-restore`. Each is carried out once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Order {
    pub number: u32,
    pub by: String,
    /// The UID of the volume or the backup that is given up, the time at which the stale primary took over, or a test.
    pub subject: Text,
}

/// What kbheal has observed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Account {
    #[serde(rename = "clusterUID")]
    pub cluster_uid: Text,
    pub copies: Vec<Copy>,
    /// The replicas are not known to hold the same data, so none stands in for another.
    #[serde(skip_serializing_if = "Not::not")]
    pub are_unlike: bool,
    /// The primary's role went to a replica that was known to be stale, and nobody has accepted that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stale_primary: Option<Box<StalePrimary>>,
    /// When replicas were failing their proof. Backups of them from those times are not restored.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<Doubt>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pin: Option<Box<Pin>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fork: Option<Box<Fork>>,
    /// The tests of its backups.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tests: Option<Box<Tests>>,
    /// The number of the last order that has been carried out.
    pub orders_taken: u32,
    /// The audit records, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub records: Vec<Record>,
}

/// The volumes that one instance has, or had.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Copy {
    pub instance: Text,
    pub volumes: Box<[Volume]>,
    pub place: Place,
    /// When it came to that place.
    pub since: Time,
    /// The time up to which it is known to have every row. It stands still here while the copy leads or passes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub whole_until: Option<Time>,
    pub verdict: Verdict,
    /// Since when it has been the latest copy to take writes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub leads_since: Option<Time>,
    /// Tells one spell of the leader's pod from the next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_since: Option<Time>,
    /// Since when it has called itself the primary beside the leader.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rivals_since: Option<Time>,
    #[serde(skip_serializing_if = "Not::not")]
    pub was_primary: bool,
    /// It may hold rows that the primary lacks.
    #[serde(skip_serializing_if = "Not::not")]
    pub is_ahead: bool,
    /// It is new, or was down while rows were written, and has not been seen to catch up.
    #[serde(skip_serializing_if = "Not::not")]
    pub has_missed_rows: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub is_given_up: bool,
    /// Before it was replaced, the recipe's check found another copy of all its data.
    #[serde(skip_serializing_if = "Not::not")]
    pub is_covered: bool,
    /// Whether its node is Ready, once people have been told that it is kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_in_reach: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Volume {
    pub name: Text,
    /// Empty if the object was gone at first sight.
    #[serde(default)]
    pub uid: Text,
}

/// Up and Down: an instance's. Offline: it has its claims, but its instance is stopped or offline. Left: it has no claim.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Place {
    Up,
    #[default]
    Down,
    Offline,
    Left,
}

/// What its proof says. A no has to last before it counts, and then stands until there is a yes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Verdict {
    #[default]
    Untaken,
    Passes,
    Fails,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StalePrimary {
    pub instance: Text,
    pub since: Time,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub whole_until: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Doubt {
    pub instance: Text,
    pub from: Time,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
}

/// The log archive and the backups that kbheal keeps from expiring, because the last copy was lost.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Pin {
    /// The first volume of that copy.
    pub volume: Text,
    pub backups: Vec<PinnedBackup>,
    /// A copy that may lack the archived rows has become the primary.
    pub is_overtaken: bool,
    /// The backups are being handed back to the operator.
    pub is_over: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PinnedBackup {
    pub name: Text,
    pub uid: Text,
    pub is_archive: bool,
    /// The expiration to give back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    Proven,
    Unknown,
    Stale,
    Diverged,
    /// A backup that has failed its test.
    Broken,
}

impl CopyAccount {
    /// A namespace has no dot in its name, so no component can take the account of another namespace's.
    pub fn key_for(set: &Key) -> Key {
        Key::global(format!("{}.{}", set.namespace, set.name))
    }

    pub fn set(&self) -> Key {
        Key::new(&self.spec.namespace, set_name(&self.spec.cluster, &self.spec.component))
    }

    /// Drops the orders that have been carried out.
    pub fn order(&mut self, subject: Text, by: &str) {
        let (orders, taken) = (&mut self.spec.orders, self.status.orders_taken);
        orders.retain(|order| order.number > taken);
        let number = orders.iter().map(|order| order.number).fold(taken, u32::max).saturating_add(1);
        orders.push(Order { number, by: by.to_owned(), subject });
    }
}

impl Account {
    /// The copy that took writes last, whether or not it still does.
    pub fn leader(&self) -> Option<&Copy> {
        self.copies.iter().find(|copy| copy.leads_since.is_some())
    }

    pub fn has_serving_leader(&self) -> bool {
        self.leader().is_some_and(|leader| leader.place == Place::Up)
    }

    /// The copy that the instance's claims name.
    pub fn copy_of(&self, instance: &str) -> Option<&Copy> {
        self.copies.iter().find(|copy| copy.instance == instance && copy.place != Place::Left)
    }

    /// The latest, should the volume have been part of several.
    pub fn copy_on(&self, volume_uid: &str) -> Option<&Copy> {
        self.copies.iter().rfind(|copy| copy.volumes.iter().any(|volume| volume.uid == volume_uid))
    }

    pub fn standing(&self, copy: &Copy) -> Standing {
        let (is_primary_stale, fails) = (self.stale_primary.is_some(), copy.verdict == Verdict::Fails);
        if copy.is_ahead {
            return if fails || is_primary_stale { Standing::Diverged } else { Standing::Unknown };
        }
        if fails || (is_primary_stale && copy.place == Place::Up) {
            return Standing::Stale;
        }
        let is_known = match copy.leads_since {
            Some(_) => !self.copies.iter().any(|other| other.is_ahead),
            None => copy.verdict == Verdict::Passes && copy.whole_until.is_some(),
        };
        if is_known && !copy.is_given_up { Standing::Proven } else { Standing::Unknown }
    }

    /// The replica that was failing its proof while the backup was read from it.
    pub fn doubt_about(&self, backup: &Backup) -> Option<&Text> {
        self.doubts.iter().find(|doubt| doubt.covers(backup)).map(|doubt| &doubt.instance)
    }
}

impl Copy {
    /// Only a proof's yes settles it.
    pub fn is_in_doubt(&self) -> bool {
        self.is_ahead || self.is_behind()
    }

    pub fn is_behind(&self) -> bool {
        self.has_missed_rows || self.verdict == Verdict::Fails
    }

    /// When it last changed its place or took the lead.
    pub fn last_change(&self) -> Time {
        self.since.max(self.leads_since.unwrap_or_default())
    }

    pub fn names(&self) -> String {
        Vec::from_iter(self.volumes.iter().map(|volume| volume.name.as_str())).join(", ")
    }
}

impl Doubt {
    pub fn covers(&self, backup: &Backup) -> bool {
        backup.source_pods.contains(&self.instance)
            && backup.taken.is_none_or(|ended| ended > self.from)
            && self.until.is_none_or(|until| backup.began_before(until))
    }
}

impl StalePrimary {
    /// As an order names it.
    pub fn subject(&self) -> Text {
        timestamp(self.since).into()
    }

    pub fn describe(&self) -> String {
        let rows = match self.whole_until {
            Some(time) => format!("it lacks the rows written after {}", timestamp(time)),
            None => "it had not caught up".to_owned(),
        };
        format!("{} became the primary at {}, although {rows}", self.instance, timestamp(self.since))
    }
}
