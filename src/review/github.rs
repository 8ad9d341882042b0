//! One pull request, through GitHub's REST API.

use super::change::{Change, Code};
use super::report::{Earlier, Report};
use anyhow::{Context, Result, anyhow, bail, ensure};
use caravan_chassis::retry::backoff;
use caravan_chassis::{env_var, http_client, prefix};
use caravan_mcp::ChangedFile;
use reqwest::header::{ACCEPT, RETRY_AFTER};
use reqwest::{Client, RequestBuilder, StatusCode, Url};
use serde_json::Value;
use std::time::Duration;

pub const TOKEN_VARIABLES: [&str; 2] = ["GITHUB_TOKEN", "GH_TOKEN"];
const API: &str = "https://api.github.com";
const API_VERSION: &str = "2026-03-10";
const PAGE_SIZE: usize = 100;
const TIMEOUT: Duration = Duration::from_secs(60);
const ATTEMPTS: u32 = 4;
const WAIT_MAX: Duration = Duration::from_secs(120);

pub struct PullRequest {
    http: Client,
    api: String,
    token: Option<String>,
    /// `/repos/OWNER/REPO/pulls/NUMBER`.
    path: String,
}

struct Failure {
    /// `None` if no answer came.
    status: Option<StatusCode>,
    retry_after: Option<Duration>,
    error: anyhow::Error,
}

impl Failure {
    /// Waits if another attempt may do better, and otherwise gives the error.
    async fn outlast(self, attempt: u32) -> Result<()> {
        let may_pass = self.status.is_none_or(|status| status.is_server_error());
        let wait = self.retry_after.or(may_pass.then(|| backoff(Duration::from_millis(500), WAIT_MAX, attempt)));
        tokio::time::sleep(wait.filter(|wait| *wait <= WAIT_MAX && attempt + 1 < ATTEMPTS).ok_or(self.error)?).await;
        Ok(())
    }
}

impl PullRequest {
    /// The token goes only to GITHUB_API_URL, whatever host `name` has.
    pub fn named(name: &str, is_dry_run: bool) -> Result<Self> {
        let (api, token) = (env_var("GITHUB_API_URL"), TOKEN_VARIABLES.into_iter().find_map(env_var));
        ensure!(
            token.is_some() || is_dry_run,
            "set GITHUB_TOKEN to a token that may write pull requests, or add `--dry-run`"
        );
        let api = api.as_deref().unwrap_or(API);
        let name = match Url::parse(name.trim()) {
            Ok(page) => {
                let host =
                    |url: &Url| Some(url.host_str()?.trim_start_matches("api.").trim_start_matches("www.").to_owned());
                let is_same = Url::parse(api).is_ok_and(|api| host(&api) == host(&page));
                ensure!(is_same, "this pull request is on another host: set GITHUB_API_URL to that host's API");
                let path = page.path().trim_start_matches('/').replacen("/pull/", "#", 1);
                Vec::from_iter(path.split('/').take(2)).join("/")
            }
            Err(_) if name.contains('/') => name.trim().to_owned(),
            Err(_) => {
                let repository =
                    env_var("GITHUB_REPOSITORY").context("give `--pr` as OWNER/REPO#NUMBER, or as an address")?;
                format!("{repository}#{}", name.trim().trim_start_matches('#'))
            }
        };
        Self::at(api, token, &name)
    }

    /// `name` is `OWNER/REPO#NUMBER`.
    pub fn at(api: &str, token: Option<String>, name: &str) -> Result<Self> {
        ensure!(http_client::is_private_in_transit(api), "GITHUB_API_URL must begin with https://");
        let is_name = |part: &str| {
            !part.trim_matches('.').is_empty()
                && part.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
        };
        let path = name.split_once('#').and_then(|(repository, number)| {
            repository.split_once('/').filter(|(owner, name)| is_name(owner) && is_name(name))?;
            Some(format!("/repos/{repository}/pulls/{}", number.parse::<u32>().ok()?))
        });
        let path = path.with_context(|| format!("`{name}` names no pull request: write OWNER/REPO#NUMBER"))?;
        let builder = http_client::builder().timeout(TIMEOUT);
        let http = if http_client::is_loopback(&api.parse()?) { builder.no_proxy() } else { builder }.build()?;
        Ok(Self { http, api: api.trim_end_matches('/').to_owned(), token, path })
    }

    pub async fn change(&self) -> Result<Change> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let mut pull = self.get(&self.path).await?;
        for _ in 0..ATTEMPTS {
            let files = self.list("files").await?;
            // The list names no commit, so a push in between would put the comments on the wrong lines.
            let before = std::mem::replace(&mut pull, self.get(&self.path).await?);
            if before["head"]["sha"] != pull["head"]["sha"] {
                continue;
            }
            let changed = |file: &Value| {
                let is_only_moved = file["status"] == "renamed" && file["changes"] == 0;
                let hunks = file["patch"].as_str().or(is_only_moved.then_some("")).map(str::to_owned);
                let old_path = file["previous_filename"].as_str().map(str::to_owned);
                ChangedFile::new(
                    text(&file["filename"]),
                    old_path,
                    text(&file["status"]),
                    hunks.ok_or("binary, empty or too large"),
                )
            };
            return Ok(Change {
                description: format!("{}\n\n{}", text(&pull["title"]), text(&pull["body"])),
                base: text(&pull["base"]["sha"]),
                head: text(&pull["head"]["sha"]),
                files: files.iter().map(changed).collect(),
                unlisted: (pull["changed_files"].as_u64().unwrap_or(0) as usize).saturating_sub(files.len()),
                code: Code::Absent,
            });
        }
        bail!("the pull request keeps getting new commits: try again later")
    }

    /// Anybody can write a marker, so only the token's own account is believed. A workflow's or an app's token may not
    /// ask which that is, and then any app's is.
    pub async fn earlier(&self) -> Result<Earlier> {
        let login = match self.send(self.http.get(format!("{}/user", self.api))).await {
            Ok(user) => Some(user),
            Err(failure) if failure.retry_after.is_none() && failure.status.is_some_and(|it| it.is_client_error()) => {
                None
            }
            Err(_) => Some(self.get("/user").await?),
        };
        let is_own = |item: &&Value| {
            login.as_ref().map_or(item["user"]["type"] == "Bot", |own| item["user"]["login"] == own["login"])
        };
        let mut earlier = Earlier::default();
        for item in [self.list("reviews").await?, self.list("comments").await?].iter().flatten().filter(is_own) {
            earlier.add(item["path"].as_str(), item["body"].as_str().unwrap_or_default());
        }
        Ok(earlier)
    }

    /// Says what it did. What is there is read before each attempt, since an attempt that seemed to fail may have
    /// worked, and another run may have posted meanwhile.
    pub async fn post(&self, report: &Report<'_>) -> Result<String> {
        let (mut on_lines, mut attempt) = (true, 0);
        loop {
            let Some(review) = report.posting(&self.earlier().await?, on_lines) else {
                return Ok("The pull request already has all of this review.".to_owned());
            };
            match self.send(self.http.post(format!("{}{}/reviews", self.api, self.path)).json(&review)).await {
                Ok(posted) => return Ok(format!("Posted: {}", posted["html_url"].as_str().unwrap_or_default())),
                // GitHub does not say which comment it could not place, as when the base has moved.
                Err(failure) if on_lines && failure.status == Some(StatusCode::UNPROCESSABLE_ENTITY) => {
                    on_lines = false
                }
                Err(failure) => failure.outlast(attempt).await.context("the review was not posted")?,
            }
            attempt += 1;
        }
    }

    /// Pages are asked for by number, so the token follows no address from an answer.
    async fn list(&self, part: &str) -> Result<Vec<Value>> {
        let mut items = Vec::new();
        loop {
            let path = format!("{}/{part}?per_page={PAGE_SIZE}&page={}", self.path, items.len() / PAGE_SIZE + 1);
            let Value::Array(page) = self.get(&path).await? else {
                bail!("GITHUB_API_URL does not answer as GitHub does")
            };
            let is_last = page.len() < PAGE_SIZE;
            items.extend(page);
            if is_last {
                return Ok(items);
            }
        }
    }

    async fn get(&self, path: &str) -> Result<Value> {
        let mut attempt = 0;
        loop {
            match self.send(self.http.get(format!("{}{path}", self.api))).await {
                Ok(answer) => return Ok(answer),
                Err(failure) => failure.outlast(attempt).await.with_context(|| format!("cannot read {path}"))?,
            }
            attempt += 1;
        }
    }

    async fn send(&self, request: RequestBuilder) -> Result<Value, Failure> {
        let unanswered =
            |error: reqwest::Error| Failure { status: None, retry_after: None, error: error.without_url().into() };
        let request = request.header(ACCEPT, "application/vnd.github+json").header("x-github-api-version", API_VERSION);
        let request = self.token.iter().fold(request, RequestBuilder::bearer_auth);
        let response = request.send().await.map_err(unanswered)?;
        let status = response.status();
        if status.is_success() {
            return response.json().await.map_err(unanswered);
        }
        let retry_after = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let answer: Value = response.json().await.unwrap_or_default();
        let hint = match status.as_u16() {
            301 | 307 => " The repository has moved: give its new name.",
            401 => " Check GITHUB_TOKEN.",
            403 if retry_after.is_none() => {
                " To post, the token needs `pull-requests: write`, which a fork's run lacks."
            }
            404 => " Check the name, and that the token may see the repository.",
            _ => "",
        };
        let message = prefix(answer["message"].as_str().unwrap_or("no message"), 300).trim_end_matches('.');
        let error = anyhow!("GitHub answered {status}: {message}.{hint}");
        Err(Failure { status: Some(status), retry_after: retry_after.map(Duration::from_secs), error })
    }
}
