//! Storing new runs: each starts at once, queues behind its conversation's active run, or is refused.

use super::allowance::{Allowances, is_limited};
use super::entries::NewEntries;
use super::inbox;
use super::runs::{self, run_with, status_in, status_name, stored_run};
use super::transcript::title_of;
use crate::error::StoreError;
use crate::webhooks::Webhooks;
use caravan_chassis::db::{DbError, Rows, Sql, Transaction};
use caravan_proto::common::Caller;
use caravan_proto::conversations::{
    Entry, OnBusy, OpenRunRequest, OpenRunResponse, Progress, Run, RunStarted, RunStatus, StoredRun, entry,
};
use caravan_proto::timestamp;
use prost::Message;
use std::collections::{HashMap, HashSet};

const MAX_UNFINISHED_RUNS: usize = 100;
const UNLISTED: i64 = 2;

pub(super) struct Opening {
    request: OpenRunRequest,
    entry: Entry,
    caller: Caller,
    title: String,
    has_input: bool,
    parent_id: Option<String>,
    /// Only the agent and the metadata.
    labels: RunStarted,
}

impl From<OpenRunRequest> for Opening {
    fn from(mut request: OpenRunRequest) -> Self {
        let entry = request.opening.take().unwrap_or_default();
        let started = match &entry.kind {
            Some(entry::Kind::Started(started)) => started,
            _ => &RunStarted::default(),
        };
        Self {
            caller: started.caller.clone().unwrap_or_default(),
            title: title_of(
                started
                    .attachments
                    .first()
                    .filter(|_| started.input().is_empty())
                    .map_or(started.input(), |file| &file.name),
            ),
            parent_id: started.lineage.as_ref().map(|lineage| lineage.parent_run_id.clone()),
            has_input: started.input.is_some() || request.prevents,
            labels: RunStarted {
                agent: started.agent.clone(),
                metadata: started.metadata.clone(),
                ..Default::default()
            },
            request,
            entry,
        }
    }
}

impl Opening {
    fn is_limited(&self) -> bool {
        self.parent_id.is_none() && is_limited(&self.caller)
    }

    /// Whether a repeat must be looked for. Otherwise its rows simply collide, and the answer is the same.
    fn needs_lookup(&self) -> bool {
        !self.request.new_conversation || self.parent_id.is_some() || self.is_limited()
    }
}

/// A conversation as a new run finds it.
#[derive(Default)]
struct Thread {
    user: String,
    run_count: i64,
    next_position: i64,
    last_status: RunStatus,
    /// Oldest first, so the active run leads.
    unfinished: Vec<(String, RunStatus)>,
}

struct NewRun<'a> {
    opening: &'a Opening,
    ordinal: i64,
    /// `None` if it does not start now.
    position: Option<i64>,
}

pub(super) async fn apply(
    tx: &mut Transaction,
    openings: &[&Opening],
    entries: &mut NewEntries,
    webhooks: &Webhooks,
) -> Result<Vec<Result<OpenRunResponse, StoreError>>, DbError> {
    let limited = openings.iter().filter(|opening| opening.is_limited()).map(|opening| &opening.caller);
    let mut allowances = Allowances::lock(tx, limited.collect()).await?;
    let threads = lock_threads(tx, openings).await?;
    let mut earlier = earlier_runs(tx, openings).await?;
    let (mut answers, mut new_runs) = (Vec::new(), Vec::new());
    for opening in openings {
        if let Some((run, digest)) = earlier.remove(&opening.entry.run_id) {
            let is_repeat = digest.is_none_or(|digest| digest == opening.request.request_digest);
            let answer = OpenRunResponse { run: Some(run), interrupted: None };
            answers.push(if is_repeat { Ok(answer) } else { Err(StoreError::KeyReused) });
            continue;
        }
        let fresh = Thread { user: opening.caller.user.clone(), ..Thread::default() };
        let thread = if opening.request.new_conversation { Some(&fresh) } else { threads.get(&opening.entry.run_id) };
        let admitted = admit(opening, thread).and_then(|thread| {
            let is_running = matches!(thread.unfinished.first(), Some((_, RunStatus::Running)));
            if opening.is_limited() {
                allowances.spend(&opening.caller, !is_running)?;
            }
            Ok(thread)
        });
        answers.push(match admitted {
            Ok(thread) => {
                let interrupted = make_room(tx, opening, thread, webhooks).await?;
                let position =
                    (thread.unfinished.is_empty() && !opening.request.prevents).then_some(thread.next_position);
                let new_run = NewRun { opening, ordinal: thread.run_count + 1, position };
                let run = Some(new_run.stored());
                new_runs.push(new_run);
                Ok(OpenRunResponse { run, interrupted })
            }
            Err(refusal) => Err(refusal),
        });
    }
    // A request to start a sub-agent can race one to prevent it, and the loser must hear how it ended.
    let repeats = insert(tx, &new_runs, entries).await?;
    let mut winners = earlier_runs(tx, &repeats).await?;
    for (opening, answer) in openings.iter().zip(answers.iter_mut()) {
        if let (Some((run, _)), Ok(answer)) = (winners.remove(&opening.entry.run_id), answer) {
            answer.run = Some(run);
        }
    }
    allowances.write(tx).await?;
    Ok(answers)
}

fn admit<'a>(opening: &Opening, thread: Option<&'a Thread>) -> Result<&'a Thread, StoreError> {
    let thread =
        thread.filter(|thread| opening.caller.sees(&thread.user)).ok_or(StoreError::NotFound("conversation"))?;
    if thread.user != opening.caller.user {
        Err(StoreError::NotTheUser)
    } else if !opening.has_input && !matches!(thread.last_status, RunStatus::Stopped | RunStatus::Failed) {
        Err(StoreError::NothingToContinue)
    } else {
        match opening.request.on_busy() {
            OnBusy::Reject if !thread.unfinished.is_empty() => Err(StoreError::Busy),
            OnBusy::Interrupt => Ok(thread),
            _ if thread.unfinished.len() >= MAX_UNFINISHED_RUNS => Err(StoreError::QueueFull(MAX_UNFINISHED_RUNS)),
            _ => Ok(thread),
        }
    }
}

/// Marks the active run as followed, and cancels what the new message displaces. Returns a cancelled active run.
async fn make_room(
    tx: &mut Transaction,
    opening: &Opening,
    thread: &Thread,
    webhooks: &Webhooks,
) -> Result<Option<StoredRun>, DbError> {
    let Some(((active, status), queued)) = thread.unfinished.split_first() else { return Ok(None) };
    let tenant_id = &opening.caller.tenant_id;
    tx.execute(Sql::new("UPDATE runs SET is_followed = 1 WHERE tenant_id = ? AND id = ?").bind(tenant_id).bind(active))
        .await?;
    if opening.request.on_busy() == OnBusy::Interrupt {
        for (run_id, status) in queued {
            inbox::cancel(tx, tenant_id, run_id, *status, webhooks).await?;
        }
    } else if *status != RunStatus::Waiting {
        return Ok(None);
    }
    inbox::cancel(tx, tenant_id, active, *status, webhooks).await?;
    tx.fetch_first(runs::select(tenant_id, active)).await?.as_ref().map(stored_run).transpose()
}

/// The conversations that already exist, by the id of the run that joins each.
async fn lock_threads(tx: &mut Transaction, openings: &[&Opening]) -> Result<HashMap<String, Thread>, DbError> {
    let mut joining: Vec<_> = openings.iter().filter(|opening| !opening.request.new_conversation).collect();
    joining.sort_by_key(|opening| &opening.request.conversation_id);
    let batch = |text| {
        let rows = Rows::of(&joining)
            .text("run_id", |opening| &opening.entry.run_id)
            .text("tenant", |opening| &opening.caller.tenant_id)
            .text("conversation", |opening| &opening.request.conversation_id);
        Sql::new(text).bind_rows(rows.build())
    };
    let mut threads = HashMap::new();
    let conversations = batch(
        "SELECT run_id, user_name, run_count FROM ? CROSS JOIN conversations \
         WHERE tenant_id = tenant AND id = conversation {lock}",
    );
    for row in tx.fetch(conversations).await? {
        let thread = Thread { user: row.get("user_name")?, run_count: row.get("run_count")?, ..Thread::default() };
        threads.insert(row.get::<String>("run_id")?, thread);
    }
    // Queued runs are locked too: one of them may be starting at this moment.
    let unfinished = batch(
        "SELECT run_id, id, status FROM ? CROSS JOIN runs WHERE tenant_id = tenant AND conversation_id = conversation \
         AND status IN ('queued', 'running', 'waiting') ORDER BY conversation, ordinal {lock}",
    );
    for row in tx.fetch(unfinished).await? {
        if let Some(thread) = threads.get_mut(row.get::<&str>("run_id")?) {
            thread.unfinished.push((row.get("id")?, status_in(&row)?));
        }
    }
    let ends = batch(
        "SELECT run_id, \
         (SELECT max(position) + 1 FROM entries WHERE tenant_id = tenant AND conversation_id = conversation) AS next, \
         (SELECT status FROM runs WHERE tenant_id = tenant AND conversation_id = conversation \
          ORDER BY ordinal DESC LIMIT 1) AS status FROM ?",
    );
    for row in tx.fetch(ends).await? {
        if let Some(thread) = threads.get_mut(row.get::<&str>("run_id")?) {
            thread.next_position = row.get::<Option<i64>>("next")?.unwrap_or(0);
            thread.last_status = status_in(&row)?;
        }
    }
    Ok(threads)
}

type Earlier = HashMap<String, (StoredRun, Option<Vec<u8>>)>;

/// Runs already stored under an opening's id or idempotency key, with their request's digest.
async fn earlier_runs(tx: &mut Transaction, openings: &[&Opening]) -> Result<Earlier, DbError> {
    let by_id: Vec<_> = openings.iter().filter(|opening| opening.needs_lookup()).collect();
    let by_key: Vec<_> = openings.iter().filter(|opening| !opening.request.idempotency_key.is_empty()).collect();
    let mut earlier = HashMap::new();
    for (asking, condition) in
        [(by_id, "runs.id = run_id"), (by_key, "idempotency_key = wanted_key AND user_name = wanted_user")]
    {
        let rows = Rows::of(&asking)
            .text("run_id", |opening| &opening.entry.run_id)
            .text("tenant", |opening| &opening.caller.tenant_id)
            .text("wanted_user", |opening| &opening.caller.user)
            .text("wanted_key", |opening| &opening.request.idempotency_key);
        let sql = Sql::new("SELECT run_id, request_digest,")
            .push(runs::COLUMNS)
            .push("FROM ? CROSS JOIN runs WHERE tenant_id = tenant AND")
            .push(condition);
        for row in tx.fetch(sql.bind_rows(rows.build())).await? {
            earlier.insert(row.get("run_id")?, (stored_run(&row)?, row.get("request_digest")?));
        }
    }
    Ok(earlier)
}

/// Returns the openings whose runs were there already.
async fn insert<'a>(
    tx: &mut Transaction,
    new_runs: &[NewRun<'a>],
    entries: &mut NewEntries,
) -> Result<Vec<&'a Opening>, DbError> {
    let has_key = |run: &NewRun| !run.opening.request.idempotency_key.is_empty();
    let rows = Rows::of(new_runs)
        .text("tenant_id", |run| &run.opening.caller.tenant_id)
        .text("id", |run| &run.opening.entry.run_id)
        .text("conversation_id", |run| &run.opening.request.conversation_id)
        .int("ordinal", |run| run.ordinal)
        .text("user_name", |run| &run.opening.caller.user)
        .text("agent", |run| &run.opening.labels.agent)
        .bytes("metadata", |run| run.opening.labels.encode_to_vec())
        .optional_text("status", |run| status_name(run.status()))
        .bytes("opening", |run| (run.status() == RunStatus::Queued).then(|| run.opening.entry.encode_to_vec()))
        .int("first_position", |run| run.position)
        .optional_text("owner", NewRun::owner)
        .optional_text("idempotency_key", |run| has_key(run).then_some(&run.opening.request.idempotency_key))
        .bytes("request_digest", |run| has_key(run).then(|| run.opening.request.request_digest.clone()))
        .optional_text("parent_id", |run| run.opening.parent_id.as_deref())
        .int("is_limited", |run| i64::from(run.opening.is_limited()))
        .int("created_at", |run| run.opening.entry.at_ms);
    let sql = Sql::new(
        "INSERT INTO runs (tenant_id, id, conversation_id, ordinal, user_name, agent, metadata, status, opening, \
         first_position, owner, idempotency_key, request_digest, parent_id, is_limited, created_at, \
         next_position, epoch, claimed_at) \
         SELECT batch.*, first_position + 1, 1, {now} FROM ? WHERE true \
         ON CONFLICT (tenant_id, id) DO NOTHING RETURNING id",
    );
    let inserted = tx.fetch(sql.bind_rows(rows.build())).await?;
    let mut inserted = inserted.iter().map(|row| row.get("id")).collect::<Result<HashSet<&str>, _>>()?;
    let (mut new_runs, repeats): (Vec<_>, Vec<_>) =
        new_runs.iter().partition(|run| inserted.remove(run.opening.entry.run_id.as_str()));

    for NewRun { opening, position, .. } in &new_runs {
        if let Some(position) = position {
            entries.push(&opening.caller.tenant_id, &opening.request.conversation_id, *position, &opening.entry);
        }
    }
    new_runs.retain(|run| run.opening.parent_id.is_none());
    let rows = Rows::of(&new_runs)
        .text("tenant_id", |run| &run.opening.caller.tenant_id)
        .text("id", |run| &run.opening.request.conversation_id)
        .text("user_name", |run| &run.opening.caller.user)
        .text("title", |run| &run.opening.title)
        .text("agent", |run| &run.opening.labels.agent)
        .int("run_count", |run| run.ordinal)
        .int("at", |run| run.opening.entry.at_ms)
        .int("again_at", |run| run.opening.entry.at_ms)
        .int("is_indexed", |run| if run.opening.request.unlisted { UNLISTED } else { 0 });
    let sql = Sql::new(
        "INSERT INTO conversations SELECT batch.* FROM ? WHERE true ON CONFLICT (tenant_id, id) \
         DO UPDATE SET agent = excluded.agent, run_count = excluded.run_count, updated_at = excluded.updated_at, \
         is_indexed = excluded.is_indexed, title = coalesce(nullif(conversations.title, ''), excluded.title)",
    );
    tx.execute(sql.bind_rows(rows.build())).await?;
    Ok(repeats.iter().map(|run| run.opening).collect())
}

impl NewRun<'_> {
    fn status(&self) -> RunStatus {
        match self.position {
            Some(_) => RunStatus::Running,
            None if self.opening.request.prevents => RunStatus::Cancelled,
            None => RunStatus::Queued,
        }
    }

    fn owner(&self) -> Option<&str> {
        self.position.map(|_| self.opening.request.owner.as_str())
    }

    fn stored(&self) -> StoredRun {
        let Opening { request, entry, caller, labels, parent_id, .. } = self.opening;
        let run = Run {
            id: entry.run_id.clone(),
            conversation_id: request.conversation_id.clone(),
            agent: labels.agent.clone(),
            status: self.status().into(),
            user: caller.user.clone(),
            metadata: labels.metadata.clone(),
            parent_run_id: parent_id.clone(),
            created_at: Some(timestamp(entry.at_ms)),
            ..run_with(Progress::default())
        };
        let owner = self.owner().unwrap_or_default().to_owned();
        StoredRun {
            run: Some(run),
            first_position: self.position,
            next_position: self.position.map(|first| first + 1),
            owner,
            owner_url: String::new(),
        }
    }
}
