//! Which requests to disturb, and how.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use tokio::sync::watch;

use crate::{eventually, secs};

#[derive(Clone, Debug)]
pub struct ProxiedRequest {
    pub method: String,
    pub path: String,
    pub query: String,
    pub body: String,
}

impl ProxiedRequest {
    pub fn is_watch(&self) -> bool {
        self.query.split('&').any(|pair| matches!(pair, "watch=true" | "watch=1"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Answer with this code and a Status, without forwarding.
    Status(u16),
    /// Answer 429 with `Retry-After` in seconds.
    RetryAfter(u32),
    /// End a watch with a 410 event inside the stream.
    WatchExpired,
    /// Keep a watch's socket open, and pass nothing on it ever again.
    Silence,
    /// Forward, then drop the connection in place of the reply.
    LoseReply,
    /// Hold the request until the rule is lifted. If the client dies first, it is never forwarded.
    StallBefore,
    /// Forward, then hold the reply until the rule is lifted.
    StallAfter,
}

/// Every part must match. `path`, `query` and `body` match by substring.
#[derive(Clone, Debug, Default)]
pub struct Match {
    method: Option<String>,
    path: String,
    query: String,
    body: String,
    watch: Option<bool>,
    writes_only: bool,
    skip: usize,
    times: Option<usize>,
    test: Option<Test>,
}

#[derive(Clone)]
struct Test(Arc<dyn Fn(&ProxiedRequest) -> bool + Send + Sync>);

impl std::fmt::Debug for Test {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("..")
    }
}

impl Match {
    pub fn any() -> Self {
        Self::default()
    }

    pub fn watch(path: &str) -> Self {
        Self { watch: Some(true), ..Self::any().path(path) }
    }

    /// A get or a list.
    pub fn read(path: &str) -> Self {
        Self { watch: Some(false), ..Self::any().method("GET").path(path) }
    }

    pub fn write(path: &str) -> Self {
        Self { writes_only: true, ..Self::any().path(path) }
    }

    pub fn method(self, method: &str) -> Self {
        Self { method: Some(method.into()), ..self }
    }

    pub fn path(self, part: &str) -> Self {
        Self { path: part.into(), ..self }
    }

    pub fn query(self, part: &str) -> Self {
        Self { query: part.into(), ..self }
    }

    pub fn body(self, part: &str) -> Self {
        Self { body: part.into(), ..self }
    }

    /// A rule asks this once about each request that passes the other parts, so it may keep count.
    pub fn when(self, test: impl Fn(&ProxiedRequest) -> bool + Send + Sync + 'static) -> Self {
        Self { test: Some(Test(Arc::new(test))), ..self }
    }

    /// In a rule: only the nth match from now, counted from 1.
    pub fn nth(self, n: usize) -> Self {
        Self { skip: n.saturating_sub(1), ..self.times(1) }
    }

    /// In a rule: only this many matches, not all until it is lifted.
    pub fn times(self, times: usize) -> Self {
        Self { times: Some(times), ..self }
    }

    pub(super) fn matches(&self, request: &ProxiedRequest) -> bool {
        self.method.as_ref().is_none_or(|method| *method == request.method)
            && self.watch.is_none_or(|watch| watch == request.is_watch())
            && !(self.writes_only && request.method == "GET")
            && request.path.contains(&self.path)
            && request.query.contains(&self.query)
            && request.body.contains(&self.body)
            && self.test.as_ref().is_none_or(|test| test.0(request))
    }
}

/// Stays in force when dropped.
#[derive(Clone)]
pub struct Rule(Arc<Inner>);

struct Inner {
    filter: Match,
    fault: Fault,
    matched: AtomicUsize,
    hits: AtomicUsize,
    lifted: watch::Sender<bool>,
}

impl Rule {
    pub(super) fn new(filter: Match, fault: Fault) -> Self {
        Self(Arc::new(Inner { filter, fault, matched: 0.into(), hits: 0.into(), lifted: watch::Sender::new(false) }))
    }

    /// A fault that forwards counts once the API server has answered.
    pub fn hits(&self) -> usize {
        self.0.hits.load(SeqCst)
    }

    pub async fn wait_for_hit(&self) {
        let what = format!("{:?} hits {:?}", self.0.fault, self.0.filter);
        eventually(&what, secs(120), async || self.hits() > 0).await;
    }

    /// Ends the rule, and lets go of what it has stalled.
    pub fn lift(&self) {
        self.0.lifted.send_replace(true);
    }

    pub(super) fn fault(&self) -> Fault {
        self.0.fault
    }

    pub(super) fn fires_for(&self, request: &ProxiedRequest) -> bool {
        let Inner { filter, fault, matched, lifted, .. } = &*self.0;
        let applies = request.is_watch() || !matches!(fault, Fault::Silence | Fault::WatchExpired);
        if *lifted.borrow() || !applies || !filter.matches(request) {
            return false;
        }
        let place = matched.fetch_add(1, SeqCst).checked_sub(filter.skip);
        place.is_some_and(|place| filter.times.is_none_or(|times| place < times))
    }

    pub(super) fn count_hit(&self) {
        self.0.hits.fetch_add(1, SeqCst);
    }

    pub(super) async fn until_lifted(&self) {
        let _ = self.0.lifted.subscribe().wait_for(|lifted| *lifted).await;
    }
}
