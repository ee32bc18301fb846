//! postProvision actions: declaring one, steering it and counting its runs.

use std::fs;
use std::path::PathBuf;

use anyhow::Context;
use chrono::DateTime;
use serde_json::json;

use super::Bed;
use crate::api::object::now;
use crate::kubeblocks::action::{PASSWORD, SCRIPT, SCRIPTS, SECRET};
use crate::{ActionRun, ActionSpec, Conduct, Kind, Object, OrFail, eventually, locked, machines::agent, secs};

impl Bed {
    /// For clusters in `default` whose component is called `db`.
    pub async fn define_action(&self, spec: ActionSpec) {
        fs::create_dir_all(self.notes()).context("cannot make the folder for the action's notes").or_fail();
        for (kind, name, field, data) in [
            ("Secret", SECRET, "stringData", json!({"password": PASSWORD})),
            ("ConfigMap", SCRIPTS, "data", json!({"post-provision.sh": SCRIPT})),
        ] {
            let object = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, field: data});
            self.api.apply(&object).await.or_fail();
        }
        self.define(spec.manifest(self.version(), &self.notes())).await;
    }

    /// Until this is called, a cluster's action succeeds.
    pub fn set_conduct(&self, cluster: &str, conduct: Conduct) {
        let file = |ending| self.notes().join(format!("{cluster}.{ending}"));
        let written = fs::write(file("draft"), format!("{conduct:?}\n"));
        written.and_then(|()| fs::rename(file("draft"), file("conduct"))).context("cannot set a conduct").or_fail();
    }

    /// Every start of the cluster's action so far, whoever started it.
    pub fn action_runs(&self, cluster: &str) -> Vec<ActionRun> {
        let parse = |line: &str| {
            let [at, code, pod, pod_list, component_list, password] = line.split('|').collect::<Vec<_>>()[..] else {
                return None;
            };
            Some(ActionRun {
                at: DateTime::from_timestamp_nanos(at.parse().ok()?),
                fails: code != "0",
                pod: pod.into(),
                pod_list: pod_list.into(),
                component_list: component_list.into(),
                password: password.into(),
            })
        };
        let notes = fs::read_to_string(self.notes().join(format!("{cluster}.runs"))).unwrap_or_default();
        notes.lines().map(|line| parse(line).with_context(|| format!("a garbled note: {line}")).or_fail()).collect()
    }

    /// Kills the instance's kb-agent, with its connections and scripts. The kubelet starts another, with an empty log.
    pub async fn restart_agent(&self, instance: &str) {
        let pod = self.get(Kind::Pod, instance).await;
        let _turn = self.sim().turn.lock().await;
        let address = {
            let mut machines = locked(&self.sim().machines);
            let sandbox = machines.sandboxes.get_mut(pod.uid()).filter(|sandbox| sandbox.agent.is_some());
            let sandbox = sandbox.with_context(|| format!("{instance} has no kb-agent")).or_fail();
            sandbox.agent = None;
            sandbox.agent_stops.push(now());
            machines.launcher.set_log_aside(&pod);
            machines.sandboxes[pod.uid()].address.clone()
        };
        // At once, because the simulation's next pass can take longer than kbheal's back-off.
        eventually("another kb-agent listens", secs(60), async || {
            let (sim, pod, address) = (self.sim().clone(), pod.clone(), address.clone());
            self.plane.background.spawn(async move { agent::ensure(&sim, &pod, &address).await }).await?
        })
        .await;
        self.sim().cache.changed.notify_one();
    }

    fn notes(&self) -> PathBuf {
        self.dir().join("actions")
    }
}
