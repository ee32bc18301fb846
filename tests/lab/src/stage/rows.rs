//! Counting the acknowledged rows on every replica.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::Result;
use kbheal_testbed::{Object, eventually, secs};

use super::{PATIENCE, Stage, client::Rows};

pub(super) struct Census {
    acknowledged: usize,
    replicas: usize,
    /// For each pod, how many acknowledged rows it lacks, or why it cannot say.
    missing: Vec<(String, Result<usize>)>,
    /// The replica that ought to lack some.
    stale: Option<String>,
}

impl Census {
    pub fn is_complete(&self) -> bool {
        let is_right = |(pod, missing): &(String, Result<usize>)| {
            missing.as_ref().is_ok_and(|missing| (*missing > 0) == (self.stale.as_ref() == Some(pod)))
        };
        self.missing.len() == self.replicas && self.missing.iter().all(is_right)
    }

    pub fn has_all(&self, instance: &str) -> bool {
        self.missing.iter().any(|(pod, missing)| pod == instance && matches!(missing, Ok(0)))
    }
}

impl fmt::Display for Census {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let describe = |(pod, missing): &(String, Result<usize>)| match missing {
            Ok(missing) if self.stale.as_ref() == Some(pod) => format!("{missing} (stale by design)"),
            Ok(missing) => missing.to_string(),
            Err(error) => format!("unknown ({pod}: {error})"),
        };
        let missing: Vec<_> = self.missing.iter().map(describe).collect();
        write!(f, "{} rows acknowledged, missing on each replica: {}", self.acknowledged, missing.join(", "))
    }
}

impl Stage {
    /// After some more writes, every replica must have every row.
    pub(super) async fn count_at_the_end(&self) -> String {
        self.write_more().await;
        let census = self.wait_for_rows(&*self.writer.pause().await, secs(60)).await;
        self.expect(
            census.is_complete(),
            &format!("the replicas of {} do not have the rows that they should", self.cluster),
        );
        census.to_string()
    }

    /// Whatever was wrong with the neighbour fails this scene.
    pub async fn judge_neighbour(&self, neighbour: Self) {
        self.say(&format!("{}: {}.", neighbour.cluster, neighbour.count_at_the_end().await));
        self.flaws.borrow_mut().extend(neighbour.flaws.take());
    }

    pub async fn acknowledged(&self) -> Rows {
        self.writer.pause().await.clone()
    }

    /// Returns when a hundred more rows have been acknowledged.
    pub(super) async fn write_more(&self) {
        let goal = self.writer.pause().await.len() + 100;
        eventually("the database takes writes", PATIENCE, async || self.writer.pause().await.len() >= goal).await;
    }

    pub(super) async fn count(&self, rows: &Rows) -> Census {
        let mut missing = vec![];
        for pod in self.pods().await {
            let found = self.client.rows(pod.text("/status/podIP")).await;
            missing.push((pod.name().to_owned(), found.map(|found| rows.difference(&found).count())));
        }
        Census { acknowledged: rows.len(), replicas: self.replicas, missing, stale: self.stale.borrow().clone() }
    }

    /// The first census that is complete, or else the last.
    pub(super) async fn wait_for_rows(&self, rows: &Rows, patience: Duration) -> Census {
        let start = Instant::now();
        loop {
            let census = self.count(rows).await;
            if census.is_complete() || start.elapsed() > patience {
                return census;
            }
            tokio::time::sleep(secs(1)).await;
        }
    }
}
