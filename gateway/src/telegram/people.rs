//! Who a Telegram account is here. The bot acts with that user's own session, so the services check every right.

use super::Door;
use super::update::Task;
use crate::extract::Mesh;
use caravan_chassis::grpc::status::unauthenticated;
use caravan_proto::billing::{EnterByDoorRequest, GetMeRequest};
use parking_lot::Mutex;
use std::collections::HashMap;
use tonic::{Code, Status};

const SESSIONS_KEPT: usize = 10_000;

#[derive(Default)]
pub struct People(Mutex<HashMap<i64, Mesh>>);

pub struct Person {
    pub mesh: Mesh,
    pub tenant_id: String,
    pub user: String,
}

impl Person {
    async fn of(mesh: Mesh) -> Result<Self, Status> {
        let me = mesh.peers.users().get_me(mesh.request(GetMeRequest {})).await?.into_inner();
        Ok(Self { mesh, tenant_id: me.tenant_id, user: me.user })
    }
}

impl Door {
    pub(super) async fn person(&self, task: &Task) -> Result<Person, Status> {
        let known = self.people.0.lock().get(&task.person).cloned();
        let Some(mesh) = known else { return self.enter(task, None).await };
        match Person::of(mesh).await {
            Err(ended) if ended.code() == Code::Unauthenticated => self.enter(task, None).await,
            answer => answer,
        }
    }

    pub(super) async fn enter(&self, task: &Task, link_token: Option<String>) -> Result<Person, Status> {
        let request = EnterByDoorRequest {
            door: "telegram".to_owned(),
            subject: task.person.to_string(),
            display_name: task.name.clone(),
            is_closed: !self.settings.is_open,
            link_token,
        };
        let session = self.peers.login().enter_by_door(request).await?.into_inner().session.unwrap_or_default();
        let mesh =
            Mesh::with_key(&self.peers, &session.secret).ok_or_else(|| unauthenticated("no session was given"))?;
        {
            let mut sessions = self.people.0.lock();
            if sessions.len() >= SESSIONS_KEPT {
                sessions.clear();
            }
            sessions.insert(task.person, mesh.clone());
        }
        Person::of(mesh).await
    }
}
