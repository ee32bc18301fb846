//! An engine of the lab: its addon, its image, its Cluster, its writer and its counter. Each is a file in files/engines.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Engine {
    /// That of its file. A folder of the same name has the stand-ins of its image.
    #[serde(skip)]
    pub name: String,
    pub addon: Addon,
    pub image: Option<Image>,
    /// The Cluster's spec. The lab adds what a component does not say of its volumes, resources and machines.
    pub cluster: Value,
    /// The component, or the sharding, that has the rows.
    pub component: String,
    /// The addon's system account that the client uses.
    #[serde(default)]
    pub account: String,
    /// The Service that takes writes, without the Cluster's name.
    pub service: String,
    /// That of the leader, and that of the others.
    pub roles: Option<[String; 2]>,
    /// The method of the backup that the stock policies restore, or pass over.
    pub backup_method: Option<String>,
    pub healing: Healing,
    /// A shell script that gets HOST and PASSWORD. It reads a statement from each line, and prints each value on a line.
    pub client: String,
    /// Makes room for the rows.
    pub prepare: String,
    /// Prints 1 once the row `{id}` is committed.
    pub insert: String,
    /// Prints the ID of every row.
    pub select: String,
    pub only_copy: Option<OnlyCopy>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Addon {
    pub chart: String,
    pub values: Value,
}

/// What is laid over the lab's Debian.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Image {
    /// All that the addon asks for, with their tags.
    pub names: Vec<String>,
    /// From conda-forge or Maven Central. They go into /opt/server.
    pub packages: Vec<String>,
    /// A shell script that runs in the root of the stand-ins, for links and folders.
    #[serde(default)]
    pub setup: String,
    #[serde(default)]
    pub env: Vec<String>,
    pub user: Option<String>,
    pub entrypoint: Option<String>,
}

/// What a scene expects of kbheal under the stock policies.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Healing {
    /// `Replica`, `NewBackup`, or the backup `nightly`.
    pub source: String,
    /// Where it differs for a member that has led.
    pub source_of_a_leader: Option<String>,
    /// The OpsDefinitions that must have run.
    #[serde(default)]
    pub requests: Vec<String>,
    /// The proof does not compare a member with its leader, or is taken too seldom, so after a failover kbheal keeps every old volume.
    #[serde(default)]
    pub keeps_a_leaders_volume: bool,
    /// The hold that leaves pod 0 to a person.
    pub first_is_held_by: Option<String>,
}

/// Statements for the member with the ordinal `{ordinal}`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OnlyCopy {
    /// Gives it a row that no other member has.
    pub insert: String,
    /// Prints 1 if that row is there.
    pub select: String,
}

impl Engine {
    /// `files` is the lab's folder of that name.
    pub fn read(files: impl AsRef<Path>, name: &str) -> Result<Self> {
        let file = files.as_ref().join(format!("engines/{name}.yaml"));
        let parse = || anyhow::Ok(serde_saphyr::from_str(&fs::read_to_string(&file)?)?);
        Ok(Self { name: name.into(), ..parse().with_context(|| format!("cannot read {}", file.display()))? })
    }

    pub fn all(files: &Path) -> Result<Vec<Self>> {
        let entries = fs::read_dir(files.join("engines"))?.flatten();
        let names = entries.filter_map(|entry| Some(entry.file_name().to_str()?.strip_suffix(".yaml")?.to_owned()));
        names.map(|name| Self::read(files, &name)).collect()
    }
}
