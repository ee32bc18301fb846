//! The room that a rebuild is about to take on its target node.

use kbheal_model::{
    ClaimTemplate, Key, PersistentVolumeClaim, Pod, Text,
    snapshot::{Link, Snapshot},
};

use super::Subject;

#[derive(Clone, Debug)]
pub(crate) struct Arrival {
    pub request: Key,
    /// As it will be, on that node.
    pub pod: Pod,
    /// The scheduler has put it there.
    pub has_landed: bool,
    /// Those that have no new volume yet. After that, the storage driver counts them.
    pub claims: Vec<ClaimTemplate>,
}

impl Arrival {
    /// For a moment in the swap the instance has no pod, and a peer's then shows what it will need.
    pub fn of(snapshot: &Snapshot, Subject { group, instance }: Subject, request: Key, node: &Text) -> Self {
        let pod =
            instance.pod.or_else(|| group.instances.iter().find_map(|peer| peer.pod)).cloned().unwrap_or_default();
        let has_landed = instance.pod.is_some_and(|pod| pod.node.as_ref() == Some(node));
        let mut staged = snapshot.linked::<PersistentVolumeClaim>(Link::TemporaryClaimsOf(request.clone()));
        let has_volumes =
            has_landed || staged.any(|claim| claim.volume.is_some()) || snapshot.has_volumes_made_by(&request);
        let claims =
            if has_volumes { Vec::new() } else { group.new_claims(snapshot, instance).map(|(_, new)| new).collect() };
        let (key, uid) = (group.set.key.sibling(instance.name), Text::default());
        let pod = Pod { key, uid, node: Some(node.clone()), terminating: false, phase: "Pending".into(), ..pod };
        Self { request, pod, has_landed, claims }
    }
}
