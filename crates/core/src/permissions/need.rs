//! Effects, broken down into needs that can each be judged without looking at the disk again.

use std::path::{Path, PathBuf};

use super::rule::{Rule, Subject};
use super::{Effect, shell};
use crate::base::Host;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Need {
    Path(Access, Place),
    Run(Invocation),
    /// A whole script, in each spelling that an exact rule might have. It comes with its parts.
    Script(Vec<String>),
    /// A command or a path that is only known once the script runs.
    Unknown(Subject, String),
    Fetch {
        host: String,
        is_private: bool,
    },
    LeaveSandbox,
    /// A program gets input, with which it may do anything that it can.
    Typing,
    /// A skill or a subagent, which only a rule can forbid.
    Named(Subject, String),
    /// Something that only the named tool knows.
    Other(String),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Access {
    /// It is an argument of a program that we know nothing about.
    Mention,
    Read,
    /// A program such as `rm` changes it. Permission to run the program covers the workspace.
    Alter,
    Write,
}

/// A path under both of its names. A denial of either counts; only the real one can be allowed.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Place {
    pub(super) named: PathBuf,
    pub(super) real: PathBuf,
}

/// One program with its arguments.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Invocation {
    /// As written, less quotes and harmless variables. Allow rules see this.
    pub(super) text: String,
    /// Without the program's path and options such as `git -C .`. Deny rules see these.
    pub(super) plain_forms: Vec<String>,
    /// The plain form up to the first argument that is only known at run time, if there is one.
    pub(super) known_beginning: Option<String>,
    pub(super) risk: Risk,
    /// What "always" offers.
    pub(super) suggestion: Rule,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Risk {
    ReadOnly,
    Ordinary,
    /// With the reason, which follows the command in a sentence.
    Dangerous(&'static str),
}

impl Need {
    pub(super) fn of_path(access: Access, path: &Path) -> Self {
        match codeauto_sys::fs::resolve(path) {
            Ok(real) => Self::Path(access, Place { named: path.components().collect(), real }),
            Err(error) => Self::Unknown(
                Subject::Edit,
                format!("{} cannot be resolved: {error}", path.display()),
            ),
        }
    }

    pub(super) fn only_reads(&self) -> bool {
        match self {
            Self::Path(access, _) => matches!(access, Access::Mention | Access::Read),
            Self::Run(invocation) => invocation.risk == Risk::ReadOnly,
            Self::Script(_) | Self::Fetch { .. } | Self::Named(..) => true,
            Self::Unknown(..) | Self::LeaveSandbox | Self::Typing | Self::Other(_) => false,
        }
    }
}

/// `trusted` says whether the repository's git configuration may start programs.
pub(super) fn break_down(tool: &str, effects: &[Effect], host: &Host, trusted: bool) -> Vec<Need> {
    let needs = effects.iter().flat_map(|effect| match effect {
        Effect::Read(path) => vec![Need::of_path(Access::Read, &host.absolute(path))],
        Effect::Write(path) => vec![Need::of_path(Access::Write, &host.absolute(path))],
        Effect::Run { script, directory } => {
            shell::needs(script, &host.absolute(directory), host, trusted)
        }
        Effect::Type { text, directory } => typed(shell::needs(text, directory, host, trusted)),
        Effect::Fetch { host, is_private } => {
            vec![Need::Fetch { host: host.clone(), is_private: *is_private }]
        }
        Effect::LeaveSandbox => vec![Need::LeaveSandbox],
        Effect::Skill(name) => vec![Need::Named(Subject::Skill, name.clone())],
        Effect::Agent(name) => vec![Need::Named(Subject::Agent, name.clone())],
        Effect::Other => vec![Need::Other(tool.to_owned())],
    });
    needs.collect()
}

/// Typed text may be in any language. Of what it would be `as_script`, only that counts which a rule could
/// deny, or which is dangerous.
fn typed(as_script: Vec<Need>) -> Vec<Need> {
    let mut needs = vec![Need::Typing];
    for need in as_script {
        match need {
            Need::Run(invocation) if invocation.risk == Risk::Ordinary => {
                needs.push(Need::Run(Invocation { risk: Risk::ReadOnly, ..invocation }));
            }
            Need::Path(_, place) => needs.push(Need::Path(Access::Mention, place)),
            Need::Run(_) | Need::Script(_) => needs.push(need),
            _ => {}
        }
    }
    needs
}
