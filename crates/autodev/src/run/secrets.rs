//! Finds the secret values among the files and the variables that the user has listed.

use codeauto_core::internal::seal::{listed_secrets, secrets_in};

use super::context::RunContext;
use crate::error::Result;
use crate::git::trees;

/// Has the run mask them from now on. `files` are named from the repository's root.
pub(super) fn mask(cx: &RunContext, files: &[String]) -> Result<()> {
    let origin = cx.origin();
    let host = origin.git.host();
    let mut secrets = listed_secrets(host, &cx.builder.survey()?.0);
    for path in files {
        secrets.extend(secrets_in(&origin.file(path), host));
    }
    // What the user has committed is no secret, and the project could not be edited with it masked.
    let base = cx.repo().tree_of_commit(&cx.location.start_commit)?;
    let values = Vec::from_iter(secrets.keys().map(String::as_str));
    let committed = trees::lines_holding(&cx.repo().git, &base, &values)?;
    secrets.retain(|value, _| !committed.iter().any(|hit| hit.line.contains(value)));
    cx.mask.set(&secrets);
    Ok(())
}
