use kbheal_testbed::{Object, repository_text};
use serde_json::{Value, json};

use crate::{fleet::Fleet, support::*};

#[test]
fn the_manual_shows_what_explain_prints_for_the_example() {
    let printed =
        Fleet::node_deleted().run(&["explain", "shop-mysql-1", "--policies", "examples/gold-tier.yaml"]).stdout;
    assert!(printed.contains("shop-monday-noon (10h old): passed over, as its type is \"Incremental\""), "{printed}");
    assert!(repository_text("docs/tasks/rehearse.md").contains(&printed), "{printed}");
}

#[test]
fn each_policy_is_heard_in_deciding_order_with_each_clause() {
    let policies = [
        policy("elsewhere", "priority: 9\nmatch: {namespaces: [staging]}\nwhen: node.gone"),
        policy("first", "priority: 5\nmode: Approve\nwhen: pod.ready || (node.gone && volume.local)"),
        policy("second", "when: node.gone || cluster.labels.team == 'a'"),
    ];
    let folder = Folder::with(&[("p.yaml", policies.join("---\n").as_bytes())]);
    let found =
        Fleet::node_deleted().run(&["explain", "prod/shop-mysql-1", "--policies", folder.path(), "-o", "json"]).json();

    let heard: Value = found.items("/policies").iter().map(|one| json!([one["name"], one["standing"]])).collect();
    assert_eq!(heard, json!([["elsewhere", "DoesNotMatch"], ["first", "Decides"], ["second", "Outranked"]]));
    assert_eq!(found["policies"][0]["match"][0]["value"], false);
    let values = |policy: usize| -> Value {
        found["policies"][policy].items("/clauses").iter().map(|it| it["value"].clone()).collect()
    };
    assert_eq!([values(1), values(2)], [json!([false, true, true, true]), json!([true, null])]);
    assert!(found.text("/policies/2/clauses/1/error").contains("team"));
    assert!(found.text("/decision/holds/0/message").contains("kbheal approve -n prod shop-mysql-1.1"));
    let chosen: Value = found.items("/decision/backups").iter().map(|it| json!([it["name"], it["chosen"]])).collect();
    assert_eq!(chosen, json!([["shop-monday-noon", false], ["shop-monday", true], ["shop-sunday", false]]));
}

#[test]
fn the_timer_is_the_one_in_the_incident() {
    let mut fleet = Fleet::node_deleted();
    let args = ["explain", "shop-mysql-1", "--policies", "policies/node-gone.yaml"];
    assert!(fleet.run(&args).stdout.contains("for    5m     no daemon is counting it"));

    let hash = kbheal(&["validate", "policies/node-gone.yaml", "-o", "json"]).json()["policies"][0]["hash"].take();
    fleet.items().push(json!({
        "apiVersion": "kbheal.io/v1alpha1", "kind": "Incident", "metadata": {"name": "shop-mysql-1.1", "namespace": "prod"},
        "spec": {"cluster": "shop", "clusterUID": "shop-uid", "component": "mysql", "instance": "shop-mysql-1"},
        "status": {"phase": "Waiting", "timers": [{"policyHash": hash, "since": "2026-03-02T21:58:00Z"}]},
    }));
    assert!(fleet.run(&args).stdout.contains("for    5m     ends in 3m, at 2026-03-02T22:03:00Z"));
}

#[test]
fn a_healthy_instance_is_explained_by_what_the_loss_of_its_node_would_bring() {
    let printed = Fleet::healthy().run(&["explain", "blog-mysql-0", "--policies", "policies"]).stdout;
    for part in ["staging/blog-mysql-0 is healthy", "If node-3 died now: held (last-copy, Approve)", "has no backup"] {
        assert!(printed.contains(part), "{part:?} is not in {printed}");
    }
    let unknown = Fleet::healthy().run(&["explain", "blog-mysql-0", "-n", "prod", "--policies", "policies"]);
    assert!(unknown.code == Some(1) && unknown.stderr.contains("no KubeBlocks instance blog-mysql-0"), "{unknown:?}");
}

#[test]
fn a_signal_that_only_the_daemon_has_is_called_unknown() {
    let printed =
        Fleet::healthy().run(&["explain", "shop-mysql-1", "--policies", "policies/replica-stale.yaml"]).stdout;
    assert!(
        printed.contains("pod.passesProof is unknown. Only a daemon can have it") && !printed.contains("No such key"),
        "{printed}"
    );
}
