//! The web app's checks, which are the scripts of `gateway/web/package.json`.

use crate::programs::Programs;
use crate::shell::{Result, run, workspace};
use std::process::Command;
use std::{env, fs};

/// Prettier and ESLint on all code, and `tsc` on the source.
pub fn lint() -> Result {
    install()?;
    run(npm().args(["run", "lint"]))
}

/// Playwright, against the `caravan` that `cargo test` has just built. `args` go to Playwright.
pub fn test(args: &[String]) -> Result {
    let programs = Programs::new()?;
    let chromium = programs.chromium()?;
    install()?;
    run(npm()
        .args(["test", "--"])
        .args(args)
        .envs(programs.environment())
        .env("CARAVAN_BIN", env::current_exe()?.with_file_name("caravan"))
        .env("CARAVAN_TEST_CHROMIUM", chromium))
}

fn install() -> Result {
    let changed = |file| fs::metadata(workspace().join("gateway/web").join(file)).and_then(|it| it.modified()).ok();
    if changed("node_modules/.package-lock.json") >= changed("package-lock.json") {
        return Ok(());
    }
    run(npm().args(["ci", "--ignore-scripts", "--prefer-offline"]))
}

fn npm() -> Command {
    let mut command = Command::new("npm");
    command.current_dir(workspace().join("gateway/web"));
    command
}
