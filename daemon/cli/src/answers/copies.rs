//! Where each component's rows are, and what an order about them has to name.

use anyhow::{Context as _, anyhow, bail, ensure};
use clap::Subcommand;
use kbheal_engine::report::{self, CopyReport};
use kbheal_model::{Cluster, Kind, Text, time::timestamp};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Printout, Question, Scene};
use crate::{output::table, wording};

/// Without the daemon's accounts, every copy would look as if nothing were known against it.
pub const NO_ACCOUNTS: &str = "to see where the rows are takes the cluster-wide right to list copyaccounts.kbheal.io";

#[derive(Serialize, Deserialize)]
pub struct List {
    /// Or one of its components.
    pub cluster: Option<String>,
}

#[derive(Subcommand, Serialize, Deserialize)]
pub enum Decide {
    /// Give up the rows that only this volume or log archive holds. A kept volume gets its reclaim policy back
    Release {
        /// A PersistentVolume, or a pinned Backup
        volume: String,
    },
    /// Go on with a primary that is known to be stale, so that replicas are refilled from it
    Accept {
        /// The cluster, or one of its components as CLUSTER-COMPONENT
        cluster: String,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub namespace: Text,
    pub set: Text,
    pub subject: Text,
    pub printout: Printout,
}

impl Question for List {
    type Answer = Printout;
    const NAME: &str = "copies";

    fn suits_the_daemon(&self, scene: &Scene) -> bool {
        self.cluster.is_some() || !scene.namespaces.is_empty()
    }

    async fn answer(&self, scene: &mut Scene<'_>) -> anyhow::Result<Printout> {
        let mut copies = shown(scene, self.cluster.as_deref().unwrap_or_default())?;
        if let Some(name) = &self.cluster {
            copies.retain(|copy| is_of(copy, name));
            let known = scene.context.snapshot.all::<Cluster>().filter(|it| scene.includes(&it.key.namespace));
            ensure!(!copies.is_empty(), wording::unknown("cluster", name, known.map(|it| it.key.name.as_str())));
        }
        let row = |copy: &CopyReport| {
            let or_dash = |text: Option<String>| text.filter(|text| !text.is_empty()).unwrap_or("-".to_owned());
            [
                copy.set().to_string(),
                copy.kind.to_string(),
                copy.name.to_string(),
                or_dash(Some(copy.instance.to_string())),
                or_dash(Some(copy.node.to_string())),
                if copy.is_current { "now".to_owned() } else { or_dash(copy.whole_until.map(timestamp)) },
                copy.standing.to_string(),
                copy.note.clone(),
            ]
        };
        let header = ["COMPONENT", "COPY", "NAME", "INSTANCE", "NODE", "WHOLE UNTIL", "STANDING", "NOTE"];
        Ok(scene.printout(&json!({"copies": copies}), || table(header, copies.iter().map(row))))
    }
}

impl Question for Decide {
    type Answer = Order;
    const NAME: &str = "copies-order";

    async fn answer(&self, scene: &mut Scene<'_>) -> anyhow::Result<Order> {
        let copies = shown(scene, "")?;
        let (copy, subject, outcome) = match self {
            Self::Release { volume } => {
                let copy = only(copies.iter().filter(|copy| copy.name == *volume))?;
                let names = copies.iter().map(|copy| copy.name.as_str());
                let copy = copy.with_context(|| wording::unknown("volume or backup", volume, names))?;
                (copy, copy.to_release().map_err(|why| anyhow!("{volume} cannot be released: {why}."))?, "is given up")
            }
            Self::Accept { cluster } => {
                let stale = only(copies.iter().filter(|copy| is_of(copy, cluster) && copy.stale_primary.is_some()))?;
                let copy = stale.with_context(|| format!("{cluster} has no primary that is known to be stale"))?;
                (copy, copy.stale_primary.clone().unwrap_or_default(), "is accepted as the primary's volume")
            }
        };
        let lines = || vec![format!("{}: {outcome}. The daemon records that, and carries it out.", copy.name)];
        let printout = scene.printout(&json!({"ordered": copy}), lines);
        Ok(Order { namespace: copy.namespace.clone(), set: copy.set().name, subject, printout })
    }
}

/// Of the components whose names begin with `prefix`.
fn shown(scene: &Scene, prefix: &str) -> anyhow::Result<Vec<CopyReport>> {
    ensure!(!scene.unread.contains(&Kind::CopyAccount), NO_ACCOUNTS);
    Ok(report::copies(scene.context, |set| scene.includes(&set.namespace) && set.name.starts_with(prefix), scene.now))
}

fn is_of(copy: &CopyReport, name: &str) -> bool {
    copy.cluster == name || copy.set().name == name
}

fn only<'a>(mut found: impl Iterator<Item = &'a CopyReport>) -> anyhow::Result<Option<&'a CopyReport>> {
    let first = found.next();
    if let Some((first, other)) = first.and_then(|first| Some((first, found.find(|it| it.set() != first.set())?))) {
        bail!("that could be of {} or of {}. Name the namespace with -n, or the component.", first.set(), other.set());
    }
    Ok(first)
}
