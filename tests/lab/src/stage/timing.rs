//! Where the time of a rebuild has gone, by the timestamps of its objects.

use chrono::{DateTime, Utc};
use kbheal_testbed::{Kind, Object};
use serde_json::Value;

use super::{Stage, attempts_made, kbheal::WAIT_BEFORE_ACTING};

impl Stage {
    /// Only for an Incident that one attempt on an empty volume has healed: its copy is the start of the new pod.
    pub(super) async fn tell_timing(&self, incident: &Value) {
        let [attempt] = attempts_made(incident)[..] else { return };
        let request = self.get(Kind::OpsRequest, attempt.text("/opsRequest")).await;
        let pod = self.get(Kind::Pod, incident.text("/spec/instance")).await;
        let record =
            |event: &str| Some(&incident.items("/status/records").iter().find(|it| it["event"] == event)?["time"]);
        let time = |stamp: Option<&Value>| Some(stamp?.as_str()?.parse::<DateTime<Utc>>().ok()?.timestamp());
        let marks = [
            time(record("Detected")).map(|detected| detected + WAIT_BEFORE_ACTING),
            time(request.pointer("/metadata/creationTimestamp")),
            time(pod.condition("Initialized").map(|it| &it["lastTransitionTime"])),
            time(pod.condition("Ready").map(|it| &it["lastTransitionTime"])),
            time(record("Healed")),
        ];
        let [Some(due), Some(requested), Some(started), Some(ready), Some(healed)] = marks else { return };
        if attempt["source"] == "Replica" && attempt["start"] == "Down" {
            self.say(&format!(
                "{} took {} s from the end of `for`: {} s to the request, {} s for the operator and the kubelet, {} s for \
                 the copy, and {} s to settle and prove.",
                incident.name(), healed - due, requested - due, started - requested, ready - started, healed - ready
            ));
        }
    }
}
