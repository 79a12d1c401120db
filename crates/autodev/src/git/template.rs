//! Makes git folders that have the user's objects and configuration, and can change neither.
//!
//! They borrow the objects, as `git clone --shared` does. That takes no time, and also works for
//! shallow and partial clones.

use std::path::{Path, PathBuf};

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
const COPIED_FILES: [&str; 2] = ["info/attributes", "shallow"];
/// Installed dependencies and caches are never committed, whether the project ignores them or not.
const EXCLUDES: &str = "\n*.egg-info/\n.gradle/\n.venv/\n__pycache__/\nnode_modules\n";

#[derive(Clone)]
pub(crate) struct Template {
    users_folder: PathBuf,
    /// Each is an `objects` folder.
    alternates: Vec<PathBuf>,
    config: String,
    /// The user's branches and tags, as they were when the template was made.
    packed_refs: Vec<u8>,
    /// Where Git LFS keeps the user's large files.
    pub(super) lfs_storage: PathBuf,
}

impl Template {
    pub(crate) fn of(origin: &Origin) -> Result<Self> {
        let mut files = Vec::new();
        let mut config = String::new();
        let mut lfs_storage = origin.common_folder.join("lfs");
        let listing = origin.git.list(&["config", "-z", "--list", "--show-origin"])?;
        for [source, setting] in listing.as_chunks().0 {
            let Some(file) = source.strip_prefix("file:") else { continue };
            let file = origin.file(file);
            if !files.contains(&file) {
                files.push(file);
            }
            let (key, value) = setting.split_once('\n').unwrap_or((setting, ""));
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
        // Each file is named, because one that `includeIf "gitdir:…"` brings would not apply to ours.
        for file in files {
            config.push_str(&path_setting("include", "path", &file));
        }
        config.push_str(&format!("[core]\nrepositoryformatversion = {version}\n{OVERRIDES}"));
        let refs = ["refs/heads", "refs/remotes", "refs/tags"];
        let listing = [&["for-each-ref", "--format=%(objectname) %(refname)"][..], &refs].concat();
        Ok(Self {
            users_folder: origin.common_folder.clone(),
            alternates: vec![origin.common_folder.join("objects")],
            packed_refs: origin.git.bytes(&listing, b"")?,
            config,
            lfs_storage,
        })
    }

    /// A template whose folders also see the objects of `git_folder`.
    pub(super) fn borrowing_from(&self, git_folder: &Path) -> Self {
        let mut template = self.clone();
        template.alternates.push(git_folder.join("objects"));
        template
    }

    /// Makes `folder` a repository, or brings it up to date. `head` is the text of its `HEAD`.
    pub(super) fn write(&self, folder: &Path, head: &str, more_config: &str) -> Result<()> {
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
        fs_err::write(
            folder.join("config"),
            names::to_bytes(&(self.config.clone() + more_config)),
        )?;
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
        let mut config = "[core]\nbare = false\ntrustctime = false\n".to_owned();
        config.push_str(&path_setting("core", "hooksPath", hooks));
        config.push_str(&path_setting("lfs", "storage", &folder.join("lfs")));
        self.write(&folder, &format!("ref: refs/heads/{branch}"), &config)?;
        fs_err::write(folder.join("packed-refs"), &self.packed_refs)?;
        disk::write(&folder.join("refs/heads").join(branch), format!("{commit}\n").as_bytes())
    }
}

pub(super) fn path_setting(section: &str, key: &str, path: &Path) -> String {
    let path = names::from_bytes(path.as_os_str().as_encoded_bytes());
    format!("[{section}]\n{key} = {}\n", quoted(&path))
}

fn quoted(value: &str) -> String {
    format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
