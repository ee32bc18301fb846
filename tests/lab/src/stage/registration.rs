//! The Redis addon's postProvision action, which tells the Sentinels of the primary. It fails until kbheal has taken it over.

use kbheal_testbed::{Api, Kind, Object, eventually, secs};

use super::{CLUSTER, NAMESPACE, Narrator, OrFail, PATIENCE, Stage, key, list};
use crate::{
    cluster::Machine,
    command::{command, output_of, run},
};

/// The addon makes this many settings at each Sentinel.
const SETTINGS: u32 = 5;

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
    // kbheal now waits for the operator's last attempt, which must fail like the others.
    tokio::time::sleep(secs(20)).await;
    let refusals = count("sentinel|monitor", "rejected_calls")[0];
    narrator.say(&format!("The first Sentinel has refused the operator's registration {refusals} times."));
    assert!(refusals > 0, "the operator never ran the action");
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
    assert!(run.items("/status/attempts").len() == 1, "kbheal has not run the action once: {}", run["status"]);
}

impl Stage {
    pub fn expect_registered_once(&self) {
        let calls = (count("sentinel|monitor", "calls"), count("sentinel|set", "calls"));
        self.say(&format!("The Sentinels have had these calls of MONITOR and SET: {calls:?}."));
        self.expect(calls == ([1; 3], [SETTINGS; 3]), "the action has not been applied exactly once");
    }
}

fn count(name: &str, what: &str) -> [u32; 3] {
    tell_the_sentinels("info commandstats").map(|stats| {
        let figures = stats.lines().find_map(|line| line.strip_prefix(&format!("cmdstat_{name}:")));
        let figure = |it: &str| it.strip_prefix(&format!("{what}="))?.trim().parse().ok();
        figures.and_then(|figures| figures.split(',').find_map(figure)).unwrap_or_default()
    })
}

fn tell_the_sentinels(line: &str) -> [String; 3] {
    [0, 1, 2].map(|ordinal| {
        let pod = format!("{CLUSTER}-redis-sentinel-{ordinal}");
        let mut exec = command(&format!("kubectl exec --namespace {NAMESPACE} {pod} -c redis-sentinel -- sh -c"));
        output_of(exec.arg(format!("REDISCLI_AUTH=$SENTINEL_PASSWORD redis-cli -p 26379 {line}"))).or_fail()
    })
}
