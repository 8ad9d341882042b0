use super::*;
use caravan_chassis::db::Location;
use caravan_chassis::now_ms;

const DAY_MS: i64 = 24 * 60 * 60 * 1000;

/// The store's part of the eraser's work.
async fn sweep(store: &Store) {
    while let Some(jobs) = store.claim_erasures().await.unwrap() {
        store.remove("acme", &jobs, &store.runs_to_erase(&jobs).await.unwrap()).await.unwrap();
    }
    store.scrub(i64::MAX).await.unwrap();
}

async fn count(db: &Db, table: &'static str) -> i64 {
    db.fetch(Sql::new("SELECT count(*) AS n FROM").push(table)).await.unwrap()[0].get("n").unwrap()
}

#[tokio::test]
async fn retention_spares_what_is_recent_or_unfinished() {
    on_both_databases(&SCHEMA, async |db| {
        let store = Store::new(db.clone());
        for (text, age_days, has_ended) in [("old", 31, true), ("waiting", 31, false), ("recent", 29, true)] {
            let mut request = opening(text, None);
            request.opening.as_mut().unwrap().at_ms = now_ms() - age_days * DAY_MS;
            let run = open(&store, request).await;
            let last = if has_ended { addition(&run, 1, 1, completed()) } else { parking(&run, Role::User, i64::MAX) };
            store.append(last).await.unwrap();
        }
        let place = store.expire(30 * DAY_MS, Default::default()).await.unwrap();
        assert_eq!(store.expire(30 * DAY_MS, place.unwrap()).await.unwrap(), None);
        sweep(&store).await;
        let left = store.conversations("acme", "ann", None, 10).await.unwrap();
        assert_eq!(Vec::from_iter(left.iter().map(|it| it.title.as_str())), ["recent", "waiting"]);
        assert_eq!((count(&db, "runs").await, count(&db, "entries").await), (2, 4));
    })
    .await;
}

/// Rows that move between pages as their neighbours grow and shrink are what could leave a copy behind.
#[tokio::test]
async fn erased_text_leaves_a_busy_sqlite_file() {
    let folder = tempfile::tempdir().unwrap();
    let db = Db::open(&Location::Sqlite(folder.path().into()), &SCHEMA).unwrap();
    db.migrate().await.unwrap();
    let (store, mut random) = (Store::new(db), fastrand::Rng::with_seed(7));
    let word = |number: usize| if number.is_multiple_of(3) { "zanzibar" } else { "harmless" };
    let mut ids = vec![None; 600];
    for _ in 0..3 {
        let said = ids.iter().enumerate().map(|(number, id): (_, &Option<String>)| {
            let text = format!("{}{number} ", word(number)).repeat(1 << random.u32(..8));
            let store = &store;
            async move { Some(say(store, id.as_deref(), &text).await) }
        });
        ids = join_all(Vec::from_iter(said)).await;
        store.catch_up(&searching::searcher(), None).await.unwrap();
    }
    let found = || {
        let files = std::fs::read_dir(folder.path()).unwrap().map(|file| std::fs::read(file.unwrap().path()).unwrap());
        files.map(|bytes| String::from_utf8_lossy(&bytes).matches("zanzibar").count()).sum::<usize>()
    };
    assert!(found() > 0);
    for id in ids.iter().flatten().step_by(3) {
        store.erase_conversation(&ann(), id).await.unwrap();
    }
    sweep(&store).await;
    assert_eq!(found(), 0);
}

#[tokio::test]
async fn a_fork_does_not_share_what_went_to_a_sub_agent_whose_log_is_gone() {
    on_both_databases(&SCHEMA, async |db| {
        let store = Store::new(db);
        let run = open(&store, opening("It is for Mia Lee", None)).await;
        let input = r#"{"prompt": "Mia Lee"}"#.to_owned();
        let call = CallRequest { call_id: "call".into(), tool: "Agent".into(), input, ..Default::default() };
        let turn = Turn { blocks: vec![Block { kind: Some(block::Kind::Call(call)) }], ..Default::default() };
        let child = Some(ChildRun { run_id: format!("{}.call", run.id), ..Default::default() });
        let result = ToolResult { call_id: "call".into(), child, ..Default::default() };
        for (kind, position) in [entry::Kind::Turn(turn), entry::Kind::Result(result), completed()].into_iter().zip(1..)
        {
            store.append(addition(&run, 1, position, kind)).await.unwrap();
        }
        say(&store, Some(&run.conversation_id), "Weather?").await;
        let fork = store.fork(&ann(), &run.conversation_id, 6, "conv_fork").await.unwrap();
        store.erase_conversation(&ann(), &run.conversation_id).await.unwrap();
        sweep(&store).await;

        let shared = crate::share::snapshot(&store, "acme", fork, None, Vec::new()).await.unwrap();
        assert_eq!(Vec::from_iter(shared.messages.iter().map(|it| it.text.as_str())), ["Weather?"]);
    })
    .await;
}
