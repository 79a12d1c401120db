//! Keeps a conversation within the model's window, by the gentlest means that will do.
//!
//! 1. A big result goes to disk, and the model gets its head and tail ([`offload`]).
//! 2. From half the window, old tool output is cleared, in batches, since each one costs the cache.
//! 3. From 80%, all but the latest messages give way to a summary ([`compact`]).

mod compact;
mod offload;
mod summary;

use std::collections::HashMap;

use codeauto_llm::{Message, ProviderError, estimate_tokens};

use crate::agent::Agent;
use crate::base::Event;
use crate::base::text::count;
use crate::session::Record;

/// The newest results are never cleared.
const KEPT_RESULTS: usize = 3;
/// What these tools return cannot be had again, or has to stay in force.
const LASTING_TOOLS: [&str; 2] = ["ask_user", "load_skill"];
/// Less than this is not worth a summary, however small the window.
const LEAST_TO_COMPACT: u64 = 1_000;

impl Agent {
    pub(crate) fn window(&self) -> u64 {
        self.settings.facts.context_window.min(self.reported_window.unwrap_or(u64::MAX))
    }

    /// The tokens of the system prompt and of the tools.
    pub(crate) fn fixed_tokens(&self) -> (u64, u64) {
        (
            estimate_tokens(self.session.conversation.system.as_deref().unwrap_or_default()),
            self.tools.tokens(),
        )
    }

    /// The size of the next request: our estimate, or more if the provider has counted more.
    pub(crate) fn context_tokens(&self) -> u64 {
        let ((system, tools), size) = (self.fixed_tokens(), self.session.conversation.size());
        size.reported.max(system + tools + size.estimated)
    }

    /// Some servers count the room for the reply against the window.
    pub(crate) fn room_for_reply(&self) -> u32 {
        let room = self
            .window()
            .saturating_sub(self.context_tokens().saturating_mul(11) / 10)
            .max(self.window() / 8);
        self.settings.max_output_tokens.min(room.try_into().unwrap_or(u32::MAX)).max(1)
    }

    /// Comes before every request.
    pub(crate) async fn make_room(&mut self) {
        if self.context_tokens() >= self.window() / 2 {
            self.clear_old_results();
        }
        let growth = self.session.conversation.size().since_compaction;
        if self.context_tokens() >= self.window() / 5 * 4
            && growth >= LEAST_TO_COMPACT.min(self.window() / 4)
        {
            self.compact(None, self.window()).await;
        }
    }

    /// The provider knows better than we did. Each time, this aims at half the size.
    pub(crate) async fn recover_from_overflow(&mut self, error: &ProviderError) {
        if let Some(window) = error.stated_window().filter(|window| *window < self.window()) {
            self.events.warn(format!(
                "The model's window is {window} tokens, not {}. Set contextWindow to say so.",
                self.window()
            ));
            self.reported_window = Some(window);
        }
        self.compact(None, self.window().min(self.context_tokens())).await;
    }

    fn clear_old_results(&mut self) {
        let Some((_unseen, seen)) = self.messages().split_last() else { return };
        let tools: HashMap<_, _> = seen
            .iter()
            .flat_map(Message::tool_calls)
            .map(|call| (&call.id, call.name.as_str()))
            .collect();
        let mut results: Vec<_> = seen.iter().flat_map(Message::tool_results).collect();
        results.truncate(results.len().saturating_sub(KEPT_RESULTS));
        results.retain(|result| {
            result.tokens() > 50
                && tools.get(&result.call_id).is_some_and(|name| !LASTING_TOOLS.contains(name))
        });
        let freed: u64 = results.iter().map(|result| result.tokens()).sum();
        if freed >= self.window() / 4 {
            let notice = format!(
                "[compact] Cleared {}, about {freed} tokens.",
                count(results.len(), "old tool result")
            );
            self.session.record(Record::Clear {
                call_ids: results.iter().map(|result| result.call_id.clone()).collect(),
            });
            self.events.emit(Event::Notice(notice));
        }
    }
}
