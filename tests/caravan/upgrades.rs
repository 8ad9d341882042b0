//! This release, in the place of the previous one: it meets migrations that it has never heard of.

use crate::harness::*;
use caravan_chassis::db::{Db, Location, Schema, Sql};

const SCHEMAS: [&Schema; 3] = [&caravan_conversations::SCHEMA, &caravan_tools::SCHEMA, &caravan_billing::SCHEMA];
const THIS_RELEASE: &str = env!("CARGO_PKG_VERSION");

/// Does what a later release's `migrate` would.
async fn migrate_further(location: &Location, schema: &'static Schema, ddl: String) {
    let migrations = Vec::from_iter(schema.migrations.iter().copied().chain([&*ddl.leak()])).leak();
    let next = Box::leak(Box::new(Schema { migrations, ..*schema }));
    Db::open(location, next).unwrap().migrate().await.unwrap();
}

fn postgres_of(world: &World) -> Location {
    Location::Postgres(world.env["DATABASE_URL"].clone())
}

#[tokio::test]
async fn a_run_goes_on_while_every_table_gains_a_column_and_a_rollback_starts() {
    let world = World::postgres().await;
    let (mut caravan, location) = (world.up().await, postgres_of(&world));
    world.play([call("book", json!({})), call("pay", json!({})), Reply::say("Paid."), call("book", json!({}))]);
    let mut run = caravan.start("Book and pay").await;
    run.until("approval").await;

    let tables = Sql::new("SELECT CAST(tablename AS TEXT) AS name FROM pg_tables WHERE schemaname = 'public'");
    let tables = Db::open(&location, SCHEMAS[0]).unwrap().fetch(tables).await.unwrap();
    for (number, schema) in SCHEMAS.into_iter().enumerate() {
        let mut ddl = format!("-- Runs beside {THIS_RELEASE}\nCREATE TABLE novelty{number} (id TEXT);");
        for table in tables.iter().map(|row| row.get::<String>("name").unwrap()) {
            if schema.migrations.concat().contains(&format!("CREATE TABLE {table} ")) {
                ddl += &format!("ALTER TABLE {table} ADD COLUMN novelty BIGINT NOT NULL DEFAULT 0;");
            }
        }
        migrate_further(&location, schema, ddl).await;
    }

    caravan.decide(&run, true).await.ok();
    let run = run.complete().await;
    assert_eq!(caravan.ask(run.then("Another")).await.results(), ["ok"]);
    caravan.restart().await;
    caravan.ask(run.then("And after a rollback")).await;
    caravan.balanced_ledger().await;
}

#[tokio::test]
async fn a_database_that_needs_a_newer_release_is_refused() {
    let mut world = World::postgres().await;
    let mut running = world.up().await;
    let ddl = "-- Runs beside 99.2.0\nALTER TABLE runs DROP COLUMN agent;";
    migrate_further(&postgres_of(&world), SCHEMAS[0], ddl.to_owned()).await;
    assert_eq!(running.process.exit().await.code(), Some(1));

    world.set("CARAVAN_BILLING_URL", running.url.clone());
    world.set("CARAVAN_TOOLS_URL", running.url.clone());
    for command in ["migrate", "up --listen 127.0.0.1:0", "serve conversations --listen 127.0.0.1:0"] {
        let (status, _, errors) = world.caravan(&Vec::from_iter(command.split(' '))).await;
        assert!(status == 1 && errors.contains("newer release") && errors.contains("99.2.0 or later"), "{errors}");
    }
}

#[tokio::test]
async fn sqlite_from_any_newer_release_is_refused() {
    let world = World::sqlite().await;
    assert_eq!(world.caravan(&["migrate", "--data-dir", "data"]).await.0, 0);
    let ddl = format!("-- Runs beside {THIS_RELEASE}\nALTER TABLE tool_calls ADD COLUMN novelty TEXT;");
    migrate_further(&Location::Sqlite(world.folder().join("data")), SCHEMAS[1], ddl).await;
    let (status, _, errors) = world.caravan(&["migrate", "--data-dir", "data"]).await;
    assert!(status == 1 && errors.contains("the tools tables were migrated by a newer release"), "{errors}");
}
