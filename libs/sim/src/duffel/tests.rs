//! The simulated Duffel, seen through an HTTP client.

use jiff::civil::date;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::Duffel;

fn bare(sim: &Duffel, method: Method, path: &str) -> RequestBuilder {
    caravan_chassis::http_client::builder().build().unwrap().request(method, format!("{}{path}", sim.url()))
}

fn request(sim: &Duffel, method: Method, path: &str) -> RequestBuilder {
    bare(sim, method, path)
        .bearer_auth(Duffel::TOKEN)
        .header("duffel-version", "v2")
        .header("accept", "application/json")
}

async fn answer(request: RequestBuilder) -> Value {
    request.send().await.unwrap().json().await.unwrap()
}

async fn search(sim: &Duffel, origin: &str, destination: &str) -> Value {
    let slice = json!({"origin": origin, "destination": destination, "departure_date": "2027-05-10"});
    let body = json!({"data": {"slices": [slice], "passengers": [{"type": "adult"}]}});
    answer(request(sim, Method::POST, "/air/offer_requests").json(&body)).await["data"].take()
}

#[tokio::test]
async fn headers_are_checked() {
    let sim = Duffel::start().await.unwrap();
    let get = || bare(&sim, Method::GET, "/places/suggestions?query=Rome");
    assert_eq!(answer(get()).await["errors"][0]["code"], "missing_authorization_header");
    assert_eq!(answer(get().bearer_auth("duffel_live_x")).await["meta"]["status"], 401);
    assert_eq!(answer(get().bearer_auth(Duffel::TOKEN)).await["errors"][0]["code"], "unsupported_version");
}

#[tokio::test]
async fn pages_hold_every_offer_once_in_price_order() {
    let sim = Duffel::start_on(date(2027, 1, 2)).await.unwrap();
    let id = search(&sim, "LON", "TYO").await["id"].take();
    let path = format!("/air/offers?offer_request_id={}&sort=total_amount&limit=7", id.as_str().unwrap());
    let (mut prices, mut after) = (Vec::new(), Some("0".to_owned()));
    while let Some(cursor) = after {
        let page = answer(request(&sim, Method::GET, &format!("{path}&after={cursor}"))).await;
        let amounts = page["data"].as_array().unwrap().iter().map(|offer| offer["total_amount"].as_str().unwrap());
        prices.extend(amounts.map(|amount| amount.replace('.', "").parse::<u64>().unwrap()));
        after = page["meta"]["after"].as_str().map(str::to_owned);
    }
    assert_eq!(prices.len(), 18);
    assert!(prices.is_sorted(), "{prices:?}");
}

#[tokio::test]
async fn the_same_search_gives_the_same_flights() {
    let sim = Duffel::start_on(date(2027, 1, 2)).await.unwrap();
    let (first, second) = (search(&sim, "JFK", "EWR").await, search(&sim, "JFK", "EWR").await);
    for field in ["total_amount", "slices"] {
        assert_eq!(first["offers"][0][field], second["offers"][0][field]);
    }
    assert_eq!(first["offers"][0]["payment_requirements"]["requires_instant_payment"], false);
}
