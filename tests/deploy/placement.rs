//! Where the replicas run, as the real controllers and scheduler decide it.

use kbheal_testbed::*;
use serde_json::{Value, json};

pub async fn create_restricted_namespace(bed: &Bed, name: &str) {
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    bed.create(Kind::Namespace, json!({"metadata": {"name": name, "labels": labels}})).await;
}

pub async fn assert_restricted(bed: &Bed, namespace: &str) {
    let containers = json!([{"name": "plain", "image": "plain"}]);
    let pod = json!({"metadata": {"name": "plain", "namespace": namespace}, "spec": {"containers": containers}});
    let refusal = bed.api().create(Kind::Pod, pod).await.expect_err("an unconfined pod is refused");
    assert!(format!("{refusal:#}").contains(r#"violates PodSecurity "restricted"#), "{refusal:#}");
}

/// The pods of the Deployment `namespace/name` that are not on their way out.
pub async fn pods_of(bed: &Bed, key: &str) -> Vec<Value> {
    let deployment = bed.get(Kind::Deployment, key).await;
    let release = "app.kubernetes.io/instance";
    let mut pods = bed.list(Kind::Pod).await;
    pods.retain(|pod| pod.namespace() == deployment.namespace() && pod.label(release) == deployment.label(release));
    pods.retain(|pod| !pod.is_terminating());
    pods
}

/// Waits for the roll-out, and checks that the loss or drain of one node leaves a replica.
pub async fn two_replicas_apart(bed: &Bed, key: &str) -> [Value; 2] {
    bed.wait_for(Kind::Deployment, key, "is rolled out", |deployment| {
        let counts = ["replicas", "updatedReplicas", "readyReplicas"].map(|count| &deployment["status"][count]);
        deployment["status"]["observedGeneration"] == deployment["metadata"]["generation"] && counts == [2; 3]
    })
    .await;
    let pods: [Value; 2] = pods_of(bed, key).await.try_into().expect("two pods");
    assert_ne!(pods[0].text("/spec/nodeName"), pods[1].text("/spec/nodeName"));

    for taint in ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"] {
        let tolerations = pods[0].items("/spec/tolerations").iter().filter(|toleration| toleration["key"] == taint);
        assert_eq!(tolerations.map(|toleration| &toleration["tolerationSeconds"]).collect::<Vec<_>>(), [20]);
    }
    for volume in pods[0].items("/spec/volumes") {
        let portable = ["configMap", "secret", "projected", "emptyDir"];
        assert!(portable.iter().any(|source| volume.get(source).is_some()), "{volume} ties the pod to a node");
    }
    bed.wait_for(Kind::PodDisruptionBudget, key, "lets one of the two go", |budget| {
        (budget.number("/status/currentHealthy"), budget.number("/status/disruptionsAllowed")) == (2, 1)
    })
    .await;
    pods
}
