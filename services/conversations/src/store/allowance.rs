//! A user's limits on runs a minute and runs at once. Their row is locked first, so the limits hold across replicas.

use crate::error::StoreError;
use caravan_chassis::db::{DbError, Rows, Sql, Transaction};
use caravan_proto::common::Caller;
use std::collections::{BTreeMap, BTreeSet};

const MINUTE_SECONDS: i64 = 60;

/// A tenant and a user.
type UserId<'a> = (&'a str, &'a str);

#[derive(Default)]
pub(super) struct Allowances<'a>(BTreeMap<UserId<'a>, Used>);

#[derive(Default)]
struct Used {
    now_second: i64,
    /// How many runs began in each second of the last minute.
    starts: BTreeMap<i64, u32>,
    running: u32,
}

pub(super) fn is_limited(caller: &Caller) -> bool {
    caller.runs_per_minute > 0 || caller.runs_at_once > 0
}

impl<'a> Allowances<'a> {
    pub(super) async fn lock(tx: &mut Transaction, callers: Vec<&'a Caller>) -> Result<Self, DbError> {
        let users = Vec::from_iter(BTreeSet::from_iter(callers.into_iter().map(id_of)));
        let rows = || Rows::of(&users).text("tenant", |user| user.0).text("member", |user| user.1).numbered().build();
        let lock = Sql::new("INSERT INTO run_starts SELECT tenant, member, ? FROM ? WHERE true ORDER BY item")
            .push("ON CONFLICT (tenant_id, user_name) DO UPDATE SET seconds = run_starts.seconds");
        tx.execute(lock.bind(&b"{}"[..]).bind_rows(rows())).await?;
        // A statement of its own, so that it sees what the lock's last holder wrote.
        let read = Sql::new(
            "SELECT item, seconds, {now} / 1000 AS now_second, (SELECT count(*) FROM runs WHERE runs.user_name = member \
             AND runs.tenant_id = tenant AND status = 'running' AND is_limited = 1) AS running \
             FROM ? CROSS JOIN run_starts WHERE tenant_id = tenant AND user_name = member",
        );
        let mut allowances = Self::default();
        for row in tx.fetch(read.bind_rows(rows())).await? {
            let (now_second, running) = (row.get::<i64>("now_second")?, row.get::<i64>("running")? as u32);
            let starts = row.json::<BTreeMap<i64, u32>>("seconds")?.split_off(&(now_second - MINUTE_SECONDS));
            allowances.0.insert(users[row.item()?], Used { now_second, starts, running });
        }
        Ok(allowances)
    }

    /// Counts a new run. One that waits behind a running one adds nothing to those that run at once.
    pub(super) fn spend(&mut self, caller: &'a Caller, runs_at_once: bool) -> Result<(), StoreError> {
        let Some(used) = self.0.get_mut(&id_of(caller)) else { return Ok(()) };
        let has_reached = |limit, count| limit > 0 && count >= limit;
        if has_reached(caller.runs_per_minute, used.starts.values().sum()) {
            return Err(StoreError::TooOften(caller.runs_per_minute));
        } else if runs_at_once && has_reached(caller.runs_at_once, used.running) {
            return Err(StoreError::TooManyAtOnce(caller.runs_at_once));
        }
        *used.starts.entry(used.now_second).or_default() += 1;
        used.running += u32::from(runs_at_once);
        Ok(())
    }

    pub(super) async fn write(self, tx: &mut Transaction) -> Result<(), DbError> {
        let users = Vec::from_iter(self.0);
        let rows = Rows::of(&users)
            .text("tenant", |(user, _)| user.0)
            .text("member", |(user, _)| user.1)
            .bytes("counted", |(_, used)| serde_json::to_vec(&used.starts).ok());
        let sql =
            Sql::new("UPDATE run_starts SET seconds = counted FROM ? WHERE tenant_id = tenant AND user_name = member");
        tx.execute(sql.bind_rows(rows.build())).await.map(drop)
    }
}

fn id_of(caller: &Caller) -> UserId<'_> {
    (&caller.tenant_id, &caller.user)
}
