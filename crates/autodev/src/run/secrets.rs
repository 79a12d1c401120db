//! Finds the secret values among the files and the variables that the user has listed.

use codeauto_core::internal::is_secret;
use codeauto_core::internal::mask::secrets_in_file;
use codeauto_core::internal::seal::secrets_in_variables;

use super::context::RunContext;
use crate::error::Result;
use crate::git::{file_name, trees};

/// A larger file is data, and no settings.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// Has the run mask them from now on. `files` are named from the repository's root.
pub(super) fn mask(cx: &RunContext, files: &[String]) -> Result<()> {
    let origin = cx.origin();
    let host = origin.git.host();
    let mut secrets = secrets_in_variables(host, &cx.builder.survey()?.0);
    for path in files {
        let file = origin.file(path);
        if file.metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_FILE_BYTES) {
            let text = String::from_utf8_lossy(&fs_err::read(&file)?).into_owned();
            secrets.extend(secrets_in_file(file_name(path), &text, is_secret(&file, host)));
        }
    }
    // What the user has committed is no secret, and the project could not be edited with it masked.
    let base = cx.repo().tree_of_commit(&cx.location.start_commit)?;
    let values = Vec::from_iter(secrets.keys().map(String::as_str));
    let committed = trees::lines_holding(&cx.repo().git, &base, &values)?;
    secrets.retain(|value, _| !committed.iter().any(|hit| hit.line.contains(value)));
    cx.mask.set(&secrets);
    Ok(())
}
