//! `caravan seed`: fills the demo with sample trips, by holding the conversations as its users would.

use super::api::{Api, PATIENCE, send};
use super::connect;
use crate::cli::{ChatArgs, DataArgs, TargetArgs};
use crate::signals::Signals;
use anyhow::{Context, Result, bail};
use caravan_chassis::grpc::USER_HEADER;
use caravan_proto::conversations::{Run, RunStatus};
use caravan_proto::name_of;
use reqwest::Method;
use serde_json::{Value, json};
use std::io::{Write, stdout};
use std::time::Duration;

const POLL: Duration = Duration::from_millis(50);
const KEY_LIFE: Duration = Duration::from_secs(60 * 60);

/// Each user with their messages. `admin` is whom the login link and the terminal act as.
const TRIPS: [(&str, &[&str]); 5] = [
    ("ann", &["Rome from Berlin, 3-7 June, two adults", "Compare other dates", "What is the hotel policy?"]),
    ("boris", &["Лиссабон из Москвы, 10–14 мая, двое взрослых", "Сделай дешевле", "Забронируй"]),
    ("admin", &["Две недели в Японии из Москвы с 3 апреля, семья из четырёх человек", "Добавь день в Наре"]),
    ("admin", &["Two weeks in Japan from Paris, from 3 April, family of four, budget 9000 EUR", "Make it cheaper"]),
    ("admin", &["Lisbon from London, 10-14 May, two adults", "Book it"]),
];

pub async fn seed(data: DataArgs) -> Result<()> {
    let mut signals = Signals::catch()?;
    let target = TargetArgs { url: None, demo: true, data };
    let args = ChatArgs { agent: None, conversation: None, json: false, project: Some("travel".into()), target };
    let (api, hosted) = connect::find_or_host(&args).await?;
    let outcome = signals.unless_stopped(load(&api)).await;
    if let Some(mesh) = hosted {
        mesh.stop(&mut signals).await;
    }
    outcome.context("stopped: run it again to load the rest")?
}

async fn load(admin: &Api) -> Result<()> {
    let expires_at = jiff::Timestamp::now() + KEY_LIFE;
    let key = json!({"tenant_id": "default", "user": "seed", "role": "service", "label": "caravan seed", "expires_at": expires_at});
    let key = admin.create(&["admin", "keys"], &key).await?;
    let backend = admin.with_key(key["key"].as_str().unwrap_or_default());
    for (trip, (user, messages)) in TRIPS.iter().enumerate() {
        let mut conversation_id = None;
        for (place, input) in messages.iter().enumerate() {
            let request = json!({"input": input, "conversation_id": conversation_id, "idempotency_key": format!("seed-{trip}-{place}")});
            conversation_id = Some(complete(&backend, user, request).await?.conversation_id);
        }
        writeln!(stdout(), "{user:6} {}", messages[0])?;
    }
    admin.delete(&["admin", "keys", key["id"].as_str().unwrap_or_default()]).await?;
    Ok(writeln!(stdout(), "The demo has {} sample trips. See them with `caravan up --demo`.", TRIPS.len())?)
}

/// Runs one message to its end, and approves what it asks for.
async fn complete(api: &Api, user: &str, request: Value) -> Result<Run> {
    let as_user = |method, path: &[&str]| api.request(method, path).header(USER_HEADER, user);
    let mut run: Run = send(as_user(Method::POST, &["runs"]).json(&request), PATIENCE).await?.json().await?;
    while !run.status().has_ended() {
        for approval in &run.pending_approvals {
            let decide = as_user(Method::POST, &["runs", &run.id, "approvals", &approval.call_id]);
            send(decide.json(&json!({"approve": true})), PATIENCE).await?;
        }
        tokio::time::sleep(POLL).await;
        run = send(as_user(Method::GET, &["runs", &run.id]), PATIENCE).await?.json().await?;
    }
    if run.status() != RunStatus::Completed {
        bail!("the sample run {} ended as {} {}", run.id, name_of(run.status()), run.reason());
    }
    Ok(run)
}
