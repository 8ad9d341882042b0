//! `caravan admin`: the emergency brake, and lists of runs and calls.

use super::api::Api;
use super::connect;
use super::text::{excerpt, inert_json};
use crate::cli::{AdminArgs, AdminCommand, CallAction, ScopeArgs};
use anyhow::{Context, Result, ensure};
use caravan_proto::billing::{ListPausesResponse, PauseScope};
use caravan_proto::orchestrator::ListAgentsResponse;
use serde_json::{Value, json};
use std::io::{ErrorKind, Write, stderr, stdout};
use std::time::Duration;

const CELL_CHARS: usize = 80;
/// The brake must work while the orchestrator, which alone knows of demo mode, is away.
const DEMO_CHECK_TIMEOUT: Duration = Duration::from_millis(500);

/// A column's heading, and where its value is in an item.
type Column = (&'static str, &'static str);

const PAUSES: &[Column] = &[
    ("TENANT", "/scope/tenant_id"),
    ("USER", "/scope/user"),
    ("TOOL", "/scope/tool"),
    ("EVERYTHING", "/scope/everything"),
    ("SINCE", "/created_at"),
    ("BY", "/paused_by"),
    ("REASON", "/reason"),
];
const RUNS: &[Column] = &[
    ("RUN", "/id"),
    ("CREATED", "/created_at"),
    ("USER", "/user"),
    ("AGENT", "/agent"),
    ("STATUS", "/status"),
    ("REASON", "/reason"),
    ("USD", "/cost_usd"),
    ("CONVERSATION", "/conversation_id"),
];
const CALLS: &[Column] = &[
    ("RUN", "/run_id"),
    ("CALL", "/call_id"),
    ("CREATED", "/created_at"),
    ("USER", "/user"),
    ("TOOL", "/tool"),
    ("DECISION", "/decision"),
    ("BY", "/decider"),
    ("STATUS", "/status"),
    ("RESOLVED BY", "/resolved_by"),
    ("INPUT", "/input"),
];

pub async fn admin(args: AdminArgs) -> Result<()> {
    let api = connect::find(&args.target, None)?
        .context("no `caravan up` is running here: start one, or give `--url` and CARAVAN_API_KEY")?;
    let (columns, items) = execute(&api, args.command).await?;
    let agents = tokio::time::timeout(DEMO_CHECK_TIMEOUT, api.get::<ListAgentsResponse>(&["agents"])).await;
    if matches!(agents, Ok(Ok(agents)) if agents.demo) {
        writeln!(stderr(), "Demo: this is simulated data.")?;
    }
    let shown =
        if args.json { inert_json(&format!("{:#}\n", json!({"items": items}))) } else { table(columns, &items) };
    match stdout().write_all(shown.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

/// A change is answered with what it leaves: the pauses in force, or the call.
async fn execute(api: &Api, command: AdminCommand) -> Result<(&'static [Column], Vec<Value>)> {
    let pauses = async || Ok(api.get::<ListPausesResponse>(&["admin", "pauses"]).await?.items);
    let pause_table = |pauses: Result<Vec<_>>| Ok((PAUSES, pauses?.iter().map(|pause| json!(pause)).collect()));
    match command {
        AdminCommand::Pause { scope, reason } => {
            api.post(&["admin", "pause"], &json!({"scope": PauseScope::from(scope), "reason": reason})).await?;
            pause_table(pauses().await)
        }
        AdminCommand::Resume(scope) => {
            let scope = PauseScope::from(scope);
            // A mistyped scope must not pass for a lifted pause.
            let is_paused = pauses().await?.iter().any(|pause| pause.scope.as_ref() == Some(&scope));
            ensure!(is_paused, "no pause has exactly that scope: `caravan admin pauses` lists them");
            api.post(&["admin", "resume"], &json!({"scope": scope})).await?;
            pause_table(pauses().await)
        }
        AdminCommand::Pauses => pause_table(pauses().await),
        AdminCommand::Runs(only) => {
            let filters = [
                ("status", only.status.as_deref()),
                ("user", only.user.as_deref()),
                ("conversation_id", only.conversation.as_deref()),
                ("older_than", only.older_than.as_deref()),
            ];
            Ok((RUNS, api.list(&["runs"], &filters, only.limit as usize).await?))
        }
        AdminCommand::Calls { action: None, filters: only } => {
            let filters = [
                ("status", only.status.as_deref()),
                ("user", only.user.as_deref()),
                ("tool", only.tool.as_deref()),
                ("run_id", only.run.as_deref()),
            ];
            Ok((CALLS, api.list(&["calls"], &filters, only.limit as usize).await?))
        }
        AdminCommand::Calls { action: Some(CallAction::Resolve { run_id, call_id, outcome, note }), .. } => {
            let path = ["runs", &run_id, "calls", &call_id, "resolve"];
            Ok((CALLS, vec![api.post(&path, &json!({"status": outcome, "note": note})).await?]))
        }
    }
}

impl From<ScopeArgs> for PauseScope {
    fn from(ScopeArgs { tool, tenant, user, everything }: ScopeArgs) -> Self {
        Self { tenant_id: tenant, user, tool, everything }
    }
}

fn table(columns: &[Column], items: &[Value]) -> String {
    let headings = columns.iter().map(|(heading, _)| heading.to_string()).collect();
    let cells = items.iter().map(|item| columns.iter().map(|(_, place)| cell(place, item)).collect());
    let rows: Vec<Vec<String>> = [headings].into_iter().chain(cells).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..columns.len()).map(width).collect();
    let line = |row: &Vec<String>| {
        let padded: String = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        format!("{}\n", padded.trim_end())
    };
    rows.iter().map(line).collect()
}

fn cell(place: &str, item: &Value) -> String {
    match item.pointer(place).unwrap_or(&Value::Null) {
        Value::Null | Value::Bool(false) => "-".to_owned(),
        Value::Bool(true) => "yes".to_owned(),
        Value::String(text) if text.is_empty() => "-".to_owned(),
        Value::String(text) => match text.parse::<jiff::Timestamp>() {
            Ok(time) if place.ends_with("_at") => format!("{time:.0}"),
            _ => excerpt(text, CELL_CHARS),
        },
        other => excerpt(&other.to_string(), CELL_CHARS),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_lines_up_and_keeps_each_item_to_one_safe_line() {
        let columns = [("USER", "/user"), ("AT", "/created_at"), ("NOTE", "/note")];
        let items = [
            json!({"user": "Zoë Smith", "created_at": "2026-05-10T08:00:00.123Z", "note": "a\n\u{1b}[2J"}),
            json!({"user": "al"}),
        ];
        assert_eq!(
            table(&columns, &items).lines().collect::<Vec<_>>(),
            [
                "USER       AT                    NOTE",
                "Zoë Smith  2026-05-10T08:00:00Z  a �[2J",
                "al         -                     -",
            ]
        );
    }
}
