//! Sends an answer down the wire, with its pace and its fault, and bills what was sent.

use std::io;
use std::sync::Arc;

use async_stream::stream;
use bytes::Bytes;
use futures::{Stream, StreamExt};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::answer::{Answer, Frame};
use super::reply::{Fault, Reply};
use super::request::{Protocol, Request};
use super::{Bill, anthropic, openai, responses, tokens_in};

/// Counts a stream as open until its body is dropped, which is how the server sees a client hang up.
pub(super) struct OpenStream(watch::Sender<usize>);

impl OpenStream {
    pub(super) fn new(count: &watch::Sender<usize>) -> Self {
        count.send_modify(|count| *count += 1);
        Self(count.clone())
    }
}

impl Drop for OpenStream {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

pub(super) fn body(
    request: &Request,
    reply: &Reply,
    answer: &Answer,
    bill: Arc<Mutex<Bill>>,
    open: OpenStream,
) -> impl Stream<Item = io::Result<Bytes>> + use<> {
    let (content, ending, overloaded) = match request.protocol {
        Protocol::Anthropic => {
            (anthropic::content(request, answer), anthropic::ending(answer), anthropic::error(529, "Overloaded"))
        }
        Protocol::OpenAi => {
            (openai::content(request, answer), openai::ending(request, answer), openai::error(503, "Overloaded"))
        }
        Protocol::Responses => (responses::content(answer), responses::ending(answer), responses::overloaded()),
    };
    let (pace, fault, bytewise, output) = (reply.pace, reply.fault, reply.bytewise, answer.bill.output);
    let frames = stream! {
        let _open = open;
        let mut sent_bytes = 0;
        for frame in content {
            if let Some(bytes) = frame.output_bytes {
                if !pace.is_zero() {
                    tokio::time::sleep(pace).await;
                }
                sent_bytes += bytes;
                bill.lock().output = tokens_in(sent_bytes).max(1).min(output);
            }
            yield Ok(frame.text);
        }
        match fault {
            None => {
                bill.lock().output = output;
                for frame in ending {
                    yield Ok(frame.text);
                }
            }
            Some(Fault::Overloaded) => yield Ok(Frame::new(overloaded).text),
            Some(Fault::EarlyEnd) => {}
            Some(Fault::Stall) => std::future::pending().await,
            Some(Fault::Cut) => {
                // The server flushes when the body pauses; an error alone would discard what it has buffered.
                tokio::task::yield_now().await;
                yield Err(io::Error::from(io::ErrorKind::ConnectionAborted));
            }
        }
    };
    frames.flat_map(move |frame| {
        futures::stream::iter(match frame {
            Ok(text) if bytewise => text.bytes().map(|byte| Ok(Bytes::from(vec![byte]))).collect(),
            whole => vec![whole.map(Bytes::from)],
        })
    })
}
