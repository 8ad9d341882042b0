//! Checks that need no server: formatting, the dependency rules, the protos, the deployment files, the web app and clippy.

use crate::deployment;
use crate::programs::{Programs, entries};
use crate::shell::{Result, cargo, output, run, workspace};
use crate::web;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Runs every check, the quickest first, so that one pass reports all that is wrong.
pub fn all() -> Result {
    let outcomes = [
        run(cargo().args(["fmt", "--all", "--check"])),
        only_tools_knows_mcp(),
        neither_gateway_nor_orchestrator_knows_sql(),
        protos(),
        deployment::chart(),
        deployment::compose(),
        deployment::alerts(),
        deployment::workflows(),
        deployment::dependencies(),
        web::lint(),
        // Clippy has its own output folder, where the app would be built a second time.
        run(cargo()
            .args(["clippy", "--workspace", "--all-targets", "--", "-D", "warnings"])
            .env("CARAVAN_SKIP_WEB", "1")),
    ];
    verdict(outcomes.into_iter().filter_map(|outcome| Some(outcome.err()?.to_string())).collect())
}

fn protos() -> Result {
    run(Command::new(Programs::new()?.buf()?).arg("lint").current_dir(workspace().join("proto")))
}

/// A change in the protocol must stay in one crate. This covers indirect dependencies too.
fn only_tools_knows_mcp() -> Result {
    let mut faults = Vec::new();
    let services = entries(&workspace().join("services"));
    for service in services.iter().filter(|folder| folder.is_dir() && !folder.ends_with("tools")) {
        let tree = output(cargo().args(["tree", "--edges", "normal", "--prefix", "none"]).current_dir(service))?;
        if tree.lines().any(|package| package.starts_with("rmcp ")) {
            faults.push(format!("{} depends on rmcp, which only services/tools may", service.display()));
        }
    }
    verdict(faults)
}

/// They reach sqlx through the chassis like every role, so the rule is that they never name it.
fn neither_gateway_nor_orchestrator_knows_sql() -> Result {
    let mut faults = Vec::new();
    for role in ["gateway", "services/orchestrator"].map(|role| workspace().join(role)) {
        for file in files_under(&role.join("src")).into_iter().chain([role.join("Cargo.toml")]) {
            if String::from_utf8_lossy(&fs::read(&file)?).contains("sqlx") {
                faults.push(format!("{} names sqlx, but its role has no database", file.display()));
            }
        }
    }
    verdict(faults)
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    entries(folder).into_iter().flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

fn verdict(faults: Vec<String>) -> Result {
    if faults.is_empty() { Ok(()) } else { Err(faults.join("\n").into()) }
}
