//! A release from `helm install` to `helm uninstall`, as docs/start/install.md tells it.

use std::fs;

use kbheal_testbed::*;
use serde_json::json;

use crate::{container::Container, helm::*, placement::*, support::*};

const DEPLOYMENT: &str = "kbheal/kbheal";
const INCIDENT: &str = "shop-db-1.1";
const CRD: &str = "incidents.kbheal.io";

/// What the API server says of the release's ServiceAccount.
fn may(bed: &Bed, verb: &str) -> bool {
    let mut can_i = client(bed, Program::Kubectl);
    match attempt(can_i.args(["auth", "can-i", "-A", "--as", &Kbheal::user()]).args(verb.split(' '))) {
        Ok(_) => true,
        Err(answer) if answer.starts_with("no") => false,
        Err(complaint) => panic!("{complaint}"),
    }
}

#[tokio::test]
async fn a_release_observes_then_heals_and_its_incidents_outlive_it() {
    let bed = &Bed::builder().with_deployments().start().await;
    bed.create_cluster(ClusterSpec::new("shop")).await;
    bed.backup("shop", "nightly", PHYSICAL).await;
    create_restricted_namespace(bed, "kbheal").await;
    assert_restricted(bed, "kbheal").await;
    let release = Release { bed, name: "kbheal", namespace: "kbheal" };

    // With no values at all, the node's loss is seen, and the release has no right to rebuild.
    let notes = release.install(json!({}));
    assert!(notes.contains("only observes every namespace"), "{notes}");
    let [pod, _] = two_replicas_apart(bed, DEPLOYMENT).await;
    let mut observer = Container::start(bed, &pod).await;
    assert_eq!(http_get(observer.forward(8081), "/").await.map(|(code, _)| code), Some(200));
    bed.delete_node(&bed.node_of("shop-db-1").await).await;
    assert_eq!(observer.wait_for_record("Detected").await["policy"], "node-gone");
    let incident = bed.get(Kind::Incident, INCIDENT).await;
    observer.assert_nothing_was_forbidden(bed);
    assert!(observer.daemon.terminate().await.success());
    for verb in ["create opsrequests", "patch persistentvolumes", "delete persistentvolumeclaims"] {
        assert!(!may(bed, verb), "{verb}");
    }

    // A later chart, whose CRD has changed, is allowed to act.
    let later = package(bed.dir());
    let crds = later.join("files/crds.yaml");
    let changed = fs::read_to_string(&crds).unwrap().replace("singular: incident\n", "singular: laterincident\n");
    fs::write(crds, changed).unwrap();
    bed.apply_yaml("{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: healers}, value: 900}")
        .await;
    let values = json!({
        "observeOnly": false, "rights": {"rebuild": true, "postProvision": true}, "priorityClassName": "healers",
        "policies": {"files": {"node-gone.yaml": stock_policy("node-gone")}},
    });
    let notes = release.deploy("upgrade", later, values);
    assert!(notes.contains("ACTS in every namespace"), "{notes}");
    assert_eq!(bed.get(Kind::CustomResourceDefinition, CRD).await["spec"]["names"]["singular"], "laterincident");
    let [pod, _] = two_replicas_apart(bed, DEPLOYMENT).await;
    assert_eq!(pod["spec"]["priority"], 900);
    let mut healer = Container::start(bed, &pod).await;
    assert_eq!(bed.wait_for_phase(Kind::Incident, INCIDENT, "Healed").await.uid(), incident.uid());
    healer.assert_nothing_was_forbidden(bed);
    assert!(healer.daemon.terminate().await.success());

    release.uninstall();
    assert_eq!(bed.find(Kind::Deployment, DEPLOYMENT).await, None);
    eventually("its rights are gone", secs(30), async || bed.api_as(&healer.user).list(Kind::Node).await.is_err())
        .await;
    for crd in [CRD, "postprovisionruns.kbheal.io"] {
        assert!(!bed.get(Kind::CustomResourceDefinition, crd).await.is_terminating());
    }

    release.install(json!({}));
    assert_eq!(bed.get(Kind::CustomResourceDefinition, CRD).await["spec"]["names"]["singular"], "incident");
    let kept = bed.get(Kind::Incident, INCIDENT).await;
    assert_eq!((kept.uid(), kept.phase()), (incident.uid(), "Healed"));
}

#[tokio::test]
async fn a_release_takes_over_from_the_plain_manifests() {
    let bed = &Bed::builder().without_crds().start().await;
    for manifest in ["deploy/crds.yaml", "deploy/rbac.yaml"] {
        succeed(client(bed, Program::Kubectl).args(["apply", "-f"]).arg(repository_file(manifest)));
    }
    let crd = bed.get(Kind::CustomResourceDefinition, CRD).await;
    assert!(may(bed, "patch persistentvolumes"));

    let release = Release { bed, name: "kbheal", namespace: "kbheal" };
    release.take_over();
    assert!(may(bed, "list nodes") && !may(bed, "patch persistentvolumes"));
    release.uninstall();
    let kept = bed.get(Kind::CustomResourceDefinition, CRD).await;
    assert!(kept.uid() == crd.uid() && !kept.is_terminating());
}
