//! Keeps the policy current, and puts its doubts to the user.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use codeauto_llm::ToolCall;
use codeauto_sys::lock;
use tokio::sync::oneshot;

use super::policy::{Bounds, Doubt, Policy};
use super::rule::{Rule, Rules, Subject};
use super::{Mode, PermissionFile, ToolNames};
use crate::base::{Approval, Choice, Event, Events, Host};

/// Why a call was not allowed, in words for the model.
#[derive(Debug)]
pub(crate) struct Denial(pub(crate) String);

/// Running tools share it, since a tool may find out only on its way that it needs more permission.
pub(crate) struct Gate {
    host: Arc<Host>,
    events: Events,
    bounds: Option<Arc<dyn Bounds>>,
    in_force: Mutex<InForce>,
}

#[derive(Default)]
struct InForce {
    /// From settings and flags, and answers that could not be saved.
    run_rules: Rules,
    turn_rules: Vec<Rule>,
    /// For the files that skills bring along.
    skill_rules: Vec<Rule>,
    tool_names: Arc<ToolNames>,
    /// The user has answered an approval with this mode, which the agent has yet to take up.
    chosen_mode: Option<Mode>,
    /// The last good reading of the file, and the file's time and size when it was last read.
    file: PermissionFile,
    file_stamp: Option<(SystemTime, u64)>,
}

impl Gate {
    pub(crate) fn new(
        host: Arc<Host>,
        run_rules: Rules,
        file: PermissionFile,
        events: Events,
        bounds: Option<Arc<dyn Bounds>>,
    ) -> Self {
        let in_force = Mutex::new(InForce { run_rules, file, ..InForce::default() });
        Self { host, events, bounds, in_force }
    }

    /// The policy now, with any changes that were made to `permissions.json` meanwhile.
    pub(crate) fn policy(&self, mode: Mode) -> Policy {
        let mut in_force = lock(&self.in_force);
        self.reload_if_changed(&mut in_force);
        let mut rules = in_force.run_rules.clone();
        rules.extend(in_force.file.rules.clone());
        rules.allow.extend(in_force.turn_rules.iter().chain(&in_force.skill_rules).cloned());
        let (trusted, tool_names) = (in_force.file.trusted, in_force.tool_names.clone());
        let bounds = self.bounds.clone();
        Policy {
            host: self.host.clone(),
            mode,
            rules,
            tool_names,
            trusted,
            is_sandboxed: false,
            bounds,
        }
    }

    pub(crate) fn set_tool_names(&self, names: ToolNames) {
        lock(&self.in_force).tool_names = Arc::new(names);
    }

    pub(crate) fn take_chosen_mode(&self) -> Option<Mode> {
        lock(&self.in_force).chosen_mode.take()
    }

    pub(crate) fn allow_reading<'a>(&self, folders: impl Iterator<Item = &'a Path>) {
        let outside = folders.filter(|folder| !folder.starts_with(&self.host.workspace));
        lock(&self.in_force).skill_rules =
            outside.map(|folder| Rule::exact(Subject::Read, &folder.to_string_lossy())).collect();
    }

    pub(crate) fn end_turn(&self) {
        lock(&self.in_force).turn_rules.clear();
    }

    pub(crate) async fn ask(
        &self,
        call: &ToolCall,
        doubts: Vec<Doubt>,
        preview: Option<String>,
    ) -> Result<(), Denial> {
        let rules = settling_rules(&doubts, |doubt| doubt.rule.clone());
        let turn_rules = settling_rules(&doubts, |doubt| {
            if doubt.is_routine_edit { Some(Rule::all(Subject::Edit)) } else { doubt.rule.clone() }
        });
        let is_routine_edit = doubts.iter().all(|doubt| doubt.is_routine_edit);
        let reasons: Vec<_> = doubts.into_iter().map(|doubt| doubt.reason).collect();
        let (responder, answer) = oneshot::channel();
        self.events.emit(Event::Approval(Approval {
            call: call.clone(),
            reasons: reasons.clone(),
            preview,
            rules: rules.iter().map(Rule::to_string).collect(),
            turn_rules: turn_rules.iter().map(Rule::to_string).collect(),
            is_routine_edit,
            responder,
        }));

        let Ok(choice) = answer.await else {
            return Err(Denial(format!(
                "Permission denied: this needs approval ({}), and nobody is there to give it. \
                 Nothing of this call ran. Do without what needs approval; if you cannot, say what you need.",
                reasons.join("; ")
            )));
        };
        match &choice {
            Choice::AllowTurn => lock(&self.in_force).turn_rules.extend(turn_rules),
            Choice::AcceptEdits => lock(&self.in_force).chosen_mode = Some(Mode::AcceptEdits),
            Choice::AllowAlways => self.remember(Rules { allow: rules, ..Rules::default() }),
            Choice::DenyAlways => self.remember(Rules { deny: rules, ..Rules::default() }),
            Choice::AllowOnce | Choice::DenyOnce | Choice::DenyWithFeedback(_) => {}
        }
        match choice {
            Choice::AllowOnce | Choice::AllowTurn | Choice::AcceptEdits | Choice::AllowAlways => {
                Ok(())
            }
            Choice::DenyWithFeedback(feedback) => {
                Err(Denial(format!("Permission denied by the user. User feedback: {feedback}")))
            }
            Choice::DenyOnce | Choice::DenyAlways => Err(Denial(
                "Permission denied by the user. Do not try the same thing another way.".to_owned(),
            )),
        }
    }

    fn remember(&self, rules: Rules) {
        for (name, list) in [("allow", &rules.allow), ("deny", &rules.deny)] {
            if list.is_empty() {
                continue;
            }
            if let Err(error) = PermissionFile::remember(&self.host, name, list) {
                self.events.warn(format!(
                    "The rule holds for this run only, because it cannot be saved: {error}"
                ));
                return lock(&self.in_force).run_rules.extend(rules.clone());
            }
            let list: Vec<_> = list.iter().map(Rule::to_string).collect();
            let file = self.host.permissions();
            self.events.notify(format!(
                "Stored in {}: always {name} {}",
                file.display(),
                list.join(", ")
            ));
        }
    }

    fn reload_if_changed(&self, in_force: &mut InForce) {
        let metadata = std::fs::metadata(self.host.permissions()).ok();
        let stamp = metadata.and_then(|metadata| Some((metadata.modified().ok()?, metadata.len())));
        if std::mem::replace(&mut in_force.file_stamp, stamp) != stamp {
            match PermissionFile::load(&self.host) {
                Ok(file) => in_force.file = file,
                Err(error) => {
                    self.events.warn(format!("{error}. The last good rules stay in force."))
                }
            }
        }
    }
}

/// The rules that together settle all doubts, or none if one of the doubts has no rule.
fn settling_rules(doubts: &[Doubt], rule_for: impl Fn(&Doubt) -> Option<Rule>) -> Vec<Rule> {
    let mut distinct = Vec::new();
    for rule in doubts.iter().map(rule_for).collect::<Option<Vec<_>>>().unwrap_or_default() {
        if !distinct.contains(&rule) {
            distinct.push(rule);
        }
    }
    distinct
}
