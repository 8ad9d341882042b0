//! `caravan hook`: hooks that work from the binary alone, with no shell or interpreter.

use anyhow::{Context, Result};
use clap::Subcommand;
use serde_json::Value;
use std::io::{Write, stderr, stdin};
use std::process::ExitCode;

const BLOCK: u8 = 2;

#[derive(Subcommand)]
pub enum Hook {
    /// Block a tool call whose input holds a card number, a key or a password
    NoSecrets,
}

pub fn run(Hook::NoSecrets: Hook) -> Result<ExitCode> {
    let event: Value = serde_json::from_reader(stdin().lock()).context("standard input is not a hook's JSON")?;
    let Some(secret) = caravan_mcp::secret_in(&event["tool_input"]) else { return Ok(ExitCode::SUCCESS) };
    writeln!(stderr(), "The input holds {secret}, which no tool may be given. Leave it out, and do not repeat it.")?;
    Ok(ExitCode::from(BLOCK))
}
