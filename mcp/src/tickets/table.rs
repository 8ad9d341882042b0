//! Reads CSV and its kin, as help desks and spreadsheets save them.
//!
//! The usual parsers forgive a quote that is never closed, and so pour the rows after it into one cell. Here that
//! would show a customer other people's tickets, so quotes are read strictly.

use super::fields::{Columns, Field, Record};

const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];
/// Above the header there may be a title, or the details of the export.
const PREAMBLE_LINES_MAX: usize = 30;

/// Lines must end in `\n`.
pub(super) fn read(text: &str, columns: &Columns) -> Result<Vec<Record>, String> {
    let (header, mut rows) = header(text, columns).ok_or(
        "no row names a column for the id and one for the subject or description. Name them in TICKETS_COLUMNS",
    )?;
    let meanings = Vec::from_iter(header.iter().map(|name| columns.meanings(name)));
    let width = filled(&header);
    let mut records = Vec::new();
    while !rows.rest.is_empty() {
        let mut record = Record::at(format!("line {}", rows.line));
        let cells = rows.row().map_err(|fault| format!("{}: {fault}", record.place))?;
        // Exports that were joined repeat their header.
        if filled(&cells) == 0 || cells == header {
            continue;
        } else if cells.len() < width || filled(&cells) > header.len() {
            return Err(format!(
                "{}: it has {} cells, and the header {width}. Text that holds `{}` or a line break must be in quotes",
                record.place,
                cells.len(),
                rows.separator.escape_default()
            ));
        }
        meanings.iter().zip(&cells).try_for_each(|(meanings, cell)| record.put(meanings, cell))?;
        records.push(record);
    }
    Ok(records)
}

/// The header's cells, and the rows below it.
fn header<'a>(text: &'a str, columns: &Columns) -> Option<(Vec<String>, Rows<'a>)> {
    let starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1));
    let tries = starts
        .take(PREAMBLE_LINES_MAX)
        .zip(1..)
        .flat_map(|(start, line)| SEPARATORS.map(|separator| Rows { rest: &text[start..], separator, line }));
    tries.filter_map(|mut rows| Some((rows.row().ok()?, rows))).find(|(cells, _)| {
        let has = |wanted| cells.iter().any(|name| columns.means(name, wanted));
        has(Field::Id) && (has(Field::Subject) || has(Field::Description))
    })
}

/// How many cells there are, without the empty ones at the end.
fn filled(cells: &[String]) -> usize {
    cells.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |last| last + 1)
}

struct Rows<'a> {
    rest: &'a str,
    separator: char,
    /// On which `rest` starts.
    line: usize,
}

impl Rows<'_> {
    fn row(&mut self) -> Result<Vec<String>, &'static str> {
        let mut cells = Vec::new();
        loop {
            let cell = self.cell()?;
            self.line += cell.matches('\n').count();
            cells.push(cell);
            let mut after = self.rest.chars();
            let end = after.next();
            self.rest = after.as_str();
            match end {
                Some(end) if end == self.separator => {}
                Some('\n') | None => break,
                Some(_) => return Err("text follows a closing quote. A quote inside a cell must be doubled"),
            }
        }
        self.line += 1;
        Ok(cells)
    }

    fn cell(&mut self) -> Result<String, &'static str> {
        let Some(quoted) = self.rest.trim_start_matches(' ').strip_prefix('"') else {
            let (cell, rest) = self.rest.split_at(self.rest.find([self.separator, '\n']).unwrap_or(self.rest.len()));
            self.rest = rest;
            return Ok(cell.to_owned());
        };
        let mut end = 0;
        loop {
            end += quoted[end..].find('"').ok_or("a quote is never closed")?;
            if !quoted[end + 1..].starts_with('"') {
                self.rest = quoted[end + 1..].trim_start_matches(' ');
                return Ok(quoted[..end].replace("\"\"", "\""));
            }
            end += 2;
        }
    }
}
