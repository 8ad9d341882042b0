//! The parts of a request that handlers take. Unlike axum's own extractors, these refuse with a problem document.

use axum::extract::{FromRequest, FromRequestParts, Request};
use caravan_chassis::grpc::{Peers, USER_HEADER};
use caravan_chassis::prefix;
use caravan_chassis::problem::Problem;
use futures::StreamExt;
use http::header::{AUTHORIZATION, EXPECT};
use http::request::Parts;
use http::{HeaderMap, HeaderName, StatusCode};
use serde::de::DeserializeOwned;
use std::convert::Infallible;
use std::error::Error;
use std::time::Duration;
use tonic::metadata::MetadataMap;

const JSON: Limit = Limit { bytes: 4 << 20, refusal: "a JSON body may be at most 4 MiB" };
const FILE: Limit = Limit { bytes: 20_000_000, refusal: "a file may be at most 20 MB" };
const JSON_WITH_FILES: Limit = Limit { bytes: FILE.bytes, refusal: "a body may be at most 20 MB, with its files" };
/// Each takes far more memory than its text, so a larger body gets no more of them than this.
const MAX_VALUES_WITH_FILES: usize = 500_000;
/// Many clients read no answer until they have sent everything, so this much of a refused body is read and dropped.
const MAX_DRAINED_BYTES: usize = 32 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);
/// A parser's message may quote the input.
const MAX_DETAIL_BYTES: usize = 500;

/// The services, reached with the credential of the request in hand.
#[derive(Clone)]
pub struct Mesh {
    pub peers: Peers,
    credential: HeaderMap,
}

impl Mesh {
    /// `None` if no header could hold the key.
    pub fn with_key(peers: &Peers, key: &str) -> Option<Self> {
        let mut value = http::HeaderValue::try_from(format!("Bearer {key}")).ok()?;
        value.set_sensitive(true);
        Some(Self { peers: peers.clone(), credential: HeaderMap::from_iter([(AUTHORIZATION, value)]) })
    }

    pub fn request<T>(&self, message: T) -> tonic::Request<T> {
        tonic::Request::from_parts(MetadataMap::from_headers(self.credential.clone()), Default::default(), message)
    }
}

impl FromRequestParts<Peers> for Mesh {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, peers: &Peers) -> Result<Self, Infallible> {
        let forwarded = [AUTHORIZATION, HeaderName::from_static(USER_HEADER)];
        let credential = forwarded.into_iter().filter_map(|name| {
            let mut value = parts.headers.get(&name)?.clone();
            value.set_sensitive(true);
            Some((name, value))
        });
        Ok(Self { peers: peers.clone(), credential: credential.collect() })
    }
}

pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let found = axum::extract::Path::from_request_parts(parts, state).await;
        found.map(|path| Self(path.0)).map_err(|_| bad_request("invalid_argument", "the path is not UTF-8"))
    }
}

pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let found = axum::extract::Query::try_from_uri(&parts.uri);
        found.map(|query| Self(query.0)).map_err(|error| unreadable("invalid_argument", "the query", &error))
    }
}

/// A JSON object, whatever the `Content-Type`: `curl -d` sends another, and a forged form lacks the CSRF header.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        parse(&read_in_time(request, JSON).await?).map(Self)
    }
}

/// A [`Body`] that has room for files in Base64.
pub struct BodyWithFiles<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for BodyWithFiles<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let body = read_in_time(request, JSON_WITH_FILES).await?;
        let most_values = || body.iter().filter(|byte| matches!(byte, b',' | b'[' | b'{')).count();
        if body.len() > JSON.bytes && most_values() > MAX_VALUES_WITH_FILES {
            return Err(Problem::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                "too_large",
                "a body may pass 4 MiB only with files",
            ));
        }
        parse(&body).map(Self)
    }
}

pub struct File(pub Vec<u8>);

impl<S: Sync> FromRequest<S> for File {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        read_in_time(request, FILE).await.map(Self)
    }
}

struct Limit {
    bytes: usize,
    refusal: &'static str,
}

async fn read_in_time(request: Request, limit: Limit) -> Result<Vec<u8>, Problem> {
    let late = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "timeout", "the body took too long to arrive");
    tokio::time::timeout(BODY_TIMEOUT, read(request, limit)).await.map_err(late)?
}

async fn read(request: Request, limit: Limit) -> Result<Vec<u8>, Problem> {
    let too_large = || Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", limit.refusal);
    let declared = axum::body::HttpBody::size_hint(request.body()).lower();
    let worth_reading = if request.headers().contains_key(EXPECT) { limit.bytes } else { MAX_DRAINED_BYTES };
    if declared > worth_reading as u64 {
        return Err(too_large());
    }
    let (mut chunks, mut body, mut received) = (request.into_body().into_data_stream(), Vec::new(), 0);
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|_| bad_request("invalid_json", "the body was cut short"))?;
        received += chunk.len();
        if received <= limit.bytes {
            body.extend_from_slice(&chunk);
        } else if received > MAX_DRAINED_BYTES {
            break;
        }
    }
    if received > limit.bytes { Err(too_large()) } else { Ok(body) }
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Problem> {
    // serde would take an array for a struct's fields in order.
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(bad_request("invalid_json", "the body must be a JSON object"));
    }
    axum::Json::from_bytes(body).map(|json| json.0).map_err(|error| {
        let is_malformed = error.status() == StatusCode::BAD_REQUEST;
        unreadable(if is_malformed { "invalid_json" } else { "invalid_argument" }, "the body", &error)
    })
}

/// A header's text, if it was sent.
pub fn header(headers: &HeaderMap, name: &str) -> Result<Option<String>, Problem> {
    let text = headers.get(name).map(|value| str::from_utf8(value.as_bytes()).map(str::to_owned));
    text.transpose().map_err(|_| bad_request("invalid_argument", &format!("the header `{name}` is not UTF-8")))
}

/// The key from the `Idempotency-Key` header or from the body, which must agree.
pub fn idempotency_key(headers: &HeaderMap, in_body: Option<String>) -> Result<Option<String>, Problem> {
    match (header(headers, "idempotency-key")?, in_body) {
        (Some(one), Some(other)) if one != other => {
            Err(bad_request("invalid_argument", "`Idempotency-Key` and `idempotency_key` differ"))
        }
        (in_header, in_body) => Ok(in_header.or(in_body)),
    }
}

pub fn bad_request(code: &str, detail: &str) -> Problem {
    Problem::new(StatusCode::BAD_REQUEST, code, prefix(detail, MAX_DETAIL_BYTES))
}

fn unreadable(code: &str, part: &str, rejection: &dyn Error) -> Problem {
    bad_request(code, &format!("{part} cannot be used: {}", rejection.source().unwrap_or(rejection)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use caravan_proto::orchestrator::CreateRunRequest;

    fn refusal(body: &str) -> Problem {
        parse::<CreateRunRequest>(body.as_bytes()).unwrap_err()
    }

    #[test]
    fn what_is_not_a_json_object_is_invalid_json() {
        for body in ["", "{", "[]", "\"hi\"", "{} {}", &"[".repeat(100_000)] {
            let problem = refusal(body);
            assert_eq!((problem.status, problem.code.as_str()), (400, "invalid_json"));
        }
    }

    #[test]
    fn a_wrong_or_misspelt_field_is_named() {
        for (body, field) in [(r#"{"limits":{"max_turns":-1}}"#, "limits.max_turns"), (r#"{"inptu":"hi"}"#, "inptu")] {
            let problem = refusal(body);
            assert_eq!((problem.status, problem.code.as_str()), (400, "invalid_argument"));
            assert!(problem.detail.contains(field), "{}", problem.detail);
        }
    }

    #[test]
    fn deep_or_long_input_gets_a_short_refusal() {
        let deep = format!(r#"{{"metadata":{}1{}}}"#, r#"{"a":"#.repeat(100_000), "}".repeat(100_000));
        for body in [deep, format!(r#"{{"{}":1}}"#, "é".repeat(100_000))] {
            let problem = refusal(&body);
            assert!(problem.status == 400 && problem.detail.len() <= MAX_DETAIL_BYTES);
        }
    }

    #[tokio::test]
    async fn a_body_may_fill_the_limit_but_not_pass_it() {
        let of_size = |size| read(Request::new(vec![b' '; size].into()), JSON);
        assert_eq!(of_size(JSON.bytes).await.unwrap().len(), JSON.bytes);
        assert_eq!(of_size(JSON.bytes + 1).await.unwrap_err().status, 413);
    }

    #[tokio::test]
    async fn an_endless_body_is_refused() {
        let endless = futures::stream::repeat(Ok::<_, Infallible>(bytes::Bytes::from(vec![b' '; 1 << 20])));
        assert_eq!(read(Request::new(axum::body::Body::from_stream(endless)), JSON).await.unwrap_err().status, 413);
    }
}
