//! What the commands want to know. The daemon answers from what it holds, so that a command is quick and says what the
//! daemon would do. Without one, the command reads the fleet and runs the same code.

pub mod approve;
pub mod cluster;
pub mod copies;
pub mod drill;
pub mod evacuate;
pub mod explain;
pub mod plan;
pub mod rebuild;
pub mod report;
mod scene;
pub mod settings;
pub mod status;
mod waivers;
pub mod write_off;

use anyhow::bail;
pub use scene::{Printout, Question, Scene};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A question on its way to the daemon.
#[derive(Serialize, Deserialize)]
pub struct Letter {
    pub name: String,
    pub namespaces: Vec<String>,
    pub wants_json: bool,
    pub body: Value,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Answer(Value),
    Error(String),
    /// The command has to read the fleet itself.
    Declined,
    /// This daemon does not look after that namespace.
    NotMine,
}

pub async fn reply(Letter { name, body, .. }: &Letter, scene: &mut Scene<'_>) -> Reply {
    async fn to<Q: Question>(body: &Value, scene: &mut Scene<'_>) -> anyhow::Result<Reply> {
        let question = Q::deserialize(body)?;
        if scene.is_for_a_team && !Q::IS_FOR_TEAMS {
            bail!(
                "that is about the whole fleet, so it takes the right to create inquiries.kbheal.io in kbheal's namespace"
            );
        }
        if !scene.namespaces.iter().all(|namespace| scene.context.looks_after(namespace)) {
            return Ok(Reply::NotMine);
        }
        if !question.suits_the_daemon(scene) {
            return Ok(Reply::Declined);
        }
        Ok(Reply::Answer(serde_json::to_value(question.answer(scene).await?)?))
    }
    macro_rules! among {
        ($($question:ty),+) => {
            match name.as_str() {
                $(<$question>::NAME => to::<$question>(body, scene).await,)+
                _ => Ok(Reply::Error("the daemon is of another release than this program".to_owned())),
            }
        };
    }
    let reply = among!(
        approve::Approve,
        cluster::ClusterNamed,
        copies::List,
        copies::Decide,
        drill::Drill,
        evacuate::Evacuate,
        explain::Explain,
        plan::Plan,
        rebuild::Rebuild,
        report::Report,
        report::ToTest,
        settings::WhichSettings,
        status::Status,
        write_off::WriteOff
    );
    reply.unwrap_or_else(|error| Reply::Error(format!("{error:#}")))
}
