//! `kbheal explain`

use anyhow::{Context, bail};
use clap::Args;
use kbheal_engine::{
    report,
    report::{Check, Decision, Explanation, Judged, PolicyExplanation, Rank},
};
use kbheal_model::{
    InstanceId, InstanceSet,
    replica_group::ReplicaGroup,
    time::{Time, timestamp},
};
use kbheal_policy::Undecided;

use crate::{
    args::{ClusterArgs, PolicyPaths},
    fleet::{Fleet, FleetArgs},
    output::Format,
    policies, wording,
};

#[derive(Args)]
#[command(override_usage = "kbheal explain <INSTANCE> --policies <PATH>... [OPTIONS]")]
pub struct ExplainArgs {
    /// The instance, as POD or NAMESPACE/POD
    instance: String,
    #[command(flatten)]
    policies: PolicyPaths,
    #[command(flatten)]
    fleet: FleetArgs,
}

pub async fn explain(args: &ExplainArgs, cluster: &ClusterArgs, format: Format) -> anyhow::Result<()> {
    let mut fleet = Fleet::open(&args.fleet, cluster, policies::load(&args.policies.paths)?).await?;
    let id = find(&fleet, &args.instance, cluster)?;
    if !fleet.report().await?.decisions.iter().any(|decision| decision.instance == id) {
        fleet.prepare_drill().await?;
    }
    let explanation = report::explain(&fleet.context, &id, fleet.now).context("the instance is gone")?;
    format.print(&explanation, || describe(&explanation, fleet.now))
}

/// A name that only one namespace has needs no `-n`.
fn find(fleet: &Fleet, wanted: &str, cluster: &ClusterArgs) -> anyhow::Result<InstanceId> {
    let (namespace, name) = wanted.split_once('/').map_or((None, wanted), |(namespace, name)| (Some(namespace), name));
    let snapshot = &fleet.context.snapshot;
    let is_searched =
        |set: &&InstanceSet| namespace.map_or(cluster.includes(&set.key.namespace), |only| set.key.namespace == only);
    let groups = snapshot.all().filter(is_searched).filter_map(|set| ReplicaGroup::find(snapshot, &set.key));
    let found: Vec<InstanceId> = groups.filter_map(|group| Some(group.id_of(group.instance(name)?))).collect();
    match found.as_slice() {
        [only] => Ok(only.clone()),
        [] => bail!("there is no KubeBlocks instance {wanted}. Give the name of its pod."),
        several => {
            let names: Vec<String> = several.iter().map(InstanceId::to_string).collect();
            bail!("several instances are called {name}. Name one of {}.", names.join(", "))
        }
    }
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
    let reviewed = decision.as_ref().or(if_node_died.as_ref().and_then(|forecast| forecast.decision.as_ref()));
    lines.extend(reviewed.into_iter().flat_map(|decision| sources(decision, now)));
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
        Some(signal) => format!("  ({signal} is unknown here, since only the daemon has it)"),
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
