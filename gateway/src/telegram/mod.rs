//! The Telegram door. Any gateway may receive an update, and stores it as work in the conversations service. The one that
//! holds the bot's lease does all the work, so it alone polls, and it alone can keep within Telegram's limits.

mod answer;
mod api;
mod buttons;
mod commands;
mod intake;
mod job;
mod lease;
mod pace;
mod people;
mod settings;
mod text;
mod update;

pub use settings::Telegram;

use crate::Site;
use axum::Router;
use caravan_chassis::grpc::Peers;
use std::sync::Arc;
use tokio::sync::{Notify, OnceCell, broadcast};

const DECISIONS_KEPT: usize = 256;

struct Door {
    /// The door's name in the conversations service.
    name: String,
    settings: Telegram,
    api: api::Api,
    people: people::People,
    peers: Peers,
    site: Site,
    username: OnceCell<String>,
    work_added: Notify,
    /// The id of each run for which a button has been pressed.
    decided: broadcast::Sender<String>,
}

impl Telegram {
    /// Starts the bot, and returns the route of its webhook, if it has one.
    pub fn start(self, peers: &Peers, site: &Site) -> Router {
        let door = Arc::new(Door {
            name: format!("telegram:{}", self.bot_id()),
            api: api::Api::new(&self),
            people: people::People::default(),
            settings: self,
            peers: peers.clone(),
            site: site.clone(),
            username: OnceCell::new(),
            work_added: Notify::new(),
            decided: broadcast::Sender::new(DECISIONS_KEPT),
        });
        tokio::spawn(lease::keep(door.clone()));
        intake::routes(door)
    }
}
