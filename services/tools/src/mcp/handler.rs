//! What a server sends unasked, passed to the call that it concerns: progress, and an older server's questions.

use caravan_chassis::prefix;
use caravan_proto::tools::Progress;
use parking_lot::Mutex;
use rmcp::model::{
    ClientConfig, ElicitRequestParams, ElicitResult, ElicitationAction, Implementation, ProgressNotificationParam,
    ProgressToken, ProtocolVersion, RequestId,
};
use rmcp::service::{InboundStreamOrigin, NotificationContext, RequestContext};
use rmcp::{ClientHandler, ErrorData, RoleClient};
use serde_json::{Value, json};
use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Weak};
use std::time::Instant;
use tokio::sync::{Notify, mpsc, oneshot, watch};

const MAX_PROGRESS_BYTES: usize = 500;
const MAX_UNPLACED: usize = 64;

/// Holds a call's latest progress.
pub type Reporter = watch::Sender<Progress>;

pub struct Handler {
    pub lists_changed: Notify,
    is_one_users: bool,
    board: Mutex<Board>,
}

#[derive(Default)]
struct Board {
    calls: HashMap<ProgressToken, Open>,
    /// Questions whose call is not known yet, each with the request on whose stream it came.
    unplaced: VecDeque<(Option<RequestId>, Asked)>,
}

struct Open {
    id: RequestId,
    began: Instant,
    reporter: Option<Reporter>,
    progress: f64,
    questions: mpsc::UnboundedSender<Asked>,
    /// Alive while one of its questions is open.
    asking: Weak<()>,
}

/// A question in mid-call. Dropping it answers `cancel`.
pub struct Asked {
    /// The parameters of `elicitation/create`.
    pub request: Value,
    reply: oneshot::Sender<Value>,
    open: Arc<()>,
}

impl Asked {
    pub fn answer(self, answer: Value) {
        // The server may have stopped waiting.
        let _ = self.reply.send(answer);
    }
}

impl Handler {
    pub fn new(is_one_users: bool) -> Self {
        Self { lists_changed: Notify::new(), is_one_users, board: Mutex::default() }
    }

    pub fn begin(
        &self,
        token: ProgressToken,
        id: RequestId,
        reporter: Option<Reporter>,
    ) -> mpsc::UnboundedReceiver<Asked> {
        let (questions, asked) = mpsc::unbounded_channel();
        let open = Open { id, began: Instant::now(), reporter, progress: f64::MIN, questions, asking: Weak::new() };
        let mut board = self.board.lock();
        board.calls.insert(token, open);
        board.place();
        asked
    }

    pub fn end(&self, token: &ProgressToken) {
        let mut board = self.board.lock();
        board.calls.remove(token);
        if board.calls.is_empty() {
            board.unplaced.retain(|(origin, _)| origin.is_some());
        }
        board.place();
    }
}

impl Board {
    /// Over stdio a question does not say which call asks it. A call that asks cannot end, so the question waits until
    /// no more calls are left than there are questions.
    fn place(&mut self) {
        self.unplaced.retain(|(_, asked)| !asked.reply.is_closed());
        let mut index = 0;
        while let Some((origin, _)) = self.unplaced.get(index) {
            let fits = |call: &&mut Open| origin.as_ref().map_or(call.asking.strong_count() == 0, |id| call.id == *id);
            let calls: Vec<_> = self.calls.values_mut().filter(fits).collect();
            let is_settled = calls.len() <= self.unplaced.iter().filter(|(other, _)| other == origin).count();
            if let Some(call) = calls.into_iter().min_by_key(|call| call.began).filter(|_| is_settled)
                && let Some((_, asked)) = self.unplaced.remove(index)
            {
                call.asking = Arc::downgrade(&asked.open);
                let _ = call.questions.send(asked);
            } else {
                index += 1;
            }
        }
    }
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        let capabilities = serde_json::from_value(json!({"elicitation": {"form": {}, "url": {}}})).unwrap_or_default();
        let mut config = ClientConfig::new(capabilities, Implementation::new("caravan", env!("CARGO_PKG_VERSION")));
        config.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        config
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        context: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let origin = match context.extensions.get::<InboundStreamOrigin>() {
            Some(InboundStreamOrigin::OutboundRequest(id)) => Some(id.clone()),
            _ if self.is_one_users => None,
            _ => {
                return Err(ErrorData::invalid_request("this session is shared, so nobody can tell whom to ask", None));
            }
        };
        let (reply, answer) = oneshot::channel();
        {
            let mut board = self.board.lock();
            if board.unplaced.len() == MAX_UNPLACED {
                board.unplaced.pop_front();
            }
            board.unplaced.push_back((origin, Asked { request: json!(request), reply, open: Arc::default() }));
            board.place();
        }
        let answer = context.ct.run_until_cancelled(answer).await.and_then(Result::ok);
        let answer = answer.and_then(|answer| serde_json::from_value(answer).ok());
        Ok(answer.unwrap_or_else(|| ElicitResult::new(ElicitationAction::Cancel)))
    }

    async fn on_progress(&self, report: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        // Each notice has a task of its own, so they can overtake each other.
        if let Some(call) = self.board.lock().calls.get_mut(&report.progress_token)
            && let Some(reporter) = call.reporter.as_ref().filter(|_| report.progress >= call.progress)
        {
            let text = prefix(report.message.as_deref().unwrap_or_default(), MAX_PROGRESS_BYTES).to_owned();
            let total = report.total.filter(|total| *total > 0.0);
            let fraction = total.map(|total| (report.progress / total).clamp(0.0, 1.0));
            reporter.send_replace(Progress { text, fraction });
            call.progress = report.progress;
        }
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.lists_changed.notify_one();
    }

    async fn on_prompt_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.lists_changed.notify_one();
    }

    async fn on_resource_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.lists_changed.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn begin(handler: &Handler, number: i64) -> (ProgressToken, mpsc::UnboundedReceiver<Asked>) {
        let id = RequestId::Number(number);
        (ProgressToken(id.clone()), handler.begin(ProgressToken(id.clone()), id, None))
    }

    fn ask(handler: &Handler, request: &str) -> oneshot::Receiver<Value> {
        let ((reply, answer), mut board) = (oneshot::channel(), handler.board.lock());
        board.unplaced.push_back((None, Asked { request: request.into(), reply, open: Arc::default() }));
        board.place();
        answer
    }

    #[test]
    fn a_question_that_names_no_call_waits_for_the_others_to_end() {
        let handler = Handler::new(true);
        let [(quick, mut to_quick), (_, mut to_first), (_, mut to_second)] = [1, 2, 3].map(|id| begin(&handler, id));
        let _waiting = [ask(&handler, "first"), ask(&handler, "second")];
        assert!(to_quick.try_recv().is_err() && to_first.try_recv().is_err());

        handler.end(&quick);
        assert_eq!(to_first.try_recv().unwrap().request, "first");
        assert_eq!(to_second.try_recv().unwrap().request, "second");
    }
}
