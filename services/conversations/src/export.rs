//! All that is kept of a user, as a stream of records. It holds one page of one log in memory at a time.

use crate::error::StoreError;
use crate::ledger::Ledger;
use crate::store::{Media, Store, is_message, message};
use async_stream::try_stream;
use base64::prelude::{BASE64_STANDARD, Engine};
use caravan_proto::billing::{LedgerEntry, ListLedgerRequest, User};
use caravan_proto::common::{self, Caller};
use caravan_proto::conversations::{ExportUserResponse as Record, ExportedFile, Message, MessageRole, Share, entry};
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt};
use std::pin::pin;
use std::sync::Arc;
use tonic::Status;

const RUNS_AT_ONCE: i64 = 100;

pub type Records = BoxStream<'static, Result<Record, Status>>;

pub fn export(store: Arc<Store>, ledger: Ledger, user: User) -> Records {
    let owner = Caller { tenant_id: user.tenant_id.clone(), user: user.user.clone(), ..Caller::default() };
    let filter = ListLedgerRequest {
        tenant_id: Some(owner.tenant_id.clone()),
        user: Some(owner.user.clone()),
        ..Default::default()
    };
    // What the provider charged is the operator's business, whoever makes the export.
    let entries = ledger.entries(filter).map_ok(|entry| LedgerEntry { provider_cost_usd: None, ..entry });
    Box::pin(try_stream! {
        yield Record { user: Some(user), ..Record::default() };
        let entries = entries.map_ok(|entry| Record { ledger_entry: Some(entry), ..Record::default() });
        let mut all = pin!(stored(&store, &owner).map_err(Status::from).chain(entries));
        let mut records = 1;
        while let Some(record) = all.try_next().await? {
            records += 1;
            yield record;
        }
        yield Record { records: Some(records), ..Record::default() };
    })
}

fn stored(store: &Store, owner: &Caller) -> impl Stream<Item = Result<Record, StoreError>> {
    let Caller { tenant_id, user, .. } = owner;
    try_stream! {
        // Listed at once, since a conversation that is written to meanwhile would move past a cursor.
        for id in store.conversation_ids(tenant_id, user).await? {
            let Some(conversation) = unless_gone(store.conversation(owner, &id).await)? else { continue };
            yield Record { conversation: Some(conversation), ..Record::default() };
            for await record in transcript(store, tenant_id, id) {
                yield record?;
            }
        }
        let mut after = String::new();
        loop {
            let runs = store.runs_with_sub_agents(tenant_id, user, &after, RUNS_AT_ONCE).await?;
            let Some(last) = runs.last() else { break };
            after.clone_from(&last.id);
            for run in runs {
                let own_log = run.parent_run_id.is_some().then(|| run.id.clone());
                yield Record { run: Some(run), ..Record::default() };
                if let Some(id) = own_log {
                    for await record in transcript(store, tenant_id, id) {
                        yield record?;
                    }
                }
            }
        }
        for share in store.shares(tenant_id, user, None, None, i64::MAX).await? {
            let snapshot = unless_gone(store.snapshot(&share.slug).await)?;
            yield Record { share: Some(Share { snapshot, ..share }), ..Record::default() };
        }
        for id in store.upload_ids(owner).await? {
            if let Some(upload) = unless_gone(store.upload(owner, &id).await)? {
                yield Record { file: Some(exported(&upload, None)), ..Record::default() };
            }
        }
    }
}

fn transcript(store: &Store, tenant_id: &str, id: String) -> impl Stream<Item = Result<Record, StoreError>> {
    try_stream! {
        let of_log = || Record { conversation_id: Some(id.clone()), ..Record::default() };
        for await found in store.entries(tenant_id, &id, 0, Media::With) {
            let (position, entry) = found?;
            if !is_message(&entry) {
                continue;
            }
            let (seeds, files) = match &entry.kind {
                Some(entry::Kind::Started(started)) => (started.seeds.as_slice(), started.files()),
                _ => (&[][..], entry.media().to_vec()),
            };
            for (index, seed) in seeds.iter().enumerate() {
                let role = if seed.is_assistant { MessageRole::Assistant } else { MessageRole::User };
                let (id, text) = (format!("history_{index}"), seed.texts.join("\n"));
                let message = Message { id: id.clone(), role: role.into(), text, ..Message::default() };
                yield Record { message: Some(message), ..of_log() };
                for file in &seed.media {
                    yield Record { file: Some(exported(file, Some(id.clone()))), ..of_log() };
                }
            }
            let message = message(position, entry);
            let message_id = message.id.clone();
            yield Record { message: Some(message), ..of_log() };
            for file in files {
                yield Record { file: Some(exported(&file, Some(message_id.clone()))), ..of_log() };
            }
        }
    }
}

fn exported(file: &common::Media, message_id: Option<String>) -> ExportedFile {
    ExportedFile { message_id, attachment: Some(file.into()), base64: BASE64_STANDARD.encode(&file.data) }
}

fn unless_gone<T>(found: Result<T, StoreError>) -> Result<Option<T>, StoreError> {
    match found {
        Err(StoreError::NotFound(_)) => Ok(None),
        found => found.map(Some),
    }
}
