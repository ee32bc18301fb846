//! Prints results.

use std::io::{self, Write};

use kbheal_core::text::printable;
use serde::Serialize;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    /// For `audit list`
    Csv,
    /// Workflow annotations, for `validate` and `test`
    Github,
    /// For `test`
    Junit,
}

impl Format {
    pub fn print(self, result: &impl Serialize, lines: impl FnOnce() -> Vec<String>) -> anyhow::Result<()> {
        let text = match self {
            Self::Json => serde_json::to_string_pretty(result)? + "\n",
            _ => lines().iter().map(|line| printable(line) + "\n").collect(),
        };
        match io::stdout().write_all(text.as_bytes()) {
            // As after `| head`.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => Ok(written?),
        }
    }
}

pub fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

/// Columns as kubectl lays them out.
pub fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Vec<String> {
    let rows: Vec<[String; N]> = [header.map(str::to_owned)].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line =
        |row: &[String; N]| row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}   ")).collect::<String>();
    rows.iter().map(|row| line(row).trim_end().to_owned()).collect()
}
