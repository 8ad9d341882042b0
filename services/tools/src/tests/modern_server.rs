//! A stateless server of revision 2026-07-28 on rmcp, over HTTP or as a child process.

use axum::Router;
use caravan_chassis::http_server;
use rmcp::model::{CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult};
use rmcp::model::{PaginatedRequestParams, ServerCapabilities, ServerConfig, SubscriptionFilter};
use rmcp::service::{RequestContext, SubscriptionContext};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};
use std::sync::Arc;
use tokio::sync::{Notify, SetOnce};

const SERVE_VARIABLE: &str = "SERVE_MCP";

/// Its tool `describe` tells what it sees, and `hang` waits to be cancelled.
#[derive(Clone, Default)]
pub struct ModernServer {
    pub hanging: Arc<Notify>,
    pub cancelled: Arc<Notify>,
    /// Setting it adds a tool, and announces that.
    pub grown: Arc<SetOnce<()>>,
}

struct NotifyOnDrop(Arc<Notify>);

impl Drop for NotifyOnDrop {
    fn drop(&mut self) {
        self.0.notify_one();
    }
}

impl ServerHandler for ModernServer {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build())
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        self.grown.wait().await;
        context.sink().notify_tool_list_changed().await.unwrap();
        Ok(())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let names = ["describe", "hang"].into_iter().chain(self.grown.get().map(|()| "new"));
        let tools = names.map(|name| serde_json::from_value(super::tool(name, &["readOnly"])).unwrap());
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if request.name == "hang" {
            let _ended = NotifyOnDrop(self.cancelled.clone());
            self.hanging.notify_one();
            context.ct.cancelled().await;
        }
        let seen = json!({
            "pid": std::process::id(),
            "folder": std::env::current_dir().unwrap(),
            "env": std::env::var(SERVE_VARIABLE).is_ok().then(|| std::env::vars().collect::<Value>()),
            "meta": context.meta,
        });
        Ok(CallToolResult::success(vec![ContentBlock::text(seen.to_string())]).into())
    }
}

impl ModernServer {
    /// Returns its URL.
    pub fn start(&self) -> String {
        let (server, sessions) = (self.clone(), Arc::new(LocalSessionManager::default()));
        let service =
            StreamableHttpService::new(move || Ok(server.clone()), sessions, StreamableHttpServerConfig::default());
        let listener = http_server::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        tokio::spawn(http_server::serve(listener, Router::new().route_service("/mcp", service)));
        url
    }
}

/// An entry for `.mcp.json`. The command `caravan` means the running binary, which here is the tests' own.
pub fn stdio_entry() -> Value {
    let args = ["--ignored", "--exact", "--quiet", "tests::modern_server::serve_on_stdio"];
    json!({"command": "caravan", "args": args, "env": {SERVE_VARIABLE: "1"}})
}

#[tokio::test]
#[ignore = "not a test: the child process that `stdio_entry` starts"]
async fn serve_on_stdio() {
    if std::env::var(SERVE_VARIABLE).is_ok() {
        ModernServer::default().serve(rmcp::transport::stdio()).await.unwrap().waiting().await.unwrap();
    }
}
