//! Decisions and forecasts in words, the same in every command and on the status page.

use kbheal_engine::report::{Card, Decision, DrillOutcome, Estimate, Forecast, Verdict};
use kbheal_model::{
    Mode,
    hold::{Hold, Reason},
    time::Duration,
};

/// The verdict, then a line for each hold.
pub fn decision(decision: &Decision) -> Vec<String> {
    let Decision { policy, mode, summary, .. } = decision;
    let verdict = match summary {
        Some(summary) if decision.verdict == Verdict::Rebuilding => format!("rebuilding {summary}"),
        Some(summary) if *mode == Mode::Observe => format!("would rebuild {summary}"),
        Some(summary) => format!("rebuild {summary}"),
        None => "hold".to_owned(),
    };
    [format!("{verdict} ({policy}, {mode:?})")].into_iter().chain(holds(&decision.holds)).collect()
}

/// The outcome, then a line for each hold.
pub fn forecast(forecast: &Forecast) -> Vec<String> {
    let outcome = outcome(forecast.outcome);
    let Some(decision) = &forecast.decision else { return vec![outcome.to_owned()] };
    let summary = decision.summary.as_ref().map(|summary| format!(": {summary}")).unwrap_or_default();
    let backup = decision.backup.as_ref().map(|backup| match &decision.summary {
        Some(_) => format!("; the backup is {} old", age(backup.age_seconds)),
        None => format!("; backup {} is {} old", backup.name, age(backup.age_seconds)),
    });
    let line = format!("{outcome}{summary} ({}, {:?}){}", decision.policy, decision.mode, backup.unwrap_or_default());
    [line].into_iter().chain(holds(&decision.holds)).collect()
}

pub fn outcome(outcome: DrillOutcome) -> &'static str {
    match outcome {
        DrillOutcome::Rescheduled => "moved with its volumes",
        DrillOutcome::Healed => "healed",
        DrillOutcome::Delayed => "healed after a wait",
        DrillOutcome::Observed => "only observed",
        DrillOutcome::Held => "held",
        DrillOutcome::Uncovered => "covered by no policy",
        DrillOutcome::UnknownStorage => "on storage that is not known to outlive its node",
    }
}

pub fn estimate(
    Estimate { last_back_in_seconds, replicas, not_counted, rests_on }: &Estimate,
    article: &str,
) -> Vec<String> {
    let which = if *replicas == 1 { "replica".to_owned() } else { format!("last of {replicas} replicas") };
    let time = age(last_back_in_seconds.next_multiple_of(60).try_into().unwrap_or(i64::MAX));
    let others = if *not_counted == 0 { String::new() } else { format!(", not counting {not_counted} held") };
    let forecast = format!("{article} {which} would be back in about {time}{others}.");
    let bases = rests_on.iter().map(|basis| format!("  {basis}"));
    [forecast, "That rests on:".to_owned()].into_iter().chain(bases).collect()
}

/// Puts what the lines are about before the first of them.
pub fn about(subject: impl std::fmt::Display, mut lines: Vec<String>) -> Vec<String> {
    if let Some(first) = lines.first_mut() {
        *first = format!("{subject}: {first}");
    }
    lines
}

/// In its two largest units.
pub fn age(seconds: i64) -> String {
    let seconds = u32::try_from(seconds.max(0)).unwrap_or(u32::MAX);
    let step = match seconds {
        0..3_600 => 1,
        3_600..86_400 => 60,
        _ => 3_600,
    };
    Duration::seconds(seconds - seconds % step).to_string()
}

pub fn holds(holds: &[Hold]) -> impl Iterator<Item = String> {
    holds.iter().map(|hold| format!("  {}: {}", hold.reason, hold.message))
}

/// A card says all that the hold for an approval does.
pub fn card_and_holds(card: Option<&Card>, all: &[Hold]) -> Vec<String> {
    let others =
        Vec::from_iter(all.iter().filter(|hold| card.is_none() || hold.reason != Reason::AwaitingApproval).cloned());
    card.map(Card::lines).unwrap_or_default().into_iter().chain(holds(&others)).collect()
}

/// With what may have been meant.
pub fn unknown<'a>(sort: &str, name: &str, known: impl Iterator<Item = &'a str>) -> String {
    format!("there is no {sort} {name}: {}", kbheal_policy::advice(name, "", &Vec::from_iter(known)))
}
