//! `kbheal audit verify`

use std::{path::PathBuf, process::ExitCode};

use kbheal_audit::{Log, Verification};
use serde::Serialize;
use serde_json::json;

use crate::output::{Format, count};

#[derive(Serialize)]
struct Checked {
    files: Vec<String>,
    #[serde(flatten)]
    found: Verification,
}

pub fn verify(files: &[PathBuf], format: Format) -> anyhow::Result<ExitCode> {
    let check = |log: &Log| {
        let files = log.files.iter().map(|path| path.display().to_string()).collect();
        kbheal_audit::verify(log).map(|found| Checked { files, found })
    };
    let logs = Log::find(files).iter().map(check).collect::<Result<Vec<_>, _>>()?;
    let is_valid = logs.iter().all(|log| log.found.breach.is_none() && log.found.lines > 0);
    format.print(&json!({"valid": is_valid, "logs": logs}), || logs.iter().flat_map(describe).collect())?;
    Ok(if is_valid { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn describe(Checked { files, found }: &Checked) -> Vec<String> {
    let name = files.last().map_or("", String::as_str);
    if let Some(breach) = &found.breach {
        return vec![format!("{}: {}", breach.place, breach.message)];
    }
    if found.lines == 0 {
        return vec![format!("{name}: the log is empty, though a daemon writes to it as soon as it starts")];
    }
    let torn = found.torn.iter().map(|place| format!("{place}: torn by a crash, not tampered with"));
    let earlier = (found.earlier_lines > 0).then(|| {
        format!("{name}: the first {} lines of its chain are in older files, not read here", found.earlier_lines)
    });
    let (lines, files) = (count(found.lines as usize, "line", "lines"), count(files.len(), "file", "files"));
    torn.chain(earlier)
        .chain([format!("{name}: the chain is whole: {lines} in {files}, ending in {}", found.head)])
        .collect()
}
