//! A recipe's proof: the question that shows whether a rebuilt replica has its data.

use std::{fmt, num::NonZeroU16, sync::Arc};

use kbheal_model::{
    Key, Pod, Text,
    facts::ProofVariables,
    fixed_schema,
    incident::TaskKind,
    time::{Duration, Time},
};
use regex::bytes::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::reply::ReplyVariables;
use crate::{
    Bindings, Expression,
    fields::{self, positive, present, regex_fault},
    problem::{Flaw, Gravity},
};

/// What a rebuilt replica must pass to be Healed. It has one of `cel`, `http` and `opsDefinition`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Proof {
    /// A CEL condition on `pod.name`, `pod.role`, `pod.labels`, `pod.annotations` and `pod.restarts`.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub cel: Option<Expression<ProofVariables>>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub http: Option<Arc<HttpProof>>,
    /// The OpsDefinition of a Custom OpsRequest, which gets the pod's name as INSTANCE, and as PEER that of the primary,
    /// or of a healthy peer if the engine has no primary.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    ops_definition: Option<fields::Name>,
    /// How long the replica may take to pass, from its first readiness.
    #[schemars(extend("x-check" = "positive-duration"))]
    #[serde(default = "half_an_hour", deserialize_with = "positive")]
    pub within: Duration,
    /// By default, kbheal takes the proof only of a replica that is not the primary, and only while a primary is up.
    /// With false, it takes the proof of any rebuilt instance.
    #[serde(default = "yes")]
    pub of_replication: bool,
}

/// A GET to the pod's own address, or for a check to a healthy peer's, which passes with a status from 200 to 299.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct HttpProof {
    /// The port on the pod's address.
    pub port: NonZeroU16,
    /// The path, with the query if there is one.
    pub path: UrlPath,
    /// A regular expression that the body must match as well.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub matches: Option<BodyPattern>,
    /// A regular expression that every body from the engine matches. Any other reply, such as a proxy's, is no answer.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub signature: Option<BodyPattern>,
    /// A CEL condition on the JSON bodies `reply.pod` and `reply.primary`. It decides in place of the status.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub passes: Option<Expression<ReplyVariables>>,
    /// A CEL condition like `passes`. A primary hands over only to a replica for which it is true as well.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub can_lead: Option<Expression<ReplyVariables>>,
    /// A regular expression that the body matches while the engine is paused, and would not start a rebuilt replica.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub paused: Option<BodyPattern>,
}

/// One way to put the question.
#[derive(Clone, Debug)]
pub enum Probe {
    Cel(Expression<ProofVariables>),
    Http(Arc<HttpProof>),
    OpsDefinition(String),
}

/// The question, put about one pod.
#[derive(Clone, Debug)]
pub struct ProofCall {
    pub probe: Probe,
    pub pod: Key,
    pub pod_uid: Text,
    /// The pod as the watch has it. A routine proof goes by that, and costs the API server nothing.
    pub watched: Option<Pod>,
    /// The primary to compare with, as the watch has it.
    pub peer: Option<Pod>,
    pub cluster: Text,
    /// As an OpsRequest names it: a shard goes by its sharding.
    pub component: Text,
    pub incident: Text,
    pub asked_at: Time,
    /// Unset for a proof.
    pub step: Option<StepCall>,
}

/// The task that a call is part of. Such a call goes to a peer.
#[derive(Clone, Debug, PartialEq)]
pub struct StepCall {
    pub instance: Text,
    pub kind: TaskKind,
    pub number: u32,
}

impl ProofCall {
    /// The values of INSTANCE and PEER.
    pub fn parameters(&self) -> (&Text, Option<&Text>) {
        match &self.step {
            Some(step) => (&step.instance, Some(&self.pod.name)),
            None => (&self.pod.name, self.peer.as_ref().map(|peer| &peer.key.name)),
        }
    }
}

/// The answer. Its words are kbheal's own: nothing that a database sent is ever recorded.
#[derive(Clone, Debug, PartialEq)]
pub enum ProofAnswer {
    Yes,
    /// A yes from a replica that the engine would not make the primary.
    YesButCannotLead,
    No(String),
    /// A no that no wait will change.
    Never(String),
    /// There was no answer this time.
    Untaken(String),
    /// There will be none until a person has put something right.
    Impossible(String),
    /// One of the others, from an engine which says that it is paused.
    Paused(Box<ProofAnswer>),
}

fn half_an_hour() -> Duration {
    Duration::minutes(30)
}

fn yes() -> bool {
    true
}

impl Proof {
    fn probes(&self) -> impl Iterator<Item = Probe> {
        let custom = self.ops_definition.as_ref().map(|name| Probe::OpsDefinition(name.0.clone()));
        [self.cel.clone().map(Probe::Cel), self.http.clone().map(Probe::Http), custom].into_iter().flatten()
    }

    /// `None` only in a recipe that does not load.
    pub fn probe(&self) -> Option<Probe> {
        self.probes().next()
    }

    pub fn is_cheap(&self) -> bool {
        self.ops_definition.is_none()
    }

    /// A condition on the pod shows that a replica follows, but not how far behind it is.
    pub fn bounds_the_lag(&self) -> bool {
        self.cel.is_none()
    }

    pub(super) fn flaw(&self) -> Option<Flaw> {
        if self.probes().count() != 1 {
            let message = "a proof has exactly one of `cel`, `http` and `opsDefinition`";
            return Some(Flaw::in_key(&["spec", "proof"], message));
        }
        self.http.as_ref()?.flaw("proof")
    }
}

impl HttpProof {
    pub(super) fn flaw(&self, owner: &str) -> Option<Flaw> {
        self.conditions().find_map(|(field, condition)| {
            let fault = condition.faults(&[]).find(|fault| fault.gravity != Gravity::Warning)?;
            Some(Flaw::in_key(&["spec", owner, "http", field], &fault.message))
        })
    }

    fn conditions(&self) -> impl Iterator<Item = (&'static str, &Expression<ReplyVariables>)> {
        let fields = [("passes", &self.passes), ("canLead", &self.can_lead)];
        fields.into_iter().filter_map(|(field, condition)| Some((field, condition.as_ref()?)))
    }

    pub fn asks_primary(&self) -> bool {
        self.conditions().any(|(_, condition)| condition.reads("reply.primary"))
    }
}

impl ProofAnswer {
    /// `None` if it is neither a yes nor a no.
    pub fn passes(&self) -> Option<bool> {
        match self {
            Self::Yes | Self::YesButCannotLead => Some(true),
            Self::No(_) | Self::Never(_) => Some(false),
            Self::Untaken(_) | Self::Impossible(_) => None,
            Self::Paused(verdict) => verdict.passes(),
        }
    }
}

impl Expression<ProofVariables> {
    pub fn verdict(&self, variables: &ProofVariables) -> ProofAnswer {
        match self.evaluate(&Bindings::new(variables)) {
            Ok(true) => ProofAnswer::Yes,
            Ok(false) => ProofAnswer::No("it is false".to_owned()),
            Err(cause) => ProofAnswer::Untaken(cause),
        }
    }
}

impl Probe {
    /// The operator starts pods for a Custom OpsRequest.
    pub fn is_cheap(&self) -> bool {
        !matches!(self, Self::OpsDefinition(_))
    }

    pub fn shows_a_pause(&self) -> bool {
        matches!(self, Self::Http(http) if http.paused.is_some())
    }
}

impl fmt::Display for Probe {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cel(condition) => write!(out, "`{}`", condition.source().trim()),
            Self::Http(http) => write!(out, "GET :{}{}", http.port, http.path.0),
            Self::OpsDefinition(name) => write!(out, "OpsDefinition {name}"),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct UrlPath(pub String);

fixed_schema!(UrlPath, {"type": "string", "pattern": "^/", "maxLength": 1024, "x-check": "url-path"});

impl TryFrom<String> for UrlPath {
    type Error = String;

    fn try_from(path: String) -> Result<Self, String> {
        let is_allowed = |letter: u8| letter.is_ascii_alphanumeric() || b"-._~!$&'()*+,;=:@/?%".contains(&letter);
        match path.starts_with('/') && path.len() <= 1024 && path.bytes().all(is_allowed) {
            true => Ok(Self(path)),
            false => Err("a path starts with `/`, has 1,024 bytes at most, and is percent-encoded as in a URL".into()),
        }
    }
}

/// Shared, since each call has a copy of its proof, and a copy of a `Regex` has to build its cache again.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct BodyPattern(pub Arc<Regex>);

fixed_schema!(BodyPattern, {"type": "string", "minLength": 1, "x-check": "body-pattern"});

impl TryFrom<String> for BodyPattern {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        Regex::new(&pattern)
            .map(|regex| Self(regex.into()))
            .map_err(|error| format!("this is not a regular expression: {}", regex_fault(&error)))
    }
}

impl From<BodyPattern> for String {
    fn from(pattern: BodyPattern) -> Self {
        pattern.0.as_str().to_owned()
    }
}
