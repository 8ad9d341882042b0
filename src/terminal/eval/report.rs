//! Pass rates, costs and times, as a table or as JSON.

use super::trial::Trial;
use crate::terminal::text::excerpt;
use caravan_chassis::money::format_usd;
use serde::Serialize;
use std::collections::BTreeMap;

const MAX_NAME_CHARS: usize = 60;
const MAX_LINE_CHARS: usize = 300;

#[derive(Serialize)]
pub struct Report {
    pub passed: bool,
    /// Whether the model and its cost were simulated.
    demo: bool,
    cost_usd: String,
    cases: Vec<Score>,
}

#[derive(Serialize)]
pub struct Score {
    name: String,
    passed: bool,
    passes: usize,
    runs: usize,
    mean_cost_usd: String,
    mean_seconds: f64,
    /// In how many runs each was found.
    faults: BTreeMap<String, usize>,
    /// Of the first run that failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    failed_answer: Option<String>,
    #[serde(skip)]
    cost_nanos: i64,
}

impl Score {
    /// `trials` is not empty.
    pub fn new(name: &str, trials: &[Trial], min_percent: u8) -> Self {
        let (runs, passes) = (trials.len(), trials.iter().filter(|trial| trial.faults.is_empty()).count());
        let cost_nanos = trials.iter().map(|trial| trial.cost_nanos).sum();
        let mut faults = BTreeMap::new();
        for fault in trials.iter().flat_map(|trial| &trial.faults) {
            *faults.entry(fault.clone()).or_default() += 1;
        }
        Self {
            name: name.to_owned(),
            passed: passes * 100 >= runs * usize::from(min_percent),
            passes,
            runs,
            mean_cost_usd: format_usd(cost_nanos / runs as i64),
            mean_seconds: trials.iter().map(|trial| trial.time.as_secs_f64()).sum::<f64>() / runs as f64,
            faults,
            failed_answer: trials.iter().find(|trial| !trial.faults.is_empty()).map(|trial| trial.answer.clone()),
            cost_nanos,
        }
    }
}

impl Report {
    pub fn new(cases: Vec<Score>, demo: bool) -> Self {
        let cost_usd = format_usd(cases.iter().map(|case| case.cost_nanos).sum());
        Self { passed: cases.iter().all(|case| case.passed), demo, cost_usd, cases }
    }

    pub fn table(&self) -> String {
        let names: Vec<_> = self.cases.iter().map(|case| excerpt(&case.name, MAX_NAME_CHARS)).collect();
        let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0).max(4);
        let row = |[mark, name, passes, cost, time]: [&str; 5]| {
            format!("{mark:<4}  {name:<width$}  {passes:>7}  {cost:>13}  {time:>9}\n")
        };
        let mut table = row(["", "CASE", "PASSED", "MEAN COST", "MEAN TIME"]);
        for (case, name) in self.cases.iter().zip(&names) {
            let (mark, passes) = (if case.passed { "ok" } else { "FAIL" }, format!("{}/{}", case.passes, case.runs));
            table += &row([
                mark,
                name,
                &passes,
                &format!("${}", case.mean_cost_usd),
                &format!("{:.1} s", case.mean_seconds),
            ]);
            for (fault, count) in &case.faults {
                table += &format!("        {count} of {}: {}\n", case.runs, excerpt(fault, MAX_LINE_CHARS));
            }
            if let Some(answer) = case.failed_answer.as_ref().filter(|answer| !answer.is_empty()) {
                table += &format!("        one answer: {}\n", excerpt(answer, MAX_LINE_CHARS));
            }
        }
        let sum = |count: fn(&Score) -> usize| self.cases.iter().map(count).sum::<usize>();
        let (passes, runs, cases) = (sum(|case| case.passes), sum(|case| case.runs), sum(|case| case.passed.into()));
        let simulated = if self.demo { " (simulated)" } else { "" };
        let (all, percent, cost) = (self.cases.len(), passes * 100 / runs.max(1), &self.cost_usd);
        table
            + &format!(
                "\nPassed: {cases} of {all} cases, {passes} of {runs} runs ({percent}%). Cost: ${cost}{simulated}.\n"
            )
    }
}
