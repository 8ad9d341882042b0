//! What a command answers with: text for people, or JSON.

use crate::terminal::text::{excerpt, inert, inert_json};
use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};
use std::io::{ErrorKind, Write, stdout};

const CELL_CHARS: usize = 80;

/// A column's heading, and where its value is in an item.
pub type Column = (&'static str, &'static str);

pub struct Output {
    pub text: String,
    pub json: Value,
}

impl Output {
    /// A table, or `{"items": […]}`.
    pub fn list(columns: &[Column], items: &[impl Serialize]) -> Self {
        let items: Vec<_> = items.iter().map(|item| json!(item)).collect();
        Self { text: table(columns, &items), json: json!({"items": items}) }
    }

    /// A table of one row, or the item itself.
    pub fn one(columns: &[Column], item: Value) -> Self {
        Self { text: table(columns, std::slice::from_ref(&item)), json: item }
    }

    pub(super) fn print(self, as_json: bool) -> Result<()> {
        let shown = if as_json { inert_json(&format!("{:#}\n", self.json)) } else { inert(&self.text) };
        match stdout().write_all(shown.as_bytes()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            written => Ok(written?),
        }
    }
}

fn table(columns: &[Column], items: &[Value]) -> String {
    let headings = columns.iter().map(|(heading, _)| heading.to_string()).collect();
    let cells = items.iter().map(|item| columns.iter().map(|(_, place)| cell(place, item)).collect());
    let rows: Vec<Vec<String>> = [headings].into_iter().chain(cells).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..columns.len()).map(width).collect();
    let line = |row: &Vec<String>| {
        let padded: String = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        format!("{}\n", padded.trim_end())
    };
    rows.iter().map(line).collect()
}

fn cell(place: &str, item: &Value) -> String {
    match item.pointer(place).unwrap_or(&Value::Null) {
        Value::Null | Value::Bool(false) => "-".to_owned(),
        Value::Bool(true) => "yes".to_owned(),
        Value::String(text) if text.is_empty() => "-".to_owned(),
        Value::String(text) => match text.parse::<jiff::Timestamp>() {
            Ok(time) if place.ends_with("_at") => format!("{time:.0}"),
            _ => excerpt(text, CELL_CHARS),
        },
        other => excerpt(&other.to_string(), CELL_CHARS),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_lines_up_and_keeps_each_item_to_one_safe_line() {
        let columns = [("USER", "/user"), ("AT", "/created_at"), ("NOTE", "/note")];
        let items = [
            json!({"user": "Zoë Smith", "created_at": "2026-05-10T08:00:00.123Z", "note": "a\n\u{1b}[2J"}),
            json!({"user": "al"}),
        ];
        assert_eq!(
            table(&columns, &items).lines().collect::<Vec<_>>(),
            [
                "USER       AT                    NOTE",
                "Zoë Smith  2026-05-10T08:00:00Z  a �[2J",
                "al         -                     -",
            ]
        );
    }
}
