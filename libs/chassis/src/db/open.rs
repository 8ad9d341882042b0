//! Connecting to a database, and bringing its tables up to date.

use super::{Db, DbError, Pools, Sql};
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Executor, PgConnection, SqlSafeStr};
use std::fs::File;
use std::path::{Path, PathBuf};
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

/// A service's migrations, oldest first, in DDL that uses only `BIGINT`, `TEXT` and `BLOB`.
pub struct Schema {
    pub service: &'static str,
    pub migration_table: &'static str,
    pub migrations: &'static [&'static str],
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
                    .filename(folder.join(format!("{}.sqlite", schema.service)))
                    .create_if_missing(true)
                    .journal_mode(SqliteJournalMode::Wal)
                    .synchronous(SqliteSynchronous::Full)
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

    /// Safe to run twice, or from several processes at once.
    pub async fn migrate(&self) -> Result<(), MigrateError> {
        match &self.pools {
            Pools::Postgres(pool) => {
                // A connection of its own fails with the real cause, where the pool would only time out.
                let mut connection = PgConnection::connect_with(&pool.connect_options()).await?;
                // Byte order is what SQLite has, and it is the fastest.
                let migrator =
                    self.migrator(|ddl| ddl.replace(" BLOB", " BYTEA").replace(" TEXT", " TEXT COLLATE \"C\""));
                migrator.run_direct(None, &mut connection, false).await?;
                Ok(connection.close().await?)
            }
            Pools::Sqlite { writer, .. } => {
                let _only_migrator =
                    lock_beside(writer.connect_options().get_filename()).await.map_err(sqlx::Error::Io)?;
                self.migrator(str::to_owned).run_direct(None, &mut *writer.acquire().await?, false).await
            }
        }
    }

    /// Checks that the database answers, and has every migration that this release knows.
    pub async fn check(&self) -> Result<(), DbError> {
        let sql = Sql::new("SELECT count(*) AS applied FROM").push(self.schema.migration_table);
        let applied = match self.fetch_first(sql).await {
            Ok(row) => row.map_or(Ok(0), |row| row.get::<i64>("applied"))?,
            // PostgreSQL's and SQLite's codes for a missing table.
            Err(error) if matches!(error.code().as_deref(), Some("42P01" | "1")) => 0,
            Err(error) => return Err(error),
        };
        if applied < self.schema.migrations.len() as i64 {
            Err(DbError::NotMigrated(self.schema.service))
        } else {
            Ok(())
        }
    }

    fn migrator(&self, spell: fn(&str) -> String) -> Migrator {
        let migrations = self.schema.migrations.iter().zip(1..).map(|(ddl, version)| {
            let ddl = AssertSqlSafe(spell(ddl)).into_sql_str();
            Migration::new(version, self.schema.service.into(), MigrationType::Simple, ddl, false)
        });
        let mut migrator = Migrator::with_migrations(migrations.collect());
        migrator.dangerous_set_table_name(self.schema.migration_table);
        migrator
    }
}

/// sqlx takes no lock for SQLite migrations.
async fn lock_beside(database: &Path) -> std::io::Result<File> {
    let file = File::create(database.with_extension("lock"))?;
    tokio::task::spawn_blocking(move || file.lock().map(|()| file)).await?
}
