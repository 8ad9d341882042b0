//! The reference servers, unchanged, as child processes.

use super::answer;
use crate::harness::*;

fn add_server(world: &mut World, name: &str, args: &[&str]) {
    let modules = std::env::var("NODE_PATH").expect("`cargo xtask test` sets it");
    let script = format!("{modules}/@modelcontextprotocol/server-{name}/dist/index.js");
    let args = [&[script.as_str()], args].concat();
    world.write(".mcp.json", json!({"mcpServers": {name: {"command": "node", "args": args}}}));
    world.set("PATH", std::env::var("PATH").unwrap());
}

async fn connected(world: &World) -> Node {
    let caravan = world.up().await;
    until("the server", async || caravan.get("/v1/tools").await.ok()["servers"][0]["state"] == "ready").await;
    caravan
}

#[tokio::test]
async fn everything_gives_progress_images_resources_prompts_and_a_form() {
    let mut world = World::sqlite().await;
    add_server(&mut world, "everything", &["stdio"]);
    world.write("settings.json", json!({"permissions": {"allow": ["mcp__everything__*"]}}));
    let caravan = connected(&world).await;
    let tool = |name: &str| format!("mcp__everything__{name}");
    world.play([call(&tool("trigger-long-running-operation"), json!({"duration": 1, "steps": 4}))
        .call(tool("trigger-elicitation-request"), json!({}))
        .call(tool("get-tiny-image"), json!({}))
        .call(tool("get-structured-content"), json!({"location": "Chicago"}))
        .call(tool("read_resource"), json!({"uri": "demo://resource/dynamic/text/1"}))]);

    let mut run = caravan.start("/mcp__everything__args-prompt Lisbon").await;
    let asked = run.until("input_request").await;
    assert_eq!(
        (text(&asked["tool"]), &asked["request"]["schema"]["required"]),
        (&*tool("trigger-elicitation-request"), &json!(["name"]))
    );
    assert_eq!(caravan.get_run(&run.run_id()).await["status"], "waiting");
    assert!(run.of("progress").iter().any(|report| report["fraction"].as_f64().is_some_and(|it| it > 0.0)));
    answer(&caravan, &run, json!({"approve": true, "content": {"name": "Ann", "email": "no address"}})).await;
    assert!(text(&run.until("input_request").await["request"]["message"]).contains("`email`"));
    answer(&caravan, &run, json!({"approve": true, "content": {"name": "Ann"}})).await;

    assert_eq!(run.complete().await.results(), ["ok"; 5]);
    let request = world.last_request();
    assert!(request.user_texts().iter().any(|text| text.contains("weather in Lisbon")), "{:?}", request.user_texts());
    for (result, expected) in
        request.results().iter().zip(["completed", "stormy night", "is attached", "humidity", "Resource 1"])
    {
        assert!(result.text.contains(expected), "{result:?}");
    }
    assert!(request.body.to_string().contains(r#""media_type":"image/png""#));
}

#[tokio::test]
async fn the_filesystem_is_read_in_pages_and_written_only_with_leave() {
    let mut world = World::sqlite().await;
    let files = world.folder().canonicalize().unwrap().join("files");
    std::fs::create_dir(&files).unwrap();
    std::fs::write(files.join("long.txt"), "word ".repeat(20_000) + "THE END").unwrap();
    add_server(&mut world, "filesystem", &[files.to_str().unwrap()]);
    let caravan = connected(&world).await;
    let (long, note) = (files.join("long.txt"), files.join("note.txt"));
    world.model.set_script(move |request| match request.results().last().map(|result| &result.text) {
        None => call("read_text_file", json!({ "path": long })),
        Some(cut) if cut.contains("was cut") => {
            call("ReadResult", serde_json::from_str(&cut[cut.rfind('{').unwrap()..=cut.rfind('}').unwrap()]).unwrap())
        }
        Some(rest) if rest.contains("THE END") => call("write_file", json!({"path": note, "content": "Read."})),
        Some(_) => Reply::say("Done."),
    });

    let mut run = caravan.start("Read it, and leave a note.").await;
    run.until("approval").await;
    assert!(!files.join("note.txt").exists());
    caravan.decide(&run, true).await.ok();
    assert_eq!(run.complete().await.results(), ["ok"; 3]);
    assert_eq!(std::fs::read_to_string(files.join("note.txt")).unwrap(), "Read.");
}
