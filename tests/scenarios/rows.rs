//! An engine whose pods say over HTTP how many rows they have.

use std::{cell::RefCell, collections::HashMap};

use kbheal_testbed::*;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::{policy::Policy, proofs::answer_as, world::*};

pub struct Rows<'a> {
    world: &'a World,
    port: Port,
    /// By the pod's UID.
    replies: RefCell<HashMap<String, watch::Sender<Value>>>,
}

impl<'a> Rows<'a> {
    /// Every instance that exists starts with one row.
    pub async fn start(world: &'a World) -> Self {
        let rows = Self { world, port: Port::reserve().expect("a free port"), replies: RefCell::default() };
        for pod in world.list(Kind::Pod).await.iter().filter(|pod| pod.is_instance()) {
            rows.set(pod.name(), 1).await;
        }
        rows
    }

    /// A replica passes if it has as many rows as the primary.
    pub fn recipe(&self) -> Policy {
        let http = format!("port: {}, path: /, passes: 'reply.pod.rows == reply.primary.rows'", self.port.number);
        Policy::recipe(&format!("from: [{{source: LatestFullBackup}}], proof: {{http: {{{http}}}, within: 20s}}"))
            .replace(&format!("[{ENGINE}]"), &format!("['{ENGINE}*']"))
    }

    /// A new pod gives no answer until this is called.
    pub async fn set(&self, instance: &str, rows: u32) {
        let (pod, reply) = (self.world.get(Kind::Pod, instance).await.uid().to_owned(), json!({"rows": rows}));
        if let Some(known) = self.replies.borrow().get(&pod) {
            known.send_replace(reply);
            return;
        }
        let new = answer_as(self.world, instance, &self.port, reply).await;
        self.replies.borrow_mut().insert(pod, new);
    }

    /// Waits until the instance's first incident has given it a new pod.
    pub async fn set_once_rebuilt(&self, instance: &str, rows: u32) {
        self.world.wait_until_rebuilt(instance).await;
        self.set(instance, rows).await;
    }
}
