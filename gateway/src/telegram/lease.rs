//! Holds the bot's lease, and starts a job for each piece of work that it is given.

use super::job::Job;
use super::{Door, intake};
use caravan_chassis::grpc::with_timeout;
use caravan_chassis::ids::new_id;
use caravan_proto::conversations::{ChatWork, TakeChatWorkRequest};
use futures::FutureExt;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::oneshot::{self, error::TryRecvError};
use tokio::task::{AbortHandle, JoinSet};

const RENEW_EVERY: Duration = Duration::from_millis(500);
const RENEW_TIMEOUT: Duration = Duration::from_secs(2);
/// With one more failed renewal, this is still less than the lease.
const GIVE_UP_AFTER: Duration = Duration::from_millis(2400);

/// One unbroken time as the holder. Dropping it stops all its work, which the next holder takes up.
struct Term {
    tasks: JoinSet<()>,
    jobs: HashMap<String, AbortHandle>,
    /// For each chat, what tells that its latest job has acted.
    latest: HashMap<String, oneshot::Receiver<()>>,
}

pub async fn keep(door: Arc<Door>) {
    let holder: Arc<str> = new_id("gateway").into();
    let (mut term, mut renewed, mut again) = (None::<Term>, Instant::now(), true);
    loop {
        // Only between renewals, so that a job which ends during one is not mistaken for work to be done again.
        term.iter_mut().for_each(Term::forget_finished);
        let request = TakeChatWorkRequest { door: door.name.clone(), holder: holder.to_string(), again };
        let asked = Instant::now();
        let taken = door.peers.chats().take_chat_work(with_timeout(request, RENEW_TIMEOUT)).await;
        again = true;
        match taken.map(tonic::Response::into_inner) {
            // Another may have held the lease during a stall.
            Ok(taken) if taken.is_holder && (term.is_none() || renewed.elapsed() < GIVE_UP_AFTER + RENEW_TIMEOUT) => {
                (renewed, again) = (asked, false);
                let term = term.get_or_insert_with(|| Term::begin(&door));
                taken.work.into_iter().for_each(|work| term.start(&door, &holder, work));
            }
            Err(_) if renewed.elapsed() < GIVE_UP_AFTER => {}
            _ => term = None,
        }
        let _ = tokio::time::timeout(RENEW_EVERY, door.work_added.notified()).await;
    }
}

impl Term {
    fn begin(door: &Arc<Door>) -> Self {
        let mut tasks = JoinSet::new();
        tasks.spawn(intake::open(door.clone()).boxed());
        Self { tasks, jobs: HashMap::new(), latest: HashMap::new() }
    }

    fn forget_finished(&mut self) {
        while self.tasks.try_join_next().is_some() {}
        self.jobs.retain(|_, job| !job.is_finished());
        self.latest.retain(|_, acted| acted.try_recv() == Err(TryRecvError::Empty));
    }

    /// The jobs of a chat act in turn, and then answer side by side.
    fn start(&mut self, door: &Arc<Door>, holder: &Arc<str>, work: ChatWork) {
        if self.jobs.contains_key(&work.id) {
            return;
        }
        let ((acting, acted), id) = (oneshot::channel(), work.id.clone());
        let before = self.latest.insert(work.chat_id.clone(), acted);
        let job = Job::new(door.clone(), holder.clone(), work, acting);
        let in_turn = async move {
            if let Some(before) = before {
                let _ = before.await;
            }
            job.run().await;
        };
        self.jobs.insert(id, self.tasks.spawn(in_turn.boxed()));
    }
}
