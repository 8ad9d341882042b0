//! `caravan hook`: hooks that work from the binary alone, with no shell or interpreter. All but `no-secrets` are for
//! Claude Code's own tools, in the plugin `apps/dev`.

mod shell;

use anyhow::{Context, Result, ensure};
use caravan_mcp::{has_key, is_closed, secret_in};
use clap::Subcommand;
use serde_json::Value;
use std::io::{Write, stderr, stdin};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

const BLOCK: u8 = 2;

#[derive(Subcommand)]
pub enum Hook {
    /// Block a tool call whose input holds a card number, a key or a password
    NoSecrets,
    /// Block a coding tool from opening a file of secrets, or writing a key. Code may mention passwords
    NoKeys,
    /// Block a shell command that destroys work, skips checks or reads a file of secrets
    ShellGuard,
    /// Format the file that a tool has written, with rustfmt or the nearest Prettier
    Format,
    /// Show a desktop notification that the agent has finished
    Notify,
}

pub fn run(hook: Hook) -> Result<ExitCode> {
    let event: Value = serde_json::from_reader(stdin().lock()).context("standard input is not a hook's JSON")?;
    let (input, folder) = (&event["tool_input"], Path::new(event["cwd"].as_str().unwrap_or(".")));
    let file = input["file_path"].as_str().map(|path| folder.join(path));
    let objection = match hook {
        Hook::NoSecrets => secret_in(input).map(|secret| {
            format!("The input holds {secret}, which no tool may be given. Leave it out, and do not repeat it.")
        }),
        Hook::NoKeys if file.as_ref().is_some_and(|file| holds_secrets(file, folder)) => {
            Some("This file may hold secrets. Ask the user to read or change it.".to_owned())
        }
        Hook::NoKeys => {
            // Taking a key out of a file must stay possible.
            let mut written = ["content", "new_string", "command"].iter().filter_map(|field| input[field].as_str());
            written.any(has_key).then(|| "This holds a key. Read it from a variable instead.".to_owned())
        }
        Hook::ShellGuard => shell::objection(input["command"].as_str().unwrap_or_default(), folder)
            .map(|harm| format!("This command {harm}. If it is needed, ask the user to run it.")),
        Hook::Format => file.as_deref().map(format).transpose().map(|_| None)?,
        Hook::Notify => notify().map(|()| None)?,
    };
    let Some(objection) = objection else { return Ok(ExitCode::SUCCESS) };
    writeln!(stderr(), "{objection}")?;
    Ok(ExitCode::from(BLOCK))
}

/// The folders above the project do not count.
fn holds_secrets(file: &Path, project: &Path) -> bool {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let is_closed_in = |file: &Path, project: &Path| is_closed(file.strip_prefix(project).unwrap_or(file));
    is_closed_in(file, project) || is_closed_in(&real(file), &real(project))
}

fn format(file: &Path) -> Result<()> {
    let mut formatter = if file.extension().is_some_and(|extension| extension == "rs") {
        let mut rustfmt = Command::new("rustfmt");
        rustfmt.arg("--edition=2024");
        rustfmt
    } else {
        let installed = |package: &Path| package.join("node_modules/.bin/prettier");
        let Some(package) = file.ancestors().find(|package| installed(package).is_file()) else { return Ok(()) };
        let mut prettier = Command::new(installed(package));
        prettier.args(["--write", "--ignore-unknown"]).current_dir(package);
        prettier
    };
    let status = formatter.arg(file).stdout(Stdio::null()).status().context("cannot run the formatter")?;
    ensure!(status.success(), "{} was not formatted", file.display());
    Ok(())
}

fn notify() -> Result<()> {
    let (program, args) = match cfg!(target_os = "macos") {
        true => ("osascript", ["-e", r#"display notification "The agent has finished." with title "Caravan""#]),
        false => ("notify-send", ["Caravan", "The agent has finished."]),
    };
    match Command::new(program).args(args).output() {
        // A machine with no desktop has nobody to tell.
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => Err(error.into()),
        _ => Ok(()),
    }
}
