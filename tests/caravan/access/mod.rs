//! Every route in `/openapi.json` and every RPC in the descriptors refuses those that `classes.txt` does not let in.

mod scene;
mod wire;

use crate::harness::*;
use scene::Scene;
use std::collections::BTreeSet;
use wire::{Door, Fields, Wire};

/// A `service` key with `caravan-user`, which may do what a `user` may.
const ACTING: &str = "service that acts";
const ROLES: [&str; 5] = ["user", "service", "staff", "admin", ACTING];

type Headers = Vec<(&'static str, String)>;

/// A line of `classes.txt`.
struct Class {
    route: String,
    rpc: &'static str,
    /// Empty if it is public.
    roles: Vec<&'static str>,
    reach: &'static str,
    fields: Fields,
}

impl Class {
    fn all() -> Vec<Self> {
        let lines = include_str!("classes.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        lines.map(Self::parse).collect()
    }

    fn parse(line: &'static str) -> Self {
        let [method, path, rpc, roles, reach, ref fields @ ..] = Vec::from_iter(line.splitn(6, ' '))[..] else {
            panic!("a column is missing in: {line}");
        };
        let mut fields: Fields = serde_json::from_str(fields.first().unwrap_or(&"{}")).expect(line);
        for name in wire::parameters(path) {
            fields.entry(name).or_insert(json!(format!("${name}")));
        }
        let is_tenantless = ["public", "admin"].contains(&roles);
        assert!(if is_tenantless { reach == "all" } else { ["ids", "own"].contains(&reach) }, "wrong reach in: {line}");
        let roles = match roles {
            "public" => Vec::new(),
            "any" => ROLES.into(),
            listed => listed.split(',').inspect(|role| assert!(ROLES.contains(role), "{line}")).collect(),
        };
        Self { route: format!("{method} {path}"), rpc, roles, reach, fields }
    }

    fn doors(&self) -> Vec<Door> {
        let route = self.route.split_once(' ').filter(|(method, _)| *method != "-");
        let route = route.map(|(method, path)| Door::Http(method.parse().unwrap(), path.to_owned()));
        route.into_iter().chain(wire::rpcs().into_iter().filter(|rpc| rpc.name == self.rpc).map(Door::Grpc)).collect()
    }
}

fn bearer(key: &str) -> Headers {
    vec![("authorization", format!("Bearer {key}"))]
}

/// A new key of this role.
async fn member(operator: &Client, tenant_id: &str, user: &str, role: &str) -> Headers {
    let mut headers = bearer(&operator.member(tenant_id, user, role.trim_end_matches(" that acts")).await.key);
    headers.extend((role == ACTING).then(|| ("caravan-user", user.to_owned())));
    headers
}

#[tokio::test]
async fn every_route_and_rpc_has_a_class() {
    let world = World::sqlite().await;
    let document = world.up().await.get("/openapi.json").await.ok();
    let mut served = BTreeSet::from_iter(wire::rpcs().into_iter().filter(|rpc| !rpc.is_mesh).map(|rpc| rpc.name));
    for (path, methods) in document["paths"].as_object().unwrap() {
        served.extend(methods.as_object().unwrap().keys().map(|method| format!("{} {path}", method.to_uppercase())));
    }
    let names = Class::all().into_iter().flat_map(|class| [class.route, class.rpc.to_owned()]);
    let classed = BTreeSet::from_iter(names.filter(|name| !name.starts_with('-')));
    let (unclassed, gone) = (Vec::from_iter(served.difference(&classed)), Vec::from_iter(classed.difference(&served)));
    assert!(unclassed.is_empty(), "add a line to tests/caravan/access/classes.txt for each of {unclassed:#?}");
    assert!(gone.is_empty(), "classes.txt names what is not served: {gone:#?}");
}

#[tokio::test]
async fn each_refuses_a_missing_credential_and_the_wrong_role() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    let (wire, scene) = (Wire::new(&caravan), Scene::set(&world, &caravan).await);
    let before = scene.state(&caravan).await;
    let mut members = Vec::new();
    for role in ROLES {
        members.push((role, member(&caravan, &scene.tenant_id, "ann", role).await));
    }
    let nobodies = [Vec::new(), bearer("caravan_unknown"), bearer(&world.env["CARAVAN_MESH_KEY"])];

    for class in Class::all().iter().filter(|class| !class.roles.is_empty()) {
        let fields = scene.fill(&class.fields, str::to_owned);
        let wrong = members.iter().filter(|(role, _)| !class.roles.contains(role)).map(|(_, headers)| (headers, 403));
        let mut refused = Vec::from_iter(nobodies.iter().map(|headers| (headers, 401)).chain(wrong));
        let forged = vec![("cookie", format!("caravan_session={}", scene.ann.key))];
        for door in class.doors().iter().rev() {
            refused.extend(matches!(door, Door::Http(method, _) if !method.is_safe()).then_some((&forged, 403)));
            for (headers, status) in &refused {
                let outcome = wire.call(door, &fields, headers).await;
                assert_eq!(outcome.status, *status, "{door:?} with {headers:?}: {outcome:?}");
            }
        }
    }
    for rpc in wire::rpcs().into_iter().filter(|rpc| rpc.is_mesh).map(Door::Grpc) {
        assert_eq!(wire.call(&rpc, &Fields::new(), &[]).await.status, 401, "{rpc:?}");
        for headers in members.iter().map(|(_, headers)| headers).chain([&bearer(ADMIN_KEY)]) {
            assert_eq!(wire.call(&rpc, &Fields::new(), headers).await.status, 403, "{rpc:?}");
        }
    }
    let metrics = Door::Http(reqwest::Method::GET, "/metrics".to_owned());
    for (headers, status) in [(&nobodies[0], 401), (&members[2].1, 403), (&members[3].1, 200)] {
        assert_eq!(wire.call(&metrics, &Fields::new(), headers).await.status, status);
    }
    assert_eq!(scene.state(&caravan).await, before);
}

#[tokio::test]
async fn another_users_ids_are_unknown_ids_and_nothing_is_written() {
    let world = World::postgres().await;
    let caravan = world.up().await;
    let wire = Wire::new(&caravan);
    let mut scene = Scene::set(&world, &caravan).await;
    for class in Class::all().iter().filter(|class| class.reach != "all") {
        for door in class.doors() {
            let (before, calls) = (scene.state(&caravan).await, world.mcp.count());
            let fields = scene.fill(&class.fields, str::to_owned);
            let unknown = scene.fill(&class.fields, |id| format!("{}x", &id[..id.len() - 1]));
            for (headers, in_tenant) in outsiders(&caravan, class, &scene).await {
                let outcome = wire.call(&door, &fields, &headers).await;
                let story = format!("{door:?} with {headers:?}, in her tenant: {in_tenant}: {outcome:?}");
                assert!(!scene.is_shown_in(&outcome.content, in_tenant), "{story}");
                if class.reach == "ids" {
                    assert_eq!(outcome.status, 404, "{story}");
                    assert_eq!(outcome, wire.call(&door, &unknown, &headers).await, "{story}");
                } else {
                    assert!(
                        outcome.status < 300 || [403, 404].contains(&outcome.status) && !fields.is_empty(),
                        "{story}"
                    );
                }
            }
            assert_eq!((scene.state(&caravan).await, world.mcp.count()), (before, calls), "{door:?}");

            // Without this, a misspelt id would pass for isolation.
            if class.reach == "ids" {
                let insider = member(&caravan, &scene.tenant_id, "ann", class.roles[0]).await;
                let outcome = wire.call(&door, &fields, &insider).await;
                assert!(outcome.status < 400 || outcome.status == 409, "{door:?} for Ann: {outcome:?}");
                if !class.route.starts_with("GET") {
                    scene.until_quiet().await;
                    scene = Scene::set(&world, &caravan).await;
                }
            }
        }
    }
}

/// Ann's namesakes in another tenant, and her neighbour. Each comes with whether they are in her tenant.
async fn outsiders(operator: &Client, class: &Class, scene: &Scene) -> Vec<(Headers, bool)> {
    let (mut found, elsewhere) = (Vec::new(), operator.tenant(None).await);
    let names_tenant = class.fields.contains_key("tenant_id");
    for role in &class.roles {
        // The operator may name any tenant.
        if !(*role == "admin" && names_tenant) {
            found.push((member(operator, &elsewhere, "ann", role).await, false));
        }
        if ["user", ACTING].contains(role) && !names_tenant {
            found.push((member(operator, &scene.tenant_id, "bob", role).await, true));
        }
    }
    found
}
