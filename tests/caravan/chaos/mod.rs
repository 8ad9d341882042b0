//! Trips are booked on two replicas of each role while processes are killed and stalled and the database crashes.
//!
//! `CARAVAN_CHAOS_RUNS` and `CARAVAN_CHAOS_FAULTS` set its size, and `CARAVAN_CHAOS_SEED` its schedule.

mod faults;
mod trips;

use crate::harness::*;
use fastrand::Rng;
use faults::Saboteur;
use futures::future::join_all;
use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;
use tokio::sync::Semaphore;
use trips::{Outcome, Trip};

/// Trips set out in waves, each spread over this long and followed by a fault.
const WAVE_MS: u64 = 1500;
/// No wave sets out while this many are unfinished, so that a slow machine does its work under the faults too.
const MAX_OPEN_WAVES: usize = 6;

fn setting(name: &str, default: usize) -> usize {
    std::env::var(format!("CARAVAN_CHAOS_{name}")).map_or(default, |count| count.parse().unwrap())
}

#[tokio::test]
async fn no_run_is_lost_and_nothing_is_booked_twice() {
    let (runs, faults, seed) = (setting("RUNS", 120), setting("FAULTS", 12), setting("SEED", 1));
    println!("Chaos: {runs} trips, {faults} faults, seed {seed}");
    let mut world = World::alone().await;
    let database = Postgres::create().await;
    world.set("DATABASE_URL", database.url());
    world.model.set_script(trips::script);
    world.configure("[tools]\nmutations_per_minute = 1000000");
    let mesh = world.mesh(2).await;
    let gateways = Vec::from_iter(mesh.gateways().cloned());

    let mut rng = Rng::with_seed(seed as u64);
    let trips = Vec::from_iter((0..runs).map(|number| Trip::new(number, &mut rng)));
    let mut saboteur = Saboteur::new(mesh, database, rng);
    let (departures, open, began) = (Semaphore::new(0), Cell::new(0), Instant::now());
    let travel = join_all(trips.iter().map(async |trip| {
        departures.acquire().await.unwrap().forget();
        tokio::time::sleep(Duration::from_millis(trip.delay_ms)).await;
        open.set(open.get() + 1);
        let outcome = trip.take(&gateways).await;
        open.set(open.get() - 1);
        outcome
    }));
    let mut open_at_faults = Vec::new();
    let sabotage = async {
        for wave in 0..faults {
            while open.get() > MAX_OPEN_WAVES * runs.div_ceil(faults) {
                saboteur.let_pass(Duration::from_millis(100)).await;
            }
            departures.add_permits(runs * (wave + 1) / faults - runs * wave / faults);
            saboteur.let_pass(Duration::from_millis(WAVE_MS)).await;
            open_at_faults.push(open.get());
            saboteur.strike().await;
        }
        departures.add_permits(runs);
        saboteur.mend_all().await;
    };
    let (outcomes, ()) = tokio::join!(travel, sabotage);

    let caravan = &gateways[0];
    saboteur.mesh.ready().await;
    check_runs(caravan, &outcomes).await;
    let bookings = check_bookings(&world, caravan, &trips, &outcomes).await;
    let ledger = caravan.balanced_ledger().await;
    assert_eq!(world.model.refusals(), [""; 0], "a history was not valid");
    // The database driver reports each crash as an error. Caravan's own errors mean a bug.
    let is_bug = |line: &Value| line["level"] == "ERROR" && text(&line["target"]).starts_with("caravan");
    assert_eq!(world.log_lines().into_iter().find(is_bug), None);

    open_at_faults.sort_unstable();
    let count = |counted: fn(&Outcome) -> usize| outcomes.iter().map(counted).sum::<usize>();
    println!("  took: {:.0?}", began.elapsed());
    println!("  faults: {:?}", saboteur.struck);
    println!(
        "  trips in flight at a fault: least {:?}, median {:?}",
        open_at_faults.first(),
        open_at_faults.get(faults / 2)
    );
    println!("  runs completed: {}, after {} approvals or refusals", 2 * outcomes.len(), count(|trip| trip.decisions));
    println!("  requests repeated: {}, streams resumed: {}", count(|trip| trip.repeats), count(|trip| trip.resumes));
    println!("  bookings by result and times sent: {bookings:?}");
    let estimates = ledger.iter().filter(|entry| entry["estimated"] == true).count();
    println!(
        "  model requests: {}, ledger entries: {}, estimates: {estimates}",
        world.model.requests().len(),
        ledger.len()
    );
}

/// The stored runs are exactly those that the clients saw complete: none is lost, and no repeat made another.
async fn check_runs(caravan: &Client, outcomes: &[Outcome]) {
    let stored = caravan.list("/v1/runs").await;
    let seen = outcomes.iter().flat_map(|outcome| outcome.run_ids.iter().map(String::as_str));
    assert_eq!(BTreeSet::from_iter(column(&stored, "id")), BTreeSet::from_iter(seen));
    assert_eq!(column(&stored, "status"), vec!["completed"; 2 * outcomes.len()]);
}

/// Compares what reached the shop with what each run was told. Returns the count of each pair.
async fn check_bookings(
    world: &World,
    caravan: &Client,
    trips: &[Trip],
    outcomes: &[Outcome],
) -> BTreeMap<(String, usize), usize> {
    let (mut sent, mut counts) = (vec![0; trips.len()], BTreeMap::new());
    for call in world.mcp.calls().iter().filter(|call| call["name"] != "look") {
        sent[call["arguments"]["trip"].as_u64().unwrap() as usize] += 1;
    }
    for ((trip, outcome), times) in trips.iter().zip(outcomes).zip(sent) {
        let is_true = match outcome.booking.as_str() {
            "ok" => times == 1 && trip.approves,
            "unknown" => times <= 1 && trip.approves,
            "denied" => times == 0 && !trip.approves,
            _ => false,
        };
        assert!(is_true, "{trip:?} was sent {times} times: {outcome:?}");
        *counts.entry((outcome.booking.clone(), times)).or_default() += 1;
    }
    let audited = caravan.list("/v1/calls").await;
    assert_eq!(audited.len(), trips.len(), "each booking is in the audit log once");
    assert_eq!(audited.iter().find(|call| call["status"].is_null()), None, "a claim is still held");
    counts
}
