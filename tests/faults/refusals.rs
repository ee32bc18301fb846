//! An API server that will not take the request.

use kbheal_testbed::*;

use crate::support::*;

#[tokio::test]
async fn a_refused_request_fails_the_attempt_with_the_cause() {
    let bed = Bed::start().await;
    let kbheal = shop(&bed).await;
    let daemon = kbheal.run(&[&POLICIES.replace("backoff: 1s", "backoff: 1h")]).await;
    let rights = std::fs::read_to_string(repository_file("deploy/rbac.yaml")).unwrap();

    bed.apply_yaml(&rights.replace("verbs: [create, patch, delete]", "verbs: [patch, delete]")).await;
    corrupt(&bed, "shop-db-1").await;

    let failure = daemon.wait_for_record("shop-db-1", "RebuildFailed").await;
    assert!(failure.text("/message").contains(r#"cannot create resource "opsrequests""#), "{failure}");
    kbheal.wait_for_hold("shop-db-1.1", "Backoff").await;
    let mut tries = bed.requests_by(&Kbheal::user());
    tries.retain(|request| request.verb == "create" && request.resource == "opsrequests");
    assert_eq!(tries.len(), 1);

    bed.apply_yaml(&rights).await;
    kbheal.set_policies(&[POLICIES]);
    assert_healed_once(&bed, "shop-db-1.1").await;
    assert_audit_is_whole(&bed, &daemon).await;
}
