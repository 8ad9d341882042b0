//! Bearer tokens from the identity provider, sign-up, and public doors.

use super::provider::{AUDIENCE, Provider, SECRET, add_tenant, now};
use super::{Followed, holding, limits};
use crate::harness::*;
use caravan_proto::billing::login_service_client::LoginServiceClient;
use caravan_proto::billing::user_service_client::UserServiceClient;
use caravan_proto::billing::{EnterByDoorRequest, GetMeRequest};
use futures::future::join_all;
use tonic::Code;

/// An agent that names their role, as no other is open to people who signed themselves up.
fn add_public_agent(world: &World) {
    let agent = "---\ndescription: An agent.\nmodel: claude-sonnet-5-6\nroles: [user]\n---\nYou plan trips.\n";
    world.write("agents/public.md", agent);
}

/// Asks over HTTP and over gRPC, which must agree. Returns the user, or why the token was refused.
async fn who(caravan: &Client, token: &str) -> Result<String, String> {
    let client = holding(caravan, token);
    let http = client.get("/v1/me").await;
    match UserServiceClient::new(client.channel().await).get_me(client.signed(GetMeRequest {})).await {
        Ok(me) => {
            assert_eq!(http.ok()["user"], me.get_ref().user);
            Ok(me.into_inner().user)
        }
        Err(status) => {
            assert_eq!((http.status, status.code()), (401, Code::Unauthenticated), "{status:?}");
            Err(status.message().to_owned())
        }
    }
}

#[tokio::test]
async fn a_token_is_checked_for_signature_issuer_audience_and_time() {
    let mut world = World::sqlite().await;
    let provider = Provider::start(&mut world, "caravan", "").await;
    let caravan = world.up().await;
    let token = async |alg, mut changes: Value| {
        changes["org"] = json!("default");
        provider.sign(alg, changes).await
    };

    for alg in ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "EdDSA"] {
        let good = token(alg, json!({"aud": ["other", AUDIENCE]})).await;
        assert!(who(&caravan, &good).await.unwrap().ends_with(":someone"), "{alg}");
        let signature = token(alg, json!({"sub": "else"})).await.rsplit('.').next().unwrap().to_owned();
        let forged = format!("{}.{signature}", good.rsplit_once('.').unwrap().0);
        assert!(who(&caravan, &forged).await.unwrap_err().contains("not signed"), "{alg}");
    }
    for (changes, cause) in [
        (json!({"iss": "https://other.test"}), "another issuer"),
        (json!({"aud": "caravan"}), "another audience"),
        (json!({"exp": now() - 1}), "expired"),
        (json!({"nbf": now() + 3600}), "not valid yet"),
        (json!({"iss": null}), "`iss`"),
        (json!({"aud": null}), "`aud`"),
        (json!({"exp": null}), "`exp`"),
        (json!({"exp": "never"}), "`exp`"),
        (json!({"sub": ""}), "`sub`"),
    ] {
        let refusal = who(&caravan, &token("ES256", changes).await).await.unwrap_err();
        assert!(refusal.contains(cause), "{refusal} for {cause}");
    }
    let keyed_with_the_public_key = token("HS256", json!({})).await;
    // The header is `{"alg":"none"}`.
    let unsigned = format!("eyJhbGciOiJub25lIn0.{}.", keyed_with_the_public_key.split('.').nth(1).unwrap());
    for bad in [keyed_with_the_public_key, unsigned, "eyJ.a.b".to_owned()] {
        who(&caravan, &bad).await.unwrap_err();
    }
    let huge = holding(&caravan, &token("ES256", json!({"padding": "a".repeat(20_000)})).await).get("/v1/me").await;
    assert!(huge.status == 401 && text(&huge.body["detail"]).contains("16 KiB"));

    let brief = holding(&caravan, &token("ES256", json!({"exp": now() + 6})).await);
    Followed::start(&world, &brief).await.until_cut_off().await;
    assert!(who(&caravan, &brief.key).await.unwrap_err().contains("expired"));
}

#[tokio::test]
async fn new_keys_are_picked_up_without_a_fetch_for_every_stranger_and_outlast_an_outage() {
    let mut world = World::sqlite().await;
    let mut provider = Provider::start(&mut world, "caravan", "").await;
    let caravan = world.up().await;
    let member = json!({"org": "default"});
    let (old, unused) = (provider.sign("RS256", member.clone()).await, provider.sign("ES256", member.clone()).await);
    who(&caravan, &old).await.unwrap();

    provider.control("rotate", json!({})).await;
    let began = std::time::Instant::now();
    let new = holding(&caravan, &provider.sign("RS256", member.clone()).await);
    until("the new key", async || new.get("/v1/me").await.status == 200).await;
    who(&caravan, &unused).await.unwrap_err();
    for kid in 0..30 {
        let request = json!({"alg": "ES256", "kid": kid.to_string(), "claims": provider.claims(member.clone())});
        who(&caravan, text(&provider.control("sign", request).await)).await.unwrap_err();
    }
    let fetches = provider.control("key-fetches", json!({})).await.as_u64().unwrap();
    assert!((2..=2 + began.elapsed().as_secs() / 5).contains(&fetches), "{fetches}");

    let last = provider.sign("EdDSA", member).await;
    provider.process.end_with(Signal::KILL);
    who(&caravan, &last).await.unwrap();
}

#[tokio::test]
async fn nobody_becomes_somebody_else_by_choosing_a_name() {
    let mut world = World::sqlite().await;
    let provider = Provider::start(&mut world, "caravan", "").await;
    let caravan = world.up().await;
    add_tenant(&caravan, "acme", None).await;
    let operators = caravan.ask("Private").await;

    let claims = json!({"sub": "admin", "preferred_username": "admin", "role": "admin", "org": "default"});
    let namesake = holding(&caravan, &provider.sign("ES256", claims).await);
    let me = namesake.get("/v1/me").await.ok();
    assert_eq!(me["role"], "user");
    assert_eq!(namesake.get(&format!("/v1/runs/{}", operators.run_id())).await.status, 404);
    for odd in ["x".repeat(255), "a\0\nb".to_owned()] {
        who(&caravan, &provider.sign("ES256", json!({"sub": odd, "name": odd, "org": "acme"})).await).await.unwrap();
    }
    let lost = holding(&caravan, &provider.sign("ES256", json!({"org": "nowhere"})).await);
    assert_eq!(lost.get("/v1/me").await.problem(), (403, "no_tenant"));

    // A backend's token comes from the provider's own endpoint.
    let secret = SECRET.replace('%', "%25").replace('+', "%2B").replace(':', "%3A");
    let http = caravan_chassis::http_client::builder().no_proxy().build().unwrap();
    let request = http.post(format!("{}/token", provider.client.url)).basic_auth("caravan", Some(secret));
    let request = request.header("content-type", "application/x-www-form-urlencoded");
    let grant = provider.client.send(request.body(format!("grant_type=client_credentials&resource={AUDIENCE}"))).await;
    let backend = holding(&caravan, text(&grant.ok()["access_token"]));
    assert_eq!(backend.header("caravan-user", "bob").get("/v1/me").await.ok()["user"], "bob");

    // Nobody can be there before a user of the provider, with an account that has no budget.
    let unseen = text(&me["user"]).replace(":admin", ":unseen");
    assert_eq!(backend.header("caravan-user", &unseen).get("/v1/me").await.problem(), (400, "invalid_argument"));
    let key = json!({"tenant_id": "acme", "user": unseen, "role": "user"});
    assert_eq!(caravan.post("/v1/admin/keys", key).await.problem(), (400, "invalid_argument"));
}

#[tokio::test]
async fn eight_first_requests_at_once_all_meet_the_default_budget() {
    let mut world = World::postgres().await;
    let provider = Provider::start(
        &mut world,
        "caravan",
        "sign_up_tenant = 'public'\nmonthly_budget_usd = 0.05\nruns_at_once = 8",
    )
    .await;
    add_public_agent(&world);
    let replicas = [world.up().await, world.up().await];
    add_tenant(&replicas[0], "public", Some("100")).await;
    world.model.set_script(|_| Reply::say("Much.").output_tokens(1_000_000));

    let token = provider.sign("RS256", json!({})).await;
    let clients = [0, 1, 0, 1, 0, 1, 0, 1].map(|replica| holding(&replicas[replica], &token).agent("public"));
    let runs = join_all(clients.iter().map(|client| client.run("Go"))).await;

    let spent: i64 = runs.iter().map(|run| nanos(&run.done()["cost_usd"])).sum();
    assert!((1..=50_000_000).contains(&spent), "{spent}");
    assert!(runs.iter().all(|run| run.ending() == "stopped: budget_exhausted"));
    let me = clients[0].get("/v1/me").await.ok();
    assert_eq!((text(&me["tenant_id"]), &me["self_registered"], limits(&me)), ("public", &json!(true), [10, 8]));
    assert_eq!(column(&replicas[0].list("/v1/users?tenant_id=public").await, "origin"), ["sign_up"]);
}

#[tokio::test]
async fn a_door_lets_strangers_in_only_on_the_terms_of_sign_up() {
    let world = World::sqlite().await;
    let enter = async |caravan: &Client, subject: &str| {
        let request = EnterByDoorRequest {
            door: "telegram".into(),
            subject: subject.into(),
            display_name: "Ann".into(),
            ..Default::default()
        };
        let request = holding(caravan, &world.env["CARAVAN_MESH_KEY"]).signed(request);
        let entered = LoginServiceClient::new(caravan.channel().await).enter_by_door(request).await;
        entered.map(|reply| holding(caravan, &reply.into_inner().session.unwrap().secret)).map_err(|it| it.code())
    };
    add_public_agent(&world);
    world.configure("[users]\nsign_up_tenant = 'default'");
    let mut caravan = world.up().await;
    assert_eq!(enter(&caravan, "7").await.err(), Some(Code::PermissionDenied), "the tenant has no budget");
    assert_eq!(caravan.get("/auth/options").await.ok()["sign_up_open"], false);

    add_tenant(&caravan, "public", Some("10")).await;
    world.configure("[users]\nsign_up_tenant = 'public'\nruns_at_once = 1\nmonthly_budget_usd = 0");
    caravan.restart().await;
    assert_eq!(caravan.get("/auth/options").await.ok()["sign_up_open"], true);
    let ann = enter(&caravan, "7").await.unwrap();
    let me = ann.get("/v1/me").await.ok();
    assert_eq!((text(&me["user"]), &me["self_registered"], limits(&me)), ("door:telegram:7", &json!(true), [10, 1]));
    assert_eq!(ann.agent("public").run("Go").await.ending(), "stopped: budget_exhausted");

    world.configure("");
    caravan.restart().await;
    assert_eq!(enter(&caravan, "8").await.err(), Some(Code::PermissionDenied), "sign-up is closed");
    assert_eq!(enter(&caravan, "7").await.unwrap().get("/v1/me").await.ok()["tenant_id"], "public");
}
