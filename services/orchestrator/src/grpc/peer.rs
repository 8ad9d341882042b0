//! What other orchestrators ask of a run's owner.

use crate::Replica;
use crate::fleet::Signal;
use crate::stream::follow_live;
use caravan_chassis::grpc::Reply;
use caravan_chassis::grpc::status::not_found;
use caravan_proto::orchestrator::peer_service_server::PeerService;
use caravan_proto::orchestrator::{FollowRequest, FollowResponse, NudgeRequest, NudgeResponse};
use futures::StreamExt;
use futures::stream::BoxStream;
use std::sync::Arc;
use tonic::{Request, Response, Status};

pub struct Peer(pub Arc<Replica>);

#[tonic::async_trait]
impl PeerService for Peer {
    type FollowStream = BoxStream<'static, Result<FollowResponse, Status>>;

    async fn follow(&self, request: Request<FollowRequest>) -> Reply<Self::FollowStream> {
        let FollowRequest { run_id, after } = request.get_ref();
        let live = self.0.fleet.live(run_id).ok_or_else(|| not_found("run here"))?;
        let events = follow_live(self.0.clone(), live, super::cursor(after)?.unwrap_or_default());
        Ok(Response::new(events.map(|event| Ok(FollowResponse { event: Some(event) })).boxed()))
    }

    async fn nudge(&self, request: Request<NudgeRequest>) -> Reply<NudgeResponse> {
        self.0.fleet.signal(&request.get_ref().run_id, Signal::Mail(i64::MAX));
        Ok(Response::new(NudgeResponse {}))
    }
}
