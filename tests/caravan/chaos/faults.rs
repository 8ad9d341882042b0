//! Breaks the mesh and mends it. Faults overlap, so at times a role has no replica left.

use crate::harness::*;
use fastrand::Rng;
use std::collections::BTreeMap;
use tokio::time::{Instant, sleep_until};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    Kill(&'static str),
    Stall(&'static str),
    CrashDatabase,
}

struct Repair {
    due: Instant,
    harm: Harm,
    /// `None` for the database.
    node: Option<usize>,
}

pub struct Saboteur {
    pub mesh: Mesh,
    pub struck: BTreeMap<Harm, usize>,
    database: Postgres,
    rng: Rng,
    /// Dealt to its end before it is shuffled again, so that a short test meets every kind.
    deck: Vec<Harm>,
    repairs: Vec<Repair>,
}

impl Saboteur {
    pub fn new(mesh: Mesh, database: Postgres, rng: Rng) -> Self {
        Self { mesh, database, rng, struck: BTreeMap::new(), deck: Vec::new(), repairs: Vec::new() }
    }

    pub async fn strike(&mut self) {
        if self.deck.is_empty() {
            self.deck = [&ROLES.map(Harm::Kill)[..], &ROLES.map(Harm::Stall), &[Harm::CrashDatabase; 2]].concat();
            self.rng.shuffle(&mut self.deck);
        }
        let harm = self.deck.pop().unwrap();
        let (node, lasts_ms) = match harm {
            Harm::Kill(role) => (Some(self.replica_of(role)), 0..2000),
            // On both sides of the leases: 3 s for a call, and 5 s for an orchestrator.
            Harm::Stall(role) => (Some(self.replica_of(role)), 1000..9000),
            Harm::CrashDatabase => (None, 0..3000),
        };
        if let Some(place) = self.repairs.iter().position(|repair| repair.node == node) {
            self.mend(place).await;
        }
        match (harm, node.map(|node| &mut self.mesh.nodes[node].1)) {
            (_, None) => self.database.crash().await,
            (harm, Some(node)) => {
                assert!(node.process.is_alive(), "the target of {harm:?} died by itself");
                node.signal(if matches!(harm, Harm::Stall(_)) { Signal::STOP } else { Signal::KILL });
            }
        }
        *self.struck.entry(harm).or_default() += 1;
        self.repairs.push(Repair { due: Instant::now() + Duration::from_millis(self.rng.u64(lasts_ms)), harm, node });
        self.repairs.sort_by_key(|repair| repair.due);
    }

    /// Makes the repairs that fall due meanwhile.
    pub async fn let_pass(&mut self, time: Duration) {
        let end = Instant::now() + time;
        while let Some(repair) = self.repairs.first().filter(|repair| repair.due <= end) {
            sleep_until(repair.due).await;
            self.mend(0).await;
        }
        sleep_until(end).await;
    }

    pub async fn mend_all(&mut self) {
        if let Some(last) = self.repairs.last() {
            self.let_pass(last.due.saturating_duration_since(Instant::now())).await;
        }
    }

    fn replica_of(&mut self, role: &str) -> usize {
        let replicas = Vec::from_iter((0..self.mesh.nodes.len()).filter(|node| self.mesh.nodes[*node].0 == role));
        self.rng.choice(replicas).unwrap()
    }

    async fn mend(&mut self, place: usize) {
        let Repair { harm, node, .. } = self.repairs.remove(place);
        match (harm, node.map(|node| &mut self.mesh.nodes[node].1)) {
            (_, None) => self.database.start().await,
            (Harm::Stall(_), Some(node)) => node.signal(Signal::CONT),
            (_, Some(node)) => node.respawn(),
        }
    }
}
