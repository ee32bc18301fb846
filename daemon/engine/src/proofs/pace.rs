//! How often a replica that has not been rebuilt is asked for its proof.

use kbheal_model::time::{Duration, Time};
use kbheal_policy::recipe::Probe;

pub(super) const AT_REST: Duration = Duration::minutes(1);
/// While something turns on the answer.
pub(super) const WATCHED: Duration = Duration::seconds(5);
/// With the time that a costly proof takes, this keeps a replica within the normal lag.
const SAMPLED: Duration = Duration::seconds(90);
/// The next answer has to come while the last one is still good, or a policy's timer would start again.
const LONGEST_COSTLY: Duration = Duration::minutes(4);

/// How an instance is asked, and how often.
#[derive(Clone, Debug)]
pub(super) struct Routine {
    pub probe: Probe,
    pub pace: Pace,
    /// Otherwise it is asked only whether the engine is paused.
    pub judges: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Pace {
    AtRest,
    Watched,
    /// Its primary has wanted to switch over since then.
    Candidate(Time),
    /// A costly proof that the account has waited for since then.
    Owed(Time),
    /// A costly proof, while it is its component's turn.
    Sampled,
}

impl Routine {
    pub fn is_at_rest(&self) -> bool {
        matches!(self.pace, Pace::AtRest) && self.judges
    }

    /// Such a proof comes and goes, so no policy may rest on it.
    pub fn is_only_for_the_account(&self) -> bool {
        matches!(self.pace, Pace::Owed(_) | Pace::Sampled)
    }

    /// Between an answer and the next question.
    pub fn pause(&self, now: Time) -> Duration {
        match self.pace {
            Pace::AtRest => AT_REST,
            Pace::Watched => WATCHED,
            Pace::Sampled => SAMPLED,
            Pace::Candidate(since) | Pace::Owed(since) => {
                let longest = if self.probe.is_cheap() { AT_REST } else { LONGEST_COSTLY };
                Duration::seconds(Duration::between(since, now).as_seconds() / 10).clamp(WATCHED, longest)
            }
        }
    }
}
