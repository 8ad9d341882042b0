//! Serves a run's events from wherever they are: this replica's memory, the log, or the owner.

use super::live::Pulled;
use super::{Cursor, Live};
use crate::Replica;
use async_stream::{stream, try_stream};
use caravan_chassis::retry::{backoff, until_answered};
use caravan_proto::common::Caller;
use caravan_proto::conversations::{FindRunRequest, Run, StoredRun};
use caravan_proto::orchestrator::{Event, FollowRequest, event::Kind};
use futures::{Stream, StreamExt};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;
use tonic::Status;

const FIRST_POLL: Duration = Duration::from_millis(20);
const MAX_POLL: Duration = Duration::from_secs(1);

/// The events after `after`, or from the start. It ends after `done`, and waits out anything else.
/// `live` is the memory of a run that has just started here. `ends_at` may end it early, while the run has no owner.
pub fn watch(
    replica: Arc<Replica>,
    caller: Caller,
    mut stored: StoredRun,
    after: Option<Cursor>,
    mut live: Option<Arc<Live>>,
    ends_at: fn(&Run) -> bool,
) -> impl Stream<Item = Result<Event, Status>> {
    try_stream! {
        let (run, mut cursor) = (stored.run.clone().unwrap_or_default(), after.unwrap_or_default());
        if after.is_none() {
            yield cursor.opening(&run);
        }
        let (mut idle_polls, mut read_to) = (0, None);
        loop {
            // Made before the looking, so that a run that starts here meanwhile is not missed.
            let started_here = replica.fleet.started(&run.id);
            let has_ended = stored.run.as_ref().is_some_and(|run| run.status().has_ended());
            let mut source = match live.take().or_else(|| replica.fleet.live(&run.id)).filter(|_| !has_ended) {
                Some(live) => follow_live(replica.clone(), live, cursor).map(Ok).boxed(),
                None => {
                    let has_news = std::mem::replace(&mut read_to, stored.next_position) != stored.next_position;
                    from_elsewhere(&replica, &caller, stored, cursor, has_news).boxed()
                }
            };
            while let Some(event) = source.next().await.transpose()? {
                let is_done = matches!(event.kind, Some(Kind::Done(_)));
                (cursor, idle_polls) = (event.id.parse().unwrap_or(cursor), 0);
                yield event;
                if is_done {
                    return;
                }
            }
            if has_ended {
                return;
            }
            let _ = tokio::time::timeout(backoff(FIRST_POLL, MAX_POLL, idle_polls), started_here).await;
            idle_polls += 1;
            let request = FindRunRequest { caller: Some(caller.clone()), run_id: run.id.clone() };
            let find = || async { replica.peers.log().find_run(request.clone()).await };
            stored = until_answered("FindRun", find).await?.run.unwrap_or_default();
            if stored.run.as_ref().is_some_and(ends_at) {
                return;
            }
        }
    }
}

/// The events of a run that this replica drives, for as long as it does.
pub fn follow_live(replica: Arc<Replica>, live: Arc<Live>, mut cursor: Cursor) -> impl Stream<Item = Event> {
    stream! {
        let mut events = Vec::new();
        loop {
            let changed = live.changed.notified();
            let pulled = live.pull(&mut cursor, &mut events);
            for event in events.drain(..) {
                yield event;
            }
            match pulled {
                Pulled::Some => {}
                Pulled::Closed => return,
                Pulled::Nothing => {
                    changed.await;
                    if cursor.is_inside_text() {
                        replica.beats.text.wait(replica.stream_slots.in_use().max(replica.run_slots.in_use())).await;
                    }
                    // Deltas that have already arrived get their turn to join this one.
                    tokio::task::yield_now().await;
                }
            }
        }
    }
}

/// What the log holds, then what the owner streams until it stops or cannot be reached.
fn from_elsewhere(
    replica: &Replica,
    caller: &Caller,
    stored: StoredRun,
    mut cursor: Cursor,
    has_news: bool,
) -> impl Stream<Item = Result<Event, Status>> {
    try_stream! {
        let (run, mut events) = (stored.run.unwrap_or_default(), Vec::new());
        match stored.first_position {
            Some(first_position) if has_news => {
                cursor.skip_to(first_position);
                let mut log = pin!(replica.read_log(&caller.tenant_id, &run.conversation_id, Some(cursor.position)));
                while let Some((_, entry)) = log.next().await.transpose()?.filter(|(_, entry)| entry.run_id == run.id) {
                    cursor.entry(&entry, &mut events);
                    for event in events.drain(..) {
                        yield event;
                    }
                }
            }
            None if run.status().has_ended() => cursor.closing(&run, &mut events),
            _ => {}
        }
        for event in events {
            yield event;
        }
        let request = FollowRequest { run_id: run.id, after: cursor.to_string() };
        if let Some(mut owner) = replica.owners.at(&stored.owner_url)
            && let Ok(mut followed) = owner.follow(request).await
        {
            while let Ok(Some(message)) = followed.get_mut().message().await {
                yield message.event.unwrap_or_default();
            }
        }
    }
}
