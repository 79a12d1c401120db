//! A mount namespace that has only some folders, or in which only some are writable.

use std::io;
use std::path::Path;
use std::process::Command;

use super::{Access, Limits, Sealed};

const TEMPORARY_PLACES: [&str; 2] = ["/tmp", "/var/tmp"];

pub(super) fn confine(program: &Path, limits: &Limits, inner: Command) -> io::Result<Command> {
    if let Some(Sealed { namespaces: Some(namespaces), directory, .. }) = &limits.sealed {
        return namespaces.confine(inner, limits, directory);
    }
    let mut command = command(program, limits);
    if let Some(sealed) = &limits.sealed {
        command.arg("--chdir").arg(&sealed.directory);
    }
    command.arg("--").arg(inner.get_program()).args(inner.get_args());
    Ok(command)
}

/// `bwrap` with the options for `limits`, and no program yet.
pub(super) fn command(program: &Path, limits: &Limits) -> Command {
    let mut command = Command::new(program);
    let namespaces = limits.sealed.as_ref().and_then(|sealed| sealed.namespaces.as_ref());
    let is_root = |path: &&std::path::PathBuf| path.parent().is_none();
    if limits.writable.iter().any(|path| is_root(&path)) {
        command.args(["--bind", "/", "/"]);
    } else if limits.sealed.is_none() || limits.read_only.iter().any(|path| is_root(&path)) {
        command.args(["--ro-bind", "/", "/"]);
    }
    command.args(["--dev", "/dev", "--cap-drop", "ALL"]);
    // Root in a container often works in a folder of another user's.
    if crate::is_root() {
        for capability in ["CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER"] {
            command.args(["--cap-add", capability]);
        }
    }
    if let Some(sealed) = &limits.sealed {
        add_sealed(&mut command, sealed);
    }
    if !limits.network && namespaces.is_none() {
        command.arg("--unshare-net");
    }
    let mut emptied = Vec::new();
    for (path, access) in limits.in_order() {
        if !path.exists() || is_root(&path) {
            continue;
        }
        match access {
            Access::Writable => command.arg("--bind").args([path, path]),
            Access::ReadOnly => command.arg("--ro-bind").args([path, path]),
            Access::Unreadable if path.is_dir() => {
                emptied.push(path);
                command.arg("--tmpfs").arg(path)
            }
            Access::Unreadable => {
                let substitute = limits.substitutes.get(path).or(limits.stand_in.as_ref());
                let shown = substitute.map_or(Path::new("/dev/null"), |file| file);
                command.arg("--ro-bind").args([shown, path])
            }
        };
    }
    // This comes last, because what is mounted in a folder needs a place to be made there.
    for folder in emptied {
        command.arg("--remount-ro").arg(folder);
    }
    if limits.sealed.is_some() && !limits.writable.iter().any(|path| is_root(&path)) {
        command.args(["--remount-ro", "/"]);
    }
    command
}

fn add_sealed(command: &mut Command, sealed: &Sealed) {
    command.args(["--unshare-user", "--ro-bind", "/proc", "/proc"]);
    for place in TEMPORARY_PLACES {
        command.arg("--bind").arg(&sealed.temporary).arg(place);
    }
    for (link, target) in &sealed.links {
        // The temporary folder outlasts a command, and bwrap fails on a link that it has made there before.
        let inside = TEMPORARY_PLACES.iter().find_map(|place| link.strip_prefix(place).ok());
        if inside.is_none_or(|path| sealed.temporary.join(path).symlink_metadata().is_err()) {
            command.arg("--symlink").args([target, link]);
        }
    }
}
