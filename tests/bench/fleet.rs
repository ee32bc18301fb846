//! A fleet of any size, made of copies of one real three-replica MySQL cluster.
//!
//! The original is `shop` in the snapshot of a real control plane that lies beside KubeBlocks' CRDs.

use std::{env, fs, io, path::Path};

use anyhow::Context;
use kbheal_testbed::Object;
use serde_json::{Value, json};

/// Shortly after the original was taken.
pub const NOW: &str = "2026-12-25T13:00:00Z";
pub const TEAMS: usize = 30;
const ZONES: usize = 3;
const SHARED_KINDS: [&str; 4] = ["ComponentDefinition", "ActionSet", "BackupRepo", "StorageClass"];

pub struct Fleet {
    pub nodes: usize,
    pub clusters: usize,
    shared: Vec<String>,
    node: String,
    /// Each with its kind. Marks stand for what differs between the copies.
    cluster: Vec<(String, String)>,
}

impl Fleet {
    pub fn new(nodes: usize, instances: usize) -> anyhow::Result<Self> {
        let folder = env::var("KUBEBLOCKS_CRDS").context("set KUBEBLOCKS_CRDS to the folder with 1.0/healthy.json")?;
        let original: Value = serde_json::from_slice(&fs::read(Path::new(&folder).join("1.0/healthy.json"))?)?;
        let objects = original.items("/items");
        let is_of_shop = |it: &&Value| {
            let is_spare_backup = ["shop-full-1", "shop-incremental"].contains(&it.name());
            let names = [it.name(), it.label("app.kubernetes.io/instance")];
            !is_spare_backup && (names.contains(&"shop") || it.text("/spec/claimRef/name").starts_with("data-shop-"))
        };
        let shop: Vec<&Value> = objects.iter().filter(is_of_shop).collect();
        let mut marks = vec![(r#""namespace":"default""#.to_owned(), r#""namespace":"@team@""#.to_owned())];
        for object in &shop {
            marks.push((object.uid().to_owned(), format!("{}@id@", &object.uid()[..28])));
            if object["kind"] == "Pod" {
                let ordinal = object.name().rsplit('-').next().unwrap_or_default();
                marks.push((object["spec"]["nodeName"].to_string(), format!("\"@node{ordinal}@\"")));
                marks.push((object["status"]["podIP"].to_string(), format!("\"127.@subnet@.{ordinal}\"")));
            }
        }
        let marked = |object: &&Value| {
            let text = marks.iter().fold(object.to_string(), |text, (old, new)| text.replace(old, new));
            (object.text("/kind").to_owned(), text)
        };
        let shared = objects.iter().filter(|object| SHARED_KINDS.contains(&object.text("/kind")));
        let mut node = objects.iter().find(|object| object["kind"] == "Node").context("no Node")?.clone();
        node["metadata"]["uid"] = json!(format!("{}@id@", &node.uid()[..28]));
        node["metadata"]["labels"]["topology.kubernetes.io/zone"] = json!("@zone@");
        Ok(Self {
            nodes,
            clusters: instances / 3,
            shared: shared.map(Value::to_string).collect(),
            node: node.to_string().replace(&node["metadata"]["name"].to_string(), "\"@name@\""),
            cluster: shop.iter().map(marked).collect(),
        })
    }

    /// The same objects, under the names that the stock recipe of PostgreSQL matches.
    pub fn of_postgresql(mut self) -> Self {
        for text in self.shared.iter_mut().chain(self.cluster.iter_mut().map(|(_, text)| text)) {
            *text = text.replace("mysql-8.0-1.0.3", "postgresql-15-1.0.3");
        }
        self
    }

    /// The middle of its pods' addresses, which begin with 127 and end with the ordinal.
    pub fn subnet_of(cluster: usize) -> String {
        format!("{}.{}", 100 + cluster / 256, cluster % 256)
    }

    pub fn namespace_of(cluster: usize) -> String {
        format!("team-{}", cluster % TEAMS)
    }

    pub fn node_of(&self, cluster: usize, replica: usize) -> usize {
        (3 * cluster + replica) % self.nodes
    }

    pub fn node(&self, number: usize) -> String {
        let named = self.node.replace("@name@", &format!("node-{number}")).replace("@id@", &format!("{number:08x}"));
        named.replace("@zone@", &format!("zone-{}", number % ZONES))
    }

    /// The objects of copy `number`: all, or those of one kind.
    pub fn cluster<'a>(&'a self, number: usize, kind: Option<&'a str>) -> impl Iterator<Item = String> {
        self.cluster.iter().filter(move |(of, _)| kind.is_none_or(|kind| kind == of)).map(move |(_, text)| {
            let fill = |part: &str| match part {
                "team" => Some(Self::namespace_of(number)),
                "id" => Some(format!("{number:08x}")),
                "subnet" => Some(Self::subnet_of(number)),
                _ => Some(format!("node-{}", self.node_of(number, part.strip_prefix("node")?.parse().ok()?))),
            };
            let text = text.replace("shop", &format!("shop{number}"));
            text.split('@').map(|part| fill(part).unwrap_or_else(|| part.to_owned())).collect()
        })
    }

    pub fn surroundings(&self) -> impl Iterator<Item = String> {
        self.shared.iter().cloned().chain((0..self.nodes).map(|number| self.node(number)))
    }

    pub fn objects(&self) -> impl Iterator<Item = String> {
        self.surroundings().chain((0..self.clusters).flat_map(|number| self.cluster(number, None)))
    }

    pub fn write_list(&self, mut out: impl io::Write) -> io::Result<()> {
        for (position, object) in self.objects().enumerate() {
            write!(out, "{}{object}", if position == 0 { r#"{"apiVersion":"v1","items":["# } else { "," })?;
        }
        out.write_all(br#"],"kind":"List"}"#).and_then(|()| out.flush())
    }
}
