//! The agent's surroundings: its workspace, its home and its environment, all passed in.

mod checkout;
mod unlisted;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use codeauto_sys::fs::resolve;
use codeauto_sys::names;

pub(crate) use self::checkout::{checkout_of, git_folders, main_checkout};
pub(crate) use self::unlisted::refuse_links;
pub use self::unlisted::{hide_from_git, write_unlisted};
use crate::base::Error;
use crate::base::text::digest;

/// The variables that tell git where a repository is, whatever the current folder.
pub const GIT_PLACES: [&str; 5] =
    ["GIT_COMMON_DIR", "GIT_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_WORK_TREE"];

/// All paths are absolute, with links resolved unless it says otherwise.
#[derive(Debug, Clone)]
pub struct Host {
    pub workspace: PathBuf,
    /// The workspace as the user named it. The Java CodeAuto filed sessions under that name.
    pub(crate) workspace_as_given: PathBuf,
    /// Where the project's settings are: the workspace, or the one that it is a temporary copy of.
    pub(crate) project: PathBuf,
    /// What trust and grants belong to: the main checkout of the git repository, or else the
    /// workspace.
    pub repository: PathBuf,
    /// `~/.codeauto`, or `CODEAUTO_HOME`.
    pub home: PathBuf,
    pub user_home: Option<PathBuf>,
    pub variables: BTreeMap<OsString, OsString>,
    /// It is false on Windows without Git Bash.
    pub(crate) has_posix_shell: bool,
}

impl Host {
    pub fn new(
        workspace: &Path,
        variables: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Result<Self, Error> {
        let variables = BTreeMap::from_iter(
            variables.into_iter().map(|(name, value)| (names::variable(&name), value)),
        );
        let real = |path: &Path| {
            std::path::absolute(path)
                .and_then(|path| resolve(&path))
                .map_err(|error| Error::in_file(path, error))
        };
        let folder = |name: &str| {
            let value = variables.get(&OsString::from(name)).filter(|value| !value.is_empty());
            value.map(|value| real(Path::new(value))).transpose()
        };
        let user_home = folder("HOME")?.or(folder("USERPROFILE")?);
        let home = match (folder("CODEAUTO_HOME")?, &user_home) {
            (Some(home), _) => home,
            (None, Some(user_home)) => real(&user_home.join(".codeauto"))?,
            (None, None) => {
                return Err(Error::Settings(
                    "there is no home folder: set HOME or CODEAUTO_HOME".into(),
                ));
            }
        };
        let workspace_as_given =
            std::path::absolute(workspace).map_err(|error| Error::in_file(workspace, error))?;
        let workspace = real(workspace)?;
        if !workspace.is_dir() {
            return Err(Error::in_file(&workspace, "the workspace is not a folder"));
        }
        let repository = main_checkout(&workspace).unwrap_or_else(|| workspace.clone());
        let project = workspace.clone();
        Ok(Self {
            workspace,
            workspace_as_given,
            project,
            repository,
            home,
            user_home,
            variables,
            has_posix_shell: codeauto_sys::process::is_posix_shell(),
        })
    }

    pub(crate) fn temporary_folders(&self) -> Vec<PathBuf> {
        let folders = ["/tmp", "/var/tmp"].into_iter().chain(self.variable("TMPDIR"));
        folders.filter_map(|folder| resolve(Path::new(folder)).ok()).collect()
    }

    /// A variable's value. A blank one counts as unset.
    pub fn variable(&self, name: &str) -> Option<&str> {
        let value = self.variables.get(&names::variable(name.as_ref()))?.to_str()?.trim();
        (!value.is_empty()).then_some(value)
    }

    /// Makes a path that a user or a model wrote absolute. Links are left alone.
    pub fn absolute(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        match (path.strip_prefix("~"), &self.user_home) {
            (Ok(rest), Some(user_home)) => user_home.join(rest),
            _ => self.workspace.join(path),
        }
    }

    /// A path as it is shown: relative if it is in the workspace, and with `/` between its parts.
    pub fn show(&self, path: &Path) -> String {
        match path.strip_prefix(&self.workspace) {
            Ok(relative) if relative.as_os_str().is_empty() => ".".to_owned(),
            relative => with_slashes(relative.unwrap_or(path)),
        }
    }

    pub(crate) fn user_settings(&self) -> PathBuf {
        self.home.join("settings.json")
    }

    pub(crate) fn project_settings(&self) -> PathBuf {
        self.project.join(".codeauto").join("settings.json")
    }

    /// Where Claude Code keeps the user's own files.
    pub(crate) fn claude_home(&self) -> Option<PathBuf> {
        let moved = self.variable("CLAUDE_CONFIG_DIR").map(|folder| self.absolute(folder));
        moved.or_else(|| Some(self.user_home.as_ref()?.join(".claude")))
    }

    pub(crate) fn permissions(&self) -> PathBuf {
        self.home.join("permissions.json")
    }

    /// Holds a folder of sessions for each workspace.
    pub(crate) fn projects(&self) -> PathBuf {
        self.home.join("projects")
    }

    /// Holds what we keep about one workspace. The hash keeps `/a/b-c` and `/a/b/c` apart.
    pub(crate) fn data_of(&self, workspace: &Path) -> PathBuf {
        let name: String =
            workspace.file_name().unwrap_or_default().to_string_lossy().chars().take(48).collect();
        self.projects()
            .join(format!("{name}-{}", &digest(workspace.as_os_str().as_encoded_bytes())[..12]))
    }

    /// The repository that `/undo` restores this workspace from.
    pub fn snapshots(&self) -> PathBuf {
        self.data_of(&self.workspace).join("snapshots.git")
    }

    /// The root of the checkout that holds the workspace, or else the workspace.
    pub(crate) fn checkout(&self) -> &Path {
        checkout_of(&self.workspace).unwrap_or(&self.workspace)
    }

    /// Holds output that was too long to show to the model.
    pub fn tool_results(&self) -> PathBuf {
        self.home.join("tool-results")
    }
}

pub(crate) fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}
