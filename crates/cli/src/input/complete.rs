//! The menu beside the draft: commands after `/`, and files after `@`.

use std::path::PathBuf;

use codeauto_core::internal::commands::COMMANDS;
use codeauto_core::internal::host::Host;
use codeauto_core::internal::skills;
use crossterm::event::KeyCode;
use nucleo_matcher::pattern::{CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher};

use super::draft::Draft;
use crate::render::{self, Line};

const MAX_FILES: usize = 50_000;
const MAX_SUGGESTIONS: usize = 100;

#[derive(Default)]
pub struct Completion {
    workspace: PathBuf,
    /// For finding the user's own commands.
    pub host: Option<Host>,
    /// Both are listed when they are first needed.
    files: Option<Vec<String>>,
    commands: Option<Vec<(String, String)>>,
    /// What would be inserted, and a remark.
    pub suggestions: Vec<(String, String)>,
    pub selected: usize,
    /// The word that they would replace.
    word: String,
}

impl Completion {
    pub fn new(workspace: PathBuf) -> Self {
        Self { workspace, ..Self::default() }
    }

    pub fn forget_files(&mut self) {
        (self.files, self.commands) = (None, None);
    }

    pub fn follow(&mut self, draft: &Draft) {
        let word = draft.before_caret().rsplit(char::is_whitespace).next().unwrap_or_default();
        // Chinese has no space before a mention.
        let mention =
            word.find('@').filter(|at| !word[..*at].ends_with(|c: char| c.is_ascii_alphanumeric()));
        let word = &word[mention.unwrap_or(0)..];
        if word == self.word {
            return;
        }
        (self.word, self.selected) = (word.to_owned(), 0);
        self.suggestions = match word.strip_prefix('@') {
            Some(query) => {
                let quoted = |path: &str| {
                    if path.contains(' ') { format!("@\"{path}\"") } else { format!("@{path}") }
                };
                let mut paths = fuzzy(self.files(), query);
                paths.sort_by_key(|path| *path != query);
                paths
                    .into_iter()
                    .take(MAX_SUGGESTIONS)
                    .map(|path| (quoted(path), String::new()))
                    .collect()
            }
            None if word.starts_with('/') && word == draft.text() => {
                let mut commands = self.commands().to_vec();
                commands.retain(|(name, _)| name.starts_with(word));
                commands.sort_by_key(|(name, _)| name != word);
                commands
            }
            None => Vec::new(),
        };
    }

    /// Returns false if the key is not for the menu.
    pub fn press(&mut self, key: KeyCode, draft: &mut Draft) -> bool {
        self.follow(draft);
        let has_menu = !self.suggestions.is_empty();
        match key {
            KeyCode::Up | KeyCode::Down if has_menu => {
                self.selected = step(self.selected, key, self.suggestions.len())
            }
            KeyCode::Esc if has_menu => self.suggestions.clear(),
            KeyCode::Tab if has_menu => self.accept(draft),
            KeyCode::Tab => self.complete_path(draft),
            _ => return false,
        }
        true
    }

    /// Enter takes the selected suggestion. A command is then sent at once, but after a file that was
    /// not typed out, the sentence goes on.
    pub fn is_sent_by_enter(&mut self, draft: &mut Draft) -> bool {
        self.follow(draft);
        let selected = self.suggestions.get(self.selected);
        let is_sent = selected
            .is_none_or(|(suggestion, _)| !suggestion.starts_with('@') || *suggestion == self.word);
        self.accept(draft);
        is_sent
    }

    pub fn menu(&self, most_rows: usize, width: usize) -> Vec<Line> {
        let entries = Vec::from_iter(
            self.suggestions.iter().map(|(word, remark)| format!("{word:14} {remark}")),
        );
        render::menu(&entries, self.selected, most_rows, width)
    }

    fn accept(&mut self, draft: &mut Draft) {
        if let Some((suggestion, _)) = self.suggestions.get(self.selected) {
            // After a folder, the path may go on.
            let space = if suggestion.ends_with('/') { "" } else { " " };
            draft.replace_back(self.word.len(), &format!("{suggestion}{space}"));
        }
    }

    /// Lengthens a plain word as a shell would, as far as the paths that begin with it agree.
    fn complete_path(&self, draft: &mut Draft) {
        let word = self.word.trim_start_matches('@');
        let (folder, beginning) = word.split_at(word.rfind('/').map_or(0, |slash| slash + 1));
        let entries =
            std::fs::read_dir(self.workspace.join(folder)).into_iter().flatten().flatten();
        let names = entries.map(|entry| {
            entry.file_name().to_string_lossy().into_owned()
                + if entry.path().is_dir() { "/" } else { " " }
        });
        let common = |one: String, other: String| {
            one.chars().zip(other.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a).collect()
        };
        if let Some(name) =
            names.filter(|name| !word.is_empty() && name.starts_with(beginning)).reduce(common)
        {
            draft.replace_back(beginning.len(), &name);
        }
    }

    fn commands(&mut self) -> &[(String, String)] {
        self.commands.get_or_insert_with(|| {
            // The agent reports the skills that cannot be read.
            let skills =
                self.host.iter().flat_map(|host| skills::list(host, drop).unwrap_or_default());
            let ours = COMMANDS
                .iter()
                .map(|command| (command.name.to_owned(), command.summary.to_owned()));
            ours.chain(skills.map(|skill| (format!("/{}", skill.name), skill.description)))
                .collect()
        })
    }

    fn files(&mut self) -> &[String] {
        self.files.get_or_insert_with(|| {
            let walk = ignore::WalkBuilder::new(&self.workspace)
                .hidden(false)
                .require_git(false)
                .filter_entry(|entry| entry.file_name() != ".git")
                .build();
            let mut paths = Vec::new();
            for entry in walk.flatten().skip(1).take(MAX_FILES) {
                let ending =
                    if entry.file_type().is_some_and(|kind| kind.is_dir()) { "/" } else { "" };
                let path =
                    entry.path().strip_prefix(&self.workspace).ok().and_then(|path| path.to_str());
                paths.extend(path.map(|path| format!("{path}{ending}")));
            }
            paths.sort();
            paths
        })
    }
}

/// The rows that match, the best first.
pub fn fuzzy<'a>(rows: &'a [String], query: &str) -> Vec<&'a str> {
    let pattern = Pattern::parse(query, CaseMatching::Smart, Normalization::Smart);
    let matches = pattern.match_list(rows, &mut Matcher::new(Config::DEFAULT.match_paths()));
    matches.into_iter().map(|(row, _)| row.as_str()).collect()
}

/// The selection after a key, in a list that wraps around.
pub fn step(selected: usize, key: KeyCode, length: usize) -> usize {
    match key {
        KeyCode::Up | KeyCode::Left => (selected + length.max(1) - 1) % length.max(1),
        KeyCode::Down | KeyCode::Right | KeyCode::Tab => (selected + 1) % length.max(1),
        _ => selected,
    }
}

/// Handles a key in the answer to a question with `options`: the arrows put one in the draft, and Enter
/// waits for an answer. Returns false for any other key.
pub fn choose_option(key: KeyCode, options: &[String], answer: &mut Draft) -> bool {
    let chosen = options.iter().position(|option| option == answer.text());
    match key {
        _ if options.is_empty() => return false,
        KeyCode::Enter => return answer.text().trim().is_empty(),
        KeyCode::Up | KeyCode::Down if chosen.is_some() || answer.text().is_empty() => {
            answer.set(&options[chosen.map_or(0, |chosen| step(chosen, key, options.len()))]);
        }
        _ => return false,
    }
    true
}
