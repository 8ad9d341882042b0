//! `ReadResult`: the rest of a result that was cut, a part at a time.

use super::READ_RESULT;
use crate::result;
use crate::store::{Key, Store};
use caravan_chassis::db::DbError;
use caravan_chassis::prefix;
use caravan_proto::common::Caller;
use caravan_proto::tools::Call;
use serde_json::{Value, json};

/// Tells a model how to read from `offset` on.
pub fn read_on(run_id: &str, call_id: &str, offset: usize) -> String {
    format!("For more, call `{READ_RESULT}` with {}.", json!({"id": format!("{run_id}:{call_id}"), "offset": offset}))
}

pub(super) async fn answer(
    store: &Store,
    caller: &Caller,
    call: &Call,
    input: &Value,
) -> Result<Result<String, String>, DbError> {
    let id = input["id"].as_str().filter(|id| !id.contains('\0')).and_then(|id| id.split_once(':'));
    let offset = input["offset"].as_u64().and_then(|offset| u32::try_from(offset).ok());
    let Some(((run_id, call_id), offset)) = id.zip(offset) else {
        return Ok(Err("Give `id` and `offset` as the notice of the cut has them.".to_owned()));
    };
    // A sub-agent has its root's conversation, and must not read what the agents above it were given.
    let page = match call.ancestors.is_empty() || run_id == call.run_id {
        true => store.page_at(caller, call, &Key::new(caller, run_id, call_id), offset.into()).await?,
        false => None,
    };
    let Some(page) = page else { return Ok(Err("No result with this `id` is kept in this conversation.".to_owned())) };
    let from = prefix(&page.text, offset as usize - page.start).len();
    if from == page.text.len() {
        return Ok(Err(format!("The result has only {} bytes.", page.start + from)));
    }
    let notice = |offset| format!("\n[{}]", read_on(run_id, call_id, offset));
    let part = prefix(&page.text[from..], result::max_bytes(call).saturating_sub(notice(u32::MAX as usize).len()));
    let to = from + part.len();
    let is_end = page.is_last && to == page.text.len();
    Ok(Ok(part.to_owned() + &if is_end { "\n[The result ends here.]".to_owned() } else { notice(page.start + to) }))
}
