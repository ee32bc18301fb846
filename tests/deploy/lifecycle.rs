//! A release from `helm install` to `helm uninstall`, as docs/start/install.md tells it.

use std::fs;

use kbheal_testbed::*;
use serde_json::{Value, json};

use crate::{container::*, helm::*, placement::*, support::*};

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

#[tokio::test]
async fn an_upgrade_adopts_the_daemons_status_which_is_current_only_once_the_new_files_are_judged() {
    const STATUS: &str = "kbheal/kbheal-db";
    let bed = &Bed::builder().with_deployments().start().await;
    create_restricted_namespace(bed, "kbheal").await;
    let release = Release { bed, name: "db", namespace: "kbheal" };
    release.install(json!({}));
    let [pod, _] = two_replicas_apart(bed, "kbheal/kbheal-db").await;
    let container = Container::start(bed, &pod).await;
    let is_current = |it: &Value| it["status"]["observedGeneration"] == it["metadata"]["generation"];
    let judged = async |ready: &str| {
        let status = bed.wait_for(Kind::HealingStatus, STATUS, "is current", is_current).await;
        assert_eq!(status["status"]["conditions"][0]["status"], ready, "{status}");
        status
    };
    let own = judged("True").await;

    // Only the spec changes.
    release.deploy("upgrade", chart(), json!({"healingStatus": true}));
    let adopted = judged("True").await;
    assert_eq!((adopted.uid(), &adopted["spec"]["filesHash"]), (own.uid(), &own["status"]["filesHash"]));

    let mounted = root_of(bed, &pod).join("etc/kbheal/policies");
    let mended = format!("\u{feff}# \u{e9} <no value>\r\n{}", stock_policy("node-gone"));
    for (text, ready) in [("kind: Nonsense", "False"), (&mended, "True")] {
        let files = json!({"node-gone.yaml": text, "Kustomization.yml": "resources: []"});
        release.deploy("upgrade", chart(), json!({"healingStatus": true, "policies": {"files": files}}));
        let waits = async || !is_current(&bed.get(Kind::HealingStatus, STATUS).await);
        stays("the files have not arrived", secs(5), waits).await;
        write_files(&bed.get(Kind::ConfigMap, "kbheal/kbheal-db-policies").await, &mounted);
        judged(ready).await;
    }

    let by_hand = "rm Kustomization.yml; export LC_ALL=C; sha256sum *.yaml | sha256sum";
    let hash = succeed(std::process::Command::new("sh").current_dir(&mounted).args(["-c", by_hand]));
    let at_rest = judged("True").await;
    assert_eq!(hash.split(' ').next(), at_rest["spec"]["filesHash"].as_str());
    stays("nothing more is written", secs(5), async || bed.get(Kind::HealingStatus, STATUS).await == at_rest).await;

    // Helm deletes it, and the daemon makes it anew.
    release.deploy("upgrade", chart(), json!({"healingStatus": false}));
    bed.wait_for(Kind::HealingStatus, STATUS, "is back", |it| it.uid() != own.uid() && is_current(it)).await;
    container.assert_nothing_was_forbidden(bed);
}

#[tokio::test]
async fn a_release_whose_status_had_no_hash_upgrades_in_one_step() {
    let bed = &Bed::builder().without_crds().start().await;
    create_restricted_namespace(bed, "kbheal").await;
    let earlier = package(bed.dir());
    for file in ["files/crds.yaml", "templates/status.yaml"].map(|file| earlier.join(file)) {
        fs::write(&file, fs::read_to_string(&file).unwrap().replace("filesHash", "earlier")).unwrap();
    }
    let release = Release { bed, name: "kbheal", namespace: "kbheal" };
    release.deploy("install", earlier.clone(), json!({}));
    release.deploy("upgrade", earlier, json!({"healingStatus": true}));
    release.deploy("upgrade", chart(), json!({"healingStatus": true}));
    assert_eq!(bed.get(Kind::HealingStatus, "kbheal/kbheal").await.text("/spec/filesHash").len(), 64);
}
