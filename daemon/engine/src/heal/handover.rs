//! The Switchover by which a primary gives up its role before it is moved.

use kbheal_model::{
    OpsRequest, Text,
    effect::Write,
    incident::{Handover, HandoverStage},
    record::Event,
};

use super::reconciler::IncidentReconciler;
use crate::{
    Effect,
    decide::{Mandate, Subject, manifest},
};

impl IncidentReconciler<'_> {
    /// Records the switchover that the guards have allowed, or creates the one that is recorded.
    pub fn hand_over(&mut self, subject: Subject, mandate: &Mandate, heir: Text) -> Option<Effect> {
        let number = match &self.incident.status.handover {
            Some(it) if it.stage == HandoverStage::Recorded && it.heir == heir => {
                let order = self.order(subject, mandate, &it.ops_request);
                return Some(Effect::Write(Write::CreateRequest(
                    order.switchover(self.context.snapshot.version, &heir),
                )));
            }
            Some(it) => it.number.saturating_add((it.stage == HandoverStage::Ended).into()),
            None => 1,
        };
        let ops_request = Text::from(manifest::request_name(&self.context.snapshot, &self.incident));
        let message = format!("The primary hands over to {heir}, which has passed its proof.");
        self.record(Event::SwitchoverRequested, message, |record| record.ops_request = Some(ops_request.to_string()));
        self.incident.status.handover =
            Some(Handover { number, ops_request, heir, stage: HandoverStage::Recorded, since: self.now });
        None
    }

    pub fn notice_handover(&mut self) {
        let Some(handover) = self.incident.status.handover.clone() else { return };
        let request = self.context.snapshot.get::<OpsRequest>(&self.incident.key.namespace, &handover.ops_request);
        let stage = match (handover.stage, request) {
            (HandoverStage::Recorded, Some(_)) => HandoverStage::Requested,
            (HandoverStage::Requested, _) if request.is_none_or(OpsRequest::is_finished) => {
                let (event, message) = match request {
                    Some(it) if it.has_succeeded() => {
                        (Event::SwitchedOver, format!("{} is the primary now.", handover.heir))
                    }
                    Some(it) => {
                        (Event::SwitchoverFailed, format!("The switchover ended as {}. {}", it.phase, it.failure))
                    }
                    None => (Event::SwitchoverFailed, "The switchover was deleted before it finished.".to_owned()),
                };
                self.record(event, message.trim_end(), |record| {
                    record.ops_request = Some(handover.ops_request.to_string())
                });
                HandoverStage::Ended
            }
            _ => return,
        };
        self.incident.status.handover = Some(Handover { stage, since: self.now, ..handover });
    }
}
