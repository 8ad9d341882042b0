//! The path of one call: find its tool, check it, and send it, by way of a claim unless it is read-only.

use crate::catalog::{Catalog, Tool};
use crate::claims::{Claims, Past};
use crate::mcp::NoLine;
use crate::policy::{self, Ruling};
use crate::result;
use crate::send::{self, Ready};
use crate::store::{Key, Record, Store};
use caravan_chassis::brake::Brake;
use caravan_chassis::grpc::status::unavailable;
use caravan_chassis::{error_chain, prefix};
use caravan_project::Project;
use caravan_proto::common::{CallStatus, Caller, Role};
use caravan_proto::name_of;
use caravan_proto::tools::call_tool_response::Outcome;
use caravan_proto::tools::{ApprovalNeeded, Call, CallResult, Verdict};
use std::sync::Arc;
use tonic::Status;

const MAX_QUOTED_NAME_BYTES: usize = 200;

pub struct Bridge {
    pub project: Arc<Project>,
    pub catalog: Arc<Catalog>,
    pub store: Store,
    pub claims: Claims,
    pub brake: Brake,
}

/// What the checks make of a call.
enum Gate {
    Stop(Verdict, CallResult),
    Ask(Role),
    Go(Verdict, Ready),
}

impl Bridge {
    /// Dropping the future cancels a read-only call, and leaves a claimed one to finish.
    pub async fn call(&self, caller: &Caller, call: &Call) -> Result<Outcome, Status> {
        match self.catalog.resolve(&call.tool).await {
            Some(tool) if tool.is_read_only => self.call_read_only(caller, call, &tool).await,
            // An unknown tool goes this way too: it may have been known when its key was claimed.
            // Boxed, so that read-only calls do not carry this future's size.
            tool => Box::pin(self.call_once(caller, call, tool.as_ref())).await,
        }
    }

    pub async fn close(&self, caller: &Caller, call: &Call, if_unsent: CallResult) -> Result<CallResult, Status> {
        if self.catalog.table().tools.get(&call.tool).is_some_and(|tool| tool.is_read_only) {
            return Ok(if_unsent);
        }
        self.claims.close(caller, call, if_unsent).await
    }

    async fn call_read_only(&self, caller: &Caller, call: &Call, tool: &Arc<Tool>) -> Result<Outcome, Status> {
        let mut result = match self.check(caller, call, Some(tool)).await? {
            Gate::Ask(approver) => return Ok(ask(approver)),
            Gate::Stop(_, result) => result,
            Gate::Go(_, ready) => ready.send(caller, call, std::future::ready(true)).await,
        };
        // The model needs only the start, so a database that is away does not hold the result up.
        if let Some(whole) = result::cap(&mut result, call)
            && let Err(error) = self.store.save_whole(caller, call, &whole).await
        {
            tracing::warn!(error = error_chain(&error), "could not keep the whole of a result that was cut");
        }
        Ok(Outcome::Result(result))
    }

    /// The key's past comes before any check, since today's rules cannot undo what was sent. Every ending is then a
    /// write that only one request can win, and a loser goes round again to learn the winner's.
    async fn call_once(&self, caller: &Caller, call: &Call, tool: Option<&Arc<Tool>>) -> Result<Outcome, Status> {
        let key = Key::of(caller, call);
        let record = |verdict| Record { caller, call, verdict };
        loop {
            let ending = match self.claims.past(&key).await? {
                Past::Ended(result) => Some(result),
                Past::Unclaimed => match self.check(caller, call, tool).await? {
                    Gate::Ask(approver) => return Ok(ask(approver)),
                    Gate::Stop(verdict, mut result) => {
                        result::cap(&mut result, call);
                        self.store.close(&record(verdict), &result).await?.then_some(result)
                    }
                    Gate::Go(verdict, ready) => self.claims.send(record(verdict), None, ready).await?,
                },
                Past::Orphaned(orphan) => {
                    if orphan.may_resend
                        && tool.is_some_and(|tool| tool.is_idempotent)
                        && let Gate::Go(verdict, ready) = self.check(caller, call, tool).await?
                    {
                        self.claims.send(record(verdict), Some(orphan), ready).await?
                    } else {
                        self.claims.abandon(&key, &orphan).await?
                    }
                }
            };
            if let Some(result) = ending {
                return Ok(Outcome::Result(result));
            }
        }
    }

    /// Every request is checked in full, so an approval that waited a day still meets today's rules.
    async fn check(&self, caller: &Caller, call: &Call, tool: Option<&Arc<Tool>>) -> Result<Gate, Status> {
        let block = |status, text: String| Ok(Gate::Stop(Verdict::Blocked, result::with_text(status, text)));
        let name = prefix(&call.tool, MAX_QUOTED_NAME_BYTES);
        if let Some(refusal) = call.decision.as_ref().filter(|decision| !decision.approve) {
            return Ok(Gate::Stop(Verdict::Refused, refused(&refusal.reason)));
        }
        let Some(tool) = tool else {
            return block(CallStatus::Error, format!("There is no tool named `{name}`."));
        };
        if !self.project.agent(&call.agent).is_some_and(|agent| policy::shows(&self.project, agent, tool)) {
            return block(CallStatus::Denied, format!("This agent is not permitted to use `{name}`."));
        }
        let arguments = match tool.arguments(&call.input) {
            Ok(arguments) => arguments,
            Err(problem) => return block(CallStatus::Error, format!("The arguments were not sent. {problem}")),
        };
        let approver = match policy::ruling(&self.project, tool, Some(&arguments)) {
            Ruling::Deny => return block(CallStatus::Denied, format!("A rule denies `{name}` with these arguments.")),
            Ruling::Ask(approver) => Some(approver),
            Ruling::Allow if !tool.is_read_only && self.store.had_unknown(caller, call).await? => Some(Role::User),
            Ruling::Allow => None,
        };
        let verdict = match (approver, &call.decision) {
            (None, None) => Verdict::Allowed,
            (Some(approver), None) => return Ok(Gate::Ask(approver)),
            // Asking again would hang the run, as the first decision stands.
            (Some(approver), Some(decision)) if !policy::may_approve(decision, caller, approver) => {
                let text = format!("The approver lacks the standing of `{}` for this call.", name_of(approver));
                return block(CallStatus::Denied, text);
            }
            (_, Some(_)) => Verdict::Approved,
        };
        let line = match tool.upstream.line_for(caller).await {
            Ok(line) => line,
            Err(NoLine::Busy) => return Err(unavailable("every session of the tool's server is in use")),
            // This replica's own end is no news about the server.
            Err(NoLine::Stopping) => return Err(unavailable("this replica is stopping")),
            Err(NoLine::Down) => return Ok(Gate::Stop(verdict, send::unreachable(tool))),
        };
        // Last, because connecting can take a while.
        let is_paused = self.brake.is_paused(caller, Some(&call.tool)).await;
        if is_paused.map_err(|status| unavailable(format!("the pauses cannot be read: {}", status.message())))? {
            return block(
                CallStatus::Denied,
                format!("The operator has paused this use of `{name}`. Nothing was sent."),
            );
        }
        Ok(Gate::Go(verdict, Ready { tool: tool.clone(), arguments, line }))
    }
}

fn ask(approver: Role) -> Outcome {
    Outcome::ApprovalNeeded(ApprovalNeeded { approver: approver.into(), input: String::new() })
}

fn refused(reason: &str) -> CallResult {
    let text = match reason.trim() {
        "" => "A person refused this call, so it was not sent.".to_owned(),
        reason => format!("A person refused this call, so it was not sent. Their reason: {reason}"),
    };
    result::with_text(CallStatus::Denied, text)
}
