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
    check,
    source::{self, Choice, Data},
    stakes,
};

/// A recipe's words go into many records of an Incident, which has to fit in etcd.
const LONGEST_ADVICE: usize = 1500;

pub(crate) fn no_source(case: &Case, why: &str) -> Hold {
    let offers = source::offers(case);
    if let Some(recipe) = case.recipe.filter(|_| offers.is_empty()) {
        let what = if case.has_healthy_peer() { "this engine" } else { "this engine's last copy" };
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

pub(super) fn awaiting_approval(case: &Case, choice: Option<&Choice>, holds: &[Hold]) -> Option<Hold> {
    let reasons = reasons_to_ask(case, choice, holds)?;
    let place = case.instance.location.name().map(|node| format!(" on node {node}")).unwrap_or_default();
    let backup = choice.and_then(|choice| describe_backup(case, choice)).unwrap_or_default();
    Some(Reason::AwaitingApproval.because(format!(
        "{reasons} A rebuild replaces the data of {}{place}, and loses {}. {}{backup} To rebuild, run `{}`.",
        case.instance.name,
        stakes::loses(case, choice),
        stakes::check(case),
        case.incident.approve_command()
    )))
}

/// Why the rebuild waits for an approval, if it does. `holds` are the others that stand.
pub(crate) fn reasons_to_ask(case: &Case, choice: Option<&Choice>, holds: &[Hold]) -> Option<String> {
    let by_fence = super::fence::doubt(case, holds);
    if by_fence.is_none() && case.incident.valid_approval(&case.spec.hash).is_some() {
        return None;
    }
    let by_policy = (case.spec.mode == Mode::Approve).then_some("The policy is in Approve mode.");
    let by_engine = choice.filter(|choice| choice.is_recommended).and_then(|choice| doubt_about(case, choice));
    let by_check = check::doubt(case);
    let by_serving = choice.and_then(|choice| doubt_about_serving(case, choice));
    let by_loss = choice.and_then(|choice| doubt_about_loss(case, choice));
    let reasons = [by_fence.as_deref(), by_policy, by_loss.as_deref(), by_check.as_deref(), by_engine, by_serving];
    let reasons = Vec::from_iter(reasons.into_iter().flatten());
    (!reasons.is_empty()).then(|| reasons.join(" "))
}

fn doubt_about_loss(case: &Case, choice: &Choice) -> Option<String> {
    let most = case.spec.rebuild.max_data_loss?;
    match stakes::loss(case, &choice.data)?.length() {
        Some(length) => (length > most).then(|| format!("More than maxDataLoss, {most}, would be lost.")),
        None => Some(format!("It is not known that no more than maxDataLoss, {most}, would be lost.")),
    }
}

/// Only a person may know how large a backup of this database should be.
fn describe_backup(case: &Case, choice: &Choice) -> Option<String> {
    let backup: &Backup = case.snapshot.get(&case.incident.key.namespace, choice.data.existing_backup()?)?;
    Some(format!(" Backup {} is from {}, and has {}.", backup.key.name, timestamp(backup.taken?), size(backup.bytes?)))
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
        let touches_peers = choice.data.has_post_ready() && case.has_healthy_peer();
        return touches_peers.then_some(
            "No recipe covers this engine, and the restore has a postReady stage, which may write into the live peers.",
        );
    };
    match recipe.peers {
        Peers::Spread if recipe.check.is_none() || !case.has_healthy_peer() => {
            Some("Each replica holds other data, so a healthy peer does not show that there is a second copy.")
        }
        Peers::Unrelated => Some("The replicas are unrelated, so this one's writes since its last backup are lost."),
        Peers::Copies | Peers::Spread => {
            recipe.needs_approval.then_some("The recipe does not let this engine be rebuilt unattended.")
        }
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

/// Once, however many holds it bears on. An approval stays short, and its card names the command that gives the advice.
pub(super) fn add_advice(case: &Case, holds: &mut [Hold]) {
    let is_about_engine = |hold: &&mut Hold| {
        use Reason::*;
        matches!(hold.reason, ProofFailed | NoUsableBackup | UnsafeForEngine) && !hold.passes_by_itself()
    };
    let advice = case.recipe.and_then(|recipe| Some((&recipe.name, recipe.spec.advice.as_ref()?)));
    if let Some((hold, (recipe, advice))) = holds.iter_mut().rfind(is_about_engine).zip(advice) {
        hold.message = format!("{} Advice for {recipe}: {}", hold.message, shortened(advice.trim(), LONGEST_ADVICE));
    }
}
