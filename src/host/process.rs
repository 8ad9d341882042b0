//! The life of a process that hosts roles: its port, its readiness, and the order in which it stops.

use super::settings;
use crate::signals::Signals;
use anyhow::{Context, Result};
use axum::Router;
use caravan_chassis::db::{Db, DbError};
use caravan_chassis::grpc::{Authenticator, InMemory, Peers, Server};
use caravan_chassis::http_server;
use caravan_orchestrator::Orchestrator;
use caravan_tools::Tools;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use tokio::net::TcpListener;

const CHECK_SCHEMA_EVERY: Duration = Duration::from_secs(2);

pub fn bind(address: SocketAddr) -> Result<TcpListener> {
    http_server::bind(address).with_context(|| format!("cannot listen on {address} (`--listen` names another address)"))
}

/// The roles that have work of their own to finish or hand over.
#[derive(Default)]
pub struct Process {
    pub orchestrator: Option<Orchestrator>,
    pub tools: Option<Tools>,
    pub databases: Vec<Db>,
    is_stopping: Arc<AtomicBool>,
}

impl Process {
    /// Ends registration, and lets the roles of this process reach each other.
    pub fn routes(&self, mut server: Server, own: &InMemory) -> Result<Router> {
        if let Some(key) = settings::given_key("CARAVAN_METRICS_KEY")? {
            server.let_scrape(&key);
        }
        let is_stopping = self.is_stopping.clone();
        server.ready_when(move || {
            std::future::ready(if is_stopping.load(Relaxed) { Err("shutting down".to_owned()) } else { Ok(()) })
        });
        let routes = server.into_routes()?.with_state(());
        own.set(routes.clone());
        Ok(routes)
    }

    /// Other faults of a database pass by themselves, and only make the process unready.
    pub async fn refuse_newer_tables(&self) -> Result<()> {
        for db in &self.databases {
            if let Err(refusal @ DbError::Newer { .. }) = db.check().await {
                return Err(refusal.into());
            }
        }
        Ok(())
    }

    /// Serves until a signal comes, or until a newer release migrates the database out of this one's reach.
    pub async fn live(&self, signals: &mut Signals) -> Result<()> {
        let watch = async {
            loop {
                tokio::time::sleep(CHECK_SCHEMA_EVERY).await;
                self.refuse_newer_tables().await?;
            }
        };
        signals.unless_stopped(watch).await.unwrap_or(Ok(()))
    }

    /// Turns unready, and goes on serving for `notice`, so that no peer sends work to a role that has stopped. The port
    /// stays open to the end: runs need the other roles until they are handed over.
    pub async fn stop(self, notice: Duration) {
        tracing::info!("shutting down");
        self.is_stopping.store(true, Relaxed);
        tokio::time::sleep(notice).await;
        if let Some(orchestrator) = self.orchestrator {
            orchestrator.shutdown().await;
        }
        if let Some(tools) = self.tools {
            tools.shutdown().await;
        }
    }
}

/// A server for this process's roles, and the authenticator that they share with its gateway.
pub fn server(peers: &Peers) -> (Server, Authenticator) {
    let keys = Authenticator::new(peers);
    (Server::new(keys.clone()), keys)
}
