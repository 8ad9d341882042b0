//! Follows a run's events from the orchestrators. When one goes away mid-run, it carries on from another, after the
//! last event passed on, so the reader sees one unbroken stream.

use crate::extract::Mesh;
use caravan_chassis::grpc::status::{is_transient, unavailable};
use caravan_chassis::retry::{backoff, until_answered};
use caravan_proto::orchestrator::{Event, GetRunRequest, StreamRunRequest, WatchRunRequest, event::Kind};
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use std::time::Duration;
use tonic::{Code, Status};
use tracing::{Instrument, Span};

/// The project's prompt hooks run before a run is stored.
const ADMISSION_TIMEOUT: Duration = Duration::from_secs(75);
const FIRST_EVENT_TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_DELAY: Duration = Duration::from_millis(25);
const MAX_DELAY: Duration = Duration::from_secs(1);

type Upstream = BoxStream<'static, Result<Event, Status>>;

pub fn for_new_run<T>(mesh: &Mesh, message: T) -> tonic::Request<T> {
    let mut request = mesh.request(message);
    request.set_timeout(ADMISSION_TIMEOUT);
    request
}

/// Creates a run. It returns once the run is stored, so that every refusal can still be an HTTP status.
pub async fn start(mesh: Mesh, request: StreamRunRequest) -> Result<impl Stream<Item = Event> + use<>, Status> {
    let replies = mesh.peers.runs().stream_run(for_new_run(&mesh, request)).await?.into_inner();
    let mut events = replies.map_ok(|reply| reply.event.unwrap_or_default());
    let first = tokio::time::timeout(FIRST_EVENT_TIMEOUT, events.next()).await.ok().flatten().transpose()?;
    let Some(ref first @ Event { kind: Some(Kind::Run(ref run)), .. }) = first else {
        return Err(unavailable("the orchestrator did not confirm the run"));
    };
    let position = WatchRunRequest { run_id: run.run_id.clone(), after: String::new() };
    Ok(follow(mesh, position, stream::iter([Ok(first.clone())]).chain(events).boxed()))
}

pub async fn watch(mesh: Mesh, position: WatchRunRequest) -> Result<impl Stream<Item = Event> + use<>, Status> {
    let upstream = open(&mesh, &position).await?;
    Ok(follow(mesh, position, upstream))
}

async fn open(mesh: &Mesh, position: &WatchRunRequest) -> Result<Upstream, Status> {
    let replies = mesh.peers.runs().watch_run(mesh.request(position.clone())).await?.into_inner();
    Ok(replies.map_ok(|reply| reply.event.unwrap_or_default()).boxed())
}

/// Ends after `done`, or at a lasting refusal such as a revoked key, which the reader is told of when it resumes.
fn follow(mesh: Mesh, mut position: WatchRunRequest, mut upstream: Upstream) -> impl Stream<Item = Event> {
    // Held by the stream, the request's span lasts as long as the response.
    let span = Span::current();
    async_stream::stream! {
        let (mut failures, mut had_ended) = (0, false);
        loop {
            match upstream.next().await {
                Some(Ok(event)) => {
                    let is_last = matches!(event.kind, Some(Kind::Done(_)));
                    position.after.clone_from(&event.id);
                    failures = 0;
                    yield event;
                    if is_last {
                        return;
                    }
                    continue;
                }
                Some(Err(status)) if failures > 0 && !may_pass(&status) => return,
                Some(Err(_)) => {}
                // A reader that resumes after `done` has nothing left to read.
                None if had_ended && failures > 0 => return,
                None => had_ended = has_ended(&mesh, &position.run_id).instrument(span.clone()).await,
            }
            tokio::time::sleep(backoff(FIRST_DELAY, MAX_DELAY, failures)).await;
            failures += 1;
            let reopened = open(&mesh, &position).instrument(span.clone()).await;
            upstream = reopened.unwrap_or_else(|status| stream::iter([Err(status)]).boxed());
        }
    }
}

fn may_pass(status: &Status) -> bool {
    is_transient(status) || status.code() == Code::ResourceExhausted
}

async fn has_ended(mesh: &Mesh, run_id: &str) -> bool {
    let ask = || async { mesh.peers.runs().get_run(mesh.request(GetRunRequest { run_id: run_id.to_owned() })).await };
    until_answered("GetRun", ask).await.is_ok_and(|reply| reply.run.is_some_and(|run| run.status().has_ended()))
}
