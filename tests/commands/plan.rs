use kbheal_testbed::repository_text;
use serde_json::{Value, json};

use crate::support::*;

const FROM_STDIN: [&str; 7] = ["plan", "--policies", "policies", "--now", "2026-03-02T22:00:00Z", "--from", "-"];

#[test]
fn the_example_is_rebuilt_from_its_backup() {
    let command = "plan --policies policies --from examples/node-deleted.yaml --now 2026-03-02T22:00:00Z";
    assert_eq!(
        kbheal(&command.split(' ').collect::<Vec<_>>()).stdout,
        "prod/shop-mysql-1: rebuild from backup shop-monday on node node-4 (node-gone, Enforce)\n\
         The replica would be back in about 7m.\n\
         That rests on:\n  for 1, full volumes at an assumed 100 MiB/s, and 2m more\n  \
         one swap at a time, and 10 causes in an hour\n"
    );
}

#[test]
fn json_has_the_whole_request_or_the_holds() {
    let plan = |now| {
        let args =
            ["plan", "--policies", "examples/gold-tier.yaml", "--from", "examples/node-deleted.yaml", "-o", "json"];
        kbheal(&[&args[..], &["--now", now]].concat()).json()["decisions"][0].take()
    };
    let monday_night = plan("2026-03-02T22:00:00Z");
    let summary = ["namespace", "cluster", "component", "instance", "policy", "mode", "verdict"]
        .map(|field| &monday_night[field]);
    assert_eq!(json!(summary), json!(["prod", "shop", "mysql", "shop-mysql-1", "gold-tier", "Enforce", "Rebuild"]));
    assert_eq!(
        monday_night["opsRequest"]["spec"]["rebuildFrom"],
        json!([{
            "componentName": "mysql",
            "inPlace": true,
            "backupName": "shop-monday",
            "instances": [{"name": "shop-mysql-1", "targetNodeName": "node-4"}],
            "restoreEnv": [{"name": "BACKUP_FOR_STANDBY", "value": "true"}],
        }])
    );

    let a_noon_weeks_later = plan("2026-03-23T12:00:00Z");
    assert_eq!(a_noon_weeks_later["verdict"], "Hold");
    assert_eq!(hold_reasons(&a_noon_weeks_later), ["NoUsableBackup", "OutsideWindow"]);
    assert_eq!(a_noon_weeks_later.get("opsRequest"), None);
}

#[test]
fn a_snapshot_may_be_a_list_or_a_stream_in_json_or_yaml() {
    let list = example();
    let items: Vec<String> = list["items"].as_array().unwrap().iter().map(Value::to_string).collect();
    let expected = kbheal_with_input(&FROM_STDIN, repository_text("examples/node-deleted.yaml").as_bytes()).stdout;
    assert!(expected.contains("rebuild from"));
    let utf16 = format!("\u{feff}{list:#}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let yaml_stream = format!("---\n{}", items.join("\n---\n"));
    for form in [list.to_string().into_bytes(), items.join("\n").into_bytes(), yaml_stream.into_bytes(), utf16] {
        assert_eq!(kbheal_with_input(&FROM_STDIN, &form).stdout, expected);
    }
}

#[test]
fn a_namespace_narrows_what_is_shown() {
    let shown = |namespace| {
        kbheal_with_input(&[&FROM_STDIN[..], &["-n", namespace]].concat(), example().to_string().as_bytes()).stdout
    };
    assert!(shown("prod").contains("shop-mysql-1"));
    assert_eq!(shown("staging"), "Nothing to do: no policy matches an instance of 0 clusters.\n");
}

#[test]
fn a_broken_snapshot_gets_one_message_with_the_cause() {
    let mut without_nodes = example();
    without_nodes["items"].as_array_mut().unwrap().retain(|item| item["kind"] != "Node");
    for (input, cause) in [
        (without_nodes.to_string(), "it has no object of kind Node. Make the snapshot with"),
        (String::new(), "it has no object of kind Cluster"),
        ("{\"items\": [\n{".to_owned(), "not valid JSON: EOF while parsing an object at line 2"),
        ("a: b\n\tc: d: e".to_owned(), "not valid YAML"),
        ("NAME STATUS\nnode-1 Ready".to_owned(), "this is not the output of kubectl get"),
        (json!({"apiVersion": "v1", "kind": "Node"}).to_string(), "an object of kind Node has no name"),
    ] {
        let outcome = kbheal_with_input(&FROM_STDIN, input.as_bytes());
        assert!(outcome.stderr.starts_with(&format!("error: snapshot -: {cause}")), "{outcome:?}");
        assert_eq!((outcome.code, outcome.stderr.lines().count()), (Some(1), 1));
    }
}
