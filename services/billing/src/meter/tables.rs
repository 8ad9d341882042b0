//! Reads the books of a batch's runs under their accounts' locks, and writes them back.

use super::Payer;
use super::books::{Account, Books, Hold, Posting, RunBook};
use caravan_chassis::db::{DbError, Row, Rows, Sql, Transaction};
use caravan_proto::common::Usage;
use std::collections::{BTreeMap, BTreeSet};

/// The user name of a tenant's own account. It sorts first, so it is locked first.
pub const TENANT_ACCOUNT: &str = "";

/// A tenant and a user.
type AccountId<'a> = (&'a str, &'a str);

pub(super) struct Open<'a> {
    as_read: BTreeMap<AccountId<'a>, Account>,
    accounts: BTreeMap<AccountId<'a>, Account>,
    runs: BTreeMap<&'a Payer, RunBook>,
}

impl<'a> Open<'a> {
    pub(super) async fn lock(tx: &mut Transaction, payers: impl Iterator<Item = &'a Payer>) -> Result<Self, DbError> {
        let payers = Vec::from_iter(BTreeSet::from_iter(payers));
        let ids =
            payers.iter().flat_map(|payer| [TENANT_ACCOUNT, &payer.user].map(|user| (payer.tenant_id.as_str(), user)));
        let ids = Vec::from_iter(BTreeSet::from_iter(ids));
        let mut accounts = lock_accounts(tx, &ids).await?;
        if accounts.len() < ids.len() {
            let create =
                Sql::new("INSERT INTO accounts (tenant_id, user_name) SELECT tenant, member FROM ? WHERE true");
            tx.execute(create.push("ON CONFLICT DO NOTHING").bind_rows(account_rows(&ids))).await?;
            accounts = lock_accounts(tx, &ids).await?;
        }
        let runs = payers.iter().copied().zip(read_runs(tx, &payers).await?).collect();
        Ok(Self { as_read: accounts.clone(), accounts, runs })
    }

    pub(super) fn with<T>(&mut self, payer: &'a Payer, act: impl FnOnce(Books) -> T) -> T {
        let ids = [TENANT_ACCOUNT, &payer.user].map(|user| (payer.tenant_id.as_str(), user));
        let [mut tenant, mut user] = ids.map(|id| self.accounts[&id]);
        let answer = act(Books { run: self.runs.entry(payer).or_default(), user: &mut user, tenant: &mut tenant });
        self.accounts.extend(ids.into_iter().zip([tenant, user]));
        answer
    }

    pub(super) async fn write(&self, tx: &mut Transaction) -> Result<(), DbError> {
        for statement in [self.new_holds(), self.ended_holds(), self.postings(), self.fences(), self.balances()] {
            tx.execute(statement).await?;
        }
        Ok(())
    }

    fn new_holds(&self) -> Sql {
        let taken = self
            .runs
            .iter()
            .flat_map(|(payer, run)| run.taken.iter().filter_map(move |id| Some((payer, id, run.holds.get(id)?))));
        let taken: Vec<_> = taken.collect();
        let rows = Rows::of(&taken)
            .text("tenant_id", |(payer, ..)| &payer.tenant_id)
            .text("run_id", |(payer, ..)| &payer.run_id)
            .int("epoch", |(_, id, _)| id.0)
            .int("attempt", |(_, id, _)| id.1)
            .int("amount", |(.., hold)| hold.amount)
            .bytes("terms", |(.., hold)| serde_json::to_vec(&hold.terms).ok());
        Sql::new("INSERT INTO holds SELECT * FROM ?").bind_rows(rows.build())
    }

    fn ended_holds(&self) -> Sql {
        let ended: Vec<_> = self.all_postings().collect();
        let rows = Rows::of(&ended)
            .text("tenant", |(payer, _)| &payer.tenant_id)
            .text("run", |(payer, _)| &payer.run_id)
            .int("of_epoch", |(_, posting)| posting.id.0)
            .int("of_attempt", |(_, posting)| posting.id.1);
        Sql::new("DELETE FROM holds WHERE (tenant_id, run_id, epoch, attempt) IN (SELECT * FROM ?)")
            .bind_rows(rows.build())
    }

    fn postings(&self) -> Sql {
        let postings: Vec<_> = self.all_postings().collect();
        let rows = Rows::of(&postings)
            .text("tenant_id", |(payer, _)| &payer.tenant_id)
            .text("run_id", |(payer, _)| &payer.run_id)
            .int("epoch", |(_, posting)| posting.id.0)
            .int("attempt", |(_, posting)| posting.id.1)
            .int("amount", |(_, posting)| posting.amount)
            .text("user_name", |(payer, _)| &payer.user)
            .text("provider", |(_, posting)| &posting.terms.provider)
            .text("agent", |(_, posting)| &posting.terms.agent)
            .text("model", |(_, posting)| &posting.terms.model)
            .int("input_tokens", |(_, posting)| posting.usage.input_tokens)
            .int("cache_read_tokens", |(_, posting)| posting.usage.cache_read_tokens)
            .int("cache_write_tokens", |(_, posting)| posting.usage.cache_write_tokens)
            .int("output_tokens", |(_, posting)| posting.usage.output_tokens)
            .int("is_estimate", |(_, posting)| i64::from(posting.is_estimate));
        Sql::new("INSERT INTO ledger SELECT batch.*, {now} FROM ?").bind_rows(rows.build())
    }

    fn fences(&self) -> Sql {
        let moved: Vec<_> = self.runs.iter().filter(|(_, run)| run.is_fence_moved).collect();
        let rows = Rows::of(&moved)
            .text("tenant_id", |(payer, _)| &payer.tenant_id)
            .text("run_id", |(payer, _)| &payer.run_id)
            .int("epoch", |(_, run)| run.fence.0)
            .int("attempt", |(_, run)| run.fence.1);
        Sql::new("INSERT INTO fences SELECT * FROM ? WHERE true ON CONFLICT (tenant_id, run_id)")
            .push("DO UPDATE SET epoch = excluded.epoch, attempt = excluded.attempt")
            .bind_rows(rows.build())
    }

    fn balances(&self) -> Sql {
        let changed: Vec<_> = self.accounts.iter().filter(|(id, account)| self.as_read[id] != **account).collect();
        let rows = Rows::of(&changed)
            .text("tenant", |(id, _)| id.0)
            .text("member", |(id, _)| id.1)
            .int("new_spent", |(_, account)| account.spent)
            .int("new_held", |(_, account)| account.held);
        Sql::new("UPDATE accounts SET spent = new_spent, held = new_held FROM ?")
            .push("WHERE tenant_id = tenant AND user_name = member")
            .bind_rows(rows.build())
    }

    fn all_postings(&self) -> impl Iterator<Item = (&Payer, &Posting)> {
        self.runs.iter().flat_map(|(payer, run)| run.postings.iter().map(move |posting| (*payer, posting)))
    }
}

fn account_rows(ids: &[AccountId]) -> Rows {
    Rows::of(ids).text("tenant", |id| id.0).text("member", |id| id.1).numbered().build()
}

async fn lock_accounts<'a>(
    tx: &mut Transaction,
    ids: &[AccountId<'a>],
) -> Result<BTreeMap<AccountId<'a>, Account>, DbError> {
    let sql = Sql::new("SELECT item, budget, spent, held FROM ? CROSS JOIN accounts")
        .push("WHERE tenant_id = tenant AND user_name = member ORDER BY item {lock}");
    let read = |row: &Row| {
        let account = Account { budget: row.get("budget")?, spent: row.get("spent")?, held: row.get("held")? };
        Ok((ids[row.item()?], account))
    };
    tx.fetch(sql.bind_rows(account_rows(ids))).await?.iter().map(read).collect()
}

async fn read_runs(tx: &mut Transaction, payers: &[&Payer]) -> Result<Vec<RunBook>, DbError> {
    let rows = Rows::of(payers).text("tenant", |payer| &payer.tenant_id).text("run", |payer| &payer.run_id).numbered();
    let sql = Sql::new(
        "WITH wanted AS (SELECT * FROM ?) \
         SELECT item, epoch, attempt, amount, NULL AS terms, input_tokens, cache_read_tokens, cache_write_tokens, \
         output_tokens FROM wanted CROSS JOIN ledger WHERE tenant_id = tenant AND run_id = run \
         UNION ALL SELECT item, epoch, attempt, amount, terms, NULL, NULL, NULL, NULL \
         FROM wanted CROSS JOIN holds WHERE tenant_id = tenant AND run_id = run \
         UNION ALL SELECT item, epoch, attempt, NULL, NULL, NULL, NULL, NULL, NULL \
         FROM wanted CROSS JOIN fences WHERE tenant_id = tenant AND run_id = run",
    );
    let mut books: Vec<RunBook> = payers.iter().map(|_| RunBook::default()).collect();
    for row in tx.fetch(sql.bind_rows(rows.build())).await? {
        let (book, id) = (&mut books[row.item()?], (row.get("epoch")?, row.get("attempt")?));
        match (row.get::<Option<i64>>("amount")?, row.get::<Option<&[u8]>>("terms")?) {
            (Some(amount), Some(_)) => drop(book.holds.insert(id, Hold { amount, terms: row.json("terms")? })),
            (Some(amount), None) => {
                book.settled.insert(id);
                book.spent = book.spent.saturating_add(amount);
                book.usage += usage_in(&row)?;
            }
            (None, _) => book.fence = id,
        }
    }
    Ok(books)
}

pub fn usage_in(row: &Row) -> Result<Usage, DbError> {
    Ok(Usage {
        input_tokens: row.get("input_tokens")?,
        cache_read_tokens: row.get("cache_read_tokens")?,
        cache_write_tokens: row.get("cache_write_tokens")?,
        output_tokens: row.get("output_tokens")?,
    })
}
