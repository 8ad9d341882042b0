//! `cargo xtask`: the checks that CI runs, with their own set-up. It has no dependencies, so that it starts at once.

mod cluster;
mod deployment;
mod dist;
mod image;
mod lint;
mod postgres;
mod programs;
mod shell;
mod web;

use postgres::Postgres;
use programs::Programs;
use shell::{Result, cargo, options, run};
use std::process::{Command, ExitCode};

const USAGE: &str = "\
Usage: cargo xtask COMMAND

  test [ARGS]                    Run every test. With ARGS, only `cargo test --workspace ARGS`
  web [ARGS]                     Run only the browser tests. ARGS go to Playwright
  lint                           Check the code, the protos, the dependencies and the deployment files
  chaos [--runs N] [--faults N]  Kill and stall a mesh under load (default: 2000 runs, 100 faults)
  bench [--binary PATH] [GROUP...]
                                 Time a release build: doors, growth, pages, and if it is named, soak
  dist [--binary PATH] [--target TRIPLE]
                                 Make the release archive and the npm package, and try both
  image [--binary PATH] [--tag NAME]
                                 Make the container image, as an archive
  cluster-test [HELM ARGS]       Install the chart in the cluster of KUBECONFIG, and disturb it under load";

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match args.split_first().map(|(command, rest)| (command.as_str(), rest)) {
        Some(("test", [])) => with_servers(cargo().args(["test", "--workspace"])).and_then(|()| web::test(&[])),
        Some(("web", rest)) => run(cargo().args(["test", "--workspace", "--no-run"])).and_then(|()| web::test(rest)),
        Some(("test", rest)) => with_servers(cargo().args(["test", "--workspace"]).args(rest)),
        Some(("lint", [])) => lint::all(),
        Some(("chaos", rest)) => chaos(rest),
        Some(("bench", rest)) => bench(rest),
        Some(("dist", rest)) => dist::packages(rest),
        Some(("image", rest)) => image::build(rest),
        Some(("cluster-test", rest)) => cluster::test(rest),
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
    let [runs, faults] = options(args, ["--runs", "--faults"])?;
    let (runs, faults): (u32, u32) = (runs.unwrap_or("2000").parse()?, faults.unwrap_or("100").parse()?);
    with_servers(
        cargo()
            // `--workspace` picks the same features as `cargo xtask test`, so nothing is built again.
            .args(["test", "--workspace", "--test", "caravan", "chaos", "--", "--nocapture"])
            .env("CARAVAN_CHAOS_RUNS", runs.to_string())
            .env("CARAVAN_CHAOS_FAULTS", faults.to_string()),
    )
}

fn bench(args: &[String]) -> Result {
    let (binary, groups) = match args {
        [option, binary, groups @ ..] if option == "--binary" => (std::fs::canonicalize(binary)?, groups),
        groups => {
            run(cargo().args(["build", "--release", "--target-dir", "target"]))?;
            (shell::workspace().join("target/release/caravan"), groups)
        }
    };
    // The benchmark itself only drives the binary, so it shares the tests' build.
    let mut bench = cargo();
    bench.args(["test", "--workspace", "--bench", "mesh", "--"]).args(groups).env("CARAVAN_TEST_BINARY", binary);
    with_servers(&mut bench)
}

fn with_servers(tests: &mut Command) -> Result {
    let programs = Programs::new()?;
    let (postgres_bin, nginx) = (programs.postgres()?, programs.nginx()?);
    let (search_paths, node) = (programs.search_paths()?, programs.node_for_mcp()?);
    let postgres = Postgres::start(&postgres_bin, &programs)?;
    run(tests
        .envs(programs.environment())
        .envs(search_paths)
        .env("CARAVAN_TEST_NODE", node)
        .env("CARAVAN_TEST_POSTGRES", postgres.url())
        .env("CARAVAN_TEST_POSTGRES_BIN", postgres_bin)
        .env("CARAVAN_TEST_NGINX", nginx))
}
