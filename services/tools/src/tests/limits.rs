use super::*;
use caravan_chassis::db::Sql;
use futures::future::join_all;

#[tokio::test]
async fn a_user_makes_only_so_many_changes_a_minute_across_replicas() {
    on_both_databases(&SCHEMA, async |db| {
        let server = LegacyServer::start([tool("book", &[]), tool("look", &["readOnly"])]);
        let setup = Setup::allowing(&server).file("caravan.toml", "[tools]\nmutations_per_minute = 3");
        let replicas = [setup.start(&db), setup.start(&db)];
        let (client, book) = (&replicas[0].0, || call("book", json!({})));

        let calls: Vec<_> = (0..10).map(|_| book()).collect();
        let outcomes =
            join_all(calls.iter().zip(replicas.iter().cycle()).map(|(call, (to, _))| to.try_call(call))).await;
        let is_denied = |it: &&_| matches!(it, Ok(Outcome::Result(result)) if result.status() == CallStatus::Denied);
        assert_eq!((outcomes.iter().filter(is_denied).count(), server.calls().len()), (7, 3));
        client.ok(&call("look", json!({}))).await;
        client.ok(&Call { caller: Some(person("bob")), ..book() }).await;

        db.execute(Sql::new("UPDATE tool_rates SET began_at = began_at - 60000")).await.unwrap();
        let first = book();
        for call in [&first, &first, &first, &book(), &book()] {
            client.ok(call).await;
        }
        assert!(client.expect(CallStatus::Denied, &book()).await.text.contains("3 changes a minute"));
    })
    .await;
}

#[tokio::test]
async fn in_read_only_mode_the_other_tools_do_not_exist() {
    on_both_databases(&SCHEMA, async |db| {
        let server = LegacyServer::start([tool("book", &[]), tool("look", &["readOnly"])]);
        for setup in [
            Setup::allowing(&server).file("caravan.toml", "[tools]\nread_only = true"),
            Setup::allowing(&server).variable("CARAVAN_READ_ONLY", "1"),
        ] {
            let (client, _tools) = setup.start(&db);
            assert_eq!(client.names("main").await, ["mcp__t__look"]);
            assert_eq!(client.catalog("root").await.items.len(), 1);
            assert!(!client.ok(&builtin("ToolSearch", json!({"query": "book"}))).await.contains("book"));
            let approved = decided(&call("book", json!({})), "ann", true, "");
            assert!(client.expect(CallStatus::Error, &approved).await.text.contains("no tool named"));
        }
        assert!(server.calls().is_empty());
    })
    .await;
}

#[tokio::test]
async fn calls_beyond_a_servers_limit_wait_unclaimed() {
    on_both_databases(&SCHEMA, async |db| {
        let server = LegacyServer::start([tool("book", &[])]);
        let setup = Setup::new(json!({"t": {"url": server.url, "maxConcurrentCalls": 2}}));
        let setup = setup.rules(json!({"allow": ["mcp__t__*"]}));
        let (client, _tools) = setup.start(&db);
        let held = [(); 2].map(|()| client.spawn(CallStatus::Ok, &call("book", json!({"hold": true}))));
        server.until(|memory| memory.calls.len() == 2).await;

        let (dropped, patient) = (call("book", json!({})), call("book", json!({})));
        let waiting = [client.spawn(CallStatus::Cancelled, &dropped), client.spawn(CallStatus::Ok, &patient)];
        // By the time that a dead claimant is found out, both would have been sent.
        let orphan = call("book", json!({}));
        claims::claim_and_die(&db, &orphan).await;
        client.expect(CallStatus::Unknown, &orphan).await;
        assert_eq!((client.close(&dropped).await.status(), server.calls().len()), (CallStatus::Cancelled, 2));

        server.release();
        join_all(held.into_iter().chain(waiting)).await.into_iter().for_each(|call| drop(call.unwrap()));
        assert_eq!(server.calls().len(), 3);
    })
    .await;
}

#[tokio::test]
async fn a_server_that_keeps_failing_is_left_alone_and_one_that_refuses_is_not() {
    let server = LegacyServer::start([tool("look", &["readOnly"])]);
    let setup = Setup::allowing(&server);
    let (client, _tools) = setup.start(&unusable_database(&setup));
    for status in [[422; 5], [502; 5]].concat() {
        let text = client.expect(CallStatus::Error, &call("look", json!({ "http_status": status }))).await.text;
        assert!(text.contains(&status.to_string()), "{text}");
    }
    let sent = server.calls().len();
    assert!(client.expect(CallStatus::Error, &call("look", json!({}))).await.text.contains("left alone"));
    assert_eq!((server.calls().len(), client.catalog("root").await.servers[0].state()), (sent, ServerState::Down));
}
