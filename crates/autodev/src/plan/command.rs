//! Tells whether a `verify:` line holds a command. Plans begin sentences with that word too, and a sentence
//! is never run.

use codeauto_core::internal::shell::simple_commands;

use super::label::is_among;
use super::reading::Reading;
use crate::git::file_name;

/// Programs that are taken for such even where they are not installed.
const WELL_KNOWN_PROGRAMS: &str = "bash bats biome black bun bundle cargo cmake composer ctest dart deno \
    docker dotnet eslint flake8 flutter git go golangci-lint gradle grep jest just make mix mocha mvn \
    mypy node nox npm npx openspec php phpunit playwright pnpm poetry prettier pylint pyright pytest \
    python python3 rake rspec rubocop ruby ruff sh shellcheck swift tox tsc uv vitest xcodebuild yarn";
const SHELL_WORDS: &str = "! . : [ [[ case cd command do done echo elif else esac eval exec exit export \
    false fi for if printf read set source test then time trap true type unset until wait while { }";
/// Programs that are everyday words too, so that they begin a command only with a flag or a path.
const EVERYDAY_WORDS: &str = "as at cancel case clear column command compare date display do done \
    echo eject export file find for free groups head help host id if import info install join last \
    less link login logout look mail more open print read reset route script see service set size \
    sleep sort split sum sync tail test time timeout top touch type users view wait watch which while \
    who write yes";
/// No command has these as arguments, outside quotes.
const SENTENCE_WORDS: &str = "a an and are be by can correctly does everything for has is it its \
    manually must no not of only or passes should shown shows still succeeds sure that the their then \
    these they this through to under was when with without works";
const PASS_WORDS: [&str; 5] = ["通过", "成功", "통과", "성공", "확인"];

/// Whether text that is not marked as code is a command.
pub(super) fn is_command(text: &str, reading: &Reading) -> bool {
    let unquoted: String = without_quotes(text);
    let words: Vec<_> = unquoted.split_whitespace().collect();
    let Some(&first) = words.first() else {
        return text.starts_with(['"', '\'']) && text.contains('/');
    };
    if ["&&", "||", "$(", "; do ", "; then "].iter().any(|sign| unquoted.contains(sign)) {
        return starts_like_command(first, true, reading) && !unquoted.contains('`');
    }
    let has_flag = words.iter().skip(1).any(|word| is_flag(word));
    let is_prose = |word: &&str| {
        is_among(word.trim_end_matches(['.', ',']), SENTENCE_WORDS)
            || PASS_WORDS.iter().any(|pass| word.contains(pass))
    };
    // One such word may be an argument, as in `pytest -k not`, or the name of a file.
    let prose_words =
        words.iter().skip(1).filter(|word| word.len() > 1).filter(|word| is_prose(word));
    if prose_words.count() > usize::from(has_flag && !words.last().is_some_and(is_prose)) {
        return false;
    }
    let has_syntax = has_flag || unquoted.contains(['/', '|', '=', '$', '"']);
    starts_like_command(first, has_syntax, reading) && !unquoted.contains('`')
}

/// Whether code between backticks is a command, and not the name of a file or a function.
pub(super) fn is_command_code(code: &str, reading: &Reading) -> bool {
    let mut words = code.split_whitespace();
    let Some(first) = words.next() else { return false };
    match words.next() {
        Some(_) => starts_like_command(first, true, reading),
        None => starts_like_command(first, false, reading),
    }
}

fn starts_like_command(first: &str, has_syntax: bool, reading: &Reading) -> bool {
    let first = first.trim_start_matches('(').trim_end_matches(';');
    if is_assignment(first) || first.starts_with("./") || first.starts_with("../") {
        return true;
    }
    if first.contains('/') && !first.contains(':') {
        // Any other path is a file to look at.
        let name = file_name(first);
        return name.ends_with(".sh") || (!name.is_empty() && !name.contains('.'));
    }
    let is_program = is_among(first, WELL_KNOWN_PROGRAMS)
        || is_among(first, SHELL_WORDS)
        || reading.programs.contains(first);
    is_program && (has_syntax || !is_among(first, EVERYDAY_WORDS))
}

/// The programs that a command starts by name, without the shell's own words.
pub(crate) fn programs_of(command: &str) -> Vec<String> {
    let mut programs = Vec::new();
    // After `||`, or inside a condition or a substitution, a missing program may be provided for.
    if ["||", "$", "`", "if ", "()"].iter().any(|sign| command.contains(sign)) {
        return programs;
    }
    for words in simple_commands(command) {
        if is_among(&words[0], "source .") || command.contains("PATH=") {
            break;
        }
        // A path may be made, or reached, by what comes before it.
        let is_certain = !words[0].contains('/') || command.trim_start().starts_with(&words[0]);
        if is_certain && !is_among(&words[0], SHELL_WORDS) {
            programs.push(words[0].clone());
        }
    }
    programs
}

/// Puts one `"` in the place of each quoted string. An apostrophe within a word opens none.
fn without_quotes(text: &str) -> String {
    let mut result = String::new();
    let mut characters = text.chars();
    while let Some(c) = characters.next() {
        if c == '"' || (c == '\'' && !result.ends_with(char::is_alphabetic)) {
            characters.find(|other| *other == c);
            result.push('"');
        } else {
            result.push(c);
        }
    }
    result
}

fn is_flag(word: &str) -> bool {
    word.starts_with('-') && word.trim_start_matches('-').starts_with(char::is_alphabetic)
}

fn is_assignment(word: &str) -> bool {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    word.split_once('=').is_some_and(|(name, _)| !name.is_empty() && is_name(name))
}

/// Whether a word is one that only sentences have.
pub(super) fn is_sentence_word(word: &str) -> bool {
    is_among(&word.to_lowercase(), SENTENCE_WORDS)
}

/// Whether a script only prints and exits, so that it passes or fails whatever the project is like.
/// `npm init` writes one for `test`.
pub(crate) fn does_nothing(script: &str) -> bool {
    let is_idle = |words: &Vec<String>| {
        [":", "echo", "exit", "false", "printf", "true"].contains(&words[0].as_str())
    };
    simple_commands(script).iter().all(is_idle)
}
