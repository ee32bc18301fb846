//! One pass over the components whose runs may have something to do.

use super::{Action, PostProvisionRun, Stage, Step, draft::Draft, fence::Mark};
use crate::{
    Planner,
    incident::Incident,
    instance::Group,
    model::{InstanceSet, Job, Key, Kind, KubeBlocks, Object, operators_job_name},
    snapshot::Link,
    time::Time,
};

impl Planner {
    /// Up to about `most` steps. Those left over come with the next call.
    pub fn plan_post_provision(&mut self, most: usize, now: Time) -> Vec<Step> {
        self.observe(now);
        let tracker = &mut self.tracker;
        tracker.deferred.retain(|_, until| *until > now);
        while tracker.later.first().is_some_and(|(due, _)| *due <= now) {
            tracker.due.extend(tracker.later.pop_first().map(|(_, set)| set));
        }
        self.forget_spent_answers();

        let mut steps = Vec::new();
        let mut busy = Vec::new();
        while steps.len() < most
            && let Some(set) = self.tracker.due.pop_first()
        {
            let mut found = self.visit(&set, now);
            // A sharding's run is visited both for itself and for its first shard.
            found.retain(|step| !steps.iter().any(|earlier: &Step| earlier.subject == step.subject));
            busy.extend((!found.is_empty()).then_some(set));
            steps.extend(found);
        }
        self.tracker.due.extend(busy);
        steps
    }

    /// The step that now stands in place of an earlier one.
    pub fn replan_post_provision(&mut self, earlier: &Step, now: Time) -> Option<Step> {
        self.visit(&earlier.set(), now).into_iter().find(|step| step.subject == earlier.subject)
    }

    fn forget_spent_answers(&mut self) {
        let run = |key: &Key| self.snapshot.find::<PostProvisionRun>(key);
        let is_draining = |key: &Key| run(key).is_some_and(|run| run.status.stage == Stage::Draining);
        self.tracker.logs.retain(|key, _| is_draining(key));
        self.tracker.job_pods.retain(|key, _| is_draining(key));
        self.tracker.refusals.retain(|key, _| is_draining(key));
        // An attempt whose write went unanswered may still appear, so an answer goes only once its attempt has ended.
        self.tracker.calls.retain(|key, (started_at, answer)| {
            let has_ended = |run: &PostProvisionRun| {
                run.status.attempts.iter().any(|one| one.started_at == *started_at && one.ended_at.is_some())
            };
            answer.is_none() || run(key).is_some_and(|run| !has_ended(run))
        });
    }

    fn visit(&mut self, set: &Key, now: Time) -> Vec<Step> {
        let is_unreadable = |kind, key: &Key| matches!(self.snapshot.object(kind, key), Some(Object::Unreadable(_)));
        let group = Group::find(&self.snapshot, set);
        let definition = group.as_ref().map(|group| Key::global(&group.component.definition));
        if is_unreadable(Kind::Component, set)
            || definition.is_some_and(|key| is_unreadable(Kind::ComponentDefinition, &key))
        {
            return Vec::new();
        }
        let mut steps = Vec::new();
        let mut wakes = Vec::new();
        let mut has_started = false;
        for run in
            self.runs_of(set, group.as_ref()).into_iter().filter(|run| !is_unreadable(Kind::PostProvisionRun, &run.key))
        {
            let (subject, cluster, component) = (run.key.clone(), run.spec.cluster.clone(), run.spec.component.clone());
            let attempts_before = run.status.attempts.len();
            let mut draft = Draft::new(self, run, now);
            let action = draft.advance(group.as_ref());
            wakes.extend(draft.wake);
            // The component's other runs see this attempt only once it is stored.
            let starts_attempt = draft.run.status.attempts.len() > attempts_before;
            if starts_attempt && std::mem::replace(&mut has_started, true) {
                continue;
            }
            let action = match action {
                Some(Action::StoreAndCall(..)) => action,
                _ if self.snapshot.find(&subject) != Some(&draft.run) => Some(Action::Store(Box::new(draft.run))),
                _ => action,
            };
            steps.extend(action.map(|action| Step {
                subject,
                cluster,
                component,
                action,
                needs_live_view: draft.needs_live_view,
            }));
        }
        for incident in self.snapshot.linked::<Incident>(Link::IncidentsOf(set.clone())) {
            let (cluster, component) = (incident.spec.cluster.clone(), incident.spec.component.clone());
            let action = self.follow_sequel(incident, now);
            steps.extend(action.map(|action| Step {
                subject: incident.key.clone(),
                cluster,
                component,
                action,
                needs_live_view: false,
            }));
        }
        steps.retain(|step| self.tracker.deferred.get(&step.subject).inspect(|until| wakes.push(**until)).is_none());
        self.tracker.later.extend(wakes.into_iter().map(|wake| (wake, set.clone())));
        steps
    }

    /// The stored runs of a component, and those that it should have.
    pub(super) fn runs_of(&self, set: &Key, group: Option<&Group>) -> Vec<PostProvisionRun> {
        let mut runs: Vec<PostProvisionRun> = self.snapshot.linked(Link::RunsOf(set.clone())).cloned().collect();
        let Some(group) = group else { return runs };
        let has_old_action = || {
            self.snapshot.version == KubeBlocks::V0_9
                && group.component.definition.is_empty()
                && (Mark::of(group) != Mark::Missing
                    || self.snapshot.get::<Job>(&set.namespace, &operators_job_name(set)).is_some())
        };
        if group.action.is_some() || has_old_action() {
            let initial = PostProvisionRun::initial(group);
            runs.extend((!runs.iter().any(|run| run.key == initial.key)).then_some(initial));
        }
        // A sharding has no Component of its own, so its first shard speaks for it.
        if let Some(sharding) =
            group.component.sharding.as_ref().filter(|name| group.cluster.sharding_actions.contains_key(name))
        {
            let mut sets = self.snapshot.linked::<InstanceSet>(Link::SetsOf(group.cluster.key.clone()));
            let is_shard = |other: &&InstanceSet| {
                Group::find(&self.snapshot, &other.key)
                    .is_some_and(|other| other.component.sharding.as_ref() == Some(sharding))
            };
            if sets.find(is_shard).is_some_and(|first| first.key == *set) {
                let new = PostProvisionRun::of_sharding(group, sharding);
                runs.push(self.snapshot.find(&new.key).cloned().unwrap_or(new));
            }
        }
        runs
    }
}
