//! Restore tests. Each is recorded in the component's account before its trial cluster is made, and so is its result.

use std::collections::{BTreeMap, BTreeSet};

use kbheal_model::{
    Backup, Key, Mode,
    account::Account,
    hold::Reason,
    incident::Incident,
    record::{Event, Record, append_record},
    replica_group::ReplicaGroup,
    restoration::{Test, TestOutcome, TestResult},
    text::shortened,
    time::{Duration, Time},
    trial::Trial,
};
use kbheal_policy::{DataCheck, RestoreTest};

use super::{Course, Job, amend};
use crate::{
    Context, Owner, Step,
    decide::{Case, duration::Work, source},
};

const ROOM_WITHIN: Duration = Duration::minutes(5);
const MOST_RESULTS: usize = 30;
/// The components that turn out to have nothing to test, in one plan.
const MOST_STARTS: usize = 4;

#[derive(Debug, Default)]
pub(super) struct Tester {
    /// Those whose test is due, the longest due first. One that a person has asked for has no time, and so comes before.
    waiting: BTreeSet<(Option<Time>, Key)>,
    /// Each with the time since which no pod of its trial has run.
    running: BTreeMap<Key, Option<Time>>,
}

/// How a test ends, in a sentence, and the hash of the check if that has failed it.
struct Ending(TestOutcome, String, String);

impl Ending {
    fn inconclusive(why: impl Into<String>) -> Self {
        Self(TestOutcome::Inconclusive, why.into(), String::new())
    }
}

/// A component that has no last copy to restore, as a Sentinel has not, is covered by none.
fn policy_for<'a>(context: &'a Context, group: &ReplicaGroup) -> Option<&'a RestoreTest> {
    let has_none = context
        .inputs()
        .recipe_for(group)
        .is_some_and(|it| it.last_copy.as_ref().map_or(it.from.is_empty(), Vec::is_empty));
    let is_fit = !has_none && !group.set.volume_templates.is_empty();
    context.policies.restore_tests.iter().find(|test| is_fit && test.covers(group)).map(|test| &**test)
}

fn check_for(context: &Context, group: &ReplicaGroup) -> DataCheck {
    let own = policy_for(context, group).map(|test| test.spec.check.clone()).unwrap_or_default();
    own.or(context.inputs().recipe_for(group).and_then(|recipe| recipe.restored.as_ref()))
}

/// A trial takes disks, nodes and bandwidth that a rebuild may need.
fn must_give_way(context: &Context, since: Time) -> bool {
    let needs_room = |it: &Incident| it.is_held_by(Reason::NoTargetNode) && it.status.detected_at > Some(since);
    context.outage().is_some() || context.open_incidents().any(|it| it.active_attempt().is_some() || needs_room(it))
}

fn record(account: &mut Account, event: Event, message: String, now: Time) {
    append_record(&mut account.records, Record::new(now, event, message), "", "");
}

impl Tester {
    pub fn is_busy(&self) -> bool {
        !self.waiting.is_empty() || !self.running.is_empty()
    }

    pub fn clock_was_set(&mut self) {
        self.running.values_mut().for_each(|idle_since| *idle_since = None);
    }

    pub fn clusters(&self, context: &Context) -> impl Iterator<Item = Key> {
        let cluster =
            |set: &Key| Some(set.sibling(&context.snapshot.account(set).tests.as_ref()?.running.as_ref()?.cluster));
        self.running.keys().filter_map(cluster)
    }

    /// Brings the account's schedule up to date. Returns when to do so again.
    pub fn schedule(&mut self, context: &mut Context, set: &Key, now: Time) -> Option<Time> {
        let group = ReplicaGroup::find(&context.snapshot, set)?;
        let (policy, check) = (policy_for(context, &group), check_for(context, &group).hash());
        let next = policy.and_then(|policy| policy.next_after(now));
        let is_enforced = policy.is_some_and(|it| it.spec.mode == Mode::Enforce) && !context.is_observing_only();
        let mut tests = group.account.tests.clone().unwrap_or_default();
        tests.due = next.map(|next| tests.due.map_or(next, |due| due.min(next)));
        let due = tests.due.filter(|due| *due <= now);
        let is_answered =
            |due: &Time| tests.results.last().is_some_and(|last| last.test.order == 0 && last.ended_at >= *due);
        tests.owed_since = tests.owed_since.or(due.filter(|due| !is_answered(due))).filter(|_| is_enforced);
        tests.results.retain(|result| result.failed_check.is_empty() || result.failed_check == check);
        if tests.running.is_some() {
            self.running.entry(set.clone()).or_default();
        } else if due.is_some() || tests.asked.is_some() {
            self.waiting.insert((due.filter(|_| tests.asked.is_none()), set.clone()));
        }
        let later = tests.due.filter(|due| *due > now);
        amend(context, set, |account| account.tests = Some(tests).filter(|tests| **tests != Default::default()));
        later
    }

    pub fn plan(&mut self, context: &mut Context, now: Time) -> Vec<Step> {
        let mut steps = Vec::new();
        for set in Vec::from_iter(self.running.keys().cloned()) {
            match self.follow(context, &set, now) {
                Ok(step) => steps.extend(step),
                Err(ending) => self.finish(context, &set, ending, now),
            }
        }
        let most = context.policies.limits.max_restore_tests.unwrap_or(1) as usize;
        let is_about_to_heal = |it: &Incident| it.status.mode != Mode::Observe && it.is_held_by(Reason::Budget);
        for _ in 0..MOST_STARTS {
            let has_room = !self.waiting.is_empty() && self.running.len() < most && context.snapshot.stale().is_empty();
            if !has_room || must_give_way(context, now) || context.open_incidents().any(is_about_to_heal) {
                break;
            }
            let is_free =
                |(_, set): &&(_, Key)| ReplicaGroup::find(&context.snapshot, set).is_none_or(|group| !group.is_paused);
            let Some(next) = self.waiting.iter().find(is_free).cloned() else { break };
            self.waiting.remove(&next);
            self.start(context, &next.1, now);
        }
        steps
    }

    fn start(&mut self, context: &mut Context, set: &Key, now: Time) -> Option<()> {
        let group = ReplicaGroup::find(&context.snapshot, set)?;
        let tests = group.account.tests.as_ref().filter(|tests| tests.running.is_none())?;
        let asked = tests.asked.clone().or_else(|| tests.due.filter(|due| *due <= now).map(|_| Default::default()))?;
        let policy = policy_for(context, &group);
        let is_observed = context.is_observing_only() || (asked.order == 0 && policy?.spec.mode == Mode::Observe);
        let has_check = check_for(context, &group).definition().is_some();
        let backup = Some(asked.backup.as_str()).filter(|name| !name.is_empty());
        let mut test = Test { started_at: now, order: asked.order, ..Test::default() };
        let ending =
            source::as_last_copy(context, &group, backup, now, |case| prepare(case, &mut test, has_check, is_observed));
        let ending = ending.unwrap_or_else(|| Some(Ending::inconclusive("The component has no volumes.")));
        // After a failure the next backup is tested at once, until one passes or none is left.
        let is_spent = test.of.as_ref().is_some_and(|of| tests.has_failed(of));
        if asked.order == 0 && is_spent && tests.owed_since.is_none() {
            let next = policy?.next_after(now);
            amend(context, set, |account| account.tests.iter_mut().for_each(|tests| tests.due = next));
            return None;
        }
        test.cluster = Trial::key_for(&set.sibling(format!("{} {now}", set.name))).name;
        let started = test
            .of
            .as_ref()
            .filter(|_| ending.is_none())
            .map(|of| format!("Trial cluster {} restores {}.", test.cluster, of.describe()));
        amend(context, set, |account| {
            account.tests.get_or_insert_default().running = Some(test);
            started.into_iter().for_each(|message| record(account, Event::RestoreTestStarted, message, now));
        });
        self.running.insert(set.clone(), None);
        self.finish(context, set, Some(ending?), now);
        None
    }

    /// An error ends the test, and one without an ending calls it off.
    fn follow(&mut self, context: &Context, set: &Key, now: Time) -> Result<Option<Step>, Option<Ending>> {
        let group = ReplicaGroup::find(&context.snapshot, set).ok_or(None)?;
        let test = group.account.tests.as_ref().and_then(|tests| tests.running.as_ref()).ok_or(None)?;
        let is_wanted = test.order > 0 || policy_for(context, &group).is_some_and(|it| it.spec.mode == Mode::Enforce);
        if !is_wanted || group.is_paused || context.is_observing_only() || must_give_way(context, test.started_at) {
            return Err(None);
        }
        let (cluster, restoration) = (set.sibling(&test.cluster), test.of.as_ref().ok_or(None)?);
        let job = Job { context, group: &group, cluster, restoration, check: check_for(context, &group) };
        let idle_since = self.running.entry(set.clone()).or_default();
        *idle_since = idle_since.or(Some(now)).filter(|_| !job.trial().is_some_and(|trial| trial.is_at_work()));
        let is_stored = context.snapshot.stored_account(set).and_then(|it| it.status.tests.as_ref()?.running.as_ref())
            == Some(test);
        let is_gone = context.snapshot.get::<Backup>(&set.namespace, &restoration.backup).is_none_or(|it| it.deleting);
        let ending = match job.course(now) {
            Course::Sound => {
                Ending(TestOutcome::Passed, "The restored data has passed its check.".to_owned(), String::new())
            }
            _ if is_gone => Ending::inconclusive("The backup was deleted meanwhile."),
            Course::Unsound { why, by_the_check } => {
                Ending(TestOutcome::Failed, why, if by_the_check { job.check.hash() } else { String::new() })
            }
            Course::Inconclusive(why) => Ending::inconclusive(why),
            _ if idle_since.is_some_and(|since| ROOM_WITHIN.has_passed(since, now)) => Ending::inconclusive(format!(
                "No pod of the trial cluster has run for {ROOM_WITHIN}. Look for want of room on the nodes, or in a quota."
            )),
            _ if now >= test.deadline => Ending::inconclusive("It has run out of time."),
            Course::Absent => {
                return Ok(is_stored.then(|| Step::new(Owner::Fleet(job.cluster.clone()), job.create()).at_leisure()));
            }
            Course::Underway(check) => {
                return Ok(check.map(|it| Step::new(Owner::Fleet(job.cluster.clone()), it).at_leisure()));
            }
        };
        Err(Some(ending))
    }

    pub fn was_refused(&mut self, context: &mut Context, set: &Key, cause: &str, now: Time) {
        let why = format!("The API server refused the trial cluster: {}", shortened(cause, 300));
        self.finish(context, set, Some(Ending::inconclusive(why)), now);
    }

    /// A test that is called off stays due.
    fn finish(&mut self, context: &mut Context, set: &Key, ending: Option<Ending>, now: Time) {
        self.running.remove(set);
        let Some(mut tests) = context.snapshot.account(set).tests.clone() else { return };
        let Some(test) = tests.running.take() else { return };
        let Some(Ending(outcome, why, failed_check)) = ending else {
            let message =
                format!("The test in {} is called off, and starts again when nothing is in its way.", test.cluster);
            return amend(context, set, |account| {
                account.tests = Some(tests);
                record(account, Event::RestoreTestInconclusive, message, now);
            });
        };
        let group = ReplicaGroup::find(&context.snapshot, set);
        let next = group.as_ref().and_then(|group| policy_for(context, group)?.next_after(now));
        tests.asked.take_if(|asked| asked.order == test.order);
        if test.order == 0 && (outcome != TestOutcome::Failed || test.of.is_none()) {
            tests.due = next;
        }
        tests.owed_since.take_if(|_| outcome != TestOutcome::Inconclusive);
        let what = test.of.as_ref().map(|of| format!(" of {}", of.describe())).unwrap_or_default();
        let (event, verdict) = match outcome {
            TestOutcome::Passed => (Event::RestoreTestPassed, "has passed"),
            TestOutcome::Failed => (Event::RestoreTestFailed, "has failed"),
            TestOutcome::Inconclusive => (Event::RestoreTestInconclusive, "is inconclusive"),
        };
        let message =
            format!("The restore test{what} {verdict} after {}. {why}", Duration::between(test.started_at, now));
        let result = TestResult { test, outcome, ended_at: now, message: message.clone(), failed_check };
        tests.results.retain(|earlier| outlasts(context, set, earlier, &result));
        tests.results.drain(..tests.results.len().saturating_sub(MOST_RESULTS));
        tests.results.push(result);
        amend(context, set, |account| {
            account.tests = Some(tests);
            record(account, event, message, now);
        });
    }
}

/// Fills in what there is to test. Returns the ending if the test cannot begin.
fn prepare(case: &Case, test: &mut Test, has_check: bool, is_observed: bool) -> Option<Ending> {
    let choice = match source::choose(case) {
        Ok(choice) => choice,
        Err(why) if is_observed || test.order > 0 => {
            return Some(Ending::inconclusive(format!("There is nothing to restore: {why}.")));
        }
        Err(why) => {
            return Some(Ending(TestOutcome::Failed, format!("There is nothing to restore: {why}."), String::new()));
        }
    };
    test.of = choice.data.restoration(case);
    let work = Work::of(case, test.of.as_ref().map(|of| of.backup.as_str()));
    (test.bytes, test.deadline) = (work.bytes, work.timeout(case).after(case.now));
    let obstacle = || source::obstacle_to_trials(case).map(|why| format!("It cannot run: {why}."));
    let no_check = || {
        (!has_check)
            .then(|| "The engine's recipe has no check of restored data, so name one in the RestoreTest.".to_owned())
    };
    let observed = is_observed.then(|| "kbheal only observes, and has restored nothing.".to_owned());
    choice.harm.or(observed).or_else(obstacle).or_else(no_check).map(Ending::inconclusive)
}

fn outlasts(context: &Context, set: &Key, earlier: &TestResult, later: &TestResult) -> bool {
    let Some(of) = &earlier.test.of else { return false };
    match earlier.outcome {
        TestOutcome::Inconclusive => false,
        TestOutcome::Passed => later.outcome != TestOutcome::Passed,
        TestOutcome::Failed => {
            let is_retested = later.outcome != TestOutcome::Inconclusive
                && later.test.of.as_ref().is_some_and(|it| it.has_the_files_of(of));
            !is_retested
                && context.snapshot.get(&set.namespace, &of.backup).is_some_and(|it: &Backup| it.uid == of.backup_uid)
        }
    }
}
