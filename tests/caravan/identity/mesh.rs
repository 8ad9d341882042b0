//! How the roles trust each other: the mesh key, TLS and client certificates.

use super::holding;
use crate::harness::*;
use futures::future::join_all;
use std::cell::Cell;
use std::process::Command;

const NEW_KEY: &str = "the-next-mesh-key-0123456789abcdef";

#[tokio::test]
async fn the_mesh_key_is_replaced_one_replica_at_a_time_while_runs_go_on() {
    let world = World::postgres().await;
    let old_key = &world.env["CARAVAN_MESH_KEY"];
    let mut mesh = world.mesh(2).await;
    // As a load balancer would, the users leave a gateway before it stops.
    let gateways = Vec::from_iter(mesh.gateways().cloned());
    let (entry, is_done, retries) = (tokio::sync::RwLock::new(0), Cell::new(false), Cell::new(0));
    world.model.set_script(|request| match request.results().is_empty() {
        true => call("mcp__shop__look", json!({})),
        false => Reply::say("Fine."),
    });

    let user = async || {
        while !is_done.get() {
            let entry = entry.read().await;
            let request = gateways[*entry].header("idempotency-key", &caravan_chassis::ids::new_id("try"));
            // A restart may cost a retry on a busy machine, whatever the keys are. A wrong key would be a 403.
            let stream = loop {
                match Stream::try_open(request.run_request("Go")).await.unwrap() {
                    Ok(stream) => break stream,
                    Err(refusal) => assert_eq!(refusal.problem(), (503, "unavailable")),
                }
                retries.set(retries.get() + 1);
            };
            assert_eq!(stream.complete().await.results(), ["ok"]);
        }
    };
    let operator = async {
        for keys in [format!("{old_key},{NEW_KEY}"), format!("{NEW_KEY}, {old_key}"), NEW_KEY.to_owned()] {
            for replica in [0, 1] {
                *entry.write().await = 1 - replica;
                join_all(mesh.nodes.iter_mut().skip(replica).step_by(2).map(async |(_, node)| {
                    node.set("CARAVAN_MESH_KEY", &keys);
                    node.terminate().await;
                    node.restart().await;
                }))
                .await;
            }
        }
        is_done.set(true);
    };
    tokio::join!(operator, join_all([user(), user(), user()]));

    let runs = mesh.balanced_ledger().await.len() / 2;
    assert!(runs >= 6 && runs == world.mcp.count());
    eprintln!("{runs} runs, {} retried requests", retries.get());
    for (role, node) in &mesh.nodes {
        let statuses = [holding(node, old_key).get("/metrics").await, holding(node, NEW_KEY).get("/metrics").await];
        assert_eq!(statuses.map(|answer| answer.status), [401, 200], "{role}");
    }
    assert!(!world.log().contains(NEW_KEY) && !world.log().contains("only the mesh key"));
}

/// Makes an authority and a certificate in `folder`, by the lines in the manual.
fn issue(world: &World, folder: &str) -> [String; 3] {
    let folder = world.folder().join(folder);
    std::fs::create_dir(&folder).unwrap();
    let recipe = include_str!("../../../docs/security.md").split("```sh").find(|block| block.contains("openssl req"));
    let recipe = recipe.unwrap().split("```").next().unwrap();
    let made = Command::new("sh").args(["-ec", recipe]).current_dir(&folder).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    ["ca.pem", "caravan.pem", "caravan.key"].map(|name| folder.join(name).display().to_string())
}

fn https_client(ca: &str, own: Option<[&str; 2]>) -> reqwest::Client {
    let read = |path| std::fs::read(path).unwrap();
    let client = caravan_chassis::http_client::builder().no_proxy();
    let client = client.tls_certs_only([reqwest::Certificate::from_pem(&read(ca)).unwrap()]);
    let identity = own.map(|files| reqwest::Identity::from_pem(&files.map(read).concat()).unwrap());
    identity.into_iter().fold(client, reqwest::ClientBuilder::identity).build().unwrap()
}

#[tokio::test]
async fn roles_and_clients_speak_mutual_tls_and_a_stranger_gets_only_the_probes() {
    let mut world = World::postgres().await;
    assert_eq!(world.caravan(&["migrate"]).await.0, 0);
    let ([ca, cert, key], [other_ca, other_cert, other_key]) = (issue(&world, "ours"), issue(&world, "other"));
    for (variable, file) in [("CERT", &cert), ("KEY", &key), ("CA", &ca), ("CLIENT_CA", &ca)] {
        world.set(&format!("CARAVAN_TLS_{variable}"), file);
    }
    let ports = ROLES.map(|_| Port::reserve());
    let urls = ports.each_ref().map(|port| format!("https://{}", port.address));
    for (role, url) in ROLES.iter().zip(&urls) {
        world.set(&format!("CARAVAN_{}_URL", role.to_uppercase()), url);
    }
    let serve = |world: &World, role, port: &Port| {
        Process::spawn(&mut world.command(&[
            "serve",
            role,
            "--project",
            "project",
            "--listen",
            &port.address.to_string(),
        ]))
    };
    let _roles = Vec::from_iter(ROLES.into_iter().zip(&ports).map(|(role, port)| serve(&world, role, port)));
    let status = async |client: &reqwest::Client, url: &str, path: &str| {
        client.get(format!("{url}{path}")).bearer_auth(ADMIN_KEY).send().await.ok().map(|it| it.status().as_u16())
    };
    let (member, stranger) = (https_client(&ca, Some([&cert, &key])), https_client(&ca, None));
    let gateway = &urls[4];
    until("readiness", async || status(&stranger, gateway, "/readyz").await == Some(200)).await;

    world.set("CARAVAN_API_KEY", ADMIN_KEY);
    world.play([call("mcp__shop__look", json!({})), Reply::say("Safe.")]);
    let (_, answer, errors) = world.caravan(&["run", "Go", "--url", gateway]).await;
    assert_eq!((answer.trim(), world.mcp.count()), ("Safe.", 1), "{errors}");
    let impostor = https_client(&ca, Some([&other_cert, &other_key]));
    for url in &urls {
        assert_eq!(status(&member, url, "/metrics").await, Some(200));
        assert_eq!(status(&stranger, url, "/metrics").await, Some(401));
        assert_eq!(status(&impostor, url, "/healthz").await, None);
        assert_eq!(status(&member, &url.replace("https", "http"), "/healthz").await, None);
    }

    // A role that trusts another authority, or expects another name, calls nobody and says why.
    for (ca, name, cause) in [(&other_ca, "", "invalid peer certificate"), (&ca, "other.test", "not valid for name")] {
        world.set("CARAVAN_TLS_CA", ca);
        world.set("CARAVAN_TLS_SERVER_NAME", name);
        let port = Port::reserve();
        let _doubter = serve(&world, "gateway", &port);
        until("the cause in the log", async || world.log().contains(cause)).await;
        assert_eq!(status(&member, &format!("https://{}", port.address), "/v1/me").await, Some(503));
    }
}

#[tokio::test]
async fn half_a_tls_setting_stops_the_start_and_names_its_variable() {
    let mut world = World::sqlite().await;
    let ([ca, cert, key], [_, _, other_key]) = (issue(&world, "ours"), issue(&world, "other"));
    for (files, blamed) in [
        ([&cert, "", ""], "CERT"),
        (["", "", &ca], "CLIENT_CA"),
        ([&cert, &other_key, ""], "KEY"),
        ([&key, &key, ""], "CERT"),
        ([&cert, &key, "missing.pem"], "CLIENT_CA"),
    ] {
        for (variable, file) in ["CERT", "KEY", "CLIENT_CA"].into_iter().zip(files) {
            world.set(&format!("CARAVAN_TLS_{variable}"), file);
        }
        let (status, _, errors) = world.caravan(&["up", "--listen", "127.0.0.1:0"]).await;
        assert!(status == 1 && errors.contains(&format!("CARAVAN_TLS_{blamed} cannot be used")), "{errors}");
    }
}
