//! Landlock for files, and a seccomp filter for the network.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::Limits;

const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/ptmx", "/dev/pts", "/dev/shm"];

/// Before its third version (Linux 6.2), Landlock lets any file be truncated.
fn ruleset() -> Result<Ruleset, RulesetError> {
    let rights = AccessFs::from_write(ABI::V3) | AccessFs::ReadFile;
    Ok(Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(rights)?
        .set_compatibility(CompatLevel::BestEffort))
}

pub(super) fn is_available() -> bool {
    ruleset().and_then(Ruleset::create).is_ok()
}

pub(super) fn confine(mut command: Command, limits: &Limits) -> io::Result<Command> {
    let mut rules = Some(rules(limits).map_err(io::Error::other)?);
    let filter = (!limits.network).then(no_network).transpose().map_err(io::Error::other)?;
    let restrict = move || {
        rules
            .take()
            .map(RulesetCreated::restrict_self)
            .transpose()
            .map_err(|_| io::ErrorKind::PermissionDenied)?;
        filter.as_ref().map_or(Ok(()), |filter| {
            seccompiler::apply_filter(filter).map_err(|_| io::ErrorKind::PermissionDenied.into())
        })
    };
    // SAFETY: both were built before the fork, so the closure only makes system calls.
    #[allow(unsafe_code)]
    unsafe {
        command.pre_exec(restrict);
    }
    Ok(command)
}

fn rules(limits: &Limits) -> Result<RulesetCreated, RulesetError> {
    let is_writable =
        |path: &&PathBuf| limits.writable.iter().any(|folder| path.starts_with(folder));
    let hidden: Vec<_> =
        limits.unreadable.iter().filter(|path| path.exists() && !is_writable(path)).collect();
    let writable = limits.writable.iter().map(PathBuf::as_path).chain(DEVICES.map(Path::new));
    let mut readable = Vec::new();
    let mut rules = ruleset()?;
    if limits.sealed.is_some() {
        // The sandboxed process's own entries are all that `/proc` opens to it.
        readable.extend(["/dev", "/proc"].map(PathBuf::from));
        for path in &limits.read_only {
            readable.extend(all_but(&hidden, path));
        }
        rules = rules.scope(Scope::Signal | Scope::AbstractUnixSocket)?;
    } else {
        readable = all_but(&hidden, Path::new("/"));
    }
    rules
        .create()?
        .add_rules(path_beneath_rules(readable, AccessFs::ReadFile))?
        .add_rules(path_beneath_rules(writable, AccessFs::from_write(ABI::V3) | AccessFs::ReadFile))
}

/// The fewest paths that cover all of `path` except `hidden`.
fn all_but(hidden: &[&PathBuf], path: &Path) -> Vec<PathBuf> {
    match hidden.iter().find(|hidden| hidden.starts_with(path)) {
        _ if path.is_symlink() => Vec::new(),
        None => vec![path.to_owned()],
        Some(hidden) if *hidden == path => Vec::new(),
        Some(_) => path
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .flat_map(|entry| all_but(hidden, &entry.path()))
            .collect(),
    }
}

fn no_network() -> Result<BpfProgram, seccompiler::BackendError> {
    let is_not_local =
        SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, libc::AF_UNIX as u64)?;
    // io_uring can open sockets without the system call.
    let refused = [
        (libc::SYS_socket, vec![SeccompRule::new(vec![is_not_local])?]),
        (libc::SYS_io_uring_setup, Vec::new()),
    ];
    SeccompFilter::new(
        refused.into(),
        SeccompAction::Allow,
        SeccompAction::Errno(libc::EPERM as u32),
        std::env::consts::ARCH.try_into()?,
    )?
    .try_into()
}
