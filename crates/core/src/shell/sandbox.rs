//! What commands may touch in mode `auto`.

use std::path::{Path, PathBuf};

use codeauto_sys::fs::resolve;
use codeauto_sys::process::find_program;
use codeauto_sys::sandbox::{Backend, Limits};

use crate::base::Host;
use crate::base::host::{checkout_of, git_folders};
use crate::permissions::OUR_SECRETS;
use crate::settings::SandboxChoice;

/// Each with the variable that moves it, and the project file for which it is made if missing.
const CACHES: &[(&str, &str, &str)] = &[
    ("~/.cache", "XDG_CACHE_HOME", "."),
    ("~/Library/Caches", "", ""),
    ("~/.npm", "npm_config_cache", "package.json"),
    ("~/.local/share/pnpm/store", "", "pnpm-lock.yaml"),
    ("~/.yarn/berry", "", "yarn.lock"),
    ("~/.bun/install/cache", "", "bun.lock"),
    ("~/.m2/repository", "", "pom.xml"),
    ("~/.gradle", "GRADLE_USER_HOME", "gradlew"),
    ("~/go/pkg", "GOMODCACHE", "go.mod"),
    ("~/.nuget/packages", "", ""),
    ("", "CARGO_TARGET_DIR", "Cargo.toml"),
    ("", "GOCACHE", "go.mod"),
    ("", "UV_CACHE_DIR", "uv.lock"),
];
/// Not all of Cargo's home: its `bin` and its configuration decide what runs later.
const CARGO_CACHES: [&str; 5] =
    ["registry", "git", ".package-cache", ".package-cache-mutate", ".global-cache"];
const GIT_CONTROLS: [&str; 6] =
    ["hooks", "config", "config.worktree", "commondir", "info", "codeauto"];

pub(super) fn find_backend(choice: SandboxChoice, host: &Host) -> Option<Backend> {
    let bubblewrap = || {
        let program = find_program("bwrap", host.variable("PATH")?.as_ref(), "")?;
        // A project could bring a `bwrap` of its own, which confines nothing.
        if program.starts_with(host.checkout()) { None } else { Backend::bubblewrap(program) }
    };
    match choice {
        SandboxChoice::Auto => bubblewrap().or_else(Backend::built_in),
        SandboxChoice::Bubblewrap => bubblewrap(),
        SandboxChoice::Landlock => {
            Backend::built_in().filter(|backend| *backend == Backend::Landlock)
        }
        SandboxChoice::Off => None,
    }
}

/// `extra` are the user's own writable paths.
pub(super) fn limits(host: &Host, workspace: &Path, extra: &[String], network: bool) -> Limits {
    let checkout = checkout_of(workspace).unwrap_or(workspace);
    let git = git_folders(checkout);
    let temporary =
        ["/tmp", "/var/tmp"].into_iter().chain(host.variable("TMPDIR")).map(PathBuf::from);
    let shared_output = ["target", "node_modules"]
        .map(|name| checkout.join(name))
        .into_iter()
        .filter(|path| !path.is_symlink());
    let writable = [workspace.to_owned()]
        .into_iter()
        .chain(git.clone())
        .chain(shared_output)
        .chain(temporary)
        .chain(caches(host, [workspace, checkout]));

    let git_controls = git.iter().flat_map(|folder| GIT_CONTROLS.map(|name| folder.join(name)));
    let pointer = Some(checkout.join(".git")).filter(|file| file.is_file());
    let ours = [
        host.home.clone(),
        workspace.join(".codeauto"),
        workspace.join(".mcp.json"),
        checkout.join(".codeauto"),
        checkout.join(".mcp.json"),
        host.absolute("~/.gitconfig"),
    ];
    let secrets =
        OUR_SECRETS.iter().map(|name| host.home.join(name)).chain([host.absolute("~/.ssh")]);
    Limits {
        writable: resolved(writable.chain(extra.iter().map(|path| host.absolute(path)))),
        read_only: resolved(git_controls.chain(pointer).chain(ours)),
        unreadable: resolved(secrets),
        network,
    }
}

/// A monorepo has its lockfile at the root, so that is one of the `folders`.
fn caches(host: &Host, folders: [&Path; 2]) -> Vec<PathBuf> {
    let is_used = |marker: &str| {
        !marker.is_empty() && folders.iter().any(|folder| folder.join(marker).exists())
    };
    let place = |default: &str, variable: &str| {
        host.variable(variable)
            .or(Some(default).filter(|path| !path.is_empty() && host.user_home.is_some()))
            .map(|path| host.absolute(path))
    };
    let mut candidates = Vec::new();
    for (default, variable, marker) in CACHES {
        candidates.extend(place(default, variable).map(|path| (path, is_used(marker))));
    }
    if let Some(cargo) = place("~/.cargo", "CARGO_HOME") {
        for name in CARGO_CACHES {
            candidates.push((cargo.join(name), is_used("Cargo.toml") && !name.starts_with('.')));
        }
    }
    let mut caches = Vec::new();
    for (path, is_needed) in candidates {
        // Inside, nothing could make a cache's own folder. If we cannot either, the command will say so.
        if path.exists() || (is_needed && std::fs::create_dir_all(&path).is_ok()) {
            caches.push(path);
        }
    }
    caches
}

fn resolved(paths: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    paths.filter_map(|path| resolve(&path).ok()).collect()
}
