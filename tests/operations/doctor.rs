use kbheal_testbed::*;
use serde_json::{Value, json};

use crate::KBHEAL;

const RECIPE: &str = "
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: notedb}
spec: {componentDefs: [notedb], from: [{source: LatestFullBackup}], proof: {cel: pod.role == 'secondary'}}";

/// The checks that are not ok, as `status check: message`. Each must have a fix.
async fn complaints(kbheal: &Kbheal<'_>, args: &[&str]) -> Vec<String> {
    let outcome = kbheal.command(&[&["doctor", "--lease-namespace", "kbheal", "-o", "json"], args].concat()).await;
    let report: Value = serde_json::from_str(&outcome.stdout).expect("JSON");
    let found: Vec<&Value> = report.items("/checks").iter().filter(|check| check["status"] != "ok").collect();
    assert_eq!(outcome.code, Some(found.iter().any(|check| check["status"] == "failed").into()));
    assert!(found.iter().all(|check| !check.text("/fix").is_empty() || check["check"] == "cluster"), "{report}");
    found.iter().map(|it| format!("{} {}: {}", it.text("/status"), it.text("/check"), it.text("/message"))).collect()
}

#[track_caller]
fn assert_starts(found: &[String], starts: &[&str]) {
    assert!(
        found.len() == starts.len() && found.iter().zip(starts).all(|(one, start)| one.starts_with(start)),
        "{found:#?}"
    );
}

#[tokio::test]
async fn doctor_leads_from_nothing_to_a_sound_installation() {
    let bed = Bed::start().await;
    let kbheal = Kbheal::uninstalled(&bed, KBHEAL);
    bed.create_cluster(ClusterSpec::new("shop")).await;
    let (policies, user) = (kbheal.policy_dir().display().to_string(), Kbheal::user());
    let as_daemon = ["--policies", &policies, "--as", &user];
    kbheal.set_policies(&[&stock_policy("node-gone").replace("node.gone", "node.gnoe")]);
    let unproven = "warning proof: a rebuild of default/shop-db would be unproven: no recipe declares a proof";

    let found = complaints(&kbheal, &["--policies", &policies]).await;
    let backup = "warning backup: default/shop-db has no usable backup";
    assert_starts(
        &found,
        &["failed policies", "failed crds", "warning user", "warning daemon", "warning names", backup, unproven],
    );

    kbheal.set_policies(&[&stock_policy("node-gone").replace("  when:", "  match: {namespaces: [prod]}\n  when:")]);
    let found = complaints(&kbheal, &as_daemon).await;
    assert!(found.contains(&"failed permission: cannot get, list, watch nodes".to_owned()), "{found:#?}");

    Kbheal::install(&bed, KBHEAL).await;
    let coverage = "warning coverage: default/shop-db has no policy";
    let vouched = async || Some(complaints(&kbheal, &as_daemon).await).filter(|it| !it.concat().contains(" names:"));
    let found = eventually("the admission policy is in force", secs(60), vouched).await;
    assert_starts(&found, &["warning daemon", backup, coverage, unproven]);

    bed.backup("shop", "nightly", PHYSICAL).await;
    let daemon = kbheal.run(&[&stock_policy("node-gone"), RECIPE]).await;
    daemon.expect_metrics(&["kbheal_leader 1"]).await;
    assert_starts(&complaints(&kbheal, &as_daemon).await, &[]);

    let mut crd = bed.get(Kind::CustomResourceDefinition, "incidents.kbheal.io").await;
    let status = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"];
    // The API server would refuse this value only in the middle of a rebuild.
    let holds = status["properties"]["holds"]["items"]["properties"]["reason"]["enum"].as_array_mut().unwrap();
    holds.retain(|reason| reason != "ProofFailed");
    bed.patch(Kind::CustomResourceDefinition, "incidents.kbheal.io", json!({"spec": crd["spec"]})).await;
    let published = async || Some(complaints(&kbheal, &as_daemon[..2]).await).filter(|found| found.len() > 1);
    let found = eventually("the changed CRD is published", secs(60), published).await;
    assert_starts(&found, &["failed crds: older than this kbheal", "warning user"]);
    let refused = kbheal.replica("late").spawn().outcome().await;
    assert!(refused.code == Some(1) && refused.stderr.contains("older than this kbheal"), "{refused:?}");

    // kubectl finds a plugin by its name on PATH.
    std::os::unix::fs::symlink(KBHEAL, bed.dir().join("kubectl-heal")).unwrap();
    assert!(bed.kubectl(&["heal", "--help"]).await.contains("Usage: kubectl heal "));
    assert!(bed.kubectl(&["heal", "drill", "--policies", &policies]).await.contains("3 healed"));
}
