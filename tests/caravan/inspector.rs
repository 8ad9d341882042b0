//! The MCP Inspector's command line lists every tool of every built-in server, and calls each once.
//!
//! To cover a new server, add its calls below and its simulator to `Demo::env`.

use crate::harness::*;
use caravan_sim::{Demo, Duffel, Stripe};
use jiff::{ToSpan, ZonedDateTime};
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::path::PathBuf;

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";

struct Inspector {
    home: PathBuf,
    called: Mutex<BTreeSet<String>>,
}

impl Inspector {
    /// Also checks what the server logs: one line for a call, in the client's trace, and no key.
    async fn request(&self, server: &str, options: &[&str]) -> Value {
        let mut command = tokio::process::Command::new("mcp-inspector");
        command.args(["--cli", "--config", "servers.json", "--format", "json", "--server", server]).args(options);
        command.args(["--metadata", &format!("traceparent=00-{TRACE}-00f067aa0ba902b7-01")]);
        // It would otherwise use the keychain and the home folder of whoever runs the tests.
        command.env("MCP_INSPECTOR_SECRET_STORE", "memory").env("HOME", &self.home).current_dir(&self.home);
        let ended = patiently("the Inspector", command.kill_on_drop(true).output()).await;
        let ended = ended.expect("mcp-inspector is on PATH");
        let [output, errors] = [&ended.stdout, &ended.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert!(ended.status.success(), "{options:?}: {output}{errors}");
        let logged = Vec::from_iter(errors.lines().filter(|line| line.contains("tool called")));
        assert_eq!(logged.len(), usize::from(options.contains(&"tools/call")), "{errors}");
        assert!(
            logged.iter().all(|line| serde_json::from_str::<Value>(line).unwrap()["trace_id"] == TRACE),
            "{errors}"
        );
        assert!([Duffel::TOKEN, Stripe::KEY].iter().all(|key| !format!("{output}{errors}").contains(key)));
        serde_json::from_str::<Value>(&output).unwrap()["result"].take()
    }

    /// Tools are listed in the older protocol era, and called in the newer.
    async fn call(&self, server: &str, tool: &str, input: Value) -> Value {
        self.call_with(server, tool, input, &[]).await
    }

    async fn call_with(&self, server: &str, tool: &str, input: Value, options: &[&str]) -> Value {
        self.called.lock().insert(format!("{server} {tool}"));
        let call = ["--method", "tools/call", "--tool-name", tool, "--tool-args-json", &input.to_string()];
        self.request(server, &[&call[..], &["--protocol-era", "modern"], options].concat()).await["structuredContent"]
            .take()
    }
}

fn in_days(days: i32) -> String {
    (ZonedDateTime::now().date() + days.days()).to_string()
}

/// The input that books what was quoted.
fn order(quote: &Value, mut rest: Value) -> Value {
    for (field, from) in [("summary", "summary"), ("amount", "total"), ("currency", "currency")] {
        rest[field] = quote[from].clone();
    }
    rest["email"] = json!("ada@example.com");
    rest["phone_number"] = json!("+442079460000");
    rest
}

async fn cancel(inspector: &Inspector, server: &str, tool: &str, booking: &Value) {
    let mut input = booking["if_cancelled"].clone();
    input["booking_id"] = booking["booking_id"].clone();
    assert_eq!(inspector.call(server, tool, input).await["status"], "cancelled");
}

async fn villas(inspector: &Inspector) {
    let price = json!({"amount": "100", "currency": "EUR"});
    let listing = json!({"name": "Hut", "place": "Lamai", "max_guests": 2, "nightly_price": price});
    let villa = inspector.call("villas", "save_villa", listing).await["villa_id"].take();
    let at_villa = async |tool, mut input: Value| {
        input["villa_id"] = villa.clone();
        inspector.call("villas", tool, input).await
    };
    let stay = json!({"villa_name": "Hut", "check_in": in_days(9), "check_out": in_days(10), "guests": 2,
        "guest_name": "Ada", "total": price});
    let booking = at_villa("request_stay", stay).await;
    let mut about = json!({"booking_id": booking["booking_id"], "summary": booking["summary"], "confirm": true});
    assert_eq!(inspector.call("villas", "decide_request", about.clone()).await["status"], "confirmed");
    about.as_object_mut().unwrap().remove("confirm");
    assert_eq!(inspector.call("villas", "cancel_stay", about).await["status"], "cancelled");
    assert_eq!(inspector.call("villas", "search_villas", json!({})).await["villas"][0]["villa_id"], villa);
    for (tool, input, field) in [
        ("set_calendar", json!({"first_night": in_days(1), "last_night": in_days(2), "closed": true}), "/calendar/0"),
        ("save_house_document", json!({"title": "Rules", "text": "No cats."}), "/titles/0"),
        ("read_house_documents", json!({}), "/documents/0"),
        ("get_villa", json!({}), "/calendar/2"),
        ("list_bookings", json!({}), "/bookings/0"),
        ("get_statement", json!({"month": "2027-01"}), "/net"),
    ] {
        assert!(at_villa(tool, input).await.pointer(field).is_some(), "{tool}");
    }
    let code = at_villa("set_manager", json!({"invite": true})).await["code"].take();
    let manager = ["--tool-metadata", r#"caravan/caller={"tenant": "", "user": "max"}"#];
    let managed = inspector.call_with("villas", "accept_invitation", json!({"code": code}), &manager).await;
    assert_eq!(managed["hosting"]["you_are"], "manager");
}

async fn flights(inspector: &Inspector) {
    let call = async |tool, input| inspector.call("flights", tool, input).await;
    let found =
        call("search_flights", json!({"origin": "Москва", "destination": "Киото", "departure_date": in_days(30)}))
            .await;
    let id = &found["offers"][0]["offer_id"];
    let offer = call("get_flight_offer", json!({"offer_id": id})).await;
    let ada =
        json!({"title": "ms", "gender": "f", "given_name": "Ada", "family_name": "King", "born_on": "1990-12-10"});
    let made = call("book_flight", order(&offer, json!({"offer_id": id, "passengers": [ada]}))).await;
    let booking = call("get_flight_booking", json!({"booking_id": made["booking_id"], "quote_refund": true})).await;
    cancel(inspector, "flights", "cancel_flight_booking", &booking).await;
}

async fn hotels(inspector: &Inspector) {
    let call = async |tool, input| inspector.call("hotels", tool, input).await;
    let found =
        call("search_hotels", json!({"place": "Kyoto", "check_in": in_days(31), "check_out": in_days(33)})).await;
    let rate = call("get_hotel_rates", json!({"result_id": found["hotels"][0]["result_id"]})).await["rates"][0].take();
    let guests = json!([{"given_name": "Ada", "family_name": "King"}]);
    let made = call("book_hotel", order(&rate, json!({"rate_id": rate["rate_id"], "guests": guests}))).await;
    let booking = call("get_hotel_booking", json!({"booking_id": made["booking_id"]})).await;
    cancel(inspector, "hotels", "cancel_hotel_booking", &booking).await;
}

/// Its resources and its prompt too.
async fn product(inspector: &Inspector) {
    let call = async |tool, input| inspector.call("product", tool, input).await;
    let customer = call("search_customers", json!({"query": "Ann Lee"})).await["customers"][0]["customer_id"].take();
    let order = call("get_customer_orders", json!({"customer": customer})).await["orders"][0].take();
    let refund = json!({"order_id": order["order_id"], "amount": "5.00", "currency": order["currency"]});
    assert_eq!(call("create_refund", refund).await["status"], "succeeded");
    let report = call("get_revenue_report", json!({"start_date": in_days(-1), "end_date": in_days(1)})).await;
    assert_eq!(report["complete"], true);

    let ask = async |options: &[&str]| inspector.request("product", &[&["--method"], options].concat()).await;
    let resources = ask(&["resources/list"]).await["resources"].take();
    assert_eq!(column(resources.as_array().unwrap(), "uri"), ["product://plans", "product://status"]);
    for (uri, part) in [("product://plans", "Tea Club"), ("product://status", r#""stripe":"up""#)] {
        assert!(text(&ask(&["resources/read", "--uri", uri]).await["contents"][0]["text"]).contains(part));
    }
    assert_eq!(column(ask(&["prompts/list"]).await["prompts"].as_array().unwrap(), "name"), ["weekly_review"]);
    let review = ask(&["prompts/get", "--prompt-name", "weekly_review", "--prompt-args", "last_day=2027-01-10"]).await;
    assert!(text(&review["messages"][0]["content"]["text"]).contains("from 2027-01-04 to 2027-01-10"));
}

/// The calls that need no other's result, each with a field that its own must have.
fn single_calls() -> Vec<(&'static str, &'static str, Value, &'static str)> {
    let day = in_days(2);
    let plan = json!({
        "title": "A day out", "summary": "On foot.", "start_date": day, "end_date": day, "party": {"adults": 1},
        "days": [{"date": day, "place": "Kyoto"}],
    });
    vec![
        ("weather", "get_weather", json!({"place": "Kyoto", "start_date": day, "end_date": day}), "/forecast/0"),
        ("docs", "search_docs", json!({"query": "hotel limit"}), "/results/0/path"),
        ("docs", "read_doc", json!({"path": "travel-policy.md"}), "/text"),
        ("docs", "search_travel_guide", json!({"query": "Kyoto"}), "/results/0/url"),
        ("tickets", "search_tickets", json!({"query": "kettle"}), "/tickets/0/ticket_id"),
        ("tickets", "get_ticket", json!({"ticket_id": "1042"}), "/messages/0/text"),
        ("tickets", "add_ticket_note", json!({"ticket_id": "1042", "text": "Called back."}), "/noted_at"),
        ("trip", "save_itinerary", plan, "/checks/beds"),
        ("trip", "list_bookings", json!({}), "/count"),
        ("trip", "check_visa", json!({"passport": "GB", "destinations": ["JP"]}), "/table_date"),
        ("trip", "convert_currency", json!({"amount": "10", "from": "EUR", "to": "JPY"}), "/rate_date"),
        ("git", "git.branch", json!({}), "/branch"),
        ("git", "git.changed", json!({}), "/files/0/path"),
        ("git", "git.diff", json!({}), "/diff"),
        ("files", "docs.read", json!({"path": "BACKLOG.md"}), "/text"),
        ("files", "docs.search", json!({"query": "login"}), "/results/0/path"),
        ("files", "backlog.list", json!({}), "/items/0/id"),
        ("files", "backlog.close", json!({"id": "B-1"}), "/diff"),
    ]
}

#[tokio::test]
async fn the_inspector_lists_and_calls_every_tool() {
    let (world, providers) = (World::sqlite().await, Demo::start().await.unwrap());
    let mut env = Value::from_iter(providers.env());
    env["DOCS_INDEX_PATH"] = json!(concat!(env!("CARGO_MANIFEST_DIR"), "/apps/travel/policies"));
    env["VILLAS_DATA_DIR"] = json!(world.folder());
    env["PROJECT_ROOT"] = json!(Checkout::new(&world).path);
    let entry = |name| json!({"command": env!("CARGO_BIN_EXE_caravan"), "args": ["mcp", name], "env": env});
    let servers = Value::from_iter(caravan_mcp::NAMES.iter().map(|name| (*name, entry(name))));
    std::fs::write(world.folder().join("servers.json"), json!({"mcpServers": servers}).to_string()).unwrap();
    let inspector = Inspector { home: world.folder().to_owned(), called: Mutex::default() };

    let others = async {
        for (server, tool, input, field) in single_calls() {
            let output = inspector.call(server, tool, input).await;
            assert!(output.pointer(field).is_some(), "{tool}: {output}");
        }
    };
    tokio::join!(flights(&inspector), hotels(&inspector), product(&inspector), villas(&inspector), others);

    let mut listed = BTreeSet::new();
    for server in caravan_mcp::NAMES {
        let tools = inspector.request(server, &["--method", "tools/list", "--strict"]).await;
        listed.extend(column(tools["tools"].as_array().unwrap(), "name").iter().map(|tool| format!("{server} {tool}")));
    }
    assert_eq!(*inspector.called.lock(), listed);
}
