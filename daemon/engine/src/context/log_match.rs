//! Completes a policy's match with `logMatches` or `logShows`.

use std::collections::BTreeMap;

use kbheal_model::{
    Crash, Pod, Text,
    effect::Query,
    time::{Duration, Time},
};
use kbheal_policy::{LogSign, LogTest, recipe::Messages};

use super::LogEvidence;

/// After a read that failed, and for a container that still runs.
const READ_AGAIN_AFTER: Duration = Duration::minutes(1);

/// The latest reading for each container.
#[derive(Debug, Default)]
pub(crate) struct Logs(BTreeMap<Text, LastRead>);

#[derive(Debug)]
struct LastRead {
    pod_uid: String,
    run: i64,
    still_ran: bool,
    at: Time,
    /// Or why the log could not be read.
    verdicts: Result<Verdicts, String>,
}

#[derive(Debug)]
struct Verdicts {
    matched: Vec<String>,
    damage: bool,
    look_alike: bool,
}

impl Logs {
    /// Keeps only what the log matched, never the log.
    pub fn note<'a>(
        &mut self,
        tests: impl Iterator<Item = &'a LogTest>,
        messages: Option<&Messages>,
        pod_uid: &str,
        crash: &Crash,
        log: Result<String, String>,
        now: Time,
    ) {
        let verdicts = log.map(|log| {
            let matched = tests.filter(|test| matches!(test, LogTest::Matches(pattern) if pattern.is_match(&log)));
            Verdicts {
                matched: matched.map(LogTest::to_string).collect(),
                damage: messages.is_some_and(|messages| messages.show_damage(&log)),
                look_alike: messages.is_some_and(|messages| messages.show_look_alike(&log)),
            }
        });
        let read =
            LastRead { pod_uid: pod_uid.to_owned(), run: crash.run, still_ran: crash.still_runs, at: now, verdicts };
        self.0.insert(crash.container.clone(), read);
    }

    /// `has_messages` says whether the engine's recipe has any for `logShows` to look for.
    pub fn evidence(&self, test: &LogTest, has_messages: bool, pod: &Pod, now: Time) -> LogEvidence {
        let (mut read, mut unread) = (Vec::new(), Vec::new());
        // A full disk stops replication, and may leave the pod Ready.
        let serving =
            (pod.ready && pod.crashes.is_empty() && *test == LogTest::Shows(LogSign::NoLookAlike)).then(|| Crash {
                container: pod.first_container.clone(),
                run: pod.restarts,
                previous: false,
                still_runs: true,
            });
        for crash in pod.crashes.iter().chain(&serving).filter(|_| has_messages || matches!(test, LogTest::Matches(_)))
        {
            let is_of_this_run = |last: &&LastRead| {
                let is_final = !crash.still_runs && last.verdicts.is_ok();
                (last.pod_uid == pod.uid && last.run == crash.run && last.still_ran == crash.still_runs)
                    && (is_final || !READ_AGAIN_AFTER.has_passed(last.at, now))
            };
            match self.0.get(&crash.container).filter(is_of_this_run).map(|last| &last.verdicts) {
                Some(Ok(verdicts)) => read.push(verdicts),
                Some(Err(cause)) => unread.push((crash, Some(cause.as_str()))),
                None => unread.push((crash, None)),
            }
        }
        let doubt = unread.into_iter().min_by_key(|(_, failure)| failure.is_some());
        let is_met = match test {
            LogTest::Matches(pattern) if read.iter().any(|it| it.matched.iter().any(|it| it == pattern.as_str())) => {
                return LogEvidence::Match;
            }
            LogTest::Matches(_) => false,
            LogTest::Shows(_) if read.iter().any(|it| it.look_alike) => return LogEvidence::NoMatch,
            LogTest::Shows(LogSign::Damage) => read.iter().any(|it| it.damage),
            LogTest::Shows(LogSign::NoLookAlike) if doubt.is_some_and(|(_, failure)| failure.is_some()) => {
                return LogEvidence::Match;
            }
            LogTest::Shows(LogSign::NoLookAlike) => true,
        };
        let Some((crash, failure)) = doubt else {
            return if is_met { LogEvidence::Match } else { LogEvidence::NoMatch };
        };
        let why = format!(
            "{} needs the log of container {}: {}. It takes a live cluster, a reachable kubelet and the right to get pods/log.",
            if matches!(test, LogTest::Matches(_)) { "logMatches" } else { "logShows" },
            crash.container,
            failure.unwrap_or("it has not been read"),
        );
        let query = || Query::CrashLog { pod: pod.key.clone(), pod_uid: pod.uid.clone(), crash: crash.clone() };
        LogEvidence::Unread { why, query: failure.is_none().then(query) }
    }
}
