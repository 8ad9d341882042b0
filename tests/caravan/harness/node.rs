//! Child processes, each ended by its id when it is dropped.

use super::{ADMIN_KEY, Client, Port, Signal, until};
use rustix::process::{Pid, kill_process};
use std::ops::Deref;
use std::process::{Child, Command, ExitStatus};

/// Each comes after those that it calls.
pub const ROLES: [&str; 5] = ["billing", "conversations", "tools", "orchestrator", "gateway"];

pub struct Process(Child);

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        Self(command.spawn().unwrap_or_else(|error| panic!("{:?} cannot start: {error}", command.get_program())))
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    /// Does nothing once the process has been waited for, since its id may then be another's.
    pub fn signal(&mut self, signal: Signal) {
        if self.is_alive() {
            kill_process(Pid::from_child(&self.0), signal).unwrap();
        }
    }

    pub fn is_alive(&mut self) -> bool {
        self.0.try_wait().unwrap().is_none()
    }

    pub async fn exit(&mut self) -> ExitStatus {
        until("a process to exit", async || !self.is_alive()).await;
        self.0.wait().unwrap()
    }

    /// Ends it with a signal of its own choice, for a server that must take its children along.
    pub fn end_with(&mut self, signal: Signal) {
        self.signal(signal);
        self.0.wait().unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end_with(Signal::KILL);
    }
}

/// One `up` or `serve`, and a client of it with the admin's key.
pub struct Node {
    pub process: Process,
    command: Command,
    client: Client,
    _port: Port,
}

impl Node {
    pub(super) fn spawn(mut command: Command, port: Port) -> Self {
        command.arg("--listen").arg(port.address.to_string());
        Self {
            process: Process::spawn(&mut command),
            command,
            client: Client::new(&port.url(), ADMIN_KEY),
            _port: port,
        }
    }

    pub async fn ready(&mut self) {
        until("readiness", async || {
            assert!(self.process.is_alive(), "{:?} has exited", Vec::from_iter(self.command.get_args()));
            self.client.is_ready().await
        })
        .await;
    }

    pub fn signal(&mut self, signal: Signal) {
        self.process.signal(signal);
    }

    pub fn kill(&mut self) {
        self.process.end_with(Signal::KILL);
    }

    /// Sends SIGTERM, and expects a clean exit.
    pub async fn terminate(&mut self) {
        self.signal(Signal::TERM);
        assert_eq!(self.process.exit().await.code(), Some(0));
    }

    /// Changes a variable from its next start on.
    pub fn set(&mut self, variable: &str, value: &str) {
        self.command.env(variable, value);
    }

    /// Kills it if it lives, and starts it again on the same port.
    pub fn respawn(&mut self) {
        self.kill();
        self.process = Process::spawn(&mut self.command);
    }

    pub async fn restart(&mut self) {
        self.respawn();
        self.ready().await;
    }
}

impl Deref for Node {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

/// The five roles as separate processes, and a client of the first gateway.
#[derive(Default)]
pub struct Mesh {
    pub nodes: Vec<(&'static str, Node)>,
}

impl Mesh {
    /// The role's first replica.
    pub fn role(&mut self, role: &str) -> &mut Node {
        &mut self.nodes.iter_mut().find(|(name, _)| *name == role).unwrap().1
    }

    pub fn gateways(&self) -> impl Iterator<Item = &Client> {
        self.nodes.iter().filter(|(role, _)| *role == "gateway").map(|(_, node)| &node.client)
    }

    pub async fn ready(&mut self) {
        for (_, node) in &mut self.nodes {
            node.ready().await;
        }
    }
}

impl Deref for Mesh {
    type Target = Client;

    fn deref(&self) -> &Client {
        self.gateways().next().unwrap()
    }
}
