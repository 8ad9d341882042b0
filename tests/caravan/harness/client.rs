//! The HTTP API as one caller sees it. Where a request for a run is taken, a string stands for `{"input": …}`.

use super::{PATIENCE, Stream, Value, json, text, until};
use caravan_chassis::money::parse_usd;
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder, Response};
use tonic::transport::Channel;

#[derive(Clone)]
pub struct Client {
    pub url: String,
    pub key: String,
    http: reqwest::Client,
    headers: HeaderMap,
    agent: Option<String>,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    /// Null unless it is JSON.
    pub body: Value,
}

impl Answer {
    pub async fn read(response: Response) -> reqwest::Result<Self> {
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Ok(Self { status, headers, body: serde_json::from_slice(&response.bytes().await?).unwrap_or_default() })
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        assert!((200..300).contains(&self.status), "{self:?}");
        self.body
    }

    /// The status and the code of a problem document, which must say when to retry if a retry may help.
    #[track_caller]
    pub fn problem(&self) -> (u16, &str) {
        assert_eq!(self.headers["content-type"], "application/problem+json", "{self:?}");
        assert_eq!(self.headers.contains_key("retry-after"), matches!(self.status, 429 | 503), "{self:?}");
        (self.status, text(&self.body["code"]))
    }
}

impl Client {
    pub fn new(url: &str, key: &str) -> Self {
        // A pooled connection could be one to a process that has since been killed.
        let http = caravan_chassis::http_client::builder().no_proxy().pool_max_idle_per_host(0).read_timeout(PATIENCE);
        let http = http.tls_certs_only([]).build().unwrap();
        Self { url: url.to_owned(), key: key.to_owned(), http, headers: HeaderMap::new(), agent: None }
    }

    /// The same caller, at another replica.
    pub fn at(&self, other: &Self) -> Self {
        Self { url: other.url.clone(), ..self.clone() }
    }

    /// The same caller, whose runs go to this agent.
    pub fn agent(&self, agent: &str) -> Self {
        Self { agent: Some(agent.to_owned()), ..self.clone() }
    }

    pub fn header(&self, name: &'static str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.insert(name, value.parse().unwrap());
        client
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url)).bearer_auth(&self.key).headers(self.headers.clone())
    }

    pub async fn send(&self, request: RequestBuilder) -> Answer {
        Answer::read(request.send().await.unwrap()).await.unwrap()
    }

    pub async fn get(&self, path: &str) -> Answer {
        self.send(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        self.send(self.request(Method::POST, path).json(&body)).await
    }

    /// Every page of a list.
    pub async fn list(&self, path: &str) -> Vec<Value> {
        let (mut items, mut token) = (Vec::new(), String::new());
        loop {
            let request = self.request(Method::GET, path).query(&[("page_size", "200"), ("page_token", &token)]);
            let mut page = self.send(request).await.ok();
            items.append(page["items"].as_array_mut().unwrap());
            token = page["next_page_token"].as_str().unwrap_or_default().to_owned();
            if token.is_empty() {
                return items;
            }
        }
    }

    pub async fn is_ready(&self) -> bool {
        self.request(Method::GET, "/readyz").send().await.is_ok_and(|response| response.status() == 200)
    }

    pub async fn metrics(&self) -> String {
        self.request(Method::GET, "/metrics").send().await.unwrap().text().await.unwrap()
    }

    /// A gRPC connection to the same port. Each request goes through [`Client::signed`].
    pub async fn channel(&self) -> Channel {
        Channel::from_shared(self.url.clone()).unwrap().connect().await.unwrap()
    }

    pub fn signed<T>(&self, message: T) -> tonic::Request<T> {
        let mut request = tonic::Request::new(message);
        request.metadata_mut().insert("authorization", format!("Bearer {}", self.key).parse().unwrap());
        request
    }

    pub fn run_request(&self, body: impl Into<Value>) -> RequestBuilder {
        let mut body = match body.into() {
            Value::String(input) => json!({"input": input}),
            body => body,
        };
        if let Some(agent) = &self.agent {
            body["agent"] = json!(agent);
        }
        self.request(Method::POST, "/v1/runs").json(&body)
    }

    /// Asks for a run without a stream.
    pub async fn submit(&self, body: impl Into<Value>) -> Answer {
        self.send(self.run_request(body)).await
    }

    /// Starts a run, and reads its first event.
    pub async fn start(&self, body: impl Into<Value>) -> Stream {
        let mut stream = Stream::open(self.run_request(body)).await;
        stream.until("run").await;
        stream
    }

    /// Starts a run, and reads it to its end, whichever that is.
    pub async fn run(&self, body: impl Into<Value>) -> Stream {
        self.start(body).await.finish().await
    }

    /// A run that must complete.
    pub async fn ask(&self, body: impl Into<Value>) -> Stream {
        self.start(body).await.complete().await
    }

    pub fn watch_request(&self, run_id: &str, after: &str) -> RequestBuilder {
        self.request(Method::GET, &format!("/v1/runs/{run_id}/events")).header("last-event-id", after)
    }

    /// A run's events from its start.
    pub async fn watch(&self, run_id: &str) -> Stream {
        Stream::open(self.watch_request(run_id, "")).await
    }

    /// Hangs up on a stream, and goes on with it here, after its last event.
    pub async fn resume(&self, stream: Stream) -> Stream {
        let (request, events) = (self.watch_request(&stream.run_id(), stream.last_id()), stream.events.clone());
        drop(stream);
        Stream::open(request).await.after(events)
    }

    pub async fn get_run(&self, run_id: &str) -> Value {
        self.get(&format!("/v1/runs/{run_id}")).await.ok()
    }

    pub async fn cancel(&self, run: &Stream) {
        self.post(&format!("/v1/runs/{}/cancel", run.run_id()), json!({})).await.ok();
    }

    /// Decides the last approval that the stream has shown.
    pub async fn decide(&self, run: &Stream, approve: bool) -> Answer {
        self.post(&run.approval_path(), json!({"approve": approve})).await
    }

    /// The transcript of the run's conversation.
    pub async fn messages(&self, run: &Stream) -> Vec<Value> {
        self.list(&format!("/v1/conversations/{}/messages", run.conversation_id())).await
    }

    /// Makes a tenant, and returns its id.
    pub async fn tenant(&self, budget_usd: Option<&str>) -> String {
        let name = caravan_chassis::ids::new_id("tenant");
        text(&self.post("/v1/admin/tenants", json!({"name": name, "budget_usd": budget_usd})).await.ok()["id"]).into()
    }

    /// A client with a new key.
    pub async fn member(&self, tenant_id: &str, user: &str, role: &str) -> Self {
        let made = self.post("/v1/admin/keys", json!({"tenant_id": tenant_id, "user": user, "role": role})).await.ok();
        Self { key: text(&made["key"]).to_owned(), ..self.clone() }
    }

    pub async fn until_status(&self, run_id: &str, status: &str) {
        until(&format!("the run to be {status}"), async || self.get_run(run_id).await["status"] == status).await;
    }

    /// Asserts that nothing is held, and that the ledger, the balance and the runs agree. Returns the ledger.
    pub async fn balanced_ledger(&self) -> Vec<Value> {
        let balance = self.get("/v1/billing/balance").await.ok();
        let (ledger, runs) = (self.list("/v1/billing/ledger").await, self.list("/v1/runs").await);
        let sum = |items: &[Value], field| items.iter().map(|item| nanos(&item[field])).sum::<i64>();
        assert_eq!(nanos(&balance["held_usd"]), 0, "money is still held");
        assert_eq!(sum(&ledger, "amount_usd"), nanos(&balance["spent_usd"]), "the ledger and the balance differ");
        assert_eq!(sum(&ledger, "amount_usd"), sum(&runs, "cost_usd"), "the ledger and the runs' costs differ");
        ledger
    }
}

/// An amount on the wire, in nano-dollars.
#[track_caller]
pub fn nanos(dollars: &Value) -> i64 {
    parse_usd(text(dollars)).unwrap()
}
