//! A statement with its arguments, written once and spelt for either database.

use super::DbError;
use sqlx::postgres::PgArguments;
use sqlx::query::Query;
use sqlx::sqlite::SqliteArguments;
use sqlx::{AssertSqlSafe, Postgres, Sqlite};
use std::fmt::Write;

/// Each word, as PostgreSQL and SQLite spell it. SQLite needs no row locks, as it has one writer.
const WORDS: [(&str, [&str; 2]); 3] = [
    (
        "{now}",
        [
            "CAST(extract(epoch FROM statement_timestamp()) * 1000 AS BIGINT)",
            "CAST(unixepoch('subsec') * 1000 AS INTEGER)",
        ],
    ),
    ("{lock}", ["FOR UPDATE", ""]),
    ("{lock_or_skip}", ["FOR UPDATE SKIP LOCKED", ""]),
];

pub(super) const MAX_WRITES: usize = 4;

#[derive(Clone, Copy)]
enum Dialect {
    Postgres,
    Sqlite,
}

/// A statement. `?` stands for the next argument, `{now}` for the database's clock in Unix milliseconds, and `{lock}`
/// and `{lock_or_skip}` for row locks. Its text is always `'static`, so no input can become SQL.
pub struct Sql {
    pieces: Vec<&'static str>,
    arguments: Vec<Argument>,
}

enum Argument {
    Value(Value),
    Rows(Rows),
}

pub enum Value {
    Int(Option<i64>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
}

impl Sql {
    pub fn new(text: &'static str) -> Self {
        Self { pieces: vec![text], arguments: Vec::new() }
    }

    pub fn push(mut self, text: &'static str) -> Self {
        self.pieces.push(text);
        self
    }

    pub fn bind(mut self, value: impl Into<Value>) -> Self {
        self.arguments.push(Argument::Value(value.into()));
        self
    }

    /// Adds `text`, which has one `?`, if there is a value for it.
    pub fn push_some(self, text: &'static str, value: Option<impl Into<Value>>) -> Self {
        match value {
            Some(value) => self.push(text).bind(value),
            None => self,
        }
    }

    /// Binds a table, which the statement knows as `batch`.
    pub fn bind_rows(mut self, rows: Rows) -> Self {
        self.arguments.push(Argument::Rows(rows));
        self
    }

    /// One PostgreSQL statement that does the work of `self` and of each of `others`.
    pub(super) fn along_with(self, others: Vec<Self>) -> Self {
        const OPENINGS: [&str; MAX_WRITES - 1] = ["WITH write1 AS (", ", write2 AS (", ", write3 AS ("];
        let mut whole = Self { pieces: Vec::new(), arguments: Vec::new() };
        for (opening, other) in OPENINGS.into_iter().zip(others) {
            whole = whole.push(opening).append(other).push(")");
        }
        whole.append(self)
    }

    /// Adds the text and the arguments of `more`.
    pub fn append(mut self, more: Self) -> Self {
        self.pieces.extend(more.pieces);
        self.arguments.extend(more.arguments);
        self
    }

    pub(super) fn has_empty_rows(&self) -> bool {
        self.arguments
            .iter()
            .any(|argument| matches!(argument, Argument::Rows(rows) if rows.len == 0 && !rows.is_needed))
    }

    pub(super) fn for_postgres(self) -> Result<Query<'static, Postgres, PgArguments>, DbError> {
        let mut query = sqlx::query(self.spell(Dialect::Postgres)?);
        for argument in self.arguments {
            query = match argument {
                Argument::Value(Value::Int(value)) => query.bind(value),
                Argument::Value(Value::Text(value)) => query.bind(value),
                Argument::Value(Value::Bytes(value)) => query.bind(value),
                Argument::Rows(rows) => rows.columns.into_iter().fold(query, |query, (_, column)| match column {
                    Column::Int(values) => query.bind(values),
                    Column::Text(values) => query.bind(values),
                    Column::Bytes(values) => query.bind(values),
                }),
            };
        }
        Ok(query)
    }

    pub(super) fn for_sqlite(self) -> Result<Query<'static, Sqlite, SqliteArguments>, DbError> {
        let query = sqlx::query(self.spell(Dialect::Sqlite)?);
        Ok(self.arguments.into_iter().fold(query, |query, argument| match argument {
            Argument::Value(Value::Int(value)) => query.bind(value),
            Argument::Value(Value::Text(value)) => query.bind(value),
            Argument::Value(Value::Bytes(value)) => query.bind(value),
            Argument::Rows(rows) => query.bind(rows.to_json()),
        }))
    }

    fn spell(&self, dialect: Dialect) -> Result<AssertSqlSafe<String>, DbError> {
        if self.arguments.iter().any(Argument::has_nul) {
            return Err(DbError::NulInText);
        }
        let mut template = self.pieces.join(" ");
        if template.contains('{') {
            for (word, spellings) in WORDS {
                template = template.replace(word, spellings[dialect as usize]);
            }
        }
        let (mut text, mut arguments, mut placed) =
            (String::with_capacity(template.len() * 2), self.arguments.iter(), 0);
        for piece in template.split('?') {
            text.push_str(piece);
            match arguments.next() {
                Some(Argument::Value(_)) => place(&mut text, &mut placed),
                Some(Argument::Rows(rows)) => rows.spell(dialect, &mut text, &mut placed),
                None => {}
            }
        }
        Ok(AssertSqlSafe(text))
    }
}

fn place(text: &mut String, placed: &mut usize) {
    *placed += 1;
    let _ = write!(text, "${placed}");
}

impl Argument {
    fn has_nul(&self) -> bool {
        let has_nul = |text: &Option<String>| text.as_ref().is_some_and(|text| text.contains('\0'));
        match self {
            Self::Value(value) => matches!(value, Value::Text(text) if has_nul(text)),
            Self::Rows(rows) => rows
                .columns
                .iter()
                .any(|(_, column)| matches!(column, Column::Text(texts) if texts.iter().any(has_nul))),
        }
    }
}

/// Many rows as one argument. The statement's text does not depend on their number, so it is planned once.
pub struct Rows {
    len: usize,
    /// Whether the statement has work to do even with no rows.
    is_needed: bool,
    columns: Vec<(&'static str, Column)>,
}

enum Column {
    Int(Vec<Option<i64>>),
    Text(Vec<Option<String>>),
    Bytes(Vec<Option<Vec<u8>>>),
}

/// Builds [`Rows`] a column at a time.
pub struct RowsOf<'a, T> {
    items: &'a [T],
    rows: Rows,
}

impl<'a, T> RowsOf<'a, T> {
    pub fn int<V: Into<Option<i64>>>(self, name: &'static str, read: impl Fn(&'a T) -> V) -> Self {
        let values = self.items.iter().map(|item| read(item).into()).collect();
        self.with(name, Column::Int(values))
    }

    pub fn text(self, name: &'static str, read: impl Fn(&'a T) -> &'a str) -> Self {
        self.optional_text(name, |item| Some(read(item)))
    }

    pub fn optional_text(self, name: &'static str, read: impl Fn(&'a T) -> Option<&'a str>) -> Self {
        let values = self.items.iter().map(|item| read(item).map(str::to_owned)).collect();
        self.with(name, Column::Text(values))
    }

    pub fn bytes<V: Into<Option<Vec<u8>>>>(self, name: &'static str, read: impl Fn(&'a T) -> V) -> Self {
        let values = self.items.iter().map(|item| read(item).into()).collect();
        self.with(name, Column::Bytes(values))
    }

    /// Adds the column `item`, which [`super::Row::item`] reads back as an index into the items.
    pub fn numbered(self) -> Self {
        let numbers = (0..).take(self.items.len()).map(Some).collect();
        self.with("item", Column::Int(numbers))
    }

    pub fn build(self) -> Rows {
        self.rows
    }

    fn with(mut self, name: &'static str, column: Column) -> Self {
        self.rows.columns.push((name, column));
        self
    }
}

impl Rows {
    pub fn of<T>(items: &[T]) -> RowsOf<'_, T> {
        RowsOf { items, rows: Rows { len: items.len(), is_needed: false, columns: Vec::new() } }
    }

    pub fn even_if_empty(self) -> Self {
        Self { is_needed: true, ..self }
    }

    /// PostgreSQL gets an array for each column. SQLite has no arrays, and gets the rows as JSON.
    fn spell(&self, dialect: Dialect, text: &mut String, placed: &mut usize) {
        let separator = |index: usize| if index == 0 { "" } else { ", " };
        match dialect {
            Dialect::Postgres => {
                text.push_str("unnest(");
                for index in 0..self.columns.len() {
                    text.push_str(separator(index));
                    place(text, placed);
                }
                text.push_str(") AS batch(");
                text.extend(self.columns.iter().enumerate().flat_map(|(index, (name, _))| [separator(index), name]));
                text.push(')');
            }
            Dialect::Sqlite => {
                text.push_str("(SELECT ");
                for (index, (name, column)) in self.columns.iter().enumerate() {
                    let decode = if matches!(column, Column::Bytes(_)) { "unhex" } else { "" };
                    let _ = write!(text, "{}{decode}(value ->> {index}) AS {name}", separator(index));
                }
                text.push_str(" FROM json_each(");
                place(text, placed);
                text.push_str(")) AS batch");
            }
        }
    }

    fn to_json(&self) -> String {
        let cell = |column: &Column, row: usize| match column {
            Column::Int(values) => serde_json::Value::from(values[row]),
            Column::Text(values) => values[row].as_deref().into(),
            Column::Bytes(values) => values[row].as_ref().map(hex::encode).into(),
        };
        let row = |row| self.columns.iter().map(|(_, column)| cell(column, row)).collect::<serde_json::Value>();
        (0..self.len).map(row).collect::<serde_json::Value>().to_string()
    }
}

macro_rules! values {
    ($($variant:ident: $($source:ty),*;)*) => {$($(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Some(value).into()
            }
        }

        impl From<Option<$source>> for Value {
            fn from(value: Option<$source>) -> Self {
                Self::$variant(value.map(Into::into))
            }
        }
    )*)*};
}

values! {
    Int: i64, i32, u32, bool;
    Text: String, &String, &str;
    Bytes: Vec<u8>, &[u8];
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::db::{Schema, testing::on_both_databases};

    static SCHEMA: Schema = Schema {
        service: "sample",
        migration_table: "sample_migrations",
        migrations: &["CREATE TABLE t (n BIGINT, name TEXT, body BLOB);"],
    };

    #[tokio::test]
    async fn a_batch_of_rows_comes_back_exact() {
        on_both_databases(&SCHEMA, async |db| {
            let items = [
                (Some(i64::MAX), Some("Привет '\"? 🧳"), Some(vec![0, 255, 0])),
                (Some(1), Some("007"), Some(vec![])),
                (None, None, None),
            ];
            let rows = Rows::of(&items).int("n", |i| i.0).optional_text("name", |i| i.1).bytes("body", |i| i.2.clone());
            db.execute(Sql::new("INSERT INTO t SELECT * FROM ?").bind_rows(rows.build())).await.unwrap();

            let found = db.fetch(Sql::new("SELECT * FROM t ORDER BY n DESC NULLS LAST")).await.unwrap();
            let found =
                found.iter().map(|row| (row.get("n").unwrap(), row.get("name").unwrap(), row.get("body").unwrap()));
            assert_eq!(found.collect::<Vec<(Option<i64>, Option<&str>, Option<Vec<u8>>)>>(), items);
        })
        .await;
    }

    #[tokio::test]
    async fn nul_in_text_is_refused_alike() {
        on_both_databases(&SCHEMA, async |db| {
            let refused = db.fetch(Sql::new("SELECT * FROM t WHERE name = ?").bind("a\0b")).await;
            assert!(matches!(refused, Err(DbError::NulInText)));
        })
        .await;
    }
}
