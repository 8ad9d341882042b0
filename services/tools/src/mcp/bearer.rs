//! The HTTP client of one connection. Its token can be replaced, so a session outlives a refresh.

use http::{HeaderName, HeaderValue};
use parking_lot::Mutex;
use rmcp::model::ClientJsonRpcMessage;
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::streamable_http_client::{StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse};
use std::collections::HashMap;
use std::sync::Arc;

type Headers = HashMap<HeaderName, HeaderValue>;
type Outcome<T> = Result<T, StreamableHttpError<reqwest::Error>>;

/// Empty for a connection that no account uses.
#[derive(Clone, Default)]
pub struct Bearer(Arc<Mutex<Option<String>>>);

impl Bearer {
    pub fn set(&self, token: &str) {
        *self.0.lock() = Some(token.to_owned());
    }

    pub fn get(&self) -> Option<String> {
        self.0.lock().clone()
    }
}

#[derive(Clone)]
pub struct Client {
    pub http: reqwest::Client,
    pub bearer: Bearer,
}

impl StreamableHttpClient for Client {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Outcome<StreamableHttpPostResponse> {
        self.http.post_message(uri, message, session, self.bearer.get(), headers).await
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Outcome<()> {
        self.http.delete_session(uri, session, self.bearer.get(), headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event_id: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Outcome<BoxedSseResponse> {
        self.http.get_stream(uri, session, last_event_id, self.bearer.get(), headers).await
    }
}
