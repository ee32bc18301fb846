//! One history: a random fleet, a run of faults, and then calm.

use std::{
    fmt,
    iter::Sum,
    panic::{self, AssertUnwindSafe},
};

use fastrand::Rng;
use kbheal_model::{
    hold::Reason,
    time::{Duration, Time, timestamp},
    *,
};

use super::{
    actions,
    objections::FORBIDDEN_NODE,
    oracle::{Oracle, Violation, require},
    rules::{Rules, Trigger, pick},
    truth,
};
use crate::{
    pacing::LONGEST_PAUSE,
    tests::{
        Guard,
        world::{Blueprint, Breach, Engine, Flaw, Rule, World},
    },
};

pub const NODES: [&str; 7] = ["n1", "n2", "n3", "n4", "n5", "n6", FORBIDDEN_NODE];

pub struct History {
    pub rng: Rng,
    pub world: World,
    pub oracle: Oracle,
    pub clusters: Vec<&'static str>,
    pub instances: Vec<Text>,
    /// Someone has deleted one.
    pub lost_an_incident: bool,
    /// The first one ends the history.
    pub violation: Option<Violation>,
    story: Vec<(Time, String)>,
}

#[derive(Debug, Default)]
pub struct Tally {
    pub requests: u64,
    pub healed: u64,
    pub actions: u64,
    pub fences: u64,
    pub writes: u64,
}

impl Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        tallies.fold(Self::default(), |sum, more| Self {
            requests: sum.requests + more.requests,
            healed: sum.healed + more.healed,
            actions: sum.actions + more.actions,
            fences: sum.fences + more.fences,
            writes: sum.writes + more.writes,
        })
    }
}

pub struct Failure {
    seed: u64,
    violation: Violation,
    story: String,
}

impl Failure {
    /// The rule of safety that was broken, or else the gist of the complaint.
    pub fn kind(&self) -> String {
        let words = self.violation.what.split(' ').filter(|word| !word.contains(|it: char| it.is_ascii_digit()));
        Vec::from_iter(words.take(8)).join(" ")
    }

    pub fn blames(&self, guard: Guard) -> bool {
        self.violation.guards.contains(&guard)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seed, violation, story } = self;
        write!(out, "{story}\n{}\nTo repeat it: KBHEAL_SEED={seed} KBHEAL_HISTORIES=1", violation.what)
    }
}

/// Of ten histories, one has only ordinary losses, three have random policies, and six the shipped ones.
pub fn has_shipped_policies(seed: u64) -> bool {
    !(1..=3).contains(&(seed % 10))
}

pub fn run(seed: u64) -> Result<Tally, Failure> {
    let (rng, is_ordinary, are_shipped) = (Rng::with_seed(seed), seed.is_multiple_of(10), has_shipped_policies(seed));
    let mut history = if is_ordinary { History::ordinary(rng) } else { History::new(rng, are_shipped) };
    let unfold = if is_ordinary { History::unfold_ordinary } else { History::unfold };
    if panic::catch_unwind(AssertUnwindSafe(|| unfold(&mut history))).is_err() {
        history.violation = Some(Violation { guards: Vec::new(), what: "It ended in the panic above.".into() });
    }
    let History { world, oracle, violation, story, .. } = history;
    let Some(violation) = violation else {
        let [requests, healed, actions, fences, writes] = [
            world.requests.len(),
            oracle.healed.len(),
            world.actions.started.len(),
            world.medik8s.asked.len(),
            world.daemon.writes,
        ]
        .map(|n| n as u64);
        return Ok(Tally { requests, healed, actions, fences, writes });
    };
    let mut lines: Vec<String> = story.iter().map(|(time, what)| format!("{} * {what}", timestamp(*time))).collect();
    lines.extend(world.records().lines().map(str::to_owned));
    lines.sort_by(|a, b| a.split(' ').next().cmp(&b.split(' ').next()));
    Err(Failure { seed, violation, story: lines.join("\n") })
}

impl From<Breach> for Violation {
    fn from(Breach(rule, what): Breach) -> Self {
        Self {
            guards: Vec::from_iter((rule == Rule::LastHolder).then_some(Guard::Account)),
            what: format!("{rule:?}: {what}"),
        }
    }
}

/// Each line of releases, and the first without the swap race.
pub fn any_release(rng: &mut Rng, lines: &[KubeBlocks]) -> (World, String) {
    let line = pick(rng, lines);
    let mut world = World::empty(line, NODES.len(), Default::default());
    if line == KubeBlocks::V1_0 && rng.bool() {
        world.end_swap_race();
    }
    let release = Release::of(line, world.api.all());
    (world, format!("KubeBlocks {release}"))
}

impl History {
    pub fn of(rng: Rng, world: World, oracle: Oracle, clusters: Vec<&'static str>, layout: String) -> Self {
        let instances = world.replicas().map(|replica| replica.name.clone()).collect();
        Self {
            story: vec![(world.now, layout)],
            rng,
            world,
            oracle,
            clusters,
            instances,
            lost_an_incident: false,
            violation: None,
        }
    }

    fn new(mut rng: Rng, are_shipped: bool) -> Self {
        let at_a_time = pick(&mut rng, &[Some(1), Some(2), None, None]);
        let limits = [pick(&mut rng, &[2, 10, 10]), pick(&mut rng, &[1, 2, 7])];
        let (rules, engine, lines) = match are_shipped {
            true => (Rules::shipped(&mut rng), Engine::random(&mut rng), KubeBlocks::ALL),
            false => (Rules::random(&mut rng), Engine::MySql, &KubeBlocks::ALL[..2]),
        };
        let oracle = Oracle::new(rules, engine, at_a_time, limits);
        let (mut world, mut layout) = any_release(&mut rng, lines);
        layout += &match are_shipped {
            true => format!(" with {engine:?}"),
            false => format!("; maxConcurrent is {at_a_time:?}, and maxPerHour and maxNodesDown are {limits:?}"),
        };
        let allowed = Requirement { operator: Operator::NotIn, ..Requirement::is(HOSTNAME_LABEL, FORBIDDEN_NODE) };
        let clusters = ["db", "other"][..rng.usize(1..=2)].to_vec();
        for cluster in &clusters {
            let nodes = &NODES[rng.usize(..4)..][..pick(&mut rng, &[1, 2, 2, 3, 3])];
            let mut blueprint = Blueprint::on(cluster, nodes);
            blueprint.needs.node_affinity =
                vec![NodeTerm { match_expressions: vec![allowed.clone()], ..Default::default() }];
            blueprint.namespace = if *cluster == "other" && rng.bool() { "tenant" } else { "default" };
            layout += &format!("; {}/{cluster} is on {nodes:?}", blueprint.namespace);
            world.add_database(blueprint);
        }
        if are_shipped {
            world.run_engine(engine);
            world.rows.diverges |= engine == Engine::PostgreSql && rng.bool();
            world.rows.lags = rng.bool();
            if engine != Engine::Kafka && rng.u8(..3) == 0 {
                world.add_archive("db");
                let flaw = pick(&mut rng, &[None, None, Some(("db-log", Flaw::Gap)), Some(("db-b1", Flaw::Truncated))]);
                world.trials.flaws.extend(flaw.map(|(name, flaw)| (name.into(), flaw)));
            }
        }
        world.now = Duration::minutes(rng.u32(1..60)).after(world.now);
        Self::of(rng, world, oracle, clusters, layout)
    }

    fn unfold(&mut self) {
        self.reload();
        self.round(usize::MAX);
        let warm_up = pick(&mut self.rng, &[0, 2, 8]);
        self.pass_ticks(warm_up);
        self.random_omens();
        self.random_loss();
        for _ in 0..self.rng.u8(2..12) {
            let ticks = pick(&mut self.rng, &[0, 1, 2, 4, 8]);
            self.pass_ticks(ticks);
            // The stock policies wait for minutes, and keep a volume for days.
            if self.oracle.rules.are_shipped() {
                let minutes = pick(&mut self.rng, &[0, 0, 0, 0, 5, 5, 6, 6, 10, 16, 35]);
                (0..minutes).for_each(|_| self.tick(Duration::minutes(1)));
            }
            // The next event falls between two steps of the daemon.
            if self.rng.bool() {
                self.world.advance(Duration::seconds(30));
                let steps = self.rng.usize(..5);
                self.round(steps);
            }
            if self.violation.is_some() {
                return;
            }
            self.random_event();
        }
        self.pass_ticks(4);
        if self.rng.bool() {
            self.pass_days();
        }
        self.end_in_calm();
    }

    pub fn tell(&mut self, what: String) {
        self.story.push((self.world.now, what));
    }

    pub fn pass_ticks(&mut self, ticks: u8) {
        for _ in 0..ticks {
            let seconds = pick(&mut self.rng, &[10, 30, 60]);
            self.tick(Duration::seconds(seconds));
        }
    }

    /// A real daemon takes its routine proofs all along, so that none goes stale.
    pub fn tick(&mut self, length: Duration) {
        if self.oracle.rules.terms.trigger == Trigger::Stale && length > Duration::minutes(4) {
            self.tick(Duration::minutes(4));
            return self.tick(Duration::seconds(length.as_seconds() - 240));
        }
        self.leap(length);
    }

    /// Longer than an old volume is kept.
    pub fn pass_days(&mut self) {
        if self.violation.is_some() {
            return;
        }
        self.tell("four days pass".into());
        self.leap(Duration::days(4));
        self.pass_ticks(3);
    }

    pub fn leap(&mut self, length: Duration) {
        if self.violation.is_none() {
            // A daemon whose first write after the leap fails has not had that time to try again.
            if !self.world.daemon.mishaps.is_empty() {
                self.oracle.tracks.values_mut().for_each(|track| track.silent_since = None);
            }
            self.world.advance(length);
            self.round(usize::MAX);
        }
    }

    pub fn round(&mut self, most_steps: usize) {
        if self.violation.is_none() {
            self.violation = self.judged_round(most_steps).err();
        }
    }

    fn judged_round(&mut self, most_steps: usize) -> Result<(), Violation> {
        let Self { world, oracle, story, .. } = self;
        oracle.note_recoveries(world);
        oracle.note_losses(world);
        oracle.note_stale_replicas(world);
        oracle.has_had_mishaps |= !world.daemon.mishaps.is_empty();
        let was_unlucky = oracle.has_had_mishaps
            || world.daemon.last_failure.is_some_and(|at| !LONGEST_PAUSE.has_passed(at, world.now));
        for _ in 0..most_steps {
            let (requests, starts, writes) = (world.requests.len(), world.actions.started.len(), world.writes.len());
            let (fences, heirs) = (world.medik8s.asked.len(), world.heirs.len());
            if !world.judged_step()? {
                require(!world.daemon.spins, &[], || "The driver takes steps without end.".into())?;
                let is_rested = world.daemon.last_failure.is_none_or(|at| LONGEST_PAUSE.has_passed(at, world.now));
                let is_clear = world.has_clear_view() && is_rested;
                oracle.judge_silence(world)?;
                oracle.judge_losses(world)?;
                let is_hindered_once = world.has_clear_view() && world.troubles.blocked.len() == 1 && !was_unlucky;
                return match () {
                    () if is_clear => oracle.judge_clear_round(world),
                    () if is_hindered_once => oracle.judge_hindered_round(world),
                    () => Ok(()),
                };
            }
            if let Some(order) = world.requests.get(requests) {
                story.push((world.now, format!("{} is created for {}", order.name, order.instance)));
                oracle.judge_request(world, order)?;
            }
            if let Some(start) = world.actions.started.get(starts) {
                story.push((world.now, format!("the action starts on {} for {}", start.pod, start.run)));
                actions::judge_newest_start(world)?;
            }
            if let Some(node) = world.medik8s.asked.get(fences) {
                story.push((world.now, format!("{node} is being fenced")));
                if !oracle.rules.are_shipped() {
                    oracle.judge_fence(world, node)?;
                }
            }
            if let Some(heir) = world.heirs.get(heirs) {
                story.push((world.now, format!("the primary hands over to {heir}")));
                oracle.judge_heir(world, heir)?;
            }
            if world.writes.len() > writes {
                truth::judge_newest_write(world)?;
            }
            oracle.judge_healings(world)?;
            oracle.judge_records(world)?;
        }
        Ok(())
    }

    pub fn with_open_incidents(&self) -> Vec<Text> {
        let open = truth::real_incidents(&self.world).filter(|incident| incident.is_open());
        open.map(|incident| incident.spec.instance.clone()).collect()
    }

    pub fn approve(&mut self, instance: &str, overrides: &[Reason]) {
        self.tell(format!("{instance} is approved, overriding {overrides:?}"));
        self.oracle.note_approval(&self.world, instance, overrides);
        if self.oracle.is_the_teams_word(overrides) {
            self.world.approve_as_a_team(instance, overrides);
        } else {
            self.world.approve(instance, overrides);
        }
    }
}
