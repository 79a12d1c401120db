//! What commands may touch: in mode `auto`, and in any mode if they were judged only to read.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use codeauto_sys::fs::{resolve, write_preserving};
use codeauto_sys::process::find_program;
use codeauto_sys::sandbox::{Backend, Limits};

use crate::base::Host;
use crate::base::host::{checkout_of, git_folders, with_slashes};
use crate::base::text::digest;
use crate::permissions::{CLAUDE_CONTROLS, OUR_SECRETS};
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

/// What another coding agent needs beyond the workspace.
#[derive(Default)]
pub struct AgentFiles {
    /// The folders of its conversations and its login.
    pub state: Vec<PathBuf>,
    /// What decides how it behaves later. It may read these, but not write them.
    pub settings: Vec<PathBuf>,
}

pub(super) fn find_backend(choice: SandboxChoice, host: &Host) -> Option<Backend> {
    let bubblewrap = || {
        let program = find_program("bwrap", host.variable("PATH")?.as_ref())?;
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
pub(super) fn limits(host: &Host, workspace: &Path, extra: &[String]) -> Limits {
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
    let ours = [
        host.home.clone(),
        workspace.join(".codeauto"),
        workspace.join(".mcp.json"),
        checkout.join(".codeauto"),
        checkout.join(".mcp.json"),
        host.absolute("~/.gitconfig"),
    ];
    let claudes = CLAUDE_CONTROLS
        .iter()
        .flat_map(|name| [workspace, checkout].map(|root| root.join(".claude").join(name)));
    Limits {
        writable: resolved(writable.chain(extra.iter().map(|path| host.absolute(path)))),
        read_only: resolved(git_controls.chain(pointer).chain(ours).chain(claudes)),
        unreadable: our_secrets(host),
        ..Limits::default()
    }
}

pub(super) fn admit_agent(limits: &mut Limits, files: &AgentFiles) -> io::Result<()> {
    for folder in &files.state {
        // Inside, nothing could make it.
        std::fs::create_dir_all(folder)?;
    }
    let settings = resolved(files.settings.iter().cloned());
    limits.writable.extend(resolved(files.state.iter().cloned()));
    limits.unreadable.retain(|path| !settings.contains(path));
    limits.read_only.extend(settings);
    Ok(())
}

/// Only a folder of our own is writable, for the temporary files of `sort` or a here-document.
pub(super) fn limits_for_reading(host: &Host) -> io::Result<Limits> {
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

fn resolved(paths: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    paths.filter_map(|path| resolve(&path).ok()).collect()
}
