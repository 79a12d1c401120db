//! Lines from the user, typed or piped.

pub mod clipboard;
pub mod complete;
pub mod draft;
mod editor;
pub mod history;
pub mod keyboard;

use std::io::{self, IsTerminal};

use codeauto_core::internal::host::Host;

pub use self::editor::{Action, Editor};
use crate::failure::Failure;
use crate::stdin::Stdin;

pub enum Entry {
    Line(String),
    /// Ctrl+C.
    Interrupt,
    End,
}

impl Entry {
    pub fn map(self, change: impl FnOnce(String) -> String) -> Self {
        if let Self::Line(line) = self { Self::Line(change(line)) } else { self }
    }
}

pub enum Input {
    Terminal(Box<Editor>),
    /// With a line that was read as an answer but is none.
    Pipe(Stdin, Option<String>),
}

impl Input {
    pub fn open(host: &Host) -> Result<Self, Failure> {
        let can_edit = io::stdin().is_terminal()
            && io::stdout().is_terminal()
            && host.variable("TERM") != Some("dumb");
        Ok(if can_edit {
            Self::Terminal(Box::new(Editor::new(host)))
        } else {
            Self::Pipe(Stdin::new(host)?, None)
        })
    }

    pub fn is_terminal(&self) -> bool {
        matches!(self, Self::Terminal(_))
    }

    pub fn editor(&mut self) -> Option<&mut Editor> {
        match self {
            Self::Terminal(editor) => Some(editor),
            Self::Pipe(..) => None,
        }
    }

    /// The next line. At a terminal, the REPL reads its requests through the editor, with more keys.
    pub async fn prompt(&mut self) -> Result<Entry, Failure> {
        match self {
            Self::Terminal(editor) => Ok(editor.answer().await?),
            Self::Pipe(_, kept @ Some(_)) => Ok(kept.take().map_or(Entry::End, Entry::Line)),
            Self::Pipe(stdin, None) => tokio::select! {
                line = stdin.read_line() => Ok(line?.map_or(Entry::End, Entry::Line)),
                Ok(()) = tokio::signal::ctrl_c() => Ok(Entry::Interrupt),
            },
        }
    }

    /// A line that is not shown.
    pub async fn secret(&mut self) -> Result<Entry, Failure> {
        match self {
            Self::Terminal(editor) => Ok(editor.secret().await?),
            Self::Pipe(..) => self.prompt().await,
        }
    }

    /// One key at a terminal, and otherwise a line.
    pub async fn key(&mut self) -> Result<Entry, Failure> {
        match self {
            Self::Terminal(editor) => Ok(editor.key().await?),
            Self::Pipe(..) => self.prompt().await,
        }
    }

    /// The answer to a question. A piped line was written before the question was known, so one
    /// that is no answer stays for the next prompt, and the question gets none.
    pub async fn answer(&mut self, is_answer: impl Fn(&str) -> bool) -> Result<Entry, Failure> {
        if let Self::Terminal(editor) = self {
            return Ok(editor.answer().await?);
        }
        Ok(match (self.prompt().await?, self) {
            (Entry::Line(line), Self::Pipe(_, kept))
                if !is_answer(&line) || line.trim() == "/exit" =>
            {
                *kept = Some(line);
                Entry::End
            }
            (entry, _) => entry,
        })
    }
}
