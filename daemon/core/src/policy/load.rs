//! Turns the text of policy files into a set, whole or not at all.

use std::{cmp::Reverse, collections::BTreeMap, fmt, sync::Arc, thread};

use serde::Serialize;
use serde_saphyr::Location;

use super::{
    PolicySet,
    document::{self, Content},
};
use crate::text::{digest, printable};

/// The CEL parser recurses deeply before it reaches its own depth limit.
const PARSER_STACK: usize = 256 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct SourceFile {
    pub path: String,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Problem {
    pub file: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<u64>,
    pub message: String,
}

impl Problem {
    pub fn in_file(file: impl Into<String>, message: impl Into<String>) -> Self {
        Self { file: file.into(), line: None, column: None, message: message.into() }
    }

    fn at(file: &str, lines_before: u64, location: Option<Location>, message: String) -> Self {
        Self {
            line: Some(lines_before + location.map_or(1, |location| location.line())),
            column: location.map(|location| location.column()),
            ..Self::in_file(file, message)
        }
    }

    fn place(&self) -> String {
        [self.line, self.column].into_iter().flatten().fold(self.file.clone(), |place, at| format!("{place}:{at}"))
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&printable(&format!("{}: {}", self.place(), self.message)))
    }
}

impl PolicySet {
    /// `origin` names where the files were looked for, for faults of the set as a whole.
    pub fn load(origin: &str, files: &[SourceFile]) -> Result<Self, Vec<Problem>> {
        let failed =
            |cause: String| vec![Problem::in_file(origin, format!("the policies could not be parsed: {cause}"))];
        thread::scope(|scope| {
            let parser =
                thread::Builder::new().stack_size(PARSER_STACK).spawn_scoped(scope, || assemble(origin, files));
            parser
                .map_err(|error| failed(error.to_string()))?
                .join()
                .map_err(|_| failed("the parser gave up".into()))?
        })
    }
}

fn assemble(origin: &str, files: &[SourceFile]) -> Result<PolicySet, Vec<Problem>> {
    let mut set = PolicySet::default();
    let mut problems = Vec::new();
    let mut first_places: BTreeMap<String, String> = BTreeMap::new();
    for file in files {
        let text = file.text.replace("\r\n", "\n").replace('\r', "\n");
        for (lines_before, text) in documents(&text) {
            let problem = |location, message| Problem::at(&file.path, lines_before, location, message);
            let (content, location) = match document::parse(text) {
                Ok(Some(parsed)) => parsed,
                Ok(None) => continue,
                Err(fault) => {
                    problems.push(problem(fault.location, fault.message));
                    continue;
                }
            };
            let unique = match content {
                Content::Limits(limits) => {
                    set.limits = limits;
                    "a HealingLimits".to_owned()
                }
                Content::PostProvision(policy) => {
                    let unique = format!("a policy named {}", policy.name);
                    set.post_provision.push(Arc::from(policy));
                    unique
                }
                Content::Policy(policy) => {
                    let unique = format!("a policy named {}", policy.remedy.name);
                    set.policies.push(Arc::from(policy));
                    unique
                }
            };
            let here = problem(Some(location), String::new());
            match first_places.get(&unique) {
                Some(first) => {
                    problems.push(Problem { message: format!("there is already {unique}, at {first}"), ..here })
                }
                None => drop(first_places.insert(unique, here.place())),
            }
        }
    }
    if problems.is_empty() && set.summary().next().is_none() {
        problems.push(Problem::in_file(origin, "no policy found; policy files end in .yaml, .yml or .json"));
    }
    if !problems.is_empty() {
        return Err(problems);
    }
    set.policies.sort_by_key(|policy| (Reverse(policy.priority), policy.remedy.mode, policy.remedy.name.clone()));
    set.post_provision.sort_by_key(|policy| (Reverse(policy.spec.priority), policy.spec.mode, policy.name.clone()));
    let hashes: Vec<&str> = set.summary().map(|(_, _, hash)| hash).collect();
    set.hash = digest(&serde_json::json!([hashes, set.limits]).to_string(), 16);
    Ok(set)
}

/// Splits at `---`, which starts a document wherever it stands at the start of a line. Apart, each document can
/// have its own type and report its own error. Each comes with the number of lines before it.
fn documents(text: &str) -> Vec<(u64, &str)> {
    let text = text.trim_start_matches('\u{feff}');
    let mut found = Vec::new();
    let (mut start, mut lines_before, mut offset) = (0, 0, 0);
    let mut after_directive = false;
    for (number, line) in (0..).zip(text.split_inclusive('\n')) {
        let is_marker =
            line.strip_prefix("---").is_some_and(|rest| rest.chars().next().is_none_or(char::is_whitespace));
        if is_marker && !after_directive {
            found.push((lines_before, &text[start..offset]));
            (start, lines_before) = (offset, number);
        }
        after_directive = line.starts_with('%');
        offset += line.len();
    }
    found.push((lines_before, &text[start..]));
    found
}
