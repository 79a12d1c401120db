//! One turn, in the order in which it happens: ask the model, run its calls, and ask again until it
//! answers.

use std::sync::Mutex;

use codeauto_llm::{
    Block, Delta, ErrorKind, Message, ProviderError, Reply, Request, StopReason, ToolCall,
    ToolResult,
};
use codeauto_sys::{lock, short_id};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio_util::sync::CancellationToken;

use super::prompt::Briefing;
use super::repeats::{Advice, Repeats};
use super::tool_runner::{FinishedCall, JudgedCall};
use super::written_call::is_written_call;
use super::{Agent, prompt, surroundings};
use crate::base::text::{digest, one_line};
use crate::base::{Ending, Event, Events, Spend, Turn};
use crate::learning::{CitationFilter, without_marks};
use crate::model::{PromptSize, spend_of};
use crate::session::{Conversation, Record, Session};
use crate::settings::USUAL_MAX_STEPS;
use crate::tools::{Cause, as_patch_call};
use crate::{context, mcp};

/// How many replies in a row may be empty, cut off or a call in words before the turn gives up.
const MAX_BAD_REPLIES: u32 = 3;
const MAX_OVERFLOW_RETRIES: u32 = 3;
const MAX_OVERLAPPING_CALLS: usize = 16;

const CALL_CUT_OFF: &str = "Not run: your reply hit the output limit, so its calls may be incomplete. \
    Send less at a time: write a long file in parts, with write_file and then edit_file.";
const TEXT_CUT_OFF: &str = "Your reply hit the output limit. Go on exactly where it stopped.";
const REPLY_EMPTY: &str = "Your last response was empty. Call a tool, or give your answer.";
const CALL_AS_TEXT: &str = "Nothing was run: you wrote a tool call as text, and it could not be read. \
    Call the tool in the way that you were told to, with valid JSON, or give your answer.";
const REPEATING: &str = "You are repeating yourself, and getting the same result each time. \
    Do something else, or say what stands in your way. To wait for a command, use background_tasks with a long timeout. To wait for anything else, run a loop that ends when it has happened. If you go on like this, the turn is ended.";
const REPLY_PAUSED: &str = "Your reply was paused. Go on where it stopped.";

pub(super) async fn run(agent: &mut Agent, prompt: &str, cancel: &CancellationToken) -> Turn {
    let ended_early = |ending| Turn { ending, ..Turn::default() };
    if prompt.trim().is_empty() {
        return ended_early(failure("the prompt is empty"));
    }
    match cancel.run_until_cancelled(begin(agent, prompt)).await {
        Some(Ok(())) => {}
        Some(Err(ending)) => return ended_early(ending),
        None => return ended_early(Ending::Interrupted),
    }
    // Cancelling drops the loop wherever it is waiting. The session is valid after every record.
    let mut turn = TurnLoop::new(agent);
    let ending = cancel.run_until_cancelled(turn.run()).await.unwrap_or(Ending::Interrupted);
    let TurnLoop { answer, steps, .. } = turn;
    end(agent, prompt, &ending);
    Turn { ending, answer, steps, spend: agent.session.take_recent_spend() }
}

/// The error is how the turn ends if a hook blocks the prompt. If this is cancelled, no turn has begun.
async fn begin(agent: &mut Agent, prompt: &str) -> Result<(), Ending> {
    let Agent { env, session, models, tools, hooks, undo, learning, inbox, .. } = agent;
    let hook_note = hooks.before_prompt(env, session, prompt).await?;
    models.ask_llama_cpp(env).await;
    tools.has_few = models.current().has_tools_as_text;
    learning.collect(env, session);
    let needs_place = session.conversation.system.is_none() && tools.fixed_prompt.is_none();
    let describing = async {
        match needs_place {
            true => surroundings::describe(env, models.supervisor().is_some()).await,
            false => String::new(),
        }
    };
    let gathering = async {
        models.current().prepare_connection().await;
        Briefing::gather(env, session, tools, prompt)
    };
    // The description waits for git, so it starts first, and the rest is done meanwhile.
    let (place, briefing) = tokio::join!(biased; describing, gathering);
    // What was spent up to here belongs to earlier turns.
    session.take_recent_spend();
    undo.close_checkpoint(env, session);
    session.record(Record::Turn { id: short_id(), label: one_line(prompt, 70) });
    briefing.record(env, session, tools, &place);
    for note in inbox.take_notes().into_iter().map(Record::note).chain(hook_note) {
        session.record(note);
    }
    session.record(Record::user(prompt));
    learning.journal.note_request(prompt);
    Ok(())
}

fn end(agent: &mut Agent, prompt: &str, ending: &Ending) {
    let Agent { env, session, models, tools, undo, learning, .. } = agent;
    if *ending == Ending::Interrupted {
        session.record(Record::note("The user interrupted you here."));
    }
    tools.flush_outbox(session);
    tools.gate.end_turn();
    models.end_fallback();
    undo.close_checkpoint(env, session);
    // Under a supervisor, its checks say how the work went.
    if models.supervisor().is_none() {
        learning.after_turn(env, models, session, prompt, ending);
    }
}

/// The loop, and what it has got so far. That stays valid if the loop is cancelled.
pub(super) struct TurnLoop<'a> {
    agent: &'a mut Agent,
    pub(super) answer: String,
    steps: u32,
    repeats: Repeats,
}

/// A reply, as the loop needs it.
struct Step {
    text: String,
    calls: Vec<ToolCall>,
    stop: StopReason,
}

impl<'a> TurnLoop<'a> {
    pub(super) fn new(agent: &'a mut Agent) -> Self {
        Self { agent, answer: String::new(), steps: 0, repeats: Repeats::default() }
    }

    pub(super) async fn run(&mut self) -> Ending {
        let mut bad_replies = 0;
        let mut continues_answer = false;
        while self.steps < self.agent.env.settings.max_steps {
            self.read_inbox().await;
            let Step { text, calls, stop } = match self.ask_model().await {
                Ok(step) => step,
                Err(error) => return Ending::Failed(error),
            };
            self.steps += 1;
            let is_cut_off = stop == StopReason::CutOff;
            let is_empty = calls.is_empty() && text.trim().is_empty();
            let is_call_as_text =
                calls.is_empty() && is_written_call(&text, self.agent.tool_specs());
            // The answer is the last reply, or the last few if the output limit split it.
            if !continues_answer {
                self.answer.clear();
            }
            self.answer.push_str(&text);
            continues_answer = is_cut_off && calls.is_empty();

            if stop == StopReason::Refused {
                return failure("the model refused to go on");
            } else if is_cut_off {
                self.refuse_cut_off(&calls).await;
            } else if !calls.is_empty() {
                self.run_calls(&calls).await;
            } else if is_empty {
                self.agent.session.record(Record::note(REPLY_EMPTY));
            } else if is_call_as_text {
                self.agent.session.record(Record::note(CALL_AS_TEXT));
            } else if stop == StopReason::Paused {
                self.agent.session.record(Record::note(REPLY_PAUSED));
            } else if self.may_stop().await {
                return Ending::Answered;
            } else {
                self.repeats.note_answer();
            }

            if let Some(ending) = self.agent.hooks.take_halt() {
                return ending;
            }
            match self.repeats.end_step() {
                Advice::GoOn => {}
                Advice::Nudge => self.agent.session.record(Record::note(REPEATING)),
                Advice::End if calls.is_empty() => {
                    return Ending::Blocked(
                        "it keeps blocking the answer, and the model does nothing more".to_owned(),
                    );
                }
                Advice::End => {
                    return failure("the model keeps making the same calls, with the same results");
                }
            }
            bad_replies =
                if is_cut_off || is_empty || is_call_as_text { bad_replies + 1 } else { 0 };
            match bad_replies {
                MAX_BAD_REPLIES if is_cut_off => return Ending::OutputLimit,
                MAX_BAD_REPLIES if is_empty => return failure("the model's replies are empty"),
                MAX_BAD_REPLIES if self.agent.models.current().has_tools_as_text => {
                    return failure(
                        "the model's tool calls cannot be read. It needs a stronger model",
                    );
                }
                MAX_BAD_REPLIES => {
                    return failure(
                        "the model keeps writing its tool calls as text. Turn on the server's parser for them, or pass --tool-calls text",
                    );
                }
                _ => {}
            }
        }
        Ending::StepLimit
    }

    /// An answer ends the turn, unless the user has said more meanwhile, or a hook objects.
    async fn may_stop(&mut self) -> bool {
        let Agent { env, session, hooks, inbox, is_subagent, .. } = self.agent;
        !inbox.steering.has_words()
            && (*is_subagent || hooks.allow_stop(env, session, &self.answer).await)
    }

    /// Passes on new errors, the ends of background commands, and what the user has added: another mode, files, more words.
    async fn read_inbox(&mut self) {
        self.agent.apply_mode_switch();
        let Agent { env, session, models, tools, inbox, is_subagent, .. } = self.agent;
        if !*is_subagent && tools.fixed_prompt.is_none() {
            prompt::update_mode(env, session);
        }
        let errors = tools.language_servers.new_errors(env, &tools.gate).await;
        let endings = tools.tasks.take_endings();
        let steering = inbox.steering.take();
        if !steering.is_empty() {
            self.repeats.note_news();
        }
        for note in errors.into_iter().chain(endings) {
            session.record(Record::note(env.shell.redact(note)));
        }
        let mut mentions = inbox.take_mentions();
        for words in steering {
            inbox.set_mentions(&words, env);
            mentions.extend(inbox.take_mentions());
            session.record(Record::user(words));
        }
        for mention in mentions {
            let (path, call) = (&mention.path, mention.call(&env.host));
            match tools.run_for_model(env, models, call.clone()).await {
                Ok(output) => {
                    let text =
                        format!("The user attached {path}:\n{}", env.shell.redact(output.text));
                    session.record(Record::Attachment { text, images: output.images });
                    tools.record_instructions(env, session, &call);
                    env.events.emit(Event::Attached(format!("Attached {mention}")));
                }
                Err(error) => env.events.warn(format!("{path} is not attached: {error}")),
            }
        }
    }

    /// Gets one whole reply, and records it. Nothing of a failed attempt is kept.
    async fn ask_model(&mut self) -> Result<Step, ProviderError> {
        self.prepare_request().await;
        let (mut retries, mut overflows) = (0, 0);
        loop {
            let error = match self.send_request().await {
                Ok(reply) if self.has_lost_tools(&reply).await => {
                    self.agent.session.record(Record::aside(spend_of(&reply)));
                    self.prepare_request().await;
                    continue;
                }
                Ok(reply) => return Ok(self.record_reply(reply)),
                Err(error) => error,
            };
            let Agent { env, session, models, .. } = self.agent;
            if let Some(&usage) = error.usage.as_deref() {
                session.record(Record::aside(Spend {
                    usage,
                    cost: models.current().facts.cost(usage),
                }));
            }
            if error.kind == ErrorKind::Overflow && overflows < MAX_OVERFLOW_RETRIES {
                overflows += 1;
                // The provider counts more than we did, so compact even if there seems to be room.
                models.learn_window(&error, &env.events);
                let usage = self.agent.context_usage();
                self.agent.compact(None, usage.window.min(usage.used)).await;
            } else if drop_refused_content(session, error.kind, &env.events) {
                continue;
            } else if models.fall_back(env, &error, retries) {
                retries = 0;
            } else {
                models.current().wait_to_retry(error, retries).await?;
                retries += 1;
            }
        }
    }

    async fn has_lost_tools(&mut self, reply: &Reply) -> bool {
        let usage = self.agent.context_usage();
        let Agent { env, session, models, .. } = self.agent;
        let size = PromptSize {
            tools: usage.tools,
            others: usage.system + session.conversation.size().estimated,
        };
        models.notice_dropped_tools(env, size, reply).await
    }

    /// Brings the tools up to date, and makes room in the window.
    async fn prepare_request(&mut self) {
        let agent = &mut *self.agent;
        agent.refresh_tools().await;
        if agent.tools.record_listing(&mut agent.session)
            && !agent.is_subagent
            && let Some(warning) = agent.idle_rules()
        {
            agent.env.events.warn_once(one_line(&warning, 500));
        }
        let window = agent.models.window();
        if agent.context_usage().needs_clearing() {
            context::clear_old_results(&mut agent.session, window, &agent.env.events);
        }
        if agent.context_usage().needs_compaction() {
            agent.compact(None, window).await;
        }
    }

    /// One attempt, whose text is shown as it streams in.
    async fn send_request(&self) -> Result<Reply, ProviderError> {
        let Agent { env, session, models, .. } = &*self.agent;
        let system = session.conversation.system.as_deref().unwrap_or_default();
        let room = self.agent.context_usage().room_for_reply(models.current().max_output_tokens);
        let mut request =
            Request::new(system, self.agent.tool_specs(), self.agent.messages(), room);
        request.effort = env.settings.effort;
        request.strip_thinking = env.settings.strip_thinking;
        // The conversations of one supervisor begin alike, so they should meet the same cache.
        let shared_key = models.supervisor().map(|_| digest(system.as_bytes()));
        request.cache_key = shared_key.as_deref().map_or(&session.id, |key| &key[..8]);

        let filter = Mutex::new(CitationFilter::default());
        let show = |text: String| {
            if !text.is_empty() {
                env.events.emit(Event::Text(text));
            }
        };
        let on_delta = |delta: Delta<'_>| match delta {
            Delta::Text(text) => show(lock(&filter).push(text)),
            Delta::Thinking(text) if !text.is_empty() => {
                env.events.emit(Event::Thinking(text.to_owned()))
            }
            _ => {}
        };
        let reply = models.current().send(&request, &on_delta).await?;
        show(lock(&filter).finish());
        Ok(reply)
    }

    fn record_reply(&mut self, reply: Reply) -> Step {
        let Agent { env, session, models, learning, .. } = self.agent;
        let Spend { usage, cost } = spend_of(&reply);
        let Reply { mut blocks, stop, .. } = reply;
        make_call_ids_unique(&mut blocks, &session.conversation);
        learning.journal.note_reply(&blocks);
        let model = models.current();
        let origin = Some(model.provider.origin().to_owned());
        session.record(Record::Assistant {
            blocks: blocks.clone(),
            origin: origin.clone(),
            usage,
            cost,
        });

        // The log has the model's exact words. Everybody else gets them without citations.
        let text = without_marks(&Block::join_text(&blocks));
        let calls: Vec<_> = blocks.iter().filter_map(Block::as_tool_call).cloned().collect();
        blocks.retain(|block| matches!(block, Block::Thinking { .. }));
        if !text.is_empty() {
            blocks.push(Block::text(&text));
        }
        blocks.extend(calls.iter().cloned().map(Block::ToolCall));
        let message = Message::assistant(blocks, origin);
        env.events.emit(Event::Reply { message, model: model.name.clone(), usage });
        Step { text, calls, stop }
    }

    /// Tells the model that its reply hit the output limit. None of its calls runs.
    async fn refuse_cut_off(&mut self, calls: &[ToolCall]) {
        if calls.is_empty() {
            self.agent.session.record(Record::note(TEXT_CUT_OFF));
        }
        for call in calls {
            let (call, outcome) = (call.clone(), Err(CALL_CUT_OFF.into()));
            self.record_result(FinishedCall { call, outcome, hook_remarks: Vec::new() }).await;
        }
    }

    /// Calls take effect in their order. Neighbours that only read, and need no approval, overlap.
    async fn run_calls(&mut self, calls: &[ToolCall]) {
        let mut batch = Vec::new();
        for call in calls {
            let judged = self.judge(call).await;
            if !judged.may_overlap() {
                self.run_batch(std::mem::take(&mut batch)).await;
                self.run_batch(vec![judged]).await;
                continue;
            }
            batch.push(judged);
            if batch.len() == MAX_OVERLAPPING_CALLS {
                self.run_batch(std::mem::take(&mut batch)).await;
            }
        }
        self.run_batch(batch).await;
    }

    async fn judge(&mut self, call: &ToolCall) -> JudgedCall {
        self.agent.apply_mode_switch();
        let Agent { env, session, models, tools, hooks, is_subagent, .. } = self.agent;
        let mut call =
            as_patch_call(call, &tools.toolbox).unwrap_or_else(|| mcp::unwrap_call(call));
        let policy = tools.gate.policy(env.settings.mode);
        let review = hooks.before_call(env, session, (&tools.toolbox, &policy), &mut call).await;
        tools.judge(env, models, call, &review.allowed).overrule(review, *is_subagent)
    }

    async fn run_batch(&mut self, batch: Vec<JudgedCall>) {
        let Agent { env, session, models, undo, .. } = self.agent;
        let mut running = FuturesUnordered::new();
        for judged in batch {
            env.events.emit(Event::ToolStarted { call: judged.call().clone() });
            // A supervisor keeps track of the workspace itself.
            if let (Some(effects), None) = (judged.changes(), models.supervisor()) {
                undo.checkpoint(env, session, &effects);
            }
            running.push(judged.run());
        }
        while let Some(finished) = running.next().await {
            self.record_result(finished).await;
        }
        self.agent.undo.end_calls();
    }

    async fn record_result(&mut self, finished: FinishedCall) {
        let Agent { env, session, models, tools, hooks, learning, .. } = self.agent;
        let FinishedCall { call, outcome, mut hook_remarks } = finished;
        let failure = outcome.as_ref().err().map(|error| error.cause);
        let mut result = match outcome {
            Ok(output) => {
                let tools = (&tools.toolbox, &tools.gate.policy(env.settings.mode));
                hook_remarks.extend(hooks.after_call(env, session, tools, &call, &output).await);
                ToolResult::success(&call.id, output.text, output.images)
            }
            Err(error) => ToolResult::failure(&call.id, error.to_string()),
        };
        for remark in hook_remarks {
            result.text.push_str(&format!("\n[The user's hook says: {remark}]"));
        }
        let is_silent = result.text.trim().is_empty();
        // Whoever has raised the limit on steps may have the model do one silent thing many times.
        if !(is_silent && env.settings.max_steps > USUAL_MAX_STEPS) {
            self.repeats.note_call(&call, &result.text);
        }
        if is_silent {
            result.text = format!("({} completed with no output)", call.name);
        }
        let (text, messages) = (env.shell.redact(result.text), &session.conversation.messages);
        result.text = context::offload(&env.host, messages, models.window(), &call, text);
        learning.journal.note_result(&call, &result.text, failure);
        session.record(Record::ToolResult(result.clone()));
        tools.flush_outbox(session);
        if failure != Some(Cause::Denied) {
            tools.record_instructions(env, session, &call);
        }
        env.events.emit(Event::ToolFinished {
            call,
            result,
            denied: failure == Some(Cause::Denied),
        });
    }
}

/// Takes the thinking or the images out of the history, if the provider has refused them and there
/// are any. Returns whether it did.
fn drop_refused_content(session: &mut Session, kind: ErrorKind, events: &Events) -> bool {
    let messages = &session.conversation.messages;
    let has_thinking = messages.iter().any(|message| message.origin.is_some());
    let has_images = messages.iter().flat_map(Message::images).next().is_some();
    let (record, what) = match kind {
        ErrorKind::ThinkingRejected if has_thinking => (Record::DropThinking, "earlier thinking"),
        ErrorKind::ImageRejected if has_images => (Record::DropImages, "images"),
        _ => return false,
    };
    events.warn(format!("The provider refused the conversation's {what}. Trying again without."));
    session.record(record);
    true
}

/// Some servers send no ids, and some number the calls of every reply from zero.
fn make_call_ids_unique(blocks: &mut [Block], conversation: &Conversation) {
    let mut ids = Vec::new();
    for block in blocks {
        let Block::ToolCall(ToolCall { id, .. }) = block else { continue };
        if id.is_empty() || ids.contains(id) || conversation.call_ids.contains(id) {
            *id = format!("call_{}{}", short_id(), short_id());
        }
        ids.push(id.clone());
    }
}

fn failure(message: &str) -> Ending {
    Ending::Failed(ProviderError::new(ErrorKind::Rejected, message))
}
