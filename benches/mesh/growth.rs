//! The standard run, with one thing made large at a time.

use crate::bench::{Bench, Script, Storage};
use crate::fill;
use crate::harness::*;
use futures::{StreamExt, future::join_all, stream};

const TENANTS: usize = 10_000;
const READERS: usize = 1000;

pub async fn measure() {
    Bench::print_head();
    standard("SQLite", &Bench::start(Storage::Sqlite, |_| ()).await).await;
    let bench = Bench::start(Storage::Postgres, |_| ()).await;
    standard("The standard run", &bench).await;
    long_conversation(&bench).await;
    large_result(&bench).await;
    many_tenants(&bench).await;
    many_approvals(&bench).await;
    many_readers(&bench).await;
    drop(bench);
    standard("500 tools", &Bench::start(Storage::Postgres, |world| world.mcp.add_tools(496)).await).await;
    stdio_server().await;
}

async fn standard(case: &str, bench: &Bench) {
    bench.time(case, async || assert_eq!(bench.caravan.ask("go").await.results(), ["ok"])).await;
}

async fn long_conversation(bench: &Bench) {
    let first = bench.caravan.ask("go").await;
    let next = async || drop(bench.caravan.ask(first.then("go on")).await);
    for _ in 1..200 {
        next().await;
    }
    let prompt_kb = bench.world.last_request().raw.len() / 1000;
    bench.time(&format!("After 200 runs in one conversation, a prompt of {prompt_kb} KB"), next).await;
}

async fn large_result(bench: &Bench) {
    bench.play(Script { input: json!({"say": "a result ", "times": 116_509}), ..Script::standard() });
    standard("A result of 1 MB", bench).await;
    bench.play(Script::standard());
}

async fn many_readers(bench: &Bench) {
    let input = json!({"hold": true});
    bench.play(Script { input, pace: Duration::from_millis(5), ..Script::standard() });
    for readers in [1, READERS] {
        let read_together = async || {
            let run_id = bench.caravan.start("go").await.run_id();
            let streams = join_all((0..readers).map(|_| bench.caravan.watch(&run_id))).await;
            bench.world.mcp.release();
            let read_all = async |stream: Stream| assert!(stream.response.text().await.unwrap().contains("completed"));
            join_all(streams.into_iter().map(read_all)).await;
        };
        bench.time(&format!("A word each 5 ms, readers: {readers}"), read_together).await;
    }
}

/// Each run is its tenant's first, so that no cache helps.
async fn many_tenants(bench: &Bench) {
    let enrol = async |_| bench.caravan.member(&bench.caravan.tenant(Some("100")).await, "ann", "user").await;
    let members: Vec<Client> = stream::iter(0..TENANTS).map(enrol).buffer_unordered(16).collect().await;
    let mut members = members.iter().cycle();
    bench.time("Another of 10,000 tenants each time", async || drop(members.next().unwrap().ask("go").await)).await;
}

async fn many_approvals(bench: &Bench) {
    let caravan = &bench.caravan;
    let pay = Script { tool: "pay", ..Script::standard() };
    let approve = async || {
        let mut run = caravan.start("go").await;
        run.until("approval").await;
        caravan.decide(&run, true).await.ok();
        run.complete().await;
    };
    // The limit on a user's changes is not what is measured.
    bench.world.configure("[tools]\nmutations_per_minute = 1000000\n");
    until("the reload", async || bench.world.log().contains("reloaded the project")).await;
    bench.play(pay);
    bench.time("A call that is approved", approve).await;
    let mut waiting = caravan.start("go").await;
    waiting.until("approval").await;
    fill::copy_run(bench, &waiting.run_id(), 100_000).await;
    bench.time("The same, beside 100,000 waiting approvals", approve).await;
    bench.time("A page of those", async || drop(caravan.get("/v1/runs?status=waiting").await.ok())).await;
    bench.time("A second of idling beside them", async || tokio::time::sleep(Duration::from_secs(1)).await).await;
}

/// The CPU includes the server's.
async fn stdio_server() {
    let bench = Bench::start(Storage::Postgres, |world| {
        world.write("documents/guide.md", "a result ".repeat(228));
        let server = json!({"command": "caravan", "args": ["mcp", "docs"], "env": {"DOCS_INDEX_PATH": "documents"}});
        world.write(".mcp.json", json!({"mcpServers": {"docs": server}}));
    })
    .await;
    bench.play(Script { tool: "read_doc", input: json!({"path": "guide.md"}), ..Script::standard() });
    standard("A stdio server, with its CPU", &bench).await;
}
