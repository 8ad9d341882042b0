//! Checks the fields of a request for a run.

use crate::history::is_blank;
use crate::output;
use caravan_chassis::grpc::status::{invalid, refuse};
use caravan_chassis::ids::is_name;
use caravan_chassis::money::parse_usd;
use caravan_project::{Agent, Project};
use caravan_proto::conversations::{Caps, OnBusy};
use caravan_proto::orchestrator::{CreateRunRequest, Limits};
use jiff::tz::TimeZone;
use tonic::{Code, Status};

const MAX_INPUT_BYTES: usize = 2 << 20;
const MAX_METADATA_KEYS: usize = 50;
const MAX_METADATA_VALUE_BYTES: usize = 1024;
const MAX_LOCALE_BYTES: usize = 35;
const MAX_ATTACHMENTS: usize = 20;

pub(super) fn check(request: &CreateRunRequest) -> Result<(), Status> {
    let metadata_fits = |(key, value): (&String, &String)| is_name(key) && value.len() <= MAX_METADATA_VALUE_BYTES;
    let file_count = request.attachments.len() + request.files.len();
    if request.input().len() > MAX_INPUT_BYTES {
        Err(refuse(Code::OutOfRange, "INPUT_TOO_LONG", format!("`input` must be at most {MAX_INPUT_BYTES} bytes")))
    } else if request.input.as_deref().is_some_and(is_blank) && file_count == 0 {
        Err(invalid("input", "must not be blank"))
    } else if request.input.is_none() && request.conversation_id.is_none() {
        Err(invalid("input", "is required to start a conversation"))
    } else if request.attachments.len() > MAX_ATTACHMENTS || !request.attachments.iter().all(|id| is_name(id)) {
        Err(invalid("attachments", format!("takes the ids of at most {MAX_ATTACHMENTS} uploads")))
    } else if file_count > MAX_ATTACHMENTS || !request.files.iter().all(|file| is_name(&file.name)) {
        Err(invalid("files", format!("takes at most {MAX_ATTACHMENTS} files with `attachments`, each with a name")))
    } else if let Some(Err(problem)) = request.output_schema.as_deref().map(output::validator) {
        Err(invalid("output_schema", problem))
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
pub(super) fn context(request: &CreateRunRequest) -> Result<String, Status> {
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

pub(super) fn caps(project: &Project, agent: &Agent, asked: Limits) -> Result<Caps, Status> {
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
