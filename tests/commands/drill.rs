use kbheal_testbed::{Object, repository_text};
use serde_json::{Value, json};

use crate::{fleet::Fleet, support::*};

/// For each instance: the lost node, the outcome and the holds.
fn outcomes(fleet: &Fleet, args: &[&str]) -> Value {
    let found = fleet.run(&[&["drill", "-o", "json"], args].concat()).json();
    let all = found.items("/decisions").iter().chain(found.items("/unmatched"));
    all.map(|one| (one.text("/instance"), json!([one["lostNode"], one["outcome"], hold_reasons(one)]))).collect()
}

const STOCK: [&str; 2] = ["--policies", "policies"];

#[test]
fn the_readme_shows_what_drill_prints_for_the_example() {
    let command =
        "drill --policies policies --from examples/healthy.yaml \\\n    --now 2026-03-02T22:00:00Z -n prod --summary";
    let outcome = kbheal(&command.split_whitespace().filter(|word| *word != "\\").collect::<Vec<_>>());
    assert_eq!(outcome.code, Some(0));
    let head: String = outcome.stdout.split_inclusive('\n').take(4).collect();
    let shown = format!("$ kbheal {command} | head -4\n{head}```");
    assert!(repository_text("README.md").contains(&shown), "{shown}");
    assert!(shown.lines().all(|line| line.len() <= 80), "it must fit a terminal: {shown}");
}

#[test]
fn a_node_that_only_stops_answering_needs_a_person_or_a_fence() {
    let unreachable = |more: &[&str]| outcomes(&Fleet::healthy(), &[&STOCK, more, &["--unreachable"]].concat());
    assert_eq!(unreachable(&[])["shop-mysql-1"], json!(["node-2", "Delayed", ["AwaitingApproval"]]));

    let fenced = unreachable(&["examples/node-fencing.yaml"]);
    assert_eq!(fenced["shop-mysql-1"], json!(["node-2", "Healed", []]));
    assert_eq!(fenced["shop-mysql-2"], json!(["node-3", "Delayed", ["AwaitingApproval", "Fencing", "RiskyFence"]]));
}

#[test]
fn each_node_is_lost_in_turn_and_a_lost_primary_fails_over() {
    assert_eq!(
        outcomes(&Fleet::healthy(), &STOCK),
        json!({
            "shop-mysql-0": ["node-1", "Healed", []],
            "shop-mysql-1": ["node-2", "Healed", []],
            "shop-mysql-2": ["node-3", "Healed", []],
            "blog-mysql-0": ["node-3", "Held", ["NoUsableBackup", "AwaitingApproval"]],
        })
    );
}

#[test]
fn a_drill_foretells_the_plan_after_the_real_loss() {
    let mut foretold =
        Fleet::healthy().run(&["drill", "--policies", "policies", "--node", "node-2", "-o", "json"]).json();
    let after = Fleet::node_deleted().run(&["plan", "--policies", "policies", "-o", "json"]).json();
    let decision = foretold["decisions"][0].as_object_mut().unwrap();
    assert_eq!(
        [decision.remove("lostNode"), decision.remove("outcome")],
        [Some(json!("node-2")), Some(json!("Healed"))]
    );
    assert_eq!(foretold["decisions"], after["decisions"]);
    assert_eq!(
        after["decisions"][0]["backup"],
        json!({"name": "shop-monday", "taken": "2026-03-02T02:00:00Z", "ageSeconds": 72_000})
    );
}

#[test]
fn a_zone_or_several_nodes_are_lost_at_once() {
    let both =
        json!({"shop-mysql-0": ["node-1", "Held", ["MassOutage"]], "shop-mysql-1": ["node-2", "Held", ["MassOutage"]]});
    assert_eq!(outcomes(&Fleet::healthy(), &[&STOCK[..], &["--zone", "east"]].concat()), both);
    assert_eq!(outcomes(&Fleet::healthy(), &[&STOCK[..], &["--node", "node-1", "--node", "node-2"]].concat()), both);
}

#[test]
fn the_lost_node_is_never_the_target() {
    let mut fleet = Fleet::healthy();
    for node in ["node-1", "node-3", "node-4"] {
        fleet.object("Node", node)["spec"] = json!({"unschedulable": true});
    }
    assert_eq!(outcomes(&fleet, &STOCK)["shop-mysql-1"], json!(["node-2", "Held", ["NoTargetNode"]]));
}

#[test]
fn a_zonal_disk_moves_with_its_pod_unless_its_zone_is_lost() {
    let mut fleet = Fleet::healthy();
    let in_east =
        json!([{"matchExpressions": [{"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["east"]}]}]);
    fleet.object("PersistentVolume", "disk-1")["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"] = in_east;
    assert_eq!(outcomes(&fleet, &STOCK)["shop-mysql-1"], json!(["node-2", "Rescheduled", []]));
    let zone = outcomes(&fleet, &[&STOCK[..], &["--zone", "east"]].concat());
    assert_eq!(zone["shop-mysql-1"], json!(["node-2", "Uncovered", []]));
}

#[test]
fn an_action_that_has_never_succeeded_keeps_the_operator_from_noticing() {
    let mut fleet = Fleet::healthy();
    let action = json!({"postProvision": {"exec": {"command": ["true"]}}});
    fleet.object("ComponentDefinition", "mysql-8.0")["spec"]["lifecycleActions"] = action;
    assert_eq!(outcomes(&fleet, &STOCK)["shop-mysql-1"], json!(["node-2", "Held", ["WaitingForOperator"]]));
    fleet.object("Component", "shop-mysql")["metadata"]["annotations"] =
        json!({"kubeblocks.io/post-provision-done": "yes"});
    assert_eq!(outcomes(&fleet, &STOCK)["shop-mysql-1"][1], "Healed");
}

#[test]
fn the_gate_fails_for_whatever_would_not_come_back() {
    let gone = "when: node.gone";
    for (lines, outcome, code) in [
        (format!("mode: Enforce\n{gone}"), "Healed", 0),
        (format!("mode: Approve\n{gone}"), "Delayed", 0),
        (format!("mode: Enforce\n{gone}\nwindows: [{{cron: '0 3 * * *', duration: 1h}}]"), "Delayed", 0),
        (format!("mode: Observe\n{gone}"), "Observed", 1),
        ("mode: Enforce\nwhen: node.gone && cluster.labels.team == 'a'".to_owned(), "Held", 1),
        ("mode: Enforce\nwhen: pod.crashLooping".to_owned(), "Uncovered", 1),
    ] {
        let folder = Folder::with(&[("p.yaml", policy("p", &lines).as_bytes())]);
        let args = ["--policies", folder.path(), "-n", "prod"];
        assert_eq!(outcomes(&Fleet::healthy(), &args)["shop-mysql-1"][1], outcome, "{lines}");
        let gate = Fleet::healthy().run(&[&["drill", "--fail-on-unhealable"], &args[..]].concat());
        assert_eq!(
            (gate.code, gate.stderr.contains("3 instances would not come back")),
            (Some(code), code == 1),
            "{lines}"
        );
    }
}

#[test]
fn the_example_repository_passes_its_own_gate() {
    let policies = "examples/policy-repo/policies";
    let drill =
        ["drill", "--policies", policies, "--from", "examples/policy-repo/snapshot.yaml", "--fail-on-unhealable"];
    let outcome = kbheal(&drill);
    assert!(outcome.code == Some(0) && outcome.stdout.contains("healed"), "{outcome:?}");
}

#[test]
fn a_policy_that_loads_with_a_warning_says_so() {
    let folder = Folder::with(&[("p.yaml", policy("p", "when: node.gone && cluster.labels.team == 'a'").as_bytes())]);
    let outcome = Fleet::healthy().run(&["plan", "--policies", folder.path()]);
    assert!(outcome.code == Some(0) && outcome.stderr.starts_with("warning: "), "{outcome:?}");
}

#[test]
fn a_gate_that_looks_at_nothing_fails() {
    for (args, cause) in [
        (["--node", "node-9"], "there is no node node-9"),
        (["--zone", "north"], "no node is in zone north"),
        (["-n", "prdo"], "found no instance"),
    ] {
        let outcome = Fleet::healthy().run(&[&["drill", "--fail-on-unhealable"], &STOCK[..], &args].concat());
        assert!(outcome.code == Some(1) && outcome.stderr.contains(cause), "{outcome:?}");
    }
    let mut fleet = Fleet::healthy();
    fleet.object("InstanceSet", "blog-mysql")["spec"]["replicas"] = json!("one");
    let outcome = fleet.run(&["drill", "--fail-on-unhealable", "--policies", "policies"]);
    assert!(outcome.code == Some(1) && outcome.stderr.contains("may have missed instances"), "{outcome:?}");
}

#[test]
fn a_move_is_promised_only_for_storage_that_is_known_to_outlive_its_node() {
    let vouching = "apiVersion: kbheal.io/v1alpha1\nkind: HealingLimits\nmetadata: {name: l}\nspec: {networkDrivers: [san.example.org]}";
    let folder = Folder::with(&[
        ("p.yaml", policy("p", "mode: Enforce\nwhen: node.gone && volume.local").as_bytes()),
        ("l.yaml", vouching.as_bytes()),
    ]);
    for (source, driver, outcome) in [
        ("hostPath", "", "UnknownStorage"),
        ("csi", "new.example.org", "UnknownStorage"),
        ("csi", "san.example.org", "Rescheduled"),
        ("nfs", "", "Rescheduled"),
    ] {
        let mut fleet = Fleet::healthy();
        let spec = fleet.object("PersistentVolume", "disk-1")["spec"].as_object_mut().unwrap();
        spec.retain(|field, _| !["nodeAffinity", "local", "hostPath"].contains(&field.as_str()));
        spec.insert(source.into(), json!({"driver": driver}));
        let args = ["--policies", folder.path(), "--node", "node-2"];
        assert_eq!(outcomes(&fleet, &args)["shop-mysql-1"][1], outcome, "{source} {driver}");
        let gate = fleet.run(&[&["drill", "--fail-on-unhealable"], &args[..]].concat());
        assert_eq!(gate.code, Some((outcome == "UnknownStorage").into()), "{gate:?}");
    }
}

#[test]
fn a_summary_gives_each_remedy_once_and_problems_leaves_out_what_is_fine() {
    let folder = Folder::with(&[("p.yaml", policy("p", "mode: Approve\nwhen: node.gone && volume.local").as_bytes())]);
    let drill = |args: &[&str]| Fleet::healthy().run(&[&["drill"], args].concat()).stdout;
    let [long, short] = [&[][..], &["--summary"]].map(|flag| drill(&[&["--policies", folder.path()], flag].concat()));
    assert_eq!([&long, &short].map(|text| text.matches("kbheal approve -n prod").count()), [3, 1], "{short}");
    assert!(short.contains("prod/shop-mysql (3)"), "{short}");
    let problems = drill(&[&STOCK[..], &["--problems"]].concat());
    assert!(
        problems.contains("blog-mysql-0: held") && !problems.contains("shop-mysql") && problems.contains("3 healed"),
        "{problems}"
    );
}

fn waiver(fields: &str) -> String {
    format!(
        "apiVersion: kbheal.io/v1alpha1\nkind: DrillWaiver\nmetadata: {{name: blog}}\nspec:\n  {}\n",
        fields.replace('\n', "\n  ")
    )
}

#[test]
fn a_waiver_lets_the_gate_pass_only_for_what_it_names_and_until_it_expires() {
    for (fields, code, said) in [
        ("cluster: bl*", 0, "The waiver for */bl* excuses 1 instance: It is rebuilt from git."),
        ("cluster: blog\nuntil: 2026-03-02", 0, "excuses 1 instance"),
        ("cluster: blog\nuntil: 2026-03-01", 1, "has expired, and no longer excuses 1 instance"),
        ("cluster: blog\ncomponent: redis", 1, "*/blog (redis) excuses nothing, and can be removed"),
    ] {
        let text = waiver(&format!("namespace: '*'\nreason: It is rebuilt from git.\n{fields}"));
        let folder = Folder::with(&[("waivers.yaml", text.as_bytes())]);
        for place in [&["--waivers", folder.path()][..], &[folder.path()]] {
            let outcome = Fleet::healthy().run(&[&["drill", "--fail-on-unhealable"][..], &STOCK, place].concat());
            assert!(outcome.code == Some(code) && outcome.stdout.contains(said), "{fields}: {outcome:?}");
        }
    }
}

#[test]
fn a_waiver_needs_a_reason_and_a_real_day() {
    for (fields, complaint) in [
        ("reason: ' '", "waivers.yaml:7:3: a waiver needs a reason"),
        ("until: 2026-03-02", "`reason`"),
        ("reason: x\nuntil: 2026-02-30", "waivers.yaml:8:3: this is no day"),
    ] {
        let folder =
            Folder::with(&[("waivers.yaml", waiver(&format!("namespace: a\ncluster: b\n{fields}")).as_bytes())]);
        let outcome = Fleet::healthy().run(&["drill", "--policies", "policies", "--waivers", folder.path()]);
        assert!(
            outcome.code == Some(1) && outcome.stdout.is_empty() && outcome.stderr.contains(complaint),
            "{outcome:?}"
        );
    }
}

#[test]
fn the_estimate_is_of_the_namespace_that_is_asked_about_and_fits_a_terminal() {
    let drill = |more: &[&str]| Fleet::healthy().run(&[&["drill"][..], &STOCK, more].concat()).stdout;
    assert!(!drill(&["-n", "elsewhere"]).contains("would be back"));
    let whole = drill(&[]);
    let estimate = Vec::from_iter(whole.lines().skip_while(|line| !line.contains("would be back")));
    assert!(estimate.len() > 2 && estimate.iter().all(|line| line.len() <= 80), "{whole}");
}
