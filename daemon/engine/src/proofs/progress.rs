//! What this daemon has seen of an instance that has to be proven: how long it has been Ready, and what its proof last said.

use kbheal_model::{
    Text,
    replica_group::{Instance, ReplicaGroup},
    time::{Duration, Time},
};
use kbheal_policy::recipe::{Probe, ProofAnswer, ProofCall};

use super::pace::Routine;

const CONFIRM_AFTER: Duration = Duration::seconds(2);
/// A yes is acted on at once, unless the API server is in the way.
const YES_LASTS: Duration = Duration::seconds(30);
const LONGEST_PAUSE: Duration = Duration::minutes(5);

#[derive(Debug)]
pub(crate) struct ProofProgress {
    /// `None` while it is not up.
    readiness: Option<Readiness>,
    ready_since: Time,
    /// When it last had been Ready for long enough, or else when the proof attempt began.
    unsettled_since: Time,
    /// Its role, and the UID of the primary's pod. An answer holds only while these and the readiness stay the same.
    setting: (Option<Text>, Option<Text>),
    steady_since: Time,
    /// When the question that is still open was put.
    asking: Option<Time>,
    answer: Option<LastAnswer>,
    /// The last yes or no that was confirmed, and when. One answer to the contrary does not end it.
    confirmed: Option<(bool, Time)>,
    /// The latest confirmed yes, and the first confirmed no since then.
    pub(super) passed_at: Option<Time>,
    failing_since: Option<Time>,
    /// When the engine last said that it is paused, unless it has given a verdict without that since.
    paused_at: Option<Time>,
    /// By its latest yes, the engine would not make it the primary.
    pub cannot_lead: bool,
    /// Set for an instance that has not been rebuilt.
    pub(super) routine: Option<Routine>,
    pub(super) evaluated_as: Option<bool>,
}

/// One unbroken spell on the same data.
#[derive(Debug, PartialEq)]
struct Readiness {
    pod_uid: Text,
    since: Option<Time>,
    restarts: i64,
    /// Their watch may be ahead of the pod's, and what the old pod has proven says nothing of a new claim.
    claim_uids: Vec<Text>,
}

#[derive(Debug)]
pub(crate) struct LastAnswer {
    asked_at: Time,
    /// Never `Paused` or `YesButCannotLead`.
    pub verdict: ProofAnswer,
    /// A yes or a no counts once it is repeated: a replica that retries in vain looks connected for an instant, and a
    /// check can fail for reasons of its own.
    pub is_confirmed: bool,
    /// It has said `Never` twice in a row.
    is_hopeless: bool,
    received_at: Time,
}

impl LastAnswer {
    /// Whether the replica has had all the time that could help it.
    pub fn is_final(&self, deadline: Time) -> bool {
        self.is_hopeless || (self.is_confirmed && self.asked_at >= deadline)
    }
}

impl ProofProgress {
    pub fn observe(
        earlier: Option<Self>,
        group: &ReplicaGroup,
        instance: &Instance,
        settle: Duration,
        now: Time,
    ) -> Self {
        let pod = instance.pod.filter(|_| instance.is_up());
        let readiness = pod.map(|pod| Readiness {
            pod_uid: pod.uid.clone(),
            since: pod.ready_since,
            restarts: pod.restarts,
            claim_uids: instance.disks.iter().filter_map(|disk| Some(disk.claim?.uid.clone())).collect(),
        });
        let primary = group.primary().and_then(|primary| primary.pod);
        let setting = (instance.role().map(Text::from), primary.map(|pod| pod.uid.clone()));
        let (ready_since, unsettled_since) = match earlier {
            Some(earlier) if earlier.readiness == readiness && earlier.setting == setting => return earlier,
            Some(earlier) if earlier.readiness == readiness => (earlier.ready_since, earlier.unsettled_since),
            Some(earlier) if !earlier.is_settled(settle, now) => (now, earlier.unsettled_since),
            _ => (now, now),
        };
        Self {
            readiness,
            ready_since,
            unsettled_since,
            setting,
            steady_since: now,
            asking: None,
            answer: None,
            confirmed: None,
            passed_at: None,
            failing_since: None,
            paused_at: None,
            cannot_lead: false,
            routine: None,
            evaluated_as: None,
        }
    }

    pub fn is_settled(&self, settle: Duration, now: Time) -> bool {
        self.readiness.is_some() && settle.has_passed(self.ready_since, now)
    }

    /// Whether it has been down, or up only for moments, for this long. A first spell of readiness is given its time.
    pub fn is_unsettled_for(&self, length: Duration, settle: Duration, now: Time) -> bool {
        let limit = if self.readiness.is_some() { settle.after(self.unsettled_since) } else { self.unsettled_since };
        !self.is_settled(settle, now) && length.has_passed(limit, now)
    }

    /// After a failover a sound replica needs a moment to follow the new primary.
    pub fn is_steady(&self, settle: Duration, now: Time) -> bool {
        self.readiness.is_some() && settle.has_passed(self.steady_since, now)
    }

    /// When it will have settled, and when an answer may be confirmed.
    pub fn next_looks(&self, settle: Duration) -> impl Iterator<Item = Time> {
        let confirmation = self.answer.as_ref().map(|last| CONFIRM_AFTER.after(last.received_at));
        [settle.after(self.steady_since)].into_iter().chain(confirmation)
    }

    pub fn answer(&self) -> Option<&LastAnswer> {
        self.answer.as_ref()
    }

    /// Whether the replica may have fallen behind again since it passed.
    pub fn has_old_yes(&self, now: Time) -> bool {
        let is_yes = |last: &&LastAnswer| last.is_confirmed && last.verdict == ProofAnswer::Yes;
        self.answer.as_ref().filter(is_yes).is_some_and(|last| YES_LASTS.has_passed(last.received_at, now))
    }

    /// A healing that could not be stored in time is tried again after the next yes, so its obstacle still stands.
    pub fn healing_awaits_new_yes(&self, now: Time) -> bool {
        self.routine.is_none() && self.has_old_yes(now)
    }

    /// The pause is a tenth of the time waited so far, and ends early for the question at the deadline.
    pub fn is_due(&self, probe: &Probe, deadline: Time, settle: Duration, now: Time) -> bool {
        let shortest = if probe.is_cheap() { 2 } else { 10 };
        let tenth = u32::try_from((now - self.steady_since).num_seconds() / 10).unwrap_or_default();
        let pause = Duration::seconds(tenth.max(shortest)).min(LONGEST_PAUSE);
        let is_last_call = self.answer.as_ref().is_some_and(|last| last.asked_at < deadline && deadline <= now);
        self.is_due_after(pause, settle, now) || (self.asking.is_none() && is_last_call)
    }

    pub fn is_due_after(&self, pause: Duration, settle: Duration, now: Time) -> bool {
        self.asking.is_none() && self.readiness.is_some() && self.due_at(pause, settle) <= now
    }

    pub fn due_at(&self, pause: Duration, settle: Duration) -> Time {
        let rested = |last: &LastAnswer| {
            if last.is_confirmed { pause } else { CONFIRM_AFTER.min(settle) }.after(last.received_at)
        };
        settle.after(self.steady_since).max(self.answer.as_ref().map(rested).unwrap_or_default())
    }

    pub fn is_being_asked(&self) -> bool {
        self.asking.is_some()
    }

    pub fn standing(&self, age: Duration, now: Time) -> Option<bool> {
        self.confirmed.filter(|(_, at)| !age.has_passed(*at, now)).map(|(passes, _)| passes)
    }

    pub fn standing_ends(&self, age: Duration, now: Time) -> Option<Time> {
        self.confirmed.map(|(_, at)| age.after(at)).filter(|end| *end > now)
    }

    /// Whether it has not answered from `since` on, and has had less than `patience` to do so.
    pub fn owes_answer(&self, since: Time, patience: Duration, now: Time) -> bool {
        self.answer.as_ref().is_none_or(|last| last.received_at < since)
            && !patience.has_passed(since.max(self.steady_since), now)
    }

    pub fn passed_at(&self) -> Option<Time> {
        self.passed_at
    }

    /// Whether it has said no, and nothing but no, from a first to a latest time that are this far apart.
    pub fn has_failed_for(&self, length: Duration) -> bool {
        self.failing_since.zip(self.confirmed).is_some_and(|(first, (_, latest))| length.has_passed(first, latest))
    }

    pub fn is_paused(&self, age: Duration, now: Time) -> bool {
        self.paused_at.is_some_and(|at| !age.has_passed(at, now))
    }

    pub fn asked(&mut self, call: &ProofCall) {
        self.asking = Some(call.asked_at);
    }

    /// An answer to a question from before a change is dropped.
    pub fn answered(&mut self, call: &ProofCall, answer: ProofAnswer, received_at: Time) {
        let Some(asked_at) = self.asking.take_if(|asked_at| *asked_at == call.asked_at) else { return };
        let (mut verdict, paused_at) = match answer {
            ProofAnswer::Paused(verdict) => (*verdict, Some(received_at)),
            silence if silence.passes().is_none() => (silence, self.paused_at),
            verdict => (verdict, None),
        };
        self.paused_at = paused_at;
        if verdict.passes() == Some(true) {
            self.cannot_lead = std::mem::replace(&mut verdict, ProofAnswer::Yes) == ProofAnswer::YesButCannotLead;
        }
        if self.routine.as_ref().is_some_and(|routine| !routine.judges) {
            verdict = ProofAnswer::Untaken("it was asked only about a pause".to_owned());
        }
        let earlier = self.answer.as_ref().map(|last| &last.verdict);
        let is_confirmed = verdict.passes().is_none() || verdict.passes() == earlier.and_then(ProofAnswer::passes);
        let is_hopeless = matches!((&verdict, earlier), (ProofAnswer::Never(_), Some(ProofAnswer::Never(_))));
        if is_confirmed && let Some(passes) = verdict.passes() {
            self.confirmed = Some((passes, received_at));
            self.passed_at = if passes { Some(received_at) } else { self.passed_at };
            self.failing_since = if passes { None } else { self.failing_since.or(Some(received_at)) };
        }
        self.answer = Some(LastAnswer { asked_at, verdict, is_confirmed, is_hopeless, received_at });
    }
}
