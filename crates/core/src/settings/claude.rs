//! Claude Code's settings files, read where they lie and put into our own keys.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use crate::base::config_file::Entry;
use crate::base::host::checkout_of;
use crate::base::{Error, Host};
use crate::permissions::Rule;

/// The modes that mean the same here. Any other would lift a guard that the user has not lifted for us.
const MODES: [(&str, &str); 4] = [
    ("default", "default"),
    ("manual", "default"),
    ("acceptEdits", "accept-edits"),
    ("plan", "plan"),
];

/// The keys outside `permissions` and `sandbox` that forbid something.
const FORBIDDING: [&str; 5] = [
    "allowManagedHooksOnly",
    "allowedMcpServers",
    "deniedMcpServers",
    "disabledMcpjsonServers",
    "ignorePatterns",
];

pub(super) struct File {
    pub(super) path: PathBuf,
    /// The folder that a project's file is about. `None` for one of the user's.
    pub(super) root: Option<PathBuf>,
}

/// The weakest first.
pub(super) fn files(host: &Host) -> Vec<File> {
    let mut folders = Vec::from_iter(host.claude_home().map(|folder| (folder, None)));
    let checkout = checkout_of(&host.project).unwrap_or(&host.project);
    for (project, root) in [(checkout, host.checkout()), (&host.project, &host.workspace)] {
        let folder = project.join(".claude");
        if folders.iter().all(|(known, _)| *known != folder) {
            folders.push((folder, Some(root.to_owned())));
        }
    }
    let mut files = Vec::new();
    for (folder, root) in folders {
        for name in ["settings.json", "settings.local.json"] {
            files.push(File { path: folder.join(name), root: root.clone() });
        }
    }
    files.retain(|file| file.path.exists());
    files
}

/// What one key of a file comes to.
#[derive(Default)]
pub(super) struct Translation {
    pub(super) values: Vec<(&'static str, Value)>,
    /// The parts that mean nothing here.
    pub(super) unused: Vec<String>,
    /// The same, for those that may be meant to forbid something.
    pub(super) unenforced: Vec<String>,
}

impl Translation {
    /// `root` is where a path with one leading `/` starts.
    pub(super) fn of(entry: &Entry, root: &Path) -> Result<Self, Error> {
        let mut translation = Self::default();
        if entry.is("permissions") && !entry.value.is_null() {
            let rest = translation.take_other_settings(entry.parse()?);
            translation.add_rules(entry, rest, root)?;
        } else if entry.is("sandbox") && entry.value.is_object() {
            translation.add_sandbox("sandbox", &entry.value);
        } else if entry.is("hooks") {
            translation.values.push(("hooks", entry.value.clone()));
        } else if FORBIDDING.iter().any(|key| entry.is(key)) {
            translation.unenforced.push(entry.key.clone());
        } else if !entry.is("$schema") && !entry.is("disableAllHooks") {
            translation.unused.push(entry.key.clone());
        }
        Ok(translation)
    }

    /// For a key of our own file, which may have been copied from one of Claude Code's.
    pub(super) fn of_ours(key: &'static str, value: Value) -> Self {
        let mut translation = Self::default();
        match (key, value) {
            ("permissions", Value::Object(fields)) => {
                let rules = translation.take_other_settings(fields);
                translation.values.push((key, rules.into()));
            }
            ("sandbox", value @ Value::Object(_)) => translation.add_sandbox(key, &value),
            (key, value) => translation.values.push((key, value)),
        }
        translation
    }

    /// Takes out of `permissions` what has a key of its own here.
    fn take_other_settings(&mut self, permissions: Map<String, Value>) -> Map<String, Value> {
        let mut rest = Map::new();
        for (key, value) in permissions {
            let is_mode =
                |name: &str| value.as_str().is_some_and(|mode| mode.eq_ignore_ascii_case(name));
            if key.eq_ignore_ascii_case("additionalDirectories") {
                self.values.push(("additionalDirectories", value));
            } else if !key.eq_ignore_ascii_case("defaultMode") {
                rest.insert(key, value);
            } else if let Some((_, ours)) = MODES.iter().find(|(theirs, _)| is_mode(theirs)) {
                self.values.push(("permissionMode", json!(ours)));
            } else {
                self.unused.push(format!("defaultMode {value}"));
            }
        }
        rest
    }

    fn add_rules(
        &mut self,
        entry: &Entry,
        lists: Map<String, Value>,
        root: &Path,
    ) -> Result<(), Error> {
        let mut ours = Map::new();
        for (key, value) in lists {
            let list = key.to_lowercase();
            if !["allow", "ask", "deny"].contains(&list.as_str()) {
                self.unenforced.push(format!("permissions.{key}"));
                continue;
            }
            let texts: Option<Vec<String>> = Entry { value, key, ..entry.clone() }.parse()?;
            let mut rules = Vec::new();
            for text in texts.unwrap_or_default() {
                match text.parse::<Rule>() {
                    Ok(rule) => rules.extend(rule.into_gitignore_rules(root, list != "allow")),
                    Err(_) if list == "allow" => self.unused.push(format!("{list} {text}")),
                    Err(_) => self.unenforced.push(format!("{list} {text}")),
                }
            }
            ours.insert(list, rules.iter().map(Rule::to_string).collect());
        }
        self.values.push(("permissions", ours.into()));
        Ok(())
    }

    /// Its limits on files become rules. When commands are confined, and how, is our own setting.
    fn add_sandbox(&mut self, name: &str, value: &Value) {
        let denials = |tool: &str| {
            let paths = value.as_array().into_iter().flatten().filter_map(Value::as_str);
            (
                "permissions",
                json!({"deny": Vec::from_iter(paths.map(|path| format!("{tool}({path})")))}),
            )
        };
        match (name, value) {
            ("sandbox" | "sandbox.filesystem", Value::Object(fields)) => {
                for (key, value) in fields {
                    self.add_sandbox(&format!("{name}.{key}"), value);
                }
            }
            ("sandbox.filesystem.denyRead", Value::Array(_)) => self.values.push(denials("Read")),
            ("sandbox.filesystem.denyWrite", Value::Array(_)) => self.values.push(denials("Edit")),
            ("sandbox.filesystem.allowWrite", _) => {
                self.values.push(("sandboxWritable", value.clone()))
            }
            _ => self.unenforced.push(name.to_owned()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_rules_and_their_paths() {
        let samples = ["Edit(/gen/**)", "Read(~/中/*.{a,b})", "Read(//etc/[a-z]?)", "Bash(a *|b*)"];
        codeauto_testkit::fuzz(&samples, |text| {
            let Ok(rule) = text.parse::<Rule>() else { return };
            let ours = Vec::from_iter(rule.into_gitignore_rules(Path::new("/p"), true));
            assert!(!ours.is_empty(), "a denial is never lost");
            for rule in ours {
                assert!(rule.to_string().parse::<Rule>().is_ok(), "{rule}");
            }
        });
    }
}
