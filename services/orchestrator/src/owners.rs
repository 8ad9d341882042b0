//! Connections to the other orchestrators, made when one of their runs is asked about here.

use caravan_chassis::grpc::{Channel, MAX_MESSAGE_BYTES, MeshKey};
use caravan_proto::orchestrator::peer_service_client::PeerServiceClient;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::time::{Duration, Instant};

/// Replicas come and go, each with an address of its own.
const KEEP_UNUSED: Duration = Duration::from_secs(60);

pub struct Owners {
    mesh_key: MeshKey,
    channels: Mutex<HashMap<String, (Channel, Instant)>>,
}

impl Owners {
    pub fn new(mesh_key: MeshKey) -> Self {
        Self { mesh_key, channels: Mutex::default() }
    }

    /// `None` for a run that has no owner.
    pub fn at(&self, url: &str) -> Option<PeerServiceClient<Channel>> {
        let mut channels = self.channels.lock();
        let channel = match channels.get(url) {
            Some((channel, _)) => channel.clone(),
            None => Channel::network(url).ok()?.as_mesh(&self.mesh_key),
        };
        channels.insert(url.to_owned(), (channel.clone(), Instant::now()));
        Some(PeerServiceClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES))
    }

    pub fn forget_unused(&self) {
        self.channels.lock().retain(|_, (_, used_at)| used_at.elapsed() < KEEP_UNUSED);
    }
}
