//! What kb-agent says.

use super::*;

#[test]
fn a_reply_is_reduced_to_codes() {
    for (body, outcome, cause) in [
        ("{}", Outcome::Succeeded, ""),
        (r#"{"output":"c2VjcmV0"}"#, Outcome::Succeeded, ""),
        (r#"{"error":"failed","message":"exit code: 1: failed"}"#, Outcome::Failed, "exit code 1"),
        (r#"{"error":"failed","message":"exit code: -1, stderr: secret: failed"}"#, Outcome::Failed, "exit code -1"),
        (r#"{"error":"failed","message":"exit code: secret"}"#, Outcome::Failed, "kb-agent answered failed"),
        (r#"{"error":"timedOut","message":"secret"}"#, Outcome::Unknown, "kb-agent answered timedOut"),
        (r#"{"error":"notDefined"}"#, Outcome::Refused, "kb-agent answered notDefined"),
        (r#"{"error":"secret"}"#, Outcome::Unknown, "kb-agent gave an error code that kbheal does not know"),
        ("", Outcome::Unknown, "the answer is not kb-agent's"),
        ("[]", Outcome::Unknown, "the answer is not kb-agent's"),
        ("<html>secret", Outcome::Unknown, "the answer is not kb-agent's"),
    ] {
        assert_eq!(Answer::from_reply(body.as_bytes()), Answer::new(outcome, cause), "{body}");
    }
}

#[test]
fn the_log_tells_how_the_operators_last_call_ended() {
    let line = |result| log_line("postProvision", result);
    let failure = line("exit code: 1, stderr: no\n: failed");
    let (runs, done, unknown) = (Phase::Running, Phase::Done, Phase::Unknown);
    for (log, phase) in [
        (Some(String::new()), runs),
        (Some(failure.clone()), runs),
        (Some(log_line("memberJoin", "") + &log_line("memberJoin", "timedOut")), runs),
        (Some(failure.clone() + &line("")), done),
        (Some(line("0 checks: failed\n") + &failure), done),
        (Some(failure.clone() + &line("timedOut")), unknown),
        (Some(line("some output: timedOut")), unknown),
        (Some(line("failed to get grpc method descriptor: refused")), unknown),
        (Some(line("runtime error: error chan closed unexpectedly")), unknown),
        (Some(failure[..failure.len() - 9].to_owned()), unknown),
        (None, unknown),
    ] {
        let mut bench = Bench { log: log.clone(), ..Bench::on(KubeBlocks::V1_0) };
        bench.pass("61s");
        assert_eq!((bench.verdict().0, bench.started.len()), (phase, usize::from(phase == runs)), "{log:?}");
    }
}
