//! The shipped policies and random ones, each both as the oracle understands it and as the engine loads it.

use std::sync::OnceLock;

use fastrand::Rng;
use kbheal_model::{Mode, Source, time::Duration};
use kbheal_policy::PolicySet;
use serde_json::json;

use crate::tests::world::{
    delegation, node_fencing, parse, policy, post_provision_policy, recipe, restore_test, shipped_with,
};

pub const TIMEOUT: Duration = Duration::minutes(12);
/// The window of a policy that has one opens on the hour.
pub const WINDOW_MINUTES: u32 = 30;

const FAILING: &str = "node.ready && node.taints.exists(it, it.key == 'failing')";
/// Compiling a policy takes longer than a history, so histories share these.
static POOL: [OnceLock<Rules>; 128] = [const { OnceLock::new() }; 128];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trigger {
    NodeGone,
    Unready,
    /// Matches the healthy instances of a degraded component too.
    Reckless,
    Corruption,
    /// Ready and failing its proof, with allowReady.
    Stale,
    /// A taint on a node that works, with evacuate.
    FailingDisk,
    /// Fails to evaluate.
    Faulty,
    /// The stock policies and the built-in recipes, with some of the examples.
    Shipped,
}

#[derive(Debug)]
pub struct Terms {
    pub trigger: Trigger,
    pub mode: Mode,
    pub sustained_for: Duration,
    pub sources: &'static [Source],
    pub force: bool,
    pub allow_data_loss: bool,
    pub has_window: bool,
    /// The recipe says that an empty volume does harm.
    pub forbids_empty: bool,
    pub max_attempts: usize,
    pub backoff: Duration,
    pub fences: bool,
    /// A Delegation that allows nothing covers every namespace.
    pub is_delegated: bool,
}

pub struct Rules {
    pub terms: Terms,
    pub policies: PolicySet,
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

impl Rules {
    pub fn random(rng: &mut Rng) -> &'static Self {
        let index = rng.u8(..POOL.len() as u8);
        POOL[usize::from(index)].get_or_init(|| Self::compile(Terms::random(&mut Rng::with_seed(index.into()))))
    }

    pub fn shipped(rng: &mut Rng) -> &'static Self {
        static POOL: [OnceLock<Rules>; 4] = [const { OnceLock::new() }; 4];
        let index = pick(rng, &[0, 0, 0, 1, 2, 3]);
        POOL[index].get_or_init(|| {
            let rebuild = json!({"from": ["Recommended"], "evacuate": true});
            let failing = json!({"when": FAILING, "for": "10m", "rebuild": rebuild});
            let fencing = json!({
                "when": "node.exists && !node.ready && !node.gone && volume.local", "priority": 1,
                "rebuild": {"from": ["Recommended"]}, "nodeFencing": node_fencing(),
            });
            let teams = delegation(json!({"namespaces": ["default", "tenant"], "maxMode": "Enforce"}));
            let tests = restore_test(json!({"schedule": "7 */2 * * *"}));
            let more =
                [vec![], vec![policy("failing-disk", failing), tests], vec![policy("fence", fencing)], vec![teams]];
            let terms = Terms {
                trigger: Trigger::Shipped,
                mode: Mode::Enforce,
                sources: &[Source::LatestFullBackup, Source::Replica],
                has_window: false,
                forbids_empty: false,
                fences: index == 2,
                ..Terms::random(&mut Rng::with_seed(0))
            };
            Self { terms, policies: shipped_with(&more[index]) }
        })
    }

    /// It acts on a node that is not Ready, and may neither force nor fence.
    pub fn needing_force() -> &'static Self {
        let suits = |it: &&Self| {
            it.terms.trigger == Trigger::Unready
                && it.terms.mode == Mode::Enforce
                && !it.terms.force
                && !it.terms.fences
        };
        (0..).map(|seed| Self::random(&mut Rng::with_seed(seed))).find(suits).unwrap()
    }

    pub fn are_shipped(&self) -> bool {
        self.terms.trigger == Trigger::Shipped
    }

    fn compile(terms: Terms) -> Self {
        let when = match terms.trigger {
            Trigger::NodeGone => "node.gone && volume.local",
            Trigger::Unready => "!pod.ready || !node.ready",
            Trigger::Reckless => "component.healthyReplicas < component.replicas",
            Trigger::Corruption => "pod.crashLooping",
            Trigger::Stale => "pod.ready && node.ready && !pod.passesProof",
            Trigger::FailingDisk => FAILING,
            Trigger::Shipped => unreachable!("these are loaded from their files"),
            Trigger::Faulty => "!pod.ready && cluster.labels.tier == 'gold'",
        };
        let mut spec = json!({
            "mode": terms.mode,
            "when": when,
            "for": terms.sustained_for,
            "rebuild": {
                "from": terms.sources,
                "force": terms.force,
                "allowDataLoss": terms.allow_data_loss,
                "timeout": TIMEOUT,
            },
            "retry": {"maxAttempts": terms.max_attempts, "backoff": terms.backoff},
        });
        if terms.trigger == Trigger::Corruption {
            spec["logMatches"] = json!("page corruption");
        }
        if terms.trigger == Trigger::Stale {
            spec["rebuild"]["allowReady"] = json!(true);
        }
        if terms.trigger == Trigger::FailingDisk {
            spec["rebuild"]["evacuate"] = json!(true);
        }
        if terms.fences {
            spec["nodeFencing"] = node_fencing();
        }
        if terms.has_window {
            spec["windows"] = json!([{"cron": "0 * * * *", "duration": Duration::minutes(WINDOW_MINUTES)}]);
        }
        let harms = if terms.forbids_empty { json!({"emptyVolume": "It exits."}) } else { json!({}) };
        let proof = json!({"cel": "true", "within": "3m"});
        let actions = post_provision_policy(json!({"triggers": ["Provision", "Rebuild"]}));

        let mut documents = vec![policy("heal", spec), actions, recipe(json!({"unsafe": harms, "proof": proof}))];
        documents.extend(
            terms.is_delegated.then(|| delegation(json!({"namespaces": ["default", "tenant"], "maxMode": "Enforce"}))),
        );
        if terms.trigger == Trigger::Faulty {
            documents.push(policy("outranked", json!({"priority": -1, "when": "!pod.ready", "for": "0s"})));
        }
        Self { terms, policies: parse(&documents) }
    }

    pub fn hash(&self) -> &str {
        &self.policies.policies[0].spec.hash
    }
}

impl Terms {
    fn random(rng: &mut Rng) -> Self {
        use Source::{LatestFullBackup as Latest, NewBackup, Replica};
        use Trigger::*;
        let triggers = [
            NodeGone,
            NodeGone,
            NodeGone,
            Unready,
            Unready,
            Unready,
            Unready,
            Reckless,
            Corruption,
            Faulty,
            Stale,
            FailingDisk,
        ];
        let sources: [&[Source]; 5] = [&[Latest], &[Latest], &[Latest, Replica], &[NewBackup, Latest], &[Replica]];
        let trigger = pick(rng, &triggers);
        Self {
            trigger,
            mode: match rng.u8(..12) {
                0 => Mode::Observe,
                1 | 2 => Mode::Approve,
                _ => Mode::Enforce,
            },
            sustained_for: Duration::minutes(pick(rng, &[0, 1, 3])),
            sources: pick(rng, &sources),
            force: rng.bool() || trigger == Reckless,
            allow_data_loss: rng.u8(..3) == 0,
            forbids_empty: rng.u8(..6) == 0,
            has_window: rng.u8(..8) == 0,
            max_attempts: pick(rng, &[1, 2, 3]),
            backoff: Duration::minutes(pick(rng, &[0, 5])),
            fences: trigger == Unready && rng.bool(),
            is_delegated: rng.u8(..5) == 0,
        }
    }
}
