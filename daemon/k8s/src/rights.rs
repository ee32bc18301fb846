//! Checks permissions before they are needed, since the night of a failure is a bad time to find one missing.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;
use kbheal_model::{
    Kind, KubeBlocks, Mode, OptionalRights, Source, Trigger,
    fence::{Method, Remediator},
};
use kbheal_policy::PolicySet;
use kube::{api::PostParams, core::Request};
use serde_json::{Value, json};

use crate::{
    Api, Error, Result,
    catalog::{CONFIG_MAPS, EVENTS, LEASES, RESTORES, Resource},
    discovery,
    error::Tolerate,
    fence,
};

pub const HOW_TO_GRANT: &str = "Switch the feature on in the chart's values, or grant it as deploy/rbac.yaml does";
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
    pub run_trials: bool,
    pub read_logs: bool,
    pub call_sidecars: bool,
    pub set_markers: bool,
    /// Read teams' policies and namespaces' labels, and with `Some(true)` say of each policy whether it counts.
    pub delegates: Option<bool>,
    pub selects_namespaces: bool,
    pub fences: Vec<Method>,
    pub placeholders_in: Option<String>,
    /// Write Jobs in these namespaces.
    pub jobs_in: &'a [&'a str],
}

/// Some verbs on one resource, in one namespace or in all.
#[derive(Debug)]
pub struct Right {
    /// As kubectl names it, with the namespace if there is one.
    pub on: String,
    pub granted: Vec<&'static str>,
    pub missing: Vec<&'static str>,
}

impl Needs<'_> {
    /// What a daemon needs to act on these policies, or with `acts` unset only to observe by them.
    pub fn of_daemon(policies: &PolicySet, version: KubeBlocks, acts: bool) -> Self {
        let acting =
            || policies.policies.iter().map(|policy| &policy.spec).filter(|it| acts && it.mode != Mode::Observe);
        let running =
            || policies.post_provision.iter().map(|policy| &policy.spec).filter(|it| acts && it.mode != Mode::Observe);
        let set_markers = running().any(|spec| spec.triggers.iter().any(|trigger| *trigger != Trigger::Rebuild));
        let has_sidecars = !version.capabilities().runs_actions_as_jobs;
        Self {
            watch: true,
            delegates: policies.delegates().then_some(acts),
            selects_namespaces: policies.selects_namespaces(),
            rebuild: acting().next().is_some(),
            take_backups: acting().any(|spec| spec.rebuild.from.contains(&Source::NewBackup)),
            run_trials: acting().any(|spec| spec.rebuild.from.contains(&Source::PointInTime))
                || policies.restore_tests.iter().any(|test| acts && test.spec.mode == Mode::Enforce),
            fences: acting().filter_map(|spec| spec.fencing.clone()).collect(),
            placeholders_in: policies.limits.spare_nodes.as_ref().filter(|_| acts).map(|it| it.namespace().to_owned()),
            call_sidecars: has_sidecars && running().next().is_some(),
            set_markers,
            read_logs: (has_sidecars && set_markers)
                || policies.policies.iter().any(|policy| policy.log_test.is_some()),
            ..Self::default()
        }
    }

    /// Only what `other` does not need as well.
    pub fn beyond(self, other: &Self) -> Self {
        Self {
            rebuild: self.rebuild && !other.rebuild,
            take_backups: self.take_backups && !other.take_backups,
            run_trials: self.run_trials && !other.run_trials,
            read_logs: self.read_logs && !other.read_logs,
            call_sidecars: self.call_sidecars && !other.call_sidecars,
            set_markers: self.set_markers && !other.set_markers,
            delegates: self.delegates.filter(|_| other.delegates.is_none()),
            selects_namespaces: self.selects_namespaces && !other.selects_namespaces,
            fences: self.fences.into_iter().filter(|method| !other.fences.contains(method)).collect(),
            placeholders_in: self.placeholders_in.filter(|own| other.placeholders_in.as_ref() != Some(own)),
            ..self
        }
    }

    fn wanted(&self, api: &Api) -> BTreeSet<(Resource, String, &'static str)> {
        let mut wanted = BTreeSet::new();
        let mut want = |needed: bool, resource, verbs: &[&'static str], namespaces: &[&str]| {
            for namespace in namespaces.iter().filter(|_| needed) {
                wanted.extend(verbs.iter().map(|verb| (resource, (*namespace).to_owned(), *verb)));
            }
        };
        let (own, all) = (&api.own_namespaces(), &[""]);
        for feed in self.kinds.iter().flat_map(|kind| api.feeds(*kind)) {
            let verbs: &[&str] = if self.watch { &["get", "list", "watch"] } else { &["list"] };
            want(true, api.resource(feed.kind), verbs, &[&feed.namespace]);
        }
        // To see whether a node has room.
        want(self.kinds.contains(&Kind::Pod), api.resource(Kind::Pod), &["list"], all);
        let leads = self.lease_namespace.is_some();
        want(leads, LEASES, &["get", "create", "update"], self.lease_namespace.as_slice());
        want(leads, api.resource(Kind::Incident), &["create", "patch", "delete"], own);
        want(leads, api.resource(Kind::PostProvisionRun), &["create", "patch", "delete"], own);
        want(leads, api.resource(Kind::Directive), &["create", "patch", "delete"], all);
        want(leads, api.resource(Kind::RebuildRecord), &["create", "patch", "delete"], all);
        want(leads, api.resource(Kind::CopyAccount), &["create", "patch", "delete"], all);
        let of_kbheal = |plural| Resource { plural, ..api.resource(Kind::Incident) };
        for status in ["incidents/status", "postprovisionruns/status", "healingpauses/status"] {
            want(leads, of_kbheal(status), &["patch"], own);
        }
        want(leads, api.resource(Kind::TeamPause), &["delete"], own);
        let asked_in = &Vec::from_iter(own.iter().copied().chain(self.lease_namespace));
        want(leads, api.resource(Kind::Inquiry), &["list", "watch", "delete"], asked_in);
        want(leads, of_kbheal("inquiries/status"), &["patch"], asked_in);
        want(leads, EVENTS, &["create"], own);
        let restores = self.rebuild || self.run_trials;
        want(restores, api.resource(Kind::OpsRequest), &["create", "patch", "delete"], own);
        want(restores, api.resource(Kind::PersistentVolume), &["patch"], all);
        want(restores, api.resource(Kind::PersistentVolumeClaim), &["delete"], own);
        want(restores, RESTORES, &["deletecollection"], own);
        want(self.take_backups || self.run_trials, api.resource(Kind::Backup), &["create"], own);
        want(self.run_trials, api.resource(Kind::Cluster), &["create", "delete"], own);
        want(self.run_trials, api.resource(Kind::BackupPolicy), &["patch"], own);
        want(true, api.resource(Kind::Pod), &["list", "create", "delete"], self.placeholders_in.as_deref().as_slice());
        want(self.call_sidecars, CONFIG_MAPS, &["get"], own);
        want(self.set_markers, api.resource(Kind::Component), &["patch"], own);
        want(true, api.resource(Kind::Job), &["create", "patch", "delete"], self.jobs_in);
        want(self.read_logs, Resource { plural: "pods/log", ..api.resource(Kind::Pod) }, &["get"], own);
        want(self.delegates.is_some(), api.resource(Kind::TeamPolicy), &["get", "list", "watch"], own);
        want(
            self.delegates.is_some() || self.selects_namespaces,
            api.resource(Kind::Namespace),
            &["get", "list", "watch"],
            all,
        );
        want(self.delegates == Some(true), api.resource(Kind::TeamPolicy), &["patch"], own);
        for method in &self.fences {
            let ([remediations, templates], there) =
                (fence::resources(method.remediator), &[method.namespace.as_str()]);
            want(true, templates, &["get"], there);
            want(true, remediations, &["create", "patch", "delete"], there);
            Remediator::ALL.iter().for_each(|anyones| want(true, fence::resources(*anyones)[0], &["list"], there));
            want(true, LEASES, &["get", "create", "patch", "delete"], &[&method.lease_namespace]);
        }
        wanted
    }
}

pub async fn review_all(api: &Api, needs: &Needs<'_>) -> Result<Vec<Right>> {
    let wanted: Vec<_> = needs.wanted(api).into_iter().collect();
    let mut rights: BTreeMap<String, Right> = BTreeMap::new();
    for batch in wanted.chunks(REVIEWS_AT_ONCE) {
        let reviews = batch.iter().map(|(resource, namespace, verb)| is_allowed(api, *resource, verb, namespace));
        let answers = try_join_all(reviews).await.map_err(|error| api.unusable("check permissions", error))?;
        for ((resource, namespace, verb), is_granted) in batch.iter().zip(answers) {
            let name = format!("{}.{}", resource.plural, resource.group);
            let place = if namespace.is_empty() { String::new() } else { format!(" in namespace {namespace}") };
            let on = format!("{}{place}", name.trim_end_matches('.'));
            let right = rights.entry(on.clone()).or_insert(Right { on, granted: Vec::new(), missing: Vec::new() });
            if is_granted { &mut right.granted } else { &mut right.missing }.push(verb);
        }
    }
    Ok(rights.into_values().collect())
}

/// The kinds of a whole snapshot, without those of the `dispensable` ones that are not served or may not be read.
pub async fn readable_kinds(api: &Api, watch: bool, dispensable: impl Fn(Kind) -> bool) -> Result<Vec<Kind>> {
    let (doubtful, mut kinds): (Vec<Kind>, Vec<Kind>) =
        Kind::needed_for(api.version).partition(|kind| dispensable(*kind));
    for kind in discovery::served(api, doubtful.into_iter()).await? {
        let rights = review_all(api, &Needs { kinds: &[kind], watch, ..Needs::default() }).await?;
        kinds.extend(rights.iter().all(|right| right.missing.is_empty()).then_some(kind));
    }
    kinds.sort();
    Ok(kinds)
}

/// Those that `Recommended` can do without.
pub async fn optional(api: &Api) -> Result<OptionalRights> {
    let has = async |needs| Ok::<_, Error>(review_all(api, &needs).await?.iter().all(|right| right.missing.is_empty()));
    let take_backups = has(Needs { take_backups: true, ..Needs::default() }).await?;
    let run_trials = take_backups && has(Needs { run_trials: true, ..Needs::default() }).await?;
    Ok(OptionalRights { take_backups, run_trials })
}

/// Whether the caller has the cluster-wide right that a Directive shows.
pub async fn may_direct(api: &Api) -> Result<bool> {
    is_allowed(api, api.resource(Kind::Directive), "create", "").await
}

pub async fn require(api: &Api, needs: &Needs<'_>) -> Result<()> {
    let mut rights = review_all(api, needs).await?;
    rights.retain(|right| !right.missing.is_empty());
    if rights.is_empty() {
        return Ok(());
    }
    // A namespace that does not exist has no Role either, and looks just the same.
    let lacks_lease =
        rights.iter().any(|right| right.on.starts_with(LEASES.plural) && right.missing.contains(&"update"));
    let other_fix = if lacks_lease { ", and check that --lease-namespace names kbheal's namespace" } else { "" };
    let missing: Vec<String> =
        rights.iter().map(|right| format!("{} {}", right.missing.join(", "), right.on)).collect();
    Err(Error::Setup(format!("missing permission to {}. {HOW_TO_GRANT}{other_fix}.", missing.join("; "))))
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
    // Kubernetes has this review from 1.28.
    let review = review(api, "authentication", "SelfSubjectReview", json!({})).await.tolerate(404)?.unwrap_or_default();
    Ok(review["status"]["userInfo"]["username"].as_str().unwrap_or("an unnamed user").to_owned())
}

async fn review(api: &Api, group: &str, kind: &str, mut body: Value) -> Result<Value> {
    body["apiVersion"] = json!(format!("{group}.k8s.io/v1"));
    body["kind"] = json!(kind);
    let reviews = Request::new(format!("/apis/{group}.k8s.io/v1/{}s", kind.to_lowercase()));
    Ok(serde_json::from_str(&api.call(reviews.create(&PostParams::default(), body.to_string().into())).await?)?)
}
