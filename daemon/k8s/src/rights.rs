//! Checks permissions before they are needed, since the night of a failure is a bad time to find one missing.

use std::collections::BTreeMap;

use futures::future::try_join_all;
use http::Method;
use kbheal_core::model::Kind;
use serde_json::{Value, json};

use crate::{
    Api, Error, Result,
    catalog::{CONFIG_MAPS, EVENTS, LEASES, RESTORES, Resource},
};

/// Each takes a connection of its own, and a busy API server cannot open dozens within one deadline.
const REVIEWS_AT_ONCE: usize = 4;

/// What a command is going to do.
#[derive(Clone, Debug, Default)]
pub struct Needs<'a> {
    pub kinds: &'a [Kind],
    pub watch: bool,
    /// Keep Incidents and Events, and lead by a Lease in this namespace.
    pub lease_namespace: Option<&'a str>,
    pub rebuild: bool,
    pub take_backups: bool,
    pub read_logs: bool,
    pub call_sidecars: bool,
    pub fence: bool,
}

pub async fn require(api: &Api, needs: &Needs<'_>) -> Result<()> {
    let mut wanted: Vec<(Resource, &str, &str)> = Vec::new();
    let mut want = |needed: bool, resource, verbs: &[&'static str], namespace| {
        wanted.extend(verbs.iter().filter(|_| needed).map(|verb| (resource, *verb, namespace)));
    };
    for kind in needs.kinds {
        want(true, api.resource(*kind), if needs.watch { &["get", "list", "watch"] } else { &["list"] }, "");
    }
    let leads = needs.lease_namespace.is_some();
    want(leads, LEASES, &["get", "create", "update"], needs.lease_namespace.unwrap_or_default());
    want(leads, api.resource(Kind::Incident), &["create", "patch", "delete"], "");
    want(leads, api.resource(Kind::PostProvisionRun), &["create", "patch", "delete"], "");
    want(leads, EVENTS, &["create"], "");
    want(needs.rebuild, api.resource(Kind::OpsRequest), &["create", "patch", "delete"], "");
    want(needs.rebuild, api.resource(Kind::PersistentVolume), &["patch"], "");
    want(needs.rebuild, api.resource(Kind::PersistentVolumeClaim), &["delete"], "");
    want(needs.rebuild, RESTORES, &["deletecollection"], "");
    want(needs.take_backups, api.resource(Kind::Backup), &["create"], "");
    want(needs.call_sidecars, CONFIG_MAPS, &["get"], "");
    want(needs.fence, api.resource(Kind::Component), &["patch"], "");
    want(needs.read_logs, Resource { plural: "pods/log", ..api.resource(Kind::Pod) }, &["get"], "");

    let mut answers = Vec::new();
    for batch in wanted.chunks(REVIEWS_AT_ONCE) {
        let reviews = batch.iter().map(|(resource, verb, namespace)| is_allowed(api, *resource, verb, namespace));
        answers.extend(try_join_all(reviews).await.map_err(|error| api.unusable("check permissions", error))?);
    }
    let mut missing: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for ((resource, verb, namespace), _) in wanted.iter().zip(answers).filter(|(_, allowed)| !allowed) {
        let name = format!("{}.{}", resource.plural, resource.group);
        let place = if namespace.is_empty() { String::new() } else { format!(" in namespace {namespace}") };
        missing.entry(format!("{}{place}", name.trim_end_matches('.'))).or_default().push(verb);
    }
    if missing.is_empty() {
        return Ok(());
    }
    // A namespace that does not exist has no Role either, and looks just the same.
    let lacks_lease = missing.keys().any(|what| what.starts_with(LEASES.plural));
    let other_fix = if lacks_lease { ", and check that --lease-namespace names kbheal's namespace" } else { "" };
    let missing: Vec<String> = missing.iter().map(|(what, verbs)| format!("{} {what}", verbs.join(", "))).collect();
    Err(Error::Setup(format!(
        "missing permission to {}. Grant it as deploy/rbac.yaml does{other_fix}.",
        missing.join("; ")
    )))
}

async fn is_allowed(api: &Api, resource: Resource, verb: &str, namespace: &str) -> Result<bool> {
    let (plural, subresource) = resource.plural.split_once('/').unwrap_or((resource.plural, ""));
    let attributes = json!({"group": resource.group, "resource": plural, "subresource": subresource, "verb": verb, "namespace": namespace});
    let review =
        review(api, "authorization", "SelfSubjectAccessReview", json!({"spec": {"resourceAttributes": attributes}}));
    Ok(review.await?["status"]["allowed"] == true)
}

/// The caller's user name, as the API server knows it.
pub async fn user_name(api: &Api) -> Result<String> {
    let review = review(api, "authentication", "SelfSubjectReview", json!({})).await?;
    Ok(review["status"]["userInfo"]["username"].as_str().unwrap_or("an unnamed user").to_owned())
}

async fn review(api: &Api, group: &str, kind: &str, mut body: Value) -> Result<Value> {
    body["apiVersion"] = json!(format!("{group}.k8s.io/v1"));
    body["kind"] = json!(kind);
    let path = format!("/apis/{group}.k8s.io/v1/{}s", kind.to_lowercase());
    Ok(serde_json::from_str(&api.call(Method::POST, &path, Some(&body)).await?)?)
}
