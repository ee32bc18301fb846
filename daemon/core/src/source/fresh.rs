//! Chooses how to take a new backup.

use super::{Data, NewBackup, method, passed_over};
use crate::{
    facts::BackupFacts,
    guards::Case,
    model::{BackupPolicy, BackupRepo, Method},
    snapshot::Link,
};

pub(super) fn plan(case: &Case) -> Result<Data, String> {
    let mut policies: Vec<&BackupPolicy> = case
        .snapshot
        .linked(Link::BackupPoliciesOf(case.group.cluster.key.clone()))
        .filter(|policy: &&BackupPolicy| policy.available && method::covers(case, &policy.coverage))
        .collect();
    policies.sort_by_key(|policy| !policy.is_default);
    let mut reasons = Vec::new();
    for policy in policies {
        for method in &policy.methods {
            match vet(case, policy, method) {
                Ok(()) => {
                    return Ok(Data::New(NewBackup {
                        policy: policy.key.name.to_string(),
                        method: method.name.to_string(),
                    }));
                }
                Err(why) => reasons.push(format!("{}: {why}", method.name)),
            }
        }
    }
    if reasons.is_empty() {
        return Err("the component has no available BackupPolicy".to_owned());
    }
    Err(passed_over(reasons))
}

fn vet(case: &Case, policy: &BackupPolicy, method: &Method) -> Result<(), String> {
    method::require_shard(case, &policy.coverage)?;
    let default_repo =
        || case.snapshot.all::<BackupRepo>().find(|repo| repo.is_default).map(|repo| repo.key.name.clone());
    let repo = policy.repo.clone().or_else(default_repo).unwrap_or_default();
    if repo.is_empty() && !method.snapshots_volumes {
        return Err("there is no BackupRepo to write to".to_owned());
    }
    let facts = BackupFacts { method: method.name.clone(), repo, ..BackupFacts::default() };
    match method::vet(case, method, &policy.coverage, facts)?.backup_type.as_str() {
        "Full" => Ok(()),
        other => Err(format!("its type is {other:?}, not Full")),
    }
}
