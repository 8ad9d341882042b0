//! `.mcp.json`: how to reach each MCP server.

use crate::{Environment, Folder, ProjectError};
use regex::Regex;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

const FILE: &str = ".mcp.json";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}").expect("the pattern is valid"));

/// A server as the file spells it, with its variables not yet expanded.
#[derive(Clone, Deserialize)]
pub struct ServerEntry {
    #[serde(rename = "type")]
    kind: Option<String>,
    command: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    url: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    /// For each call.
    #[serde(default = "default_timeout", deserialize_with = "milliseconds")]
    pub timeout: Duration,
    /// Whether all users may share one session of a server that keeps state.
    #[serde(default)]
    pub shared: bool,
}

/// Holds secrets, so it has no `Debug`.
#[derive(Clone, PartialEq)]
pub enum Transport {
    Stdio { command: String, args: Vec<String>, env: BTreeMap<String, String> },
    Http { url: String, headers: BTreeMap<String, String> },
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ServerError {
    #[error("its entry uses ${{{0}}}, which is not set: set it, or write ${{{0}:-default}}")]
    Unset(String),
    #[error("its entry uses ${{{0}}}, but Caravan's own variables are never passed on")]
    Reserved(String),
    #[error("the transport `{0}` is not supported: use `stdio` or `http`")]
    Unsupported(String),
    #[error("its entry has no `{0}`")]
    Missing(&'static str),
}

impl ServerEntry {
    /// A failure costs only this server.
    pub fn resolve(&self, environment: &Environment) -> Result<Transport, ServerError> {
        let expand = |text: &String| expand(text, environment);
        let expand_values = |map: &BTreeMap<String, String>| {
            map.iter().map(|(name, value)| Ok((name.clone(), expand(value)?))).collect::<Result<_, ServerError>>()
        };
        match self.kind.as_deref().unwrap_or(if self.url.is_some() { "http" } else { "stdio" }) {
            "stdio" => Ok(Transport::Stdio {
                command: expand(self.command.as_ref().ok_or(ServerError::Missing("command"))?)?,
                args: self.args.iter().map(expand).collect::<Result<_, _>>()?,
                env: expand_values(&self.env)?,
            }),
            "http" | "streamable-http" => Ok(Transport::Http {
                url: expand(self.url.as_ref().ok_or(ServerError::Missing("url"))?)?,
                headers: expand_values(&self.headers)?,
            }),
            other => Err(ServerError::Unsupported(other.to_owned())),
        }
    }
}

fn expand(text: &str, environment: &Environment) -> Result<String, ServerError> {
    let (mut expanded, mut copied) = (String::new(), 0);
    for found in VARIABLE.captures_iter(text) {
        let (whole, name, default) = (found.get_match(), &found[1], found.get(2).map(|default| default.as_str()));
        if name.starts_with("CARAVAN_") {
            return Err(ServerError::Reserved(name.to_owned()));
        }
        let value = environment.get(name).or(default).or(environment.get_even_if_empty(name));
        expanded.push_str(&text[copied..whole.start()]);
        expanded.push_str(value.ok_or_else(|| ServerError::Unset(name.to_owned()))?);
        copied = whole.end();
    }
    Ok(expanded + &text[copied..])
}

pub(crate) fn load(folder: &Folder) -> Result<BTreeMap<String, ServerEntry>, ProjectError> {
    let Some(mut file) = folder.read_json::<serde_json::Map<_, _>>(FILE)? else { return Ok(BTreeMap::new()) };
    // Plugins leave the wrapper out.
    let servers = file.remove("mcpServers").unwrap_or_else(|| file.into());
    let servers = servers.as_object().ok_or_else(|| folder.problem(FILE, "`mcpServers` must be an object"))?;
    let entry = |(name, entry): (&String, _)| match ServerEntry::deserialize(entry) {
        Ok(entry) => Ok((name.clone(), entry)),
        Err(error) => Err(folder.problem(FILE, format!("server `{name}`: {error}"))),
    };
    servers.iter().map(entry).collect()
}

fn default_timeout() -> Duration {
    DEFAULT_TIMEOUT
}

fn milliseconds<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    std::num::NonZeroU32::deserialize(input).map(|count| Duration::from_millis(count.get().into()))
}
