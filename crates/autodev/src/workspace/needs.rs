//! What the commands of a workspace have to read outside it, though the user has not listed it.

use std::path::{Path, PathBuf};

use codeauto_core::internal::is_secret;
use codeauto_core::internal::seal::Needs;
use codeauto_core::internal::shell::simple_commands;
use codeauto_sys::names::PYTHON_PROGRAMS;

use super::python::Environment;
use crate::git::{RunRepo, names};

/// How deep below `.git/modules` a submodule's objects are looked for.
const MAX_SUBMODULE_DEPTH: usize = 8;

/// `neighbours` are named from the folder above the user's checkout.
pub(crate) fn of_project(
    repo: &RunRepo,
    environment: Option<&Environment>,
    neighbours: &[String],
) -> Needs {
    let origin = &repo.origin;
    let mut needs = Needs {
        hidden: vec![origin.root().to_owned(), origin.common_folder.clone()],
        ..Needs::default()
    };
    needs.readable.push(crate::check::reporters_folder(&origin.git.host().home));
    for objects in repo.template.alternates() {
        add_objects(objects, &mut needs.readable);
    }
    let mut modules = walkdir::WalkDir::new(origin.common_folder.join("modules"))
        .max_depth(MAX_SUBMODULE_DEPTH)
        .into_iter();
    while let Some(Ok(entry)) = modules.next() {
        if entry.file_name() == "objects" && entry.file_type().is_dir() {
            add_objects(entry.path(), &mut needs.readable);
            modules.skip_current_dir();
        }
    }
    // One that a project has committed could have links to any file of the user's.
    let is_committed = |folder: &Path| {
        let Some(path) = names::of_path(origin.root(), folder) else { return false };
        origin.git.try_run(&["ls-files", "--", &path]).is_none_or(|files| !files.is_empty())
    };
    if let Some(Environment { users, .. }) = environment.filter(|it| !is_committed(&it.users)) {
        needs.readable.push(users.clone());
        needs.programs.push(users.join(PYTHON_PROGRAMS));
    }
    let above = origin.root().parent().unwrap_or(origin.root());
    needs
        .readable
        .extend(neighbours.iter().map(|path| names::below(above, path).join("node_modules")));
    needs
}

/// With those that it borrows in turn.
fn add_objects(objects: &Path, readable: &mut Vec<PathBuf>) {
    if readable.iter().any(|known| known == objects) {
        return;
    }
    readable.push(objects.to_owned());
    // Most repositories borrow none.
    let borrowed = fs_err::read_to_string(objects.join("info/alternates")).unwrap_or_default();
    for line in borrowed.lines().filter(|line| Path::new(line).is_absolute()) {
        add_objects(Path::new(line), readable);
    }
}

/// The files that a command of the user's own names by their whole path, such as an interpreter. The coder
/// can read them too, so one that looks secret has to be listed in the settings.
pub(crate) fn files_named_in(script: &str, repo: &RunRepo) -> Vec<PathBuf> {
    let words = simple_commands(script).into_iter().flatten();
    let named = words.filter(|word| word.starts_with('/') || word.starts_with("~/"));
    let host = repo.git.host();
    named
        .map(|word| host.absolute(word))
        .filter(|path| path.is_file() && !is_secret(path, host))
        .collect()
}
