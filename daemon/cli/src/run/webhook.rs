//! Posts notifications from a thread of its own, so that a slow receiver never delays healing.
//!
//! A webhook's URL is its password, so it appears in no message.

use std::{
    sync::mpsc::{SyncSender, sync_channel},
    thread,
    time::Duration,
};

use anyhow::Context;
use clap::{Args, ValueEnum};
use serde_json::{Value, json};
use tokio::sync::oneshot;
use ureq::{
    Agent,
    http::{Uri, header},
};

use super::{counters::Counters, notification::Notification, outbound};

const MOST_QUEUED: usize = 256;

/// Before the second, third and fourth try.
const PAUSES: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(4), Duration::from_secs(16)];
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

#[derive(Args)]
pub struct WebhookArgs {
    /// Post here when a rebuild starts or ends, and when a person is needed
    #[arg(long, value_name = "URL", env = "KBHEAL_WEBHOOK_URL", hide_env_values = true)]
    webhook_url: Option<String>,
    /// What the webhook expects
    #[arg(long, value_name = "FORMAT", value_enum, default_value_t)]
    webhook_format: Dialect,
    /// Post for each replica, and not once for each cause
    #[arg(long)]
    webhook_each_replica: bool,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Dialect {
    #[default]
    Json,
    Slack,
}

pub struct Webhook {
    pub tells_each_replica: bool,
    bodies: SyncSender<String>,
    emptied: oneshot::Receiver<()>,
    dialect: Dialect,
    counters: Counters,
}

struct Failure {
    cause: String,
    may_pass: bool,
    /// How long the receiver has asked to be left alone.
    retry_after: Duration,
}

impl Webhook {
    pub fn start(args: &WebhookArgs, counters: &Counters) -> anyhow::Result<Option<Self>> {
        // A Secret made from a file ends in a line break.
        let Some(url) = args.webhook_url.as_deref().map(str::trim).filter(|url| !url.is_empty()) else {
            return Ok(None);
        };
        let (url, agent) = (
            outbound::address(url).context("the webhook's URL is not an http:// or https:// address")?,
            outbound::agent(),
        );
        let ((bodies, queue), (done, emptied)) = (sync_channel::<String>(MOST_QUEUED), oneshot::channel());
        let outcomes = counters.clone();
        thread::spawn(move || {
            queue
                .iter()
                .for_each(|body| outcomes.notified(if deliver(&agent, &url, &body) { "sent" } else { "failed" }));
            let _ = done.send(());
        });
        Ok(Some(Self {
            bodies,
            tells_each_replica: args.webhook_each_replica,
            emptied,
            dialect: args.webhook_format,
            counters: counters.clone(),
        }))
    }

    pub fn send(&self, notification: &Notification) {
        let body = match self.dialect {
            Dialect::Json => json!(notification),
            Dialect::Slack => for_slack(&notification.text()),
        };
        if self.bodies.try_send(body.to_string()).is_err() {
            tracing::warn!("a notification was dropped, as too many are waiting");
            self.counters.notified("dropped");
        }
    }

    /// Ends when the queue is empty.
    pub async fn close(self) {
        drop(self.bodies);
        let _ = self.emptied.await;
    }
}

/// Unescaped, `<!channel>` in a message would call everyone.
fn for_slack(text: &str) -> Value {
    json!({"text": text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"), "mrkdwn": false, "unfurl_links": false})
}

fn deliver(agent: &Agent, url: &Uri, body: &str) -> bool {
    let mut pauses = PAUSES.iter();
    while let Err(Failure { cause, may_pass, retry_after }) = post(agent, url, body) {
        let Some(pause) = pauses.next().filter(|_| may_pass) else {
            tracing::warn!(cause, "a notification was not delivered; check the webhook");
            return false;
        };
        thread::sleep(retry_after.min(LONGEST_PAUSE).max(*pause));
    }
    true
}

fn post(agent: &Agent, url: &Uri, body: &str) -> Result<(), Failure> {
    match agent.post(url).content_type("application/json").send(body) {
        Ok(answer) if answer.status().is_success() => Ok(()),
        Ok(answer) => {
            let (code, asked) = (answer.status().as_u16(), answer.headers().get(header::RETRY_AFTER));
            let retry_after = Duration::from_secs(asked.and_then(|it| it.to_str().ok()?.parse().ok()).unwrap_or(0));
            Err(Failure { cause: format!("HTTP {code}"), may_pass: matches!(code, 408 | 429 | 500..), retry_after })
        }
        Err(error) => Err(Failure { cause: outbound::cause(&error), may_pass: true, retry_after: Duration::ZERO }),
    }
}

#[test]
fn slack_gets_text_and_no_markup() {
    let body = for_slack("<!channel> & *all*");
    assert_eq!((&body["text"], &body["mrkdwn"]), (&json!("&lt;!channel&gt; &amp; *all*"), &json!(false)));
}
