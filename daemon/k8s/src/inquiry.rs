//! A command's side of an Inquiry.

use std::time::Duration;

use kbheal_model::{
    Key, Kind, Stored,
    inquiry::{Inquiry, Spec},
};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use crate::{
    Api, Result,
    catalog::STATUSES,
    own::{self, Part},
};

/// A daemon answers between two turns of its loop, and takes five seconds at most.
pub const PATIENCE: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// `None` if no daemon has answered in time.
pub async fn ask(api: &Api, key: Key, spec: Spec) -> Result<Option<String>> {
    let stored = own::store(api, &Inquiry { key, spec, ..Inquiry::default() }, Part::Spec).await?;
    let Some(Inquiry { key, uid, .. }) = stored.as_ref().and_then(Inquiry::from_object) else { return Ok(None) };
    let answer = async {
        let mut pause = FIRST_PAUSE;
        loop {
            sleep(pause).await;
            match own::get::<Inquiry>(api, key).await? {
                Some(inquiry) if inquiry.status.answer.is_empty() => pause = LONGEST_PAUSE.min(pause * 3 / 2),
                answered => return Ok(answered.map(|inquiry| inquiry.status.answer)),
            }
        }
    };
    let answer = timeout(PATIENCE, answer).await.unwrap_or(Ok(None));
    // A daemon sweeps up what is left.
    let _ = own::delete(api, Kind::Inquiry, key, uid).await;
    answer
}

/// The Leases of the daemons that have ever led, each of which has left a HealingStatus of that name.
pub async fn known_daemons(api: &Api) -> Result<Vec<Key>> {
    let list: Value = api.fetch_path(&format!("{}/{}", STATUSES.root(), STATUSES.plural)).await?;
    let key =
        |item: &Value| Some(Key::new(item["metadata"]["namespace"].as_str()?, item["metadata"]["name"].as_str()?));
    Ok(list["items"].as_array().into_iter().flatten().filter_map(key).collect())
}
