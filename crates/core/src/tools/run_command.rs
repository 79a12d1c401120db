use std::time::Duration;

use codeauto_sys::process::ProcessTree;
use codeauto_sys::short_id;
use schemars::JsonSchema;
use serde::Deserialize;

use super::background_tasks::Task;
use super::{Cause, Tool, ToolContext, ToolError, ToolOutput};
use crate::base::Event;
use crate::permissions::{Effect, Mode, Secrets, hidden_paths};
use crate::shell::{Capture, Shell, describe};

const DEFAULT_TIMEOUT: u32 = 120;
/// The exit code of a shell that did not find the program.
const NOT_FOUND: i32 = 127;

pub(super) struct RunCommand;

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
    /// Seconds. Default 120.
    timeout: Option<u32>,
    /// Return at once and keep it running, for servers and watchers.
    #[serde(default)]
    background: bool,
}

impl Args {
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
        "Run a shell command, with no input. Each call starts afresh: cd and variables do not carry over. Long output is cut in the middle."
    }

    fn effects(&self, args: &Args) -> Vec<Effect> {
        vec![Effect::run(args.script(), &args.cwd)]
    }

    fn preview(&self, args: &Args, _: &ToolContext) -> Result<Option<String>, ToolError> {
        Ok(Some(if args.cwd.is_empty() {
            args.script()
        } else {
            format!("# in {}\n{}", args.cwd, args.script())
        }))
    }

    async fn run(&self, args: Args, context: &ToolContext) -> Result<ToolOutput, ToolError> {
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
    let mut task = start(args, shell, context)?;
    let id = task.id.clone();
    if args.background {
        context.tasks.add(task);
        return Ok(
            format!("Started background task {id}. background_tasks shows its output.").into()
        );
    }
    let seconds = args.timeout.unwrap_or(DEFAULT_TIMEOUT).max(1);
    let show = |tail| {
        let (call, tail) = (context.call.clone(), shell.redact(tail));
        context.env.events.emit(Event::ToolOutput { call, tail });
    };
    let running = task.output.follow(task.tree.wait(), show);
    let Ok(status) = tokio::time::timeout(Duration::from_secs(seconds.into()), running).await
    else {
        let advice = "Pass a longer timeout, or background for what does not end by itself.";
        let notice = format!("[Timed out after {seconds} s, and was ended. {advice}]");
        return Err(format!("{}\n{notice}", task.output.text().trim_end()).into());
    };
    let mut text = task.output.text();
    if task.tree.has_survivors() {
        context.tasks.add(task);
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

fn start(args: &Args, shell: &Shell, context: &ToolContext) -> Result<Task, ToolError> {
    let directory = context.resolve(&args.cwd)?;
    if !directory.is_dir() {
        let folder = directory.display();
        return Err(format!("The folder {folder} does not exist, so nothing was run.").into());
    }
    let (id, script) = (short_id(), args.script());
    let output =
        Capture::new(context.env.host.tool_results().join(format!("{id}-run_command.txt")));
    let sink = output.clone();
    let mask = shell.mask.clone();
    let command = shell.command(&script, &directory);
    let tree = command
        .and_then(|command| {
            ProcessTree::spawn(command, move |bytes| sink.push(&mask.apply_to_bytes(bytes)))
        })
        .map_err(|error| format!("The command could not be started: {error}"))?;
    Ok(Task { id, script, tree, output, was_cancelled: false })
}
