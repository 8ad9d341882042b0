//! One server of the project, kept connected: its health, its list of tools, and a line to it for each call.

use super::Failure;
use super::connection::{CONNECT_TIMEOUT, Connection, Era, LIST_EVERY, Users};
use super::endpoint::{Dialer, Endpoint};
use super::lists::connect_tool;
use super::sessions::{Line, Sessions};
use super::throttle::Throttle;
use crate::oauth::{Challenge, Resource};
use crate::tasks::Tasks;
use caravan_chassis::grpc::status::unavailable;
use caravan_chassis::retry::backoff;
use caravan_project::ServerEntry;
use caravan_proto::common::Caller;
use caravan_proto::tools::{Server, ServerState};
use serde_json::Value;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

/// Also the least time between two attempts or two listings, however many calls ask for one.
const FIRST_RETRY: Duration = Duration::from_millis(200);
const MAX_RETRY: Duration = Duration::from_secs(30);
/// How often a server that wants accounts is tried without one.
const LOCKED_RETRY: Duration = Duration::from_secs(5 * 60);
const MAX_IDLE: Duration = Duration::from_secs(10 * 60);
const READ_ONLY: &str = "CARAVAN_READ_ONLY";
const MAX_PROCESSES: usize = 32;
const MAX_HTTP_SESSIONS: usize = 1024;

pub struct Upstream {
    pub name: String,
    pub call_timeout: Duration,
    pub is_always_loaded: bool,
    /// Whether the process was told to serve only read-only tools.
    pub is_read_only: bool,
    pub throttle: Throttle,
    /// Set if its users could have accounts of their own.
    pub oauth: Option<Resource>,
    uses_accounts: AtomicBool,
    is_shared: bool,
    pub may_notify: bool,
    /// Or what is wrong with the entry.
    endpoint: Result<Arc<Endpoint>, String>,
    link: watch::Sender<Link>,
    /// Asks the supervisor to look at the server now.
    doubt: Notify,
    sessions: Sessions,
    tasks: Tasks,
}

#[derive(Clone)]
enum Link {
    Connecting,
    Ready(Arc<Connection>),
    /// It serves only users with an account.
    Locked(Challenge),
    Down(String),
}

/// A user's token.
pub struct Credential<'a> {
    /// Differs for each account that the user connects, so that none inherits another's session.
    pub account: i64,
    pub token: &'a str,
    pub version: &'a str,
}

pub enum NoLine {
    /// The reason is for the operator, who finds it in the log and the list of tools.
    Down,
    /// The user must connect an account.
    Challenged(Challenge),
    /// This is no news about the server, so the call should come again.
    Undecided(tonic::Status),
}

impl NoLine {
    pub fn stopping() -> Self {
        Self::Undecided(unavailable("this replica is stopping"))
    }
}

impl Upstream {
    pub fn new(name: &str, entry: &ServerEntry, dialer: &Dialer, tasks: &Tasks) -> Self {
        let settings = entry.resolve_oauth(dialer.environment()).map_err(|error| error.to_string());
        let endpoint = settings.clone().and_then(|_| dialer.endpoint(name, entry)).map(Arc::new);
        let url = endpoint.as_ref().ok().and_then(|endpoint| endpoint.url_for_accounts());
        let is_stdio = endpoint.as_ref().is_ok_and(|endpoint| endpoint.is_stdio());
        Self {
            name: name.to_owned(),
            call_timeout: entry.timeout,
            is_always_loaded: entry.always_load,
            is_read_only: dialer.environment().get(READ_ONLY).is_some_and(|value| !["0", "false"].contains(&value)),
            throttle: Throttle::new(entry.max_concurrent_calls),
            oauth: url.zip(settings.ok()).map(|(url, settings)| Resource { url, settings }),
            uses_accounts: AtomicBool::new(false),
            is_shared: entry.shared,
            may_notify: entry.notices,
            endpoint,
            link: watch::Sender::new(Link::Connecting),
            doubt: Notify::new(),
            sessions: Sessions::new(if is_stdio { MAX_PROCESSES } else { MAX_HTTP_SESSIONS }),
            tasks: tasks.clone(),
        }
    }

    /// `None` for an entry that cannot be used.
    pub fn fingerprint(&self) -> Option<&str> {
        self.endpoint.as_ref().ok().map(|endpoint| endpoint.fingerprint.as_str())
    }

    pub fn health(&self) -> Server {
        let (state, error, protocol_version) = match &*self.link.borrow() {
            Link::Connecting => (ServerState::Connecting, None, None),
            Link::Ready(_) if self.throttle.is_failing() => {
                (ServerState::Down, Some("it gave no answer to its last calls".to_owned()), None)
            }
            Link::Ready(connection) => (ServerState::Ready, None, Some(connection.version.to_string())),
            Link::Locked(_) => (ServerState::NeedsAccount, None, None),
            Link::Down(reason) => (ServerState::Down, Some(reason.clone()), None),
        };
        Server { name: self.name.clone(), state: state.into(), error, protocol_version }
    }

    /// Whether it is known to have asked anybody for an account.
    pub fn uses_accounts(&self) -> bool {
        self.uses_accounts.load(Relaxed)
    }

    pub fn note_accounts(&self) {
        self.uses_accounts.store(self.oauth.is_some(), Relaxed);
    }

    /// What it says to a request without a token, if it refuses all of them.
    pub fn challenge(&self) -> Option<Challenge> {
        if let Link::Locked(challenge) = &*self.link.borrow() { Some(challenge.clone()) } else { None }
    }

    /// Waits until the server is known to be up or down.
    pub async fn settled(&self) {
        let _ = self.link.subscribe().wait_for(|link| !matches!(link, Link::Connecting)).await;
    }

    /// Tells the supervisor that a call met a fault in its connection.
    pub fn doubt(&self) {
        self.doubt.notify_one();
    }

    pub async fn line_for(&self, caller: &Caller, credential: Option<Credential<'_>>) -> Result<Line, NoLine> {
        let endpoint = self.endpoint.as_ref().map_err(|_| NoLine::Down)?;
        if credential.is_none() {
            let main = self.main_connection().await.ok_or_else(|| self.no_line(self.challenge()))?;
            if self.is_shared || !main.may_keep_state() {
                return Ok(Line::shared(main));
            }
        }
        let seat = self.sessions.seat(caller, credential.as_ref().map(|it| it.account));
        let seat =
            seat.ok_or_else(|| NoLine::Undecided(unavailable("every session of the tool's server is in use")))?;
        credential.iter().for_each(|credential| seat.bearer.set(credential.token));
        let (era, user) =
            (if credential.is_some() { Era::Unknown } else { Era::Legacy }, Users::One(seat.bearer.clone()));
        // Boxed, as the handshake's future is large and few calls need it.
        match seat.line(|| Box::pin(Connection::open(endpoint, era, &user, &self.tasks))).await {
            Ok(mut line) => {
                line.token_version = credential.map(|it| it.version.to_owned());
                Ok(line)
            }
            Err(Failure::Challenged(challenge)) => Err(self.no_line(Some(challenge))),
            Err(failure) => {
                tracing::warn!(server = self.name, error = %failure, "could not open a user's MCP session");
                self.doubt();
                Err(self.no_line(None))
            }
        }
    }

    fn no_line(&self, challenge: Option<Challenge>) -> NoLine {
        if self.is_stopping() { NoLine::stopping() } else { challenge.map_or(NoLine::Down, NoLine::Challenged) }
    }

    fn is_stopping(&self) -> bool {
        self.tasks.token().is_cancelled()
    }

    /// A call to a server that is down cuts the backoff short, and waits for that one attempt.
    async fn main_connection(&self) -> Option<Arc<Connection>> {
        let mut links = self.link.subscribe();
        match &*links.borrow_and_update() {
            Link::Ready(connection) if !connection.is_closed() => return Some(connection.clone()),
            Link::Locked(_) => return None,
            _ => self.doubt(),
        }
        let attempt = async {
            loop {
                links.changed().await.ok()?;
                match &*links.borrow_and_update() {
                    Link::Ready(connection) => return Some(connection.clone()),
                    Link::Down(_) | Link::Locked(_) => return None,
                    Link::Connecting => self.doubt(),
                }
            }
        };
        let stopping = self.tasks.token();
        stopping.run_until_cancelled(timeout(CONNECT_TIMEOUT, attempt)).await?.ok()?
    }

    /// Keeps the server connected, and hands `on_list` each list of tools before a call can use the connection.
    pub async fn supervise(&self, on_list: impl Fn(Vec<Value>)) {
        let endpoint = match &self.endpoint {
            Ok(endpoint) => endpoint,
            Err(problem) => return self.report_down(problem.clone()),
        };
        let reap = async {
            loop {
                sleep(LIST_EVERY).await;
                self.sessions.reap(MAX_IDLE);
            }
        };
        let reconnect = async {
            let mut failures = 0;
            loop {
                match Box::pin(self.connect(endpoint, &on_list)).await {
                    Ok(connection) => {
                        let since = Instant::now();
                        self.link.send_replace(Link::Ready(connection.clone()));
                        tracing::info!(server = self.name, version = %connection.version, "connected to an MCP server");
                        let failure = tokio::select! {
                            failure = self.watch(&connection, &on_list) => failure,
                            never = connection.subscribe() => match never {},
                        };
                        if self.is_stopping() {
                            return;
                        }
                        tracing::warn!(server = self.name, error = %failure, "lost an MCP server");
                        // Calls in flight keep the old connection until they end.
                        self.link.send_replace(Link::Connecting);
                        // A server that dies soon after each start is backed off from too.
                        if since.elapsed() > MAX_RETRY {
                            failures = 0;
                        }
                    }
                    Err(Failure::Challenged(challenge)) => Box::pin(self.meet(challenge, &on_list)).await,
                    Err(failure) => self.report_down(failure.to_string()),
                }
                self.pause(backoff(FIRST_RETRY, MAX_RETRY, failures)).await;
                failures += 1;
            }
        };
        tokio::join!(reap, reconnect);
    }

    async fn connect(
        &self,
        endpoint: &Arc<Endpoint>,
        on_list: &impl Fn(Vec<Value>),
    ) -> Result<Arc<Connection>, Failure> {
        let connection = Connection::open(endpoint, Era::Unknown, &Users::All, &self.tasks).await?;
        on_list(connection.list().await?);
        Ok(Arc::new(connection))
    }

    /// A refusal is a call for users' accounts only if OAuth can answer it. Otherwise the entry's key is wrong.
    async fn meet(&self, challenge: Challenge, on_list: &impl Fn(Vec<Value>)) {
        let refusal = Failure::Challenged(challenge.clone());
        let Some(resource) = &self.oauth else { return self.report_down(refusal.to_string()) };
        if let Err(error) = resource.discover(&challenge).await {
            return self.report_down(format!("{refusal}, and {}", error.text()));
        }
        self.note_accounts();
        on_list(vec![connect_tool(&self.name)]);
        self.link.send_replace(Link::Locked(challenge));
        sleep(LOCKED_RETRY).await;
    }

    /// Follows the server's tools until the connection fails.
    async fn watch(&self, connection: &Connection, on_list: &impl Fn(Vec<Value>)) -> Failure {
        loop {
            let announced = async {
                connection.lists_changed().await;
                sleep(FIRST_RETRY).await;
            };
            tokio::select! {
                () = connection.closed() => return Failure::Broken("the connection closed".to_owned()),
                () = announced => {}
                () = self.pause(LIST_EVERY) => {}
            }
            match Box::pin(connection.list()).await {
                Ok(tools) => on_list(tools),
                Err(failure) => return failure,
            }
        }
    }

    async fn pause(&self, at_most: Duration) {
        sleep(FIRST_RETRY).await;
        let _ = timeout(at_most.saturating_sub(FIRST_RETRY), self.doubt.notified()).await;
    }

    fn report_down(&self, reason: String) {
        if !matches!(&*self.link.borrow(), Link::Down(known) if *known == reason) {
            tracing::warn!(server = self.name, error = reason, "an MCP server is down");
        }
        self.link.send_replace(Link::Down(reason));
    }
}
