//! `kbheal status`

use std::{io::IsTerminal, time::Duration};

use chrono::Utc;
use clap::Args;
use kbheal_k8s::{
    Api, discovery,
    standing::{self, Standing},
};
use kbheal_model::time::timestamp;
use serde_json::json;

use crate::{
    answers::{
        Printout,
        status::{Status, topical},
    },
    args::ClusterArgs,
    asking::{Asker, DaemonsLease, Leader, Silence},
    output::{self, Format},
};

const LOOK_EVERY: Duration = Duration::from_secs(3);

#[derive(Args)]
pub struct StatusArgs {
    /// Keep printing it as it changes
    #[arg(short, long)]
    watch: bool,
    #[command(flatten)]
    lease: DaemonsLease,
}

pub async fn status(args: &StatusArgs, cluster: &ClusterArgs, format: Format) -> anyhow::Result<()> {
    let api = cluster.connect().await?;
    discovery::require_crds(&api).await?;
    let mut shown = None;
    loop {
        match look(&api, args, cluster, format).await.map(|printout| (printout.json, printout.lines)) {
            Ok(status) if shown.as_ref() != Some(&status) => {
                if args.watch && format == Format::Text {
                    let clear = if std::io::stdout().is_terminal() { "\x1b[2J\x1b[H" } else { "\n" };
                    output::stream(|out| Ok(writeln!(out, "{clear}As of {}", timestamp(Utc::now()))?))?;
                }
                format.print(&status.0, || status.1.clone())?;
                shown = Some(status);
            }
            Ok(_) => {}
            // The API server may well be in trouble just when someone watches.
            Err(error) if shown.is_some() => tracing::warn!(cause = error.to_string(), "cannot look just now"),
            Err(error) => return Err(error),
        }
        if !args.watch {
            return Ok(());
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

async fn look(api: &Api, args: &StatusArgs, cluster: &ClusterArgs, format: Format) -> anyhow::Result<Printout> {
    let asker = args.lease.find(api.clone()).await?;
    let standing = match standing::read(api, &asker.lease).await {
        Err(error) if error.is_refusal() => None,
        read => read?,
    };
    let is_unattended = asker.leader == Leader::None;
    let mut question =
        Status { daemon: about_the_daemon(&asker, standing.as_ref()), is_unattended, ..Status::default() };
    let mut printout = match asker.ask_the_daemon(&question, cluster, format).await? {
        Ok(printout) => printout,
        Err(silence) => {
            if let Silence::Absent(why) = &silence
                && !is_unattended
            {
                question.daemon.push(topical("Daemon", &format!("Its word is missing: {why}.")));
            }
            question.done_about =
                standing.iter().filter(|_| !is_unattended).flat_map(|it| it.done_about.clone()).collect();
            asker.answer_here(&question, &silence, cluster, format).await?
        }
    };
    if format == Format::Json {
        let leader = if let Leader::Named(name) = &asker.leader { Some(name) } else { None };
        (printout.json["leader"], printout.json["daemon"]) = (json!(leader), json!(standing));
    }
    Ok(printout)
}

fn about_the_daemon(Asker { leader, lease, .. }: &Asker, standing: Option<&Standing>) -> Vec<String> {
    let mut lines = Vec::new();
    let mut say = |topic: &str, text: String| lines.push(topical(topic, &text));
    match leader {
        Leader::Named(name) if standing.is_some_and(|it| it.observe_only) => {
            say("Leader", format!("{name}, which only observes"))
        }
        Leader::Named(name) => say("Leader", name.clone()),
        Leader::None => say("Leader", format!("NONE holds Lease {lease}, so nothing is healed. Run `kbheal doctor`.")),
        Leader::Unknown => {}
    }
    if let Some(daemon) = standing {
        let commit = if daemon.revision.is_empty() { String::new() } else { format!("commit {}, ", daemon.revision) };
        say("Policies", format!("{commit}hash {}", daemon.policy_hash));
        daemon.conditions.iter().filter(|it| it.status != "True").for_each(|it| say("REJECTED", it.message.clone()));
        if !daemon.alerts_unknown.is_empty() {
            say("Alerts", format!("UNKNOWN, though a policy reads them: {}", daemon.alerts_unknown));
        }
        say("Breaker", if daemon.outage.is_empty() { "off".to_owned() } else { format!("ON. {}", daemon.outage) });
    }
    lines
}
