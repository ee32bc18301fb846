//! The kustomize base, through the real kubectl.

use std::{fs, process::Command};

use kbheal_testbed::*;
use serde_json::json;

use crate::{container::Container, placement::*, support::*};

const DEPLOYMENT: &str = "kbheal/kbheal";

#[test]
fn the_plain_manifests_are_what_the_chart_renders() {
    let fresh = tempfile::tempdir().unwrap();
    succeed(Command::new(repository_file("deploy/render")).arg(fresh.path()).env("HELM", Program::Helm.path()));
    for file in ["kustomize/rendered.yaml", "kustomize/enforce/rendered.yaml", "rbac.yaml", "rbac-jobs.yaml"] {
        let texts = [fs::read_to_string(fresh.path().join(file)).unwrap(), repository_text(&format!("deploy/{file}"))];
        let [wanted, found] = texts.map(|text| {
            let mut objects = documents(&text);
            objects.sort_by_key(|object| (object.text("/kind").to_owned(), object.key()));
            objects
        });
        assert!(!wanted.is_empty() && wanted == found, "{file} is out of date: run deploy/render");
    }
    let copies = "helm/kbheal/files";
    succeed(
        Command::new("diff")
            .args(["-r", "--exclude=proofs", "--exclude=ops-definitions.yaml"])
            .arg(fresh.path().join(copies))
            .arg(repository_file("deploy").join(copies)),
    );
}

#[test]
fn the_chart_is_whole_after_a_copy_and_in_a_package() {
    let folder = tempfile::tempdir().unwrap();
    let helm = |args: &[&str]| succeed(Command::new(Program::Helm.path()).current_dir(&folder).args(args));
    succeed(Command::new("cp").arg("-r").arg(crate::helm::chart()).arg(folder.path()));
    helm(&["package", "kbheal"]);
    for chart in ["./kbheal", concat!("./kbheal-", env!("CARGO_PKG_VERSION"), ".tgz")] {
        assert!(
            documents(&helm(&["template", "kbheal", "--namespace", "kbheal", chart])) == crate::helm::render(json!({}))
        );
    }
}

#[tokio::test]
async fn the_base_observes_an_overlay_enforces_and_deleting_them_leaves_the_crds() {
    let bed = &Bed::builder().with_deployments().nodes(1).start().await;
    let kubectl = |verb, flag, path| succeed(client(bed, Program::Kubectl).args([verb, flag]).arg(path));
    kubectl("apply", "-f", repository_file("deploy/crds.yaml"));
    kubectl("apply", "-k", repository_file("deploy/kustomize"));
    assert_restricted(bed, "kbheal").await;

    eventually("the second replica refuses to share the only node", secs(60), async || {
        let pods = pods_of(bed, DEPLOYMENT).await;
        pods.iter()
            .filter_map(|pod| pod.condition("PodScheduled"))
            .any(|it| it.text("/message").contains("anti-affinity"))
    })
    .await;
    bed.boot("node-1").await;
    let [pod, _] = two_replicas_apart(bed, DEPLOYMENT).await;
    assert!(strings(&pod["spec"]["containers"][0]["args"]).any(|argument| argument == "--observe-only"));
    Container::start(bed, &pod).await.assert_nothing_was_forbidden(bed);

    // kustomize takes only relative paths.
    let overlay = bed.dir().join("overlay");
    fs::create_dir(&overlay).unwrap();
    std::os::unix::fs::symlink(repository_file("deploy/kustomize"), bed.dir().join("base")).unwrap();
    fs::write(overlay.join("mine.yaml"), stock_policy("node-gone")).unwrap();
    let kustomization = json!({
        "resources": ["../base"], "components": ["../base/enforce"],
        "images": [{"name": "kbheal", "newName": "elsewhere/kbheal"}],
        "configMapGenerator": [{"name": "kbheal-policies", "namespace": "kbheal", "behavior": "merge",
                                "files": ["node-gone.yaml=mine.yaml"]}],
    });
    fs::write(overlay.join("kustomization.yaml"), kustomization.to_string()).unwrap();
    kubectl("apply", "-k", overlay.clone());
    let [pod, _] = two_replicas_apart(bed, DEPLOYMENT).await;
    assert!(pod.text("/spec/containers/0/image").starts_with("elsewhere/kbheal:"));
    assert!(strings(&pod["spec"]["containers"][0]["args"]).all(|argument| argument != "--observe-only"));
    let policies = bed.get(Kind::ConfigMap, &pod.sibling(pod.text("/spec/volumes/0/configMap/name"))).await;
    assert_eq!(policies["data"]["node-gone.yaml"], stock_policy("node-gone"));
    // It would not start without the rights that its policies need.
    Container::start(bed, &pod).await.assert_nothing_was_forbidden(bed);

    succeed(client(bed, Program::Kubectl).args(["delete", "--wait=false", "-k"]).arg(overlay));
    assert_eq!(bed.find(Kind::Deployment, DEPLOYMENT).await, None);
    assert!(!bed.get(Kind::CustomResourceDefinition, "incidents.kbheal.io").await.is_terminating());
}
