//! One open connection to a server, of either protocol era. It closes when its last user lets go of it.

use super::Failure;
use super::endpoint::{Endpoint, Route};
use super::process::{Exit, Process};
use crate::tasks::Tasks;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ClientCapabilities, ClientConfig, ClientRequest,
    ErrorCode, Implementation, ListToolsRequest, PaginatedRequestParams, ProtocolVersion, SubscriptionFilter,
};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, NotificationContext, RunningService};
use rmcp::{ClientHandler, Peer, RoleClient, ServiceError};
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Notify;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

/// Long enough for `npx` or `uvx` to fetch a server.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(60);
const LIST_TIMEOUT: Duration = Duration::from_secs(30);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_LIST_PAGES: usize = 1000;
const MAX_CALL_ROUNDS: usize = 10;

#[derive(Clone, Copy)]
pub enum Era {
    /// Tries the stateless protocol first.
    Unknown,
    /// Goes straight to the `initialize` handshake.
    Legacy,
}

pub struct Connection {
    pub version: ProtocolVersion,
    endpoint: Arc<Endpoint>,
    peer: Peer<RoleClient>,
    tools_changed: Arc<Notify>,
    closed: CancellationToken,
}

struct Handler {
    tools_changed: Arc<Notify>,
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        let mut config =
            ClientConfig::new(ClientCapabilities::default(), Implementation::new("caravan", env!("CARGO_PKG_VERSION")));
        config.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        config
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.tools_changed.notify_one();
    }
}

impl Connection {
    /// Dropping the future ends the process that it started.
    pub async fn open(endpoint: &Arc<Endpoint>, era: Era, tasks: &Tasks) -> Result<Self, Failure> {
        let attempts = async {
            match (Self::open_once(endpoint, era, tasks).await, era) {
                // Some older servers exit or fail on a method that they do not know, such as the probe.
                (Err(failure), Era::Unknown) if failure.may_have_run() => {
                    Self::open_once(endpoint, Era::Legacy, tasks).await
                }
                (opened, _) => opened,
            }
        };
        let opened = timeout(CONNECT_TIMEOUT, attempts).await.map_err(|_| Failure::timed_out(CONNECT_TIMEOUT))?;
        opened.map_err(|failure| failure.map_text(|text| endpoint.redact(text)))
    }

    async fn open_once(endpoint: &Arc<Endpoint>, era: Era, tasks: &Tasks) -> Result<Self, Failure> {
        let (tools_changed, closed) = (Arc::<Notify>::default(), tasks.token());
        if closed.is_cancelled() {
            return Err(Failure::Unreachable("Caravan is stopping".to_owned()));
        }
        let handler = Handler { tools_changed: tools_changed.clone() };
        let lifecycle = match era {
            Era::Legacy => ClientLifecycleMode::Initialize,
            Era::Unknown => {
                ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::LATEST], legacy_version: None }
            }
        };
        let (service, process) = match &endpoint.route {
            Route::Http(address) => (handler.serve_with_lifecycle(address.transport(), lifecycle).await?, None),
            Route::Stdio(program) => {
                let (process, pipes) = program.spawn(endpoint.clone())?;
                match handler.serve_with_lifecycle(pipes, lifecycle).await {
                    Ok(service) => (service, Some(process)),
                    Err(error) => return Err(explain(error.into(), process.end().await)),
                }
            }
        };
        let peer = service.peer().clone();
        let version = peer.peer_info().ok_or_else(Failure::unreadable)?.protocol_version.clone();
        tasks.spawn_with_cleanup(own(service, process, closed.clone()));
        Ok(Self { version, endpoint: endpoint.clone(), peer, tools_changed, closed })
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

    /// Returns when the server says that its tools have changed.
    pub async fn tools_changed(&self) {
        self.tools_changed.notified().await;
    }

    /// Asks a stateless server for the notices of change that an older one sends unasked. It never returns.
    pub async fn subscribe(&self) -> std::convert::Infallible {
        let announces = |info: Arc<rmcp::model::ServerPeerInfo>| {
            info.capabilities.tools.as_ref().is_some_and(|tools| tools.list_changed == Some(true))
        };
        if !self.may_keep_state()
            && self.peer.peer_info().is_some_and(announces)
            && let Ok(mut notices) = self.peer.listen(SubscriptionFilter::builder().tools_list_changed().build()).await
        {
            while let Ok(Some(_)) = notices.next().await {
                self.tools_changed.notify_one();
            }
        }
        std::future::pending().await
    }

    /// The definitions as plain JSON, because rmcp's types would refuse the whole list for one odd tool.
    pub async fn list_tools(&self) -> Result<Vec<Value>, Failure> {
        let pages = async {
            let (mut tools, mut cursor) = (Vec::new(), None);
            for _ in 0..MAX_LIST_PAGES {
                let request = ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
                let mut page = match self.peer.send_request(ClientRequest::ListToolsRequest(request)).await {
                    Ok(page) => serde_json::to_value(page).map_err(|_| Failure::unreadable())?,
                    Err(ServiceError::McpError(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => {
                        return Ok(tools);
                    }
                    Err(error) => return Err(self.failure(error)),
                };
                tools.append(page.get_mut("tools").and_then(Value::as_array_mut).ok_or_else(Failure::unreadable)?);
                cursor = page["nextCursor"].as_str().map(str::to_owned);
                if cursor.is_none() {
                    return Ok(tools);
                }
            }
            Err(Failure::Unanswered("its list of tools has no end".to_owned()))
        };
        timeout(LIST_TIMEOUT, pages).await.map_err(|_| Failure::timed_out(LIST_TIMEOUT))?
    }

    /// Dropping the future cancels the request.
    pub async fn call(&self, mut params: CallToolRequestParams) -> Result<CallToolResult, Failure> {
        for round in 0..MAX_CALL_ROUNDS {
            match self.peer.call_tool_once(params.clone()).await.map_err(|error| self.failure(error)) {
                Ok(CallToolResponse::Complete(result)) => return Ok(result),
                Ok(CallToolResponse::InputRequired(more)) => {
                    if more.input_requests.is_some_and(|requests| !requests.is_empty()) {
                        return Err(Failure::Refused("it asked for input that Caravan cannot give".to_owned()));
                    }
                    params.request_state = more.request_state;
                }
                Ok(_) => return Err(Failure::unreadable()),
                // An earlier round did reach the server.
                Err(Failure::Unreachable(text)) if round > 0 => return Err(Failure::Broken(text)),
                Err(failure) => return Err(failure),
            }
        }
        Err(Failure::Unanswered(format!("it did not finish within {MAX_CALL_ROUNDS} rounds")))
    }

    fn failure(&self, error: ServiceError) -> Failure {
        let failure = Failure::from(error).map_text(|text| self.endpoint.redact(text));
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

/// Holds the session and the process until either side is done with them.
async fn own(service: RunningService<RoleClient, Handler>, process: Option<Process>, closed: CancellationToken) {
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
