//! Random histories, in which the real books must answer as the naive ones do.

use super::naive::{Line, Naive};
use super::*;
use fastrand::Rng;
use std::collections::{BTreeMap, BTreeSet};

const SEEDS: u64 = 6;
const STEPS: i64 = 250;
const USERS: [&str; 4] = ["ann", "bob", "Cy", "дина"];
const GROUPS: [&str; 5] = ["day", "user", "agent", "model", "tool"];
const CENT: i64 = 10_000_000;

struct Trial {
    seed: u64,
    rng: Rng,
    tenant: Tenant,
    naive: Naive,
}

#[tokio::test]
async fn random_histories_agree_with_a_naive_ledger() {
    on_both_databases(&SCHEMA, async |db| {
        let mut answers = BTreeSet::new();
        for seed in 0..SEEDS {
            let (tenant, mut naive) = (Tenant::new(&db, None).await, Naive::default());
            naive.now_ms = SOME_DAY_MS;
            tenant.set_clock(SOME_DAY_MS).await;
            let mut trial = Trial { seed, rng: Rng::with_seed(seed), tenant, naive };
            for step in 0..STEPS {
                answers.extend(trial.step(step).await);
                if step % 25 == 24 {
                    trial.compare_balances().await;
                }
            }
            trial.compare_usage().await;
            trial.compare_statements().await;
            assert_eq!(trial.tenant.problems().await, [""; 0], "seed {seed}");
        }
        // Granted whole, fenced, and for each of three budgets lowered, crowded and exhausted.
        assert_eq!(answers.len(), 11, "the histories are too tame: {answers:?}");
    })
    .await;
}

impl Trial {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn account(&mut self) -> &'static str {
        if self.rng.u8(..3) == 0 { "" } else { self.pick(&USERS) }
    }

    fn limit(&mut self) -> Option<i64> {
        self.rng.bool().then(|| self.rng.i64(0..8 * CENT))
    }

    /// Mostly an open hold, if `is_open`.
    fn attempt(&mut self, step: i64, is_open: bool) -> (String, AttemptId) {
        let open = self.rng.choice(self.naive.open_holds()).filter(|_| is_open && self.rng.u8(..5) > 0);
        let who = format!("{}/{}/{}", self.pick(&USERS), step / 80, self.pick(&["", "x", "y"]));
        open.unwrap_or((who, (self.rng.i64(1..=2), self.rng.i64(1..=6))))
    }

    fn charge(&mut self, (epoch, attempt): AttemptId) -> Charge {
        let [input_tokens, cache_read_tokens, cache_write_tokens, output_tokens] =
            [500, 2000, 500, 300].map(|most| self.rng.i64(0..=most));
        Charge {
            epoch,
            attempt,
            usage: Some(Usage { input_tokens, cache_read_tokens, cache_write_tokens, output_tokens }),
            estimated: self.rng.u8(..4) == 0,
            cache_write_1h_tokens: self.rng.i64(0..=cache_write_tokens),
            is_call_charged: self.rng.bool(),
        }
    }

    /// Returns the kind of answer that a hold got.
    async fn step(&mut self, step: i64) -> Option<String> {
        match self.rng.u8(..100) {
            0..50 => return Some(self.hold(step).await),
            50..80 => self.end(step, false).await,
            80..84 => self.end(step, true).await,
            _ => self.administer(step).await,
        }
        None
    }

    async fn hold(&mut self, step: i64) -> String {
        let is_repeat = self.rng.u8(..10) == 0;
        let (who, id) = self.attempt(step, is_repeat);
        let of_model = HoldRequest {
            max_input_tokens: self.rng.i64(200..2500),
            max_output_tokens: self.rng.i64(1..800),
            ..attempt()
        };
        let request = HoldRequest {
            agent: self.pick(&["planner", "writer"]).into(),
            run_cap_nanos: 4 * CENT,
            // Each is older than any waiter, so only money decides.
            waiting_since_ms: -step,
            ..if self.rng.u8(..4) == 0 { search() } else { of_model }
        };
        let expected = self.naive.hold(&who, id, &request);
        assert_eq!(self.tenant.hold(&who, id, request).await, expected, "seed {}, step {step}", self.seed);
        format!("{:?}", expected.map(|grant| grant.lowered_by()))
    }

    async fn end(&mut self, step: i64, is_fence: bool) {
        let (who, id) = self.attempt(step, true);
        let charge = self.charge(id);
        let ending = if is_fence {
            let (epoch, logged) = (self.rng.i64(1..=3), Vec::from_iter(self.rng.bool().then_some(charge)));
            self.naive.fence(&who, epoch, &logged);
            Ending::Fence { epoch, logged }
        } else {
            self.naive.settle(&who, &charge);
            Ending::Settle(charge)
        };
        let total: i64 = self.naive.lines.iter().filter(|line| line.who == who).map(|line| line.amount).sum();
        assert_eq!(self.tenant.end(&who, ending).await.total.cost_nanos, total, "seed {}, step {step}", self.seed);
    }

    async fn administer(&mut self, step: i64) {
        let (user, amount) = (self.account(), self.rng.i64(1..10 * CENT));
        let [credit, daily, monthly] = [4, 1, 4].map(|scale| self.limit().map(|limit| limit * scale));
        let Self { tenant, naive, rng, seed } = self;
        match rng.u8(..8) {
            0 => {
                naive.top_up(user, amount);
                tenant.top_up(user, amount, &step.to_string()).await.unwrap();
            }
            1 => {
                let amount = if rng.bool() { amount / 10 + 1 } else { -amount };
                assert_eq!(tenant.correct(user, amount).await.is_ok(), naive.correct(user, amount), "seed {seed}");
            }
            2 | 3 => {
                naive.limits.entry(user.into()).or_default()[1..].copy_from_slice(&[daily, monthly]);
                tenant.set_budget(user, daily, monthly).await;
            }
            4 => {
                naive.defaults = [credit, daily, monthly];
                tenant.set_defaults(naive.defaults).await;
            }
            5 => {
                naive.markup_eighths = rng.i64(0..4);
                let markup_percent = Some(["0", "12.5", "25", "37.5"][naive.markup_eighths as usize].into());
                tenant.set_terms(SetTermsRequest { markup_percent, ..Default::default() }).await;
            }
            _ => {
                naive.now_ms += rng.choice([DAY_MS / 2, DAY_MS, 9 * DAY_MS]).unwrap();
                tenant.set_clock(naive.now_ms).await;
            }
        }
    }

    async fn compare_balances(&self) {
        for user in USERS.into_iter().chain([""]) {
            let real = self.tenant.balance(user).await;
            let spent = [real.spent_usd, real.spent_today_usd, real.spent_this_month_usd].map(|usd| nanos(&usd));
            let limits = [real.budget_usd, real.daily_usd, real.monthly_usd].map(|usd| usd.as_deref().map(nanos));
            let expected = (self.naive.spent(user), self.naive.limits_of(user), self.naive.held(user));
            assert_eq!((spent, limits, nanos(&real.held_usd)), expected, "seed {}, user {user:?}", self.seed);
        }
    }

    /// Every grouping, over a random range, in pages so small that they end anywhere.
    async fn compare_usage(&mut self) {
        for chosen in 0..1 << GROUPS.len() {
            let by = Vec::from_iter((0..GROUPS.len()).filter(|group| chosen >> group & 1 == 1));
            let (from, to) = (self.pick(&["2100-01-01", "2100-01-31"]), self.pick(&["2100-02-11", "2100-12-31"]));
            let user = if self.rng.u8(..4) == 0 { self.pick(&USERS) } else { "" };
            let mut expected = BTreeMap::<Vec<String>, [i64; 4]>::new();
            let counts = |line: &&Line| (from..=to).contains(&&*line.day) && ["", line.user()].contains(&user);
            for line in self.naive.lines.iter().filter(|line| line.is_usage()).filter(counts) {
                let names = [&*line.day, line.user(), &line.agent, &line.model, &line.tool];
                let sums = expected.entry(by.iter().map(|group| names[*group].to_owned()).collect()).or_default();
                sums.iter_mut().zip([1, line.amount, line.saved, line.output_tokens]).for_each(|(sum, n)| *sum += n);
            }

            let mut request = ListUsageRequest {
                user: named(user),
                group_by: Some(Vec::from_iter(by.iter().map(|group| GROUPS[*group])).join(",")),
                from: Some(from.into()),
                to: Some(to.into()),
                page_size: self.rng.u32(1..8),
                ..Default::default()
            };
            let mut found = Vec::new();
            loop {
                let page =
                    self.tenant.billing.list_usage(self.tenant.admin(request.clone())).await.unwrap().into_inner();
                assert!(page.next_page_token.is_empty() || page.items.len() == request.page_size as usize);
                for UsageGroup { day, user, agent, model, tool, calls, usage, cost_usd, cache_savings_usd } in
                    page.items
                {
                    let sums = [calls, nanos(&cost_usd), nanos(&cache_savings_usd), usage.unwrap().output_tokens];
                    found.push((Vec::from_iter([day, user, agent, model, tool].into_iter().flatten()), sums));
                }
                request.page_token = page.next_page_token;
                if request.page_token.is_empty() {
                    break;
                }
            }
            assert_eq!(found, Vec::from_iter(expected), "seed {}, {request:?}", self.seed);
        }
    }

    async fn compare_statements(&self) {
        for (user, month) in [("", "2100-01"), ("", "2100-02"), ("ann", "2100-02")] {
            let request = GetStatementRequest { user: named(user), month: month.into(), ..Default::default() };
            let real = self.tenant.billing.get_statement(self.tenant.admin(request)).await.unwrap().into_inner();
            let lines =
                self.naive.lines.iter().filter(|line| line.day.starts_with(month) && ["", line.user()].contains(&user));
            let sum = |is_usage| {
                lines.clone().filter(|line| line.is_usage() == is_usage).map(|line| line.amount).sum::<i64>()
            };
            let of_lines: i64 = real.items.iter().map(|line| nanos(&line.amount_usd)).sum();
            assert_eq!(
                [nanos(&real.usage_usd), nanos(&real.corrections_usd), nanos(&real.total_usd), of_lines],
                [sum(true), sum(false), sum(true) + sum(false), sum(true) + sum(false)],
                "seed {}",
                self.seed
            );
        }
    }
}
