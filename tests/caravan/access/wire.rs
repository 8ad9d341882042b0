//! Calls any route or RPC by its name, with fields given as JSON.

use crate::harness::*;
use prost::Message;
use prost::encoding::{bytes, int64, string};
use prost_types::field_descriptor_proto::Type;
use prost_types::{FileDescriptorProto, FileDescriptorSet};
use reqwest::{Method, RequestBuilder};
use serde_json::Map;
use std::sync::LazyLock;

pub type Fields = Map<String, Value>;

static FILES: LazyLock<Vec<FileDescriptorProto>> =
    LazyLock::new(|| FileDescriptorSet::decode(caravan_proto::DESCRIPTORS).unwrap().file);

#[derive(Clone, Debug)]
pub enum Door {
    Http(Method, String),
    Grpc(Rpc),
}

#[derive(Clone, Debug)]
pub struct Rpc {
    /// `Service/Method`.
    pub name: String,
    pub is_mesh: bool,
    package: String,
    input: String,
    streams: bool,
}

/// What came back. A gRPC code is given as its HTTP status.
#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub status: u16,
    /// Empty for a stream that opened.
    pub content: String,
}

pub fn rpcs() -> Vec<Rpc> {
    let of_file = |file: &'static FileDescriptorProto| {
        file.service.iter().flat_map(move |service| {
            service.method.iter().map(move |method| Rpc {
                name: format!("{}/{}", service.name(), method.name()),
                is_mesh: file.name().contains("/mesh_"),
                package: file.package().to_owned(),
                input: method.input_type().to_owned(),
                streams: method.server_streaming(),
            })
        })
    };
    FILES.iter().flat_map(of_file).collect()
}

pub struct Wire {
    url: String,
    http: reqwest::Client,
}

impl Wire {
    pub fn new(caravan: &Client) -> Self {
        let http = caravan_chassis::http_client::builder().no_proxy().tls_certs_only([]).http2_prior_knowledge();
        Self { url: caravan.url.clone(), http: http.timeout(PATIENCE).build().unwrap() }
    }

    pub async fn call(&self, door: &Door, fields: &Fields, headers: &[(&str, String)]) -> Outcome {
        let request = match door {
            Door::Http(method, path) => self.http_request(method, path, fields.clone()),
            Door::Grpc(rpc) => {
                let message = encode(&rpc.input, fields);
                let frame = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
                let request = self.http.post(format!("{}/{}.{}", self.url, rpc.package, rpc.name));
                request.header("content-type", "application/grpc").body(frame)
            }
        };
        let response = headers.iter().fold(request, |it, (name, value)| it.header(*name, value)).send().await.unwrap();
        let header = |name| response.headers().get(name).map_or("", |value| value.to_str().unwrap());
        if let Some(refusal) = tonic::Status::from_header_map(response.headers()) {
            assert_ne!(refusal.code(), tonic::Code::Unimplemented, "{door:?} is not served");
            let problem = caravan_chassis::problem::Problem::from(refusal);
            return Outcome { status: problem.status, content: problem.detail };
        }
        let streams = matches!(door, Door::Grpc(rpc) if rpc.streams) || header("content-type") == "text/event-stream";
        let status = response.status().as_u16();
        Outcome { status, content: if streams { String::new() } else { response.text().await.unwrap() } }
    }

    fn http_request(&self, method: &Method, path: &str, mut fields: Fields) -> RequestBuilder {
        let mut url = format!("{}{path}", self.url);
        for name in parameters(path) {
            url = url.replace(&format!("{{{name}}}"), fields.remove(name).unwrap().to_string().trim_matches('"'));
        }
        let request = self.http.request(method.clone(), url);
        if [Method::GET, Method::DELETE].contains(method) { request.query(&fields) } else { request.json(&fields) }
    }
}

pub fn parameters(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'))
}

/// Finds a message or an enum by its full name.
fn declared<T>(name: &str, of: fn(&FileDescriptorProto) -> &[T], name_of: fn(&T) -> &str) -> &'static T {
    let (package, name) = name[1..].rsplit_once('.').unwrap();
    FILES.iter().filter(|file| file.package() == package).flat_map(of).find(|item| name_of(item) == name).unwrap()
}

/// A field that the message lacks is left out: it may be the route's alone.
fn encode(message: &str, fields: &Fields) -> Vec<u8> {
    let mut wire = Vec::new();
    // A path's `{run_id}` may be a request's `id`.
    let sole_id = |name: &str| fields.iter().find(|(key, _)| name == "id" && key.ends_with("_id")).map(|(_, id)| id);
    for field in &declared(message, |file| &file.message_type, |message| message.name()).field {
        let (tag, Some(given)) = (field.number() as u32, fields.get(field.name()).or_else(|| sole_id(field.name())))
        else {
            continue;
        };
        for value in given.as_array().map_or(std::slice::from_ref(given), Vec::as_slice) {
            match value {
                Value::String(name) if field.r#type() == Type::Enum => {
                    let values = &declared(field.type_name(), |file| &file.enum_type, |item| item.name()).value;
                    let found =
                        values.iter().find(|value| value.name().ends_with(&format!("_{}", name.to_uppercase())));
                    int64::encode(tag, &found.unwrap().number().into(), &mut wire);
                }
                Value::String(words) => string::encode(tag, words, &mut wire),
                Value::Object(inner) => bytes::encode(tag, &encode(field.type_name(), inner), &mut wire),
                other => int64::encode(tag, &other.as_bool().map(i64::from).or(other.as_i64()).unwrap(), &mut wire),
            }
        }
    }
    wire
}
