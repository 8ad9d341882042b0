//! Doors for clients that speak another protocol. Each translates onto the same runs, and keeps nothing between
//! requests, so any replica serves any of them.

mod ag_ui;
mod chat;
mod follow;
mod mcp;
mod openai;
mod question;
pub mod reference;

use crate::extract::Mesh;
use crate::routes::Routes;
use caravan_proto::common::Caller;
use caravan_proto::conversations::Run;
use caravan_proto::orchestrator::{Agent, GetRunRequest, ListAgentsRequest, ListRunsRequest};
use std::collections::BTreeMap;
use tonic::Status;

/// A door's layer goes around `guard`, to put that one's refusals in the protocol's own form.
pub fn routes(guard: &dyn Fn(Routes) -> Routes) -> Routes {
    openai::routes(guard).merge(guard(ag_ui::routes())).merge(mcp::routes(guard))
}

async fn agents(mesh: &Mesh) -> Result<Vec<Agent>, Status> {
    Ok(mesh.peers.runs().list_agents(mesh.request(ListAgentsRequest {})).await?.into_inner().items)
}

async fn get_run(mesh: &Mesh, run_id: &str) -> Result<Run, Status> {
    let request = mesh.request(GetRunRequest { run_id: run_id.to_owned() });
    Ok(mesh.peers.runs().get_run(request).await?.into_inner().run.unwrap_or_default())
}

/// Those on the first page of the caller's own runs that have this metadata, newest first.
async fn recent_runs(mesh: &Mesh, caller: &Caller, key: &str, value: &str) -> Result<Vec<Run>, Status> {
    let request = mesh.request(ListRunsRequest { user: Some(caller.user.clone()), ..Default::default() });
    let mut runs = mesh.peers.runs().list_runs(request).await?.into_inner().items;
    runs.retain(|run| is_labelled(run, key, value));
    Ok(runs)
}

fn labels<const N: usize>(pairs: [(&str, &str); N]) -> BTreeMap<String, String> {
    let given = pairs.into_iter().filter(|(_, value)| !value.is_empty());
    given.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

fn is_labelled(run: &Run, key: &str, value: &str) -> bool {
    run.metadata.get(key).is_some_and(|label| label == value)
}
