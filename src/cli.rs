//! The command line. Doc comments here are the help text.

use crate::project::{CheckArgs, InitArgs};
use crate::terminal::{AdminArgs, EvalArgs};
use clap::builder::PossibleValuesParser;
use clap::{Args, Parser, ValueEnum};
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;

/// A self-hosted backend for AI agents whose tools are MCP servers.
#[derive(Parser)]
#[command(name = "caravan", version, after_help = "Try it with no keys: caravan chat --demo")]
pub enum Command {
    /// Run every role in one process, with HTTP and gRPC on one port
    Up(UpArgs),
    /// Run one role
    Serve(ServeArgs),
    /// Bring the database up to date
    Migrate(DataArgs),
    /// Copy the database to a new folder, while Caravan runs
    Backup(BackupArgs),
    /// Fill an empty database from a backup, and hold its unfinished runs for review
    Restore(RestoreArgs),
    /// Send one message, and write the answer to standard output
    Run(RunArgs),
    /// Talk to an agent
    Chat(ChatArgs),
    /// Write a project to edit
    Init(InitArgs),
    /// Say what of a project works, and what is degraded, ignored or wrong
    Check(CheckArgs),
    /// Run a project's cases, and report how often they pass
    Eval(EvalArgs),
    /// Review a pull request or a range of commits
    Review(crate::review::ReviewArgs),
    /// Manage a running Caravan
    Admin(AdminArgs),
    /// Fill the demo with sample trips and usage
    Seed(DataArgs),
    /// Run one of the built-in MCP servers
    Mcp(McpArgs),
    /// Run one of the built-in hooks, on the event in standard input
    #[command(subcommand)]
    Hook(crate::hook::Hook),
    /// Serve demo mode's simulators, for `serve --simulators`
    Simulate(SimulateArgs),
    /// Write a shell's completion script to standard output
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct DataArgs {
    /// The folder for SQLite files and generated keys [default: CARAVAN_DATA_DIR, or ~/.local/share/caravan]
    #[arg(long, global = true, value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
}

#[derive(Args)]
pub struct UpArgs {
    /// A project folder, or the name of a built-in app [default: travel]
    #[arg(long)]
    pub project: Option<PathBuf>,
    /// The address to listen on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080", value_parser = address)]
    pub listen: SocketAddr,
    /// Simulate the model and the providers, and keep the data apart
    #[arg(long)]
    pub demo: bool,
    #[command(flatten)]
    pub data: DataArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Role {
    Gateway,
    Orchestrator,
    Tools,
    Conversations,
    Billing,
}

#[derive(Args)]
pub struct ServeArgs {
    pub role: Role,
    /// The address to listen on
    #[arg(long, value_name = "ADDR", value_parser = address)]
    pub listen: SocketAddr,
    /// A project folder, or the name of a built-in app [default: travel]
    #[arg(long)]
    pub project: Option<PathBuf>,
    /// Use only the simulated model and providers of the `caravan simulate` at this address
    #[arg(long, value_name = "URL")]
    pub simulators: Option<reqwest::Url>,
    #[command(flatten)]
    pub data: DataArgs,
}

#[derive(Args)]
pub struct SimulateArgs {
    /// The address to listen on
    #[arg(long, value_name = "ADDR", value_parser = address)]
    pub listen: SocketAddr,
}

#[derive(Args)]
pub struct BackupArgs {
    /// The folder to make
    pub folder: PathBuf,
    #[command(flatten)]
    pub data: DataArgs,
}

#[derive(Args)]
pub struct RestoreArgs {
    /// A folder that `caravan backup` made
    #[arg(required_unless_present = "in_place")]
    pub folder: Option<PathBuf>,
    /// The database was restored by other means: only hold its runs and settle its holds
    #[arg(long, conflicts_with = "folder")]
    pub in_place: bool,
    #[command(flatten)]
    pub data: DataArgs,
}

#[derive(Args)]
pub struct McpArgs {
    #[arg(value_parser = PossibleValuesParser::new(caravan_mcp::NAMES.iter().copied()))]
    pub name: String,
    /// Serve Streamable HTTP on this address instead of standard input and output
    #[arg(long, value_name = "ADDR", value_parser = address)]
    pub listen: Option<SocketAddr>,
}

/// Which Caravan a client command talks to.
#[derive(Args)]
pub struct TargetArgs {
    /// Use the Caravan at this address, with the key in CARAVAN_API_KEY [default: CARAVAN_URL, or a local `up`]
    #[arg(long, global = true, conflicts_with = "demo")]
    pub url: Option<String>,
    /// Use only a simulated model and simulated providers
    #[arg(long, global = true)]
    pub demo: bool,
    #[command(flatten)]
    pub data: DataArgs,
}

#[derive(Args)]
pub struct ChatArgs {
    /// The agent to talk to [default: the conversation's, or the project's]
    #[arg(long)]
    pub agent: Option<String>,
    /// Go on with this conversation
    #[arg(long, value_name = "ID")]
    pub conversation: Option<String>,
    /// Write each event as a line of JSON instead of the answer
    #[arg(long)]
    pub json: bool,
    /// The project to host if no `up` is running: a folder, or the name of a built-in app [default: travel]
    #[arg(long)]
    pub project: Option<PathBuf>,
    #[command(flatten)]
    pub target: TargetArgs,
}

#[derive(Args)]
pub struct RunArgs {
    /// The message, or `-` to read it from standard input. Leave it out to continue a stopped conversation
    #[arg(required_unless_present = "conversation")]
    pub text: Option<String>,
    #[command(flatten)]
    pub chat: ChatArgs,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let found = text.to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    found.ok_or("give a host and a port, such as 127.0.0.1:8080")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_accepted(line: &str) -> bool {
        Command::try_parse_from(["caravan"].into_iter().chain(line.split(' '))).is_ok()
    }

    #[test]
    fn a_pause_needs_a_whole_scope() {
        assert!(is_accepted("admin pause --everything") && is_accepted("admin pause --tenant t --user u --tool x"));
        for line in
            ["admin pause", "admin pause --reason r", "admin pause --user u", "admin resume --everything --tool x"]
        {
            assert!(!is_accepted(line), "{line}");
        }
    }

    #[test]
    fn shared_options_go_anywhere_after_admin() {
        for line in ["admin --json calls", "admin calls --json resolve r c ok", "admin calls resolve r c ok --demo"] {
            assert!(is_accepted(line), "{line}");
        }
    }

    #[test]
    fn the_demo_cannot_be_pointed_at_a_server() {
        assert!(is_accepted("run hi --demo") && !is_accepted("run hi --demo --url http://127.0.0.1:1"));
    }
}
