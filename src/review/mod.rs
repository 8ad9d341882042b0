//! `caravan review`: an agent reads a pull request or a range of commits, on a mesh of its own.
//!
//! The change is somebody else's text, and a model may obey it. So the agent gets a copy of one commit, tools that only
//! read, and no token. All that it can do is write findings, which this command checks and posts.

mod agent;
mod change;
mod findings;
mod github;
mod hunks;
mod markdown;
mod report;

use crate::signals::Signals;
use crate::terminal::inert;
use agent::Reviewer;
use anyhow::{Context, Result, anyhow, ensure};
use caravan_chassis::money::parse_usd;
use caravan_mcp::Repository;
use caravan_sim::GitHub;
use change::{Change, Code, Reading};
use clap::Args;
use github::PullRequest;
use report::{Earlier, Report};
use std::io::{Write, stderr, stdout};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

#[derive(Args)]
pub struct ReviewArgs {
    /// The commits of a local branch, as BASE..HEAD. BASE alone means BASE..HEAD
    #[arg(required_unless_present_any = ["pr", "demo"], conflicts_with = "pr")]
    range: Option<String>,
    /// A pull request to post the review on: its address, OWNER/REPO#NUMBER, or a number in GITHUB_REPOSITORY
    #[arg(long, conflicts_with = "demo")]
    pr: Option<String>,
    /// Print the review, and post nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the review as JSON
    #[arg(long)]
    json: bool,
    /// Simulate the model. With no range, review a sample pull request on a simulated GitHub
    #[arg(long)]
    demo: bool,
    /// A project folder whose default agent reviews [default: the built-in app `review`]
    #[arg(long)]
    project: Option<PathBuf>,
    /// Lower the project's cap on turns, which is 20 by default
    #[arg(long, value_name = "N")]
    max_turns: Option<NonZeroU32>,
    /// Lower its cap on cost, which is $5 by default
    #[arg(long, value_name = "USD", value_parser = parse_usd)]
    max_cost: Option<i64>,
    /// Lower its cap on time, which is 900 by default
    #[arg(long, value_name = "N")]
    max_seconds: Option<NonZeroU32>,
    /// How much of the diff the model is given, in whole files
    #[arg(long, value_name = "N", default_value_t = 200_000, value_parser = clap::value_parser!(u32).range(..=2_000_000))]
    max_diff_bytes: u32,
}

pub async fn review(args: ReviewArgs) -> Result<()> {
    let (mut signals, scratch) = (Signals::catch()?, tempfile::tempdir()?);
    let code = std::path::absolute(scratch.path().join("code"))?;
    std::fs::create_dir(&code)?;
    let sample = if args.demo && args.range.is_none() { Some(GitHub::with_sample(&code).await?) } else { None };
    let pull = match (&args.pr, &sample) {
        (Some(name), _) => Some(PullRequest::named(name, args.dry_run)?),
        (_, Some(github)) => Some(PullRequest::at(github.url(), Some(GitHub::TOKEN.into()), GitHub::SAMPLE)?),
        _ => None,
    };
    let gathering = async {
        let Some(pull) = &pull else {
            return Ok((of_range(args.range.as_deref().unwrap_or_default(), &code)?, Earlier::default()));
        };
        let (mut change, earlier) = tokio::try_join!(pull.change(), pull.earlier())?;
        change.code = if sample.is_some() { Code::Before } else { copy_code(&change, &code)? };
        anyhow::Ok((change, earlier))
    };
    let (change, earlier) = signals.unless_stopped(gathering).await.context("interrupted")??;
    let reading = Reading::of(change, args.max_diff_bytes as usize);

    let mut work = agent::Work::default();
    if !reading.files.is_empty() {
        writeln!(stderr(), "Reviewing {} of {} changed files.", reading.files.len(), reading.count())?;
        let starting = Reviewer::start(&args, scratch.path(), &code);
        let reviewer = signals.unless_stopped(starting).await.context("interrupted")??;
        let done = signals.unless_stopped(reviewer.review(reading.prompt(&earlier.findings))).await;
        reviewer.mesh.stop(&mut signals).await;
        work = done.context("interrupted")??;
    }
    let report = Report::new(&reading, &work, args.demo);
    let ending =
        work.failure.as_ref().map_or(Ok(()), |cause| Err(anyhow!("the run failed: {cause}. {}", report.spending())));
    if ending.is_err() && report.findings.is_empty() {
        return ending;
    }
    // It has been paid for, so it is printed even if it cannot be posted, and posted even if it cannot be printed.
    let text = if args.json { serde_json::to_string(&report)? + "\n" } else { inert(&report.plain()) };
    let printed = stdout().write_all(text.as_bytes());
    if let Some(pull) = pull.filter(|_| !args.dry_run) {
        let outcome = signals.unless_stopped(pull.post(&report)).await.context("interrupted")??;
        writeln!(stderr(), "{}{}", inert(&outcome), if args.demo { " (simulated)" } else { "" })?;
    }
    printed?;
    ending
}

fn of_range(range: &str, code: &Path) -> Result<Change> {
    let repository = Repository::around(Path::new("."))?;
    let (base, head) = range.split_once("...").or_else(|| range.split_once("..")).unwrap_or((range, ""));
    let [base, head] = [base, head].map(|name| if name.is_empty() { "HEAD" } else { name });
    let (base, head) = (repository.fork_point(base, head)?, repository.commit(head)?);
    let files = repository.changes_between(&base, &head)?;
    ensure!(!files.is_empty(), "the commits of `{range}` change nothing. Only what is committed is reviewed");
    repository.export(&head, code)?;
    Ok(Change { description: repository.messages(&base, &head)?, base, head, files, unlisted: 0, code: Code::After })
}

/// Only a commit of the pull request will do. The working folder may hold another repository, whose code must not
/// turn up in a public review.
fn copy_code(change: &Change, code: &Path) -> Result<Code> {
    let Ok(repository) = Repository::around(Path::new(".")) else { return Ok(Code::Absent) };
    for (commit, which) in [(&change.head, Code::After), (&change.base, Code::Before)] {
        if let Ok(commit) = repository.commit(commit) {
            repository.export(&commit, code)?;
            return Ok(which);
        }
    }
    Ok(Code::Absent)
}
