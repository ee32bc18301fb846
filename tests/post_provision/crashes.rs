//! A SIGKILL before and after each write. The writes are those of a clean run, and each gets a cluster of its own.

use std::collections::BTreeMap;

use kbheal_testbed::*;
use serde_json::{Value, json};

use crate::{fixtures::*, saboteur::*, stage::*};

const STARTED: &str = "PATCH postprovisionruns Attempting Started";
const ANSWERED: &str = "PATCH postprovisionruns Settling Succeeded";

/// Tells which cluster a write is about, and what it does.
#[derive(Default)]
struct Reader {
    clusters_by_job: BTreeMap<String, String>,
}

impl Reader {
    fn read(&mut self, request: &ProxiedRequest) -> Option<(String, String)> {
        let mut path = request.path.split("/namespaces/default/").nth(1)?.split('/');
        let (resource, body) = (path.next()?, serde_json::from_str::<Value>(&request.body).unwrap_or_default());
        let name = path.next().unwrap_or(body.name());
        let detail = match resource {
            "postprovisionruns" if request.method == "PATCH" => {
                let status = &body[1]["value"];
                let doomed = if status["drain"]["doomedJobUID"].is_string() { "doomed" } else { "" };
                // How often the operator's own run is noted depends on timing.
                let stage = Some(status.text("/stage")).filter(|stage| *stage != "Tracking")?;
                format!("{stage} {}{doomed}", status.text("/attempts/0/outcome"))
            }
            "components" => if body.annotation(MARK).starts_with("kbheal:") { "marker" } else { "done" }.to_owned(),
            "jobs" => name.split('-').next()?.to_owned(),
            "postprovisionruns" => String::new(),
            _ => return None,
        };
        if let Some(component) = body["metadata"]["annotations"]["kbheal.io/component"].as_str() {
            self.clusters_by_job.insert(name.into(), component.into());
        }
        let owner = self.clusters_by_job.get(name).map_or(name, String::as_str);
        let cluster = owner.trim_start_matches("kb-post-provision-job-").split("-db").next()?;
        Some((cluster.into(), format!("{} {resource} {detail}", request.method).trim_end().into()))
    }
}

/// Knows each write as `<cluster>: <write>`.
fn saboteur_for(daemon: Replica, proxy: &Proxy, plan: &BTreeMap<String, (String, Fault)>) -> Saboteur {
    let mut reader = Reader::default();
    let saboteur = Saboteur::new(daemon, proxy, move |request| {
        reader.read(request).map(|(cluster, write)| format!("{cluster}: {write}"))
    });
    saboteur.plan(plan.iter().map(|(cluster, (write, fault))| (format!("{cluster}: {write}"), *fault)));
    saboteur
}

fn is_through_with(tally: &Tally, cluster: &str) -> bool {
    !tally.pending.iter().any(|(write, _)| write.starts_with(&format!("{cluster}:")))
}

/// Runs a first cluster cleanly, and plans a kill on each side of each of its writes.
async fn rehearse(stage: &Stage, proxy: &Proxy, expected: &[&str]) -> BTreeMap<String, (String, Fault)> {
    stage.expect_end("k", ("Done", "Succeeded"), &["Succeeded"]).await;
    eventually("no Job is left", secs(60), async || stage.list(Kind::Job).await.is_empty()).await;
    let (mut reader, mut writes) = (Reader::default(), vec![]);
    for (_, write) in proxy.requests(&Match::write("")).iter().filter_map(|request| reader.read(request)) {
        if !writes.contains(&write) {
            writes.push(write);
        }
    }
    for write in expected.iter().chain(&["PATCH components marker", STARTED, ANSWERED, "PATCH components done"]) {
        assert!(writes.iter().any(|seen| seen == write), "{write} is not among {writes:?}");
    }
    let kills =
        writes.iter().flat_map(|write| [Fault::StallBefore, Fault::StallAfter].map(|fault| (write.clone(), fault)));
    kills.enumerate().map(|(index, kill)| (format!("k{index}"), kill)).collect()
}

#[tokio::test]
async fn a_call_survives_a_kill_before_and_after_each_write_on_1_x() {
    let stage = &Stage::new(version_1_x()).await;
    let proxy = stage.proxy(&Kbheal::user());
    stage.kbheal().set_policies(&[&policy("k", "Provision", json!({}))]);
    let daemon = stage.kbheal().replica("a").through(&proxy).start().await;
    stage.provision("k", "plain", 1).await;
    let plan = rehearse(stage, &proxy, &["POST postprovisionruns"]).await;
    let mut saboteur = saboteur_for(daemon, &proxy, &plan);
    let has_reached =
        async |name: &str, stages: &[&str]| stage.runs_of(name).await.iter().any(|run| stages.contains(&stage_of(run)));

    for name in plan.keys() {
        stage.submit_gated(name, "plain", 1).await;
    }
    for name in plan.keys() {
        saboteur
            .until(&format!("{name} is marked"), async |_| has_reached(name, &["Draining", "Attempting"]).await)
            .await;
    }
    // A kill loses the answer to every call that is under way, so those killed while they wait go first, and the
    // calls take turns.
    let waiting: Vec<_> = plan.keys().filter(|name| plan[*name].0.ends_with("Attempting")).collect();
    for name in waiting.iter().copied().chain(plan.keys().filter(|name| !waiting.contains(name))) {
        stage.open_gate(name).await;
        let is_lost = loses_the_answer(&plan[name]).is_some();
        let is_over =
            async |it: &Tally| is_through_with(it, name) && (is_lost || has_reached(name, &["Finished"]).await);
        saboteur.until(&format!("{name} gets past {:?}", plan[name]), is_over).await;
    }

    for (name, kill) in &plan {
        saboteur.until(&format!("{name} is over"), async |_| has_reached(name, &["Finished"]).await).await;
        match loses_the_answer(kill) {
            Some(_) => stage.expect_end(name, ("Unknown", "OutcomeUnknown"), &["Unknown"]).await,
            None => stage.expect_end(name, ("Done", "Succeeded"), &["Succeeded"]).await,
        };
        assert_eq!(stage.action_runs(name).len(), loses_the_answer(kill).unwrap_or(1), "{name}: {kill:?}");
    }
    assert_eq!(saboteur.kills, plan.len());
}

/// How often the action has really run, for the two kills after which nobody can tell.
fn loses_the_answer((write, fault): &(String, Fault)) -> Option<usize> {
    match (write.as_str(), fault) {
        (STARTED, Fault::StallAfter) => Some(0),
        (ANSWERED, Fault::StallBefore) => Some(1),
        _ => None,
    }
}

#[tokio::test]
async fn a_job_survives_a_kill_before_and_after_each_write_on_0_9() {
    let stage = &Stage::new(Version::V0_9).await;
    let proxy = stage.proxy(&Kbheal::user());
    stage.kbheal().set_policies(&[&policy("k", "OperatorFailure", json!({}))]);
    let daemon = stage.kbheal().replica("a").through(&proxy).start().await;
    let submit = async |name: &str| {
        stage.set_conduct(name, Conduct::FailInOperatorsJob);
        stage.submit_cluster(cluster(name, "plain", 1)).await;
    };
    submit("k").await;
    let plan = rehearse(stage, &proxy, &["DELETE jobs kb", "POST jobs kbheal", "DELETE jobs kbheal"]).await;
    let mut saboteur = saboteur_for(daemon, &proxy, &plan);

    for name in plan.keys() {
        submit(name).await;
    }
    let is_over = async |it: &Tally| {
        it.kills == plan.len()
            && stage.list(Kind::PostProvisionRun).await.iter().all(|run| stage_of(run) == "Finished")
            && stage.list(Kind::Job).await.is_empty()
    };
    saboteur.until("every run is over and no Job is left", is_over).await;

    for (name, kill) in &plan {
        stage.expect_end(name, ("Done", "Succeeded"), &["Succeeded"]).await;
        let runs = stage.action_runs(name);
        assert_eq!(runs.iter().filter(|run| run.pod.starts_with("kbheal-pp-")).count(), 1, "{kill:?}: {runs:?}");
        assert_eq!(runs.iter().filter(|run| !run.fails).count(), 1, "{kill:?}: {runs:?}");
    }
}
