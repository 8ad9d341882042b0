//! A page of 50 over HTTP, from a million messages, half a million runs and a million ledger entries.

use crate::bench::{Bench, Storage, median_ms};
use crate::fill;
use crate::harness::*;
use reqwest::Method;
use std::time::Instant;

const USAGE: &str = "/v1/billing/usage?from=2026-01-10&to=2026-03-31&group_by=";

pub async fn measure() {
    let (postgres, sqlite) = (times(Storage::Postgres).await, times(Storage::Sqlite).await);
    println!("| Page | PostgreSQL | SQLite |\n|---|---|---|");
    for ((path, postgres), (_, sqlite)) in postgres.iter().zip(sqlite) {
        println!("| `{path}` | {postgres:.1} ms | {sqlite:.1} ms |");
    }
}

async fn times(storage: Storage) -> Vec<(String, f64)> {
    let bench = Bench::start(storage, |_| ()).await;
    let admin: &Client = &bench.caravan;
    let tenant_id = admin.tenant(None).await;
    let staff = admin.member(&tenant_id, "boss", "staff").await;
    fill::copy_run(&bench, &admin.ask("go").await.run_id(), 500_000).await;
    fill::messages(&bench).await;
    fill::ledger(&bench, &tenant_id).await;
    catch_up("Indexing for search", admin, "/v1/conversations?q=always").await;
    catch_up("Summing the ledger", &staff, "/v1/billing/usage").await;

    let searches = ["always", "often", "seldom", "always+seldom", "never"].map(|q| format!("/v1/conversations?q={q}"));
    let lists = ["conversations", "conversations/conv_0000007/messages", "runs", "runs?status=failed"];
    let lists = lists.into_iter().chain(["runs?status=waiting", "runs?older_than=2000-01-01T00:00:00Z"]);
    let usage = ["day", "user", "user,model", "day,user,agent,model,tool", "day&user=user0"];
    let books = ["statements/2026-02", "ledger", "ledger?user=user0", "balances"];
    let of_admin = lists.map(|list| format!("/v1/{list}")).chain(searches);
    let of_staff =
        usage.map(|by| format!("{USAGE}{by}")).into_iter().chain(books.map(|it| format!("/v1/billing/{it}")));
    let mut medians = Vec::new();
    for (client, path) in of_admin.map(|path| (admin, path)).chain(of_staff.map(|path| (&staff, path))) {
        let mut times = Vec::new();
        for _ in 0..9 {
            let began = Instant::now();
            let page = client.request(Method::GET, &path).send().await.unwrap().error_for_status().unwrap();
            page.bytes().await.unwrap();
            times.push(began.elapsed());
        }
        medians.push((path.replace(USAGE, "/v1/billing/usage?group_by="), median_ms(times)));
    }
    medians
}

/// Rows that no run wrote are taken in by the first requests, which may pass their deadline.
async fn catch_up(what: &str, client: &Client, path: &str) {
    let began = Instant::now();
    loop {
        let answer = client.get(path).await;
        assert!(matches!(answer.status, 200 | 503 | 504), "{answer:?}");
        if answer.status == 200 && answer.body["indexing"] != true {
            break;
        }
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
    eprintln!("{what} took {:.0?}", began.elapsed());
}
