//! A run as a door's client follows it. None of these protocols keeps a request open for a person, so one stretch ends
//! where the run waits, and another goes on from there.

use super::get_run;
use super::question::Question;
use crate::extract::Mesh;
use crate::relay;
use caravan_chassis::retry::until_answered;
use caravan_proto::conversations::{Approval, Run, RunStatus};
use caravan_proto::name_of;
use caravan_proto::orchestrator::{CancelRunRequest, DoneEvent, Event, StreamRunRequest, WatchRunRequest, event::Kind};
use futures::StreamExt;
use futures::stream::BoxStream;
use tonic::{Response, Status};

pub enum Step {
    /// Neither a question nor `done`.
    Event(Event),
    End(End),
}

pub enum End {
    /// With every question that is open. There is at least one.
    Waiting(Box<Run>, Vec<(Question, Approval)>),
    Done(DoneEvent),
    /// The run can no longer be read, as after its key was revoked.
    Lost,
}

pub struct Stretch {
    pub run_id: String,
    mesh: Mesh,
    events: BoxStream<'static, Event>,
    /// The id of the last event read.
    after: String,
    /// The calls that this client has dealt with. For a moment, the run may still show them as pending.
    settled: Vec<String>,
    cancels_when_dropped: bool,
}

impl Stretch {
    pub async fn start(mesh: &Mesh, request: StreamRunRequest) -> Result<Self, Status> {
        let mut events = relay::start(mesh.clone(), request).await?.boxed();
        let (after, run_id) = match events.next().await {
            Some(Event { id, kind: Some(Kind::Run(run)) }) => (id, run.run_id),
            _ => unreachable!("a relay begins with the run"),
        };
        Ok(Self { run_id, mesh: mesh.clone(), events, after, settled: Vec::new(), cancels_when_dropped: false })
    }

    pub async fn resume(mesh: &Mesh, run_id: &str, after: &str, settled: Vec<String>) -> Result<Self, Status> {
        let (run_id, after) = (run_id.to_owned(), after.to_owned());
        let position = WatchRunRequest { run_id: run_id.clone(), after: after.clone() };
        let events = relay::watch(mesh.clone(), position).await?.boxed();
        Ok(Self { run_id, mesh: mesh.clone(), events, after, settled, cancels_when_dropped: false })
    }

    /// For a protocol whose clients say "stop" by hanging up.
    pub fn cancel_on_hang_up(&mut self) {
        self.cancels_when_dropped = true;
    }

    pub async fn next(&mut self) -> Step {
        let step = self.read().await;
        self.cancels_when_dropped &= matches!(step, Step::Event(_));
        step
    }

    /// After [`End::Waiting`], keeps reading while the client answers elsewhere.
    pub fn wait_out(&mut self, questions: impl Iterator<Item = String>) {
        self.settled.extend(questions);
    }

    async fn read(&mut self) -> Step {
        while let Some(event) = self.events.next().await {
            let before = std::mem::replace(&mut self.after, event.id.clone());
            match event.kind {
                Some(Kind::Done(done)) => return Step::End(End::Done(done)),
                Some(Kind::Approval(asked) | Kind::InputRequest(asked)) => {
                    if let Some(end) = self.end_at(&asked.call_id, &before).await {
                        return Step::End(end);
                    }
                }
                _ => return Step::Event(event),
            }
        }
        Step::End(End::Lost)
    }

    /// `None` if the question has been decided already.
    async fn end_at(&mut self, call_id: &str, before: &str) -> Option<End> {
        let (mesh, run_id, settled) = (&self.mesh, &self.run_id, &self.settled);
        let is_open = |call_id: &str| settled.iter().all(|known| known != call_id);
        if !is_open(call_id) {
            return None;
        }
        let Ok(run) = until_answered("GetRun", || async { get_run(mesh, run_id).await.map(Response::new) }).await
        else {
            return Some(End::Lost);
        };
        let open = run.pending().filter(|asked| is_open(&asked.call_id));
        let open = Vec::from_iter(open.map(|asked| (Question::new(run_id, before, asked), asked.clone())));
        open.iter().any(|(_, asked)| asked.call_id == call_id).then(|| End::Waiting(Box::new(run), open))
    }
}

impl Drop for Stretch {
    fn drop(&mut self) {
        // A process that is exiting runs no more tasks, so its runs go on.
        if self.cancels_when_dropped
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let (mesh, run_id) = (self.mesh.clone(), std::mem::take(&mut self.run_id));
            runtime.spawn(async move { cancel(&mesh, run_id).await });
        }
    }
}

pub async fn cancel(mesh: &Mesh, run_id: String) -> Result<(), Status> {
    mesh.peers.runs().cancel_run(mesh.request(CancelRunRequest { run_id })).await.map(drop)
}

/// Why a run has no whole answer.
pub struct Shortfall {
    pub code: String,
    pub message: String,
}

impl Shortfall {
    pub fn of(done: &DoneEvent) -> Option<Self> {
        let code = done.reason.clone().unwrap_or_else(|| name_of(done.status()));
        let message = match done.status() {
            RunStatus::Completed => return None,
            RunStatus::Cancelled => "The run was cancelled.".to_owned(),
            RunStatus::Stopped => format!("The run stopped: {code}."),
            _ => format!("The run failed: {}", done.message.as_ref().unwrap_or(&code)),
        };
        Some(Self { code, message })
    }

    pub fn lost(run_id: &str) -> Self {
        let message = format!("The run can no longer be followed here, and may go on: see /v1/runs/{run_id}.");
        Self { code: "run_lost".to_owned(), message }
    }
}
