//! What, besides its text, decides how a plan is read. A run stores this, so that its items stay the
//! same from the first to the last.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::path::Path;

use codeauto_core::internal::host::Host;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use super::item::ItemId;

/// What counts as an item.
#[derive(Debug, Clone, Copy, Default, PartialEq, Display, EnumString, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Grouping {
    /// A heading that names a task or a story, and elsewhere a box.
    Auto,
    /// Every heading that has boxes.
    Headings,
    /// Every box, whatever its heading.
    Boxes,
    /// Every outermost box is work, and no other is ticked. Runs and commits that name no grouping
    /// were made this way.
    #[default]
    Flat,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Reading {
    pub(crate) grouping: Grouping,
    /// The words of the plan that are installed programs.
    pub(super) programs: BTreeSet<String>,
    /// The words of the plan that are files or folders of the workspace.
    pub(super) paths: BTreeSet<String>,
    /// The titles of ticked boxes that were found with open subtasks. Those subtasks are items, and
    /// stay so once they are ticked.
    pub(super) split: BTreeSet<String>,
    /// Which of the lists in a Taskmaster file is meant.
    pub(crate) tag: Option<String>,
    /// The steps that a coder or a reviewer has found to need a person, by their titles, with the reasons.
    pub(crate) for_person: BTreeMap<ItemId, BTreeMap<String, String>>,
    /// The items that a coder has found to only check. They wait for the work before them.
    pub(crate) checks: BTreeSet<ItemId>,
}

impl Reading {
    /// Looks the words of `text` up on this machine. Nothing else tells `verify: mytool check` from
    /// `verify: banner shown`.
    pub(crate) fn look_up(&mut self, text: &str, workspace: &Path, host: &Host) {
        let is_in_word = |c: char| c.is_ascii_alphanumeric() || "_.+-".contains(c);
        let words: HashSet<_> = text.split(|c| !is_in_word(c)).collect();
        let search_path = std::env::split_paths(host.variable("PATH").unwrap_or_default());
        self.programs = search_path.flat_map(|folder| names_in(&folder)).collect();
        self.programs.retain(|name| words.contains(name.as_str()));
        self.paths = names_in(workspace).filter(|name| text.contains(name)).collect();
    }

    /// Adds what an `earlier` reading had found, and this one has not.
    pub(crate) fn remember(&mut self, earlier: &Self) {
        self.paths.extend(earlier.paths.iter().cloned());
        // Boxes that are left for a person are no open subtasks, which the next reading finds anew.
        if !earlier.for_person.is_empty() && self.for_person.is_empty() {
            self.split.clone_from(&earlier.split);
        }
        self.checks.extend(earlier.checks.iter().cloned());
        for (id, steps) in &earlier.for_person {
            self.for_person.entry(id.clone()).or_default().extend(steps.clone());
        }
    }
}

/// A folder that cannot be read holds nothing that a command could use.
fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        name.trim_end_matches(".exe").trim_end_matches(".cmd").to_owned()
    })
}
