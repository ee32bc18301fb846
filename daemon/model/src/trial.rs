//! A throw-away Cluster that kbheal restores into, joined with its claims and pods.

use crate::{
    Cluster, Key, Node, PersistentVolume, PersistentVolumeClaim, Pod, TRIAL_PREFIX, set_name,
    snapshot::{Link, Snapshot},
    text::digest,
};

pub struct Trial<'a> {
    snapshot: &'a Snapshot,
    pub cluster: &'a Cluster,
    /// Of its only replica.
    pub pod: Option<&'a Pod>,
    /// Those that restore it or back it up.
    pub helpers: Vec<&'a Pod>,
    claims: Vec<&'a PersistentVolumeClaim>,
}

impl<'a> Trial<'a> {
    /// The same for every daemon and after every restart, so that a second create is refused.
    pub fn key_for(purpose: &Key) -> Key {
        purpose.sibling(format!("{TRIAL_PREFIX}{}", digest(&purpose.to_string(), 8)))
    }

    pub fn find(snapshot: &'a Snapshot, key: &Key, component: &str) -> Option<Self> {
        let cluster = snapshot.find::<Cluster>(key).filter(|cluster| cluster.is_trial)?;
        let set = key.sibling(set_name(&key.name, component));
        let claims = Vec::from_iter(snapshot.linked::<PersistentVolumeClaim>(Link::ClaimsOf(set.clone())));
        // The newest operator fills a claim by way of another, which it names after the first one's UID.
        let is_own = |name: &str| claims.iter().any(|it| it.key.name == name || name.ends_with(it.uid.as_str()));
        let helps = |pod: &&Pod| {
            pod.claims.values().any(|name| is_own(name))
                || pod.labels.values().any(|it| it.starts_with(key.name.as_str()))
        };
        let helpers = snapshot.linked(Link::HelperPodsIn(key.namespace.clone())).filter(helps).collect();
        Some(Self { snapshot, cluster, pod: snapshot.linked(Link::PodsOf(set)).next(), helpers, claims })
    }

    /// `Running` comes before the stage of a restore that works on the started database.
    pub fn is_restored(&self) -> bool {
        self.cluster.phase == "Running" && !self.cluster.restoring
    }

    /// A provisioner that ignores a claim's data source gives it an empty volume, and the operator reports success.
    pub fn has_bypassed_its_restore(&self) -> bool {
        let is_empty = |claim: &&PersistentVolumeClaim| {
            let volume = claim.volume.as_ref().and_then(|name| self.snapshot.get::<PersistentVolume>("", name));
            volume.is_some_and(|volume| volume.claim.as_ref() == Some(&claim.key) && !volume.is_populated)
        };
        self.snapshot.release().capabilities().restores_by_spec && self.claims.iter().any(is_empty)
    }

    pub fn is_at_work(&self) -> bool {
        let is_on_a_ready_node =
            |pod: &Pod| pod.node.as_ref().and_then(|node| self.snapshot.get("", node)).is_some_and(Node::is_ready);
        self.helpers.iter().chain(&self.pod).any(|pod| pod.is_running && is_on_a_ready_node(pod))
    }
}
