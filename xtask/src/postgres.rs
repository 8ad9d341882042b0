//! A throwaway PostgreSQL server on loopback.

use crate::programs::Programs;
use crate::shell::{Result, is_root, output};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

/// Waits for its standard input to close, which happens however xtask ends, even by SIGKILL.
const JANITOR: &str = r#"read -r _; "$1" stop --pgdata "$2/data" --mode immediate --wait; rm -rf "$2""#;

/// Stopped and deleted when it is dropped.
pub struct Postgres {
    port: u16,
    janitor: Child,
}

impl Postgres {
    pub fn start(bin: &Path, programs: &Programs) -> Result<Self> {
        // PostgreSQL refuses to run as root.
        let id =
            |flag| Ok::<u32, Box<dyn std::error::Error>>(output(Command::new("id").args([flag, "nobody"]))?.parse()?);
        let owner = if is_root()? { Some((id("-u")?, id("-g")?)) } else { None };
        let command = |program: &Path| {
            let mut command = Command::new(program);
            // In a group of its own, it is out of reach of Ctrl-C, so the janitor lives to do its work.
            command.envs(programs.environment()).env("LC_ALL", "C").current_dir("/").process_group(0);
            if let Some((user, group)) = owner {
                command.uid(user).gid(group).env_remove("TMPDIR");
            }
            command
        };
        let folder = PathBuf::from(output(command("mktemp".as_ref()).args(["-d", "-t", "caravan-postgres.XXXXXX"]))?);
        let janitor = command("sh".as_ref())
            .args(["-c", JANITOR, "janitor"])
            .args([&bin.join("pg_ctl"), &folder])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        let server = Self { port, janitor };

        let (data, log) = (folder.join("data"), folder.join("log"));
        let options = ["--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-sync"];
        output(command(&bin.join("initdb")).args(options).arg(&data))?;
        // Nothing outlives this server, so nothing need reach the disk. Tests that crash a server start their own.
        let settings = format!(
            "-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c max_connections=600 -c fsync=off"
        );
        let mut start = command(&bin.join("pg_ctl"));
        start.args(["start", "--wait", "-o", &settings, "--pgdata"]).arg(&data).arg("--log").arg(&log);
        output(&mut start).map_err(|error| format!("{error}{}", std::fs::read_to_string(log).unwrap_or_default()))?;
        eprintln!("PostgreSQL from {} is at {}", bin.display(), server.url());
        Ok(server)
    }

    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}", self.port)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // Waiting closes the janitor's standard input first.
        if let Err(error) = self.janitor.wait() {
            eprintln!("PostgreSQL may still be stopping: {error}");
        }
    }
}
