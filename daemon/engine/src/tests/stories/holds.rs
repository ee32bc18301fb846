//! Each hold on its own: raised, lifted by its remedy, and overridden where that is allowed.

use super::*;

struct Row {
    reason: Reason,
    /// Applied before n2 is deleted.
    raise: Change,
    lift: Change,
}

fn row(reason: Reason, raise: Change, lift: Change) -> Row {
    Row { reason, raise, lift }
}

fn set_cordons(world: &mut World, cordoned: bool) {
    for number in 1..=10 {
        world.api.edit(&format!("n{number}"), |node: &mut Node| node.unschedulable = cordoned);
    }
}

fn rows() -> Vec<Row> {
    let plain_policy: Change = |world| world.change_policy(json!({}));
    let end_theirs: Change = |world| world.api.delete(Kind::OpsRequest, "theirs");
    vec![
        row(
            NoHealthyPeer,
            |world| world.troubles.misconfigured = vec![DB0.into(), DB2.into()],
            |world| world.troubles.misconfigured.clear(),
        ),
        row(NoPrimary, |world| world.set_role(DB2, "primary"), |world| world.set_role(DB2, "secondary")),
        row(
            StalePrimary,
            |world| {
                world.set_content(DB2, Content::Stale);
                world.pass("10m");
                world.promote(DB2);
            },
            World::accept_stale_primaries,
        ),
        row(
            NoUsableBackup,
            |world| world.api.delete(Kind::Backup, "db-b1"),
            |world| world.add_backup("db", "b2", |_| {}),
        ),
        row(
            WaitingForOperator,
            |world| world.troubles.frozen_phases = true,
            |world| world.troubles.frozen_phases = false,
        ),
        row(NoTargetNode, |world| set_cordons(world, true), |world| set_cordons(world, false)),
        row(
            VolumeTooSmall,
            |world| world.set_template("db", 1, "local"),
            |world| world.set_template("db", 10, "local"),
        ),
        row(ClusterBusy, |world| world.start_other_request("db", false), end_theirs),
        row(Paused, |world| world.pause("db", true), |world| world.pause("db", false)),
        row(MassOutage, |world| world.cut_off("n3"), |world| world.bring_back("n3")),
        row(Budget, |world| world.start_other_request("elsewhere", true), end_theirs),
        row(
            OutsideWindow,
            |world| world.change_policy(json!({"windows": [{"cron": "0 22 * * *", "duration": "1h"}]})),
            |world| world.skip("14h"),
        ),
        row(AwaitingApproval, |world| world.change_policy(json!({"mode": "Approve"})), |world| world.approve(DB1, &[])),
        row(StaleView, |world| world.disconnect(Kind::Backup), |world| world.relist(Kind::Backup)),
        row(
            PolicyError,
            |world| world.change_policy(json!({"when": "node.gone && cluster.labels.tier == 'gold'"})),
            plain_policy,
        ),
    ]
}

fn held(row: &Row) -> World {
    let mut world = World::new();
    (row.raise)(&mut world);
    world.delete_node("n2");
    world.pass("10m");
    world.assert_held(DB1, &[row.reason]);
    world.assert_requests(0);
    world
}

#[test]
fn each_hold_is_lifted_by_its_remedy() {
    for row in rows() {
        let mut world = held(&row);
        (row.lift)(&mut world);
        world.assert_heals(DB1);
        world.assert_requests(1);
    }
}

#[test]
fn an_override_lifts_the_hold_it_names_unless_that_is_forbidden() {
    for row in rows().into_iter().filter(|row| row.reason != AwaitingApproval) {
        let mut world = held(&row);
        world.approve(DB1, &Reason::ALL.iter().copied().filter(|other| *other != row.reason).collect::<Vec<_>>());
        world.tick();
        world.assert_held(DB1, &[row.reason]);

        world.approve(DB1, &[row.reason]);
        world.pass("5m");
        // An override of NoTargetNode has to name a node.
        let is_forbidden = matches!(row.reason, NoUsableBackup | ClusterBusy | StaleView | NoTargetNode);
        let expected = if is_forbidden { Phase::Held } else { Phase::Healed };
        assert_eq!(world.phase(DB1), Some(expected), "{}", world.records());
    }
}

#[test]
fn every_hold_that_applies_is_listed() {
    let mut world = World::new();
    world.change_policy(json!({"mode": "Approve"}));
    world.pause("db", true);
    world.api.delete(Kind::Backup, "db-b1");
    lose_n2(&mut world);
    world.assert_held(DB1, &[NoUsableBackup, Paused, AwaitingApproval]);
}

#[test]
fn an_unreachable_node_needs_force_until_it_is_deleted_or_someone_overrides() {
    let specs: [(Change, bool); 2] =
        [(|world| world.delete_node("n2"), false), (|world| world.approve(DB1, &[NeedsForce]), true)];
    for (spec, is_forced) in specs {
        let mut world = World::new();
        world.change_policy(json!({"when": UNREADY}));
        world.cut_off("n2");
        world.pass("10m");
        world.assert_held(DB1, &[NeedsForce]);
        spec(&mut world);
        assert_eq!(world.pass_until_requested().force, is_forced);
        world.assert_heals(DB1);
    }
}

#[test]
fn no_override_makes_up_for_a_missing_pod() {
    let mut world = World::new();
    world.troubles.no_new_pods = true;
    lose_n2(&mut world);
    world.approve(DB1, &[WaitingForOperator]);
    world.tick();
    world.assert_held(DB1, &[WaitingForOperator]);
}

#[test]
fn a_paused_node_holds_its_instances() {
    let mut world = World::new();
    world.take_out_of_service("n2");
    world.api.edit("n2", |node: &mut Node| node.paused = true);
    world.pass("6m");
    world.assert_held(DB1, &[Paused]);
}

#[test]
fn a_cluster_is_busy_in_each_of_these_states() {
    let states: [Change; 9] = [
        |world| world.api.edit("db", |cluster: &mut Cluster| cluster.deleting = true),
        |world| world.api.edit("db", |cluster: &mut Cluster| cluster.restoring = true),
        |world| world.api.edit("db", |cluster: &mut Cluster| cluster.queue.push("upgrade".into())),
        |world| world.api.edit("db", |cluster: &mut Cluster| cluster.phase = "Creating".into()),
        |world| world.api.edit("db-mysql", |component: &mut Component| component.phase = "Stopping".into()),
        |world| world.api.edit("db-mysql", |component: &mut Component| component.deleting = true),
        |world| world.api.edit("db-mysql", |set: &mut InstanceSet| set.paused = true),
        |world| world.api.edit("db-mysql", |set: &mut InstanceSet| set.outdated = true),
        |world| world.api.edit("db-mysql", |set: &mut InstanceSet| set.deleting = true),
    ];
    for (row, enter) in states.into_iter().enumerate() {
        let mut world = World::new();
        world.troubles.frozen_phases = true;
        world.change_policy(json!({"rebuild": {"force": true}}));
        enter(&mut world);
        lose_n2(&mut world);
        assert_eq!(world.holds(DB1), [ClusterBusy], "row {row}");
    }
}
