//! Whether each component could be healed, and proven afterwards.

use std::collections::BTreeSet;

use kbheal_engine::{
    report,
    report::{ComponentSources, Detail, Drill, DrillOutcome},
};
use kbheal_model::{Node, hold::Reason};

use super::{Checks, Status};
use crate::{fleet::Fleet, output::count, unproven};

impl Checks {
    pub(super) async fn components(&mut self, fleet: Fleet, has_policies: bool, daemon_namespace: &str) {
        let Fleet { context, now, api, .. } = fleet;
        let drill = Drill::new(&context, Detail::Verdict, now);
        let forecasts = drill.lose_each(&context.snapshot.all::<Node>().collect::<Vec<_>>());
        let sets_with = |outcome| {
            BTreeSet::from_iter(forecasts.iter().filter(|one| one.outcome == outcome).map(|one| one.instance.set()))
        };
        let (uncovered, on_unknown_storage) =
            (sets_with(DrillOutcome::Uncovered), sets_with(DrillOutcome::UnknownStorage));
        let (provisions, before) = (report::sources(&context, now), self.0.len());
        for one in &provisions {
            let name = &one.component;
            self.sources(one, context.rights.take_backups);
            if on_unknown_storage.contains(name) {
                let fix = "If its volumes outlive a node, list their driver in networkDrivers. If not, give them a node affinity.";
                self.add(
                    "storage",
                    Status::Warning,
                    format!("{name} is on storage that is not known to outlive its node"),
                    fix,
                );
            }
            if has_policies && (!one.is_in_scope || uncovered.contains(name)) {
                let fix =
                    "Widen a policy's match, or add one like policies/node-gone.yaml; `kbheal explain` shows why.";
                self.add("coverage", Status::Warning, format!("{name} has no policy for the loss of a node"), fix);
            }
        }
        if self.0.len() == before {
            let components = count(provisions.len(), "component", "components");
            let what = if has_policies { "a source of data and a policy" } else { "a source of data" };
            self.add("clusters", Status::Ok, format!("{components} with volumes, each with {what}"), "");
        }
        let proofs: Vec<_> = provisions.iter().filter_map(|one| report::proof_of(&context, &one.component)).collect();
        for one in unproven::among(&proofs, api.as_ref().map(|api| (api, daemon_namespace))).await {
            let message = format!("a rebuild of {} would {}: {}", one.component, one.outlook(), one.why);
            self.add(if one.step.is_some() { "step" } else { "proof" }, Status::Warning, message, one.fix);
        }
    }

    fn sources(&mut self, provision: &ComponentSources, may_take_backups: bool) {
        let name = &provision.component;
        if let Some((why, method)) = &provision.backup_lack {
            let fix = format!("Take a backup with method {method}, and schedule more.");
            self.add("backup", Status::Warning, format!("{name} has no usable backup: {why}"), fix);
        }
        let is_told = |reason| reason == Reason::NoUsableBackup && provision.backup_lack.is_some();
        if let Some(hold) = provision.source_lack.as_ref().filter(|hold| !is_told(hold.reason)) {
            let message = format!("under Recommended, {name} would be held by {}", hold.reason);
            self.add("source", Status::Warning, message, &hold.message);
        }
        if provision.may_need_new_backup && !may_take_backups {
            let message = format!("Recommended passes over NewBackup for {name}, as this user may not create Backups");
            self.add("source", Status::Warning, message, "Set the chart's rights.newBackup.");
        }
    }
}
