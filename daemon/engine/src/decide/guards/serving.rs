//! Guards for the rebuild of a replica that is Ready: to repair it, or to move it.

use kbheal_model::{
    ComponentDefinition, Text,
    account::Verdict,
    hold::{Hold, Reason},
    incident::{Motive, Task, TaskKind, TaskStage},
    replica_group::Instance,
    time::{Duration, timestamp},
};
use kbheal_policy::recipe::Peers;

use super::{heirs, operator::has_own_rebuild};
use crate::decide::{Case, check, placement};

/// After a switchover the replicas need a moment to follow the new primary, and their labels to say so.
const ROLES_SETTLE_WITHIN: Duration = Duration::seconds(30);
const CANDIDATE_PROVEN_WITHIN: Duration = Duration::seconds(30);

/// A pod that is not Ready for longer than this is not merely restarting.
pub(super) const RESTART_TAKES: Duration = Duration::minutes(2);
/// A database may have a long log to replay.
const START_TAKES: Duration = Duration::minutes(15);

/// Has the one role that takes writes, or had it last. A pod loses its role when it restarts.
pub(super) fn leads(case: &Case) -> bool {
    let Case { group, instance, .. } = case;
    let led_last = group.account.leader().is_some_and(|leader| leader.was_primary && leader.instance == *instance.name);
    (group.is_primary(instance) || (led_last && !instance.is_up()))
        && !case.recipe.is_some_and(|recipe| recipe.spec.several_primaries)
}

/// Why no wait would make it safe.
pub(super) fn never(case: &Case, motive: Motive) -> Option<String> {
    let Case { group, recipe, snapshot, .. } = case;
    let by_hand = "Switch it over yourself, and kbheal then moves it";
    let why = match recipe.map(|recipe| &recipe.spec) {
        _ if group.instances.len() == 1 => "It is the only copy of its data".to_owned(),
        Some(recipe) if recipe.before.is_some() => {
            "Its recipe's step `before` is only for a member that is down".to_owned()
        }
        _ if let Some(check) = check::result(case).filter(|check| !check.passed) => {
            format!("{} So its peers may not have all its data", check.message)
        }
        Some(recipe) if recipe.peers != Peers::Copies && recipe.check.is_none() => {
            format!("Its peers are {:?}, so they do not have its data", recipe.peers)
        }
        _ if case.votes(case.instance) && voters(case) < 3 => {
            "Fewer than three members vote, so no quorum would be left without it. Add a member that votes".to_owned()
        }
        _ if !leads(case) => return None,
        _ if motive == Motive::Repair => "It is the primary, which kbheal never rebuilds while it is Ready".to_owned(),
        _ if !snapshot
            .get("", &group.component.definition)
            .is_some_and(|it: &ComponentDefinition| it.can_switch_over) =>
        {
            format!("It is the primary, and its definition has no switchover action. {by_hand}")
        }
        Some(recipe) if recipe.proof.is_some() => {
            if let Some(why) = heirs::refusal_of_all(case) {
                return Some(format!(
                    "It is the primary, and {why}. Switch it over with the engine's own tools, and kbheal then moves it."
                ));
            }
            let switchover = last_switchover(case).filter(|it| it.is_over())?;
            let is_spent = switchover.number >= case.spec.retry.max_attempts.get()
                && ROLES_SETTLE_WITHIN.has_passed(switchover.since, case.now);
            is_spent.then(|| format!("It is still the primary after {} switchovers. {by_hand}", switchover.number))?
        }
        _ => format!("It is the primary, and no proof can show that a replica has all its rows. {by_hand}"),
    };
    Some(format!("{why}."))
}

fn voters(case: &Case) -> usize {
    case.group.instances.iter().filter(|instance| case.votes(instance)).count()
}

pub(super) fn still_needed(case: &Case) -> Option<Hold> {
    let motive = case.motive();
    let why = match motive {
        Some(motive) if never(case, motive).is_some() => return None,
        Some(_) if let Some(why) = heirs::wrong_phase(case).filter(|_| is_ready_to_hand_over(case)) => {
            let hold = Reason::StillNeeded.because(format!("{why}. Wait, or mend the component that keeps it so."));
            return Some(hold.passing_if(has_own_rebuild(case) || case.has_just_begun(START_TAKES)));
        }
        Some(motive) => shortage(case, motive)
            .or_else(|| switching(case))
            .or_else(|| restarting(case))
            .or_else(|| unfollowed(case))
            .or_else(|| {
                leads(case).then(|| {
                    "It is the primary, and first hands over to a replica that stays, can lead and passes its proof"
                        .to_owned()
                })
            }),
        // The former primary may be restarting as a replica.
        None => switching(case).or_else(|| restarting(case)).or_else(|| starting(case)),
    };
    let hold = Reason::StillNeeded.because(format!("{}. Wait.", why?));
    let Some(motive) = motive.filter(|motive| shortage(case, *motive).is_some()) else { return Some(hold) };
    let mut unwell = case.group.peers_of(case.instance).filter(|peer| is_out(case, peer, motive));
    Some(hold.passing_if(unwell.all(|peer| super::is_being_mended(case, peer.name))))
}

/// A policy that matches Ready replicas has run its timer out long before the pod restarts.
fn restarting(case: &Case) -> Option<String> {
    let finding = case.context.findings.get(&case.group.id_of(case.instance))?;
    let is_brief = finding.unhealthy_since.is_some_and(|since| !RESTART_TAKES.has_passed(since, case.now));
    (is_brief && case.spec.rebuild.motive().is_some() && case.may_be_restarting())
        .then(|| format!("Its pod has not been Ready for less than {RESTART_TAKES}, and may only be restarting"))
}

/// A request or a timer from the time when its cluster was stopped must not cost the last copy its start.
fn starting(case: &Case) -> Option<String> {
    let Case { group, instance, .. } = case;
    let is_new = !START_TAKES.has_passed(instance.pod.filter(|pod| pod.restarts == 0)?.created?, case.now);
    let is_replaced = case.context.findings.get(&group.id_of(instance))?.facts.node.replaced;
    let has_its_disks = instance.disks.iter().all(|disk| disk.bound().is_some());
    let can_start = instance.location.is_ready() && has_its_disks && !is_replaced && case.drained_node().is_none();
    if instance.is_up() || !is_new || !can_start || group.has_healthy_peer(instance) {
        return None;
    }
    Some(format!("No other replica is healthy, and its pod is less than {START_TAKES} old, so it may only be starting"))
}

/// Without a proof a former primary cannot show this, so it moves and its old volume is kept.
fn unfollowed(case: &Case) -> Option<String> {
    let own = case.group.account.copy_of(case.instance.name).filter(|own| own.is_ahead && own.was_primary)?;
    let can_show_it = case.recipe.is_some_and(|recipe| recipe.spec.proof.is_some()) || case.votes(case.instance);
    (can_show_it && case.motive() == Some(Motive::Move) && case.instance.is_up() && own.verdict != Verdict::Fails).then(
        || {
            "It was the primary, its successor had not passed a proof, and it has yet to show that it follows"
                .to_owned()
        },
    )
}

/// Why an attempt that is under way has to stop.
pub(crate) fn objection_to_going_on(case: &Case) -> Option<String> {
    let motive = case.incident.status.motive?;
    if leads(case) {
        return Some("The replica has become the primary.".to_owned());
    }
    shortage(case, motive).map(|why| format!("{why}."))
}

/// Why the component cannot do without the instance just now.
fn shortage(case: &Case, motive: Motive) -> Option<String> {
    let Case { group, instance, incident, .. } = case;
    let mut others = case.history().filter(|other| other.key != incident.key && other.is_open());
    if let Some(other) = others.find(|other| other.active_attempt().is_some()) {
        return Some(format!("{} is being rebuilt, and a component has one rebuild at a time", other.spec.instance));
    }
    let is_out = |peer: &&Instance| is_out(case, peer, motive);
    let out = Vec::from_iter(group.peers_of(instance).filter(is_out).map(|peer| peer.name.as_str()));
    let (all, left) = (group.instances.len(), group.instances.len() - 1 - out.len());
    let voters_left = group.peers_of(instance).filter(|peer| case.votes(peer) && !is_out(peer)).count();
    let loses_majority = voters(case) > 0 && 2 * voters_left <= voters(case);
    match motive {
        _ if group.set.primary_role.is_some() && group.primary().is_none() => Some("No primary is up".to_owned()),
        Motive::Move if !out.is_empty() => {
            Some(format!("A move needs every other replica, and these are not well: {}", out.join(", ")))
        }
        _ if 2 * left < all || loses_majority => {
            Some(format!("No quorum would be left, since these are not well: {}", out.join(", ")))
        }
        _ => None,
    }
}

fn is_out(case: &Case, peer: &Instance, motive: Motive) -> bool {
    !peer.is_healthy() || case.group.lacks_role(peer) || (motive == Motive::Move && is_broken(case, peer))
}

fn is_broken(case: &Case, peer: &Instance) -> bool {
    case.context.findings.get(&case.group.id_of(peer)).is_some_and(|finding| finding.looks_broken())
        || case.distrusts(peer)
}

fn last_switchover<'a>(case: &Case<'a>) -> Option<&'a Task> {
    case.incident.task(TaskKind::Switchover)
}

fn switching(case: &Case) -> Option<String> {
    let switchover = last_switchover(case).filter(|_| case.spec.rebuild.evacuate)?;
    let until = match switchover.stage {
        TaskStage::Recorded => return None,
        TaskStage::Started => return Some(format!("It is handing over to {}", switchover.subject)),
        TaskStage::Done | TaskStage::Failed if leads(case) => {
            case.spec.retry.backoff.max(ROLES_SETTLE_WITHIN).after(switchover.since)
        }
        TaskStage::Done | TaskStage::Failed => ROLES_SETTLE_WITHIN.after(switchover.since),
    };
    (case.now < until).then(|| format!("Nothing follows its switchover before {}", timestamp(until)))
}

pub(super) fn is_ready_to_hand_over(case: &Case) -> bool {
    case.motive() == Some(Motive::Move)
        && leads(case)
        && case.instance.is_healthy()
        && shortage(case, Motive::Move).or_else(|| switching(case)).is_none()
}

/// The replica to hand over to, if the instance's role is all that keeps it where it is.
pub(crate) fn candidate<'a>(case: &Case<'a>, holds: &[Hold]) -> Option<&'a Text> {
    let is_due = Hold::only_await_a_switchover(holds)
        && is_ready_to_hand_over(case)
        && !case.fleet.is_switched_off
        && heirs::wrong_phase(case).is_none();
    let is_fit = |peer: &&Instance| {
        case.votes(peer) == case.votes(case.instance)
            && heirs::refusal_of(case, peer).is_none()
            && peer.location.node().is_some_and(|node| !placement::is_being_emptied(case, node))
            && case.context.proofs.passes_within(&case.group.id_of(peer), CANDIDATE_PROVEN_WITHIN, case.now)
                == Some(true)
    };
    let recorded = last_switchover(case).map(|switchover| &switchover.subject);
    // The candidate of a switchover that has failed comes last, and one that is only recorded first.
    let has_ended = last_switchover(case).is_some_and(Task::is_over);
    let fit = case.group.peers_of(case.instance).filter(|_| is_due).filter(is_fit);
    fit.map(|peer| peer.name).min_by_key(|name| (recorded == Some(*name)) == has_ended)
}

/// Replicas do not all break by themselves at once.
pub(super) fn common_cause(case: &Case) -> Option<Hold> {
    if case.motive() != Some(Motive::Repair) || case.cause.is_request() {
        return None;
    }
    let group = case.group;
    let is_amiss = |peer: &&Instance| is_broken(case, peer) || (peer.is_running() && !peer.is_up());
    let (here, replicas) = (1 + group.peers_of(case.instance).filter(is_amiss).count(), group.instances.len());
    let evidence = if 2 * here > replicas && replicas > 1 {
        format!("{here} of the component's {replicas} instances")
    } else {
        let (broken, judged) = case.fleet.mostly_broken?;
        format!("{broken} of the {judged} replicas that are judged in the fleet")
    };
    Some(Reason::MassOutage.because(format!(
        "{evidence} look broken at once, so the cause is likely elsewhere: in a primary, a setting or the network. \
         To rebuild this one all the same, run {}.",
        case.override_command(Reason::MassOutage)
    )))
}
