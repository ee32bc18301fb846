//! The Redis addon's postProvision action, which tells the Sentinels of the primary. It fails until kbheal has taken it over.

use kbheal_testbed::{Api, Kind, Object, eventually};

use super::{CLUSTER, NAMESPACE, Narrator, OrFail, PATIENCE, Stage, key, list};
use crate::{
    cluster::Machine,
    command::{command, output_of, run},
};

/// The addon makes this many settings at each Sentinel.
const SETTINGS: usize = 5;

/// For a Cluster that has just been created. The operator starts Redis only once the Sentinels run.
pub async fn refuse_until_taken_over(api: &Api, narrator: &Narrator) {
    let workers = Vec::from_iter(Machine::workers().map(Machine::name)).join(" ");
    run(&format!("kubectl cordon {workers}")).or_fail();
    let component = async |name| api.get(Kind::Component, &key(&format!("{CLUSTER}-{name}"))).await.or_fail();
    let are_up = async || component("redis-sentinel").await.is_some_and(|it| it.phase() == "Running");
    eventually("the Sentinels run", PATIENCE, are_up).await;
    tell_the_sentinels("acl setuser default '-sentinel|monitor'");
    run(&format!("kubectl uncordon {workers}")).or_fail();

    let is_taken_over = async || {
        component("redis")
            .await
            .is_some_and(|it| it.annotation("kubeblocks.io/post-provision-done").starts_with("kbheal:"))
    };
    eventually("kbheal takes the action over", PATIENCE, is_taken_over).await;
    assert!(tell_the_sentinels("acl log").concat().contains("sentinel|monitor"), "the operator never ran the action");
    // Only once kbheal has tried is it certain that no attempt of the operator's is still under way.
    let has_tried = async || {
        let runs = list(api, Kind::PostProvisionRun).await.or_fail();
        runs.iter().flat_map(|it| it.items("/status/records")).any(|it| it["event"] == "PostProvisionFailed")
    };
    eventually("kbheal's first attempt fails like the operator's", PATIENCE, has_tried).await;
    tell_the_sentinels("acl setuser default +@all");

    let done = async || list(api, Kind::PostProvisionRun).await.or_fail().into_iter().find(|it| it.phase() == "Done");
    let run = eventually("the run is Done", PATIENCE, done).await;
    for record in run.items("/status/records") {
        narrator.say(&format!(
            "  PostProvisionRun {}: {}: {}",
            run.name(),
            record.text("/event"),
            record.text("/message")
        ));
    }
    let successes = run.items("/status/records").iter().filter(|it| it["event"] == "PostProvisionSucceeded");
    assert!(successes.count() == 1, "the action has not succeeded once: {}", run["status"]);
}

impl Stage {
    pub fn expect_registered_once(&self) {
        let calls = (count("+monitor "), count("+set "));
        self.say(&format!("The Sentinels have had these calls of MONITOR and SET: {calls:?}."));
        self.expect(calls == ([1; 3], [SETTINGS; 3]), "the action has not been applied exactly once");
    }
}

/// In each Sentinel's log.
fn count(event: &str) -> [usize; 3] {
    [0, 1, 2].map(|ordinal| {
        let logs = format!("kubectl logs --namespace {NAMESPACE} {CLUSTER}-redis-sentinel-{ordinal} -c redis-sentinel");
        run(&logs).or_fail().matches(event).count()
    })
}

fn tell_the_sentinels(line: &str) -> [String; 3] {
    [0, 1, 2].map(|ordinal| {
        let pod = format!("{CLUSTER}-redis-sentinel-{ordinal}");
        let mut exec = command(&format!("kubectl exec --namespace {NAMESPACE} {pod} -c redis-sentinel -- sh -c"));
        output_of(exec.arg(format!("REDISCLI_AUTH=$SENTINEL_PASSWORD redis-cli -p 26379 {line}"))).or_fail()
    })
}
