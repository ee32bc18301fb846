//! `cargo bench -- PART...` measures and prints; it checks only that what it measured did happen.
//!
//! The parts are `replay`, `file`, `audit`, `live`, `proofs`, `commands`, `node`, `soak`, `takeover`, `requests` and
//! `reload`. With none, the first four run.

mod audit;
mod file;
mod fleet;
mod live;
mod meter;
mod node;
mod policies;
mod reload;
mod replay;
mod requests;
mod soak;
mod takeover;

use anyhow::bail;

/// The image's program is built for another target than the benchmark and its baselines.
const KBHEAL: &str = match option_env!("KBHEAL_PROGRAM") {
    Some(program) => program,
    None => env!("CARGO_BIN_EXE_kbheal"),
};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let given: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let given: Vec<&str> = given.iter().map(String::as_str).collect();
    // Memory is measured in a process that does nothing else.
    match given[..] {
        ["replay-at", instances] => return replay::at(instances.parse()?),
        ["reflectors"] => return live::reflect().await,
        _ => {}
    }
    for part in if given.is_empty() { &["replay", "file", "audit", "live"][..] } else { &given } {
        println!("== {part}");
        match *part {
            "replay" => replay::compare()?,
            "file" => file::measure()?,
            "audit" => audit::measure()?,
            "live" => live::measure().await?,
            "proofs" => live::proofs::measure().await?,
            "commands" => live::commands::measure().await?,
            "node" => node::measure().await?,
            "soak" => soak::measure().await?,
            "takeover" => takeover::measure().await,
            "requests" => requests::measure().await?,
            "reload" => reload::measure().await?,
            other => bail!("there is no part {other}"),
        }
    }
    Ok(())
}
