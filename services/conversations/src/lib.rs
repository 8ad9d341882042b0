//! The conversations service: the log, runs and their inboxes, and the orchestrators' leases.

mod error;
mod grpc;
mod store;

use caravan_chassis::db::{Db, Schema};
use caravan_chassis::files;
use caravan_chassis::grpc::{Access, MAX_MESSAGE_BYTES, Server};
use caravan_proto::common::Role;
use caravan_proto::conversations::conversation_service_server::ConversationServiceServer;
use caravan_proto::conversations::log_service_server::LogServiceServer;
use caravan_proto::conversations::review_service_server::ReviewServiceServer;
use std::sync::Arc;
use store::Store;

pub use store::review::{HOLD_RUNS, held_runs};

pub static SCHEMA: Schema = Schema {
    service: "conversations",
    migration_table: "conversations_migrations",
    migrations: &[include_str!("../migrations/0001_log.sql")],
};

pub fn register(server: &mut Server, db: Db) {
    let store = Arc::new(Store::new(db.clone()));
    let log = LogServiceServer::new(grpc::Log(store.clone())).max_decoding_message_size(MAX_MESSAGE_BYTES);
    let public = ConversationServiceServer::new(grpc::Conversations(store.clone()))
        .max_decoding_message_size(files::MAX_UPLOAD_BYTES);
    server.add(Access::Key(Role::Staff), ReviewServiceServer::new(grpc::Reviews(store)));
    server.sample_with(db.clone(), store::gauges::sample);
    server.add(Access::Mesh, log).add(Access::Key(Role::User), public).ready_with(db);
}
