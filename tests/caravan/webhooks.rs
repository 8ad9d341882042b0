//! Webhooks reach the operator's addresses, pass the official library's check, and outlive failures and crashes.

use crate::harness::*;
use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use caravan_chassis::http_server;
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const SECRETS: [&str; 3] = [
    "whsec_b2xkLW9sZC1vbGQtb2xkLW9sZC1vbGQtb2xk",
    "whsec_bmV3LW5ldy1uZXctbmV3LW5ldy1uZXctbmV3",
    "whsec_YmFkLWJhZC1iYWQtYmFkLWJhZC1iYWQtYmFk",
];
const URL_SECRET: &str = "secret-in-the-address";
const VERIFY: &str = "const [secret, requests] = process.argv.slice(1); \
    const webhook = new (require('standardwebhooks').Webhook)(secret); \
    for (const {body, headers} of JSON.parse(requests)) webhook.verify(body, headers);";

#[derive(Default)]
struct Receiver {
    is_down: AtomicBool,
    /// Each as `{headers, body, is_accepted}`.
    requests: Mutex<Vec<Value>>,
}

impl Receiver {
    fn start() -> (Arc<Self>, String) {
        let (receiver, listener) = (Arc::<Self>::default(), http_server::bind(([127, 0, 0, 1], 0).into()).unwrap());
        let url = format!("http://{}/hook?key={URL_SECRET}", listener.local_addr().unwrap());
        let routes = Router::new().route("/hook", post(Self::receive)).with_state(receiver.clone());
        tokio::spawn(http_server::serve(listener, routes));
        (receiver, url)
    }

    async fn receive(State(receiver): State<Arc<Self>>, headers: HeaderMap, body: String) -> StatusCode {
        let headers = Value::from_iter(headers.iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap())));
        let is_accepted = !receiver.is_down.load(Relaxed);
        receiver.requests.lock().push(json!({"headers": headers, "body": body, "is_accepted": is_accepted}));
        if is_accepted { StatusCode::NO_CONTENT } else { StatusCode::SERVICE_UNAVAILABLE }
    }

    fn accepted(&self) -> Vec<Value> {
        let requests = self.requests.lock();
        let accepted = requests.iter().filter(|request| request["is_accepted"] == true);
        accepted.map(|request| text(&request["body"]).parse().unwrap()).collect()
    }

    /// The `data` of a run's event.
    async fn until(&self, kind: &str, run_id: &str) -> Value {
        let find = || self.accepted().into_iter().find(|it| it["type"] == kind && it["data"]["run_id"] == run_id);
        until(kind, async || find().is_some()).await;
        find().unwrap()["data"].take()
    }

    async fn is_signed_with(&self, secret: &str) -> bool {
        let requests = json!(*self.requests.lock()).to_string();
        let node =
            tokio::process::Command::new("node").args(["--eval", VERIFY, secret, &requests]).output().await.unwrap();
        let errors = String::from_utf8_lossy(&node.stderr);
        assert!(node.status.success() || errors.contains("No matching signature"), "{errors}");
        node.status.success()
    }
}

fn send_to(world: &mut World, urls: &[&str]) {
    world.set("CARAVAN_WEBHOOK_URL", urls.join(", "));
    world.set("CARAVAN_WEBHOOK_SECRET", SECRETS[..2].join(","));
}

#[tokio::test]
async fn each_event_is_sent_once_by_two_replicas_and_passes_the_official_check() {
    let (mut world, (receiver, url)) = (World::postgres().await, Receiver::start());
    send_to(&mut world, &[&url]);
    world.write(".mcp.json", json!({"mcpServers": {"shop": {"url": world.mcp.url, "notices": true}}}));
    let (caravan, _replica) = (world.up().await, world.up().await);
    world.play([call("pay", json!({"city": "Private", "crash": true}))]);
    let mut run = caravan.start(json!({"input": "Private", "metadata": {"order": "Заказ 7"}})).await;
    let call_id = run.until("approval").await["call_id"].take();
    let waiting = receiver.until("run.waiting", &run.run_id()).await;
    assert_eq!([&waiting["call_id"], &waiting["tool"]], [&call_id, &json!("mcp__shop__pay")]);
    assert!(text(&waiting["expires_at"]).parse::<jiff::Timestamp>().is_ok());

    caravan.decide(&run, true).await.ok();
    let run = run.finish().await;
    assert_eq!(receiver.until("call.unknown", &run.run_id()).await["call_id"], call_id);
    let ended = receiver.until("run.ended", &run.run_id()).await;
    for field in ["status", "cost_usd", "usage"] {
        assert_eq!(ended[field], run.done()[field]);
    }
    assert_eq!((text(&ended["user"]), text(&ended["metadata"]["order"])), ("admin", "Заказ 7"));

    // A run that is cancelled in the queue has no entry in the log, and a sub-agent's ending is no event.
    world.play([call("Agent", json!({"subagent_type": "gpt", "prompt": "Go"})), Reply::say("Gone."), endless("Wait")]);
    let mut active = caravan.start("first").await;
    active.until("text").await;
    let queued = caravan.start(active.then("second")).await;
    caravan.cancel(&queued).await;
    assert_eq!(receiver.until("run.ended", &queued.run_id()).await["status"], "cancelled");

    world.play([call("look", json!({"notices": [{"user": "bob", "text": "Ann has paid."}]}))]);
    let notifying = caravan.run("go").await.run_id();
    let notice = receiver.until("notice", &notifying).await;
    assert_eq!((text(&notice["to"]), text(&notice["text"])), ("bob", "Ann has paid."));
    receiver.until("run.ended", &notifying).await;

    assert_eq!(receiver.accepted().len(), 6);
    assert!(!json!(receiver.accepted()).to_string().contains("Private"));
    for (secret, is_right) in SECRETS.into_iter().zip([true, true, false]) {
        assert_eq!(receiver.is_signed_with(secret).await, is_right);
    }
}

#[tokio::test]
async fn an_event_waits_out_a_failing_address_and_a_crash_and_holds_up_no_other() {
    let mut world = World::sqlite().await;
    let [(failing, first), (healthy, second)] = [(); 2].map(|()| Receiver::start());
    failing.is_down.store(true, Relaxed);
    send_to(&mut world, &[&first, &second]);
    world.set("CARAVAN_WEBHOOK_EVENTS", "run.ended");
    let mut caravan = world.up().await;
    world.play([call("book", json!({"crash": true}))]);
    let run = caravan.run("go").await;
    healthy.until("run.ended", &run.run_id()).await;
    until("a second attempt", async || failing.requests.lock().len() == 2).await;
    // A later write, after which the second attempt's outcome is stored too.
    let later = caravan.run("again").await;
    healthy.until("run.ended", &later.run_id()).await;

    caravan.kill();
    failing.is_down.store(false, Relaxed);
    caravan.restart().await;
    failing.until("run.ended", &run.run_id()).await;
    let mut attempts = failing.requests.lock().clone();
    attempts.retain(|request| text(&request["body"]).contains(&run.run_id()));
    let event = |request: &Value| (request["headers"]["webhook-id"].clone(), request["body"].clone());
    assert!(attempts.len() >= 3 && attempts.iter().all(|attempt| event(attempt) == event(&attempts[0])));
    assert!(healthy.accepted().iter().all(|event| event["type"] == "run.ended"));
    assert!(failing.is_signed_with(SECRETS[0]).await);
    assert!(![URL_SECRET, SECRETS[0]].iter().any(|secret| world.log().contains(secret)));
}
