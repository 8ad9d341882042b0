//! MCP's official clients use the `product` server, started from the block that its page gives for Claude.

use super::refunds;
use crate::harness::*;
use caravan_sim::{Demo, Stripe};

/// Each script does the same work, and prints what it saw.
async fn it_uses_the_product_server(interpreter: &str, script: &str) {
    let providers = Demo::start().await.unwrap();
    let block = include_str!("../../../docs/product.md").split("```json\n").nth(1).unwrap().split("```").next();
    let mut entry = block.unwrap().parse::<Value>().unwrap()["mcpServers"]["product"].take();
    entry["command"] = json!(env!("CARGO_BIN_EXE_caravan"));
    entry["env"]["PRODUCT_API_KEY"] = json!(Stripe::KEY);
    entry["env"]["PRODUCT_API_URL"] = json!(providers.stripe().url());

    let mut command = tokio::process::Command::new(interpreter);
    command.arg(format!("{}/tests/caravan/support/{script}", env!("CARGO_MANIFEST_DIR"))).arg(entry.to_string());
    let ran = patiently(script, command.kill_on_drop(true).output()).await.unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    let mut seen: Value = serde_json::from_slice(&ran.stdout).unwrap();
    assert!(text(&seen["review"].take()).contains("from 2027-01-04 to 2027-01-10"));
    let expected = json!({
        "tools": ["search_customers", "get_customer_orders", "create_refund", "get_revenue_report"],
        "refunds": ["succeeded", "succeeded"],
        "too_much_is_error": true,
        "report_is_complete": true,
        "plans": ["Tea Club, yearly", "Tea Club, monthly"],
        "review": null,
    });
    assert_eq!(seen, expected);
    assert_eq!(refunds(&providers), [500], "the same call twice is one refund");
}

#[tokio::test]
async fn the_typescript_client() {
    it_uses_the_product_server("node", "client.cjs").await;
}

#[tokio::test]
async fn the_python_client() {
    it_uses_the_product_server("python3", "client.py").await;
}
