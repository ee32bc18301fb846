//! Whether a backup method can fill one replica.

use kbheal_model::{
    ActionSet, BackupRepo, Coverage, Method,
    facts::{BackupFacts, BackupVariables},
};
use kbheal_policy::Bindings;

use super::Offer;
use crate::decide::case::Case;

/// Returns the method's ActionSet, or why the method is of no use.
pub(super) fn vet<'a>(
    case: &Case<'a>,
    offer: &Offer,
    method: &Method,
    coverage: &Coverage,
    facts: BackupFacts,
) -> Result<&'a ActionSet, String> {
    let Method { name, action_set, .. } = method;
    if action_set.is_empty() {
        return Err(format!("method {name} has no ActionSet, so the volume would stay empty"));
    }
    let actions: &ActionSet =
        case.snapshot.get("", action_set).ok_or_else(|| format!("its ActionSet {action_set} does not exist"))?;
    if !actions.prepares_data && !actions.has_post_ready {
        return Err(format!("its ActionSet {action_set} cannot restore"));
    }
    if !actions.prepares_data && case.group.instances.len() > 1 {
        return Err("a logical dump suits only a single replica".to_owned());
    }
    if coverage.every_pod {
        return Err("it covers every pod separately (strategy All), which a rebuild cannot restore".to_owned());
    }
    if !facts.repo.is_empty() && !case.snapshot.get::<BackupRepo>("", &facts.repo).is_some_and(|repo| repo.ready) {
        return Err(format!("its BackupRepo {} is not Ready", facts.repo));
    }
    let filter = &case.spec.rebuild.backup;
    if let Some(condition) = &filter.condition {
        match condition.evaluate(&Bindings::new(&BackupVariables { backup: facts })) {
            Ok(true) => {}
            Ok(false) => return Err("backup.where is false for it".to_owned()),
            Err(cause) => return Err(format!("backup.where failed: {cause}")),
        }
    }
    if method.snapshots_volumes && !filter.names_method(name) {
        return Err(format!(
            "method {name} takes volume snapshots, which can die with their node \
             (name it in backup.where to use it anyway)"
        ));
    }
    offer.admits(method).map(|()| actions)
}

pub(super) fn require_shard(case: &Case, coverage: &Coverage) -> Result<(), String> {
    let shard = &case.group.set.component;
    match case.group.component.sharding {
        Some(_) if !coverage.targets.contains(shard) => Err(format!("it does not cover shard {shard}")),
        _ => Ok(()),
    }
}
