//! What happened in one turn, as far as learning needs to know.

use std::collections::{BTreeSet, VecDeque};

use codeauto_llm::{Block, Role, ToolCall};
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::base::Ending;
use crate::base::text::{clip, clip_middle};
use crate::session::transcript;
use crate::tools::Cause;

const MAX_ENTRIES: usize = 30;
const MAX_ENTRY_TOKENS: u64 = 150;

/// Commands whose failure is an answer, not a mistake.
const PROBES: &[&str] = &[
    "check", "clippy", "cmp", "diff", "grep", "jest", "lint", "pytest", "rg", "rspec", "test",
    "tests", "unittest", "vitest", "which",
];

const COMPLAINTS: &[&str] = &[
    "not what i",
    "that's wrong",
    "that is wrong",
    "this is wrong",
    "you're wrong",
    "you are wrong",
    "still wrong",
    "you broke",
    "still doesn't",
    "still broken",
    "不对",
    "搞错",
    "弄错",
    "你错了",
    "不是我要",
    "不是我想",
    "还是不行",
    "还是报错",
    "不是这样",
    "不對",
    "搞錯",
    "틀렸",
    "그게 아니",
    "잘못했",
    "잘못됐",
    "원한 게 아니",
    "원하는 게 아니",
    "여전히 안",
    "違います",
    "違うよ",
    "そうじゃな",
    "そうではな",
    "間違って",
    "まだ動か",
];
/// These can also describe a new task, so they count only after an earlier turn.
const COMPLAINTS_IN_REPLY: &[&str] = &[
    "wrong",
    "incorrect",
    "doesn't work",
    "didn't work",
    "does not work",
    "not working",
    "try again",
    "failed",
    "错了",
    "不行",
    "没用",
    "重来",
    "再试",
    "失败了",
    "안 돼",
    "안돼",
    "안 되",
    "다시 해",
    "잘못",
    "실패했",
    "작동하지 않",
    "違う",
    "動かない",
    "動きません",
    "やり直",
    "ダメ",
    "失敗し",
];

#[derive(Debug, Clone, Copy, PartialEq, Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Trouble {
    #[strum(to_string = "tool errors")]
    ToolError,
    #[strum(to_string = "incomplete turn")]
    StepLimit,
    #[strum(to_string = "cancelled turn")]
    Cancelled,
    #[strum(to_string = "user feedback")]
    Dissatisfied,
    #[strum(to_string = "a failed check")]
    FailedCheck,
}

impl Trouble {
    /// Whether it shows by itself that the bullets which the turn followed were helpful. A tool's
    /// error shows nothing: it may have had any cause.
    pub(super) fn verdict(self) -> Option<bool> {
        match self {
            Self::ToolError => None,
            trouble => Some(trouble != Self::Dissatisfied),
        }
    }
}

#[derive(Default)]
pub(crate) struct Journal {
    request: String,
    /// The latest entries.
    entries: VecDeque<Entry>,
    /// The unexpected errors, each as its call.
    errors: BTreeSet<String>,
    citations: BTreeSet<String>,
    pub(super) has_failed_check: bool,
}

struct Entry {
    text: String,
    /// An error or a check, which stays longer than other entries.
    is_important: bool,
}

impl Journal {
    pub(crate) fn note_request(&mut self, request: &str) {
        if self.request.is_empty() {
            self.request = clip_middle(request, 4 * MAX_ENTRY_TOKENS);
        }
    }

    pub(crate) fn note_reply(&mut self, blocks: &[Block]) {
        let text = Block::join_text(blocks);
        let cited = text.split("[bullet:").skip(1).filter_map(|rest| rest.split_once(']'));
        self.citations.extend(cited.map(|(id, _)| id.trim().to_owned()));
        for block in blocks {
            if let Some(text) = transcript::entry(Role::Assistant, block, MAX_ENTRY_TOKENS) {
                self.add(Entry { text, is_important: false });
            }
        }
    }

    /// `failure` is there if the result is an error.
    pub(crate) fn note_result(&mut self, call: &ToolCall, result: &str, failure: Option<Cause>) {
        let label = if failure.is_some() { "error" } else { "result" };
        let text = format!("[{label}] {}", clip_middle(result, MAX_ENTRY_TOKENS));
        self.add(Entry { text, is_important: failure.is_some() });
        let is_mistake = match failure {
            None | Some(Cause::Denied) => false,
            Some(Cause::CommandNotFound) => true,
            Some(Cause::Other) => call.name != "ask_user" && !is_probe(call),
        };
        let key = format!("{} {}", call.name, clip(&call.input.to_string(), 300));
        if is_mistake {
            self.errors.insert(key);
        } else if call.name == "run_command" {
            // A command that failed and now works was a test that was meant to fail first.
            self.errors.remove(&key);
        }
    }

    pub(super) fn note_check(&mut self, failure: Option<&str>) {
        self.has_failed_check |= failure.is_some();
        let outcome = clip_middle(failure.unwrap_or("passed"), 4 * MAX_ENTRY_TOKENS);
        self.add(Entry { text: format!("[checks] {outcome}"), is_important: true });
    }

    /// When the journal is full, an unimportant entry of the older half goes, or else the oldest.
    fn add(&mut self, entry: Entry) {
        if self.entries.len() == MAX_ENTRIES {
            let mut older_half = self.entries.iter().take(MAX_ENTRIES / 2);
            let index = older_half.position(|entry| !entry.is_important).unwrap_or(0);
            self.entries.remove(index);
        }
        self.entries.push_back(entry);
    }

    pub(super) fn trouble(
        &self,
        prompt: &str,
        ending: &Ending,
        follows_a_turn: bool,
        known_errors: &mut BTreeSet<String>,
    ) -> Option<Trouble> {
        let has_new_error = !self.errors.is_subset(known_errors);
        known_errors.extend(self.errors.iter().cloned());
        match ending {
            // The provider that failed the turn would fail the reflection.
            Ending::Failed(_) => None,
            _ if has_new_error => Some(Trouble::ToolError),
            Ending::StepLimit => Some(Trouble::StepLimit),
            Ending::Interrupted => Some(Trouble::Cancelled),
            _ => is_complaint(prompt, follows_a_turn).then_some(Trouble::Dissatisfied),
        }
    }

    pub(super) fn take_citations(&mut self) -> impl Iterator<Item = String> + use<> {
        std::mem::take(&mut self.citations).into_iter()
    }

    pub(super) fn text(&self) -> String {
        let entries: Vec<_> = self.entries.iter().map(|entry| entry.text.as_str()).collect();
        format!("[user] {}\n{}", self.request, entries.join("\n"))
    }
}

fn is_probe(call: &ToolCall) -> bool {
    let command = call.input["command"].as_str().unwrap_or_default();
    command.split(|c: char| !c.is_alphanumeric()).any(|word| PROBES.contains(&word))
}

/// Only the opening counts: further down, such words are usually in a pasted log.
fn is_complaint(prompt: &str, follows_a_turn: bool) -> bool {
    let opening = clip(prompt, 200).to_lowercase().replace('’', "'");
    // These ask "is it right?" and "is it OK?", but contain the words for "wrong" and "no good".
    let opening = opening.replace("对不对", "").replace("行不行", "");
    let in_reply = if follows_a_turn { COMPLAINTS_IN_REPLY } else { &[] };
    COMPLAINTS.iter().chain(in_reply).any(|phrase| opening.contains(phrase))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn complaints_are_heard_in_four_languages() {
        for complaint in
            ["That’s wrong.", "不对，我要的是异步版本", "그게 아니에요", "違います、戻して"]
        {
            assert!(is_complaint(complaint, false), "{complaint}");
        }
        for task in
            ["Fix the failed build", "这样写对不对？", "테스트를 추가해줘", "テストを追加して"]
        {
            assert!(!is_complaint(task, false), "{task}");
        }
        assert!(is_complaint("it failed, try again", true));
    }
}
