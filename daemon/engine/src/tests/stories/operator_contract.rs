//! The operator in memory plays the cases that the real one does. No daemon runs.

#[path = "../../../../../tests/testbed/tests/operator_contract/cases.rs"]
mod cases;

use cases::Step::{self, *};
use kbheal_model::effect::Write;

use super::*;

const REQUEST: &str = "by-hand";
const SPARE: &str = "n3";

#[test]
fn the_operator_in_memory_rebuilds_refuses_and_hangs_as_observed() {
    let mut breaches = Vec::new();
    for version in [KubeBlocks::V0_9, KubeBlocks::V1_0, KubeBlocks::V1_1, KubeBlocks::V1_2] {
        for (name, steps) in cases::cases(version < KubeBlocks::V1_1) {
            let mut case = Case::new(version);
            let failed = steps.into_iter().find(|step| !case.play(*step));
            breaches.extend(failed.map(|step| format!("on {version}, {name}: {step:?}")));
        }
    }
    assert!(breaches.is_empty(), "{breaches:#?}");
}

struct Case {
    world: World,
    old_volume: String,
    pod_at_request: Option<Text>,
}

fn request(world: &World) -> Option<&OpsRequest> {
    world.api.get(REQUEST)
}

fn pod_uid(world: &World) -> Option<Text> {
    world.api.get::<Pod>(DB0).map(|pod| pod.uid.clone())
}

fn is_running(world: &World) -> bool {
    world.api.get::<Cluster>("db").is_some_and(|cluster| cluster.phase == "Running")
}

/// Whether the condition comes true within half an hour.
fn comes_true(world: &mut World, condition: impl Fn(&World) -> bool) -> bool {
    (0..180).any(|_| {
        world.advance(span("10s"));
        condition(world)
    })
}

impl Case {
    fn new(version: KubeBlocks) -> Self {
        let mut world = World::empty(version, 3, Default::default());
        world.add_database(Blueprint::on("db", TWO));
        Self { old_volume: volume_name(&world, DB0), world, pod_at_request: None }
    }

    /// Returns whether the step went as the contract says.
    fn play(&mut self, step: Step) -> bool {
        let (world, old) = (&mut self.world, self.old_volume.as_str());
        match step {
            DeleteNode => {
                world.delete_node("n1");
                return comes_true(world, |world| !is_running(world) && world.api.get::<Pod>(DB0).is_some());
            }
            PowerOffNode => {
                world.cut_off("n1");
                let is_evicted = |world: &World| world.api.get::<Pod>(DB0).is_some_and(|pod| pod.terminating);
                return comes_true(world, is_evicted) && world.is_primary(DB0) && !is_running(world);
            }
            Corrupt | CorruptPeer => {
                world.set_content(if step == Corrupt { DB0 } else { DB1 }, Content::Corrupt);
                return comes_true(world, |world| !is_running(world));
            }
            Repair => {
                world.set_content(DB0, Content::Good);
                return comes_true(world, |world| world.is_healthy(DB0));
            }
            DeleteVolume => drop(world.delete_volume(DB0)),
            RetainVolume => world.api.edit(old, |volume: &mut PersistentVolume| volume.reclaim_policy = RETAIN.into()),
            PurgePod => world.api.delete(Kind::Pod, DB0),
            FailRestore => world.usual_fate = Fate::RestoreFails,
            HoldRestore => world.timing.restore = span("1d"),
            ResumeRestore => world.timing.restore = span("0s"),
            Request { backup, force } => {
                self.pod_at_request = pod_uid(world);
                let instance = json!({"name": DB0, "targetNodeName": SPARE});
                let from = json!({"backupName": backup.then_some("db-b1"), "instances": [instance]});
                world.write(Write::CreateRequest(json!({
                    "metadata": {"namespace": "default", "name": REQUEST},
                    "spec": {"type": "RebuildInstance", "force": force, "rebuildFrom": [from]},
                })));
            }
            ExpireRequest => world.api.edit(REQUEST, |request: &mut OpsRequest| request.timeout_seconds = 1),
            DeleteRequest => world.api.edit(REQUEST, |request: &mut OpsRequest| request.deleting = true),

            ExpectTemporaryClaim => {
                let is_it = |it: &PersistentVolumeClaim| it.key.name.starts_with("rebuild-") && it.phase == "Bound";
                return comes_true(world, |world| world.api.all().any(is_it));
            }
            ExpectHang => {
                let has_ended = comes_true(world, |world| request(world).is_none_or(|it| it.phase != "Running"));
                return !has_ended && pod_uid(world) == self.pod_at_request;
            }
            ExpectEnd(phase, cause) => {
                let is_it = |request: &OpsRequest| request.phase == phase && request.failure.contains(cause);
                return comes_true(world, |world| request(world).is_some_and(is_it));
            }
            ExpectOldVolumeInUse => return world.volume_of(DB0).is_some_and(|volume| volume.key.name == old),
            ExpectOldVolumeReleased => return world.reclaim_policy(old).is_some() && volume_name(world, DB0) != old,
            ExpectOldVolumeGone => return comes_true(world, |world| world.reclaim_policy(old).is_none()),
            ExpectNewVolume { marked, reclaim_policy } => {
                let is_it = |volume: &PersistentVolume| {
                    volume.rebuilt_by.as_deref() == marked.then_some(REQUEST) && volume.reclaim_policy == reclaim_policy
                };
                return comes_true(world, |world| world.machine_of(DB0) == Some(SPARE) && is_running(world))
                    && world.volume_of(DB0).is_some_and(is_it);
            }
        }
        true
    }
}
