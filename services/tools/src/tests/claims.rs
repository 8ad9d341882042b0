use super::*;
use crate::store::{Key, Record, Store};
use caravan_chassis::db::testing::new_postgres_database;
use caravan_chassis::db::{Location, Sql};
use std::time::Instant;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

fn booking_server() -> LegacyServer {
    LegacyServer::start([tool("book", &[]), tool("set", &["idempotent"])])
}

/// Leaves what a replica leaves that is killed, or stalls, right after its claim.
pub async fn claim_and_die(db: &Db, call: &Call) {
    let record = Record { caller: &person("ann"), call, verdict: Verdict::Allowed };
    assert!(Store::new(db.clone()).claim(&record, "dead").await.unwrap());
}

#[tokio::test]
async fn repeats_on_two_replicas_send_once_and_share_the_result() {
    on_both_databases(&SCHEMA, async |db| {
        let server = booking_server();
        let setup = Setup::allowing(&server);
        let replicas = [setup.start(&db), setup.start(&db)];
        let book = call("book", json!({"hold": true}));

        let repeats: Vec<_> = (0..8).map(|n| replicas[n % 2].0.spawn(CallStatus::Ok, &book)).collect();
        server.until_called().await;
        server.release();
        for repeat in repeats {
            assert_eq!(repeat.await.unwrap().text, "ran book");
        }
        // Not even the loss of the tool and its rules changes what happened.
        assert_eq!(Setup::new(json!({})).start(&db).0.ok(&book).await, "ran book");
        assert_eq!(server.calls().len(), 1);
    })
    .await;
}

#[tokio::test]
async fn a_call_outlives_its_caller_and_its_lease() {
    on_both_databases(&SCHEMA, async |db| {
        let server = booking_server();
        let setup = Setup::allowing(&server);
        let ((first, _), (second, _)) = (setup.start(&db), setup.start(&db));
        let book = call("book", json!({"hold": true}));
        let caller = first.spawn(CallStatus::Ok, &book);
        server.until_called().await;
        caller.abort();

        let repeat = second.spawn(CallStatus::Ok, &book);
        // By the time that a dead claimant is found out, this one would have been too.
        let orphan = call("book", json!({}));
        claim_and_die(&db, &orphan).await;
        second.expect(CallStatus::Unknown, &orphan).await;
        server.release();
        assert_eq!(repeat.await.unwrap().text, "ran book");
        assert_eq!(server.calls().len(), 1);
    })
    .await;
}

#[tokio::test]
async fn after_its_claimant_dies_a_call_is_unknown_unless_it_is_idempotent() {
    on_both_databases(&SCHEMA, async |db| {
        let server = booking_server();
        let setup = Setup::allowing(&server);
        let (client, _tools) = setup.start(&db);
        let (book, set, closed_set) = (call("book", json!({})), call("set", json!({})), call("set", json!({})));
        for call in [&book, &set, &closed_set] {
            claim_and_die(&db, call).await;
        }
        let died = Instant::now();
        assert_eq!(client.close(&closed_set).await.status(), CallStatus::Unknown);

        let unknown = |call| client.expect(CallStatus::Unknown, call);
        tokio::join!(unknown(&book), unknown(&closed_set), client.ok(&set), client.ok(&set));
        assert!(died.elapsed() < Duration::from_secs(7), "{:?}", died.elapsed());
        let sent: Vec<_> = server.calls().iter().map(|call| call.params["_meta"]["caravan/call-key"].clone()).collect();
        assert_eq!(sent, [format!("{}:{}", set.run_id, set.call_id)]);

        // The claimant had only stalled, and now has the result.
        let late = crate::result::with_text(CallStatus::Ok, "booked");
        Store::new(db.clone()).finish(&Key::of(&person("ann"), &book), "dead", &late).await.unwrap();
        assert_eq!(client.audited(&book).await.text, "booked");
        assert_eq!(client.approver(&again(&book)).await, Role::User, "the model was still told `unknown`");
    })
    .await;
}

#[tokio::test]
async fn a_lost_answer_is_unknown_and_the_tool_then_asks_in_that_conversation() {
    on_both_databases(&SCHEMA, async |db| {
        let server = booking_server();
        let setup = Setup::allowing(&server).file(".mcp.json", json!({"t": {"url": server.url, "timeout": 1000}}));
        let (client, _tools) = setup.start(&db);

        for (index, fault) in
            [json!({"cut": true}), json!({"http_status": 502}), json!({"hold": true})].iter().enumerate()
        {
            let lost = call("book", fault.clone());
            let result = client.expect(CallStatus::Unknown, &lost).await;
            assert_eq!(client.expect(CallStatus::Unknown, &lost).await, result);
            assert_eq!(client.approver(&again(&lost)).await, Role::User);
            assert_eq!(server.calls().len(), index + 1, "{fault}");
        }
        for refusal in [json!({"http_status": 429}), json!({"error": {"code": -32602, "message": "No"}})] {
            let refused = call("book", refusal);
            client.expect(CallStatus::Error, &refused).await;
            client.ok(&Call { input: "{}".into(), ..again(&refused) }).await;
        }
        assert_eq!(client.ok(&call("set", json!({"cut": true}))).await, "ran set");
    })
    .await;
}

#[tokio::test]
async fn a_closed_call_is_never_sent_and_a_finished_one_keeps_its_result() {
    on_both_databases(&SCHEMA, async |db| {
        let server = booking_server();
        let setup = Setup::allowing(&server);
        let (client, _tools) = setup.start(&db);

        for unsent in [call("book", json!({})), call("no\0such", json!({}))] {
            assert_eq!(client.close(&unsent).await.text, "Cancelled.");
            client.expect(CallStatus::Cancelled, &unsent).await;
            assert_eq!(client.audited(&unsent).await.decision(), Verdict::Closed);
        }
        assert!(server.calls().is_empty());

        let finished = call("book", json!({}));
        let result = client.expect(CallStatus::Ok, &finished).await;
        assert_eq!(client.close(&finished).await, result);
    })
    .await;
}

#[tokio::test]
async fn closing_a_call_in_flight_answers_at_once_and_its_result_still_lands() {
    on_both_databases(&SCHEMA, async |db| {
        let server = booking_server();
        let setup = Setup::allowing(&server);
        let (client, _tools) = setup.start(&db);
        let book = call("book", json!({"hold": true}));
        let caller = client.spawn(CallStatus::Ok, &book);
        server.until_called().await;

        let closed = tokio::time::timeout(Duration::from_secs(2), client.close(&book)).await.unwrap();
        assert!(closed.status() == CallStatus::Unknown && closed.text.contains("had been sent"));
        assert_eq!(client.audited(&book).await.status, None);

        server.release();
        caller.await.unwrap();
        assert_eq!(client.audited(&book).await.status(), CallStatus::Ok);
        assert_eq!(client.approver(&again(&book)).await, Role::User);
    })
    .await;
}

#[tokio::test]
async fn an_idempotent_call_that_breaks_after_it_was_closed_is_not_sent_again() {
    on_both_databases(&SCHEMA, async |db| {
        let server = booking_server();
        let setup = Setup::allowing(&server);
        let (client, _tools) = setup.start(&db);
        let set = call("set", json!({"hold": true, "cut": true}));
        let caller = client.spawn(CallStatus::Unknown, &set);
        server.until_called().await;
        assert_eq!(client.close(&set).await.status(), CallStatus::Unknown);

        server.release();
        caller.await.unwrap();
        assert_eq!(server.calls().len(), 1);
    })
    .await;
}

#[tokio::test]
async fn shutdown_claims_nothing_new_and_waits_for_what_is_claimed() {
    on_both_databases(&SCHEMA, async |db| {
        let server = booking_server();
        let setup = Setup::allowing(&server);
        let (client, tools) = setup.start(&db);
        let (book, next) = (call("book", json!({"hold": true})), call("book", json!({})));
        let caller = client.spawn(CallStatus::Ok, &book);
        server.until_called().await;
        caller.abort();

        let mut shutdown = Box::pin(tools.shutdown());
        assert!(futures::poll!(&mut shutdown).is_pending());
        assert_eq!(client.try_call(&next).await.unwrap_err().code(), Code::Unavailable);
        server.release();
        shutdown.await;
        assert_eq!(client.audited(&book).await.status(), CallStatus::Ok);
        assert_eq!(client.try_call(&next).await.unwrap_err().code(), Code::Unavailable);
        setup.start(&db).0.ok(&next).await;
    })
    .await;
}

/// A new PostgreSQL database behind a relay, and the switch that cuts every connection to it.
async fn database_with_a_switch() -> (Db, Db, watch::Sender<bool>) {
    let mut url: reqwest::Url = new_postgres_database().await.parse().unwrap();
    let direct = Db::open(&Location::Postgres(url.to_string()), &SCHEMA).unwrap();
    direct.migrate().await.unwrap();
    let target = url.socket_addrs(|| Some(5432)).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    url.set_host(Some("127.0.0.1")).unwrap();
    url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
    let (switch, is_cut) = watch::channel(false);
    tokio::spawn(async move {
        while let Ok((mut near, _)) = listener.accept().await {
            let (mut far, mut is_cut) = (TcpStream::connect(&*target).await.unwrap(), is_cut.clone());
            tokio::spawn(async move {
                tokio::select! {
                    biased;
                    _ = is_cut.wait_for(|is_cut| *is_cut) => {}
                    _ = tokio::io::copy_bidirectional(&mut near, &mut far) => {}
                }
            });
        }
    });
    (Db::open(&Location::Postgres(url.into()), &SCHEMA).unwrap(), direct, switch)
}

#[tokio::test]
async fn a_result_is_stored_after_an_outage_that_outlasts_the_lease() {
    let (db, direct, switch) = database_with_a_switch().await;
    let server = booking_server();
    let setup = Setup::allowing(&server);
    let ((first, _), (second, _)) = (setup.start(&db), setup.start(&db));
    let book = call("book", json!({"hold": true}));
    let caller = first.spawn(CallStatus::Ok, &book);
    server.until_called().await;
    caller.abort();

    switch.send_replace(true);
    server.release();
    assert_eq!(first.try_call(&again(&book)).await.unwrap_err().code(), Code::Unavailable);
    let lapsed = || Sql::new("SELECT claim FROM tool_calls WHERE status IS NULL AND lease_until < {now}");
    eventually("the lease lapse", async || direct.fetch_first(lapsed()).await.unwrap().is_some()).await;

    switch.send_replace(false);
    eventually("the database again", async || db.check().await.is_ok()).await;
    let repeat = || async { second.try_call(&book).await.map(Response::new) };
    let outcome = caravan_chassis::retry::until_answered("the repeat", repeat).await.unwrap();
    assert!(matches!(outcome, Outcome::Result(result) if result.text == "ran book"));
    assert_eq!(server.calls().len(), 1);
}
