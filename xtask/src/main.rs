//! `cargo xtask`: the checks that CI runs, with their own set-up. It has no dependencies, so that it starts at once.

mod lint;
mod postgres;
mod programs;
mod shell;

use postgres::Postgres;
use programs::Programs;
use shell::{Result, cargo, run};
use std::process::{Command, ExitCode};

const USAGE: &str = "\
Usage: cargo xtask COMMAND

  test [ARGS]                    Run every test. ARGS go to `cargo test --workspace`
  lint                           Check formatting, clippy, the protos and the dependency rules
  chaos [--runs N] [--faults N]  Kill and stall a mesh under load (default: 2000 runs, 100 faults)";

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match args.split_first().map(|(command, rest)| (command.as_str(), rest)) {
        Some(("test", rest)) => with_servers(cargo().args(["test", "--workspace"]).args(rest)),
        Some(("lint", [])) => lint::all(),
        Some(("chaos", rest)) => chaos(rest),
        _ => Err(USAGE.into()),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn chaos(args: &[String]) -> Result {
    let (mut runs, mut faults) = (2000_u32, 100_u32);
    for option in args.chunks(2) {
        match (option[0].as_str(), option.get(1).and_then(|count| count.parse().ok())) {
            ("--runs", Some(count)) => runs = count,
            ("--faults", Some(count)) => faults = count,
            _ => return Err(USAGE.into()),
        }
    }
    with_servers(
        cargo()
            // `--workspace` picks the same features as `cargo xtask test`, so nothing is built again.
            .args(["test", "--workspace", "--test", "caravan", "chaos", "--", "--nocapture"])
            .env("CARAVAN_CHAOS_RUNS", runs.to_string())
            .env("CARAVAN_CHAOS_FAULTS", faults.to_string()),
    )
}

fn with_servers(tests: &mut Command) -> Result {
    let programs = Programs::new()?;
    let (postgres_bin, nginx) = (programs.postgres()?, programs.nginx()?);
    let search_paths = programs.search_paths()?;
    let postgres = Postgres::start(&postgres_bin, &programs)?;
    run(tests
        .envs(programs.environment())
        .envs(search_paths)
        .env("CARAVAN_TEST_POSTGRES", postgres.url())
        .env("CARAVAN_TEST_POSTGRES_BIN", postgres_bin)
        .env("CARAVAN_TEST_NGINX", nginx))
}
