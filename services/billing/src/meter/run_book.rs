//! What is kept for a root run and its children, in one row.

use super::quote::Hold;
use crate::accounts::Waiter;
use crate::ledger::json;
use caravan_chassis::db::{Db, DbError, Rows, Sql, Transaction};
use caravan_proto::billing::RunTotal;
use caravan_proto::common::Usage;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// An epoch and an attempt.
pub type AttemptId = (i64, i64);

/// A root run, and whose money it spends.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Family {
    pub tenant_id: String,
    pub user: String,
    pub run_id: String,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RunBook {
    /// By child id, which is empty for the root.
    pub members: BTreeMap<String, Member>,
    /// The family's ledger entries, which saves the ledger an index.
    pub entries: Vec<i64>,
    pub waiter: Option<Waiter>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Member {
    /// No hold is given to an earlier epoch.
    pub fence: i64,
    pub holds: Vec<(AttemptId, Hold)>,
    /// Settled, with a hold or without one.
    pub ended: BTreeSet<AttemptId>,
    pub usage: Usage,
    pub spent: i64,
}

impl RunBook {
    pub fn spent(&self) -> i64 {
        self.members.values().map(|member| member.spent).fold(0, i64::saturating_add)
    }

    pub fn held(&self) -> i64 {
        self.members.values().flat_map(|member| &member.holds).map(|(_, hold)| hold.amount).sum()
    }

    pub fn total_of(&self, child_run_id: &str) -> RunTotal {
        let (usage, cost_nanos) = self.members.get(child_run_id).map(|its| (its.usage, its.spent)).unwrap_or_default();
        RunTotal { usage: Some(usage), cost_nanos }
    }
}

/// The tenants' accounts must be locked already, by an earlier statement: this one must see what they guard.
pub async fn read(tx: &mut Transaction, families: &[&Family]) -> Result<Vec<RunBook>, DbError> {
    let rows = Rows::of(families).text("tenant", |family| &family.tenant_id).text("run", |family| &family.run_id);
    let sql = Sql::new("SELECT item, book FROM ? CROSS JOIN run_books WHERE tenant_id = tenant AND run_id = run");
    let mut books = vec![RunBook::default(); families.len()];
    for row in tx.fetch(sql.bind_rows(rows.numbered().build())).await? {
        books[row.item()?] = row.json("book")?;
    }
    Ok(books)
}

pub fn write(books: &[(&Family, &RunBook)]) -> Sql {
    let rows = Rows::of(books)
        .text("tenant_id", |(family, _)| &family.tenant_id)
        .text("run_id", |(family, _)| &family.run_id)
        .text("user_name", |(family, _)| &family.user)
        .int("held", |(_, book)| book.held())
        .bytes("book", |(_, book)| json(book));
    Sql::new("INSERT INTO run_books SELECT * FROM ? WHERE true ON CONFLICT (tenant_id, run_id)")
        .push("DO UPDATE SET held = excluded.held, book = excluded.book")
        .bind_rows(rows.build())
}

/// The numbers of the ledger entries of a root run and its children.
pub async fn entries_of(db: &Db, tenant_id: &str, run_id: &str) -> Result<Vec<i64>, DbError> {
    let sql = Sql::new("SELECT book FROM run_books WHERE tenant_id = ? AND run_id = ?").bind(tenant_id).bind(run_id);
    db.fetch_first(sql).await?.map_or(Ok(Vec::new()), |row| Ok(row.json::<RunBook>("book")?.entries))
}
