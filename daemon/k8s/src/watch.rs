//! Keeps a list of one kind up to date, and says when it cannot.
//!
//! kube's watcher mends a silent connection without a word, and the daemon has to know when its view is stale.

use std::time::Duration;

use futures::StreamExt;
use kbheal_model::{Key, Kind, Object};
use kube::api::{WatchEvent, WatchParams};
use serde_json::value::RawValue;
use tokio::{
    sync::{Semaphore, mpsc::Sender},
    time::Instant,
};

use crate::{
    Api, Error, Feed, Result,
    api::{Selection, within},
    catalog::label_selector,
    decode,
    list::{Position, decode_into},
};

/// The API server is asked to end each watch after this long. One that runs over has gone silent.
const ROUND: Duration = Duration::from_secs(30);
const ROUND_OVERRUN: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);

/// All watches fail together when the API server restarts, and it then has enough to do. Each list also holds a page.
static LISTS: Semaphore = Semaphore::const_new(2);

#[derive(Debug)]
pub enum Update {
    /// Counts for nothing unless `Listed` follows before `Stale`.
    Page(Feed, Vec<Object>),
    /// The pages were the whole of the feed, which also ends any staleness.
    Listed(Feed),
    Applied(Object),
    Deleted(Kind, Key),
    Stale(Feed, String),
}

/// Runs until `updates` is closed.
pub async fn watch(api: Api, feed: Feed, updates: Sender<Update>) {
    let mut pause = FIRST_PAUSE;
    loop {
        let began = Instant::now();
        let Err(error) = list_and_follow(&api, &feed, &updates).await else { return };
        if updates.send(Update::Stale(feed.clone(), error.to_string())).await.is_err() {
            return;
        }
        pause = if began.elapsed() > ROUND { FIRST_PAUSE } else { LONGEST_PAUSE.min(pause * 2) };
        tokio::time::sleep(pause.max(Duration::from_secs(error.retry_after_seconds().into()))).await;
    }
}

async fn list_and_follow(api: &Api, feed: &Feed, updates: &Sender<Update>) -> Result<()> {
    let (kind, namespace) = (feed.kind, feed.namespace.as_str());
    let labels = label_selector(kind);
    let turn = LISTS.acquire().await;
    let (selection, mut position) =
        (Selection { namespace, labels: &labels, ..Selection::default() }, Position::default());
    let mut version = loop {
        let mut objects = Vec::new();
        position = api.page(kind, selection, &position, decode_into(kind, &mut objects)).await?;
        // A page waits until the queue is empty, or a busy loop would let a whole list pile up there.
        let room = updates.reserve_many(updates.max_capacity()).await;
        let Some(place) = room.ok().and_then(|mut places| places.next()) else { return Ok(()) };
        place.send(Update::Page(feed.clone(), objects));
        if position.r#continue.is_empty() {
            break position.resource_version;
        }
    };
    drop(turn);
    let mut listed = Some(Update::Listed(feed.clone()));
    loop {
        let began = Instant::now();
        let params = WatchParams::default().labels(&labels).timeout(ROUND.as_secs() as u32);
        let request = api.resource(kind).within(namespace).watch(&params, &version)?;
        let client = within(ROUND_OVERRUN, api.transport.client()).await?;
        let mut events = Box::pin(within(ROUND_OVERRUN, client.request_events::<Box<RawValue>>(request)).await?);
        // A list that cannot be followed is stale at once, so it counts only now.
        if let Some(listed) = listed.take()
            && updates.send(listed).await.is_err()
        {
            return Ok(());
        }
        let silent = |_| Error::NoAnswer("the watch has gone silent".to_owned());
        while let Some(event) =
            tokio::time::timeout_at(began + ROUND + ROUND_OVERRUN, events.next()).await.map_err(silent)?
        {
            let (raw, is_deleted) = match event? {
                WatchEvent::Added(raw) | WatchEvent::Modified(raw) => (raw, false),
                WatchEvent::Deleted(raw) => (raw, true),
                WatchEvent::Bookmark(bookmark) => {
                    version = bookmark.metadata.resource_version;
                    continue;
                }
                WatchEvent::Error(status) => return Err(kube::Error::Api(status).into()),
            };
            let decode::Decoded { object, resource_version } = decode::with_version(kind, raw.get())?;
            version = resource_version;
            let update = if is_deleted { Update::Deleted(kind, object.key().clone()) } else { Update::Applied(object) };
            if updates.send(update).await.is_err() {
                return Ok(());
            }
        }
        tokio::time::sleep_until(began + FIRST_PAUSE).await;
    }
}
