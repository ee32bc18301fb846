//! What is restored, and what the tests of a component's backups have shown.
//!
//! The doc comments here become the descriptions in the CustomResourceDefinitions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Text,
    time::{Duration, Time, timestamp},
};

/// A fleet's tests take turns, so one may wait this long before it counts as overdue.
const OVERDUE_AFTER: Duration = Duration::days(1);

/// A backup, and the log archive that is replayed on top of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Restoration {
    pub backup: Text,
    #[serde(rename = "backupUID")]
    pub backup_uid: Text,
    /// That of the full backup on which it rests.
    pub method: Text,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub archive: Option<Text>,
    /// The time up to which it has the writes.
    pub until: Time,
}

/// The database has gone back in time, so its history forks here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Fork {
    /// When the restored copy began to take writes.
    pub at: Time,
    /// The time up to which it has the earlier writes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
    /// A full backup has been taken since.
    pub is_backed_up: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Tests {
    /// The next time of the schedule.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due: Option<Time>,
    /// The first time of the schedule for which no test has passed or failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owed_since: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asked: Option<Asked>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub running: Option<Test>,
    /// The latest, the latest that has passed, and each failure whose backup still exists. The oldest comes first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<TestResult>,
}

/// What `kbheal test-restore` has ordered.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Asked {
    pub order: u32,
    /// Empty for what kbheal would choose.
    pub backup: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Test {
    /// The trial cluster.
    pub cluster: Text,
    pub started_at: Time,
    /// Unset if there was nothing to restore.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub of: Option<Restoration>,
    /// The number of the order, or 0 for a test on schedule.
    pub order: u32,
    pub bytes: u64,
    pub deadline: Time,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct TestResult {
    #[serde(flatten)]
    pub test: Test,
    pub outcome: TestOutcome,
    pub ended_at: Time,
    pub message: String,
    /// The hash of the check that has failed it. The failure counts only while that check is in force.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub failed_check: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum TestOutcome {
    Passed,
    Failed,
    #[default]
    Inconclusive,
}

impl Restoration {
    pub fn describe(&self) -> String {
        let log = |archive| format!(" with log archive {archive} up to {}", timestamp(self.until));
        format!("backup {}{}", self.backup, self.archive.as_ref().map(log).unwrap_or_default())
    }

    /// Whatever the time, since an archive keeps growing.
    pub fn has_the_files_of(&self, other: &Self) -> bool {
        (&self.backup_uid, &self.archive) == (&other.backup_uid, &other.archive)
    }
}

impl Tests {
    /// An order with this subject asks for a test. The name of a backup may follow it.
    pub const ORDER: &str = "test-restore:";

    pub fn failure_of(&self, backup_uid: &str, archive: Option<&Text>) -> Option<&TestResult> {
        let is_of_it = |of: &Restoration| of.backup_uid == backup_uid && of.archive.as_ref() == archive;
        let latest = self.conclusive().rfind(|result| result.test.of.as_ref().is_some_and(is_of_it));
        latest.filter(|result| result.outcome == TestOutcome::Failed)
    }

    pub fn has_failed(&self, of: &Restoration) -> bool {
        self.failure_of(&of.backup_uid, of.archive.as_ref()).is_some()
    }

    pub fn last_passed(&self) -> Option<&TestResult> {
        self.results.iter().rfind(|result| result.outcome == TestOutcome::Passed)
    }

    pub fn is_overdue(&self, now: Time) -> bool {
        self.owed_since.is_some_and(|since| OVERDUE_AFTER.has_passed(since, now))
    }

    /// An older backup that passes right afterwards does not hide a failure.
    pub fn is_failing(&self, now: Time) -> bool {
        let mut results = self.conclusive().rev().enumerate();
        results.any(|(age, it)| {
            it.outcome == TestOutcome::Failed && (age == 0 || !Duration::days(1).has_passed(it.ended_at, now))
        })
    }

    fn conclusive(&self) -> impl DoubleEndedIterator<Item = &TestResult> {
        self.results.iter().filter(|result| result.outcome != TestOutcome::Inconclusive)
    }
}

impl TestResult {
    pub fn took(&self) -> Duration {
        Duration::between(self.test.started_at, self.ended_at)
    }
}
