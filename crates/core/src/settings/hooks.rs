//! The `hooks` setting.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;
use strum::{Display, EnumString};

use super::layers::{Picker, Source};
use crate::base::Error;
use crate::base::text::one_line;
use crate::permissions::Rule;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Debug, Clone, Copy, PartialEq, Display, EnumString)]
#[strum(ascii_case_insensitive)]
pub(crate) enum HookPoint {
    SessionStart,
    UserPromptSubmit,
    PreToolUse,
    PostToolUse,
    Stop,
    PreCompact,
    SessionEnd,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct HookConfig {
    all: Vec<Hook>,
    /// The events and types that are configured, but that we do not have.
    pub(crate) unsupported: Vec<String>,
}

#[derive(Debug, Clone)]
pub(crate) struct Hook {
    point: HookPoint,
    matcher: Matcher,
    /// If there are any, a tool's hook runs only for a call that matches one.
    pub(crate) conditions: Vec<Rule>,
    pub(crate) program: Program,
    /// Nothing waits for it, so it has no say.
    pub(crate) is_async: bool,
    /// It is in a file of Claude Code's, and so knows only that program's names and shapes.
    pub(crate) is_claudes: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Program {
    pub(crate) command: String,
    /// With these, `command` is a program and no shell is used.
    pub(crate) args: Option<Vec<String>>,
    pub(crate) timeout: Duration,
    /// The project's folder, if that may be above the workspace.
    pub(crate) root: Option<PathBuf>,
}

#[derive(Debug, Clone)]
enum Matcher {
    All,
    Names(Vec<String>),
    Pattern(Regex),
}

#[derive(Deserialize)]
struct Group {
    matcher: Option<String>,
    #[serde(rename = "if")]
    condition: Option<String>,
    hooks: Vec<Handler>,
}

#[derive(Deserialize)]
struct Handler {
    #[serde(rename = "type")]
    kind: Option<String>,
    command: Option<String>,
    args: Option<Vec<String>>,
    #[serde(rename = "if")]
    condition: Option<String>,
    #[serde(default, rename = "async")]
    is_async: bool,
    /// Seconds.
    timeout: Option<f64>,
}

impl HookConfig {
    pub(super) fn read(pick: &Picker<'_>) -> Result<Self, Error> {
        let mut hooks = Self::default();
        for given in pick.given("hooks").into_iter().rev() {
            for (event, groups) in given.parse::<BTreeMap<String, Value>>()? {
                let Ok(point) = event.parse() else {
                    hooks.unsupported.push(event);
                    continue;
                };
                for group in
                    Vec::<Group>::deserialize(groups).map_err(|error| given.error(error))?
                {
                    hooks
                        .add(point, group, &given.source)
                        .map_err(|problem| given.error(problem))?;
                }
            }
        }
        Ok(hooks)
    }

    fn add(&mut self, point: HookPoint, group: Group, source: &Source) -> Result<(), String> {
        let matcher = Matcher::new(group.matcher.as_deref().unwrap_or_default().trim())?;
        let (is_claudes, root) = match source {
            Source::Claude { root, .. } => (true, root.clone()),
            _ => (false, None),
        };
        for Handler { kind, command, args, condition, is_async, timeout } in group.hooks {
            if let Some(kind) = kind.filter(|kind| !kind.eq_ignore_ascii_case("command")) {
                self.unsupported.push(format!("type {kind}"));
                continue;
            }
            let condition = condition.or(group.condition.clone()).unwrap_or_default();
            // People join several with `|`.
            let conditions =
                condition.split_inclusive(")|").map(|rule| rule.trim_end_matches('|').parse());
            let Ok(conditions) = conditions.collect() else {
                self.unsupported.push(format!("if {condition}"));
                continue;
            };
            let command = command.ok_or(format!("a {point} hook has no command"))?;
            let timeout = timeout.map_or(Ok(DEFAULT_TIMEOUT), Duration::try_from_secs_f64);
            let timeout = timeout.map_err(|_| "a timeout is a number of seconds")?;
            let program = Program { command, args, timeout, root: root.clone() };
            self.all.push(Hook {
                point,
                matcher: matcher.clone(),
                conditions,
                program,
                is_async,
                is_claudes,
            });
        }
        Ok(())
    }

    /// When each runs, and what.
    pub(crate) fn rows(&self) -> Vec<(String, String)> {
        let mut rows = Vec::new();
        for hook in &self.all {
            let mut when = match &hook.matcher {
                Matcher::All => hook.point.to_string(),
                Matcher::Names(names) => format!("{} {}", hook.point, names.join("|")),
                Matcher::Pattern(pattern) => format!("{} {pattern}", hook.point),
            };
            for condition in &hook.conditions {
                when.push_str(&format!(" if {condition}"));
            }
            rows.push((when, one_line(&hook.program.command, 200)));
        }
        rows
    }

    /// The point and the command of each.
    pub(crate) fn describe(&self) -> Vec<String> {
        let describe =
            |hook: &Hook| format!("{} `{}`", hook.point, one_line(&hook.program.command, 40));
        self.all.iter().map(describe).collect()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Each hook with the first of `names` that it matches. With no names, matchers do not count.
    pub(crate) fn matching<'a>(
        &'a self,
        point: HookPoint,
        names: &'a [&'a str],
    ) -> impl Iterator<Item = (&'a Hook, &'a str)> {
        self.all.iter().filter(move |hook| hook.point == point).filter_map(move |hook| {
            let name = names.iter().copied().find(|name| hook.matcher.matches(name));
            Some((hook, name.or(names.is_empty().then_some(""))?))
        })
    }

    /// The matchers of tools' hooks that match none of `names`.
    pub(crate) fn idle_matchers(&self, names: &[&str]) -> Vec<String> {
        let mut idle = Vec::new();
        for Hook { point, matcher, .. } in &self.all {
            let is_for_tools = matches!(point, HookPoint::PreToolUse | HookPoint::PostToolUse);
            if is_for_tools && !names.iter().any(|name| matcher.matches(name)) {
                idle.push(match matcher {
                    Matcher::All => continue,
                    Matcher::Names(names) => format!("the {point} matcher {}", names.join("|")),
                    Matcher::Pattern(pattern) => format!("the {point} matcher {pattern}"),
                });
            }
        }
        idle
    }
}

impl Matcher {
    fn new(text: &str) -> Result<Self, String> {
        if text.is_empty() || text == "*" {
            Ok(Self::All)
        } else if text.chars().all(|c| c.is_alphanumeric() || "_-|, ".contains(c)) {
            Ok(Self::Names(text.split(['|', ',']).map(|name| name.trim().to_owned()).collect()))
        } else {
            let pattern = Regex::new(text).map(Self::Pattern);
            pattern.map_err(|error| format!("the matcher {text} is no regular expression: {error}"))
        }
    }

    fn matches(&self, name: &str) -> bool {
        match self {
            Self::All => true,
            Self::Names(names) => names.iter().any(|other| other.eq_ignore_ascii_case(name)),
            Self::Pattern(pattern) => pattern.is_match(name),
        }
    }
}
