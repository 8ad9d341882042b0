mod erasing;
mod searching;

use super::*;
use crate::SCHEMA;
use caravan_chassis::db::Sql;
use caravan_chassis::db::testing::on_both_databases;
use caravan_chassis::ids::new_id;
use caravan_proto::common::{Caller, Decision, Role};
use caravan_proto::conversations::*;
use futures::future::join_all;

fn member(user: &str, role: Role) -> Caller {
    Caller { tenant_id: "acme".into(), user: user.into(), role: role.into(), ..Caller::default() }
}

fn ann() -> Caller {
    member("ann", Role::User)
}

fn opening(text: &str, conversation: Option<&str>) -> OpenRunRequest {
    let started = RunStarted { caller: Some(ann()), input: Some(text.into()), ..Default::default() };
    OpenRunRequest {
        opening: Some(Entry { run_id: new_id("run"), kind: Some(entry::Kind::Started(started)), ..Default::default() }),
        conversation_id: conversation.map_or_else(|| new_id("conv"), str::to_owned),
        new_conversation: conversation.is_none(),
        owner: "a".into(),
        ..Default::default()
    }
}

async fn open(store: &Store, request: OpenRunRequest) -> Run {
    store.open_run(request).await.unwrap().run.unwrap().run.unwrap()
}

fn addition(run: &Run, epoch: i64, position: i64, kind: entry::Kind) -> AppendRequest {
    let key = RunKey { tenant_id: "acme".into(), run_id: run.id.clone() };
    AppendRequest {
        claim: Some(Claim { key: Some(key), conversation_id: run.conversation_id.clone(), epoch, lost_owners: 0 }),
        position,
        entries: vec![Entry { run_id: run.id.clone(), kind: Some(kind), ..Default::default() }],
        ..Default::default()
    }
}

fn completed() -> entry::Kind {
    entry::Kind::Ended(RunEnded { status: RunStatus::Completed.into(), ..Default::default() })
}

/// Stores a run that ends with `text` as its output too, and returns its conversation's id.
async fn say(store: &Store, conversation: Option<&str>, text: &str) -> String {
    let stored = store.open_run(opening(text, conversation)).await.unwrap().run.unwrap();
    let (run, progress) = (stored.run.unwrap(), Some(Progress { output: text.into(), ..Default::default() }));
    store
        .append(AppendRequest { progress, ..addition(&run, 1, stored.next_position.unwrap(), completed()) })
        .await
        .unwrap();
    run.conversation_id
}

fn parking(run: &Run, approver: Role, wake_at_ms: i64) -> AppendRequest {
    let approval = Approval { call_id: "call".into(), approver: approver.into(), ..Default::default() };
    AppendRequest {
        progress: Some(Progress { pending_approvals: vec![approval.clone()], ..Default::default() }),
        park: Some(Park { mail_read: 0, wake_at_ms }),
        ..addition(run, 1, 1, entry::Kind::Question(Question { approval: Some(approval), state: Vec::new() }))
    }
}

fn decision(approve: bool) -> mail::Kind {
    mail::Kind::Decision(Decision { call_id: "call".into(), approve, ..Default::default() })
}

async fn renew(store: &Store, owner: &str) -> Vec<Claim> {
    let request = RenewLeaseRequest { owner: owner.into(), capacity: 100, ..Default::default() };
    store.renew_lease(request).await.unwrap().claims
}

async fn status(store: &Store, run: &Run) -> RunStatus {
    store.run(&ann(), &run.id).await.unwrap().run.unwrap().status()
}

async fn texts(store: &Store, run: &Run) -> Vec<String> {
    let messages = store.messages(&ann(), &run.conversation_id, None, 100).await.unwrap();
    messages.into_iter().map(|(_, message)| message.text).collect()
}

#[tokio::test]
async fn a_repeated_write_changes_nothing() {
    on_both_databases(&SCHEMA, async |db| {
        let store = Store::new(db);
        let first = opening("one\0", None);
        let run = open(&store, first.clone()).await;
        assert_eq!(open(&store, first).await.id, run.id);
        let ending = addition(&run, 1, 1, completed());
        assert!(join_all([(); 3].map(|()| store.append(ending.clone()))).await.iter().all(Result::is_ok));
        let second = opening("two", Some(&run.conversation_id));
        let twice = join_all([(); 2].map(|()| open(&store, second.clone()))).await;
        assert_eq!(twice[0], twice[1]);
        assert_eq!(texts(&store, &run).await, ["one\0", "two"]);
        assert_eq!(store.conversation(&ann(), &run.conversation_id).await.unwrap().title, "one");
    })
    .await;
}

#[tokio::test]
async fn messages_sent_together_through_two_replicas_take_turns() {
    on_both_databases(&SCHEMA, async |db| {
        let stores = [Store::new(db.clone()), Store::new(db)];
        let first = open(&stores[0], opening("first", None)).await;
        let joining = (0..6).map(|n| open(&stores[n % 2], opening("more", Some(&first.conversation_id))));
        assert!(join_all(joining).await.iter().all(|run| run.status() == RunStatus::Queued));
        assert_eq!(texts(&stores[0], &first).await, ["first"]);

        assert!(stores[0].append(addition(&first, 1, 1, completed())).await.unwrap().next_started);
        for turn in 1..=6 {
            let [claim] = renew(&stores[1], "b").await.try_into().unwrap();
            let run = Run { id: claim.key.unwrap().run_id, ..first.clone() };
            let ended = stores[1].append(addition(&run, claim.epoch, 2 * turn + 1, completed())).await.unwrap();
            assert_eq!(ended.next_started, turn < 6);
        }
        assert_eq!(texts(&stores[0], &first).await.len(), 7);
    })
    .await;
}

#[tokio::test]
async fn an_idempotency_key_gives_one_run_and_refuses_another_body() {
    on_both_databases(&SCHEMA, async |db| {
        let stores = [Store::new(db.clone()), Store::new(db)];
        let keyed = |digest| OpenRunRequest {
            idempotency_key: "k".into(),
            request_digest: vec![digest],
            ..opening("hi", None)
        };
        let runs = join_all((0..6).map(|n| open(&stores[n % 2], keyed(1)))).await;
        assert!(runs.iter().all(|run| run.id == runs[0].id));
        assert!(matches!(stores[0].open_run(keyed(2)).await, Err(StoreError::KeyReused)));
        assert_eq!(stores[0].conversations("acme", "ann", None, 10).await.unwrap().len(), 1);
    })
    .await;
}

#[tokio::test]
async fn on_busy_rejects_or_cancels_what_came_before() {
    on_both_databases(&SCHEMA, async |db| {
        let store = Store::new(db);
        let active = open(&store, opening("one", None)).await;
        let next = |on_busy: OnBusy| OpenRunRequest {
            on_busy: on_busy.into(),
            ..opening("two", Some(&active.conversation_id))
        };
        let queued = open(&store, next(OnBusy::Queue)).await;
        assert!(matches!(store.open_run(next(OnBusy::Reject)).await, Err(StoreError::Busy)));

        let interrupted = store.open_run(next(OnBusy::Interrupt)).await.unwrap().interrupted.unwrap();
        assert_eq!(interrupted.run.unwrap().id, active.id);
        assert_eq!(status(&store, &queued).await, RunStatus::Cancelled);
        assert!(!store.append(parking(&active, Role::User, i64::MAX)).await.unwrap().parked, "it has unread mail");
    })
    .await;
}

#[tokio::test]
async fn the_first_decision_stands_and_wakes_the_run() {
    on_both_databases(&SCHEMA, async |db| {
        let (store, ann) = (Store::new(db), ann());
        let run = open(&store, opening("book", None)).await;
        assert!(store.append(parking(&run, Role::User, i64::MAX)).await.unwrap().parked);
        assert!(renew(&store, "b").await.is_empty());

        let answers =
            join_all([true, false, true, false].map(|approve| store.deliver(&ann, &run.id, None, decision(approve))))
                .await;
        let accepted: Vec<_> = answers.iter().map(Result::is_ok).collect();
        assert!(accepted == [true, false, true, false] || accepted == [false, true, false, true]);
        let [claim] = renew(&store, "b").await.try_into().unwrap();
        assert_eq!(store.inbox(&claim.key.unwrap()).await.unwrap().len(), 1);
    })
    .await;
}

#[tokio::test]
async fn only_the_right_person_decides() {
    on_both_databases(&SCHEMA, async |db| {
        let store = Store::new(db);
        let (bob, sam) = (member("bob", Role::User), member("sam", Role::Staff));
        for (approver, decider, approve, expected) in [
            (Role::User, &bob, true, "there is no such run"),
            (Role::User, &sam, true, "only its own user may do this"),
            (Role::Staff, &ann(), true, "this approval is reserved for the role `staff`"),
            (Role::Admin, &sam, true, "this approval is reserved for the role `admin`"),
            (Role::Staff, &ann(), false, "ok"),
            (Role::Staff, &sam, true, "ok"),
        ] {
            let run = open(&store, opening("book", None)).await;
            store.append(parking(&run, approver, i64::MAX)).await.unwrap();
            let answer = store.deliver(decider, &run.id, None, decision(approve)).await;
            assert_eq!(answer.map_or_else(|error| error.to_string(), |_| "ok".into()), expected);
        }
    })
    .await;
}

#[tokio::test]
async fn a_parked_run_is_claimed_when_its_time_comes() {
    on_both_databases(&SCHEMA, async |db| {
        let store = Store::new(db);
        let run = open(&store, opening("book", None)).await;
        store.append(parking(&run, Role::User, 1)).await.unwrap();
        assert_eq!(renew(&store, "b").await[0].lost_owners, 0);
        assert_eq!(status(&store, &run).await, RunStatus::Running);
    })
    .await;
}

#[tokio::test]
async fn a_lapsed_owner_is_replaced_and_fenced_but_not_just_after_an_outage() {
    on_both_databases(&SCHEMA, async |db| {
        let store = Store::new(db.clone());
        let age = async |change| db.execute(Sql::new("UPDATE leases SET").push(change)).await.unwrap();
        renew(&store, "a").await;
        renew(&store, "b").await;
        let run = open(&store, opening("go", None)).await;

        age("renewed_at = renewed_at - 60000, steady_since = steady_since - 60000").await;
        assert!(renew(&store, "b").await.is_empty());
        age("steady_since = steady_since - 3000").await;
        let [claim] = renew(&store, "b").await.try_into().unwrap();
        assert_eq!((claim.epoch, claim.lost_owners), (2, 1));

        assert!(matches!(store.append(addition(&run, 1, 1, completed())).await, Err(StoreError::Fenced)));
        store.append(addition(&run, 2, 1, completed())).await.unwrap();
    })
    .await;
}

#[tokio::test]
async fn a_released_run_is_taken_at_once_and_counts_no_loss() {
    on_both_databases(&SCHEMA, async |db| {
        let store = Store::new(db);
        renew(&store, "a").await;
        let run = open(&store, opening("go", None)).await;
        store.release_lease("a").await.unwrap();
        assert!(matches!(store.append(addition(&run, 1, 1, completed())).await, Err(StoreError::Fenced)));
        assert_eq!(renew(&store, "b").await[0].lost_owners, 0);
    })
    .await;
}

fn changed(mut request: OpenRunRequest, change: impl FnOnce(&mut RunStarted)) -> OpenRunRequest {
    if let Some(Entry { kind: Some(entry::Kind::Started(started)), .. }) = &mut request.opening {
        change(started);
    }
    request
}

#[tokio::test]
async fn a_users_limits_hold_across_replicas() {
    on_both_databases(&SCHEMA, async |db| {
        let replicas = [Store::new(db.clone()), Store::new(db.clone())];
        let caller = Caller { runs_per_minute: 5, runs_at_once: 3, ..ann() };
        let limited =
            |conversation| changed(opening("hi", conversation), |started| started.caller = Some(caller.clone()));
        let answers = join_all((0..12).map(|count| replicas[count % 2].open_run(limited(None)))).await;
        assert_eq!(answers.iter().filter(|answer| matches!(answer, Err(StoreError::TooManyAtOnce(3)))).count(), 9);
        let runs = Vec::from_iter(answers.into_iter().flatten().filter_map(|opened| opened.run?.run));

        // A queued message adds nothing to those at once, and an ending makes room.
        open(&replicas[0], limited(Some(&runs[0].conversation_id))).await;
        for run in &runs[1..] {
            replicas[0].append(addition(run, 1, 1, completed())).await.unwrap();
        }
        open(&replicas[1], limited(None)).await;
        assert!(matches!(replicas[0].open_run(limited(None)).await, Err(StoreError::TooOften(5))));
        db.execute(Sql::new("UPDATE run_starts SET seconds = ?").bind(&br#"{"1": 5}"#[..])).await.unwrap();
        open(&replicas[0], limited(None)).await;
    })
    .await;
}

#[tokio::test]
async fn of_starting_a_sub_agent_and_preventing_it_one_wins_and_both_hear_which() {
    on_both_databases(&SCHEMA, async |db| {
        let replicas = [Store::new(db.clone()), Store::new(db)];
        for _ in 0..20 {
            let lineage = Lineage { parent_run_id: "parent".into(), ..Default::default() };
            let start = changed(opening("go", None), |started| started.lineage = Some(lineage));
            let prevent = OpenRunRequest { prevents: true, ..start.clone() };
            let (started, prevented) = tokio::join!(open(&replicas[0], start), open(&replicas[1], prevent));
            assert_eq!([started.status(), prevented.status()], [status(&replicas[0], &started).await; 2]);
        }
        assert!(replicas[0].conversations("acme", "ann", None, 10).await.unwrap().is_empty());
    })
    .await;
}
