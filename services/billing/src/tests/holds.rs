//! Holding and settling.

use super::*;

#[tokio::test]
async fn funds_for_one_call_admit_one_of_twenty_runs_or_sub_agents() {
    on_both_databases(&SCHEMA, async |db| {
        for (budget, credit, run_cap_nanos, who) in [
            (Budget::Tenant, Some(WORST + 1), 100 * WORST, "user#/run"),
            (Budget::Run, None, WORST + 1, "ann/run/child#"),
        ] {
            let tenant = Tenant::new(&db, credit).await;
            let hold = async |n: u32| {
                tenant.hold(&who.replace('#', &n.to_string()), (1, 1), HoldRequest { run_cap_nanos, ..attempt() }).await
            };
            let answers = join_all((0..20).map(hold)).await;
            assert_eq!(answers.iter().filter(|answer| **answer == Err(Refusal::Crowded(budget))).count(), 19);
            assert_eq!(tenant.spent_and_held().await, (0, WORST));
        }
    })
    .await;
}

#[tokio::test]
async fn settled_spend_lowers_the_output_limit_and_then_refuses() {
    on_both_databases(&SCHEMA, async |db| {
        let tenant = Tenant::new(&db, Some(WORST - 400 * OUTPUT)).await;
        let lowered = Grant { max_output_tokens: 600, lowered_by: Budget::Tenant.into() };
        assert_eq!(tenant.hold("ann/a", (1, 1), attempt()).await, Ok(lowered));
        tenant.settle("ann/a", (1, 1), 600).await;
        assert_eq!(tenant.hold("ann/a", (1, 2), attempt()).await, Err(Refusal::Exhausted(Budget::Tenant)));
    })
    .await;
}

#[tokio::test]
async fn repeats_move_no_money_and_a_settlement_that_overtakes_its_hold_stops_only_that_one() {
    on_both_databases(&SCHEMA, async |db| {
        let tenant = Tenant::new(&db, None).await;
        for _ in 0..2 {
            tenant.hold("ann/a", (1, 1), attempt()).await.unwrap();
        }
        for _ in 0..2 {
            assert_eq!(tenant.settle("ann/a", (1, 1), 10).await.total.cost_nanos, 10 * OUTPUT);
        }
        tenant.settle("ann/a", (1, 3), 10).await;
        for late in [(1, 1), (1, 3)] {
            assert_eq!(tenant.hold("ann/a", late, attempt()).await, Err(Refusal::Fenced));
        }
        tenant.hold("ann/a", (1, 2), search()).await.unwrap();
        assert_eq!(tenant.spent_and_held().await, (10 * OUTPUT, SEARCH));
    })
    .await;
}

#[tokio::test]
async fn a_childs_new_owner_settles_what_is_logged_guesses_attempts_and_frees_calls() {
    on_both_databases(&SCHEMA, async |db| {
        let tenant = Tenant::new(&db, None).await;
        let metadata = [("order".to_owned(), "A\0B".to_owned())].into();
        tenant.hold("ann/a", (1, 1), attempt()).await.unwrap();
        for (number, request) in (1..).zip([HoldRequest { metadata, ..attempt() }, attempt(), search(), search()]) {
            tenant.hold("ann/a/child", (1, number), request).await.unwrap();
        }
        let logged =
            vec![charge((1, 1), 7), Charge { epoch: 1, attempt: 3, is_call_charged: true, ..Default::default() }];
        let total = tenant.end("ann/a/child", Ending::Fence { epoch: 2, logged }).await.total;
        assert_eq!(total.cost_nanos, 7 * OUTPUT + 200 * INPUT + SEARCH);
        assert_eq!(tenant.hold("ann/a/child", (1, 5), attempt()).await, Err(Refusal::Fenced));
        tenant.settle("ann/a/child", (1, 2), 500).await;
        assert_eq!(tenant.spent_and_held().await, (total.cost_nanos, WORST));

        assert_eq!(tenant.settle("ann/a", (1, 1), 0).await.total.cost_nanos, 0);
        let entries = tenant.ledger(Some("ann-a")).await;
        let summary = Vec::from_iter(entries.iter().map(|entry| (entry.kind(), &*entry.child_run_id, entry.estimated)));
        let (model, tool) = (EntryKind::Model, EntryKind::Tool);
        assert_eq!(
            summary,
            [(model, "", false), (tool, "child", false), (model, "child", true), (model, "child", false)]
        );
        assert_eq!((&*entries[3].run_id, &*entries[3].metadata["order"]), ("ann-a", "A\0B"));
    })
    .await;
}

#[tokio::test]
async fn an_entry_keeps_the_five_rates_of_its_hold_with_the_markup() {
    on_both_databases(&SCHEMA, async |db| {
        let tenant = Tenant::new(&db, None).await;
        let markup = |percent: &str| SetTermsRequest { markup_percent: Some(percent.into()), ..Default::default() };
        tenant.set_terms(markup("12.5")).await;
        tenant.hold("ann/a", (1, 1), attempt()).await.unwrap();
        assert_eq!(tenant.spent_and_held().await, (0, 1000 * 2250 + 1000 * 11_250));

        tenant.set_terms(markup("900")).await;
        let usage = Some(Usage { input_tokens: 10, cache_read_tokens: 500, cache_write_tokens: 30, output_tokens: 5 });
        tenant.end("ann/a", Ending::Settle(Charge { usage, cache_write_1h_tokens: 20, ..charge((1, 1), 0) })).await;
        let entry = tenant.ledger(None).await.remove(0);
        let cost = 10 * 1000 + 500 * 200 + 10 * 2000 + 20 * 4000 + 5 * 10_000;
        assert_eq!((nanos(entry.provider_cost_usd()), nanos(&entry.amount_usd)), (cost, cost * 9 / 8));
        let rates = entry.rates.unwrap();
        assert_eq!([rates.input_usd, rates.cache_write_1h_usd, rates.cache_read_usd], ["1.125", "4.50", "0.225"]);
    })
    .await;
}

#[tokio::test]
async fn a_report_above_the_hold_is_recorded_as_it_is() {
    on_both_databases(&SCHEMA, async |db| {
        let tenant = Tenant::new(&db, None).await;
        tenant.hold("ann/a", (1, 1), attempt()).await.unwrap();
        tenant.settle("ann/a", (1, 1), 5000).await;
        assert_eq!(tenant.spent_and_held().await, (5000 * OUTPUT, 0));
    })
    .await;
}

#[tokio::test]
async fn a_hold_that_cannot_be_written_or_priced_is_not_granted() {
    on_both_databases(&SCHEMA, async |db| {
        let tenant = Tenant::new(&db, None).await;
        for request in [HoldRequest { model: "x".into(), ..attempt() }, HoldRequest { tool: "x".into(), ..search() }] {
            assert_eq!(tenant.hold("ann/a", (1, 1), request).await, Err(Refusal::NoPrice));
        }
        tenant.hold("ann/a", (1, 1), attempt()).await.unwrap();
        db.execute(Sql::new("CREATE UNIQUE INDEX one_run ON run_books (tenant_id)")).await.unwrap();
        let (meter, spender) = tenant.spender("ann/b");
        assert!(meter.hold(&spender, (1, 1), Arc::new(attempt()), Instant::now()).await.is_err());
        assert_eq!(tenant.spent_and_held().await, (0, WORST));
    })
    .await;
}
