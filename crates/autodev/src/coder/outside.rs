//! Another program as the coder: Claude Code, Codex, Gemini CLI, opencode, an ACP agent or any command.
//!
//! It is started anew for each turn, so that nothing of it runs during the checks. Its output is read
//! as [`Signal`]s. They serve to show and count its work and to wait for it, but never to judge it.

mod acp;
mod answer_file;
mod events;
mod ledger;
mod place;
mod presets;
mod process;
mod program;
mod trouble;
mod turn;

use std::collections::BTreeSet;
use std::time::Duration;

use codeauto_core::internal::Mode;
use codeauto_core::internal::host::Host;
use codeauto_core::internal::mask::STAND_IN;
use codeauto_core::internal::seal::Grant;
use codeauto_core::internal::shell::Shell;
use codeauto_core::internal::text::one_line;
use codeauto_core::{AgentBuilder, ToolCall, async_trait};
use tokio::time::{Instant, timeout};

use self::answer_file::AnswerFile;
use self::events::Signal;
use self::ledger::Ledger;
pub(super) use self::place::Place;
pub(crate) use self::program::Program;
use self::program::Start;
use self::trouble::{Trouble, TroubleKind};
use self::turn::Turn;
use super::{Coder, CoderReply, Role};
use crate::error::{Error, Result, refuse};
use crate::meter::{Meter, Wait};
use crate::reporter::{Progress, Reporter};
use crate::state::Status;

/// How often the budget and the clock are looked at.
const TICK: Duration = Duration::from_millis(200);
/// For a program to save its conversation and exit, once it has ended its turn.
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);
const TRIAL_TIMEOUT: Duration = Duration::from_secs(90);
/// After so many at one prompt, the fault is that prompt's if the program answers another.
const MAX_FAILURES: u32 = 3;
const MAX_WORDS_BYTES: usize = 64 << 10;
const TRIAL_PROMPT: &str =
    "This only tests the connection. Use no tool, and answer with the word ok.";
const INTERRUPTED: &str = "You were interrupted by an error of your provider's. Go on with this:";
const NO_MEMORY: &str =
    "# Since then\nYou have worked on this, and what you did is in the project.";

/// What a program gets from the run.
pub(super) struct Surroundings {
    /// It has the settings and the environment.
    pub(super) builder: AgentBuilder,
    /// The user's own, from whose workspace a command's path starts.
    pub(super) host: Host,
    pub(super) meter: Meter,
    pub(super) reporter: Reporter,
    /// For one turn.
    pub(super) timeout: Duration,
}

/// One conversation with a program.
pub(super) struct OutsideCoder {
    run: Surroundings,
    program: Program,
    role: Role,
    place: Place,
    shell: Shell,
    /// Lets the workspace reach the program's provider.
    _provider: Option<Grant>,
    answer_file: AnswerFile,
    /// The program's id for the conversation, if it can resume that.
    session: Option<String>,
    /// What goes before its next prompt.
    briefing: String,
    /// All that it has been told, for a start that resumes nothing.
    prompts: Vec<String>,
    ledger: Ledger,
    written: BTreeSet<String>,
}

/// How one start of the program came to its end.
enum Ending {
    /// With its last words.
    Finished(String),
    Failed(Trouble),
}

impl OutsideCoder {
    pub(super) fn new(
        run: Surroundings,
        program: Program,
        role: Role,
        place: Place,
    ) -> Result<Self> {
        let answer_file = AnswerFile::new(role)?;
        let shell = place.shell(&run.builder.survey()?.1).writing(answer_file.folder());
        Ok(Self {
            _provider: shell.admit(&program.needs(&run.host))?,
            shell,
            ledger: Ledger::new(run.meter.clone()),
            answer_file,
            session: None,
            briefing: String::new(),
            prompts: Vec::new(),
            written: BTreeSet::new(),
            run,
            program,
            role,
            place,
        })
    }

    /// Refuses a program that could not work, or not under the run's limits. Otherwise it says what
    /// is enforced.
    pub(super) async fn try_out(mut self) -> Result<String> {
        let name = self.program.to_string();
        let settings = self.run.builder.survey()?.0;
        if !matches!(settings.mode, Mode::Auto | Mode::Bypass) {
            return refuse(format!(
                "{name} runs commands without asking, so mode {} cannot be kept. Use mode auto or bypass.",
                settings.mode
            ));
        }
        if !self.shell.sandbox.has_network() {
            return refuse(format!(
                "{name} needs the network to reach its model. Leave out --no-network, or the setting network."
            ));
        }
        self.program.check_budget(self.run.meter.budget())?;
        self.program.check_is_installed(&self.shell, &self.run.host)?;
        if settings.guards_tools() {
            self.run.reporter.warn(format!(
                "Your deny rules and hooks do not hold for {name}, which has its own. The sandbox and the gates do."
            ));
        }
        self.try_login().await?;
        if self.run.meter.budget().usd.is_some() && self.run.meter.used().spend.cost.is_none() {
            return refuse(format!(
                "--budget-usd needs a price for every token, and none is known for {name}. Use --budget-tokens."
            ));
        }
        let confinement = match self.shell.sandbox.is_enforced() {
            true => "runs in the sandbox, and can also write its own state",
            false => "runs without our sandbox",
        };
        Ok(format!(
            "{name} {confinement}. Every gate holds, and our permission rules and hooks do not. It reports {}",
            self.program.reports()
        ))
    }

    /// Asks the program whether it is logged in, and if that settles nothing, asks its model for a word.
    async fn try_login(&mut self) -> Result<()> {
        if matches!(self.program, Program::Command(_)) {
            return Ok(());
        }
        let asking = self.program.says_it_is_logged_in(&self.shell, &self.run.host);
        if self.run.meter.unless_halted(asking).await? {
            return Ok(());
        }
        // An ACP agent asks for a login as soon as a session is opened.
        let prompt = matches!(self.program, Program::Preset(..)).then_some(TRIAL_PROMPT);
        self.run.reporter.note(format!("Trying {}.", self.program));
        let turn = self.start(prompt.map(|prompt| (prompt, prompt)))?;
        match self.follow(turn, TRIAL_TIMEOUT).await? {
            Ending::Finished(_) => Ok(()),
            Ending::Failed(Trouble { kind: TroubleKind::Passing(_), .. }) => Ok(()),
            Ending::Failed(trouble) => refuse(self.program.with_cure(&trouble)),
        }
    }

    /// A stored conversation of the test author's would give the hidden tests away.
    fn is_kept(&self) -> bool {
        self.role != Role::TestAuthor
    }

    /// `prompts` are the one for a conversation that is resumed, and the one for a new one.
    fn start(&mut self, prompts: Option<(&str, &str)>) -> Result<Turn> {
        let start = Start {
            session: self.session.as_deref(),
            answer_file: self.answer_file.path(),
            role: self.role,
            is_kept: self.is_kept(),
            is_bypass: self.run.builder.survey()?.0.mode == Mode::Bypass,
        };
        let command = self.program.command(&start, &self.shell, &self.run.host);
        let turn = command.and_then(|command| {
            Turn::start(command, &self.program, self.session.as_deref(), prompts)
        });
        turn.map_err(|error| Error::Failed(format!("{} cannot be started: {error}", self.program)))
    }

    /// Reads a turn's signals to its end. The program and all that it has started end with it.
    async fn follow(&mut self, mut turn: Turn, limit: Duration) -> Result<Ending> {
        let started = Instant::now();
        let mut ended_at = None::<Instant>;
        let mut checked_at = started;
        let mut words = String::new();
        let earlier_session = self.session.take();
        self.ledger.begin_turn();
        let failure = loop {
            if ended_at.is_some_and(|at| at.elapsed() > EXIT_TIMEOUT) {
                break None;
            }
            if ended_at.is_none() && checked_at.elapsed() >= TICK {
                self.run.meter.check()?;
                checked_at = Instant::now();
                if started.elapsed() > limit {
                    break Some(Trouble::other(format!("it was still running after {limit:?}")));
                }
            }
            let Ok(signal) = timeout(TICK, turn.next()).await else { continue };
            match signal {
                Signal::Session(id) => {
                    if self.session.is_none() && earlier_session.as_ref() != Some(&id) {
                        self.ledger.begin_conversation();
                    }
                    // It will be an argument, where it must not pass for a flag.
                    self.session = Some(id).filter(|id| self.is_kept() && !id.starts_with('-'));
                }
                Signal::Call(call) => {
                    words.clear();
                    self.show(call);
                }
                Signal::Words(more) => {
                    words.push_str(&more);
                    words.drain(
                        ..words.ceil_char_boundary(words.len().saturating_sub(MAX_WORDS_BYTES)),
                    );
                }
                Signal::Request { id, usage, cost } => self.ledger.add_request(id, usage, cost),
                Signal::Total { usage, cost } => self.ledger.settle(usage, cost),
                Signal::TotalCost(cost) => self.ledger.settle_cost(cost),
                Signal::Ended => ended_at = Some(Instant::now()),
                Signal::Failed(trouble) => break Some(trouble),
                Signal::Exited(trouble) => break trouble.filter(|_| ended_at.is_none()),
            }
        };
        turn.stop().await;
        Ok(match failure {
            Some(trouble) => {
                Ending::Failed(Trouble { text: self.shell.redact(trouble.text), ..trouble })
            }
            None => Ending::Finished(self.shell.redact(words)),
        })
    }

    fn show(&mut self, mut call: ToolCall) {
        if let Some(path) = events::file_written(&call) {
            self.written.extend(self.place.name_of(path.as_ref()));
        }
        // `watch` reads calls from a file, which keeps them too.
        if self.is_kept() {
            // Some programs number their calls anew in each turn.
            call.id = codeauto_sys::short_id();
            call.input = serde_json::from_str(&self.shell.redact(call.input.to_string()))
                .unwrap_or_default();
            self.run.reporter.send(Progress::Calling(call));
        }
    }

    /// Asks for a word in a conversation of its own.
    async fn answers_trial(&mut self) -> Result<bool> {
        let session = self.session.take();
        let mut other_ledger = Ledger::new(self.run.meter.clone());
        std::mem::swap(&mut self.ledger, &mut other_ledger);
        let turn = self.start(Some((TRIAL_PROMPT, TRIAL_PROMPT)))?;
        let ending = self.follow(turn, TRIAL_TIMEOUT).await?;
        self.ledger = other_ledger;
        self.session = session;
        Ok(matches!(ending, Ending::Finished(_)))
    }

    /// Gives the program one prompt, as often as it takes for it to get through to its model.
    async fn tell(&mut self, text: &str) -> Result<CoderReply> {
        let text = &self.shell.redact(text.to_owned());
        self.prompts.push(text.clone());
        let whole = self.prompts.join(&format!("\n\n{NO_MEMORY}\n"));
        let mut news = text.clone();
        let mut retries = 0;
        // Those for which no end was stated.
        let mut failures = 0;
        loop {
            let wait = self.run.meter.wait_for_provider().await;
            self.run.meter.check()?;
            if wait == Wait::LeftToAnother {
                return Ok(CoderReply::AtLimit);
            }
            let answers_others = failures + 1 >= MAX_FAILURES && self.answers_trial().await?;
            let earlier_session = self.session.clone();
            let turn = self.start(Some((&news, &whole)))?;
            let trouble = match self.follow(turn, self.run.timeout).await? {
                Ending::Finished(words) => return Ok(CoderReply::Done(words)),
                Ending::Failed(trouble) => trouble,
            };
            let cause = format!("{}: {}", self.program, trouble.text);
            match trouble.kind {
                TroubleKind::Passing(None) | TroubleKind::Unknown if answers_others => {
                    return Ok(CoderReply::KeepsFailing(format!(
                        "Its turn has failed {} times, though other requests get an answer. {cause}",
                        failures + 1
                    )));
                }
                // A turn that the program reports as failed is no attempt, whatever its words.
                TroubleKind::Passing(_) | TroubleKind::Unknown => {
                    let wait = trouble.kind.stated_wait();
                    failures += u32::from(wait.is_none());
                    self.session = self.session.take().or(earlier_session);
                    self.run.meter.back_off(cause.trim_end_matches('.'), wait, retries);
                    news = format!("{INTERRUPTED}\n\n{text}");
                    retries += 1;
                }
                // No later item would fare better.
                TroubleKind::Login | TroubleKind::Lasting => {
                    self.run.meter.halt(Status::Stopped, self.program.with_cure(&trouble));
                    return Err(Error::Halted);
                }
                // It has not found the conversation, so it gets a new one.
                TroubleKind::Exit if earlier_session.is_some() && self.session.is_none() => {}
                // An exit code says nothing of the work, so the gates decide.
                TroubleKind::Exit => {
                    self.run.reporter.warn(&cause);
                    return Ok(CoderReply::Exited(cause));
                }
                TroubleKind::Other => return Ok(CoderReply::Aborted(cause)),
            }
        }
    }
}

#[async_trait(?Send)]
impl Coder for OutsideCoder {
    fn brief(&mut self, text: String) {
        self.briefing = text + "\n\n";
    }

    async fn prompt(&mut self, text: &str) -> Result<CoderReply> {
        let mut text = std::mem::take(&mut self.briefing) + text;
        for words in self.run.builder.take_steering() {
            text.push_str(&format!("\n\nThe user says: {words}"));
        }
        if self.prompts.is_empty() {
            text.push_str(&self.answer_file.instructions());
            if !self.shell.mask.is_empty() {
                text.push_str(&format!("\nYour files and variables have {STAND_IN} in the place of the user's secrets. The controller's checks get the real values."));
            }
        }
        let is_preset = matches!(self.program, Program::Preset(..));
        let mut fault = String::new();
        for _ in 0..2 {
            let reply = self.tell(&text).await?;
            if !is_preset {
                self.ledger.expect_cost();
            }
            fault = match (self.answer_file.take(&self.shell), reply) {
                (Ok(Some(answer)), CoderReply::Done(_) | CoderReply::Exited(_)) => {
                    return Ok(answer);
                }
                (Err(fault), CoderReply::Done(_)) => one_line(&fault, 300),
                // All else that a command prints is its log.
                (_, CoderReply::Done(words))
                    if matches!(self.program, Program::Command(_)) && self.role == Role::Coder =>
                {
                    let last_line = words.trim_end().lines().last().unwrap_or_default();
                    return Ok(CoderReply::Done(last_line.to_owned()));
                }
                (_, reply) => return Ok(reply),
            };
            text = format!("Your answer file could not be read: {fault}. Write it again.");
        }
        Ok(CoderReply::Aborted(format!("its answer file could not be read: {fault}")))
    }

    fn files_written(&self) -> BTreeSet<String> {
        self.written.clone()
    }

    async fn close(self: Box<Self>) -> Result<()> {
        self.place.remove()
    }
}
