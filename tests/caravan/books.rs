//! Who may read and change the books, over HTTP and from the terminal.

use crate::harness::*;
use reqwest::Method;

async fn this_month(caravan: &Client) -> String {
    text(&caravan.list("/v1/billing/ledger").await[0]["created_at"])[..7].to_owned()
}

#[tokio::test]
async fn each_key_reads_its_own_books_and_only_a_backend_or_the_operator_changes_them() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    let tenant = caravan.tenant(Some("10")).await;
    let ann = caravan.member(&tenant, "ann", "user").await;
    let staff = caravan.member(&tenant, "sam", "staff").await;
    let backend = caravan.member(&tenant, "backend", "service").await;
    let for_ann = backend.header("caravan-user", "ann");
    let stranger = caravan.member(&caravan.tenant(None).await, "backend", "service").await;
    ann.ask("go").await;
    let bobs = backend.header("caravan-user", "bob").ask("go").await;

    let statement = format!("statements/{}?", this_month(&staff).await);
    for route in ["ledger?", "usage?group_by=user&", "balances?", &statement] {
        let path = format!("/v1/billing/{route}");
        for (reader, users) in [(&ann, 1), (&for_ann, 1), (&backend, 2), (&staff, 2), (&stranger, 0)] {
            let page = reader.get(&path).await.ok().to_string();
            assert_eq!(["\"ann\"", "\"bob\""].map(|user| page.contains(user)), [users > 0, users > 1], "{route}");
            assert!(!page.contains("provider_cost_usd") && !page.contains("markup_percent"));
        }
        assert_eq!(stranger.get(&format!("{path}tenant_id={tenant}")).await.problem(), (404, "not_found"));
    }
    assert_eq!(for_ann.get("/v1/billing/balance?user=bob").await.problem(), (404, "not_found"));
    assert_eq!(ann.list(&format!("/v1/billing/ledger?run_id={}", bobs.run_id())).await.len(), 0);

    let entry =
        |user: Option<&str>, key: &str| json!({"user": user, "amount_usd": "1", "idempotency_key": key, "note": "n"});
    for (route, mut body, is_for_backend) in [
        ("budget", json!({"user": "ann", "daily_usd": "1"}), true),
        ("user-defaults", json!({"monthly_usd": "9"}), true),
        ("top-ups", entry(Some("ann"), "a"), true),
        ("budget", json!({"daily_usd": "99"}), false),
        ("top-ups", entry(None, "b"), false),
        ("corrections", entry(Some("ann"), "c"), false),
        ("terms", json!({"user": "ann", "customer_id": "cus_1"}), false),
    ] {
        let path = format!("/v1/billing/{route}");
        body["tenant_id"] = json!(tenant);
        for refused in [&ann, &for_ann, &staff] {
            assert_eq!(refused.post(&path, body.clone()).await.problem(), (403, "forbidden"), "{route}");
        }
        assert!([403, 404].contains(&stranger.post(&path, body.clone()).await.status));
        assert_eq!(backend.post(&path, body.clone()).await.status, if is_for_backend { 200 } else { 403 }, "{route}");
        caravan.post(&path, body).await.ok();
    }
    let balance = ann.get("/v1/billing/balance").await.ok();
    assert_eq!([&balance["daily_usd"], &balance["monthly_usd"]], ["1.00", "9.00"]);
}

#[tokio::test]
async fn bad_input_is_refused_with_its_cause() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    let entry = |field: &str, usd: &str| json!({field: usd, "idempotency_key": "k", "note": "n"});
    for (route, body, cause) in [
        ("top-ups", json!({"amount_usd": "1"}), "`idempotency_key` must be"),
        ("top-ups", entry("amount_usd", "1,50"), "a decimal string"),
        ("top-ups", entry("amount_usd", "-1"), "must not be negative"),
        ("corrections", entry("amount_usd", "-1"), "spend at -1.00 dollars"),
        ("corrections", entry("credit_usd", "1"), "no prepaid credit"),
        ("budget", json!({"daily_usd": ""}), "or else `none`"),
        ("budget", json!({"user": "", "daily_usd": "1"}), "`user` must be a name"),
        ("budget", json!({"tenant_id": "defualt", "daily_usd": "1"}), "no such tenant"),
        ("terms", json!({"markup_percent": "0.125"}), "two decimal places"),
        ("usage?group_by=week", Value::Null, "`group_by` takes"),
        ("usage?from=04/01/2027", Value::Null, "must be a day"),
        ("usage?from=2020-01-01&to=2021-01-01", Value::Null, "365 days before"),
        ("usage?page_token=00", Value::Null, "`page_token`"),
        ("statements/2027-13?format=csv", Value::Null, "must be a month"),
    ] {
        let path = format!("/v1/billing/{route}");
        let answer = if body.is_null() { caravan.get(&path).await } else { caravan.post(&path, body).await };
        assert!(answer.problem().0 < 500 && text(&answer.body["detail"]).contains(cause), "{answer:?}");
    }
    assert_eq!(caravan.list("/v1/billing/ledger").await.len(), 0);
}

#[tokio::test]
async fn a_csv_file_has_every_page_and_no_formula() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    for n in 0..205 {
        let top_up = json!({"user": format!("=cmd|{n}"), "amount_usd": "1", "idempotency_key": format!("@{n}")});
        caravan.post("/v1/billing/top-ups", top_up).await.ok();
    }
    for route in ["ledger".to_owned(), format!("statements/{}", this_month(&caravan).await)] {
        let request = caravan.request(Method::GET, &format!("/v1/billing/{route}")).header("accept", "text/csv");
        let file = request.send().await.unwrap().text().await.unwrap();
        assert_eq!((file.lines().count(), file.matches("\"'=cmd|").count()), (206, 205));
        assert!(!file.contains("\"=") && !file.contains("\"@"));
    }
    assert_eq!(caravan.list("/v1/billing/balances").await.len(), 206);
    let after_tenant = caravan.get("/v1/billing/balances?page_size=1").await.ok()["next_page_token"].take();
    let next = caravan.get(&format!("/v1/billing/balances?page_token={}", text(&after_tenant))).await.ok();
    assert_eq!(next["items"][0]["user"], "=cmd|0");
}

#[tokio::test]
async fn the_operator_keeps_the_books_from_the_terminal() {
    let mut world = World::postgres().await;
    let caravan = world.up().await;
    world.set("CARAVAN_API_KEY", ADMIN_KEY);
    let admin = async |line: &str| {
        let args = Vec::from_iter(["admin", "--url", &caravan.url].into_iter().chain(line.split(' ')));
        let (status, output, errors) = world.caravan(&args).await;
        assert_eq!(status, 0, "{line}: {errors}");
        output
    };
    admin("budgets terms --markup 100%").await;
    admin("budgets defaults --daily 3").await;
    admin("budgets set --user admin --monthly 20").await;
    for _ in 0..2 {
        admin("budgets top-up 5 --user admin --idempotency-key once").await;
    }
    world.play([Reply::say("Fine.").usage(Bill { input: 1000, output: 100, ..Bill::default() })]);
    caravan.ask("go").await;
    admin("ledger correct --user admin --spend -0.001 --note goodwill").await;

    let balance: Value = serde_json::from_str(&admin("budgets --user admin --json").await).unwrap();
    let figures = ["budget_usd", "daily_usd", "monthly_usd", "spent_usd", "available_usd"].map(|name| &balance[name]);
    assert_eq!(figures, ["5.00", "3.00", "20.00", "0.005", "2.994"]);
    let usage = admin("usage --by user,agent").await;
    let row = Vec::from_iter(usage.lines().nth(1).unwrap().split_whitespace());
    assert_eq!(row, ["admin", "claude", "1", "1000", "0", "0", "100", "0.006", "0.00"]);
    let month = this_month(&caravan).await;
    assert!(admin(&format!("statement {month}")).await.contains("0.006  -0.001       0.005"));
    assert!(admin(&format!("statement {month} --csv")).await.contains("\"correction\",\"\",\"\",1,0,0,0,0,-0.001,"));
    assert_eq!(admin("ledger").await.lines().count(), 4);
    assert!(admin("ledger verify").await.ends_with("Every balance agrees with the ledger.\n"));

    let books = caravan_chassis::db::Location::Postgres(world.env["DATABASE_URL"].clone());
    let books = caravan_chassis::db::Db::open(&books, &caravan_billing::SCHEMA).unwrap();
    books.execute(caravan_chassis::db::Sql::new("UPDATE accounts SET spent = 0")).await.unwrap();
    let (status, output, _) = world.caravan(&["admin", "--url", &caravan.url, "ledger", "verify"]).await;
    assert!(status == 1 && output.contains("default: user `admin`: spent is 0.00, not 0.005"), "{output}");
}
