//! Takes the commands' Inquiries to the loop one at a time, and writes its replies, so that no asker can crowd out healing.

use std::{collections::BTreeMap, time::Duration};

use kbheal_k8s::{
    Api, Feed,
    own::{self, Part},
    watch::{self, Update},
};
use kbheal_model::{Key, Kind, Object, Text, inquiry::Inquiry};
use tokio::{
    sync::{mpsc, oneshot},
    time::{Instant, sleep_until},
};

use crate::answers::{Letter, Reply};

/// An object may have 1.5 MiB in etcd, and escapes make the text longer.
const LONGEST_REPLY: usize = 700 << 10;
const MOST_WAITING_IN_A_NAMESPACE: usize = 16;
/// Its command has ended by then, and would have deleted it unless it was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);
/// After a team's question, the teams wait this many times as long as it took.
const REST_FACTOR: u32 = 4;
const LOOK_EVERY: Duration = Duration::from_millis(250);

pub struct Call {
    pub letter: Letter,
    pub is_for_a_team: bool,
    /// A daemon that does not lead drops it.
    pub reply: oneshot::Sender<Reply>,
}

struct Desk {
    api: Api,
    lease: Key,
    calls: mpsc::Sender<Call>,
    /// Each with the time at which it was first seen.
    inquiries: BTreeMap<Key, (Inquiry, Instant)>,
    last_served: BTreeMap<Text, Instant>,
    teams_rest_until: Instant,
}

/// A dry run has no Lease, and is never asked. `leads` tells whether this replica is the one to answer.
pub fn open(api: &Api, lease: Option<&Key>, leads: impl Fn() -> bool + Send + 'static) -> mpsc::Receiver<Call> {
    let ((calls, called), (sender, mut updates)) = (mpsc::channel(1), mpsc::channel(16));
    let Some(lease) = lease.cloned() else { return called };
    let mut feeds = api.feeds(Kind::Inquiry);
    if !feeds.iter().any(|feed| feed.namespace.is_empty() || lease.namespace == feed.namespace) {
        feeds.push(Feed { kind: Kind::Inquiry, namespace: lease.namespace.to_string() });
    }
    feeds.into_iter().for_each(|feed| drop(tokio::spawn(watch::watch(api.clone(), feed, sender.clone()))));
    let (inquiries, last_served) = Default::default();
    let mut desk = Desk { api: api.clone(), lease, calls, inquiries, last_served, teams_rest_until: Instant::now() };
    tokio::spawn(async move {
        let mut next_look = Instant::now();
        loop {
            tokio::select! {
                Some(update) = updates.recv() => desk.take_in(update),
                () = sleep_until(next_look), if !desk.inquiries.is_empty() => {}
                else => return,
            }
            std::iter::from_fn(|| updates.try_recv().ok()).for_each(|update| desk.take_in(update));
            let has_served = leads() && desk.serve_one().await;
            next_look = Instant::now() + if has_served { Duration::ZERO } else { LOOK_EVERY };
        }
    });
    called
}

impl Desk {
    fn take_in(&mut self, update: Update) {
        match update {
            Update::Page(_, objects) => objects.into_iter().for_each(|object| self.note(object)),
            Update::Applied(object) => self.note(object),
            Update::Deleted(_, key) => drop(self.inquiries.remove(&key)),
            Update::Stale(feed, cause) => tracing::debug!(%feed, cause, "commands get no answer just now"),
            Update::Listed(_) => {}
        }
    }

    fn note(&mut self, object: Object) {
        let Object::Inquiry(mut inquiry) = object else { return };
        let Key { namespace, .. } = &inquiry.key;
        let near = self.inquiries.range(Key::new(namespace, "")..).take_while(|(key, _)| key.namespace == *namespace);
        let is_one_too_many =
            near.filter(|(_, (it, _))| !it.spec.question.is_empty()).nth(MOST_WAITING_IN_A_NAMESPACE).is_some();
        let is_anothers = *namespace == self.lease.namespace && self.lease.name != inquiry.spec.daemon;
        // One without a question only waits to be swept up.
        if is_one_too_many || is_anothers || !std::mem::take(&mut inquiry.status.answer).is_empty() {
            inquiry.spec.question = String::new();
        }
        let seen = self.inquiries.get(&inquiry.key).map_or_else(Instant::now, |(_, seen)| *seen);
        self.inquiries.insert(inquiry.key.clone(), (*inquiry, seen));
    }

    /// The platform's people come first, and then the team that has waited longest. Returns whether there was work.
    async fn serve_one(&mut self) -> bool {
        let (began, is_a_teams) = (Instant::now(), |key: &Key| key.namespace != self.lease.namespace);
        let waiting = self.inquiries.values_mut().filter(|(it, _)| !it.spec.question.is_empty());
        let due = waiting.filter(|(it, _)| !is_a_teams(&it.key) || began >= self.teams_rest_until);
        let Some((next, _)) =
            due.min_by_key(|(it, seen)| (is_a_teams(&it.key), self.last_served.get(&it.key.namespace).copied(), *seen))
        else {
            return self.sweep_one().await;
        };
        let (question, mut inquiry) = (std::mem::take(&mut next.spec.question), next.clone());
        let is_for_a_team = is_a_teams(&inquiry.key);
        if let Some(reply) = self.reply(&question, &inquiry.key.namespace, is_for_a_team).await {
            let text = |reply: &Reply| serde_json::json!(reply).to_string();
            inquiry.status.answer =
                Some(text(&reply)).filter(|it| it.len() <= LONGEST_REPLY).unwrap_or_else(|| text(&Reply::Declined));
            if let Err(error) = own::store(&self.api, &inquiry, Part::Status).await {
                tracing::warn!(cause = error.to_string(), "cannot answer Inquiry {}", inquiry.key);
            }
        }
        if is_for_a_team {
            self.teams_rest_until = Instant::now() + began.elapsed() * REST_FACTOR;
            self.last_served.insert(inquiry.key.namespace, began);
        }
        true
    }

    async fn reply(&self, question: &str, namespace: &str, is_for_a_team: bool) -> Option<Reply> {
        let mut letter: Letter = match serde_json::from_str(question) {
            Ok(letter) => letter,
            Err(error) => return Some(Reply::Error(format!("the daemon cannot read the question: {error}"))),
        };
        // Only the object's namespace is the API server's word.
        if is_for_a_team {
            letter.namespaces = vec![namespace.to_owned()];
        }
        let (reply, replied) = oneshot::channel();
        self.calls.send(Call { letter, is_for_a_team, reply }).await.ok()?;
        replied.await.ok()
    }

    async fn sweep_one(&mut self) -> bool {
        let mut abandoned = self.inquiries.extract_if(.., |_, (_, seen)| seen.elapsed() >= ABANDONED_AFTER);
        let Some((key, (inquiry, _))) = abandoned.next() else { return false };
        drop(abandoned);
        if let Err(error) = own::delete(&self.api, Kind::Inquiry, &key, &inquiry.uid).await {
            tracing::warn!(cause = error.to_string(), "cannot delete Inquiry {key}");
        }
        true
    }
}
