//! Removes the trial clusters that nothing speaks for, and the claims that outlive a failed restore.

use std::collections::{BTreeMap, BTreeSet};

use kbheal_model::{
    Cluster, Key, Kind, PersistentVolume, PersistentVolumeClaim, RETAIN, StorageClass, effect::Write, snapshot::Link,
};

use crate::{Context, Effect, Owner, Step};

pub(super) fn steps(context: &Context, wanted: &BTreeSet<Key>) -> Vec<Step> {
    let snapshot = &context.snapshot;
    let mut found =
        BTreeMap::from_iter(snapshot.linked_keys(&Link::TrialClusters).map(|key| (key.clone(), Vec::new())));
    for claim in snapshot.linked::<PersistentVolumeClaim>(Link::TrialClaims).filter(|claim| !claim.deleting) {
        claim.trial().into_iter().for_each(|trial| found.entry(trial).or_default().push(claim));
    }
    // What cannot be read may be wanted, and a Cluster without the label is someone's own.
    let is_all_known =
        [Kind::Incident, Kind::CopyAccount, Kind::Cluster].iter().all(|kind| !snapshot.stale().contains_key(kind));
    let is_spare = |key: &Key| {
        let is_trial =
            snapshot.object(Kind::Cluster, key).is_none() || snapshot.find(key).is_some_and(|it: &Cluster| it.is_trial);
        is_trial
            && !wanted.contains(key)
            && context.looks_after(&key.namespace)
            && is_all_known
            && context.rights.run_trials
    };
    let remove = |(cluster, claims): (Key, Vec<&PersistentVolumeClaim>)| {
        let uid = snapshot.find::<Cluster>(&cluster).filter(|it| !it.deleting).map(|it| it.uid.clone());
        let write = claims.iter().find_map(|claim| let_go(context, claim)).or_else(|| {
            let claims = Vec::from_iter(claims.iter().map(|claim| (claim.key.name.clone(), claim.uid.clone())));
            (uid.is_some() || !claims.is_empty()).then(|| Write::DeleteTrial { cluster: cluster.clone(), uid, claims })
        })?;
        Some(Step::new(Owner::Fleet(cluster), Effect::Write(write)))
    };
    found.into_iter().filter(|(key, _)| is_spare(key)).filter_map(remove).collect()
}

/// A class that retains its volumes would otherwise pile up copies of the database.
fn let_go(context: &Context, claim: &PersistentVolumeClaim) -> Option<Write> {
    let volume: &PersistentVolume = context.snapshot.get("", claim.volume.as_ref()?)?;
    let is_made_for_it = context.snapshot.get("", &volume.storage_class).is_some_and(|it: &StorageClass| !it.is_static)
        && volume.claim.as_ref() == Some(&claim.key)
        && volume.kept.is_none();
    (is_made_for_it && volume.reclaim_policy == RETAIN).then(|| Write::ReturnVolume {
        volume: volume.key.name.clone(),
        uid: volume.uid.clone(),
        policy: "Delete".into(),
    })
}
