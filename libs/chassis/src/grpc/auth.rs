//! Who is calling. One layer asks this of every gRPC call.

use super::Peers;
use super::open_streams::{OpenStreams, Term};
use super::status::{forbidden, invalid, unauthenticated};
use crate::ids::{is_name, sha256};
use crate::now_ms;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use caravan_proto::billing::IdentifyRequest;
use caravan_proto::common::{Caller, Role};
use caravan_proto::unix_ms;
use http::HeaderMap;
use http::header::AUTHORIZATION;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tonic::Status;

/// Names the user that a `service` key acts for.
pub const USER_HEADER: &str = "caravan-user";

/// How long a revoked key may go on working.
const KEY_MAX_AGE: Duration = Duration::from_secs(3);
const KEYS_KEPT: usize = 10_000;
const MAX_JWT_BYTES: usize = 16 << 10;

/// Who may call a service.
#[derive(Clone, Copy)]
pub enum Access {
    /// Only other roles.
    Mesh,
    /// A key, a session or a JWT of at least this role. The handler finds a [`Caller`] in the request.
    Key(Role),
    /// Other roles, or whoever [`Access::Key`] lets in.
    MeshOrKey(Role),
}

#[derive(Clone)]
pub struct Authenticator(Arc<Inner>);

struct Inner {
    peers: Peers,
    known: Mutex<HashMap<Asked, (Instant, Identity)>>,
    streams: OpenStreams,
}

/// A credential's hash, and the user that it was sent for.
type Asked = ([u8; 32], Option<String>);

#[derive(Clone)]
struct Identity {
    caller: Caller,
    term: Term,
}

impl Authenticator {
    pub fn new(peers: &Peers) -> Self {
        Self(Arc::new(Inner { peers: peers.clone(), known: Mutex::default(), streams: OpenStreams::new(peers) }))
    }

    /// Checks a request's credential. The mesh key gives no caller.
    pub async fn admit(&self, access: Access, headers: &HeaderMap) -> Result<Option<Caller>, Status> {
        Ok(self.check(access, headers).await?.map(|identity| identity.caller))
    }

    async fn check(&self, access: Access, headers: &HeaderMap) -> Result<Option<Identity>, Status> {
        let missing = || unauthenticated("send `Authorization: Bearer KEY`");
        let credential = headers.get(AUTHORIZATION).ok_or_else(missing)?;
        let least = match access {
            Access::Mesh | Access::MeshOrKey(_) if self.0.peers.mesh_key().accepts(credential) => return Ok(None),
            Access::Mesh => {
                return Err(forbidden("this takes only the mesh key, which must be the same on every role"));
            }
            Access::Key(role) | Access::MeshOrKey(role) => role,
        };
        let secret = match credential.to_str().ok().and_then(|text| text.split_once(' ')) {
            Some((scheme, secret)) if scheme.eq_ignore_ascii_case("bearer") => secret.trim(),
            _ => return Err(missing()),
        };
        let identity = self.identify(secret, acting_for(headers)?).await?;
        if identity.caller.role() < least {
            return Err(forbidden(format!("this needs a key with the role `{}`", caravan_proto::name_of(least))));
        }
        if headers.contains_key(USER_HEADER) && identity.caller.role() != Role::Service {
            return Err(forbidden(format!("only a `service` key may send `{USER_HEADER}`")));
        }
        Ok(Some(identity))
    }

    async fn identify(&self, secret: &str, acting_for: Option<String>) -> Result<Identity, Status> {
        let asked = (sha256(secret), acting_for);
        if let Some((at, identity)) = self.0.known.lock().get(&asked)
            && at.elapsed() < KEY_MAX_AGE
            && !matches!(identity.term, Term::Until(end) if end <= now_ms())
        {
            return Ok(identity.clone());
        }
        let is_jwt = secret.starts_with("eyJ") && secret.matches('.').count() == 2;
        if is_jwt && secret.len() > MAX_JWT_BYTES {
            return Err(unauthenticated("a token may be at most 16 KiB"));
        }
        let (jwt, asked_at) = (is_jwt.then(|| secret.to_owned()), Instant::now());
        let request = IdentifyRequest { key_hash: asked.0.to_vec(), jwt, acting_for: asked.1.clone() };
        let answer = self.0.peers.identity().identify(request).await?.into_inner();
        let identity = Identity {
            caller: answer
                .caller
                .ok_or_else(|| unauthenticated("the key or session is unknown, expired or revoked"))?,
            term: answer.expires_at.map_or(Term::WhileStored(asked.0), |end| Term::Until(unix_ms(end))),
        };
        let mut known = self.0.known.lock();
        if known.len() >= KEYS_KEPT {
            known.clear();
        }
        known.insert(asked, (asked_at, identity.clone()));
        Ok(identity)
    }
}

fn acting_for(headers: &HeaderMap) -> Result<Option<String>, Status> {
    let Some(user) = headers.get(USER_HEADER) else { return Ok(None) };
    let user = str::from_utf8(user.as_bytes()).ok().filter(|user| is_name(user));
    Ok(Some(user.ok_or_else(|| invalid(USER_HEADER, "must be a name of 1 to 256 bytes"))?.to_owned()))
}

pub(super) async fn layer(
    State((keys, access)): State<(Authenticator, Access)>,
    mut request: Request,
    next: Next,
) -> Response {
    match keys.check(access, request.headers()).await {
        Ok(Some(Identity { caller, term })) => {
            request.extensions_mut().insert(caller);
            next.run(request).await.map(|body| keys.0.streams.guard(term, body))
        }
        Ok(None) => next.run(request).await,
        Err(status) => status.into_http(),
    }
}

/// Splits a request to an [`Access::Key`] service into its caller and its message.
pub fn caller<T>(request: tonic::Request<T>) -> Result<(Caller, T), Status> {
    let (_, mut extensions, message) = request.into_parts();
    Ok((extensions.remove().ok_or_else(|| unauthenticated("this needs an API key"))?, message))
}
