//! What happens outside the lab's namespaces: gathering its files, starting it and entering it.

mod home;
mod inputs;
mod kbheal;
mod namespaces;
mod programs;

use anyhow::{Result, bail};
use tokio::signal::unix::{SignalKind, signal};

use self::namespaces::Namespaces;
pub use self::{home::Home, inputs::Inputs, kbheal::KbhealBuild};

pub async fn run_once(home: &Home, inputs: &Inputs, kbheal: &KbhealBuild, scenes: &[String]) -> Result<bool> {
    let _lease = home.take()?;
    inputs.stage(home)?;
    kbheal.stage(home)?;
    with_lab(home, async |_| perform(home, scenes).await).await?.map_or_else(|| bail!("interrupted"), Ok)
}

pub async fn keep_up(home: &Home, inputs: &Inputs) -> Result<bool> {
    let _lease = home.take()?;
    inputs.stage(home)?;
    let stay = async |lab: &mut Namespaces| {
        println!("Use `cargo lab play` and `cargo lab exec` in another terminal. Ctrl-C takes the lab down.");
        Err(lab.ended().await)
    };
    Ok(with_lab(home, stay).await?.unwrap_or(true))
}

pub async fn play(home: &Home, kbheal: &KbhealBuild, scenes: &[String]) -> Result<bool> {
    let _turn = home.take_turn()?;
    inputs::stage_lab(home)?;
    kbheal.stage(home)?;
    perform(home, scenes).await
}

pub async fn exec(home: &Home, command: &[String]) -> Result<bool> {
    Ok(namespaces::enter(home)?.args(command).status().await?.success())
}

async fn perform(home: &Home, scenes: &[String]) -> Result<bool> {
    inputs::stage_servers(home, scenes)?;
    let passed = namespaces::enter(home)?.args(["lab", "perform"]).args(scenes).status().await?.success();
    println!("The Incidents and the logs are in {}.", home.file("logs").display());
    Ok(passed)
}

/// Returns nothing if a signal came first. Either way the lab is down by then.
async fn with_lab(home: &Home, work: impl AsyncFnOnce(&mut Namespaces) -> Result<bool>) -> Result<Option<bool>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut lab = Namespaces::create(home).await?;
    let outcome = tokio::select! {
        outcome = async { lab.wait_until_up(home).await?; work(&mut lab).await } => outcome.map(Some),
        _ = interrupt.recv() => Ok(None),
        _ = terminate.recv() => Ok(None),
    };
    lab.end().await?;
    outcome
}
