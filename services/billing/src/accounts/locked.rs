//! Accounts under a transaction's locks: changed in memory, then written back with the entries that changed them.

use super::account::Notes;
use super::{Account, Limits, TENANT_ACCOUNT};
use crate::ledger::{self, Entry};
use caravan_chassis::db::{DbError, Row, Rows, Sql, Transaction};
use std::collections::{BTreeMap, BTreeSet};

/// A tenant and a user.
pub type Key<'a> = (&'a str, &'a str);

pub struct Locked<'a> {
    /// The database's clock.
    now_ms: i64,
    accounts: BTreeMap<Key<'a>, Account>,
    changed: BTreeSet<Key<'a>>,
    entries: Vec<Entry>,
}

/// A user's account and their tenant's.
pub struct Payer<'a> {
    key: Key<'a>,
    pub now_ms: i64,
    pub tenant: Account,
    /// Blank, and never stored, when the key is the tenant's own.
    pub user: Account,
    entries: &'a mut Vec<Entry>,
}

impl<'a> Locked<'a> {
    /// Locks these accounts and their tenants', in a fixed order, and opens any that are missing.
    pub async fn lock(tx: &mut Transaction, keys: impl IntoIterator<Item = Key<'a>>) -> Result<Self, DbError> {
        let mut unique = BTreeSet::new();
        keys.into_iter().for_each(|key| unique.extend([(key.0, TENANT_ACCOUNT), key]));
        let keys = Vec::from_iter(unique);
        let rows = || Rows::of(&keys).text("tenant", |key| key.0).text("member", |key| key.1).numbered().build();
        let select = || {
            Sql::new("SELECT item, accounts.*, {now} AS now FROM ? CROSS JOIN accounts")
                .push("WHERE tenant_id = tenant AND user_name = member ORDER BY item {lock}")
                .bind_rows(rows())
        };
        let mut found = tx.fetch(select()).await?;
        if found.len() < keys.len() {
            let open = Sql::new("INSERT INTO accounts (tenant_id, user_name) SELECT tenant, member FROM ? WHERE true");
            tx.execute(open.push("ON CONFLICT DO NOTHING").bind_rows(rows())).await?;
            found = tx.fetch(select()).await?;
        }
        let read = |row: &Row| Ok::<_, DbError>((keys[row.item()?], Account::read(row)?));
        Ok(Self {
            now_ms: found.first().map_or(Ok(0), |row| row.get("now"))?,
            accounts: found.iter().map(read).collect::<Result<_, _>>()?,
            changed: BTreeSet::new(),
            entries: Vec::new(),
        })
    }

    pub fn with<T>(&mut self, key: Key<'a>, act: impl FnOnce(&mut Payer) -> T) -> T {
        let keys = [Some((key.0, TENANT_ACCOUNT)), Some(key).filter(|key| key.1 != TENANT_ACCOUNT)];
        let mut before = keys.map(|key| key.map(|key| self.accounts[&key].clone()).unwrap_or_default());
        // The clock was read before the wait for the lock, and entries must not go back into a day that has ended.
        let now_ms = before.iter().map(|account| account.as_of_ms).fold(self.now_ms, i64::max);
        before.iter_mut().for_each(|account| account.advance(now_ms));

        let [tenant, user] = before.clone();
        let mut payer = Payer { key, now_ms, tenant, user, entries: &mut self.entries };
        let answer = act(&mut payer);
        for ((key, before), after) in keys.into_iter().zip(before).zip([payer.tenant, payer.user]) {
            if let Some(key) = key.filter(|_| after != before) {
                self.accounts.insert(key, after);
                self.changed.insert(key);
            }
        }
        answer
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn writes(&self) -> [Sql; 2] {
        let changed: Vec<_> = self.changed.iter().map(|key| (key, &self.accounts[key])).collect();
        let json = |notes: &Notes| (*notes != Notes::default()).then(|| ledger::json(notes));
        let rows = Rows::of(&changed)
            .text("tenant", |(key, _)| key.0)
            .text("member", |(key, _)| key.1)
            .int("credit", |(_, account)| account.limits.credit)
            .int("spent", |(_, account)| account.spent)
            .int("held", |(_, account)| account.held)
            .int("spent_in_day", |(_, account)| account.spent_in_day)
            .int("spent_in_month", |(_, account)| account.spent_in_month)
            .int("as_of", |(_, account)| account.as_of_ms)
            .int("entries", |(_, account)| account.entries)
            .bytes("notes", |(_, account)| json(&account.notes));
        let balances = Sql::new(
            "UPDATE accounts SET credit = batch.credit, spent = batch.spent, held = batch.held, \
             spent_in_day = batch.spent_in_day, spent_in_month = batch.spent_in_month, as_of = batch.as_of, \
             entries = batch.entries, notes = batch.notes FROM ? WHERE tenant_id = tenant AND user_name = member",
        );
        [ledger::append(&self.entries), balances.bind_rows(rows.build())]
    }
}

impl Payer<'_> {
    pub fn user_limits(&self) -> Limits {
        self.user.limits_under(&self.tenant)
    }

    /// The account that the key names, and the limits in force on it.
    pub fn own(&mut self) -> (&mut Account, Limits) {
        let (tenant_limits, user_limits) = (self.tenant.limits, self.user_limits());
        if self.key.1 == TENANT_ACCOUNT { (&mut self.tenant, tenant_limits) } else { (&mut self.user, user_limits) }
    }

    /// Adds an entry to the ledger, and returns its number. Nothing else changes what was spent or prepaid.
    pub fn post(&mut self, entry: Entry) -> i64 {
        for account in [&mut self.tenant, &mut self.user] {
            account.spent = account.spent.saturating_add(entry.amount);
            // A refund for last month must not widen today's limit.
            if entry.is_usage() {
                account.spent_in_day = account.spent_in_day.saturating_add(entry.amount);
                account.spent_in_month = account.spent_in_month.saturating_add(entry.amount);
            }
        }
        if entry.is_funding() {
            let (account, _) = self.own();
            account.limits.credit = Some(account.limits.credit.unwrap_or(0) + entry.credit);
            account.notes.spent_at_top_up = account.spent;
        }
        self.tenant.entries += 1;
        self.entries.push(Entry {
            tenant_id: self.key.0.to_owned(),
            number: self.tenant.entries,
            created_at_ms: self.now_ms,
            user: self.key.1.to_owned(),
            customer_id: self.user.customer_id.clone().or_else(|| self.tenant.customer_id.clone()),
            ..entry
        });
        self.tenant.entries
    }
}
