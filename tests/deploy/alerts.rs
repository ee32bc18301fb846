//! The alert rules: their tests, their runbook, and their form in the chart.

use std::{collections::BTreeSet, fs, process::Command};

use kbheal_testbed::*;
use serde_json::{Value, json};

use crate::{helm::render, support::*};

pub fn rules_in(file: &Value) -> Vec<Value> {
    file.items("/groups").iter().flat_map(|group| group.items("/rules")).cloned().collect()
}

pub fn rules() -> Vec<Value> {
    rules_in(&documents(&repository_text("deploy/monitoring/alerts.yaml"))[0])
}

fn names(rules: &[Value]) -> BTreeSet<&str> {
    rules.iter().map(|rule| rule.text("/alert")).collect()
}

#[test]
fn every_alert_fires_and_stays_quiet_in_promtools_tests() {
    let file = "deploy/monitoring/alerts.test.yaml";
    succeed(Command::new(Program::Promtool.path()).args(["test", "rules"]).arg(repository_file(file)));

    let tests = &documents(&repository_text(file))[0];
    for fires in [true, false] {
        let checks = tests.items("/tests").iter().flat_map(|test| test.items("/alert_rule_test"));
        let tested = checks.filter(|check| check.items("/exp_alerts").is_empty() != fires);
        assert_eq!(tested.map(|check| check.text("/alertname")).collect::<BTreeSet<_>>(), names(&rules()));
    }
}

#[test]
fn every_alert_about_a_database_keeps_its_name() {
    let file = &documents(&repository_text("deploy/monitoring/alerts.yaml"))[0];
    for rule in file.items("/groups/0/rules").iter().filter(|rule| rule["alert"] != "KbhealMassOutage") {
        let (expression, trouble) = (rule.text("/expr"), rule.text("/alert").replace("Kbheal", ""));
        assert!(expression.starts_with("max by (namespace, job, database_namespace, database_cluster"), "{expression}");
        assert!(expression.contains(&format!("trouble=\"{trouble}\"")), "{expression}");
    }
}

#[test]
fn every_alert_links_to_a_heading_of_its_own() {
    let (page, rules) = (repository_text("docs/tasks/alerts.md"), rules());
    assert_eq!(page.lines().filter_map(|line| line.strip_prefix("### ")).collect::<BTreeSet<_>>(), names(&rules));
    for rule in &rules {
        assert_eq!(
            rule["annotations"]["runbook_url"],
            format!("docs/tasks/alerts.md#{}", rule.text("/alert").to_lowercase())
        );
    }
}

#[test]
fn the_chart_has_the_same_rules_and_dashboard_for_its_own_pods() {
    let objects = render(json!({"replicas": 1, "policies": {"existingConfigMap": "mine"}, "monitoring": {
        "serviceMonitor": {"enabled": true}, "dashboard": {"enabled": true},
        "rules": {"enabled": true, "runbookUrl": "http://127.0.0.1/alerts", "disabled": ["KbhealWouldRebuild"]},
    }}));
    assert_eq!(the(&objects, "ConfigMap")["data"]["kbheal.json"], repository_text("deploy/monitoring/dashboard.json"));

    let (monitor, service) = (the(&objects, "ServiceMonitor"), the(&objects, "Service"));
    assert_eq!(monitor["spec"]["selector"]["matchLabels"], service["metadata"]["labels"]);
    assert_eq!(monitor["spec"]["endpoints"][0]["port"], service["spec"]["ports"][0]["name"]);
    assert_eq!(service["spec"]["selector"], the(&objects, "Deployment")["spec"]["template"]["metadata"]["labels"]);

    let spec = &the(&objects, "PrometheusRule")["spec"];
    let (all, rendered) = (rules(), rules_in(spec));
    assert_eq!(&names(&all) - &names(&rendered), ["KbhealNoStandby", "KbhealWouldRebuild"].into());
    let ours = format!(r#"{{job="{}", namespace="{}""#, service.name(), service.namespace());
    for rule in &rendered {
        let expression = rule.text("/expr");
        assert_eq!(expression.matches(&ours).count(), expression.matches("kbheal_").count(), "{expression}");
        assert!(rule.text("/annotations/runbook_url").starts_with("http://127.0.0.1/alerts#kbheal"), "{rule}");
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, spec.to_string()).unwrap();
    succeed(Command::new(Program::Promtool.path()).args(["check", "rules"]).arg(file.path()));
}
