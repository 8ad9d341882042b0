//! The seam between the stores and the two databases. A store writes each query once, as an [`Sql`].
//!
//! Futures are boxed here, since an `async fn` is compiled again in each crate that awaits it.

mod error;
mod migrate;
mod open;
mod scrub;
mod sql;
#[cfg(any(test, feature = "testing"))]
pub mod testing;

pub use error::DbError;
pub use migrate::Schema;
pub use open::Location;
pub use sql::{Rows, Sql, Value};

use futures::future::BoxFuture;
use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{Decode, PgPool, Postgres, Row as _, Sqlite, SqlitePool, Type};

/// One service's tables.
#[derive(Clone)]
pub struct Db {
    pools: Pools,
    schema: &'static Schema,
}

#[derive(Clone)]
enum Pools {
    Postgres(PgPool),
    /// SQLite takes one writer at a time, so writers queue for one connection instead of polling a lock.
    Sqlite {
        writer: SqlitePool,
        readers: SqlitePool,
    },
}

impl Db {
    /// Runs a query that writes nothing.
    pub fn fetch(&self, sql: Sql) -> BoxFuture<'_, Result<Vec<Row>, DbError>> {
        Box::pin(async move {
            Ok(match &self.pools {
                Pools::Postgres(pool) => wrap(sql.for_postgres()?.fetch_all(pool).await?, Row::Postgres),
                Pools::Sqlite { readers, .. } => wrap(sql.for_sqlite()?.fetch_all(readers).await?, Row::Sqlite),
            })
        })
    }

    pub async fn fetch_first(&self, sql: Sql) -> Result<Option<Row>, DbError> {
        Ok(self.fetch(sql).await?.into_iter().next())
    }

    /// Commits one statement, and returns the number of rows that it changed.
    pub fn execute(&self, sql: Sql) -> BoxFuture<'_, Result<u64, DbError>> {
        Box::pin(async move {
            Ok(match &self.pools {
                Pools::Postgres(pool) => sql.for_postgres()?.execute(pool).await?.rows_affected(),
                Pools::Sqlite { writer, .. } => sql.for_sqlite()?.execute(writer).await?.rows_affected(),
            })
        })
    }

    /// Begins a transaction. A handler that may be dropped runs it under [`crate::grpc::detached`].
    pub fn begin(&self) -> BoxFuture<'_, Result<Transaction, DbError>> {
        Box::pin(async move {
            Ok(match &self.pools {
                Pools::Postgres(pool) => Transaction::Postgres(pool.begin().await?),
                Pools::Sqlite { writer, .. } => Transaction::Sqlite(writer.begin_with("BEGIN IMMEDIATE").await?),
            })
        })
    }
}

/// Rolls back when dropped. A statement over an empty [`Rows`] is not sent.
pub enum Transaction {
    Postgres(sqlx::Transaction<'static, Postgres>),
    Sqlite(sqlx::Transaction<'static, Sqlite>),
}

impl Transaction {
    pub fn fetch(&mut self, sql: Sql) -> BoxFuture<'_, Result<Vec<Row>, DbError>> {
        Box::pin(async move {
            Ok(match self {
                _ if sql.has_empty_rows() => Vec::new(),
                Self::Postgres(open) => wrap(sql.for_postgres()?.fetch_all(&mut **open).await?, Row::Postgres),
                Self::Sqlite(open) => wrap(sql.for_sqlite()?.fetch_all(&mut **open).await?, Row::Sqlite),
            })
        })
    }

    pub async fn fetch_first(&mut self, sql: Sql) -> Result<Option<Row>, DbError> {
        Ok(self.fetch(sql).await?.into_iter().next())
    }

    /// Returns the number of rows changed.
    pub fn execute(&mut self, sql: Sql) -> BoxFuture<'_, Result<u64, DbError>> {
        Box::pin(async move {
            Ok(match self {
                _ if sql.has_empty_rows() => 0,
                Self::Postgres(open) => sql.for_postgres()?.execute(&mut **open).await?.rows_affected(),
                Self::Sqlite(open) => sql.for_sqlite()?.execute(&mut **open).await?.rows_affected(),
            })
        })
    }

    /// Runs writes of which none reads or changes a row that another changes. PostgreSQL gets them in one round trip.
    pub async fn execute_together<const N: usize>(&mut self, writes: [Sql; N]) -> Result<(), DbError> {
        const { assert!(N <= sql::MAX_WRITES) };
        let mut writes: Vec<Sql> = writes.into_iter().filter(|write| !write.has_empty_rows()).collect();
        if let Self::Postgres(_) = self
            && let Some(last) = writes.pop()
        {
            writes = vec![last.along_with(writes)];
        }
        for write in writes {
            self.execute(write).await?;
        }
        Ok(())
    }

    pub fn roll_back(self) -> BoxFuture<'static, Result<(), DbError>> {
        Box::pin(async move {
            match self {
                Self::Postgres(open) => Ok(open.rollback().await?),
                Self::Sqlite(open) => Ok(open.rollback().await?),
            }
        })
    }

    pub fn commit(self) -> BoxFuture<'static, Result<(), DbError>> {
        Box::pin(async move {
            match self {
                Self::Postgres(open) => Ok(open.commit().await?),
                Self::Sqlite(open) => Ok(open.commit().await?),
            }
        })
    }
}

pub enum Row {
    Postgres(PgRow),
    Sqlite(SqliteRow),
}

impl Row {
    /// Reads an `i64`, a `String`, a `Vec<u8>`, or an `Option` of one.
    pub fn get<'r, T>(&'r self, column: &str) -> Result<T, DbError>
    where
        T: Decode<'r, Postgres> + Type<Postgres> + Decode<'r, Sqlite> + Type<Sqlite>,
    {
        Ok(match self {
            Self::Postgres(row) => row.try_get(column)?,
            Self::Sqlite(row) => row.try_get(column)?,
        })
    }

    /// Reads the number of a protobuf enum.
    pub fn enum_number(&self, column: &str) -> Result<i32, DbError> {
        Ok(self.get::<i64>(column)? as i32)
    }

    pub fn item(&self) -> Result<usize, DbError> {
        Ok(self.get::<i64>("item")? as usize)
    }

    pub fn json<T: serde::de::DeserializeOwned>(&self, column: &str) -> Result<T, DbError> {
        Ok(serde_json::from_slice(self.get(column)?).map_err(|error| sqlx::Error::Decode(error.into()))?)
    }

    /// Decodes a protobuf message. NULL gives an empty one.
    pub fn message<M: prost::Message + Default>(&self, column: &str) -> Result<M, DbError> {
        Ok(M::decode(self.get::<Option<&[u8]>>(column)?.unwrap_or_default())?)
    }
}

fn wrap<R>(rows: Vec<R>, variant: fn(R) -> Row) -> Vec<Row> {
    rows.into_iter().map(variant).collect()
}
