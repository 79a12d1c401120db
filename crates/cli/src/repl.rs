//! The line REPL: read a line, let the agent work on it, show what happens.

mod approval;
mod transcript;

use codeauto_core::internal::text::count;
use codeauto_core::{Agent, AgentBuilder, CancellationToken, Ending, Event, Turn};
use tokio::sync::mpsc::UnboundedReceiver;

use self::transcript::Transcript;
use crate::chat::{self, FrontEnd, Response};
use crate::drive::{drive, listen};
use crate::failure::{Exit, Failure};
use crate::input::{Entry, Input};
use crate::render::{self, Span, style};
use crate::{autodev, console};

pub async fn run(builder: AgentBuilder) -> Result<Exit, Failure> {
    let (mut agent, events) = listen(builder.clone())?;
    let mut repl =
        Repl { input: Input::open(agent.host())?, transcript: Transcript::new(), events };
    agent.start_servers();
    if repl.input.is_terminal() {
        greet(&agent)?;
    }
    loop {
        let line = match repl.input.prompt().await? {
            Entry::Line(line) if line.trim().is_empty() => continue,
            Entry::Line(line) => line,
            Entry::Interrupt => {
                agent.close().await;
                return Ok(Exit::Interrupted);
            }
            Entry::End => return repl.leave(&mut agent).await,
        };
        match chat::submit(&mut repl, &mut agent, &line, "", &CancellationToken::new()).await? {
            Response::Output(text) => console::print(&render::joined(render::diff(&text)))?,
            Response::Failed(error) => console::error(&error),
            Response::Turn(turn) => repl.show_ending(&turn)?,
            Response::Goal(text) => {
                match autodev::goal(&text, &mut agent, builder.clone(), &mut repl.input).await {
                    Err(Failure::Autodev(error)) => console::error(&error.to_string()),
                    done => done?,
                }
            }
            Response::Exit => return repl.leave(&mut agent).await,
        }
    }
}

fn greet(agent: &Agent) -> Result<(), Failure> {
    let (workspace, settings) = (agent.host().workspace.display(), agent.settings());
    let mut facts = format!(" {workspace}\n{} · mode {}", settings.model, settings.mode);
    if !agent.messages().is_empty() {
        let messages = count(agent.messages().len(), "message");
        facts += &format!(" · session {} ({messages})", agent.session_id());
    }
    Ok(console::print(&[
        Span::new("codeauto", style::STRONG),
        Span::line(&format!("{facts} · /help · Ctrl+D leaves"), style::FAINT),
    ])?)
}

struct Repl {
    input: Input,
    transcript: Transcript,
    events: UnboundedReceiver<Event>,
}

impl Repl {
    fn show_ending(&self, turn: &Turn) -> Result<(), Failure> {
        match &turn.ending {
            Ending::Answered => {}
            ending @ Ending::Failed(_) => console::error(&ending.to_string()),
            ending => console::remark(&[Span::line(&ending.to_string(), style::WARNING)]),
        }
        if self.input.is_terminal() && turn.steps > 0 {
            let steps = count(turn.steps as usize, "step");
            console::print(&[Span::new(format!("{steps} · {}\n\n", turn.spend), style::FAINT)])?;
        }
        Ok(())
    }

    async fn leave(&mut self, agent: &mut Agent) -> Result<Exit, Failure> {
        let wait = if self.input.is_terminal() { chat::PERSON_WAIT } else { chat::SCRIPT_WAIT };
        let cancel = CancellationToken::new();
        self.watch(chat::reflect(agent, wait, &cancel), &cancel).await?;
        agent.close().await;
        Ok(Exit::Done)
    }
}

impl FrontEnd for Repl {
    type Error = Failure;

    fn begin_turn(&mut self, _: &str) {
        self.transcript.spin("Working");
    }

    async fn watch<T>(
        &mut self,
        work: impl Future<Output = T>,
        cancel: &CancellationToken,
    ) -> Result<T, Failure> {
        let Self { input, transcript, events } = self;
        let done = drive(work, cancel, events, async |event| {
            transcript.show(&event)?;
            match event {
                Event::Approval(approval) => approval::ask(approval, input, cancel).await?,
                Event::Question(question) => match input.answer(|_| true).await? {
                    Entry::Line(answer) => question.answer(answer),
                    Entry::Interrupt => cancel.cancel(),
                    Entry::End => {}
                },
                _ => return Ok(()),
            }
            transcript.spin("Working");
            Ok(())
        });
        let done = done.await;
        transcript.settle()?;
        done
    }
}
