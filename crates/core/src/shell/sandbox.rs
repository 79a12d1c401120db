//! What commands may touch: in mode `auto`, and in any mode if they were judged only to read.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use codeauto_sys::fs::{resolve, write_preserving};
use codeauto_sys::process::find_program;
use codeauto_sys::sandbox::{Backend, Limits};

use crate::base::host::{checkout_of, git_folders, with_slashes};
use crate::base::text::digest;
use crate::base::{Host, HostRule};
use crate::permissions::{CLAUDE_CONTROLS, OUR_SECRETS};
use crate::seal::{Seal, urls_in};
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
pub struct AgentNeeds {
    /// The folders of its conversations and its login.
    pub state: Vec<PathBuf>,
    /// What decides how it behaves later. It may read these, but not write them.
    pub settings: Vec<PathBuf>,
    /// The names of its variables. One may end in `*`.
    pub variables: Vec<String>,
    /// Its provider's, unless its variables or settings name another.
    pub hosts: Vec<&'static str>,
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
        SandboxChoice::Seatbelt => {
            Backend::built_in().filter(|backend| *backend == Backend::Seatbelt)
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
pub(super) fn limits_in_seal(host: &Host, roots: [&Path; 2], writable: Vec<PathBuf>) -> Limits {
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

pub(super) fn describe_seal(seal: &Seal, backend: Option<&Backend>, has_network: bool) -> String {
    let files = "commands read only the system, the toolchains, the workspace and what the user has listed, and have a home and a temporary folder of their own";
    let network = match (has_network, backend) {
        (false, _) => "network off",
        _ if seal.is_whole() => {
            "they have a loopback of their own, and reach only package registries, documentation and listed hosts"
        }
        (_, Some(Backend::Seatbelt)) => "services on this machine's loopback are open to them",
        (_, Some(Backend::Landlock)) => {
            "the network and this machine's services are open to them, and before Linux 6.12 the user's processes too"
        }
        _ => "the network, this machine's services and the user's processes are open to them",
    };
    match backend {
        Some(Backend::Bubblewrap(_)) => format!("bubblewrap: {files}; {network}"),
        Some(Backend::Landlock) => format!("Landlock: {files}; {network}"),
        Some(Backend::Seatbelt) => format!("Seatbelt: {files}; {network}"),
        None => "none works here, so commands can read, write and reach all that the user can"
            .to_owned(),
    }
}

pub(super) fn admit_agent(
    limits: &mut Limits,
    needs: &AgentNeeds,
    seal: Option<&Seal>,
) -> io::Result<()> {
    for folder in &needs.state {
        // Inside, nothing could make it.
        std::fs::create_dir_all(folder)?;
    }
    if let Some(seal) = seal {
        let is_writable =
            |path: &&PathBuf| needs.state.iter().any(|folder| path.starts_with(folder));
        needs.settings.iter().filter(is_writable).try_for_each(|path| make_blank(path))?;
        let paths = needs.state.iter().chain(&needs.settings).filter(|path| path.exists());
        paths.into_iter().try_for_each(|path| seal.link_from_home(path))?;
    }
    let settings = resolved(needs.settings.iter().cloned());
    limits.writable.extend(resolved(needs.state.iter().cloned()));
    limits.unreadable.retain(|path| !settings.contains(path));
    limits.read_only.extend(settings);
    Ok(())
}

/// Only what exists can be made read-only. Otherwise the agent could write settings that allow it more, or
/// a hook that runs when the user next starts it.
fn make_blank(path: &Path) -> io::Result<()> {
    match path.extension().and_then(|extension| extension.to_str()) {
        _ if path.symlink_metadata().is_ok() => Ok(()),
        None => std::fs::create_dir(path),
        Some("json" | "jsonc") => std::fs::write(path, "{}\n"),
        Some(_) => std::fs::write(path, ""),
    }
}

/// `variables` are the agent's own.
pub(super) fn hosts_of_agent(
    needs: &AgentNeeds,
    variables: &BTreeMap<OsString, OsString>,
) -> Vec<HostRule> {
    let mut texts =
        Vec::from_iter(variables.values().map(|value| value.to_string_lossy().into_owned()));
    // Some of the settings are folders, and most do not exist.
    for text in needs.settings.iter().filter_map(|file| std::fs::read_to_string(file).ok()) {
        let lower = text.to_ascii_lowercase();
        for key in ["base_url", "baseurl"] {
            let rests = lower.match_indices(key).map(|(start, _)| &text[start..]);
            texts.extend(
                rests.filter_map(|rest| urls_in(rest.lines().next()?).next()).map(String::from),
            );
        }
    }
    let named = texts.iter().flat_map(|text| urls_in(text)).map(|url| HostRule::of_url(&url));
    needs.hosts.iter().filter_map(|name| name.parse().ok()).chain(named).collect()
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
