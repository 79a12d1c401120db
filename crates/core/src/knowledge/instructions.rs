//! `CLAUDE.md` and `AGENTS.md`: what the user and the project want every conversation to know.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use crate::base::Events;
use crate::base::user_file::{find_in_any_case, read_note};
use crate::permissions::Policy;

/// In each folder, the weakest first.
const NAMES: [(&str, &str); 4] =
    [("", "AGENTS.md"), (".claude", "CLAUDE.md"), ("", "CLAUDE.md"), ("", "CLAUDE.local.md")];
const MAX_IMPORT_DEPTH: usize = 4;

/// The text of all instruction files, the weakest first.
pub(crate) fn gather(policy: &Policy, events: &Events) -> String {
    let host = &policy.host;
    let mut reader = Reader { policy, events, read: HashSet::new(), text: String::new() };
    let users = host.user_home.iter().map(|home| home.join(".claude")).chain([host.home.clone()]);
    for path in users.filter_map(|folder| find_in_any_case(&folder, "CLAUDE.md")) {
        reader.add(&path, true, 0);
    }
    let folders =
        host.workspace.ancestors().take_while(|folder| folder.starts_with(host.checkout()));
    for folder in Vec::from_iter(folders).into_iter().rev() {
        for (below, name) in NAMES {
            if let Some(path) = find_in_any_case(&folder.join(below), name) {
                reader.add(&path, false, 0);
            }
        }
    }
    if reader.text.is_empty() {
        return String::new();
    }
    let text = reader.text.trim_end();
    format!("Follow these instructions. Where they differ, the later one wins.\n{text}")
}

struct Reader<'a> {
    policy: &'a Policy,
    events: &'a Events,
    read: HashSet<PathBuf>,
    text: String,
}

impl Reader<'_> {
    fn add(&mut self, named: &Path, is_users: bool, depth: usize) {
        let Ok(path) = named.canonicalize() else { return };
        if !path.is_file() || !self.read.insert(path.clone()) {
            return;
        }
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
