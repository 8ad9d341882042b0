//! Exporting and erasing what is kept of a user.

use super::Api;
use super::output::{Column, Output};
use crate::terminal::api::{PATIENCE, send};
use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use reqwest::Method;
use serde_json::{Value, json};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tempfile::NamedTempFile;

const ERASURE: &[Column] = &[("USER", "/user"), ("ERASED", "/done"), ("CONVERSATIONS LEFT", "/conversations_left")];
const POLL: Duration = Duration::from_millis(200);
/// The erasing goes on without the command.
const WAIT: Duration = Duration::from_secs(60);

#[derive(Args)]
pub struct Command {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Write all of a user's data to a new file, one JSON record a line
    Export {
        #[command(flatten)]
        subject: Subject,
        file: PathBuf,
    },
    /// Erase a user's conversations, files, shares and tokens for good. Keys, budgets and ledger amounts stay
    Erase {
        #[command(flatten)]
        subject: Subject,
        /// Confirm that this cannot be undone
        #[arg(long, required = true)]
        yes: bool,
    },
    /// Show how far the erasing of a user's data has come
    Status(Subject),
    /// Erase one conversation of your tenant for good
    EraseConversation { id: String },
}

#[derive(Args)]
struct Subject {
    user: String,
    /// [default: yours]
    #[arg(long, value_name = "ID")]
    tenant: Option<String>,
}

impl Command {
    pub async fn execute(self, api: &Api) -> Result<Output> {
        Ok(match self.action {
            Action::Export { subject, file } => {
                let records = subject.export(api, &file).await?;
                Output::one(
                    &[("FILE", "/file"), ("RECORDS", "/records")],
                    json!({"file": file.to_string_lossy(), "records": records}),
                )
            }
            Action::Erase { subject, .. } => {
                let (mut erasure, began) =
                    (subject.ask(api, Method::DELETE, "data").await?.json::<Value>().await?, Instant::now());
                while erasure["done"] != true && began.elapsed() < WAIT {
                    tokio::time::sleep(POLL).await;
                    erasure = subject.erasure(api).await?;
                }
                Output::one(ERASURE, erasure)
            }
            Action::Status(subject) => Output::one(ERASURE, subject.erasure(api).await?),
            Action::EraseConversation { id } => {
                api.delete(&["conversations", &id]).await?;
                Output::one(&[("ERASED", "/id")], json!({"id": id}))
            }
        })
    }
}

impl Subject {
    async fn ask(&self, api: &Api, method: Method, part: &str) -> Result<reqwest::Response> {
        send(api.request(method, &["users", &self.user, part]).query(&[("tenant_id", &self.tenant)]), PATIENCE).await
    }

    async fn erasure(&self, api: &Api) -> Result<Value> {
        Ok(self.ask(api, Method::GET, "erasure").await?.json().await?)
    }

    /// The file appears only once it is whole, and only its owner may read it. Returns the number of lines.
    async fn export(&self, api: &Api, path: &Path) -> Result<usize> {
        ensure!(!path.exists(), "{} exists already", path.display());
        let cannot_write = || format!("cannot write {}", path.display());
        let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path)).with_context(cannot_write)?;
        let (mut response, mut lines) = (self.ask(api, Method::GET, "data").await?, 0);
        while let Some(chunk) = response.chunk().await.context("the export was cut short")? {
            lines += chunk.iter().filter(|byte| **byte == b'\n').count();
            file.write_all(&chunk).with_context(cannot_write)?;
        }
        file.persist_noclobber(path).with_context(cannot_write)?;
        Ok(lines)
    }
}
