//! Runs the actions of a shipped OpsDefinition as the operator and the kubelet would, in a pod of the cluster `shop`.

use std::{fs, process::Command};

use kbheal_model::incident::TaskKind;
use kbheal_policy::{PolicySet, recipe::Probe};
use kbheal_testbed::*;
use serde_json::Value;

use crate::shipped_proof;

/// With what a shell or a client would trip over.
pub const SECRET: &str = "s3cret $HOME;*";

pub const TRIAL: &str = "kbtrial-0123abcd";

/// Names resolve by the test's own file, and never by the machine's DNS.
const WITH_OWN_HOSTS: &str =
    r#"mount --bind hosts /etc/hosts && mount --bind nsswitch.conf /etc/nsswitch.conf && exec "$@""#;

#[derive(Debug, PartialEq)]
pub enum Answer {
    Yes,
    No,
    Never,
    Untaken,
}

#[derive(Clone)]
pub struct Pod<'a> {
    servers: &'a Servers,
    cluster: &'a str,
    component: &'a str,
    actions: Vec<Value>,
    variables: Vec<(&'a str, String)>,
    peer: String,
}

impl<'a> Pod<'a> {
    /// `members` has the component of each member, whose pod is `<component>-<member>`. This pod is the first, and the primary.
    pub fn new(servers: &'a Servers, definition: &str, members: &[&'a str]) -> Self {
        let hosts = (0..).zip(members).map(|(member, component)| {
            format!("{} {component}-{member}.{component}-headless\n", servers.address(member))
        });
        fs::write(servers.dir().join("hosts"), hosts.collect::<String>() + "127.0.0.1 localhost\n")
            .expect("a hosts file");
        fs::write(servers.dir().join("nsswitch.conf"), "passwd: files\nhosts: files\n").expect("a resolver's file");
        let actions = match shipped_proof(definition) {
            Probe::Http(_) => Vec::new(),
            probe => actions_for(probe),
        };
        let peer = format!("{}-0", members[0]);
        let pod = Self { servers, cluster: "shop", component: members[0], actions, variables: vec![], peer };
        pod.with("PATH", servers.search_path())
            .with("HOSTNAME", format!("{}-0", members[0]))
            .with("SERVICE_PORT", servers.port())
    }

    pub fn with(&self, variable: &'a str, value: impl ToString) -> Self {
        let mut pod = self.clone();
        pod.variables.push((variable, value.to_string()));
        pod
    }

    pub fn with_primary(&self, peer: &str) -> Self {
        Self { peer: peer.to_owned(), ..self.clone() }
    }

    /// As if the actions before this one had passed.
    pub fn starting_at(&self, action: &str) -> Self {
        let actions = self.actions.iter().skip_while(|it| it["name"] != action).cloned().collect();
        Self { actions, ..self.clone() }
    }

    /// The same pod, but for one of the recipe's steps.
    pub fn taking(&self, definition: &str, step: TaskKind) -> Self {
        let policies = PolicySet::default();
        let step = policies.recipe_for(definition).and_then(|recipe| recipe.spec.step(step)).expect("a step");
        Self { actions: actions_for(step.probe), ..self.clone() }
    }

    /// The same pod in this cluster, for the recipe's check of restored data.
    pub fn restored_in(&self, cluster: &'a str, definition: &str) -> Self {
        let policies = PolicySet::default();
        let check = policies.recipe_for(definition).and_then(|recipe| recipe.spec.restored.as_ref()?.definition());
        Self { cluster, actions: actions_for(Probe::OpsDefinition(check.expect("a check").into())), ..self.clone() }
    }

    pub fn prove(&self, instance: &str) -> Answer {
        for action in &self.actions {
            let mut command = Command::new("unshare");
            command.args(["--map-root-user", "--mount", "sh", "-c", WITH_OWN_HOSTS, "sh"]);
            command.args(action.items("/exec/command").iter().map(|word| self.expand(word.text(""), instance)));
            command.current_dir(self.servers.dir()).env_clear().envs(self.variables.iter().cloned());
            let output = command.output().expect("unshare runs");
            let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
            eprint!("{} {instance}: {said}", action.text("/name"));
            assert!(!said.contains("s3cret"), "the password was printed");
            if !output.status.success() {
                return match action.text("/name") {
                    "connect" => Answer::Untaken,
                    "recoverable" => Answer::Never,
                    _ => Answer::No,
                };
            }
        }
        Answer::Yes
    }

    fn expand(&self, word: &str, instance: &str) -> String {
        match word {
            "$(KB_CLUSTER_NAME)" => self.cluster.to_owned(),
            "$(KB_CLUSTER_COMP_NAME)" => self.component.to_owned(),
            "$(INSTANCE)" => instance.to_owned(),
            "$(PEER)" => self.peer.clone(),
            _ => {
                assert!(!word.replace("$$", "").contains('$'), "a request's parameters could get into {word}");
                word.replace("$$", "$")
            }
        }
    }
}

/// From the manifests for kustomize, which another test holds to be what the chart renders.
fn actions_for(probe: Probe) -> Vec<Value> {
    let Probe::OpsDefinition(name) = probe else { panic!("{probe} is no OpsDefinition") };
    let manifests = repository_text("deploy/kustomize/proofs/rendered.yaml");
    let shipped: Vec<Value> = serde_saphyr::from_str_multiple(&manifests).expect("YAML");
    shipped.iter().find(|object| object.name() == name).expect("it is shipped").items("/spec/actions").to_vec()
}
