//! A real Prometheus scrapes five roles, and then answers every query of the dashboards.

use crate::harness::*;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

const METRICS_KEY: &str = "metrics-key-for-tests-0123456789abcdef";

fn infra(path: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("infra").join(path)
}

struct Prometheus {
    port: Port,
    _process: Process,
}

impl Prometheus {
    fn scraping(world: &World, mesh: &Mesh) -> Self {
        let target = |(role, node): &(&str, Node)| json!({"targets": [node.url.strip_prefix("http://")], "labels": {"role": role}});
        let targets = Vec::from_iter(mesh.nodes.iter().map(target));
        let job =
            json!({"job_name": "caravan", "authorization": {"credentials": METRICS_KEY}, "static_configs": targets});
        let config = json!({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]});
        fs::write(world.folder().join("prometheus.yml"), config.to_string()).unwrap();
        let (port, mut command) = (Port::reserve(), Command::new("prometheus"));
        command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=series", "--web.listen-address"]);
        command.arg(port.address.to_string()).current_dir(world.folder()).stderr(Stdio::null());
        Self { _process: Process::spawn(&mut command), port }
    }

    /// The query's values that are numbers. None while Prometheus starts.
    async fn values(&self, query: &str) -> Vec<f64> {
        let request = Client::new(&self.port.url(), "none").request(reqwest::Method::GET, "/api/v1/query");
        let Ok(response) = request.query(&[("query", query)]).send().await else { return Vec::new() };
        assert_ne!(response.status(), 400, "{query} is not PromQL");
        let answer: Value = response.json().await.unwrap_or_default();
        let series = answer["data"]["result"].as_array().into_iter().flatten();
        series.map(|series| text(&series["value"][1]).parse::<f64>().unwrap()).filter(|it| it.is_finite()).collect()
    }
}

async fn some_of_everything(world: &World, caravan: &Client) {
    let calls = call("look", json!({})).call("book", json!({"crash": true})).call("made_up", json!({}));
    world.play([calls, Reply::say("Done.")]);
    assert_eq!(caravan.ask("Hi").await.results().len(), 3);
    assert_eq!(caravan.get("/v1/runs/none").await.problem().0, 404);
}

#[tokio::test]
async fn every_dashboard_query_has_data_and_every_alert_has_its_metrics() {
    let mut world = World::postgres().await;
    world.set("CARAVAN_METRICS_KEY", METRICS_KEY);
    let mesh = world.mesh(1).await;
    assert_eq!(Client::new(&mesh.url, METRICS_KEY).get("/v1/runs").await.problem().0, 401);
    let prometheus = Prometheus::scraping(&world, &mesh);
    // A rate needs a sample from before what it measures.
    some_of_everything(&world, &mesh).await;
    until("a scrape of each role", async || prometheus.values("sum(up)").await == [5.0]).await;
    some_of_everything(&world, &mesh).await;

    let mut panels = Vec::new();
    for file in fs::read_dir(infra("grafana/dashboards")).unwrap() {
        let dashboard: Value = serde_json::from_slice(&fs::read(file.unwrap().path()).unwrap()).unwrap();
        panels.extend(dashboard["panels"].as_array().unwrap().clone());
    }
    assert!(panels.len() > 20);
    for target in panels.iter().flat_map(|panel| panel["targets"].as_array().unwrap()) {
        let query = text(&target["expr"]).replace("$__rate_interval", "5m").replace("$__range", "1h");
        until(&query, async || !prometheus.values(&query).await.is_empty()).await;
    }
    let alerts = fs::read_to_string(infra("prometheus/alerts.yaml")).unwrap();
    for name in alerts.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|word| word.starts_with("caravan_"))
    {
        assert!(!prometheus.values(name).await.is_empty(), "no role exports {name}");
    }

    let spent = nanos(&mesh.get("/v1/billing/balance").await.ok()["spent_usd"]);
    let output_tokens: u64 = world.model.bills().iter().map(|bill| bill.output).sum();
    let exact = [
        ("round(1e9 * sum(caravan_cost_dollars_total))", spent as f64),
        (r#"caravan_tokens_total{kind="output"}"#, output_tokens as f64),
        ("caravan_model_first_token_seconds_count", 4.0),
        (r#"caravan_holds_total{outcome="granted"}"#, 4.0),
        (r#"caravan_tool_calls_total{tool="mcp__shop__book", status="unknown"}"#, 2.0),
        (r#"caravan_tool_calls_total{tool="unlisted", status="error"}"#, 2.0),
        ("sum(caravan_unknown_tool_calls_total)", 2.0),
    ];
    for (query, value) in exact {
        until(query, async || prometheus.values(query).await == [value]).await;
    }
}

#[tokio::test]
async fn gauges_show_a_queue_and_the_money_held() {
    for is_sqlite in [true, false] {
        let world = if is_sqlite { World::sqlite().await } else { World::postgres().await };
        let caravan = world.up().await;
        world.play([endless("Thinking")]);
        let mut run = caravan.start("Hi").await;
        run.until("text").await;
        caravan.start(run.then("And")).await;
        let (balance, page) = (caravan.get("/v1/billing/balance").await.ok(), caravan.metrics().await);
        let gauge = |name: &str| {
            let value = page.lines().find_map(|line| line.strip_prefix(&format!("caravan_{name} ")));
            value.unwrap_or_else(|| panic!("no {name} in {page}")).parse::<f64>().unwrap()
        };
        let states = ["queued", "running", "unowned", "waiting"].map(|it| gauge(&format!(r#"runs{{state="{it}"}}"#)));
        assert_eq!(states, [1.0, 1.0, 0.0, 0.0]);
        assert!(gauge("queue_age_seconds") > 0.0);
        assert_eq!((gauge("held_dollars") * 1e9).round() as i64, nanos(&balance["held_usd"]));
    }
}
