//! A client for each service of the mesh.

use super::{Channel, InMemory, MAX_MESSAGE_BYTES, MeshKey};
use caravan_proto::billing::{
    admin_service_client::AdminServiceClient, admin_service_server, billing_service_client::BillingServiceClient,
    identity_service_client::IdentityServiceClient, login_service_client::LoginServiceClient,
    meter_service_client::MeterServiceClient, privacy_service_client::PrivacyServiceClient,
    user_service_client::UserServiceClient,
};
use caravan_proto::conversations::{
    chat_service_client::ChatServiceClient, conversation_service_client::ConversationServiceClient,
    data_service_client::DataServiceClient, history_service_client::HistoryServiceClient,
    log_service_client::LogServiceClient, log_service_server, review_service_client::ReviewServiceClient,
    share_service_client::ShareServiceClient, snapshot_service_client::SnapshotServiceClient,
};
use caravan_proto::orchestrator::{run_service_client::RunServiceClient, run_service_server};
use caravan_proto::tools::{
    bridge_service_client::BridgeServiceClient, bridge_service_server, record_service_client::RecordServiceClient,
    tool_service_client::ToolServiceClient,
};
use std::sync::Arc;
use std::time::Duration;
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};

const HEALTH_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Peers(Arc<Channels>);

struct Channels {
    mesh_key: MeshKey,
    orchestrator: Channel,
    tools: Channel,
    conversations: Channel,
    billing: Channel,
}

macro_rules! clients {
    ($(#[$doc:meta] $name:ident: $client:ident = |$channels:ident| $channel:expr;)*) => {$(
        #[$doc]
        pub fn $name(&self) -> $client<Channel> {
            let $channels = &self.0;
            $client::new($channel).max_decoding_message_size(MAX_MESSAGE_BYTES)
        }
    )*};
}

impl Peers {
    /// `reach` gives the channel to a role, by its name.
    pub fn new<E>(mesh_key: MeshKey, mut reach: impl FnMut(&'static str) -> Result<Channel, E>) -> Result<Self, E> {
        Ok(Self(Arc::new(Channels {
            mesh_key,
            orchestrator: reach("orchestrator")?,
            tools: reach("tools")?,
            conversations: reach("conversations")?,
            billing: reach("billing")?,
        })))
    }

    pub fn in_memory(mesh_key: MeshKey, routes: &InMemory) -> Self {
        let Ok(peers) = Self::new(mesh_key, |_| Ok::<_, std::convert::Infallible>(Channel::in_memory(routes)));
        peers
    }

    pub fn mesh_key(&self) -> &MeshKey {
        &self.0.mesh_key
    }

    clients! {
        /// Calls as the mesh.
        log: LogServiceClient = |to| to.conversations.as_mesh(&to.mesh_key);
        /// Calls as the mesh.
        bridge: BridgeServiceClient = |to| to.tools.as_mesh(&to.mesh_key);
        /// Calls as the mesh.
        meter: MeterServiceClient = |to| to.billing.as_mesh(&to.mesh_key);
        /// Calls as the mesh.
        identity: IdentityServiceClient = |to| to.billing.as_mesh(&to.mesh_key);
        /// Calls as the mesh.
        login: LoginServiceClient = |to| to.billing.as_mesh(&to.mesh_key);
        /// Calls as the mesh.
        privacy: PrivacyServiceClient = |to| to.billing.as_mesh(&to.mesh_key);
        /// Calls as the mesh.
        records: RecordServiceClient = |to| to.tools.as_mesh(&to.mesh_key);
        /// Calls as the mesh.
        snapshots: SnapshotServiceClient = |to| to.conversations.as_mesh(&to.mesh_key);
        /// Calls as the mesh.
        chats: ChatServiceClient = |to| to.conversations.as_mesh(&to.mesh_key);
        /// Each request must carry its own key.
        data: DataServiceClient = |to| to.conversations.clone();
        /// Each request must carry its own key.
        history: HistoryServiceClient = |to| to.conversations.clone();
        /// Each request must carry its own key.
        shares: ShareServiceClient = |to| to.conversations.clone();
        /// Each request must carry its own key.
        users: UserServiceClient = |to| to.billing.clone();
        /// Each request must carry its own key.
        runs: RunServiceClient = |to| to.orchestrator.clone();
        /// Each request must carry its own key.
        conversations: ConversationServiceClient = |to| to.conversations.clone();
        /// Each request must carry its own key.
        reviews: ReviewServiceClient = |to| to.conversations.clone();
        /// Each request must carry its own key.
        tools: ToolServiceClient = |to| to.tools.clone();
        /// Each request must carry its own key.
        billing: BillingServiceClient = |to| to.billing.clone();
        /// Each request must carry its own key.
        admin: AdminServiceClient = |to| to.billing.clone();
    }

    /// The roles that cannot serve now.
    pub async fn unready(&self) -> Vec<&'static str> {
        let roles = [
            ("orchestrator", &self.0.orchestrator, run_service_server::SERVICE_NAME),
            ("tools", &self.0.tools, bridge_service_server::SERVICE_NAME),
            ("conversations", &self.0.conversations, log_service_server::SERVICE_NAME),
            ("billing", &self.0.billing, admin_service_server::SERVICE_NAME),
        ];
        let checks = roles.map(|(role, channel, service)| (role, channel.clone(), service));
        let checks = checks.map(|(role, channel, service)| async move {
            let mut request = tonic::Request::new(HealthCheckRequest { service: service.to_owned() });
            request.set_timeout(HEALTH_TIMEOUT);
            let answer = HealthClient::new(channel).check(request).await;
            (!answer.is_ok_and(|answer| answer.get_ref().status() == ServingStatus::Serving)).then_some(role)
        });
        futures::future::join_all(checks).await.into_iter().flatten().collect()
    }
}
