//! The one loop that plays the machines and the stand-in operator.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;

use crate::api::{cache::Cache, object::now};
use crate::machines::{self, Machines};
use crate::plane::Plane;
use crate::{Kind, Version, standin};

pub(crate) struct Simulation {
    pub cache: Arc<Cache>,
    pub version: Version,
    pub machines: Mutex<Machines>,
    /// Held for each pass, and by a test while it breaks something, so that neither sees the other half done.
    pub turn: tokio::sync::Mutex<()>,
    /// The stand-in operator's postProvision calls that are under way, by the Component's UID.
    pub calls: Mutex<HashMap<String, tokio::task::JoinHandle<()>>>,
    /// The stand-in plays only the part that takes and restores backups.
    pub manager_is_down: AtomicBool,
    log: File,
}

impl Simulation {
    pub fn start(plane: &Plane, version: Version, machines: Machines, play_operator: bool) -> Result<Arc<Self>> {
        let mut kinds = vec![Kind::Pod, Kind::PersistentVolume, Kind::PersistentVolumeClaim];
        if play_operator {
            kinds.extend(standin::KINDS);
        }
        let simulation = Arc::new(Self {
            cache: Cache::watching(plane.api("testbed")?, &kinds),
            version,
            machines: Mutex::new(machines),
            turn: tokio::sync::Mutex::default(),
            calls: Mutex::default(),
            manager_is_down: false.into(),
            log: File::create(plane.file("simulation.log"))?,
        });
        plane.background.spawn(simulation.clone().run(play_operator));
        Ok(simulation)
    }

    /// A step that fails, mostly on a conflict, is tried again in the next pass.
    pub fn note<T>(&self, outcome: Result<T>) {
        if let Err(error) = outcome {
            let _ = writeln!(&self.log, "{} {error:#}", now());
        }
    }

    async fn run(self: Arc<Self>, play_operator: bool) {
        loop {
            let _ = tokio::time::timeout(Duration::from_secs(1), self.cache.changed.notified()).await;
            // Changes come in bursts.
            tokio::time::sleep(Duration::from_millis(60)).await;
            let _turn = self.turn.lock().await;
            machines::pass(&self).await;
            if play_operator {
                standin::pass(&self).await;
            }
        }
    }
}
