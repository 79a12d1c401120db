//! Skills: folders with a `SKILL.md`. The model sees their descriptions, and a body once it is loaded.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::base::text::one_line;
use crate::base::user_file::{find_in_any_case, read_note};
use crate::base::{Error, Event, Events, Host, config_file, front_matter};
use crate::permissions::{Mode, PermissionFile, Policy};

/// In the workspace and in the user's home. The first skill of a name wins.
const FOLDERS: [&str; 4] =
    [".codeauto/skills", ".code-auto/skills", ".claude/skills", ".agents/skills"];
const MAX_DESCRIPTION_CHARS: usize = 1_024;

#[derive(Debug, Clone)]
pub struct Skill {
    pub name: String,
    pub description: String,
    /// With links resolved.
    pub file: PathBuf,
    /// Only the user may load it.
    is_manual: bool,
    body: String,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Skills(pub(crate) Vec<Skill>);

impl Skills {
    /// A skill that cannot be used is a warning, and the others load.
    pub(crate) fn discover(policy: &Policy, events: &Events) -> Self {
        let host = &policy.host;
        let in_folders = |root: &Path| {
            FOLDERS.iter().flat_map(|folder| subfolders(&root.join(folder))).collect::<Vec<_>>()
        };
        let projects = [host.workspace.as_path(), host.checkout()]
            .into_iter()
            .filter(|root| Some(*root) != host.user_home.as_deref())
            .flat_map(in_folders);
        let registered = registered(host)
            .inspect_err(|error| events.warn_once(format!("Skills are left out: {error}")))
            .unwrap_or_default();
        let users = registered
            .into_iter()
            .chain(subfolders(&host.home.join("skills")))
            .chain(host.user_home.iter().flat_map(|home| in_folders(home)));

        let mut skills: Vec<Skill> = Vec::new();
        for ((name, path), is_projects) in
            projects.map(|place| (place, true)).chain(users.map(|place| (place, false)))
        {
            if skills.iter().any(|skill| skill.name == name) {
                continue;
            }
            let read = || {
                let skill = Skill::read(&name, &path).map_err(|error| error.to_string())?;
                if is_projects {
                    policy.check_project_may_use(&skill.file)?;
                }
                Ok::<_, String>(skill)
            };
            match read() {
                Ok(skill) => skills.push(skill),
                Err(problem) => {
                    events.warn_once(format!("The skill {name} is left out: {problem}"))
                }
            }
        }
        Self(skills)
    }

    pub(crate) fn named(&self, name: &str) -> Option<&Skill> {
        self.0.iter().find(|skill| skill.name.eq_ignore_ascii_case(name.trim()))
    }

    pub(crate) fn for_model(&self) -> impl Iterator<Item = &Skill> {
        self.0.iter().filter(|skill| !skill.is_manual)
    }

    /// What the system prompt says about them.
    pub(crate) fn index(&self) -> String {
        let line = |skill: &Skill| format!("\n- {}: {}", skill.name, skill.description);
        let lines: String = self.for_model().map(line).collect();
        if lines.is_empty() {
            return lines;
        }
        format!("When a task fits one of these skills, call load_skill first.{lines}")
    }
}

impl Skill {
    /// `path` is the skill's folder, or its file.
    fn read(name: &str, path: &Path) -> Result<Self, Error> {
        let file =
            if path.is_dir() { find_in_any_case(path, "SKILL.md") } else { Some(path.to_owned()) };
        let file = file
            .and_then(|file| file.canonicalize().ok())
            .ok_or_else(|| Error::in_file(path, "there is no SKILL.md"))?;
        let text = read_note(&file)?;
        let (front_matter, body) = front_matter::split(&text);
        // Many real skills have a colon in an unquoted description, which is no valid YAML.
        let as_lines = |_| {
            front_matter::fields(front_matter)
                .map(|(key, value)| (key.to_owned(), value.into()))
                .collect()
        };
        let fields: BTreeMap<String, Value> =
            serde_saphyr::from_str(front_matter).unwrap_or_else(as_lines);
        let field = |name: &str| {
            fields.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
        };
        let first_line = || {
            body.lines()
                .map(|line| line.trim_start_matches(['#', ' ']))
                .find(|line| !line.trim().is_empty())
        };
        let description = field("description")
            .and_then(Value::as_str)
            .or_else(first_line)
            .ok_or_else(|| Error::in_file(&file, "it is empty"))?;
        Ok(Self {
            name: name.to_owned(),
            description: one_line(description, MAX_DESCRIPTION_CHARS),
            is_manual: field("disable-model-invocation")
                .is_some_and(|value| *value == true || *value == "true"),
            body: body.trim().to_owned(),
            file,
        })
    }

    pub(crate) fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(&self.file)
    }

    /// The topic of the standing note that keeps it in force.
    pub(crate) fn topic(&self) -> String {
        format!("skill {}", self.name)
    }

    pub(crate) fn loaded(&self, arguments: &str) -> String {
        let (folder, body) = (self.folder().display(), self.body.replace("$ARGUMENTS", arguments));
        format!("Skill {} [loaded]. Its files are in {folder}\n\n{body}", self.name)
    }
}

fn subfolders(folder: &Path) -> Vec<(String, PathBuf)> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.path().is_dir() && !name.starts_with('.') {
            found.push((name, entry.path()));
        }
    }
    found.sort();
    found
}

fn registry(host: &Host) -> PathBuf {
    host.home.join("skills.json")
}

/// The names and paths in `skills.json`.
fn registered(host: &Host) -> Result<Vec<(String, PathBuf)>, Error> {
    let entries = config_file::entries(&registry(host))?;
    entries
        .iter()
        .map(|entry| Ok((entry.key.clone(), host.absolute(entry.parse::<String>()?))))
        .collect()
}

/// Stores the path as an absolute one, so that the skill works from every folder.
pub fn register(host: &Host, name: &str, path: &Path) -> Result<(), Error> {
    if name.is_empty() || name.contains(char::is_whitespace) {
        return Err(Error::Command("a skill's name must be one word".to_owned()));
    }
    let path: PathBuf = host.absolute(path).components().collect();
    Skill::read(name, &path)?;
    config_file::update(&registry(host), |root| {
        config_file::set(root, name, path.to_string_lossy().into_owned())
    })
}

pub fn unregister(host: &Host, name: &str) -> Result<(), Error> {
    if !registered(host)?.iter().any(|(registered, _)| registered == name) {
        let problem = format!(
            "there is no skill called {name} here. One that `skills add` did not add goes when you delete its folder."
        );
        return Err(Error::in_file(&registry(host), problem));
    }
    config_file::update(&registry(host), |root| config_file::replace(root, name, None))
}

/// All the skills that an agent here would have, and what it would warn of.
pub fn list(
    host: &Host,
    on_warning: impl Fn(String) + Send + Sync + 'static,
) -> Result<Vec<Skill>, Error> {
    let PermissionFile { rules, trusted } = PermissionFile::load(host)?;
    let policy = Policy {
        host: host.clone().into(),
        mode: Mode::Default,
        rules,
        tool_names: Default::default(),
        trusted,
        is_sandboxed: false,
    };
    let events = Events::new(move |event| {
        if let Event::Warning(warning) = event {
            on_warning(warning)
        }
    });
    Ok(Skills::discover(&policy, &events).0)
}
