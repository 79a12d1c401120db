//! `/goal`: the way from a chat to a run, and back.

use codeauto_autodev::{self as autodev, Options, Report, Reporter};
use codeauto_core::internal::text::clip;
use codeauto_core::internal::{Mode, SessionChoice};
use codeauto_core::{Agent, AgentBuilder};

use super::goal::GoalCommand;
use super::output::{NO_RUN, printing, status};
use super::session::work;
use crate::console;
use crate::failure::Failure;
use crate::input::Input;

const MAX_REPORT_CHARS: usize = 12_000;
const HOW_TO_DECIDE: &str =
    "In this chat: /goal show N, accept N, retry N --hint TEXT, answer N TEXT, drop N";

/// `/goal` in the REPL.
pub async fn goal(
    text: &str,
    chat: &mut Agent,
    agents: AgentBuilder,
    input: &mut Input,
) -> Result<(), Failure> {
    let output = match control(text, chat, &printing())? {
        Request::Show(output) => output,
        Request::Run(options) => {
            let (report, _) = work(agents_like(chat, agents), *options, input).await?;
            share_report(chat, &report)
        }
    };
    Ok(console::say(&output)?)
}

/// What a `/goal` line leaves for the front end to do.
pub enum Request {
    Show(String),
    Run(Box<Options>),
}

pub fn control(text: &str, chat: &mut Agent, reporter: &Reporter) -> Result<Request, Failure> {
    let host = chat.host();
    Ok(Request::Show(match text.parse()? {
        GoalCommand::Status => status(host, None)?,
        GoalCommand::Pause => autodev::pause(host, None, false)?,
        GoalCommand::Clear => autodev::clear(host, None, reporter)?,
        GoalCommand::Show(item) => autodev::show(host, None, &item)?,
        GoalCommand::Report => match autodev::report(host, None)? {
            Some(report) => share_report(chat, &report),
            None => NO_RUN.to_owned(),
        },
        GoalCommand::Run(mut options) => {
            options.conversation = Some(chat.dialogue());
            return Ok(Request::Run(options));
        }
    }))
}

/// A run has the chat's model. Its mode is `auto`, unless the chat's is `plan` or `bypass`.
pub fn agents_like(chat: &Agent, agents: AgentBuilder) -> AgentBuilder {
    let settings = chat.settings();
    let mode =
        matches!(settings.mode, Mode::Plan | Mode::Bypass).then(|| settings.mode.to_string());
    agents
        .setting("provider", settings.provider_of_session())
        .setting("model", settings.model_as_named.as_str())
        .setting("permissionMode", mode)
        .session(SessionChoice::New)
}

/// Tells the chat's model the report, and returns it for the user.
pub fn share_report(chat: &mut Agent, report: &Report) -> String {
    let mut text = report.to_string();
    if report.needs_person() {
        text = format!("{}\n{HOW_TO_DECIDE}", text.trim_end());
    }
    let opening = "The user ran autodev, which works apart from this chat. Only they can decide on its items.";
    chat.inform(
        "goal",
        &format!("{opening}\n{}\n\n{}", report.summary(), clip(&text, MAX_REPORT_CHARS)),
    );
    text
}
