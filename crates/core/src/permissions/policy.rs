//! Decides about a tool call: deny first, then ask, then allow.

use std::path::Path;
use std::sync::Arc;

use super::need::{self, Access, Invocation, Need, Place, Risk};
use super::rule::{Rule, Rules, Subject};
use super::{Effect, Mode, ToolNames, sensitive};
use crate::base::readable::{PACKAGE_CACHES, Readable, users_cache};
use crate::base::text::one_line;
use crate::base::{Host, address};

const PLAN_MODE_DENIAL: &str =
    "plan mode changes nothing: only reads and known read-only commands run";

/// A rule that allows it allows typing into the commands that it lists.
const TASKS_TOOL: &str = "background_tasks";

/// What a sealed run may reach. Our own tools run outside its sandbox, so they are held to it here.
pub(crate) trait Bounds: Send + Sync {
    /// `path` has its links resolved.
    fn may_read(&self, path: &Path) -> bool;
    /// Notes the refusal for the user, and words it for the model.
    fn refuse_reading(&self, path: &Path) -> String;
    fn check_host(&self, host: &str, port: Option<u16>, is_private: bool) -> Result<(), String>;
}

/// A mode and all rules, at one moment.
#[derive(Clone)]
pub(crate) struct Policy {
    pub(crate) host: Arc<Host>,
    pub(crate) mode: Mode,
    pub(crate) rules: Rules,
    pub(crate) tool_names: Arc<ToolNames>,
    pub(crate) trusted: bool,
    /// Commands can write only to the workspace, temporary folders and caches.
    pub(crate) is_sandboxed: bool,
    pub(crate) bounds: Option<Arc<dyn Bounds>>,
}

#[derive(Debug)]
pub(crate) struct Judgement {
    pub(crate) verdict: Verdict,
    /// The call changes nothing, so it may run beside others that change nothing.
    pub(crate) only_reads: bool,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Verdict {
    Allow,
    Ask(Vec<Doubt>),
    Deny(String),
}

/// One reason to ask.
#[derive(Debug, PartialEq)]
pub(crate) struct Doubt {
    pub(super) reason: String,
    /// The rule that would settle it, or `None` if only the user can.
    pub(super) rule: Option<Rule>,
    /// A plain edit in the workspace.
    pub(super) is_routine_edit: bool,
}

impl Verdict {
    /// Drops the doubts that an allow rule could settle. Those that only the user can settle stay.
    pub(crate) fn with_allow_rule(self) -> Self {
        let Self::Ask(mut doubts) = self else { return self };
        doubts.retain(|doubt| doubt.rule.is_none());
        if doubts.is_empty() { Self::Allow } else { Self::Ask(doubts) }
    }

    /// With one more reason to ask, which only the user can settle.
    pub(crate) fn with_doubt(self, reason: String) -> Self {
        let doubt = Doubt { reason, rule: None, is_routine_edit: false };
        match self {
            Self::Allow => Self::Ask(vec![doubt]),
            Self::Ask(doubts) => Self::Ask(doubts.into_iter().chain([doubt]).collect()),
            deny => deny,
        }
    }
}

fn ask(reason: String, rule: Option<Rule>) -> Verdict {
    Verdict::Ask(vec![Doubt { reason, rule, is_routine_edit: false }])
}

fn denied_by(rule: &Rule) -> Verdict {
    Verdict::Deny(format!("the rule {rule} denies it"))
}

impl Policy {
    pub(crate) fn judge(&self, tool: &str, effects: &[Effect]) -> Judgement {
        let needs = need::break_down(tool, effects, &self.host, self.trusted);
        let only_reads = needs.iter().all(Need::only_reads);
        let mut verdict = self.decide(tool, &needs);
        if let Some(rule) = self.rules.ask.iter().find(|rule| self.covers(rule, tool, &needs)) {
            verdict = verdict.with_doubt(format!("the rule {rule} asks"));
        }
        Judgement { verdict, only_reads }
    }

    /// Whether any part of the call matches the rule, or may turn out to.
    pub(crate) fn touches(&self, rule: &Rule, tool: &str, effects: &[Effect]) -> bool {
        self.covers(rule, tool, &need::break_down(tool, effects, &self.host, self.trusted))
    }

    /// The rule is tried as the only denial, where nothing else would stop the call.
    fn covers(&self, rule: &Rule, tool: &str, needs: &[Need]) -> bool {
        let probe = Self {
            host: self.host.clone(),
            mode: Mode::Bypass,
            rules: Rules { deny: vec![rule.clone()], ..Rules::default() },
            tool_names: self.tool_names.clone(),
            bounds: None,
            ..*self
        };
        probe.decide(tool, needs) != Verdict::Allow
    }

    /// The rules that cannot match a call of any of these tools.
    pub(crate) fn idle_rules(&self, tools: &[&str]) -> Vec<String> {
        let Rules { allow, deny, ask, .. } = &self.rules;
        let is_idle = |rule: &&Rule| {
            rule.has_unknown_wildcards()
                || (rule.names_tool() && !tools.iter().any(|tool| self.names_tool(rule, tool)))
        };
        deny.iter().chain(ask).chain(allow).filter(is_idle).map(Rule::to_string).collect()
    }

    fn names_tool(&self, rule: &Rule, tool: &str) -> bool {
        self.tool_names.of(tool).iter().any(|name| rule.matches_tool(name))
    }

    /// Whether a search may show this file, whose links are resolved, among its results.
    pub(crate) fn may_show(&self, path: &Path) -> bool {
        let asks = |rule: &Rule| rule.matches_path(Subject::Read, path, &self.host, true);
        let is_in_bounds = |bounds: &Arc<dyn Bounds>| self.is_own(path) || bounds.may_read(path);
        !self.denies_reading(path)
            && self.bounds.as_ref().is_none_or(is_in_bounds)
            && !self.rules.ask.iter().any(asks)
            && (self.mode == Mode::Bypass || !sensitive::is_secret(path, &self.host))
    }

    /// Whether the path is the project's, or one that a rule lets the model read.
    fn is_own(&self, path: &Path) -> bool {
        let allows = |rule: &Rule| rule.matches_path(Subject::Read, path, &self.host, false);
        path.starts_with(&self.host.workspace)
            || self.rules.folders.iter().any(|folder| path.starts_with(folder))
            || self.rules.allow.iter().any(allows)
    }

    /// Whether a project's own files may put this file, whose links are resolved, before the model.
    pub(crate) fn check_project_may_use(&self, path: &Path) -> Result<(), String> {
        if self.denies_reading(path) || sensitive::is_secret(path, &self.host) {
            Err(format!("{} is secret, or a rule denies it", path.display()))
        } else if !self.trusted && !path.starts_with(self.host.checkout()) {
            Err(format!(
                "{} is outside the project, which counts only after `codeauto trust`",
                path.display()
            ))
        } else {
            Ok(())
        }
    }

    /// Whether a rule denies every call of this tool.
    pub(crate) fn denies_tool(&self, tool: &str) -> bool {
        self.rules.deny.iter().any(|rule| self.names_tool(rule, tool))
    }

    pub(crate) fn denies_reading(&self, path: &Path) -> bool {
        self.rules.deny.iter().any(|rule| rule.matches_path(Subject::Read, path, &self.host, true))
    }

    /// A pure function of the policy and the needs.
    fn decide(&self, tool: &str, needs: &[Need]) -> Verdict {
        if let Some(rule) = self.rules.deny.iter().find(|rule| self.names_tool(rule, tool)) {
            return denied_by(rule);
        }
        let spellings = needs.iter().find_map(|need| match need {
            Need::Script(spellings) => Some(spellings.as_slice()),
            _ => None,
        });
        let spellings = spellings.unwrap_or_default();
        let script_rule = spellings.first().map(|script| Rule::exact(Subject::Command, script));
        let is_spelled_out = spellings
            .iter()
            .any(|script| self.rules.allow.iter().any(|rule| rule.spells_out(script)));

        let mut doubts = Vec::new();
        for need in needs {
            match self.decide_one(need, script_rule.as_ref()) {
                deny @ Verdict::Deny(_) => return deny,
                _ if self.mode == Mode::Plan && !need.only_reads() => {
                    return Verdict::Deny(PLAN_MODE_DENIAL.to_owned());
                }
                Verdict::Ask(more) => doubts.extend(more),
                Verdict::Allow => {}
            }
        }
        doubts.dedup();
        let verdict = if doubts.is_empty() { Verdict::Allow } else { Verdict::Ask(doubts) };
        if is_spelled_out { verdict.with_allow_rule() } else { verdict }
    }

    fn decide_one(&self, need: &Need, script_rule: Option<&Rule>) -> Verdict {
        match need {
            Need::Path(access, place) => self.decide_path(*access, place, script_rule.is_some()),
            Need::Run(invocation) => self.decide_run(invocation, script_rule),
            Need::Script(spellings) => {
                let denies =
                    |rule: &&Rule| spellings.iter().any(|script| rule.denies_script(script));
                self.rules.deny.iter().find(denies).map_or(Verdict::Allow, denied_by)
            }
            Need::Named(subject, name) => {
                let denies = |rule: &&Rule| rule.matches_name(*subject, name);
                self.rules.deny.iter().find(denies).map_or(Verdict::Allow, denied_by)
            }
            Need::Unknown(subject, reason) => {
                let might_be_denied = self.rules.deny.iter().any(|rule| rule.is_about(*subject));
                let all_commands_run = self.mode == Mode::Bypass
                    || self.rules.allow.contains(&Rule::all(Subject::Command));
                // Wherever a path turns out to lead, the sandbox keeps writes in and denied files hidden.
                let is_confined = self.mode == Mode::Auto
                    && self.is_sandboxed
                    && match subject {
                        Subject::Read => true,
                        Subject::Edit => !might_be_denied,
                        _ => false,
                    };
                if is_confined || (all_commands_run && !might_be_denied) {
                    Verdict::Allow
                } else {
                    ask(reason.clone(), script_rule.cloned())
                }
            }
            Need::Fetch { host, is_private } => self.decide_fetch(host, *is_private),
            Need::LeaveSandbox => ask(
                "the sandbox seems to have blocked it, and it would run again, all of it, outside"
                    .to_owned(),
                None,
            ),
            Need::Typing => match self.decide_one(&Need::Other(TASKS_TOOL.to_owned()), None) {
                Verdict::Ask(_) if self.rules.allow.contains(&Rule::all(Subject::Command)) => {
                    Verdict::Allow
                }
                Verdict::Ask(_) => {
                    let rule = Rule::exact(Subject::ToolOrCommand, TASKS_TOOL);
                    ask("it types into a program".to_owned(), Some(rule))
                }
                verdict => verdict,
            },
            Need::Other(tool) => {
                if self.runs_commands()
                    || self.rules.allow.iter().any(|rule| self.names_tool(rule, tool))
                {
                    return Verdict::Allow;
                }
                // Stored, a name such as `write` would come back as the rule for all edits.
                let rule = Rule::exact(Subject::ToolOrCommand, tool);
                let can_be_stored = tool.parse().as_ref() == Ok(&rule);
                ask(format!("it uses {tool}"), can_be_stored.then_some(rule))
            }
        }
    }

    fn decide_run(&self, invocation: &Invocation, script_rule: Option<&Rule>) -> Verdict {
        let Rules { allow, deny, .. } = &self.rules;
        let denies = |rule: &&Rule| {
            rule.allows_command(&invocation.text)
                || invocation.plain_forms.iter().any(|form| rule.denies_command(form))
        };
        if let Some(rule) = deny.iter().find(denies) {
            return denied_by(rule);
        }
        let command = one_line(&invocation.text, 80);
        if let Some(beginning) = &invocation.known_beginning
            && let Some(rule) = deny.iter().find(|rule| rule.might_deny_command(beginning))
        {
            let reason = format!("`{command}` may expand to something that the rule {rule} denies");
            return ask(reason, script_rule.cloned());
        }
        let suggestion = Some(invocation.suggestion.clone());
        match invocation.risk {
            _ if self.mode == Mode::Bypass
                || allow.iter().any(|rule| rule.allows_command(&invocation.text)) =>
            {
                Verdict::Allow
            }
            Risk::ReadOnly => Verdict::Allow,
            Risk::Ordinary if self.runs_commands() => Verdict::Allow,
            Risk::Ordinary => ask(format!("it runs `{command}`"), suggestion),
            Risk::Dangerous(danger) => ask(format!("`{command}` {danger}"), suggestion),
        }
    }

    fn decide_fetch(&self, host: &str, is_private: bool) -> Verdict {
        let (domain, private) = (format!("domain:{host}"), format!("private:{host}"));
        let denies = |rule: &&Rule| {
            rule.matches_host(&domain) || (is_private && rule.matches_host(&private))
        };
        if let Some(rule) = self.rules.deny.iter().find(denies) {
            return denied_by(rule);
        }
        if let Some(bounds) = &self.bounds {
            // The download checks the port.
            return bounds
                .check_host(host, None, is_private)
                .map_or_else(Verdict::Deny, |()| Verdict::Allow);
        }
        let allows = |rule: &Rule| {
            if !is_private {
                return rule.matches_host(&domain);
            }
            // No wildcard for domains opens up the user's own network, and no name that merely leads there.
            rule.names_private_host(&private)
                || (address::is_private_host(host) && *rule == Rule::exact(Subject::Web, &domain))
        };
        if self.mode == Mode::Bypass || self.rules.allow.iter().any(allows) {
            Verdict::Allow
        } else if is_private {
            let reason = format!("{host} is on this machine or a private network");
            ask(reason, Some(Rule::exact(Subject::Web, &private)))
        } else if self.runs_commands() {
            Verdict::Allow
        } else {
            ask(format!("it sends a request to {host}"), Some(Rule::exact(Subject::Web, &domain)))
        }
    }

    fn decide_path(&self, access: Access, place: &Place, is_commands: bool) -> Verdict {
        let host = &*self.host;
        let writes = matches!(access, Access::Alter | Access::Write);
        let subject = if writes { Subject::Edit } else { Subject::Read };
        let either_name = |test: &dyn Fn(&Path) -> bool| test(&place.named) || test(&place.real);
        // An edit shows the text around it, so what may not be read may not be edited either.
        let denies = |rule: &&Rule| {
            let covers =
                |subject| either_name(&|path| rule.matches_path(subject, path, host, true));
            covers(subject) || covers(Subject::Read)
        };
        if let Some(rule) = self.rules.deny.iter().find(denies) {
            return denied_by(rule);
        }
        if self.mode == Mode::Bypass {
            return Verdict::Allow;
        }

        let shown = host.show(&place.real);
        if either_name(&|path| sensitive::is_secret(path, host)) {
            return ask(format!("{shown} may hold secrets"), None);
        }
        if writes && either_name(&|path| sensitive::is_controlling(path, host)) {
            return ask(format!("{shown} belongs to git or to codeauto's own settings"), None);
        }
        if self.rules.allow.iter().any(|rule| rule.matches_path(subject, &place.real, host, false))
        {
            return Verdict::Allow;
        }
        let is_inside = place.real.starts_with(&host.workspace)
            || self.rules.folders.iter().any(|folder| place.real.starts_with(folder));
        let rule = Some(Rule::exact(subject, &shown));
        match access {
            Access::Mention => Verdict::Allow,
            Access::Read if is_inside => Verdict::Allow,
            Access::Read => match self.bounds.as_ref() {
                Some(bounds) => self.decide_sealed_read(&**bounds, &place.real, is_commands),
                None if place.real.starts_with(host.tool_results()) => Verdict::Allow,
                None if self.mode == Mode::Auto && self.is_usually_read(&place.real) => {
                    Verdict::Allow
                }
                None => ask(format!("it reads {shown}, outside the workspace"), rule),
            },
            // A sealed command's temporary folder is its own, and not the one that our tools would write to.
            _ if self.mode == Mode::Auto
                && self.is_sandboxed
                && (is_commands || self.bounds.is_none())
                && is_temporary(&place.real, host) =>
            {
                Verdict::Allow
            }
            _ if !is_inside => ask(format!("it changes {shown}, outside the workspace"), rule),
            Access::Write if matches!(self.mode, Mode::Default | Mode::Plan) => {
                let reason = format!("it changes {shown}");
                Verdict::Ask(vec![Doubt { reason, rule, is_routine_edit: true }])
            }
            Access::Alter | Access::Write => Verdict::Allow,
        }
    }

    fn decide_sealed_read(&self, bounds: &dyn Bounds, path: &Path, is_commands: bool) -> Verdict {
        // That folder also holds the results of other conversations, whose names nobody can guess.
        let is_result = path.parent() == Some(&self.host.tool_results());
        let is_left_to_sandbox = is_commands && self.is_sandboxed;
        if is_left_to_sandbox || is_result || self.is_own(path) || bounds.may_read(path) {
            Verdict::Allow
        } else {
            Verdict::Deny(bounds.refuse_reading(path))
        }
    }

    /// Whether a sealed run could read it, or something of its kind.
    fn is_usually_read(&self, path: &Path) -> bool {
        let host = &*self.host;
        let mut readable = Readable::usual(host);
        let caches = PACKAGE_CACHES.map(|cache| users_cache(host, cache));
        for listed in self.rules.readable.iter().chain(&caches) {
            readable.add(listed, host);
        }
        readable.has(path)
            || self.is_own(path)
            || path.starts_with(host.checkout())
            || is_temporary(path, host)
            || path.starts_with("/dev")
            || path.starts_with("/proc")
    }

    fn runs_commands(&self) -> bool {
        matches!(self.mode, Mode::Auto | Mode::Bypass)
    }
}

/// Whether the path is in a temporary folder, but not near a workspace or a home that is there too.
fn is_temporary(path: &Path, host: &Host) -> bool {
    host.temporary_folders().iter().any(|folder| {
        let Some(first) = path.strip_prefix(folder).ok().and_then(|inside| inside.iter().next())
        else {
            return false;
        };
        let top = folder.join(first);
        !host.workspace.starts_with(&top) && !host.home.starts_with(&top)
    })
}
