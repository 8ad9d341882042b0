//! The path of one call: find its tool, check it, and send it, by way of a claim unless it is read-only.

use crate::catalog::{Catalog, Tool};
use crate::claims::{Claims, Past};
use crate::hooks::{Aftermath, Launcher};
use crate::mcp::NoLine;
use crate::result;
use crate::send::{self, Ready};
use crate::store::{Key, Record, Store};
use crate::vetting::{self, Clearance, Vetting};
use caravan_chassis::brake::Brake;
use caravan_chassis::error_chain;
use caravan_chassis::grpc::status::unavailable;
use caravan_project::HookEvent;
use caravan_proto::common::{CallStatus, Caller, Role};
use caravan_proto::tools::call_tool_response::Outcome;
use caravan_proto::tools::{ApprovalNeeded, Call, CallResult, Verdict, vet_call_response};
use std::sync::Arc;
use tonic::Status;

pub struct Bridge {
    pub catalog: Arc<Catalog>,
    pub launcher: Arc<Launcher>,
    pub store: Store,
    pub claims: Claims,
    pub brake: Brake,
}

/// What the checks make of a call.
enum Gate {
    Stop(Verdict, CallResult),
    Ask(ApprovalNeeded),
    /// With the call as a hook rewrote it, if one did.
    Go(Verdict, Ready, Option<Box<Call>>),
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

    /// For `Agent` and `Skill`, which the orchestrator runs itself.
    pub async fn vet(&self, caller: &Caller, call: &Call) -> Result<vet_call_response::Outcome, CallResult> {
        use vet_call_response::Outcome::{AllowedInput, ApprovalNeeded};
        vetting::refusal(call).map_or(Ok(()), Err)?;
        let project = &self.catalog.table().project;
        let vetted = Vetting { project, caller, call, tool: None }.run(&self.launcher).await?;
        Ok(match vetted.clearance(caller, call)? {
            Clearance::Granted(_) => AllowedInput(vetted.input(call).to_owned()),
            Clearance::Pending(needed) => ApprovalNeeded(needed),
        })
    }

    async fn call_read_only(&self, caller: &Caller, call: &Call, tool: &Arc<Tool>) -> Result<Outcome, Status> {
        let mut result = match self.check(caller, call, Some(tool)).await? {
            Gate::Ask(needed) => return Ok(Outcome::ApprovalNeeded(needed)),
            Gate::Stop(_, result) => result,
            Gate::Go(_, ready, _) => ready.send(caller, call, std::future::ready(true)).await,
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
        loop {
            let ending = match self.claims.past(&key).await? {
                Past::Ended(result) => Some(result),
                Past::Unclaimed => match self.check(caller, call, tool).await? {
                    Gate::Ask(needed) => return Ok(Outcome::ApprovalNeeded(needed)),
                    Gate::Stop(verdict, mut result) => {
                        result::cap(&mut result, call);
                        self.store.close(&Record { caller, call, verdict }, &result).await?.then_some(result)
                    }
                    Gate::Go(verdict, ready, rewritten) => {
                        let call = rewritten.as_deref().unwrap_or(call);
                        self.claims.send(Record { caller, call, verdict }, None, ready).await?
                    }
                },
                Past::Orphaned(orphan) => {
                    if orphan.may_resend
                        && tool.is_some_and(|tool| tool.is_idempotent)
                        && let Gate::Go(verdict, ready, _) = self.check(caller, call, tool).await?
                    {
                        self.claims.send(Record { caller, call, verdict }, Some(orphan), ready).await?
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
        let name = vetting::quoted_name(call);
        if let Some(refusal) = vetting::refusal(call) {
            return Ok(Gate::Stop(Verdict::Refused, refusal));
        }
        let Some(tool) = tool else {
            return block(CallStatus::Error, format!("There is no tool named `{name}`."));
        };
        let project = self.catalog.table().project.clone();
        let mut vetted = match (Vetting { project: &project, caller, call, tool: Some(tool) }).run(&self.launcher).await
        {
            Ok(vetted) => vetted,
            Err(result) => return Ok(Gate::Stop(Verdict::Blocked, result)),
        };
        if vetted.approver.is_none() && !tool.is_read_only && self.store.had_unknown(caller, call).await? {
            vetted.approver = Some(Role::User);
        }
        let verdict = match vetted.clearance(caller, call) {
            Ok(Clearance::Granted(verdict)) => verdict,
            Ok(Clearance::Pending(needed)) => return Ok(Gate::Ask(needed)),
            Err(result) => return Ok(Gate::Stop(Verdict::Blocked, result)),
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
        let aftermath = (project.has_hooks(HookEvent::PostToolUse) || !vetted.notes.is_empty()).then(|| {
            let (launcher, input) = (self.launcher.clone(), vetted.arguments.clone());
            Box::new(Aftermath { launcher, project, input, notes: vetted.notes })
        });
        let rewritten = vetted.new_input.map(|input| Box::new(Call { input, ..call.clone() }));
        Ok(Gate::Go(verdict, Ready { tool: tool.clone(), arguments: vetted.arguments, line, aftermath }, rewritten))
    }
}
