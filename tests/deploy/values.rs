//! Values that are refused, and values that must arrive as they were written.

use kbheal_testbed::*;
use serde_json::{Value, json};

use crate::{helm::*, support::*};

#[track_caller]
fn assert_refused(values: Value, words: &str) {
    let Err(complaint) = try_render(values.clone()) else { panic!("{values} was accepted") };
    let complaint = complaint.split_once("Error:").map_or("", |(_, error)| error);
    assert!(complaint.contains(words), "{values} should be refused with {words:?}: {complaint}");
}

#[test]
fn the_schema_names_the_value_that_is_wrong() {
    for (values, name) in [
        (json!({"observOnly": false}), "observOnly"),
        (json!({"observeOnly": "false"}), "observeOnly"),
        // Null removes the default, and must not read as false.
        (json!({"observeOnly": null}), "observeOnly"),
        (json!({"rights": {"secrets": true}}), "secrets"),
        (json!({"rights": {"jobsIn": ["*"]}}), "jobsIn"),
        (json!({"namespaces": [""]}), "namespaces"),
        (json!({"image": {"repository": "kbheal:latest"}}), "repository"),
        (json!({"policies": {"files": {"never-read.txt": "text"}}}), "never-read.txt"),
        (json!({"policies": {"files": {"a.yaml": {"kind": "HealingPolicy"}}}}), "a.yaml"),
        (json!({"policies": {"git": {"path": "../elsewhere"}}}), "path"),
        (json!({"webhook": {"url": "http://127.0.0.1/hook"}}), "url"),
        (json!({"prometheus": {"matchers": ["cluster=prod"]}}), "matchers"),
        (json!({"prometheus": {"headers": {"X-Scope-OrgID": "a\nb"}}}), "X-Scope-OrgID"),
        (json!({"incidentRetention": "1h"}), "incidentRetention"),
    ] {
        assert_refused(values, name);
    }
}

#[test]
fn values_that_do_not_go_together_are_refused_with_the_fix() {
    for (values, words) in [
        (json!({"policies": {"existingConfigMap": "a", "git": {"repo": "b"}}}), "set only one of"),
        (json!({"policies": {"stock": []}}), "there are no policies"),
        (json!({"policies": {"stock": ["node-lost"]}}), "Choose from: component-lost,"),
        (json!({"policies": {"git": {"repo": "https://me:word@127.0.0.1/a"}}}), "httpsSecret"),
        (json!({"env": {"KBHEAL_WEBHOOK_URL": "http://127.0.0.1/hook"}}), "webhook.secret"),
        (json!({"prometheus": {"url": "http://127.0.0.1", "urlSecret": "a"}}), "set only one of"),
        (json!({"prometheus": {"headers": {"a": "b"}, "headersSecret": "a"}}), "set only one of"),
        (json!({"prometheus": {"headers": {"Authorization": "Bearer a"}}}), "prometheus.tokenSecret"),
        (json!({"namespaces": ["red"], "rights": {"jobsIn": ["blue"]}}), "not one of namespaces"),
        (json!({"tolerations": [{"operator": "Exists"}]}), "on a dead node"),
        (json!({"monitoring": {"rules": {"enabled": true, "disabled": ["Down"]}}}), "KbhealDown"),
    ] {
        assert_refused(values, words);
    }
}

#[test]
fn a_policy_that_lacks_a_right_is_refused_before_any_pod_starts() {
    assert_refused(json!({"observeOnly": false}), "node-gone.yaml needs rights.rebuild=true");
    for (namespace, words) in [("kbheal-spare", "needs rights.spareNodes=true"), ("other", "set spareNodeNamespace")] {
        let limits = format!("{}  spareNodes: {{namespace: {namespace}, max: 1}}\n", stock_policy("limits"));
        let policies = json!({"stock": [], "files": {"limits.yaml": limits}});
        assert_refused(json!({"observeOnly": false, "policies": policies}), words);
    }
    let corruption = json!({"stock": ["data-corruption"]});
    assert_refused(json!({"policies": corruption}), "data-corruption.yaml needs rights.logs=true");
    render(json!({"observeOnly": false, "policies": corruption, "rights": {"rebuild": true, "logs": true}}));
    let names_new_backup = repository_text("policies/node-gone.yaml").replace("[Recommended]", "[NewBackup]");
    let own = json!({"stock": [], "files": {"a.yaml": names_new_backup}});
    assert_refused(json!({"observeOnly": false, "policies": own}), "a.yaml needs rights.newBackup=true");

    let takeover = json!({"stock": [], "files": {"a.yaml": repository_text("examples/post-provision-takeover.yaml")}});
    let needs = "a.yaml needs rights.postProvision=true; a.yaml needs rights.fence=true; a.yaml needs rights.logs=true";
    assert_refused(json!({"observeOnly": false, "policies": takeover}), needs);
    render(json!({"observeOnly": false, "policies": takeover, "rights": {"fence": true, "jobsIn": ["old"]}}));
}

#[test]
fn the_users_text_stays_text() {
    let text = "{{ .Release.Name }}: \"a\"\n---\nkind: Secret # $(POD_NAME)";
    let objects = render(json!({
        "podAnnotations": {"note": text}, "env": {"NOTE": text}, "priorityClassName": "1e3", "nodeSelector": {"on": "no"},
        "prometheus": {"headers": {"X-Scope-OrgID": "a|b: #$(POD_NAME)"}, "matchers": [r#"env=~"a\\.b$""#]},
        "podLabels": {"team": "007", "app.kubernetes.io/name": "other"},
    }));
    let pod = &the(&objects, "Deployment")["spec"]["template"];
    assert_eq!(pod.annotation("note"), text);
    // A kubelet reads `$$` as `$`.
    let variable = json!({"name": "NOTE", "value": text.replace('$', "$$")});
    assert!(pod.items("/spec/containers/0/env").contains(&variable));
    for flag in ["--prometheus-header=X-Scope-OrgID: a|b: #$$(POD_NAME)", r#"--prometheus-match=env=~"a\\.b$$""#] {
        assert!(pod.items("/spec/containers/0/args").contains(&json!(flag)), "{flag}");
    }
    assert_eq!((pod.text("/spec/priorityClassName"), pod.text("/spec/nodeSelector/on")), ("1e3", "no"));
    assert_eq!((pod.label("team"), pod.label("app.kubernetes.io/name")), ("007", "kbheal"));
}

#[test]
fn each_pod_writes_an_audit_file_of_its_own_to_the_users_volume() {
    let claim = json!({"claimName": "audit"});
    let objects = render(json!({"auditLog": {"enabled": true, "volume": {"persistentVolumeClaim": claim}}}));
    let pod = &the(&objects, "Deployment")["spec"]["template"]["spec"];
    assert!(pod.items("/volumes").contains(&json!({"name": "audit", "persistentVolumeClaim": claim})), "{pod}");
    assert!(strings(&pod["containers"][0]["args"]).any(|it| it == "--audit-log=/var/log/kbheal/$(POD_NAME).jsonl"));
    assert!(pod.items("/containers/0/env").iter().any(|variable| variable["name"] == "POD_NAME"));
    assert_eq!(pod["securityContext"]["fsGroup"], 65532);
}
