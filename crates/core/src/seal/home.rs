//! A workspace's own home folder and temporary folder. Only its caches outlast the run.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use codeauto_sys::fs::{link, remove_all};
use codeauto_sys::sandbox::Overlay;

use crate::base::Host;
use crate::base::readable::{PACKAGE_CACHES, Readable, users_cache};

/// Those beside [`PACKAGE_CACHES`].
const OTHER_CACHES: [&str; 4] =
    [".bun/install/cache", ".cache/go-build", ".cache/yarn", ".yarn/berry"];

pub(super) struct Home {
    /// Holds the home folder and the caches that it links to. Commands may write all of it.
    pub(super) root: PathBuf,
    pub(super) temporary: PathBuf,
    /// `None` if the user has listed all of their own, which commands then have.
    own: Option<PathBuf>,
    users: PathBuf,
    /// Holds what commands have changed in the user's caches.
    changes: PathBuf,
}

impl Home {
    pub(super) fn make(folder: &Path, host: &Host, readable: &Readable) -> io::Result<Self> {
        let root = folder.join("open");
        let users = host.absolute("~");
        let own = Some(root.join("home")).filter(|_| !readable.has(&users));
        let home = Self {
            temporary: folder.join("tmp"),
            changes: folder.join("changes"),
            root,
            own,
            users,
        };
        for folder in [&home.temporary, &home.root.join("home")] {
            remove_all(folder)?;
            fs::create_dir_all(folder)?;
        }
        let Some(own) = &home.own else { return Ok(home) };
        for path in &readable.in_home {
            home.link(path)?;
        }
        for name in PACKAGE_CACHES.iter().map(|cache| cache.0).chain(OTHER_CACHES) {
            let cache = home.cache(name);
            // A command of an earlier run may have put a link there.
            if !cache.symlink_metadata().is_ok_and(|it| it.is_dir()) {
                remove_all(&cache)?;
                fs::create_dir(&cache)?;
            }
            home.put(&own.join(name), |place| link(&cache, place))?;
        }
        Ok(home)
    }

    /// What a command finds in `HOME`.
    pub(super) fn path(&self) -> &Path {
        self.own.as_ref().unwrap_or(&self.users)
    }

    fn cache(&self, name: &str) -> PathBuf {
        self.root.join(format!("cache-{}", name.replace('/', "-")))
    }

    /// With these, commands find the user's packages, and what they write stays in the workspace.
    pub(super) fn overlays(&self, host: &Host) -> Vec<Overlay> {
        let mut overlays = Vec::new();
        for cache in PACKAGE_CACHES.into_iter().filter(|_| self.own.is_some()) {
            let lower = users_cache(host, cache);
            if lower.is_dir() {
                let changes = self.changes.join(cache.0);
                overlays.push(Overlay { lower, changes, place: self.cache(cache.0) });
            }
        }
        overlays
    }

    /// Gives `path` the same name below this home as it has below the user's.
    pub(super) fn link(&self, path: &Path) -> io::Result<()> {
        match (&self.own, path.strip_prefix(&self.users)) {
            (Some(own), Ok(below)) => self.put(&own.join(below), |place| link(path, place)),
            _ => Ok(()),
        }
    }

    /// Each file has its path from the home folder.
    pub(super) fn write(&self, files: &[(&str, String)]) -> io::Result<()> {
        let Some(own) = &self.own else { return Ok(()) };
        for (name, text) in files {
            self.put(&own.join(name), |place| fs::write(place, text))?;
        }
        Ok(())
    }

    /// Does nothing if `place` is taken, or lies behind a link, which could lead to a folder of the user's.
    fn put(&self, place: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
        let mut within = place.ancestors().take_while(|it| *it != self.root);
        if place.exists() || within.any(Path::is_symlink) {
            return Ok(());
        }
        fs::create_dir_all(place.parent().unwrap_or(place))?;
        make(place)
    }

    /// `is_tmp_own` says that the sandbox shows the temporary folder as `/tmp`. That is better, because
    /// the path of a Unix socket has to be short.
    pub(super) fn variables(&self, is_tmp_own: bool) -> BTreeMap<OsString, OsString> {
        let temporary = if is_tmp_own { Path::new("/tmp") } else { &self.temporary };
        let mut variables = BTreeMap::from([("TMPDIR".into(), temporary.into())]);
        if let Some(own) = &self.own {
            variables.extend([
                ("HOME".into(), own.into()),
                // Java does not go by `HOME`.
                ("GRADLE_USER_HOME".into(), own.join(".gradle").into()),
                // pnpm 12 gives up its usual store where it cannot link from there into the project.
                ("pnpm_config_store_dir".into(), own.join(".local/share/pnpm/store").into()),
                // Root cannot give a file to a user whom its namespace does not have.
                ("TAR_OPTIONS".into(), "--no-same-owner".into()),
            ]);
        }
        variables
    }
}
