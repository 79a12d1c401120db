//! What a box asks for, from its words alone.
//!
//! To take work for a check would give a false tick, and to take it for a person's job would drop it.
//! So those two need a clear sign, and whatever is in doubt goes to the model.

use std::collections::BTreeSet;

use super::command::{Purpose, is_command_code, leading_command, programs_of, purpose};
use super::label::without_label;
use super::reading::{Reading, Tool};
use super::vocabulary::{CODE_SIGN, COMMAND_SIGN, Word, begins_with, words_of};

/// How many unknown words may say which tests are meant, as in "run the header parser tests".
const MAX_QUALIFIER_WORDS: usize = 3;
/// In a longer title, a verb of checking that does not come first is about some detail.
const MAX_PLAIN_WORDS: usize = 16;
const COMMAND_VERBS: [&str; 7] = ["run ", "verify ", "ensure ", "运行 ", "运行", "执行 ", "执行"];
/// With one of these, a user says that a box is theirs, whatever its other words.
const PERSON_TAGS: [&str; 5] = ["manual", "human", "手动", "人工", "수동"];
const RUN_KEYS: &[&str] = &["run", "command", "运行", "执行", "命令", "실행", "명령"];
const EXPECTED_KEYS: &[&str] = &["expect", "预期", "期望", "예상", "기대"];
const REFERENCE_KEYS: &[&str] = &["requirement", "需求", "要求", "요구"];

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Role {
    Work,
    /// Work that may turn out to need no change: "Review the error paths".
    Review,
    /// A statement with no command: "Verify that the banner is shown". As a step of some work it is
    /// the model's to see to. By itself, it is a person's.
    Statement,
    /// The exit status of commands settles it. "Commit" has none.
    Check,
    /// "Run the tests and see them fail".
    ExpectedFailure,
    /// With the reason.
    Person(String),
}

/// The title of a box or a heading, in words.
pub(super) struct Title {
    /// Without fillers.
    words: Vec<Word>,
    /// The words that we do not know, which say what it is about.
    pub(super) subject: BTreeSet<String>,
    commands: Vec<String>,
    /// Chinese and Korean may have the verb anywhere, and Korean has it last.
    is_english: bool,
    has_person_tag: bool,
}

impl Title {
    pub(super) fn new(text: &str, reading: &Reading) -> Self {
        let (prose, commands) = take_out_code(without_label(text), reading);
        let prose = prose.replace('*', "").to_lowercase();
        let mut words = words_of(&prose);
        words.retain(|(word, _)| *word != Word::Filler);
        let unknown = words.iter().filter(|(word, _)| *word == Word::Other);
        let bracketed = text.to_lowercase().replace(['[', '（'], "(").replace([']', '）'], ")");
        Self {
            has_person_tag: PERSON_TAGS.iter().any(|tag| bracketed.contains(&format!("({tag})"))),
            subject: unknown.map(|(_, text)| (*text).to_owned()).collect(),
            words: words
                .iter()
                .map(|(word, _)| *word)
                .skip_while(|word| *word == Word::Break)
                .collect(),
            commands,
            is_english: !prose.contains(|c| ('\u{3400}'..='\u{d7af}').contains(&c)),
        }
    }

    /// The role, and the commands that must pass. `body` is the text under the title.
    pub(super) fn role(&self, body: &str, reading: &Reading) -> (Role, Vec<String>) {
        let role = if self.has_person_tag {
            Role::Person("the plan marks it as a person's".to_owned())
        } else if self.is_handover() {
            Role::Person("autodev does not do this".to_owned())
        } else if self.asks_for_change() {
            Role::Work
        } else if self.is_by_hand() {
            Role::Person("it takes a person to see or try this".to_owned())
        } else if self.is_commit(body) {
            Role::Check
        } else if let Some(check) = self.as_check(&Body::new(body, reading), reading) {
            return check;
        } else if self.is_statement() {
            Role::Statement
        } else if self.is_review() {
            Role::Review
        } else {
            Role::Work
        };
        (role, Vec::new())
    }

    pub(super) fn asks_for_change(&self) -> bool {
        let builds_something =
            matches!(self.words[..], [Word::Tool(Tool::Build), Word::Other | Word::Code, ..]);
        self.starts_with(&[Word::Change])
            || builds_something
            || (!self.is_english && self.has(&[Word::Change]))
    }

    /// Whether it says no more than "Final verification" or "Acceptance criteria" do.
    pub(super) fn is_only_verification(&self) -> bool {
        self.has(&[Word::Verify, Word::Ensure, Word::Review, Word::Run, Word::Pass])
            && !self.has(&[Word::Other, Word::Code, Word::Change])
    }

    /// Whether the tests are what it is about: "Write tests for X", but not "Add X with tests".
    pub(super) fn is_about_tests(&self) -> bool {
        let is_test = |word: &Word| {
            matches!(word, Word::Tool(Tool::Test | Tool::IntegrationTest | Tool::EndToEndTest))
        };
        let Some(index) = self.words.iter().position(is_test) else { return false };
        let before = &self.words[..index];
        let after = &self.words[index + 1..];
        let only_runs_them = self.starts_with(&[Word::Run, Word::Verify, Word::Ensure])
            || after.first() == Some(&Word::Pass);
        if before.contains(&Word::Link) || only_runs_them {
            return false;
        }
        if self.is_english {
            return before.len() <= MAX_QUALIFIER_WORDS + 1 && !before.contains(&Word::Break);
        }
        before.last() == Some(&Word::Change) || after.first() != Some(&Word::Other)
    }

    fn has(&self, any: &[Word]) -> bool {
        self.words.iter().any(|word| any.contains(word))
    }

    fn starts_with(&self, any: &[Word]) -> bool {
        self.words.first().is_some_and(|word| any.contains(word))
    }

    /// Whether its verb is one of these.
    fn has_verb(&self, any: &[Word]) -> bool {
        let clause = self.words.split(|word| *word == Word::Break).next().unwrap_or_default();
        self.starts_with(any)
            || (!self.is_english && clause.last().is_some_and(|word| any.contains(word)))
    }

    fn is_handover(&self) -> bool {
        self.has_verb(&[Word::Handover])
            || (self.has(&[Word::Handover]) && !self.has(&[Word::Other, Word::Change]))
    }

    pub(super) fn is_for_person(&self) -> bool {
        self.is_handover() || self.is_by_hand()
    }

    fn is_by_hand(&self) -> bool {
        let checking = [Word::Verify, Word::Ensure, Word::Review, Word::Tool(Tool::Test)];
        let follows = |first: Word| {
            self.words.windows(2).any(|pair| pair[0] == first && checking.contains(&pair[1]))
        };
        let is_about_checking = match self.is_english {
            true => {
                self.starts_with(&checking)
                    || self.starts_with(&[Word::Run, Word::ByHand, Word::Manual])
                    // "Open it in the browser and look", and "Final manual check".
                    || (self.words.len() <= MAX_PLAIN_WORDS && (follows(Word::Link) || follows(Word::Manual) || follows(Word::ByHand)))
            }
            false => self.has(&checking),
        };
        is_about_checking
            && (self.has(&[Word::ByHand]) || (self.commands.is_empty() && follows(Word::Manual)))
    }

    fn is_commit(&self, body: &str) -> bool {
        let clause = self.words.split(|word| *word == Word::Break).next().unwrap_or_default();
        let is_bare =
            clause.iter().all(|word| matches!(word, Word::Commit | Word::Link | Word::Code));
        self.has_verb(&[Word::Commit]) && (is_bare || body.contains("git commit"))
    }

    fn is_statement(&self) -> bool {
        let states = self.has(&[Word::Clause, Word::Measure, Word::Pass]);
        let is_check_that = self.words.starts_with(&[Word::Ensure, Word::Clause]);
        !self.has(&[Word::Change])
            && ((self.has_verb(&[Word::Verify]) && states)
                || (is_check_that && self.has(&[Word::Measure]))
                || (self.is_only_verification() && self.commands.is_empty()))
    }

    fn is_review(&self) -> bool {
        let verbs = [Word::Verify, Word::Ensure, Word::Review, Word::Run, Word::Commit];
        self.has_verb(&verbs)
            || self.has_verb(&[Word::Tool(Tool::Test)])
            || self.words.last() == Some(&Word::Pass)
    }

    /// `None` unless it names a check, and asks for little or nothing else.
    fn as_check(&self, body: &Body, reading: &Reading) -> Option<(Role, Vec<String>)> {
        let has_verb = self.has_verb(&[Word::Run, Word::Verify, Word::Ensure, Word::Pass]);
        let is_plain = self.is_plain_check();
        // "Run the static checks", with the commands below it.
        let points_to_body =
            self.commands.is_empty() && !body.commands.is_empty() && (has_verb || is_plain);
        if self.has(&[Word::Change]) || !(is_plain || points_to_body) {
            return None;
        }
        if self.has(&[Word::Fail]) || body.expects_failure {
            return Some((Role::ExpectedFailure, Vec::new()));
        }
        let given = if points_to_body { &body.commands } else { &self.commands };
        let mut commands: Vec<_> =
            given.iter().map(|command| reading.in_project(command)).collect();
        match commands.iter().map(|command| purpose(command)).max() {
            Some(Purpose::Other) => return None,
            Some(Purpose::Unknown) if !self.subject.is_empty() || body.expects_output => {
                return None;
            }
            _ => {}
        }
        let tools = self.tools();
        // "Run the linter: `make lint`" gives the command for what it names.
        if tools.len() > commands.len() {
            for tool in tools {
                let Some(command) = reading.commands.get(&tool) else {
                    return Some((
                        Role::Person(format!("the project has no {tool} command")),
                        vec![],
                    ));
                };
                if !commands.contains(command) {
                    commands.push(command.clone());
                }
            }
        }
        let is_projects = |command: &&String| {
            reading.commands.values().any(|own| command.starts_with(own) && !own.is_empty())
        };
        let missing = commands
            .iter()
            .filter(|command| !is_projects(command))
            .flat_map(|command| programs_of(command))
            .find(|program| !program.contains('/') && !reading.programs.contains(program));
        let role = match missing {
            Some(program) => Role::Person(format!("{program} is not installed")),
            None if body.asks_for_more => Role::Review,
            None => Role::Check,
        };
        Some((role, commands))
    }

    fn tools(&self) -> BTreeSet<Tool> {
        let mut tools = BTreeSet::new();
        for word in &self.words {
            if let Word::Tool(tool) = word {
                tools.insert(*tool);
            }
        }
        // "E2E tests" names one thing.
        if tools.contains(&Tool::EndToEndTest) {
            tools.remove(&Tool::Test);
        }
        tools
    }

    /// Whether the title is a check's name or command, with words that only say to run it.
    fn is_plain_check(&self) -> bool {
        let is_named = |word: &Word| matches!(word, Word::Tool(_) | Word::Command);
        let Some(named) = self.words.iter().position(is_named) else { return false };
        if self.has(&[Word::Measure])
            || (self.commands.is_empty() && self.has(&[Word::Review, Word::Manual]))
        {
            return false;
        }
        if !self.has(&[Word::Other, Word::Code]) {
            // "Tests", "Build" or "Test and verify" may well be work.
            return self.has(&[Word::Run, Word::Pass, Word::Command])
                || (self.has(&[Word::Verify, Word::Ensure]) && !self.has(&[Word::Link]))
                || self
                    .words
                    .iter()
                    .all(|word| matches!(word, Word::Tool(Tool::Lint | Tool::Typecheck)));
        }
        // "Verify that it still builds: `make`" gives the command that settles it.
        if let Some(command) = self.words.iter().position(|word| *word == Word::Command)
            && let [introduction @ .., Word::Break | Word::Run] = &self.words[..command]
            && (introduction.contains(&Word::Verify) || introduction.first() == Some(&Word::Run))
            && !self.words[command..].contains(&Word::Other)
        {
            return true;
        }
        let is_unknown = |word: &&Word| matches!(word, Word::Other | Word::Code);
        let qualifiers = self.words[..named].iter().filter(is_unknown).count();
        // An explanation may follow, but "Run the tests in parallel" is work.
        let is_in_clause =
            |word: &&Word| !matches!(word, Word::Break | Word::Verify | Word::Ensure);
        let has_object =
            self.words[named..].iter().take_while(is_in_clause).any(|word| is_unknown(&word));
        let is_explained = self.words[named..].iter().any(|word| is_unknown(&word));
        let says_to_run = self.has_verb(&[Word::Run])
            || (self.has(&[Word::Pass]) && !self.commands.is_empty() && qualifiers == 0)
            || (self.has(&[Word::Pass, Word::Fail])
                && self.has_verb(&[Word::Verify, Word::Ensure])
                && !is_explained);
        says_to_run && qualifiers <= MAX_QUALIFIER_WORDS && !has_object
    }
}

/// The text with a sign in the place of each piece of code, and those pieces that are commands.
fn take_out_code(text: &str, reading: &Reading) -> (String, Vec<String>) {
    let text = with_backticks(text);
    let mut prose = String::new();
    let mut commands = Vec::new();
    for (index, piece) in text.split('`').enumerate() {
        if index % 2 == 0 {
            for word in piece.split_inclusive(' ') {
                prose.push_str(if is_path(word.trim_end()) { CODE_SIGN } else { word });
            }
        } else if piece.starts_with("git commit") {
            prose.push_str(" commit ");
        } else if is_command_code(piece, reading) {
            prose.push_str(COMMAND_SIGN);
            commands.push(piece.trim().to_owned());
        } else {
            prose.push_str(CODE_SIGN);
        }
    }
    (prose, commands)
}

/// Marks the command of "Run cargo test" or "Lint (npm run lint)" as code, if nothing else is marked.
fn with_backticks(text: &str) -> String {
    if text.contains('`') {
        return text.to_owned();
    }
    let text = text.replace("**", "");
    let lower = text.to_ascii_lowercase();
    let after_verb =
        COMMAND_VERBS.iter().find(|verb| lower.starts_with(*verb)).map(|verb| verb.len());
    // "make tests pass" is a sentence.
    let at_start = Some(0).filter(|_| !text.starts_with("make ") || text.contains(" passes"));
    let after_sign =
        [": ", "：", "("].into_iter().filter_map(|sign| Some(text.find(sign)? + sign.len()));
    for start in after_verb.or(at_start).into_iter().chain(after_sign) {
        if let Some(command) = leading_command(&text[start..]) {
            return format!("{}`{command}`{}", &text[..start], &text[start + command.len()..]);
        }
    }
    text
}

/// "Typecheck/lint" is none.
fn is_path(word: &str) -> bool {
    let has_extension = word.trim_end_matches(['.', ',', ')']).contains('.');
    word.is_ascii() && word.contains('/') && (has_extension || word.ends_with('/'))
}

/// What the text under a box says of a check.
#[derive(Default)]
struct Body {
    commands: Vec<String>,
    expects_failure: bool,
    /// It names an outcome other than a pass.
    expects_output: bool,
    /// It has a bullet that no command settles.
    asks_for_more: bool,
}

impl Body {
    fn new(text: &str, reading: &Reading) -> Self {
        let mut body = Self::default();
        let mut lines = text.lines().map(str::trim);
        while let Some(line) = lines.next() {
            if let Some(language) = line.strip_prefix("```") {
                let block: Vec<_> =
                    lines.by_ref().take_while(|line| !line.starts_with("```")).collect();
                if matches!(language.trim(), "bash" | "sh" | "shell" | "zsh") {
                    body.commands.extend(one_command(&block.join("\n")));
                }
            } else if begins_with(line, EXPECTED_KEYS) {
                body.take_expectation(line);
            } else if !begins_with(line, REFERENCE_KEYS) {
                body.take_sentence(line, reading);
            }
        }
        body
    }

    fn take_expectation(&mut self, line: &str) {
        let line = line.to_lowercase();
        let words = words_of(&line);
        match words.iter().find(|(word, _)| matches!(word, Word::Pass | Word::Fail)) {
            Some((Word::Fail, _)) => self.expects_failure = true,
            Some(_) => {}
            None => self.expects_output = true,
        }
    }

    fn take_sentence(&mut self, line: &str, reading: &Reading) {
        let bullet = line.strip_prefix("- ").or(line.strip_prefix("* "));
        let title = Title::new(bullet.unwrap_or(line), reading);
        if !title.commands.is_empty() && (begins_with(line, RUN_KEYS) || title.is_plain_check()) {
            self.commands.extend(title.commands);
        } else if title.asks_for_change() || title.is_by_hand() {
            self.asks_for_more = true;
        } else if bullet.is_some() && title.tools() != BTreeSet::from([Tool::Test]) {
            self.asks_for_more |= !title.subject.is_empty() || !title.tools().is_empty();
        }
    }
}

/// The lines of a shell block as one command, which fails if any of them does.
fn one_command(block: &str) -> Option<String> {
    let joined = block.replace("\\\n", " ");
    let lines = joined.lines().map(|line| line.split(" #").next().unwrap_or_default().trim());
    let lines: Vec<_> = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    (!lines.is_empty()).then(|| lines.join(" && ").replace("&& &&", "&&"))
}
