//! A backup of PostgreSQL is one `pg_dump` archive, and so one moment of every service's tables.

use crate::host::open;
use anyhow::{Context, Result, ensure};
use caravan_chassis::db::Location;
use caravan_conversations::{HOLD_RUNS, SCHEMA};
use percent_encoding::percent_decode_str;
use reqwest::Url;
use std::io::Write;
use std::path::Path;
use std::process::{Child, Command, Stdio};

const FILE: &str = "postgres.dump";

pub fn dump(url: &str, backup: &Path) -> Result<()> {
    let dump = start(client("pg_dump", url)?.args(["--format=custom", "--file"]).arg(backup.join(FILE)))?;
    finish("pg_dump", dump)
}

/// The data and the mark on its runs are one transaction, which commits only if the whole archive was read.
pub async fn load(backup: &Path, url: &str) -> Result<()> {
    let archive = backup.join(FILE);
    ensure!(archive.is_file(), "{} has no {FILE} (for a backup of SQLite, unset DATABASE_URL)", backup.display());
    let has_tables = open(&Location::Postgres(url.to_owned()), &SCHEMA)?.has_tables().await;
    // If it cannot be reached, psql says why.
    ensure!(!has_tables.unwrap_or(false), "DATABASE_URL's database already has Caravan's tables: create a new one");

    let options = ["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1"];
    let mut psql = start(client("psql", url)?.args(options).stdin(Stdio::piped()).stdout(Stdio::null()))?;
    let script = psql.stdin.take().context("psql has no input")?;
    let fed = feed(&archive, std::os::fd::OwnedFd::from(script).into());
    finish("psql", psql).and(fed).context("nothing was restored")
}

fn feed(archive: &Path, mut script: std::fs::File) -> Result<()> {
    writeln!(script, "BEGIN;")?;
    let options = ["--no-owner", "--no-privileges", "--file=-"];
    let restore = start(Command::new("pg_restore").args(options).arg(archive).stdout(script.try_clone()?))?;
    finish("pg_restore", restore)?;
    Ok(writeln!(script, "RESET search_path; {}; ANALYZE; COMMIT;", HOLD_RUNS.join(";"))?)
}

/// Other users of the machine can read a command line, so the password goes by the environment.
fn client(program: &str, url: &str) -> Result<Command> {
    let (mut command, mut url) = (Command::new(program), Url::parse(url).context("DATABASE_URL is not a URL")?);
    let query = url.query().unwrap_or_default().to_owned();
    let (passwords, others): (Vec<_>, Vec<_>) = query.split('&').partition(|pair| pair.starts_with("password="));
    if let Some(password) = passwords.last().and_then(|pair| pair.strip_prefix("password=")).or(url.password()) {
        command.env("PGPASSWORD", percent_decode_str(password).decode_utf8_lossy().as_ref());
    }
    // It fails only for a URL that cannot have one.
    let _ = url.set_password(None);
    url.set_query(Some(others.join("&").as_str()).filter(|query| !query.is_empty()));
    command.args(["--no-password", "--dbname", url.as_str()]);
    Ok(command)
}

fn start(command: &mut Command) -> Result<Child> {
    let program = command.get_program().display().to_string();
    command.spawn().with_context(|| format!("cannot start {program}: install PostgreSQL's client programs"))
}

fn finish(program: &str, mut child: Child) -> Result<()> {
    ensure!(child.wait()?.success(), "{program} failed");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_password_stays_off_the_command_line() {
        for url in ["postgres://ann:p%40ss@db/x?sslmode=require", "postgres://ann@db/x?password=p%40ss&sslmode=require"]
        {
            let command = client("psql", url).unwrap();
            assert_eq!(command.get_args().last().unwrap(), "postgres://ann@db/x?sslmode=require");
            assert_eq!(command.get_envs().next().unwrap().1.unwrap(), "p@ss");
        }
    }
}
