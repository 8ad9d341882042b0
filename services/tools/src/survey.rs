//! Connects to each server once, with no database, to say what a project would serve.

use crate::catalog::Listing;
use crate::mcp::{Dialer, Kind, Upstream};
use crate::policy::{self, Ruling};
use crate::tasks::Tasks;
use caravan_project::{Environment, Project, ServerEntry};
use caravan_proto::tools::SetAsideTool;
use futures::future::join_all;
use parking_lot::Mutex;
use std::sync::Arc;

pub struct ServerSurvey {
    pub name: String,
    /// Why it cannot be used.
    pub error: Option<String>,
    pub tools: Vec<ToolSurvey>,
    pub set_aside: Vec<SetAsideTool>,
}

pub struct ToolSurvey {
    /// On its server.
    pub name: String,
    pub is_read_only: bool,
    pub is_destructive: bool,
    /// Leaving out rules on parameters.
    pub ruling: Ruling,
}

/// Every process that it starts has ended when it returns.
pub async fn survey(project: &Project, environment: Environment) -> Vec<ServerSurvey> {
    let (dialer, tasks) = (Dialer::new(environment, project.root.clone()), Tasks::default());
    let visits = project.servers.iter().map(|(name, entry)| visit(project, name, entry, &dialer, &tasks));
    let servers = join_all(visits).await;
    tasks.stop().await;
    servers
}

async fn visit(project: &Project, name: &str, entry: &ServerEntry, dialer: &Dialer, tasks: &Tasks) -> ServerSurvey {
    let (upstream, listed) = (Arc::new(Upstream::new(name, entry, dialer, tasks)), Mutex::new(Vec::new()));
    tokio::select! {
        () = upstream.supervise(|definitions| *listed.lock() = definitions) => {}
        () = upstream.settled() => {}
    }
    let listing = Listing::vet(project, &upstream, &listed.lock());
    let tools = listing.tools.iter().filter(|tool| tool.kind != Kind::Prompt && tool.exists_in(project));
    let tools = tools.map(|tool| ToolSurvey {
        name: tool.server_tool.clone(),
        is_read_only: tool.is_read_only,
        is_destructive: tool.is_destructive,
        ruling: policy::ruling(project, tool, None),
    });
    let (tools, error) = (tools.collect(), upstream.health().error);
    ServerSurvey { name: name.to_owned(), error, tools, set_aside: listing.set_aside }
}
