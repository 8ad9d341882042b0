//! Completes the OpenAPI document with what is true of every route, so that no handler has to repeat it.

use caravan_chassis::grpc::USER_HEADER;
use caravan_chassis::problem::Problem;
use serde_json::{Value, json};
use utoipa::OpenApi;

#[derive(OpenApi)]
#[openapi(
    info(title = "Caravan", description = "A self-hosted backend for AI agents whose tools are MCP servers."),
    components(schemas(Problem))
)]
struct Shared;

pub fn complete(routes: utoipa::openapi::OpenApi) -> Value {
    let mut document = json!(Shared::openapi().merge_from(routes));
    document["components"]["securitySchemes"] = json!({"key": {"type": "http", "scheme": "bearer"}});
    document["security"] = json!([{"key": []}]);
    for (path, item) in document["paths"].as_object_mut().into_iter().flatten() {
        for operation in item.as_object_mut().into_iter().flat_map(|item| item.values_mut()) {
            operation["parameters"] = parameters(path, &operation["parameters"]);
            if let Some(data) = operation.pointer_mut("/responses/200/content/text~1event-stream/schema") {
                *data = frame_of(data.take());
            }
            let otherwise = &mut operation["responses"]["default"];
            if otherwise.is_null() {
                *otherwise = json!({
                    "description": "A refusal or a failure.",
                    "content": {"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}},
                });
            }
        }
    }
    document
}

/// A handler names the JSON in its frames. Tools take a stream's schema for that of a whole frame.
fn frame_of(data: Value) -> Value {
    let data = json!({"type": "string", "contentMediaType": "application/json", "contentSchema": data});
    let fields = json!({"id": {"type": "string"}, "event": {"type": "string"}, "data": data});
    json!({"type": "object", "properties": fields, "required": ["data"]})
}

/// A field of a gRPC request that the path names is a path parameter, and not part of the query.
fn parameters(path: &str, declared: &Value) -> Value {
    let names: Vec<_> = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}')).collect();
    let in_path =
        names.iter().map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}));
    let others = declared.as_array().into_iter().flatten();
    let others = others.filter(|parameter| !names.iter().any(|name| parameter["name"] == *name)).cloned();
    let user = json!({
        "name": USER_HEADER,
        "in": "header",
        "description": "The user that a `service` key acts for.",
        "schema": {"type": "string"},
    });
    in_path.chain(others).chain([user]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn document() -> Value {
        complete(crate::routes::all(&|routes| routes).into_openapi())
    }

    #[test]
    fn the_web_app_has_the_current_document() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/web/openapi.json");
        let current = format!("{:#}\n", document());
        if std::env::var_os("UPDATE_OPENAPI").is_some() {
            std::fs::write(path, &current).unwrap();
        }
        let advice = "run `UPDATE_OPENAPI=1 cargo test -p caravan-gateway` and commit it";
        assert!(std::fs::read_to_string(path).unwrap() == current, "{path} is stale: {advice}");
    }

    #[test]
    fn every_reference_leads_to_a_schema() {
        let document = document();
        assert_eq!(document["openapi"], "3.1.0");
        let text = document.to_string();
        let targets: Vec<_> = text.split("\"$ref\":\"#").skip(1).filter_map(|rest| rest.split('"').next()).collect();
        assert!(targets.contains(&"/components/schemas/Event"));
        for target in targets {
            assert!(document.pointer(target).is_some(), "{target} is missing");
        }
    }

    #[test]
    fn only_the_parameters_in_the_path_are_required() {
        let document = document();
        let parameters = document["paths"]["/v1/conversations/{conversation_id}/messages"]["get"]["parameters"].clone();
        let summary = |item: &Value| json!([item["name"], item["in"], item["required"] == true]);
        assert_eq!(
            parameters.as_array().unwrap().iter().map(summary).collect::<Value>(),
            json!([
                ["conversation_id", "path", true],
                ["page_size", "query", false],
                ["page_token", "query", false],
                ["caravan-user", "header", false],
            ])
        );
    }
}
