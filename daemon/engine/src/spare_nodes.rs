//! Keeps the target of each attempt from an autoscaler, and deletes the placeholders that have done their work. Those that
//! ask for a node are made by `heal/`, which knows what the instance needs.

use std::collections::BTreeMap;

use kbheal_model::{
    Key, Mode, Node, Pod, Text,
    effect::{Query, Reading, Write},
    hold::Hold,
    incident::Incident,
    time::{Duration, Time},
};
use kbheal_policy::SpareNodes;
use serde_json::Value;

use crate::{
    Answer, Context, Effect, Failure, Owner, Step,
    context::{Placeholders, Purpose},
    controller::Controller,
    decide::placeholder,
    pacing::Pacing,
};

const LIST_EVERY: Duration = Duration::seconds(5);
/// One that is made again may fare no better.
const REPLACE_AFTER: Duration = Duration::minutes(1);

#[derive(Debug, Default)]
pub(crate) struct Spares {
    is_due_again: bool,
}

impl Controller for Spares {
    fn plan(&mut self, context: &mut Context, _: &Pacing, now: Time) -> Vec<Step> {
        let spare = context.policies.limits.spare_nodes.as_ref().filter(|_| !context.options.observe_only);
        let namespace = spare.map_or("", SpareNodes::namespace);
        // What is left in a former namespace goes first.
        if context.placeholders.namespace != namespace && context.placeholders.pods.is_empty() {
            context.placeholders = Placeholders { namespace: namespace.into(), ..Placeholders::default() };
        }
        let Placeholders { namespace: listed, pods, listed_at } = &context.placeholders;
        if listed.is_empty() {
            return Vec::new();
        }
        if listed_at.is_none_or(|at| !pods.is_empty() && (self.is_due_again || LIST_EVERY.has_passed(at, now))) {
            let list = Effect::Ask(Query::Placeholders { namespace: listed.clone() });
            return vec![Step::new(Owner::Fleet(Key::new(listed, "placeholders")), list)];
        }
        let wanted = spare.filter(|_| *listed == namespace).map(|it| wanted(context, it, now)).unwrap_or_default();
        let missing = wanted.iter().filter(|(name, _)| !pods.contains_key(*name) && context.outage().is_none());
        let creations = missing.filter_map(|(name, pod)| Some((name, Write::CreatePlaceholder(pod.clone()?))));
        let is_spent = |pod: &&Pod| !wanted.contains_key(&pod.key.name) || (pod.has_finished() && is_old(pod, now));
        let deletions = pods.values().filter(|pod| !pod.terminating).filter(is_spent);
        let deletions = deletions
            .map(|pod| (&pod.key.name, Write::DeletePlaceholder { pod: pod.key.clone(), uid: pod.uid.clone() }));
        let step =
            |(name, write): (&Text, Write)| Step::new(Owner::Fleet(Key::new(listed, name)), Effect::Write(write));
        creations.chain(deletions).map(step).collect()
    }

    fn next_look(&self, context: &Context, now: Time) -> Option<Time> {
        let Placeholders { namespace, pods, listed_at } = &context.placeholders;
        (!namespace.is_empty() && (listed_at.is_none() || !pods.is_empty())).then(|| LIST_EVERY.after(now))
    }

    fn take_in(&mut self, context: &mut Context, step: &Step, result: &Result<Answer, Failure>, now: Time) -> bool {
        let (known, spare) = (&mut context.placeholders, context.policies.limits.spare_nodes.as_ref());
        match (&step.effect, result) {
            (_, Ok(Answer::Reading(Reading::Placeholders(pods)))) => {
                known.pods = pods.iter().map(|pod| (pod.key.name.clone(), pod.clone())).collect();
                (known.listed_at, self.is_due_again) = (Some(now), false);
            }
            // The right to a former namespace may be gone. Its pods then end by their deadline.
            (Effect::Ask(Query::Placeholders { .. }) | Effect::Write(Write::DeletePlaceholder { .. }), Err(_))
                if spare.is_none_or(|spare| known.namespace != spare.namespace()) =>
            {
                known.pods.clear();
            }
            (_, Err(Failure { refusal: Some(_), .. })) => {}
            (Effect::Write(Write::CreatePlaceholder(_) | Write::DeletePlaceholder { .. }), _) => known.listed_at = None,
            _ => {}
        }
        false
    }

    fn clock_was_set(&mut self) {
        self.is_due_again = true;
    }
}

/// By name, each with its manifest unless `heal/` makes it.
fn wanted(context: &Context, spare: &SpareNodes, now: Time) -> BTreeMap<Text, Option<Value>> {
    let (snapshot, known) = (&context.snapshot, &context.placeholders);
    let (mut wanted, mut taken) = (BTreeMap::new(), Vec::new());
    for incident in context.open_incidents() {
        let Some((attempt, node)) = incident.active_attempt().and_then(|it| Some((it, it.target_node.as_ref()?)))
        else {
            continue;
        };
        let id = incident.instance();
        // A pod that is on the target already has its room.
        let elsewhere = snapshot.get::<Pod>(&id.namespace, &id.name).filter(|pod| pod.node.as_ref() != Some(node));
        let requests = elsewhere.filter(|_| !attempt.swapped).map(|pod| pod.needs.requests.clone());
        let purpose = if requests.is_some() { Purpose::Reserve } else { Purpose::Keep };
        let name = purpose.name_for(&id, node);
        let is_there = known.pods.contains_key(&name);
        taken.extend(is_there.then_some(node));
        let manifest =
            (!is_there).then(|| placeholder::on_node(spare, purpose, &id, node, &requests.unwrap_or_default()));
        wanted.insert(name, manifest);
    }
    let is_of_use = |incident: &Incident, pod: &Pod| match incident.active_attempt() {
        Some(attempt) => pod.node.is_some() && pod.node == attempt.target_node,
        None => incident.status.mode != Mode::Observe && Hold::leave_use_for_a_node(&incident.status.holds),
    };
    // One on a node that another instance has got asks for nothing, so it is made again.
    let is_misplaced = |pod: &Pod, node: &Text| {
        let is_closed = snapshot.get("", node).is_none_or(|it: &Node| it.unschedulable || it.is_being_removed());
        taken.contains(&node) || snapshot.instances_on(node) > 0 || (is_closed && is_old(pod, now))
    };
    for incident in context.open_incidents() {
        let pod = known.get(Purpose::Ask, &incident.instance(), "").filter(|pod| is_of_use(incident, pod));
        let pod = pod.filter(|pod| !pod.node.as_ref().is_some_and(|node| is_misplaced(pod, node)));
        wanted.extend(pod.map(|pod| (pod.key.name.clone(), None)));
    }
    wanted
}

fn is_old(pod: &Pod, now: Time) -> bool {
    pod.created.is_none_or(|created| REPLACE_AFTER.has_passed(created, now))
}
