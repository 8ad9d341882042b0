//! Half an hour of mixed runs, with what the process holds at each fifth minute, and once they have ended.

use crate::bench::{Bench, Script, Storage};
use crate::harness::*;
use futures::future::join_all;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tokio::time::{Instant, sleep, sleep_until};

const MINUTES: u64 = 30;
const CLIENTS: usize = 16;
/// Each is also its run's message.
const KINDS: [&str; 6] = ["read", "follow up", "approve", "cancel", "resume", "stdio"];
/// Longer than idle connections and threads are kept.
const CALM: Duration = Duration::from_secs(100);

pub async fn measure() {
    let bench = Bench::start(Storage::Postgres, |world| {
        world.configure("[tools]\nmutations_per_minute = 1000000\n");
        world.write("documents/guide.md", "A guide.");
        let docs = json!({"command": "caravan", "args": ["mcp", "docs"], "env": {"DOCS_INDEX_PATH": "documents"}});
        let shop = json!({"type": "http", "url": world.mcp.url});
        world.write(".mcp.json", json!({"mcpServers": {"docs": docs, "shop": shop}}));
    })
    .await;
    bench.world.model.set_script(|request| {
        let standard = Script { words: 20, pace: Duration::from_millis(100), ..Script::standard() };
        let script = match request.user_texts().first().copied().unwrap_or_default() {
            "approve" => Script { tool: "pay", ..standard },
            "stdio" => Script { tool: "read_doc", input: json!({"path": "guide.md"}), ..standard },
            _ => standard,
        };
        script.reply_to(request)
    });
    let runs = AtomicUsize::new(0);
    let report = async |when: &str| {
        let (own, metrics) = (bench.own(), bench.caravan.metrics().await);
        let tasks = metrics.lines().find_map(|line| line.strip_prefix("caravan_tasks ")).unwrap();
        let counts = [own.names_in("task").len(), own.names_in("fd").len(), own.members().len()];
        let [threads, files, processes] = counts;
        let (runs, memory) = (runs.load(Relaxed), own.memory_mb("VmRSS"));
        println!("| {when} | {runs} | {memory} MB | {tasks} | {threads} | {files} | {processes} |");
    };
    println!(
        "| When | Runs | Memory | Tasks | Threads | Files and sockets | Processes |\n|---|---|---|---|---|---|---|"
    );
    for kind in KINDS {
        run(&bench.caravan, kind).await;
    }
    sleep(CALM).await;
    report("Before").await;
    let began = Instant::now();
    let client = async |_| {
        while began.elapsed().as_secs() < MINUTES * 60 {
            run(&bench.caravan, KINDS[runs.fetch_add(1, Relaxed) % KINDS.len()]).await;
        }
    };
    let reports = async {
        for minute in (5..=MINUTES).step_by(5) {
            sleep_until(began + Duration::from_secs(minute * 60)).await;
            report(&format!("Minute {minute}")).await;
        }
    };
    tokio::join!(join_all((0..CLIENTS).map(client)), reports);
    sleep(CALM).await;
    report("After").await;
    assert_eq!(nanos(&bench.caravan.get("/v1/billing/balance").await.ok()["held_usd"]), 0);
}

async fn run(caravan: &Client, kind: &str) {
    let mut run = caravan.start(kind).await;
    match kind {
        "follow up" => run = caravan.start(run.complete().await.then("go on")).await,
        "approve" => {
            run.until("approval").await;
            caravan.decide(&run, true).await.ok();
        }
        "cancel" => {
            run.until("text").await;
            caravan.cancel(&run).await;
            return drop(run.finish().await);
        }
        "resume" => {
            run.until("text").await;
            run = caravan.resume(run).await;
        }
        _ => {}
    }
    assert_eq!(run.complete().await.of("tool_result").len(), 1);
}
