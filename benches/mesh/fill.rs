//! Writes rows straight into the tables, since a million runs would take hours.

use crate::bench::Bench;
use caravan_chassis::db::{Rows, Sql};
use caravan_proto::conversations::{Entry, RunStarted, entry};
use prost::Message;

const CONVERSATIONS: i64 = 100_000;
const MESSAGES_IN_EACH: i64 = 10;
const LEDGER_ENTRIES: i64 = 1_000_000;

/// A statement that knows the numbers from 1 to `count` as `counted (n)`.
fn counting(count: i64, statement: &'static str) -> Sql {
    Sql::new("WITH RECURSIVE counted (n) AS (SELECT CAST(1 AS BIGINT) UNION ALL SELECT n + 1 FROM counted WHERE n < ?)")
        .bind(count)
        .push(statement)
}

/// The copies are older than any real run. They have no log, so they can only be listed.
pub async fn copy_run(bench: &Bench, run_id: &str, count: i64) {
    let copies = counting(
        count,
        "INSERT INTO runs (tenant_id, id, conversation_id, ordinal, user_name, agent, metadata, status, progress, \
         epoch, claimed_at, wake_at, is_limited, created_at) \
         SELECT tenant_id, 'run_00' || n || id, conversation_id || n, 1, user_name, \
         agent, metadata, status, progress, epoch, claimed_at, wake_at, 0, n FROM runs CROSS JOIN counted \
         WHERE tenant_id = 'default' AND id = ?",
    );
    bench.tables(&caravan_conversations::SCHEMA).execute(copies.bind(run_id)).await.unwrap();
}

/// One user's, in words that are as unevenly used as a language's. Every message has `always`, those of one
/// conversation in 40 `often`, and those of one in 1,000 `seldom`.
pub async fn messages(bench: &Bench) {
    let (db, mut random) = (bench.tables(&caravan_conversations::SCHEMA), fastrand::Rng::with_seed(1));
    let words = Vec::from_iter((0..50_000u32).map(|n| format!("{:x}w ", n.wrapping_mul(2_654_435_761))));
    for some in Vec::from_iter((0..CONVERSATIONS).map(|n| (n, format!("conv_{n:07}")))).chunks(500) {
        let mut entries = Vec::new();
        for ((n, id), position) in some.iter().flat_map(|it| (0..MESSAGES_IN_EACH).map(move |position| (it, position)))
        {
            let marks = [("always ", 1), ("often ", 40), ("seldom ", 1000)];
            let mut input = String::from_iter(marks.iter().filter(|(_, rarity)| n % rarity == 0).map(|mark| mark.0));
            input.extend((0..20).map(|_| words[50_000f64.powf(random.f64()) as usize - 1].as_str()));
            let kind = Some(entry::Kind::Started(RunStarted { input: Some(input), ..Default::default() }));
            entries.push((id, position, Entry { kind, ..Entry::default() }.encode_to_vec()));
        }
        let rows = Rows::of(&entries).text("id", |it| it.0).int("place", |it| it.1).bytes("body", |it| it.2.clone());
        let sql = Sql::new("INSERT INTO entries SELECT 'default', id, place, 1, body, NULL FROM ?");
        db.execute(sql.bind_rows(rows.build())).await.unwrap();
        let sql = Sql::new("INSERT INTO conversations SELECT 'default', id, 'admin', '', '', 1, at, at, 0 FROM ?");
        db.execute(sql.bind_rows(Rows::of(some).int("at", |it| it.0).text("id", |it| &it.1).build())).await.unwrap();
    }
}

/// For the tenant: 1,000 users, four agents, three models and the first three months of 2026.
pub async fn ledger(bench: &Bench, tenant_id: &str) {
    let db = bench.tables(&caravan_billing::SCHEMA);
    let entries = counting(
        LEDGER_ENTRIES,
        "INSERT INTO ledger SELECT ?, n, 0, 20260101 + n / 333334 * 100 + n % 333334 / 11905, 1, 1000, 0, 10, 9, 9, 9, 9, \
         'user' || (n * 7919 % 1000003 % 1000), 'agent' || (n % 4), 'model' || (n % 3), '', NULL, NULL, ?, NULL FROM counted",
    );
    db.execute(entries.bind(tenant_id).bind(&br#"{"run_id":"run_0"}"#[..])).await.unwrap();
    let accounts = Sql::new("INSERT INTO accounts (tenant_id, user_name, spent)")
        .push("SELECT tenant_id, user_name, sum(amount) FROM ledger WHERE tenant_id = ? GROUP BY 1, 2");
    db.execute(accounts.bind(tenant_id)).await.unwrap();
    let own = Sql::new("UPDATE accounts SET entries = ?, spent = ? WHERE tenant_id = ? AND user_name = ''");
    db.execute(own.bind(LEDGER_ENTRIES).bind(LEDGER_ENTRIES * 1000).bind(tenant_id)).await.unwrap();
}
