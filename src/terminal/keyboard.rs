//! Lines from the user: edited at a terminal, or read plainly from a pipe.

use crate::signals::Signals;
use anyhow::Result;
use rustix::termios::{OptionalActions, QueueSelector, tcflush, tcgetattr, tcsetattr};
use rustyline::config::{Behavior, Config};
use rustyline::{DefaultEditor, error::ReadlineError};
use std::io::{IsTerminal, stdin};

pub enum Typed {
    Line(String),
    /// Ctrl-C at the prompt.
    Interrupt,
    /// Ctrl-D, the end of a pipe, or a signal to stop.
    End,
}

#[derive(Default)]
pub struct Keyboard {
    /// Lent to a thread while it reads. It keeps the history, in memory only.
    editor: Option<DefaultEditor>,
}

impl Keyboard {
    pub fn is_terminal() -> bool {
        stdin().is_terminal()
    }

    /// What was typed before a question appeared is no answer to it.
    pub fn discard_typeahead() {
        // It fails only for a pipe, whose lines were written on purpose.
        let _ = tcflush(stdin(), QueueSelector::IFlush);
    }

    pub async fn read(&mut self, prompt: &str, signals: &mut Signals) -> Result<Typed> {
        let prompt = prompt.to_owned();
        let mut editor = self.editor.take();
        let modes = tcgetattr(stdin());
        let reading = tokio::task::spawn_blocking(move || {
            let typed = if Self::is_terminal() { edit_line(&mut editor, &prompt) } else { plain_line() };
            (editor, typed)
        });
        let Some(read) = signals.unless_stopped(reading).await else {
            // The editor is left blocked in raw mode, and the process is about to exit.
            if let Ok(modes) = modes {
                tcsetattr(stdin(), OptionalActions::Now, &modes)?;
            }
            return Ok(Typed::End);
        };
        let (editor, typed) = read?;
        self.editor = editor;
        typed
    }
}

fn edit_line(editor: &mut Option<DefaultEditor>, prompt: &str) -> Result<Typed> {
    // The prompt goes to the terminal itself, so that standard output holds only answers.
    let config = Config::builder().behavior(Behavior::PreferTerm).auto_add_history(true).build();
    let editor = match editor {
        Some(editor) => editor,
        None => editor.insert(DefaultEditor::with_config(config)?),
    };
    match editor.readline(prompt) {
        Ok(line) => Ok(Typed::Line(line)),
        Err(ReadlineError::Interrupted) => Ok(Typed::Interrupt),
        Err(ReadlineError::Eof) => Ok(Typed::End),
        Err(error) => Err(error.into()),
    }
}

fn plain_line() -> Result<Typed> {
    Ok(stdin().lines().next().transpose()?.map_or(Typed::End, Typed::Line))
}
