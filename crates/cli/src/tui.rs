//! The full-screen front end.
//!
//! [`app`] is the state, which [`keys`] and [`events`] change and [`draw`] shows; none of them
//! touches the terminal. [`screen`] does, and this file joins them to the agent.

mod app;
mod dialog;
mod draw;
mod events;
mod keys;
mod screen;
#[cfg(test)]
mod tests;
mod transcript;

use codeauto_autodev::Options;
use codeauto_core::internal::Restores;

use codeauto_core::internal::overview::Overview;
use codeauto_core::internal::session::{self, Listing};
use codeauto_core::{Agent, AgentBuilder, CancellationToken, Ending};

use self::dialog::Picker;
use self::screen::{Closed, Screen, Update};
use crate::autodev::{self, GoalCommand, Request};
use crate::chat::{self, FrontEnd, Response};
use crate::failure::{Exit, Failure};
use crate::render::style;

/// The terminal may fail a moment before the signal says that it has gone.
const HANG_UP_DELAY: std::time::Duration = std::time::Duration::from_millis(200);

/// With `goal`, it starts on that, and ends with the exit code of the last run. `first_line` is taken
/// as if it had been typed.
pub async fn run(
    builder: AgentBuilder,
    goal: Option<Options>,
    first_line: Option<String>,
) -> Result<Exit, Failure> {
    crate::setup::ensure_model(&builder).await?;
    let mut screen = Screen::open(&builder.host()?)?;
    screen.app.queue.extend(first_line);
    let updates = screen.sender();
    let builder = builder.on_event(move |event| drop(updates.send(Update::Agent(Box::new(event)))));
    let agent = builder.clone().build()?;
    let mut tui = Tui { screen, agent, builder, last_run: Exit::Done };
    let is_run = goal.is_some();
    let ended = tui.chat(goal).await;
    let Tui { screen, mut agent, last_run, .. } = tui;
    let exit = if is_run { last_run } else { Exit::Done };
    drop(screen);
    chat::close(&mut agent).await;
    match ended {
        Closed::ByUser if agent.messages().is_empty() => Ok(exit),
        Closed::ByUser => {
            crate::console::say(&format!(
                "To go on: codeauto --tui --resume {}",
                agent.session_id()
            ))?;
            Ok(exit)
        }
        Closed::BySignal => Ok(Exit::Interrupted),
        Closed::Broken(error) => Err(error.into()),
    }
}

struct Tui {
    screen: Screen,
    agent: Agent,
    builder: AgentBuilder,
    last_run: Exit,
}

impl Tui {
    async fn chat(&mut self, goal: Option<Options>) -> Closed {
        self.agent.start_servers();
        self.screen.app.steering = self.agent.steering();
        self.screen.app.replay(self.agent.messages());
        let chatting = async {
            if let Some(goal) = goal {
                self.screen.app.overview = Overview::of(&self.agent);
                self.last_run = self.pursue(self.builder.clone(), goal).await?;
            }
            loop {
                self.screen.app.overview = Overview::of(&self.agent);
                let line = self.screen.next_line().await?;
                if let Some(line) = self.complete_with_picker(line).await? {
                    self.carry_out(&line).await?;
                }
            }
        };
        let Err::<std::convert::Infallible, _>(closed) = chatting.await;
        closed
    }

    /// A bare `/resume`, `/model` or `/rewind` gets its arguments from a list.
    async fn complete_with_picker(&mut self, line: String) -> Result<Option<String>, Closed> {
        let arguments = match line.trim() {
            "/resume" => self.pick_session().await?,
            "/model" => {
                let settings = self.agent.settings();
                let models = match self.agent.list_models().await {
                    Ok(offered) if !offered.is_empty() => offered,
                    _ => codeauto_llm::models_like(&settings.model),
                };
                let models = [settings.models.names(), models].concat();
                self.screen.pick("Choose a model, or type any name", models, true).await?
            }
            "/rewind" if !self.agent.turns().is_empty() => {
                let turns = self.agent.turns().into_iter().enumerate().rev();
                let rows = turns.map(|(index, label)| format!("{} {label}", index + 1)).collect();
                let Some(turn) = self.screen.pick("Go back to before", rows, false).await? else {
                    return Ok(None);
                };
                let what = [Restores::Both, Restores::Files, Restores::Conversation]
                    .map(|restores| restores.to_string());
                let restores =
                    self.screen.pick("Restore files and conversation?", what.into(), false).await?;
                let number = turn.split(' ').next().unwrap_or_default();
                restores.map(|restores| format!("{number} {restores}"))
            }
            _ => return Ok(Some(line)),
        };
        Ok(arguments.map(|arguments| format!("{} {arguments}", line.trim())))
    }

    async fn pick_session(&mut self) -> Result<Option<String>, Closed> {
        let row = |session: &Listing| {
            format!("{}  {}  {}", session.id, session.updated_here(), session.title)
        };
        let here = session::list(self.agent.host()).iter().map(row).collect();
        let everywhere = session::list_all(self.agent.host()).iter().map(row).collect();
        let mut picker = Picker::new("Resume a session (Tab: all projects)", here, false);
        picker.other_list = Some(("Resume any session (Tab: this project)".to_owned(), everywhere));
        Ok(self.screen.ask(picker).await?.and_then(|row| row.split(' ').next().map(str::to_owned)))
    }

    async fn carry_out(&mut self, line: &str) -> Result<(), Closed> {
        let Self { screen, agent, .. } = self;
        let place = |agent: &Agent| (agent.session_id().to_owned(), agent.turns().len());
        let before = place(agent);
        let response = chat::submit(screen, agent, line, "", &CancellationToken::new()).await?;
        let app = &mut screen.app;
        if !matches!(response, Response::Turn(_)) {
            // A command may have opened another session, or rewound this one.
            if place(agent) != before {
                app.replay(agent.messages());
            }
            // Shift+Tab shows its effect in the header alone.
            if line.starts_with(keys::CYCLE_MODE) && matches!(response, Response::Output(_)) {
                return Ok(());
            }
            app.show_request(line);
        }
        match response {
            Response::Output(text) => app.show_output(&text),
            Response::Failed(error) => app.show_remark(&error, style::BAD),
            Response::Turn(turn) => {
                app.end_turn();
                match &turn.ending {
                    Ending::Answered => {}
                    ending @ Ending::Failed(_) => app.show_remark(&ending.to_string(), style::BAD),
                    ending => app.show_remark(&ending.to_string(), style::WARNING),
                }
                let is_idle = app.queue.is_empty() && app.draft.text().is_empty();
                app.overview = Overview::of(agent);
                let next = chat::after_turn(screen, agent, &turn, is_idle).await?;
                screen.app.queue.extend(next);
            }
            Response::Goal(text) => self.control_goal(&text).await?,
            Response::Exit => return Err(Closed::ByUser),
        }
        Ok(())
    }

    async fn control_goal(&mut self, text: &str) -> Result<(), Closed> {
        let reporter = self.screen.reporter();
        let request = autodev::control(text, &mut self.agent, &reporter);
        self.screen.take_updates();
        match request {
            Ok(Request::Show(output)) => self.screen.app.show_output(&output),
            Ok(Request::Run(options)) => {
                let agents = autodev::agents_like(&self.agent, self.builder.clone());
                self.last_run = self.pursue(agents, *options).await?;
            }
            Err(error) => self.screen.app.show_remark(&error.to_string(), style::BAD),
        }
        Ok(())
    }

    async fn pursue(&mut self, agents: AgentBuilder, options: Options) -> Result<Exit, Closed> {
        let (reporter, pause) = (self.screen.reporter(), CancellationToken::new());
        let agents = agents.steering(self.screen.app.steering.clone());
        self.screen.app.takes_steering = true;
        let hang_up = codeauto_sys::signals::hang_up();
        let closed = CancellationToken::new();
        // The run outlasts the terminal, and is paused if the screen closes in any other way.
        let pause_unless_hung_up = async {
            closed.cancelled().await;
            if tokio::time::timeout(HANG_UP_DELAY, hang_up).await.is_err() {
                pause.cancel();
            }
            std::future::pending().await
        };
        let running = async {
            tokio::select! {
                ended = codeauto_autodev::run(agents, options, reporter, &pause) => ended,
                never = pause_unless_hung_up => never,
            }
        };
        let ended = self.screen.during_or_closed("Starting", [&pause, &closed], running).await?;
        let app = &mut self.screen.app;
        app.end_turn();
        app.goal = None;
        match ended {
            Ok(report) => {
                app.show_output(&autodev::share_report(&mut self.agent, &report));
                app.hint = (!report.is_completed()).then_some("/goal resume goes on");
                Ok(autodev::exit_of(&report, &pause))
            }
            Err(error) => {
                app.show_remark(&error.to_string(), style::BAD);
                Ok(Failure::Autodev(error).exit())
            }
        }
    }
}

impl FrontEnd for Screen {
    type Error = Closed;

    async fn watch<T>(
        &mut self,
        work: impl Future<Output = T>,
        cancel: &CancellationToken,
    ) -> Result<T, Closed> {
        self.during("Working", cancel, work).await
    }

    fn begin_turn(&mut self, line: &str) {
        self.app.show_request(line);
        self.app.takes_steering = true;
    }
}

/// Whether `line` asks the run to pause, which must not wait in line behind that run.
fn asks_to_pause(line: &str) -> bool {
    line.strip_prefix("/goal ").is_some_and(|text| matches!(text.parse(), Ok(GoalCommand::Pause)))
}
