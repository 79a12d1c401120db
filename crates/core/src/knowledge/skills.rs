//! Skills: folders with a `SKILL.md`. The model sees their descriptions, and a body once it is loaded.
//! Claude Code's commands and agents are single files of the same form.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::base::front_matter::{self, Yaml};
use crate::base::host::with_slashes;
use crate::base::text::one_line;
use crate::base::user_file::{find_in_any_case, markdown_files, read_note};
use crate::base::{Error, Event, Events, Host, config_file};
use crate::permissions::{Mode, PermissionFile, Policy};

/// In the workspace and in the user's home. The first skill of a name wins.
const FOLDERS: [&str; 4] =
    [".codeauto/skills", ".code-auto/skills", ".claude/skills", ".agents/skills"];
const MAX_DESCRIPTION_CHARS: usize = 1_024;

#[derive(Debug, Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Skill,
    /// A prompt that the user sends as `/NAME`.
    Command,
    /// A role for a subagent.
    Agent,
}

#[derive(Debug, Clone)]
pub struct Skill {
    pub kind: Kind,
    pub name: String,
    pub description: String,
    /// With links resolved.
    pub file: PathBuf,
    /// Only the user may load it.
    is_manual: bool,
    /// An agent has only these tools, if it names any, and none of those.
    pub(crate) tools: Vec<String>,
    pub(crate) disallowed_tools: Vec<String>,
    /// What its front matter sets for Claude Code, and means nothing here.
    pub unused: Vec<&'static str>,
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
        let mut projects = Vec::new();
        for root in [host.workspace.as_path(), host.checkout()] {
            if Some(root) != host.user_home.as_deref() {
                projects.extend(in_folders(root));
                projects.extend(single_files(&root.join(".claude")));
            }
        }
        let registered = registered(host)
            .inspect_err(|error| events.warn_once(format!("Skills are left out: {error}")))
            .unwrap_or_default();
        let users = (registered.into_iter().map(|(name, path)| (Kind::Skill, name, path)))
            .chain(subfolders(&host.home.join("skills")))
            .chain(host.user_home.iter().flat_map(|home| in_folders(home)))
            .chain(
                host.claude_home()
                    .iter()
                    .flat_map(|folder| single_files(folder))
                    .collect::<Vec<_>>(),
            );

        let mut skills: Vec<Skill> = Vec::new();
        for ((kind, name, path), is_projects) in
            projects.into_iter().map(|place| (place, true)).chain(users.map(|place| (place, false)))
        {
            let is_same = |skill: &Skill, name: &str| {
                skill.name == name && (skill.kind == Kind::Agent) == (kind == Kind::Agent)
            };
            if skills.iter().any(|skill| is_same(skill, &name)) {
                continue;
            }
            let read = || {
                let skill = Skill::read(kind, &name, &path).map_err(|error| error.to_string())?;
                if is_projects {
                    policy.check_project_may_use(&skill.file)?;
                }
                Ok::<_, String>(skill)
            };
            match read() {
                Ok(skill) if skills.iter().any(|other| is_same(other, &skill.name)) => {}
                Ok(skill) => skills.push(skill),
                Err(problem) => {
                    events.warn_once(format!("The {kind} {name} is left out: {problem}"))
                }
            }
        }
        Self(skills)
    }

    /// Those that `/NAME` runs.
    pub(crate) fn for_user(&self) -> impl Iterator<Item = &Skill> {
        self.0.iter().filter(|skill| skill.kind != Kind::Agent)
    }

    /// A command in a folder is `FOLDER:NAME`, and also answers to its name alone.
    pub(crate) fn named(&self, name: &str) -> Option<&Skill> {
        let is_it = |other: &str| other.eq_ignore_ascii_case(name.trim());
        let by_file =
            || self.for_user().find(|skill| skill.name.rsplit(':').next().is_some_and(is_it));
        self.for_user().find(|skill| is_it(&skill.name)).or_else(by_file)
    }

    pub(crate) fn for_model(&self) -> impl Iterator<Item = &Skill> {
        self.for_user().filter(|skill| !skill.is_manual)
    }

    pub(crate) fn agents(&self) -> impl Iterator<Item = &Skill> {
        self.0.iter().filter(|skill| skill.kind == Kind::Agent)
    }

    /// What the system prompt says about them.
    pub(crate) fn index(&self) -> String {
        index("When a task fits one of these skills, call load_skill first.", self.for_model())
    }

    pub(crate) fn index_of_agents(&self) -> String {
        index(
            "Give task one of these as its agent when the question fits. They can only read.",
            self.agents(),
        )
    }
}

fn index<'a>(heading: &str, skills: impl Iterator<Item = &'a Skill>) -> String {
    let lines: String =
        skills.map(|skill| format!("\n- {}: {}", skill.name, skill.description)).collect();
    if lines.is_empty() { lines } else { format!("{heading}{lines}") }
}

impl Skill {
    /// `path` is the skill's folder, or its file.
    fn read(kind: Kind, name: &str, path: &Path) -> Result<Self, Error> {
        let file =
            if path.is_dir() { find_in_any_case(path, "SKILL.md") } else { Some(path.to_owned()) };
        let file = file
            .and_then(|file| file.canonicalize().ok())
            .ok_or_else(|| Error::in_file(path, "there is no SKILL.md"))?;
        let text = read_note(&file)?;
        let (front_matter, body) = front_matter::split(&text);
        let fields = Yaml::parse(front_matter);
        let first_line = || {
            body.lines()
                .map(|line| line.trim_start_matches(['#', ' ']))
                .find(|line| !line.trim().is_empty())
        };
        let description = fields.text("description").or_else(first_line);
        let description = description.ok_or_else(|| Error::in_file(&file, "it is empty"))?;
        Ok(Self {
            kind,
            name: fields.text("name").filter(|_| kind == Kind::Agent).unwrap_or(name).to_owned(),
            description: one_line(description, MAX_DESCRIPTION_CHARS),
            is_manual: fields.is_true("disable-model-invocation")
                || (kind == Kind::Command && !fields.has("description")),
            tools: fields.list("tools"),
            disallowed_tools: fields.list("disallowedtools"),
            unused: ["hooks", "allowed-tools", "model", "context"]
                .into_iter()
                .filter(|key| fields.has(key))
                .collect(),
            body: body.trim().to_owned(),
            file,
        })
    }

    /// They may be guards, so the user has to hear of it when the skill is used.
    pub(crate) fn warn_of_hooks(&self, events: &Events) {
        if self.unused.contains(&"hooks") {
            events.warn_once(format!(
                "The hooks of the {} {} are not supported, and never run.",
                self.kind, self.name
            ));
        }
    }

    pub(crate) fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(&self.file)
    }

    /// The topic of the standing note that keeps it in force.
    pub(crate) fn topic(&self) -> String {
        format!("skill {}", self.name)
    }

    /// `body` is the result of [`Self::expanded`].
    pub(crate) fn loaded(&self, body: &str) -> String {
        format!(
            "Skill {} [loaded]. Its files are in {}\n\n{body}",
            self.name,
            self.folder().display()
        )
    }

    /// The body with its placeholders filled in. The model gives no `arguments`. A `$5` for which there
    /// is none stays, since it may be a price or a part of a script.
    pub(crate) fn expanded(&self, arguments: Option<&str>) -> String {
        static PLACEHOLDER: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
            Regex::new(r"\$ARGUMENTS\[([0-9]+)\]|\$([0-9]+)|\$ARGUMENTS|\$\{CLAUDE_SKILL_DIR\}")
        });
        let Ok(placeholder) = &*PLACEHOLDER else { return self.body.clone() };
        let all = arguments.unwrap_or_default();
        let words = shlex::split(&all.replace('#', "\\#")).filter(|_| all.contains(['"', '\'']));
        let words = words.unwrap_or_else(|| all.split_whitespace().map(str::to_owned).collect());
        let mut has_used_arguments = false;
        let body = placeholder.replace_all(&self.body, |found: &Captures<'_>| {
            let argument = match (found.get(1).or(found.get(2)), &found[0]) {
                (Some(index), _) => index
                    .as_str()
                    .parse()
                    .ok()
                    .and_then(|index: usize| words.get(index))
                    .map(String::as_str),
                (None, "$ARGUMENTS") => arguments.or(Some("(what the user asked for)")),
                (None, _) => return self.folder().display().to_string(),
            };
            has_used_arguments |= argument.is_some();
            argument.unwrap_or(&found[0]).to_owned()
        });
        if has_used_arguments || all.is_empty() {
            body.into_owned()
        } else {
            format!("{body}\n\nARGUMENTS: {all}")
        }
    }
}

/// The commands and the agents in a folder `.claude`.
fn single_files(claude: &Path) -> Vec<(Kind, String, PathBuf)> {
    let mut found = Vec::new();
    for (kind, folder) in
        [(Kind::Command, claude.join("commands")), (Kind::Agent, claude.join("agents"))]
    {
        for file in markdown_files(&folder) {
            let name =
                with_slashes(&file.strip_prefix(&folder).unwrap_or(&file).with_extension(""));
            found.push((kind, name.replace('/', ":"), file));
        }
    }
    found
}

fn subfolders(folder: &Path) -> Vec<(Kind, String, PathBuf)> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.path().is_dir() && !name.starts_with('.') {
            found.push((Kind::Skill, name, entry.path()));
        }
    }
    found.sort_by(|one, other| one.1.cmp(&other.1));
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
    Skill::read(Kind::Skill, name, &path)?;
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
        bounds: None,
    };
    let events = Events::new(move |event| {
        if let Event::Warning(warning) = event {
            on_warning(warning)
        }
    });
    Ok(Skills::discover(&policy, &events).for_user().cloned().collect())
}
