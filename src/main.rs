//! The `caravan` binary: commands and wiring only.

mod backup;
mod cli;
mod data;
mod hook;
mod host;
mod project;
mod review;
mod signals;
mod terminal;

use clap::{CommandFactory, Parser};
use cli::Command;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::io::Write;
use std::process::ExitCode;

fn main() -> ExitCode {
    let command = Command::parse();
    raise_open_files_limit();
    let outcome = tokio::runtime::Runtime::new().map_err(anyhow::Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(execute(command));
        // A thread that is blocked on standard input must not hold up the exit.
        runtime.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(|error| {
        terminal::report(&error);
        ExitCode::FAILURE
    })
}

async fn execute(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Run(args) => return terminal::run(args).await,
        Command::Chat(args) => return terminal::chat(args).await,
        Command::Hook(hook) => return hook::run(hook),
        Command::Eval(args) => return terminal::eval(args).await,
        Command::Check(args) => return project::check(args).await,
        Command::Init(args) => project::init(args)?,
        Command::Review(args) => review::review(args).await?,
        Command::Admin(args) => terminal::admin(args).await?,
        Command::Seed(args) => terminal::seed(args).await?,
        Command::Up(args) => host::up(args).await?,
        Command::Serve(args) => host::serve(args).await?,
        Command::Migrate(args) => host::migrate(args).await?,
        Command::Backup(args) => backup::backup(args).await?,
        Command::Restore(args) => backup::restore(args).await?,
        Command::Mcp(args) => host::mcp(args).await?,
        Command::Simulate(args) => host::simulate(args).await?,
        Command::Completions { shell } => {
            // The generator would panic at a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "caravan", &mut script);
            std::io::stdout().write_all(&script)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Each run in flight holds a few sockets, and the usual soft limit is 1,024.
fn raise_open_files_limit() {
    /// The most that macOS accepts, where it reports no hard limit.
    const UNLIMITED: u64 = 10_240;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(UNLIMITED);
    if current.is_some_and(|current| current < wanted) {
        // The process still works under the lower limit.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}
