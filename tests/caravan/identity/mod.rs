//! Who gets in: keys, login links, the identity provider, and the roles' trust in each other.

mod browser;
mod clients;
mod keys;
mod links;
mod login;
mod mesh;
pub mod provider;
mod tokens;

use crate::harness::*;
use caravan_proto::orchestrator::run_service_client::RunServiceClient;
use caravan_proto::orchestrator::{WatchRunRequest, WatchRunResponse};
use reqwest::Method;
use tonic::{Code, Streaming};

/// The same replica, with another credential.
fn holding(caravan: &Client, credential: &str) -> Client {
    Client::new(&caravan.url, credential)
}

async fn put(client: &Client, path: &str, body: Value) -> Answer {
    client.send(client.request(Method::PUT, path).json(&body)).await
}

/// Runs a minute and runs at once, in a user or in `/v1/me`.
fn limits(user: &Value) -> [u64; 2] {
    ["runs_per_minute", "runs_at_once"].map(|limit| user[limit].as_u64().unwrap())
}

/// One unfinished run, followed over SSE and over gRPC.
struct Followed {
    sse: Stream,
    grpc: Streaming<WatchRunResponse>,
}

impl Followed {
    async fn start(world: &World, client: &Client) -> Self {
        world.play([endless("Hm")]);
        let mut sse = client.start("Go").await;
        sse.until("text").await;
        let request = client.signed(WatchRunRequest { run_id: sse.run_id(), after: sse.last_id().to_owned() });
        Self { grpc: RunServiceClient::new(client.channel().await).watch_run(request).await.unwrap().into_inner(), sse }
    }

    async fn until_cut_off(mut self) {
        let ending = patiently("the gRPC stream to end", self.grpc.message()).await;
        assert_eq!(ending.unwrap_err().code(), Code::Unauthenticated);
        patiently("the SSE stream to end", async { while self.sse.advance().await {} }).await;
        assert!(self.sse.of("done").is_empty());
    }
}
