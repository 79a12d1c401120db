use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::typing;
use super::{Cause, Tool, ToolContext, ToolError, ToolOutput};
use crate::base::Event;
use crate::env::Env;
use crate::permissions::{Effect, Mode, Secrets, hidden_paths};
use crate::shell::{Shell, Task, Tasks, Until, describe};

const DEFAULT_TIMEOUT: u32 = 120;
/// A program may wait for input without having printed anything.
const FIRST_PROMPT_WAIT: Duration = Duration::from_secs(5);
const HOW_TO_FOLLOW: &str = "You are told when it ends. If you need its result, wait for it with background_tasks before you answer.";
/// The exit code of a shell that did not find the program.
const NOT_FOUND: i32 = 127;

pub(super) struct RunCommand(pub(super) Tasks);

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    command: String,
    /// The Java CodeAuto's way to run a program without a shell.
    #[serde(default)]
    #[schemars(skip)]
    args: Vec<String>,
    /// Folder to start in. Default: the workspace.
    #[serde(default)]
    cwd: String,
    /// Seconds to wait. Default 120.
    timeout: Option<u32>,
    /// Return at once and keep it running, for servers and watchers.
    #[serde(default)]
    background: bool,
    /// Give it a terminal to type into, for a REPL, a debugger or questions.
    #[serde(default)]
    terminal: bool,
    /// Type command as a line into this task's terminal. ^C and ^D are those keys.
    #[serde(default, alias = "taskId")]
    task_id: String,
}

impl Args {
    fn wait(&self) -> Duration {
        Duration::from_secs(self.timeout.unwrap_or(DEFAULT_TIMEOUT).max(1).into())
    }

    fn script(&self) -> String {
        let words = [&self.command].into_iter().chain(&self.args).map(String::as_str);
        // Only a NUL cannot be quoted, and no program can be started with one.
        if self.args.is_empty() {
            self.command.clone()
        } else {
            shlex::try_join(words).unwrap_or_else(|_| "\0".to_owned())
        }
    }
}

impl Tool for RunCommand {
    type Args = Args;

    fn name(&self) -> &str {
        "run_command"
    }

    fn description(&self) -> &str {
        "Run a shell command. Each call starts afresh: cd and variables do not carry over. Long output is cut in the middle."
    }

    fn effects(&self, args: &Args) -> Vec<Effect> {
        if args.task_id.is_empty() {
            vec![Effect::run(args.script(), &args.cwd)]
        } else {
            typing::effects(&self.0, &args.task_id, &args.command)
        }
    }

    fn preview(&self, args: &Args, _: &ToolContext) -> Result<Option<String>, ToolError> {
        Ok(Some(if !args.task_id.is_empty() {
            typing::preview(&self.0, &args.task_id, &args.command)?
        } else if args.cwd.is_empty() {
            args.script()
        } else {
            format!("# in {}\n{}", args.cwd, args.script())
        }))
    }

    async fn run(&self, args: Args, context: &ToolContext) -> Result<ToolOutput, ToolError> {
        if !args.task_id.is_empty() {
            return typing::type_line(&self.0, &args.task_id, &args.command, args.wait()).await;
        }
        let is_read_only = context.only_reads && context.policy.mode != Mode::Bypass;
        let secrets = match (context.is_approved, is_read_only) {
            (true, _) => Secrets::None,
            (false, true) => Secrets::All,
            (false, false) => Secrets::Personal,
        };
        // To git a hidden file looks changed, which would alarm a user who typed the command.
        let hidden = || match context.seen.is_users {
            true => Vec::new(),
            false => hidden_paths(&context.policy, secrets, &context.env.guards.shared),
        };
        let shell = context.env.shell.for_call(is_read_only, hidden);
        let failure = match execute(&args, &shell, context).await {
            Err(failure) => failure,
            done => return done,
        };
        match shell.sandbox.explain_blocking(&failure.message) {
            Some(_)
                if !is_read_only
                    && shell.sandbox.seal().is_none()
                    && context.require(Effect::LeaveSandbox).await.is_ok() =>
            {
                execute(&args, &shell.without_sandbox(), context).await
            }
            Some(explanation) => Err(format!("{failure}\n{explanation}").into()),
            None => Err(failure),
        }
    }
}

async fn execute(
    args: &Args,
    shell: &Shell,
    context: &ToolContext,
) -> Result<ToolOutput, ToolError> {
    let directory = context.resolve(&args.cwd)?;
    if !directory.is_dir() {
        let folder = directory.display();
        return Err(format!("The folder {folder} does not exist, so nothing was run.").into());
    }
    let mut task = Task::start(shell, args.script(), &directory, args.terminal)
        .map_err(|error| format!("The command could not be started: {error}"))?;
    let ToolContext { tasks, env: Env { events, .. }, .. } = context;
    let id = task.id.clone();
    if args.terminal {
        tasks.add(task, events);
        tasks.wait(&id, Until::Quiet { typed: "" }, args.wait().min(FIRST_PROMPT_WAIT)).await;
        return Ok(format!("Task {}", tasks.with(&id, Task::report)?).into());
    }
    if args.background {
        tasks.add(task, events);
        return Ok(format!("Started background task {id}. {HOW_TO_FOLLOW}").into());
    }
    let show = |tail| {
        let tail = shell.redact(tail);
        events.emit(Event::ToolOutput { call: context.call.clone(), tail });
    };
    let seconds = args.wait().as_secs();
    let ended = tokio::select! {
        status = task.output.follow(task.tree.wait(), show) => Ok(status),
        () = tokio::time::sleep(args.wait()) => Err(format!("It has not ended after {seconds} s")),
        () = tasks.sent_to_background(), if context.can_follow_tasks => Err("The user has stopped the wait".to_owned()),
    };
    let mut text = task.take_output();
    let status = match ended {
        Ok(status) => status,
        Err(reason) if context.can_follow_tasks => {
            tasks.add(task, events);
            let notice =
                format!("[{reason}, and it goes on as background task {id}. {HOW_TO_FOLLOW}]");
            return Ok(format!("{}\n{notice}", text.trim_end()).trim_start().into());
        }
        Err(_) => {
            let notice =
                format!("[Timed out after {seconds} s, and was ended. Pass a longer timeout.]");
            return Err(format!("{}\n{notice}", text.trim_end()).into());
        }
    };
    if task.tree.has_survivors() {
        tasks.add(task, events);
        text.push_str(&format!("\n[What it left running goes on as background task {id}.]"));
    }
    let status = status?;
    if status.success() {
        return Ok(text.into());
    }
    let cause =
        if status.code() == Some(NOT_FOUND) { Cause::CommandNotFound } else { Cause::Other };
    let mut message = format!("{}\n[{}]", text.trim_end(), describe(status));
    if cause == Cause::CommandNotFound && text.contains("apply_patch") {
        message.push_str("\n[There is no such program. Send the patch alone, with patch_file.]");
    }
    Err(ToolError::new(cause, message.trim_start().to_owned()))
}
