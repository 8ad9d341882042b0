use super::*;
use crate::words::query;
use caravan_chassis::db::Rows;
use prost::Message as _;
use std::time::Instant;

pub(super) fn searcher() -> Searcher {
    Searcher { tenant_id: "acme".into(), user: "ann".into() }
}

/// Conversations of one user, with a message each. The nth was active at time n.
async fn fill(db: &Db, count: i64) {
    let said = |n: i64| {
        let marks = [("always ", true), ("often ", n % 40 == 0), ("seldom ", n % 1000 == 0)];
        let input = Some(marks.iter().filter(|(_, has_it)| *has_it).map(|(mark, _)| *mark).collect());
        let kind = Some(entry::Kind::Started(RunStarted { input, ..Default::default() }));
        Entry { kind, ..Entry::default() }.encode_to_vec()
    };
    let all = Vec::from_iter((0..count).map(|n| (n, format!("conv_{n:07}"))));
    let rows = || Rows::of(&all).int("at", |it| it.0).text("id", |it| &it.1).bytes("body", |it| said(it.0)).build();
    for statement in [
        "INSERT INTO entries SELECT 'acme', id, 0, 1, body, NULL FROM ?",
        "INSERT INTO conversations SELECT 'acme', id, 'ann', '', '', 1, at, at, 0 FROM ?",
    ] {
        db.execute(Sql::new(statement).bind_rows(rows())).await.unwrap();
    }
}

async fn times_of(store: &Store, words: &str, before: Option<i64>, limit: i64) -> Vec<i64> {
    let found = store.search(&searcher(), &query(words), before.map(|at| (at, String::new())), limit).await.unwrap();
    found.iter().map(|it| caravan_proto::unix_ms(it.updated_at.unwrap())).collect()
}

#[tokio::test]
async fn common_and_rare_words_are_paged_alike_and_a_backlog_is_told() {
    on_both_databases(&SCHEMA, async |db| {
        fill(&db, 2050).await;
        let store = Store::new(db);
        assert!(!store.catch_up(&searcher(), Some(Instant::now())).await.unwrap());
        assert_eq!(times_of(&store, "always", None, 3).await, [2049]);
        assert!(store.catch_up(&searcher(), None).await.unwrap());
        store.erase_conversation(&ann(), "conv_0001000").await.unwrap();
        assert_eq!(times_of(&store, "always alw", Some(1002), 3).await, [1001, 999, 998]);
        assert_eq!(times_of(&store, "seldom always", None, 3).await, [2000, 0]);
        assert_eq!(times_of(&store, "often", Some(80), 3).await, [40, 0]);
    })
    .await;
}

#[tokio::test]
async fn more_words_than_one_document_holds_are_all_found() {
    on_both_databases(&SCHEMA, async |db| {
        let store = Store::new(db);
        say(&store, None, &String::from_iter((0..60_000).map(|n| format!("{n:016} ")))).await;
        store.catch_up(&searcher(), None).await.unwrap();
        for word in ["0000000000000000", "0000000000059999", "000"] {
            assert_eq!(times_of(&store, word, None, 9).await.len(), 1, "{word}");
        }
    })
    .await;
}

#[tokio::test]
async fn postgres_finds_terms_by_their_index() {
    on_both_databases(&SCHEMA, async |db| {
        if !db.is_sqlite() {
            let plan = Store::new(db).matches(Sql::new("EXPLAIN SELECT *"), "mark", &query("rare")).await.unwrap();
            let plan = String::from_iter(plan.iter().map(|line| line.get::<&str>("QUERY PLAN").unwrap()));
            assert!(plan.contains("Bitmap Index Scan on search_by_term"), "{plan}");
        }
    })
    .await;
}
