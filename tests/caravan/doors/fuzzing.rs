//! schemathesis sends every route what the OpenAPI document allows and what it does not.

use super::{FOLDER, PNG, program};
use crate::harness::*;

#[tokio::test]
async fn no_request_gets_a_5xx_or_an_answer_outside_the_schema() {
    // PostgreSQL, since it refuses text that SQLite takes.
    let world = World::postgres().await;
    // The document's examples name it.
    world.add_agent("travel", "claude-sonnet-5-6");
    let caravan = world.up().await;
    // schemathesis finds the ids of these things in the lists, and so gets further than 404.
    let plan = json!({"title": "Trip", "events": [{"title": "Fly", "start": "2031-05-10"}]});
    world.play([Reply::new()
        .thinking("Hm.")
        .text("So.")
        .call("book", json!({"artifact": plan}))
        .call("pay", json!({}))]);
    let mut run = caravan.start(json!({"input": "Book", "files": [{"name": "map.png", "data": PNG}]})).await;
    run.until("approval").await;
    caravan.decide(&run, true).await.ok();
    let run = run.complete().await;
    caravan.post(&format!("/v1/conversations/{}/shares", run.conversation_id()), json!({})).await.ok();

    // A pause comes last, as 503 is the right answer after it.
    for filter in ["--exclude-path", "--include-path"] {
        let mut command = program("schemathesis", &world, &caravan);
        command.env("SCHEMATHESIS_HOOKS", format!("{FOLDER}/hooks.py")).env("PYTHONDONTWRITEBYTECODE", "1");
        command.args(["--config-file", &format!("{FOLDER}/schemathesis.toml"), "run"]);
        command.args([&format!("{}/openapi.json", caravan.url), filter, "/v1/admin/pause"]);
        let ended = command.output().await.expect("use `cargo xtask test`");
        let [output, errors] = [&ended.stdout, &ended.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert!(ended.status.success(), "{output}{errors}");
    }
    let said = Vec::from_iter(world.model.requests().iter().map(|request| request.said()));
    for example in ["Lisbon in May?", "Rome in April?", "Porto in June?"] {
        assert!(said.iter().any(|text| text == example), "a door's example did not reach the model: {example}");
    }
}
