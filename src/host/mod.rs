//! The commands that host roles: `up`, `serve`, `migrate`, `mcp` and `simulate`.

mod all_in_one;
mod process;
mod serve;
mod settings;
mod simulators;

pub use all_in_one::{AllInOne, SERVERS_DATA, up};
pub use serve::serve;
pub use settings::{ProjectSource, Storage, built_in_app, open};
pub use simulators::simulate;

use crate::cli::{DataArgs, McpArgs};
use crate::signals::Signals;
use anyhow::{Context, Result};
use caravan_chassis::db::{Db, Location, Schema};
use caravan_chassis::telemetry;
use std::io::{Write, stderr, stdout};

pub async fn migrate(args: DataArgs) -> Result<()> {
    let storage = settings::Storage::of_role(&args)?;
    migrated(&storage.location).await?;
    Ok(writeln!(stdout(), "The tables are up to date: {storage}")?)
}

/// The databases of conversations, billing and tools.
pub async fn migrated(location: &Location) -> Result<[Db; 3]> {
    let migrate = async |schema: &'static Schema| {
        let db = settings::open(location, schema)?;
        db.migrate().await.with_context(|| format!("cannot migrate the {} tables", schema.service))?;
        db.check().await?;
        anyhow::Ok(db)
    };
    Ok([
        migrate(&caravan_conversations::SCHEMA).await?,
        migrate(&caravan_billing::SCHEMA).await?,
        migrate(&caravan_tools::SCHEMA).await?,
    ])
}

pub async fn mcp(args: McpArgs) -> Result<()> {
    let _telemetry = telemetry::init(&format!("caravan-mcp-{}", args.name), Box::new(stderr()))?;
    let served = Signals::catch()?.unless_stopped(caravan_mcp::serve(&args.name, args.listen, &settings::APPS)).await;
    Ok(served.unwrap_or(Ok(()))?)
}
