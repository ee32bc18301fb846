//! What has been read of medik8s for each fence, and what the API server has refused for it.

use std::collections::BTreeMap;

use kbheal_model::{
    Text,
    directive::Directive,
    effect::Reading,
    fence::{Stage, View},
    time::{Duration, Time},
};

use crate::{Answer, Failure};

/// By the UID of the Directive.
#[derive(Debug, Default)]
pub(super) struct Views {
    views: BTreeMap<Text, (Time, View)>,
    refusals: BTreeMap<Text, String>,
}

impl Views {
    /// `None` if it is time to read again.
    pub fn fresh(&self, fence: &Directive, now: Time) -> Option<&View> {
        let lifetime = match fence.fence()?.1.stage {
            Stage::Fenced | Stage::Failed => Duration::minutes(1),
            _ => Duration::seconds(2),
        };
        self.views.get(&fence.uid).filter(|(read, _)| !lifetime.has_passed(*read, now)).map(|(_, view)| view)
    }

    pub fn refusal(&self, fence: &Directive) -> Option<&String> {
        self.refusals.get(&fence.uid)
    }

    /// Returns whether the fence could start: nobody else is at work on the node, and nothing has been refused.
    pub fn take_in(&mut self, fence: &Text, result: &Result<Answer, Failure>, now: Time) -> bool {
        self.views.remove(fence);
        match result {
            Ok(Answer::Reading(Reading::Fence(view))) => drop(self.views.insert(fence.clone(), (now, view.clone()))),
            Err(Failure { refusal: Some(_), cause, .. }) => drop(self.refusals.insert(fence.clone(), cause.clone())),
            _ => {}
        }
        !self.refusals.contains_key(fence) && self.views.get(fence).is_some_and(|(_, view)| view.is_clear(now))
    }
}
