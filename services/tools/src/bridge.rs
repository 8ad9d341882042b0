//! The path of one call: find its tool, check it, and send it, by way of a claim unless it is read-only.

use crate::accounts::Accounts;
use crate::catalog::{Catalog, Table, Tool};
use crate::claims::{Claims, Past, Work};
use crate::hooks::{Aftermath, Launcher};
use crate::mcp::{Kind, NoLine, Reporter};
use crate::rounds::{self, Round};
use crate::send::{self, Ready, Sent};
use crate::store::{Key, Record, Store};
use crate::vetting::{self, Clearance, Vetting};
use crate::{builtins, result};
use caravan_chassis::brake::Brake;
use caravan_chassis::error_chain;
use caravan_chassis::grpc::status::unavailable;
use caravan_project::HookEvent;
use caravan_proto::common::{CallStatus, Caller, Role};
use caravan_proto::tools::call_tool_response::Outcome;
use caravan_proto::tools::{Call, CallResult, Verdict, vet_call_response};
use std::sync::Arc;
use tonic::Status;

pub struct Bridge {
    pub catalog: Arc<Catalog>,
    pub accounts: Arc<Accounts>,
    pub launcher: Arc<Launcher>,
    pub store: Store,
    pub claims: Claims,
    pub brake: Brake,
}

/// One request for a call.
struct Order<'a> {
    caller: &'a Caller,
    call: &'a Call,
    /// `None` for a name that no tool has.
    tool: Option<Arc<Tool>>,
    round: Round,
    reporter: Reporter,
}

/// What the checks make of a call.
enum Gate {
    Stop(Verdict, CallResult),
    Ask(Outcome),
    /// With the call as a hook rewrote it, if one did.
    Go(Verdict, Box<Ready>, Option<Box<Call>>),
}

impl Bridge {
    /// Dropping the future cancels a read-only call, and leaves a claimed one to finish.
    pub async fn call(&self, caller: &Caller, call: &Call, reporter: Reporter) -> Result<Outcome, Status> {
        // The rare paths are boxed, so that read-only calls do not carry their size.
        if builtins::is_builtin(&call.tool) {
            return Ok(self.cut(caller, call, Box::pin(self.call_builtin(caller, call)).await?).await);
        }
        let round = match Round::of(call) {
            Ok(round) => round,
            Err(outcome) => return Ok(*outcome),
        };
        let tool = self.find(caller, self.catalog.table_for(&call.tool).await, &call.tool).await?;
        let order = Order { caller, call, tool, round, reporter };
        if order.tool.as_ref().is_some_and(|tool| tool.is_read_only) && order.round.live_answer.is_none() {
            self.call_read_only(&order).await
        } else {
            // An unknown tool goes this way too: it may have been known when its key was claimed.
            Box::pin(self.call_once(&order)).await
        }
    }

    pub async fn close(&self, caller: &Caller, call: &Call, if_unsent: CallResult) -> Result<CallResult, Status> {
        if builtins::is_builtin(&call.tool) {
            return Ok(if_unsent);
        }
        if self.find(caller, self.catalog.table(), &call.tool).await?.is_some_and(|tool| tool.is_read_only) {
            self.claims.withdraw(caller, call);
            return Ok(if_unsent);
        }
        self.claims.close(caller, call, if_unsent).await
    }

    /// The tools as `caller` has them, once the servers have had a brief chance to connect.
    pub async fn warm_table(&self, caller: &Caller) -> Result<Arc<Table>, Status> {
        Ok(self.accounts.table(caller, self.catalog.warm_table().await).await?)
    }

    async fn find(&self, caller: &Caller, shared: Arc<Table>, name: &str) -> Result<Option<Arc<Tool>>, Status> {
        Ok(match shared.tools.get(name) {
            // A call of `connect_account` ends after the account's own list has replaced it.
            Some(tool) if tool.kind == Kind::Connect || !tool.upstream.uses_accounts() => Some(tool.clone()),
            _ => self.accounts.table(caller, shared).await?.tools.get(name).cloned(),
        })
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

    async fn call_read_only(&self, order: &Order<'_>) -> Result<Outcome, Status> {
        let Order { caller, call, .. } = *order;
        let result = match self.check(order).await? {
            Gate::Ask(outcome) => return Ok(outcome),
            Gate::Stop(_, result) => result,
            Gate::Go(_, ready, _) if ready.tool.kind == Kind::Connect => {
                Box::pin(self.tools_gained(caller, call, &ready.tool.upstream.name)).await?
            }
            Gate::Go(verdict, ready, _) => match ready.send(caller, call, std::future::ready(true)).await {
                Sent::Ended(result) => result,
                Sent::Asks(question) => return Ok(Outcome::Question(question)),
                Sent::Held(held) => {
                    return match self.claims.send(Record { caller, call, verdict }, None, Work::Hold(held)).await? {
                        Some(outcome) => Ok(outcome),
                        None => Box::pin(self.call_once(order)).await,
                    };
                }
            },
        };
        Ok(self.cut(caller, call, result).await)
    }

    async fn cut(&self, caller: &Caller, call: &Call, mut result: CallResult) -> Outcome {
        // The model needs only the start, so a database that is away does not hold the result up.
        if let Some(whole) = result::cap(&mut result, call)
            && let Err(error) = self.store.save_whole(caller, call, &whole).await
        {
            tracing::warn!(error = error_chain(&error), "could not keep the whole of a result that was cut");
        }
        Outcome::Result(result)
    }

    /// The key's past comes before any check, since today's rules cannot undo what was sent. Every ending is then a
    /// write that only one request can win, and a loser goes round again to learn the winner's.
    async fn call_once(&self, order: &Order<'_>) -> Result<Outcome, Status> {
        let Order { caller, call, .. } = *order;
        let key = Key::of(caller, call);
        loop {
            let ending = match self.claims.past(&key, rounds::number(call), order.round.live_answer.as_ref()).await? {
                Past::Ended(outcome) => Some(outcome),
                Past::Unclaimed { is_new } => match self.check_and_count(order, is_new).await? {
                    Gate::Ask(outcome) => Some(outcome),
                    Gate::Stop(verdict, mut result) => {
                        result::cap(&mut result, call);
                        let is_first = self.store.close(&Record { caller, call, verdict }, &result).await?;
                        is_first.then_some(Outcome::Result(result))
                    }
                    Gate::Go(verdict, ready, rewritten) => {
                        let call = rewritten.as_deref().unwrap_or(call);
                        self.claims.send(Record { caller, call, verdict }, None, Work::Send(ready)).await?
                    }
                },
                Past::Orphaned(orphan) => {
                    if orphan.may_resend
                        && order.tool.as_ref().is_some_and(|tool| tool.may_repeat())
                        && let Gate::Go(verdict, ready, _) = self.check(order).await?
                    {
                        self.claims.send(Record { caller, call, verdict }, Some(orphan), Work::Send(ready)).await?
                    } else {
                        self.claims.abandon(&key, &orphan).await?.map(Outcome::Result)
                    }
                }
            };
            if let Some(outcome) = ending {
                return Ok(outcome);
            }
        }
    }

    /// A call counts against its user's limit when it is first sent, whatever rounds follow.
    async fn check_and_count(&self, order: &Order<'_>, is_new: bool) -> Result<Gate, Status> {
        let gate = self.check(order).await?;
        let limit = self.catalog.table().project.settings.tools.mutations_per_minute.get();
        if is_new && matches!(gate, Gate::Go(..)) && !self.store.count_mutation(order.caller, limit).await? {
            let text = format!(
                "This user may make {limit} changes a minute, and has made them. Nothing was sent. Tell the user, and \
                 do not try again now."
            );
            return Ok(Gate::Stop(Verdict::Blocked, result::with_text(CallStatus::Denied, text)));
        }
        Ok(gate)
    }

    /// Every request is checked in full, so an approval that waited a day still meets today's rules.
    async fn check(&self, order: &Order<'_>) -> Result<Gate, Status> {
        let Order { caller, call, .. } = *order;
        let block = |status, text: String| Ok(Gate::Stop(Verdict::Blocked, result::with_text(status, text)));
        let name = vetting::quoted_name(call);
        if let Some(refusal) = vetting::refusal(call).or_else(|| rounds::refusal(call)) {
            return Ok(Gate::Stop(Verdict::Refused, refusal));
        }
        let Some(tool) = &order.tool else {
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
            Ok(Clearance::Pending(needed)) => return Ok(Gate::Ask(Outcome::ApprovalNeeded(needed))),
            Err(result) => return Ok(Gate::Stop(Verdict::Blocked, result)),
        };
        let pass = match tool.upstream.throttle.admit(tool.upstream.call_timeout).await {
            Ok(pass) => Some(pass),
            Err(refusal) => return Ok(Gate::Stop(verdict, send::turned_away(tool, &refusal))),
        };
        let line = match self.accounts.line(&tool.upstream, caller).await {
            Ok(line) => line,
            Err(NoLine::Undecided(status)) => return Err(status),
            Err(NoLine::Challenged(challenge)) => {
                return Ok(match Box::pin(self.accounts.ask(&tool.upstream, caller, &challenge, &order.round)).await {
                    Ok(question) => Gate::Ask(Outcome::Question(question)),
                    Err(result) => Gate::Stop(verdict, result),
                });
            }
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
        let (tool, round, reporter) = (tool.clone(), order.round.clone(), order.reporter.clone());
        let accounts = self.accounts.clone();
        let ready = Ready { tool, accounts, arguments: vetted.arguments, round, line, pass, reporter, aftermath };
        Ok(Gate::Go(verdict, Box::new(ready), rewritten))
    }
}
