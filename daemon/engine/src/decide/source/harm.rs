//! What a recipe knows to do harm. Each answer is a whole sentence.

use kbheal_model::{Backup, Method, Source, Text, time::timestamp};
use kbheal_policy::recipe::Peers;

use super::Offer;
use crate::decide::case::Case;

/// Whatever the backup, if there is one.
pub(super) fn of_source(case: &Case, offer: &Offer) -> Option<String> {
    let Case { group, instance, .. } = case;
    let harms = case.policies.harms_for(group, None).filter(|_| !case.is_alone)?;
    let is_blank = offer.source == Source::Replica;
    let is_first = group.instances.len() > 1 && instance.name.ends_with("-0");
    if let Some(why) = harms.first_instance.as_ref().filter(|_| is_first) {
        return Some(why.clone());
    }
    if let Some(why) = harms.empty_volume.as_ref().filter(|_| is_blank) {
        return Some(format!("An empty volume would do harm. {why}"));
    }
    // A paused engine neither fills an empty volume nor starts on a restored one.
    if let Some(witness) = case.context.proofs.witness_of_pause(group, case.now) {
        return Some(format!(
            "{} says that the engine's own management is paused, so a rebuilt replica would not start. Resume it.",
            witness.name
        ));
    }
    let recipe = &case.recipe?.spec;
    if is_blank && !offer.is_recommended && recipe.peers == Peers::Unrelated {
        return Some("The replicas do not copy from each other, so an empty volume would stay empty.".to_owned());
    }
    if recipe.quorum && offer.is_recommended && group.instances.len() > 1 && group.lost_count() == group.instances.len()
    {
        return Some(
            "The members vote, and one that is restored alone has no majority. Restore into a new cluster.".to_owned(),
        );
    }
    let needs_everyone = recipe.quorum && (is_blank || offer.is_recommended) && case.has_healthy_peer();
    let down: Vec<&str> =
        group.peers_of(instance).filter(|peer| !peer.is_healthy()).map(|peer| peer.name.as_str()).collect();
    (needs_everyone && !down.is_empty()).then(|| {
        format!(
            "The members vote, and a rebuilt one has forgotten what it agreed to, so all the others must be up. \
             Not healthy: {}.",
            down.join(", ")
        )
    })
}

/// `source_pods` are those that the backup was taken from, or would be, as far as known.
pub(super) fn of_backup(case: &Case, method: &Method, source_pods: &[Text]) -> Option<String> {
    let holds_other_data = case.recipe.is_some_and(|recipe| recipe.spec.peers != Peers::Copies);
    if let Some(other) = source_pods.iter().find(|pod| holds_other_data && *pod != case.instance.name) {
        return Some(format!("The backup is of {other}, which holds other data than this instance."));
    }
    if method.is_unstated || case.spec.rebuild.backup.names_method(&method.name) {
        return None;
    }
    let harms = case.policies.harms_for(case.group, Some(&method.action_set))?;
    let why = harms.of_method(&method.name, case.has_healthy_peer())?;
    Some(format!("Restoring a backup of method {} would do harm. {why}", method.name))
}

/// An instance that was once the primary took its last write before the present one took over.
pub(super) fn of_age(case: &Case, backup: &Backup) -> Option<String> {
    let Case { group, instance, .. } = case;
    let why = case.policies.harms_for(group, None)?.former_primary.as_ref()?;
    let has_led = group.account.copies.iter().any(|copy| copy.instance == *instance.name && copy.was_primary);
    let successor = group.account.leader().filter(|leader| leader.instance != *instance.name);
    let is_older = successor.is_none_or(|it| backup.taken < it.leads_since);
    (has_led && is_older && case.has_healthy_peer())
        .then(|| format!("Backup {} may be older than the writes that {} took. {why}", backup.key.name, instance.name))
}

/// A backup from between the time that the database went back to, and its restore, has rows that it has given up.
pub(super) fn of_history(case: &Case, backup: &Backup) -> Option<String> {
    let fork = case.group.account.fork.as_ref()?;
    let until = fork.until.filter(|until| backup.taken > Some(*until) && backup.began_before(fork.at))?;
    Some(format!(
        "The database has gone back to {}, so backup {} is of another history.",
        timestamp(until),
        backup.key.name
    ))
}
