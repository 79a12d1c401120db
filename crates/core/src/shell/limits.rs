//! What commands may touch: in mode `auto`, and in any mode if they were judged only to read.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use codeauto_sys::fs::{resolve, write_preserving};
use codeauto_sys::sandbox::Limits;

use crate::base::Host;
use crate::base::host::{checkout_of, git_folders, with_slashes};
use crate::base::text::digest;
use crate::permissions::{CLAUDE_CONTROLS, OUR_SECRETS};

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

/// `extra` are the user's own writable paths.
pub(super) fn in_mode_auto(host: &Host, workspace: &Path, extra: &[String]) -> Limits {
    let checkout = checkout_of(workspace).unwrap_or(workspace);
    let git = git_folders(checkout);
    let shared_output = ["target", "node_modules"]
        .map(|name| checkout.join(name))
        .into_iter()
        .filter(|path| !path.is_symlink());
    let writable = [workspace.to_owned()]
        .into_iter()
        .chain(git.clone())
        .chain(shared_output)
        .chain(host.temporary_folders())
        .chain(caches(host, [workspace, checkout]));

    let git_controls = git.iter().flat_map(|folder| GIT_CONTROLS.map(|name| folder.join(name)));
    let pointer = Some(checkout.join(".git")).filter(|file| file.is_file());
    Limits {
        writable: resolved(writable.chain(extra.iter().map(|path| host.absolute(path)))),
        read_only: resolved(
            git_controls.chain(pointer).chain(controls(host, [workspace, checkout])),
        ),
        unreadable: our_secrets(host),
        ..Limits::default()
    }
}

/// A sealed command has caches of its own, and a `.git` that is thrown away.
pub(super) fn in_seal(host: &Host, roots: [&Path; 2], writable: Vec<PathBuf>) -> Limits {
    let read_only = resolved(controls(host, roots).into_iter());
    Limits { writable, read_only, unreadable: our_secrets(host), ..Limits::default() }
}

/// What decides how we and Claude Code behave later, in the workspace and the checkout that are `roots`.
fn controls(host: &Host, roots: [&Path; 2]) -> Vec<PathBuf> {
    let mut paths = vec![host.home.clone(), host.absolute("~/.gitconfig")];
    for root in roots {
        paths.extend([root.join(".codeauto"), root.join(".mcp.json")]);
        paths.extend(CLAUDE_CONTROLS.iter().map(|name| root.join(".claude").join(name)));
    }
    paths
}

/// Joins a command's `limits` with those of its seal. `own` are the folders of its workspace.
pub(super) fn within_seal(
    limits: Limits,
    mut sealed: Limits,
    own: Vec<PathBuf>,
    only_reads: bool,
) -> Limits {
    if only_reads {
        sealed.read_only.extend(own);
    }
    let is_within =
        |path: &PathBuf, folders: &[PathBuf]| folders.iter().any(|it| path.starts_with(it));
    // What the user has listed as writable is on the list of what may be read, too.
    sealed.read_only.retain(|path| !is_within(path, &limits.writable));
    sealed.writable.extend(limits.writable);
    // To make a file read-only, or to cover it, would show what is not there at all.
    let visible = [&sealed.writable[..], &sealed.read_only].concat();
    let protected = limits.read_only.into_iter().filter(|path| is_within(path, &sealed.writable));
    sealed.read_only.extend(Vec::from_iter(protected));
    sealed
        .unreadable
        .extend(limits.unreadable.into_iter().filter(|path| is_within(path, &visible)));
    Limits { stand_in: limits.stand_in, ..sealed }
}

/// Only a folder of our own is writable, for the temporary files of `sort` or a here-document.
pub(super) fn for_reading(host: &Host) -> io::Result<Limits> {
    let stand_in = scratch(host).with_file_name("empty");
    if !stand_in.exists() {
        write_preserving(&stand_in, b"")?;
    }
    std::fs::create_dir_all(scratch(host))?;
    Ok(Limits { writable: vec![scratch(host)], stand_in: Some(stand_in), ..Limits::default() })
}

/// Git also has hidden files in its history. It prints no diff of those that it takes for binary.
pub(super) fn variables_for_reading(
    host: &Host,
    hidden: &[PathBuf],
) -> io::Result<Vec<(String, OsString)>> {
    let mut variables = Vec::new();
    if scratch(host).exists() {
        variables.push(("TMPDIR".to_owned(), scratch(host).into()));
    }
    let mut attributes = String::new();
    for path in hidden.iter().filter_map(|path| path.strip_prefix(host.checkout()).ok()) {
        // `?` matches the characters that a pattern cannot hold as they are.
        let pattern =
            with_slashes(path).replace(|c: char| c.is_whitespace() || "[]\\\"".contains(c), "?");
        attributes.push_str(&format!("/{pattern} -diff\n/{pattern}/** -diff\n"));
    }
    if !attributes.is_empty() {
        let file = scratch(host).with_file_name(digest(attributes.as_bytes()));
        write_preserving(&file, attributes.as_bytes())?;
        let count = host
            .variable("GIT_CONFIG_COUNT")
            .and_then(|count| count.parse().ok())
            .unwrap_or(0_usize);
        variables.extend([
            (format!("GIT_CONFIG_KEY_{count}"), "core.attributesFile".into()),
            (format!("GIT_CONFIG_VALUE_{count}"), file.into()),
            ("GIT_CONFIG_COUNT".to_owned(), (count + 1).to_string().into()),
        ]);
    }
    Ok(variables)
}

/// pnpm 12 gives up its usual store where it cannot link from there into the project, as between two
/// mounts, and then refuses the packages that are installed. It keeps a store that is named.
pub(super) fn pnpm_store(host: &Host) -> Option<(&'static str, PathBuf)> {
    const VARIABLE: &str = "pnpm_config_store_dir";
    let store = host.absolute("~/.local/share/pnpm/store");
    (store.is_dir() && host.variable(VARIABLE).is_none()).then_some((VARIABLE, store))
}

fn scratch(host: &Host) -> PathBuf {
    host.home.join("cache/sandbox/tmp")
}

fn our_secrets(host: &Host) -> Vec<PathBuf> {
    resolved(OUR_SECRETS.iter().map(|name| host.home.join(name)).chain([host.absolute("~/.ssh")]))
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

pub(super) fn resolved(paths: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    paths.filter_map(|path| resolve(&path).ok()).collect()
}
