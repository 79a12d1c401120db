//! The files that a sandbox hides from the model's commands. Rules read only a command's words, so
//! this is what stops `git grep` or a script from printing them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{Policy, sensitive};

/// A larger project is searched only in part.
const MAX_ENTRIES_SEARCHED: usize = 50_000;
/// Each is a mount, and many of those make every command slow.
const MAX_HIDDEN_FILES: usize = 200;
/// Installs need these for private registries.
const REGISTRY_LOGINS: [&str; 3] = [".netrc", ".npmrc", ".pypirc"];

/// Which of the files that look secret are hidden, besides all that a rule denies.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Secrets {
    /// The user has approved this very command.
    None,
    /// Not those that builds and tests need: registry logins, and the fixtures that git tracks.
    Personal,
    All,
}

/// `shared` are those that the user has given to builds and tests.
pub(crate) fn hidden_paths(policy: &Policy, secrets: Secrets, shared: &[PathBuf]) -> Vec<PathBuf> {
    let host = &*policy.host;
    let is_hidden = |path: &Path, is_ignored: bool| {
        let name = path.file_name().unwrap_or_default();
        let is_wanted = match secrets {
            Secrets::None => false,
            Secrets::Personal => {
                is_ignored
                    && !REGISTRY_LOGINS.iter().any(|login| name == *login)
                    && !shared.iter().any(|file| file == path)
            }
            Secrets::All => true,
        };
        // A folder named `.env` is a Python environment.
        let is_secret = || sensitive::is_secret(path, host) && !path.join("pyvenv.cfg").exists();
        (is_wanted && is_secret()) || policy.denies_reading(path)
    };
    let mut hidden: Vec<_> =
        policy.rules.deny.iter().filter_map(|rule| rule.fixed_path(host)).collect();
    hidden.extend(host.user_home.iter().flat_map(|home| entries_of(home)));
    hidden.retain(|path| {
        !path.starts_with(&host.workspace)
            && !host.workspace.starts_with(path)
            && is_hidden(path, true)
    });

    // A sealed workspace has no ignored file of the user's but those that they have shared.
    if policy.bounds.is_some() && secrets != Secrets::All && policy.rules.deny.is_empty() {
        return hidden;
    }

    let walk = ignore::WalkBuilder::new(&host.workspace)
        .hidden(false)
        .ignore(false)
        .filter_entry(|entry| entry.file_name() != ".git" && entry.file_name() != "node_modules")
        .build();
    let visible: Vec<_> = walk.flatten().take(MAX_ENTRIES_SEARCHED).collect();
    let paths: HashSet<_> = visible.iter().map(ignore::DirEntry::path).collect();
    let (mut files, mut folders) = (Vec::new(), Vec::<PathBuf>::new());
    for entry in &visible {
        let path = entry.path();
        if !entry.file_type().is_some_and(|kind| kind.is_dir()) {
            if !entry.path_is_symlink() && is_hidden(path, false) {
                files.push(path.to_owned());
            }
            continue;
        }
        if entry.depth() > 0 && policy.denies_reading(path) {
            folders.push(path.to_owned());
        }
        // The walk passes over what git ignores, which is where real secrets are.
        let ignored = entries_of(path).filter(|other| !paths.contains(other.as_path()));
        hidden.extend(ignored.filter(|other| is_hidden(other, true)));
    }
    // To git, the files of a hidden folder look deleted. So that is only the last resort.
    if files.len() > MAX_HIDDEN_FILES {
        files.retain(|file| !folders.iter().any(|folder| file.starts_with(folder)));
        hidden.extend(folders);
    }
    hidden.extend(files.into_iter().take(MAX_HIDDEN_FILES));
    hidden
}

fn entries_of(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}
