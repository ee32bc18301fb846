//! Plays scenes one after another, and judges each.

use std::panic::AssertUnwindSafe;

use anyhow::Result;
use futures::FutureExt;
use kbheal_testbed::Api;

use super::{NAMESPACE, Narrator, Stage};
use crate::cluster::{self, images};
use crate::scenes::{self, Scene};

/// Returns whether all passed.
pub async fn perform(names: &[String]) -> Result<bool> {
    let (api, kbheal_tag) = (cluster::connect()?, images::load_kbheal()?);
    let (mut results, mut all_passed) = (vec![], true);
    for scene in scenes::named(names) {
        println!("\n{}", scene.name);
        let narrator = Narrator::new();
        let (rows, flaws) = play(&api, scene, &kbheal_tag, &narrator).await;
        let verdict = if flaws.is_empty() { "PASS" } else { "FAIL" };
        let reasons: String = flaws.iter().map(|flaw| format!("\n        {}", flaw.replace('\n', "; "))).collect();
        let result = format!("{verdict}  {} in {} s: {rows}{reasons}", scene.name, narrator.seconds());
        narrator.say(&result);
        narrator.keep_evidence(scene.name)?;
        results.push(result);
        all_passed &= flaws.is_empty();
    }
    println!("\n{}", results.join("\n"));
    Ok(all_passed)
}

/// The count of the rows, and what was wrong.
async fn play(api: &Api, scene: &Scene, kbheal_tag: &str, narrator: &Narrator) -> (String, Vec<String>) {
    let stage = match attempt(Stage::set(api, scene, kbheal_tag, narrator.clone())).await {
        Ok(stage) => stage,
        Err(why) => return ("the stage could not be set".into(), vec![why]),
    };
    let following = tokio::spawn(narrator.clone().follow(api.clone()));
    let story = attempt((scene.story)(&stage)).await;
    let ending = attempt(judge(&stage)).await;
    following.abort();
    if let Ok(Err(error)) = following.await {
        stage.expect(false, &format!("{error:#}"));
    }
    let flaws = stage.flaws.take().into_iter().chain(story.err()).chain(ending.clone().err()).collect();
    (ending.unwrap_or_else(|_| "the rows could not be counted".into()), flaws)
}

async fn judge(stage: &Stage) -> String {
    let mut rows = stage.count_at_the_end().await;
    if stage.aside.borrow().is_empty() {
        stage.expect_old_volumes_are_due().await;
    } else {
        rows += &format!("; {}", stage.count_what_is_aside().await);
    }
    if let Err(why) = attempt(stage.command(&format!("copies --namespace {NAMESPACE}"))).await {
        stage.expect(false, &why);
    }
    rows
}

/// Turns a panic into its message.
async fn attempt<T>(work: impl Future<Output = T>) -> Result<T, String> {
    let outcome = AssertUnwindSafe(work).catch_unwind().await;
    outcome.map_err(|panic| panic.downcast_ref::<String>().cloned().unwrap_or_else(|| "the scene panicked".into()))
}
