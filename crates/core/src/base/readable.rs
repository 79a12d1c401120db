//! The files that work on any project needs: the system, and the toolchains that `PATH` leads to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use codeauto_sys::fs::{is_executable, resolve};

use super::Host;

const SYSTEM: &str = "/Applications /Library /System /bin /etc /gnu /home/linuxbrew /lib /lib32 /lib64 /nix /opt \
    /private/var/db/timezone /private/var/select /run/current-system /sbin /snap /sys /usr /var/cache/fontconfig \
    /var/lib/ca-certificates";
/// Only root could read these, as a run in a container often is.
const SYSTEMS_SECRETS: &str =
    "/etc/gshadow /etc/gshadow- /etc/shadow /etc/shadow- /etc/ssh /etc/ssl/private";
/// What a toolchain has beside its `bin`. Logins lie in other places: `credentials.toml`, `etc/npmrc`.
const TOOLCHAIN_PARTS: &str = "VERSION api bin boot conda-meta conf go.env include installs jmods lib lib64 libexec misc \
    node_modules packages pkg plugins pyenv.d pyvenv.cfg rbenv.d release sbin share shims src ssl tools version versions \
    x86_64-conda-linux-gnu";
/// Where version managers keep what their programs start, each with the variable that moves it.
const TOOLCHAINS: [(&str, &str); 9] = [
    ("~/.rustup", "RUSTUP_HOME"),
    ("~/.local/share/uv/python", "UV_PYTHON_INSTALL_DIR"),
    ("~/.local/share/mise", "MISE_DATA_DIR"),
    ("~/.cache/pre-commit", "PRE_COMMIT_HOME"),
    ("~/.tool-versions", ""),
    ("~/.bun/install/global", ""),
    ("", "ANDROID_HOME"),
    ("", "DOTNET_ROOT"),
    ("", "GOROOT"),
];
/// The packages that the user has downloaded. Each has the variable that moves it, and its place below that.
pub(crate) const PACKAGE_CACHES: [(&str, &str, &str); 13] = [
    (".cargo/registry", "CARGO_HOME", "registry"),
    (".cargo/git", "CARGO_HOME", "git"),
    (".npm/_cacache", "npm_config_cache", "_cacache"),
    (".cache/pip", "PIP_CACHE_DIR", ""),
    (".cache/uv", "UV_CACHE_DIR", ""),
    (".cache/node/corepack", "COREPACK_HOME", ""),
    (".cache/ms-playwright", "PLAYWRIGHT_BROWSERS_PATH", ""),
    (".local/share/pnpm/store", "", ""),
    ("go/pkg/mod", "GOMODCACHE", ""),
    (".m2/repository", "", ""),
    (".gradle/caches", "GRADLE_USER_HOME", "caches"),
    (".gradle/wrapper", "GRADLE_USER_HOME", "wrapper"),
    (".nuget/packages", "NUGET_PACKAGES", ""),
];

/// A list of what may be read. Where its paths nest, the deeper one wins.
#[derive(Debug, Clone, Default)]
pub(crate) struct Readable {
    /// With their links resolved, as are those of `hidden`.
    paths: BTreeSet<PathBuf>,
    hidden: BTreeSet<PathBuf>,
    /// The links on the way to `paths`, each with where it leads.
    links: BTreeMap<PathBuf, PathBuf>,
    /// Those of `paths` that are below the home folder, as they were named.
    pub(crate) in_home: BTreeSet<PathBuf>,
}

impl Readable {
    pub(crate) fn usual(host: &Host) -> Self {
        let mut readable = Self::default();
        for path in SYSTEM.split(' ') {
            readable.add(Path::new(path), host);
        }
        let secrets =
            SYSTEMS_SECRETS.split(' ').map(Path::new).filter(|it| std::fs::File::open(it).is_ok());
        for path in secrets.chain(host.user_home.as_deref()) {
            readable.hide(path);
        }
        readable.hide(&host.home);
        for folder in host.variable("PATH").into_iter().flat_map(std::env::split_paths) {
            readable.add_programs(&folder, host);
        }
        if let Some(java) = host.variable("JAVA_HOME") {
            readable.add_programs(&Path::new(java).join("bin"), host);
        }
        for (usual, variable) in TOOLCHAINS {
            let path = host.variable(variable).or(Some(usual).filter(|it| !it.is_empty()));
            if let Some(path) = path {
                readable.add_unless_broad(&host.absolute(path), host);
            }
        }
        readable
    }

    /// Adds nothing if `path` does not exist.
    pub(crate) fn add(&mut self, path: &Path, host: &Host) {
        let Some(real) = resolve(path).ok().filter(|real| real.exists()) else { return };
        for link in path.ancestors().filter(|it| it.is_symlink()) {
            let folder = link.parent().and_then(|folder| resolve(folder).ok());
            if let (Some(folder), Some(name), Ok(target)) =
                (folder, link.file_name(), resolve(link))
            {
                self.links.insert(folder.join(name), target);
            }
        }
        if host.user_home.as_ref().is_some_and(|home| path.starts_with(home)) {
            self.in_home.insert(path.to_owned());
        }
        self.hidden.remove(&real);
        if !self.has(&real) {
            self.paths.insert(real);
        }
    }

    /// For a path that the user has not listed, and that may only happen to hold all that they have.
    pub(crate) fn add_unless_broad(&mut self, path: &Path, host: &Host) {
        if path.is_absolute() && !is_broad(path, host) {
            self.add(path, host);
        }
    }

    /// Adds a folder of programs, with the toolchains that it and its links belong to.
    pub(crate) fn add_programs(&mut self, folder: &Path, host: &Host) {
        // A distribution's own links stay in the system, and are thousands.
        let is_distributions =
            ["/bin", "/sbin", "/usr/bin", "/usr/sbin"].map(Path::new).contains(&folder);
        if is_distributions || !folder.is_absolute() || is_broad(folder, host) {
            return;
        }
        self.add_toolchain(folder, host);
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
            if is_link
                && let Ok(program) = resolve(&entry.path())
                && program.is_file()
                && is_executable(&program)
            {
                self.add_program(&program, host);
                // The link may lead there through others.
                let first_target = entry.path().read_link().unwrap_or_default();
                self.add_unless_broad(&first_target, host);
            }
        }
    }

    pub(crate) fn add_program(&mut self, program: &Path, host: &Host) {
        if self.has(program) || !program.is_file() {
            return;
        }
        let mut folders = program.ancestors().skip(1);
        if let Some(packages) = folders.clone().filter(|it| it.ends_with("node_modules")).last() {
            self.add(packages, host);
        } else if let Some(folder) = folders.next().filter(|it| it.ends_with("bin")) {
            self.add_programs(folder, host);
        }
        self.add(program, host);
    }

    fn add_toolchain(&mut self, programs: &Path, host: &Host) {
        self.add(programs, host);
        let Some(prefix) = programs.parent() else { return };
        if prefix.ends_with("node_modules") {
            self.add(prefix, host);
        } else if prefix.ends_with(".local") {
            // Its `share` holds the data of all the user's applications.
            self.add(&prefix.join("lib"), host);
        } else if ["bin", "sbin", "shims"].iter().any(|name| programs.ends_with(name))
            && !is_broad(prefix, host)
            && !prefix.starts_with(&host.repository)
        {
            // Only Go needs its sources, and any project may have a `bin` beside a `src`.
            let is_needed = |part: &&str| *part != "src" || programs.join("go").exists();
            for part in TOOLCHAIN_PARTS.split(' ').filter(is_needed) {
                self.add(&prefix.join(part), host);
            }
        }
    }

    /// Takes a file or a folder out of one that is readable.
    pub(crate) fn hide(&mut self, path: &Path) {
        if let Ok(real) = resolve(path)
            && real.parent().is_some()
            && self.has(&real)
            && !self.paths.contains(&real)
        {
            self.hidden.insert(real);
        }
    }

    /// `path` has its links resolved.
    pub(crate) fn has(&self, path: &Path) -> bool {
        let nearest =
            path.ancestors().find(|it| self.paths.contains(*it) || self.hidden.contains(*it));
        nearest.is_some_and(|it| self.paths.contains(it))
    }

    /// The fewest paths that cover all. Each is a mount, which every command has to wait for.
    pub(crate) fn outermost(&self) -> impl Iterator<Item = &PathBuf> {
        self.paths.iter().filter(|path| path.parent().is_none_or(|folder| !self.has(folder)))
    }

    pub(crate) fn hidden(&self) -> impl Iterator<Item = PathBuf> {
        self.hidden.iter().cloned()
    }

    /// Those that no readable folder holds.
    pub(crate) fn outer_links(&self) -> Vec<(PathBuf, PathBuf)> {
        let links = self.links.iter().filter(|(link, _)| !self.has(link));
        links.map(|(link, target)| (link.clone(), target.clone())).collect()
    }
}

/// Where the user has one of [`PACKAGE_CACHES`].
pub(crate) fn users_cache(host: &Host, (usual, variable, below): (&str, &str, &str)) -> PathBuf {
    match host.variable(variable) {
        Some(folder) => host.absolute(folder).join(below),
        None => host.absolute(format!("~/{usual}")),
    }
}

/// Whether the folder is or holds the user's home, their project, or a temporary folder.
fn is_broad(folder: &Path, host: &Host) -> bool {
    let folder = resolve(folder).unwrap_or_default();
    let private = [&host.home, &host.repository].into_iter().chain(&host.user_home).cloned();
    private.chain(host.temporary_folders()).any(|path| path.starts_with(&folder))
}
