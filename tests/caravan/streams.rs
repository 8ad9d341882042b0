//! A run's events reach a reader whole: from any event id, on any replica, through a proxy, at any speed.

use crate::harness::*;
use std::process::Command;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpSocket;

/// All that a reader has, however its text was cut into pieces.
fn picture(events: &[Event]) -> (String, String, Vec<Value>) {
    let others = events.iter().filter(|event| !matches!(event.kind(), "text" | "thinking" | "reset"));
    (shown(events, "text"), shown(events, "thinking"), others.map(|event| event.data.clone()).collect())
}

/// A run with every kind of event. Its reader hangs up after each one, and goes on at the next door.
async fn resumes_anywhere(world: &World, doors: &[&Client]) {
    let slowly = |reply: Reply| reply.pace(Duration::from_millis(60));
    let calls = Reply::new().thinking("Hm, ").deltas(["Один ", "two ", "🐪 "]).call("look", json!({"artifact": [1]}));
    world.play([
        slowly(Reply::new().thinking("No.").deltas(["Wrong ", "from ", "the ", "start"]).fault(Fault::Cut)),
        slowly(calls.call("pay", json!({}))),
        slowly(Reply::new().deltas(["All ", "paid", "."])),
    ]);
    let mut run = doors[0].start("go").await;
    for door in doors.iter().cycle().skip(1) {
        run = door.resume(run).await;
        let known = run.events.len();
        while run.events.len() == known {
            assert!(run.advance().await, "the stream ended after {:?}", run.events.last());
        }
        match run.events[known].kind() {
            "approval" => drop(door.decide(&run, true).await.ok()),
            "done" => break,
            _ => {}
        }
    }
    let whole = doors[0].watch(&run.run_id()).await.complete().await;
    assert_eq!(picture(&run.events), picture(&whole.events));
    assert_eq!((run.shown().as_str(), run.of("artifact").len()), ("Один two 🐪 All paid.", 1));

    // The same ids, now that the attempts that they name are committed or dropped.
    for (place, door) in (1..=run.events.len()).zip(doors.iter().cycle()) {
        let path = format!("/v1/runs/{}/events?after={}", run.run_id(), run.events[place - 1].id);
        let mut late = Stream::open(door.request(reqwest::Method::GET, &path)).await.after(run.events[..place].into());
        patiently("the stream to end", async { while late.advance().await {} }).await;
        assert_eq!(picture(&late.events), picture(&whole.events), "after {:?}", run.events[place - 1]);
    }
    assert_eq!((world.model.requests().len(), world.mcp.count()), (3, 2));
}

#[tokio::test]
async fn a_reader_resumes_from_every_event_on_any_replica() {
    let world = World::postgres().await;
    let (first, second) = tokio::join!(world.up(), world.up());
    resumes_anywhere(&world, &[&first, &second]).await;
}

/// nginx with nothing set but its addresses and its files.
struct Nginx {
    client: Client,
    _process: Process,
    _port: Port,
}

impl Nginx {
    async fn before(caravan: &Client, world: &World) -> Self {
        let (port, folder) = (Port::reserve(), world.folder().display());
        let kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
        let temporary = kinds.map(|kind| format!("{kind}_temp_path {folder}/{kind};")).concat();
        let server = format!("server {{ listen {}; location / {{ proxy_pass {}; }} }}", port.address, caravan.url);
        let settings = world.folder().join("nginx.conf");
        let process = format!("daemon off; master_process off; pid {folder}/nginx.pid; error_log stderr;");
        std::fs::write(&settings, format!("{process} events {{}} http {{ access_log off; {temporary} {server} }}"))
            .unwrap();
        let program = std::env::var("CARAVAN_TEST_NGINX")
            .expect("run the tests with `cargo xtask test`, or set CARAVAN_TEST_NGINX to the nginx program");
        let process = Process::spawn(Command::new(program).args(["-e", "stderr", "-c"]).arg(settings));
        let client = Client::new(&port.url(), &caravan.key);
        until("nginx to start", async || client.is_ready().await).await;
        Self { client, _process: process, _port: port }
    }
}

#[tokio::test]
async fn a_default_nginx_holds_nothing_back_and_a_silent_tool_gets_heartbeats() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    let nginx = Nginx::before(&caravan, &world).await;
    resumes_anywhere(&world, &[&nginx.client]).await;

    world.play([call("look", json!({"hold": true}))]);
    let mut run = nginx.client.header("accept-encoding", "gzip").start("go").await;
    run.until("tool_call").await;
    assert!(!run.response.headers().contains_key("content-encoding"));
    let heartbeats = run.heartbeats;
    assert!(run.advance().await && run.heartbeats > heartbeats);
    world.mcp.release();
    run.complete().await;
}

#[tokio::test]
async fn an_id_that_was_never_given_is_refused() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    let run_id = caravan.ask("go").await.run_id();
    assert_eq!(caravan.send(caravan.watch_request(&run_id, "yesterday")).await.problem(), (400, "invalid_argument"));
    assert_eq!(caravan.send(caravan.watch_request("run_0", "")).await.problem(), (404, "not_found"));
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux drops a reader that takes nothing")]
async fn a_reader_that_takes_nothing_delays_no_run_and_is_dropped() {
    let world = World::sqlite().await;
    world.configure("[limits]\nmax_open_streams = 1");
    let caravan = world.up().await;
    let words = vec!["word ".repeat(200); 2000];
    world.play([Reply::new().deltas(words.clone()).call("pay", json!({})).output_tokens(1000)]);

    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(4096).unwrap();
    let mut reader = socket.connect(caravan.url.trim_start_matches("http://").parse().unwrap()).await.unwrap();
    let (head, body) = ("POST /v1/runs HTTP/1.1\r\nhost: caravan\r\naccept: text/event-stream", r#"{"input":"go"}"#);
    let request =
        format!("{head}\r\nauthorization: Bearer {ADMIN_KEY}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
    reader.write_all(request.as_bytes()).await.unwrap();
    world.until_asked(1).await;
    let run_id = text(&caravan.list("/v1/runs").await[0]["id"]).to_owned();
    caravan.until_status(&run_id, "waiting").await;

    // The one place for a stream comes free, though the run goes on and the reader never hung up.
    let reopen = async {
        loop {
            match Stream::try_open(caravan.watch_request(&run_id, "")).await.unwrap() {
                Ok(run) => break run,
                Err(refusal) => assert_eq!(refusal.problem(), (429, "too_many_streams")),
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    };
    let mut run = patiently("the reader to be dropped", reopen).await;
    run.until("approval").await;
    assert!(run.shown() == words.concat());
}
