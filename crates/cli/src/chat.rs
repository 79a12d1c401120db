//! What a chat does with a line, whichever front end it came from. The REPL, the TUI and ACP keep
//! only their own input and drawing.

use std::time::Duration;

use codeauto_core::internal::commands::{self, Outcome};
use codeauto_core::{Agent, CancellationToken, Spend, Turn};

/// How long a script, and a person, wait at the end for a reflection. A slower one is saved for later.
pub const SCRIPT_WAIT: Duration = Duration::from_secs(10);
pub const PERSON_WAIT: Duration = Duration::from_secs(1);

pub trait FrontEnd {
    type Error;

    /// Runs `work`, and meanwhile shows the agent's events and puts its questions to the user.
    async fn watch<T>(
        &mut self,
        work: impl Future<Output = T>,
        cancel: &CancellationToken,
    ) -> Result<T, Self::Error>;

    /// `line` has turned out to be a prompt, and its turn starts now.
    fn begin_turn(&mut self, _line: &str) {}
}

pub enum Response {
    Output(String),
    Failed(String),
    Turn(Turn),
    /// The text after `/goal`, for autodev.
    Goal(String),
    Exit,
}

/// Carries out a command, or runs a turn. `context` is appended to a prompt, and unlike `line` is
/// not searched for commands and mentions.
pub async fn submit<F: FrontEnd>(
    front_end: &mut F,
    agent: &mut Agent,
    line: &str,
    context: &str,
    cancel: &CancellationToken,
) -> Result<Response, F::Error> {
    Ok(match front_end.watch(commands::interpret(agent, line, cancel), cancel).await? {
        Outcome::Show(text) => Response::Output(text),
        Outcome::Failed(error) => Response::Failed(error),
        Outcome::Goal(text) => Response::Goal(text),
        Outcome::Exit => Response::Exit,
        Outcome::Prompt(prompt) => {
            agent.attach_mentions(&prompt);
            front_end.begin_turn(line);
            Response::Turn(front_end.watch(agent.run(&(prompt + context), cancel), cancel).await?)
        }
    })
}

/// Returns the user's next line, if they are idle and have been asked for one.
pub async fn after_turn<F: FrontEnd>(
    front_end: &mut F,
    agent: &mut Agent,
    turn: &Turn,
    is_idle: bool,
) -> Result<Option<String>, F::Error> {
    let cancel = CancellationToken::new();
    let asking = cancel.run_until_cancelled(commands::after_turn(agent, turn, is_idle));
    Ok(front_end.watch(asking, &cancel).await?.flatten())
}

/// Waits for the reflections that are under way, and returns what they cost.
pub async fn reflect(agent: &mut Agent, wait: Duration, cancel: &CancellationToken) -> Spend {
    cancel.run_until_cancelled(agent.finish_reflecting(wait)).await.unwrap_or_default()
}

/// Ends a chat that nobody is watching any more.
pub async fn close(agent: &mut Agent) {
    agent.finish_reflecting(PERSON_WAIT).await;
    agent.close().await;
}
