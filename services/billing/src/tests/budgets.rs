//! Limits, warnings, top-ups and the check of the books.

use super::*;
use crate::accounts::Limits;
use tonic::Code;

async fn warned(tenant: &Tenant, output_tokens: i64) -> Vec<(Budget, BudgetKind)> {
    let warnings = tenant.spend("ann", output_tokens).await.unwrap().warnings;
    warnings.iter().map(|warning| (warning.budget(), warning.kind())).collect()
}

#[tokio::test]
async fn an_unseen_users_first_burst_meets_the_tenants_default() {
    on_both_databases(&SCHEMA, async |db| {
        let tenant = Tenant::new(&db, None).await;
        tenant.set_defaults([None, Some(WORST), None]).await;
        let answers = join_all((0..8).map(async |run| tenant.hold(&format!("new/{run}"), (1, 1), attempt()).await));
        assert_eq!(answers.await.iter().flatten().count(), 1);
    })
    .await;
}

#[tokio::test]
async fn a_users_own_limit_comes_before_the_tenants_default_and_that_before_the_enrolled_one() {
    on_both_databases(&SCHEMA, async |db| {
        let tenant = Tenant::new(&db, None).await;
        for daily in [Some(1), Some(9), None] {
            let mut tx = db.begin().await.unwrap();
            accounts::enroll(&mut tx, &tenant.id, "ann", Limits { daily, ..Limits::default() }).await.unwrap();
            tx.commit().await.unwrap();
        }
        let daily = async || nanos(tenant.balance("ann").await.daily_usd());
        assert_eq!(daily().await, 1);
        tenant.set_defaults([None, Some(2), None]).await;
        assert_eq!(daily().await, 2);
        tenant.set_budget("ann", Some(3), None).await;
        assert_eq!(daily().await, 3);

        assert!(!accounts::has_budget(&db, &tenant.id).await.unwrap());
        tenant.set_budget("", None, Some(5)).await;
        assert!(accounts::has_budget(&db, &tenant.id).await.unwrap());
    })
    .await;
}

#[tokio::test]
async fn each_budget_warns_once_in_each_of_its_periods() {
    on_both_databases(&SCHEMA, async |db| {
        let (daily, credit) = ((Budget::User, BudgetKind::Daily), (Budget::Tenant, BudgetKind::Credit));
        let tenant = Tenant::new(&db, Some(200 * OUTPUT)).await;
        tenant.set_clock(SOME_DAY_MS).await;
        tenant.set_budget("ann", Some(100 * OUTPUT), None).await;
        assert_eq!(warned(&tenant, 79).await, []);
        assert_eq!(warned(&tenant, 1).await, [daily]);
        assert_eq!(warned(&tenant, 20).await, []);
        assert_eq!(tenant.spend("ann", 1).await.unwrap_err(), Refusal::Exhausted(Budget::User));

        tenant.set_clock(SOME_DAY_MS + DAY_MS).await;
        assert_eq!(warned(&tenant, 90).await, [daily, credit]);
        // Fifty are left after this top-up, and it is those that count.
        tenant.set_clock(SOME_DAY_MS + 2 * DAY_MS).await;
        tenant.top_up("", 40 * OUTPUT, "more").await.unwrap();
        assert_eq!(warned(&tenant, 39).await, []);
        assert_eq!(warned(&tenant, 1).await, [credit]);
    })
    .await;
}

#[tokio::test]
async fn a_top_up_counts_once_and_is_all_there_to_spend() {
    on_both_databases(&SCHEMA, async |db| {
        let tenant = Tenant::new(&db, None).await;
        tenant.spend("ann", 1000).await.unwrap();
        let repeats = join_all((0..5).map(|_| tenant.top_up("ann", 70, "payment-1"))).await;
        assert!(repeats.iter().all(|entry| entry.as_ref().unwrap() == repeats[0].as_ref().unwrap()));
        for (user, amount) in [("ann", 71), ("bob", 70)] {
            assert_eq!(tenant.top_up(user, amount, "payment-1").await.unwrap_err().code(), Code::AlreadyExists);
        }
        assert_eq!(nanos(tenant.balance("ann").await.available_usd()), 70);
        assert_eq!(tenant.balance("").await.budget_usd, None);
    })
    .await;
}

#[tokio::test]
async fn verifying_names_each_figure_that_the_ledger_does_not_bear_out() {
    on_both_databases(&SCHEMA, async |db| {
        for (damage, problem) in [
            (
                "UPDATE accounts SET spent = 1 WHERE user_name = 'ann' AND",
                "user `ann`: spent is 0.000000001, not 0.002",
            ),
            ("UPDATE accounts SET credit = 0 WHERE user_name = '' AND", "the tenant: credit is 0.00, not 1.00"),
            ("UPDATE accounts SET spent_in_day = 0 WHERE", "the tenant: spent_today is 0.00, not 0.002"),
            ("UPDATE run_books SET held = 0 WHERE", "user `bob`: held is 0.012, not 0.00"),
            ("DELETE FROM ledger WHERE number = 2 AND", "3 entries were made, but the ledger has 2, numbered up to 3"),
            ("DELETE FROM accounts WHERE user_name = 'ann' AND", "user `ann` has entries or holds, but no account"),
            ("UPDATE rollups SET amount = 0 WHERE", "the statements add up to 0.00, not 0.002"),
        ] {
            let tenant = Tenant::new(&db, Some(1_000_000_000)).await;
            tenant.set_clock(SOME_DAY_MS).await;
            join_all([tenant.spend("ann", 100), tenant.spend("ann", 100)]).await;
            tenant.hold("bob/a", (1, 1), attempt()).await.unwrap();
            crate::ledger::rollup::catch_up(&db, &tenant.id).await.unwrap();
            assert_eq!(tenant.problems().await, [""; 0]);

            db.execute(Sql::new(damage).push("tenant_id = ?").bind(&tenant.id)).await.unwrap();
            let problems = tenant.problems().await;
            assert!(problems.iter().any(|found| found == problem), "{problems:?}");
        }
    })
    .await;
}
