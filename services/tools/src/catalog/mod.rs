//! Which tools there are. It follows each server's list, and remembers it for when the server cannot be reached.

mod names;
mod schema;
mod table;
mod tool;

pub use table::{Listing, Table};
pub use tool::{Tool, problems};

use crate::mcp::{Dialer, Upstream};
use crate::store::{Store, until_stored};
use crate::tasks::Tasks;
use caravan_project::{Current, Project, ServerEntry};
use caravan_proto::tools::{Server, ServerState};
use futures::future::join_all;
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{SetOnce, watch};
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;

/// Counted from when a server is added, so that one which hangs delays only the first runs.
const FIRST_CONNECTIONS_WAIT: Duration = Duration::from_secs(5);
const ACCOUNTS_EVERY: Duration = Duration::from_secs(30);
const RECALL_EVERY: Duration = Duration::from_millis(500);

pub struct Catalog {
    current: Current,
    state: Mutex<State>,
    dialer: Arc<Dialer>,
    store: Store,
    tasks: Tasks,
}

struct State {
    table: Arc<Table>,
    /// One for each server of the table's project.
    sources: Arc<[Arc<Source>]>,
}

struct Source {
    entry: ServerEntry,
    upstream: Arc<Upstream>,
    /// What the server last listed to this process.
    listed: watch::Sender<Option<Vec<Value>>>,
    /// Set once the stored definitions have been looked for, whatever came of it.
    recalled: SetOnce<()>,
    starting_until: Instant,
    /// Cancelled when a reload removes or changes the server. Calls in flight keep their connection.
    retired: CancellationToken,
}

impl Catalog {
    pub fn start(current: Current, dialer: Arc<Dialer>, store: &Store, tasks: &Tasks) -> Arc<Self> {
        let (mut reloads, project) = (current.watch(), current.get());
        let state = State { table: Arc::new(Table::new(project.clone(), BTreeMap::new())), sources: Arc::default() };
        let catalog =
            Arc::new(Self { current, state: Mutex::new(state), dialer, store: store.clone(), tasks: tasks.clone() });
        catalog.adopt(&mut catalog.state.lock(), project);
        let follower = catalog.clone();
        tasks.spawn(async move {
            while reloads.changed().await.is_ok() {
                drop(follower.state());
            }
        });
        catalog
    }

    /// Follows a reload first, so that no request meets an older project than its sender saw.
    fn state(self: &Arc<Self>) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        let project = self.current.get();
        if !Arc::ptr_eq(&project, &state.table.project) {
            self.adopt(&mut state, project);
        }
        state
    }

    /// A server whose entry is the same keeps its connections.
    fn adopt(self: &Arc<Self>, state: &mut State, project: Arc<Project>) {
        let (mut listings, mut kept) = (BTreeMap::new(), BTreeMap::new());
        // A tool's name depends on the names of all servers.
        let has_same_names = project.servers.keys().eq(state.table.project.servers.keys());
        for source in state.sources.iter() {
            let name = &source.upstream.name;
            if !project.servers.get(name).is_some_and(|entry| entry.is_same_as(&source.entry)) {
                source.retired.cancel();
                continue;
            }
            let listing = match &*source.listed.borrow() {
                Some(listed) if !has_same_names => Some(Arc::new(Listing::vet(&project, &source.upstream, listed))),
                _ => state.table.listings.get(name).cloned(),
            };
            listings.extend(listing.map(|listing| (name.clone(), listing)));
            kept.insert(name.clone(), source.clone());
        }
        let source = |(name, entry): (&String, _)| kept.remove(name).unwrap_or_else(|| self.connect(name, entry));
        state.sources = project.servers.iter().map(source).collect();
        state.table = Arc::new(Table::new(project, listings));
    }

    fn connect(self: &Arc<Self>, name: &str, entry: &ServerEntry) -> Arc<Source> {
        let source = Arc::new(Source {
            entry: entry.clone(),
            upstream: Arc::new(Upstream::new(name, entry, &self.dialer, &self.tasks)),
            listed: watch::Sender::new(None),
            recalled: SetOnce::new(),
            starting_until: Instant::now() + FIRST_CONNECTIONS_WAIT,
            retired: CancellationToken::new(),
        });
        let (catalog, followed) = (self.clone(), source.clone());
        self.tasks.spawn(async move {
            let follow = followed.upstream.supervise(|definitions| catalog.take_listed(&followed, definitions));
            let work = async {
                tokio::join!(follow, catalog.remember(&followed), catalog.learn_of_accounts(&followed.upstream))
            };
            followed.retired.run_until_cancelled(Box::pin(work)).await;
        });
        source
    }

    /// The table as it is now.
    pub fn table(self: &Arc<Self>) -> Arc<Table> {
        self.state().table.clone()
    }

    fn sources(self: &Arc<Self>) -> Arc<[Arc<Source>]> {
        self.state().sources.clone()
    }

    /// The table, once the servers have had a brief chance to connect for the first time.
    pub async fn warm_table(self: &Arc<Self>) -> Arc<Table> {
        let (sources, now) = (self.sources(), Instant::now());
        let starting = sources.iter().filter(|source| now < source.starting_until);
        join_all(starting.map(|source| timeout_at(source.starting_until, source.first_answer()))).await;
        self.table()
    }

    /// The table in which to look `name` up. It waits for a server that is still starting: a tool of its is not
    /// unknown, and what was stored of it, such as being read-only, may no longer hold.
    pub async fn table_for(self: &Arc<Self>, name: &str) -> Arc<Table> {
        for source in self.sources().iter() {
            if source.listed.borrow().is_none() && names::may_belong_to(name, &source.upstream.name) {
                source.first_answer().await;
            }
        }
        self.table()
    }

    pub fn upstreams(self: &Arc<Self>, is_wanted: impl Fn(&Upstream) -> bool) -> Vec<Arc<Upstream>> {
        self.sources().iter().map(|source| &source.upstream).filter(|it| is_wanted(it)).cloned().collect()
    }

    pub fn servers(self: &Arc<Self>) -> Vec<Server> {
        self.sources().iter().map(|source| source.upstream.health()).collect()
    }

    fn take_listed(&self, source: &Source, definitions: Vec<Value>) {
        if source.listed.borrow().as_ref() != Some(&definitions) {
            self.publish(source, &definitions);
            source.listed.send_replace(Some(definitions));
        }
    }

    fn publish(&self, source: &Source, definitions: &[Value]) {
        // Vetting is slow, and every call takes the lock.
        let project = self.state.lock().table.project.clone();
        let listing = Arc::new(Listing::vet(&project, &source.upstream, definitions));
        let mut state = self.state.lock();
        if !source.retired.is_cancelled() {
            let mut listings = state.table.listings.clone();
            listings.insert(source.upstream.name.clone(), listing);
            state.table = Arc::new(Table::new(state.table.project.clone(), listings));
        }
    }

    /// A server that lists its tools to anybody may have asked for an account only on another replica.
    async fn learn_of_accounts(&self, upstream: &Upstream) {
        let Some(fingerprint) = upstream.fingerprint().filter(|_| upstream.oauth.is_some()) else { return };
        while !upstream.uses_accounts() {
            match self.store.has_accounts(&upstream.name, fingerprint).await {
                Ok(true) => upstream.note_accounts(),
                _ => sleep(ACCOUNTS_EVERY).await,
            }
        }
    }

    /// Offers the stored definitions until the server lists its own, and from then on stores each list.
    async fn remember(&self, source: &Source) {
        let (server, store) = (&source.upstream.name, &self.store);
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
        let answer = async {
            self.upstream.settled().await;
            if self.upstream.health().state() == ServerState::Down {
                self.recalled.wait().await;
            }
        };
        if self.listed.borrow().is_none() {
            self.retired.run_until_cancelled(answer).await;
        }
    }
}
