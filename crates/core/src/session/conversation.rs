//! What the model sees: a pure function of the records.
//!
//! The messages are a valid history after every record, whichever records were lost. A tool call
//! gets its result at once, one that says "interrupted", and the real result takes its place.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use codeauto_llm::{Block, Message, Role, ToolResult};

use super::Record;
use super::history::History;
use crate::base::Spend;
use crate::base::text::reminder;

const CLEARED: &str = "[Output cleared for context space]";
const INTERRUPTED: &str = "Interrupted before there was a result. The call may have had effects: check before you repeat it.";

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Conversation {
    pub(super) has_header: bool,
    pub(crate) system: Option<String>,
    pub(crate) tools: Option<String>,
    pub(crate) tool_names: Vec<String>,
    pub(crate) messages: Vec<Message>,
    /// What stands in for the messages before those, after a compaction.
    pub(crate) summary: String,
    /// The latest note on each topic.
    pub(crate) standing_notes: BTreeMap<String, String>,
    pub(crate) seen: HashMap<PathBuf, SeenFile>,
    pub(crate) call_ids: HashSet<String>,
    pub(crate) spend: Spend,
    /// The id and the label of each turn.
    pub(crate) turns: Vec<(String, String)>,
    pub(crate) history: History,
    /// All that the user has said.
    pub(crate) requests: Vec<String>,
    /// The size of the first `settled` messages, which only compaction and clearing can change.
    settled_size: Size,
    settled: usize,
    left_by_compaction: u64,
}

/// The version of a file that the model knows.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct SeenFile {
    pub(crate) hash: String,
    /// How many of its first lines the model has read. `None` if it knows them all.
    pub(crate) lines_read: Option<usize>,
}

/// In tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Size {
    /// Of the messages.
    pub(crate) estimated: u64,
    /// Of the whole request, from the provider's last count.
    pub(crate) reported: u64,
    /// The part of `estimated` that came after the last compaction.
    pub(crate) since_compaction: u64,
}

impl Conversation {
    /// Unlike [`apply`](Self::apply), this sees all records at once, and so can follow a rewind.
    pub(super) fn replay(records: Vec<Record>) -> Self {
        // Each record continues the one before it. A rewind continues an earlier one.
        let mut marks = HashMap::new();
        let mut continued = Vec::new();
        for (index, record) in records.iter().enumerate() {
            if let Record::Turn { id, .. } | Record::Restore { id, .. } = record {
                marks.insert(id, index);
            }
            let place =
                if let Record::Rewind { to } = record { marks.get(to).copied() } else { None };
            continued.push(place.unwrap_or(index).checked_sub(1));
        }
        let lineage: HashSet<_> =
            std::iter::successors(records.len().checked_sub(1), |index| continued[*index])
                .collect();
        let mut conversation = Self::default();
        for (index, record) in records.into_iter().enumerate() {
            if lineage.contains(&index) {
                conversation.apply(record)
            } else {
                conversation.account_for(&record)
            }
        }
        conversation
    }

    /// What no rewind takes back.
    fn account_for(&mut self, record: &Record) {
        self.history.apply(record);
        if let Record::Assistant { usage, cost, .. } | Record::Aside { usage, cost } = record {
            self.spend.add(*usage, *cost);
        }
    }

    pub(crate) fn apply(&mut self, record: Record) {
        self.account_for(&record);
        match record {
            Record::Aside { .. }
            | Record::Before { .. }
            | Record::After { .. }
            | Record::Restore { .. }
            | Record::Redo
            | Record::Rewind { .. } => {}
            Record::Turn { id, label } => self.turns.push((id, label)),
            Record::Attachment { text, images } => {
                self.add_user_text(reminder(&text));
                if let Some(last) = self.messages.last_mut() {
                    last.blocks.extend(images.into_iter().map(Block::Image));
                }
            }
            Record::Session { .. } => self.has_header = true,
            Record::System { text } => self.system = Some(text),
            Record::User { text, .. } => {
                self.requests.push(text.clone());
                self.add_user_text(text);
            }
            Record::Tools { fingerprint, names } => {
                (self.tools, self.tool_names) = (Some(fingerprint), names);
                self.break_prefix();
            }
            Record::Pin { topic, text } => drop(self.standing_notes.insert(topic, text)),
            Record::Clear { call_ids } => self.clear(&call_ids.into_iter().collect()),
            Record::Note { text, topic } => {
                self.add_user_text(reminder(&text));
                self.standing_notes.extend(topic.map(|topic| (topic, text)));
            }
            Record::Assistant { blocks, origin, usage, .. } => {
                (self.settled_size, self.settled) = (self.size(), self.messages.len());
                self.settled_size.reported = if usage.estimated { 0 } else { usage.prompt() };
                self.add_reply(Message::assistant(blocks, origin));
            }
            Record::ToolResult(result) => self.add_result(result),
            Record::Seen { path, hash: Some(hash), lines_read } => {
                drop(self.seen.insert(path, SeenFile { hash, lines_read }))
            }
            Record::Seen { path, hash: None, .. } => drop(self.seen.remove(&path)),
            Record::DropThinking => self.drop_thinking(),
            Record::DropImages => self.drop_images(),
            Record::Compaction { summary, kept } => self.compact(&summary, kept),
        }
    }

    pub(crate) fn size(&self) -> Size {
        let more: u64 = self.messages[self.settled..].iter().map(Message::tokens).sum();
        let (estimated, reported) =
            (self.settled_size.estimated + more, self.settled_size.reported.saturating_add(more));
        let since_compaction = estimated.saturating_sub(self.left_by_compaction);
        Size { estimated, reported, since_compaction }
    }

    /// After a change to earlier messages, neither the thinking nor the provider's count holds.
    fn break_prefix(&mut self) {
        self.drop_thinking();
        (self.settled_size, self.settled) = (Size::default(), 0);
    }

    fn clear(&mut self, call_ids: &HashSet<String>) {
        for block in self.messages.iter_mut().flat_map(|message| &mut message.blocks) {
            if let Block::ToolResult(result) = block
                && call_ids.contains(&result.call_id)
            {
                (result.text, result.images) = (CLEARED.to_owned(), Vec::new());
            }
        }
        self.break_prefix();
    }

    fn add_user_text(&mut self, text: String) {
        match self.messages.last_mut() {
            _ if text.trim().is_empty() => {}
            Some(last) if last.role == Role::User => last.blocks.push(Block::text(text)),
            _ => self.messages.push(Message::user(vec![Block::text(text)])),
        }
    }

    fn add_reply(&mut self, mut reply: Message) {
        reply
            .blocks
            .retain(|block| !matches!(block, Block::Text { text, .. } if text.trim().is_empty()));
        // Thinking alone is no message to a provider that does not get to see it.
        if reply.blocks.iter().all(|block| matches!(block, Block::Thinking { .. })) {
            return;
        }
        self.call_ids.extend(reply.tool_calls().map(|call| call.id.clone()));
        let results: Vec<_> = reply
            .tool_calls()
            .map(|call| Block::ToolResult(ToolResult::failure(&call.id, INTERRUPTED)))
            .collect();
        match self.messages.last_mut() {
            Some(last) if last.role == Role::Assistant => last.blocks.append(&mut reply.blocks),
            Some(_) => self.messages.push(reply),
            None => self.messages.extend([
                Message::user(vec![Block::text(reminder("The first message is lost."))]),
                reply,
            ]),
        }
        if !results.is_empty() {
            self.messages.push(Message::user(results));
        }
    }

    /// A result whose call is lost has no place, and is left out.
    fn add_result(&mut self, result: ToolResult) {
        let Some(last) = self.messages.last_mut() else { return };
        let is_placeholder = |block: &&mut Block| matches!(block, Block::ToolResult(open) if open.call_id == result.call_id);
        if let Some(placeholder) = last.blocks.iter_mut().find(is_placeholder) {
            *placeholder = Block::ToolResult(result);
        }
    }

    /// Without its origin, a message is sent without its signatures too.
    fn drop_thinking(&mut self) {
        for message in &mut self.messages {
            message.origin = None;
            message.blocks.retain(|block| !matches!(block, Block::Thinking { .. }));
        }
    }

    fn drop_images(&mut self) {
        for block in self.messages.iter_mut().flat_map(|message| &mut message.blocks) {
            if let Block::Image(_) = block {
                *block = Block::text(reminder("The image is left out: the provider refused it."));
            }
            if let Block::ToolResult(result) = block
                && !std::mem::take(&mut result.images).is_empty()
            {
                result.text.push_str("\n[The image is left out: the provider refused it.]");
            }
        }
        self.break_prefix();
    }

    fn compact(&mut self, summary: &str, kept: usize) {
        summary.clone_into(&mut self.summary);
        let mut start = self.messages.len().saturating_sub(kept);
        // Results stay with their calls.
        if self.messages.get(start).is_some_and(|message| message.tool_results().next().is_some()) {
            start -= 1;
        }
        let mut tail = self.messages.split_off(start).into_iter().peekable();
        let notes = self.standing_notes.values().map(String::as_str);
        let mut opening: Vec<_> =
            [summary].into_iter().chain(notes).map(|text| Block::text(reminder(text))).collect();
        if let Some(first) = tail.next_if(|message| message.role == Role::User) {
            opening.extend(first.blocks);
        }
        self.messages = [Message::user(opening)].into_iter().chain(tail).collect();
        self.break_prefix();
        self.left_by_compaction = self.size().estimated;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn record() -> impl Strategy<Value = Record> {
        let reply = |blocks| Record::Assistant {
            blocks,
            origin: None,
            usage: Default::default(),
            cost: None,
        };
        let call = |id: u8| Block::tool_call(id.to_string(), "tool", json!({}));
        prop_oneof![
            "[a ]{0,2}".prop_map(Record::user),
            "[a ]{0,2}".prop_map(move |text| reply(vec![Block::text(text)])),
            (0..3u8).prop_map(move |id| reply(vec![call(id), call(id + 3)])),
            (0..6u8).prop_map(|id| Record::ToolResult(ToolResult::failure(&id.to_string(), "no"))),
            (0..4usize).prop_map(|kept| Record::Compaction { summary: "before".into(), kept }),
        ]
    }

    proptest! {
        #![proptest_config(codeauto_testkit::seeded())]
        #[test]
        fn any_records_in_any_order_make_a_valid_history(records in prop::collection::vec(record(), 0..24)) {
            let mut conversation = Conversation::default();
            records.into_iter().chain([Record::user("go on")]).for_each(|record| conversation.apply(record));

            let mut open_calls = Vec::new();
            for (index, message) in conversation.messages.iter().enumerate() {
                prop_assert_eq!(message.role, [Role::User, Role::Assistant][index % 2]);
                let leading = message.blocks.iter().take_while(|block| matches!(block, Block::ToolResult(_)));
                prop_assert_eq!(leading.count(), open_calls.len());
                prop_assert!(message.tool_results().map(|result| &result.call_id).eq(open_calls));
                prop_assert!(!message.blocks.is_empty() && !message.blocks.contains(&Block::text("")));
                open_calls = message.tool_calls().map(|call| &call.id).collect();
            }
        }
    }
}
