//! The measurements in docs/performance.md. `cargo xtask bench` builds the binary under test and runs this.
//!
//! It drives real processes through the tests' harness, and reads their cost from `/proc`, so it needs Linux.

#![allow(clippy::unwrap_used, reason = "a case that cannot do its job ends the benchmark")]

#[allow(dead_code, unused_imports, reason = "the tests use more of it")]
#[path = "../../tests/caravan/harness/mod.rs"]
mod harness;

mod bench;
mod doors;
mod fill;
mod growth;
mod pages;
mod soak;
mod usage;

use bench::{Bench, Storage};

const GROUPS: [&str; 4] = ["doors", "growth", "pages", "soak"];

#[tokio::main]
async fn main() {
    let named = Vec::from_iter(std::env::args().skip(1));
    let groups = if named.is_empty() { GROUPS[..3].to_vec() } else { named.iter().map(String::as_str).collect() };
    for group in groups {
        println!("\n## {group}\n");
        match group {
            "doors" => doors::measure(Bench::start(Storage::Postgres, |_| ()).await).await,
            "growth" => growth::measure().await,
            "pages" => pages::measure().await,
            "soak" => soak::measure().await,
            _ => panic!("there is no group `{group}`: choose from {GROUPS:?}"),
        }
    }
}
