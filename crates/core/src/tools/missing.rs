//! Helps a model that has named a path which is not there.

use std::path::PathBuf;

use super::walk::walk;
use super::{ToolContext, ToolError};

const MAX_ENTRIES: usize = 20_000;
const MAX_NAMES: usize = 3;
const MAX_PATH_BYTES: usize = 300;
const MIN_LIKENESS: f64 = 0.6;

/// Resolves a path that has to be there.
pub(super) fn existing(path: &str, context: &ToolContext) -> Result<PathBuf, ToolError> {
    let resolved = context.resolve(path)?;
    if !resolved.exists() {
        return Err(format!(
            "{} does not exist.{}",
            resolved.display(),
            nearest_names(path, context)
        )
        .into());
    }
    Ok(resolved)
}

/// A sentence with the paths in the workspace that are most like `path`, or nothing.
pub(super) fn nearest_names(path: &str, context: &ToolContext) -> String {
    let host = &context.env.host;
    let wanted = host.show(&host.absolute(path)).to_lowercase();
    let Some(walk) = walk(&host.workspace, None).ok().filter(|_| wanted.len() <= MAX_PATH_BYTES)
    else {
        return String::new();
    };
    let mut found = Vec::new();
    for entry in walk.build().flatten().skip(1).take(MAX_ENTRIES) {
        let name = host.show(entry.path());
        let lower = name.to_lowercase();
        // The right name in the wrong folder is the commonest slip.
        let likeness =
            strsim::normalized_damerau_levenshtein(file_name(&wanted), file_name(&lower));
        if likeness >= MIN_LIKENESS && context.policy.may_show(entry.path()) {
            found.push((2.0 * likeness + strsim::normalized_levenshtein(&wanted, &lower), name));
        }
    }
    found.sort_by(|one, other| other.0.total_cmp(&one.0).then_with(|| one.1.cmp(&other.1)));
    let names = Vec::from_iter(found.into_iter().take(MAX_NAMES).map(|(_, name)| name));
    if names.is_empty() {
        String::new()
    } else {
        format!(" The nearest names are: {}", names.join(", "))
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
