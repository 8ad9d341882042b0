//! Tells the other roles whose a credential is, and who is paused.

use crate::oidc::Oidc;
use crate::users::{Users, as_caller};
use crate::{arrivals, credentials, pauses};
use caravan_chassis::grpc::Reply;
use caravan_proto::billing::identity_service_server::IdentityService;
use caravan_proto::billing::*;
use caravan_proto::common::Role;
use constant_time_eq::constant_time_eq;
use std::sync::Arc;
use tonic::{Request, Response};

pub struct Identity {
    pub users: Users,
    pub oidc: Option<Arc<Oidc>>,
    pub bootstrap_hash: Option<[u8; 32]>,
}

impl Identity {
    fn is_bootstrap(&self, hash: &[u8]) -> bool {
        self.bootstrap_hash.is_some_and(|bootstrap| constant_time_eq(&bootstrap, hash))
    }
}

#[tonic::async_trait]
impl IdentityService for Identity {
    async fn identify(&self, request: Request<IdentifyRequest>) -> Reply<IdentifyResponse> {
        let request = request.into_inner();
        let mut answer = IdentifyResponse::default();
        if self.is_bootstrap(&request.key_hash) {
            let operator = self.users.named("default", "admin", Origin::Operator).await?;
            answer.caller = Some(as_caller(operator, Role::Admin, false));
        } else if let Some((oidc, jwt)) = self.oidc.as_ref().zip(request.jwt.as_ref()) {
            let (arrival, expires_at) = oidc.bearer(jwt).await?;
            answer.caller = Some(arrivals::admit(&self.users, arrival).await?);
            answer.expires_at = Some(caravan_proto::timestamp(expires_at));
        } else {
            answer.caller = credentials::holder_of(&self.users, &request.key_hash).await?;
        }
        if let Some(name) = &request.acting_for
            && let Some(service) = answer.caller.as_mut().filter(|caller| caller.role() == Role::Service)
        {
            let user = self.users.named(&service.tenant_id, name, Origin::Service).await?;
            let self_registered = user.origin() == Origin::SignUp;
            *service = as_caller(user, Role::Service, self_registered);
        }
        Ok(Response::new(answer))
    }

    async fn recheck(&self, request: Request<RecheckRequest>) -> Reply<RecheckResponse> {
        let mut hashes = request.into_inner().key_hashes;
        hashes.retain(|hash| !self.is_bootstrap(hash));
        if !hashes.is_empty() {
            hashes = credentials::ended(&self.users.db, &hashes).await?;
        }
        Ok(Response::new(RecheckResponse { ended_key_hashes: hashes }))
    }

    async fn get_pauses(&self, _: Request<GetPausesRequest>) -> Reply<GetPausesResponse> {
        let scopes = pauses::all(&self.users.db).await?.into_iter().filter_map(|pause| pause.scope).collect();
        Ok(Response::new(GetPausesResponse { scopes }))
    }
}
