//! What people do with kbheal's commands, and what databases do by themselves, under the shipped policies.

use kbheal_model::{Kind, Source, incident::ManualRequest};
use serde_json::json;

use super::{history::History, rules::pick};
use crate::tests::world::Content;

impl History {
    pub fn random_command(&mut self) {
        let instance = self.any_instance();
        let (world, rng) = (&mut self.world, &mut self.rng);
        let (replica, node) =
            (world.replica(&instance).clone(), world.machine_of(&instance).unwrap_or("n1").to_owned());
        let what = match rng.u8(..16) {
            0..4 => {
                world.evacuate(&node, "ada");
                format!("kbheal evacuate {node}")
            }
            4 => {
                let target = world.requests.last().and_then(|order| order.target.clone()).unwrap_or("n4".into());
                world.evacuate(&target, "ada");
                format!("kbheal evacuate {target}")
            }
            5 => {
                world.cancel_evacuation(&node, "ada");
                format!("kbheal evacuate {node} --cancel")
            }
            6 => {
                let subject = pick(rng, &[("db", None), ("", Some(node.as_str())), ("", None)]);
                world.order_pause(subject.0, subject.1);
                format!("kbheal pause {subject:?}")
            }
            7..10 => {
                let from = pick(rng, &[Source::Recommended, Source::LatestFullBackup, Source::Replica]);
                let (allow_ready, allow_data_loss, force) = (rng.bool(), rng.bool(), rng.bool());
                let request =
                    ManualRequest { from: vec![from], allow_ready, allow_data_loss, force, ..Default::default() };
                let told = format!("kbheal rebuild {instance} {request:?}");
                world.request_rebuild(&instance, request);
                told
            }
            10 => {
                let when = pick(rng, &["node.gone && volume.local", "!pod.ready && volume.local"]);
                let rebuild = json!({"from": ["Recommended"], "keepOldVolume": "0s"});
                let changes = json!({"when": when, "for": "1m", "priority": 50, "rebuild": rebuild});
                world.apply_team_policy(&replica.namespace, &replica.namespace, changes);
                format!("the team of {instance} applies a policy for {when}")
            }
            11 => {
                let Some(name) = world.incident(&instance).map(|incident| incident.key.name.clone()) else { return };
                self.oracle.note_deletion(world, &instance);
                world.api.delete(Kind::Incident, &name);
                self.lost_an_incident = true;
                format!("someone deletes Incident {name}")
            }
            12 => {
                let mut kept = world.listed_copies().into_iter().filter(|copy| copy.to_release().is_ok());
                let Some(copy) = kept.nth(rng.usize(..2)) else { return };
                world.give_up(&copy.name);
                format!("kbheal copies release {}", copy.name)
            }
            13 => {
                self.oracle.note_acceptance(world);
                world.accept_stale_primaries();
                "kbheal copies accept".to_owned()
            }
            _ => {
                return self.with_open_incidents().iter().for_each(|instance| self.approve(instance, &[]));
            }
        };
        self.tell(what);
    }

    pub fn random_database_event(&mut self) {
        let instance = self.any_instance();
        let (world, rng) = (&mut self.world, &mut self.rng);
        let replica = world.replica(&instance).clone();
        let primary = world.writer_for(&replica).cloned().unwrap_or(instance.clone());
        let primarys_node = world.machine_of(&primary).unwrap_or("n1").to_owned();
        let what = match rng.u8(..16) {
            0..3 => {
                world.restart_pod(&instance);
                "its pod is restarted".to_owned()
            }
            3 if world.is_healthy(&instance) => {
                world.promote(&instance);
                "someone switches over to it".to_owned()
            }
            3..6 => {
                world.set_content(&instance, Content::Stale);
                "it stops replicating".to_owned()
            }
            6..11 => {
                world.troubles.favourite = Some(instance.clone());
                if rng.bool() {
                    world.delete_node(&primarys_node)
                } else {
                    world.take_out_of_service(&primarys_node)
                }
                format!("it is next in line, and {primarys_node} with {primary} is lost")
            }
            11 => {
                world.troubles.favourite = Some(instance.clone());
                "it is next in line".to_owned()
            }
            12 => {
                world.take_offline(&instance);
                "it is taken offline".to_owned()
            }
            13 => {
                self.instances.iter().filter(|it| it.starts_with(&*replica.set)).for_each(|it| world.take_offline(it));
                "all of its component is taken offline".to_owned()
            }
            _ => {
                world.troubles.no_operator ^= true;
                format!("the operator is {}", if world.troubles.no_operator { "down" } else { "back" })
            }
        };
        self.tell(format!("{instance}: {what}"));
    }
}
