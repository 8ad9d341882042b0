//! Measurements for docs/billing.md. They print times, and assert only that the answers are right.

use super::*;
use crate::ledger::rollup;

const ENTRIES: i64 = 1_000_000;

/// Three months, four agents and three models. Each entry costs a micro-dollar.
async fn fill(tenant: &Tenant, users: i64) {
    let entries = Sql::new(
        "WITH RECURSIVE counted (n) AS (SELECT CAST(1 AS BIGINT) UNION ALL SELECT n + 1 FROM counted WHERE n < ?) \
         INSERT INTO ledger SELECT ?, n, 0, 20260101 + n / 333334 * 100 + n % 333334 / 11905, 1, 1000, 0, 10, 9, 9, 9, 9, \
         'user' || (n * 7919 % 1000003 % ?), 'agent' || (n % 4), 'model' || (n % 3), '', NULL, NULL, ?, NULL FROM counted",
    );
    let details = crate::ledger::json(&crate::ledger::Details { run_id: new_id("run"), ..Default::default() });
    tenant.db.execute(entries.bind(ENTRIES).bind(&tenant.id).bind(users).bind(details)).await.unwrap();
    let accounts = Sql::new("INSERT INTO accounts (tenant_id, user_name, spent)")
        .push("SELECT tenant_id, user_name, sum(amount) FROM ledger WHERE tenant_id = ? GROUP BY 1, 2");
    tenant.db.execute(accounts.bind(&tenant.id)).await.unwrap();
    let own = Sql::new("UPDATE accounts SET entries = ?, spent = ? WHERE tenant_id = ? AND user_name = ''");
    tenant.db.execute(own.bind(ENTRIES).bind(ENTRIES * 1000).bind(&tenant.id)).await.unwrap();
}

async fn print_median(what: &str, repeats: usize, work: impl AsyncFn()) {
    let mut times = Vec::new();
    for _ in 0..repeats {
        let started = Instant::now();
        work().await;
        times.push(started.elapsed());
    }
    times.sort();
    println!("{what}: {:.1?}", times[repeats / 2]);
}

#[tokio::test]
#[ignore = "a measurement that takes minutes"]
async fn reports_over_a_million_entries() {
    on_both_databases(&SCHEMA, async |db| {
        let tenant = Tenant::new(&db, None).await;
        fill(&tenant, 1000).await;
        print_median("rolling up", 1, async || rollup::catch_up(&db, &tenant.id).await.unwrap()).await;
        for user in ["", "user0"] {
            for by in ["day", "user", "model", "day,user", "day,user,agent,model,tool", "user,model"] {
                let [group_by, from, to] = [by, "2026-01-10", "2026-03-31"].map(|text| Some(text.to_owned()));
                let request = ListUsageRequest { user: named(user), group_by, from, to, ..Default::default() };
                let page =
                    async || tenant.billing.list_usage(tenant.admin(request.clone())).await.unwrap().into_inner();
                print_median(&format!("usage by {by} {user}"), 9, async || assert!(!page().await.items.is_empty()))
                    .await;
            }
            let request = GetStatementRequest { user: named(user), month: "2026-02".into(), ..Default::default() };
            let page = async || tenant.billing.get_statement(tenant.admin(request.clone())).await.unwrap().into_inner();
            print_median(&format!("statement {user}"), 9, async || assert!(!page().await.items.is_empty())).await;
            let request = ListLedgerRequest { user: named(user), ..Default::default() };
            let page = async || tenant.billing.list_ledger(tenant.admin(request.clone())).await.unwrap().into_inner();
            print_median(&format!("ledger {user}"), 9, async || assert_eq!(page().await.items.len(), 50)).await;
        }
        print_median("verifying", 1, async || assert_eq!(tenant.problems().await, [""; 0])).await;
    })
    .await;
}
