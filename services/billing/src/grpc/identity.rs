//! Tells the other roles whose a key is, and who is paused.

use crate::{directory, pauses};
use caravan_chassis::db::Db;
use caravan_chassis::grpc::Reply;
use caravan_proto::billing::identity_service_server::IdentityService;
use caravan_proto::billing::{GetPausesRequest, GetPausesResponse, IdentifyRequest, IdentifyResponse};
use caravan_proto::common::{Caller, Role};
use constant_time_eq::constant_time_eq;
use tonic::{Request, Response};

pub struct Identity {
    pub db: Db,
    pub bootstrap_hash: Option<[u8; 32]>,
}

#[tonic::async_trait]
impl IdentityService for Identity {
    async fn identify(&self, request: Request<IdentifyRequest>) -> Reply<IdentifyResponse> {
        let hash = &request.get_ref().key_hash;
        let caller = if self.bootstrap_hash.is_some_and(|bootstrap| constant_time_eq(&bootstrap, hash)) {
            Some(Caller { tenant_id: "default".to_owned(), user: "admin".to_owned(), role: Role::Admin.into() })
        } else {
            directory::holder_of(&self.db, hash).await?
        };
        Ok(Response::new(IdentifyResponse { caller }))
    }

    async fn get_pauses(&self, _: Request<GetPausesRequest>) -> Reply<GetPausesResponse> {
        let scopes = pauses::all(&self.db).await?.into_iter().filter_map(|pause| pause.scope).collect();
        Ok(Response::new(GetPausesResponse { scopes }))
    }
}
