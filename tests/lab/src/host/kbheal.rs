//! The kbheal under test: its program, the other files of its image, its chart, its recipes and its task page.

use std::env::consts::ARCH;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use kbheal_testbed::repository_file;

use super::{Home, inputs::copy};
use crate::command::{command, output_of, run, run_aloud};

const CA_BUNDLE: &str = "etc/ssl/certs/ca-certificates.crt";

#[derive(Args)]
pub struct KbhealBuild {
    /// A statically linked kbheal, in place of one built from the checkout
    #[arg(long = "kbheal", env = "KBHEAL_LAB_PROGRAM", value_name = "FILE")]
    program: Option<PathBuf>,
}

impl KbhealBuild {
    pub fn stage(&self, home: &Home) -> Result<()> {
        let root = home.file("run/kbheal/root");
        copy(&self.program.clone().map_or_else(build, Ok)?, &root.join("usr/local/bin/kbheal"))?;
        copy(&Path::new("/").join(CA_BUNDLE), &root.join(CA_BUNDLE))?;
        copy(&repository_file("LICENSE"), &root.join("LICENSE"))?;
        output_of(command("chroot --userspec=65532:65532").arg(&root).args(["/usr/local/bin/kbheal", "--version"]))
            .context("kbheal does not run in an empty image: give --kbheal a statically linked program, or omit it")?;
        for (source, target) in [
            ("Dockerfile", "Dockerfile"),
            ("deploy/helm/kbheal", "chart"),
            ("recipes", "recipes"),
            ("docs/tasks/old-volume.md", "docs/tasks/old-volume.md"),
            ("examples/node-fencing.yaml", "node-fencing.yaml"),
        ] {
            copy(&repository_file(source), &home.file("run/kbheal").join(target))?;
        }
        Ok(())
    }
}

fn build() -> Result<PathBuf> {
    let musl = format!("{ARCH}-unknown-linux-musl");
    let has_musl = run("rustup target list --installed").is_ok_and(|targets| targets.contains(&musl));
    let target = if has_musl { musl } else { format!("{ARCH}-unknown-linux-gnu") };
    println!("Building kbheal for {target}.");
    // With an explicit target, the flag does not reach procedural macros, which cannot be static.
    let mut cargo = command("cargo build --locked --package kbheal --bin kbheal --target-dir target/static --target");
    cargo.arg(&target).env("RUSTFLAGS", "-C target-feature=+crt-static").current_dir(repository_file("."));
    run_aloud(&mut cargo)?;
    Ok(repository_file(&format!("target/static/{target}/debug/kbheal")))
}
