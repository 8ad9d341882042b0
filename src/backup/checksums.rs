//! A backup's `SHA256SUMS`. Neither database would notice every changed or missing byte.

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;

const FILE: &str = "SHA256SUMS";

pub fn write(backup: &Path) -> Result<()> {
    let mut lines = String::new();
    for file in fs::read_dir(backup)? {
        let file = file?;
        lines += &format!("{}  {}\n", digest(&file.path())?, file.file_name().display());
    }
    Ok(fs::write(backup.join(FILE), lines)?)
}

pub fn verify(backup: &Path) -> Result<()> {
    let lines = fs::read_to_string(backup.join(FILE));
    let lines = lines.with_context(|| format!("{} is not a folder that `caravan backup` made", backup.display()))?;
    ensure!(!lines.is_empty(), "the backup's {FILE} is damaged");
    for line in lines.lines() {
        let (wanted, name) = line.split_once("  ").unwrap_or(("", FILE));
        let found = digest(&backup.join(name)).with_context(|| format!("cannot read the backup's {name}"))?;
        ensure!(found == wanted, "the backup's {name} is damaged");
    }
    Ok(())
}

fn digest(file: &Path) -> Result<String> {
    let (mut reader, mut hash) = (BufReader::new(File::open(file)?), Sha256::new());
    while let chunk @ [_, ..] = reader.fill_buf()? {
        let length = chunk.len();
        hash.update(chunk);
        reader.consume(length);
    }
    Ok(hex::encode(hash.finalize()))
}
