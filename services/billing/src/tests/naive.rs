//! Books that keep no running figure: every answer is a sum over plain lists.

use super::*;
use crate::calendar::date_of;
use std::collections::BTreeMap;

#[derive(Clone, Default)]
pub struct Line {
    /// As for [`Tenant::spender`], always with three parts. For a correction, only the user.
    pub who: String,
    pub day: String,
    pub agent: String,
    pub model: String,
    pub tool: String,
    pub amount: i64,
    pub saved: i64,
    pub output_tokens: i64,
}

impl Line {
    pub fn user(&self) -> &str {
        self.who.split('/').next().unwrap()
    }

    pub fn is_usage(&self) -> bool {
        self.who.contains('/')
    }
}

struct Open {
    who: String,
    id: AttemptId,
    request: HoldRequest,
    grant: Grant,
    amount: i64,
    markup_eighths: i64,
}

#[derive(Default)]
pub struct Naive {
    pub now_ms: i64,
    pub markup_eighths: i64,
    /// Credit, daily and monthly, by user.
    pub limits: BTreeMap<String, [Option<i64>; 3]>,
    pub defaults: [Option<i64>; 3],
    pub lines: Vec<Line>,
    open: Vec<Open>,
    ended: Vec<(String, AttemptId)>,
    fences: Vec<(String, i64)>,
}

/// Whether `who` spends from `owner`, which is empty for the tenant, or a user, or `user/run`.
fn is_under(who: &str, owner: &str) -> bool {
    owner.is_empty() || format!("{who}/").starts_with(&format!("{owner}/"))
}

fn rates(prompt_tokens: i64, markup_eighths: i64) -> [i64; 5] {
    RATES[usize::from(prompt_tokens > LONG_PROMPT)].map(|rate| rate * (8 + markup_eighths) / 8)
}

impl Naive {
    fn today(&self) -> String {
        date_of(self.now_ms).to_string()
    }

    /// For all time, today and this month.
    pub fn spent(&self, owner: &str) -> [i64; 3] {
        let today = self.today();
        ["", &today, &today[..7]].map(|period| {
            let counts = |line: &&Line| line.day.starts_with(period) && (period.is_empty() || line.is_usage());
            self.lines.iter().filter(|line| is_under(&line.who, owner)).filter(counts).map(|line| line.amount).sum()
        })
    }

    pub fn held(&self, owner: &str) -> i64 {
        self.open.iter().filter(|open| is_under(&open.who, owner)).map(|open| open.amount).sum()
    }

    pub fn limits_of(&self, user: &str) -> [Option<i64>; 3] {
        let own = self.limits.get(user).copied().unwrap_or_default();
        [0, 1, 2].map(|kind| own[kind].or(self.defaults[kind].filter(|_| !user.is_empty())))
    }

    pub fn hold(&mut self, who: &str, id: AttemptId, request: &HoldRequest) -> Result<Grant, Refusal> {
        if self.ended.contains(&(who.into(), id)) || self.fences.iter().any(|fence| fence.0 == who && id.0 < fence.1) {
            return Err(Refusal::Fenced);
        } else if let Some(open) = self.open.iter().find(|open| (&*open.who, open.id) == (who, id)) {
            return Ok(open.grant);
        }
        let (user, run) = (who.split_once('/').unwrap().0, who.rsplit_once('/').unwrap().0);
        let budgets = [
            (Budget::Tenant, "", self.limits_of("")),
            (Budget::User, user, self.limits_of(user)),
            (Budget::Run, run, [Some(request.run_cap_nanos), None, None]),
        ];
        let fits = |amount: i64, (_, owner, limits): &(Budget, &str, [Option<i64>; 3])| {
            limits.iter().zip(self.spent(owner)).all(|(limit, spent)| limit.is_none_or(|limit| spent + amount <= limit))
        };
        let [_, write, _, _, output] = rates(request.max_input_tokens, self.markup_eighths);
        let worst = |output_tokens: i64| match &*request.tool {
            "" => request.max_input_tokens * write + output_tokens * output,
            _ => SEARCH * (8 + self.markup_eighths) / 8,
        };
        let mut grant = Grant { max_output_tokens: request.max_output_tokens, lowered_by: 0 };
        for budget in &budgets {
            if !fits(worst(request.max_output_tokens.min(64)), budget) {
                return Err(Refusal::Exhausted(budget.0));
            }
            while !fits(worst(grant.max_output_tokens), budget) {
                grant = Grant { max_output_tokens: grant.max_output_tokens - 1, lowered_by: budget.0.into() };
            }
        }
        let amount = worst(grant.max_output_tokens);
        if let Some(budget) = budgets.iter().rfind(|budget| !fits(amount + self.held(budget.1), budget)) {
            return Err(Refusal::Crowded(budget.0));
        }
        let (request, markup_eighths) = (request.clone(), self.markup_eighths);
        self.open.push(Open { who: who.into(), id, request, grant, amount, markup_eighths });
        Ok(grant)
    }

    pub fn open_holds(&self) -> Vec<(String, AttemptId)> {
        self.open.iter().map(|open| (open.who.clone(), open.id)).collect()
    }

    pub fn settle(&mut self, who: &str, charge: &Charge) {
        let id = (charge.epoch, charge.attempt);
        self.ended.push((who.into(), id));
        let Some(open) = self.open.extract_if(.., |open| (&*open.who, open.id) == (who, id)).next() else { return };
        let HoldRequest { agent, model, tool, .. } = open.request;
        let line = Line { who: who.into(), day: self.today(), agent, model, tool, ..Line::default() };
        if !line.tool.is_empty() {
            return self.lines.extend(charge.is_call_charged.then_some(Line { amount: open.amount, ..line }));
        }
        let Usage { input_tokens, cache_read_tokens, cache_write_tokens, output_tokens } =
            charge.usage.unwrap_or_default();
        let prompt_tokens = input_tokens + cache_read_tokens + cache_write_tokens;
        let [input, write, write_1h, read, output] = rates(prompt_tokens, open.markup_eighths);
        let writes = cache_write_tokens * write + charge.cache_write_1h_tokens * (write_1h - write);
        let prompt = input_tokens * input + cache_read_tokens * read + writes;
        let amount = (prompt + output_tokens * output).min(if charge.estimated { open.amount } else { i64::MAX });
        self.lines.push(Line { amount, saved: prompt_tokens * input - prompt, output_tokens, ..line });
    }

    pub fn fence(&mut self, who: &str, epoch: i64, logged: &[Charge]) {
        self.fences.push((who.into(), epoch));
        let older = self.open.iter().filter(|open| open.who == who && open.id.0 < epoch);
        for (id, input_tokens) in Vec::from_iter(older.map(|open| (open.id, open.request.likely_input_tokens))) {
            let guess =
                Charge { usage: Some(Usage { input_tokens, ..Usage::default() }), estimated: true, ..charge(id, 0) };
            self.settle(who, logged.iter().find(|charge| (charge.epoch, charge.attempt) == id).unwrap_or(&guess));
        }
    }

    pub fn top_up(&mut self, user: &str, amount: i64) {
        let before = self.limits_of(user)[0].unwrap_or(0).max(self.spent(user)[0]);
        *self.limits.entry(user.into()).or_default()[0].get_or_insert(before) += amount;
    }

    /// Returns whether it is allowed.
    pub fn correct(&mut self, user: &str, amount: i64) -> bool {
        let is_allowed = self.spent(user)[0] + amount >= 0;
        self.lines.extend(is_allowed.then(|| Line { who: user.into(), day: self.today(), amount, ..Line::default() }));
        is_allowed
    }
}
