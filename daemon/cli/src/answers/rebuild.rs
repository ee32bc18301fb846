//! What the guards would say to a rebuild by hand.

use std::collections::BTreeSet;

use anyhow::{Context as _, bail};
use kbheal_engine::{
    Context,
    report::{self, Decision, Detail, Supposition},
};
use kbheal_model::{
    InstanceId, Text,
    hold::Reason,
    incident::{Incident, ManualRequest, Spec, State},
    replica_group::ReplicaGroup,
};
use serde::{Deserialize, Serialize};

use super::{Printout, Question, Scene, approve::goes_ahead_unasked};
use crate::wording;

#[derive(Serialize, Deserialize)]
pub struct Rebuild {
    pub instances: Vec<String>,
    pub request: ManualRequest,
    /// The person has cluster-wide rights.
    pub is_backed: bool,
    pub is_dry_run: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Prospect {
    /// The name of each Incident to write the request into, with its spec in case it has to be created.
    pub incidents: Vec<(Text, Spec)>,
    pub decisions: Printout,
}

impl Question for Rebuild {
    type Answer = Prospect;
    const NAME: &str = "rebuild";

    fn needs_policies(&self) -> bool {
        self.is_dry_run
    }

    async fn answer(&self, scene: &mut Scene<'_>) -> anyhow::Result<Prospect> {
        let wanted = self.instances.iter().map(|name| scene.instance(name)).collect::<Result<BTreeSet<_>, _>>()?;
        let wanted = Vec::from_iter(wanted);
        let incidents = wanted.iter().map(|id| self.incident_for(scene.context, id)).collect::<Result<_, _>>()?;
        let supposed = Supposition { incidents, is_backed: self.is_backed, ..Supposition::default() };
        let foresee = |context: &_, now| report::foresee(context, &wanted, &supposed, Detail::Request, now);
        let decisions = scene.settle(foresee, |all: &Vec<Decision>| all.iter().collect()).await?;
        for (id, hold) in decisions.iter().flat_map(|one| one.holds.iter().map(|hold| (&one.instance, hold))) {
            let is_pointless = match hold.reason {
                Reason::InstanceHealthy => self.request.allow_ready,
                Reason::NotDelegated => scene.context.open_incident(id).is_some_and(goes_ahead_unasked),
                Reason::NoUsableBackup => self.request.to_time.is_some(),
                _ => false,
            };
            if is_pointless {
                bail!("{} cannot be rebuilt ({}): {}", id.name, hold.reason, hold.message);
            }
        }
        let lines = || decisions.iter().flat_map(|one| wording::about(&one.instance, wording::decision(one))).collect();
        Ok(Prospect {
            decisions: scene.printout(&decisions, lines),
            incidents: supposed.incidents.into_iter().map(|incident| (incident.key.name, incident.spec)).collect(),
        })
    }
}

impl Rebuild {
    fn incident_for(&self, context: &Context, id: &InstanceId) -> anyhow::Result<Incident> {
        let group = ReplicaGroup::find(&context.snapshot, &id.set()).context("the instance is gone")?;
        if group.instance(&id.name).is_some_and(|instance| instance.is_healthy()) && !self.request.allow_ready {
            bail!("{} is healthy (InstanceHealthy). If it is Ready but broken, add --allow-ready", id.name);
        }
        self.written_into(context.incident_for(id, &group.cluster.uid))
    }

    pub fn written_into(&self, mut incident: Incident) -> anyhow::Result<Incident> {
        let (name, number) = (&incident.spec.instance, &incident.key.name);
        if incident.active_attempt().is_some() {
            bail!("{name} is being rebuilt already, in incident {number}");
        }
        if !incident.is_open() {
            bail!("incident {number} has ended just now. Try again");
        }
        if incident.waits_for_a_check() && incident.status.state != State::Stale {
            bail!("the last rebuild of {name} is unverified. Look into incident {number} and approve it first");
        }
        (incident.spec.request, incident.spec.refusal) = (Some(self.request.clone()), None);
        Ok(incident)
    }
}
