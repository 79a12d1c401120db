//! Getting one whole reply from the model, through whatever can be retried or mended.

use std::sync::Mutex;

use codeauto_llm::{
    Block, Delta, ErrorKind, Message, ProviderError, Reply, Request, StopReason, ToolCall, Usage,
    retry_delay,
};
use codeauto_sys::{lock, short_id};

use super::tags::{TagFilter, Untagged, untag};
use super::{Agent, Spend};
use crate::Event;
use crate::session::Record;

/// A reply, as the loop needs it.
pub(super) struct Step {
    pub(super) text: String,
    pub(super) calls: Vec<ToolCall>,
    pub(super) stop: StopReason,
    /// The model marked its text as an update, not an answer.
    pub(super) is_progress: bool,
}

impl Agent {
    /// Records the reply and adds it to `spend`. Nothing of a failed attempt is kept.
    pub(super) async fn ask_model(&mut self, spend: &mut Spend) -> Result<Step, ProviderError> {
        let mut retries = 0;
        let mut mended = Vec::new();
        loop {
            let error = match self.attempt().await {
                Ok(reply) => return Ok(self.accept(reply, spend)),
                Err(error) => error,
            };
            if !mended.contains(&error.kind) && self.mend_history(error.kind) {
                mended.push(error.kind);
                continue;
            }
            let Some(delay) = retry_delay(&error, retries, self.settings.max_retries) else {
                return Err(error);
            };
            retries += 1;
            self.events.emit(Event::Retry { error, attempt: retries, delay });
            tokio::time::sleep(delay).await;
        }
    }

    fn request(&self) -> Request<'_> {
        let conversation = &self.session.conversation;
        let system = conversation.system.as_deref().unwrap_or_default();
        let mut request = Request::new(
            system,
            self.tools.specs(),
            &conversation.messages,
            self.settings.max_output_tokens,
        );
        request.effort = self.settings.effort;
        request.strip_thinking = self.settings.strip_thinking;
        request.cache_key = &self.session.id;
        request
    }

    async fn attempt(&self) -> Result<Reply, ProviderError> {
        let filter = Mutex::new(TagFilter::default());
        let say = |text: String| {
            if !text.is_empty() {
                self.events.emit(Event::Text(text));
            }
        };
        let on_delta = |delta: Delta<'_>| match delta {
            Delta::Text(text) => say(lock(&filter).push(text)),
            Delta::Thinking(text) if !text.is_empty() => {
                self.events.emit(Event::Thinking(text.to_owned()))
            }
            _ => {}
        };
        let reply = self.model.0.reply(&self.request(), &on_delta).await?;
        say(lock(&filter).finish());
        Ok(reply)
    }

    /// Takes out of the history what the provider refuses. Returns false if that is not the trouble.
    fn mend_history(&mut self, kind: ErrorKind) -> bool {
        let messages = self.messages();
        let has_images = || {
            messages.iter().flat_map(Message::tool_results).any(|result| !result.images.is_empty())
        };
        let (record, what) = match kind {
            ErrorKind::ThinkingRejected
                if messages.iter().any(|message| message.origin.is_some()) =>
            {
                (Record::DropThinking, "earlier thinking")
            }
            ErrorKind::ImageRejected if has_images() => (Record::DropImages, "images"),
            _ => return false,
        };
        self.events
            .warn(format!("The provider refused the conversation's {what}. Trying again without."));
        self.session.record(record);
        true
    }

    fn accept(&mut self, reply: Reply, spend: &mut Spend) -> Step {
        let Reply { mut blocks, stop, usage, .. } = reply;
        self.give_calls_distinct_ids(&mut blocks);
        let usage = usage.unwrap_or_else(|| Usage::estimate(&self.request(), &blocks));
        let cost = self.settings.facts.price.map(|price| price.cost(usage));
        spend.add(usage, cost);
        let origin = Some(self.model.0.origin().to_owned());
        self.session.record(Record::Assistant {
            blocks: blocks.clone(),
            origin: origin.clone(),
            usage,
            cost,
        });

        // The log has the model's very words. Everybody else gets them without tags.
        let Untagged { text, is_progress } = untag(&Block::join_text(&blocks));
        let calls: Vec<_> = blocks.iter().filter_map(Block::as_tool_call).cloned().collect();
        blocks.retain(|block| matches!(block, Block::Thinking { .. }));
        blocks.extend((!text.is_empty()).then(|| Block::text(&text)));
        blocks.extend(calls.iter().cloned().map(Block::ToolCall));
        self.events.emit(Event::Reply { message: Message::assistant(blocks, origin), usage });
        Step { text, calls, stop, is_progress }
    }

    /// Some servers send no ids, and some number the calls of every reply from zero.
    fn give_calls_distinct_ids(&self, blocks: &mut [Block]) {
        let mut ids = Vec::new();
        for block in blocks {
            if let Block::ToolCall(call) = block {
                if call.id.is_empty()
                    || ids.contains(&call.id)
                    || self.session.conversation.call_ids.contains(&call.id)
                {
                    call.id = format!("call_{}{}", short_id(), short_id());
                }
                ids.push(call.id.clone());
            }
        }
    }
}
