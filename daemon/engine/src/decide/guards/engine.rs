//! Guards that follow from the source of the data, and from what is known of the engine.

use kbheal_model::{
    Backup, Mode, Source,
    hold::{Hold, Reason},
    text::{shortened, size},
    time::timestamp,
};
use kbheal_policy::recipe::Peers;

use crate::decide::{
    case::Case,
    source::{self, Choice, Data},
};

/// A recipe's words go into many records of an Incident, which has to fit in etcd.
const LONGEST_ADVICE: usize = 1500;

pub(crate) fn no_source(case: &Case, why: &str) -> Hold {
    let offers = source::offers(case);
    if let Some(recipe) = case.recipe.filter(|_| offers.is_empty()) {
        let what = if case.group.has_healthy_peer(case.instance) { "this engine" } else { "this engine's last copy" };
        let message = format!("The recipe {} leaves a rebuild of {what} to a person.", recipe.name);
        return Reason::UnsafeForEngine.because(message);
    }
    let mut of_backups = offers.iter().filter(|offer| offer.source == Source::LatestFullBackup);
    let spec = match of_backups.find_map(|offer| source::method_to_take(case, offer)) {
        Some(method) if case.incident.stale_attempt().is_some() => format!(
            "A backup with method {method} helps only if it is taken from a healthy peer; the podSelector of the \
             BackupPolicy decides that."
        ),
        Some(method) => format!("Take a backup with method {method}, or add a source to rebuild.from."),
        None => "Add a source to rebuild.from, or repair the instance by hand.".to_owned(),
    };
    Reason::NoUsableBackup.because(format!("No source is available: {why}. {spec}"))
}

pub(super) fn unsafe_for_engine(case: &Case, choice: &Choice) -> Option<Hold> {
    let message = shortened(choice.harm.as_ref()?.trim(), LONGEST_ADVICE);
    let command = case.override_command(Reason::UnsafeForEngine);
    Some(Reason::UnsafeForEngine.because(format!("{message} To rebuild all the same, run {command}.")))
}

pub(super) fn awaiting_approval(case: &Case, choice: Option<&Choice>, by_fence: Option<String>) -> Option<Hold> {
    if by_fence.is_none() && case.incident.valid_approval(&case.spec.hash).is_some() {
        return None;
    }
    let by_policy = (case.spec.mode == Mode::Approve).then_some("The policy is in Approve mode.");
    let by_engine = choice.filter(|choice| choice.is_recommended).and_then(|choice| doubt_about(case, choice));
    let reasons: Vec<&str> = by_fence
        .as_deref()
        .into_iter()
        .chain(by_policy)
        .chain(by_engine)
        .chain(choice.and_then(|choice| doubt_about_serving(case, choice)))
        .collect();
    (!reasons.is_empty()).then(|| {
        let (message, command) = (format!("{} {}", reasons.join(" "), stakes(case)), case.incident.approve_command());
        let backup = choice.and_then(|choice| describe_backup(case, choice)).unwrap_or_default();
        Reason::AwaitingApproval.because(format!("{message}{backup} To rebuild, run `{command}`."))
    })
}

/// Only a person may know how large a backup of this database should be.
fn describe_backup(case: &Case, choice: &Choice) -> Option<String> {
    let backup: &Backup = case.snapshot.get(&case.incident.key.namespace, choice.data.existing_backup()?)?;
    Some(format!(" Backup {} is from {}, and has {}.", backup.key.name, timestamp(backup.taken?), size(backup.bytes?)))
}

/// What a person has to know before they approve: the node, what would be lost, and what to check first.
fn stakes(case: &Case) -> String {
    let Case { group, instance, .. } = case;
    let place = instance.location.name().map(|node| format!(" on node {node}")).unwrap_or_default();
    let has_copy = group.has_healthy_peer(instance) && !group.account.are_unlike;
    let loss = if has_copy { "any write that never reached its peers" } else { "every write since its backup" };
    let check = match super::node_in_doubt(instance) {
        Some(_) => "The node may still be running: make sure that it is off.",
        None if instance.location.node().is_none() => "Make sure that its disk is not coming back.",
        None if instance.is_up() => "It still serves: make sure that its peers have its rows.",
        None => "Look at the database's own log first: a rebuild cures no full disk and no bad setting.",
    };
    format!("A rebuild replaces the data of {}{place}, and loses {loss}. {check}", instance.name)
}

/// Why a Ready replica is not rebuilt unattended.
fn doubt_about_serving(case: &Case, choice: &Choice) -> Option<&'static str> {
    case.motive().filter(|_| !case.cause.is_request())?;
    match case.recipe {
  None => Some("No recipe covers this engine, so it is not known that the peers of this Ready replica have its data."),
  Some(_) => (choice.data == Data::Empty && case.operator.rebuilds_without_old_volume).then_some("With no backup, this KubeBlocks deletes the claims of the Ready replica at once, which leaves no time to abort."),
 }
}

/// Why a recommended source is not used unattended.
fn doubt_about(case: &Case, choice: &Choice) -> Option<&'static str> {
    let Some(recipe) = case.recipe.map(|recipe| &recipe.spec) else {
        let touches_peers =
            matches!(choice.data, Data::Backup { post_ready: true, .. }) && case.group.has_healthy_peer(case.instance);
        return touches_peers.then_some(
            "No recipe covers this engine, and the restore has a postReady stage, which may write into the live peers.",
        );
    };
    match recipe.peers {
        Peers::Spread => {
            Some("Each replica holds other data, so a healthy peer does not show that there is a second copy.")
        }
        Peers::Unrelated => Some("The replicas are unrelated, so this one's writes since its last backup are lost."),
        Peers::Copies => recipe.needs_approval.then_some("The recipe does not let this engine be rebuilt unattended."),
    }
}

/// A stale replica that kbheal cannot rebuild again is a person's to judge. `holds` are the others that stand.
pub(super) fn proof_failed(case: &Case, holds: &mut Vec<Hold>) -> Option<Hold> {
    let stale = case.incident.stale_attempt()?;
    let ends_the_attempts = |hold: &&Hold| {
        matches!(hold.reason, Reason::UnsafeForEngine | Reason::AttemptsExhausted | Reason::NoHealthyPeer)
    };
    let no_source = holds.extract_if(.., |hold| hold.reason == Reason::NoUsableBackup).next();
    let obstacle = match no_source {
        _ if case.instance.is_up() && case.group.is_primary(case.instance) => {
            "It is the primary, which kbheal never rebuilds.".to_owned()
        }
        Some(hold) => hold.message,
        None => format!("{} keeps kbheal from trying again.", holds.iter().find(ends_the_attempts)?.reason),
    };
    // With no attempt in sight there is nothing to wait for or to permit, and an approval would vouch for the data.
    holds.retain(|hold| !matches!(hold.reason, Reason::AwaitingApproval | Reason::Backoff | Reason::Budget));
    Some(case.incident.proof_failed(stale, &obstacle))
}

/// Once, however many holds it bears on.
pub(super) fn add_advice(case: &Case, holds: &mut [Hold]) {
    let is_about_engine = |hold: &&mut Hold| {
        use Reason::*;
        matches!(hold.reason, ProofFailed | NoUsableBackup | UnsafeForEngine | AwaitingApproval)
    };
    let advice = case.recipe.and_then(|recipe| Some((&recipe.name, recipe.spec.advice.as_ref()?)));
    if let Some((hold, (recipe, advice))) = holds.iter_mut().rfind(is_about_engine).zip(advice) {
        hold.message = format!("{} Advice for {recipe}: {}", hold.message, shortened(advice.trim(), LONGEST_ADVICE));
    }
}
