//! Makes git folders that have the user's objects and configuration, and can change neither.
//!
//! They borrow the objects, as `git clone --shared` does. That takes no time, and also works for
//! shallow and partial clones.

use std::path::{Path, PathBuf};

use codeauto_core::internal::mask::names_secret;
use codeauto_core::internal::seal::without_logins;
use codeauto_sys::fs::if_exists;

use super::names;
use super::origin::Origin;
use crate::disk;
use crate::error::Result;

/// These describe the user's own checkout, or would have git work in the background. No address that
/// is pushed to exists, because a run pushes nothing.
const OVERRIDES: &str = r#"[core]
checkStat = default
fsmonitor = false
ignoreStat = false
sparseCheckout = false
splitIndex = false
trustctime = true
untrackedCache = false
[index]
sparse = false
[gc]
auto = 0
[maintenance]
auto = false
[submodule]
recurse = false
[url "autodev-pushes-nothing://"]
pushInsteadOf =
"#;
/// Git reads these from the repository's own file only, so an include does not bring them.
const EXTENSIONS: [&str; 2] = ["objectformat", "partialclone"];
const SECTIONS_FOR_COMMANDS: &str = "apply author committer core diff filter gitflow hook hooks i18n init log merge remote secrets status submodule user";
const COPIED_FILES: [&str; 2] = ["info/attributes", "shallow"];
/// Installed dependencies and caches are never committed, whether the project ignores them or not.
const EXCLUDES: &str = "\n*.egg-info/\n.gradle/\n.venv/\n__pycache__/\nnode_modules\n";

#[derive(Clone)]
pub(crate) struct Template {
    users_folder: PathBuf,
    /// Each is an `objects` folder.
    alternates: Vec<PathBuf>,
    /// Includes the user's files.
    config: String,
    /// For commands, which cannot read those files and must not see a login in them.
    config_for_commands: String,
    /// The user's branches and tags, as they were when the template was made.
    packed_refs: Vec<u8>,
    /// Where Git LFS keeps the user's large files.
    pub(super) lfs_storage: PathBuf,
}

impl Template {
    pub(crate) fn of(origin: &Origin) -> Result<Self> {
        let mut files = Vec::new();
        let mut config = String::new();
        let mut copied = String::new();
        let mut lfs_storage = origin.common_folder.join("lfs");
        let listing = origin.git.list(&["config", "-z", "--list", "--show-origin"])?;
        for [source, setting] in listing.as_chunks().0 {
            let Some(file) = source.strip_prefix("file:") else { continue };
            let file = origin.file(file);
            if !files.contains(&file) {
                files.push(file);
            }
            let (key, value) = setting.split_once('\n').unwrap_or((setting, ""));
            copied.extend(for_commands(key, setting.split_once('\n').map(|(_, value)| value)));
            if key == "lfs.storage" {
                lfs_storage = origin.common_folder.join(value);
            }
            if let Some(name) = key.strip_prefix("extensions.")
                && EXTENSIONS.contains(&name)
            {
                config.push_str(&format!("[extensions]\n{name} = {}\n", quoted(value)));
            }
        }
        let version = u8::from(!config.is_empty());
        let own = format!("[core]\nrepositoryformatversion = {version}\n{OVERRIDES}");
        let config_for_commands = format!("{config}{copied}{own}");
        // Each file is named, because one that `includeIf "gitdir:…"` brings would not apply to ours.
        for file in files {
            config.push_str(&path_setting("include", "path", &file));
        }
        config.push_str(&own);
        let refs = ["refs/heads", "refs/remotes", "refs/tags"];
        let listing = [&["for-each-ref", "--format=%(objectname) %(refname)"][..], &refs].concat();
        Ok(Self {
            users_folder: origin.common_folder.clone(),
            alternates: vec![origin.common_folder.join("objects")],
            packed_refs: origin.git.bytes(&listing, b"")?,
            config,
            config_for_commands,
            lfs_storage,
        })
    }

    pub(crate) fn alternates(&self) -> &[PathBuf] {
        &self.alternates
    }

    /// A template whose folders also see the objects of `git_folder`.
    pub(super) fn borrowing_from(&self, git_folder: &Path) -> Self {
        let mut template = self.clone();
        template.alternates.push(git_folder.join("objects"));
        template
    }

    /// Makes `folder` a repository, or brings it up to date. `head` is the text of its `HEAD`.
    pub(super) fn write(&self, folder: &Path, head: &str, more_config: &str) -> Result<()> {
        self.write_with(folder, head, &(self.config.clone() + more_config))
    }

    fn write_with(&self, folder: &Path, head: &str, config: &str) -> Result<()> {
        for name in ["info", "objects/info", "refs/heads"] {
            fs_err::create_dir_all(folder.join(name))?;
        }
        let mut alternates = Vec::new();
        for objects in &self.alternates {
            alternates.extend(objects.as_os_str().as_encoded_bytes());
            alternates.push(b'\n');
        }
        fs_err::write(folder.join("objects/info/alternates"), alternates)?;
        fs_err::write(folder.join("HEAD"), format!("{head}\n"))?;
        fs_err::write(folder.join("config"), names::to_bytes(config))?;
        for name in COPIED_FILES {
            match if_exists(fs_err::read(self.users_folder.join(name)))? {
                Some(bytes) => fs_err::write(folder.join(name), bytes)?,
                None => disk::remove(&folder.join(name))?,
            }
        }
        let excludes = if_exists(fs_err::read(self.users_folder.join("info/exclude")))?;
        let excludes = [&excludes.unwrap_or_default(), EXCLUDES.as_bytes()].concat();
        fs_err::write(folder.join("info/exclude"), excludes)?;
        // git-crypt looks for its keys in the git folder. A link spares us a copy of them.
        let keys = self.users_folder.join("git-crypt");
        let link = folder.join("git-crypt");
        disk::remove(&link)?;
        if keys.exists() {
            disk::naming(&link, codeauto_sys::fs::link(&keys, &link))?;
        }
        Ok(())
    }

    /// Gives the files at `root` a new `.git`, for the commands that run there. We never use it, so
    /// they may do to it what they like. `branch` is at `commit`.
    pub(crate) fn write_disposable(
        &self,
        root: &Path,
        branch: &str,
        commit: &str,
        hooks: &Path,
    ) -> Result<()> {
        let folder = root.join(".git");
        disk::remove(&folder)?;
        // We reset the times of access to see what a setup reads, which must not make git read all files.
        let mut config =
            format!("{}[core]\nbare = false\ntrustctime = false\n", self.config_for_commands);
        config.push_str(&path_setting("core", "hooksPath", hooks));
        config.push_str(&path_setting("lfs", "storage", &folder.join("lfs")));
        self.write_with(&folder, &format!("ref: refs/heads/{branch}"), &config)?;
        fs_err::write(folder.join("packed-refs"), &self.packed_refs)?;
        disk::write(&folder.join("refs/heads").join(branch), format!("{commit}\n").as_bytes())
    }
}

/// The lines that give a command's git this setting of the user's. `None` if it is to do without.
fn for_commands(key: &str, value: Option<&str>) -> Option<String> {
    let (section, rest) = key.split_once('.')?;
    let (subsection, name) =
        rest.rsplit_once('.').map_or((None, rest), |(sub, name)| (Some(sub), name));
    // A command has no key with which git-crypt could work, or a commit be signed.
    let is_wanted = SECTIONS_FOR_COMMANDS.split(' ').any(|it| it == section)
        && !["worktree", "sshcommand", "askpass"].contains(&name)
        && subsection.is_none_or(|it| !it.starts_with("git-crypt") && !it.contains("://"));
    if !is_wanted || names_secret(name) {
        return None;
    }
    let subsection = subsection.map(|it| format!(" {}", quoted(it))).unwrap_or_default();
    let value = value.map(|it| format!(" = {}", quoted(&without_logins(it)))).unwrap_or_default();
    Some(format!("[{section}{subsection}]\n{name}{value}\n"))
}

pub(super) fn path_setting(section: &str, key: &str, path: &Path) -> String {
    let path = names::from_bytes(path.as_os_str().as_encoded_bytes());
    format!("[{section}]\n{key} = {}\n", quoted(&path))
}

fn quoted(value: &str) -> String {
    format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
