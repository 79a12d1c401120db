//! Notices a model that goes round in circles: step after step brings nothing that it has not had.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use codeauto_llm::ToolCall;

const MAX_REPEATED_STEPS: u32 = 5;

/// Of one turn. To look at something once more is no repeat, since a model has to do that after a
/// compaction. A repeat is a second such look with nothing new in between.
#[derive(Default)]
pub(super) struct Repeats {
    hasher: RandomState,
    /// Hashes of calls with their results.
    seen: HashSet<u64>,
    seen_again: HashSet<u64>,
    step_has_repeat: bool,
    repeated_steps: u32,
}

#[derive(Debug, PartialEq)]
pub(super) enum Advice {
    GoOn,
    Nudge,
    End,
}

impl Repeats {
    pub(super) fn note_call(&mut self, call: &ToolCall, result: &str) {
        let hash = self.hasher.hash_one((&call.name, &call.input, without_times(result)));
        if self.seen.insert(hash) {
            self.note_news();
        } else {
            self.step_has_repeat |= !self.seen_again.insert(hash);
        }
    }

    /// An answer that did not end the turn, whatever its words were.
    pub(super) fn note_answer(&mut self) {
        self.step_has_repeat |= !self.seen_again.insert(self.hasher.hash_one(()));
    }

    pub(super) fn note_news(&mut self) {
        self.seen_again.clear();
        (self.step_has_repeat, self.repeated_steps) = (false, 0);
    }

    pub(super) fn end_step(&mut self) -> Advice {
        if !std::mem::take(&mut self.step_has_repeat) {
            return Advice::GoOn;
        }
        self.repeated_steps += 1;
        match self.repeated_steps {
            1 => Advice::Nudge,
            MAX_REPEATED_STEPS.. => Advice::End,
            _ => Advice::GoOn,
        }
    }
}

/// Two runs of the same tests differ in how long they took, as in `0.12s` or `31 ms`.
fn without_times(result: &str) -> Vec<&str> {
    let is_time = |word: &str, next: &str| {
        let number = word.trim_end_matches(|c: char| !c.is_ascii_digit());
        let unit = if number.len() == word.len() { next } else { &word[number.len()..] };
        !number.is_empty()
            && matches!(unit.trim_end_matches([')', ',', '.']), "s" | "ms" | "seconds")
    };
    let mut words = result.split_whitespace().peekable();
    let mut kept = Vec::new();
    while let Some(word) = words.next() {
        if !is_time(word, words.peek().unwrap_or(&"")) {
            kept.push(word);
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a step with one call. `n` marks a nudge, and `!` the end.
    fn advice(steps: &str) -> String {
        let mut repeats = Repeats::default();
        let step = |(index, name): (usize, char)| {
            let result = format!("1 failed in 0.{index}s ({index} ms)");
            repeats.note_call(&ToolCall::new("", name, serde_json::json!({})), &result);
            match repeats.end_step() {
                Advice::GoOn => '.',
                Advice::Nudge => 'n',
                Advice::End => '!',
            }
        };
        steps.chars().enumerate().map(step).collect()
    }

    #[test]
    fn only_steps_in_a_row_that_bring_nothing_new_count() {
        assert_eq!(advice("aaaaaaa"), "..n...!");
        assert_eq!(advice("ababababa"), "....n...!");
        assert_eq!(advice("abcdefgabcdefg"), "..............");
        assert_eq!(advice("tatbtctdtetftgt"), "...............");
        assert_eq!(advice("aaaaaabaa"), "..n.....n");
    }
}
