//! What an approval would decide, and what would still hold the rebuild.

use kbheal_engine::report::{self, Card, Decision, Detail, State, Supposition};
use kbheal_model::{
    Mode, Text,
    directive::Directive,
    hold::{Hold, Reason},
    incident::Incident,
    time::Time,
};
use serde::{Deserialize, Serialize};

use super::{Question, Scene};

#[derive(Serialize, Deserialize)]
pub struct Approve {
    /// Each with its namespace.
    pub incidents: Vec<(Text, Text)>,
    pub overrides: Vec<Reason>,
    pub target_node: Option<Text>,
    /// The approver has cluster-wide rights.
    pub is_backed: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Foresight {
    pub card: Option<Card>,
    pub holds: Vec<Hold>,
    /// The end of the policy's `for`, if that lies ahead.
    pub waits_until: Option<Time>,
}

impl Approve {
    /// `follows_the_platform` tells whether the approval that is there is backed. A team can write any override into its
    /// own, and those must not gain the platform's rights unseen.
    pub fn sign(&self, incident: &mut Incident, follows_the_platform: bool, by: &str, reason: &str, now: Time) {
        incident.spec.approval.take_if(|_| self.is_backed && !follows_the_platform);
        let approval = incident.approve(by, now, &self.overrides);
        approval.target_node = self.target_node.clone().or(approval.target_node.take());
        reason.clone_into(&mut approval.reason);
    }
}

/// Whatever a team adds to such an incident without a Delegation would only hold it up.
pub fn goes_ahead_unasked(incident: &Incident) -> bool {
    match State::of(incident) {
        State::Waiting => incident.status.mode == Mode::Enforce && incident.status.unmatched_since.is_none(),
        state => state.is_moving(),
    }
}

impl Question for Approve {
    /// One for each incident, unless the daemon has no decision about it.
    type Answer = Vec<Option<Foresight>>;
    const NAME: &str = "approve";

    async fn answer(&self, scene: &mut Scene<'_>) -> anyhow::Result<Self::Answer> {
        let signed = |(namespace, name): &(Text, Text)| {
            let mut incident =
                scene.context.snapshot.get::<Incident>(namespace, name).filter(|_| scene.includes(namespace))?.clone();
            let backing =
                Directive::backing(&incident).and_then(|it| scene.context.snapshot.find::<Directive>(&it.key));
            self.sign(&mut incident, backing.is_some(), "", "", scene.now);
            Some(incident)
        };
        let incidents = Vec::from_iter(self.incidents.iter().map(signed));
        let supposed = Supposition {
            incidents: incidents.iter().flatten().cloned().collect(),
            is_backed: self.is_backed,
            ..Supposition::default()
        };
        let wanted = Vec::from_iter(supposed.incidents.iter().map(Incident::instance));
        let foresee = |context: &_, now| report::foresee(context, &wanted, &supposed, Detail::Verdict, now);
        let decisions = scene.settle(foresee, |all: &Vec<Decision>| all.iter().collect()).await?;
        let foresight = |incident: &Incident| {
            let decision = decisions.iter().find(|decision| decision.instance == incident.instance())?;
            let mut card = report::card(scene.context, &decision.instance, scene.now);
            card.iter_mut()
                .filter(|_| self.target_node.is_some())
                .for_each(|card| card.place(decision.target.as_ref(), &decision.holds));
            let waits_until = scene.context.timer_end(incident).filter(|end| *end > scene.now);
            Some(Foresight { card, holds: decision.holds.clone(), waits_until })
        };
        Ok(incidents.iter().map(|incident| foresight(incident.as_ref()?)).collect())
    }
}
