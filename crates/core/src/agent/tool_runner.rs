//! Takes a tool call through its arguments, the permission gate and the tool.

use std::collections::BTreeSet;
use std::sync::Arc;

use codeauto_llm::ToolCall;
use tracing::field::{Empty, debug};
use tracing::{Instrument, info_span};

use crate::context::page_size;
use crate::env::Env;
use crate::hooks::{CallReview, HookDecision};
use crate::knowledge::instructions::Instructions;
use crate::knowledge::skills::Skills;
use crate::lsp::LanguageServers;
use crate::mcp::Servers;
use crate::model::Models;
use crate::permissions::{Effect, Gate, Judgement, Mode, Policy, Rule, Verdict};
use crate::session::{Record, Session};
use crate::shell::{Shell, Tasks};
use crate::tools::{
    Cause, Listing, Origin, Outbox, Prepared, Seen, ToolContext, ToolError, ToolOutput, Toolbox,
};

const WRITING_TOOLS: [&str; 6] =
    ["write_file", "edit_file", "patch_file", "edit_notebook", "save_memory", "delete_memory"];
const FEW_TOOLS: [&str; 6] =
    ["list_files", "grep_files", "read_file", "write_file", "edit_file", "run_command"];

/// The tools, and what their calls share from one to the next.
pub(crate) struct ToolRunner {
    pub(crate) toolbox: Toolbox,
    pub(crate) servers: Servers,
    pub(crate) gate: Arc<Gate>,
    skills: Arc<Skills>,
    pub(super) instructions: Instructions,
    outbox: Outbox,
    seen: Seen,
    session_id: String,
    pub(crate) tasks: Tasks,
    pub(super) language_servers: LanguageServers,
    /// The model gets only the tools that any task needs, because it has them as text.
    pub(super) has_few: bool,
    /// Nobody could answer a question.
    pub(super) is_unattended: bool,
    /// All that the model is told besides the user's words, if that is not to depend on the project.
    pub(super) fixed_prompt: Option<&'static str>,
}

impl ToolRunner {
    pub(super) fn new(toolbox: Toolbox, servers: Servers, gate: Arc<Gate>, tasks: Tasks) -> Self {
        Self {
            toolbox,
            servers,
            gate,
            skills: Arc::default(),
            instructions: Instructions::default(),
            outbox: Outbox::default(),
            seen: Seen::default(),
            session_id: String::new(),
            tasks,
            language_servers: LanguageServers::default(),
            has_few: false,
            is_unattended: false,
            fixed_prompt: None,
        }
    }

    /// Withholds the tools that could only fail. A model that calls one all the same is told why.
    /// A tool that the conversation has stays, since a change of the list costs the prompt's cache.
    pub(crate) fn choose_offer(&mut self, env: &Env, session: &Session) {
        let policy = self.gate.policy(env.settings.mode);
        let mut withheld = BTreeSet::new();
        for (name, origin) in self.toolbox.names() {
            let is_useless = match name {
                _ if session.conversation.tool_names.iter().any(|had| had == name) => false,
                _ if policy.denies_tool(name) => true,
                _ if origin != Origin::BuiltIn => false,
                "ask_user" => self.is_unattended,
                "edit_notebook" if !self.seen.has_notebook() => true,
                "lsp" => !self.language_servers.is_any_installed(env),
                "load_skill" => self.skills.for_model().next().is_none(),
                // A run has a loopback of its own, also without a network.
                "browser" if env.shell.sandbox.seal().is_some() => false,
                "browser" | "web_fetch" | "web_search" => !env.shell.sandbox.has_network(),
                _ => env.settings.mode == Mode::Plan && WRITING_TOOLS.contains(&name),
            };
            if is_useless || (self.has_few && origin != Origin::Added && !FEW_TOOLS.contains(&name))
            {
                withheld.insert(name.to_owned());
            }
        }
        self.toolbox.withhold(withheld);
    }

    pub(super) fn offers(&self, name: &str) -> bool {
        self.toolbox.listing().specs.iter().any(|spec| spec.name == name)
    }

    /// Takes from the session which version of each file the model has seen.
    pub(crate) fn load_seen_files(&mut self, session: &Session) {
        session.id.clone_into(&mut self.session_id);
        self.seen = Seen::new(session.conversation.seen.clone(), self.outbox.clone());
    }

    pub(super) async fn refresh(&mut self, shell: &Shell, window: u64) {
        if let Some(remote) = self.servers.changed_tools(shell, window).await {
            self.gate.set_tool_names(remote.remote_names.clone());
            self.toolbox.set_remote(remote);
        }
    }

    /// Signed thinking holds only for the tools that it was written with, so a change is recorded.
    /// Returns whether there was one.
    pub(super) fn record_listing(&self, session: &mut Session) -> bool {
        let Listing { specs, fingerprint, .. } = self.toolbox.listing();
        let has_changed = session.conversation.tools.as_ref() != Some(fingerprint);
        if has_changed {
            let names = specs.iter().map(|spec| spec.name.clone()).collect();
            session.record(Record::Tools { fingerprint: fingerprint.clone(), names });
        }
        has_changed
    }

    /// Tells the model the instructions for the place where `call` has worked, unless it has them.
    pub(super) fn record_instructions(
        &mut self,
        env: &Env,
        session: &mut Session,
        call: &ToolCall,
    ) {
        if self.fixed_prompt.is_some() {
            return;
        }
        for effect in self.toolbox.prepare(call).iter().flat_map(|prepared| prepared.effects()) {
            let (Effect::Read(path) | Effect::Write(path) | Effect::Run { directory: path, .. }) =
                effect
            else {
                continue;
            };
            let Ok(path) = codeauto_sys::fs::resolve(&env.host.absolute(path)) else { continue };
            for (topic, text) in
                self.instructions.for_path(&path, &self.gate.policy(env.settings.mode), &env.events)
            {
                if session.conversation.standing_notes.get(&topic) != Some(&text) {
                    session.record(Record::standing_note(&topic, text));
                }
            }
        }
    }

    pub(super) fn flush_outbox(&self, session: &mut Session) {
        for record in self.outbox.take() {
            session.record(record);
        }
    }

    /// Looks for skills again, and lets the model read the files that they bring along.
    pub(crate) fn discover_skills(&mut self, env: &Env) -> Arc<Skills> {
        let skills = Skills::discover(&self.gate.policy(env.settings.mode), &env.events);
        // A skill that is a lone file does not open up the folder around it.
        let with_folders = skills.0.iter().filter(|skill| {
            skill.file.file_name().is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md"))
        });
        self.gate.allow_reading(with_folders.map(|skill| skill.folder()));
        self.skills = Arc::new(skills);
        self.skills.clone()
    }

    /// Checks the arguments of one of the model's calls, and has the policy judge it. The `allowed`
    /// rules hold for this call only.
    pub(super) fn judge(
        &self,
        env: &Env,
        models: &Models,
        call: ToolCall,
        allowed: &[Rule],
    ) -> JudgedCall {
        let prepared = self.toolbox.prepare(&call);
        let mut context = self.context(env, models, call, env.settings.mode);
        Arc::make_mut(&mut context.policy).rules.allow.extend_from_slice(allowed);
        JudgedCall::new(context, prepared)
    }

    /// Runs a call whose result the user wants the model to have.
    pub(super) async fn run_for_model(
        &self,
        env: &Env,
        models: &Models,
        call: ToolCall,
    ) -> Result<ToolOutput, ToolError> {
        let prepared = self.toolbox.prepare(&call);
        let context = self.context(env, models, call, users_mode(env));
        JudgedCall::new(context, prepared).run().await.outcome
    }

    /// Runs a call that a file of the user's or the project's asks for. It is judged as the model's would be.
    pub(crate) async fn run_for_file(
        &self,
        env: &Env,
        models: &Models,
        call: ToolCall,
    ) -> Result<ToolOutput, ToolError> {
        self.judge(env, models, call, &[]).run().await.outcome
    }

    /// Runs a call that the user typed. The files that it reads do not count as seen by the model.
    pub(crate) async fn run_for_user(
        &self,
        env: &Env,
        models: &Models,
        call: ToolCall,
        prepared: Box<dyn Prepared>,
    ) -> Result<ToolOutput, ToolError> {
        let mut context = self.context(env, models, call, users_mode(env));
        (context.seen, context.is_approved) = (Seen::by_user(), true);
        let finished = JudgedCall::new(context, Ok(prepared)).run().await;
        self.gate.end_turn();
        finished.outcome
    }

    fn context(&self, env: &Env, models: &Models, call: ToolCall, mode: Mode) -> ToolContext {
        ToolContext {
            env: env.clone(),
            session_id: self.session_id.clone(),
            model: models.current().clone(),
            call,
            gate: self.gate.clone(),
            policy: Arc::new(Policy {
                is_sandboxed: env.shell.sandbox.confines_writes(),
                ..self.gate.policy(mode)
            }),
            only_reads: false,
            is_approved: false,
            seen: self.seen.clone(),
            tasks: self.tasks.clone(),
            can_follow_tasks: !self.has_few && self.toolbox.has("background_tasks"),
            language_servers: self.language_servers.clone(),
            skills: self.skills.clone(),
            outbox: self.outbox.clone(),
            page_size: page_size(models.window()),
        }
    }
}

/// What the user typed needs no approval, unless it is dangerous.
fn users_mode(env: &Env) -> Mode {
    match env.settings.mode {
        mode @ (Mode::Plan | Mode::Bypass) => mode,
        _ => Mode::Auto,
    }
}

/// A call that has been judged, and has not run yet.
pub(super) struct JudgedCall {
    context: ToolContext,
    /// An error if there is no such tool, or the arguments are invalid.
    judged: Result<(Box<dyn Prepared>, Judgement), ToolError>,
    hook_remarks: Vec<String>,
}

pub(super) struct FinishedCall {
    pub(super) call: ToolCall,
    pub(super) outcome: Result<ToolOutput, ToolError>,
    pub(super) hook_remarks: Vec<String>,
}

impl JudgedCall {
    fn new(context: ToolContext, prepared: Result<Box<dyn Prepared>, ToolError>) -> Self {
        let judged = prepared.map(|prepared| {
            let judgement = context.policy.judge(&context.call.name, &prepared.effects());
            (prepared, judgement)
        });
        Self { context, judged, hook_remarks: Vec::new() }
    }

    /// Lets the hooks, and a subagent's ban on changes, overrule the policy.
    pub(super) fn overrule(mut self, review: CallReview, is_subagent: bool) -> Self {
        self.hook_remarks = review.remarks;
        self.judged = self.judged.map(|(prepared, Judgement { verdict, only_reads })| {
            let verdict = match (review.denial, review.decision) {
                (Some(reason), _) => Verdict::Deny(format!("the user's hook says: {reason}")),
                _ if is_subagent && !only_reads => Verdict::Deny(
                    "a subagent changes nothing: only known read-only commands run".to_owned(),
                ),
                (None, HookDecision::Defer) => verdict,
                (None, HookDecision::Allow) => verdict.with_allow_rule(),
                (None, HookDecision::Ask(reason)) => {
                    verdict.with_doubt(format!("a hook asks: {reason}"))
                }
            };
            (prepared, Judgement { verdict, only_reads })
        });
        self
    }

    pub(super) fn call(&self) -> &ToolCall {
        &self.context.call
    }

    /// Whether it only reads and needs no approval, and so may run beside other such calls.
    pub(super) fn may_overlap(&self) -> bool {
        matches!(self.judged, Ok((_, Judgement { verdict: Verdict::Allow, only_reads: true })))
    }

    /// Its effects, if it may come to change something.
    pub(super) fn changes(&self) -> Option<Vec<Effect>> {
        let (prepared, Judgement { verdict, only_reads }) = self.judged.as_ref().ok()?;
        (!only_reads && !matches!(verdict, Verdict::Deny(_))).then(|| prepared.effects())
    }

    pub(super) async fn run(self) -> FinishedCall {
        let Self { mut context, judged, hook_remarks } = self;
        if let Ok((_, Judgement { verdict, only_reads })) = &judged {
            // A call that asks runs only if the user says yes.
            context.is_approved |= matches!(verdict, Verdict::Ask(_));
            context.only_reads = *only_reads;
        }
        // The name in an invalid call may be any text of the model's, which must stay out of the log.
        let name = if judged.is_ok() { &context.call.name } else { "(invalid call)" };
        let span = info_span!("tool", name, error = Empty);
        let running = async {
            let (prepared, judgement) = judged?;
            run_if_allowed(prepared, judgement.verdict, &context).await
        };
        let outcome = running.instrument(span.clone()).await;
        if let Err(error) = &outcome {
            span.record("error", debug(error.cause));
        }
        FinishedCall { call: context.call, outcome, hook_remarks }
    }
}

/// Runs the tool, asking the user first if the verdict says so.
async fn run_if_allowed(
    prepared: Box<dyn Prepared>,
    verdict: Verdict,
    context: &ToolContext,
) -> Result<ToolOutput, ToolError> {
    let denied = |reason| ToolError::new(Cause::Denied, reason);
    if let Some(supervisor) = &context.model.supervisor {
        for effect in prepared.effects() {
            if let Effect::Write(path) = effect {
                let path = context.resolve(&path.to_string_lossy())?;
                supervisor.check_write(&path).map_err(denied)?;
            }
        }
    }
    match verdict {
        Verdict::Allow => {}
        Verdict::Deny(reason) => return Err(denied(format!("Permission denied: {reason}."))),
        Verdict::Ask(doubts) => {
            let preview = match prepared.preview(context) {
                Ok(preview) => preview,
                // The error may quote the file, so it is held back unless the file may be read.
                Err(error) if may_read_targets(&*prepared, context) => return Err(error),
                Err(_) => None,
            };
            let answer = context.gate.ask(&context.call, doubts, preview).await;
            answer.map_err(|denial| denied(denial.0))?;
        }
    }
    prepared.run(context).await
}

/// Whether the files that the call would write may be read without asking.
fn may_read_targets(prepared: &dyn Prepared, context: &ToolContext) -> bool {
    let as_read = |effect| match effect {
        Effect::Write(path) => Some(Effect::Read(path)),
        _ => None,
    };
    let reads: Vec<_> = prepared.effects().into_iter().filter_map(as_read).collect();
    context.policy.judge("read_file", &reads).verdict == Verdict::Allow
}
