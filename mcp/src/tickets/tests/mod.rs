//! The `tickets` server, through rmcp's client, on real files.

mod formats;

use std::fs;
use std::path::PathBuf;

use futures::future::join_all;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::tests::{Client, assert_has, column, with};

const ADA: &str = "ada@example.com";
const NOTE: &str = "add_ticket_note";

struct Export {
    path: PathBuf,
    _folder: TempDir,
}

impl Export {
    fn of(name: &str, content: impl AsRef<[u8]>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(name), content).unwrap();
        Self { path: folder.path().join(name), _folder: folder }
    }

    fn variables<'a>(&'a self, more: &[(&'a str, &'a str)]) -> Vec<(&'a str, &'a str)> {
        [&[("TICKETS_PATH", self.path.to_str().unwrap())], more].concat()
    }

    async fn staff(&self, more: &[(&str, &str)]) -> Client {
        Client::of("tickets", &self.variables(more)).await.acting_for("sam").with_role("staff")
    }
}

fn desk() -> Export {
    let comments = json!([
        {"body": "We are looking into it.", "public": true, "author": "Sam"},
        {"body": "She is a serial complainer.", "public": false},
        {"body": "Unmarked remark"},
    ]);
    let tickets = json!([
        {"id": 1, "subject": "Dented kettle", "status": "Open", "requester": {"name": "Ada", "email": "Ada@example.com"},
         "created_at": "2026-12-01", "updated_at": "2026-12-24", "comments": comments},
        {"id": 2, "subject": "Invoice", "status": "solved", "requester": "Ada <ada@example.com>", "created_at": "2026-12-02"},
        {"id": 3, "subject": "Kettle for Jo", "status": "open", "requester": "ada@example.com <jo@example.com>",
         "caravan_user": "oidc:1f:77", "created_at": "2026-12-03"},
        {"id": 4, "subject": "Nameless", "requester": "ada", "assignee": {"email": ADA}},
    ]);
    Export::of("tickets.json", tickets.to_string())
}

async fn ids(client: &Client, input: Value) -> Value {
    column(&client.output("search_tickets", input).await["tickets"], "ticket_id")
}

async fn messages(client: &Client, id: &str) -> Value {
    column(&client.output("get_ticket", json!({"ticket_id": id})).await["messages"], "text")
}

#[tokio::test]
async fn staff_search_by_words_status_and_requester_in_pages() {
    let export = desk();
    let staff = export.staff(&[]).await;
    for (input, found) in [
        (json!({}), json!(["1", "3", "2", "4"])),
        (json!({"query": "KETTLE, dent?"}), json!(["1"])),
        (json!({"query": "complainer"}), json!(["1"])),
        (json!({"status": "OPEN"}), json!(["1", "3"])),
        (json!({"requester": "ADA@example.com"}), json!(["1", "2"])),
        (json!({"requester": "me"}), json!([])),
        (json!({"limit": 2, "offset": 1}), json!(["3", "2"])),
    ] {
        assert_eq!(ids(&staff, input.clone()).await, found, "{input}");
    }
    let page = staff.output("search_tickets", json!({"limit": 3})).await;
    assert_eq!((&page["total"], &page["next_offset"]), (&json!(4), &json!(3)));
    assert_has(&staff.output("search_tickets", json!({"status": "closed"})).await["note"], "These have: open, solved");
    assert_eq!(messages(&staff, " #1").await.as_array().unwrap().len(), 3);
}

#[tokio::test]
async fn a_customer_reaches_only_their_own_tickets_and_what_is_marked_public() {
    let export = desk();
    let staff = export.staff(&[]).await;
    let customer = |user| staff.acting_for(user).with_role("user");
    for (user, own) in [(ADA, json!(["1", "2"])), ("oidc:1f:77", json!(["3"])), ("ada", json!([])), ("Ada", json!([]))]
    {
        assert_eq!(ids(&customer(user), json!({})).await, own, "{user}");
    }
    let ada = customer(ADA);
    for input in [json!({"requester": "jo@example.com"}), json!({"query": "Jo"}), json!({"query": "complainer"})] {
        assert_eq!(
            ada.output("search_tickets", input).await,
            json!({"tickets": [], "total": 0, "note": "No ticket matches."})
        );
    }
    assert_eq!(messages(&ada, "1").await, json!(["We are looking into it."]));
    let unknown = ada.failure("get_ticket", json!({"ticket_id": "99"})).await;
    assert_eq!(ada.failure("get_ticket", json!({"ticket_id": "3"})).await, unknown);
    assert_eq!(ada.failure(NOTE, json!({"ticket_id": "3", "text": "Mine now"})).await, unknown);
    let outsider = export.staff(&[("BUSINESS_TENANT", "acme")]).await;
    assert_has(outsider.failure("search_tickets", json!({})).await, "another tenant's records");
}

#[tokio::test]
async fn notes_survive_races_repeats_a_crash_and_a_new_export_and_never_touch_the_export() {
    let export = desk();
    let before = fs::read(&export.path).unwrap();
    let replicas = [export.staff(&[]).await, export.staff(&[]).await];
    let add = async |n: usize| {
        let meta = with(replicas[0].meta(), json!({"caravan/call-key": format!("call-{}", n / 2)}));
        let input = json!({"ticket_id": "2", "text": "=1+1,\"x\"\n\u{0}"});
        replicas[n % 2].call(json!({"name": NOTE, "arguments": input, "_meta": meta})).await.unwrap()
    };
    join_all((0..16).map(add)).await;
    assert_eq!(messages(&replicas[0], "2").await, json!(vec!["=1+1,\"x\"\n\u{0}"; 8]));
    assert_eq!(fs::read(&export.path).unwrap(), before);

    let notes = export.path.with_file_name("tickets.json.notes.jsonl");
    fs::write(&notes, [fs::read(&notes).unwrap(), b"{\"ticket_id\":\"2\",\"text\":\"\xd0".to_vec()].concat()).unwrap();
    let ada = replicas[0].acting_for(ADA).with_role("user");
    for _ in 0..2 {
        ada.output(NOTE, json!({"ticket_id": "#2", "text": "Thanks"})).await;
    }
    fs::write(&export.path, json!([{"id": 2, "subject": "Invoice", "email": ADA}]).to_string()).unwrap();
    assert_eq!((ids(&ada, json!({})).await, messages(&ada, "2").await), (json!(["2"]), json!(["Thanks"])));
    assert_eq!(messages(&replicas[1], "2").await.as_array().unwrap().len(), 9);
}

#[tokio::test]
async fn an_export_that_breaks_is_explained_to_staff_alone_until_it_is_mended() {
    let export = Export::of("tickets.csv", "id,subject\n1,Kettle\n");
    let staff = export.staff(&[("TICKETS_NOTES_PATH", "/no/such/folder/notes")]).await;
    fs::write(&export.path, "id,subject\nJo is ill,Kettle\n").unwrap();
    assert_has(staff.failure("search_tickets", json!({})).await, "line 2: `Jo is ill` is not an id");
    assert!(!staff.with_role("user").failure("search_tickets", json!({})).await.contains("Jo"));
    fs::write(&export.path, "id,subject\n7,Kettle\n").unwrap();
    assert_has(staff.failure(NOTE, json!({"ticket_id": "7", "text": "Hi"})).await, "check TICKETS_NOTES_PATH");
}

#[tokio::test]
async fn a_long_thread_is_read_in_parts_with_none_left_out() {
    let comments = Vec::from_iter((0..30).map(|n| format!("{n} {}", "word ".repeat(300))));
    let ticket = json!({"id": 1, "description": "word ".repeat(9000), "comments": comments});
    let export = Export::of("tickets.json", ticket.to_string());
    let staff = export.staff(&[]).await;
    let (mut seen, mut before) = (Vec::new(), Value::Null);
    loop {
        let mut thread = staff.output("get_ticket", json!({"ticket_id": "1", "before": before})).await;
        assert!(thread["description"].as_str().unwrap().ends_with("[cut]") && thread.to_string().len() < 30_000);
        seen.splice(..0, column(&thread["messages"], "text").as_array().unwrap().clone());
        before = thread["earlier_messages"].take();
        if before.is_null() {
            break;
        }
    }
    assert_eq!(seen, Vec::from_iter(comments.iter().map(|text| text.trim())));
}
