//! Getting one whole reply from the model, through whatever can be retried or mended.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use codeauto_llm::{
    Block, Delta, ErrorKind, Message, OnDelta, ProviderError, Reply, Request, StopReason, ToolCall,
    Usage, retry_delay,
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
            self.wait_to_retry(error, retries).await?;
            retries += 1;
        }
    }

    /// Gives the error back if there is to be no other try.
    async fn wait_to_retry(&self, error: ProviderError, retries: u32) -> Result<(), ProviderError> {
        match (&self.caller.supervisor, retry_delay(&error, retries, self.settings.max_retries)) {
            (Some(supervisor), _) if error.kind.is_transient() => {
                supervisor.wait_out(&error, retries).await
            }
            (_, Some(delay)) => {
                self.events.emit(Event::Retry { error, attempt: retries + 1, delay });
                tokio::time::sleep(delay).await;
            }
            (_, None) => return Err(error),
        }
        Ok(())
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
        let reply = self.send(&self.request(), &on_delta).await?;
        say(lock(&filter).finish());
        Ok(reply)
    }

    /// Every request goes out here. The reply always has its usage.
    async fn send(
        &self,
        request: &Request<'_>,
        on_delta: &OnDelta<'_>,
    ) -> Result<Reply, ProviderError> {
        let supervisor = self.caller.supervisor.as_deref();
        if let Some(supervisor) = supervisor {
            supervisor.before_request().await;
        }
        let has_begun = AtomicBool::new(false);
        let on_delta = |delta: Delta<'_>| {
            has_begun.store(true, Ordering::Relaxed);
            on_delta(delta);
        };
        let mut reply = self.model.0.reply(request, &on_delta).await;
        let usage = match &mut reply {
            Ok(reply) => {
                Some(*reply.usage.get_or_insert_with(|| Usage::estimate(request, &reply.blocks)))
            }
            // A stream that broke off is billed all the same.
            Err(_) => has_begun.load(Ordering::Relaxed).then(|| Usage::estimate(request, &[])),
        };
        if let Some((supervisor, usage)) = supervisor.zip(usage) {
            supervisor.spent(usage, self.cost_of(usage));
        }
        reply
    }

    fn cost_of(&self, usage: Usage) -> Option<f64> {
        self.settings.facts.price.map(|price| price.cost(usage))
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
        let usage = usage.unwrap_or_default();
        let cost = self.cost_of(usage);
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
