//! What the daemon knows of each database for `kbheal report`, and which one `kbheal test-restore` means.

use anyhow::{bail, ensure};
use kbheal_engine::report::{self, Absence, Exposure};
use kbheal_model::{Cluster, InstanceSet, Key, Kind, Text, time::Time};
use serde::{Deserialize, Serialize};

use super::{Question, Scene, copies::NO_ACCOUNTS};
use crate::wording;

/// The answer for more would not fit into an Inquiry.
const MOST_FOR_THE_DAEMON: usize = 2000;

#[derive(Serialize, Deserialize)]
pub struct Report {
    /// Or one of its components.
    pub cluster: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Databases {
    pub at: Time,
    pub all: Vec<(Exposure, Vec<Absence>)>,
}

#[derive(Serialize, Deserialize)]
pub struct ToTest {
    pub cluster: String,
}

impl Question for Report {
    type Answer = Databases;
    const NAME: &str = "report";

    fn suits_the_daemon(&self, scene: &Scene) -> bool {
        sets(scene, self.cluster.as_deref()).is_ok_and(|sets| sets.len() <= MOST_FOR_THE_DAEMON)
            || self.cluster.is_some()
    }

    async fn answer(&self, scene: &mut Scene<'_>) -> anyhow::Result<Databases> {
        let of_set =
            |set: &Key| Some((report::exposure(scene.context, set, scene.now)?, report::absences(scene.context, set)));
        Ok(Databases {
            at: scene.now,
            all: sets(scene, self.cluster.as_deref())?.into_iter().filter_map(of_set).collect(),
        })
    }
}

impl Question for ToTest {
    /// The namespace and the name of the component.
    type Answer = (Text, Text);
    const NAME: &str = "to-test";

    async fn answer(&self, scene: &mut Scene<'_>) -> anyhow::Result<(Text, Text)> {
        let mut sets = sets(scene, Some(&self.cluster))?;
        let has_a_backup = |set: &&Key| {
            report::exposure(scene.context, set, scene.now)
                .is_some_and(|it| it.restorable_from.is_some() || it.last_test.is_some())
        };
        if sets.iter().any(has_a_backup) {
            sets.retain(has_a_backup);
        }
        let [only] = sets[..] else {
            let names = Vec::from_iter(sets.iter().map(ToString::to_string));
            bail!("{} could mean several components. Name one of {}.", self.cluster, names.join(", "));
        };
        Ok((only.namespace.clone(), only.name.clone()))
    }
}

fn sets<'a>(scene: &'a Scene, name: Option<&str>) -> anyhow::Result<Vec<&'a Key>> {
    ensure!(!scene.unread.contains(&Kind::CopyAccount), NO_ACCOUNTS);
    let snapshot = &scene.context.snapshot;
    let is_meant = |set: &&InstanceSet| {
        scene.includes(&set.key.namespace) && name.is_none_or(|name| set.cluster == name || set.key.name == name)
    };
    let sets = Vec::from_iter(snapshot.all::<InstanceSet>().filter(is_meant).map(|set| &set.key));
    if let Some(name) = name.filter(|_| sets.is_empty()) {
        let known = snapshot.all::<Cluster>().filter(|it| scene.includes(&it.key.namespace));
        bail!(wording::unknown("cluster", name, known.map(|it| it.key.name.as_str())));
    }
    Ok(sets)
}
