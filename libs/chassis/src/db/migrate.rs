//! Bringing a service's tables up to date, and telling whether this release can use the ones that it finds.

use super::{Db, DbError, Pools, Sql};
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::{AssertSqlSafe, Connection, PgConnection, SqlSafeStr};
use std::fs::File;
use std::path::Path;

const RELEASE: &str = env!("CARGO_PKG_VERSION");
/// Begins a migration that leaves older releases working, and is followed by the oldest of them.
const RUNS_BESIDE: &str = "-- Runs beside ";

/// A service's migrations, oldest first, in DDL that uses only `BIGINT`, `TEXT` and `BLOB`. A line for one database
/// alone begins with `-- postgres: ` or `-- sqlite: `.
pub struct Schema {
    pub service: &'static str,
    pub migration_table: &'static str,
    pub migrations: &'static [&'static str],
}

impl Schema {
    pub fn sqlite_file(&self) -> String {
        format!("{}.sqlite", self.service)
    }
}

impl Db {
    /// Safe to run twice, or from several processes at once.
    pub async fn migrate(&self) -> Result<(), MigrateError> {
        match &self.pools {
            Pools::Postgres(pool) => {
                // A connection of its own fails with the real cause, where the pool would only time out.
                let mut connection = PgConnection::connect_with(&pool.connect_options()).await?;
                // Byte order is what SQLite has, and it is the fastest.
                let migrator = self.migrator(|ddl| {
                    ddl.replace("-- postgres: ", "").replace(" BLOB", " BYTEA").replace(" TEXT", " TEXT COLLATE \"C\"")
                });
                migrator.run_direct(None, &mut connection, false).await?;
                Ok(connection.close().await?)
            }
            Pools::Sqlite { writer, .. } => {
                let _only_migrator =
                    lock_beside(writer.connect_options().get_filename()).await.map_err(sqlx::Error::Io)?;
                self.migrator(|ddl| ddl.replace("-- sqlite: ", ""))
                    .run_direct(None, &mut *writer.acquire().await?, false)
                    .await
            }
        }
    }

    /// Checks that the database answers, has every migration that this release knows, and none that shuts it out.
    pub async fn check(&self) -> Result<(), DbError> {
        let (Schema { service, migrations, .. }, applied) = (self.schema, self.applied().await?);
        let later = applied.get(migrations.len()..).ok_or(DbError::NotMigrated(service))?;
        // SQLite refuses an INSERT that leaves out an added column, and has no replicas to upgrade one by one.
        let is_sqlite = self.is_sqlite();
        let needs = match later.iter().max_by_key(|oldest| (numbers(oldest).is_empty(), numbers(oldest))) {
            Some(oldest) if numbers(oldest) > numbers(RELEASE) => format!("{oldest} or later"),
            Some(oldest) if is_sqlite || numbers(oldest).is_empty() => "that release".to_owned(),
            _ => return Ok(()),
        };
        Err(DbError::Newer { service, needs })
    }

    pub async fn has_tables(&self) -> Result<bool, DbError> {
        Ok(!self.applied().await?.is_empty())
    }

    /// For each migration that the database has, the oldest release that can run beside it.
    async fn applied(&self) -> Result<Vec<String>, DbError> {
        let sql = Sql::new("SELECT description FROM").push(self.schema.migration_table).push("ORDER BY version");
        match self.fetch(sql).await {
            Ok(rows) => rows.iter().map(|row| row.get("description")).collect(),
            // PostgreSQL's and SQLite's codes for a missing table.
            Err(error) if matches!(error.code().as_deref(), Some("42P01" | "1")) => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }

    fn migrator(&self, spell: fn(&str) -> String) -> Migrator {
        let migrations = self.schema.migrations.iter().zip(1..).map(|(ddl, version)| {
            let first_line = ddl.lines().next().unwrap_or_default();
            let oldest = first_line.strip_prefix(RUNS_BESIDE).unwrap_or(RELEASE).trim();
            let ddl = AssertSqlSafe(spell(ddl)).into_sql_str();
            Migration::new(version, oldest.to_owned().into(), MigrationType::Simple, ddl, false)
        });
        let mut migrator = Migrator::with_migrations(migrations.collect());
        // Later migrations are for `check` to judge.
        migrator.set_ignore_missing(true).dangerous_set_table_name(self.schema.migration_table);
        migrator
    }
}

/// Empty for what is not a version.
fn numbers(version: &str) -> Vec<u64> {
    version.split(['.', '-']).map_while(|part| part.parse().ok()).collect()
}

/// sqlx takes no lock for SQLite migrations.
async fn lock_beside(database: &Path) -> std::io::Result<File> {
    let file = File::create(database.with_extension("lock"))?;
    tokio::task::spawn_blocking(move || file.lock().map(|()| file)).await?
}
