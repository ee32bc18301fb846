//! An engine with a postProvision action: a real script that notes each of its runs in a file.

use std::path::Path;

use serde_json::{Value, json};

use super::engine::{self, ENGINE};
use crate::Version;
use crate::api::object::merged;

/// The action gets this from a Secret, and prints it to both of its streams.
pub const PASSWORD: &str = "hunter2-s3cret";
pub(crate) const SECRET: &str = "notedb-password";
pub(crate) const SCRIPTS: &str = "notedb-scripts";
pub(crate) const SCRIPT: &str = include_str!("post-provision.sh");

/// What a cluster's action does when it is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conduct {
    Succeed,
    /// With exit code 7.
    Fail,
    FailInOperatorsJob,
    /// Until another conduct is set, and then it succeeds.
    Hang,
}

/// One start of the script.
#[derive(Clone, Debug)]
pub struct ActionRun {
    pub at: chrono::DateTime<chrono::Utc>,
    pub fails: bool,
    /// The instance, or on 0.9 the Job's pod.
    pub pod: String,
    /// `KB_CLUSTER_COMPONENT_POD_NAME_LIST`
    pub pod_list: String,
    /// `KB_CLUSTER_COMPONENT_LIST`
    pub component_list: String,
    pub password: String,
}

/// A ComponentDefinition to create. Its action waits for `ComponentReady`, and has no selector and no timeout.
#[derive(Clone, Debug)]
pub struct ActionSpec {
    name: String,
    fields: Value,
}

impl ActionSpec {
    /// The definition is called `notedb-<name>`.
    pub fn new(name: &str) -> Self {
        Self { name: format!("{ENGINE}-{name}"), fields: json!({}) }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn selector(self, selector: &str, matching_key: &str) -> Self {
        self.patch(json!({"targetPodSelector": selector, "matchingKey": matching_key}))
    }

    pub fn timeout(self, seconds: u32) -> Self {
        self.patch(json!({"timeoutSeconds": seconds}))
    }

    pub fn retries(self, retries: u32) -> Self {
        self.patch(json!({"retryPolicy": {"maxRetries": retries}}))
    }

    /// Fields of the action, such as `preCondition`.
    pub fn patch(mut self, fields: Value) -> Self {
        for (key, value) in fields.as_object().into_iter().flatten() {
            self.fields[key] = value.clone();
        }
        self
    }

    pub(crate) fn manifest(&self, version: Version, notes: &Path) -> Value {
        let password = json!({"secretKeyRef": {"name": SECRET, "key": "password"}});
        let env = json!([{"name": "NOTES", "value": notes}, {"name": "PASSWORD", "valueFrom": password}]);
        let mut action = version.pick(
            json!({"image": ENGINE, "env": env, "exec": {"command": ["sh"], "args": ["/scripts/post-provision.sh"]}}),
            json!({"exec": {"env": env, "command": ["sh", "-c", SCRIPT]}}),
        );
        action["preCondition"] = "ComponentReady".into();
        let mut fields = self.fields.clone();
        if version != Version::V0_9 {
            // Where 1.0 addons have them.
            for key in ["targetPodSelector", "matchingKey"] {
                action["exec"][key] = fields.as_object_mut().and_then(|fields| fields.remove(key)).into();
            }
        }
        let action = merged(Value::Null, merged(action, fields));

        let mut definition = engine::definition(version);
        definition["metadata"]["name"] = self.name.clone().into();
        let spec = &mut definition["spec"];
        spec["lifecycleActions"]["postProvision"] = version.pick(json!({"customHandler": action}), action.clone());
        if version == Version::V0_9 {
            spec["scripts"] =
                json!([{"name": "scripts", "templateRef": SCRIPTS, "namespace": "default", "volumeName": "scripts"}]);
            let database = &mut spec["runtime"]["containers"][0];
            database["env"] = json!([{"name": "NOTEDB_PORT", "value": "7000"}]);
            database["volumeMounts"] =
                json!([database["volumeMounts"][0], {"name": "scripts", "mountPath": "/scripts"}]);
        }
        definition
    }
}
