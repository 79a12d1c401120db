//! Writes the plan into trees, with the BOM and the line ends that the user's file has.

use std::sync::{Mutex, OnceLock};

use codeauto_core::internal::TextFile;
use codeauto_sys::lock;

use crate::error::Result;
use crate::git::{Origin, TreeId, trees};
use crate::plan::Checklist;
use crate::state::State;
use crate::workspace::Workspace;

pub(super) struct PlanFile {
    /// From the repository's root.
    pub(super) path: String,
    /// Then it is in no tree.
    pub(super) is_ignored: bool,
    /// A version of the file, from which its form is taken.
    sample: OnceLock<Vec<u8>>,
    /// The last tree that was made, with the text that it has.
    last: Mutex<Option<(TreeId, String)>>,
    /// The last text of the user's file that has been looked into.
    last_seen: Mutex<String>,
}

impl PlanFile {
    pub(super) fn new(state: &State, origin: &Origin) -> Self {
        let path = state.plan_path();
        let sample = OnceLock::new();
        // The user may be on a branch that has another plan there.
        if let Ok(bytes) = fs_err::read(origin.file(&path))
            && Checklist::decode(&bytes).is_ok_and(|text| text == state.progress.users_plan)
        {
            sample.get_or_init(|| bytes);
        }
        let is_ignored = state.config.is_checklist_ignored;
        Self { path, is_ignored, sample, last: Mutex::default(), last_seen: Mutex::default() }
    }

    /// Whether the user's file had another text the last time that this was asked.
    pub(super) fn is_new_to_us(&self, text: &str) -> bool {
        std::mem::replace(&mut *lock(&self.last_seen), text.to_owned()) != text
    }

    /// `tree`, with `plan`. The attributes that say how it is stored are those in `workspace`.
    pub(super) fn put_in(
        &self,
        workspace: &Workspace,
        tree: &TreeId,
        plan: &Checklist,
    ) -> Result<TreeId> {
        let is_there = |(last, text): &(TreeId, String)| last == tree && *text == plan.text;
        // Until it is drafted, there is no plan.
        if self.is_ignored
            || plan.text.is_empty()
            || lock(&self.last).as_ref().is_some_and(is_there)
        {
            return Ok(tree.clone());
        }
        let git = workspace.git();
        let sample = match self.sample.get() {
            Some(sample) => sample,
            None => {
                let committed = git.read_filtered(tree, &self.path)?.unwrap_or_default();
                self.sample.get_or_init(|| committed)
            }
        };
        let encoded = TextFile::decode(sample).and_then(|file| file.encode(plan.text.as_bytes()));
        let bytes = encoded.unwrap_or_else(|_| plan.text.clone().into_bytes());
        let new = trees::with_file(git, tree, &self.path, &bytes)?;
        *lock(&self.last) = Some((new.clone(), plan.text.clone()));
        Ok(new)
    }
}
