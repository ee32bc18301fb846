//! `keepOldVolume`, reclaim policies, and how long an Incident is kept.

use super::*;

#[test]
fn every_old_volume_is_kept_for_three_days_and_every_new_one_gets_the_original_policy() {
    let mut world = World::with(Blueprint { volumes: vec!["data", "log"], ..Blueprint::default() });
    let volumes = |world: &World| {
        ["data-db-mysql-1", "log-db-mysql-1"].map(|claim| world.volume_of_claim(claim).unwrap().key.name.clone())
    };
    let old = volumes(&world);
    world.delete_node("n2");
    world.assert_heals(DB1);
    assert!(volumes(&world).iter().all(|new| world.reclaim_policy(new) == Some("Delete")));

    world.restart();
    world.skip("71h59m");
    assert!(old.iter().all(|old| world.reclaim_policy(old) == Some("Retain")));
    world.load(&[policy("node-gone", json!({})), limits(json!({"sampledComponents": 0}))]);
    world.run_daemon();
    assert_eq!(world.daemon.driver.next_look(world.now), Some(span("1m").after(world.now)));
    world.pass("2m");
    assert!(old.iter().all(|old| world.reclaim_policy(old).is_none()));
    assert_eq!(world.events(DB1).last(), Some(&Event::VolumeReleased));
}

#[test]
fn a_volume_that_was_on_retain_stays_so() {
    let mut world = World::new();
    let old = volume_name(&world, DB1);
    world.api.edit(&old, |volume: &mut PersistentVolume| volume.reclaim_policy = RETAIN.into());
    world.delete_node("n2");
    world.assert_heals(DB1);
    world.skip("4d");
    world.tick();
    assert_eq!(world.reclaim_policy(&old), Some("Retain"));
    assert_eq!(world.volume_of(DB1).unwrap().reclaim_policy, "Retain");
}

#[test]
fn with_no_keeping_the_old_volume_still_lasts_until_healed() {
    let mut world = World::new();
    let old = volume_name(&world, DB1);
    world.change_policy(json!({"rebuild": {"keepOldVolume": "0s"}}));
    world.delete_node("n2");
    world.pass_until(|world| world.reclaim_policy(&old).is_none());
    assert!(world.is_healed(DB1));
}

#[test]
fn a_recovered_instance_gets_its_policy_back() {
    let mut world = World::new();
    let before = world.volume_of(DB1).cloned();
    start_rebuild(&mut world);
    assert_eq!(world.volume_of(DB1).unwrap().reclaim_policy, "Retain");
    world.bring_back("n2");
    world.pass("2m");
    assert_eq!(world.volume_of(DB1).map(|volume| PersistentVolume { seen_on: None, ..volume.clone() }), before);
}

#[test]
fn a_volume_swapped_out_by_a_rebuild_that_did_not_heal_is_never_given_up() {
    let mut world = World::new();
    let old = volume_name(&world, DB1);
    world.fates.push_back(Fate::TakesAnothersVolume);
    start_rebuild(&mut world);
    world.pass("5m");
    world.approve(DB1, &[]);
    world.tick();
    world.skip("100d");
    world.tick();
    assert_eq!((world.phase(DB1), world.reclaim_policy(&old)), (None, Some("Retain")));
}

#[test]
fn nothing_is_requested_if_the_old_volume_cannot_be_kept() {
    let mut world = World::new();
    world.delete_node("n2");
    world.step_until(|world| world.stage(DB1) == Some(Stage::Recorded));
    world.forbid("default", "keep a volume");
    world.pass("1m");
    world.assert_requests(0);
    world.assert_recorded("denied by an admission policy");
    world.assert_held(DB1, &[Backoff]);
}

#[test]
fn an_incident_expires_after_the_retention_but_not_before_a_day_or_its_volumes_release() {
    for (retention, keep, kept_for) in [("90d", "3d", "89d23h"), ("1m", "0s", "23h"), ("1d", "3d", "71h")] {
        let mut world = World::new();
        world.daemon.options.retention = span(retention);
        world.change_policy(json!({"rebuild": {"keepOldVolume": keep}}));
        world.restart();
        world.delete_node("n2");
        world.assert_heals(DB1);
        world.skip(kept_for);
        assert_eq!(world.phase(DB1), Some(Phase::Healed));
        world.skip("1h");
        assert_eq!(world.phase(DB1), None);
    }
}

#[test]
fn a_half_swapped_pair_of_volumes_is_no_copy_even_under_a_pod_that_still_serves() {
    let causes: [Change; 2] = [|world| world.delete_node("n2"), |world| world.evacuate("n2", "ada")];
    for cause in causes {
        let mut world = World::with(Blueprint { volumes: vec!["data", "log"], ..Blueprint::default() });
        let old = world.volume_of_claim("data-db-mysql-1").unwrap().clone();
        cause(&mut world);
        world.pass_until_requested();
        world.api.put(PersistentVolume { key: Key::global("new"), uid: "new".into(), kept: None, ..old });
        world.api.edit("data-db-mysql-1", |claim: &mut PersistentVolumeClaim| claim.volume = Some("new".into()));
        world.tick();
        let copies = &world.context().snapshot.account(&key("db-mysql")).copies;
        assert_eq!(copies.iter().filter(|copy| copy.volumes.len() == 2).count(), 3, "{copies:#?}");
    }
}
