//! `kbheal audit replay`

use std::{collections::HashMap, path::PathBuf, process::ExitCode, sync::Arc};

use kbheal_engine::{report, report::Ruling};
use kbheal_model::{
    facts::Facts,
    text::printable,
    time::{Time, timestamp},
};
use kbheal_policy::{Policy, PolicySet, RebuildSpec, SourceFile};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{filed::Filed, list::subject, records::Records};
use crate::{
    output::{self, Format, JsonList},
    policies,
};

const MOST_POLICIES_KEPT: usize = 256;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Evidence {
    facts: Option<Facts>,
    policy_document: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Replayed<'a> {
    time: Time,
    event: &'a str,
    namespace: &'a str,
    instance: &'a str,
    incident: &'a str,
    policy: &'a str,
    policy_hash: &'a str,
    revision: &'a str,
    result: Agreement,
    /// `None` if the record does not have its policy.
    recorded: Option<Ruling>,
    /// `None` if no policy matches.
    replayed: Option<Ruling>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
enum Agreement {
    Same,
    Different,
    /// There is no policy to decide with.
    Unknown,
}

pub fn replay(records: &Records, paths: &[PathBuf], format: Format) -> anyhow::Result<ExitCode> {
    let new_policies = (!paths.is_empty()).then(|| policies::load(paths)).transpose()?;
    let (mut parsed, mut totals) = (HashMap::new(), [0u64; 3]);
    let mut each = |show: &mut dyn FnMut(&Filed, &Replayed) -> anyhow::Result<()>| {
        records.for_each(|record, json| {
            let Evidence { facts, policy_document } = serde_json::from_str(json)?;
            let Some(facts) = facts.filter(|_| record.policy != RebuildSpec::BY_HAND) else { return Ok(()) };
            if parsed.len() >= MOST_POLICIES_KEPT {
                parsed.clear();
            }
            let own =
                policy_document.and_then(|text| parsed.entry(text).or_insert_with_key(|text| parse(text)).as_ref());
            let replayed = decide_again(record, &facts, own, new_policies.as_ref());
            totals[replayed.result as usize] += 1;
            show(record, &replayed)
        })?;
        anyhow::Ok(totals)
    };
    let mut different = 0;
    output::stream(|out| {
        if format == Format::Json {
            let mut list = JsonList::new(out, "decisions");
            let [same, differing, unknown] = each(&mut |_, one| Ok(list.push(&serde_json::to_string(one)?)?))?;
            different = differing;
            let summary = json!({"same": same, "different": differing, "unknown": unknown});
            return Ok(list.finish([("summary".to_owned(), summary)].into_iter().collect())?);
        }
        let [same, differing, unknown] =
            each(&mut |record, one| Ok(writeln!(out, "{}", printable(&describe(record, one)))?))?;
        different = differing;
        Ok(writeln!(out, "{same} the same, {differing} different, {unknown} unknown.")?)
    })?;
    // New policies are meant to differ. The recorded one must bear its own record out.
    Ok(if different > 0 && new_policies.is_none() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn parse(document: &str) -> Option<PolicySet> {
    PolicySet::load("the record", &[SourceFile { path: "the record".to_owned(), text: document.to_owned() }]).ok()
}

fn decide_again<'a>(
    record: &'a Filed,
    facts: &Facts,
    own: Option<&PolicySet>,
    new: Option<&PolicySet>,
) -> Replayed<'a> {
    let is_recorded = |policy: &&Arc<Policy>| policy.spec.hash == record.policy_hash;
    let recorded_policy = own.into_iter().chain(new).flat_map(|set| &set.policies).find(is_recorded);
    let confirmed = recorded_policy.and_then(|policy| policy.log_test.as_ref());
    let recorded = recorded_policy.map(|policy| Ruling::by(policy, record.time));
    let replayed = new.or(own).and_then(|set| report::replay(set, facts, confirmed, record.time));
    let agrees = replayed.as_ref().is_some_and(|again| match &recorded {
        // A `when` that fails opens an incident as well.
        Some(recorded) if again.policy_hash == recorded.policy_hash => {
            again.doubt.is_none() || record.event == "Detected"
        }
        Some(recorded) => recorded.is_like(again),
        None => new.is_some() && again.policy == record.policy && again.doubt.is_none(),
    });
    let result = match new.or(own) {
        None => Agreement::Unknown,
        Some(_) if agrees => Agreement::Same,
        Some(_) => Agreement::Different,
    };
    let Filed { time, event, namespace, instance, incident, policy, policy_hash, revision, .. } = record;
    Replayed {
        time: *time,
        event,
        namespace,
        instance,
        incident,
        policy,
        policy_hash,
        revision,
        result,
        recorded,
        replayed,
    }
}

fn describe(record: &Filed, one: &Replayed) -> String {
    let words = |ruling: &Ruling| {
        let window = if ruling.window_open { "" } else { ", outside its windows" };
        let doubt = ruling.doubt.as_ref().map(|doubt| format!("; {doubt}")).unwrap_or_default();
        format!("{} ({:?}, from {:?}{window}{doubt})", ruling.policy, ruling.mode, ruling.from)
    };
    let was = one.recorded.as_ref().map_or(one.policy.to_owned(), words);
    let outcome = match (one.result, &one.replayed) {
        (Agreement::Same, _) => format!("the same: {was}"),
        (Agreement::Unknown, _) => format!("unknown: {was} is not in the record; pass --policies"),
        (Agreement::Different, Some(again)) => format!("was {was}, now {}", words(again)),
        (Agreement::Different, None) => format!("was {was}, now no policy matches"),
    };
    format!("{} {} {}: {outcome}", timestamp(one.time), subject(record), one.event)
}
