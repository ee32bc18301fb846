//! The stage on which a scene is played: new machines, a new kbheal, and a database with a writer at work.
//!
//! A step that cannot go on panics, and the rows are then counted all the same.

mod archive;
mod client;
mod database;
mod endings;
mod faults;
mod fencing;
mod git;
mod kbheal;
mod manifest;
mod manual;
mod narrator;
mod performance;
mod registration;
mod rows;
mod setting;
mod timing;
mod volumes;
mod watch;

use std::{cell::RefCell, time::Duration};

use kbheal_testbed::{Api, Kind, Object, eventually, secs};
use serde_json::Value;

use self::{
    client::{Client, Rows, Writer},
    narrator::Narrator,
};
pub use self::{database::Instance, kbheal::Change, performance::perform};

use crate::engine::Engine;

pub const NAMESPACE: &str = "scene";
const CLUSTER: &str = "shop";

/// Generous, since it only matters when a scene fails.
pub const PATIENCE: Duration = secs(600);

pub struct Stage {
    api: Api,
    cluster: &'static str,
    replicas: usize,
    narrator: Narrator,
    client: Client,
    writer: Writer,
    /// Each fails the scene without ending it.
    flaws: RefCell<Vec<String>>,
    /// The instance that the story expects to lack rows at its end.
    stale: RefCell<Option<String>>,
    /// Acknowledged rows that the story expects to be only on old volumes at its end.
    aside: RefCell<Rows>,
    /// Those that the log archive is known to have.
    archived: RefCell<Rows>,
    /// The instances that led when they were struck.
    leaders: RefCell<Vec<String>>,
    /// The UIDs of the Incidents that the story is done with, since an instance may be struck again.
    past: RefCell<Vec<String>>,
}

impl Stage {
    pub fn engine(&self) -> &Engine {
        &self.client.engine
    }

    pub fn say(&self, what: &str) {
        self.narrator.say(what);
    }

    /// Fails the scene unless it is so, but lets the story go on, to show what comes of it.
    pub fn expect(&self, is_so: bool, otherwise: &str) {
        if !is_so {
            self.say(&format!("WRONG: {otherwise}"));
            self.flaws.borrow_mut().push(otherwise.into());
        }
    }

    async fn get(&self, kind: Kind, name: &str) -> Value {
        self.api.get(kind, &key(name)).await.or_fail().unwrap_or_default()
    }

    /// Every version of every object since the story began. Whatever may not last is looked for here.
    async fn history(&self, kind: Kind) -> Vec<Value> {
        let version = |object: &Value| object.text("/metadata/resourceVersion").parse::<u64>().ok();
        let present = list(&self.api, kind).await.or_fail().iter().filter_map(version).max();
        let caught_up =
            async || Some(self.narrator.seen(kind)).filter(|it| it.iter().filter_map(version).max() >= present);
        eventually(&format!("the watch of each {kind:?} catches up"), secs(60), caught_up).await
    }
}

fn key(name: &str) -> String {
    format!("{NAMESPACE}/{name}")
}

async fn list(api: &Api, kind: Kind) -> anyhow::Result<Vec<Value>> {
    Ok(api.list(kind).await?.into_iter().filter(|object| ["", NAMESPACE].contains(&object.namespace())).collect())
}

/// Without those that kbheal withdrew.
fn attempts_made(incident: &Value) -> Vec<&Value> {
    incident.items("/status/attempts").iter().filter(|attempt| attempt["stage"] != "Withdrawn").collect()
}

trait OrFail<T> {
    fn or_fail(self) -> T;
}

impl<T> OrFail<T> for anyhow::Result<T> {
    #[track_caller]
    fn or_fail(self) -> T {
        self.unwrap_or_else(|error| panic!("{error:#}"))
    }
}
