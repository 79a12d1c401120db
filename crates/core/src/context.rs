//! Keeps a conversation within the model's window, losing as little as possible.
//!
//! 1. A big result goes to disk, and the model gets its head and tail ([`offload`]).
//! 2. From half the window, old tool output is cleared ([`clear_old_results`]).
//! 3. From 80%, all but the latest messages give way to a summary ([`compact`]).

mod compact;
mod offload;
mod summary;

use std::collections::HashMap;

use codeauto_llm::{Message, estimate_tokens};

pub(crate) use self::compact::compact;
pub(crate) use self::offload::{offload, page_size};
use crate::base::Events;
use crate::base::text::count;
use crate::session::{Conversation, Record, Session};

/// The newest results are never cleared.
const KEPT_RESULTS: usize = 3;
/// What these tools return cannot be had again, or has to stay in force.
const LASTING_TOOLS: [&str; 2] = ["ask_user", "load_skill"];
/// Less than this is not worth a summary, however small the window.
const MIN_TOKENS_TO_COMPACT: u64 = 1_000;

/// How full the window is, in tokens.
#[derive(Clone, Copy)]
pub(crate) struct ContextUsage {
    pub(crate) window: u64,
    pub(crate) system: u64,
    pub(crate) tools: u64,
    /// The size of the next request: our estimate, or more if the provider has counted more.
    pub(crate) used: u64,
    since_compaction: u64,
}

impl ContextUsage {
    pub(crate) fn new(conversation: &Conversation, window: u64, tools: u64) -> Self {
        let system = estimate_tokens(conversation.system.as_deref().unwrap_or_default());
        let size = conversation.size();
        let used = size.reported.max(system + tools + size.estimated);
        Self { window, system, tools, used, since_compaction: size.since_compaction }
    }

    /// Some servers count the room for the reply against the window. A tenth is added to what is
    /// used, because that may be an estimate.
    pub(crate) fn room_for_reply(self, max_output_tokens: u32) -> u32 {
        let free = self.window.saturating_sub(self.used.saturating_mul(11) / 10);
        let room = free.max(self.window / 8);
        max_output_tokens.min(room.try_into().unwrap_or(u32::MAX)).max(1)
    }

    pub(crate) fn needs_clearing(self) -> bool {
        self.used >= self.window / 2
    }

    /// The conversation must have grown, or a window that stays full would be compacted every step.
    pub(crate) fn needs_compaction(self) -> bool {
        self.used >= self.window / 5 * 4
            && self.since_compaction >= MIN_TOKENS_TO_COMPACT.min(self.window / 4)
    }
}

/// Clearing invalidates the prompt cache, so this waits until it frees a quarter of the window.
pub(crate) fn clear_old_results(session: &mut Session, window: u64, events: &Events) {
    let Some((_unseen, seen)) = session.conversation.messages.split_last() else { return };
    let calls = seen.iter().flat_map(Message::tool_calls);
    let tools: HashMap<_, _> = calls.map(|call| (&call.id, call.name.as_str())).collect();
    let mut results: Vec<_> = seen.iter().flat_map(Message::tool_results).collect();
    results.truncate(results.len().saturating_sub(KEPT_RESULTS));
    results.retain(|result| {
        result.tokens() > 50
            && tools.get(&result.call_id).is_some_and(|name| !LASTING_TOOLS.contains(name))
    });
    let freed: u64 = results.iter().map(|result| result.tokens()).sum();
    if freed >= window / 4 {
        let cleared = count(results.len(), "old tool result");
        let call_ids = results.iter().map(|result| result.call_id.clone()).collect();
        session.record(Record::Clear { call_ids });
        events.notify(format!("[compact] Cleared {cleared}, about {freed} tokens."));
    }
}
