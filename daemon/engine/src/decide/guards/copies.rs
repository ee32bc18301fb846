//! Guards for the copies of the data. The operator checks none of this.

use kbheal_model::{
    Backup, PersistentVolume, Text,
    account::{Copy, Place, StalePrimary, Standing, Verdict},
    hold::{Class, Hold, Reason},
    incident::{Attempt, Incident},
    replica_group::{Instance, ReplicaGroup},
    time::Duration,
};

use super::serving;
use crate::decide::{case::Case, source};

const FAILOVER_TAKES: Duration = Duration::minutes(5);

pub(super) fn instance_healthy(case: &Case) -> Option<Hold> {
    if let Some(motive) = case.motive() {
        let doubt = match case.instance.is_up() {
            true => "",
            false => {
                " Its pod may only be restarting. If its data is lost, run `kbheal rebuild` without --allow-ready."
            }
        };
        return serving::never(case, motive).map(|why| Reason::InstanceHealthy.because(why + doubt));
    }
    if case.instance.has_just_restarted() {
        return Some(
            Reason::InstanceHealthy
                .because("The pod has just started again, and may stay up this time.")
                .of_class(Class::Wait),
        );
    }
    let message = match case.instance.is_unproven {
        _ if case.instance.is_astray() => {
            "The pod is Ready, but on another node than its volume is pinned to, so without its data. Delete its claims and the pod."
        }
        true => "The rebuilt pod is Ready, and has yet to be proven.",
        false => "The pod is Ready on a Ready node. If the policy should not match it, narrow its `when`.",
    };
    (case.instance.is_up() && !case.is_redo()).then(|| {
        Reason::InstanceHealthy.because(message).passing_if(case.instance.is_unproven && !case.instance.is_astray())
    })
}

pub(super) fn no_healthy_peer(case: &Case) -> Option<Hold> {
    if case.has_healthy_peer() || case.motive().is_some() {
        return None;
    }
    if let Some(node) = case.drained_node() {
        return Some(Reason::NoHealthyPeer.because(format!(
            "The instance's disk is whole, but its pod cannot start while node {node} is cordoned. To bring it back, \
             run `kubectl uncordon {node}`."
        )));
    }
    if let Some(first) = restored_first(case) {
        let (id, context) = (case.group.id_named(first), case.context);
        let is_matched = context.findings.get(&id).is_some_and(|finding| !finding.candidates.is_empty());
        let hold = |message: String| Reason::NoHealthyPeer.because(format!("Every replica is lost. {first} {message}"));
        return Some(if is_matched || context.open_incident(&id).is_some() || !case.lost_nodes.is_empty() {
            hold("is restored first, and this one is then rebuilt from it.".to_owned()).of_class(Class::Queue)
        } else {
            hold(format!(
                "has to be restored first, but no policy matches it. Run `kbheal rebuild {id} --allow-data-loss`."
            ))
        });
    }
    let may_return: Vec<&str> = case
        .group
        .peers_of(case.instance)
        .filter(|peer| !peer.has_lost_all_data())
        .map(|peer| peer.name.as_str())
        .collect();
    let kept = kept_copies(case);
    let may_return = Vec::from_iter(may_return.into_iter().chain(kept.iter().map(String::as_str)));
    let message = match (may_return.is_empty(), case.spec.rebuild.allow_data_loss) {
        (true, _) if case.is_redo() => {
            "No other copy of the data is left, and this one may be newer than any backup. To replace it, run"
                .to_owned()
        }
        (true, true) => return None,
        (true, false) => "No other copy of the data is left, so a restore loses every write since the backup. \
                          To accept that, set rebuild.allowDataLoss or run"
            .to_owned(),
        (false, _) => format!(
            "No other replica is healthy, and {} may still hold newer data than any backup. Bring one back, or run",
            may_return.join(", ")
        ),
    };
    Some(Reason::NoHealthyPeer.because(format!("{message} {}.", case.override_command(Reason::NoHealthyPeer))))
}

/// The peer whose restore this instance waits for. An engine lets only the last leader take writes on older data.
pub(super) fn restored_first<'a>(case: &Case<'a>) -> Option<&'a Text> {
    let Case { group, instance, .. } = *case;
    if group.account.are_unlike || case.attempt.is_some() || !instance.has_lost_all_data() || case.has_healthy_peer() {
        return None;
    }
    let is_being_restored = |peer: &&Instance| {
        let attempt = case.context.open_incident(&group.id_of(peer)).and_then(Incident::active_attempt);
        attempt.is_some_and(|attempt| !attempt.proof.had_healthy_peer)
    };
    let last_leader = || {
        let is_whole_loss = case.spec.rebuild.allow_data_loss && group.lost_count() == group.instances.len();
        let leader = group.account.leader().and_then(|leader| group.instance(&leader.instance));
        leader.or(group.instances.first()).filter(|first| is_whole_loss && first.name != instance.name)
    };
    group.peers_of(instance).find(is_being_restored).or_else(last_leader).map(|first| first.name)
}

/// The old volumes that could still be mounted, and may have rows that no backup has.
fn kept_copies(case: &Case) -> Vec<String> {
    let is_full = |backup: &&Backup| backup.backup_type == "Full" && backup.phase == "Completed";
    let backed_up = source::newest_first(case).into_iter().find(is_full).and_then(|backup| backup.taken);
    let is_newer = |copy: &Copy| copy.is_ahead || (copy.verdict != Verdict::Fails && Some(copy.since) > backed_up);
    let is_worth_it = |copy: &&Copy| copy.place == Place::Left && !copy.is_given_up && is_newer(copy);
    let describe = |copy: &Copy| {
        let known = copy.volumes.first()?;
        let volume =
            case.snapshot.get::<PersistentVolume>("", &known.name).filter(|it| case.snapshot.is_in_reach(it))?;
        let node = volume.pin().map(|pin| format!(" on node {}", pin.machine)).unwrap_or_default();
        (copy.whole_until.is_some() || !copy.has_missed_rows).then(|| format!("the kept volume {}{node}", copy.names()))
    };
    case.group.account.copies.iter().filter(is_worth_it).filter_map(describe).collect()
}

/// A refill would spread the stale primary's rows, and then pass its proof.
pub(super) fn stale_primary(case: &Case) -> Option<Hold> {
    let Case { group, instance, .. } = case;
    let (account, cluster) = (group.account, &group.cluster.key);
    let command = |words: &str| format!("`kbheal copies {words} -n {}`", cluster.namespace);
    let (evidence, remedy) = match (&account.stale_primary, account.copy_of(instance.name)) {
        _ if !group.peers_of(instance).any(Instance::is_up) => return None,
        (Some(stale), _) => (stale.describe(), command(&format!("accept {}", cluster.name))),
        (None, Some(own)) if instance.is_healthy() && account.standing(own) == Standing::Diverged => (
            "The replica has not followed the primary since that took over, and may hold rows that the primary lacks"
                .to_owned(),
            command(&format!("release {}", own.volumes.first()?.name)),
        ),
        _ => return None,
    };
    Some(Reason::StalePrimary.because(format!(
        "{evidence}. {} shows where the newest rows are. To go on without them, run {remedy}, or for this rebuild alone {}.",
        command(&cluster.name),
        case.override_command(Reason::StalePrimary)
    )))
}

/// The stale primary that an attempt would take its rows from, unless a person has allowed that.
pub(crate) fn stale_source<'a>(group: &ReplicaGroup<'a>, attempt: &Attempt) -> Option<&'a StalePrimary> {
    let is_allowed = attempt.overrides.contains(&Reason::StalePrimary) || !attempt.proof.had_healthy_peer;
    #[cfg(test)]
    let is_allowed = is_allowed || crate::tests::Guard::Hold(Reason::StalePrimary).is_off();
    group.account.stale_primary.as_deref().filter(|_| !is_allowed)
}

/// Without a primary among its peers, the rebuilt replica could take the role and spread its older data.
pub(super) fn no_primary(case: &Case) -> Option<Hold> {
    let role = case.group.set.primary_role.as_deref()?;
    if case.recipe.is_some_and(|recipe| recipe.spec.several_primaries)
        || (case.motive().is_some() && serving::leads(case))
    {
        return None;
    }
    let peers = case.group.peers_of(case.instance);
    let primaries: Vec<&Instance> = peers.filter(|peer| peer.is_up() && case.group.is_primary(peer)).collect();
    let evidence = match primaries.as_slice() {
        _ if !case.has_healthy_peer() => return None,
        // Even if it is Healed: its data would spread to the rebuilt replica, and pass that one's proof.
        [only] if !case.distrusts(only) || case.group.account.stale_primary.is_some() => return None,
        [only] => format!("The role {role} is with {}, whose own rebuild is not proven or approved", only.name),
        others => format!("{} of the healthy peers have the role {role}, where exactly one must", others.len()),
    };
    Some(
        Reason::NoPrimary
            .because(format!("{evidence}. Wait for the failover, or promote one."))
            .passing_if(primaries.len() != 1 && case.has_just_begun(FAILOVER_TAKES)),
    )
}
