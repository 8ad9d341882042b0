use super::*;
use base64::prelude::{BASE64_STANDARD, Engine};

const PNG: &str = "iVBORw0KGgo=";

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
    let image = json!({"type": "image", "data": PNG, "mimeType": "image/png"});
    let note = json!({"type": "resource", "resource": {"uri": "note:1", "text": "Hi"}});

    for (result, expected) in [
        (json!({"content": [text("a"), text("b")], "structuredContent": {"n": 1}}), "a\nb"),
        (json!({"content": [], "structuredContent": {"n": 1}}), r#"{"n":1}"#),
        (json!({"content": [text(" ")]}), "[The tool returned no content.]"),
        (json!({"content": [image, note]}), "[<image 1> is attached.]\n[Resource <note:1>]\nHi"),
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

#[tokio::test]
async fn a_model_reads_a_cut_result_to_its_end_and_only_in_its_own_conversation() {
    on_both_databases(&SCHEMA, async |db| {
        let server = LegacyServer::start([tool("look", &["readOnly"])]);
        let setup = Setup::allowing(&server);
        let (client, _tools) = setup.start(&db);
        let whole: String = (0..50_000).map(|number| format!("ряд{number}")).collect();
        let huge = call("look", json!({"result": {"content": [{"type": "text", "text": whole}]}}));
        let huge = Call { max_result_bytes: 75_000, ..huge };
        let next = |input: &str| Call { tool: "ReadResult".into(), input: input.into(), ..again(&huge) };

        let (mut text, mut seen, mut input) = (client.ok(&huge).await, String::new(), String::new());
        loop {
            assert!(text.len() <= 75_000);
            let (part, notice) = text.split_once("\n[").unwrap();
            seen += part;
            let Some(start) = notice.find('{') else { break };
            input = notice[start..=notice.find('}').unwrap()].to_owned();
            text = client.ok(&next(&input)).await;
        }
        assert!(seen == whole);

        for stranger in [
            Call { caller: Some(person("bob")), ..next(&input) },
            Call { conversation_id: "other".into(), ..next(&input) },
            Call { run_id: "child".into(), ancestors: vec!["main".into()], ..next(&input) },
            next(&json!({"id": format!("{}:{}", huge.run_id, huge.call_id), "offset": 9_000_000}).to_string()),
            next(r#"{"id": "a:b", "offset": -1}"#),
        ] {
            assert!(!client.expect(CallStatus::Error, &stranger).await.text.contains("ряд"));
        }
    })
    .await;
}

#[tokio::test]
async fn files_are_taken_by_their_content_and_within_bounds() {
    let server = LegacyServer::start([tool("look", &["readOnly"])]);
    let setup = Setup::allowing(&server);
    let (client, _tools) = setup.start(&unusable_database(&setup));
    let image = |data: &str| json!({"type": "image", "data": data, "mimeType": "image/jpeg"});
    let blob =
        |data: &[u8]| json!({"type": "resource", "resource": {"uri": "f:1", "blob": BASE64_STANDARD.encode(data)}});
    let of = async |content: Vec<Value>| {
        client.expect(CallStatus::Ok, &call("look", json!({"result": {"content": content}}))).await
    };

    let many = of(vec![image(PNG); 9]).await;
    assert_eq!(Vec::from_iter(many.media.iter().map(|file| &file.media_type)), ["image/png"; 8]);
    assert!(many.text.ends_with("a result may have 8 files.]"), "{}", many.text);
    let pdf =
        b"%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n\
        3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 9 9]>>endobj\ntrailer<</Root 1 0 R>>\n%%EOF";
    assert_eq!(of(vec![blob(pdf)]).await.media[0].pages, 1);

    let huge = BASE64_STANDARD.encode([&b"\x89PNG"[..], &[0; 5_000_000]].concat());
    for (block, why) in
        [(image(&huge), "5 MB"), (image("?"), "Base64"), (image("/wA="), "PNG"), (blob(b"%PDF-"), "damaged")]
    {
        let result = of(vec![block]).await;
        assert!(result.media.is_empty() && result.text.contains(why), "{}", result.text);
    }
}

#[tokio::test]
async fn structured_content_that_misses_its_schema_says_so() {
    let mut count = tool("count", &["readOnly"]);
    count["outputSchema"] = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
    let server = LegacyServer::start([count]);
    let setup = Setup::allowing(&server);
    let (client, _tools) = setup.start(&unusable_database(&setup));
    let with = |n: Value| call("count", json!({"result": {"content": [], "structuredContent": {"n": n}}}));
    assert_eq!(client.ok(&with(json!(1))).await, r#"{"n":1}"#);
    let missed = client.ok(&with(json!("one"))).await;
    assert!(missed.contains("`n` is not of type") && missed.ends_with(r#"{"n":"one"}"#), "{missed}");
}

#[tokio::test]
async fn progress_comes_while_the_call_is_at_work() {
    on_both_databases(&SCHEMA, async |db| {
        for hints in [&["readOnly"][..], &[]] {
            let server = LegacyServer::start([tool("work", hints)]);
            let setup = Setup::allowing(&server);
            let (client, _tools) = setup.start(&db);
            let work = call("work", json!({"progress": {"progress": 1, "total": 4, "message": "Packing"}}));
            let mut news = client.follow(&work).await.unwrap();
            let first = news.message().await.unwrap().unwrap();
            assert_eq!(first.progress, Some(Progress { text: "Packing".into(), fraction: Some(0.25) }));
            server.release();
            assert!(matches!(news.message().await.unwrap().unwrap().outcome, Some(Outcome::Result(_))));
            assert_eq!(news.message().await.unwrap(), None);
        }
    })
    .await;
}
