//! Who goes first when holds are in each other's way.

use super::*;
use crate::meter::WAITER_LIFE_MS;
use std::time::Duration;

const CROWDED: Result<Grant, Refusal> = Err(Refusal::Crowded(Budget::Tenant));

fn since(waiting_since_ms: i64, request: HoldRequest) -> HoldRequest {
    HoldRequest { waiting_since_ms, ..request }
}

/// A small hold is open, and a large one waits for it. The two users are on different replicas.
async fn large_hold_waiting(db: &Db) -> Tenant {
    let tenant = Tenant::new(db, Some(WORST + SEARCH / 2)).await;
    tenant.set_clock(SOME_DAY_MS).await;
    tenant.hold("a/run", (1, 1), since(1, search())).await.unwrap();
    assert_eq!(tenant.hold("b/run", (1, 1), since(2, attempt())).await, CROWDED);
    tenant
}

#[tokio::test]
async fn small_holds_on_another_replica_cannot_starve_a_large_one() {
    on_both_databases(&SCHEMA, async |db| {
        let tenant = large_hold_waiting(&db).await;
        assert_eq!(tenant.hold("a/run", (1, 2), since(3, search())).await, CROWDED);
        tenant.settle("a/run", (1, 1), 0).await;
        assert_eq!(tenant.hold("a/run", (1, 2), since(3, search())).await, CROWDED);
        tenant.hold("b/run", (1, 1), since(2, attempt())).await.unwrap();
    })
    .await;
}

#[tokio::test]
async fn a_waiter_keeps_its_place_only_while_it_keeps_asking() {
    on_both_databases(&SCHEMA, async |db| {
        let tenant = large_hold_waiting(&db).await;
        tenant.set_clock(SOME_DAY_MS + WAITER_LIFE_MS - 1).await;
        assert_eq!(tenant.hold("b/run", (1, 1), since(2, attempt())).await, CROWDED);
        tenant.set_clock(SOME_DAY_MS + WAITER_LIFE_MS).await;
        assert_eq!(tenant.hold("a/run", (1, 2), since(3, search())).await, CROWDED);
        tenant.set_clock(SOME_DAY_MS + 2 * WAITER_LIFE_MS).await;
        tenant.hold("a/run", (1, 2), since(3, search())).await.unwrap();

        let cancelled = large_hold_waiting(&db).await;
        cancelled.settle("b/run", (1, 1), 0).await;
        cancelled.hold("a/run", (1, 2), since(3, search())).await.unwrap();
    })
    .await;
}

#[tokio::test]
async fn a_user_who_waits_for_their_own_holds_keeps_nobody_else_waiting() {
    on_both_databases(&SCHEMA, async |db| {
        let tenant = Tenant::new(&db, Some(2 * WORST)).await;
        tenant.set_budget("ann", Some(WORST), None).await;
        tenant.hold("ann/a", (1, 1), since(1, attempt())).await.unwrap();
        assert_eq!(tenant.hold("ann/b", (1, 1), since(2, attempt())).await, Err(Refusal::Crowded(Budget::User)));
        tenant.hold("bob/a", (1, 1), since(3, attempt())).await.unwrap();
    })
    .await;
}

#[tokio::test]
async fn one_request_waits_out_the_holds_before_it_and_the_oldest_goes_first() {
    on_both_databases(&SCHEMA, async |db| {
        let tenant = Tenant::new(&db, Some(WORST)).await;
        tenant.hold("ann/first", (1, 1), attempt()).await.unwrap();
        let order = parking_lot::Mutex::new(Vec::new());
        let wait = async |since_ms: i64| {
            let (who, deadline) = (format!("ann/{since_ms}"), Instant::now() + Duration::from_secs(60));
            let (spender, request) = (tenant.spender(&who).1, Arc::new(since(since_ms, attempt())));
            tenant.replicas[0].hold(&spender, (1, 1), request, deadline).await.unwrap().outcome.unwrap();
            order.lock().push(since_ms);
            tenant.settle(&who, (1, 1), 0).await;
        };
        let release = async {
            // Answered after the waiters' first requests, which are ahead of it in the replica's queue.
            let (spender, request) = (tenant.spender("ann/last").1, Arc::new(since(9, attempt())));
            assert_eq!(
                tenant.replicas[0].hold(&spender, (1, 1), request, Instant::now()).await.unwrap().outcome,
                CROWDED
            );
            tenant.settle("ann/first", (1, 1), 0).await;
        };
        futures::join!(join_all([4, 2, 5, 1, 3].map(wait)), release);
        assert_eq!(*order.lock(), [1, 2, 3, 4, 5]);
    })
    .await;
}
