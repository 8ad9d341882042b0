//! Runs on MCP servers that do more than answer a call.

mod accounts;
mod reference;
mod vault;

use crate::harness::*;

/// Answers the run's latest input request.
async fn answer(caravan: &Client, run: &Stream, body: Value) {
    let call_id = text(&run.of("input_request").last().unwrap()["call_id"]);
    caravan.post(&format!("/v1/runs/{}/approvals/{call_id}", run.run_id()), body).await.ok();
}
