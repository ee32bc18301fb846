//! Chooses how to take a new backup.

use kbheal_model::{
    BackupPolicy, BackupRepo, Method, Text, facts::BackupFacts, replica_group::Instance, snapshot::Link,
};

use super::{Choice, Data, NewBackup, Offer, harm, method, safest};
use crate::decide::case::Case;

pub(super) fn plan(case: &Case, offer: &Offer) -> Result<Choice, String> {
    let judge = |(policy, method): (&BackupPolicy, &Method)| {
        vet(case, offer, policy, method).map_err(|why| format!("{}: {why}", method.name))?;
        let subject = likely_subject(case, policy);
        let is_distrusted = |name: &&Text| case.group.instance(name).is_some_and(|it| case.distrusts(it));
        if let Some(name) = subject.filter(is_distrusted) {
            return Err(format!("{}: the operator would take it from {name}, which is not proven", method.name));
        }
        let new = NewBackup { policy: policy.key.name.to_string(), method: method.name.to_string() };
        Ok(Choice::of(offer, Data::New(new), harm::of_backup(case, method, subject.cloned().as_slice())))
    };
    safest(methods(case).map(judge), "the component has no available BackupPolicy")
}

/// A method whose backups this offer could restore, if the addon has one.
pub(crate) fn method_to_take<'a>(case: &Case<'a>, offer: &Offer) -> Option<&'a Text> {
    let suits = |(policy, method): &(&BackupPolicy, &Method)| {
        vet(case, offer, policy, method).is_ok() && harm::of_backup(case, method, &[]).is_none()
    };
    methods(case).find(suits).map(|(_, method)| &method.name)
}

fn methods<'a>(case: &Case<'a>) -> impl Iterator<Item = (&'a BackupPolicy, &'a Method)> + use<'a> {
    let mut policies: Vec<&BackupPolicy> = case
        .snapshot
        .linked(Link::BackupPoliciesOf(case.group.cluster.key.clone()))
        .filter(|policy: &&BackupPolicy| policy.available && case.group.is_covered_by(&policy.coverage))
        .collect();
    policies.sort_by_key(|policy| !policy.is_default);
    policies.into_iter().flat_map(|policy| policy.methods.iter().map(move |method| (policy, method)))
}

/// A Backup cannot name its pod. The operator takes the first by name that is Ready and has the policy's role.
fn likely_subject<'a>(case: &Case<'a>, policy: &BackupPolicy) -> Option<&'a Text> {
    let rank = |one: &&Instance<'a>| (policy.role.is_some() && one.role() != policy.role.as_deref(), one.name);
    case.group.instances.iter().filter(|one| one.is_up()).min_by_key(rank).map(|one| one.name)
}

fn vet(case: &Case, offer: &Offer, policy: &BackupPolicy, method: &Method) -> Result<(), String> {
    method::require_shard(case, &policy.coverage)?;
    let default_repo =
        || case.snapshot.all::<BackupRepo>().find(|repo| repo.is_default).map(|repo| repo.key.name.clone());
    let repo = policy.repo.clone().or_else(default_repo).unwrap_or_default();
    if repo.is_empty() && !method.snapshots_volumes {
        return Err("there is no BackupRepo to write to".to_owned());
    }
    let facts = BackupFacts { method: method.name.clone(), repo, ..BackupFacts::default() };
    match method::vet(case, offer, method, &policy.coverage, facts)?.backup_type.as_str() {
        "Full" => Ok(()),
        other => Err(format!("its type is {other:?}, not Full")),
    }
}
