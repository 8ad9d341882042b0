//! What the operator sets, read and checked before any role starts.

use crate::cli::DataArgs;
use crate::data::{DataFolder, Occupancy};
use anyhow::{Context, Result, ensure};
use caravan_chassis::db::{Db, Location, Schema};
use caravan_chassis::env_var;
use caravan_chassis::grpc::{Channel, MeshKey};
use caravan_gateway::{MapTiles, Site};
use caravan_project::{Folder, Project};
use include_dir::{Dir, include_dir};
use reqwest::Url;
use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::num::NonZeroU16;
use std::path::Path;
use std::time::Duration;

pub const BOOTSTRAP_KEY: &str = "CARAVAN_BOOTSTRAP_KEY";
const MESH_KEY: &str = "CARAVAN_MESH_KEY";
const MIN_KEY_CHARS: usize = 32;

pub static APPS: Dir = include_dir!("$CARGO_MANIFEST_DIR/apps");
const DEFAULT_APP: &str = "travel";

pub struct ProjectSource {
    /// A built-in app's name, or a folder's real path.
    pub name: String,
    pub folder: Folder,
    /// The project sees these in place of the process's own.
    pub variables: Vec<(String, String)>,
}

impl ProjectSource {
    /// A folder comes before a built-in app of the same name, but only if it was asked for.
    pub fn find(given: Option<&Path>) -> Result<Self> {
        if let Some(path) = given.filter(|path| path.is_dir()) {
            let path = path.canonicalize()?;
            return Ok(Self { name: path.display().to_string(), folder: Folder::Disk(path), variables: Vec::new() });
        }
        let name = given.unwrap_or(Path::new(DEFAULT_APP));
        Self::built_in(name).with_context(|| format!("the project `{}` is not a folder", name.display()))
    }

    pub fn built_in(name: &Path) -> Result<Self> {
        let app = built_in_app(name)?;
        Ok(Self { name: app.path().display().to_string(), folder: Folder::BuiltIn(app), variables: Vec::new() })
    }

    pub fn load(&self) -> Result<Project> {
        Ok(Project::load(&self.folder)?)
    }
}

pub fn built_in_app(name: &Path) -> Result<&'static include_dir::Dir<'static>> {
    APPS.dirs().find(|app| app.path() == name).with_context(|| {
        let apps: Vec<_> = APPS.dirs().map(|app| app.path().display().to_string()).collect();
        format!("there is no built-in app `{}` ({})", name.display(), apps.join(", "))
    })
}

pub struct Storage {
    pub location: Location,
    occupancy: Option<Occupancy>,
}

impl Storage {
    /// With PostgreSQL a role needs no data folder, so it can run on a read-only file system.
    pub fn of_role(args: &DataArgs) -> Result<Self> {
        Self::postgres()?.map_or_else(|| Self::sqlite(&DataFolder::locate(args, false)?), Ok)
    }

    pub fn of_mesh(data: &DataFolder) -> Result<Self> {
        let postgres = if data.is_apart { None } else { Self::postgres()? };
        postgres.map_or_else(|| Self::sqlite(data), Ok)
    }

    fn postgres() -> Result<Option<Self>> {
        let Some(url) = env_var("DATABASE_URL") else { return Ok(None) };
        let is_postgres = url.starts_with("postgres://") || url.starts_with("postgresql://");
        ensure!(is_postgres, "DATABASE_URL must begin with postgres://. Unset it to use SQLite in the data folder");
        Ok(Some(Self { location: Location::Postgres(url), occupancy: None }))
    }

    fn sqlite(data: &DataFolder) -> Result<Self> {
        data.create()?;
        Ok(Self { location: Location::Sqlite(data.path().to_owned()), occupancy: Some(data.occupy()?) })
    }

    /// Whether no other process can have been using this storage when this one started.
    pub fn is_alone(&self) -> bool {
        self.occupancy.as_ref().is_some_and(|occupancy| occupancy.is_alone)
    }
}

/// Leaves out the URL, which may hold a password.
impl fmt::Display for Storage {
    fn fmt(&self, output: &mut fmt::Formatter) -> fmt::Result {
        match &self.location {
            Location::Postgres(_) => write!(output, "PostgreSQL, from DATABASE_URL"),
            Location::Sqlite(folder) => write!(output, "SQLite in {}", folder.display()),
        }
    }
}

pub fn open(location: &Location, schema: &'static Schema) -> Result<Db> {
    Db::open(location, schema).context("DATABASE_URL cannot be used")
}

/// The key in the variable `name`, if the operator gave one.
pub fn given_key(name: &str) -> Result<Option<String>> {
    env_var(name).map(|key| vetted_key(key, name)).transpose()
}

pub fn given_mesh_key() -> Result<Option<MeshKey>> {
    env_var(MESH_KEY).map(|keys| mesh_key(&keys)).transpose()
}

pub fn vetted_key(key: String, source: &str) -> Result<String> {
    ensure!(
        key.len() >= MIN_KEY_CHARS && key.bytes().all(|byte| byte.is_ascii_graphic()),
        "{source} must have {MIN_KEY_CHARS} or more ASCII characters, and no spaces. `openssl rand -hex 24` makes a key"
    );
    Ok(key)
}

/// Takes a comma list.
pub fn mesh_key(keys: &str) -> Result<MeshKey> {
    keys.split(',')
        .try_for_each(|key| vetted_key(key.trim().to_owned(), &format!("each key in {MESH_KEY}")).map(drop))?;
    MeshKey::new(keys).context("the mesh key cannot be sent in a header")
}

/// The port that a process serves.
#[derive(Clone, Copy)]
pub struct Listening {
    pub address: SocketAddr,
    pub has_tls: bool,
}

/// How a client on this machine reaches a listener.
pub fn local_url(Listening { mut address, has_tls }: Listening) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    format!("{}://{address}", if has_tls { "https" } else { "http" })
}

pub fn site(listen: Listening, is_demo: bool) -> Result<Site> {
    let given = env_var("CARAVAN_PUBLIC_URL").unwrap_or_else(|| local_url(listen));
    let is_plain = |url: &Url| matches!(url.scheme(), "http" | "https") && url.query().or(url.fragment()).is_none();
    let url = Url::parse(&given).ok().filter(is_plain);
    let url = url.context("CARAVAN_PUBLIC_URL must be an address such as https://agents.example.com")?;
    let map_tiles = env_var("CARAVAN_MAP_TILES").map(|template| {
        MapTiles::new(template, env_var("CARAVAN_MAP_CREDIT").unwrap_or_default())
            .context("CARAVAN_MAP_TILES must be an address such as https://tiles.example.com/{z}/{x}/{y}.png")
    });
    let origins = env_var("CARAVAN_CORS_ORIGINS").unwrap_or_default();
    let origins = origins.split(|c: char| c == ',' || c.is_whitespace()).filter(|origin| !origin.is_empty());
    let cors_origins = origins.map(cors_origin).collect::<Result<_>>()?;
    let public_url = url.as_str().trim_end_matches('/').into();
    Ok(Site { public_url, is_demo, map_tiles: map_tiles.transpose()?, cors_origins })
}

/// As a browser would send it.
fn cors_origin(given: &str) -> Result<String> {
    let is_origin = |url: &Url| url.origin().is_tuple() && url.path() == "/" && !given.contains('*');
    let origin = Url::parse(given).ok().filter(is_origin).map(|url| url.origin().ascii_serialization());
    origin.or((given == "*").then(|| given.to_owned())).with_context(|| {
        format!(
            "CARAVAN_CORS_ORIGINS must be `*`, or origins such as https://app.example.com, and `{given}` is neither"
        )
    })
}

/// How other replicas reach this orchestrator. `may_be_apart` says whether they could be on other machines.
pub fn advertise_url(listen: Listening, may_be_apart: bool) -> Result<String> {
    let Some(url) = env_var("CARAVAN_ADVERTISE_URL") else {
        if may_be_apart && listen.address.ip().is_unspecified() {
            tracing::warn!("replicas on other machines cannot reach this one until CARAVAN_ADVERTISE_URL is set");
        }
        return Ok(local_url(listen));
    };
    Channel::network(&url).context("CARAVAN_ADVERTISE_URL cannot be used")?;
    Ok(url)
}

/// How long an idle conversation is kept. `None` is for good.
pub fn retention() -> Result<Option<Duration>> {
    let Some(days) = env_var("CARAVAN_RETENTION_DAYS") else { return Ok(None) };
    let days: NonZeroU16 = days.parse().ok().context(
        "CARAVAN_RETENTION_DAYS must be a whole number of days from 1 to 65535. Unset it to keep conversations for good",
    )?;
    Ok(Some(Duration::from_hours(24) * days.get().into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_app_loads() {
        assert!(ProjectSource::find(None).unwrap().load().unwrap().default_agent().is_some());
        for app in APPS.dirs() {
            assert!(Project::load(&Folder::BuiltIn(app)).is_ok(), "{}", app.path().display());
        }
    }

    #[test]
    fn a_weak_key_is_refused_without_being_quoted() {
        let refusal = vetted_key("hunter2".to_owned(), BOOTSTRAP_KEY).unwrap_err().to_string();
        assert!(refusal.contains(BOOTSTRAP_KEY) && !refusal.contains("hunter2"));
        assert!(vetted_key("k".repeat(31), MESH_KEY).is_err() && vetted_key("k".repeat(32), MESH_KEY).is_ok());
        let list = |second: &str| mesh_key(&format!("{}, {second}", "k".repeat(32)));
        assert!(list("").is_err() && list("short").is_err() && list(&"n".repeat(32)).is_ok());
    }

    #[test]
    fn a_wildcard_listener_is_reached_on_loopback() {
        let url = |address: &str, has_tls| local_url(Listening { address: address.parse().unwrap(), has_tls });
        assert_eq!(url("0.0.0.0:80", false), "http://127.0.0.1:80");
        assert_eq!(url("[::]:80", true), "https://[::1]:80");
    }
}
