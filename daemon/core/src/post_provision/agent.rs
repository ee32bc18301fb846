//! What kb-agent says, reduced to codes. Its messages quote the action's output, which can hold passwords.

use serde::Deserialize;

use super::Outcome;

const CODES: [(&str, Outcome); 10] = [
    ("failed", Outcome::Failed),
    ("preconditionFailed", Outcome::Failed),
    ("busy", Outcome::Failed),
    ("notDefined", Outcome::Refused),
    ("notImplemented", Outcome::Refused),
    ("badRequest", Outcome::Refused),
    // The sidecar kills only the top process of a script that has timed out.
    ("timedOut", Outcome::Unknown),
    ("inProgress", Outcome::Unknown),
    ("internalError", Outcome::Unknown),
    ("unknown", Outcome::Unknown),
];

/// How the errors begin that kb-agent logs without a code, which would otherwise pass for output.
const UNCODED_ERRORS: [&str; 4] = ["failed to ", "runtime error: ", "stderr: ", "template: "];

#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    pub outcome: Outcome,
    pub cause: String,
}

impl Answer {
    pub fn new(outcome: Outcome, cause: impl Into<String>) -> Self {
        Self { outcome, cause: cause.into() }
    }

    /// From the body of an HTTP 200, which kb-agent sends for a failure too.
    pub fn from_reply(body: &[u8]) -> Self {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Reply {
            error: String,
            message: String,
        }
        let reply = serde_json::from_slice::<Reply>(body).ok().filter(|_| body.trim_ascii_start().starts_with(b"{"));
        let Some(Reply { error, message }) = reply else {
            return Self::new(Outcome::Unknown, "the answer is not kb-agent's");
        };
        if error.is_empty() {
            return Self::new(Outcome::Succeeded, "");
        }
        let Some((code, outcome)) = CODES.into_iter().find(|(code, _)| *code == error) else {
            return Self::new(Outcome::Unknown, "kb-agent gave an error code that kbheal does not know");
        };
        let exit_code =
            message.strip_prefix("exit code: ").and_then(|rest| rest.split([',', ':']).next()?.parse::<i16>().ok());
        match exit_code {
            Some(exit_code) => Self::new(outcome, format!("exit code {exit_code}")),
            None => Self::new(outcome, format!("kb-agent answered {code}")),
        }
    }
}

/// How the operator's latest calls to one pod ended, from the least to the most telling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum OperatorsCalls {
    NoneSucceeded,
    Unknown,
    Succeeded,
}

impl OperatorsCalls {
    pub fn read(log: Option<&str>) -> Self {
        let Some(log) = log else { return Self::Unknown };
        log.lines()
            .filter(|line| line.contains("Action Executed"))
            .map(Self::of_line)
            .max()
            .unwrap_or(Self::NoneSucceeded)
    }

    /// The result is the action's output, or an error that ends in its code.
    fn of_line(line: &str) -> Self {
        #[derive(Deserialize)]
        struct Fields {
            action: String,
            result: String,
        }
        let fields = line.find('{').and_then(|start| serde_json::from_str::<Fields>(&line[start..]).ok());
        let Some(Fields { action, result }) = fields else {
            return if line.contains("postProvision") { Self::Unknown } else { Self::NoneSucceeded };
        };
        let ending = result.rsplit(": ").next().unwrap_or_default();
        match CODES.into_iter().find(|(code, _)| *code == ending) {
            _ if action != "postProvision" => Self::NoneSucceeded,
            Some((_, Outcome::Unknown)) => Self::Unknown,
            Some(_) => Self::NoneSucceeded,
            None if UNCODED_ERRORS.iter().any(|start| result.starts_with(start)) => Self::Unknown,
            None => Self::Succeeded,
        }
    }
}
