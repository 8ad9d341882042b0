//! `caravan backup` and `caravan restore`. A restored database is never visible with a run that could resume by itself.

mod checksums;
mod postgres;
mod sqlite;

use crate::cli::{BackupArgs, RestoreArgs};
use crate::host::{ProjectSource, Storage, migrated, open};
use anyhow::{Context, Result, ensure};
use caravan_chassis::db::{Location, Sql};
use caravan_conversations::{HOLD_RUNS, SCHEMA};
use std::fs::{self, File};
use std::io::{Write, stdout};
use std::path::Path;
use tempfile::TempDir;

pub async fn backup(args: BackupArgs) -> Result<()> {
    let (storage, folder) = (Storage::of_role(&args.data)?, std::path::absolute(&args.folder)?);
    ensure!(!folder.exists(), "{} exists: name a new folder", folder.display());
    // A backup that was cut short never bears the name.
    let draft = draft_in(folder.parent().unwrap_or(&folder))?;
    match &storage.location {
        Location::Postgres(url) => postgres::dump(url, draft.path())?,
        Location::Sqlite(data) => sqlite::copy(data, draft.path()).await?,
    }
    checksums::write(draft.path())?;
    fs::read_dir(draft.path())?.try_for_each(|file| File::open(file?.path())?.sync_all())?;
    put(draft.path(), &folder)?;
    Ok(writeln!(stdout(), "Backed up {storage}, to {}", folder.display())?)
}

pub async fn restore(args: RestoreArgs) -> Result<()> {
    args.folder.as_deref().map(checksums::verify).transpose()?;
    let storage = Storage::of_role(&args.data)?;
    match (&args.folder, &storage.location) {
        (Some(folder), Location::Postgres(url)) => postgres::load(folder, url).await?,
        (Some(folder), Location::Sqlite(data)) => {
            ensure!(storage.is_alone(), "a Caravan is running on {}: stop it first", data.display());
            sqlite::put_back(folder, data).await?;
        }
        (None, location) => hold_runs(location).await?,
    }
    let (held, holds) = settle(&storage.location)
        .await
        .context("the data is restored and its runs are held, but `caravan restore --in-place` must finish the work")?;
    writeln!(stdout(), "Restored {storage}. Holds settled by estimate: {holds}.")?;
    for (tenant, runs) in held {
        writeln!(stdout(), "Runs that wait for review: {runs}. See `caravan admin held --tenant {tenant}`")?;
    }
    Ok(())
}

async fn hold_runs(location: &Location) -> Result<()> {
    let db = open(location, &SCHEMA)?;
    ensure!(db.has_tables().await?, "this database holds nothing of Caravan's");
    let mut tx = db.begin().await?;
    for statement in HOLD_RUNS {
        tx.execute(Sql::new(statement)).await?;
    }
    tx.commit().await?;
    db.close().await;
    Ok(())
}

/// Returns each tenant's count of held runs, and how many holds were open.
async fn settle(location: &Location) -> Result<(Vec<(String, i64)>, usize)> {
    let project = caravan_project::Current::new(ProjectSource::find(None)?.load()?);
    let [conversations, billing, _] = migrated(location).await?;
    let holds = caravan_billing::settle_open_holds(billing.clone(), project).await?;
    // After the estimates, since those attempts may have been exported at their real cost.
    caravan_billing::doubt_unexported_usage(&billing).await?;
    Ok((caravan_conversations::held_runs(&conversations).await?, holds))
}

/// For its owner only.
fn draft_in(parent: &Path) -> Result<TempDir> {
    let mut draft = tempfile::Builder::new();
    draft.prefix(".caravan-").permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    draft.tempdir_in(parent).with_context(|| format!("cannot write in {}", parent.display()))
}

/// Renames, and waits for the disk.
fn put(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to)?;
    Ok(File::open(to.parent().unwrap_or(to))?.sync_all()?)
}
