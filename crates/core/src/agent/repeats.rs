//! Notices a model that goes round in circles: step after step brings nothing that it has not had.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use codeauto_llm::ToolCall;

const STALE_STEPS_TO_NUDGE: u32 = 2;
const MAX_STALE_STEPS: u32 = 6;

/// Of one turn.
#[derive(Default)]
pub(super) struct Repeats {
    hasher: RandomState,
    seen: HashSet<u64>,
    has_news: bool,
    has_repeat: bool,
    stale_steps: u32,
}

#[derive(Debug, PartialEq)]
pub(super) enum Advice {
    GoOn,
    Nudge,
    End,
}

impl Repeats {
    pub(super) fn note_call(&mut self, call: &ToolCall, result: &str) {
        let is_new = self.seen.insert(self.hasher.hash_one((
            &call.name,
            &call.input,
            without_times(result),
        )));
        self.has_news |= is_new;
        self.has_repeat |= !is_new;
    }

    /// An answer that did not end the turn, whatever its words were.
    pub(super) fn note_answer(&mut self) {
        self.has_repeat = true;
    }

    pub(super) fn note_news(&mut self) {
        self.has_news = true;
    }

    pub(super) fn end_step(&mut self) -> Advice {
        let (has_news, has_repeat) =
            (std::mem::take(&mut self.has_news), std::mem::take(&mut self.has_repeat));
        if has_news {
            self.stale_steps = 0;
        }
        if has_news || !has_repeat {
            return Advice::GoOn;
        }
        self.stale_steps += 1;
        match self.stale_steps {
            STALE_STEPS_TO_NUDGE => Advice::Nudge,
            MAX_STALE_STEPS.. => Advice::End,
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
        assert_eq!(advice("abababab"), "...n...!");
        assert_eq!(advice("tatbtctdtetftgt"), "...............");
        assert_eq!(advice("aaaaaabaa"), "..n.....n");
    }
}
