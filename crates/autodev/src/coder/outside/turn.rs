//! One start of a program: gives it the prompt, and turns its output into signals.

use std::collections::VecDeque;
use std::io;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use codeauto_core::internal::shell::{describe, plain};
use codeauto_core::internal::text::one_line;
use serde_json::Value;

use super::events::Signal;
use super::presets::Preset;
use super::process::{Output, Process};
use super::trouble::{Trouble, TroubleKind};
use super::{Program, acp};

const MAX_LOG_LINES: usize = 6;
const MAX_LOG_LINE_CHARS: usize = 400;

pub(super) struct Turn {
    process: Process,
    format: Format,
    signals: VecDeque<Signal>,
    /// The end of its stderr.
    log: VecDeque<String>,
    /// How long a usage limit lasts, if the program has said so ahead of its failure.
    wait: Option<Duration>,
}

enum Format {
    Events(&'static Preset),
    Acp(acp::Client),
    Text,
}

impl Turn {
    /// `prompts` are the one for a program that resumes `session`, and the one for a program that does not.
    pub(super) fn start(
        command: Command,
        program: &Program,
        session: Option<&str>,
        prompts: Option<(&str, &str)>,
    ) -> io::Result<Self> {
        let folder = command.get_current_dir().map(ToOwned::to_owned).unwrap_or_default();
        let mut process = Process::spawn(command)?;
        let format = match program {
            Program::Preset(preset, _) => Format::Events(preset),
            Program::Acp(_) => Format::Acp(acp::Client::start(folder, session, prompts)),
            Program::Command(_) => Format::Text,
        };
        if !matches!(format, Format::Acp(_)) {
            let (news, whole) = prompts.unwrap_or_default();
            process.send(format!("{}\n", if session.is_some() { news } else { whole }));
            process.close_input();
        }
        Ok(Self { process, format, signals: VecDeque::new(), log: VecDeque::new(), wait: None })
    }

    /// Nothing is lost if this is cancelled. [`Signal::Exited`] is the last.
    pub(super) async fn next(&mut self) -> Signal {
        loop {
            if let Some(signal) = self.signals.pop_front() {
                return signal;
            }
            let output = match &mut self.format {
                Format::Acp(client) => match client.next(&mut self.process).await {
                    acp::Next::Signal(signal) => return signal,
                    acp::Next::Output(output) => output,
                },
                Format::Events(_) | Format::Text => self.process.next().await,
            };
            match output {
                Output::Line(line) => self.read_line(&line),
                Output::Log(line) => self.read_log(&plain(&line)),
                Output::Exit(status) => return Signal::Exited(self.trouble_at_exit(status)),
            }
        }
    }

    /// What is no event, or is one that we do not know, is skipped.
    fn read_line(&mut self, line: &[u8]) {
        let signals = if let Format::Events(preset) = self.format {
            let event = serde_json::from_slice(line).unwrap_or(Value::Null);
            self.wait = super::events::stated_wait(&event).or(self.wait);
            (preset.read)(&event)
        } else {
            vec![Signal::Words(plain(line))]
        };
        for signal in signals {
            self.signals.push_back(match signal {
                Signal::Failed(trouble) => Signal::Failed(trouble.with_wait(self.wait)),
                signal => signal,
            });
        }
    }

    fn read_log(&mut self, line: &str) {
        if let Format::Events(Preset { read_log: Some(read), .. }) = self.format {
            self.signals.extend(read(line).map(Signal::Failed));
        }
        // The frames of a stack trace would push its message out.
        if !line.trim().is_empty() && !line.trim_start().starts_with("at ") {
            self.log.push_back(one_line(line, MAX_LOG_LINE_CHARS));
            self.log.drain(..self.log.len().saturating_sub(MAX_LOG_LINES));
        }
    }

    fn trouble_at_exit(&mut self, status: io::Result<ExitStatus>) -> Option<Trouble> {
        let status = match status {
            Ok(status) => status,
            Err(error) => return Some(Trouble::other(error.to_string())),
        };
        let text = format!("{}. {}", describe(status), self.log.make_contiguous().join(" "));
        let text = text.trim_end().to_owned();
        let kind = match (&self.format, status.code()) {
            (Format::Events(_) | Format::Text, Some(0)) if self.wait.is_none() => return None,
            // A shell says so when a program is missing or cannot be run.
            (_, Some(126 | 127)) => TroubleKind::Lasting,
            // What a command prints may be about anything, such as its tests.
            (Format::Text, Some(..128)) => TroubleKind::Exit,
            (Format::Text, _) | (_, None) => TroubleKind::Other,
            (format, Some(_)) => match Trouble::new(None, &text).with_wait(self.wait).kind {
                TroubleKind::Unknown if matches!(format, Format::Events(_)) => TroubleKind::Exit,
                TroubleKind::Unknown => TroubleKind::Other,
                kind => kind,
            },
        };
        Some(Trouble { kind, text })
    }

    pub(super) async fn stop(self) {
        self.process.stop().await;
    }
}
