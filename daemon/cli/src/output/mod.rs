//! Prints results.

mod csv;

use std::io::{self, BufWriter, Write};

use kbheal_model::text::printable;
use serde::Serialize;
use serde_json::{Map, Value, json};

pub use self::csv::{Csv, cell, print_csv};

/// The columns of a longer table are as wide as these first rows need.
const ROWS_MEASURED: usize = 1000;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    /// For `audit list`, `audit rebuilds` and `report`
    Csv,
    /// Workflow annotations, for `validate` and `test`
    Github,
    /// For `test`
    Junit,
}

impl Format {
    pub fn print(self, result: &impl Serialize, lines: impl FnOnce() -> Vec<String>) -> anyhow::Result<()> {
        stream(|out| {
            Ok(match self {
                Self::Json => serde_json::to_writer_pretty(&mut *out, result)
                    .map_err(io::Error::from)
                    .and_then(|()| writeln!(out)),
                _ => lines().iter().try_for_each(|line| writeln!(out, "{}", printable(line))),
            }?)
        })
    }
}

/// Writes to stdout. A reader that has seen enough, like `head`, is no error.
pub fn stream(write: impl FnOnce(&mut dyn Write) -> anyhow::Result<()>) -> anyhow::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut out).and_then(|()| Ok(out.flush()?)) {
        Err(error) if error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe) => {
            Ok(())
        }
        written => written,
    }
}

pub fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

/// Columns as kubectl lays them out.
pub fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Vec<String> {
    let rows: Vec<[String; N]> = [header.map(str::to_owned)].into_iter().chain(rows).collect();
    let widths = widths_of(&rows);
    rows.iter().map(|row| laid_out(row, widths)).collect()
}

fn widths_of<const N: usize>(rows: &[[String; N]]) -> [usize; N] {
    const WIDEST: usize = 200;
    std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(WIDEST))
}

fn laid_out<const N: usize>(row: &[String; N], widths: [usize; N]) -> String {
    let line: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}   ")).collect();
    line.trim_end().to_owned()
}

/// A [`table`] of any length, printed as it grows.
pub struct Table<'a, const N: usize> {
    out: &'a mut dyn Write,
    waiting: Vec<[String; N]>,
    widths: Option<[usize; N]>,
}

impl<'a, const N: usize> Table<'a, N> {
    pub fn new(out: &'a mut dyn Write, header: [&str; N]) -> Self {
        Self { out, waiting: vec![header.map(str::to_owned)], widths: None }
    }

    pub fn push(&mut self, row: [String; N]) -> io::Result<()> {
        self.waiting.push(row);
        if self.waiting.len() < ROWS_MEASURED { Ok(()) } else { self.finish() }
    }

    pub fn finish(&mut self) -> io::Result<()> {
        let widths = *self.widths.get_or_insert_with(|| widths_of(&self.waiting));
        self.waiting.drain(..).try_for_each(|row| writeln!(self.out, "{}", printable(&laid_out(&row, widths))))
    }
}

/// An object whose first field is a list of any length, printed as it grows.
pub struct JsonList<'a> {
    out: &'a mut dyn Write,
    /// Until it has been printed.
    opening: Option<String>,
}

impl<'a> JsonList<'a> {
    pub fn new(out: &'a mut dyn Write, field: &str) -> Self {
        Self { out, opening: Some(format!("{{{}: [", json!(field))) }
    }

    pub fn push(&mut self, json: &str) -> io::Result<()> {
        write!(self.out, "{}\n{json}", self.opening.take().as_deref().unwrap_or(","))
    }

    pub fn finish(self, other_fields: Map<String, Value>) -> io::Result<()> {
        let others: String = other_fields.iter().map(|(name, value)| format!(", {}: {value}", json!(name))).collect();
        writeln!(self.out, "{}\n]{others}}}", self.opening.unwrap_or_default())
    }
}
