//! Rebuilds a tenant's balances from its entries, while runs go on: it takes no lock.

use super::rollup;
use crate::accounts::{Account, TENANT_ACCOUNT};
use crate::calendar::{date_of, day_number, month_number};
use caravan_chassis::db::{Db, DbError, Row, Sql};
use caravan_chassis::money::format_usd;
use caravan_proto::billing::{EntryKind, LedgerCheck};
use std::collections::BTreeMap;

const MAX_PROBLEMS: usize = 100;
const FIGURES: [&str; 5] = ["credit", "spent", "spent_today", "spent_this_month", "held"];

/// In the order of [`FIGURES`].
type Figures = [i64; 5];

/// The accounts and the open holds, at one moment.
#[derive(Default)]
struct Snapshot {
    accounts: BTreeMap<String, Account>,
    held: BTreeMap<String, i64>,
    last_entry: i64,
    now_ms: i64,
}

pub async fn tenants(db: &Db, only: Option<&str>, after: Option<String>, limit: i64) -> Result<Vec<String>, DbError> {
    let sql = Sql::new("SELECT DISTINCT tenant_id FROM accounts WHERE true")
        .push_some("AND tenant_id = ?", only)
        .push_some("AND tenant_id > ?", after)
        .push("ORDER BY tenant_id LIMIT ?");
    db.fetch(sql.bind(limit)).await?.iter().map(|row| row.get("tenant_id")).collect()
}

pub async fn verify(db: &Db, tenant_id: &str) -> Result<LedgerCheck, DbError> {
    let snapshot = snapshot(db, tenant_id).await?;
    let (entries, mut rebuilt) = rebuild(db, tenant_id, &snapshot).await?;
    let spent_usd = format_usd(rebuilt.get(TENANT_ACCOUNT).map_or(0, |[_, spent, ..]| *spent));

    let mut problems = Vec::new();
    let counted = snapshot.accounts.get(TENANT_ACCOUNT).map_or(0, |tenant| tenant.entries);
    if [entries, snapshot.last_entry] != [counted; 2] {
        let last = snapshot.last_entry;
        problems.push(format!("{counted} entries were made, but the ledger has {entries}, numbered up to {last}"));
    }
    for (user, account) in &snapshot.accounts {
        let Account { limits, spent, spent_in_day, spent_in_month, held, .. } = *account;
        let stored = [limits.credit.unwrap_or(0), spent, spent_in_day, spent_in_month, held];
        let whose = if user == TENANT_ACCOUNT { "the tenant".to_owned() } else { format!("user `{user}`") };
        for ((name, stored), right) in FIGURES.iter().zip(stored).zip(rebuilt.remove(user).unwrap_or_default()) {
            if stored != right {
                problems.push(format!("{whose}: {name} is {}, not {}", format_usd(stored), format_usd(right)));
            }
        }
    }
    problems.extend(rebuilt.keys().map(|user| format!("user `{user}` has entries or holds, but no account")));
    problems.extend(rollup_problem(db, tenant_id).await?);
    problems.truncate(MAX_PROBLEMS);
    let accounts = snapshot.accounts.len() as i64;
    Ok(LedgerCheck { tenant_id: tenant_id.to_owned(), accounts, entries, spent_usd, problems })
}

async fn snapshot(db: &Db, tenant_id: &str) -> Result<Snapshot, DbError> {
    // One statement sees one moment. The tenant's row is repeated for each run that holds money.
    let sql = Sql::new(
        "SELECT accounts.*, {now} AS now, runs.user_name AS holder, runs.held AS held_by_run, \
         (SELECT coalesce(max(number), 0) FROM ledger WHERE tenant_id = ?) AS last_entry FROM accounts \
         LEFT JOIN run_books AS runs ON runs.tenant_id = CASE accounts.user_name WHEN '' THEN accounts.tenant_id END \
         AND runs.held <> 0 WHERE accounts.tenant_id = ?",
    );
    let mut snapshot = Snapshot::default();
    for row in db.fetch(sql.bind(tenant_id).bind(tenant_id)).await? {
        let account = Account::read(&row)?;
        snapshot.last_entry = row.get("last_entry")?;
        snapshot.now_ms = snapshot.now_ms.max(row.get("now")?).max(account.as_of_ms);
        snapshot.accounts.insert(row.get("user_name")?, account);
        if let Some(holder) = row.get("holder")? {
            *snapshot.held.entry(holder).or_default() += row.get::<i64>("held_by_run")?;
        }
    }
    snapshot.accounts.values_mut().for_each(|account| account.advance(snapshot.now_ms));
    Ok(snapshot)
}

/// The number of entries, and what each account's figures should be.
async fn rebuild(db: &Db, tenant_id: &str, at: &Snapshot) -> Result<(i64, BTreeMap<String, Figures>), DbError> {
    let (today, last_usage_kind) = (date_of(at.now_ms), EntryKind::Tool as i64);
    let sql = Sql::new(
        "SELECT user_name, count(*) AS entries, CAST(sum(credit) AS BIGINT) AS credit, \
         CAST(sum(amount) AS BIGINT) AS spent, \
         CAST(sum(CASE WHEN kind <= ? AND day = ? THEN amount ELSE 0 END) AS BIGINT) AS spent_today, \
         CAST(sum(CASE WHEN kind <= ? AND day > ? THEN amount ELSE 0 END) AS BIGINT) AS spent_this_month \
         FROM ledger WHERE tenant_id = ? AND number <= ? GROUP BY user_name",
    );
    let sql = sql.bind(last_usage_kind).bind(day_number(today)).bind(last_usage_kind).bind(month_number(today));

    let (mut entries, mut rebuilt) = (0, BTreeMap::<String, Figures>::new());
    let mut add = |user: &str, figure: usize, nanos: i64| {
        rebuilt.entry(user.to_owned()).or_default()[figure] += nanos;
        if user != TENANT_ACCOUNT && FIGURES[figure] != "credit" {
            rebuilt.entry(TENANT_ACCOUNT.to_owned()).or_default()[figure] += nanos;
        }
    };
    let held = FIGURES.len() - 1;
    for row in db.fetch(sql.bind(tenant_id).bind(at.last_entry)).await? {
        entries += row.get::<i64>("entries")?;
        for (figure, name) in FIGURES[..held].iter().enumerate() {
            add(row.get("user_name")?, figure, row.get(name)?);
        }
    }
    at.held.iter().for_each(|(user, nanos)| add(user, held, *nanos));
    Ok((entries, rebuilt))
}

async fn rollup_problem(db: &Db, tenant_id: &str) -> Result<Option<String>, DbError> {
    let sql = Sql::new(
        "SELECT (SELECT CAST(coalesce(sum(amount), 0) AS BIGINT) FROM ledger \
         WHERE tenant_id = cursors.tenant_id AND number <= position) AS entered, \
         (SELECT CAST(coalesce(sum(amount), 0) AS BIGINT) FROM rollups \
         WHERE tenant_id = cursors.tenant_id AND is_total = 1 AND period % 100 = 0) AS summed \
         FROM ledger_cursors AS cursors WHERE tenant_id = ? AND reader = ?",
    );
    let read = |row: Row| Ok::<_, DbError>([row.get("summed")?, row.get("entered")?].map(format_usd));
    let sums = db.fetch_first(sql.bind(tenant_id).bind(rollup::READER)).await?.map(read).transpose()?;
    let differing = sums.filter(|[summed, entered]| summed != entered);
    Ok(differing.map(|[summed, entered]| format!("the statements add up to {summed}, not {entered}")))
}
