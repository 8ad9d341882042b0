//! Forks, artifacts and timelines.

use crate::calendar;
use crate::ledger::Ledger;
use crate::steps::Timeline;
use crate::store::{Media, Store};
use caravan_chassis::grpc::status::invalid;
use caravan_chassis::grpc::{Peers, Reply, caller, detached};
use caravan_chassis::ids::new_id;
use caravan_chassis::page::Page;
use caravan_proto::billing::ListLedgerRequest;
use caravan_proto::conversations::history_service_server::HistoryService;
use caravan_proto::conversations::*;
use caravan_proto::tools::InheritUnknownsRequest;
use caravan_proto::unix_ms;
use futures::TryStreamExt;
use prost::Message as _;
use std::pin::pin;
use std::sync::Arc;
use tonic::{Request, Response, Status};

/// Leaves room for one more artifact within a gRPC client's default limit.
const ARTIFACT_PAGE_BYTES: usize = 2 << 20;

pub struct History {
    pub store: Arc<Store>,
    pub peers: Peers,
}

#[tonic::async_trait]
impl HistoryService for History {
    async fn fork_conversation(&self, request: Request<ForkConversationRequest>) -> Reply<ForkConversationResponse> {
        let (caller, ForkConversationRequest { conversation_id, before_message_id }) = caller(request)?;
        if before_message_id.is_empty() {
            return Err(invalid("before_message_id", "is required"));
        }
        let (cut, _) = self.store.own_message(&caller, &conversation_id, &before_message_id).await?;
        let (store, id) = (self.store.clone(), new_id("conv"));
        let (tenant_id, fork_id) = (caller.tenant_id.clone(), id.clone());
        let inherit = InheritUnknownsRequest { tenant_id, conversation_id: conversation_id.clone(), fork_id };
        self.peers.records().inherit_unknowns(inherit).await?;
        let fork = detached(async move { Ok(store.fork(&caller, &conversation_id, cut, &id).await?) }).await?;
        Ok(Response::new(ForkConversationResponse { conversation: Some(fork) }))
    }

    async fn reuse_attachments(&self, request: Request<ReuseAttachmentsRequest>) -> Reply<ReuseAttachmentsResponse> {
        let (caller, request) = caller(request)?;
        let (_, message) = self.store.own_message(&caller, &request.conversation_id, &request.message_id).await?;
        let mut items = Vec::new();
        for file in message.files() {
            let id = self.store.save_upload(&caller, &file).await?;
            items.push(UploadAttachmentResponse { id, attachment: Some((&file).into()) });
        }
        Ok(Response::new(ReuseAttachmentsResponse { items }))
    }

    async fn list_artifacts(&self, request: Request<ListArtifactsRequest>) -> Reply<ListArtifactsResponse> {
        let (caller, request) = caller(request)?;
        let mut page = Page::new(request.page_size, &request.page_token)?;
        let (id, before) = (&request.conversation_id, page.after(0)?.unwrap_or(i64::MAX));
        self.store.conversation(&caller, id).await?;
        let mut artifacts = pin!(self.store.artifacts(&caller.tenant_id, id, before));
        let (mut found, mut bytes) = (Vec::new(), 0);
        while (found.len() as i64) < page.limit()
            && let Some((position, version)) = artifacts.try_next().await?
        {
            bytes += version.encoded_len();
            found.push((position, version));
            if bytes > ARTIFACT_PAGE_BYTES && (found.len() as i64) < page.limit() {
                page = Page::new(found.len() as u32, "")?;
            }
        }
        let next_page_token = page.finish(&mut found, |(position, _)| [position.to_string()]);
        let items = found.into_iter().map(|(_, version)| version).collect();
        Ok(Response::new(ListArtifactsResponse { items, next_page_token }))
    }

    async fn get_calendar(&self, request: Request<GetCalendarRequest>) -> Reply<GetCalendarResponse> {
        let (caller, GetCalendarRequest { conversation_id: id, artifact_id }) = caller(request)?;
        self.store.conversation(&caller, &id).await?;
        let found = self.store.artifact(&caller.tenant_id, &id, artifact_id.as_deref(), |it| it.has_calendar).await?;
        let ArtifactVersion { artifact, created_at, .. } = found.unwrap_or_default();
        let icalendar = calendar::render(artifact.as_ref(), &id, created_at.map_or(0, unix_ms))?;
        Ok(Response::new(GetCalendarResponse { icalendar }))
    }

    async fn list_steps(&self, request: Request<ListStepsRequest>) -> Reply<ListStepsResponse> {
        let ledger = Ledger::of(&request, &self.peers);
        let (caller, request) = caller(request)?;
        let page = Page::new(request.page_size, &request.page_token)?;
        let stored = self.store.run(&caller, &request.run_id).await?;
        let (steps, trace_id) = match stored.run.zip(stored.first_position) {
            Some((run, first_position)) => self.timeline(&caller.tenant_id, &run, first_position, ledger).await?,
            None => (Vec::new(), None),
        };
        let sent = page.after(0)?.unwrap_or(0);
        let mut found = Vec::from_iter(steps.into_iter().zip(1usize..).skip(sent));
        let next_page_token = page.finish(&mut found, |(_, count)| [count.to_string()]);
        let items = found.into_iter().map(|(step, _)| step).collect();
        Ok(Response::new(ListStepsResponse { items, next_page_token, trace_id }))
    }
}

impl History {
    async fn timeline(
        &self,
        tenant_id: &str,
        run: &Run,
        first_position: i64,
        ledger: Ledger,
    ) -> Result<(Vec<Step>, Option<String>), Status> {
        let log = self
            .store
            .entries(tenant_id, &run.conversation_id, first_position, Media::Without)
            .map_ok(|(_, entry)| entry);
        let entries: Vec<Entry> =
            log.try_take_while(|entry| std::future::ready(Ok(entry.run_id == run.id))).try_collect().await?;
        let Some(entry::Kind::Started(started)) = entries.first().and_then(|first| first.kind.as_ref()) else {
            return Ok((Vec::new(), None));
        };
        let trace_id = started.traceparent.split('-').nth(1).map(str::to_owned);
        let (root, child) = started.lineage.as_ref().map_or((&run.id, ""), |lineage| (&lineage.root_run_id, &run.id));
        let filter = ListLedgerRequest { run_id: Some(root.clone()), ..Default::default() };
        let mut charges: Vec<_> = ledger.entries(filter).try_collect().await?;
        charges.retain(|charge| charge.child_run_id == child);
        charges.sort_by_key(|charge| charge.number);
        let mut timeline = Timeline::new(self.store.setup(tenant_id, &started.setup_hash).await?, charges);
        entries.into_iter().for_each(|entry| timeline.add(entry));
        Ok((timeline.finish(), trace_id))
    }
}
