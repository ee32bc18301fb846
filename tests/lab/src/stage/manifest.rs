//! The objects that make a database of an engine.

use kbheal_testbed::Object;
use serde_json::{Value, json};

use super::{Change, NAMESPACE};
use crate::engine::Engine;

/// Also returns how many instances have the rows. Each of those gets a machine of its own.
pub fn of(engine: &Engine, cluster: &str, changes: &[Change]) -> (Value, usize) {
    let (mut spec, mut instances) = (engine.cluster.clone(), 0);
    spec["terminationPolicy"] = "Delete".into();
    let replicas = if changes.contains(&Change::OneReplica) { 1 } else { 3 };
    for component in spec.get_mut("componentSpecs").and_then(Value::as_array_mut).into_iter().flatten() {
        let name = component.text("/name").to_owned();
        let placement = if name == engine.component
            || (name.ends_with("sentinel") && changes.contains(&Change::SentinelsBeside))
        {
            apart(cluster, "component-name", &name)
        } else {
            // Beside the operator, so that a lost machine takes one instance with it.
            json!({"nodeSelector": {"kb-controller": "true"}, "tolerations": [{"key": "kb-controller", "operator": "Exists"}]})
        };
        complete(component, replicas, placement);
        instances = replicas;
    }
    if let Some(sharding) = spec.pointer_mut("/shardings/0") {
        complete(&mut sharding["template"], replicas, apart(cluster, "sharding-name", &engine.component));
        let count = |pointer| sharding.pointer(pointer).and_then(Value::as_u64).unwrap_or_default() as usize;
        instances = count("/shards") * count("/template/replicas");
    }
    let named = |name: String| json!({"name": name, "namespace": NAMESPACE});
    let mut items = vec![
        json!({"apiVersion": "apps.kubeblocks.io/v1", "kind": "Cluster", "metadata": named(cluster.into()), "spec": spec}),
    ];
    if engine.service == "any" {
        let spec = json!({"clusterIP": "None", "selector": {"app.kubernetes.io/instance": cluster}});
        items.push(
            json!({"apiVersion": "v1", "kind": "Service", "metadata": named(format!("{cluster}-any")), "spec": spec}),
        );
    }
    (json!({"apiVersion": "v1", "kind": "List", "items": items}), instances)
}

fn apart(cluster: &str, label: &str, value: &str) -> Value {
    let labels = json!({"app.kubernetes.io/instance": cluster, format!("apps.kubeblocks.io/{label}"): value});
    // Jobs have the same labels, and must run beside an instance.
    let is_instance = json!([{"key": "workloads.kubeblocks.io/instance", "operator": "Exists"}]);
    let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": labels, "matchExpressions": is_instance}});
    json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}})
}

fn complete(component: &mut Value, replicas: usize, placement: Value) {
    let resources =
        json!({"requests": {"cpu": "100m", "memory": "512Mi"}, "limits": {"cpu": "500m", "memory": "512Mi"}});
    let usual = [
        ("replicas", json!(replicas)),
        ("resources", resources),
        ("volumeClaimTemplates", json!([{"name": "data"}])),
        ("schedulingPolicy", placement),
    ];
    for (field, value) in usual {
        if component[field].is_null() {
            component[field] = value;
        }
    }
    for claim in component["volumeClaimTemplates"].as_array_mut().into_iter().flatten() {
        claim["spec"] = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "4Gi"}}});
    }
}
