//! Images, PDFs and text files go with a message to any provider, and a file that one refuses does no lasting harm.

use crate::harness::*;
use reqwest::Method;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\nPIXELS";
const PNG_BASE64: &str = "iVBORw0KGgpQSVhFTFM=";

fn pdf(pages: usize) -> Vec<u8> {
    let kids: String = (0..pages).map(|page| format!("{} 0 R ", page + 3)).collect();
    let page = |page| format!("{} 0 obj <</Type /Page /Parent 2 0 R /MediaBox [0 0 9 9]>> endobj\n", page + 3);
    let head = "%PDF-1.4\n1 0 obj <</Type /Catalog /Pages 2 0 R>> endobj\n";
    let tree = format!("2 0 obj <</Type /Pages /Kids [{kids}] /Count {pages}>> endobj\n");
    format!("{head}{tree}{}trailer <</Root 1 0 R>>\n%%EOF", String::from_iter((0..pages).map(page))).into()
}

async fn upload(caravan: &Client, name: &str, data: impl Into<Vec<u8>>) -> Answer {
    caravan.send(caravan.request(Method::POST, "/v1/attachments").query(&[("name", name)]).body(data.into())).await
}

#[tokio::test]
async fn files_reach_each_api_and_stay_with_their_message() {
    let world = World::postgres().await;
    crate::models::with_responses(&world);
    let caravan = world.up().await;
    let mut ids = Vec::new();
    for (name, data) in [("notes.txt", "\u{feff}Вишня".into()), ("map.jpg", PNG.to_vec()), ("visa.pdf", pdf(2))] {
        ids.push(upload(&caravan, name, data).await.ok()["id"].clone());
    }
    let run = caravan.ask(json!({"attachments": ids})).await;
    for (agent, marks) in [
        ("claude", ["\"image\"", "\"document\""]),
        ("gpt", ["image_url", "file_data"]),
        ("new", ["input_image", "input_file"]),
    ] {
        caravan.agent(agent).ask(run.then("And?")).await;
        let body = world.last_request().body.to_string();
        assert!(marks.iter().chain(&[PNG_BASE64, "image/png", "\\nВишня"]).all(|mark| body.contains(mark)), "{body}");
    }
    let message = &caravan.messages(&run).await[0];
    assert_eq!(column(message["attachments"].as_array().unwrap(), "name"), ["map.jpg", "visa.pdf", "notes.txt"]);
    let path = format!("/v1/conversations/{}/messages/{}/attachments/0", run.conversation_id(), text(&message["id"]));
    assert_eq!(caravan.request(Method::GET, &path).send().await.unwrap().bytes().await.unwrap(), PNG);

    let bob = caravan.member("default", "bob", "user").await;
    assert_eq!([bob.get(&path).await.status, bob.submit(json!({"attachments": ids})).await.status], [404; 2]);
}

#[tokio::test]
async fn a_file_that_cannot_be_used_is_refused_with_its_cause() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    for (data, status, cause) in [
        (vec![0xff, 0xfe, 0x00], 400, "UTF-8"),
        (Vec::new(), 400, "must be"),
        (b"%PDF-1.7 and nothing".to_vec(), 400, "damaged"),
        (pdf(101), 413, "has 101"),
        ([PNG, &vec![0; 5_000_000]].concat(), 413, "5 MB"),
        (vec![b'a'; 21_000_000], 413, "20 MB"),
    ] {
        let refused = upload(&caravan, "file", data).await;
        assert!(refused.status == status && text(&refused.body["detail"]).contains(cause), "{}", refused.body);
    }
    let large = upload(&caravan, "large.png", [PNG, &vec![0; 4_500_000]].concat()).await.ok();
    assert_eq!(caravan.submit(json!({"attachments": vec![&large["id"]; 5]})).await.problem(), (413, "too_large"));
    world.model.set_script(|_| Reply::say("A map.").usage(Bill { input: 3200, output: 3, ..Bill::default() }));
    let run = caravan.ask(json!({"attachments": vec![&large["id"]; 2]})).await;
    caravan.ask(run.then("And?")).await;
    assert_eq!(world.last_request().user_texts(), ["And?"]);
}

#[tokio::test]
async fn an_image_that_the_provider_refuses_is_left_out_and_the_model_is_told() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    let id = &upload(&caravan, "map.png", PNG).await.ok()["id"];
    for (refusal, ending) in [("Could not process image", "completed"), ("No.", "failed: provider_rejected")] {
        world.play([Reply::status(400, refusal)]);
        let run = caravan.run(json!({"input": "What is this?", "attachments": [id]})).await;
        assert_eq!(run.ending(), ending);
        caravan.ask(run.then("hi")).await;
        let body = world.last_request().body.to_string();
        assert!(!body.contains(PNG_BASE64) && body.contains("cannot be shown to you"));
    }
}
