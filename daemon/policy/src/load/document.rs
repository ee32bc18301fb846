//! One YAML document of a policy file.

use std::rc::Rc;

use serde::de::DeserializeOwned;
use serde_json::json;
use serde_saphyr::UserMessageFormatter;

use super::{located, schema, shape};
use crate::{
    Expression, Limits, Policy, PostProvisionPolicy, Variables, Waiver,
    policy_test::TestSpec,
    problem::{Fault, Gravity, Page},
    recipe::{Recipe, RecipeSpec},
    spec::{
        delegation::DelegationSpec,
        envelope::{Document, Kind},
        healing::Spec,
        post_provision::PostProvisionSpec,
        restore_test::{RestoreTest, RestoreTestSpec},
        scope::Scope,
        team,
    },
    suggest::nearest,
    yaml::{self, Node, QUOTE_THE_NEGATION},
};

pub(super) const WHEN: &[&str] = &["spec", "when"];
const NAMESPACE: &[&str] = &["metadata", "namespace"];
const SELECTOR: &[&str] = &["spec", "match", "clusterSelector"];
const PROOF: &[&str] = &["spec", "proof", "cel"];
const WHERE: &[&str] = &["spec", "rebuild", "backup", "where"];

pub(super) enum Content {
    Policy(Box<Policy>),
    PostProvision(Box<PostProvisionPolicy>),
    RestoreTest(Box<RestoreTest>),
    Limits(Limits),
    Delegation(DelegationSpec),
    Waiver(Waiver),
    Recipe(Box<Recipe>),
    Test(String, Box<TestSpec>),
}

/// A document that is well-formed YAML.
pub(super) struct Parsed<'a> {
    pub page: Page<'a>,
    pub tree: Rc<Node>,
}

/// For a document that is not even YAML. One that also names another kind may be a policy that has lost its `---`,
/// which must not vanish in silence.
pub(super) fn looks_like_test(text: &str) -> bool {
    let names = |kind: Kind| text.lines().any(|line| !line.trim_start().starts_with('#') && line.contains(kind.name()));
    Kind::ALL.iter().copied().all(|kind| names(kind) == (kind == Kind::PolicyTest))
}

impl Parsed<'_> {
    pub fn kind(&self) -> Option<Kind> {
        let written = self.tree.at(&["kind"])?.text()?;
        Kind::ALL.iter().copied().find(|kind| kind.name() == written)
    }

    /// With two `kind`s, it is two documents that have lost the `---` between them.
    pub fn is_only_a_test(&self) -> bool {
        let mut kinds = self.tree.entries().iter().filter(|(key, _)| key.text() == Some("kind"));
        self.kind() == Some(Kind::PolicyTest) && kinds.all(|(_, kind)| kind.text() == Some(Kind::PolicyTest.name()))
    }

    /// A team's policy goes by `namespace/name`.
    pub fn name(&self) -> Option<String> {
        let name = self.tree.at(&["metadata", "name"]).filter(|name| !name.is_null())?.text()?;
        Some(self.namespace().map_or(name.to_owned(), |namespace| format!("{namespace}/{name}")))
    }

    fn namespace(&self) -> Option<&str> {
        self.tree.at(NAMESPACE)?.text()
    }

    /// The content, if it can be read at all. There may be faults even so.
    pub fn read(&self, faults: &mut Vec<Fault>) -> Option<Content> {
        let meant = || {
            let name =
                nearest(self.tree.at(&["kind"])?.text()?, &Vec::from_iter(Kind::ALL.iter().map(|kind| kind.name())))?;
            Kind::ALL.iter().copied().find(|kind| kind.name() == name)
        };
        let Some(kind) = self.kind().or_else(meant) else {
            let mut envelope = schema::of(Kind::HealingPolicy).clone();
            envelope["properties"]["kind"]["enum"] = json!(Kind::ALL);
            envelope["properties"]["spec"] = json!(true);
            faults.extend(shape::faults(&self.tree, &envelope));
            return None;
        };
        if self.namespace().is_some() && kind != Kind::HealingPolicy {
            faults.push(Fault::fatal(self.tree.key_span(NAMESPACE), "only a HealingPolicy can have a namespace"));
        }
        match kind {
            Kind::Delegation => self.spec::<DelegationSpec>(kind, faults).map(|(_, spec)| {
                faults.extend(spec.flaw().map(|flaw| located(flaw, self, Gravity::Fatal)));
                Content::Delegation(spec)
            }),
            Kind::DrillWaiver => self.spec::<Waiver>(kind, faults).map(|(_, waiver)| {
                faults.extend(waiver.flaws().map(|flaw| located(flaw, self, Gravity::Fatal)));
                Content::Waiver(waiver)
            }),
            Kind::RestoreTest => {
                let read = self.spec::<RestoreTestSpec>(kind, faults);
                self.check_scope(read.as_ref().map(|(_, spec)| &spec.scope), faults);
                let (name, spec) = read?;
                faults.extend(spec.flaws().map(|flaw| located(flaw, self, Gravity::Fatal)));
                Some(Content::RestoreTest(Box::new(RestoreTest::new(name, spec))))
            }
            Kind::HealingLimits => self.spec(kind, faults).map(|(_, limits)| Content::Limits(limits)),
            Kind::PolicyTest => self.spec(kind, faults).map(|(name, spec)| Content::Test(name, Box::new(spec))),
            Kind::EngineRecipe => {
                let read = self.spec::<RecipeSpec>(kind, faults);
                self.check(PROOF, read.as_ref().and_then(|(_, spec)| spec.proof.as_ref()?.cel.as_ref()), &[], faults);
                read.map(|(name, spec)| Content::Recipe(Box::new(Recipe { name, spec })))
            }
            Kind::PostProvisionPolicy => {
                let read = self.spec::<PostProvisionSpec>(kind, faults);
                let spec = read.as_ref().map(|(_, spec)| spec);
                let labels = self.check_scope(spec.map(|spec| &spec.scope), faults);
                self.check(WHEN, spec.and_then(|spec| spec.when.as_ref()), &labels, faults);
                read.map(|(name, spec)| Content::PostProvision(Box::new(PostProvisionPolicy::new(name, spec))))
            }
            Kind::HealingPolicy => {
                let read = self.spec::<Spec>(kind, faults);
                let spec = read.as_ref().map(|(_, spec)| spec);
                let labels = self.check_scope(spec.map(|spec| &spec.scope), faults);
                self.check(WHEN, spec.map(|spec| &spec.when), &labels, faults);
                self.check(WHERE, spec.and_then(|spec| spec.rebuild.backup.condition.as_ref()), &[], faults);
                let twice =
                    spec.filter(|spec| spec.has_two_log_tests()).map(|_| self.tree.key_span(&["spec", "logShows"]));
                faults
                    .extend(twice.map(|span| Fault::fatal(span, "a policy has `logMatches` or `logShows`, not both")));
                let limit = spec.and_then(|spec| spec.rebuild.flaw());
                faults.extend(limit.map(|flaw| located(flaw, self, Gravity::Fatal)));
                let wrong_group = spec.and_then(|spec| spec.node_fencing.as_ref()?.api_version_fault());
                let place = || self.tree.value_span(&["spec", "nodeFencing", "template", "apiVersion"]);
                faults.extend(wrong_group.map(|message| Fault::fatal(place(), message)));
                let of_a_team =
                    spec.zip(self.namespace()).into_iter().flat_map(|(spec, namespace)| team::flaws(spec, namespace));
                faults.extend(of_a_team.map(|flaw| located(flaw, self, Gravity::Fatal)));
                read.map(|(name, spec)| Content::Policy(Box::new(Policy::new(name, self.namespace(), spec))))
            }
        }
    }

    fn spec<S: DeserializeOwned>(&self, kind: Kind, faults: &mut Vec<Fault>) -> Option<(String, S)> {
        let options = serde_saphyr::options! {
            strict_booleans: true,
            reject_unsupported_tags: true,
            with_snippet: false,
            budget: serde_saphyr::budget! { max_nodes: yaml::MOST_NODES },
        };
        let error = match serde_saphyr::from_str_with_options::<Document<S>>(self.page.text, options) {
            Ok(document) => return Some((document.metadata.name.0, document.spec)),
            Err(error) => error,
        };
        let found = shape::faults(&self.tree, schema::of(kind));
        if found.is_empty() {
            let rendered = error.render_with_formatter(&UserMessageFormatter);
            let offset = error.location().and_then(|location| location.span().byte_offset());
            let at = offset.and_then(|offset| usize::try_from(offset).ok()).unwrap_or_default();
            faults.push(Fault::fatal(at..at, rendered.rsplit_once(" at line ").map_or(&*rendered, |(cause, _)| cause)));
        }
        faults.extend(found);
        None
    }

    /// Returns the labels that every matching Cluster has.
    fn check_scope<'s>(&self, scope: Option<&'s Scope>, faults: &mut Vec<Fault>) -> Vec<&'s str> {
        let Some(scope) = scope else { return Vec::new() };
        // Kubernetes allows it, but it is also what a failed template leaves behind.
        if self.tree.at(SELECTOR).is_some() && scope.requirements().is_empty() {
            let message = "this selector is empty, so it takes every Cluster: fill it in, or leave it out";
            faults.push(Fault::new(Gravity::Warning, self.tree.key_span(SELECTOR), message));
        }
        if scope.namespace_selector.as_ref().is_some_and(|selector| selector.requirements().is_empty()) {
            let message = "this selector is empty, so it takes every namespace: fill it in, or leave it out";
            faults.push(Fault::new(
                Gravity::Warning,
                self.tree.key_span(&["spec", "match", "namespaceSelector"]),
                message,
            ));
        }
        scope.required_labels()
    }

    /// `read` is missing if the document is broken elsewhere. `labels` are those that every matching Cluster has.
    fn check<V: Variables>(
        &self,
        path: &[&str],
        read: Option<&Expression<V>>,
        labels: &[&str],
        faults: &mut Vec<Fault>,
    ) {
        let (Some(node), Some(field)) = (self.tree.at(path), path.last()) else { return };
        let expression = match (&node.tag, read, node.text()) {
            // A lone `!` is a legal tag, so `! node.gone` would silently mean its opposite.
            (Some((tag, span)), ..) if tag == "!" => {
                return faults.push(Fault::fatal(span.clone(), format!("in `{field}`: {QUOTE_THE_NEGATION}")));
            }
            (_, Some(read), _) => read,
            (None, None, Some(text)) if !node.is_null() => &Expression::compile(text.to_owned()),
            _ => return,
        };
        faults.extend(expression.faults(labels).map(|fault| {
            Fault::new(
                fault.gravity,
                node.locate(self.page.text, &fault.span),
                format!("in `{field}`: {}", fault.message),
            )
        }));
    }
}
