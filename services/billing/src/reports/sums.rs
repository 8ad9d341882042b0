//! Groups the rollups a page at a time. No query reads more users than its page can show.

use crate::ledger::usage_in;
use caravan_chassis::db::{Db, DbError, Row, Rows, Sql};
use caravan_chassis::page::Page;
use caravan_proto::billing::EntryKind;
use caravan_proto::common::Usage;
use tonic::Status;

const FROM_FIRST_USER: &str =
    "tenant_id = tenant AND is_total = total AND period = wanted AND kind <= last_kind AND user_name >= first_user";

/// A period, and the last user to read of it.
type Span = (i64, String);

#[derive(Clone, Copy, Default)]
pub struct Grouping {
    pub day: bool,
    pub user: bool,
    pub agent: bool,
    pub model: bool,
    pub tool: bool,
    pub kind: bool,
}

/// A group's place in the order. What is not grouped by is zero or empty.
#[derive(Clone, Default)]
pub struct GroupKey {
    pub day: i64,
    pub user: String,
    pub agent: String,
    pub model: String,
    pub tool: String,
    pub kind: i64,
}

impl GroupKey {
    pub fn after(page: &Page) -> Result<Option<Self>, Status> {
        let Some(day) = page.after(0)? else { return Ok(None) };
        let text = |part| page.after(part).map(Option::unwrap_or_default);
        let kind = page.after(5)?.unwrap_or_default();
        Ok(Some(Self { day, user: text(1)?, agent: text(2)?, model: text(3)?, tool: text(4)?, kind }))
    }

    pub fn token(&self) -> [String; 6] {
        let Self { day, user, agent, model, tool, kind } = self.clone();
        [day.to_string(), user, agent, model, tool, kind.to_string()]
    }
}

pub struct Group {
    pub key: GroupKey,
    pub entries: i64,
    pub amount: i64,
    pub credit: i64,
    pub cache_savings: i64,
    pub usage: Usage,
}

#[derive(Clone, Copy)]
pub struct Sums<'a> {
    pub db: &'a Db,
    pub tenant_id: &'a str,
    /// `None` for the whole tenant.
    pub user: Option<&'a str>,
    /// Kinds up to this one count.
    pub last_kind: EntryKind,
    pub by: Grouping,
}

impl Sums<'_> {
    /// `periods` must be days if the groups are.
    pub async fn page(self, periods: &[i64], after: Option<&GroupKey>, limit: i64) -> Result<Vec<Group>, DbError> {
        let periods: Vec<_> = periods.iter().copied().filter(|day| after.is_none_or(|key| *day >= key.day)).collect();
        if !(self.by.day && self.lists_users()) {
            return self.groups(&periods, after, limit).await;
        }
        // Users start over each day. One day may fill the page or add one group, so the days are read in growing runs.
        let days = Self { by: Grouping { day: true, ..Grouping::default() }, ..self };
        let days = Vec::from_iter(days.groups(&periods, None, limit + 1).await?.iter().map(|group| group.key.day));
        let (mut found, mut rest, mut length) = (Vec::new(), &days[..], 1);
        while !rest.is_empty() && (found.len() as i64) < limit {
            let (run, later) = rest.split_at(rest.len().min(length));
            found.extend(self.groups(run, after.filter(|key| key.day == run[0]), limit - found.len() as i64).await?);
            (rest, length) = (later, length * 4);
        }
        Ok(found)
    }

    fn lists_users(self) -> bool {
        self.by.user && self.user.is_none()
    }

    async fn groups(self, periods: &[i64], after: Option<&GroupKey>, limit: i64) -> Result<Vec<Group>, DbError> {
        let first_user = self.user.or(after.map(|key| key.user.as_str())).unwrap_or_default();
        let mut spans = Vec::from_iter(periods.iter().map(|period| (*period, first_user.to_owned())));
        if self.lists_users() {
            spans = self.widened(&spans, first_user, limit).await?;
        }
        let Grouping { day, user, agent, model, tool, kind } = self.by;
        let mut sql = Sql::new("SELECT * FROM (SELECT")
            .push(if day { "period AS day," } else { "CAST(0 AS BIGINT) AS day," })
            .push(if user { "user_name," } else { "'' AS user_name," })
            .push(if agent { "agent," } else { "'' AS agent," })
            .push(if model { "model," } else { "'' AS model," })
            .push(if tool { "tool," } else { "'' AS tool," })
            .push(if kind { "kind," } else { "CAST(0 AS BIGINT) AS kind," })
            .push(
                "CAST(sum(entries) AS BIGINT) AS entries, CAST(sum(amount) AS BIGINT) AS amount, \
                 CAST(sum(credit) AS BIGINT) AS credit, CAST(sum(cache_savings) AS BIGINT) AS cache_savings, \
                 CAST(sum(input_tokens) AS BIGINT) AS input_tokens, \
                 CAST(sum(cache_read_tokens) AS BIGINT) AS cache_read_tokens, \
                 CAST(sum(cache_write_tokens) AS BIGINT) AS cache_write_tokens, \
                 CAST(sum(output_tokens) AS BIGINT) AS output_tokens FROM ? CROSS JOIN rollups WHERE",
            )
            .bind_rows(self.rows(&spans, first_user))
            .push(FROM_FIRST_USER)
            .push("AND user_name <= last_user")
            .push("GROUP BY 1, 2, 3, 4, 5, 6) AS grouped");
        if let Some(key) = after {
            sql = sql.push("WHERE (day, user_name, agent, model, tool, kind) > (?, ?, ?, ?, ?, ?)");
            sql = sql.bind(key.day).bind(&key.user).bind(&key.agent).bind(&key.model).bind(&key.tool).bind(key.kind);
        }
        self.db.fetch(sql.push("ORDER BY 1, 2, 3, 4, 5, 6 LIMIT ?").bind(limit)).await?.iter().map(group).collect()
    }

    /// Takes each span as far as a user by whom `limit` groups have surely gone by.
    async fn widened(self, spans: &[Span], first_user: &str, limit: i64) -> Result<Vec<Span>, DbError> {
        let sql = Sql::new("SELECT wanted, (SELECT DISTINCT user_name FROM rollups WHERE")
            .push(FROM_FIRST_USER)
            .push("ORDER BY user_name LIMIT 1 OFFSET ?) AS enough, (SELECT max(user_name) FROM rollups")
            .push("WHERE tenant_id = tenant AND is_total = total AND period = wanted) AS last FROM ?")
            .bind(limit)
            .bind_rows(self.rows(spans, first_user));
        let read = |row: &Row| Ok::<_, DbError>((row.get("wanted")?, row.get("enough")?, row.get("last")?));
        let found: Vec<(i64, Option<String>, Option<String>)> =
            self.db.fetch(sql).await?.iter().map(read).collect::<Result<_, _>>()?;
        // A group that spans periods needs the same users from each.
        let shared = found.iter().filter_map(|(_, enough, _)| enough.clone()).min().filter(|_| !self.by.day);
        Ok(found
            .into_iter()
            .filter_map(|(period, enough, last)| Some((period, shared.clone().or(enough).or(last)?)))
            .collect())
    }

    /// Even the constants are columns. Given a condition on `rollups` alone and no statistics yet, PostgreSQL would
    /// start from all of the tenant's rows.
    fn rows(self, spans: &[Span], first_user: &str) -> Rows {
        Rows::of(spans)
            .text("tenant", |_| self.tenant_id)
            .int("total", |_| i64::from(self.user.is_none() && !self.by.user))
            .int("wanted", |span| span.0)
            .text("first_user", |_| first_user)
            .text("last_user", |span| &span.1)
            .int("last_kind", |_| self.last_kind as i64)
            .build()
    }
}

fn group(row: &Row) -> Result<Group, DbError> {
    let key = GroupKey {
        day: row.get("day")?,
        user: row.get("user_name")?,
        agent: row.get("agent")?,
        model: row.get("model")?,
        tool: row.get("tool")?,
        kind: row.get("kind")?,
    };
    Ok(Group {
        key,
        entries: row.get("entries")?,
        amount: row.get("amount")?,
        credit: row.get("credit")?,
        cache_savings: row.get("cache_savings")?,
        usage: usage_in(row)?,
    })
}
