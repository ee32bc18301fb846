//! Whether a backup method can fill one replica.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::{
    facts::{BackupFacts, BackupVariables},
    guards::Case,
    model::{ActionSet, BackupRepo, Coverage, Method},
    policy::Bindings,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Unsuitable {
    engine: String,
    sharded: Option<bool>,
    method: String,
    why: String,
}

static UNSUITABLE: LazyLock<Vec<Unsuitable>> = LazyLock::new(|| {
    serde_saphyr::from_str(include_str!("unsuitable-methods.yaml")).expect("the list is compiled in and tested")
});

/// Returns the method's ActionSet, or why the method is of no use.
pub(super) fn vet<'a>(
    case: &Case<'a>,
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
    let condition = case.remedy.rebuild.backup.condition.as_ref();
    if let Some(condition) = condition {
        match condition.evaluate(&Bindings::new(&BackupVariables { backup: facts })) {
            Ok(true) => {}
            Ok(false) => return Err("backup.where is false for it".to_owned()),
            Err(cause) => return Err(format!("backup.where failed: {cause}")),
        }
    }
    match objection(case, method) {
        Some(why) if !condition.is_some_and(|condition| condition.mentions(name)) => {
            Err(format!("method {name} {why} (name it in backup.where to use it anyway)"))
        }
        _ => Ok(actions),
    }
}

fn objection(case: &Case, method: &Method) -> Option<&'static str> {
    let service_kind = case.group.service_kind.to_lowercase();
    let sharded = case.group.component.sharding.is_some() || service_kind.ends_with("-cluster");
    let listed = UNSUITABLE.iter().find(|entry| {
        entry.method == method.name
            && entry.sharded.is_none_or(|only| only == sharded)
            && (service_kind.starts_with(&entry.engine) || method.action_set.starts_with(&entry.engine))
    });
    let snapshot = method.snapshots_volumes.then_some("takes volume snapshots, which can die with their node");
    listed.map(|entry| entry.why.as_str()).or(snapshot)
}

/// Whether the backup or backup policy is for this component at all.
pub(super) fn covers(case: &Case, coverage: &Coverage) -> bool {
    match &case.group.component.sharding {
        Some(sharding) => coverage.sharding.as_ref() == Some(sharding),
        None => coverage.sharding.is_none() && coverage.component == case.group.set.component,
    }
}

pub(super) fn require_shard(case: &Case, coverage: &Coverage) -> Result<(), String> {
    let shard = &case.group.set.component;
    match case.group.component.sharding {
        Some(_) if !coverage.targets.contains(shard) => Err(format!("it does not cover shard {shard}")),
        _ => Ok(()),
    }
}
