use super::*;
use crate::words::query;
use caravan_chassis::db::Rows;
use prost::Message as _;
use std::time::Instant;

pub(super) fn searcher() -> Searcher {
    Searcher { tenant_id: "acme".into(), user: "ann".into() }
}

/// Conversations of one user, whose words are as unevenly used as a language's. The nth was active at time n.
async fn fill(db: &Db, conversations: i64, messages: i64) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut word = || format!("{:x}w ", (50_000f64.powf(random.f64()) as u32).wrapping_mul(2_654_435_761));
    for some in Vec::from_iter((0..conversations).map(|n| (n, format!("conv_{n:07}")))).chunks(500) {
        let mut entries = Vec::new();
        for ((n, id), position) in some.iter().flat_map(|it| (0..messages).map(move |position| (it, position))) {
            let marks = [("always ", true), ("often ", n % 40 == 0), ("seldom ", n % 1000 == 0), ("early ", *n < 3000)];
            let marks = marks.iter().filter(|(_, has_it)| *has_it).map(|(mark, _)| mark.to_string());
            let input = Some(marks.chain((0..20).map(|_| word())).collect());
            let kind = Some(entry::Kind::Started(RunStarted { input, ..Default::default() }));
            entries.push((id, position, Entry { kind, ..Entry::default() }.encode_to_vec()));
        }
        let rows = Rows::of(&entries).text("id", |it| it.0).int("place", |it| it.1).bytes("body", |it| it.2.clone());
        let sql = Sql::new("INSERT INTO entries SELECT 'acme', id, place, 1, body, NULL FROM ?");
        db.execute(sql.bind_rows(rows.build())).await.unwrap();
        let sql = Sql::new("INSERT INTO conversations SELECT 'acme', id, 'ann', '', '', 1, at, at, 0 FROM ?");
        db.execute(sql.bind_rows(Rows::of(some).int("at", |it| it.0).text("id", |it| &it.1).build())).await.unwrap();
    }
}

async fn times_of(store: &Store, words: &str, before: Option<i64>, limit: i64) -> Vec<i64> {
    let found = store.search(&searcher(), &query(words), before.map(|at| (at, String::new())), limit).await.unwrap();
    found.iter().map(|it| caravan_proto::unix_ms(it.updated_at.unwrap())).collect()
}

#[tokio::test]
async fn common_and_rare_words_are_paged_alike_and_a_backlog_is_told() {
    on_both_databases(&SCHEMA, async |db| {
        fill(&db, 2050, 1).await;
        let store = Store::new(db);
        assert!(!store.catch_up(&searcher(), Some(Instant::now())).await.unwrap());
        assert_eq!(times_of(&store, "always", None, 3).await, [2049]);
        assert!(store.catch_up(&searcher(), None).await.unwrap());
        store.erase_conversation(&ann(), "conv_0001000").await.unwrap();
        assert_eq!(times_of(&store, "alw early", Some(1002), 3).await, [1001, 999, 998]);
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
#[ignore = "a measurement for docs/data.md that takes minutes"]
async fn search_over_a_million_messages() {
    on_both_databases(&SCHEMA, async |db| {
        fill(&db, 100_000, 10).await;
        let (store, started) = (Store::new(db), Instant::now());
        store.catch_up(&searcher(), None).await.unwrap();
        println!("indexing: {:.1?}", started.elapsed());
        for (words, hits) in
            [("always", 51), ("often", 51), ("seldom", 51), ("always seldom", 51), ("early", 51), ("never", 0)]
        {
            let mut times = Vec::new();
            for _ in 0..9 {
                let started = Instant::now();
                store.catch_up(&searcher(), None).await.unwrap();
                assert_eq!(times_of(&store, words, None, 51).await.len(), hits);
                times.push(started.elapsed());
            }
            times.sort();
            println!("{words}: {:.1?}", times[4]);
        }
    })
    .await;
}
