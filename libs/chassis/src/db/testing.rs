//! Throwaway databases for tests. `cargo xtask test` starts the PostgreSQL server that they live on.

use super::{Db, Location, Schema};
use crate::{env_var, ids};
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};

/// Runs `test` on a new SQLite database, then on a new PostgreSQL one.
pub async fn on_both_databases(schema: &'static Schema, test: impl AsyncFn(Db)) {
    let folder = tempfile::tempdir().expect("a temporary folder can be made");
    for location in [Location::Sqlite(folder.path().to_owned()), Location::Postgres(new_postgres_database().await)] {
        let db = Db::open(&location, schema).expect("the location is valid");
        db.migrate().await.expect("the migrations apply");
        test(db).await;
    }
}

/// Creates an empty database, and returns its URL.
pub async fn new_postgres_database() -> String {
    let server = env_var("CARAVAN_TEST_POSTGRES")
        .expect("run the tests with `cargo xtask test`, or set CARAVAN_TEST_POSTGRES to postgres://user@host:port");
    let name = ids::new_id("test");
    let mut connection = PgConnection::connect(&format!("{server}/postgres")).await.expect("PostgreSQL answers");
    connection.execute(AssertSqlSafe(format!("CREATE DATABASE {name}"))).await.expect("a database can be created");
    format!("{server}/{name}")
}
