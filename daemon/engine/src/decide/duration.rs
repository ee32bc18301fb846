//! How long a rebuild is likely to take, and how long it may take.

use std::cmp::Reverse;

use kbheal_model::{
    Backup,
    rebuild_record::{Outcome, RebuildRecord},
    snapshot::Link,
    time::Duration,
};
use kbheal_policy::Rebuild;

use super::{case::Case, source};

/// Bytes in a second.
const USUAL_RATE: u64 = 100 << 20;
const SLOWEST_RATE: u64 = 10 << 20;
/// For the operator's work around the copy, and for the proof.
pub(crate) const OVERHEAD: Duration = Duration::minutes(2);
/// A tenant can forge the size of a backup, and a rebuild may keep others waiting.
const LONGEST_DEFAULT: Duration = Duration::days(1);
const EARLIER_REBUILDS: usize = 3;

/// From the best evidence to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Basis {
    EarlierRebuild,
    RestoreTest,
    BackupSize,
    VolumeSize,
}

/// What there is to copy.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Work {
    pub bytes: u64,
    basis: Basis,
}

impl Basis {
    pub fn wording(self) -> String {
        let rate = format!("at an assumed {} MiB/s, and {OVERHEAD} more", USUAL_RATE >> 20);
        match self {
            Self::EarlierRebuild => "the last rebuild of the component".to_owned(),
            Self::RestoreTest => "the last restore test of the component".to_owned(),
            Self::BackupSize => format!("the size of a backup {rate}"),
            Self::VolumeSize => format!("full volumes {rate}"),
        }
    }
}

impl Work {
    /// Without a backup to restore, the latest says most about the size of the data.
    pub fn of(case: &Case, backup: Option<&str>) -> Self {
        let size = |backup: &Backup| backup.bytes.filter(|bytes| *bytes > 0);
        let restored = backup.and_then(|name| size(case.snapshot.get(&case.incident.key.namespace, name)?));
        let latest = || source::newest_first(case).into_iter().filter(|it| it.backup_type == "Full").find_map(size);
        let claims = case.instance.disks.iter().filter_map(|disk| disk.claim);
        match restored.or_else(latest) {
            Some(bytes) => Self { bytes, basis: Basis::BackupSize },
            None => {
                Self { bytes: claims.fold(0, |sum, claim| sum.saturating_add(claim.bytes)), basis: Basis::VolumeSize }
            }
        }
    }

    /// A rebuild that ran out of time counts too, so that the next gets twice as long.
    pub fn timeout(self, case: &Case) -> Duration {
        case.spec.rebuild.timeout.unwrap_or_else(|| {
            let earlier = earlier(case).into_iter().take(EARLIER_REBUILDS).map(|it| self.scaled(it));
            let earlier = earlier.chain(self.as_tested(case)).map(|seconds| seconds.saturating_mul(2));
            let seconds = earlier.fold(self.bytes / SLOWEST_RATE, u64::max).min(LONGEST_DEFAULT.as_seconds().into());
            Duration::seconds(seconds as u32).max(Rebuild::LEAST_DEFAULT_TIMEOUT)
        })
    }

    pub fn expected(self, case: &Case) -> (Duration, Basis) {
        let healed = earlier(case).into_iter().find(|record| record.status.outcome == Outcome::Healed);
        let by_size = (self.bytes / USUAL_RATE + u64::from(OVERHEAD.as_seconds()), self.basis);
        let otherwise = self.as_tested(case).map_or(by_size, |seconds| (seconds, Basis::RestoreTest));
        let (seconds, basis) = healed.map_or(otherwise, |record| (self.scaled(record), Basis::EarlierRebuild));
        (Duration::seconds(seconds.min(Duration::days(30).as_seconds().into()) as u32), basis)
    }

    /// The seconds that an earlier rebuild would have taken, had the data been as large as now.
    fn scaled(self, RebuildRecord { spec, status, .. }: &RebuildRecord) -> u64 {
        let took = Duration::between(spec.started_at, status.ended_at.unwrap_or(spec.started_at).min(status.deadline));
        self.grown(took, status.bytes)
    }

    fn as_tested(self, case: &Case) -> Option<u64> {
        let result = case.group.account.tests.as_ref()?.last_passed()?;
        Some(self.grown(result.took(), result.test.bytes))
    }

    fn grown(self, took: Duration, bytes_then: u64) -> u64 {
        let growth = if bytes_then == 0 { 1.0 } else { (self.bytes as f64 / bytes_then as f64).max(1.0) };
        (f64::from(took.as_seconds()) * growth) as u64
    }
}

/// The component's rebuilds that have run their course, the latest first.
fn earlier<'a>(case: &Case<'a>) -> Vec<&'a RebuildRecord> {
    let all = case.snapshot.linked::<RebuildRecord>(Link::RebuildsOf(case.group.set.key.clone()));
    let mut records = Vec::from_iter(all.filter(|it| matches!(it.status.outcome, Outcome::Healed | Outcome::Failed)));
    records.sort_by_key(|record| Reverse(record.spec.started_at));
    records
}
