use super::claims::claim_and_die;
use super::*;
use caravan_chassis::db::Sql;

#[tokio::test]
async fn staff_page_through_their_own_tenants_calls_that_are_not_read_only() {
    on_both_databases(&SCHEMA, async |db| {
        let server = LegacyServer::start([tool("book", &[]), tool("look", &["readOnly"])]);
        let setup = Setup::allowing(&server);
        let (client, _tools) = setup.start(&db);
        let book = |user| Call { caller: Some(person(user)), ..call("book", json!({"for": "a\0b"})) };
        let calls = [book("ann"), book("bob"), book("ann"), book("olga"), call("look", json!({}))];
        for call in &calls {
            client.ok(call).await;
        }
        let keys = |items: Vec<AuditedCall>| items.into_iter().map(|call| call.call_id).collect::<Vec<_>>();
        let key = |index: usize| calls[index].call_id.clone();

        let paged = |page_token| ListCallsRequest { page_size: 2, page_token, ..ListCallsRequest::default() };
        let first = client.calls("sam", paged(String::new())).await.unwrap();
        let last = client.calls("sam", paged(first.next_page_token)).await.unwrap();
        assert_eq!((&first.items[0].input, first.items[0].decision()), (&calls[2].input, Verdict::Allowed));
        assert_eq!(keys([first.items, last.items].concat()), [key(2), key(1), key(0)]);
        assert_eq!(last.next_page_token, "");

        let all = ListCallsRequest::default;
        for (reader, filter, expected) in [
            ("olga", all(), vec![key(3)]),
            ("root", ListCallsRequest { user: Some("bob".into()), ..all() }, vec![key(1)]),
            ("sam", ListCallsRequest { run_id: Some(calls[0].run_id.clone()), ..all() }, vec![key(0)]),
            ("sam", ListCallsRequest { tool: Some("mcp__t__look".into()), ..all() }, vec![]),
            ("sam", ListCallsRequest { status: CallStatus::Error.into(), ..all() }, vec![]),
        ] {
            assert_eq!(keys(client.calls(reader, filter).await.unwrap().items), expected);
        }
        assert_eq!(client.calls("ann", all()).await.unwrap_err().code(), Code::PermissionDenied);
    })
    .await;
}

#[tokio::test]
async fn staff_find_an_orphaned_call_and_record_its_outcome_once() {
    on_both_databases(&SCHEMA, async |db| {
        let setup = Setup::new(json!({}));
        let (client, _tools) = setup.start(&db);
        let book = call("book", json!({}));
        let resolve = async |by, status: CallStatus| {
            let (run_id, call_id) = (book.run_id.clone(), book.call_id.clone());
            let request = ResolveCallRequest { run_id, call_id, status: status.into(), note: "PNR\0ABC".into() };
            let answer = client.0.tools().resolve_call(from(by, request)).await;
            answer.map(|answer| answer.into_inner().call.unwrap()).map_err(|status| status.code())
        };
        claim_and_die(&db, &book).await;
        assert_eq!(resolve("sam", CallStatus::Ok).await, Err(Code::Aborted), "it may still be in flight");

        db.execute(Sql::new("UPDATE tool_calls SET lease_until = lease_until - 60000")).await.unwrap();
        let unknown = ListCallsRequest { status: CallStatus::Unknown.into(), ..ListCallsRequest::default() };
        assert_eq!(client.calls("sam", unknown.clone()).await.unwrap().items.len(), 1);

        assert_eq!(resolve("ann", CallStatus::Ok).await, Err(Code::PermissionDenied));
        assert_eq!(resolve("olga", CallStatus::Ok).await, Err(Code::NotFound));
        assert_eq!(resolve("sam", CallStatus::Denied).await, Err(Code::InvalidArgument));
        let resolved = resolve("sam", CallStatus::Ok).await.unwrap();
        assert_eq!((resolved.status(), resolved.resolved_by(), resolved.note()), (CallStatus::Ok, "sam", "PNR\0ABC"));
        assert_eq!(resolve("sam", CallStatus::Ok).await, Ok(resolved));
        assert_eq!(resolve("root", CallStatus::Error).await, Err(Code::Aborted));
        assert!(client.calls("sam", unknown).await.unwrap().items.is_empty());
    })
    .await;
}
