//! The real helm, on the chart.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use kbheal_testbed::*;
use serde_json::Value;

use crate::support::*;

pub fn chart() -> PathBuf {
    repository_file("deploy/helm/kbheal")
}

/// What release `kbheal` in namespace `kbheal` would consist of, or why it is refused.
pub fn try_render(values: Value) -> Result<Vec<Value>, String> {
    let mut helm = Command::new(Program::Helm.path());
    helm.args(["template", "kbheal", "--namespace", "kbheal"]).arg(chart());
    with_values(&mut helm, &values).map(|yaml| documents(&yaml))
}

pub fn render(values: Value) -> Vec<Value> {
    try_render(values).unwrap_or_else(|complaint| panic!("{complaint}"))
}

fn with_values(helm: &mut Command, values: &Value) -> Result<String, String> {
    let file = tempfile::NamedTempFile::new().expect("a file for the values");
    fs::write(&file, values.to_string()).expect("the values are written");
    attempt(helm.arg("--values").arg(file.path()))
}

pub struct Release<'a> {
    pub bed: &'a Bed,
    pub name: &'a str,
    pub namespace: &'a str,
}

impl Release<'_> {
    /// Returns the notes.
    pub fn install(&self, values: Value) -> String {
        self.deploy("install", chart(), values)
    }

    pub fn deploy(&self, verb: &str, chart: PathBuf, values: Value) -> String {
        with_values(self.helm(verb).arg(chart), &values).unwrap_or_else(|complaint| panic!("helm {verb}: {complaint}"))
    }

    /// Installs over objects that were applied by hand.
    pub fn take_over(&self) {
        let version = succeed(Command::new(Program::Helm.path()).args(["version", "--short"]));
        let force = (!version.starts_with("v3.")).then_some("--force-conflicts");
        succeed(self.helm("install").arg(chart()).arg("--take-ownership").args(force));
    }

    pub fn uninstall(&self) {
        succeed(&mut self.helm("uninstall"));
    }

    fn helm(&self, verb: &str) -> Command {
        let mut helm = client(self.bed, Program::Helm);
        helm.args([verb, self.name, "--namespace", self.namespace]);
        helm
    }
}

/// Packages the chart into the folder, and unpacks it there.
pub fn package(folder: &Path) -> PathBuf {
    succeed(Command::new(Program::Helm.path()).arg("package").arg(chart()).arg("--destination").arg(folder));
    let archive = format!("kbheal-{}.tgz", env!("CARGO_PKG_VERSION"));
    succeed(Command::new("tar").current_dir(folder).args(["-xzf", &archive]));
    folder.join("kbheal")
}
