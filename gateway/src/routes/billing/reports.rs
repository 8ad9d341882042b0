//! `BillingService`: the ledger, usage and statements.

use super::csv::{self, Report};
use super::{Answer, whole};
use crate::extract::{Mesh, Path, Query};
use axum::response::{IntoResponse, Response};
use caravan_chassis::grpc::Peers;
use caravan_chassis::problem::Problem;
use caravan_proto::billing::{
    GetStatementRequest, GetStatementResponse, ListLedgerRequest, ListLedgerResponse, ListUsageRequest,
    ListUsageResponse, VerifyLedgerRequest, VerifyLedgerResponse,
};
use std::time::Duration;
use utoipa_axum::{router::OpenApiRouter, routes};

/// Verifying reads every entry.
const VERIFY_TIMEOUT: Duration = Duration::from_secs(60 * 60);
const TOKENS: &[&str] =
    &["/usage/input_tokens", "/usage/cache_read_tokens", "/usage/cache_write_tokens", "/usage/output_tokens"];

pub fn routes() -> OpenApiRouter<Peers> {
    OpenApiRouter::new()
        .routes(routes!(list_ledger))
        .routes(routes!(verify_ledger))
        .routes(routes!(list_usage))
        .routes(routes!(get_statement))
}

/// Answers a [`Report`] with one page as JSON, or with every page as CSV.
macro_rules! page_or_file {
    ($mesh:ident.$rpc:ident($report:ident), $name:literal, $columns:expr) => {{
        let Report { request, is_csv } = $report;
        if !is_csv {
            return Ok(whole($mesh.peers.billing().$rpc($mesh.request(request)).await)?.into_response());
        }
        let fetch = move |page_token| {
            let (mut billing, mut page) = ($mesh.peers.billing(), $mesh.request(request.clone()));
            (page.get_mut().page_token, page.get_mut().page_size) = (page_token, u32::MAX);
            async move { billing.$rpc(page).await }
        };
        csv::respond($name, $columns, fetch).await
    }};
}

/// List ledger entries, newest first
///
/// With `format=csv` or `Accept: text/csv`, the answer is every page as one file.
#[utoipa::path(get, path = "/v1/billing/ledger", tag = "billing", params(ListLedgerRequest),
    responses((status = 200, description = "A page of entries.",
        content((ListLedgerResponse = "application/json"), (String = "text/csv")))))]
async fn list_ledger(mesh: Mesh, report: Report<ListLedgerRequest>) -> Result<Response, Problem> {
    let columns = [
        &["/number", "/created_at", "/kind", "/user", "/debit_account", "/credit_account", "/amount_usd"][..],
        &["/credit_usd", "/provider_cost_usd", "/run_id", "/child_run_id", "/agent", "/provider", "/model", "/tool"],
        TOKENS,
        &["/cache_write_1h_tokens", "/rates/input_usd", "/rates/cache_write_usd", "/rates/cache_write_1h_usd"],
        &["/rates/cache_read_usd", "/rates/output_usd", "/estimated", "/metadata", "/idempotency_key", "/note"],
        &["/created_by"],
    ];
    page_or_file!(mesh.list_ledger(report), "ledger", columns.concat())
}

/// Rebuild every balance from the ledger, and compare
///
/// Takes an `admin`. It changes nothing, and runs may go on meanwhile.
#[utoipa::path(get, path = "/v1/billing/ledger/verify", tag = "billing", params(VerifyLedgerRequest),
    responses((status = 200, description = "A page of tenants, with any problems.", body = VerifyLedgerResponse)))]
async fn verify_ledger(mesh: Mesh, Query(request): Query<VerifyLedgerRequest>) -> Answer<VerifyLedgerResponse> {
    let mut request = mesh.request(request);
    request.set_timeout(VERIFY_TIMEOUT);
    whole(mesh.peers.billing().verify_ledger(request).await)
}

/// Sum usage by day, user, agent, model or tool
///
/// With `format=csv` or `Accept: text/csv`, the answer is every page as one file.
#[utoipa::path(get, path = "/v1/billing/usage", tag = "billing", params(ListUsageRequest),
    responses((status = 200, description = "A page of groups.",
        content((ListUsageResponse = "application/json"), (String = "text/csv")))))]
async fn list_usage(mesh: Mesh, report: Report<ListUsageRequest>) -> Result<Response, Problem> {
    let group_by = report.request.group_by.as_deref().unwrap_or("day");
    let mut groups = vec!["/day", "/user", "/agent", "/model", "/tool"];
    groups.retain(|column| group_by.contains(&column[1..]));
    let columns = [&groups[..], &["/calls"], TOKENS, &["/cost_usd", "/cache_savings_usd"]];
    page_or_file!(mesh.list_usage(report), "usage", columns.concat())
}

/// Read a month's statement
///
/// With `format=csv` or `Accept: text/csv`, the answer is every line as one file.
#[utoipa::path(get, path = "/v1/billing/statements/{month}", tag = "billing", params(GetStatementRequest),
    responses((status = 200, description = "The totals, and a page of lines.",
        content((GetStatementResponse = "application/json"), (String = "text/csv")))))]
async fn get_statement(
    mesh: Mesh,
    Path(month): Path<String>,
    mut report: Report<GetStatementRequest>,
) -> Result<Response, Problem> {
    report.request.month = month;
    let columns = [
        &["/user", "/kind", "/model", "/tool", "/entries"],
        TOKENS,
        &["/amount_usd", "/credit_usd", "/cache_savings_usd"],
    ];
    page_or_file!(mesh.get_statement(report), "statement", columns.concat())
}
