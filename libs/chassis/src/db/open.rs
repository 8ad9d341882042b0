//! Connecting to a database.

use super::{Db, DbError, Pools, Schema};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Executor};
use std::path::PathBuf;
use std::time::Duration;

const POSTGRES_CONNECTIONS: u32 = 8;
const SQLITE_READERS: u32 = 4;

/// Every query here is a lookup by index. Left alone, the planner picks a scan while a table is small, and the prepared
/// statement keeps it as the table grows. The timeout frees the locks of a process that stalls inside a transaction.
const POSTGRES_SESSION: &str = "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; \
    SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_material = off; \
    SET jit = off; SET idle_in_transaction_session_timeout = '3s'";

#[derive(Clone)]
pub enum Location {
    /// A connection URL.
    Postgres(String),
    /// The folder that holds a file for each service.
    Sqlite(PathBuf),
}

impl Db {
    /// Connects on first use, so that a role can start while its database is away.
    pub fn open(location: &Location, schema: &'static Schema) -> Result<Self, DbError> {
        let pools = match location {
            Location::Postgres(url) => {
                crate::http_client::install_tls();
                let options = url.parse::<PgConnectOptions>()?.disable_statement_logging();
                let pool = PgPoolOptions::new()
                    .max_connections(POSTGRES_CONNECTIONS)
                    .acquire_timeout(Duration::from_secs(2))
                    .test_before_acquire(false)
                    .after_connect(|connection, _| {
                        Box::pin(async { connection.execute(POSTGRES_SESSION).await.map(drop) })
                    });
                Pools::Postgres(pool.connect_lazy_with(options))
            }
            Location::Sqlite(folder) => {
                let options = SqliteConnectOptions::new()
                    .filename(folder.join(schema.sqlite_file()))
                    .create_if_missing(true)
                    .journal_mode(SqliteJournalMode::Wal)
                    .synchronous(SqliteSynchronous::Full)
                    .pragma("secure_delete", "on")
                    .disable_statement_logging();
                let pool = |size| {
                    SqlitePoolOptions::new()
                        .max_connections(size)
                        .test_before_acquire(false)
                        .connect_lazy_with(options.clone())
                };
                Pools::Sqlite { writer: pool(1), readers: pool(SQLITE_READERS) }
            }
        };
        Ok(Self { pools, schema })
    }

    /// Waits for the connections to close, which for SQLite leaves everything in the one file.
    pub async fn close(&self) {
        match &self.pools {
            Pools::Postgres(pool) => pool.close().await,
            Pools::Sqlite { writer, readers } => {
                readers.close().await;
                writer.close().await;
            }
        }
    }
}
