//! The conversations service: the log, runs and their inboxes, the orchestrators' leases, and what people do with
//! their conversations: search, fork, share, export and erase. It also sends webhooks, and keeps messengers' chats.

mod calendar;
mod eraser;
mod error;
mod export;
mod grpc;
mod ledger;
mod search;
mod share;
mod steps;
mod store;
mod webhooks;
mod words;

use caravan_chassis::db::{Db, Schema};
use caravan_chassis::files;
use caravan_chassis::grpc::{Access, MAX_MESSAGE_BYTES, Peers, Server};
use caravan_proto::common::Role;
use caravan_proto::conversations::chat_service_server::ChatServiceServer;
use caravan_proto::conversations::conversation_service_server::ConversationServiceServer;
use caravan_proto::conversations::data_service_server::DataServiceServer;
use caravan_proto::conversations::history_service_server::HistoryServiceServer;
use caravan_proto::conversations::log_service_server::LogServiceServer;
use caravan_proto::conversations::review_service_server::ReviewServiceServer;
use caravan_proto::conversations::share_service_server::ShareServiceServer;
use caravan_proto::conversations::snapshot_service_server::SnapshotServiceServer;
use std::sync::Arc;
use std::time::Duration;
use store::Store;

pub use store::review::{HOLD_RUNS, held_runs};
pub use webhooks::Webhooks;

pub static SCHEMA: Schema = Schema {
    service: "conversations",
    migration_table: "conversations_migrations",
    migrations: &[
        include_str!("../migrations/0001_log.sql"),
        include_str!("../migrations/0002_data.sql"),
        include_str!("../migrations/0003_outboxes.sql"),
    ],
};

/// Adds the service's routes, and starts its background work. A conversation that is idle for `retention` is erased.
pub fn register(server: &mut Server, db: Db, peers: &Peers, retention: Option<Duration>, webhooks: Webhooks) {
    let store = Arc::new(Store::with_webhooks(db.clone(), webhooks.clone()));
    webhooks::sender::start(&store, &webhooks);
    let eraser = eraser::Eraser::start(store.clone(), peers.clone(), retention);
    let shares = grpc::Shares { store: store.clone(), peers: peers.clone() };
    let history = grpc::History { store: store.clone(), peers: peers.clone() };
    let data = grpc::Data { store: store.clone(), peers: peers.clone(), eraser };
    server
        .add(Access::Mesh, ChatServiceServer::new(grpc::Chats(store.clone())))
        .add(Access::Mesh, SnapshotServiceServer::new(shares.clone()))
        .add(Access::Key(Role::User), ShareServiceServer::new(shares))
        .add(Access::Key(Role::User), HistoryServiceServer::new(history))
        .add(Access::Key(Role::User), DataServiceServer::new(data));
    let log = LogServiceServer::new(grpc::Log(store.clone())).max_decoding_message_size(MAX_MESSAGE_BYTES);
    let public = ConversationServiceServer::new(grpc::Conversations(store.clone(), Default::default()))
        .max_decoding_message_size(files::MAX_UPLOAD_BYTES);
    server.add(Access::Key(Role::Staff), ReviewServiceServer::new(grpc::Reviews(store)));
    server.sample_with(db.clone(), store::gauges::sample);
    server.add(Access::Mesh, log).add(Access::Key(Role::User), public).ready_with(db);
}
