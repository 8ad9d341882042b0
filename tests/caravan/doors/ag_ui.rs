//! `/v1/agents/{name}/ag-ui`.

use super::{FOLDER, Frames, printed, program, until_cancelled};
use crate::harness::*;
use reqwest::Method;

async fn thread(world: &World, caravan: &Client, steps: Value) -> Value {
    printed(program("node", world, caravan).arg(format!("{FOLDER}/ag_ui_client.cjs")).arg(steps.to_string())).await
}

fn matching<'a>(items: &'a Value, field: &str, start: &str) -> Vec<&'a Value> {
    items.as_array().unwrap().iter().filter(|item| text(&item[field]).starts_with(start)).collect()
}

async fn post(caravan: &Client, messages: &Value, resume: Value) -> Frames {
    let input = json!({"threadId": "t", "runId": "r", "messages": messages, "resume": resume});
    Frames::open(caravan.request(Method::POST, "/v1/agents/claude/ag-ui").json(&input)).await
}

async fn last_event(caravan: &Client, messages: &Value, resume: Value) -> Value {
    post(caravan, messages, resume).await.rest().await.pop().unwrap()
}

#[tokio::test]
async fn the_official_client_completes_a_tool_call_and_an_approval() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    world.play([
        Reply::new().thinking("Hm.").text("Looking.").call("look", json!({"say": "offer_17", "artifact": {"days": 3}})),
        Reply::say("Half").pace(Duration::from_millis(100)).fault(Fault::Cut),
        Reply::say("Found."),
        call("pay", json!({"city": "Lisbon"})).call("pay", json!({"city": "Porto"})),
        Reply::say("Paid."),
        call("pay", json!({})),
        Reply::say("Not paid."),
    ]);
    let steps = json!(["Look", "Pay", {"approved": true}, "Pay more", {"approved": false, "reason": "Too dear"}]);
    let seen = thread(&world, &caravan, steps).await;

    let messages = seen[0]["messages"].as_array().unwrap();
    assert_eq!(column(messages, "content"), ["Look", "Hm.", "Looking.", "offer_17", "Found."]);
    assert_eq!(messages[2]["toolCalls"][0]["id"], messages[3]["toolCallId"]);
    assert_eq!(seen[0]["state"], json!({"theme": "dark", "artifacts": {"itinerary": {"days": 3}}}));

    let (interrupts, calls) =
        (seen[1]["interrupts"].as_array().unwrap(), matching(&seen[1]["events"], "type", "TOOL_CALL_START"));
    assert_eq!((column(interrupts, "toolCallId"), calls.len()), (column(calls, "toolCallId"), 2));
    assert!(matching(&seen[2]["events"], "type", "TOOL_CALL_START").is_empty());
    assert_eq!(column(matching(&seen[2]["events"], "type", "TOOL_CALL_RESULT"), "content"), ["Done."; 2]);
    assert_eq!(matching(&seen[4]["events"], "type", "TOOL_CALL_RESULT")[0]["metadata"]["status"], "denied");
    assert_eq!(column(&world.mcp.calls(), "name"), ["look", "pay", "pay"]);

    let sent = world.last_request();
    assert!(sent.results()[0].text.contains("Too dear") && sent.body.to_string().contains("The page:\\nFlights"));
    assert_eq!((caravan.list("/v1/conversations").await.len(), caravan.list("/v1/runs").await.len()), (1, 3));
}

#[tokio::test]
async fn a_sub_agent_is_suspended_for_its_approval_and_then_finishes() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    world.play([
        call("Agent", json!({"subagent_type": "gpt", "prompt": "Pay"})),
        call("look", json!({"delay_ms": 200})),
        call("pay", json!({})),
        Reply::say("I paid."),
        Reply::say("It paid."),
    ]);
    let seen = thread(&world, &caravan, json!(["Go", {"approved": true}])).await;
    for (step, outcome) in [(0, "suspended"), (1, "success")] {
        let events = matching(&seen[step]["events"], "type", "SUBAGENT");
        assert_eq!([&events[0]["name"], &events[1]["outcome"]["type"]], ["gpt", outcome]);
        assert_eq!(events[0]["parentToolCallId"], seen[0]["interrupts"][0]["toolCallId"]);
    }
    assert_eq!(column(matching(&seen[1]["messages"], "role", "tool"), "content"), ["I paid."]);
    assert_eq!(world.mcp.count(), 2);
}

#[tokio::test]
async fn a_wrong_resume_decides_nothing_and_a_right_one_can_be_repeated_anywhere() {
    let world = World::postgres().await;
    let (one, other) = (world.up().await, world.up().await);
    world.play([call("pay", json!({})).call("pay", json!({}))]);
    let messages = json!([{"id": "1", "role": "user", "content": "Pay"}]);
    let events = post(&one, &messages, Value::Null).await.rest().await;
    let ids = column(events.last().unwrap()["outcome"]["interrupts"].as_array().unwrap(), "id");
    let resolved = |ids: &[&str], payload: Value| {
        Value::from_iter(ids.iter().map(|id| json!({"interruptId": id, "status": "resolved", "payload": payload})))
    };
    let yes = || json!({"approved": true});
    let calling = json!({"id": events[1]["parentMessageId"], "role": "assistant"});
    let next = json!([messages[0], calling, {"id": "2", "role": "user", "content": "Hi"}]);
    let stranger = one.member("default", "bob", "user").await;
    for (caller, messages, resume, cause) in [
        (&*one, &messages, resolved(&ids[..1], yes()), "all of the open"),
        (&one, &messages, resolved(&["what"], yes()), "no such interrupt"),
        (&one, &messages, resolved(&ids, json!({"approved": "yes"})), "true or false"),
        (&one, &messages, resolved(&ids, json!({"approved": true, "editedArgs": {}})), "editedArgs"),
        (&one, &next, Value::Null, "open interrupts"),
        (&one, &next, resolved(&ids, yes()), "new message"),
        (&stranger, &messages, resolved(&ids, yes()), "no such run"),
    ] {
        let last = last_event(caller, messages, resume).await;
        assert!(last["type"] == "RUN_ERROR" && text(&last["message"]).contains(cause), "{cause}: {last}");
    }
    assert_eq!(
        (world.mcp.count(), one.list("/v1/runs").await[0]["pending_approvals"].as_array().unwrap().len()),
        (0, 2)
    );

    for replica in [&other, &one] {
        assert_eq!(last_event(replica, &messages, resolved(&ids, yes())).await["outcome"]["type"], "success");
    }
    assert_eq!(world.mcp.count(), 2);

    world.play([endless("Hm")]);
    post(&one, &next, Value::Null).await.until("Hm").await;
    until_cancelled(&one).await;
    assert_eq!(one.list("/v1/conversations").await.len(), 1);
}
