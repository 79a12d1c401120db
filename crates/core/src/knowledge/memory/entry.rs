//! The one file format of memories, reflections and playbook bullets. It is the Java CodeAuto's,
//! with a `version` line. Lines that we do not know are kept.

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};

use codeauto_sys::short_id;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use super::words::Terms;
use crate::base::user_file::read_note;
use crate::base::{Events, Host, front_matter};

const VERSION: &str = "1";
const STALE_AFTER: SignedDuration = SignedDuration::from_hours(24);
const MAX_SLUG_BYTES: usize = 40;

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Display, EnumString, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub(crate) enum Kind {
    User,
    Feedback,
    #[default]
    Project,
    Reference,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Entry {
    pub(crate) path: PathBuf,
    fields: Vec<(String, String)>,
    pub(crate) body: String,
    pub(crate) updated: Timestamp,
}

impl Entry {
    pub(crate) fn new(folder: &Path, kind: Kind, title: &str, body: &str) -> Self {
        let lowercase = title.to_lowercase();
        let words = lowercase.split(|c: char| !c.is_ascii_alphanumeric());
        let mut slug = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
        slug.truncate(MAX_SLUG_BYTES);
        let id = format!("{}-{}", if slug.is_empty() { "memory" } else { &slug }, short_id());
        let (path, updated) = (folder.join(format!("{id}.md")), Timestamp::now());
        let body = body.replace("\r\n", "\n").trim().to_owned();
        let mut entry = Self { path, fields: Vec::new(), body, updated };
        let now = updated.to_string();
        let fields = [
            ("id", &*id),
            ("type", &kind.to_string()),
            ("title", title),
            ("project", ""),
            ("tags", ""),
            ("createdAt", &now),
            ("updatedAt", &now),
            ("version", VERSION),
        ];
        for (key, value) in fields {
            entry.set(key, value);
        }
        entry
    }

    /// Any text is an entry: a file that a person wrote may have no front matter at all.
    fn parse(path: PathBuf, text: &str) -> Self {
        let (front_matter, body) = front_matter::split(text);
        let fields = front_matter::fields(front_matter)
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect();
        let mut entry =
            Self { path, fields, body: body.trim().to_owned(), updated: Timestamp::UNIX_EPOCH };
        entry.updated = entry.find_update_time().unwrap_or_default();
        entry
    }

    /// The `updatedAt` field, as a time or a date, or without one the file's own time.
    fn find_update_time(&self) -> Option<Timestamp> {
        let stated = self.get("updatedAt").trim_matches(['"', '\'']);
        if stated.is_empty() {
            return fs::metadata(&self.path).ok()?.modified().ok()?.try_into().ok();
        }
        let as_date = || TimeZone::UTC.to_timestamp(stated.parse::<Date>().ok()?.into()).ok();
        stated.parse().ok().or_else(as_date)
    }

    /// `None` for an empty file, and after a warning for one that cannot be read.
    pub(super) fn read(path: PathBuf, events: &Events) -> Option<Self> {
        let text = read_note(&path)
            .inspect_err(|error| events.warn_once(format!("A note is left out: {error}")))
            .ok()?;
        Some(Self::parse(path, &text))
            .filter(|entry| !entry.body.is_empty() || !entry.get("title").is_empty())
    }

    pub(crate) fn read_folder(folder: &Path, events: &Events) -> Vec<Self> {
        let mut paths: Vec<_> = files_in(folder).map(|file| file.path()).collect();
        paths.sort();
        paths.into_iter().filter_map(|path| Self::read(path, events)).collect()
    }

    /// Empty if there is no such field.
    pub(crate) fn get(&self, key: &str) -> &str {
        let field = self.fields.iter().find(|(name, _)| name.eq_ignore_ascii_case(key));
        field.map_or("", |(_, value)| value)
    }

    pub(crate) fn set(&mut self, key: &str, value: &str) {
        let value = value.replace(char::is_control, " ").trim().to_owned();
        match self.fields.iter_mut().find(|(name, _)| name.eq_ignore_ascii_case(key)) {
            Some((_, old)) => *old = value,
            None => self.fields.push((key.to_owned(), value)),
        }
    }

    pub(crate) fn touch(&mut self) {
        self.updated = Timestamp::now();
        self.set("updatedAt", &self.updated.to_string());
    }

    pub(crate) fn id(&self) -> String {
        self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub(crate) fn title(&self) -> String {
        let title = self.get("title");
        if title.is_empty() { self.id() } else { title.to_owned() }
    }

    pub(crate) fn kind(&self) -> Kind {
        self.get("type").trim_matches(['"', '\'']).parse().unwrap_or_default()
    }

    pub(crate) fn belongs_to(&self, host: &Host) -> bool {
        is_own_project(self.get("project"), host)
    }

    pub(crate) fn terms(&self) -> Terms {
        Terms::of(&[&self.title(), self.get("tags"), &self.body].join(" "))
    }

    pub(crate) fn stale_mark(&self) -> &'static str {
        if Timestamp::now().duration_since(self.updated) > STALE_AFTER { " [stale]" } else { "" }
    }
}

/// Links are passed over, since a clone could bring one that leads to a secret.
pub(super) fn files_in(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().filter(|file| {
        file.file_type().is_ok_and(|kind| kind.is_file())
            && Path::new(&file.file_name())
                .extension()
                .is_some_and(|extension| extension.eq_ignore_ascii_case("md"))
    })
}

/// An entry without a project belongs to all.
pub(super) fn is_own_project(project: &str, host: &Host) -> bool {
    let project = Path::new(project);
    project.as_os_str().is_empty()
        || project.starts_with(&host.repository)
        || project == host.workspace
        || project == host.workspace_as_given
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "---")?;
        for (key, value) in &self.fields {
            writeln!(f, "{key}: {value}")?;
        }
        writeln!(f, "---\n\n{}", self.body)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(codeauto_testkit::seeded())]
        #[test]
        fn any_title_and_body_come_back_from_the_file(title in "(\\PC|\n|---|: ){0,12}", body in "(\\PC|\n|\n---\n|id: x){0,12}") {
            let entry = Entry::new(Path::new("folder"), Kind::Feedback, &title, &body);
            prop_assert_eq!(entry.path.parent(), Some(Path::new("folder")));
            prop_assert_eq!(Entry::parse(entry.path.clone(), &entry.to_string()), entry);
        }
    }

    #[test]
    fn fuzz_notes() {
        let note = "---\nid: a\nType： user\ntitle: \"备份\"\nupdatedAt: 2026-01-02T03:04:05Z\n---\n\nBody\n---\n";
        codeauto_testkit::fuzz(&[note], |text| {
            let entry = Entry::parse(PathBuf::from("a.md"), text);
            entry.stale_mark();
            assert_eq!(Entry::parse(entry.path.clone(), &entry.to_string()), entry);
        });
    }
}
