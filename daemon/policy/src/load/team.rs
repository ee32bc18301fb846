//! Makes a policy of a team's object.

use std::sync::Arc;

use kbheal_model::{
    Mode,
    team_policy::{LARGEST_SPEC, TeamPolicy},
};
use serde_json::{Value, json};

use crate::{Grant, Policy, Review, SourceFile, spec::envelope};

impl Policy {
    /// The policy with any remarks on it, or else why it does not count.
    pub fn of_team(object: &TeamPolicy, grant: &Grant) -> Result<(Arc<Self>, Vec<String>), String> {
        let json =
            object.spec.0.as_deref().ok_or(format!("a team's policy may have {} KiB at most", LARGEST_SPEC >> 10))?;
        let mut spec: Value = serde_json::from_str(json).map_err(|error| error.to_string())?;
        let mut remarks = Vec::new();
        if serde_json::from_value::<Mode>(spec["mode"].clone()).is_ok_and(|mode| mode > grant.max_mode) {
            remarks.push(format!("it runs as {:?}, which is its Delegation's maxMode", grant.max_mode));
            spec["mode"] = json!(grant.max_mode);
        }
        let metadata = json!({"namespace": object.key.namespace, "name": object.key.name});
        let document =
            json!({"apiVersion": "kbheal.io/v1alpha1", "kind": "HealingPolicy", "metadata": metadata, "spec": spec});
        let Review { mut set, errors, .. } =
            Review::of("", &[SourceFile { path: String::new(), text: envelope::as_yaml(&document) }]);
        let policy = set.policies.pop().and_then(Arc::into_inner).filter(|_| errors.is_empty());
        let mut policy = policy.ok_or_else(|| Vec::from_iter(errors.into_iter().map(|it| it.message)).join("; "))?;
        if let Some(refused) = grant.refuses(policy.spec.rebuild.permissions()) {
            return Err(format!("its Delegation does not allow {refused}"));
        }
        policy.is_held_back = !remarks.is_empty() || grant.max_mode == Mode::Observe;
        remarks.extend(set.warnings.into_iter().map(|warning| warning.message));
        Ok((Arc::new(policy), remarks))
    }
}
