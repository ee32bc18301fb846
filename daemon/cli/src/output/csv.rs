//! Prints CSV that is safe to open in a spreadsheet.

use std::io::{self, Write};

use kbheal_model::text::printable;
use serde_json::Value;

pub struct Csv<'a, const N: usize>(csv::Writer<&'a mut dyn Write>);

impl<'a, const N: usize> Csv<'a, N> {
    pub fn new(out: &'a mut dyn Write, header: [&str; N]) -> io::Result<Self> {
        let mut csv = Self(csv::Writer::from_writer(out));
        csv.push(header).map(|()| csv)
    }

    pub fn push(&mut self, row: [impl AsRef<str>; N]) -> io::Result<()> {
        // csv's own conversion would hide a broken pipe.
        self.0.write_record(row.map(|cell| inert(cell.as_ref()))).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        })
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Prints these fields of each JSON object.
pub fn print_csv<const N: usize>(columns: [&str; N], rows: &[Value]) -> anyhow::Result<()> {
    super::stream(|out| {
        let mut csv = Csv::new(out, columns)?;
        rows.iter().try_for_each(|row| csv.push(columns.map(|column| cell(&row[column]))))?;
        Ok(csv.finish()?)
    })
}

pub fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => Vec::from_iter(items.iter().map(cell)).join(" "),
        other => other.to_string(),
    }
}

/// A spreadsheet runs a cell that starts like a formula. Where it splits at `;` instead, a cell starts there too.
fn inert(cell: &str) -> String {
    let guard = |part: &str| match part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']) {
        true => format!("'{part}"),
        false => part.to_owned(),
    };
    printable(cell).split(';').map(guard).collect::<Vec<_>>().join(";")
}
