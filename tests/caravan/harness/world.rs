//! A project folder with its model, its MCP server and its storage. Dropping it checks what no test may cause.

use super::mcp::Mcp;
use super::{Mesh, Node, Port, Process, ROLES, Reply, Value, json, until};
use caravan_chassis::db::testing::new_postgres_database;
use caravan_sim::{Model, Request};
use parking_lot::Mutex;
use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use tempfile::TempDir;
use tokio::sync::{Semaphore, SemaphorePermit};

const BUILT: &str = env!("CARGO_BIN_EXE_caravan");
pub const ADMIN_KEY: &str = "admin-key-for-tests-0123456789abcdef";
pub const MODEL_KEY: &str = "model-key-for-tests-0123456789abcdef";
const MESH_KEY: &str = "mesh-key-for-tests-0123456789abcdef";

/// One agent on the Messages API, which is the default, and one on Chat Completions. Their prices are the same.
pub const AGENTS: [&str; 2] = ["claude", "gpt"];

const SETTINGS: &str = r#"default_agent = "claude"
[prices.test-gpt]
input = "2"
cache_write = "2.5"
cache_read = "0.1"
output = "10"
[approvers]
mcp__shop__refund = "staff"
"#;

/// Bounds the processes and database connections in use, however many test threads there are.
const MAX_WORLDS: u32 = 6;
static ROOM: Semaphore = Semaphore::const_new(MAX_WORLDS as usize);

pub struct World {
    /// It answers "Fine." until it is given something to [`World::play`].
    pub model: Model,
    pub mcp: Mcp,
    /// All that a process started from now on finds in its environment.
    pub env: BTreeMap<String, String>,
    folder: TempDir,
    _room: SemaphorePermit<'static>,
}

impl World {
    pub async fn sqlite() -> Self {
        Self::taking(1).await
    }

    pub async fn postgres() -> Self {
        let mut world = Self::taking(1).await;
        world.set("DATABASE_URL", new_postgres_database().await);
        world
    }

    /// A world beside which no other runs, for a test that loads the machine.
    pub async fn alone() -> Self {
        Self::taking(MAX_WORLDS).await
    }

    async fn taking(room: u32) -> Self {
        let room = ROOM.acquire_many(room).await.unwrap();
        let (model, mcp) = (Model::start(|_| Reply::say("Fine.")).await.unwrap(), Mcp::start());
        let folder = tempfile::tempdir().unwrap();
        let env = [
            ("HOME", folder.path().to_str().unwrap()),
            ("ANTHROPIC_API_KEY", MODEL_KEY),
            ("ANTHROPIC_BASE_URL", model.url()),
            ("OPENAI_API_KEY", MODEL_KEY),
            ("OPENAI_BASE_URL", &format!("{}/v1", model.url())),
            ("CARAVAN_BOOTSTRAP_KEY", ADMIN_KEY),
            ("CARAVAN_MESH_KEY", MESH_KEY),
        ];
        let env = env.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        let world = Self { model, mcp, env, folder, _room: room };
        world.write(".mcp.json", json!({"mcpServers": {"shop": {"type": "http", "url": world.mcp.url}}}));
        world.write("settings.json", json!({"permissions": {"allow": ["mcp__shop__book"]}}));
        world.add_agent("claude", "claude-sonnet-5-6");
        world.add_agent("gpt", "test-gpt");
        world.configure("");
        world
    }

    pub fn set(&mut self, variable: &str, value: impl Into<String>) {
        self.env.insert(variable.to_owned(), value.into());
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Writes a file of the project.
    pub fn write(&self, name: &str, content: impl ToString) {
        let path = self.folder().join("project").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content.to_string()).unwrap();
    }

    pub fn add_agent(&self, name: &str, model: &str) {
        let agent = format!("---\nname: {name}\ndescription: An agent.\nmodel: {model}\n---\nYou plan trips.\n");
        self.write(&format!("agents/{name}.md"), agent);
    }

    /// Adds tables to `caravan.toml`.
    pub fn configure(&self, tables: &str) {
        self.write("caravan.toml", format!("{SETTINGS}{tables}"));
    }

    /// The model gives these replies in order, and then "Fine." again.
    pub fn play(&self, replies: impl IntoIterator<Item = Reply>) {
        let replies = Mutex::new(VecDeque::from_iter(replies));
        self.model.set_script(move |_| replies.lock().pop_front().unwrap_or_else(|| Reply::say("Fine.")));
    }

    pub fn last_request(&self) -> Arc<Request> {
        self.model.requests().pop().expect("the model was asked")
    }

    pub async fn until_asked(&self, times: usize) {
        until("a request to the model", async || self.model.requests().len() >= times).await;
    }

    /// `caravan ARGS` in this world's folder and environment, with its output going to the log.
    pub fn command(&self, args: &[&str]) -> Command {
        let log = || File::options().create(true).append(true).open(self.log_path()).unwrap();
        let mut command = Command::new(std::env::var_os("CARAVAN_TEST_BINARY").unwrap_or(BUILT.into()));
        command.args(args).env_clear().envs(&self.env).current_dir(self.folder());
        command.stdin(Stdio::null()).stdout(log()).stderr(log());
        command
    }

    /// Runs `caravan ARGS` to its end. Returns the exit status, standard output and standard error.
    pub async fn caravan(&self, args: &[&str]) -> (i32, String, String) {
        let [mut output, mut errors] = [(); 2].map(|()| tempfile::NamedTempFile::new_in(self.folder()).unwrap());
        let mut command = self.command(args);
        command.stdout(output.reopen().unwrap()).stderr(errors.reopen().unwrap());
        let status = Process::spawn(&mut command).exit().await;
        let [output, errors] = [&mut output, &mut errors].map(|file| std::io::read_to_string(file).unwrap());
        assert_clean(&format!("{output}{errors}"));
        (status.code().expect("it was not killed"), output, errors)
    }

    /// Every role in one process, ready. On PostgreSQL, each further one is a replica.
    pub async fn up(&self) -> Node {
        self.up_with(&["--project", "project"]).await
    }

    pub async fn up_with(&self, options: &[&str]) -> Node {
        let mut node = Node::spawn(self.command(&[&["up"], options].concat()), Port::reserve());
        node.ready().await;
        node
    }

    /// So many processes of each role, all ready. It needs PostgreSQL.
    pub async fn mesh(&self, replicas: usize) -> Mesh {
        let (status, _, errors) = self.caravan(&["migrate"]).await;
        assert_eq!(status, 0, "{errors}");
        let ports = ROLES.map(|role| (role, Vec::from_iter((0..replicas).map(|_| Port::reserve()))));
        let peers = ports.each_ref().map(|(role, ports)| {
            (format!("CARAVAN_{}_URL", role.to_uppercase()), Vec::from_iter(ports.iter().map(Port::url)).join(","))
        });
        let mut mesh = Mesh::default();
        for (role, ports) in ports {
            for port in ports {
                let mut command = self.command(&["serve", role, "--project", "project"]);
                command.envs(peers.clone());
                mesh.nodes.push((role, Node::spawn(command, port)));
            }
        }
        mesh.ready().await;
        mesh
    }

    /// What every process has written so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log_path()).unwrap_or_default()).into_owned()
    }

    /// The JSON lines of the log.
    pub fn log_lines(&self) -> Vec<Value> {
        self.log().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    fn log_path(&self) -> PathBuf {
        self.folder().join("log")
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let (log, refusals) = (self.log(), self.model.refusals());
        if std::thread::panicking() {
            let lines: Vec<_> = log.lines().filter(|line| line.starts_with('{') || line.contains("panicked")).collect();
            eprintln!("The log ends:\n{}", lines[lines.len().saturating_sub(25)..].join("\n"));
            eprintln!("The model refused: {refusals:?}");
        } else {
            assert!(refusals.is_empty(), "the model refused requests: {refusals:?}");
            assert_clean(&log);
        }
    }
}

fn assert_clean(output: &str) {
    for forbidden in ["panicked at", ADMIN_KEY, MODEL_KEY, MESH_KEY] {
        assert_eq!(output.lines().find(|line| line.contains(forbidden)), None, "a panic or a secret was written");
    }
}
