//! Running other programs.

use std::path::{Path, PathBuf};
use std::process::Command;

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A temporary folder, deleted when it is dropped.
pub struct Scratch(pub PathBuf);

impl Scratch {
    pub fn new() -> Result<Self> {
        Ok(Self(output(Command::new("mktemp").arg("-d"))?.into()))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // The system clears what is left.
        let _ = std::fs::remove_dir_all(&self.0);
    }
}

/// The value of each of `names` among `args`, which may hold nothing else.
pub fn options<'a, const N: usize>(args: &'a [String], names: [&str; N]) -> Result<[Option<&'a str>; N]> {
    let mut values = [None; N];
    for option in args.chunks(2) {
        match (names.iter().position(|name| *name == option[0]), option.get(1)) {
            (Some(place), Some(value)) => values[place] = Some(value.as_str()),
            _ => return Err(format!("the options are {}, each with a value", names.join(" and ")).into()),
        }
    }
    Ok(values)
}

pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace")
}

pub fn cargo() -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    // `cargo run` describes xtask in these. Build scripts that watch them would run again on every switch between
    // `cargo xtask` and plain `cargo`.
    for (name, _) in std::env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
            command.env_remove(name);
        }
    }
    command.current_dir(workspace());
    command
}

/// Shows the command and its output.
pub fn run(command: &mut Command) -> Result {
    let line = spelt(command);
    eprintln!("$ {line}");
    let status = command.status().map_err(|error| format!("`{line}` cannot be started: {error}"))?;
    if status.success() { Ok(()) } else { Err(format!("`{line}` failed ({status})").into()) }
}

/// Returns what the command prints, and shows its errors only if it fails.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output().map_err(|error| format!("`{}` cannot be started: {error}", spelt(command)))?;
    if !output.status.success() {
        return Err(format!("`{}` failed:\n{}", spelt(command), String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

pub fn is_root() -> Result<bool> {
    Ok(output(Command::new("id").arg("-u"))? == "0")
}

fn spelt(command: &Command) -> String {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default();
    [program].into_iter().chain(command.get_args()).map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}
