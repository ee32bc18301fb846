//! What the daemon shows of itself: the loop publishes an [`Overview`], which the metrics and the page are made from.

mod drill_cache;
pub mod metrics;
mod overview;
pub mod page;
pub mod status_writer;
mod trouble_series;

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::Utc;
use drill_cache::Sweep;
use kbheal_engine::{Context, report};
use kbheal_model::time::Time;
pub use overview::{Overview, Role};
use tokio::sync::watch;

use super::journal::Journal;

const PUBLISH_AT_MOST_EVERY: Duration = Duration::from_millis(500);

const ESTIMATE_EVERY: Duration = Duration::from_secs(20);

pub struct Board {
    overview: watch::Sender<Arc<Overview>>,
    published: Option<Instant>,
    sweep: Sweep,
    /// When each cause will be over, and when that was worked out.
    estimate: (BTreeMap<String, Time>, Option<Instant>),
}

impl Board {
    pub fn new(context: &Context, journal: &Journal) -> (Self, watch::Receiver<Arc<Overview>>) {
        let (overview, latest) = watch::channel(Arc::new(Overview::gather(
            context,
            journal,
            Role::Starting,
            Arc::default(),
            &BTreeMap::new(),
        )));
        (Self { overview, published: None, sweep: Sweep::new(), estimate: Default::default() }, latest)
    }

    /// Returns how soon it wants another turn, if it has more to do.
    pub fn tend(&mut self, context: &Context, journal: &Journal, role: Role, is_busy: bool) -> Option<Duration> {
        let has_view = role != Role::Starting && context.snapshot.stale().is_empty();
        if has_view && self.sweep.advance(context, is_busy) {
            return Some(Duration::ZERO);
        }
        if let Some(wait) = self.published.and_then(|at| PUBLISH_AT_MOST_EVERY.checked_sub(at.elapsed())) {
            return Some(wait);
        }
        if !context.open_incidents().any(|it| report::State::of(it).is_moving()) {
            self.estimate = Default::default();
        } else if self.estimate.1.is_none_or(|at| at.elapsed() >= ESTIMATE_EVERY) {
            self.estimate = (report::done_about(context, Utc::now()), Some(Instant::now()));
        }
        self.overview.send_replace(Arc::new(Overview::gather(
            context,
            journal,
            role,
            self.sweep.drill_cache(),
            &self.estimate.0,
        )));
        self.published = Some(Instant::now());
        None
    }
}
