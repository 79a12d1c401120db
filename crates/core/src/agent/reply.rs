//! Getting one whole reply from the model, through whatever can be retried or mended.

use std::sync::Mutex;

use codeauto_llm::{
    Block, Delta, ErrorKind, Message, ProviderError, Reply, Request, StopReason, ToolCall,
};
use codeauto_sys::{lock, short_id};

use super::Agent;
use super::tags::{TagFilter, Untagged, untag};
use crate::base::{Event, Spend};
use crate::session::Record;

const MOST_OVERFLOWS: usize = 3;

/// A reply, as the loop needs it.
pub(super) struct Step {
    pub(super) text: String,
    pub(super) calls: Vec<ToolCall>,
    pub(super) stop: StopReason,
    /// The model marked its text as an update, not an answer.
    pub(super) is_progress: bool,
}

impl Agent {
    /// Records the reply. Nothing of a failed attempt is kept.
    pub(super) async fn ask_model(&mut self) -> Result<Step, ProviderError> {
        self.offer_tools().await;
        self.record_tools();
        self.make_room().await;
        let mut retries = 0;
        let mut mended = Vec::new();
        loop {
            let error = match self.attempt().await {
                Ok(reply) => return Ok(self.accept(reply)),
                Err(error) => error,
            };
            let times_mended = mended.iter().filter(|kind| **kind == error.kind).count();
            if error.kind == ErrorKind::Overflow && times_mended < MOST_OVERFLOWS {
                self.recover_from_overflow(&error).await;
                mended.push(error.kind);
            } else if times_mended == 0 && self.mend_history(error.kind) {
                mended.push(error.kind);
            } else if self.fall_back(&error, retries) {
                retries = 0;
            } else {
                self.model.wait_to_retry(error, retries).await?;
                retries += 1;
            }
        }
    }

    fn request(&self) -> Request<'_> {
        let conversation = &self.session.conversation;
        let system = conversation.system.as_deref().unwrap_or_default();
        let mut request =
            Request::new(system, self.tools.specs(), &conversation.messages, self.room_for_reply());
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
        let reply = self.model.send(&self.request(), &on_delta).await?;
        say(lock(&filter).finish());
        Ok(reply)
    }

    /// Takes out of the history what the provider refuses. Returns false if that is not the trouble.
    fn mend_history(&mut self, kind: ErrorKind) -> bool {
        let messages = self.messages();
        let has_images = || messages.iter().flat_map(Message::images).next().is_some();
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

    fn accept(&mut self, reply: Reply) -> Step {
        let Reply { mut blocks, stop, usage, .. } = reply;
        self.give_calls_distinct_ids(&mut blocks);
        let Spend { usage, cost } = self.model.spend_of(usage.unwrap_or_default());
        self.recent_spend.add(usage, cost);
        self.learning.journal.note_reply(&blocks);
        let origin = Some(self.model.provider.origin().to_owned());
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
        let (message, model) = (Message::assistant(blocks, origin), self.settings.model.clone());
        self.events.emit(Event::Reply { message, model, usage });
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
