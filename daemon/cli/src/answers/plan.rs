//! What would happen if the present state lasted.

use kbheal_engine::report::{self, Detail, Report, RunSummary};
use kbheal_model::Cluster;
use serde::{Deserialize, Serialize};

use super::{Printout, Question, Scene};
use crate::{output::count, wording};

const MOST_FOR_THE_DAEMON: usize = 200;

#[derive(Serialize, Deserialize)]
pub struct Plan {}

impl Question for Plan {
    type Answer = Printout;
    const NAME: &str = "plan";

    fn needs_policies(&self) -> bool {
        true
    }

    fn suits_the_daemon(&self, scene: &Scene) -> bool {
        scene.is_for_a_team || scene.context.troubled_count() <= MOST_FOR_THE_DAEMON
    }

    async fn answer(&self, scene: &mut Scene<'_>) -> anyhow::Result<Printout> {
        let report = shown_report(scene).await?;
        Ok(scene.printout(&report, || {
            let decisions =
                report.decisions.iter().flat_map(|one| wording::about(&one.instance, wording::decision(one)));
            let unmatched = report.unmatched.iter();
            let unmatched =
                unmatched.map(|one| format!("{}: unhealthy, and no policy matches: {}", one.instance, one.symptoms));
            let mut lines: Vec<String> = decisions.chain(unmatched).collect();
            if report.decisions.is_empty() {
                let clusters = scene.context.snapshot.all::<Cluster>().filter(|one| scene.includes(&one.key.namespace));
                let clusters = count(clusters.count(), "cluster", "clusters");
                lines.push(format!("Nothing to do: no policy matches an instance of {clusters}."));
            }
            lines.extend(report.estimate.iter().flat_map(|estimate| wording::estimate(estimate, "The")));
            let standings = report.post_provision.iter();
            lines.extend(
                standings.map(|one| format!("{}/{}-{}: {}", one.namespace, one.cluster, one.component, standing(one))),
            );
            lines
        }))
    }
}

/// The whole fleet is planned even with `-n`, because the limits count across namespaces.
pub async fn shown_report(scene: &mut Scene<'_>) -> anyhow::Result<Report> {
    let plan = |context: &_, now| report::plan(context, Detail::Request, now);
    let mut report = scene.settle(plan, |report: &Report| report.decisions.iter().collect()).await?;
    let is_shown = |namespace: &str| scene.includes(namespace);
    report.estimate = report::estimate_for(scene.context, report.decisions.iter(), is_shown);
    report.decisions.retain(|decision| is_shown(&decision.instance.namespace));
    report.unmatched.retain(|unmatched| is_shown(&unmatched.instance.namespace));
    report.post_provision.retain(|standing| is_shown(&standing.namespace));
    Ok(report)
}

pub fn standing(one: &RunSummary) -> String {
    format!("postProvision ({}) {:?}. {}", one.occasion, one.phase, one.message)
}
