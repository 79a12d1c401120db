//! The `hooks` setting.

use std::collections::BTreeMap;
use std::time::Duration;

use regex::Regex;
use serde::Deserialize;
use strum::{Display, EnumString};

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

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(try_from = "BTreeMap<String, Vec<Group>>")]
pub(crate) struct HookConfig {
    all: Vec<Hook>,
    /// The events and types that are configured, but that we do not have.
    pub(crate) unsupported: Vec<String>,
}

#[derive(Debug, Clone)]
pub(crate) struct Hook {
    point: HookPoint,
    matcher: Matcher,
    pub(crate) command: String,
    pub(crate) timeout: Duration,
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
    hooks: Vec<Handler>,
}

#[derive(Deserialize)]
struct Handler {
    #[serde(rename = "type")]
    kind: Option<String>,
    command: Option<String>,
    /// Seconds.
    timeout: Option<f64>,
}

impl HookConfig {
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

    pub(super) fn extend(&mut self, more: Self) {
        self.all.extend(more.all);
        self.unsupported.extend(more.unsupported);
    }
}

impl TryFrom<BTreeMap<String, Vec<Group>>> for HookConfig {
    type Error = String;

    fn try_from(events: BTreeMap<String, Vec<Group>>) -> Result<Self, String> {
        let mut hooks = Self::default();
        for (event, groups) in events {
            let Ok(point) = event.parse() else {
                hooks.unsupported.push(event);
                continue;
            };
            for group in groups {
                let matcher = Matcher::new(group.matcher.as_deref().unwrap_or_default().trim())?;
                for Handler { kind, command, timeout } in group.hooks {
                    if let Some(kind) = kind.filter(|kind| !kind.eq_ignore_ascii_case("command")) {
                        hooks.unsupported.push(format!("type {kind}"));
                        continue;
                    }
                    let command = command.ok_or(format!("a {point} hook has no command"))?;
                    let timeout = timeout.map_or(Ok(DEFAULT_TIMEOUT), Duration::try_from_secs_f64);
                    let timeout = timeout.map_err(|_| "a timeout is a number of seconds")?;
                    hooks.all.push(Hook { point, matcher: matcher.clone(), command, timeout });
                }
            }
        }
        Ok(hooks)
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
