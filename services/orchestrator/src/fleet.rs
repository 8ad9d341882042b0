//! The runs that this replica drives.

use crate::stream::Live;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use tokio::sync::futures::Notified;
use tokio::sync::{Notify, mpsc};

/// Readers of runs that have no owner yet share these. A needless wake-up costs only a look.
const BELLS: usize = 1024;

#[derive(Clone, Copy)]
pub enum Signal {
    /// The inbox may have grown to this size.
    Mail(i64),
    /// The lease may have lapsed: check that the run is still this owner's before spending more on it.
    Doubt,
    HandOver,
}

struct Driven {
    epoch: i64,
    live: Arc<Live>,
    signals: mpsc::UnboundedSender<Signal>,
}

pub struct Fleet {
    runs: Mutex<HashMap<String, Driven>>,
    bells: Vec<Notify>,
    hasher: RandomState,
}

/// A driver's place in the fleet, given up when it is dropped.
pub struct Berth {
    fleet: Arc<Fleet>,
    run_id: String,
    epoch: i64,
    pub live: Arc<Live>,
    /// Closes when a later epoch takes the place.
    pub signals: mpsc::UnboundedReceiver<Signal>,
}

impl Fleet {
    pub fn new() -> Self {
        Self { runs: Mutex::default(), bells: (0..BELLS).map(|_| Notify::new()).collect(), hasher: RandomState::new() }
    }

    /// `None` if the run is already driven here at this epoch or a later one.
    pub fn join(self: &Arc<Self>, run_id: &str, epoch: i64) -> Option<Berth> {
        let mut runs = self.runs.lock();
        if runs.get(run_id).is_some_and(|driven| driven.epoch >= epoch) {
            return None;
        }
        let (live, (sender, signals)) = (Arc::<Live>::default(), mpsc::unbounded_channel());
        runs.insert(run_id.to_owned(), Driven { epoch, live: live.clone(), signals: sender });
        drop(runs);
        self.bell(run_id).notify_waiters();
        Some(Berth { fleet: self.clone(), run_id: run_id.to_owned(), epoch, live, signals })
    }

    pub fn live(&self, run_id: &str) -> Option<Arc<Live>> {
        self.runs.lock().get(run_id).map(|driven| driven.live.clone())
    }

    /// Completes, at the latest, when the run next starts here.
    pub fn started(&self, run_id: &str) -> Notified<'_> {
        self.bell(run_id).notified()
    }

    pub fn run_ids(&self) -> Vec<String> {
        self.runs.lock().keys().cloned().collect()
    }

    pub fn signal(&self, run_id: &str, signal: Signal) {
        if let Some(driven) = self.runs.lock().get(run_id) {
            // A driver that has just stopped needs no telling.
            let _ = driven.signals.send(signal);
        }
    }

    pub fn signal_all(&self, signal: Signal) {
        self.run_ids().iter().for_each(|run_id| self.signal(run_id, signal));
    }

    fn bell(&self, run_id: &str) -> &Notify {
        &self.bells[self.hasher.hash_one(run_id) as usize % BELLS]
    }
}

impl Drop for Berth {
    fn drop(&mut self) {
        let mut runs = self.fleet.runs.lock();
        if runs.get(&self.run_id).is_some_and(|driven| driven.epoch == self.epoch) {
            runs.remove(&self.run_id);
        }
        self.live.close();
    }
}
