//! What the agent remembers from one conversation to the next: a Markdown file for each memory.

mod entry;
mod index;
pub(crate) mod words;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use codeauto_sys::fs::write_private;

use self::entry::is_own_project;
pub(crate) use self::entry::{Entry, Kind};
use self::index::Card;
use crate::base::text::one_line;
use crate::base::{Error, Events, Host};
use crate::env::Env;

const MAX_RECALLED_MEMORIES: usize = 5;
const MAX_RECALLED_CHARS: usize = 1_000;

pub(crate) struct Memories<'a> {
    host: &'a Host,
    events: &'a Events,
}

impl<'a> Memories<'a> {
    pub(crate) fn of(env: &'a Env) -> Self {
        Self { host: &env.host, events: &env.events }
    }

    fn folder(&self) -> PathBuf {
        self.host.home.join("memory")
    }

    fn cards(&self) -> Vec<Card> {
        index::cards(&self.folder(), &self.host.home.join(index::FILE), self.events)
    }

    /// The wanted memories, the most relevant first, and among equals the newest.
    fn best(
        &self,
        cards: &[Card],
        query: &str,
        is_wanted: impl Fn(&Card, f32) -> bool,
    ) -> impl Iterator<Item = Entry> {
        let scores = words::relevance(cards.iter().map(|card| &card.terms), query);
        let mut ranked: Vec<_> = cards.iter().zip(scores).collect();
        ranked.retain(|(card, relevance)| is_wanted(card, *relevance));
        ranked.sort_unstable_by(|(first, a), (second, b)| {
            b.total_cmp(a)
                .then(second.updated.cmp(&first.updated))
                .then_with(|| first.file.cmp(&second.file))
        });
        ranked
            .into_iter()
            .filter_map(|(card, _)| Entry::read(self.folder().join(&card.file), self.events))
    }

    pub(crate) fn save(
        &self,
        kind: Kind,
        title: &str,
        content: &str,
        tags: &[&str],
    ) -> Result<Entry, Error> {
        if title.trim().is_empty() || content.trim().is_empty() {
            return Err(Error::Command("a memory needs a title and some content".to_owned()));
        }
        let mut entry = Entry::new(&self.folder(), kind, title, content);
        entry.set("project", &self.host.repository.to_string_lossy());
        entry.set("tags", &tags.join(","));
        write_private(&entry.path, entry.to_string().as_bytes())
            .map_err(|error| Error::in_file(&entry.path, error))?;
        Ok(entry)
    }

    /// The id is looked up, never made into a path.
    pub(crate) fn delete(&self, id: &str) -> Result<String, Error> {
        let all = Entry::read_folder(&self.folder(), self.events);
        let entry = all.into_iter().find(|entry| entry.id() == id.trim());
        let entry =
            entry.ok_or_else(|| Error::Command(format!("there is no memory with the id {id}")))?;
        std::fs::remove_file(&entry.path).map_err(|error| Error::in_file(&entry.path, error))?;
        Ok(format!("Deleted memory {}", entry.id()))
    }

    /// Those that match `query`, the best first, or without one the newest.
    pub(crate) fn listing(&self, query: &str, limit: usize) -> String {
        let cards = self.cards();
        let ranked =
            self.best(&cards, query, |_, relevance| relevance > 0.0 || query.trim().is_empty());
        let line = |entry: Entry| {
            let (id, kind, title) = (entry.id(), entry.kind(), entry.title());
            let body = one_line(&entry.body, 200);
            format!("{id} [{kind}] {title} updated={:.0}\n  {body}", entry.updated)
        };
        let lines: Vec<_> = ranked.take(limit.max(1)).map(line).collect();
        if lines.is_empty() { "(none)".to_owned() } else { lines.join("\n") }
    }

    /// What a new conversation is told; empty if nothing bears on it.
    pub(crate) fn recall(&self, request: &str) -> String {
        let mut cards = self.cards();
        // Facts about another project would mislead, unless that project may be this one, moved.
        let mut foreign = HashMap::new();
        cards.retain(|card| {
            let is_foreign = foreign.entry(card.project.clone()).or_insert_with_key(|project| {
                !is_own_project(project, self.host) && Path::new(project).exists()
            });
            card.kind != Kind::Project || !*is_foreign
        });
        let relevant = self.best(&cards, request, |card, relevance| {
            relevance > 0.0 || card.kind == Kind::User || is_own_project(&card.project, self.host)
        });
        let line = |entry: Entry| {
            let origin = if entry.belongs_to(self.host) {
                String::new()
            } else {
                format!(" (saved in {})", entry.get("project"))
            };
            let (id, kind, title) = (entry.id(), entry.kind(), entry.title());
            let body = one_line(&entry.body, MAX_RECALLED_CHARS);
            format!("\n- {id} [{kind}]{} {title}{origin}: {body}", entry.stale_mark())
        };
        let lines: String = relevant.take(MAX_RECALLED_MEMORIES).map(line).collect();
        if lines.is_empty() {
            return lines;
        }
        format!(
            "Memories from earlier conversations. Check a stale one before you rely on it.{lines}"
        )
    }
}
