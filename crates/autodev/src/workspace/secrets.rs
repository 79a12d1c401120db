//! Finds the secret values among the files and the variables that the user has listed.

use std::collections::BTreeMap;

use codeauto_core::AgentBuilder;
use codeauto_core::internal::seal::{listed_secrets, secrets_in};

use crate::error::Result;
use crate::git::Origin;

/// Those that the settings list, and those in `files`, which are named from the repository's root.
pub(crate) fn find_secrets(
    origin: &Origin,
    agents: &AgentBuilder,
    files: &[String],
) -> Result<BTreeMap<String, String>> {
    let host = origin.git.host();
    let mut secrets = listed_secrets(host, &agents.survey()?.0);
    for path in files {
        secrets.extend(secrets_in(&origin.file(path), host));
    }
    Ok(secrets)
}
