//! An item is one context and one commit. Its steps are the boxes that this commit ticks.

use std::ops::{Deref, Range};

use codeauto_core::internal::text::digest;
use serde::{Deserialize, Serialize};

use super::label::has_person_tag;
use super::terms::{Evidence, MayChange};
use crate::git::id_type;

pub(crate) const REPAIR_ID: &str = "repair-verify";
pub(crate) const DEFINITION_ID: &str = "meet-done-when";
pub(crate) const CHECKS_ID: &str = "pass-slow-checks";
/// In a [`Mark`], this stands for the time of the tick. No JSON has it.
pub(super) const NOW: &str = "\0";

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
    /// The last item before it that a run can do.
    Previous,
    /// It is a criterion of the whole plan, so it comes last.
    AllWork,
}

/// A box, or a heading or a criterion that serves as one.
#[derive(Debug, Clone)]
pub(crate) struct Step {
    pub(crate) text: String,
    pub(crate) line: usize,
    pub(crate) is_ticked: bool,
    /// Why no run ticks it.
    pub(crate) for_person: Option<String>,
    /// It is a heading with no box. It gets one only if no box under it can take the item's tick.
    pub(super) is_heading: bool,
    /// `None` if the file has no place for its tick.
    pub(super) mark: Option<Mark>,
}

/// The place of a tick in the text, and what goes there.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Mark {
    pub(super) range: Range<usize>,
    pub(super) ticked: String,
    pub(super) open: String,
}

impl Mark {
    pub(super) fn new(range: Range<usize>, ticked: &str, open: &str) -> Self {
        Self { range, ticked: ticked.to_owned(), open: open.to_owned() }
    }
}

impl ItemId {
    /// From the title alone, so that ticking, adding and moving items changes no id.
    pub(crate) fn of_title(title: &str) -> Self {
        let title = Vec::from_iter(title.split_whitespace()).join(" ");
        Self::new(&digest(title.as_bytes())[..7])
    }
}

impl Kind {
    fn is_work(&self) -> bool {
        *self == Self::Work
    }
}

impl Step {
    /// An open step with no mark.
    pub(super) fn new(text: &str, line: usize) -> Self {
        Self {
            text: text.to_owned(),
            line,
            is_ticked: false,
            for_person: has_person_tag(text).then(|| "the plan marks it as a person's".to_owned()),
            is_heading: false,
            mark: None,
        }
    }

    pub(crate) fn has_box(&self) -> bool {
        self.mark.is_some()
    }

    /// Whether it is still a run's to do.
    pub(crate) fn is_open(&self) -> bool {
        !self.is_ticked && self.for_person.is_none()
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

    /// The work that comes last if a check fails that runs only on the final commit.
    pub(crate) fn slow_checks() -> Self {
        Self::unlisted(CHECKS_ID, "Make the project's slow checks pass")
    }

    /// All the work that has no box, in the order in which it would come.
    pub(crate) fn all_unlisted() -> [Self; 3] {
        [Self::repair(), Self::definition_of_done(), Self::slow_checks()]
    }

    pub(crate) fn line(&self) -> usize {
        self.steps.first().map_or(0, |title| title.line)
    }

    /// Whether all that is open in it is a person's to do.
    pub(crate) fn is_left_to_person(&self) -> bool {
        (self.done || self.kind == Kind::Manual)
            && self.steps_for_person().any(|(step, _)| step.has_box())
    }

    /// The open steps that no run ticks, each with the reason.
    pub(crate) fn steps_for_person(&self) -> impl Iterator<Item = (&Step, &str)> {
        // A heading without a box only names the steps under it.
        let is_only_name = self.steps.len() > 1 && !self.steps[0].has_box();
        let open = self.steps.iter().skip(usize::from(is_only_name)).filter(|step| !step.is_ticked);
        open.filter_map(|step| Some((step, step.for_person.as_deref()?)))
    }

    /// The titles of the open steps that `names` mean, each of which is a title or a part of only one.
    /// The error is a name that means none.
    pub(crate) fn steps_named(&self, names: &[String]) -> Result<Vec<String>, String> {
        let plain = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let mut titles = Vec::new();
        for name in names {
            let wanted = plain(name.trim_start_matches(['-', '*', ' ', '[', ']']));
            let mut found =
                Vec::from_iter(self.steps.iter().filter(|it| plain(&it.text) == wanted));
            if found.is_empty() {
                found.extend(self.steps.iter().filter(|it| plain(&it.text).contains(&wanted)));
                if found.len() != 1 {
                    return Err(name.clone());
                }
            }
            titles.extend(found.iter().filter(|step| step.is_open()).map(|step| step.text.clone()));
        }
        Ok(titles)
    }

    /// Works out `kind` and `done`, once it is known which steps are for a person.
    pub(super) fn settle(&mut self) {
        let Some((title, steps)) = self.steps.split_first_mut() else { return };
        if let Some(reason) = &title.for_person {
            for step in steps.iter_mut() {
                step.for_person.get_or_insert(reason.clone());
            }
        }
        // A criterion without a box counts as ticked with its title, which says nothing of a person's.
        for step in steps.iter_mut().filter(|step| !step.has_box() && step.for_person.is_some()) {
            step.is_ticked = false;
        }
        let mut tickable = steps.iter().filter(|step| step.for_person.is_none()).peekable();
        let has_tickable = tickable.peek().is_some();
        if title.is_heading && !steps.is_empty() && (has_tickable || title.for_person.is_some()) {
            title.mark = None;
            title.is_ticked = tickable.any(|step| step.is_ticked);
        }
        let has_ticks = title.is_ticked || has_tickable;
        let has_open = self.steps.iter().any(Step::is_open);
        let is_done = !has_open && (has_ticks || self.steps_for_person().next().is_none());
        self.done = is_done;
        self.kind = if is_done || has_open { Kind::Work } else { Kind::Manual };
    }
}
