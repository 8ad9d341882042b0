//! `caravan eval`: runs each of a project's cases several times, and reports how often it passes.

mod report;
mod trial;

use super::api::Api;
use super::connect;
use crate::data::DataFolder;
use crate::host::ProjectSource;
use crate::signals::Signals;
use anyhow::{Context, Result, bail, ensure};
use caravan_project::evals::{self, Case};
use caravan_project::{AGENT_TOOL, SKILL_TOOL};
use clap::{Args, value_parser};
use futures::{StreamExt, TryStreamExt, stream};
use report::{Report, Score};
use std::io::{Write, stderr, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(Args)]
pub struct EvalArgs {
    /// Run only the cases whose names contain this
    filter: Option<String>,
    /// A project folder, or the name of a built-in app [default: travel]
    #[arg(long)]
    project: Option<PathBuf>,
    /// How many times to run each case
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u16).range(1..))]
    runs: u16,
    /// How many runs go on at once
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = value_parser!(u16).range(1..))]
    jobs: u16,
    /// The share of its runs, in percent, that each case must pass
    #[arg(long, value_name = "PERCENT", default_value_t = 100, value_parser = value_parser!(u8).range(0..=100))]
    min_pass_rate: u8,
    /// Write JSON instead of a table
    #[arg(long)]
    json: bool,
    /// Use only a simulated model and simulated providers
    #[arg(long)]
    demo: bool,
    /// Send the cases to the Caravan at this address, with the key in CARAVAN_API_KEY
    #[arg(long, conflicts_with = "demo")]
    url: Option<String>,
}

pub async fn eval(args: EvalArgs) -> Result<ExitCode> {
    let source = ProjectSource::find(args.project.as_deref())?;
    let cases = chosen_cases(&source, args.filter.as_deref())?;
    let (mut signals, scratch) = (Signals::catch()?, tempfile::tempdir()?);
    let (api, hosted) = match &args.url {
        Some(url) => (connect::remote(url)?, None),
        None => {
            let data = DataFolder::scratch(scratch.path(), args.demo);
            let mesh = signals.unless_stopped(connect::host(&source, &data)).await.context("interrupted")??;
            (Api::new(&mesh.url, mesh.admin_key.clone())?, Some(mesh))
        }
    };
    let scores = signals.unless_stopped(score(&api, &cases, &args)).await;
    if let Some(mesh) = hosted {
        mesh.stop(&mut signals).await;
    }
    let report = Report::new(scores.context("interrupted")??, args.demo);
    let text = if args.json { serde_json::to_string(&report)? + "\n" } else { report.table() };
    stdout().write_all(text.as_bytes())?;
    Ok(if report.passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// No case at all is an error: in CI it would pass for ever.
fn chosen_cases(source: &ProjectSource, filter: Option<&str>) -> Result<Vec<Case>> {
    let (mut cases, errors) = evals::load(&source.folder, &source.load()?);
    ensure!(errors.is_empty(), Vec::from_iter(errors.iter().map(ToString::to_string)).join("\n"));
    ensure!(!cases.is_empty(), "the project {} has no cases: write them in {}/*.yaml", source.name, evals::FOLDER);
    cases.retain(|case| filter.is_none_or(|filter| case.name.contains(filter)));
    ensure!(!cases.is_empty(), "no case has `{}` in its name", filter.unwrap_or_default());
    Ok(cases)
}

async fn score(api: &Api, cases: &[Case], args: &EvalArgs) -> Result<Vec<Score>> {
    check_tool_names(api, cases).await?;
    let (runs, jobs) = (usize::from(args.runs), usize::from(args.jobs));
    writeln!(stderr(), "Cases: {}. Runs of each: {runs}.", cases.len())?;
    let all = cases.iter().enumerate().flat_map(|case| std::iter::repeat_n(case, runs));
    let run = async |(index, case): (usize, &Case)| {
        anyhow::Ok((
            index,
            trial::run(api, case).await.with_context(|| format!("cannot run the case `{}`", case.name))?,
        ))
    };
    let mut trials: Vec<_> = stream::iter(all).map(run).buffer_unordered(jobs).try_collect().await?;
    trials.sort_by_key(|(index, _)| *index);
    let trials: Vec<_> = trials.into_iter().map(|(_, trial)| trial).collect();
    Ok(cases.iter().zip(trials.chunks(runs)).map(|(case, it)| Score::new(&case.name, it, args.min_pass_rate)).collect())
}

/// A misspelt forbidden tool would never be called, and its case would always pass.
async fn check_tool_names(api: &Api, cases: &[Case]) -> Result<()> {
    let tools = api.list(&["tools"], &[], u32::MAX).await?;
    let names: Vec<_> = tools.iter().filter_map(|tool| tool["name"].as_str()).chain([AGENT_TOOL, SKILL_TOOL]).collect();
    for case in cases {
        if let Some(unknown) = case.call_checks().find(|check| !names.iter().any(|name| check.names(name))) {
            let (case, tool) = (&case.name, &unknown.tool);
            bail!("the case `{case}` names `{tool}`, but no agent has such a tool now: see `caravan check`");
        }
    }
    Ok(())
}
