//! What a story may do to machines and backups.

use std::fs::{self, File};

use anyhow::{Context, Result};
use kbheal_testbed::{Kind, Object, eventually, secs};
use serde_json::{Value, json};
use tokio::sync::MutexGuard;

use super::{Instance, OrFail, PATIENCE, Stage, client::Rows, database::ROLE};
use crate::cluster::{Machine, volumes::SHARED};

impl Stage {
    /// The power goes, the disk is lost and someone deletes the Node. A spare machine joins under a new name.
    pub async fn lose_machine_of(&self, instance: &Instance) {
        self.strike(instance, "is lost", Machine::destroy).await;
        self.delete_node_of(instance).await;
        self.add_machine();
    }

    /// All at once, with no pause of the writer.
    pub async fn lose_machines_of(&self, instances: &[&Instance]) {
        self.say("Every machine of the database is lost.");
        instances.iter().for_each(|it| it.machine.power_off().or_fail());
        for instance in instances {
            instance.machine.destroy().or_fail();
            self.delete_node_of(instance).await;
            self.add_machine();
        }
    }

    pub async fn hand_over(&self, primary: &Instance, heir: &Instance) {
        self.wait_until_successors_are_known(primary).await;
        let order = json!({"leader": primary.name, "candidate": heir.name});
        self.shell(primary, &format!("curl --data '{order}' localhost:8008/switchover"));
        self.wait_until_primary(heir).await;
    }

    pub fn has_led(&self, instance: &Instance) -> bool {
        self.leaders.borrow().contains(&instance.name)
    }

    pub fn add_machine(&self) {
        Machine::unused().and_then(Machine::power_on).or_fail();
    }

    pub async fn switch_off(&self, instance: &Instance) {
        self.strike(instance, "goes off and keeps its disk", Machine::power_off).await;
    }

    /// The machine stays off, and its Node stays.
    pub async fn lose_disk_of(&self, instance: &Instance) {
        self.strike(instance, "goes off and loses its disk", Machine::destroy).await;
    }

    pub async fn delete_node_of(&self, instance: &Instance) {
        self.api.delete(Kind::Node, &instance.machine.name(), json!({})).await.or_fail();
    }

    pub async fn cut_off(&self, instance: &Instance) {
        self.strike(instance, "is cut off from the network", Machine::cut_off).await;
    }

    pub async fn power_on(&self, machine: Machine) {
        self.bring_back(machine, "is switched on", Machine::power_on).await;
    }

    pub async fn reconnect(&self, machine: Machine) {
        self.bring_back(machine, "is connected again", Machine::reconnect).await;
    }

    /// A volume is a folder, which never fills up. This one becomes an empty file system, which the database fills again.
    pub async fn move_to_a_small_disk(&self, instance: &Instance) {
        let (volume, old) = (self.volume_of(instance).await, self.get(Kind::Pod, &instance.name).await);
        // Else the kubelet takes the new mount away together with the old pod's.
        instance.machine.run("mount --make-private /var").or_fail();
        instance.machine.run(&format!("mount -t tmpfs -o size=400m,mode=777 tmpfs /var/volumes/{volume}")).or_fail();
        self.api.delete(Kind::Pod, &old.key(), json!({})).await.or_fail();
        let is_new = |pod: Value| pod.uid() != old.uid() && pod.is_ready() && !pod.label(ROLE).is_empty();
        eventually("the pod is back", PATIENCE, async || is_new(self.get(Kind::Pod, &instance.name).await)).await;
        self.write_more().await;
    }

    /// Cuts the archive to half its length. The Backup still says Completed.
    pub fn truncate(&self, backup: &Value) {
        let path = format!("{SHARED}/{}/{}.tar.zst", backup.text("/status/path"), backup.name());
        let cut = || File::options().write(true).open(&path)?.set_len(fs::metadata(&path)?.len() / 2);
        cut().with_context(|| format!("cannot truncate {path}")).or_fail();
        self.say(&format!("The archive of {} is truncated.", backup.name()));
    }

    /// Replication is asynchronous, so a primary takes its last rows with it, whatever kbheal does. To demand every
    /// row all the same, the writer pauses before a primary is struck, until the others have what it wrote.
    pub async fn pause_if_primary(&self, instance: &Instance) -> Option<MutexGuard<'_, Rows>> {
        if !self.leads(&self.get(Kind::Pod, &instance.name).await) {
            return None;
        }
        self.leaders.borrow_mut().push(instance.name.clone());
        if !self.engine().healing.keeps_a_leaders_volume {
            self.wait_until_successors_are_known(instance).await;
        }
        let pause = self.writer.pause().await;
        let census = self.wait_for_rows(&pause, secs(60)).await;
        self.say(&format!("The writer pauses until the fault: {census}."));
        Some(pause)
    }

    async fn strike(&self, instance: &Instance, what: &str, fault: fn(Machine) -> Result<()>) {
        let _pause = self.pause_if_primary(instance).await;
        self.say(&format!("{}, with {}, {what}.", instance.machine.name(), instance.name));
        fault(instance.machine).or_fail();
    }

    async fn bring_back(&self, machine: Machine, what: &str, cure: fn(Machine) -> Result<()>) {
        let name = machine.name();
        self.say(&format!("{name} {what}."));
        cure(machine).or_fail();
        eventually(&format!("{name} is Ready"), PATIENCE, async || self.get(Kind::Node, &name).await.is_ready()).await;
    }
}
