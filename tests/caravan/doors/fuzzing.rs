//! schemathesis sends every route what the OpenAPI document allows and what it does not.

use super::{FOLDER, program};
use crate::access::scene::Scene;
use crate::harness::*;

#[tokio::test]
async fn no_request_gets_a_5xx_or_an_answer_outside_the_schema() {
    // PostgreSQL, since it refuses text that SQLite takes.
    let world = World::postgres().await;
    let caravan = world.up().await;
    let scene = Scene::set(&world, &caravan).await;
    let operator = caravan.member(&scene.tenant_id, "ann", "admin").await;

    let mut command = program("schemathesis", &world, &operator);
    command.envs(scene.things.as_object().unwrap().iter().map(|(name, id)| (name.to_uppercase(), text(id))));
    command.args([
        "--config-file",
        &format!("{FOLDER}/schemathesis.toml"),
        "run",
        &format!("{}/openapi.json", caravan.url),
    ]);
    let ended = command.output().await.expect("use `cargo xtask test`");
    let [output, errors] = [&ended.stdout, &ended.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(ended.status.success(), "{output}{errors}");
}
