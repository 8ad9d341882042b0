//! Input requests: between rounds, and in mid-call.

use super::*;
use futures::future::join_all;

fn form(message: &str) -> Value {
    let fields =
        json!({"seat": {"type": "string", "enum": ["aisle", "window"]}, "bags": {"type": "integer", "default": 1}});
    json!({"message": message, "requestedSchema": {"type": "object", "properties": fields, "required": ["seat"]}})
}

fn page(url: &str) -> Value {
    json!({"mode": "url", "message": "Pay", "url": url})
}

fn needs(state: &str, requests: &[(&str, Value)]) -> Value {
    let wrap =
        |(key, params): &(&str, Value)| (key.to_string(), json!({"method": "elicitation/create", "params": params}));
    json!({"resultType": "input_required", "requestState": state, "inputRequests": Value::from_iter(requests.iter().map(wrap))})
}

fn done() -> Value {
    json!({"content": [{"type": "text", "text": "Done."}]})
}

fn aisle() -> Option<Value> {
    Some(json!({"seat": "aisle"}))
}

fn accepted() -> Value {
    json!({"action": "accept", "content": {"seat": "aisle", "bags": 1}})
}

fn desk() -> (LegacyServer, Setup) {
    let server = LegacyServer::start([tool("book", &[]), tool("look", &["readOnly"])]);
    let setup = Setup::allowing(&server);
    (server, setup)
}

#[tokio::test]
async fn each_round_of_a_change_is_sent_once_whichever_replicas_are_asked() {
    on_both_databases(&SCHEMA, async |db| {
        let (server, setup) = desk();
        let setup = setup.file("caravan.toml", "[tools]\nmutations_per_minute = 4");
        let replicas = [setup.start(&db), setup.start(&db)];
        let everywhere = async |call: &Call| {
            let outcomes = join_all(replicas.iter().cycle().take(4).map(|(to, _)| to.try_call(call))).await;
            let outcomes: Vec<_> = outcomes.into_iter().map(Result::unwrap).collect();
            assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]), "{outcomes:?}");
            if let Outcome::Question(question) = &outcomes[0] { question.clone() } else { Question::default() }
        };
        let both = needs("one", &[("a", form("Seat?")), ("b", page("https://pay.example/1"))]);
        let first = call("book", json!({"rounds": [both, needs("two", &[("c", form("Back?"))]), done()]}));

        let seat = everywhere(&first).await;
        assert_eq!((&*seat.message, seat.schema.is_some()), ("Seat?", true));
        let second = answered(&first, &seat, aisle());
        let pay = everywhere(&second).await;
        assert_eq!((pay.url(), server.calls().len()), ("https://pay.example/1", 1));
        let third = answered(&second, &pay, Some(json!({})));
        let last = answered(&third, &everywhere(&third).await, None);
        everywhere(&last).await;

        for call in [&first, &third, &last] {
            assert_eq!(replicas[0].0.ok(call).await, "Done.");
        }
        let carried = |call: &legacy_server::Received| json!([call.params["requestState"], call.params["inputResponses"]]);
        let expected = json!([[null, null], ["one", {"a": accepted(), "b": {"action": "accept"}}], ["two", {"c": {"action": "decline"}}]]);
        assert_eq!(Value::from_iter(server.calls().iter().map(carried)), expected);
    })
    .await;
}

#[tokio::test]
async fn an_answer_that_misses_the_form_is_asked_for_again() {
    let (server, setup) = desk();
    let (client, _tools) = setup.start(&unusable_database(&setup));
    let mut look = call("look", json!({"rounds": [needs("s", &[("a", form("Seat?"))]), done()]}));
    let mut question = client.question(&look).await;
    for (content, cause) in [
        (json!({}), "\"seat\" is a required"),
        (json!({"seat": "roof"}), "`seat`"),
        (json!({"seat": "aisle", "bag": 2}), "no field `bag`"),
    ] {
        look = answered(&look, &question, Some(content));
        question = client.question(&look).await;
        assert!(question.message.starts_with("Seat?") && question.message.contains(cause), "{}", question.message);
    }
    assert_eq!(client.ok(&answered(&look, &question, aisle())).await, "Done.");
    assert_eq!(server.calls()[1].params["inputResponses"]["a"], accepted());
}

#[tokio::test]
async fn a_waiting_change_is_not_unknown_and_is_never_sent_once_it_is_closed_or_denied() {
    on_both_databases(&SCHEMA, async |db| {
        let (server, setup) = desk();
        let (client, _tools) = setup.start(&db);
        let [closed, denied] = [(); 2].map(|()| call("book", json!({"rounds": [needs("s", &[("a", form("Seat?"))])]})));
        let question = client.question(&closed).await;
        client.question(&denied).await;
        db.execute(caravan_chassis::db::Sql::new("UPDATE tool_calls SET lease_until = 0")).await.unwrap();
        assert_eq!(client.audited(&closed).await.status, None);

        assert_eq!(client.close(&closed).await.status(), CallStatus::Cancelled);
        client.expect(CallStatus::Cancelled, &answered(&closed, &question, aisle())).await;
        let (strict, _tools) = setup.rules(json!({"deny": ["mcp__t__book"]})).start(&db);
        strict.expect(CallStatus::Denied, &answered(&denied, &question, aisle())).await;
        assert_eq!(server.calls().len(), 2);
    })
    .await;
}

#[tokio::test]
async fn only_a_web_page_or_a_form_is_put_to_the_user() {
    let (server, setup) = desk();
    let (client, _tools) = setup.start(&unusable_database(&setup));
    let roots = json!({"resultType": "input_required", "inputRequests": {"r": {"method": "roots/list"}}});
    for (round, cause) in [(needs("s", &[("a", page("javascript:alert(1)"))]), "not http"), (roots, "cannot give")] {
        let text = client.expect(CallStatus::Error, &call("look", json!({ "rounds": [round] }))).await.text;
        assert!(text.contains(cause), "{text}");
    }

    let refusal =
        json!({"code": -32042, "message": "Pay first", "data": {"elicitations": [page("https://pay.example/")]}});
    let look = call("look", json!({"rounds": [refusal, done()]}));
    let question = client.question(&look).await;
    client.expect(CallStatus::Denied, &answered(&look, &question, None)).await;
    assert_eq!(server.calls().len(), 3);
    assert_eq!(client.ok(&answered(&look, &question, Some(json!({})))).await, "Done.");
}

#[tokio::test]
async fn an_answer_reaches_a_server_that_waits_on_another_replica() {
    on_both_databases(&SCHEMA, async |db| {
        let (server, setup) = desk();
        let ((holder, _), (other, _)) = (setup.start(&db), setup.start(&db));
        for name in ["book", "look"] {
            let first = call(name, json!({"ask": [form("Seat?"), form("Back?")]}));
            let seat = holder.question(&first).await;
            assert!(seat.expires_at.is_some());
            let second = answered(&first, &seat, aisle());
            let back = other.question(&second).await;
            assert_eq!((&*back.message, &other.question(&second).await), ("Back?", &back));

            let text = other.ok(&answered(&second, &back, None)).await;
            assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), json!([accepted(), {"action": "decline"}]));
        }
        assert_eq!(server.calls().len(), 2);
    })
    .await;
}

#[tokio::test]
async fn a_waiting_server_is_told_when_the_run_ends_or_its_replica_stops() {
    on_both_databases(&SCHEMA, async |db| {
        let (server, setup) = desk();
        let ((holder, tools), (other, _)) = (setup.start(&db), setup.start(&db));
        let [book, look, outlived] = ["book", "look", "book"].map(|name| call(name, json!({"ask": [form("Seat?")]})));
        for call in [&book, &look] {
            holder.question(call).await;
            other.close(call).await;
        }
        server.until(|memory| memory.answers.len() == 2).await;

        let question = holder.question(&outlived).await;
        tools.shutdown().await;
        let text = other.ok(&answered(&outlived, &question, aisle())).await;
        assert!(text.contains("withdrawn") && text.contains("cancel"), "{text}");
        server.change(|memory| assert!(memory.answers.iter().all(|(_, answer)| answer["action"] == "cancel")));
        assert_eq!(server.calls().len(), 3);
    })
    .await;
}

#[tokio::test]
async fn a_change_whose_waiting_server_was_lost_is_unknown_and_a_read_starts_over() {
    on_both_databases(&SCHEMA, async |db| {
        let (server, setup) = desk();
        let (client, _tools) = setup.start(&db);
        let question = crate::rounds::Round::ask_live(form("Seat?")).unwrap();
        let [book, look] = ["book", "look"].map(|name| call(name, json!({})));
        for call in [&book, &look] {
            claims::claim_and_die(&db, call).await;
            let key = crate::store::Key::of(&person("ann"), call);
            assert!(crate::store::Store::new(db.clone()).ask(&key, "dead", &question).await.unwrap());
        }
        let [book, look] = [book, look].map(|call| answered(&call, &question, aisle()));
        tokio::join!(client.expect(CallStatus::Unknown, &book), client.ok(&look));
        assert_eq!(server.calls().len(), 1);
    })
    .await;
}
