//! What `Healed` rests on, for each kind of proof.

use kbheal_testbed::*;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
    sync::watch,
};

use crate::{policy::Policy, world::*};

const INCIDENT: &str = "shop-db-1.1";
const FROM_BACKUP: &str = "from: [{source: LatestFullBackup}]";

/// Loses the node of `shop-db-1`.
async fn lose_a_replica(world: &World, policies: &[Policy]) -> Replica {
    world.create_backed_up([ClusterSpec::new("shop")]).await;
    let daemon = world.run(policies).await;
    world.delete_node_of("shop-db-1").await;
    daemon
}

async fn wait_for_proof(world: &World, result: &str) -> Value {
    let has_result = |incident: &Value| incident.text("/status/proof/result") == result;
    let incident = world.wait_for(Kind::Incident, INCIDENT, &format!("is {result}"), has_result).await;
    let is_proven = incident.condition("Proven").is_some_and(|proven| proven["status"] == "True");
    assert_eq!((incident.phase(), is_proven), ("Healed", result == "Proven"), "{incident}");
    incident
}

#[tokio::test]
async fn a_proof_that_hangs_delays_no_other_healing() {
    let world = World::with_nodes(2).await;
    world.create_backed_up(["shop", "blog"].map(|name| ClusterSpec::new(name).replicas(2))).await;
    world.boot("spare").await;
    let port = Port::reserve().unwrap();
    let recipe = || Policy::recipe(&format!("{FROM_BACKUP}, proof: {{http: {{port: {}, path: /ok}}}}", port.number));
    let two_at_once = || Policy::stock("limits").replace("maxConcurrent: Auto", "maxConcurrent: 2");
    let policies = |clusters: &[&str]| {
        let healing = clusters.iter().map(|name| Policy::node_gone().only_for(name));
        healing.chain([recipe(), two_at_once()]).collect::<Vec<_>>()
    };
    let daemon = world.run(&policies(&["shop"])).await;
    let (shop, blog) = (world.instance_on("shop", "node-1").await, world.instance_on("blog", "node-1").await);
    let listen_as = async |instance: &str| {
        world.wait_until_rebuilt(instance).await;
        let pod = world.wait_for(Kind::Pod, instance, "is Ready", Object::is_ready).await;
        TcpListener::bind((pod.text("/status/podIP"), port.number)).await.unwrap()
    };
    world.delete_node("node-1").await;

    let silent = listen_as(&shop).await;
    let _unanswered = tokio::time::timeout(PATIENCE, silent.accept()).await.expect("kbheal asks");
    world.set_policies(&policies(&["shop", "blog"]));
    let willing = listen_as(&blog).await;
    tokio::spawn(async move {
        let mut open = vec![];
        while let Ok((mut stream, _)) = willing.accept().await {
            let _ = stream.read(&mut [0; 1024]).await;
            let _ = stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n").await;
            open.push(stream);
        }
    });

    world.expect_healed_once(&daemon, &blog).await;
    assert_eq!(world.get(Kind::Incident, &format!("{blog}.1")).await.text("/status/proof/result"), "Proven");
    assert_eq!(daemon.story_of(&shop), ["Detected", "RebuildRequested"]);
}

#[tokio::test]
async fn a_proof_that_cannot_be_taken_keeps_the_old_volume_until_a_person_vouches() {
    let world = World::start().await;
    let recipe = Policy::recipe(&format!("{FROM_BACKUP}, proof: {{opsDefinition: not-installed}}"));
    let daemon = lose_a_replica(&world, &[Policy::node_gone().with_rebuild("keepOldVolume: 0s"), recipe]).await;

    wait_for_proof(&world, "NotTaken").await;
    let notice = daemon.wait_for_record("shop-db-1", "ProofNotTaken").await;
    assert!(notice.text("/message").contains("it is not installed"), "{notice}");
    daemon.expect_metrics(&[r#"kbheal_unproven_incidents{reason="NotTaken"} 1"#]).await;
    let is_released = async || daemon.story_of("shop-db-1").contains(&"VolumeReleased".to_owned());
    stays("the old volume is kept", A_WHILE, async || !is_released().await).await;

    world.command(&["approve", INCIDENT]).await;
    wait_for_proof(&world, "Approved").await;
    eventually("the old volume is released", PATIENCE, is_released).await;
    daemon.expect_metrics(&[r#"kbheal_unproven_incidents{reason="NotTaken"} 0"#]).await;
}

/// The lab runs such a proof through the real operator. Here the test gives the verdicts.
pub async fn with_custom_proof() -> World {
    let world = World::on(Bed::builder().stand_in()).await;
    let api_version = Kind::OpsRequest.api_version(world.version());
    world.serve_ops_definitions(api_version).await;
    world.apply_yaml(&format!("{{apiVersion: {api_version}, kind: OpsDefinition, metadata: {{name: in-step}}}}")).await;
    world.create_backed_up([ClusterSpec::new("shop")]).await;
    world.set_policies(&proven_by("in-step", 0));
    world
}

/// With no component sampled, only a replica that is in doubt is asked.
fn proven_by(definition: &str, sampled: u32) -> [Policy; 3] {
    let recipe = Policy::recipe(&format!("{FROM_BACKUP}, proof: {{opsDefinition: {definition}}}"));
    [Policy::node_gone(), recipe, Policy::stock("limits").with(&format!("sampledComponents: {sampled}"))]
}

pub fn is_open_proof(request: &Value) -> bool {
    request["spec"]["type"] == "Custom" && request.phase() == "Running"
}

async fn open_proof(world: &World) -> Value {
    let asked = async || world.kbheal().requests().await.into_iter().find(is_open_proof);
    let request = eventually("kbheal asks", PATIENCE, asked).await;
    let parameters = json!([{"name": "INSTANCE", "value": "shop-db-1"}, {"name": "PEER", "value": "shop-db-0"}]);
    assert_eq!(request["spec"]["custom"]["components"], json!([{"componentName": "db", "parameters": parameters}]));
    request
}

pub async fn end_proof(world: &World, request: &Value, phase: &str, action: &str) {
    let details = json!({"db": {"progressDetails": [{"actionName": action, "status": phase}]}});
    world.patch_status(Kind::OpsRequest, request.name(), json!({"phase": phase, "components": details})).await;
}

async fn answer_proof(world: &World, phase: &str, action: &str) {
    let request = open_proof(world).await;
    end_proof(world, &request, phase, action).await;
    world.wait_until_gone(Kind::OpsRequest, request.name()).await;
}

#[tokio::test]
async fn a_custom_request_is_the_proof_where_a_password_is_needed() {
    let world = with_custom_proof().await;
    let proxy = world.proxy(&Kbheal::user());
    let _daemon = world.kbheal().replica("kbheal").through(&proxy).start().await;
    world.delete_node_of("shop-db-1").await;
    let answer = async |phase, action| answer_proof(&world, phase, action).await;
    let objection = |incident: &Value| incident.text("/status/attempts/0/objection").to_owned();

    answer("Failed", "connect").await;
    assert_eq!(objection(&world.get(Kind::Incident, INCIDENT).await), "", "a failed login says nothing of the rows");
    answer("Failed", "replication").await;
    let doubted = world.wait_for(Kind::Incident, INCIDENT, "has an objection", |it| !objection(it).is_empty()).await;
    assert_ne!(doubted.phase(), "Healed");

    answer("Succeed", "replication").await;
    let unreadable = proxy.inject(Match::read("/opsrequests/proof-"), Fault::Status(503));
    let outage = async {
        unreadable.wait_for_hit().await;
        tokio::time::sleep(secs(30)).await;
        unreadable.lift();
    };
    tokio::join!(answer("Succeed", "replication"), outage);
    let is_open = async || world.get(Kind::Incident, INCIDENT).await.phase() != "Healed";
    stays("a yes that lay unread heals nothing", secs(3), is_open).await;

    answer("Succeed", "replication").await;
    wait_for_proof(&world, "Proven").await;

    let bystander = world.volume_of("shop-db-2").await;
    world.wait_for_copy(bystander.name(), "standing", "unknown").await;
    world.set_policies(&proven_by("in-step", 1));
    let says_yes = async {
        loop {
            for request in world.kbheal().requests().await.iter().filter(|it| is_open_proof(it)) {
                end_proof(&world, request, "Succeed", "replication").await;
            }
            tokio::time::sleep(secs(1)).await;
        }
    };
    tokio::select! {
        _ = world.wait_for_copy(bystander.name(), "standing", "proven") => {}
        _ = says_yes => {}
    }
}

#[tokio::test]
async fn a_proof_waits_for_the_request_that_is_left_and_its_never_ends_the_attempt() {
    let world = with_custom_proof().await;
    let mut daemon = world.run_again().await;
    world.delete_node_of("shop-db-1").await;
    let left = open_proof(&world).await;
    daemon.kill().await;

    let proxy = world.proxy(&Kbheal::user());
    let _daemon = world.kbheal().replica("kbheal").through(&proxy).start().await;
    let looks = proxy.inject(Match::read("/opsdefinitions/in-step"), Fault::Status(503));
    looks.wait_for_hit().await;
    let is_alone =
        async || world.kbheal().requests().await.iter().filter(|it| it["spec"]["type"] == "Custom").count() == 1;
    stays("no other request is made", secs(15), is_alone).await;

    end_proof(&world, &left, "Succeed", "replication").await;
    answer_proof(&world, "Failed", "recoverable").await;
    answer_proof(&world, "Failed", "recoverable").await;
    let why = world.expect_held(INCIDENT, &["ProofFailed"]).await;
    assert!(why.contains("the replica cannot catch up"), "{why}");
}

/// Answers every request to the pod's address with the body that the returned channel holds.
pub async fn answer_as(world: &World, pod: &str, port: &Port, body: Value) -> watch::Sender<Value> {
    let pod = world.wait_for(Kind::Pod, pod, "is Ready", Object::is_ready).await;
    let listener = TcpListener::bind((pod.text("/status/podIP"), port.number)).await.expect("the port is free");
    let (sender, body) = watch::channel(body);
    tokio::spawn(async move {
        let mut open = vec![];
        while let Ok((mut stream, _)) = listener.accept().await {
            // A client refuses a reply that comes before its request.
            let _ = stream.read(&mut [0; 1024]).await;
            let body = body.borrow().to_string();
            let reply = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len());
            let _ = stream.write_all(reply.as_bytes()).await;
            open.push(stream);
        }
    });
    sender
}

#[tokio::test]
async fn the_primary_is_asked_whether_its_engine_is_paused_and_where_it_stands() {
    let world = World::start().await;
    world.create_backed_up([ClusterSpec::new("shop").replicas(2)]).await;
    let port = Port::reserve().unwrap();
    let http = format!("port: {}, path: /, paused: pause, passes: 'reply.pod.rows == reply.primary.rows'", port.number);
    let primary = answer_as(&world, "shop-db-0", &port, json!({"rows": 2, "pause": true})).await;
    let recipe = Policy::recipe(&format!("{FROM_BACKUP}, proof: {{http: {{{http}}}}}"));
    let daemon = world.run(&[Policy::node_gone(), recipe]).await;

    world.command(&["evacuate", &world.node_of("shop-db-1").await]).await;
    let why = world.expect_held(INCIDENT, &["UnsafeForEngine"]).await;
    assert!(why.contains("shop-db-0 says that the engine's own management is paused"), "{why}");
    assert_eq!(world.kbheal().requests().await, [] as [Value; 0]);

    world.command(&["approve", INCIDENT, "--override", "UnsafeForEngine"]).await;
    let last = |incident: &Value| incident.items("/status/attempts").last().cloned().unwrap_or_default();
    world.wait_until_rebuilt("shop-db-1").await;
    let _replica = answer_as(&world, "shop-db-1", &port, json!({"rows": 1})).await;
    world.wait_for(Kind::Incident, INCIDENT, "is behind", |it| last(it).text("/objection").contains("`passes`")).await;
    primary.send_replace(json!({"rows": 1}));
    wait_for_proof(&world, "Proven").await;
    daemon.expect_metrics(&[r#"kbheal_heals_total{proof="proven"} 1"#]).await;
}

pub fn shipped_definitions(world: &World) -> String {
    let folder = if world.version() == Version::V0_9 { "proofs-0.9" } else { "proofs" };
    repository_text(&format!("deploy/kustomize/{folder}/rendered.yaml"))
}

/// The simulated kubelets run no helper pod, so the test says how each ends.
#[tokio::test]
#[ignore = "needs the real operator"]
async fn the_real_operator_runs_the_shipped_proof_and_one_that_declares_no_peer() {
    let world = World::start().await;
    assert!(world.has_real_operator(), "set KUBEBLOCKS_BIN");
    let shipped: Vec<Value> = serde_saphyr::from_str_multiple(&shipped_definitions(&world)).unwrap();
    let shipped = shipped.iter().find(|it| it.name() == "kbheal-mysql").unwrap();
    let mut own = shipped.clone();
    own["metadata"]["name"] = "own".into();
    let schema = &mut own["spec"]["parametersSchema"]["openAPIV3Schema"];
    schema["properties"].as_object_mut().unwrap().remove("PEER");
    schema["additionalProperties"] = false.into();
    own["spec"]["actions"] = json!([{"name": "check", "failurePolicy": "Fail", "parameters": ["INSTANCE"],
                                     "exec": {"podInfoExtractorName": "any", "command": ["true"]}}]);
    world.apply_yaml(&format!("{shipped}\n---\n{own}")).await;
    let _daemon = lose_a_replica(&world, &proven_by("kbheal-mysql", 0)).await;
    world.wait_until_rebuilt("shop-db-1").await;
    world.set_jobs(JobKind::Restore, JobOutcome::Hold);

    eventually("the replica is stale", PATIENCE, async || {
        let pods = world.list(Kind::Pod).await;
        for helper in pods.iter().filter(|it| it.text("/metadata/namespace") == "kb-system" && it.phase() == "Running")
        {
            let container = &helper["spec"]["containers"][0];
            assert!(container.items("/env").contains(&json!({"name": "PEER", "value": "shop-db-0"})), "{container}");
            let phase = if container["name"] == "recoverable" { "Failed" } else { "Succeeded" };
            world.patch_status(Kind::Pod, &format!("kb-system/{}", helper.name()), json!({"phase": phase})).await;
        }
        world.get(Kind::Incident, INCIDENT).await.text("/status/attempts/0/message").contains("cannot catch up")
    })
    .await;

    world.set_jobs(JobKind::Restore, JobOutcome::Succeed);
    world.set_policies(&proven_by("own", 0));
    let proven = wait_for_proof(&world, "Proven").await;
    assert!(proven.text("/status/proof/message").contains("OpsDefinition own"), "{proven}");
}

#[tokio::test]
#[ignore = "needs the real operator, and takes five minutes"]
async fn a_refused_helper_pod_leaves_one_request_and_its_cause_is_told() {
    const LEVEL: &str = "pod-security.kubernetes.io/enforce";
    // Only such a bed has Pod Security.
    let world = World::on(Bed::builder().with_deployments()).await;
    assert!(world.has_real_operator(), "set KUBEBLOCKS_BIN");
    world.apply_yaml(&shipped_definitions(&world)).await;
    let enforce = async |level: &str| {
        world.patch(Kind::Namespace, "kb-system", json!({"metadata": {"labels": {LEVEL: level}}})).await;
    };
    let folder = world.kbheal().policy_dir().display().to_string();
    let args = ["doctor", "--policies", &folder, "--lease-namespace", "kbheal", "--as", &Kbheal::user()];
    let doctor = async || world.command(&args).await.stdout;
    enforce("restricted").await;
    let policies =
        proven_by("kbheal-mysql", 0).map(|it| Policy(it.0.replace("kbheal-mysql", "kbheal-mysql, within: 1m")));
    let daemon = lose_a_replica(&world, &policies).await;
    assert!(doctor().await.contains("restricted Pod Security in namespace kb-system"));

    let left = open_proof(&world).await;
    tokio::time::sleep(secs(180)).await;
    let notice = daemon.wait_for_record("shop-db-1", "ProofNotTaken").await;
    assert!(notice.text("/message").contains(r#"violates PodSecurity "restricted"#), "{notice}");
    stays("no other request is made", secs(30), async || {
        let requests = world.kbheal().requests().await;
        requests.iter().filter(|it| is_open_proof(it)).map(Object::name).eq([left.name()])
    })
    .await;

    // Whatever refuses the pod, the request that is left shows it.
    world.stop_operator().await;
    enforce("baseline").await;
    let report = doctor().await;
    assert!(report.contains(&format!("OpsRequest {} does not end", left.name())), "{report}");
    world.start_operator();
    wait_for_proof(&world, "Proven").await;
    assert!(!doctor().await.contains("would be unproven"));
}
