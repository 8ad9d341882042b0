//! Checks a request for a run, stores the run, and starts driving it.

use crate::Replica;
use crate::driver::{self, Beginning};
use crate::history::is_blank;
use crate::stream::Live;
use caravan_chassis::grpc::status::{invalid, not_found, refuse, unavailable};
use caravan_chassis::ids::{is_name, new_id, sha256};
use caravan_chassis::money::parse_usd;
use caravan_chassis::retry::twice;
use caravan_chassis::{now_ms, telemetry};
use caravan_project::{Agent, Project};
use caravan_proto::common::Caller;
use caravan_proto::conversations::{
    Caps, Claim, Entry, FindRunsRequest, OnBusy, OpenRunRequest, RunKey, RunStarted, StoredRun, entry,
};
use caravan_proto::orchestrator::{CreateRunRequest, Limits};
use jiff::tz::TimeZone;
use prost::Message;
use std::sync::Arc;
use tonic::{Code, Status};

const MAX_INPUT_BYTES: usize = 2 << 20;
const MAX_METADATA_KEYS: usize = 50;
const MAX_METADATA_VALUE_BYTES: usize = 1024;
const MAX_LOCALE_BYTES: usize = 35;

pub struct Admitted {
    pub stored: StoredRun,
    /// Set if the run has started here.
    pub live: Option<Arc<Live>>,
}

pub async fn admit(replica: Arc<Replica>, caller: Caller, request: CreateRunRequest) -> Result<Admitted, Status> {
    check(&request)?;
    let context = context(&request)?;
    let agent = agent(&replica, &caller, &request).await?;
    let caps = caps(&replica.project, agent, request.limits.clone().unwrap_or_default())?;
    if replica.draining.is_cancelled() {
        return Err(unavailable("this orchestrator is shutting down"));
    }
    let slot = replica.run_slots.clone().try_acquire_owned();
    let slot = slot
        .map_err(|_| refuse(Code::Unavailable, "OVERLOADED", "too many runs are in flight (`max_runs_in_flight`)"))?;
    let (is_paused, setup) =
        tokio::try_join!(replica.brake.is_paused(&caller, None), replica.setups.current(&caller, agent))?;
    if is_paused {
        return Err(refuse(Code::Unavailable, "PAUSED", "an operator has paused this work"));
    }

    let request_digest = request.idempotency_key.as_ref().map(|_| sha256(request.encode_to_vec()).to_vec());
    let key = RunKey { tenant_id: caller.tenant_id.clone(), run_id: new_id("run") };
    let started = RunStarted {
        caller: Some(caller),
        agent: agent.name.clone(),
        setup_hash: setup.hash.clone(),
        input: request.input,
        context,
        caps: Some(caps),
        metadata: request.metadata,
        traceparent: telemetry::current_traceparent().unwrap_or_default(),
    };
    let opening =
        Entry { run_id: key.run_id.clone(), at_ms: now_ms(), worked_ms: 0, kind: Some(entry::Kind::Started(started)) };
    let open = OpenRunRequest {
        opening: Some(opening),
        new_conversation: request.conversation_id.is_none(),
        conversation_id: request.conversation_id.unwrap_or_else(|| new_id("conv")),
        on_busy: request.on_busy,
        owner: replica.id.clone(),
        idempotency_key: request.idempotency_key.unwrap_or_default(),
        request_digest: request_digest.unwrap_or_default(),
    };
    let opened = twice(|| async { replica.peers.log().open_run(open.clone()).await }).await?;
    opened.interrupted.iter().for_each(|run| replica.nudge(run));

    let stored = opened.run.unwrap_or_default();
    let is_mine = stored.owner == replica.id && stored.run.as_ref().is_some_and(|run| run.id == key.run_id);
    let beginning = Beginning { setup, whole_log: open.opening.filter(|_| open.new_conversation), slot };
    let claim = Claim { key: Some(key), conversation_id: open.conversation_id, epoch: 1, lost_owners: 0 };
    Ok(Admitted { live: is_mine.then(|| driver::start(&replica, claim, beginning)).flatten(), stored })
}

fn check(request: &CreateRunRequest) -> Result<(), Status> {
    let metadata_fits = |(key, value): (&String, &String)| is_name(key) && value.len() <= MAX_METADATA_VALUE_BYTES;
    if request.input().len() > MAX_INPUT_BYTES {
        Err(refuse(Code::OutOfRange, "INPUT_TOO_LONG", format!("`input` must be at most {MAX_INPUT_BYTES} bytes")))
    } else if request.input.as_deref().is_some_and(is_blank) {
        Err(invalid("input", "must not be blank"))
    } else if request.input.is_none() && request.conversation_id.is_none() {
        Err(invalid("input", "is required to start a conversation"))
    } else if OnBusy::try_from(request.on_busy).is_err() {
        Err(invalid("on_busy", "must be `queue`, `interrupt` or `reject`"))
    } else if !request.idempotency_key.as_deref().is_none_or(is_name) {
        Err(invalid("idempotency_key", "must be one line of 1 to 256 bytes"))
    } else if request.metadata.len() > MAX_METADATA_KEYS || !request.metadata.iter().all(metadata_fits) {
        let limits = format!(
            "takes {MAX_METADATA_KEYS} keys of 1 to 256 bytes, with values of {MAX_METADATA_VALUE_BYTES} bytes"
        );
        Err(invalid("metadata", limits))
    } else {
        Ok(())
    }
}

/// Goes beside the user's turn, since a date in the system prompt would spoil the cache and signed thinking.
fn context(request: &CreateRunRequest) -> Result<String, Status> {
    let name = request.time_zone.as_deref().map(str::trim).filter(|name| !name.is_empty());
    let zone = name.map_or(Ok(TimeZone::UTC), TimeZone::get);
    let zone = zone.map_err(|_| invalid("time_zone", "must be an IANA name, such as `Europe/Lisbon`"))?;
    let locale = request.locale().trim();
    if locale.len() > MAX_LOCALE_BYTES
        || !locale.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    {
        return Err(invalid("locale", "must be a language tag, such as `en-GB`"));
    }
    let locale = if locale.is_empty() { String::new() } else { format!(" Locale: {}.", locale.replace('_', "-")) };
    let today = jiff::Timestamp::now().to_zoned_datetime(zone.clone()).strftime("%Y-%m-%d (%A)").to_string();
    Ok(format!("<context>Today is {today}. Time zone: {}.{locale}</context>", zone.iana_name().unwrap_or("UTC")))
}

async fn agent<'a>(replica: &'a Replica, caller: &Caller, request: &CreateRunRequest) -> Result<&'a Agent, Status> {
    let project = &replica.project;
    let name = match (&request.agent, &request.conversation_id) {
        (Some(name), _) => Some(name.clone()),
        (None, Some(_)) if project.agents.len() > 1 => {
            let conversation_id = request.conversation_id.clone();
            let latest =
                FindRunsRequest { caller: Some(caller.clone()), conversation_id, page_size: 1, ..Default::default() };
            let mut found = twice(|| async { replica.peers.log().find_runs(latest.clone()).await }).await?;
            Some(found.items.pop().ok_or_else(|| not_found("conversation"))?.agent)
        }
        (None, _) => None,
    };
    name.map_or_else(|| project.default_agent(), |name| project.agent(&name)).ok_or_else(|| {
        let names: Vec<_> = project.agents.keys().map(|name| format!("`{name}`")).collect();
        invalid("agent", format!("must be one of {}", names.join(", ")))
    })
}

fn caps(project: &Project, agent: &Agent, asked: Limits) -> Result<Caps, Status> {
    let lowered = |field, asked: Option<u32>, cap: u32| match asked {
        Some(0) => Err(invalid(field, "must be at least 1")),
        _ => Ok(asked.map_or(cap, |asked| asked.min(cap))),
    };
    let limits = &project.settings.limits;
    let max_cost = asked.max_cost_usd.as_deref().map(parse_usd).transpose();
    let max_cost = max_cost.map_err(|problem| invalid("limits.max_cost_usd", problem))?;
    Ok(Caps {
        max_turns: lowered(
            "limits.max_turns",
            asked.max_turns,
            limits.max_turns.get().min(agent.max_turns.unwrap_or(u32::MAX)),
        )?,
        max_cost_nanos: limits.max_cost_usd.nanos.min(max_cost.unwrap_or(i64::MAX)),
        max_work_ms: i64::from(lowered("limits.max_seconds", asked.max_seconds, limits.max_seconds.get())?) * 1000,
    })
}
