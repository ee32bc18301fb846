//! The OpsDefinitions behind the steps, and the proofs that need a password.

use std::{collections::BTreeSet, process::Command};

use kbheal_model::incident::TaskKind;
use kbheal_policy::recipe::{Probe, built_in};
use kbheal_testbed::*;
use serde_json::{Value, json};

use crate::{helm::*, placement::*, support::*};

const GROUPS: [(&str, &str); 2] = [("operations.kubeblocks.io", "proofs"), ("apps.kubeblocks.io", "proofs-0.9")];

fn named_by_recipes() -> BTreeSet<String> {
    let proofs = built_in().iter().filter_map(|recipe| recipe.spec.proof.as_ref()?.probe());
    let kinds = [TaskKind::Check, TaskKind::Before, TaskKind::After];
    let steps = built_in().iter().flat_map(|recipe| kinds.into_iter().filter_map(|kind| recipe.spec.step(kind)));
    let checks = built_in().iter().filter_map(|recipe| recipe.spec.restored.as_ref()?.definition());
    proofs
        .chain(checks.map(|name| Probe::OpsDefinition(name.into())))
        .chain(steps.map(|step| step.probe))
        .filter_map(|probe| if let Probe::OpsDefinition(name) = probe { Some(name) } else { None })
        .collect()
}

fn rendered_with(flags: &[&str]) -> Vec<Value> {
    let mut helm = Command::new(Program::Helm.path());
    let yaml = succeed(helm.args(["template", "kbheal", "--namespace", "kbheal"]).arg(chart()).args(flags));
    documents(&yaml).into_iter().filter(|object| object["kind"] == "OpsDefinition").collect()
}

#[test]
fn the_chart_and_kustomize_have_those_that_the_recipes_name_in_the_group_that_is_served() {
    assert_eq!(rendered_with(&[]), [] as [Value; 0], "the kind is not served");
    for (group, folder) in GROUPS {
        let served = format!("--api-versions={group}/v1alpha1/OpsDefinition");
        let rendered = rendered_with(&[&served]);
        assert_eq!(rendered.iter().map(|it| it.name().to_owned()).collect::<BTreeSet<_>>(), named_by_recipes());
        for definition in &rendered {
            assert_eq!(definition["apiVersion"], format!("{group}/v1alpha1"));
            let changes_something = ["-join", "-forget"].iter().any(|end| definition.name().ends_with(end));
            assert_eq!(definition["spec"]["actions"][0]["name"] != "connect", changes_something);
        }
        assert_eq!(rendered_with(&[&served, "--set=opsDefinitions.install=false"]), [] as [Value; 0]);

        let folder = repository_file(&format!("deploy/kustomize/{folder}"));
        let built = documents(&succeed(Command::new(Program::Kubectl.path()).arg("kustomize").arg(&folder)));
        assert!(built == rendered, "{folder:?} is out of date: run deploy/render");
    }
}

#[tokio::test]
async fn two_releases_share_them_and_one_takes_over_from_the_other() {
    let bed = &Bed::builder().bare().without_crds().start().await;
    bed.serve_ops_definitions(&format!("{}/v1alpha1", GROUPS[0].0)).await;
    let list = || attempt(client(bed, Program::Kubectl).args(["get", "opsdefinitions", "--output=json"]));
    eventually("the kind is served", secs(60), async || list()).await;
    let owners = || -> Vec<String> {
        let list: Value = serde_json::from_str(&list().unwrap()).unwrap();
        list.items("/items").iter().map(|it| it.annotation("meta.helm.sh/release-namespace").to_owned()).collect()
    };
    let all = |owner| vec![owner; named_by_recipes().len()];

    let values = json!({"crds": {"install": false}});
    let [red, blue] = ["red", "blue"].map(|namespace| Release { bed, name: "kbheal", namespace });
    for release in [&red, &blue] {
        create_restricted_namespace(bed, release.namespace).await;
        release.install(values.clone());
    }
    for release in [&red, &blue] {
        release.deploy("upgrade", chart(), values.clone());
        assert_eq!(owners(), all("red"));
    }
    red.uninstall();
    assert_eq!(owners(), [] as [&str; 0]);
    blue.deploy("upgrade", chart(), values);
    assert_eq!(owners(), all("blue"));
}
