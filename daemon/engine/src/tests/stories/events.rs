//! An event costs work only for the components that it concerns.

use super::*;

#[test]
fn an_event_touches_only_the_sets_it_concerns() {
    let rows: [(Change, &[&str]); 11] = [
        (|world| world.cut_off("n2"), &["db-mysql"]),
        (|world| world.delete_node("n4"), &["a-mysql"]),
        (|world| world.delete_node("n10"), &[]),
        (|world| world.set_role(B0, "secondary"), &["b-mysql"]),
        (|world| drop(world.delete_volume(A0)), &["a-mysql"]),
        (|world| world.api.delete(Kind::PersistentVolumeClaim, "data-db-mysql-1"), &["db-mysql"]),
        (|world| world.pause("a", true), &["a-mysql"]),
        (|world| world.start_other_request("b", false), &["b-mysql"]),
        (|world| world.add_backup("db", "db-b2", |_| {}), &[]),
        (|world| Kind::ALL.iter().for_each(|kind| world.relist(*kind)), &[]),
        (|world| world.api.delete(Kind::ComponentDefinition, "mysql-8.0"), &["a-mysql", "b-mysql", "db-mysql"]),
    ];
    for (row, (change, expected)) in rows.into_iter().enumerate() {
        let mut world = three_clusters(json!({}));
        change(&mut world);
        world.deliver_events();
        let touched = world.context_mut().snapshot.take_touched_sets();
        assert_eq!(touched.iter().map(|set| set.name.as_str()).collect::<Vec<_>>(), expected, "row {row}");
    }
}

#[test]
fn a_node_concerns_the_volumes_on_it_even_with_no_pod_there() {
    let mut world = World::new();
    world.troubles.no_new_pods = true;
    world.api.delete(Kind::Pod, DB1);
    world.tick();
    world.delete_node("n2");
    world.tick();
    assert_eq!(world.phase(DB1), Some(Phase::Waiting));
}

#[test]
fn a_healthy_fleet_needs_no_writes_and_no_clock_once_its_accounts_are_open() {
    let mut world = three_clusters(json!({"sampledComponents": 0}));
    world.pass("10m");
    assert_eq!(
        (
            world.daemon.writes - world.api.all::<account::CopyAccount>().count(),
            world.daemon.driver.next_look(world.now)
        ),
        (0, None)
    );
}

#[test]
fn a_standby_forgets_a_component_that_is_gone() {
    let mut world = three_clusters(json!({}));
    world.restart();
    let mut queued_after = |change: Change| {
        change(&mut world);
        world.deliver_events();
        world.daemon.driver.observe(world.now);
        world.daemon.driver.provisioner.agenda.due.iter().map(|set| set.name.to_string()).collect::<Vec<_>>()
    };
    assert_eq!(queued_after(|_| {}), ["a-mysql", "b-mysql", "db-mysql"]);
    assert_eq!(queued_after(|world| world.api.delete(Kind::InstanceSet, "a-mysql")), ["b-mysql", "db-mysql"]);
}
