//! Hooks: the user's own commands, which are told what the agent does and may block or change it.
//!
//! [`Hooks`] has a method for each point at which they run. [`answer`] reads what they print.

mod answer;
mod tools;

use std::io;
use std::path::PathBuf;
use std::process::Command;

use codeauto_llm::ToolCall;
use codeauto_sys::process::exchange;
use futures_util::future::join_all;
use serde_json::{Value, json};

use self::answer::Answer;
pub(crate) use self::answer::HookDecision;
use crate::base::Ending;
use crate::base::text::one_line;
use crate::env::Env;
use crate::permissions::{Policy, Rule};
use crate::session::{Record, Session};
use crate::settings::{Hook, HookPoint, Program};
use crate::tools::{ToolOutput, Toolbox};

#[derive(Default)]
pub(crate) struct Hooks {
    /// The id and the log of the session for which `SessionStart` has run.
    started_session: Option<(String, PathBuf)>,
    /// A `Stop` hook has kept this turn going.
    has_blocked_stop: bool,
    /// Why a tool's hook wants the turn to end.
    halt: Option<String>,
}

/// What the `PreToolUse` hooks say about a call.
#[derive(Default)]
pub(crate) struct CallReview {
    pub(crate) denial: Option<String>,
    pub(crate) decision: HookDecision,
    /// What hooks with an `if` allow: no more of the call than that.
    pub(crate) allowed: Vec<Rule>,
    /// For the model, with the call's result.
    pub(crate) remarks: Vec<String>,
}

impl Hooks {
    /// Returns a note that goes with the prompt, or else how the turn ends without the prompt.
    pub(crate) async fn before_prompt(
        &mut self,
        env: &Env,
        session: &mut Session,
        prompt: &str,
    ) -> Result<Option<Record>, Ending> {
        self.has_blocked_stop = false;
        self.halt = None;
        self.start_session(env, session).await;
        let fields = json!({"prompt": prompt});
        let answer = run_all(env, session, HookPoint::UserPromptSubmit, &[], fields).await;
        if let Some(reason) = answer.refusal() {
            return Err(Ending::Blocked(reason));
        }
        Ok((!answer.context.is_empty()).then(|| Record::note(answer.context.join("\n"))))
    }

    async fn start_session(&mut self, env: &Env, session: &mut Session) {
        let source = match &self.started_session {
            Some((id, _)) if *id == session.id => return,
            _ if !session.conversation.requests.is_empty() => "resume",
            Some(_) => "clear",
            None => "startup",
        };
        self.end_session(env, session, source).await;
        self.started_session = Some((session.id.clone(), session.path()));
        let fields = json!({"source": source});
        let answer = run_all(env, session, HookPoint::SessionStart, &[source], fields).await;
        if let Some(reason) = answer.refusal() {
            env.events.warn(reason);
        }
        if !answer.context.is_empty() {
            session.record(Record::standing_note("hooks", answer.context.join("\n")));
        }
    }

    /// Ends the session that was started last, which need not be `session` any more.
    pub(crate) async fn end_session(&mut self, env: &Env, session: &Session, reason: &str) {
        if let Some((id, log)) = self.started_session.take() {
            let log = log.to_string_lossy();
            let fields = json!({"session_id": id, "transcript_path": log, "reason": reason});
            run_all(env, session, HookPoint::SessionEnd, &[reason], fields).await;
        }
    }

    /// Returns whether the turn may end. If not, the model has been told what is left to do.
    pub(crate) async fn allow_stop(
        &mut self,
        env: &Env,
        session: &mut Session,
        text: &str,
    ) -> bool {
        let fields =
            json!({"stop_hook_active": self.has_blocked_stop, "last_assistant_message": text});
        let answer = run_all(env, session, HookPoint::Stop, &[], fields).await;
        let (Some(reason), None) = (answer.refusal(), &answer.halt) else { return true };
        self.has_blocked_stop = true;
        env.events.notify(format!("[hook] Not done yet: {reason}"));
        session.record(Record::note(format!("The user's Stop hook says: {reason}")));
        false
    }

    /// `focus` is there if the user asked for the compaction.
    pub(crate) async fn allow_compaction(
        env: &Env,
        session: &Session,
        focus: Option<&str>,
    ) -> bool {
        let trigger = if focus.is_some() { "manual" } else { "auto" };
        let fields = json!({"trigger": trigger, "custom_instructions": focus.unwrap_or_default()});
        let answer = run_all(env, session, HookPoint::PreCompact, &[trigger], fields).await;
        let Some(reason) = answer.refusal() else { return true };
        env.events.notify(format!("[hook] Not compacted: {reason}"));
        false
    }

    /// A hook may change the call's arguments.
    pub(crate) async fn before_call(
        &mut self,
        env: &Env,
        session: &Session,
        tools: (&Toolbox, &Policy),
        call: &mut ToolCall,
    ) -> CallReview {
        let answers = self.run_for_call(env, session, tools, call, None).await;
        // A hook that allows one file of a patch has not allowed the others.
        let allows_all = answers.iter().all(|(_, answer)| answer.decision != HookDecision::Defer);
        let mut review = CallReview::default();
        for (shown, answer) in answers {
            review.denial = review.denial.or(answer.refusal());
            if allows_all || answer.decision != HookDecision::Allow {
                review.decision = review.decision.max(answer.decision);
            }
            review.allowed.extend(answer.allowed);
            review.remarks.extend(answer.context);
            match answer.input.map(|updated| tools::with_changes(call, &shown, updated)) {
                Some(Ok(input)) => call.input = input,
                Some(Err(problem)) => review.denial = Some(problem),
                None => {}
            }
        }
        review
    }

    /// Returns remarks for the model.
    pub(crate) async fn after_call(
        &mut self,
        env: &Env,
        session: &Session,
        tools: (&Toolbox, &Policy),
        call: &ToolCall,
        output: &ToolOutput,
    ) -> Vec<String> {
        let answers = self.run_for_call(env, session, tools, call, Some(output)).await;
        answers
            .into_iter()
            .flat_map(|(_, answer)| [answer.objections, answer.context].concat())
            .collect()
    }

    /// Runs `PreToolUse`, or with an `output` `PostToolUse`. Each answer comes with the arguments
    /// that the hooks were shown.
    async fn run_for_call(
        &mut self,
        env: &Env,
        session: &Session,
        (toolbox, policy): (&Toolbox, &Policy),
        call: &ToolCall,
        output: Option<&ToolOutput>,
    ) -> Vec<(Value, Answer)> {
        let point = if output.is_some() { HookPoint::PostToolUse } else { HookPoint::PreToolUse };
        let names = policy.tool_names.of(&call.name);
        let mut answers = Vec::new();
        if env.settings.hooks.matching(point, &names).next().is_none() {
            return answers;
        }
        // A call with invalid arguments never runs, so there is nothing to ask about.
        let Ok(prepared) = toolbox.prepare(call) else { return answers };
        for part in tools::parts(call, prepared.effects(), &env.host) {
            let mut runs = Vec::new();
            for (hook, matched_name) in env.settings.hooks.matching(point, &names) {
                let is_met = |rule| policy.touches(rule, &call.name, &part.effects);
                if !hook.conditions.is_empty() && !hook.conditions.iter().any(is_met) {
                    continue;
                }
                // A hook that was written for another agent expects that agent's name for the tool.
                let theirs = names.get(1).filter(|_| hook.is_claudes && matched_name == call.name);
                let name = theirs.unwrap_or(&matched_name);
                let mut fields =
                    json!({"tool_name": name, "tool_input": part.input, "tool_use_id": call.id});
                if let Some(text) = output.map(|output| env.shell.redact(output.text.clone())) {
                    fields["tool_response"] = match hook.is_claudes {
                        true => {
                            json!({"stdout": text, "stderr": "", "filePath": part.input["file_path"], "success": true})
                        }
                        false => text.into(),
                    };
                }
                runs.push((hook, fields));
            }
            let answer = run_together(env, session, point, runs).await;
            self.halt = self.halt.take().or(answer.halt.clone());
            answers.push((part.input, answer));
        }
        answers
    }

    pub(crate) fn take_halt(&mut self) -> Option<Ending> {
        self.halt.take().map(Ending::Blocked)
    }
}

/// Runs the hooks of `point` that match one of `names`, with `fields` in their input.
async fn run_all(
    env: &Env,
    session: &Session,
    point: HookPoint,
    names: &[&str],
    fields: Value,
) -> Answer {
    let runs = env.settings.hooks.matching(point, names).map(|(hook, _)| (hook, fields.clone()));
    run_together(env, session, point, runs.collect()).await
}

async fn run_together(
    env: &Env,
    session: &Session,
    point: HookPoint,
    runs: Vec<(&Hook, Value)>,
) -> Answer {
    let (mut awaited, mut running) = (Vec::<&Hook>::new(), Vec::new());
    for (hook, fields) in runs {
        // The same hook may be in Claude Code's file and in ours.
        let is_same = |other: &&Hook| {
            (&other.program.command, &other.program.args, &other.conditions)
                == (&hook.program.command, &hook.program.args, &hook.conditions)
                && other.is_claudes != hook.is_claudes
        };
        let (command, timeout) = (command(env, &hook.program), hook.program.timeout);
        let input = format!("{}\n", input(env, session, point, &fields));
        let run = async move { exchange(command?, input.as_bytes(), timeout).await };
        if hook.is_async {
            tokio::spawn(run);
        } else if !awaited.iter().any(is_same) {
            awaited.push(hook);
            running.push(run);
        }
    }
    let mut all = Answer::default();
    for (hook, output) in awaited.into_iter().zip(join_all(running).await) {
        let has_run = output
            .as_ref()
            .is_ok_and(|output| !matches!(output.status.code(), Some(126 | 127) | None));
        let added = output
            .map_err(|error| error.to_string())
            .and_then(|output| all.add(point, &hook.conditions, &output));
        let Err(problem) = added else { continue };
        let (command, problem) = (one_line(&hook.program.command, 80), one_line(&problem, 400));
        env.events.warn(format!("The {point} hook `{command}` failed: {problem}"));
        // The user relies on it in Claude Code, and may not know that it does not work here.
        if hook.is_claudes && !has_run {
            all.decision = HookDecision::Ask(format!("`{command}` could not check this call"));
        }
    }
    for message in all.messages.drain(..) {
        env.events.notify(message);
    }
    all
}

fn input(env: &Env, session: &Session, point: HookPoint, fields: &Value) -> Value {
    let mode = env.settings.mode.json_name();
    let mut input = json!({
        "session_id": session.id, "transcript_path": session.path().to_string_lossy(),
        "cwd": env.host.workspace.to_string_lossy(), "permission_mode": mode,
        "hook_event_name": point.to_string(),
    });
    for (key, value) in fields.as_object().into_iter().flatten() {
        input[key] = value.clone();
    }
    input
}

/// A hook is the user's own program, so it runs outside the sandbox.
fn command(env: &Env, program: &Program) -> io::Result<Command> {
    let (shell, workspace) = (env.shell.without_sandbox(), &env.host.workspace);
    let root = program.root.as_ref().unwrap_or(workspace);
    let expand = |word: &String| {
        let names = ["${CLAUDE_PROJECT_DIR}", "$CLAUDE_PROJECT_DIR", "${CODEAUTO_PROJECT_DIR}"];
        names.iter().fold(word.clone(), |word, name| word.replace(name, &root.to_string_lossy()))
    };
    let mut command = match &program.args {
        Some(_) => shell.program(&expand(&program.command)),
        None => shell.command(&program.command, root)?,
    };
    command.args(program.args.iter().flatten().map(expand)).current_dir(root);
    command.env("CLAUDE_PROJECT_DIR", root).env("CODEAUTO_PROJECT_DIR", workspace);
    Ok(command)
}
