//! What another coding agent needs in the sandbox, beside what any command gets.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use codeauto_sys::sandbox::Limits;

use super::limits::resolved;
use crate::base::HostRule;
use crate::base::mask::{Mask, text_of};
use crate::seal::{Seal, urls_in};

/// What another coding agent needs beyond the workspace.
#[derive(Default)]
pub struct AgentNeeds {
    /// The folders of its conversations and its login.
    pub state: Vec<PathBuf>,
    /// What decides how it behaves later. It may read these, but not write them.
    pub settings: Vec<PathBuf>,
    /// The names of its variables. One may end in `*`.
    pub variables: Vec<String>,
    /// Its provider's, unless its variables or settings name another.
    pub hosts: Vec<&'static str>,
}

pub(super) fn admit(
    limits: &mut Limits,
    needs: &AgentNeeds,
    seal: Option<&Seal>,
    mask: &Mask,
) -> io::Result<()> {
    for folder in &needs.state {
        // Inside, nothing could make it.
        std::fs::create_dir_all(folder)?;
    }
    if let Some(seal) = seal {
        let is_writable =
            |path: &&PathBuf| needs.state.iter().any(|folder| path.starts_with(folder));
        needs.settings.iter().filter(is_writable).try_for_each(|path| make_blank(path))?;
        let paths = needs.state.iter().chain(&needs.settings).filter(|path| path.exists());
        paths.into_iter().try_for_each(|path| seal.link_from_home(path))?;
        // We cannot mask what its own tools send to its model.
        for file in &seal.listed_files {
            let is_its_own = needs.state.iter().any(|folder| file.starts_with(folder));
            if !is_its_own && text_of(file).and_then(|text| mask.withhold(&text)).is_some() {
                limits.unreadable.push(file.clone());
            }
        }
    }
    let settings = resolved(needs.settings.iter().cloned());
    limits.writable.extend(resolved(needs.state.iter().cloned()));
    limits.unreadable.retain(|path| !settings.contains(path));
    limits.read_only.extend(settings);
    Ok(())
}

/// Only what exists can be made read-only. Otherwise the agent could write settings that allow it more, or
/// a hook that runs when the user next starts it.
fn make_blank(path: &Path) -> io::Result<()> {
    match path.extension().and_then(|extension| extension.to_str()) {
        _ if path.symlink_metadata().is_ok() => Ok(()),
        None => std::fs::create_dir(path),
        Some("json" | "jsonc") => std::fs::write(path, "{}\n"),
        Some(_) => std::fs::write(path, ""),
    }
}

/// `variables` are the agent's own.
pub(super) fn hosts(needs: &AgentNeeds, variables: &BTreeMap<OsString, OsString>) -> Vec<HostRule> {
    let mut texts =
        Vec::from_iter(variables.values().map(|value| value.to_string_lossy().into_owned()));
    // Some of the settings are folders, and most do not exist.
    for text in needs.settings.iter().filter_map(|file| std::fs::read_to_string(file).ok()) {
        let lower = text.to_ascii_lowercase();
        for key in ["base_url", "baseurl"] {
            let rests = lower.match_indices(key).map(|(start, _)| &text[start..]);
            texts.extend(
                rests.filter_map(|rest| urls_in(rest.lines().next()?).next()).map(String::from),
            );
        }
    }
    let named = texts.iter().flat_map(|text| urls_in(text)).map(|url| HostRule::of_url(&url));
    needs.hosts.iter().filter_map(|name| name.parse().ok()).chain(named).collect()
}
