//! A copy is a checkout that codeauto makes: a run's worktree, a worker's, or an audit's clone.
//!
//! Git gives it the tracked files. This gives it what else the checks and the hooks need from the
//! user's checkout, in such a way that they see the copy's sources and can change nothing of the user's.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use codeauto_sys::fs::{copy_faithfully, if_exists, write_preserving};

use crate::error::{At, Error, Result};
use crate::git::{Git, TreeId};
use crate::plan::detect::{self, VIRTUAL_ENVIRONMENTS};
use crate::syntax::is_test_file;

/// Variables that hold paths, which may lead into the user's checkout.
const PATH_VARIABLES: [&str; 4] = ["PATH", "PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV"];
const PYTHON_MANIFESTS: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];
const PYTHON_SOURCE_FOLDERS: [&str; 3] = ["src/", "lib/", "python/"];
/// What an install generates among a package's sources, such as `_version.py`.
const GENERATED_ENDINGS: [&str; 3] = [".py", ".so", ".pyd"];

/// Equips the copy at `root`, which is to hold `tree`. It may have no files yet.
pub(crate) fn equip(origin: &Git, root: &Path, tree: &TreeId) -> Result<()> {
    clone_submodules(origin, root, tree)?;
    copy_hooks(origin, root)?;
    let sources = python_sources(origin, tree)?;
    if !sources.is_empty() {
        for path in origin.status()?.ignored {
            let is_in_package = Path::new(&path)
                .parent()
                .is_some_and(|folder| origin.root.join(folder).join("__init__.py").exists());
            if is_in_package && GENERATED_ENDINGS.iter().any(|ending| path.ends_with(ending)) {
                copy_faithfully(&origin.root.join(&path), &root.join(&path)).at(root)?;
            }
        }
    }
    for folder in BTreeSet::from(["", origin.prefix.as_str()]) {
        let is_managed = detect::has_managed_environment(&origin.root.join(folder));
        for name in VIRTUAL_ENVIRONMENTS.iter().filter(|_| !is_managed) {
            let (from, to) = (origin.root.join(folder).join(name), root.join(folder).join(name));
            if from.join("pyvenv.cfg").exists() && !to.exists() {
                let sources: Vec<_> = sources.iter().map(|source| root.join(source)).collect();
                layer_environment(&from, &to, &sources).at(&to)?;
            }
        }
    }
    Ok(())
}

/// The variables that make commands in the copy use its files where they would use the user's.
pub(crate) fn variables(
    origin: &Git,
    root: &Path,
    tree: &TreeId,
) -> Result<Vec<(&'static str, OsString)>> {
    let mut variables = Vec::new();
    for name in PATH_VARIABLES {
        let old: Vec<_> =
            origin.host().variable(name).into_iter().flat_map(std::env::split_paths).collect();
        let mut new = Vec::new();
        // An editable install points at the user's sources, but `PYTHONPATH` comes before it.
        if name == "PYTHONPATH" {
            new.extend(python_sources(origin, tree)?.iter().map(|source| root.join(source)));
        }
        for path in &old {
            let inside = path.strip_prefix(&origin.root).ok();
            new.extend(inside.map(|inside| root.join(inside)));
            // A program that the copy lacks is still to be found.
            if inside.is_none() || name == "PATH" {
                new.push(path.clone());
            }
        }
        if new != old {
            let joined = std::env::join_paths(new)
                .map_err(|error| Error::Failed(format!("{name}: {error}")))?;
            variables.push((name, joined));
        }
    }
    Ok(variables)
}

/// The folders from which the repository's Python packages are imported.
fn python_sources(origin: &Git, tree: &TreeId) -> Result<BTreeSet<String>> {
    let files = origin.files(tree)?;
    let mut sources = BTreeSet::new();
    for file in
        files.iter().filter(|file| !is_test_file(&file.path) && !file.path.contains("examples/"))
    {
        let Some(project) = PYTHON_MANIFESTS.iter().find_map(|name| file.path.strip_suffix(name))
        else {
            continue;
        };
        if project.is_empty() || project.ends_with('/') {
            let has_python = |folder: &String| {
                files.iter().any(|file| file.path.starts_with(folder) && file.path.ends_with(".py"))
            };
            let mut folders =
                PYTHON_SOURCE_FOLDERS.iter().map(|folder| format!("{project}{folder}"));
            // A folder with an `__init__.py` is a package itself, whatever its name.
            let is_package = |folder: &String| {
                files.iter().any(|file| file.path == format!("{folder}__init__.py"))
            };
            sources.insert(
                folders
                    .find(|folder| has_python(folder) && !is_package(folder))
                    .unwrap_or(project.to_owned()),
            );
        }
    }
    Ok(sources)
}

/// Makes `to` a virtual environment that sees `sources` first and then all that `from` has. A link
/// would not do: an install in the copy would then point the user's environment at the copy.
fn layer_environment(from: &Path, to: &Path, sources: &[PathBuf]) -> std::io::Result<()> {
    write_preserving(&to.join(".gitignore"), b"*\n")?;
    copy_faithfully(&from.join("pyvenv.cfg"), &to.join("pyvenv.cfg"))?;
    for entry in if_exists(fs::read_dir(from.join("bin")))?.into_iter().flatten() {
        let (program, copy) = (entry?.path(), to.join("bin"));
        let copy = copy.join(program.file_name().unwrap_or_default());
        if program.is_dir() {
            continue;
        }
        copy_faithfully(&program, &copy)?;
        // A script names its interpreter by the whole path.
        if !copy.is_symlink()
            && let Ok(script) = String::from_utf8(fs::read(&copy)?)
        {
            fs::write(&copy, script.replace(&*from.to_string_lossy(), &to.to_string_lossy()))?;
        }
    }
    for entry in if_exists(fs::read_dir(from.join("lib")))?.into_iter().flatten() {
        let packages = Path::new("lib").join(entry?.file_name()).join("site-packages");
        let mut lines: String =
            sources.iter().map(|source| format!("{}\n", source.display())).collect();
        let theirs = serde_json::Value::from(from.join(&packages).to_string_lossy());
        lines.push_str(&format!("import site; site.addsitedir({theirs})\n"));
        write_preserving(&to.join(packages).join("~codeauto.pth"), lines.as_bytes())?;
    }
    Ok(())
}

/// They are cloned from the user's own, so that this needs no network and changes no configuration.
fn clone_submodules(origin: &Git, root: &Path, tree: &TreeId) -> Result<()> {
    for file in origin.files(tree)?.into_iter().filter(|file| file.is_submodule()) {
        let (theirs, ours) =
            (origin.at(&origin.root.join(&file.path)), origin.at(&root.join(&file.path)));
        if theirs.root.join(".git").exists() {
            origin.run(&[
                "clone",
                "--quiet",
                "--no-checkout",
                &theirs.root.to_string_lossy(),
                &ours.root.to_string_lossy(),
            ])?;
            ours.run(&["checkout", "--quiet", "--detach", &file.object]).map_err(|error| {
                Error::Refused(format!(
                    "the submodule {} lacks its commit. Run git submodule update. {error}",
                    file.path
                ))
            })?;
            clone_submodules(&theirs, &ours.root, &TreeId::new(file.object))?;
        }
    }
    Ok(())
}

/// husky and its like generate hooks in an ignored folder of the checkout, and name it by a relative path.
fn copy_hooks(origin: &Git, root: &Path) -> Result<()> {
    let hooks = origin.path_of("hooks")?;
    if !hooks.strip_prefix(&origin.root).is_ok_and(|inside| !inside.starts_with(".git"))
        || !hooks.is_dir()
    {
        return Ok(());
    }
    let folder = hooks.to_string_lossy();
    for path in origin.run(&["ls-files", "-z", "--others", "--", &folder])?.split_terminator('\0') {
        copy_faithfully(&origin.root.join(path), &root.join(path)).at(root)?;
    }
    Ok(())
}
