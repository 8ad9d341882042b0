//! A PostgreSQL server of one test's own, with fsync on, for the test to crash.

use super::{Port, Process, Signal, until};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use tempfile::TempDir;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;

pub struct Postgres {
    server: Option<Process>,
    port: Port,
    folder: TempDir,
}

impl Postgres {
    pub async fn create() -> Self {
        // Not in TMPDIR, which another user may be unable to reach.
        let mut postgres = Self { server: None, port: Port::reserve(), folder: tempfile::tempdir_in("/tmp").unwrap() };
        if is_root() {
            std::os::unix::fs::chown(&postgres.folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let options = ["--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-sync"];
        assert!(Process::spawn(postgres.command("initdb").args(options)).exit().await.success(), "initdb failed");
        postgres.start().await;
        postgres
    }

    pub fn url(&self) -> String {
        format!("postgres://postgres@{}/postgres", self.port.address)
    }

    #[allow(dead_code, reason = "the benchmark uses it")]
    pub fn id(&self) -> u32 {
        self.server.as_ref().unwrap().id()
    }

    pub async fn start(&mut self) {
        let settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "max_connections=300", "fsync=on"];
        let mut server = self.command("postgres");
        server.args(settings.iter().flat_map(|setting| ["-c", setting])).stderr(Stdio::null());
        self.server = Some(Process::spawn(&mut server));
        let mut probe = self.command("pg_isready");
        until("PostgreSQL to start", async || Process::spawn(&mut probe).exit().await.success()).await;
    }

    /// An immediate shutdown: no checkpoint, so the next start is a crash recovery.
    pub async fn crash(&mut self) {
        let server = self.server.as_mut().unwrap();
        server.signal(Signal::QUIT);
        server.exit().await;
    }

    fn command(&self, program: &str) -> Command {
        let programs = std::env::var("CARAVAN_TEST_POSTGRES_BIN")
            .expect("run the tests with `cargo xtask test`, or set CARAVAN_TEST_POSTGRES_BIN to the folder of initdb");
        let mut command = Command::new(Path::new(&programs).join(program));
        command.env_clear().envs(std::env::vars().filter(|(name, _)| name == "LD_LIBRARY_PATH"));
        command.env("PGDATA", self.folder.path()).env("PGHOST", "127.0.0.1").env("PGUSER", "postgres");
        command.env("PGPORT", self.port.address.port().to_string()).current_dir("/").stdout(Stdio::null());
        if is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        if let Some(server) = &mut self.server {
            server.end_with(Signal::QUIT);
        }
    }
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}
