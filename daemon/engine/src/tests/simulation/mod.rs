//! Random histories of faults, judged by an oracle that knows the truth.
//!
//! `KBHEAL_HISTORIES` sets how many run and `KBHEAL_SEED` the seed of the first; the others count up from it.

mod actions;
mod commands;
mod ending;
mod events;
mod fences;
mod history;
mod liveness;
mod objections;
mod oracle;
mod ordinary;
mod others;
mod rules;
mod silence;
mod stale;
mod track;
mod truth;

use std::{collections::BTreeMap, env, num::NonZero, sync::Mutex, thread};

use history::Tally;
use kbheal_model::hold::Reason;

use super::Guard;

/// With the system's allocator, a third of a history's time goes on `malloc`.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const MOST_STORIES: usize = 3;

fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

#[test]
fn random_histories_are_safe_and_end_healed() {
    let (first, count) = (setting("KBHEAL_SEED").unwrap_or(0), setting("KBHEAL_HISTORIES").unwrap_or(2000));
    let workers = thread::available_parallelism().map_or(1, NonZero::get);
    // A long run goes on after a failure, so that one run shows them all.
    let failed = Mutex::new(BTreeMap::<String, Vec<u64>>::new());
    let run = |seed| {
        history::run(seed).unwrap_or_else(|failure| {
            let mut failed = failed.lock().unwrap();
            if failed.values().map(Vec::len).sum::<usize>() < MOST_STORIES {
                println!("{failure}\n");
            }
            failed.entry(failure.kind()).or_default().push(seed);
            Tally::default()
        })
    };
    let work = |worker| (0..count).skip(worker).step_by(workers).map(|nth| run(first.wrapping_add(nth))).sum::<Tally>();
    let tally: Tally = thread::scope(|scope| {
        let running: Vec<_> = (0..workers).map(|worker| scope.spawn(move || work(worker))).collect();
        running.into_iter().map(|worker| worker.join().unwrap()).sum()
    });
    println!("{count} histories: {tally:?}");
    let failed = failed.into_inner().unwrap();
    for (kind, seeds) in &failed {
        println!("{} failed with \"{kind}\", such as the seeds {:?}", seeds.len(), &seeds[..seeds.len().min(8)]);
    }
    assert!(failed.is_empty(), "some histories failed");
    // Only the three histories in ten that have random policies have actions and fences.
    assert!(
        count < 100 || tally.healed > count / 2 && tally.actions.min(tally.fences * 10) > count / 10,
        "too little happened to prove anything"
    );
}

#[test]
fn the_simulation_fails_without_any_one_guard() {
    let guards = Reason::ALL.iter().copied().map(Guard::Hold).chain(Guard::BESIDE_HOLDS).rev();
    for guard in guards {
        let shows_it = |seed: &u64| {
            let failure = guard.while_off(|| history::run(*seed)).err();
            // Without the live view, any of the holds can be missed.
            let is_blamed = failure.is_some_and(|failure| failure.blames(guard) || guard == Guard::LiveView);
            is_blamed && history::run(*seed).is_ok()
        };
        let needs_shipped = matches!(guard, Guard::Account | Guard::Hold(Reason::StalePrimary));
        let mut seeds = (0..20_000).filter(|seed| history::has_shipped_policies(*seed) == needs_shipped);
        let seed = seeds.find(shows_it).unwrap_or_else(|| panic!("nothing goes wrong without {guard:?}"));
        println!("{guard:?} is missed first in history {seed}");
    }
}
