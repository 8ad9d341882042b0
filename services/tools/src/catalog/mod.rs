//! Which tools there are. It follows each server's list, and remembers it for when the server cannot be reached.

mod names;
mod schema;
mod table;
mod tool;

pub use table::Table;
pub use tool::Tool;

use crate::mcp::{Dialer, Upstream};
use crate::store::{Store, until_stored};
use crate::tasks::Tasks;
use caravan_project::{Environment, Project};
use caravan_proto::tools::{Server, ServerState};
use futures::future::join_all;
use parking_lot::Mutex;
use serde_json::Value;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use table::Listing;
use tokio::sync::{SetOnce, watch};
use tokio::time::{Instant, sleep, timeout_at};

/// Counted from the start of the process, so that a server which hangs delays only the first runs.
const FIRST_CONNECTIONS_WAIT: Duration = Duration::from_secs(5);
const RECALL_EVERY: Duration = Duration::from_millis(500);

pub struct Catalog {
    project: Arc<Project>,
    sources: Vec<Source>,
    table: Mutex<Arc<Table>>,
    starting_until: Instant,
}

struct Source {
    upstream: Arc<Upstream>,
    /// What the server last listed to this process.
    listed: watch::Sender<Option<Vec<Value>>>,
    /// Set once the stored definitions have been looked for, whatever came of it.
    recalled: SetOnce<()>,
}

impl Catalog {
    pub fn start(project: Arc<Project>, environment: &Environment, store: &Store, tasks: &Tasks) -> Arc<Self> {
        let dialer = Dialer::new(environment, project.root.clone());
        let sources = project.servers.iter().map(|(name, entry)| Source {
            upstream: Arc::new(Upstream::new(name, entry, &dialer, tasks)),
            listed: watch::Sender::new(None),
            recalled: SetOnce::new(),
        });
        let catalog = Arc::new(Self {
            sources: sources.collect(),
            table: Mutex::new(Arc::new(Table::new(&project, BTreeMap::new()))),
            starting_until: Instant::now() + FIRST_CONNECTIONS_WAIT,
            project,
        });
        for index in 0..catalog.sources.len() {
            let (catalog, store) = (catalog.clone(), store.clone());
            tasks.spawn(async move {
                let source = &catalog.sources[index];
                let follow = source.upstream.supervise(|definitions| catalog.take_listed(source, definitions));
                tokio::join!(follow, catalog.remember(source, &store));
            });
        }
        catalog
    }

    /// The table as it is now.
    pub fn table(&self) -> Arc<Table> {
        self.table.lock().clone()
    }

    /// The table, once the servers have had a brief chance to connect for the first time.
    pub async fn warm_table(&self) -> Arc<Table> {
        if Instant::now() < self.starting_until {
            let _ = timeout_at(self.starting_until, join_all(self.sources.iter().map(Source::first_answer))).await;
        }
        self.table()
    }

    /// Finds the tool of a call. It waits for a server that is still starting: a tool of its is not unknown, and
    /// what was stored of it, such as being read-only, may no longer hold.
    pub async fn resolve(&self, name: &str) -> Option<Arc<Tool>> {
        for source in &self.sources {
            if source.listed.borrow().is_none() && names::may_belong_to(name, &source.upstream.name) {
                source.first_answer().await;
            }
        }
        self.table().tools.get(name).cloned()
    }

    pub fn servers(&self) -> Vec<Server> {
        self.sources.iter().map(|source| source.upstream.health()).collect()
    }

    fn take_listed(&self, source: &Source, definitions: Vec<Value>) {
        if source.listed.borrow().as_ref() != Some(&definitions) {
            self.publish(source, &definitions);
            source.listed.send_replace(Some(definitions));
        }
    }

    fn publish(&self, source: &Source, definitions: &[Value]) {
        let listing = Arc::new(Listing::vet(&self.project, &source.upstream, definitions));
        let mut table = self.table.lock();
        let mut listings = table.listings.clone();
        listings.insert(source.upstream.name.clone(), listing);
        *table = Arc::new(Table::new(&self.project, listings));
    }

    /// Offers the stored definitions until the server lists its own, and from then on stores each list.
    async fn remember(&self, source: &Source, store: &Store) {
        let server = &source.upstream.name;
        let Some(fingerprint) = source.upstream.fingerprint() else { return drop(source.recalled.set(())) };
        let mut lists = source.listed.subscribe();
        loop {
            let stored = store.definitions(server, fingerprint).await;
            // The supervisor runs in this same task, so it cannot list between the check and the publishing.
            let has_listed = source.listed.borrow().is_some();
            if let (Ok(Some(definitions)), false) = (&stored, has_listed) {
                self.publish(source, definitions);
            }
            let _ = source.recalled.set(());
            if has_listed || stored.is_ok() {
                break;
            }
            sleep(RECALL_EVERY).await;
        }
        loop {
            let listed = lists.borrow_and_update().clone();
            if let Some(definitions) = listed {
                until_stored("a server's tools", || store.save_definitions(server, fingerprint, &definitions)).await;
            }
            if lists.changed().await.is_err() {
                return;
            }
        }
    }
}

impl Source {
    /// Waits until the server has listed its tools, or has failed to and the stored ones stand in.
    async fn first_answer(&self) {
        if self.listed.borrow().is_none() {
            self.upstream.settled().await;
            if self.upstream.health().state() == ServerState::Down {
                self.recalled.wait().await;
            }
        }
    }
}
