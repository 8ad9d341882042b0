//! GitHub's REST API for one pull request: its files, and its reviews with their comments.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::path::Path;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::server::Server;

const PULL: &str = "/repos/example/shop/pulls/7";
const FILES_MAX: usize = 3000;
const BODY_CHARS_MAX: usize = 65_536;

const SAMPLE_GUIDE: &str = "# Conventions\n\n## SQL\n\nPass values to a SQL query as parameters. Never format them into it.\n\n\
    ## Money\n\nMoney is whole cents. A float loses them.\n";
const SAMPLE_CODE: &str = "def total(order):\n    return sum(line.cents for line in order.lines)\n";
const SAMPLE_PATCH: &str = r#"@@ -1,2 +1,12 @@
 def total(order):
     return sum(line.cents for line in order.lines)
+
+
+def refund(db, order_id, amount):
+    order = db.query(f"SELECT * FROM orders WHERE id = {order_id}")
+    # TODO: refuse more than the order's total
+    cents = int(float(amount) * 100)
+    try:
+        db.add_refund(order, cents)
+    except:
+        pass"#;

/// A running GitHub. It stops when dropped.
pub struct GitHub {
    server: Server,
    records: Arc<Mutex<Records>>,
}

/// What goes wrong with one attempt to post a review.
#[derive(Clone, Copy)]
pub enum ReviewFault {
    /// Nothing is stored, and this is the status. A 429 says to retry at once.
    Refuse(u16),
    /// The review is stored, and the answer is a 502.
    LoseAnswer,
}

#[derive(Default)]
struct Records {
    pull: Value,
    files: Vec<Value>,
    reviews: Vec<Value>,
    faults: VecDeque<ReviewFault>,
}

impl GitHub {
    /// A workflow's token.
    pub const TOKEN: &str = "simulated-workflow-token";
    /// The token of a person, `ada`.
    pub const PERSONAL_TOKEN: &str = "simulated-personal-token";
    pub const SAMPLE: &str = "example/shop#7";

    pub async fn start() -> io::Result<Self> {
        let records = Arc::<Mutex<Records>>::default();
        let router = Router::new().fallback(answer).with_state(records.clone());
        Ok(Self { server: Server::start(router, CancellationToken::new()).await?, records })
    }

    /// The demo's pull request. Its base branch is written to `code`.
    pub async fn with_sample(code: &Path) -> io::Result<Self> {
        std::fs::write(code.join("CONVENTIONS.md"), SAMPLE_GUIDE)?;
        std::fs::write(code.join("orders.py"), SAMPLE_CODE)?;
        let github = Self::start().await?;
        let files = [("orders.py", Some(SAMPLE_PATCH)), ("refund-button.png", None)];
        github.push("Lets staff refund an order.", [&"1".repeat(40), &"2".repeat(40)], files);
        Ok(github)
    }

    pub fn url(&self) -> &str {
        self.server.url()
    }

    /// Replaces what the pull request proposes. Its reviews stay. A file with no patch is binary or very large.
    pub fn push<'a>(
        &self,
        body: &str,
        [base, head]: [&str; 2],
        files: impl IntoIterator<Item = (&'a str, Option<&'a str>)>,
    ) {
        let file = |(name, patch): (&str, Option<&str>)| {
            let changes = patch.unwrap_or_default().lines().filter(|line| line.starts_with(['+', '-'])).count();
            let mut file = json!({"filename": name, "status": "modified", "changes": changes});
            patch.into_iter().for_each(|patch| file["patch"] = json!(patch));
            file
        };
        let mut records = self.records.lock();
        records.files = files.into_iter().map(file).collect();
        let count = records.files.len();
        records.files.truncate(FILES_MAX);
        records.pull = json!({"title": "Add refunds", "body": body, "base": {"sha": base}, "head": {"sha": head}, "changed_files": count});
    }

    /// Oldest first, each as it was posted and with its `user`.
    pub fn reviews(&self) -> Vec<Value> {
        self.records.lock().reviews.clone()
    }

    /// For the next attempts to post, in order.
    pub fn fail(&self, faults: impl IntoIterator<Item = ReviewFault>) {
        self.records.lock().faults.extend(faults);
    }
}

async fn answer(
    State(records): State<Arc<Mutex<Records>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let user = match headers.get("authorization").and_then(|value| value.to_str().ok()?.strip_prefix("Bearer ")) {
        _ if !headers.contains_key("user-agent") => {
            return error(403, "Please make sure your request has a User-Agent header");
        }
        Some(GitHub::TOKEN) => json!({"login": "github-actions[bot]", "type": "Bot"}),
        Some(GitHub::PERSONAL_TOKEN) => json!({"login": "ada", "type": "User"}),
        _ => return error(401, "Bad credentials"),
    };
    let query: BTreeMap<_, _> = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).collect();
    let number = |name: &str, default: usize| query.get(name).and_then(|it| it.parse().ok()).unwrap_or(default).max(1);
    let page = |items: &[Value]| {
        Json(items.chunks(number("per_page", 30).min(100)).nth(number("page", 1) - 1).unwrap_or_default())
            .into_response()
    };
    let mut records = records.lock();
    match (method.as_str(), uri.path().strip_prefix(PULL)) {
        ("GET", Some("")) => Json(&records.pull).into_response(),
        ("GET", Some("/files")) => page(&records.files),
        ("GET", Some("/reviews")) => {
            page(&Vec::from_iter(records.reviews.iter().map(|it| json!({"body": it["body"], "user": it["user"]}))))
        }
        ("GET", Some("/comments")) => {
            let comments = records.reviews.iter().flat_map(|review| {
                comments(review).map(|it| json!({"path": it["path"], "body": it["body"], "user": review["user"]}))
            });
            page(&Vec::from_iter(comments))
        }
        ("POST", Some("/reviews")) => records.post(serde_json::from_slice(&body).unwrap_or_default(), user),
        ("GET", None) if uri.path() == "/user" && user["type"] == "Bot" => {
            error(403, "Resource not accessible by integration")
        }
        ("GET", None) if uri.path() == "/user" => Json(user).into_response(),
        _ => error(404, "Not Found"),
    }
}

impl Records {
    fn post(&mut self, mut review: Value, user: Value) -> Response {
        let fault = self.faults.pop_front();
        let has_body =
            |item: &Value| item["body"].as_str().is_some_and(|it| (1..=BODY_CHARS_MAX).contains(&it.chars().count()));
        if let Some(ReviewFault::Refuse(status)) = fault {
            return error(status, "Simulated failure");
        } else if !has_body(&review) || !comments(&review).all(has_body) {
            return error(422, "Body is missing or too long");
        } else if !comments(&review).all(|comment| self.has_line(comment)) {
            return error(422, "Line could not be resolved");
        }
        review["user"] = user;
        self.reviews.push(review);
        let address = format!("https://github.example/example/shop/pull/7#pullrequestreview-{}", self.reviews.len());
        if fault.is_some() { error(502, "Server Error") } else { Json(json!({"html_url": address})).into_response() }
    }

    /// Judged by the hunks' headers alone, which is not how the client counts.
    fn has_line(&self, comment: &Value) -> bool {
        let patch =
            self.files.iter().find(|file| file["filename"] == comment["path"]).and_then(|it| it["patch"].as_str());
        let covers = |header: &str| {
            let range = header.split(' ').nth(if comment["side"] == "LEFT" { 1 } else { 2 })?.get(1..)?;
            let (start, length) = range.split_once(',').unwrap_or((range, "1"));
            Some(comment["line"].as_u64()?.checked_sub(start.parse().ok()?)? < length.parse().ok()?)
        };
        patch.unwrap_or_default().lines().any(|line| line.starts_with("@@") && covers(line) == Some(true))
    }
}

fn comments(review: &Value) -> impl Iterator<Item = &Value> {
    review["comments"].as_array().into_iter().flatten()
}

fn error(status: u16, message: &str) -> Response {
    let wait = (status == 429).then_some([("retry-after", "0")]);
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    (status, wait, Json(json!({"message": message}))).into_response()
}
