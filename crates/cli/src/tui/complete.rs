//! The menu above the draft: commands after `/`, and files after `@`.

use std::path::PathBuf;

use codeauto_core::internal::commands::COMMANDS;
use nucleo_matcher::pattern::{CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher};

use super::draft::Draft;

const MAX_FILES: usize = 50_000;
const MAX_SUGGESTIONS: usize = 100;

pub(super) struct Completion {
    workspace: PathBuf,
    /// Listed at the first `@`.
    files: Option<Vec<String>>,
    /// What would be inserted, and a remark.
    pub(super) suggestions: Vec<(String, &'static str)>,
    pub(super) selected: usize,
    /// The word that they would replace.
    word: String,
}

impl Completion {
    pub(super) fn new(workspace: PathBuf) -> Self {
        Self { workspace, files: None, suggestions: Vec::new(), selected: 0, word: String::new() }
    }

    pub(super) fn forget_files(&mut self) {
        self.files = None;
    }

    pub(super) fn follow(&mut self, draft: &Draft) {
        let word = draft.before_caret().rsplit(char::is_whitespace).next().unwrap_or_default();
        if word == self.word {
            return;
        }
        (self.word, self.selected) = (word.to_owned(), 0);
        self.suggestions = match word.strip_prefix('@') {
            Some(query) => {
                let quoted = |path: &str| {
                    if path.contains(' ') { format!("@\"{path}\"") } else { format!("@{path}") }
                };
                let paths = fuzzy(self.files(), query).into_iter().take(MAX_SUGGESTIONS);
                paths.map(|path| (quoted(path), "")).collect()
            }
            None if word.starts_with('/') && word == draft.text() => {
                let mut commands: Vec<_> = COMMANDS
                    .iter()
                    .filter(|command| command.name.starts_with(word))
                    .map(|command| (command.name.to_owned(), command.summary))
                    .collect();
                commands.sort_by_key(|(name, _)| name != word);
                commands
            }
            None => Vec::new(),
        };
    }

    /// Puts the selected suggestion into the draft.
    pub(super) fn accept(&mut self, draft: &mut Draft) {
        self.follow(draft);
        if let Some((suggestion, _)) = self.suggestions.get(self.selected) {
            draft.replace_back(self.word.len(), &format!("{suggestion} "));
        }
    }

    fn files(&mut self) -> &[String] {
        self.files.get_or_insert_with(|| {
            let walk = ignore::WalkBuilder::new(&self.workspace)
                .hidden(false)
                .require_git(false)
                .filter_entry(|entry| entry.file_name() != ".git")
                .build();
            let files = walk
                .flatten()
                .filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()))
                .take(MAX_FILES);
            let mut paths: Vec<_> = files
                .filter_map(|entry| {
                    Some(entry.path().strip_prefix(&self.workspace).ok()?.to_str()?.to_owned())
                })
                .collect();
            paths.sort();
            paths
        })
    }
}

/// The rows that match, the best first.
pub(super) fn fuzzy<'a>(rows: &'a [String], query: &str) -> Vec<&'a str> {
    let pattern = Pattern::parse(query, CaseMatching::Smart, Normalization::Smart);
    let matches = pattern.match_list(rows, &mut Matcher::new(Config::DEFAULT.match_paths()));
    matches.into_iter().map(|(row, _)| row.as_str()).collect()
}
