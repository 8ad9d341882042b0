//! Who is calling. One layer asks this of every gRPC call.

use super::Peers;
use super::status::{forbidden, invalid, refuse};
use crate::ids::{is_name, sha256};
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use caravan_proto::billing::IdentifyRequest;
use caravan_proto::common::{Caller, Role};
use constant_time_eq::constant_time_eq;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tonic::{Code, Status};

/// Names the user that a `service` key acts for.
pub const USER_HEADER: &str = "caravan-user";

/// How long a revoked key may go on working.
const KEY_MAX_AGE: Duration = Duration::from_secs(3);
const KEYS_KEPT: usize = 10_000;

/// The roles' shared credential.
#[derive(Clone)]
pub struct MeshKey(HeaderValue);

impl MeshKey {
    pub fn new(key: &str) -> Option<Self> {
        let mut header = HeaderValue::from_str(&format!("Bearer {key}")).ok()?;
        header.set_sensitive(true);
        Some(Self(header))
    }

    pub(super) fn header(&self) -> HeaderValue {
        self.0.clone()
    }
}

/// Who may call a service.
#[derive(Clone, Copy)]
pub enum Access {
    /// Only other roles.
    Mesh,
    /// An API key of at least this role. The handler finds a [`Caller`] in the request.
    Key(Role),
    /// Other roles, or an API key of at least this role.
    MeshOrKey(Role),
}

#[derive(Clone)]
pub struct Authenticator(Arc<Inner>);

struct Inner {
    peers: Peers,
    known: Mutex<HashMap<[u8; 32], (Instant, Caller)>>,
}

impl Authenticator {
    pub fn new(peers: &Peers) -> Self {
        Self(Arc::new(Inner { peers: peers.clone(), known: Mutex::default() }))
    }

    /// Checks a request's credential. The mesh key gives no caller.
    pub async fn admit(&self, access: Access, headers: &HeaderMap) -> Result<Option<Caller>, Status> {
        let credential =
            headers.get(AUTHORIZATION).ok_or_else(|| unauthenticated("send `Authorization: Bearer KEY`"))?;
        let is_mesh = constant_time_eq(credential.as_bytes(), self.0.peers.mesh_key().0.as_bytes());
        let least = match access {
            Access::Mesh | Access::MeshOrKey(_) if is_mesh => return Ok(None),
            Access::Mesh => {
                return Err(forbidden("this takes only the mesh key, which must be the same on every role"));
            }
            Access::Key(role) | Access::MeshOrKey(role) => role,
        };
        let caller = self.identify(credential).await?;
        if caller.role() < least {
            return Err(forbidden(format!("this needs a key with the role `{}`", caravan_proto::name_of(least))));
        }
        acting_for(caller, headers).map(Some)
    }

    async fn identify(&self, credential: &HeaderValue) -> Result<Caller, Status> {
        let key = match credential.to_str().ok().and_then(|text| text.split_once(' ')) {
            Some((scheme, key)) if scheme.eq_ignore_ascii_case("bearer") => key.trim(),
            _ => return Err(unauthenticated("send `Authorization: Bearer KEY`")),
        };
        let hash = sha256(key);
        if let Some((_, caller)) = self.0.known.lock().get(&hash).filter(|(at, _)| at.elapsed() < KEY_MAX_AGE) {
            return Ok(caller.clone());
        }
        let asked_at = Instant::now();
        let answer = self.0.peers.identity().identify(IdentifyRequest { key_hash: hash.to_vec() }).await?;
        let caller = answer.into_inner().caller.ok_or_else(|| unauthenticated("the key is unknown or revoked"))?;
        let mut known = self.0.known.lock();
        if known.len() >= KEYS_KEPT {
            known.clear();
        }
        known.insert(hash, (asked_at, caller.clone()));
        Ok(caller)
    }
}

fn acting_for(mut caller: Caller, headers: &HeaderMap) -> Result<Caller, Status> {
    let Some(user) = headers.get(USER_HEADER) else { return Ok(caller) };
    if caller.role() != Role::Service {
        return Err(forbidden(format!("only a `service` key may send `{USER_HEADER}`")));
    }
    let user = str::from_utf8(user.as_bytes()).ok().filter(|user| is_name(user));
    caller.user = user.ok_or_else(|| invalid(USER_HEADER, "must be a name of 1 to 256 bytes"))?.to_owned();
    Ok(caller)
}

fn unauthenticated(message: &str) -> Status {
    refuse(Code::Unauthenticated, "UNAUTHENTICATED", message)
}

pub(super) async fn layer(
    State((keys, access)): State<(Authenticator, Access)>,
    mut request: Request,
    next: Next,
) -> Response {
    match keys.admit(access, request.headers()).await {
        Ok(Some(caller)) => drop(request.extensions_mut().insert(caller)),
        Ok(None) => {}
        Err(status) => return status.into_http(),
    }
    next.run(request).await
}

/// Splits a request to an [`Access::Key`] service into its caller and its message.
pub fn caller<T>(request: tonic::Request<T>) -> Result<(Caller, T), Status> {
    let (_, mut extensions, message) = request.into_parts();
    Ok((extensions.remove().ok_or_else(|| unauthenticated("this needs an API key"))?, message))
}
