//! An approval is a decision about a stated loss.

use rebuild_record::RebuildRecord;

use super::*;
use crate::report::{Detail, Drill, Supposition};

/// Its newer backup, `db-b2`, is 20 hours old when its node is deleted.
fn lost_last_copy() -> World {
    let mut world = World::with(Blueprint::on("db", ONE));
    world.change_policy(json!({"mode": "Approve", "rebuild": {"allowDataLoss": true}}));
    world.skip("1d");
    let now = world.now;
    world.add_backup("db", "db-b2", |backup| backup.taken = Some(now));
    world.skip("20h");
    world.delete_node("n1");
    world.pass("6m");
    world
}

#[test]
fn the_card_says_what_goes_and_the_record_what_went() {
    let mut world = lost_last_copy();
    let (card, volume) = (world.card(DB0), volume_name(&world, DB0));
    assert_eq!(
        card.destroys,
        format!("The data of db-mysql-0 on node n1. {volume} is kept until someone releases it.")
    );
    assert!(
        card.source.starts_with("Backup db-b2, taken at 2027-01-16T08:00")
            && card.loses.starts_with("It loses 20 hours of writes"),
        "{card:?}"
    );
    assert_eq!(card.check, "Make sure that its disk is not coming back.");
    world.pass("3h");
    assert_eq!(world.card(DB0), card);

    world.fates.push_back(Fate::FindsNoNode);
    world.approve(DB0, &[]);
    let first = world.pass_until_requested();
    assert_eq!(card.target, format!("Node {}, as things stand.", first.target.unwrap()));
    world.pass("20m");
    world.approve(DB0, &[]);
    world.assert_heals(DB0);
    world.tick();
    let RebuildRecord { spec, status, .. } =
        world.api.all::<RebuildRecord>().max_by_key(|it| it.spec.started_at).unwrap();
    assert_eq!(spec.writes_lost.as_ref().and_then(|loss| loss.length()).unwrap().in_words(), "20 hours");
    assert!((status.ended_at.unwrap() - spec.lost_at.unwrap()).num_minutes() > 3 * 60 + 26, "{spec:?} {status:?}");
}

#[test]
fn the_card_says_that_no_node_fits_only_if_none_does() {
    let mut world = lost_last_copy();
    world.troubles.no_new_pods = true;
    world.api.delete(Kind::Pod, DB0);
    world.tick();
    assert_eq!(world.card(DB0).target, "None is chosen yet.");

    let mut world = lost_last_copy();
    for name in Vec::from_iter(world.api.all::<Node>().map(|node| node.key.name.clone())) {
        world.api.edit(&name, |node: &mut Node| node.unschedulable = true);
    }
    world.tick();
    assert_eq!(world.card(DB0).target, "No node fits at present.");
}

#[test]
fn a_loss_that_grows_after_the_approval_is_asked_about_again_and_one_that_shrinks_is_not() {
    let rows: [(Change, bool); 2] = [
        (|world| world.api.delete(Kind::Backup, "db-b2"), true),
        (
            |world| {
                let taken = Some(world.now - chrono::TimeDelta::hours(2));
                world.add_backup("db", "db-b3", |backup| backup.taken = taken);
            },
            false,
        ),
    ];
    for (change, asks_again) in rows {
        let mut world = lost_last_copy();
        world.pause("db", true);
        world.approve(DB0, &[]);
        world.pass("1m");
        change(&mut world);
        world.pass("1m");
        world.pause("db", false);
        world.pass("1m");
        assert_eq!(
            (count(&world, DB0, Event::ApprovalVoided), world.requests.len()),
            (asks_again.into(), (!asks_again).into())
        );
        if asks_again {
            world.assert_held(DB0, &[AwaitingApproval]);
            world.approve(DB0, &[]);
            assert_eq!(world.pass_until_requested().backup.unwrap(), "db-b1");
        }
    }
}

#[test]
fn an_approval_given_while_a_peer_had_the_data_does_not_cover_the_last_copy() {
    let mut world = World::with(Blueprint::on("db", TWO));
    world.load(&[
        policy("node-gone", json!({"mode": "Approve", "rebuild": {"allowDataLoss": true}})),
        limits(json!({"maxNodesDown": "2"})),
    ]);
    // The last leader is the one that would be restored.
    world.troubles.no_failover = true;
    world.delete_node("n1");
    world.pass("1m");
    assert_eq!(world.incident(DB0).unwrap().status.loss, None);
    world.approve(DB0, &[]);
    world.tick();
    world.delete_node("n2");
    world.pass("10m");
    world.assert_requests(0);
    world.assert_recorded("The approval by ada is void: a rebuild now loses");
}

#[test]
fn a_drill_of_a_broker_with_no_backup_says_that_it_starts_empty() {
    let mut world = World::shipped(Engine::Kafka, THREE);
    let unchecked = json!({"componentDefs": ["kafka-broker"], "peers": "Spread", "from": [{"source": "Replica"}]});
    world.context_mut().set_policies(shipped_with(&[recipe(unchecked)]));
    world.api.delete(Kind::Backup, "db-b1");
    world.tick();
    let forecast =
        Drill::new(world.context(), Detail::Verdict, world.now).lose(&[world.api.get("n2").unwrap()]).remove(0);
    let said = hold::summary(&forecast.decision.unwrap().holds);
    assert!(said.contains("loses all the data that no other replica has") && !said.contains("backup"), "{said}");
}

#[test]
fn what_an_override_leaves_standing_is_foreseen() {
    let mut world = World::new();
    world.load(&[policy("node-gone", json!({"rebuild": {"from": ["Recommended"]}})), recipe(json!({}))]);
    lose_n2(&mut world);
    let mut incident = world.incident(DB1).unwrap().clone();
    incident.approve("ada", world.now, &[UnsafeForEngine]);
    let (id, supposed) =
        (incident.instance(), Supposition { incidents: vec![incident], is_backed: true, ..Default::default() });
    let foreseen = report::foresee(world.context(), &[id], &supposed, Detail::Verdict, world.now).remove(0).holds;
    world.approve(DB1, &[UnsafeForEngine]);
    world.pass("1m");
    world.assert_held(DB1, &[UnsafeForEngine]);
    assert_eq!(foreseen, world.incident(DB1).unwrap().status.holds);
}
