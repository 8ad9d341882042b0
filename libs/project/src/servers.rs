//! `.mcp.json`, or Cursor's or VS Code's file in its place: how to reach each MCP server.

use crate::home::Home;
use crate::node::{Fields, Node, Shape};
use crate::reader::Reader;
use crate::variables::{EntryError, Variables};
use crate::{Environment, Place, Roots, arguments, folder};
use std::collections::BTreeMap;
use std::time::Duration;

/// Only the first that exists is read: beside `.mcp.json`, an editor's servers are a developer's own.
const FILES: [&str; 5] = [".mcp.json", "mcp.json", ".claude/.mcp.json", ".cursor/mcp.json", ".vscode/mcp.json"];
const WRAPPERS: [&str; 2] = ["mcpServers", "servers"];
const KEYS: [&str; 16] = [
    "type",
    "transport",
    "command",
    "args",
    "env",
    "envFile",
    "cwd",
    "url",
    "headers",
    "timeout",
    "shared",
    "notices",
    "disabled",
    "alwaysLoad",
    "maxConcurrentCalls",
    "oauth",
];
const HARMLESS: [&str; 5] = ["description", "gallery", "name", "note", "version"];
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const DEFAULT_CONCURRENT_CALLS: u32 = 512;
const OAUTH_KEYS: [&str; 6] = ["clientId", "clientSecret", "clientMetadataUrl", "issuer", "redirectUri", "scopes"];

/// A server as the file spells it, with its variables not yet expanded.
#[derive(Clone, PartialEq)]
pub struct ServerEntry {
    pub place: Place,
    kind: Option<String>,
    command: Option<String>,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    cwd: Option<String>,
    url: Option<String>,
    headers: BTreeMap<String, String>,
    oauth: BTreeMap<&'static str, String>,
    pub(crate) roots: Roots,
    /// For each call.
    pub timeout: Duration,
    /// Whether all users may share one session of a server that keeps state.
    pub shared: bool,
    /// Whether its results may bring messages for other users.
    pub notices: bool,
    /// Whether its tools stay in the prompt when the rest are found by search.
    pub always_load: bool,
    /// On each replica.
    pub max_concurrent_calls: u32,
}

/// What an entry says of the way its users connect their accounts. It holds a secret, so it has no `Debug`.
#[derive(Clone, Default)]
pub struct OAuthSettings {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub client_metadata_url: Option<String>,
    /// The one authorization server that may be used.
    pub issuer: Option<String>,
    pub redirect_uri: Option<String>,
    /// Separated by spaces.
    pub scopes: Option<String>,
}

/// Holds secrets, so it has no `Debug`.
#[derive(Clone, PartialEq)]
pub enum Transport {
    Stdio { command: String, args: Vec<String>, env: BTreeMap<String, String>, cwd: Option<String> },
    Http { url: String, headers: BTreeMap<String, String> },
}

impl ServerEntry {
    /// Whether the two say the same, wherever they stand.
    pub fn is_same_as(&self, other: &Self) -> bool {
        *self == Self { place: self.place.clone(), ..other.clone() }
    }

    /// A failure costs only this server.
    pub fn resolve(&self, environment: &Environment) -> Result<Transport, EntryError> {
        let variables = Variables { environment, roots: &self.roots };
        // With this, our own servers find a built-in app's files in the binary.
        let built_in = self.roots.built_in.clone().map(|app| ("CARAVAN_BUILT_IN_APP".to_owned(), app));
        let required = |value: &Option<String>, key| variables.expand(value.as_ref().ok_or(EntryError::Missing(key))?);
        match self.kind.as_deref().unwrap_or(if self.url.is_some() { "http" } else { "stdio" }) {
            "stdio" => Ok(Transport::Stdio {
                command: required(&self.command, "command")?,
                args: self.args.iter().map(|arg| variables.expand(arg)).collect::<Result<_, _>>()?,
                env: variables.expand_values(&self.env)?.into_iter().chain(built_in).collect(),
                cwd: self.cwd.as_ref().map(|cwd| variables.expand(cwd)).transpose()?,
            }),
            "http" | "streamable-http" | "streamable_http" | "streamablehttp" => Ok(Transport::Http {
                url: required(&self.url, "url")?,
                headers: variables.expand_values(&self.headers)?,
            }),
            other => Err(EntryError::Unsupported(other.to_owned())),
        }
    }

    pub fn resolve_oauth(&self, environment: &Environment) -> Result<OAuthSettings, EntryError> {
        let variables = Variables { environment, roots: &self.roots };
        let expand = |key| self.oauth.get(key).map(|value| variables.expand(value)).transpose();
        let given = |key| Ok(expand(key)?.filter(|value| !value.is_empty()));
        Ok(OAuthSettings {
            client_id: given("clientId")?,
            client_secret: given("clientSecret")?,
            client_metadata_url: given("clientMetadataUrl")?,
            issuer: given("issuer")?,
            redirect_uri: given("redirectUri")?,
            scopes: given("scopes")?,
        })
    }

    fn read(reader: &mut Reader, home: &Home, node: &Node) -> Option<Self> {
        let fields = reader.fields(node, &KEYS, &HARMLESS);
        if reader.flag(&fields, "disabled") == Some(true) {
            reader.ignored(&node.place, format!("the server `{}` is disabled", node.key));
            return None;
        }
        let (command, args) = command_line(reader, home, &fields);
        let mut env = env_file(reader, home, &fields);
        env.extend(reader.string_map(fields.get("env")));
        let milliseconds = reader.count(&fields, "timeout").map(|count| u64::from(count.get()));
        if let Some((short, timeout)) = milliseconds.filter(|count| *count < 1000).zip(fields.get("timeout")) {
            reader.degraded(&timeout.place, format!("`timeout` is in milliseconds, so each call gets only {short} ms"));
        }
        Some(Self {
            place: node.place.clone(),
            kind: reader
                .word(&fields, "type")
                .or_else(|| reader.word(&fields, "transport"))
                .map(|it| it.to_lowercase()),
            command,
            args,
            env,
            cwd: reader.word(&fields, "cwd"),
            url: reader.word(&fields, "url"),
            headers: reader.string_map(fields.get("headers")),
            oauth: fields.get("oauth").map(|node| oauth(reader, node)).unwrap_or_default(),
            roots: home.roots(reader),
            timeout: milliseconds.map_or(DEFAULT_TIMEOUT, Duration::from_millis),
            shared: reader.flag(&fields, "shared").unwrap_or(false),
            notices: reader.flag(&fields, "notices").unwrap_or(false),
            always_load: reader.flag(&fields, "alwaysLoad").unwrap_or(false),
            max_concurrent_calls: reader
                .count(&fields, "maxConcurrentCalls")
                .map_or(DEFAULT_CONCURRENT_CALLS, u32::from),
        })
    }
}

fn oauth(reader: &mut Reader, node: &Node) -> BTreeMap<&'static str, String> {
    let fields = reader.fields(node, &OAUTH_KEYS, &[]);
    let read = |key| match key {
        "scopes" => Some((key, reader.strings(fields.get(key)).join(" "))),
        _ => Some((key, reader.word(&fields, key)?)),
    };
    OAUTH_KEYS.into_iter().filter_map(read).collect()
}

/// Cursor takes a whole command line as `command`.
fn command_line(reader: &mut Reader, home: &Home, fields: &Fields) -> (Option<String>, Vec<String>) {
    let split = |line: &str| arguments::words(line).into_iter().map(str::to_owned).collect::<Vec<_>>();
    let args = match fields.get("args") {
        Some(Node { shape: Shape::Text(line), .. }) => split(line),
        list => reader.strings(list),
    };
    match reader.word(fields, "command") {
        Some(line) if args.is_empty() && line.contains(' ') && !reader.has_file(&folder::join(&home.folder, &line)) => {
            let mut words = split(&line);
            (Some(words.remove(0)), words)
        }
        command => (command, args),
    }
}

fn env_file(reader: &mut Reader, home: &Home, fields: &Fields) -> BTreeMap<String, String> {
    let Some((path, node)) = reader.word(fields, "envFile").zip(fields.get("envFile")) else { return BTreeMap::new() };
    let file = folder::join(&home.folder, path.trim_start_matches("${workspaceFolder}/"));
    let Some(text) = reader.text(&file) else {
        reader.degraded(&node.place, format!("`{file}` does not exist, so the server starts without its variables"));
        return BTreeMap::new();
    };
    let variable = |line: &str| {
        let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
        let value = match value.trim() {
            quoted if quoted.starts_with(['"', '\'']) => arguments::words(quoted).first().copied()?,
            bare => bare.split(" #").next()?.trim(),
        };
        (!name.starts_with('#')).then(|| (name.trim().to_owned(), value.to_owned()))
    };
    text.lines().filter_map(variable).collect()
}

pub(crate) fn load(reader: &mut Reader, homes: &[Home]) -> BTreeMap<String, ServerEntry> {
    let mut servers = BTreeMap::new();
    for home in homes {
        let mut files: Vec<_> = FILES.map(|file| folder::join(&home.folder, file)).into();
        files.retain(|file| reader.has_file(file));
        for unread in files.split_off(files.len().min(1)) {
            reader.ignored(&Place::file(&unread), format!("servers are read from {} alone", files[0]));
        }
        for document in home.documents(reader, "mcpServers", files) {
            for node in entries(reader, &document) {
                let name = home.plugin.as_ref().map_or(node.key.clone(), |it| format!("plugin_{it}_{}", node.key));
                if let Some(entry) = ServerEntry::read(reader, home, node) {
                    servers.entry(name).or_insert(entry);
                }
            }
        }
    }
    servers
}

/// Plugins leave the wrapper out.
fn entries<'n>(reader: &mut Reader, document: &'n Node) -> Vec<&'n Node> {
    let entries: Vec<_> = if WRAPPERS.iter().any(|wrapper| document.child(wrapper).is_some()) {
        let fields = reader.fields(document, &WRAPPERS, &["inputs", "description"]);
        WRAPPERS.iter().filter_map(|wrapper| fields.get(wrapper)).flat_map(|node| reader.entries(node)).collect()
    } else {
        reader.entries(document).iter().collect()
    };
    let is_remark = |node: &Node| node.key.starts_with(['$', '_', '/']) && !matches!(node.shape, Shape::Map(_));
    entries.into_iter().filter(|node| !is_remark(node)).collect()
}
