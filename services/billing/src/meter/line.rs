//! This replica's waiters, oldest first for each budget. Only the first in a line asks the database.

use super::Family;
use caravan_proto::billing::Budget;
use parking_lot::Mutex;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use tokio::sync::Notify;

/// A settlement on another replica wakes nobody here.
const RECHECK: Duration = Duration::from_millis(100);

/// A tenant, one of its budgets, and the user or the run that it belongs to.
type LineId = (String, Budget, String);
/// Since when, and a number that breaks ties.
type Ticket = (i64, u64);

#[derive(Default)]
pub struct Lines {
    lines: Mutex<HashMap<LineId, BTreeMap<Ticket, Arc<Notify>>>>,
    joined: AtomicU64,
}

/// Dropping it leaves the line, and gives the next waiter a turn.
pub struct Place<'a> {
    lines: &'a Lines,
    line: LineId,
    ticket: Ticket,
    bell: Arc<Notify>,
}

impl Lines {
    pub fn join(&self, family: &Family, budget: Budget, since_ms: i64) -> Place<'_> {
        let (line, bell) = (line_id(family, budget), Arc::<Notify>::default());
        let ticket = (since_ms, self.joined.fetch_add(1, Ordering::Relaxed));
        self.lines.lock().entry(line.clone()).or_default().insert(ticket, bell.clone());
        Place { lines: self, line, ticket, bell }
    }

    /// Gives a turn to the first waiter for each budget that `family` spends from.
    pub fn wake(&self, family: &Family) {
        let lines = self.lines.lock();
        if lines.is_empty() {
            return;
        }
        for budget in [Budget::Run, Budget::User, Budget::Tenant] {
            if let Some((_, bell)) = lines.get(&line_id(family, budget)).and_then(BTreeMap::first_key_value) {
                bell.notify_one();
            }
        }
    }
}

fn line_id(family: &Family, budget: Budget) -> LineId {
    let owner = match budget {
        Budget::Run => &family.run_id,
        Budget::User => &family.user,
        Budget::Tenant | Budget::Unspecified => "",
    };
    (family.tenant_id.clone(), budget, owner.to_owned())
}

impl Place<'_> {
    pub fn budget(&self) -> Budget {
        self.line.1
    }

    /// Waits until it is worth asking again. Safe to cancel.
    pub async fn turn(&self) {
        let is_first = self.lines.lines.lock()[&self.line].keys().next() == Some(&self.ticket);
        if is_first {
            let _ = tokio::time::timeout(RECHECK, self.bell.notified()).await;
        } else {
            self.bell.notified().await;
        }
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut lines = self.lines.lines.lock();
        let Some(line) = lines.get_mut(&self.line) else { return };
        line.remove(&self.ticket);
        match line.first_key_value() {
            Some((next, bell)) if *next > self.ticket => bell.notify_one(),
            Some(_) => {}
            None => drop(lines.remove(&self.line)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::FutureExt;

    #[tokio::test]
    async fn only_the_oldest_has_turns_until_it_leaves() {
        let (lines, family) =
            (Lines::default(), Family { tenant_id: "t".into(), user: "u".into(), run_id: "r".into() });
        let [young, old] = [2, 1].map(|since_ms| lines.join(&family, Budget::Tenant, since_ms));
        assert!(old.turn().now_or_never().is_none());
        lines.wake(&family);
        assert!(old.turn().now_or_never().is_some());
        assert!(tokio::time::timeout(RECHECK * 2, young.turn()).await.is_err());

        drop(old);
        assert!(young.turn().now_or_never().is_some());
        drop(young);
        assert!(lines.lines.lock().is_empty());
    }
}
