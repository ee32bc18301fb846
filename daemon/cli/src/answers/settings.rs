//! The daemon's policies, limits and rights, for a command that reads the fleet itself.

use kbheal_engine::{Context, Options};
use kbheal_model::{OptionalRights, snapshot::Snapshot};
use kbheal_policy::{PolicySet, SourceFile};
use serde::{Deserialize, Serialize};

use super::{Question, Scene};
use crate::policies::Rejected;

#[derive(Serialize, Deserialize)]
pub struct WhichSettings {}

#[derive(Serialize, Deserialize)]
pub struct Settings {
    documents: Vec<String>,
    observes_only: bool,
    rights: OptionalRights,
    pub namespaces: Vec<String>,
}

impl Question for WhichSettings {
    type Answer = Settings;
    const NAME: &str = "settings";
    const IS_FOR_TEAMS: bool = false;

    async fn answer(&self, Scene { context, .. }: &mut Scene<'_>) -> anyhow::Result<Settings> {
        Ok(Settings {
            documents: context.policies().documents.to_vec(),
            observes_only: context.is_observing_only(),
            rights: context.rights,
            namespaces: context.namespaces.clone(),
        })
    }
}

impl Settings {
    pub fn context(self, snapshot: Snapshot) -> Result<Context, Rejected> {
        const ORIGIN: &str = "the daemon's policies";
        let files = Vec::from_iter(self.documents.into_iter().map(|text| SourceFile { path: ORIGIN.to_owned(), text }));
        let options = Options { observe_only: self.observes_only, ..Options::default() };
        let mut context = Context::new(snapshot, PolicySet::load(ORIGIN, &files).map_err(Rejected)?, options);
        (context.rights, context.namespaces) = (self.rights, self.namespaces);
        Ok(context)
    }
}
