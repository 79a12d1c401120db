//! Rules such as `Bash(cargo test *)` and `Edit(src/*)`, and what they match.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::Deserialize;

use crate::base::Host;
use crate::base::host::with_slashes;

/// What a rule is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Subject {
    Command,
    Edit,
    Read,
    /// `domain:HOST`, or `private:HOST` for one on the user's own network.
    Web,
    Skill,
    /// A subagent, by its name.
    Agent,
    /// A rule with no name before it: a tool's name, or a command.
    ToolOrCommand,
    Anything,
}

impl Subject {
    fn named(name: &str) -> Option<Self> {
        match name.to_lowercase().replace('_', "").as_str() {
            "bash" | "command" | "runcommand" => Some(Self::Command),
            "edit" | "write" | "modify" | "multiedit" | "editfile" | "writefile" | "modifyfile"
            | "patchfile" => Some(Self::Edit),
            "read" | "readfile" => Some(Self::Read),
            "webfetch" => Some(Self::Web),
            "*" => Some(Self::Anything),
            _ => None,
        }
    }

    /// Without brackets, some of these names stand for their tool alone.
    fn before_bracket(name: &str) -> Option<Self> {
        match name.to_lowercase().as_str() {
            "grep" | "glob" | "ls" => Some(Self::Read),
            "notebookedit" => Some(Self::Edit),
            "skill" | "slashcommand" => Some(Self::Skill),
            "agent" | "task" => Some(Self::Agent),
            _ => Self::named(name),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Rule {
    subject: Subject,
    /// `*` and `?` are wildcards, and `[*]` and `[?]` stand for the characters themselves.
    pattern: String,
}

/// Private-use characters stand for the wildcards, which leaves `*` and `?` free to be literal.
const MANY: char = '\u{f0000}';
const ONE: char = '\u{f0001}';

impl Rule {
    /// A rule for `text` and nothing else.
    pub(crate) fn exact(subject: Subject, text: &str) -> Self {
        Self { subject, pattern: text.replace('*', "[*]").replace('?', "[?]") }
    }

    /// A rule for the command `prefix` with any further arguments.
    pub(crate) fn command_prefix(prefix: &str) -> Self {
        let exact = Self::exact(Subject::Command, prefix);
        Self { pattern: exact.pattern + " *", ..exact }
    }

    pub(crate) fn all(subject: Subject) -> Self {
        Self { subject, pattern: "*".to_owned() }
    }

    /// An entry in one of the Java CodeAuto's lists, where the list says what a bare pattern means.
    pub(crate) fn in_list(subject: Subject, entry: &str) -> Self {
        let named = entry.parse().ok().filter(|_| entry.trim_end().ends_with(')'));
        let named = named.filter(|rule: &Self| rule.subject != Subject::ToolOrCommand);
        match named {
            Some(rule) if rule.subject == Subject::Anything => Self { subject, ..rule },
            Some(rule) => rule,
            None => Self { subject, pattern: entry.trim().to_owned() },
        }
    }

    pub(super) fn is_about(&self, subject: Subject) -> bool {
        self.subject == subject
            || self.subject == Subject::Anything
            || (self.subject, subject) == (Subject::ToolOrCommand, Subject::Command)
    }

    pub(super) fn matches_tool(&self, name: &str) -> bool {
        self.is_about(Subject::ToolOrCommand) && glob_matches(&self.glob(), name)
    }

    /// Whether it can only be meant for a tool, as `Grep` and `mcp__db__drop` are, and not for a command.
    pub(super) fn names_tool(&self) -> bool {
        let pattern = &self.pattern;
        self.subject == Subject::ToolOrCommand
            && !pattern.contains(' ')
            && (pattern.starts_with(char::is_uppercase) || pattern.starts_with("mcp_"))
    }

    /// Rules on paths know no `{a,b}` and no `!`, so one with those matches nothing.
    pub(super) fn has_unknown_wildcards(&self) -> bool {
        let has_choice = self.pattern.split_once('{').is_some_and(|(_, rest)| rest.contains(','));
        self.is_about_paths() && (has_choice || self.pattern.starts_with('!'))
    }

    fn is_about_paths(&self) -> bool {
        matches!(self.subject, Subject::Read | Subject::Edit)
    }

    /// What the rule means in Claude Code's settings, whose paths are those of a `.gitignore` in `root`.
    /// People write absolute paths there too, so a denial keeps that meaning as well.
    pub(crate) fn into_gitignore_rules(self, root: &Path, is_denial: bool) -> Vec<Self> {
        let (subject, pattern) = (self.subject, &self.pattern);
        let is_anchored =
            ["/", "~", "./", "../", "*"].iter().any(|start| pattern.starts_with(start));
        if self.is_about_paths() && pattern.starts_with('/') && !pattern.starts_with("//") {
            let pattern = Self::exact(subject, &with_slashes(root)).pattern + pattern;
            [Self { subject, pattern }].into_iter().chain(is_denial.then_some(self)).collect()
        } else if self.is_about_paths()
            && is_denial
            && !is_anchored
            && !self.has_unknown_wildcards()
        {
            vec![Self { subject, pattern: format!("**/{pattern}") }, self]
        } else {
            vec![self]
        }
    }

    /// Of a skill or a subagent. Arguments after the name do not count.
    pub(super) fn matches_name(&self, subject: Subject, name: &str) -> bool {
        let glob = self.command_glob().to_lowercase();
        let glob = glob.trim_start_matches('/').split(' ').next().unwrap_or_default();
        let name = name.trim().to_lowercase();
        self.is_about(subject)
            && (glob_matches(glob, &name) || glob_matches(&self.glob().to_lowercase(), &name))
    }

    /// A rule such as `Bash(curl * | sh)` is about how commands are joined, so no one of them matches it.
    pub(super) fn denies_script(&self, script: &str) -> bool {
        const OPERATORS: [char; 5] = ['|', '&', ';', '<', '>'];
        let spaced = |text: &str| {
            let text = OPERATORS.iter().fold(text.to_owned(), |text, operator| {
                text.replace(*operator, &format!(" {operator} "))
            });
            Vec::from_iter(text.split_whitespace())
                .join(" ")
                .replace("& &", "&&")
                .replace("| |", "||")
                .replace("> &", ">&")
        };
        self.spells_out(script)
            || (self.is_about(Subject::Command)
                && self.pattern.contains(OPERATORS)
                && glob_matches(
                    &format!("{MANY} {} {MANY}", spaced(&self.command_glob())),
                    &format!("  {}  ", spaced(script)),
                ))
    }

    /// `host` has its `domain:` or `private:`. A rule without either is about a domain.
    pub(super) fn matches_host(&self, host: &str) -> bool {
        let glob = self.glob().to_lowercase();
        self.is_about(Subject::Web)
            && (glob_matches(&glob, host) || glob_matches(&format!("domain:{glob}"), host))
    }

    pub(super) fn names_private_host(&self, host: &str) -> bool {
        self.pattern.starts_with("private:") && self.matches_host(host)
    }

    /// Whether the rule spells out `script`, without wildcards.
    pub(super) fn spells_out(&self, script: &str) -> bool {
        self.is_about(Subject::Command) && self.glob() == script
    }

    /// `ls *` and `ls:*` match `ls` and `ls -l`, but not `lsof`.
    pub(super) fn allows_command(&self, command: &str) -> bool {
        let (glob, command) = (self.command_glob(), command.replace('\\', "/"));
        let alone = glob.strip_suffix(MANY).and_then(|rest| rest.strip_suffix(' '));
        self.is_about(Subject::Command)
            && (glob_matches(&glob, &command) || alone == Some(&command))
    }

    /// As a denial, a rule also covers further arguments and any path to the program.
    /// `command` names its program without a path.
    pub(super) fn denies_command(&self, command: &str) -> bool {
        let glob = self.denial_glob();
        let with_arguments = format!("{} {MANY}", glob.trim_end_matches([MANY, ' ']));
        let command = format!("{} ", command.replace('\\', "/"));
        self.is_about(Subject::Command)
            && (glob_matches(&glob, &command) || glob_matches(&with_arguments, &command))
    }

    /// Whether the rule could deny a command of which only the `beginning` is known.
    pub(super) fn might_deny_command(&self, beginning: &str) -> bool {
        let glob = self.denial_glob() + " ";
        let (fixed, beginning) =
            (glob.split([MANY, ONE]).next().unwrap_or_default(), format!("{beginning} "));
        self.is_about(Subject::Command)
            && (fixed.starts_with(&beginning) || beginning.starts_with(fixed))
    }

    /// A relative pattern is about the workspace. Only as a denial does it reach further.
    pub(super) fn matches_path(
        &self,
        subject: Subject,
        path: &Path,
        host: &Host,
        as_denial: bool,
    ) -> bool {
        if !self.is_about(subject) {
            return false;
        }
        let glob = self.glob().replace('\\', "/");
        // `/gen/**` may be meant from the project. That is certain only if there is no such `/gen`.
        if let Some(inside) = self.pattern.strip_prefix('/').filter(|rest| !rest.starts_with('/')) {
            let top = inside.split('/').next().unwrap_or_default();
            let in_project = Self { subject: self.subject, pattern: format!("./{inside}") };
            if path.starts_with(&host.workspace)
                && (as_denial || !Path::new("/").join(top).exists())
                && in_project.matches_path(subject, path, host, as_denial)
            {
                return true;
            }
        }
        let glob = glob
            .strip_prefix("./")
            .or(glob.strip_prefix('/').filter(|rest| rest.starts_with('/')))
            .unwrap_or(&glob);
        let (glob, path) = if Path::new(glob).has_root() || glob.starts_with("~/") {
            (with_slashes(&host.absolute(glob)), with_slashes(path))
        } else if as_denial || path.starts_with(&host.workspace) {
            (glob.to_owned(), host.show(path))
        } else {
            return false;
        };
        // A folder stands for everything in it, and `**/` may stand for no folder at all.
        let inside = format!("{}/{MANY}", glob.trim_end_matches('/'));
        let shallow = glob.replace(&format!("{MANY}{MANY}/"), "");
        glob_matches(&glob, &path)
            || glob_matches(&shallow, &path)
            || glob_matches(&inside, &format!("{path}/"))
            || (as_denial && glob_matches(&glob, &format!("{path}/")))
    }

    /// The file or folder that a rule on reading names with no wildcard, or names all that is in.
    pub(super) fn fixed_path(&self, host: &Host) -> Option<PathBuf> {
        let glob = self.glob();
        let path = glob.trim_end_matches([MANY, '/']);
        let is_fixed = self.subject == Subject::Read && !path.contains([MANY, ONE]);
        is_fixed.then(|| codeauto_sys::fs::resolve(&host.absolute(path)).ok()).flatten()
    }

    fn glob(&self) -> String {
        // A rule that was copied from a web page may have no-break spaces.
        let pattern = self.pattern.replace('\u{a0}', " ");
        let marked = pattern.replace('*', &MANY.to_string()).replace('?', &ONE.to_string());
        marked.replace(&format!("[{MANY}]"), "*").replace(&format!("[{ONE}]"), "?")
    }

    fn command_glob(&self) -> String {
        let glob = self.glob().replace('\\', "/");
        glob.strip_suffix(&format!(":{MANY}"))
            .map_or(glob.clone(), |prefix| format!("{prefix} {MANY}"))
    }

    fn denial_glob(&self) -> String {
        let glob = self.command_glob();
        let program = glob.split(' ').next().unwrap_or_default();
        let folder =
            program.rfind('/').filter(|_| !program.contains(MANY)).map_or(0, |slash| slash + 1);
        glob[folder..].to_owned()
    }
}

fn glob_matches(glob: &str, text: &str) -> bool {
    let mut pattern = glob::Pattern::escape(glob).replace(MANY, "*").replace(ONE, "?");
    // To `glob`, two stars mean whole folders. Here one star already crosses a slash.
    while pattern.contains("**") {
        pattern = pattern.replace("**", "*");
    }
    glob::Pattern::new(&pattern).is_ok_and(|pattern| pattern.matches(text))
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let wrong = |problem| {
            Err(format!(
                "the rule \"{text}\" {problem}. Rules look like Bash(git push *), Edit(src/*) or Read(*.pem)"
            ))
        };
        match text.split_once('(').filter(|(name, _)| !name.trim_end().contains(' ')) {
            Some((name, rest)) => {
                match (
                    Subject::before_bracket(name.trim_end()),
                    rest.strip_suffix(')').map(str::trim),
                ) {
                    (None, Some("*")) => name.parse(),
                    (None, _) => wrong("has an unknown name"),
                    (_, None) => wrong("lacks its closing bracket"),
                    (_, Some("")) => wrong("is empty"),
                    (Some(subject), Some(pattern)) => {
                        Ok(Self { subject, pattern: pattern.to_owned() })
                    }
                }
            }
            None if text.is_empty() => wrong("is empty"),
            None => Ok(Subject::named(text).map_or(
                Self { subject: Subject::ToolOrCommand, pattern: text.to_owned() },
                Self::all,
            )),
        }
    }
}

impl TryFrom<String> for Rule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self.subject {
            Subject::Command => "Bash",
            Subject::Edit => "Edit",
            Subject::Read => "Read",
            Subject::Web => "WebFetch",
            Subject::Skill => "Skill",
            Subject::Agent => "Agent",
            Subject::Anything => "*",
            Subject::ToolOrCommand => return f.write_str(&self.pattern),
        };
        write!(f, "{name}({})", self.pattern)
    }
}

/// An unknown key is refused, because a misspelt `deny` would protect nothing.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Rules {
    #[serde(alias = "Allow", alias = "ALLOW")]
    pub(crate) allow: Vec<Rule>,
    #[serde(alias = "Deny", alias = "DENY")]
    pub(crate) deny: Vec<Rule>,
    /// These ask in every mode, whatever is allowed.
    #[serde(alias = "Ask", alias = "ASK")]
    pub(crate) ask: Vec<Rule>,
    /// Folders that count as a part of the workspace.
    #[serde(skip)]
    pub(crate) folders: Vec<PathBuf>,
    /// What the user has listed for the sandbox, with its links not resolved.
    #[serde(skip)]
    pub(crate) readable: Vec<PathBuf>,
}

impl Rules {
    pub(crate) fn extend(&mut self, more: Self) {
        self.allow.extend(more.allow);
        self.deny.extend(more.deny);
        self.ask.extend(more.ask);
        self.folders.extend(more.folders);
        self.readable.extend(more.readable);
    }
}
