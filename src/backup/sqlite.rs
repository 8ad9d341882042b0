//! A backup of SQLite is a copy of each service's file.

use super::{draft_in, hold_runs, put};
use crate::host::{migrated, open};
use anyhow::{Context, Result, ensure};
use caravan_chassis::db::{Location, Schema, Sql};
use std::fs::{self, File};
use std::path::Path;

/// The log is copied first, so whatever it tells of is also in the later copies: each call's claim, each turn's cost.
const SCHEMAS: [&Schema; 3] = [&caravan_conversations::SCHEMA, &caravan_tools::SCHEMA, &caravan_billing::SCHEMA];

pub async fn copy(data: &Path, backup: &Path) -> Result<()> {
    for schema in SCHEMAS {
        let file = schema.sqlite_file();
        ensure!(data.join(&file).exists(), "{} has no {file}: give `--data-dir` or DATABASE_URL", data.display());
        let copy = backup.join(&file);
        let sql = Sql::new("VACUUM INTO ?").bind(copy.to_str().context("the folder's name must be UTF-8")?);
        let db = open(&Location::Sqlite(data.to_owned()), schema)?;
        db.fetch(sql).await.with_context(|| format!("cannot copy {file}"))?;
    }
    Ok(())
}

/// The files are migrated and marked in a folder apart, where no Caravan would look for them.
pub async fn put_back(backup: &Path, data: &Path) -> Result<()> {
    let draft = draft_in(data)?;
    let location = Location::Sqlite(draft.path().to_owned());
    for schema in SCHEMAS {
        let file = schema.sqlite_file();
        // A journal that was left behind would be replayed into the restored file.
        for name in [&file, &format!("{file}-wal")] {
            ensure!(!data.join(name).exists(), "{} has {name}: move the old database away first", data.display());
        }
        fs::copy(backup.join(&file), draft.path().join(&file)).with_context(|| {
            format!("cannot read {file} in {} (a backup of PostgreSQL needs DATABASE_URL)", backup.display())
        })?;
    }
    for db in migrated(&location).await? {
        db.close().await;
    }
    hold_runs(&location).await?;
    for file in SCHEMAS.iter().rev().map(|schema| schema.sqlite_file()) {
        ensure!(!draft.path().join(format!("{file}-wal")).exists(), "{file} could not be closed");
        File::open(draft.path().join(&file))?.sync_all()?;
        put(&draft.path().join(&file), &data.join(&file))?;
    }
    Ok(())
}
