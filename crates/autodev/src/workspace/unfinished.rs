//! Keeps what a coder had done when its run was paused or died.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::files::{Files, root_in};
use super::slot::Slot;
use super::snapshot;
use super::supplies::Supplies;
use crate::disk;
use crate::error::Result;
use crate::git::{CommitId, Revision, RunRepo, TreeId};
use crate::plan::ItemId;

const FILE: &str = "attempt.json";

/// It lies beside a workspace for as long as that holds work which is nowhere else.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Unfinished {
    pub(crate) branch: String,
    /// `None` if the workspace was left for the user to look at.
    pub(crate) item: Option<ItemId>,
    pub(crate) head: CommitId,
    /// What the coder started from.
    pub(crate) start: TreeId,
}

pub(crate) struct Rescued {
    pub(crate) attempt: Unfinished,
    pub(crate) kept_at: Revision,
    pub(crate) changed: Vec<String>,
}

impl Unfinished {
    /// `folder` is the workspace's own.
    pub(super) fn note(&self, folder: &Path) -> Result<()> {
        disk::write(&folder.join(FILE), &disk::to_json(self)?)
    }

    pub(super) fn clear(folder: &Path) -> Result<()> {
        disk::remove(&folder.join(FILE))
    }
}

/// Puts the unfinished attempt in each of the slot's workspaces on a ref, whichever run it was for.
pub(crate) fn rescue(slot: &Slot) -> Result<Vec<Rescued>> {
    let mut rescued = Vec::new();
    for folder in disk::entries(&slot.folder)?.into_iter().filter(|it| it.join(FILE).exists()) {
        rescued.extend(rescue_one(&slot.repo, &folder)?);
    }
    Ok(rescued)
}

fn rescue_one(repo: &RunRepo, folder: &Path) -> Result<Option<Rescued>> {
    // A note that is torn was being written, so no coder had begun. Nor is anything left of an attempt
    // whose files or objects have been deleted.
    let is_whole = |attempt: &Unfinished| {
        root_in(folder, &repo.origin).exists()
            && repo.git.tree_of(&attempt.start).is_ok()
            && repo.git.tree_of(&attempt.head).is_ok()
    };
    let note = disk::read_json(&folder.join(FILE)).unwrap_or_default();
    let Some(attempt) = note.filter(is_whole) else {
        Unfinished::clear(folder)?;
        return Ok(None);
    };
    let mut files = Files::open(repo, folder)?;
    let tree = snapshot::take(&mut files, &Supplies::of(folder))?.tree;
    let mut rescued = None;
    if tree != attempt.start {
        let message = match attempt.item {
            Some(_) => "An attempt that was cut short",
            None => "Changes in the checkout of a run that had ended",
        };
        let kept_at =
            repo.keep(&attempt.branch, &attempt.head, [&attempt.start, &tree], message)?;
        let changed = repo.git.changed_paths(&attempt.start, &tree)?;
        rescued = Some(Rescued { attempt: attempt.clone(), kept_at, changed });
    }
    match attempt.item {
        Some(_) => Unfinished::clear(folder)?,
        // The user may go on working there until a run opens the workspace.
        None => Unfinished { start: tree, ..attempt }.note(folder)?,
    }
    Ok(rescued)
}
