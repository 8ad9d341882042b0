//! The standard run through each door, with a short message and a short answer, and then with long ones.

use crate::bench::{Bench, Script};
use crate::harness::*;
use caravan_chassis::ids::new_id;
use caravan_proto::orchestrator::{StreamRunRequest, event::Kind, run_service_client::RunServiceClient};
use futures::TryStreamExt;
use reqwest::Method;

const MCP_VERSION: &str = "2026-07-28";

pub async fn measure(bench: Bench) {
    Bench::print_head();
    let (caravan, grpc) = (&bench.caravan, RunServiceClient::new(bench.caravan.channel().await));
    for (size, message_words, words) in [("small", 4, 200), ("large", 20_000, 5000)] {
        let (input, last_word) = ("word ".repeat(message_words), format!("w{} ", words - 1));
        bench.play(Script { words, ..Script::standard() });

        let over_grpc = async || {
            let request = caravan.signed(StreamRunRequest { input: Some(input.clone()), ..Default::default() });
            let replies: Vec<_> =
                grpc.clone().stream_run(request).await.unwrap().into_inner().try_collect().await.unwrap();
            assert!(matches!(replies.last().unwrap().event.as_ref().unwrap().kind, Some(Kind::Done(_))));
        };
        bench.time(&format!("gRPC, {size}"), over_grpc).await;

        let message = json!({"id": "1", "role": "user", "content": input});
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": MCP_VERSION,
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let params = json!({"name": "claude", "arguments": {"message": input}, "_meta": meta});
        let bodies: [(_, _, &dyn Fn() -> Value); 4] = [
            ("HTTP", "/v1/runs", &|| json!({"input": input})),
            ("OpenAI", "/v1/chat/completions", &|| json!({"model": "claude", "stream": true, "messages": [message]})),
            (
                "AG-UI",
                "/v1/agents/claude/ag-ui",
                &|| json!({"threadId": new_id("t"), "runId": "1", "messages": [message]}),
            ),
            ("MCP", "/mcp", &|| json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})),
        ];
        for (door, path, body) in bodies {
            let post = async || {
                let request =
                    caravan.request(Method::POST, path).header("accept", "application/json, text/event-stream");
                let request = request.header("mcp-protocol-version", MCP_VERSION).header("mcp-method", "tools/call");
                let reply =
                    request.header("mcp-name", "claude").json(&body()).send().await.unwrap().text().await.unwrap();
                assert!(reply.contains(&last_word), "{reply}");
            };
            bench.time(&format!("{door}, {size}"), post).await;
        }

        let in_terminal = async || {
            let mut command = bench.world.command(&["run", &input]);
            assert!(tokio::task::spawn_blocking(move || command.status()).await.unwrap().unwrap().success());
        };
        bench.time(&format!("`caravan run`, {size}"), in_terminal).await;
    }
}
