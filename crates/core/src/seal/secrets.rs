//! The secret values among the files and variables that the user's settings give to a run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use codeauto_sys::fs::resolve;

use super::variables::is_among;
use crate::base::Host;
use crate::base::mask::{secrets_in_file, secrets_in_value, text_of};
use crate::permissions::is_secret;
use crate::settings::Settings;

/// A listed folder may hold a whole data set, so it is searched only this far.
const MAX_DEPTH: usize = 3;
const MAX_ENTRIES: usize = 20_000;

/// Those of `sandboxVariables` and `sandboxReadable`, each with its name.
pub fn listed_secrets(host: &Host, settings: &Settings) -> BTreeMap<String, String> {
    let mut secrets = BTreeMap::new();
    for (name, value) in &host.variables {
        let name = name.to_string_lossy();
        if is_among(&name, settings.sandbox_variables.iter().map(String::as_str)) {
            secrets.extend(secrets_in_value(&name, &value.to_string_lossy()));
        }
    }
    for file in listed_files(host, settings) {
        secrets.extend(secrets_in(&file, host));
    }
    secrets
}

/// The secret values of one file, each with its name.
pub fn secrets_in(file: &Path, host: &Host) -> BTreeMap<String, String> {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    secrets_in_file(&name, &text_of(file).unwrap_or_default(), is_secret(file, host))
}

/// Those that are listed by name, and those in a listed folder that look secret.
pub(super) fn listed_files(host: &Host, settings: &Settings) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for path in settings.rules.readable.iter().filter_map(|path| resolve(path).ok()) {
        let mut walk = ignore::WalkBuilder::new(path);
        let walk = walk.standard_filters(false).max_depth(Some(MAX_DEPTH)).build();
        for entry in walk.flatten().take(MAX_ENTRIES) {
            let is_file = entry.file_type().is_some_and(|kind| kind.is_file());
            if is_file && (entry.depth() == 0 || is_secret(entry.path(), host)) {
                files.push(entry.into_path());
            }
        }
    }
    files
}
