//! Builds the web app into `$OUT_DIR/dist`, which the gateway embeds. Nothing is written to the source tree.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, error::Error, fs, io};

const SKIP: &str = "CARAVAN_SKIP_WEB";
const LOCK: &str = "package-lock.json";
const SOURCES: [&str; 7] = [".npmrc", "index.html", LOCK, "package.json", "src", "tsconfig.json", "vite.config.ts"];

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let (dist, work) = (out.join("dist"), out.join("web"));
    remove(&dist)?;
    fs::create_dir_all(&dist)?;
    println!("cargo::rerun-if-env-changed={SKIP}");
    if env::var_os(SKIP).is_some_and(|value| !value.is_empty()) {
        return Ok(());
    }
    for source in SOURCES {
        println!("cargo::rerun-if-changed=web/{source}");
    }
    if !has_node() {
        println!("cargo::warning=the web app is left out: building it needs npm, and Node.js 20.19 or later");
        return Ok(());
    }

    fs::create_dir_all(&work)?;
    for source in SOURCES {
        remove(&work.join(source))?;
        copy(&Path::new("web").join(source), &work.join(source))?;
    }
    let installed = work.join("node_modules/.installed-lock.json");
    if fs::read(&installed).ok() != Some(fs::read(work.join(LOCK))?) {
        run(npm().args(["ci", "--omit=dev", "--ignore-scripts", "--prefer-offline"]).current_dir(&work))?;
        fs::copy(work.join(LOCK), installed)?;
    }
    run(npm().args(["run", "build", "--", "--outDir"]).arg(&dist).current_dir(&work))
}

/// Whether the versions that Vite supports are here.
fn has_node() -> bool {
    let Ok(node) = Command::new("node").arg("--version").output() else { return false };
    let version = String::from_utf8_lossy(&node.stdout);
    let numbers: Vec<u32> = version.trim_start_matches('v').split('.').map_while(|part| part.parse().ok()).collect();
    matches!((numbers.first(), numbers.get(1)), (Some(20), Some(19..)) | (Some(22), Some(12..)) | (Some(23..), _))
        && npm().arg("--version").output().is_ok()
}

fn npm() -> Command {
    Command::new(if cfg!(windows) { "npm.cmd" } else { "npm" })
}

/// Its output goes to standard error, where Cargo looks for no instructions.
fn run(command: &mut Command) -> Result<(), Box<dyn Error>> {
    if command.stdout(io::stderr()).status()?.success() {
        return Ok(());
    }
    Err(format!("the web app did not build; set {SKIP}=1 to build Caravan without it").into())
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_file() {
        return fs::copy(from, to).map(drop);
    }
    fs::create_dir(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let name = entry?.file_name();
        copy(&from.join(&name), &to.join(&name))
    })
}

fn remove(path: &Path) -> io::Result<()> {
    match path {
        folder if folder.is_dir() => fs::remove_dir_all(folder),
        file if file.exists() => fs::remove_file(file),
        _ => Ok(()),
    }
}
