//! Makes the snapshot that a share shows.

mod mask;
mod reading;
#[cfg(test)]
mod tests;

use crate::calendar::Calendar;
use crate::store::{Media, Store, title_of};
use caravan_chassis::db::DbError;
use caravan_chassis::grpc::status::{internal, refuse};
use caravan_chassis::now_ms;
use caravan_proto::common::Artifact;
use caravan_proto::conversations::{Conversation, Entry, ShareKind, SharedMessage, Snapshot, entry};
use caravan_proto::timestamp;
use futures::TryStreamExt;
use prost::Message;
use reading::Reading;
use serde_json::Value;
use std::pin::pin;
use tonic::{Code, Status};

const MAX_SNAPSHOT_BYTES: usize = 2_000_000;

/// Of the artifact if one is given, or else of the messages.
pub async fn snapshot(
    store: &Store,
    tenant_id: &str,
    conversation: Conversation,
    artifact: Option<Artifact>,
    read_only_tools: Vec<String>,
) -> Result<Snapshot, Status> {
    let mut reading = Reading::new(read_only_tools);
    read(store, tenant_id, &conversation.id, &mut reading).await?;
    let made = tokio::task::spawn_blocking(move || compose(reading, &conversation.title, artifact)).await;
    let snapshot = made.map_err(|panic| internal(&panic))?;
    if snapshot.artifact.is_none() && snapshot.messages.is_empty() {
        Err(refuse(Code::FailedPrecondition, "NOTHING_TO_SHARE", "there is no message without personal details"))
    } else if snapshot.encoded_len() > MAX_SNAPSHOT_BYTES {
        Err(refuse(Code::OutOfRange, "TOO_LARGE", "a share may be at most 2 MB"))
    } else {
        Ok(snapshot)
    }
}

/// Returns whether there is such a log.
async fn read(store: &Store, tenant_id: &str, log_id: &str, reading: &mut Reading) -> Result<bool, DbError> {
    let mut log = pin!(store.entries(tenant_id, log_id, 0, Media::Without));
    let (mut exists, mut is_sub_agent, mut open_calls) = (false, false, Vec::new());
    while let Some((_, entry)) = log.try_next().await? {
        exists = true;
        match &entry {
            Entry { kind: Some(entry::Kind::Started(started)), .. } => is_sub_agent = started.lineage.is_some(),
            Entry { kind: Some(entry::Kind::Turn(turn)), run_id, .. } => {
                open_calls = turn.calls().map(|call| (run_id.clone(), call.call_id.clone())).collect();
            }
            Entry { kind: Some(entry::Kind::Result(result)), .. } => {
                open_calls.retain(|(_, call_id)| *call_id != result.call_id);
                if let Some(child) = &result.child
                    && !Box::pin(read(store, tenant_id, &child.run_id, reading)).await?
                {
                    reading.add_sub_agent_without_log(&result.call_id, &entry);
                }
            }
            _ => {}
        }
        reading.add_calls(&entry);
        if !is_sub_agent {
            reading.add_message(&entry);
        }
    }
    // A sub-agent that is still at work has no result yet to name its log.
    for (run_id, call_id) in open_calls {
        Box::pin(read(store, tenant_id, &format!("{run_id}.{call_id}"), reading)).await?;
    }
    Ok(exists)
}

fn compose(reading: Reading, title: &str, artifact: Option<Artifact>) -> Snapshot {
    let (mask, exchanges) = reading.finish();
    // Unless it was renamed, the title is the start of the first message.
    let title = if exchanges.first().is_some_and(|first| first.is_private) { "" } else { title };
    let mut snapshot =
        Snapshot { created_at: Some(timestamp(now_ms())), title: mask.text(title), ..Snapshot::default() };
    if let Some(Artifact { kind, data }) = artifact {
        let data = mask.json(serde_json::from_str(&data).unwrap_or_default());
        if let Value::String(own) = &data["title"] {
            snapshot.title = title_of(own);
        }
        let artifact = Artifact { kind, data: data.to_string() };
        let has_calendar = Calendar::of(&artifact).is_some();
        return Snapshot { kind: ShareKind::Artifact.into(), artifact: Some(artifact), has_calendar, ..snapshot };
    }
    for exchange in exchanges {
        if exchange.is_private {
            snapshot.withheld_messages += exchange.messages.len() as u32;
        } else {
            let masked = |message: SharedMessage| SharedMessage { text: mask.text(&message.text), ..message };
            snapshot.messages.extend(exchange.messages.into_iter().map(masked));
        }
    }
    if let Some(first) = snapshot.messages.first().filter(|_| snapshot.title.is_empty()) {
        snapshot.title = title_of(&first.text);
    }
    Snapshot { kind: ShareKind::Messages.into(), ..snapshot }
}
