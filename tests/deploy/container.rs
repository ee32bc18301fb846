//! Runs the real binary as a kubelet would run a pod's kbheal container: with its arguments, variables, volumes and
//! ServiceAccount. Only paths and listening addresses are changed, to a folder and to loopback.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use kbheal_testbed::*;
use serde_json::Value;

use crate::{KBHEAL, support::*};

pub struct Container {
    pub daemon: Daemon,
    pub user: String,
    spec: Value,
    /// By the port that the pod asks for.
    ports: BTreeMap<i64, Port>,
}

/// Where the pod's `/` is.
pub fn root_of(bed: &Bed, pod: &Value) -> PathBuf {
    bed.dir().join("pods").join(pod.name())
}

impl Container {
    /// Returns once the pod's probes pass.
    pub async fn start(bed: &Bed, pod: &Value) -> Self {
        let spec = pod["spec"]["containers"][0].clone();
        let root = root_of(bed, pod);
        mount_volumes(bed, pod, &root).await;
        let variables = variables(bed, pod).await;
        let user = service_account(pod.namespace(), pod.text("/spec/serviceAccountName"));
        let mut command = bed.daemon(KBHEAL).kubeconfig(bed.kubeconfig_for(&user));
        for (name, value) in &variables {
            command = command.env(name, value);
        }
        let mut ports = BTreeMap::new();
        for argument in strings(&spec["args"]) {
            let expand = |text: String, (name, value): (&String, &String)| text.replace(&format!("$({name})"), value);
            command = command.arg(relocate(variables.iter().fold(argument.to_owned(), expand), &root, &mut ports));
        }
        let mut container = Self { daemon: command.start(), user, spec, ports };
        for probe in ["startupProbe", "readinessProbe", "livenessProbe"] {
            let request = container.spec[probe]["httpGet"].clone();
            let port = container.port(request.text("/port"));
            eventually(&format!("the {probe} passes"), secs(90), async || {
                assert_eq!(container.daemon.exit_status(), None, "{}", container.daemon.stderr());
                http_get(port, request.text("/path")).await.is_some_and(|(code, _)| code == 200)
            })
            .await;
        }
        container
    }

    /// The loopback port that stands for the container's port of this name.
    pub fn port(&self, name: &str) -> u16 {
        let declared = self.spec.items("/ports").iter().find(|port| port["name"] == name).expect("a port of that name");
        self.forward(declared.number("/containerPort"))
    }

    pub fn forward(&self, port: i64) -> u16 {
        self.ports[&port].number
    }

    pub async fn wait_for_record(&self, event: &str) -> Value {
        eventually(&format!("stdout has a {event} record"), secs(120), async || {
            let records = self.daemon.stdout();
            records.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()).find(|it| it["event"] == event)
        })
        .await
    }

    pub fn assert_nothing_was_forbidden(&self, bed: &Bed) {
        let requests = bed.requests_by(&self.user);
        let forbidden: Vec<_> = requests.iter().filter(|request| request.code == 403).collect();
        assert!(!requests.is_empty() && forbidden.is_empty(), "{forbidden:?}");
    }
}

fn relocate(argument: String, root: &Path, ports: &mut BTreeMap<i64, Port>) -> String {
    match argument.split_once('=') {
        Some((flag, path)) if path.starts_with('/') => format!("{flag}={}{path}", root.display()),
        Some((flag, address)) if flag.ends_with("listen") => {
            let asked = address.parse::<std::net::SocketAddr>().expect("an address").port();
            let port = ports.entry(asked.into()).or_insert_with(|| Port::reserve().expect("a free port"));
            format!("{flag}=127.0.0.1:{}", port.number)
        }
        _ => argument,
    }
}

async fn mount_volumes(bed: &Bed, pod: &Value, root: &Path) {
    for mount in pod.items("/spec/containers/0/volumeMounts") {
        let folder = root.join(mount.text("/mountPath").trim_start_matches('/'));
        fs::create_dir_all(&folder).expect("a mount point");
        let volume = pod.items("/spec/volumes").iter().find(|it| it["name"] == mount["name"]).expect("its volume");
        if let Some(name) = volume["configMap"]["name"].as_str() {
            write_files(&bed.get(Kind::ConfigMap, &pod.sibling(name)).await, &folder);
        }
        for item in volume.items("/secret/items") {
            let text = secret(bed, pod, volume.text("/secret/secretName"), &item["key"]);
            fs::write(folder.join(item.text("/path")), text).expect("the file is written");
        }
    }
}

fn secret(bed: &Bed, pod: &Value, name: &str, key: &Value) -> String {
    let template = format!("go-template={{{{index .data {key} | base64decode}}}}");
    succeed(client(bed, Program::Kubectl).args(["get", "secret", name, "-n", pod.namespace(), "-o", &template]))
}

pub fn write_files(config_map: &Value, folder: &Path) {
    for (file, text) in config_map["data"].as_object().expect("files") {
        fs::write(folder.join(file), text.text("")).expect("the file is written");
    }
}

async fn variables(bed: &Bed, pod: &Value) -> BTreeMap<String, String> {
    let mut variables = BTreeMap::new();
    for variable in pod.items("/spec/containers/0/env") {
        let source = &variable["valueFrom"];
        let value = if let Some(field) = source["fieldRef"]["fieldPath"].as_str() {
            pod.text(&format!("/{}", field.replace('.', "/"))).to_owned()
        } else if let Some(name) = source["secretKeyRef"]["name"].as_str() {
            secret(bed, pod, name, &source["secretKeyRef"]["key"])
        } else {
            variable.text("/value").replace("$$", "$")
        };
        variables.insert(variable.text("/name").to_owned(), value);
    }
    variables
}
