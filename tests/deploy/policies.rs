//! The policies that the chart supplies, and what goes into its package.

use std::{collections::BTreeSet, fs, path::Path, process::Command};

use kbheal_testbed::*;
use serde_json::json;

use crate::{KBHEAL, container::write_files, helm::*, support::*};

fn names_in(folder: &Path) -> BTreeSet<String> {
    let entries = fs::read_dir(folder).expect("a folder");
    entries.map(|entry| entry.expect("an entry").file_name().to_string_lossy().into()).collect()
}

fn stock_files() -> BTreeSet<String> {
    names_in(&repository_file("policies")).into_iter().filter(|name| name.ends_with(".yaml")).collect()
}

#[test]
fn the_default_policies_are_the_stock_ones_that_read_no_log() {
    let objects = render(json!({}));
    let files = the(&objects, "ConfigMap")["data"].as_object().unwrap();
    let mut wanted = stock_files();
    wanted.retain(|name| !repository_text(&format!("policies/{name}")).contains("logShows:"));
    assert_eq!(
        files.keys().cloned().collect::<BTreeSet<_>>(),
        wanted,
        "bring policies.stock in values.yaml up to date"
    );
}

#[test]
fn stock_policies_and_the_users_arrive_unchanged_and_are_valid() {
    let text = "# {{ .Release.Name }} {{ fail \"evaluated\" }} <no value> $(POD_NAME) \u{e9}\t \r\n---\n".to_owned()
        + &stock_policy("node-gone").replace("name: node-gone", "name: mine")
        + "\n\n";
    let stock = Vec::from_iter(stock_files().iter().map(|name| name.trim_end_matches(".yaml").to_owned()));
    let objects = render(json!({"rights": {"logs": true}, "policies": {"stock": stock, "files": {"mine.yaml": text}}}));
    let policies = the(&objects, "ConfigMap");
    assert_eq!(policies["data"]["mine.yaml"], text);
    for name in stock_files() {
        assert_eq!(policies["data"][&name], repository_text(&format!("policies/{name}")));
    }
    let folder = tempfile::tempdir().unwrap();
    write_files(policies, folder.path());
    succeed(Command::new(KBHEAL).arg("validate").arg(folder.path()));
}

#[test]
fn git_sync_gets_its_credentials_and_not_kbheals() {
    let objects = render(json!({"policies": {"git": {"repo": "https://127.0.0.1/policies", "httpsSecret": "reader"}}}));
    assert!(objects.iter().all(|object| object["kind"] != "ConfigMap"));
    let pod = &the(&objects, "Deployment")["spec"]["template"]["spec"];
    assert_eq!(pod["automountServiceAccountToken"], false);
    let has_token = |container: &serde_json::Value| container["volumeMounts"].to_string().contains("serviceaccount");
    let daemon = &pod["containers"][0];
    assert!(has_token(daemon) && !daemon.to_string().contains("reader"));
    for git_sync in [&pod["initContainers"][0], &pod["containers"][1]] {
        assert!(!has_token(git_sync));
        assert_eq!(git_sync["env"][1]["valueFrom"]["secretKeyRef"], json!({"name": "reader", "key": "password"}));
    }
}

#[test]
fn the_package_has_the_copied_files_and_the_programs_version() {
    let folder = tempfile::tempdir().unwrap();
    let chart = package(folder.path());
    assert_eq!(names_in(&chart.join("files/policies")), stock_files());

    assert_eq!(fs::read_to_string(chart.join("files/crds.yaml")).unwrap(), repository_text("deploy/crds.yaml"));
    assert_eq!(
        documents(&repository_text("deploy/helm/kbheal/Chart.yaml"))[0]["appVersion"],
        env!("CARGO_PKG_VERSION")
    );
}
