//! Installs programs from their projects' own releases, checked against their published SHA-256 sums.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};

use crate::process::run_to_end;

const KUBERNETES: &str = "https://dl.k8s.io/release/v1.34.3";
const ETCD: &str = "https://github.com/etcd-io/etcd/releases/download";
const ETCD_VERSION: &str = "v3.6.5";
const HELM: &str = "https://get.helm.sh/helm-v4.2.0";
const PROMETHEUS: &str = "https://github.com/prometheus/prometheus/releases/download";
const PROMETHEUS_VERSION: &str = "3.5.0";

pub fn install(prefix: &Path) -> Result<()> {
    install_from(KUBERNETES, ETCD, arch()?, &prefix.join("bin"))
}

pub fn install_kubectl(bin: &Path) -> Result<()> {
    install_kubernetes_program(KUBERNETES, arch()?, "kubectl", bin)
}

pub fn install_helm(bin: &Path) -> Result<()> {
    let platform = format!("linux-{}", arch()?);
    let url = format!("{HELM}-{platform}.tar.gz");
    unpack(&url, &format!("{url}.sha256sum"), &[format!("{platform}/helm")], bin)
}

pub fn install_prometheus(bin: &Path) -> Result<()> {
    let name = format!("prometheus-{PROMETHEUS_VERSION}.linux-{}", arch()?);
    let release = format!("{PROMETHEUS}/v{PROMETHEUS_VERSION}");
    let members = ["prometheus", "promtool"].map(|program| format!("{name}/{program}"));
    unpack(&format!("{release}/{name}.tar.gz"), &format!("{release}/sha256sums.txt"), &members, bin)
}

fn arch() -> Result<&'static str> {
    match (OS, ARCH) {
        ("linux", "x86_64") => Ok("amd64"),
        ("linux", "aarch64") => Ok("arm64"),
        _ => bail!("the testbed knows no release for {OS} on {ARCH}"),
    }
}

fn install_from(kubernetes: &str, etcd: &str, arch: &str, bin: &Path) -> Result<()> {
    for program in super::PROGRAMS.into_iter().filter(|name| name.starts_with("kube-")) {
        install_kubernetes_program(kubernetes, arch, program, bin)?;
    }
    let (name, release) = (format!("etcd-{ETCD_VERSION}-linux-{arch}"), format!("{etcd}/{ETCD_VERSION}"));
    unpack(&format!("{release}/{name}.tar.gz"), &format!("{release}/SHA256SUMS"), &[format!("{name}/etcd")], bin)
}

fn install_kubernetes_program(kubernetes: &str, arch: &str, program: &str, bin: &Path) -> Result<()> {
    fs::create_dir_all(bin)?;
    let url = format!("{kubernetes}/bin/linux/{arch}/{program}");
    download_checked(&url, &format!("{url}.sha256"), &bin.join(program))?;
    Ok(fs::set_permissions(bin.join(program), fs::Permissions::from_mode(0o755))?)
}

fn unpack(url: &str, sums_url: &str, members: &[String], bin: &Path) -> Result<()> {
    fs::create_dir_all(bin)?;
    let archive = bin.join("release.tar.gz");
    download_checked(url, sums_url, &archive)?;
    run_to_end(
        Command::new("tar").current_dir(bin).args(["-xzf", "release.tar.gz", "--strip-components=1"]).args(members),
    )?;
    Ok(fs::remove_file(archive)?)
}

fn download_checked(url: &str, sums_url: &str, to: &Path) -> Result<()> {
    download(sums_url, to)?;
    let sums = fs::read_to_string(to)?;
    let file = url.rsplit('/').next().unwrap_or(url);
    let expected = sum_for(&sums, file).with_context(|| format!("{sums_url} has no sum for {file}"))?;
    download(url, to)?;
    let actual = hex::encode(Sha256::digest(fs::read(to)?));
    ensure!(actual == expected, "{url} has SHA-256 {actual}, but {expected} was published");
    Ok(())
}

/// Kubernetes publishes a bare sum for each file, the others one `sum  name` line for each.
fn sum_for<'a>(sums: &'a str, file: &str) -> Option<&'a str> {
    sums.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        let sum = words.next()?;
        words.next().is_none_or(|name| name == file).then_some(sum)
    })
}

fn download(url: &str, to: &Path) -> Result<()> {
    let flags = ["-fsSL", "--retry", "3", "--connect-timeout", "20", "--noproxy", "127.0.0.1", "--output"];
    run_to_end(Command::new("curl").args(flags).arg(to).arg(url))
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;

    /// Serves a release in which every program's content is `program`, and the sums are those of `signed`.
    fn serve_release(signed: &'static str) -> String {
        let folder = tempfile::tempdir().unwrap();
        let name = format!("etcd-{ETCD_VERSION}-linux-amd64");
        fs::create_dir(folder.path().join(&name)).unwrap();
        fs::write(folder.path().join(&name).join("etcd"), "program").unwrap();
        let archive = Command::new("tar").current_dir(&folder).args(["-czf", "-", &name]).output().unwrap().stdout;
        let sums = format!("00  other.zip\n{}  {name}.tar.gz\n", hex::encode(Sha256::digest(&archive)));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: String = lines.take_while(|line| !line.is_empty()).collect();
                let body = match () {
                    () if head.contains(".sha256 ") => hex::encode(Sha256::digest(signed)).into_bytes(),
                    () if head.contains("SHA256SUMS ") => sums.clone().into_bytes(),
                    () if head.contains(".tar.gz ") => archive.clone(),
                    () => b"program".to_vec(),
                };
                write!(stream, "HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n", body.len()).unwrap();
                stream.write_all(&body).unwrap();
            }
        });
        url
    }

    #[test]
    fn a_release_is_installed_only_if_its_sums_match() {
        let bin = tempfile::tempdir().unwrap();
        let tampered = serve_release("another program");
        let refusal = install_from(&tampered, &tampered, "amd64", bin.path()).unwrap_err();
        assert!(refusal.to_string().contains("was published"), "{refusal}");

        let sound = serve_release("program");
        install_from(&sound, &sound, "amd64", bin.path()).unwrap();
        for program in crate::tools::PROGRAMS {
            assert_eq!(fs::read_to_string(bin.path().join(program)).unwrap(), "program");
        }
    }
}
