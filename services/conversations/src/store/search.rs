//! Search. A new run only clears its conversation's `is_indexed`, and a search first indexes what its user has so changed.
//!
//! Every term begins with a mark of its user, so a search reads nobody else's part of the index.

use super::transcript::{COLUMNS, conversation};
use super::{Media, Store};
use crate::words::{self, Wanted};
use caravan_chassis::db::{DbError, Row, Rows, Sql};
use caravan_chassis::ids::content_hash;
use caravan_proto::conversations::{Conversation, entry};
use futures::TryStreamExt;
use std::collections::BTreeSet;
use std::pin::pin;
use std::time::Instant;

const INDEXED_AT_ONCE: i64 = 100;
/// PostgreSQL's limit for a `tsvector` is 1 MB.
const DOCUMENT_BYTES: usize = 500_000;
/// So many matches are sorted. With more, walking from the newest conversation fills a page sooner.
const MAX_SORTED: i64 = 2000;
const POSTGRES_MATCH: &str =
    "FROM search_documents WHERE array_to_tsvector(string_to_array(trim(terms), ' ')) @@ CAST(? AS tsquery)";

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Searcher {
    pub tenant_id: String,
    pub user: String,
}

/// A matching document's tenant, user, conversation and time.
type Hit = (String, String, String, i64);

/// A conversation as it was when its indexing began.
struct Stale {
    id: String,
    title: String,
    run_count: i64,
    updated_at: i64,
    /// If so, more may be said without its row changing.
    has_unfinished_run: bool,
    documents: Vec<String>,
}

impl Searcher {
    fn mark(&self) -> String {
        content_hash(format!("{}\n{}", self.tenant_id, self.user))[..6].to_owned()
    }

    fn bind(&self, sql: Sql) -> Sql {
        sql.bind(&self.tenant_id).bind(&self.user)
    }
}

impl Store {
    /// Indexes the most recently active conversations first. Returns false if `deadline` came before the end.
    pub async fn catch_up(&self, searcher: &Searcher, deadline: Option<Instant>) -> Result<bool, DbError> {
        let mut before = (i64::MAX, String::new());
        loop {
            let sql = Sql::new(
                "SELECT id, title, run_count, updated_at, (SELECT count(*) FROM runs WHERE conversation_id = \
                 conversations.id AND runs.tenant_id = conversations.tenant_id AND status IN ('running', 'waiting')) \
                 AS unfinished FROM conversations WHERE tenant_id = ? AND user_name = ? AND is_indexed = 0 \
                 AND (updated_at, id) < (?, ?) ORDER BY updated_at DESC, id DESC LIMIT ?",
            );
            let rows = self.db.fetch(searcher.bind(sql).bind(before.0).bind(before.1).bind(INDEXED_AT_ONCE)).await?;
            let (mut batch, mut bytes, mut is_late) = (Vec::new(), 0, false);
            for row in &rows {
                let stale = self.read_terms(searcher, row).await?;
                bytes += stale.documents.iter().map(String::len).sum::<usize>();
                batch.push(stale);
                is_late = deadline.is_some_and(|deadline| Instant::now() > deadline);
                if is_late || bytes > DOCUMENT_BYTES {
                    break;
                }
            }
            let Some(last) = batch.last() else { return Ok(true) };
            before = (last.updated_at, last.id.clone());
            let is_all = batch.len() == rows.len() && (rows.len() as i64) < INDEXED_AT_ONCE;
            self.index(searcher, batch).await?;
            if is_all || is_late {
                return Ok(is_all);
            }
        }
    }

    async fn read_terms(&self, searcher: &Searcher, row: &Row) -> Result<Stale, DbError> {
        let (id, title): (String, String) = (row.get("id")?, row.get("title")?);
        let mut terms = BTreeSet::from_iter(words::terms(&title));
        {
            let mut log = pin!(self.entries(&searcher.tenant_id, &id, 0, Media::Without));
            while let Some((_, entry)) = log.try_next().await? {
                match entry.kind {
                    Some(entry::Kind::Started(started)) if started.input.is_some() => {
                        terms.extend(words::terms(started.input()));
                        terms.extend(started.attachments.iter().flat_map(|file| words::terms(&file.name)));
                    }
                    Some(entry::Kind::Turn(turn)) if turn.is_kept() => terms.extend(words::terms(&turn.text())),
                    _ => {}
                }
            }
        }
        let (mark, mut documents) = (searcher.mark(), Vec::<String>::new());
        for term in terms {
            match documents.last_mut().filter(|document| document.len() < DOCUMENT_BYTES) {
                Some(document) => document.extend([&mark, &term, " "]),
                None => documents.push(format!(" {mark}{term} ")),
            }
        }
        let (run_count, updated_at) = (row.get("run_count")?, row.get("updated_at")?);
        Ok(Stale { id, title, run_count, updated_at, has_unfinished_run: row.get::<i64>("unfinished")? > 0, documents })
    }

    /// Leaves out a conversation that has since been erased, changed or indexed by another search.
    async fn index(&self, searcher: &Searcher, mut batch: Vec<Stale>) -> Result<(), DbError> {
        // The order in which new runs lock conversations.
        batch.sort_by(|a, b| a.id.cmp(&b.id));
        let rows = Rows::of(&batch)
            .text("tenant", |_| &searcher.tenant_id)
            .text("conversation", |stale| &stale.id)
            .text("seen_title", |stale| &stale.title)
            .int("seen_runs", |stale| stale.run_count)
            .int("is_settled", |stale| i64::from(!stale.has_unfinished_run));
        let update = Sql::new("UPDATE conversations SET is_indexed = is_settled FROM ? WHERE tenant_id = tenant")
            .push("AND id = conversation AND is_indexed + 0 = 0 AND title = seen_title AND run_count = seen_runs");
        let mut tx = self.db.begin().await?;
        let current = tx.fetch(update.push("RETURNING id").bind_rows(rows.build())).await?;
        let current = current.iter().map(|row| row.get("id")).collect::<Result<BTreeSet<&str>, _>>()?;
        batch.retain(|stale| current.contains(stale.id.as_str()));

        let ids = Rows::of(&batch).text("conversation", |stale| &stale.id).build();
        let delete = Sql::new("DELETE FROM search_documents WHERE tenant_id = ? AND conversation_id IN");
        tx.execute(delete.push("(SELECT conversation FROM ?)").bind(&searcher.tenant_id).bind_rows(ids)).await?;
        let documents = batch.iter().flat_map(|stale| stale.documents.iter().map(move |terms| (stale, terms)));
        let documents = Vec::from_iter(documents);
        let rows = Rows::of(&documents)
            .text("conversation", |(stale, _)| &stale.id)
            .int("active", |(stale, _)| stale.updated_at)
            .text("terms", |(_, terms)| terms);
        let insert =
            Sql::new("INSERT INTO search_documents (tenant_id, user_name, conversation_id, updated_at, terms)");
        tx.execute(searcher.bind(insert.push("SELECT ?, ?, batch.* FROM ?")).bind_rows(rows.build())).await?;
        tx.commit().await
    }

    /// In the order of [`Store::conversations`].
    pub async fn search(
        &self,
        searcher: &Searcher,
        wanted: &[Wanted],
        before: Option<(i64, String)>,
        limit: i64,
    ) -> Result<Vec<Conversation>, DbError> {
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let (mark, before) = (searcher.mark(), before.unwrap_or((i64::MAX, String::new())));
        let select = Sql::new("SELECT tenant_id, user_name, conversation_id, updated_at");
        let read = |row: &Row| {
            Ok((row.get("tenant_id")?, row.get("user_name")?, row.get("conversation_id")?, row.get("updated_at")?))
        };
        let hits =
            self.matches(select, &mark, wanted).await?.iter().map(read).collect::<Result<Vec<Hit>, DbError>>()?;

        let sql =
            Sql::new("SELECT").push(COLUMNS).push("FROM (SELECT DISTINCT conversation_id AS hit, updated_at AS at");
        let sql = if (hits.len() as i64) < MAX_SORTED {
            let few = Rows::of(&hits)
                .text("tenant_id", |hit| &hit.0)
                .text("user_name", |hit| &hit.1)
                .text("conversation_id", |hit| &hit.2)
                .int("updated_at", |hit| hit.3);
            sql.push("FROM ? WHERE").bind_rows(few.build())
        } else {
            wanted.iter().fold(sql.push("FROM search_documents WHERE"), |sql, Wanted { term, is_prefix }| {
                sql.push("terms LIKE ? AND").bind(format!("% {mark}{term}{}%", if *is_prefix { "" } else { " " }))
            })
        };
        let sql = searcher.bind(sql.push("tenant_id = ? AND user_name = ? AND (updated_at, conversation_id) < (?, ?)"));
        // An erased conversation's terms stay until its job has run, and so do those of one that became unlisted.
        let sql = sql
            .push("AND (SELECT is_indexed FROM conversations WHERE conversations.tenant_id = ? AND id = conversation_id) < 2")
            .push("ORDER BY updated_at DESC, conversation_id DESC LIMIT ?) AS page CROSS JOIN conversations")
            .push("WHERE tenant_id = ? AND id = hit ORDER BY at DESC, hit DESC");
        let sql = sql.bind(before.0).bind(before.1).bind(&searcher.tenant_id).bind(limit).bind(&searcher.tenant_id);
        self.db.fetch(sql).await?.iter().map(conversation).collect()
    }

    /// The documents that have all the terms, by each database's own index. Terms are letters and digits, so need no escaping.
    pub(super) async fn matches(&self, select: Sql, mark: &str, wanted: &[Wanted]) -> Result<Vec<Row>, DbError> {
        let (from, quote, any_ending, and) = match self.db.is_sqlite() {
            true => (
                "FROM search_by_term(?) CROSS JOIN search_documents WHERE number = search_by_term.rowid",
                '"',
                "*",
                " ",
            ),
            false => (POSTGRES_MATCH, '\'', ":*", " & "),
        };
        let spell =
            |it: &Wanted| format!("{quote}{mark}{}{quote}{}", it.term, if it.is_prefix { any_ending } else { "" });
        let terms = Vec::from_iter(wanted.iter().map(spell)).join(and);
        let sql = select.push(from).bind(terms).push("LIMIT ?").bind(MAX_SORTED);
        if self.db.is_sqlite() {
            return self.db.fetch(sql).await;
        }
        // A GIN index is read only by a bitmap scan, which our sessions turn off. Any other plan reads every document.
        let mut tx = self.db.begin().await?;
        let by_gin = "SELECT set_config('enable_bitmapscan', 'on', true), set_config('enable_indexscan', 'off', true)";
        tx.fetch(Sql::new(by_gin)).await?;
        let rows = tx.fetch(sql).await?;
        tx.commit().await.map(|()| rows)
    }
}
