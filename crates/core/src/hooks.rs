//! Hooks: the user's own commands, which are told what the agent does and may block or change it.
//!
//! [`Hooks`] has a method for each point at which they run. [`answer`] reads what they print.

mod answer;
mod tools;

use std::io;
use std::path::PathBuf;
use std::process::Output;

use codeauto_llm::ToolCall;
use codeauto_sys::process::exchange;
use futures_util::future::join_all;
use serde_json::{Value, json};

use self::answer::Answer;
pub(crate) use self::answer::HookDecision;
use crate::base::Ending;
use crate::base::text::one_line;
use crate::env::Env;
use crate::session::{Record, Session};
use crate::settings::{Hook, HookPoint};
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
        toolbox: &Toolbox,
        call: &mut ToolCall,
    ) -> CallReview {
        let mut review = CallReview::default();
        for (shown, answer) in self.run_for_call(env, session, toolbox, call, None).await {
            review.denial = review.denial.or(answer.refusal());
            review.decision = review.decision.max(answer.decision);
            review.remarks.extend(answer.context);
            if let Some(updated) = answer.input {
                call.input = tools::with_changes(&call.input, &shown, updated);
            }
        }
        review
    }

    /// Returns remarks for the model.
    pub(crate) async fn after_call(
        &mut self,
        env: &Env,
        session: &Session,
        toolbox: &Toolbox,
        call: &ToolCall,
        output: &ToolOutput,
    ) -> Vec<String> {
        let answers = self.run_for_call(env, session, toolbox, call, Some(output)).await;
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
        toolbox: &Toolbox,
        call: &ToolCall,
        output: Option<&ToolOutput>,
    ) -> Vec<(Value, Answer)> {
        let point = if output.is_some() { HookPoint::PostToolUse } else { HookPoint::PreToolUse };
        let names = tools::names(&call.name);
        let mut answers = Vec::new();
        if env.settings.hooks.matching(point, &names).next().is_none() {
            return answers;
        }
        // A call with invalid arguments never runs, so there is nothing to ask about.
        let Ok(prepared) = toolbox.prepare(call) else { return answers };
        for input in tools::inputs(call, prepared.effects(), &env.host) {
            let mut fields =
                json!({"tool_name": call.name, "tool_input": input, "tool_use_id": call.id});
            if let Some(output) = output {
                fields["tool_response"] = env.shell.redact(output.text.clone()).into();
            }
            let answer = run_all(env, session, point, &names, fields).await;
            self.halt = self.halt.take().or(answer.halt.clone());
            answers.push((input, answer));
        }
        answers
    }

    pub(crate) fn take_halt(&mut self) -> Option<Ending> {
        self.halt.take().map(Ending::Blocked)
    }
}

/// Runs the hooks of `point` that match one of `names`, all at once, with `fields` in their input.
async fn run_all(
    env: &Env,
    session: &Session,
    point: HookPoint,
    names: &[&str],
    fields: Value,
) -> Answer {
    let running = env.settings.hooks.matching(point, names).map(|(hook, matched_name)| {
        let mut input = input(env, session, point, &fields);
        // A hook that was written for another agent expects the name that its matcher has.
        if let Some(tool_name) = input.get_mut("tool_name") {
            *tool_name = matched_name.into();
        }
        async move { (hook, run(env, hook, &input).await) }
    });
    let mut all = Answer::default();
    for (hook, output) in join_all(running).await {
        let added = match output {
            Ok(output) => all.add(point, &output),
            Err(error) => Err(error.to_string()),
        };
        if let Err(problem) = added {
            let (command, problem) = (one_line(&hook.command, 80), one_line(&problem, 400));
            env.events.warn(format!("The {point} hook `{command}` failed: {problem}"));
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
async fn run(env: &Env, hook: &Hook, input: &Value) -> io::Result<Output> {
    let workspace = &env.host.workspace;
    let mut command = env.shell.without_sandbox().command(&hook.command, workspace)?;
    command.env("CLAUDE_PROJECT_DIR", workspace).env("CODEAUTO_PROJECT_DIR", workspace);
    exchange(command, format!("{input}\n").as_bytes(), hook.timeout).await
}
