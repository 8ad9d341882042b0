use super::*;

#[tokio::test]
async fn a_huge_result_is_cut_and_its_owner_can_read_the_whole() {
    on_both_databases(&SCHEMA, async |db| {
        let server = LegacyServer::start([tool("look", &["readOnly"]), tool("book", &[])]);
        let setup = Setup::allowing(&server);
        let (client, _tools) = setup.start(&db);
        let whole = "ряд\0🧳".repeat(60_000);
        for name in ["look", "book"] {
            let huge = call(name, json!({"result": {"content": [{"type": "text", "text": whole}]}}));
            let text = client.ok(&huge).await;
            assert!((9_990..=10_000).contains(&text.len()) && text.contains("was cut") && text.starts_with("ряд\0"));
            assert_eq!(client.ok(&huge).await, text);

            let read = async |reader, page_token| {
                let request =
                    ReadResultRequest { run_id: huge.run_id.clone(), call_id: huge.call_id.clone(), page_token };
                client.0.tools().read_result(from(reader, request)).await.map(Response::into_inner)
            };
            let mut page = read("ann", String::new()).await.unwrap();
            let mut seen = page.text;
            while !page.next_page_token.is_empty() {
                page = read("sam", page.next_page_token).await.unwrap();
                seen += &page.text;
            }
            assert!(seen == whole);
            for stranger in ["bob", "olga"] {
                assert_eq!(read(stranger, String::new()).await.unwrap_err().code(), Code::NotFound);
            }
        }
    })
    .await;
}

#[tokio::test]
async fn every_kind_of_content_becomes_text_that_is_not_blank() {
    let server = LegacyServer::start([tool("look", &["readOnly"])]);
    let setup = Setup::allowing(&server);
    let (client, _tools) = setup.start(&unusable_database(&setup));
    let text = |text| json!({"type": "text", "text": text});
    let image = json!({"type": "image", "data": "AA==", "mimeType": "image/png"});
    let note = json!({"type": "resource", "resource": {"uri": "note:1", "text": "Hi"}});

    for (result, expected) in [
        (json!({"content": [text("a"), text("b")], "structuredContent": {"n": 1}}), "a\nb"),
        (json!({"content": [], "structuredContent": {"n": 1}}), r#"{"n":1}"#),
        (json!({"content": [text(" ")]}), "[The tool returned no content.]"),
        (json!({"content": [image, note]}), "[An image (image/png) was left out.]\n[Resource <note:1>]\nHi"),
    ] {
        assert_eq!(client.ok(&call("look", json!({ "result": result }))).await, expected);
    }
    let failed = call("look", json!({"result": {"content": [text("Sold out")], "isError": true}}));
    assert_eq!(client.expect(CallStatus::Error, &failed).await.text, "Sold out");
}

#[tokio::test]
async fn an_artifact_comes_with_the_result_and_with_its_repeat() {
    on_both_databases(&SCHEMA, async |db| {
        let server = LegacyServer::start([tool("save", &[])]);
        let setup = Setup::allowing(&server);
        let (client, _tools) = setup.start(&db);
        let meta = json!({"caravan/artifact": {"kind": "itinerary", "data": {"days": 4}}});
        let save = call("save", json!({"result": {"content": [], "_meta": meta}}));

        for _ in 0..2 {
            let artifact = client.expect(CallStatus::Ok, &save).await.artifact.unwrap();
            assert_eq!((&*artifact.kind, &*artifact.data), ("itinerary", r#"{"days":4}"#));
        }
        assert_eq!(server.calls().len(), 1);
    })
    .await;
}
