//! The outside gRPC clients in the manual, run as it writes them.

use crate::harness::*;
use std::path::Path;
use std::process::Command;

#[tokio::test]
async fn the_grpcurl_lines_and_the_generated_python_client_work() {
    let mut world = World::sqlite().await;
    world.env.remove("CARAVAN_BOOTSTRAP_KEY");
    let caravan = world.up_with(&["--demo"]).await;
    until("its welcome", async || world.log().contains("Caravan is up")).await;

    let blocks = include_str!("../../../docs/grpc.md").split("```sh\n").skip(1);
    let lines = blocks.flat_map(|block| block.split("```").next().unwrap().lines());
    // `cargo xtask test` has installed the requirements.
    let script = Vec::from_iter(lines.filter(|line| !line.starts_with("pip install"))).join("\n");
    let script = script.replace("127.0.0.1:8080", caravan.url.trim_start_matches("http://"));
    let programs = Path::new(env!("CARGO_BIN_EXE_caravan")).parent().unwrap().display();
    let mut shell = Command::new("sh");
    shell.args(["-ec", &format!("cp -R \"$SOURCE/proto\" \"$SOURCE/examples\" .\n{script}")]);
    shell.env_clear().envs(&world.env).env("SOURCE", env!("CARGO_MANIFEST_DIR")).current_dir(world.folder());
    shell.env("PATH", format!("{programs}:{}", std::env::var("PATH").unwrap()));
    let ran =
        patiently("the examples", tokio::process::Command::from(shell).kill_on_drop(true).output()).await.unwrap();
    let [output, errors] = [ran.stdout, ran.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(ran.status.success(), "{errors}");

    let key = std::fs::read_to_string(world.folder().join(".local/share/caravan/demo/bootstrap.key")).unwrap();
    let operator = super::holding(&caravan, key.trim());
    let runs = operator.list("/v1/runs").await;
    assert_eq!((column(&runs, "user"), column(&runs, "status")), (vec!["ann", "bob"], vec!["completed"; 2]));
    for shown in [
        "SERVING",
        "caravan.billing.v1.UserService\n",
        "message StreamRunRequest {",
        "RUN_STATUS_COMPLETED",
        &format!("\"spentUsd\": {}", runs[1]["cost_usd"]),
        &format!("{}\nann spent ${} on ", text(&runs[0]["output"]), text(&runs[0]["cost_usd"])),
    ] {
        assert!(output.contains(shown), "{shown} is not in {output}");
    }
    assert_eq!(operator.get("/v1/billing/balance?user=ann").await.ok()["daily_usd"], "2.00");
    assert_eq!(operator.list("/v1/users").await[1]["runs_per_minute"], 10);
}
