//! `caravan init`: copies a built-in app, to be edited.

use crate::host::built_in_app;
use crate::terminal::shell_word;
use anyhow::{Context, Result, bail};
use clap::Args;
use include_dir::{Dir, File};
use std::fs;
use std::io::{Write, stdout};
use std::path::{Path, PathBuf};

const DEFAULT_APP: &str = "starter";

#[derive(Args)]
#[command(allow_missing_positional = true)]
pub struct InitArgs {
    /// The built-in app to start from [default: starter]
    app: Option<PathBuf>,
    /// The folder to write. It may exist, but no file in it is replaced
    dir: PathBuf,
}

pub fn init(args: InitArgs) -> Result<()> {
    if args.app.is_none() && args.dir != Path::new(DEFAULT_APP) && built_in_app(&args.dir).is_ok() {
        bail!("`{0}` is a built-in app: name a folder too, as in `caravan init {0} {0}`", args.dir.display());
    }
    let app = built_in_app(args.app.as_deref().unwrap_or(Path::new(DEFAULT_APP)))?;
    let place = |file: &File| args.dir.join(file.path().strip_prefix(app.path()).unwrap_or(file.path()));
    let files: Vec<_> = files_of(app).into_iter().map(|file| (place(file), file.contents())).collect();
    if let Some((taken, _)) = files.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        bail!("{} already exists, so nothing was written", taken.display());
    }
    let mut output = stdout().lock();
    for (path, contents) in &files {
        write_new(path, contents).with_context(|| format!("cannot write {}", path.display()))?;
    }
    files.iter().try_for_each(|(path, _)| writeln!(output, "{}", path.display()))?;
    let dir = shell_word(&args.dir.to_string_lossy());
    let steps = ["check", "chat", "up"].map(|command| format!("  caravan {command} --project {dir}\n"));
    Ok(write!(output, "\nEdit these files, then:\n\n{}", steps.concat())?)
}

fn files_of<'a>(folder: &'a Dir<'a>) -> Vec<&'a File<'a>> {
    folder.files().chain(folder.dirs().flat_map(files_of)).collect()
}

fn write_new(path: &Path, contents: &[u8]) -> std::io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    fs::File::create_new(path)?.write_all(contents)
}
