//! How one server is reached: the command or the address, and the secrets that must not be repeated.

use super::Failure;
use super::bearer::{Bearer, Client};
use super::process::Process;
use caravan_chassis::{http_client, ids, prefix};
use caravan_project::{Environment, ServerEntry, Transport};
use http::{HeaderName, HeaderValue};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use tokio::process::{ChildStdin, ChildStdout, Command};

/// All that a child process inherits.
const INHERITED: [&str; 10] =
    ["HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SSL_CERT_DIR", "SSL_CERT_FILE", "TMPDIR", "TZ", "USER"];
/// rmcp's default of 16 would queue every user of a shared server behind a few slow calls.
const MAX_CONCURRENT_REQUESTS: usize = 4096;
/// Shorter values, such as `1` or `true`, are settings, and hiding them would garble the text.
const MIN_SECRET_BYTES: usize = 8;
const MAX_QUOTE_BYTES: usize = 2000;

/// What the endpoints of one project share.
pub struct Dialer {
    environment: Environment,
    root: Option<PathBuf>,
    /// Loading the trusted roots is slow, so a project with no HTTP server skips it.
    client: OnceLock<Option<reqwest::Client>>,
}

pub struct Endpoint {
    pub server: String,
    /// Tells this server from another that once had its name.
    pub fingerprint: String,
    pub route: Route,
    secrets: Vec<String>,
}

pub enum Route {
    Stdio(Program),
    Http(Box<Address>),
}

pub struct Program {
    path: PathBuf,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    folder: Option<PathBuf>,
}

pub struct Address {
    client: reqwest::Client,
    config: StreamableHttpClientTransportConfig,
}

impl Dialer {
    pub fn new(environment: Environment, root: Option<PathBuf>) -> Self {
        let root = root.map(|root| std::path::absolute(&root).unwrap_or(root));
        Self { environment, root, client: OnceLock::new() }
    }

    pub fn environment(&self) -> &Environment {
        &self.environment
    }

    pub(super) fn endpoint(&self, server: &str, entry: &ServerEntry) -> Result<Endpoint, String> {
        self.reach(server, entry.resolve(&self.environment).map_err(|error| error.to_string())?)
    }

    /// Hooks are reached in the same two ways as servers.
    pub fn reach(&self, server: &str, transport: Transport) -> Result<Endpoint, String> {
        let (place, settings) = match &transport {
            Transport::Stdio { command, args, env, .. } => (format!("{command} {}", args.join(" ")), env),
            Transport::Http { url, headers } => (url.clone(), headers),
        };
        let secrets = self.secrets(&place, settings);
        let route = match transport {
            Transport::Stdio { command, args, env, cwd } => Route::Stdio(self.program(&command, args, env, cwd)?),
            Transport::Http { url, headers } => Route::Http(Box::new(self.address(url, &headers)?)),
        };
        Ok(Endpoint { server: server.to_owned(), fingerprint: ids::content_hash(place), route, secrets })
    }

    fn program(
        &self,
        command: &str,
        args: Vec<String>,
        named: BTreeMap<String, String>,
        cwd: Option<String>,
    ) -> Result<Program, String> {
        let path = match (command, &self.root) {
            ("caravan", _) => std::env::current_exe().map_err(|error| format!("cannot find this binary: {error}"))?,
            (_, Some(root)) if command.contains('/') => root.join(command),
            _ => command.into(),
        };
        // Our own servers add their spans to the run's trace, under their own names.
        let is_tracing = |name: &str| command == "caravan" && name.starts_with("OTEL_") && name != "OTEL_SERVICE_NAME";
        let inherited = self.environment.iter().filter(|(name, _)| INHERITED.contains(name) || is_tracing(name));
        let env = inherited.map(|(name, value)| (name.to_owned(), value.to_owned())).chain(named).collect();
        let folder = cwd.map(|cwd| self.root.clone().unwrap_or_default().join(cwd)).or_else(|| self.root.clone());
        Ok(Program { path, args, env, folder })
    }

    fn address(&self, url: String, headers: &BTreeMap<String, String>) -> Result<Address, String> {
        if !reqwest::Url::parse(&url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
            return Err("its `url` is not an http:// or https:// address".to_owned());
        }
        let mut config = StreamableHttpClientTransportConfig::with_uri(url);
        config.max_concurrent_requests = MAX_CONCURRENT_REQUESTS;
        for (name, value) in headers {
            let (Ok(name), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value.trim())) else {
                return Err(format!("its header `{name}` has a character that HTTP does not allow"));
            };
            value.set_sensitive(true);
            config.custom_headers.insert(name, value);
        }
        let client = self.client.get_or_init(|| http_client::builder().build().ok());
        Ok(Address { client: client.clone().ok_or("TLS could not be set up")?, config })
    }

    /// Any variable or header that the entry sets may be a secret, and so may whatever was expanded into the entry.
    fn secrets(&self, place: &str, settings: &BTreeMap<String, String>) -> Vec<String> {
        let set = settings.values().flat_map(|value| [value.as_str(), value.rsplit(' ').next().unwrap_or_default()]);
        let in_query = place.split(['?', '&']).skip(1).filter_map(|pair| Some(pair.split_once('=')?.1));
        let is_used = |value: &str| place.contains(value) || settings.values().any(|text| text.contains(value));
        let expanded = self.environment.iter().filter(|(name, value)| !INHERITED.contains(name) && is_used(value));
        let all = set.chain(in_query).chain(expanded.map(|(_, value)| value));
        let mut secrets: Vec<_> = all.filter(|text| text.len() >= MIN_SECRET_BYTES).map(str::to_owned).collect();
        // The longest first, as one may hold another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets
    }
}

impl Endpoint {
    /// Makes a server's own words safe to log or to show.
    pub fn redact(&self, text: &str) -> String {
        let text = self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[hidden]"));
        prefix(&text, MAX_QUOTE_BYTES).to_owned()
    }

    /// The address, unless the entry brings a credential that a user's token would displace.
    pub fn url_for_accounts(&self) -> Option<reqwest::Url> {
        let Route::Http(address) = &self.route else { return None };
        let url = reqwest::Url::parse(&address.config.uri).ok().filter(|url| url.username().is_empty());
        url.filter(|_| !address.config.custom_headers.contains_key(&http::header::AUTHORIZATION))
    }

    pub fn is_stdio(&self) -> bool {
        matches!(self.route, Route::Stdio(_))
    }
}

impl Program {
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.args(&self.args).env_clear().envs(&self.env);
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        command
    }

    pub fn spawn(&self, endpoint: Arc<Endpoint>) -> Result<(Process, (ChildStdout, ChildStdin)), Failure> {
        let log = move |line: &str| {
            let line = endpoint.redact(line);
            // Servers log what they are asked, and that is conversation content.
            tracing::debug!(server = endpoint.server, line, "an MCP server wrote to its standard error");
            line
        };
        Process::spawn(self.command(), log)
            .map_err(|error| Failure::Unreachable(format!("`{}` could not be started: {error}", self.path.display())))
    }
}

impl Address {
    /// A plain request, outside MCP.
    pub fn post(&self) -> reqwest::RequestBuilder {
        self.client.post(&*self.config.uri).headers(self.config.custom_headers.clone().into_iter().collect())
    }

    pub fn transport(&self, bearer: Bearer) -> StreamableHttpClientTransport<Client> {
        StreamableHttpClientTransport::with_client(Client { http: self.client.clone(), bearer }, self.config.clone())
    }
}
