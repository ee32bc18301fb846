//! Why one instance is or is not rebuilt.

use anyhow::Context;
use kbheal_engine::report::{self, Check, Decision, Explanation, Judged, PolicyExplanation, Rank};
use kbheal_model::time::{Time, timestamp};
use kbheal_policy::Undecided;
use serde::{Deserialize, Serialize};

use super::{Printout, Question, Scene};
use crate::wording;

#[derive(Serialize, Deserialize)]
pub struct Explain {
    pub instance: String,
}

impl Question for Explain {
    type Answer = Printout;
    const NAME: &str = "explain";

    fn needs_policies(&self) -> bool {
        true
    }

    async fn answer(&self, scene: &mut Scene<'_>) -> anyhow::Result<Printout> {
        let id = scene.instance(&self.instance)?;
        let explained = scene.settle(
            |context, now| report::explain(context, &id, now),
            |it| it.iter().filter_map(decision_in).collect(),
        );
        let explanation = explained.await?.context("the instance is gone")?;
        Ok(scene.printout(&explanation, || describe(&explanation, scene.now)))
    }
}

fn decision_in(Explanation { decision, if_node_died, .. }: &Explanation) -> Option<&Decision> {
    decision.as_ref().or(if_node_died.as_ref().and_then(|forecast| forecast.decision.as_ref()))
}

fn describe(explanation: &Explanation, now: Time) -> Vec<String> {
    let Explanation { instance, healthy, symptoms, incident, policies, decision, if_node_died, .. } = explanation;
    let mut lines = vec![format!("{instance} is {}: {symptoms}.", if *healthy { "healthy" } else { "unhealthy" })];
    lines.extend(incident.as_ref().map(|open| format!("Incident {} is {:?}.", open.name, open.phase)));
    for hearing in policies {
        lines.push(String::new());
        lines.extend(policy(hearing, now));
    }
    lines.push(String::new());
    match decision {
        Some(decision) => lines.extend(wording::about("Verdict", wording::decision(decision))),
        None => lines.push("Verdict: no policy matches, so nothing is done.".to_owned()),
    }
    if let Some(forecast) = if_node_died {
        lines.extend(wording::about(format!("If {} died now", forecast.lost_node), wording::forecast(forecast)));
    }
    lines.extend(decision_in(explanation).into_iter().flat_map(|decision| sources(decision, now)));
    lines.extend(explanation.advice.iter().map(|advice| format!("Advice: {advice}")));
    lines
}

fn policy(hearing: &PolicyExplanation, now: Time) -> Vec<String> {
    let PolicyExplanation { name, mode, priority, timer, .. } = hearing;
    let standing = match hearing.standing {
        Rank::Decides => "decides",
        Rank::Outranked => "matches, but something else decides",
        Rank::DoesNotMatch => "does not match",
    };
    let mut lines = vec![format!("Policy {name} ({mode:?}, priority {priority}) {standing}")];
    if hearing.r#match.is_empty() {
        lines.push("  match  true   every instance".to_owned());
    }
    lines.extend(hearing.r#match.iter().map(|term| check("match", 0, term)));
    lines.push(check("when", 0, &hearing.when));
    lines.extend(hearing.clauses.iter().filter(|_| hearing.clauses.len() > 1).map(|clause| check("", 1, clause)));
    lines.extend(hearing.log_matches.iter().map(|pattern| check("log", 0, pattern)));
    let progress = match timer.since.zip(timer.ends) {
        _ if hearing.standing == Rank::DoesNotMatch => return lines,
        Some((since, ends)) if ends <= now => format!("has passed; it has matched since {}", timestamp(since)),
        Some((_, ends)) => format!("ends in {}, at {}", wording::age((ends - now).num_seconds()), timestamp(ends)),
        None => "no daemon is counting it".to_owned(),
    };
    lines.push(format!("  for    {:<6} {progress}", timer.r#for.to_string()));
    lines
}

fn check(label: &str, indent: usize, check: &Check) -> String {
    let value = check.value.map_or("error".to_owned(), |value| value.to_string());
    let explained = |error: &String| match Undecided::signals_in(error).find(|signal| check.text.contains(signal)) {
        Some(signal) => format!("  ({signal} is unknown. Only a daemon can have it)"),
        None => format!("  ({error})"),
    };
    let error = check.error.as_ref().map(explained).unwrap_or_default();
    let text = check.text.lines().map(str::trim).collect::<Vec<_>>().join(" ");
    format!("  {label:<6} {value:<6} {}{text}{error}", "  ".repeat(indent + check.depth))
}

fn sources(decision: &Decision, now: Time) -> Vec<String> {
    let Some(review) = &decision.review else { return Vec::new() };
    let line = |one: &Judged| {
        let age = one.taken.map(|taken| format!(" ({} old)", wording::age((now - taken).num_seconds())));
        let fate = if one.chosen { "taken" } else { "passed over" };
        format!("  {}{}: {fate}, as {}", one.name, age.unwrap_or_default(), one.why)
    };
    let sections = [("Sources:", &review.sources), ("Backups:", &review.backups)];
    let filled = sections.into_iter().filter(|(_, judged)| !judged.is_empty());
    filled.flat_map(|(title, judged)| [title.to_owned()].into_iter().chain(judged.iter().map(line))).collect()
}
