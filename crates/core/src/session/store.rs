//! Where sessions lie, and how they are found and listed.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::record::VERSION;
use super::{Record, java, unreadable};
use crate::base::java::{session_logs as java_logs, workspace_of as java_workspace};
use crate::base::text::{count, one_line};
use crate::base::{Error, Events, Host, json_lines};

const MAX_TITLE_CHARS: usize = 60;

/// A session on disk.
pub(super) struct Stored {
    pub(super) id: String,
    pub(super) path: PathBuf,
    pub(super) is_java: bool,
}

/// A row in a list of sessions.
#[derive(Debug, Clone)]
pub struct Listing {
    pub id: String,
    pub title: String,
    pub updated: Timestamp,
}

impl Listing {
    /// In the local time zone.
    pub fn updated_here(&self) -> String {
        self.updated.to_zoned(jiff::tz::TimeZone::system()).strftime("%F %R").to_string()
    }
}

impl Stored {
    fn at(path: PathBuf) -> Option<Self> {
        let id = path.file_name()?.to_str()?.strip_suffix(".jsonl")?.to_owned();
        let is_java = !path.parent()?.ends_with("sessions");
        Some(Self { id, path, is_java })
    }

    /// Every record that can be read. It warns of the others.
    pub(super) fn read(&self, events: &Events) -> Result<Vec<Record>, Error> {
        let (mut records, mut damaged) = (Vec::new(), 0);
        if self.is_java {
            let session = java::read(&self.path).map_err(|error| unreadable(self, error))?;
            (records, damaged) = (session.records, session.damaged);
        } else {
            for line in json_lines::read(&self.path).map_err(|error| unreadable(self, error))? {
                match line.map_err(|error| unreadable(self, error))? {
                    Some(Record::Session { version, .. }) if version > VERSION => {
                        let problem = "written by a later codeauto. Upgrade to open it.";
                        return Err(unreadable(self, problem));
                    }
                    Some(record) => records.push(record),
                    None => damaged += 1,
                }
            }
        }
        if damaged > 0 {
            let lines = count(damaged, "damaged line");
            events.warn(format!("Session {} has {lines}, left out. The rest is loaded.", self.id));
        }
        Ok(records)
    }

    pub(super) fn chosen_title(&self) -> Option<String> {
        match self.is_java {
            true => java::read(&self.path).ok()?.title,
            false => fs::read_to_string(title_path(&self.path)).ok(),
        }
    }

    /// A session that cannot be read is still listed, so that opening it can say why.
    fn listing(&self) -> Listing {
        let first_words =
            |record| if let Record::User { text, .. } = record { Some(text) } else { None };
        let (title, updated) = if self.is_java {
            let session = java::read(&self.path).unwrap_or_default();
            let first = || session.records.into_iter().find_map(first_words);
            (session.title.or_else(first), session.updated)
        } else {
            let first = || {
                let lines = json_lines::read(&self.path).ok()?;
                lines.map_while(Result::ok).flatten().find_map(first_words)
            };
            let modified = fs::metadata(&self.path).and_then(|metadata| metadata.modified());
            let modified = modified.ok().and_then(|time| time.try_into().ok());
            (self.chosen_title().or_else(first), modified.unwrap_or_default())
        };
        let title = title
            .map_or_else(|| "(untitled)".to_owned(), |title| one_line(&title, MAX_TITLE_CHARS));
        Listing { id: self.id.clone(), title, updated }
    }

    fn workspace(&self) -> Option<String> {
        match self.is_java {
            true => java_workspace(&self.path),
            false => match json_lines::read(&self.path).ok()?.next()?.ok()?? {
                Record::Session { workspace, .. } => Some(workspace),
                _ => None,
            },
        }
    }
}

pub(super) fn path(host: &Host, id: &str) -> PathBuf {
    host.data_of(&host.workspace).join("sessions").join(format!("{id}.jsonl"))
}

pub(super) fn title_path(log: &Path) -> PathBuf {
    log.with_extension("title")
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn stored_in(folder: &Path) -> impl Iterator<Item = Stored> + use<> {
    entries(folder).filter_map(Stored::at)
}

/// A Java session that was resumed lives on as ours, under the same id.
fn without_superseded(sessions: impl Iterator<Item = Stored>) -> Vec<Stored> {
    let mut sessions: Vec<_> = sessions.collect();
    sessions.sort_by_key(|stored| stored.is_java);
    let mut ids = HashSet::new();
    sessions.retain(|stored| ids.insert(stored.id.clone()));
    sessions
}

fn of_workspace(host: &Host) -> Vec<Stored> {
    let ours = stored_in(&host.data_of(&host.workspace).join("sessions"));
    let javas =
        [&host.workspace, &host.workspace_as_given].map(|workspace| java_logs(host, workspace));
    without_superseded(ours.chain(javas.into_iter().flatten().filter_map(Stored::at)))
}

fn of_all_workspaces(host: &Host) -> Vec<Stored> {
    let in_project =
        |project: PathBuf| stored_in(&project.join("sessions")).chain(stored_in(&project));
    without_superseded(entries(&host.projects()).flat_map(in_project))
}

/// The workspace's sessions, the newest first.
pub fn list(host: &Host) -> Vec<Listing> {
    newest_first(&of_workspace(host))
}

pub fn list_all(host: &Host) -> Vec<Listing> {
    newest_first(&of_all_workspaces(host))
}

fn newest_first(sessions: &[Stored]) -> Vec<Listing> {
    let mut listings: Vec<_> = sessions.iter().map(Stored::listing).collect();
    listings.sort_by_key(|listing| Reverse(listing.updated));
    listings
}

/// Each workspace that has sessions, with their number.
pub(crate) fn list_projects(host: &Host) -> Vec<(String, usize)> {
    let mut workspaces: Vec<_> =
        of_all_workspaces(host).iter().filter_map(Stored::workspace).collect();
    workspaces.sort();
    workspaces.chunk_by(|a, b| a == b).map(|same| (same[0].clone(), same.len())).collect()
}

pub(super) fn latest(host: &Host) -> Result<Stored, Error> {
    let newest = of_workspace(host).into_iter().max_by_key(|stored| stored.listing().updated);
    newest.ok_or_else(|| {
        Error::Session(format!("there is no session to resume in {}", host.workspace.display()))
    })
}

/// Looks in this workspace, and then in the others, in case the project has moved.
pub(super) fn find(host: &Host, id: &str) -> Result<Stored, Error> {
    let beginning = id.trim().to_lowercase();
    for sessions in [of_workspace, of_all_workspaces] {
        let mut found =
            sessions(host).into_iter().filter(|stored| stored.id.starts_with(&beginning));
        match (found.next(), found.next()) {
            (Some(stored), None) if !beginning.is_empty() => return Ok(stored),
            (Some(_), Some(_)) => {
                return Err(Error::Session(format!(
                    "several sessions begin with \"{id}\". Give more of the id."
                )));
            }
            _ => {}
        }
    }
    Err(Error::Session(format!("there is no session \"{id}\". /sessions lists them.")))
}

/// `TITLE_fork`, then `TITLE_fork2` and so on. An untitled session goes by its id.
pub(super) fn fork_title(host: &Host, original: &Stored) -> String {
    let base = original.chosen_title().unwrap_or_else(|| original.id.clone()) + "_fork";
    let taken: HashSet<_> = of_workspace(host).iter().filter_map(Stored::chosen_title).collect();
    let mut titles =
        [base.clone()].into_iter().chain((2..).map(|number| format!("{base}{number}")));
    titles.find(|title| !taken.contains(title)).unwrap_or_default()
}
