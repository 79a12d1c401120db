//! Sets a run's mask.

use super::context::RunContext;
use crate::error::Result;
use crate::git::trees;
use crate::workspace::find_secrets;

/// Has the run mask them from now on. `files` are named from the repository's root.
pub(super) fn mask(cx: &RunContext, files: &[String]) -> Result<()> {
    let mut secrets = find_secrets(cx.origin(), &cx.builder, files)?;
    // What the user has committed is no secret, and the project could not be edited with it masked.
    let base = cx.repo().tree_of_commit(&cx.location.start_commit)?;
    let values = Vec::from_iter(secrets.keys().map(String::as_str));
    let committed = trees::lines_holding(&cx.repo().git, &base, &values)?;
    secrets.retain(|value, _| !committed.iter().any(|hit| hit.line.contains(value)));
    cx.mask.set(&secrets);
    Ok(())
}
