//! The line REPL: read a line, let the agent work on it, show what happens.

mod approval;
mod transcript;

use codeauto_core::internal::commands::{self, Outcome};
use codeauto_core::internal::text::count;
use codeauto_core::{Agent, AgentBuilder, CancellationToken, Ending, Event};
use tokio::sync::mpsc::UnboundedReceiver;

use self::transcript::Transcript;
use crate::drive::{TIME_TO_REFLECT, drive, listen};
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
        let cancel = CancellationToken::new();
        match repl.watch(commands::interpret(&mut agent, &line, &cancel), &cancel).await? {
            Outcome::Show(text) => console::print(&render::joined(render::diff(&text)))?,
            Outcome::Failed(error) => console::error(&error),
            Outcome::Prompt(prompt) => repl.take_turn(&mut agent, &prompt, &cancel).await?,
            Outcome::Goal(text) => {
                match autodev::goal(&text, &mut agent, builder.clone(), &mut repl.input).await {
                    Err(Failure::Autodev(error)) => console::error(&error.to_string()),
                    done => done?,
                }
            }
            Outcome::Exit => return repl.leave(&mut agent).await,
        }
    }
}

fn greet(agent: &Agent) -> Result<(), Failure> {
    let settings = agent.settings();
    let mut facts = format!(
        " {}\n{} · mode {}",
        agent.host().workspace.display(),
        settings.model,
        settings.mode
    );
    if !agent.messages().is_empty() {
        facts += &format!(
            " · session {} ({})",
            agent.session_id(),
            count(agent.messages().len(), "message")
        );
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
    async fn take_turn(
        &mut self,
        agent: &mut Agent,
        prompt: &str,
        cancel: &CancellationToken,
    ) -> Result<(), Failure> {
        agent.attach_mentions(prompt);
        self.transcript.spin("Working");
        let turn = self.watch(agent.run(prompt, cancel), cancel).await?;
        match &turn.ending {
            Ending::Answered => {}
            ending @ Ending::Failed(_) => console::error(&ending.to_string()),
            ending => console::remark(&[Span::line(&ending.to_string(), style::WARNING)]),
        }
        if self.input.is_terminal() && turn.steps > 0 {
            console::print(&[Span::new(
                format!("{} · {}\n\n", count(turn.steps as usize, "step"), turn.spend),
                style::FAINT,
            )])?;
        }
        Ok(())
    }

    async fn leave(&mut self, agent: &mut Agent) -> Result<Exit, Failure> {
        let patience =
            if self.input.is_terminal() { TIME_TO_REFLECT / 10 } else { TIME_TO_REFLECT };
        let cancel = CancellationToken::new();
        self.watch(cancel.run_until_cancelled(agent.finish_reflecting(patience)), &cancel).await?;
        agent.close().await;
        Ok(Exit::Done)
    }

    /// Runs `work`, shows its events, and puts its questions to the user.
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
