//! Turns the text of policy files into a set, whole or not at all.

mod checks;
mod document;
mod lint;
mod schema;
mod shape;
mod team;

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc, thread};

use document::{Content, Parsed};
use kbheal_model::text::digest;
pub use schema::json_schema;

use crate::{
    PolicySet,
    policy_test::PolicyTest,
    problem::{Fault, Flaw, Gravity, Page, Problem},
    spec::envelope::Kind,
    yaml,
};

/// The CEL parser recurses deeply before it reaches its own depth limit.
const PARSER_STACK: usize = 256 << 20;
const MOST_POLICIES: usize = 1_000;
const MOST_PROBLEMS: usize = 500;

#[derive(Clone, Debug, PartialEq)]
pub struct SourceFile {
    pub path: String,
    pub text: String,
}

/// All that can be said about policy files, for `validate` and `test`. It is stricter than [`PolicySet::load`].
#[derive(Debug, Default)]
pub struct Review {
    /// With the warnings. Incomplete if there are errors.
    pub set: PolicySet,
    pub tests: Vec<PolicyTest>,
    pub errors: Vec<Problem>,
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Run,
    Review,
}

impl PolicySet {
    /// `origin` names where the files were looked for, for faults of the set as a whole. Tests are passed over.
    pub fn load(origin: &str, files: &[SourceFile]) -> Result<Self, Vec<Problem>> {
        let Review { set, errors, .. } = on_large_stack(origin, files, Purpose::Run);
        if errors.is_empty() { Ok(set) } else { Err(errors) }
    }
}

impl Review {
    pub fn of(origin: &str, files: &[SourceFile]) -> Self {
        on_large_stack(origin, files, Purpose::Review)
    }
}

fn on_large_stack(origin: &str, files: &[SourceFile], purpose: Purpose) -> Review {
    let outcome = thread::scope(|scope| {
        let load = || Loader { origin, purpose, review: Review::default() }.load(files);
        let parser = thread::Builder::new().stack_size(PARSER_STACK).spawn_scoped(scope, load);
        parser.map_err(|error| error.to_string())?.join().map_err(|_| "the parser gave up".to_owned())
    });
    outcome.unwrap_or_else(|cause| Review {
        errors: vec![Problem::in_file(origin, format!("the policies could not be parsed: {cause}"))],
        ..Review::default()
    })
}

fn located(flaw: Flaw, Parsed { tree, .. }: &Parsed, gravity: Gravity) -> Fault {
    let path: Vec<&str> = flaw.path.iter().map(String::as_str).collect();
    Fault::new(gravity, if flaw.is_in_key { tree.key_span(&path) } else { tree.value_span(&path) }, flaw.message)
}

struct Loader<'a> {
    origin: &'a str,
    purpose: Purpose,
    review: Review,
}

impl Loader<'_> {
    fn load(mut self, files: &[SourceFile]) -> Review {
        let texts: Vec<String> = files.iter().map(|file| file.text.replace("\r\n", "\n").replace('\r', "\n")).collect();
        let pages = files.iter().zip(&texts).flat_map(|(file, text)| yaml::documents(&file.path, text));
        let documents: Vec<Parsed> = pages.filter_map(|page| self.parse(page)).collect();
        let is_policy = |one: &&Parsed| matches!(one.kind(), Some(Kind::HealingPolicy | Kind::PostProvisionPolicy));
        let policies: Vec<&Parsed> = documents.iter().filter(is_policy).collect();
        if let Some(first_too_many) = policies.get(MOST_POLICIES) {
            let message = format!("a set may have {MOST_POLICIES} policies at most, and this has {}", policies.len());
            self.note(
                first_too_many.page,
                Fault::new(Gravity::Mistake, first_too_many.tree.value_span(&["kind"]), message),
            );
            if self.purpose == Purpose::Review {
                return self.review;
            }
        }
        let by_name: BTreeMap<String, &Parsed> = policies.iter().filter_map(|one| Some((one.name()?, *one))).collect();
        // A document that is not YAML may be the very policy that a test names.
        let names: Option<Vec<&str>> =
            self.review.errors.is_empty().then(|| by_name.keys().map(String::as_str).collect());
        let mut first_places = BTreeMap::new();
        for document in &documents {
            if self.review.errors.len() < MOST_PROBLEMS {
                self.take_in(document, names.as_deref());
                self.require_unique(document, &mut first_places);
            }
        }
        self.review.set.documents = documents.iter().map(|document| document.page.text.to_owned()).collect();
        self.settle_order();
        for (name, flaw) in lint::flaws(&self.review.set) {
            let Some(document) = by_name.get(name.as_str()) else { continue };
            self.note(document.page, located(flaw, document, Gravity::Warning));
        }
        self.finish(files)
    }

    fn parse<'p>(&mut self, page: Page<'p>) -> Option<Parsed<'p>> {
        let skips_tests = self.purpose == Purpose::Run;
        match yaml::parse(page.text) {
            Ok(tree) => tree
                .filter(|tree| !tree.is_null())
                .map(|tree| Parsed { page, tree })
                .filter(|parsed| !(skips_tests && parsed.is_only_a_test())),
            Err(_) if skips_tests && document::looks_like_test(page.text) => None,
            Err(fault) => {
                self.note(page, fault);
                None
            }
        }
    }

    fn take_in(&mut self, document: &Parsed, policy_names: Option<&[&str]>) {
        let mut faults = Vec::new();
        let Review { set, tests, .. } = &mut self.review;
        match document.read(&mut faults) {
            Some(Content::Limits(limits)) => set.limits = limits.with_a_budget(),
            Some(Content::Delegation(spec)) => set.delegations.push(Arc::new(spec)),
            Some(Content::Waiver(waiver)) => set.waivers.push(waiver),
            Some(Content::Policy(policy)) => set.policies.push(Arc::from(policy)),
            Some(Content::PostProvision(policy)) => set.post_provision.push(Arc::from(policy)),
            Some(Content::RestoreTest(test)) => set.restore_tests.push(Arc::from(test)),
            Some(Content::Recipe(recipe)) => {
                faults.extend(recipe.spec.flaws().into_iter().map(|flaw| located(flaw, document, Gravity::Fatal)));
                set.recipes.push(Arc::from(recipe));
            }
            Some(Content::Test(name, spec)) => {
                let Parsed { page, tree } = document;
                faults.extend(spec.flaws(policy_names).into_iter().map(|flaw| located(flaw, document, Gravity::Fatal)));
                tests.push(PolicyTest::new(name, *spec, |path| page.problem(&tree.key_span(path), "")));
            }
            None => {}
        }
        faults.into_iter().for_each(|fault| self.note(document.page, fault));
    }

    fn require_unique(&mut self, document: &Parsed, first_places: &mut BTreeMap<String, String>) {
        let unique = match (document.kind(), document.name()) {
            (Some(Kind::HealingLimits), _) => "a HealingLimits".to_owned(),
            (Some(Kind::PolicyTest), Some(name)) => format!("a test named {name}"),
            (Some(Kind::EngineRecipe), Some(name)) => format!("a recipe named {name}"),
            (Some(Kind::Delegation), Some(name)) => format!("a Delegation named {name}"),
            (Some(Kind::DrillWaiver), Some(name)) => format!("a waiver named {name}"),
            (Some(_), Some(name)) => format!("a policy named {name}"),
            _ => return,
        };
        let span = document.tree.value_span(&["metadata", "name"]);
        match first_places.get(&unique) {
            Some(first) => {
                self.note(document.page, Fault::fatal(span, format!("there is already {unique}, at {first}")))
            }
            None => drop(first_places.insert(unique, document.page.problem(&span, "").place())),
        }
    }

    fn note(&mut self, page: Page, fault: Fault) {
        let problems = match (fault.gravity, self.purpose) {
            (Gravity::Fatal, _) | (Gravity::Mistake, Purpose::Review) => &mut self.review.errors,
            _ => &mut self.review.set.warnings,
        };
        if problems.len() < MOST_PROBLEMS {
            problems.push(page.problem(&fault.span, fault.message));
        }
    }

    fn settle_order(&mut self) {
        let set = &mut self.review.set;
        set.sort_policies();
        set.post_provision.sort_by_key(|policy| (Reverse(policy.spec.priority), policy.spec.mode, policy.name.clone()));
        set.restore_tests.sort_by_key(|test| (Reverse(test.spec.mode), test.name.clone()));
        set.recipes.sort_by(|one, other| one.name.cmp(&other.name));
        // Recipes and Delegations join the list, so that a set without any keeps the hash it always had.
        let recipes = set.recipes.iter().map(|recipe| serde_json::json!([recipe.name, recipe.spec]));
        let hashes: Vec<_> = set
            .summary()
            .map(|(_, _, hash)| hash.into())
            .chain(recipes)
            .chain(set.delegations.iter().map(|it| serde_json::json!(**it)))
            .collect();
        set.hash = digest(&serde_json::json!([hashes, set.limits]).to_string(), 16);
    }

    fn finish(mut self, files: &[SourceFile]) -> Review {
        let Review { set, errors, .. } = &mut self.review;
        let has_only_waivers = self.purpose == Purpose::Review && !set.waivers.is_empty();
        if errors.is_empty() && set.summary().next().is_none() && !set.delegates() && !has_only_waivers {
            errors.push(Problem::in_file(self.origin, "no policy found; policy files end in .yaml, .yml or .json"));
        }
        let ranks: BTreeMap<&str, usize> = files.iter().map(|file| file.path.as_str()).zip(0..).collect();
        for problems in [errors, &mut set.warnings] {
            let is_cut_short = problems.len() >= MOST_PROBLEMS;
            problems.sort_by_key(|problem| (ranks.get(problem.file.as_str()).copied(), problem.line, problem.column));
            // An alias repeats its anchor's faults.
            problems.dedup();
            let more = || Problem::in_file(self.origin, format!("only the first {MOST_PROBLEMS} problems are listed"));
            problems.extend(is_cut_short.then(more));
        }
        self.review
    }
}
