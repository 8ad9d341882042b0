//! From an export's bytes to its tickets. A fault that could misread one stops the whole file, and is named.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::Path;
use std::sync::LazyLock;

use caravan_chassis::prefix;
use encoding_rs::{Encoding, UTF_8};
use jiff::civil::DateTime;
use regex::Regex;
use unicode_normalization::UnicodeNormalization;

use super::dates::{Order, in_iso};
use super::fields::{Columns, Comment, Field, Record};
use super::{json, table};
use crate::ServeError;
use crate::kit::{Settings, Sight};

const ID_BYTES_MAX: usize = 100;

/// A whole number that a spreadsheet has dressed up: 1,042 or 1042.0.
static DRESSED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^([0-9]{1,3}(?:[,\s][0-9]{3})+|[0-9]+)(?:[.,]00?)?$").expect("the pattern is valid"));
static ROUNDED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[0-9.,]+[eE]\+[0-9]+$").expect("the pattern is valid"));

/// How the operator's files are written.
pub(super) struct Format {
    encoding: &'static Encoding,
    columns: Columns,
    date_order: Option<Order>,
}

pub(super) struct Ticket {
    pub id: String,
    pub subject: Option<String>,
    pub description: Option<String>,
    pub status: Option<String>,
    pub priority: Option<String>,
    pub email: Option<String>,
    pub name: Option<String>,
    user: Option<String>,
    pub order: Option<String>,
    pub created: Option<String>,
    pub updated: Option<String>,
    pub comments: Vec<Comment>,
    is_internal: bool,
}

impl Format {
    pub(super) fn of(settings: &Settings) -> Result<Self, ServeError> {
        let encoding = settings.get("TICKETS_ENCODING").map_or(Some(UTF_8), |it| Encoding::for_label(it.as_bytes()));
        let columns = settings.get("TICKETS_COLUMNS").unwrap_or_default().parse();
        Ok(Self {
            encoding: encoding.ok_or(ServeError::Setting("TICKETS_ENCODING", "an encoding such as windows-1252"))?,
            columns: columns
                .map_err(|()| ServeError::Setting("TICKETS_COLUMNS", "a list such as `id=Nr,subject=Betreff`"))?,
            date_order: settings.parsed("TICKETS_DATE_ORDER", "dmy or mdy")?,
        })
    }

    /// The most recently active first.
    pub(super) fn read(&self, path: &Path, bytes: &[u8]) -> Result<Vec<Ticket>, String> {
        let records = self.records(path, bytes)?;
        let dates = records.iter().flat_map(|record| [Field::Created, Field::Updated].map(|field| record.get(field)));
        let order = self.date_order.or_else(|| Order::shown_by(dates.flatten()));
        let (mut tickets, mut places) = (Vec::<Ticket>::new(), HashMap::new());
        for record in records {
            let ticket = Ticket::new(&record, order).map_err(|fault| format!("{}: {fault}", record.place))?;
            match places.entry(ticket.id.to_lowercase()) {
                Entry::Vacant(free) => {
                    free.insert((tickets.len(), record.place));
                    tickets.push(ticket);
                }
                Entry::Occupied(taken) => {
                    let (index, first) = taken.get();
                    let clash = format!("{}: it has the id of {first}, and another requester or text", record.place);
                    tickets[*index].merge(ticket).ok_or(clash)?;
                }
            }
        }
        tickets.sort_by_cached_key(|ticket| {
            let mut dates = [&ticket.updated, &ticket.created].into_iter().flatten();
            Reverse(dates.find(|date| date.parse::<DateTime>().is_ok() || date.ends_with('Z')).cloned())
        });
        Ok(tickets)
    }

    fn records(&self, path: &Path, bytes: &[u8]) -> Result<Vec<Record>, String> {
        if bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\xd0\xcf\x11\xe0") {
            return Err("it is a workbook or an archive. Save the tickets as CSV".to_owned());
        }
        let (text, encoding, is_garbled) = self.encoding.decode(bytes);
        if is_garbled {
            return Err(format!("it is not in {}. Set TICKETS_ENCODING, as to windows-1252", encoding.name()));
        }
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        match text.trim_start().chars().next() {
            None => Err("it is empty".to_owned()),
            Some('[' | '{') if extension != "csv" => json::read(&text, &self.columns),
            _ if extension.contains("json") => json::read(&text, &self.columns),
            _ => table::read(&text, &self.columns),
        }
    }
}

impl Ticket {
    fn new(record: &Record, order: Option<Order>) -> Result<Self, String> {
        let text = |field| record.get(field).map(composed);
        let date = |written: Option<&str>| written.map(|written| in_iso(written, order)).transpose();
        let id = plain_id(record.get(Field::Id).ok_or("it has no id. If it has, name its field in TICKETS_COLUMNS")?);
        if ROUNDED.is_match(&id) {
            return Err(format!("a spreadsheet has rounded the id to `{id}`. Export it again, with ids as text"));
        } else if id.len() > ID_BYTES_MAX || id.contains(char::is_whitespace) || !id.contains(char::is_numeric) {
            return Err(format!("`{}` is not an id. Delete the row if it is not a ticket", prefix(&id, 40)));
        }
        let comments = record.comments.iter().map(|comment| {
            Ok(Comment { at: date(comment.at.as_deref())?, text: composed(&comment.text), ..comment.clone() })
        });
        let email = record.get(Field::Email).and_then(address);
        Ok(Self {
            id,
            subject: text(Field::Subject),
            description: text(Field::Description),
            status: text(Field::Status).map(|status| status.to_lowercase()),
            priority: text(Field::Priority).map(|priority| priority.to_lowercase()),
            name: text(Field::Name).filter(|name| Some(name) != email.as_ref()),
            email,
            user: record.get(Field::User).map(str::to_owned),
            order: record.get(Field::Order).map(plain_id),
            created: date(record.get(Field::Created))?,
            updated: date(record.get(Field::Updated))?,
            comments: comments.collect::<Result<_, String>>()?,
            is_internal: record.is_internal,
        })
    }

    /// Some exports have a row for each comment, or for each change. `None` if `other` is a different ticket.
    fn merge(&mut self, mut other: Self) -> Option<()> {
        let agree = |own: &Option<String>, other: &Option<String>| other.is_none() || own == other;
        let is_same = agree(&self.email, &other.email)
            && agree(&self.user, &other.user)
            && agree(&self.description, &other.description)
            && (self.description.is_some() || agree(&self.subject, &other.subject));
        is_same.then_some(())?;
        if other.updated >= self.updated {
            self.status = other.status.or(self.status.take());
            self.priority = other.priority.or(self.priority.take());
            self.subject = other.subject.or(self.subject.take());
            self.updated = other.updated;
        }
        self.is_internal |= other.is_internal;
        other.comments.retain(|comment| !self.comments.contains(comment));
        self.comments.append(&mut other.comments);
        Some(())
    }

    pub(super) fn is_of(&self, caller: &Sight) -> bool {
        !self.is_internal && caller.owns(self.email.as_deref(), self.user.as_deref())
    }

    pub(super) fn comments_for(&self, caller: &Sight) -> impl Iterator<Item = &Comment> {
        self.comments.iter().filter(|comment| comment.is_public || caller.is_staff)
    }
}

/// An id without what people and spreadsheets put around it.
pub(super) fn plain_id(written: &str) -> String {
    let id = written.trim().trim_start_matches(['#', '\'', '=']).trim_matches('"').trim();
    DRESSED.captures(id).map_or_else(|| id.to_owned(), |number| number[1].replace(|it: char| !it.is_ascii_digit(), ""))
}

/// With each accent joined to its letter, as a keyboard types it and a Mac may not save it.
pub(super) fn composed(text: &str) -> String {
    if text.is_ascii() { text.to_owned() } else { text.nfc().collect() }
}

/// The one address in a cell. In `Ann <ann@example.com>` the part before it is whatever the sender chose.
fn address(cell: &str) -> Option<String> {
    let address = cell.strip_suffix('>').and_then(|rest| rest.rsplit_once('<')).map_or(cell, |(_, inside)| inside);
    let address = address.trim().trim_start_matches("mailto:");
    (address.matches('@').count() == 1 && !address.contains(char::is_whitespace)).then(|| address.to_ascii_lowercase())
}
