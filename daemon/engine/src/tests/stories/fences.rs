//! A node that stops answering, under a policy with `nodeFencing`.

use kbheal_model::{
    directive::Directive,
    fence::{Remediator, Stage as Fence},
};
use kbheal_policy::policy_test::FenceOutcome;

use super::*;

const ALSO_ON_N2: &str = "a-mysql-0";

fn fencing(changes: Value) -> Value {
    let mut spec = json!({"when": UNREADY, "nodeFencing": node_fencing()});
    merge(&mut spec, changes);
    policy("fence", spec)
}

/// n2 has a secondary of `db` and the primary of `a`, and is cut off after `prepare`.
fn cut_off(prepare: impl FnOnce(&mut World)) -> World {
    let mut world = World::new();
    world.add_database(Blueprint::on("a", &["n2", "n4", "n5"]));
    world.load(&[fencing(json!({}))]);
    prepare(&mut world);
    world.tick();
    world.cut_off("n2");
    world
}

fn history_of_fence(world: &World) -> Vec<Event> {
    world.api.get::<Directive>("fence-n2").unwrap().status.records.iter().map(|record| record.event).collect()
}

#[test]
fn one_fence_serves_every_instance_and_ends_with_the_last_rebuild() {
    let mut world = cut_off(|_| {});
    world.pass("5m");
    assert!(world.medik8s.asked.is_empty());
    world.pass("20s");
    world.assert_held(DB1, &[Fencing]);
    assert_eq!(world.medik8s.leases["n2"].holder, "kbheal");

    let first = world.pass_until_requested();
    assert!(first.force && first.at >= world.medik8s.stopped["n2"].0);
    assert_eq!(history_of_fence(&world), [Event::FenceRequested, Event::Fenced]);
    world.pass_until(|world| world.fence_of("n2").is_none());
    assert!(world.is_healed(DB1) && world.is_healed(ALSO_ON_N2));
    assert_eq!(world.medik8s.asked, ["n2"]);
    assert!(world.medik8s.jobs.is_empty() && world.medik8s.leases.is_empty());
}

#[test]
fn a_kill_before_or_after_any_write_makes_no_second_fence() {
    for (writes, mishap) in (0..16).flat_map(|writes| [(writes, Mishap::CrashBefore), (writes, Mishap::CrashAfter)]) {
        let mut world = cut_off(|_| {});
        world.daemon.mishaps = std::iter::repeat_n(Mishap::None, writes).chain([mishap]).collect();
        world.pass_until(|world| world.is_healed(DB1) && world.is_healed(ALSO_ON_N2) && world.fence_of("n2").is_none());
        assert_eq!((world.medik8s.asked.len(), world.requests.len()), (1, 2), "{mishap:?} after {writes}");
    }
}

#[test]
fn a_rebooted_node_has_ten_minutes_to_come_back_whatever_policy_decides() {
    for comes_back in [true, false] {
        let mut world = cut_off(|world| {
            world.medik8s.outcome = FenceOutcome::Reboots;
            world.load(&[fencing(json!({"when": "!node.ready && !node.gone"})), policy("node-gone", json!({}))]);
        });
        world.pass_until(|world| world.fence_of("n2") == Some(Fence::Fenced));
        world.taint("n2", OUT_OF_SERVICE_TAINT, "NoExecute");
        world.pass("9m50s");
        world.assert_held(DB1, &[Fencing]);
        if comes_back {
            world.bring_back("n2");
        }
        world.pass("20m");
        assert_eq!(world.phase(DB1), Some(if comes_back { Phase::Recovered } else { Phase::Healed }));
        assert!(world.medik8s.jobs.is_empty());
    }
}

#[test]
fn a_fence_that_gives_no_evidence_asks_for_an_approval() {
    let rows: [(Change, &str); 7] = [
        (|world| world.medik8s.outcome = FenceOutcome::Fails, "says: FenceAgentFailed"),
        (|world| world.medik8s.outcome = FenceOutcome::Hangs, "no evidence within 10m"),
        (|world| world.forbid("default", "start the fence"), "The API server refused"),
        (|world| world.troubles.blocked.push(("default".into(), "start the fence", None)), "no evidence within 10m"),
        (|world| world.let_others_fence("n2", None), "NodeHealthCheck-workers has the node's Lease"),
        (|world| world.let_others_fence("n2", Some(Remediator::SelfNodeRemediation)), "only assumes a reboot"),
        (
            |world| {
                world.cut_off("n2");
                world.let_others_fence("n2", Some(Remediator::FenceAgentsRemediation));
                world.pass("1m");
                world.bring_back("n2");
                world.pass("1m");
            },
            "is from before the node went down",
        ),
    ];
    for (prepare, cause) in rows {
        let mut world = cut_off(prepare);
        world.pass("25m");
        world.assert_held(DB1, &[AwaitingApproval]);
        world.assert_recorded(cause);
        assert_eq!(history_of_fence(&world), [Event::FenceRequested, Event::FenceFailed]);
        world.approve(DB1, &[]);
        assert!(world.pass_until_requested().force);
    }
}

#[test]
fn a_timer_counts_by_opt_in_and_then_as_a_reboot() {
    let template =
        json!({"apiVersion": "self-node-remediation.medik8s.io/v1alpha1", "kind": "SelfNodeRemediationTemplate"});
    let mut world =
        cut_off(|world| world.load(&[fencing(json!({"nodeFencing": {"template": template, "acceptTimer": true}}))]));
    world.pass("15m");
    world.assert_held(DB1, &[Fencing]);
    world.assert_heals(DB1);
}

#[test]
fn an_approval_of_the_fence_does_not_outlive_its_failure() {
    let mut world = cut_off(|world| {
        world.medik8s.outcome = FenceOutcome::Fails;
        world.load(&[fencing(json!({"mode": "Approve"}))]);
    });
    world.pass("20m");
    assert!(world.medik8s.asked.is_empty());
    world.approve(DB1, &[]);
    world.pass("5m");
    assert_eq!(world.fence_of("n2"), Some(Fence::Failed));
    world.assert_held(DB1, &[AwaitingApproval]);
}

#[test]
fn someone_elses_remediation_is_followed_and_left_alone() {
    let mut world = cut_off(|_| {});
    world.pass("1m");
    world.let_others_fence("n2", Some(Remediator::FenceAgentsRemediation));
    world.pass_until(|world| world.is_healed(DB1) && world.is_healed(ALSO_ON_N2) && world.fence_of("n2").is_none());
    assert!(world.medik8s.asked.is_empty() && world.medik8s.jobs.len() == 1);
    assert_eq!(world.medik8s.leases["n2"].holder, "NodeHealthCheck-workers");
}

#[test]
fn a_machine_that_is_heard_from_after_its_fence_is_not_taken_for_off() {
    for unseen in ["True", "False"] {
        let mut world = cut_off(|world| world.medik8s.outcome = FenceOutcome::Reboots);
        world.pass("10m");
        world.set_ready("n2", unseen);
        world.cut_off("n2");
        world.restart();
        world.pass("30m");
        world.assert_held(DB1, &[AwaitingApproval]);
        assert_eq!(world.medik8s.asked.len(), 1);
    }
}

#[test]
fn a_kubelet_that_falls_silent_because_of_the_fence_does_not_undo_it() {
    let mut world = cut_off(|world| world.medik8s.outcome = FenceOutcome::Reboots);
    world.set_ready("n2", "False");
    world.pass_until(|world| world.fence_of("n2") == Some(Fence::Fenced));
    world.pass("40s");
    world.cut_off("n2");
    world.assert_heals(DB1);
}

#[test]
fn nothing_is_fenced_while_something_else_comes_first() {
    let rows: [Change; 8] = [
        |world| world.cut_off("n3"),
        |world| world.api.edit("n2", |node: &mut Node| node.paused = true),
        |world| world.pause("a", true),
        |world| world.load(&[fencing(json!({"windows": [{"cron": "0 22 * * *", "duration": "1h"}]}))]),
        |world| world.load(&[fencing(json!({"mode": "Observe"}))]),
        |world| world.load(&[fencing(json!({})), limits(json!({"maxPerHour": 0}))]),
        |world| ["db-b1", "a-b1"].into_iter().for_each(|name| world.api.delete(Kind::Backup, name)),
        |world| world.context_mut().namespaces = vec!["default".into()],
    ];
    for (row, prepare) in rows.into_iter().enumerate() {
        let mut world = cut_off(prepare);
        world.pass("40m");
        assert_eq!((world.fence_of("n2"), world.requests.len()), (None, 0), "row {row}");
        assert!(matches!(world.phase(DB1), Some(Phase::Held | Phase::WouldRebuild)), "row {row}");
    }
}

#[test]
fn a_node_that_is_ready_again_is_not_fenced_on_a_late_watch() {
    let mut world = cut_off(|_| {});
    world.pass("4m50s");
    world.daemon.lag = [Kind::Node, Kind::Pod].map(|kind| (kind, span("10m"))).into();
    world.bring_back("n2");
    world.pass("5m");
    assert!(world.medik8s.asked.is_empty());
}

#[test]
fn an_only_copy_needs_an_approval_that_a_tenant_cannot_give() {
    let mut world =
        cut_off(|world| world.add_database(Blueprint { namespace: "tenant", ..Blueprint::on("solo", &["n2"]) }));
    world.pass("10m");
    world.assert_held(DB1, &[AwaitingApproval, Fencing, RiskyFence]);
    world.assert_recorded("tenant/solo-mysql-0 has the only copy");

    let mut unbacked = world.incident(DB1).unwrap().clone();
    unbacked.approve("eve", world.now, &[RiskyFence, AwaitingApproval]);
    world.store(unbacked);
    world.pass("10m");
    assert!(world.medik8s.asked.is_empty());

    world.approve(DB1, &[]);
    world.assert_heals(DB1);
    world.assert_heals(ALSO_ON_N2);
    world.assert_held("solo-mysql-0", &[NoHealthyPeer]);
}

#[test]
fn an_excluded_or_control_plane_node_is_fenced_only_after_an_approval() {
    for (label, value, risk) in [
        ("remediation.medik8s.io/exclude-from-remediation", "true", Some("has the label remediation.medik8s.io")),
        ("remediation.medik8s.io/exclude-from-remediation", "false", None),
        ("node-role.kubernetes.io/control-plane", "", Some("part of the control plane")),
        ("node-role.kubernetes.io/master", "true", Some("part of the control plane")),
    ] {
        let mut world = cut_off(|world| world.label_nodes(&["n2"], label, value));
        if let Some(risk) = risk {
            world.pass("20m");
            world.assert_held(DB1, &[AwaitingApproval, Fencing, RiskyFence]);
            world.assert_recorded(risk);
            assert!(world.medik8s.asked.is_empty(), "{label}");
            world.approve(DB1, &[]);
        }
        world.assert_heals(DB1);
        assert_eq!(world.medik8s.asked, ["n2"]);
    }
}

#[test]
fn a_forged_timer_brings_no_fence_forward() {
    let mut world = cut_off(|_| {});
    world.tick();
    let mut forged = world.incident(DB1).unwrap().clone();
    forged.status.timers[0].since -= chrono::TimeDelta::hours(1);
    world.store(forged);
    world.pass("4m");
    assert_eq!(world.fence_of("n2"), None);
}

#[test]
fn no_more_nodes_are_under_a_fence_than_may_be_down() {
    let mut world = cut_off(|world| {
        world.medik8s.outcome = FenceOutcome::Hangs;
        world.add_database(Blueprint::on("b", &["n7", "n8", "n9"]));
    });
    world.cut_off("n7");
    world.pass("6m");
    [DB1, B0].into_iter().for_each(|instance| world.approve(instance, &[MassOutage]));
    world.pass("5m");
    assert_eq!(world.medik8s.asked.len(), 1);
    assert!(
        [DB1, B0]
            .iter()
            .any(|it| world.incident(it).unwrap().status.holds[0].message.contains("as maxNodesDown allows"))
    );
}

#[test]
fn the_lease_is_kept_for_as_long_as_the_rebuilds_take() {
    let mut world = cut_off(|world| world.timing.restore = span("45m"));
    world.pass_until_requested();
    world.pass("80m");
    assert!(world.medik8s.leases["n2"].expires > world.now);
}
