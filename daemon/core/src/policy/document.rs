//! One YAML document of a policy file.

use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_saphyr::{Location, Spanned, UserMessageFormatter};

use super::{
    Expression, Limits, Policy, PostProvisionPolicy, fields::NO_VALUE, healing::Spec, post_provision::PostProvisionSpec,
};
use crate::model::Labels;

const QUOTE_THE_NEGATION: &str = "YAML reads a leading `!` as a tag and drops it: put the expression in quotes";

pub(super) enum Content {
    Policy(Box<Policy>),
    PostProvision(Box<PostProvisionPolicy>),
    Limits(Limits),
}

pub(super) struct Fault {
    pub location: Option<Location>,
    pub message: String,
}

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "a document with apiVersion, kind, metadata and spec"
)]
struct Document<S> {
    #[expect(dead_code, reason = "checked by being read")]
    api_version: ApiVersion,
    kind: Kind,
    metadata: Metadata,
    spec: S,
}

#[derive(Deserialize)]
enum ApiVersion {
    #[serde(rename = "kbheal.io/v1alpha1")]
    V1Alpha1,
}

#[derive(Deserialize)]
enum Kind {
    HealingPolicy,
    HealingLimits,
    PostProvisionPolicy,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "tools such as kustomize add labels and annotations, which mean nothing here")]
struct Metadata {
    name: Spanned<String>,
    labels: Option<Labels>,
    annotations: Option<Labels>,
}

/// Returns the content with the place of its name, or nothing for an empty document.
pub(super) fn parse(text: &str) -> Result<Option<(Content, Location)>, Fault> {
    // The spec's type depends on `kind`, and serde's tagged enums lose positions, so the document is read twice.
    let Some(Document::<IgnoredAny> { kind, metadata: Metadata { name, .. }, .. }) = read(text)? else {
        return Ok(None);
    };
    if !is_object_name(&name.value) {
        let rule = "use up to 63 lower-case letters, digits, `-` and `.`";
        return Err(Fault {
            location: Some(name.referenced),
            message: format!("{:?} is not a name: {rule}", name.value),
        });
    }
    let content = match kind {
        Kind::HealingLimits => read::<Limits>(text)?.map(|document| Content::Limits(document.spec)),
        Kind::PostProvisionPolicy => match read::<PostProvisionSpec>(text)? {
            None => None,
            Some(Document { spec, .. }) => {
                spec.when.iter().try_for_each(|when| check(when, "when", text))?;
                Some(Content::PostProvision(Box::new(PostProvisionPolicy::new(name.value, spec))))
            }
        },
        Kind::HealingPolicy => match read::<Spec>(text)? {
            None => None,
            Some(Document { spec, .. }) => {
                check(&spec.when, "when", text)?;
                if let Some(condition) = &spec.rebuild.backup.condition {
                    check(condition, "where", text)?;
                }
                Some(Content::Policy(Box::new(Policy::new(name.value, spec))))
            }
        },
    };
    Ok(content.map(|content| (content, name.referenced)))
}

fn read<S: DeserializeOwned>(text: &str) -> Result<Option<Document<S>>, Fault> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        reject_unsupported_tags: true,
        with_snippet: false,
        budget: serde_saphyr::budget! { max_nodes: 20_000 },
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let rendered = error.render_with_formatter(&UserMessageFormatter);
        let message = reworded(rendered.rsplit_once(" at line ").map_or(&rendered, |(cause, _)| cause));
        Fault { location: error.location(), message }
    })
}

/// The parser speaks of its own events and of Rust's types.
fn reworded(cause: &str) -> String {
    match cause {
        "expected mapping start" => "expected `key: value` pairs here".to_owned(),
        "expected sequence start" => "expected a list here, like [a, b]".to_owned(),
        "null is not allowed here" => NO_VALUE.to_owned(),
        "invalid i32" | "invalid u32" => "expected a whole number here, without quotes".to_owned(),
        _ if cause.ends_with("expected a nonzero u32") => "expected a number above 0".to_owned(),
        _ if cause.starts_with("unknown variant `~`") => NO_VALUE.to_owned(),
        _ if cause.starts_with("unsupported tag") => format!("{cause}; {QUOTE_THE_NEGATION}"),
        _ => cause.replacen("unknown variant", "unknown value", 1),
    }
}

fn check<V>(expression: &Expression<V>, field: &str, text: &str) -> Result<(), Fault> {
    // A lone `!` is a legal tag, so `! node.gone` would silently mean its opposite.
    let start = expression.location.span().byte_offset().and_then(|offset| usize::try_from(offset).ok());
    let before = start.and_then(|start| text.get(..start)).unwrap_or_default();
    let lost_negation = before.split_whitespace().rev().find(|word| !word.starts_with('&')) == Some("!");
    match lost_negation.then_some(QUOTE_THE_NEGATION).or(expression.fault()) {
        Some(cause) => Err(Fault { location: Some(expression.location), message: format!("in `{field}`: {cause}") }),
        None => Ok(()),
    }
}

fn is_object_name(name: &str) -> bool {
    (1..=63).contains(&name.len())
        && name.bytes().all(|letter| matches!(letter, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
}
