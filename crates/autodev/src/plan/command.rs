//! Tells a command from a sentence, and a command that checks from one that does something else.

use codeauto_core::internal::shell::simple_commands;

use super::reading::Reading;
use super::vocabulary::is_among;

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

/// Parts of a command's words that say that it checks.
const CHECK_WORDS: &str = "bats build check checks clippy compile ctest eslint flake8 jest lint mocha \
    mypy nextest nox phpunit pylint pyright pytest rspec rubocop shellcheck spec test tests tox tsc \
    typecheck unittest validate verify vet vitest";
/// Programs, subcommands and flags that change something, never end, or answer in their output.
const NOT_CHECK_WORDS: &str = "--fix --watch --write add apply archive bump cat chmod ci clean codegen \
    commit cp create curl deploy dev docker echo find fix gen generate get gh init install kubectl ls \
    migrate mkdir mv open preview publish push release rm seed serve start sudo sync terraform tidy \
    touch update upgrade watch wc wget";
/// These only check if they are told to.
const FORMATTERS: &str = "black fmt format gofmt isort prettier";

#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub(super) enum Purpose {
    Check,
    Unknown,
    /// Its exit status settles nothing, or it cannot run as it is written.
    Other,
}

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
        let extension = first.rsplit('/').next().and_then(|name| name.rsplit_once('.'));
        return match extension {
            Some((_, "sh")) => has_syntax || names_check(first),
            Some(_) => has_syntax && names_check(first),
            None => first.contains("bin/") || names_check(first) && !first.ends_with('/'),
        };
    }
    let is_program = is_among(first, WELL_KNOWN_PROGRAMS)
        || is_among(first, SHELL_WORDS)
        || reading.programs.contains(first);
    is_program && (has_syntax || !is_among(first, EVERYDAY_WORDS))
}

/// The command that a title such as "cargo test passes" or "cargo clippy and fix it" begins with.
pub(super) fn leading_command(text: &str) -> Option<&str> {
    let mut end = 0;
    for (index, word) in text.split(' ').enumerate() {
        let bare = word.trim_end_matches([',', ':', ';', ')']);
        let is_argument = bare.is_ascii()
            && !matches!(
                bare,
                "" | "-" | "/" | "pass" | "green" | "clean" | "in" | "on" | "before" | "reports"
            )
            && !bare.starts_with('(')
            && !is_among(bare, SENTENCE_WORDS);
        if !is_argument || (index == 0 && !is_among(bare, WELL_KNOWN_PROGRAMS)) {
            break;
        }
        end += usize::from(index > 0) + bare.len();
        if bare != word {
            break;
        }
    }
    let command = &text[..end];
    // A full stop ends the sentence, but `.` and `./...` are arguments.
    let sentence = command.strip_suffix('.').filter(|rest| rest.ends_with(char::is_alphanumeric));
    Some(sentence.unwrap_or(command)).filter(|command| purpose(command) == Purpose::Check)
}

/// Whether its words say that it only checks, so that the files it leaves are not what it is for.
pub(crate) fn is_known_check(command: &str) -> bool {
    purpose(command) == Purpose::Check
}

pub(super) fn purpose(command: &str) -> Purpose {
    // A pipe or an `||` hides the exit status, and the rest are placeholders or another machine's paths.
    let unusable =
        ["|", "<", "…", " ... ", "cd /", "/Users/", "/home/", " ~/", "/path/to", "path/to/"];
    if command.ends_with('&') || unusable.iter().any(|sign| format!(" {command}").contains(sign)) {
        return Purpose::Other;
    }
    let parts = simple_commands(command);
    let working = parts.iter().filter(|words| !is_among(&words[0], "cd source . export set"));
    working.map(|words| purpose_of_simple(words)).max().unwrap_or(Purpose::Other)
}

fn purpose_of_simple(words: &[String]) -> Purpose {
    let has = |flags: &str| words.iter().any(|word| is_among(word, flags));
    // Later words are files and the names of tests, which may be called anything.
    let verbs = words.iter().take(3).chain(words.iter().filter(|word| is_flag(word)));
    let verbs: Vec<_> = verbs.flat_map(|word| word.split(':')).collect();
    let is_any = |list: &str| verbs.iter().any(|verb| is_among(verb, list));
    let is_runner = is_among(&words[0], "pytest jest mypy test sh bash")
        || words.get(1).is_some_and(|word| word == "test");
    if is_among(&words[0], "git grep rg") {
        return if has("-q --quiet --check --exit-code") {
            Purpose::Unknown
        } else {
            Purpose::Other
        };
    }
    if has("--fix --watch --write") || (is_any(NOT_CHECK_WORDS) && !is_runner) {
        return Purpose::Other;
    }
    if is_any(FORMATTERS) && !is_any("--check check") {
        return Purpose::Other;
    }
    if words.iter().any(|word| names_check(word)) { Purpose::Check } else { Purpose::Unknown }
}

fn names_check(word: &str) -> bool {
    word.split(|c: char| !c.is_ascii_alphanumeric()).any(|part| is_among(part, CHECK_WORDS))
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
