//! Ends a reply that outlasts its credential. One call a second checks every open stream of the process.

use super::Peers;
use super::status::unauthenticated;
use crate::now_ms;
use axum::body::{Body, Bytes, HttpBody};
use caravan_proto::billing::RecheckRequest;
use http::HeaderMap;
use http_body::Frame;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::sync::oneshot;

/// With the time that an identity is cached, this stays under 5 seconds.
const CHECK_EVERY: Duration = Duration::from_secs(1);
const HASHES_PER_CALL: usize = 10_000;

/// How long a credential lasts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Term {
    /// A key or a session, by its hash.
    WhileStored([u8; 32]),
    /// A JWT, by its expiry in Unix milliseconds.
    Until(i64),
}

/// A stream ends when its sender is dropped.
type Senders = Mutex<HashMap<Term, Vec<oneshot::Sender<()>>>>;

#[derive(Clone)]
pub(super) struct OpenStreams(Arc<Senders>);

impl OpenStreams {
    pub(super) fn new(peers: &Peers) -> Self {
        let senders = Arc::default();
        tokio::spawn(end_lapsed(Arc::downgrade(&senders), peers.clone()));
        Self(senders)
    }

    pub(super) fn guard(&self, term: Term, body: Body) -> Body {
        // A refusal is headers alone, and gRPC clients expect it to stay so.
        if body.is_end_stream() {
            return body;
        }
        Body::new(Guarded { body: Some(body), term, streams: self.clone(), lapse: None })
    }
}

async fn end_lapsed(senders: Weak<Senders>, peers: Peers) {
    loop {
        tokio::time::sleep(CHECK_EVERY).await;
        let Some(senders) = senders.upgrade() else { return };
        let (now, mut hashes) = (now_ms(), Vec::new());
        senders.lock().retain(|term, streams| {
            streams.retain(|stream| !stream.is_closed());
            match term {
                _ if streams.is_empty() => return false,
                Term::Until(end) => return *end > now,
                Term::WhileStored(hash) => hashes.push(hash.to_vec()),
            }
            true
        });
        for some in hashes.chunks(HASHES_PER_CALL) {
            // While billing is away nothing can be revoked, and readers keep their streams.
            let Ok(answer) = peers.identity().recheck(RecheckRequest { key_hashes: some.to_vec() }).await else {
                break;
            };
            for hash in answer.into_inner().ended_key_hashes.into_iter().filter_map(|hash| hash.try_into().ok()) {
                senders.lock().remove(&Term::WhileStored(hash));
            }
        }
    }
}

struct Guarded {
    body: Option<Body>,
    term: Term,
    streams: OpenStreams,
    /// Set when the body first has to wait, which a unary reply never does.
    lapse: Option<oneshot::Receiver<()>>,
}

impl HttpBody for Guarded {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let this = self.get_mut();
        let Some(body) = &mut this.body else { return Poll::Ready(None) };
        if this.lapse.as_mut().is_some_and(|lapse| Pin::new(lapse).poll(context).is_ready()) {
            this.body = None;
            let mut trailers = HeaderMap::new();
            let written = unauthenticated("the credential has expired or been revoked").add_header(&mut trailers);
            return Poll::Ready(Some(written.map(|()| Frame::trailers(trailers)).map_err(axum::Error::new)));
        }
        let polled = Pin::new(body).poll_frame(context);
        if polled.is_pending() && this.lapse.is_none() {
            let (sender, lapse) = oneshot::channel();
            this.streams.0.lock().entry(this.term).or_default().push(sender);
            this.lapse = Some(lapse);
            // The next poll makes the lapse wake this task.
            context.waker().wake_by_ref();
        }
        polled
    }

    fn is_end_stream(&self) -> bool {
        self.body.as_ref().is_none_or(Body::is_end_stream)
    }
}
