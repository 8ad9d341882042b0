//! Finds the Caravan that a command is meant for, or hosts one.

use super::api::Api;
use crate::cli::{ChatArgs, TargetArgs};
use crate::data::{BOOTSTRAP_KEY_FILE, DataFolder};
use crate::host::{AllInOne, ProjectSource};
use anyhow::{Context, Result, ensure};
use caravan_chassis::env_var;
use std::net::Ipv4Addr;
use std::path::Path;
use std::time::Duration;

const API_KEY: &str = "CARAVAN_API_KEY";
const READY_TIMEOUT: Duration = Duration::from_secs(30);

/// The Caravan that the user named, or else a local `up`.
pub fn find(target: &TargetArgs, project: Option<&Path>) -> Result<Option<Api>> {
    if let Some(url) = target.url.clone().or_else(|| env_var("CARAVAN_URL")).filter(|_| !target.demo) {
        ensure!(project.is_none(), "`--project` cannot change the project of the Caravan at `--url` or CARAVAN_URL");
        return remote(&url).map(Some);
    }
    let project = project.map(|given| ProjectSource::find(Some(given))).transpose()?;
    let modes: &[bool] = if target.demo { &[true] } else { &[false, true] };
    for &is_demo in modes {
        let data = DataFolder::locate(&target.data, is_demo)?;
        let Some(up) = data.running_up() else { continue };
        if project.as_ref().is_some_and(|project| project.name != up.project) {
            // Two projects on one database would take over each other's runs.
            ensure!(
                is_demo != target.demo,
                "`caravan up` is serving the project {} from this data folder: stop it, or give another `--data-dir`",
                up.project
            );
            continue;
        }
        let key = match own_key(is_demo) {
            Some(key) => key,
            None if up.is_key_stored => data.stored_key(BOOTSTRAP_KEY_FILE)?,
            None => env_var("CARAVAN_BOOTSTRAP_KEY").or_else(|| env_var(API_KEY)).with_context(|| {
                format!("the `caravan up` at {} was given its key: set CARAVAN_API_KEY to it", up.url)
            })?,
        };
        return Api::new(&up.url, key).map(Some);
    }
    Ok(None)
}

pub async fn find_or_host(args: &ChatArgs) -> Result<(Api, Option<AllInOne>)> {
    if let Some(api) = find(&args.target, args.project.as_deref())? {
        return Ok((api, None));
    }
    let source = ProjectSource::find(args.project.as_deref())?;
    let data = DataFolder::locate(&args.target.data, args.target.demo)?;
    let mesh = host(&source, &data).await?;
    let key = own_key(data.is_demo).unwrap_or_else(|| mesh.admin_key.clone());
    Ok((Api::new(&mesh.url, key)?, Some(mesh)))
}

/// A key from the data folder never goes to an address that the user typed.
pub fn remote(url: &str) -> Result<Api> {
    Api::new(url, env_var(API_KEY).context("set CARAVAN_API_KEY to a key of the Caravan at that address")?)
}

/// A mesh on a free loopback port, ready.
pub async fn host(source: &ProjectSource, data: &DataFolder) -> Result<AllInOne> {
    data.create()?;
    let mesh =
        AllInOne::start(source, (Ipv4Addr::LOCALHOST, 0).into(), None, data, Box::new(data.log()?), None).await?;
    let ready = tokio::time::timeout(READY_TIMEOUT, mesh.ready()).await;
    ready.with_context(|| format!("the mesh did not become ready: its log is in {}", data.path().display()))?;
    Ok(mesh)
}

/// The demo has keys of its own, so the user's real one would only be refused there.
fn own_key(is_demo: bool) -> Option<String> {
    env_var(API_KEY).filter(|_| !is_demo)
}
