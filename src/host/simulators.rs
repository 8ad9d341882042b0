//! `caravan simulate`: demo mode's simulators on one port, shared by roles that run apart.

use super::process;
use crate::cli::SimulateArgs;
use crate::signals::Signals;
use anyhow::{Context, Result};
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::header::{HOST, TRANSFER_ENCODING};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router};
use caravan_chassis::grpc::MAX_MESSAGE_BYTES;
use caravan_chassis::{http_client, http_server, telemetry};
use caravan_sim::Demo;
use reqwest::Url;
use std::time::Duration;

/// In a variable's value, stands for the address at which the caller reached the simulators.
const HERE: &str = "{simulators}";
const RETRY_EVERY: Duration = Duration::from_secs(1);

pub async fn simulate(args: SimulateArgs) -> Result<()> {
    let mut signals = Signals::catch()?;
    let _telemetry = telemetry::init("caravan-simulators", Box::new(std::io::stderr()))?;
    let (demo, client) = (Demo::start().await?, http_client::builder().no_proxy().build()?);
    let (mut routes, mut variables) = (Router::new(), demo.env());
    for (name, value) in variables.iter_mut().filter(|(_, value)| value.starts_with("http://")) {
        let simulator = Url::parse(value)?.origin().ascii_serialization();
        *value = value.replacen(&simulator, &format!("{HERE}/{name}"), 1);
        let relay = Router::new().fallback(relay).with_state((client.clone(), simulator));
        routes = routes.nest_service(&format!("/{name}"), relay);
    }
    let routes = routes.route("/", get(Json(variables))).layer(DefaultBodyLimit::max(MAX_MESSAGE_BYTES));
    let listener = process::bind(args.listen)?;
    tracing::info!(address = %listener.local_addr()?, "listening");
    signals.unless_stopped(http_server::serve(listener, routes)).await;
    Ok(())
}

async fn relay(
    State((client, simulator)): State<(reqwest::Client, String)>,
    method: Method,
    uri: Uri,
    mut headers: HeaderMap,
    body: Bytes,
) -> Result<Response, StatusCode> {
    headers.remove(HOST);
    let url = format!("{simulator}{}", uri.path_and_query().map_or("", |path| path.as_str()));
    let answer = client.request(method, url).headers(headers).body(body).send().await;
    let mut response = axum::http::Response::from(answer.map_err(|_| StatusCode::BAD_GATEWAY)?);
    response.headers_mut().remove(TRANSFER_ENCODING);
    Ok(response.map(Body::new))
}

/// The variables that point a role at the simulators. It waits for them to start.
pub async fn variables(simulators: &Url) -> Result<Vec<(String, String)>> {
    let client = http_client::builder().build()?;
    let answer = loop {
        match client.get(simulators.clone()).send().await {
            Ok(answer) => break answer,
            Err(error) => tracing::warn!(%error, "waiting for the simulators"),
        }
        tokio::time::sleep(RETRY_EVERY).await;
    };
    let variables: Vec<(String, String)> = answer.json().await.context("`--simulators` is no `caravan simulate`")?;
    let here = simulators.as_str().trim_end_matches('/');
    Ok(variables.into_iter().map(|(name, value)| (name, value.replace(HERE, here))).collect())
}
