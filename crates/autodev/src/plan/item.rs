//! An item is one context and one commit. Its steps are the boxes that this commit ticks.

use std::ops::{Deref, Range};

use serde::{Deserialize, Serialize};

use super::reading::{Grouping, Reading};
use super::role::{Role, Title};
use super::terms::{Evidence, MayChange};
use crate::git::id_type;

pub(crate) const REPAIR_ID: &str = "repair-verify";
pub(crate) const DEFINITION_ID: &str = "meet-done-when";

id_type! {
    /// From an `id:` line or a JSON entry, or else made from the title.
    ItemId
}

#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct Item {
    pub(crate) id: ItemId,
    pub(crate) text: String,
    /// Nothing is open in it but what is for a person.
    pub(crate) done: bool,
    /// The ids of all that it waits for.
    pub(crate) after: Vec<ItemId>,
    /// Its own check, from a `verify:` line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) verify: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) scope: Vec<String>,
    #[serde(skip_serializing_if = "Kind::is_work")]
    pub(crate) kind: Kind,
    /// The commands of its open steps. Unlike `verify`, they do not show that its work is done.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) checks: Vec<String>,
    #[serde(skip)]
    pub(crate) may_change: MayChange,
    /// From a `require:` line. It stands in place of the run's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) require: Option<Evidence>,
    /// All that stands under its title.
    #[serde(skip)]
    pub(crate) details: String,
    /// The first is its title.
    #[serde(skip)]
    pub(crate) steps: Vec<Step>,
    /// For tests: the id of the item that has to turn them green, if the plan makes that clear.
    #[serde(skip)]
    pub(crate) due_at: Option<ItemId>,
    /// An index into the checklist's sections.
    #[serde(skip)]
    pub(crate) section: usize,
    /// What the plan says that it depends on, in the plan's words.
    #[serde(skip)]
    pub(crate) references: Vec<Reference>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Kind {
    #[default]
    Work,
    /// Work whose tests may come before their code.
    Tests,
    /// Work that may turn out to need no change.
    Review,
    /// It needs no model while its commands pass.
    Check,
    /// Only a person can tick it.
    Manual,
}

/// What the plan says that an item depends on.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Reference {
    /// An `after:` line. With a capital letter it may be the other half of "Before:".
    After { value: String, is_meant_as_order: bool },
    /// Text that may name items as `T001` or "Task 2".
    Labels(String),
    /// An id in a JSON plan, which may be that of a task with subtasks.
    Id(String),
    /// A check in the definition of done comes last.
    AllWork,
}

/// A box, or a heading or a criterion that serves as one.
#[derive(Debug, Clone)]
pub(crate) struct Step {
    pub(crate) text: String,
    pub(crate) line: usize,
    pub(crate) is_ticked: bool,
    pub(crate) role: Role,
    pub(crate) commands: Vec<String>,
    /// `None` if the file has no place for its tick.
    pub(super) mark: Option<Mark>,
}

/// The place of a tick in the text, and what goes there.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Mark {
    pub(super) range: Range<usize>,
    pub(super) ticked: &'static str,
    pub(super) open: &'static str,
}

impl Kind {
    fn is_work(&self) -> bool {
        *self == Self::Work
    }

    pub(crate) fn needs_model(self) -> bool {
        matches!(self, Self::Work | Self::Tests | Self::Review)
    }
}

impl Step {
    /// An open step with no mark. `body` is the text under it.
    pub(super) fn new(text: &str, body: &str, line: usize, reading: &Reading) -> Self {
        let (role, commands) = match reading.grouping {
            Grouping::Flat => (Role::Work, Vec::new()),
            _ => Title::new(text, reading).role(body, reading),
        };
        Self { text: text.to_owned(), line, is_ticked: false, role, commands, mark: None }
    }

    pub(crate) fn has_box(&self) -> bool {
        self.mark.is_some()
    }

    /// Why no run ticks it.
    pub(crate) fn reason_for_person(&self) -> Option<&str> {
        if let Role::Person(reason) = &self.role { Some(reason) } else { None }
    }
}

impl Item {
    /// Work that has no box.
    pub(crate) fn unlisted(id: &str, text: &str) -> Self {
        Self { id: ItemId::new(id), text: text.to_owned(), ..Self::default() }
    }

    /// The work that comes first if verify is red.
    pub(crate) fn repair() -> Self {
        Self::unlisted(REPAIR_ID, "Make verify pass")
    }

    /// The work that comes last if the definition of done is not met.
    pub(crate) fn definition_of_done() -> Self {
        Self::unlisted(DEFINITION_ID, "Meet the definition of done")
    }

    pub(crate) fn line(&self) -> usize {
        self.steps.first().map_or(0, |title| title.line)
    }

    /// Its own check and those of its steps, each once.
    pub(crate) fn commands(&self) -> Vec<&str> {
        let others = self.checks.iter().filter(|check| self.verify.as_ref() != Some(check));
        self.verify.iter().chain(others).map(String::as_str).collect()
    }

    /// Whether it is a box such as "See the tests fail", which is true once they have been kept back.
    pub(crate) fn expects_failure(&self) -> bool {
        self.kind == Kind::Manual
            && self.steps.iter().all(|step| step.role == Role::ExpectedFailure)
    }

    /// Whether all that is open in it is a person's to do.
    pub(crate) fn is_left_to_person(&self) -> bool {
        (self.done || self.kind == Kind::Manual)
            && self.steps_for_person().any(|(step, _)| step.has_box())
    }

    /// The open steps that no run ticks, each with the reason.
    pub(crate) fn steps_for_person(&self) -> impl Iterator<Item = (&Step, &str)> {
        let unseen =
            self.expects_failure().then_some("no tests were seen to fail before their code came");
        // A heading without a box only names the steps under it.
        let is_only_name = self.steps.len() > 1 && !self.steps[0].has_box();
        let open = self.steps.iter().skip(usize::from(is_only_name)).filter(|step| !step.is_ticked);
        open.filter_map(move |step| Some((step, step.reason_for_person().or(unseen)?)))
    }

    /// Works out `kind`, `done` and `checks`, once the steps and the attributes are there.
    pub(super) fn classify(&mut self, reading: &Reading) {
        self.adapt_roles(reading);
        let tickable = || self.steps.iter().filter(|step| step.reason_for_person().is_none());
        let open: Vec<_> = tickable().filter(|step| !step.is_ticked).collect();
        let has_open = |role: Role| open.iter().any(|step| step.role == role);
        let title = &self.steps[0];

        let is_done = open.is_empty()
            && (title.is_ticked
                || tickable().next().is_some()
                || self.steps_for_person().next().is_none());
        self.done = is_done;
        self.kind = if self.done {
            Kind::Work
        } else if open.iter().all(|step| step.role == Role::ExpectedFailure) {
            Kind::Manual
        } else if open.iter().all(|step| step.role == Role::Check) {
            Kind::Check
        } else if reading.grouping != Grouping::Flat
            && Title::new(&title.text, reading).is_about_tests()
        {
            Kind::Tests
        } else if has_open(Role::Work) && title.role == Role::Work {
            Kind::Work
        } else {
            Kind::Review
        };
        for command in open.iter().flat_map(|step| &step.commands) {
            if !self.checks.contains(command) {
                self.checks.push(command.clone());
            }
        }
    }

    /// What a step asks for also depends on the title above it.
    fn adapt_roles(&mut self, reading: &Reading) {
        let has_steps = self.steps.len() > 1;
        let Some((title, steps)) = self.steps.split_first_mut() else { return };
        match &title.role {
            // The user has given a command that settles it.
            Role::Statement if self.verify.is_some() => title.role = Role::Check,
            Role::Person(_) if self.verify.is_some() => title.role = Role::Review,
            Role::Person(_) => {
                for step in steps.iter_mut().filter(|step| step.role != Role::Check) {
                    step.role = title.role.clone();
                }
            }
            _ => {}
        }
        // A title such as "Final verification" only names its steps.
        let only_names_steps = has_steps && Title::new(&title.text, reading).is_only_verification();
        let has_work = steps.iter().any(|step| step.role == Role::Work)
            || (matches!(title.role, Role::Work | Role::Review) && !only_names_steps);
        if has_work {
            return;
        }
        for step in steps.iter_mut() {
            if matches!(step.role, Role::Statement | Role::Review | Role::ExpectedFailure) {
                step.role = Role::Person("no command settles it".to_owned());
            }
        }
        let are_all_checks = has_steps && steps.iter().all(|step| step.role == Role::Check);
        let has_box_to_tick =
            title.has_box() || steps.iter().any(|step| step.reason_for_person().is_none());
        if only_names_steps && are_all_checks {
            title.role = Role::Check;
            title.commands = Vec::new();
        } else if title.role == Role::Statement
            || only_names_steps
            || (has_steps && !has_box_to_tick)
        {
            title.role = Role::Person("no command settles it".to_owned());
        }
    }
}
