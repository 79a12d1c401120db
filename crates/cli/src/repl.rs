//! The line REPL: read a line, let the agent work on it, show what happens.

mod approval;
mod transcript;

use std::collections::VecDeque;
use std::pin::pin;
use std::time::{Duration, Instant};

use codeauto_core::internal::Steering;
use codeauto_core::internal::host::Host;
use codeauto_core::internal::overview::Overview;
use codeauto_core::internal::text::count;
use codeauto_core::{Agent, AgentBuilder, CancellationToken, Ending, Error, Event, Turn};
use tokio::sync::mpsc::UnboundedReceiver;

use self::transcript::Transcript;
use crate::chat::{self, FrontEnd, Response};
use crate::console::{LONG_WORK, News};
use crate::drive::listen;
use crate::failure::{Exit, Failure};
use crate::input::clipboard::paste_picture;
use crate::input::{Action, Entry, Input};
use crate::render::{self, Span, style};
use crate::{autodev, console, setup};

const SPINNER_FRAME: Duration = Duration::from_millis(100);

/// `first_line` is taken as if it had been typed.
pub async fn run(builder: AgentBuilder, first_line: Option<String>) -> Result<Exit, Failure> {
    let (mut agent, events) = match listen(builder.clone()) {
        Err(Failure::Setup(Error::NoModel { .. })) => {
            setup::ensure_model(&builder).await?;
            listen(builder.clone())?
        }
        started => started?,
    };
    let input = Input::open(agent.host())?;
    let (transcript, queue) =
        (Transcript::new(input.is_terminal()), first_line.into_iter().collect());
    let mut repl = Repl {
        host: agent.host().clone(),
        input,
        transcript,
        events,
        queue,
        steering: agent.steering(),
        takes_steering: false,
    };
    agent.start_servers();
    if let Some(editor) = repl.input.editor() {
        editor.set_raw(true)?;
        greet(&agent)?;
        repl.transcript.replay(agent.messages())?;
        for line in &repl.queue {
            console::print(&render::joined(render::request(line, "> ")))?;
        }
    }
    loop {
        let entry = match repl.queue.pop_front() {
            Some(line) => Entry::Line(line),
            None => repl.next_request(&mut agent).await?,
        };
        let line = match entry {
            Entry::Line(line) if line.trim().is_empty() => continue,
            Entry::Line(line) => line,
            Entry::Interrupt => {
                agent.close().await;
                return Ok(Exit::Interrupted);
            }
            Entry::End => return repl.leave(&mut agent).await,
        };
        let session = agent.session_id().to_owned();
        if repl.input.is_terminal() {
            repl.transcript.overview = Overview::of(&agent);
        }
        match chat::submit(&mut repl, &mut agent, &line, "", &CancellationToken::new()).await? {
            Response::Output(text) => console::print(&render::joined(render::diff(&text)))?,
            Response::Failed(error) => console::error(&error),
            Response::Turn(turn) => repl.end_turn(&mut agent, &turn).await?,
            Response::Goal(text) => repl.pursue(&text, &mut agent, builder.clone()).await?,
            Response::Exit => return repl.leave(&mut agent).await,
        }
        if agent.session_id() != session && repl.input.is_terminal() {
            repl.transcript.replay(agent.messages())?;
        }
    }
}

fn greet(agent: &Agent) -> Result<(), Failure> {
    let (workspace, settings) = (agent.host().workspace.display(), agent.settings());
    let mut facts = format!(
        " {workspace}\n{} · mode {} · /help · Ctrl+D leaves",
        settings.model, settings.mode
    );
    if !agent.messages().is_empty() {
        let messages = count(agent.messages().len(), "message");
        facts += &format!("\nsession {} ({messages})", agent.session_id());
    }
    Ok(console::print(&[Span::new("codeauto", style::STRONG), Span::line(&facts, style::FAINT)])?)
}

struct Repl {
    host: Host,
    input: Input,
    transcript: Transcript,
    events: UnboundedReceiver<Event>,
    /// Lines that were sent, and wait for the agent to be free.
    queue: VecDeque<String>,
    steering: Steering,
    /// A turn is running, which can be steered.
    takes_steering: bool,
}

impl Repl {
    /// Meanwhile it shows what ends in the background. Ctrl+C only clears the line, so that one too many
    /// does not end the session.
    async fn next_request(&mut self, agent: &mut Agent) -> Result<Entry, Failure> {
        agent.apply_mode_switch();
        let Some(editor) = self.input.editor() else { return self.input.prompt().await };
        editor.begin_prompt()?;
        self.transcript.overview = Overview::of(agent);
        while let Some(editor) = self.input.editor() {
            tokio::select! {
                Some(event) = self.events.recv() => self.transcript.show(&event)?,
                action = editor.read() => match action? {
                    Action::Send(line) => return Ok(Entry::Line(line)),
                    Action::End => break,
                    Action::Interrupt => drop(editor.draft.take()),
                    action => {
                        self.act(action, &CancellationToken::new()).await?;
                        agent.apply_mode_switch();
                    }
                },
            }
        }
        Ok(Entry::End)
    }

    async fn end_turn(&mut self, agent: &mut Agent, turn: &Turn) -> Result<(), Failure> {
        self.takes_steering = false;
        self.show_ending(turn)?;
        let unheard = self.steering.take();
        let mut is_idle = false;
        if let Some(editor) = self.input.editor() {
            // Words that came too late go on as a request, unless the turn went wrong.
            if turn.ending == Ending::Answered {
                self.queue.extend(unheard);
            } else {
                editor.draft.put_back(unheard);
            }
            is_idle = self.queue.is_empty() && editor.draft.text().is_empty();
        }
        let next = chat::after_turn(self, agent, turn, is_idle).await?;
        self.queue.extend(next);
        Ok(())
    }

    /// A run is paused by the signal of Ctrl+C, so it gets the terminal as a shell leaves it.
    async fn pursue(
        &mut self,
        text: &str,
        agent: &mut Agent,
        agents: AgentBuilder,
    ) -> Result<(), Failure> {
        self.set_raw(false)?;
        let start = Instant::now();
        match autodev::goal(text, agent, agents, &mut self.input).await {
            Err(Failure::Autodev(error)) => console::error(&error.to_string()),
            done => done?,
        }
        self.notify_after(start, News::Ended)?;
        self.set_raw(true)
    }

    /// Only if the work that began at `start` has taken long.
    fn notify_after(&self, start: Instant, news: News) -> Result<(), Failure> {
        if self.input.is_terminal() && start.elapsed() > LONG_WORK {
            console::notify(news)?;
        }
        Ok(())
    }

    fn set_raw(&mut self, is_raw: bool) -> Result<(), Failure> {
        Ok(self.input.editor().map_or(Ok(()), |editor| editor.set_raw(is_raw))?)
    }

    /// Of a key that was pressed while the agent works.
    async fn act(&mut self, action: Action, cancel: &CancellationToken) -> Result<(), Failure> {
        let overview = &mut self.transcript.overview;
        match action {
            Action::Send(line) if line.is_empty() => {}
            Action::Send(line) if self.takes_steering && !line.starts_with(['/', '!']) => {
                self.steering.send(line);
                overview.tasks.end_waits();
            }
            Action::Send(line) => match overview.tasks.answer(&line) {
                Some(Ok(text) | Err(text)) => console::print(&[Span::line(&text, style::FAINT)])?,
                None => self.queue.push_back(line),
            },
            Action::Escape | Action::Interrupt => cancel.cancel(),
            Action::End => {}
            Action::Background => overview.tasks.send_to_background(),
            Action::NextMode => {
                overview.mode = overview.mode.next();
                self.steering.switch_mode(overview.mode);
                console::print(&[Span::line(&format!("mode {}", overview.mode), style::FAINT)])?;
            }
            Action::PastePicture => match (paste_picture(&self.host).await, self.input.editor()) {
                (Ok(mention), Some(editor)) => editor.draft.attach_picture(mention),
                (Ok(_), None) => {}
                (Err(problem), _) => console::warn(&problem),
            },
        }
        Ok(())
    }

    async fn show(&mut self, event: Event, cancel: &CancellationToken) -> Result<(), Failure> {
        if let (Event::Approval(_) | Event::Question(_), Some(editor)) =
            (&event, self.input.editor())
        {
            for action in editor.wait_for_pause().await? {
                self.act(action, cancel).await?;
            }
        }
        if let (Event::Question(question), Some(editor)) = (&event, self.input.editor())
            && !cancel.is_cancelled()
        {
            editor.options.clone_from(&question.options);
        }
        self.transcript.show(&event)?;
        match event {
            _ if cancel.is_cancelled() => {}
            Event::Approval(approval) => approval::ask(approval, &mut self.input, cancel).await?,
            Event::Question(question) => match self.input.answer(|_| true).await? {
                Entry::Line(answer) => question.answer(answer),
                Entry::Interrupt => cancel.cancel(),
                Entry::End => {}
            },
            _ => {}
        }
        Ok(())
    }

    fn show_ending(&self, turn: &Turn) -> Result<(), Failure> {
        match &turn.ending {
            Ending::Answered => {}
            ending @ Ending::Failed(_) => console::error(&ending.to_string()),
            ending => console::remark(&[Span::line(&ending.to_string(), style::WARNING)]),
        }
        if self.input.is_terminal() && turn.steps > 0 {
            let steps = count(turn.steps as usize, "step");
            let mut facts = format!("{steps} · {}", turn.spend);
            facts.extend(
                render::running_tasks(&self.transcript.overview).map(|text| format!(" · {text}")),
            );
            console::print(&[Span::new(format!("{facts}\n\n"), style::FAINT)])?;
        }
        Ok(())
    }

    async fn leave(&mut self, agent: &mut Agent) -> Result<Exit, Failure> {
        let wait = if self.input.is_terminal() { chat::PERSON_WAIT } else { chat::SCRIPT_WAIT };
        let cancel = CancellationToken::new();
        self.watch(chat::reflect(agent, wait, &cancel), &cancel).await?;
        self.set_raw(false)?;
        agent.close().await;
        Ok(Exit::Done)
    }
}

impl FrontEnd for Repl {
    type Error = Failure;

    fn begin_turn(&mut self, _: &str) {
        self.takes_steering = true;
    }

    async fn watch<T>(
        &mut self,
        work: impl Future<Output = T>,
        cancel: &CancellationToken,
    ) -> Result<T, Failure> {
        let (mut work, mut interrupt, since) =
            (pin!(work), pin!(tokio::signal::ctrl_c()), Instant::now());
        let done = loop {
            let hint = match self.queue.front() {
                Some(line) => format!("Esc interrupts · then {line}"),
                None if self.transcript.overview.runs_command => {
                    "Esc interrupts · Ctrl+B background · type to steer".to_owned()
                }
                None if self.takes_steering => "Esc interrupts · type to steer".to_owned(),
                None => "Esc interrupts".to_owned(),
            };
            let is_terminal = self.input.is_terminal();
            let next_action = async {
                match self.input.editor() {
                    Some(editor) => editor.next_action().await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                biased;
                Ok(()) = &mut interrupt, if !cancel.is_cancelled() => cancel.cancel(),
                Some(event) = self.events.recv() => {
                    if matches!(event, Event::Approval(_) | Event::Question(_)) {
                        self.notify_after(since, News::Question)?;
                    }
                    self.show(event, cancel).await?;
                }
                done = &mut work => break done,
                action = next_action => {
                    if let Some(action) = action? {
                        self.act(action, cancel).await?;
                    }
                }
                () = tokio::time::sleep(SPINNER_FRAME), if is_terminal => {}
            }
            if let Some(editor) = self.input.editor().filter(|_| self.events.is_empty()) {
                editor.draw(self.transcript.status(since, &hint))?;
            }
        };
        while let Ok(event) = self.events.try_recv() {
            self.show(event, cancel).await?;
        }
        if !cancel.is_cancelled() {
            self.notify_after(since, News::Ended)?;
        }
        self.transcript.keep_output()?;
        self.transcript.settle()?;
        Ok(done)
    }
}
