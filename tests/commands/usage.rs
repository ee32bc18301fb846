//! Command lines that are refused before anything runs.

use crate::support::*;

#[test]
fn usage_errors_exit_with_2() {
    for args in [
        &["heal"][..],
        &["plan", "--policies", "policies", "--now", "noon"],
        &["plan", "--policies", "policies", "-o", "csv"],
        &["run", "--policies", "policies", "-n", ""],
        &["run", "--policies", "policies", "--audit-log-max-size", "100"],
        &["rebuild", "db-1", "-n", "a", "-n", "b"],
        &["approve"],
        &["approve", "db-1.1", "--override", "InstanceHealthy"],
        &["approve", "db-1.1", "--override", "Everything"],
        &["rebuild", "db-1", "--from", "Thin air"],
        &["run", "--policies", "policies", "--incident-retention", "1h"],
    ] {
        assert_eq!(kbheal(args).code, Some(2), "{args:?}");
    }
}
