//! The Cluster of a trial. It gets only the fields that are named here, so nothing can lead from it to production.

use kbheal_model::{HOSTNAME_LABEL, TRIAL_LABEL, effect::TrialOrder, time::timestamp};
use serde_json::{Map, Value, json};

use crate::catalog::DATA_PROTECTION;

fn only(object: &Value, fields: &[&str]) -> Value {
    let present = fields.iter().filter_map(|field| Some(((*field).to_owned(), object.get(field)?.clone())));
    Value::Object(Map::from_iter(present))
}

fn each(list: &Value, convert: impl Fn(&Value) -> Value) -> Value {
    list.as_array().into_iter().flatten().map(convert).collect()
}

/// `source` is the Component that it is modelled on.
pub(crate) fn manifest(order: &TrialOrder, source: &Value) -> Value {
    let (TrialOrder { cluster, restoration, .. }, from) = (order, &source["spec"]);
    let mut component = only(from, &["serviceVersion", "resources"]);
    (component["name"], component["componentDef"]) = (json!(order.component), from["compDef"].clone());
    (component["replicas"], component["disableExporter"]) = (json!(1), json!(true));
    component["volumeClaimTemplates"] = each(
        &from["volumeClaimTemplates"],
        |claim| json!({"name": claim["name"], "spec": only(&claim["spec"], &["accessModes", "resources", "storageClassName", "volumeMode"])}),
    );
    // Those that the operator manages lead to the source's own ConfigMaps. From 1.1 on, only their names show it.
    let is_own = |config: &&Value| {
        let managed = format!("{}-{}", order.source.name, config["name"].as_str().unwrap_or_default());
        config["externalManaged"] != true && config["configMap"]["name"] != managed
    };
    let configs = from["configs"].as_array().into_iter().flatten().filter(is_own);
    component["configs"] = configs.map(|config| only(config, &["name", "variables", "configMap"])).collect();
    component["schedulingPolicy"] = placement(&from["schedulingPolicy"]);
    // The kubelet halves each $$, and would otherwise put other variables into a query.
    let variables =
        order.variables.iter().map(|(name, value)| json!({"name": name, "value": value.replace('$', "$$")}));
    component["env"] = variables.collect();

    let mut spec = only(from, &["runtimeClassName"]);
    // Unlike WipeOut, this spares the backup that a recovery takes.
    (spec["terminationPolicy"], spec["componentSpecs"]) = (json!("Delete"), json!([component]));
    spec["backup"] = json!({"enabled": false, "pitrEnabled": false, "method": restoration.method});
    let mut annotations = json!({"kbheal.io/trial-of": order.source.name});
    let name = restoration.archive.as_ref().unwrap_or(&restoration.backup);
    let time = restoration.archive.as_ref().map(|_| timestamp(restoration.until));
    if order.restores_by_spec {
        let backup =
            json!({"apiGroup": DATA_PROTECTION, "kind": "Backup", "name": name, "namespace": cluster.namespace});
        spec["restore"] = json!({"source": backup, "pitr": time});
    } else {
        let mut restore = json!({"name": name, "namespace": cluster.namespace, "volumeRestorePolicy": "Parallel"});
        time.into_iter().for_each(|time| restore["restoreTime"] = json!(time));
        annotations["kubeblocks.io/restore-from-backup"] =
            json!({order.component.as_str(): restore}).to_string().into();
    }
    let metadata = json!({"name": cluster.name, "namespace": cluster.namespace, "labels": {TRIAL_LABEL: "true"}, "annotations": annotations});
    json!({"apiVersion": source["apiVersion"], "kind": "Cluster", "metadata": metadata, "spec": spec})
}

/// Without what ties it to one node, which may be the lost one, or to other pods.
fn placement(policy: &Value) -> Value {
    let mut placement = only(policy, &["schedulerName", "nodeSelector", "tolerations"]);
    placement.get_mut("nodeSelector").and_then(Value::as_object_mut).map(|labels| labels.remove(HOSTNAME_LABEL));
    placement["affinity"] = only(&policy["affinity"], &["nodeAffinity"]);
    placement
}

#[test]
fn nothing_that_could_reach_production_is_taken_over() {
    use kbheal_model::{Key, restoration::Restoration};
    let source = json!({"apiVersion": "apps.kubeblocks.io/v1", "metadata": {"labels": {"production": "x"}}, "spec": {
        "compDef": "postgresql-15", "replicas": 3, "labels": {"production": "x"}, "annotations": {"production": "x"},
        "services": [{"name": "production"}], "serviceRefs": [{"name": "production"}], "env": [{"name": "production"}],
        "systemAccounts": [{"secretRef": {"name": "production"}}], "volumes": [{"name": "production"}],
        "configs": [{"name": "managed", "externalManaged": true, "configMap": {"name": "production"}}, {"name": "own"},
                    {"name": "production", "configMap": {"name": "db-postgresql-production"}}],
        "volumeClaimTemplates": [{"name": "data", "persistentVolumeClaimName": "production", "labels": {"production": "x"},
                                  "spec": {"storageClassName": "local", "volumeName": "production"}}],
        "schedulingPolicy": {"nodeName": "production", "nodeSelector": {HOSTNAME_LABEL: "production", "pool": "db"},
                             "affinity": {"podAntiAffinity": {"production": 1}}},
    }});
    let order = TrialOrder {
        cluster: Key::new("shop", "kbtrial-0123abcd"),
        source: Key::new("shop", "db-postgresql"),
        component: "postgresql".into(),
        restoration: Restoration { backup: "nightly".into(), ..Restoration::default() },
        restores_by_spec: false,
        variables: vec![("KBHEAL_QUERY", "select '$(PGPASSWORD)'".into())],
    };
    let trial = manifest(&order, &source);
    assert!(!trial.to_string().contains("production"), "{trial:#}");
    let component = &trial["spec"]["componentSpecs"][0];
    assert_eq!((&component["replicas"], &component["configs"]), (&json!(1), &json!([{"name": "own"}])));
    assert_eq!(component["schedulingPolicy"]["nodeSelector"], json!({"pool": "db"}));
    assert_eq!(component["env"][0]["value"], "select '$$(PGPASSWORD)'");
}
