//! A conversation outgrows a window or a cost cap, and goes on from a summary with its transcript whole.

use crate::harness::*;
use caravan_proto::conversations::{ReadLogRequest, log_service_client::LogServiceClient};
use caravan_sim::Request;

fn wants_summary(request: &Request) -> bool {
    request.said().contains("Write a summary")
}

/// Each message gets a signed thought, a call with a long result, and an answer. Past `window` tokens it is refused.
fn script(world: &World, window: usize, summary: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
    world.model.set_script(move |request| match request.results().is_empty() {
        _ if request.raw.len() / 4 > window => Reply::status(400, "prompt is too long"),
        _ if wants_summary(request) => summary(request),
        true => Reply::new().thinking("Hm.").call("look", json!({"say": "offer ", "times": 1500})),
        false => Reply::new().thinking("So.").text("Found."),
    });
}

/// Returns how many summaries it took.
async fn talk(caravan: &Client, messages: usize) -> usize {
    let first = caravan.ask("Question 0").await;
    let mut summaries = 0;
    for number in 1..messages {
        let run = caravan.ask(first.then(&format!("Question {number}"))).await;
        assert_eq!((run.shown().as_str(), run.of("turn").len()), ("Found.", 2));
        summaries += run.of("summary").len();
    }
    assert_eq!(caravan.messages(&first).await.len(), messages * 4);
    summaries
}

#[tokio::test]
async fn a_known_window_is_never_overrun_and_summaries_are_billed_and_read_from_the_cache() {
    let world = World::sqlite().await;
    world.configure("[models.sonnet]\ncontext_tokens = 20000\n");
    let caravan = world.up().await;
    script(&world, 20_000, |_| Reply::say("THE GIST"));
    let summaries = talk(&caravan, 12).await;
    assert!((1..=3).contains(&summaries) && world.last_request().user_texts()[0].contains("THE GIST"));
    assert_eq!([world.model.requests().len(), caravan.balanced_ledger().await.len()], [24 + summaries; 2]);
    let place = world.model.requests().iter().position(|request| wants_summary(request)).unwrap();
    let bill = world.model.bills()[place];
    assert!(bill.cache_read * 2 > bill.prompt(), "{bill:?}");
}

#[tokio::test]
async fn an_unknown_window_is_learnt_from_one_refusal() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    for agent in AGENTS {
        let asked_before = world.model.requests().len();
        script(&world, 15_000, |_| Reply::say("THE GIST"));
        let summaries = talk(&caravan.agent(agent), 14).await;
        assert!(summaries >= 2 && world.model.requests().len() - asked_before == 28 + summaries + 1);
    }
}

#[tokio::test]
async fn a_model_that_will_not_summarize_does_not_end_the_conversation() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    script(&world, 15_000, |_| call("book", json!({})));
    assert!(talk(&caravan, 8).await > 0);
    assert!(world.last_request().user_texts()[0].contains("Question 1"));
    assert!(world.model.requests().iter().any(|request| request.body["tool_choice"]["type"] == "none"));
    assert!(column(&world.mcp.calls(), "name").iter().all(|name| *name == "look"));
}

#[tokio::test]
async fn a_refused_summary_withdraws_no_message() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    script(&world, 15_000, |_| Reply::say("No.").stop("refusal"));
    assert!(talk(&caravan, 8).await > 0);
    assert!(world.model.requests().iter().all(|request| !request.body.to_string().contains("Withdrawn")));
}

#[tokio::test]
async fn what_a_summary_took_is_not_read_again_and_its_artifact_stays_in_view() {
    let world = World::sqlite().await;
    world.configure("[models.sonnet]\ncontext_tokens = 20000\n");
    let caravan = world.up().await;
    world.play([call("look", json!({"artifact": {"town": "SINTRA"}}))]);
    let first = caravan.ask("Plan").await;
    script(&world, 20_000, |_| Reply::say("THE GIST"));
    let mut summaries = 0;
    while summaries < 3 {
        summaries += caravan.ask(first.then("More")).await.of("summary").len();
    }
    assert!(world.last_request().user_texts()[0].contains("SINTRA"));

    let mesh = Client::new(&caravan.url, &world.env["CARAVAN_MESH_KEY"]);
    let (tenant_id, conversation_id) = ("default".to_owned(), first.conversation_id());
    let request = mesh.signed(ReadLogRequest { tenant_id, conversation_id, from_position: None });
    let read = LogServiceClient::new(mesh.channel().await).read_log(request).await.unwrap().into_inner();
    assert!(read.first_position > read.entries.len() as i64, "{} of {}", read.entries.len(), read.first_position);
}

#[tokio::test]
async fn a_low_cost_cap_brings_summaries_instead_of_stops() {
    let world = World::sqlite().await;
    world.configure("[limits]\nmax_cost_usd = 0.15\nmax_output_tokens = 1000\n");
    let caravan = world.up().await;
    script(&world, usize::MAX, |_| Reply::say("THE GIST"));
    assert!(talk(&caravan, 25).await > 0);
}

#[tokio::test]
async fn a_crash_or_a_cancel_during_a_summary_loses_nothing() {
    let world = World::sqlite().await;
    world.configure("[models.sonnet]\ncontext_tokens = 20000\n");
    let mut caravan = world.up().await;
    let first = caravan.ask("old ".repeat(10_000)).await;
    world.play([endless("HALF"), endless("HALF"), Reply::say("THE GIST")]);
    let run = caravan.start(first.then(&"new ".repeat(3000))).await;
    world.until_asked(2).await;
    caravan.restart().await;
    world.until_asked(3).await;
    caravan.cancel(&run).await;
    let run = caravan.resume(run).await.finish().await;
    assert_eq!((run.ending().as_str(), run.shown().as_str()), ("cancelled", ""));

    assert_eq!(caravan.ask(first.then("hi")).await.of("summary").len(), 1);
    let prompt = world.last_request().user_texts().concat();
    assert!(prompt.contains("THE GIST") && !prompt.contains("HALF"));
    caravan.balanced_ledger().await;
}
