//! One open connection to a server, of either protocol era. It closes when its last user lets go of it.

use super::Failure;
use super::bearer::Bearer;
use super::endpoint::{Endpoint, Route};
use super::handler::Handler;
use super::process::{Exit, Process};
use crate::tasks::Tasks;
use futures::FutureExt;
use parking_lot::Mutex;
use rmcp::model::{ProtocolVersion, ServerCapabilities, SubscriptionFilter};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::{Peer, RoleClient, ServiceError};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

/// Long enough for `npx` or `uvx` to fetch a server.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(60);
/// Listing again doubles as the health check, and finds changes that the server did not announce.
pub const LIST_EVERY: Duration = Duration::from_secs(30);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub enum Era {
    /// Tries the stateless protocol first.
    Unknown,
    /// Goes straight to the `initialize` handshake.
    Legacy,
}

/// Whose calls a connection carries.
pub enum Users {
    All,
    /// With their token, if they have an account.
    One(Bearer),
}

impl Users {
    fn bearer(&self) -> Bearer {
        if let Self::One(bearer) = self { bearer.clone() } else { Bearer::default() }
    }
}

pub struct Connection {
    pub version: ProtocolVersion,
    endpoint: Arc<Endpoint>,
    pub(super) peer: Peer<RoleClient>,
    pub(super) handler: Arc<Handler>,
    bearer: Bearer,
    /// Only for an account's connection, which nobody supervises.
    listed_at: Mutex<Option<Instant>>,
    closed: CancellationToken,
}

impl Connection {
    /// Dropping the future ends the process that it started.
    pub async fn open(endpoint: &Arc<Endpoint>, era: Era, users: &Users, tasks: &Tasks) -> Result<Self, Failure> {
        let attempts = async {
            match (Self::open_once(endpoint, era, users, tasks).await, era) {
                // Some older servers exit or fail on a method that they do not know, such as the probe.
                (Err(failure), Era::Unknown) if failure.may_have_run() => {
                    Self::open_once(endpoint, Era::Legacy, users, tasks).await
                }
                (opened, _) => opened,
            }
        };
        let opened = timeout(CONNECT_TIMEOUT, attempts).await.map_err(|_| Failure::timed_out(CONNECT_TIMEOUT))?;
        opened.map_err(|failure| failure.map_text(|text| redact(endpoint, &users.bearer(), text)))
    }

    async fn open_once(endpoint: &Arc<Endpoint>, era: Era, users: &Users, tasks: &Tasks) -> Result<Self, Failure> {
        let closed = tasks.token();
        if closed.is_cancelled() {
            return Err(Failure::Unreachable("Caravan is stopping".to_owned()));
        }
        let handler = Arc::new(Handler::new(!matches!(users, Users::All)));
        let bearer = users.bearer();
        let lifecycle = match era {
            Era::Legacy => ClientLifecycleMode::Initialize,
            Era::Unknown => {
                ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::LATEST], legacy_version: None }
            }
        };
        let (service, process) = match &endpoint.route {
            Route::Http(address) => {
                (handler.serve_with_lifecycle(address.transport(bearer.clone()), lifecycle).await?, None)
            }
            Route::Stdio(program) => {
                let (process, pipes) = program.spawn(endpoint.clone())?;
                match handler.serve_with_lifecycle(pipes, lifecycle).await {
                    Ok(service) => (service, Some(process)),
                    Err(error) => return Err(explain(error.into(), process.end().await)),
                }
            }
        };
        let (peer, handler) = (service.peer().clone(), service.service().clone());
        let version = peer.peer_info().ok_or_else(Failure::unreadable)?.protocol_version.clone();
        tasks.spawn_with_cleanup(own(service, process, closed.clone()));
        Ok(Self { version, endpoint: endpoint.clone(), peer, handler, bearer, listed_at: Mutex::default(), closed })
    }

    /// Whether the server may remember one call in the next.
    pub fn may_keep_state(&self) -> bool {
        self.version.has_initialize()
    }

    pub fn transport_name(&self) -> &'static str {
        if self.endpoint.is_stdio() { "pipe" } else { "tcp" }
    }

    pub fn is_closed(&self) -> bool {
        self.closed.is_cancelled() || self.peer.is_transport_closed()
    }

    pub async fn closed(&self) {
        self.closed.cancelled().await;
    }

    /// Returns when the server says that one of its lists has changed.
    pub async fn lists_changed(&self) {
        self.handler.lists_changed.notified().await;
    }

    pub fn is_listing_due(&self) -> bool {
        self.lists_changed().now_or_never().is_some()
            || self.listed_at.lock().is_none_or(|at| at.elapsed() > LIST_EVERY)
    }

    pub fn note_listed(&self) {
        *self.listed_at.lock() = Some(Instant::now());
    }

    pub(super) fn capabilities(&self) -> ServerCapabilities {
        self.peer.peer_info().map(|info| info.capabilities.clone()).unwrap_or_default()
    }

    /// Asks a stateless server for the notices of change that an older one sends unasked. It never returns.
    pub async fn subscribe(&self) -> std::convert::Infallible {
        let (offered, mut filter) = (self.capabilities(), SubscriptionFilter::default());
        filter.tools_list_changed = offered.tools.and_then(|it| it.list_changed).filter(|announces| *announces);
        filter.prompts_list_changed = offered.prompts.and_then(|it| it.list_changed).filter(|announces| *announces);
        filter.resources_list_changed = offered.resources.and_then(|it| it.list_changed).filter(|announces| *announces);
        if !self.may_keep_state()
            && filter != SubscriptionFilter::default()
            && let Ok(mut notices) = self.peer.listen(filter).await
        {
            while let Ok(Some(_)) = notices.next().await {
                self.handler.lists_changed.notify_one();
            }
        }
        std::future::pending().await
    }

    pub(super) fn failure(&self, error: ServiceError) -> Failure {
        let failure = Failure::from(error).map_text(|text| redact(&self.endpoint, &self.bearer, text));
        // A pipe never mends, and a retry must not be handed this one.
        if self.endpoint.is_stdio() && failure.is_connection_fault() {
            self.closed.cancel();
        }
        failure
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.closed.cancel();
    }
}

fn redact(endpoint: &Endpoint, bearer: &Bearer, text: &str) -> String {
    endpoint.redact(&bearer.get().map_or_else(|| text.to_owned(), |token| text.replace(&token, "[hidden]")))
}

/// Holds the session and the process until either side is done with them.
async fn own(service: RunningService<RoleClient, Arc<Handler>>, process: Option<Process>, closed: CancellationToken) {
    let stop = service.cancellation_token();
    let mut ended = Box::pin(service.waiting());
    if closed.run_until_cancelled(&mut ended).await.is_none() {
        stop.cancel();
        let _ = timeout(CLOSE_TIMEOUT, &mut ended).await;
    }
    closed.cancel();
    if let Some(process) = process {
        process.end().await;
    }
}

/// A server that fails before any call has seen no conversation, so its last words may be quoted.
fn explain(failure: Failure, exit: Exit) -> Failure {
    failure.map_text(|text| match (exit.status.filter(|status| !status.success()), exit.last_words.as_str()) {
        (None, "") => text.to_owned(),
        (None, words) => format!("{text}: {words}"),
        (Some(status), "") => format!("it ended with {status}"),
        (Some(status), words) => format!("it ended with {status}: {words}"),
    })
}
