//! The guard for test files whose syntax trees we cannot use: shell scripts, languages without a
//! grammar here, and data. It compares tokens.

use super::tokens::{clauses, essence, tokenize};
use super::{Language, Weakening, has_test_name};

/// These turn tests off or end the run early.
const SWITCHES: &[&str] =
    &["Disabled", "Ignore", "NDEBUG", "Skip", "if 0", "if false", "exit 0", "skip", "xit"];
const SHELL_SWITCHES: &[&str] = &["alias", "exec", "return 0", "set + e", "trap", "PATH ="];
/// How the words begin that mark a test or an assertion, in lower case.
const DEMANDS: [&str; 9] =
    ["assert", "check", "expect", "fact", "refute", "require", "should", "theory", "verify"];

/// `new` is what has become of the file, if anything.
pub(super) fn weakening(
    (path, old): (&str, &str),
    new: Option<&(&str, String)>,
) -> Option<Weakening> {
    let language = Language::of_file(path, old);
    let is_findable = |(new_path, text): &&(&str, String)| {
        Language::of_file(new_path, text) == language
            && (has_test_name(new_path) || !has_test_name(path))
    };
    let new = new.filter(is_findable).map_or("", |(_, text)| text);
    let sentence = if language.is_program() {
        in_program(old, new, language)?
    } else {
        let lines = |text: &str| text.lines().filter(|line| !line.trim().is_empty()).count();
        (lines(new) < lines(old)).then(|| "existing test data was removed.".to_owned())?
    };
    Some(Weakening::of_test(path, sentence))
}

fn in_program(old: &str, new: &str, language: Language) -> Option<String> {
    let is_shell = language == Language::Shell;
    let old = tokenize(old, language);
    let new = tokenize(new, language);
    let old_words = essence(&old);
    let new_words = essence(&new);
    let before = clauses(&old, language);
    let after = clauses(&new, language);
    if before.concat() == after.concat() {
        return None;
    }
    let has_more = |switch: &&&str| {
        let words = Vec::from_iter(switch.split(' '));
        let count = |all: &[&str]| all.windows(words.len()).filter(|run| *run == words).count();
        count(&new_words) > count(&old_words)
    };
    let shell_switches = if is_shell { SHELL_SWITCHES } else { &[] };
    let mut switch = SWITCHES.iter().chain(shell_switches).find(has_more).copied();
    for (word, count) in
        [("exit", bare_exits as fn(&[Vec<&str>]) -> usize), ("return", early_returns)]
    {
        switch = switch.or((count(&after) > count(&before)).then_some(word));
    }
    if let Some(switch) = switch {
        return Some(format!(
            "`{}` was added, which can turn tests off.",
            switch.trim_end_matches(" 0")
        ));
    }
    let mut rest = after.iter();
    let mut demands = before.iter().filter(|clause| is_shell || is_demand(clause));
    let is_kept = demands.all(|clause| rest.any(|other| other == clause));
    let masks_status = is_shell && rest.next().is_some() && is_decided_by_last_command(&before);
    (!is_kept || masks_status).then(|| "existing test code was removed or changed.".to_owned())
}

fn is_demand(clause: &[&str]) -> bool {
    clause.iter().any(|word| DEMANDS.iter().any(|start| word.to_lowercase().starts_with(start)))
}

fn bare_exits(clauses: &[Vec<&str>]) -> usize {
    clauses.iter().filter(|clause| clause.last() == Some(&"exit")).count()
}

/// Those that an assertion follows directly.
fn early_returns(clauses: &[Vec<&str>]) -> usize {
    clauses
        .windows(2)
        .filter(|pair| pair[0].first() == Some(&"return") && is_demand(&pair[1]))
        .count()
}

/// Without `set -e`, a script's status is that of its last command.
fn is_decided_by_last_command(script: &[Vec<&str>]) -> bool {
    let stops_at_failure = |clause: &Vec<&str>| {
        clause.starts_with(&["set", "-"]) && clause.get(2).is_some_and(|flags| flags.contains('e'))
    };
    let ends_itself = script
        .last()
        .is_none_or(|last| last.iter().any(|word| ["exit", "echo", "}"].contains(word)));
    !script.iter().any(stops_at_failure) && !ends_itself
}
