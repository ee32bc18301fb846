//! What people are told of databases, whether or not an incident is open.

use super::*;

fn told(world: &World) -> Vec<String> {
    report::databases(world.context(), world.now).iter().map(report::Database::headline).collect()
}

#[test]
fn the_worst_comes_first_and_each_says_whether_a_person_is_needed() {
    let mut world = World::new();
    world.add_database(Blueprint::on("a", &["n4", "n5"]));
    world.add_database(Blueprint::on("solo", &["n6"]));
    world.add_database(Blueprint::on("asleep", &["n7"]));
    world.stop("asleep", true);
    world.pass("1m");
    assert_eq!(told(&world), [""; 0]);

    world.delete_node("n2");
    ["a-mysql-1", "solo-mysql-0"].into_iter().for_each(|instance| world.set_content(instance, Content::Corrupt));
    world.pass("30s");
    assert_eq!(told(&world)[0], "default/solo (mysql) is DOWN: no replica is up. It may only be restarting.");
    world.pass("3m");
    assert_eq!(
        told(&world),
        [
            "default/solo (mysql) is DOWN: no replica is up. A person is needed.",
            "default/a (mysql) has lost a copy, with 1 of 2 replicas sound. A person is needed.",
            "default/db (mysql) has lost a copy, with 2 of 3 replicas sound. kbheal has it in hand.",
        ]
    );
}

#[test]
fn a_person_is_needed_for_whatever_will_not_heal_by_itself() {
    let rows: [(Change, &str, &str); 5] = [
        (
            |world| world.load(&[policy("node-gone", json!({})), limits(json!({"maxPerHour": 0}))]),
            "6m",
            "A person is needed.",
        ),
        (|world| world.change_policy(json!({"mode": "Observe"})), "1m", "A person is needed."),
        (|world| world.change_policy(json!({"mode": "Approve"})), "1m", "kbheal will ask for an approval."),
        (|world| world.change_policy(json!({"mode": "Approve"})), "6m", "A person is needed."),
        (|world| world.change_policy(json!({"when": "false"})), "20s", "A person is needed."),
    ];
    for (change, wait, outlook) in rows {
        let mut world = World::new();
        change(&mut world);
        world.delete_node("n2");
        world.pass(wait);
        assert!(told(&world)[0].ends_with(outlook), "{:?}", told(&world));
    }
}

#[test]
fn a_ready_replica_that_fails_its_proof_is_a_lost_copy() {
    let mut world = with_proof(&["LatestFullBackup"]);
    world.set_content(DB1, Content::Stale);
    world.pass("10m");
    let database = report::databases(world.context(), world.now).remove(0);
    assert_eq!(
        database.instances[0].describe(),
        "db-mysql-1: the pod is Ready but fails its proof (no policy has taken it up)"
    );
}

#[test]
fn a_pod_that_has_ended_for_good_is_named_with_its_cure() {
    for (phase, is_evicted, said) in
        [("Failed", true, "has been evicted"), ("Succeeded", false, "has ended in the phase Succeeded")]
    {
        let mut world = World::new();
        let pod = Pod { phase: phase.into(), is_evicted, ready: false, ..world.api.get::<Pod>(DB1).unwrap().clone() };
        world.api.put(pod);
        world.run_daemon();
        let database = report::databases(world.context(), world.now).remove(0);
        let symptoms = &database.instances[0].symptoms;
        assert!(
            symptoms.contains(said) && symptoms.ends_with("`kubectl delete pod -n default db-mysql-1`"),
            "{symptoms}"
        );
        assert_eq!(database.outlook, report::Outlook::NeedsAPerson);
    }
}
