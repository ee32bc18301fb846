//! The engine in process: memory, the cost of one event, and a drill of every node.

use std::{
    env,
    io::{self, BufRead, BufReader, Write},
    process::{self, Child, ChildStdout, Command, Stdio},
    time::Duration,
};

use anyhow::{Context as _, anyhow, bail, ensure};
use kbheal_engine::{
    Answer, Context, Driver, Effect, Options, report,
    report::{Detail, Drill, DrillOutcome},
};
use kbheal_k8s::decode;
use kbheal_model::{Kind, Node, snapshot::Snapshot, time::Time};
use kbheal_policy::{PolicySet, SourceFile};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    fleet::{Fleet, NOW},
    meter::{median, resident_mib, timed},
    policies,
};

/// A shared machine's speed drifts within seconds, so the two sizes take short turns.
const TURNS: usize = 40;
const EVENTS_PER_TURN: usize = 500;
const DRILLS: usize = 9;
const INSTANCES_PER_NODE: usize = 6;

#[derive(Serialize, Deserialize)]
struct Loaded {
    bytes_per_instance: f64,
    drill: Duration,
}

/// A process that runs [`at`]. In one process, the two fleets would share their table of names.
struct Player {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Player {
    fn start(instances: &str) -> anyhow::Result<(Self, Loaded)> {
        let mut command = Command::new(env::current_exe()?);
        let mut child = command.args(["replay-at", instances]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let mut player = Self { answers: BufReader::new(child.stdout.take().context("no stdout")?), child };
        let loaded = player.answer()?;
        Ok((player, loaded))
    }

    /// The median cost of an event in one turn.
    fn play(&mut self, kind: Kind) -> anyhow::Result<Duration> {
        writeln!(self.child.stdin.as_ref().context("no stdin")?, "{kind}")?;
        self.answer()
    }

    fn answer<T: DeserializeOwned>(&mut self) -> anyhow::Result<T> {
        let line = (&mut self.answers).lines().next().context("the replay has failed")??;
        Ok(serde_json::from_str(&line)?)
    }
}

pub fn compare() -> anyhow::Result<()> {
    let ((mut small, _), (mut large, loaded)) = (Player::start("3000")?, Player::start("30000")?);
    for kind in [Kind::Pod, Kind::Node, Kind::Backup] {
        let turns = (0..TURNS).map(|_| Ok((small.play(kind)?, large.play(kind)?)));
        let (at_small, at_large) = turns.collect::<anyhow::Result<(Vec<_>, Vec<_>)>>()?;
        let (small, large) = (median(&at_small), median(&at_large));
        let ratio = large.div_duration_f64(small);
        println!("one {kind} event: {small:.1?} at 3,000 instances, {large:.1?} at 30,000: {ratio:.2} times");
    }
    println!("memory at 30,000: {:.2} KiB an instance", loaded.bytes_per_instance / 1024.0);
    println!("a drill of 5,000 nodes: {:.2?}", loaded.drill);
    // Waiting closes the input, at which each ends.
    ensure!(small.child.wait()?.success() && large.child.wait()?.success());
    Ok(())
}

/// Loads a fleet, then plays a turn for each kind that is named on stdin.
pub fn at(instances: usize) -> anyhow::Result<()> {
    let (fleet, now): (_, Time) = (Fleet::new(instances / INSTANCES_PER_NODE, instances)?, NOW.parse()?);
    let files = [SourceFile { path: "policies".to_owned(), text: policies::hundred()? }];
    let policies = PolicySet::load("policies", &files).map_err(|problems| anyhow!("{problems:?}"))?;
    ensure!(policies.policies.len() == 100);

    let before = resident_mib(process::id());
    let mut driver = Driver::new(Context::new(Snapshot::default(), policies, Options::default()));
    for json in fleet.objects() {
        let kind = Kind::ALL.iter().find(|kind| json[..json.len().min(120)].contains(&format!(r#""kind":"{kind}""#)));
        driver.context.snapshot.apply(decode::object(*kind.ok_or_else(|| anyhow!("no kind in {json}"))?, &json)?);
    }
    open_accounts(&mut driver, fleet.clusters, now)?;
    ensure!(is_at_rest(&mut driver, now) && report::counts(&driver.context, now).instances == instances);
    let bytes_per_instance = (resident_mib(process::id()) - before) * 1024.0 * 1024.0 / instances as f64;

    let mut drills = Vec::new();
    for _ in 0..DRILLS {
        let (time, forecasts) = timed(|| {
            Drill::new(&driver.context, Detail::Verdict, now)
                .lose_each(&driver.context.snapshot.all::<Node>().collect::<Vec<_>>())
        });
        ensure!(
            forecasts.iter().filter(|it| it.outcome == DrillOutcome::Healed).count() == instances,
            "{:?}",
            forecasts[0]
        );
        drills.push(time);
    }
    println!("{}", serde_json::to_string(&Loaded { bytes_per_instance, drill: median(&drills) })?);

    fastrand::seed(1);
    for (turn, name) in io::stdin().lines().enumerate() {
        let name = name?;
        let kind = *Kind::ALL.iter().find(|kind| kind.name() == name).context("no such kind")?;
        let mut costs = Vec::new();
        for event in 0..EVENTS_PER_TURN {
            let object = match kind {
                Kind::Node => fleet.node(fastrand::usize(..fleet.nodes)),
                _ => fleet.cluster(fastrand::usize(..fleet.clusters), Some(kind.name())).next().unwrap_or_default(),
            };
            // A new label changes what policies see, so no event is skipped as a repeat.
            let json = object.replacen(r#""labels":{"#, &format!(r#""labels":{{"event":"{turn}-{event}","#), 1);
            let (cost, is_taken_in) = timed(|| {
                decode::object(kind, &json).is_ok_and(|it| driver.context.snapshot.apply(it))
                    && is_at_rest(&mut driver, now)
            });
            ensure!(is_taken_in, "the event changed nothing, or too much");
            costs.push(cost);
        }
        println!("{}", serde_json::to_string(&median(&costs))?);
    }
    Ok(())
}

/// A daemon does this once, when it first sees a fleet.
fn open_accounts(driver: &mut Driver, components: usize, now: Time) -> anyhow::Result<()> {
    for _ in 0..components {
        // The first call may only end a turn.
        let step = driver.next_step(now).or_else(|| driver.next_step(now)).context("an account is missing")?;
        let Effect::StoreAccount(account) = &step.effect else { bail!("a healthy fleet calls for {step:?}") };
        driver.context.snapshot.apply(account.as_ref().clone());
        driver.complete(&step, Ok(Answer::Done), now);
    }
    Ok(())
}

/// The clock stands still, so a later look never falls due.
fn is_at_rest(driver: &mut Driver, now: Time) -> bool {
    driver.next_step(now).is_none() && driver.next_look(now).is_none_or(|look| look > now)
}
