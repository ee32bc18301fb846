//! Which Cluster a name stands for.

use anyhow::{Context as _, ensure};
use kbheal_model::{Cluster, InstanceSet, Kind, Text};
use serde::{Deserialize, Serialize};

use super::{Question, Scene};
use crate::wording;

/// The name of a Cluster, or of one of its components as CLUSTER-COMPONENT.
#[derive(Serialize, Deserialize)]
pub struct ClusterNamed {
    pub namespace: Text,
    pub name: Text,
}

impl Question for ClusterNamed {
    type Answer = Text;
    const NAME: &str = "cluster";
    const KINDS: &[Kind] = &[Kind::Cluster, Kind::InstanceSet];

    async fn answer(&self, scene: &mut Scene<'_>) -> anyhow::Result<Text> {
        let (Self { namespace, name }, snapshot) = (self, &scene.context.snapshot);
        ensure!(
            scene.includes(namespace) && !scene.unread.contains(&Kind::Cluster),
            "no daemon has said whether there is a cluster {namespace}/{name}, and this user may not list Clusters"
        );
        let cluster = snapshot.get::<Cluster>(namespace, name).map(|cluster| &cluster.key.name);
        let cluster = cluster.or_else(|| Some(&snapshot.get::<InstanceSet>(namespace, name)?.cluster));
        cluster.cloned().with_context(|| {
            let shown = snapshot.all::<Cluster>().filter(|it| scene.includes(&it.key.namespace));
            let known = Vec::from_iter(shown.map(|it| it.key.to_string()));
            wording::unknown("cluster", &format!("{namespace}/{name}"), known.iter().map(String::as_str))
        })
    }
}
