//! The rules of holding and settling, applied in memory to the rows that a transaction has locked.

use super::quote::{Hold, Terms};
use super::run_book::{AttemptId, Member, RunBook};
use super::{Refusal, Settled};
use crate::accounts::{Payer, Waiter};
use crate::calendar::date_of;
use crate::prices::Price;
use caravan_project::Settings;
use caravan_proto::billing::{Budget, Charge, Grant, HoldRequest};

/// A waiter renews its note well within this. One that died stands in the way no longer.
pub const WAITER_LIFE_MS: i64 = 2000;

/// A run or a child, with its family's book and the accounts that it spends from.
pub struct Books<'a, 'b> {
    pub payer: &'a mut Payer<'b>,
    pub run: &'a mut RunBook,
    pub run_id: &'a str,
    pub child_run_id: &'a str,
}

impl Books<'_, '_> {
    pub fn hold(&mut self, id: AttemptId, request: &HoldRequest, settings: &Settings) -> Result<Grant, Refusal> {
        let answer = self.try_hold(id, request, settings);
        if !matches!(answer, Err(Refusal::Crowded(_))) {
            self.stop_waiting(id);
        }
        answer
    }

    pub fn input_rate(&self, request: &HoldRequest, settings: &Settings) -> i64 {
        let price = Price::of(&request.model, request.keyless, date_of(self.payer.now_ms), settings);
        let rates = price.map(|price| {
            price.dearest_rates(request.max_input_tokens).marked_up(self.payer.tenant.markup_basis_points)
        });
        rates.map_or(0, |rates| rates.worst_case(1_000_000).nanos(0))
    }

    fn try_hold(&mut self, id: AttemptId, request: &HoldRequest, settings: &Settings) -> Result<Grant, Refusal> {
        if let Some(member) = self.run.members.get(self.child_run_id) {
            if id.0 < member.fence || member.ended.contains(&id) {
                return Err(Refusal::Fenced);
            } else if let Some((_, hold)) = member.holds.iter().find(|(open, _)| *open == id) {
                return Ok(hold.grant());
            }
        }
        let Payer { tenant, user, now_ms, .. } = &*self.payer;
        let budgets = [
            (Budget::Tenant, tenant.unspent(tenant.limits), tenant.held),
            (Budget::User, user.unspent(self.payer.user_limits()), user.held),
            (Budget::Run, Some((request.run_cap_nanos - self.run.spent()).max(0)), self.run.held()),
        ];
        let unspent = budgets.iter().filter_map(|(budget, unspent, _)| Some((*budget, (*unspent)?))).collect();
        let terms =
            Terms { settings, today: date_of(*now_ms), markup_basis_points: tenant.markup_basis_points, unspent };
        let hold = Hold::quote(request, &terms)?;
        if hold.amount > 0 {
            let (since_ms, until_ms) = (request.waiting_since_ms, now_ms + WAITER_LIFE_MS);
            let waiter = Waiter { since_ms, hold: self.name_of(id), amount: hold.amount, until_ms };
            self.find_room(waiter, budgets.map(|(budget, unspent, held)| (budget, unspent.map(|left| left - held))))?;
        }
        let grant = hold.grant();
        self.payer.tenant.held += hold.amount;
        self.payer.user.held += hold.amount;
        self.member().holds.push((id, hold));
        Ok(grant)
    }

    /// A hold must fit beside the oldest waiter, if that is older. Failing that, it may become the oldest waiter.
    fn find_room(&mut self, me: Waiter, rooms: [(Budget, Option<i64>); 3]) -> Result<(), Refusal> {
        let (now_ms, mut answer) = (self.payer.now_ms, Ok(()));
        for ((budget, room), oldest) in rooms.into_iter().zip(self.waiters()) {
            let live = oldest.as_ref().filter(|oldest| oldest.until_ms > now_ms);
            let mine = live.filter(|oldest| oldest.hold == me.hold);
            let older =
                live.filter(|oldest| mine.is_none() && (oldest.since_ms, &oldest.hold) < (me.since_ms, &me.hold));
            let is_crowded = room.is_some_and(|room| me.amount + older.map_or(0, |older| older.amount) > room);
            let is_due = match mine {
                Some(mine) => mine.until_ms - now_ms < WAITER_LIFE_MS / 2,
                None => is_crowded && older.is_none(),
            };
            if is_due {
                *oldest = Some(me.clone());
            }
            // The narrowest budget is named, so that a run that waits for its own holds keeps nobody else in line.
            if is_crowded {
                answer = Err(Refusal::Crowded(budget));
            }
        }
        answer
    }

    fn stop_waiting(&mut self, id: AttemptId) {
        let (name, now_ms) = (self.name_of(id), self.payer.now_ms);
        for oldest in self.waiters() {
            oldest.take_if(|oldest| oldest.hold == name || oldest.until_ms <= now_ms);
        }
    }

    pub fn settle(&mut self, charge: &Charge) -> Settled {
        let mut settled = Settled::default();
        self.end((charge.epoch, charge.attempt), charge, &mut settled);
        Settled { total: self.run.total_of(self.child_run_id), ..settled }
    }

    pub fn fence(&mut self, epoch: i64, logged: &[Charge]) -> Settled {
        let member = self.member();
        member.fence = member.fence.max(epoch);
        let charge = |(id, hold): &(AttemptId, Hold)| {
            let exact = logged.iter().find(|charge| (charge.epoch, charge.attempt) == *id);
            (*id, exact.copied().unwrap_or_else(|| hold.guess()))
        };
        let left_behind: Vec<_> = member.holds.iter().filter(|(id, _)| id.0 < epoch).map(charge).collect();
        let mut settled = Settled::default();
        left_behind.iter().for_each(|(id, charge)| self.end(*id, charge, &mut settled));
        Settled { total: self.run.total_of(self.child_run_id), ..settled }
    }

    fn end(&mut self, id: AttemptId, charge: &Charge, settled: &mut Settled) {
        self.stop_waiting(id);
        let member = self.member();
        // Also with no hold: a request for it may still be on its way, and nobody would be left to settle that.
        member.ended.insert(id);
        let Some((_, hold)) = member.holds.extract_if(.., |(open, _)| *open == id).next() else { return };
        let held = hold.amount;
        self.payer.tenant.held -= held;
        self.payer.user.held -= held;

        let Some(mut entry) = hold.into_entry(charge) else { return };
        let member = self.member();
        member.usage += entry.usage;
        member.spent = member.spent.saturating_add(entry.amount);
        let amount = entry.amount;
        settled.overrun_nanos += (amount - held).max(0);
        settled.costs.push(super::measures::Cost::of(&entry));
        entry.details.run_id = self.run_id.to_owned();
        entry.details.child_run_id = self.child_run_id.to_owned();
        self.run.entries.push(self.payer.post(entry));
        if amount > 0 {
            let (tenant_limits, user_limits) = (self.payer.tenant.limits, self.payer.user_limits());
            settled.warnings.extend(self.payer.user.take_warnings(Budget::User, user_limits));
            settled.warnings.extend(self.payer.tenant.take_warnings(Budget::Tenant, tenant_limits));
        }
    }

    fn member(&mut self) -> &mut Member {
        self.run.members.entry(self.child_run_id.to_owned()).or_default()
    }

    /// Of the tenant, the user and the run.
    fn waiters(&mut self) -> [&mut Option<Waiter>; 3] {
        [&mut self.payer.tenant.notes.waiter, &mut self.payer.user.notes.waiter, &mut self.run.waiter]
    }

    fn name_of(&self, (epoch, attempt): AttemptId) -> String {
        format!("{}/{}/{epoch}/{attempt}", self.run_id, self.child_run_id)
    }
}
