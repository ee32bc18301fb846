//! What `Healed` needs, and what it says when there is no proof.

use kbheal_policy::recipe::ProofAnswer;

use super::*;

/// `DB1` has just become Ready on its new volume.
fn until_ready(world: &mut World) {
    start_rebuild(world);
    world.pass_until(|world| world.is_healthy(DB1));
}

fn proof(world: &World, instance: &str) -> Option<ProofResult> {
    world.incident(instance).unwrap().proof_result()
}

fn condition(world: &World) -> (&str, &str) {
    let proven = world.incident(DB1).unwrap().status.conditions.iter().find(|it| it.r#type == "Proven").unwrap();
    (&proven.status, &proven.reason)
}

/// `DB1` is Healed behind a NetworkPolicy. Returns its old volume too.
fn healed_without_its_proof(fate: Fate) -> (World, String) {
    let mut world = with_proof(&["LatestFullBackup", "Replica"]);
    let old = volume_name(&world, DB1);
    world.fates.push_back(fate);
    world.troubles.unreachable_proofs = true;
    until_ready(&mut world);
    world.pass("9m");
    assert_eq!(world.phase(DB1), Some(Phase::Rebuilding));
    world.assert_heals(DB1);
    assert_eq!((proof(&world, DB1), condition(&world)), (Some(ProofResult::NotTaken), ("False", "Unproven")));
    assert_eq!(count(&world, DB1, Event::ProofNotTaken), 1);
    (world, old)
}

#[test]
fn healed_takes_thirty_seconds_of_unbroken_readiness() {
    let mut world = World::new();
    until_ready(&mut world);
    world.pass("20s");
    // The break falls between two looks, so only the restart tells of it.
    world.api.edit(DB1, |pod: &mut Pod| pod.restarts += 1);
    world.pass("30s");
    assert_eq!(world.phase(DB1), Some(Phase::Rebuilding));
    world.pass("20s");
    assert_eq!((world.phase(DB1), condition(&world)), (Some(Phase::Healed), ("True", "Proven")));
}

#[test]
fn a_pod_that_is_ready_only_for_moments_fails_the_attempt() {
    let mut world = World::new();
    until_ready(&mut world);
    for _ in 0..20 {
        world.api.edit(DB1, |pod: &mut Pod| pod.restarts += 1);
        world.pass("20s");
    }
    world.assert_recorded("reported success, but the instance is not healthy");
    assert_eq!(count(&world, DB1, Event::Healed), 0);
}

#[test]
fn a_ready_pod_without_a_role_is_not_healed_even_after_a_failed_request() {
    let mut world = with_proof(&["Replica"]);
    world.troubles.no_roles = true;
    let request = start_rebuild(&mut world).name;
    world.step_until(|world| world.is_healthy(DB1));
    world.api.edit(&request, |request: &mut OpsRequest| request.phase = "Failed".into());
    world.pass("5m");
    assert_eq!(world.phase(DB1), Some(Phase::Waiting));
    world.pass("6m");
    world.assert_held(DB1, &[ProofFailed]);
    world.assert_recorded("has no role after 10m");

    world.set_role(DB1, "secondary");
    world.assert_heals(DB1);
    world.assert_requests(1);
}

#[test]
fn one_yes_between_two_noes_proves_nothing() {
    let mut world = with_proof(&["LatestFullBackup"]);
    world.fates.push_back(Fate::RestoresStale);
    until_ready(&mut world);
    world.pass("1m");
    world.troubles.false_yeses = 1;
    world.pass("15m");
    assert_eq!((world.troubles.false_yeses, count(&world, DB1, Event::Healed)), (0, 0));
}

/// `DB1` has passed its proof, but its Incident has not been able to say so for an hour.
fn proven_behind_a_refusal() -> World {
    let mut world = with_proof(&["LatestFullBackup"]);
    until_ready(&mut world);
    world.pass("20s");
    world.forbid("default", "store the Incident");
    world.pass("1h");
    world
}

#[test]
fn a_yes_that_could_not_be_stored_does_not_heal_a_replica_that_has_fallen_behind_since() {
    let mut world = proven_behind_a_refusal();
    world.set_content(DB1, Content::Stale);
    world.pass("30s");
    world.troubles.blocked.clear();
    world.pass("10m");
    assert_eq!(count(&world, DB1, Event::Healed), 0);
    world.assert_recorded("The rebuilt replica is stale");
}

#[test]
fn a_yes_ages_while_it_waits_for_a_busy_daemon() {
    let mut world = with_proof(&["LatestFullBackup"]);
    until_ready(&mut world);
    world.step_until(|world| world.proofs_of(DB1) == 2);
    world.set_content(DB1, Content::Stale);
    world.skip("1m");
    world.pass("15m");
    assert_eq!(count(&world, DB1, Event::Healed), 0);
    world.assert_recorded("The rebuilt replica is stale");
}

#[test]
fn a_healing_that_cannot_be_stored_alerts_once_and_ends_when_it_can() {
    let mut world = proven_behind_a_refusal();
    for _ in 0..60 {
        world.tick();
        assert_eq!(world.context().stuck(world.now).count(), 1);
    }
    assert_eq!(world.warnings.len(), 1, "{:?}", world.warnings);
    world.troubles.blocked.clear();
    world.pass("6m");
    assert_eq!((proof(&world, DB1), world.context().stuck(world.now).count()), (Some(ProofResult::Proven), 0));
}

#[test]
fn with_no_proof_declared_it_is_healed_and_called_unproven() {
    let mut world = World::new();
    world.load(&[policy("node-gone", json!({})), recipe(json!({}))]);
    let old = volume_name(&world, DB1);
    world.delete_node("n2");
    world.assert_heals(DB1);
    assert_eq!((proof(&world, DB1), condition(&world)), (Some(ProofResult::NoProof), ("False", "Unproven")));
    assert_eq!(count(&world, DB1, Event::ProofNotTaken), 0);
    world.skip("4d");
    assert_ne!(world.reclaim_policy(&old), Some(RETAIN));
}

#[test]
fn a_proof_of_replication_passes_over_a_last_copy_and_another_proof_does_not() {
    for (of_replication, result) in [(true, ProofResult::NoProof), (false, ProofResult::Proven)] {
        let mut world = World::with(Blueprint::on("db", &["n2"]));
        let spec = json!({"proof": {"cel": "true", "ofReplication": of_replication}});
        world.load(&[policy("last-copy", json!({"rebuild": {"allowDataLoss": true}})), recipe(spec)]);
        world.delete_node("n2");
        world.assert_heals(DB0);
        assert_eq!(proof(&world, DB0), Some(result));
    }
}

#[test]
fn a_proof_of_replication_waits_for_a_primary_and_says_so() {
    let mut world = with_proof(&["LatestFullBackup"]);
    until_ready(&mut world);
    world.troubles.no_failover = true;
    world.set_role(DB0, "secondary");
    world.pass("40m");
    world.assert_held(DB1, &[NoPrimary]);
    assert_eq!((count(&world, DB1, Event::HeldTooLong), world.proofs_of(DB1)), (1, 0));
    world.set_role(DB2, "primary");
    world.assert_heals(DB1);
    assert_eq!(proof(&world, DB1), Some(ProofResult::Proven));
}

#[test]
fn a_replica_that_becomes_the_primary_before_its_proof_is_copied_only_once_someone_has_checked_it() {
    let mut world = with_proof(&["LatestFullBackup"]);
    until_ready(&mut world);
    world.set_role(DB0, "secondary");
    world.set_role(DB1, "primary");
    world.pass("2m");
    assert_eq!(world.phase(DB1), Some(Phase::Unverified));

    world.delete_node("n1");
    world.pass("10m");
    world.assert_held(DB0, &[StalePrimary]);
    world.approve(DB1, &[]);
    world.accept_stale_primaries();
    world.assert_heals(DB0);
}

#[test]
fn a_proof_that_cannot_be_taken_keeps_the_old_volume_until_it_passes_or_someone_approves() {
    let ends: [(Change, ProofResult); 2] = [
        (|world| world.troubles.unreachable_proofs = false, ProofResult::Proven),
        (|world| world.approve(DB1, &[]), ProofResult::Approved),
    ];
    for (end, result) in ends {
        let (mut world, old) = healed_without_its_proof(Fate::Succeeds);
        world.restart();
        world.skip("100d");
        assert_eq!(world.reclaim_policy(&old), Some(RETAIN));
        world.back_up(DB1, "too-early");
        world.pass("1m");
        end(&mut world);
        world.pass("6m");
        assert_eq!((proof(&world, DB1), world.reclaim_policy(&old)), (Some(result), Some(RETAIN)));

        world.delete_node("n3");
        assert_eq!(world.pass_until_requested().backup, None);
        world.assert_heals(DB2);
        world.skip("4d");
        assert_ne!(world.reclaim_policy(&old), Some(RETAIN));
    }
}

#[test]
fn a_late_no_takes_healed_back() {
    let (mut world, old) = healed_without_its_proof(Fate::RestoresStale);
    world.skip("5d");
    world.troubles.unreachable_proofs = false;
    world.pass("6m");
    assert_eq!((world.phase(DB1), world.reclaim_policy(&old)), (Some(Phase::Waiting), Some(RETAIN)));
    assert_eq!(world.pass_until_requested().backup, None);
    world.assert_heals(DB1);
    assert_eq!(proof(&world, DB1), Some(ProofResult::Proven));
}

#[test]
fn a_proof_is_no_longer_awaited_once_its_volumes_are_replaced() {
    let (mut world, old) = healed_without_its_proof(Fate::Succeeds);
    let node = world.machine_of(DB1).unwrap().to_owned();
    world.delete_node(&node);
    world.pass("30m");
    let first: &Incident = world.api.get("db-mysql-1.1").unwrap();
    assert_eq!(first.proof_result(), Some(ProofResult::Superseded));
    world.skip("4d");
    assert_eq!(world.reclaim_policy(&old), Some(RETAIN));
}

#[test]
fn a_long_wait_for_a_proof_keeps_no_other_rebuild_waiting() {
    let mut world = three_clusters(json!({"maxNodesDown": "50%"}));
    world.fates.push_back(Fate::RestoresStale);
    start_rebuild(&mut world);
    world.delete_node("n4");
    world.assert_heals(A0);
    assert_eq!(world.stage(DB1), Some(Stage::Verifying));
}

#[test]
fn a_replica_that_will_never_catch_up_is_not_given_its_time() {
    for (answer, requests) in [(ProofAnswer::Never("its log is gone".into()), 2), (ProofAnswer::No("behind".into()), 1)]
    {
        let mut world = World::new();
        let redoes = json!({"rebuild": {"from": ["LatestFullBackup", "Replica"]}, "retry": {"backoff": "1s"}});
        world.load(&[policy("node-gone", redoes), proving_recipe()]);
        world.troubles.proof_answers.insert(DB1.into(), answer);
        until_ready(&mut world);
        world.pass("2m");
        world.assert_requests(requests);
    }
}

#[test]
fn one_never_among_noes_ends_nothing() {
    let mut world = with_proof(&["LatestFullBackup"]);
    world.fates.push_back(Fate::RestoresStale);
    until_ready(&mut world);
    world.pass("1m");
    let taken = world.proofs_of(DB1);
    world.troubles.proof_answers.insert(DB1.into(), ProofAnswer::Never("its log is gone".into()));
    world.step_until(|world| world.proofs_of(DB1) > taken);
    world.troubles.proof_answers.clear();
    world.pass("5m");
    assert_eq!(count(&world, DB1, Event::RebuildFailed), 0);
}

#[test]
fn a_proof_compares_with_the_one_peer_that_is_the_primary_now() {
    for (roles, several, peer) in [
        (["primary", "secondary"], false, Some(DB0)),
        (["secondary", "primary"], false, Some(DB2)),
        (["primary", "primary"], false, None),
        (["primary", "primary"], true, Some(DB0)),
    ] {
        let mut world = World::new();
        let spec = json!({"severalPrimaries": several, "proof": {"opsDefinition": "check"}});
        world.load(&[policy("node-gone", json!({})), recipe(spec)]);
        until_ready(&mut world);
        world.set_role(DB0, roles[0]);
        world.set_role(DB2, roles[1]);
        world.pass("10s");
        world.now = span("1m").after(world.now);
        let Effect::Prove(call) = step_after_reads(&mut world, |_| {}) else { panic!("no proof is taken") };
        assert_eq!(call.peer.as_ref().map(|pod| pod.key.name.as_str()), peer);
    }
}

/// The engine of two replicas is paused, and its primary says so.
fn paused() -> World {
    let mut world = World::with(Blueprint::on("db", &["n1", "n2"]));
    let proof = json!({"http": {"port": 8008, "path": "/", "paused": "pause"}});
    let from = json!([{"source": "Replica"}, {"source": "NewBackup"}]);
    let recommended = policy("node-gone", json!({"rebuild": {"from": ["Recommended"]}}));
    world.load(&[recommended, recipe(json!({"from": from, "proof": proof}))]);
    let is_no_replica = ProofAnswer::No("it is the primary".into());
    world.troubles.proof_answers.insert(DB0.into(), ProofAnswer::Paused(is_no_replica.into()));
    world.pass("5m");
    world
}

#[test]
fn a_paused_engine_gets_no_rebuild_until_it_is_resumed() {
    let causes: [Change; 2] = [|world| world.delete_node("n2"), |world| world.evacuate("n2", "ada")];
    for cause in causes {
        let mut world = paused();
        cause(&mut world);
        world.pass("20m");
        world.assert_held(DB1, &[UnsafeForEngine]);
        world.assert_recorded("db-mysql-0 says that the engine's own management is paused");
        world.assert_requests(0);
        let primary = InstanceId { name: DB0.into(), ..world.incident(DB1).unwrap().instance() };
        assert_eq!(world.context().proofs.passes(&primary, world.now), None, "the primary is not judged");

        world.troubles.proof_answers.insert(DB0.into(), ProofAnswer::Untaken("no answer".into()));
        world.pass("2m");
        world.assert_requests(0);
        world.troubles.proof_answers.clear();
        world.pass("70s");
        world.assert_requests(1);
        world.assert_heals(DB1);
        assert_eq!(world.incident(DB1).unwrap().last_swap().unwrap().source, Source::Replica);
    }
}

#[test]
fn a_pause_that_begins_just_before_the_rebuild_holds_it() {
    let mut world = paused();
    let answers = std::mem::take(&mut world.troubles.proof_answers);
    world.delete_node("n2");
    world.pass("4m50s");
    world.troubles.proof_answers = answers;
    world.pass("10m");
    world.assert_held(DB1, &[UnsafeForEngine]);
    world.assert_requests(0);
}

#[test]
fn a_pause_hides_no_verdict() {
    let mut world = with_proof(&["LatestFullBackup"]);
    until_ready(&mut world);
    world.troubles.proof_answers.insert(DB1.into(), ProofAnswer::Paused(ProofAnswer::Yes.into()));
    world.assert_heals(DB1);
    assert_eq!(proof(&world, DB1), Some(ProofResult::Proven));
}

#[test]
fn a_pause_of_the_engine_aborts_a_rebuild_before_its_swap() {
    let mut world = paused();
    let pause = std::mem::take(&mut world.troubles.proof_answers);
    world.delete_node("n2");
    world.pass_until_requested();
    world.troubles.proof_answers = pause;
    world.pass("5m");
    world.assert_recorded("RebuildAborted: The engine has been paused");
    assert!(world.swapped_out.is_empty());
}
