//! Makes Python in a workspace import the workspace's sources, and never the user's.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use codeauto_sys::names::PYTHON_PROGRAMS;

use super::kinds::is_environment;
use crate::disk;
use crate::error::Result;
use crate::git::{Git, Origin, Status, TreeId, file_name, trees};
use crate::plan::detect::VIRTUAL_ENVIRONMENTS;
use crate::syntax::is_test_file;

const MANIFESTS: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];
const SOURCE_FOLDERS: [&str; 3] = ["src/", "lib/", "python/"];
/// What an editable install builds among a package's sources.
const BUILT_ENDINGS: [&str; 3] = ["/_version.py", ".so", ".pyd"];

/// A virtual environment of the user's. It holds whole paths, so it cannot be copied.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Environment {
    pub(crate) users: PathBuf,
    /// Where a workspace has its own.
    place: String,
    /// What the install has built in the user's packages, from the repository's root.
    built: Vec<String>,
}

impl Environment {
    /// The one in the user's checkout, or else the one that is activated.
    pub(crate) fn find(origin: &Origin, status: &Status) -> Option<Self> {
        let is_built = |path: &&String| {
            let is_in_package = origin.file(path).with_file_name("__init__.py").exists();
            is_in_package && BUILT_ENDINGS.iter().any(|ending| path.ends_with(ending))
        };
        let built = status.ignored.iter().filter(is_built).cloned().collect();
        if let Some(place) = find_in(origin.root(), &origin.git.prefix) {
            return Some(Self { users: origin.file(&place), place, built });
        }
        let users = PathBuf::from(origin.git.host().variable("VIRTUAL_ENV")?);
        let place = format!("{}{}", origin.git.prefix, VIRTUAL_ENVIRONMENTS[0]);
        is_environment(&users, "").then_some(Self { users, place, built })
    }

    /// Gives the workspace at `root` an environment that sees `sources` first and then the user's
    /// packages. A link would not do: an install would then change the user's environment.
    pub(super) fn lend(&self, users_root: &Path, root: &Path, sources: &[PathBuf]) -> Result<()> {
        let own = root.join(&self.place);
        if disk::is_blocked(root, &own.join(PYTHON_PROGRAMS)) {
            return Ok(());
        }
        disk::write(&own.join(".gitignore"), b"*\n")?;
        disk::copy(&self.users.join("pyvenv.cfg"), &own.join("pyvenv.cfg"))?;
        for program in
            disk::entries(&self.users.join(PYTHON_PROGRAMS))?.iter().filter(|it| !it.is_dir())
        {
            let copy = own.join(PYTHON_PROGRAMS).join(program.file_name().unwrap_or_default());
            disk::copy(program, &copy)?;
            // A script names its interpreter by the whole path.
            if !copy.is_symlink()
                && let Ok(script) = String::from_utf8(fs_err::read(&copy)?)
            {
                let users = self.users.to_string_lossy();
                fs_err::write(&copy, script.replace(&*users, &own.to_string_lossy()))?;
            }
        }
        for packages in site_packages(&self.users)? {
            let mut lines = String::new();
            for folder in sources.iter().chain([&packages]) {
                lines.push_str(&format!("{}\n", folder.display()));
            }
            lines.push_str(&foreign_path_lines(&packages, users_root)?);
            let inside = packages.strip_prefix(&self.users).unwrap_or(&packages);
            disk::write(&own.join(inside).join("~codeauto.pth"), lines.as_bytes())?;
        }
        for path in &self.built {
            let from = users_root.join(path);
            let to = root.join(path);
            if from.exists() && !disk::is_taken(&to) && !disk::is_blocked(root, &to) {
                disk::copy(&from, &to)?;
            }
        }
        Ok(())
    }
}

/// The lines of an environment's `.pth` files, but for those of an editable install of the user's
/// checkout. With that, a check could import a module that is in no commit.
fn foreign_path_lines(packages: &Path, users_root: &Path) -> Result<String> {
    let read = |file: &Path| fs_err::read_to_string(file).unwrap_or_default();
    let users_root = users_root.to_string_lossy();
    let mut lines = String::new();
    for file in disk::entries(packages)?.iter().filter(|it| it.extension() == Some("pth".as_ref()))
    {
        for line in read(file).lines().filter(|line| !line.starts_with('#')) {
            let (kept, target) = match line.strip_prefix("import ") {
                // The module may be a finder, which has the paths.
                Some(rest) => {
                    let module = rest.split([';', ',', ' ']).next().unwrap_or_default();
                    (
                        line.to_owned(),
                        format!("{line}{}", read(&packages.join(format!("{module}.py")))),
                    )
                }
                None => (packages.join(line).display().to_string(), line.to_owned()),
            };
            if !target.contains(&*users_root) {
                lines.push_str(&format!("{kept}\n"));
            }
        }
    }
    Ok(lines)
}

/// The virtual environment that commands in `folder` use, from `root`.
pub(super) fn find_in(root: &Path, folder: &str) -> Option<String> {
    let mut places = [folder, ""]
        .into_iter()
        .flat_map(|folder| VIRTUAL_ENVIRONMENTS.map(|name| format!("{folder}{name}")));
    places.find(|place| is_environment(root, place))
}

pub(super) fn site_packages(environment: &Path) -> Result<Vec<PathBuf>> {
    let mut versions = disk::entries(&environment.join("lib"))?;
    // Windows has no folder for the version.
    versions.push(environment.join("Lib"));
    Ok(versions.iter().map(|it| it.join("site-packages")).filter(|it| it.is_dir()).collect())
}

/// The folders from which the repository's packages are imported.
pub(super) fn sources(git: &Git, tree: &TreeId) -> Result<BTreeSet<String>> {
    let files = Vec::from_iter(trees::files(git, tree)?.into_iter().map(|file| file.path));
    let mut sources = BTreeSet::new();
    for manifest in &files {
        let name = file_name(manifest);
        if !MANIFESTS.contains(&name) || is_test_file(manifest) || manifest.contains("examples/") {
            continue;
        }
        let project = &manifest[..manifest.len() - name.len()];
        let holds_packages = |folder: &String| {
            // A folder with an `__init__.py` is a package itself, whatever its name.
            !files.contains(&format!("{folder}__init__.py"))
                && files.iter().any(|file| file.starts_with(folder) && file.ends_with(".py"))
        };
        let mut folders = SOURCE_FOLDERS.iter().map(|folder| format!("{project}{folder}"));
        sources.insert(folders.find(holds_packages).unwrap_or(project.to_owned()));
    }
    Ok(sources)
}
