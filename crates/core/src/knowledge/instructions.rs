//! `CLAUDE.md`, `AGENTS.md` and `.claude/rules`: what the user and the project want the model to know.
//! Some of it holds everywhere, and some is read once the model works on the files that it is about.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use crate::base::Events;
use crate::base::front_matter::{self, Yaml};
use crate::base::user_file::{find_in_any_case, markdown_files, read_note};
use crate::permissions::Policy;

/// In each folder, the weakest first.
const NAMES: [(&str, &str); 5] = [
    ("", "AGENTS.md"),
    ("", "AGENTS.override.md"),
    (".claude", "CLAUDE.md"),
    ("", "CLAUDE.md"),
    ("", "CLAUDE.local.md"),
];
const MAX_IMPORT_DEPTH: usize = 4;

#[derive(Default, Clone)]
pub(crate) struct Instructions {
    /// Of the files that hold everywhere, the weakest first.
    pub(crate) text: String,
    /// Those files, and the rules that hold for some paths.
    pub(crate) files: Vec<PathBuf>,
    rules: Vec<PathRule>,
    /// The folders below the workspace that have been searched.
    searched: HashSet<PathBuf>,
}

#[derive(Clone)]
struct PathRule {
    /// Where its patterns start.
    root: PathBuf,
    patterns: Vec<String>,
    matcher: Gitignore,
    file: PathBuf,
    is_users: bool,
}

impl Instructions {
    pub(crate) fn gather(policy: &Policy, events: &Events) -> Self {
        let host = &policy.host;
        let (mut reader, mut rules) = (Reader::new(policy, events), Vec::new());
        let codex = host.user_home.as_ref().map(|home| (home.join(".codex"), "AGENTS.md"));
        let claude = host.claude_home().map(|folder| (folder, "CLAUDE.md"));
        for (folder, name) in
            codex.into_iter().chain(claude).chain([(host.home.clone(), "CLAUDE.md")])
        {
            if let Some(path) = find_in_any_case(&folder, name) {
                reader.add(&path, true, 0);
            }
        }
        if let Some(folder) = host.claude_home() {
            rules.extend(reader.add_rules(&folder, host.checkout(), true));
        }
        let folders =
            host.workspace.ancestors().take_while(|folder| folder.starts_with(host.checkout()));
        for folder in Vec::from_iter(folders).into_iter().rev() {
            rules.extend(reader.add_folder(folder));
        }
        let text = match reader.text.trim_end() {
            "" => String::new(),
            text => {
                format!("Follow these instructions. Where they differ, the later one wins.\n{text}")
            }
        };
        let files =
            reader.read.into_iter().chain(rules.iter().map(|rule| rule.file.clone())).collect();
        Self { text, files, rules, searched: HashSet::new() }
    }

    /// What holds for `path` besides, as notes with their topics. Each is returned once.
    pub(crate) fn for_path(
        &mut self,
        path: &Path,
        policy: &Policy,
        events: &Events,
    ) -> Vec<(String, String)> {
        let (host, mut notes) = (&policy.host, Vec::new());
        let mut note = |subject: &Path, heading: String, reader: Reader<'_>| {
            if !reader.text.is_empty() {
                let topic = format!("instructions {}", host.show(subject));
                notes.push((topic, format!("{heading}\n{}", reader.text.trim_end())));
            }
        };
        // Those of a dependency are for its own authors.
        let is_own = !host
            .show(path)
            .split('/')
            .any(|part| ["node_modules", "site-packages"].contains(&part));
        let folders = path.ancestors().take_while(|folder| {
            is_own && folder.starts_with(&host.workspace) && *folder != host.workspace
        });
        for folder in Vec::from_iter(folders).into_iter().rev() {
            if folder.is_dir() && self.searched.insert(folder.to_owned()) {
                let mut reader = Reader { read: self.files.clone(), ..Reader::new(policy, events) };
                self.rules.extend(reader.add_folder(folder));
                note(
                    folder,
                    format!("In {}/, follow these instructions too.", host.show(folder)),
                    reader,
                );
            }
        }
        for rule in self.rules.extract_if(.., |rule| rule.matches(path)) {
            let mut reader = Reader::new(policy, events);
            reader.add(&rule.file, rule.is_users, 0);
            note(
                &rule.file,
                format!("For {}, follow these instructions too.", rule.patterns.join(", ")),
                reader,
            );
        }
        notes
    }
}

impl PathRule {
    fn matches(&self, path: &Path) -> bool {
        let Ok(path) = path.strip_prefix(&self.root) else { return false };
        self.matcher.matched_path_or_any_parents(path, true).is_ignore()
    }
}

/// The patterns are as in `.gitignore`, so one may name a folder around a file, or only the file's name.
fn compile(patterns: &[String]) -> Result<Gitignore, ignore::Error> {
    let mut builder = GitignoreBuilder::new("");
    builder.allow_unclosed_class(false);
    for pattern in patterns {
        builder.add_line(None, pattern)?;
    }
    builder.build()
}

struct Reader<'a> {
    policy: &'a Policy,
    events: &'a Events,
    read: Vec<PathBuf>,
    text: String,
}

impl<'a> Reader<'a> {
    fn new(policy: &'a Policy, events: &'a Events) -> Self {
        Self { policy, events, read: Vec::new(), text: String::new() }
    }

    /// Returns the folder's rules that hold only for some paths.
    fn add_folder(&mut self, folder: &Path) -> Vec<PathRule> {
        for (below, name) in NAMES {
            if let Some(path) = find_in_any_case(&folder.join(below), name) {
                self.add(&path, false, 0);
            }
        }
        self.add_rules(&folder.join(".claude"), folder, false)
    }

    /// A rule whose paths cannot be read holds everywhere.
    fn add_rules(&mut self, claude: &Path, root: &Path, is_users: bool) -> Vec<PathRule> {
        let mut rules = Vec::new();
        for file in markdown_files(&claude.join("rules")) {
            // `add` reports a file that cannot be read.
            let text = read_note(&file).unwrap_or_default();
            let paths = Yaml::parse(front_matter::split(&text).0).list("paths");
            let bare = |path: &String| path.trim_start_matches("./").trim_matches('/').to_owned();
            let patterns = Vec::from_iter(paths.iter().map(bare));
            match compile(&patterns) {
                Ok(matcher) if !patterns.is_empty() => {
                    let root = root.to_owned();
                    rules.push(PathRule { root, patterns, matcher, file, is_users });
                }
                _ => self.add(&file, is_users, 0),
            }
        }
        rules
    }

    fn add(&mut self, named: &Path, is_users: bool, depth: usize) {
        let Ok(path) = named.canonicalize() else { return };
        if !path.is_file() || self.read.contains(&path) {
            return;
        }
        self.read.push(path.clone());
        let text = if is_users { Ok(()) } else { self.policy.check_project_may_use(&path) }
            .and_then(|()| read_note(&path).map_err(|error| error.to_string()));
        let text = match text {
            Ok(text) => text,
            Err(problem) => {
                return self.events.warn_once(format!("Instructions are left out: {problem}"));
            }
        };
        if depth < MAX_IMPORT_DEPTH {
            for import in imports(&text) {
                let import = if import.starts_with('~') {
                    self.policy.host.absolute(import)
                } else {
                    path.with_file_name(import)
                };
                self.add(&import, is_users, depth + 1);
            }
        }
        if !text.trim().is_empty() {
            self.text += &format!("\n# From {}\n{}\n", self.policy.host.show(&path), text.trim());
        }
    }
}

/// Each `@path` outside code. One that names no file is only a mention.
fn imports(markdown: &str) -> Vec<String> {
    let mut prose = String::new();
    let mut is_in_code = false;
    for (event, range) in Parser::new(markdown).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_in_code = true,
            Event::End(TagEnd::CodeBlock) => is_in_code = false,
            Event::Text(_) if !is_in_code => prose.push_str(&markdown[range]),
            _ => prose.push(' '),
        }
    }
    let words = prose.split(|c: char| c.is_whitespace() || "(),;，。：；（）".contains(c));
    words
        .filter_map(|word| word.strip_prefix('@'))
        .map(|path| path.trim_end_matches(['.', ':', '!', '?']).to_owned())
        .collect()
}
