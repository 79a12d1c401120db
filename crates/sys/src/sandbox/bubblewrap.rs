//! A mount namespace in which only some folders are writable.

use std::path::Path;
use std::process::Command;

use super::{Access, Limits};

pub(super) fn command(program: &Path, limits: &Limits, inner: &Command) -> Command {
    let mut command = Command::new(program);
    let root = if limits.writable.iter().any(|path| path.parent().is_none()) {
        "--bind"
    } else {
        "--ro-bind"
    };
    command.args([root, "/", "/", "--dev", "/dev", "--cap-drop", "ALL"]);
    // Root in a container often works in a folder of another user's.
    #[cfg(unix)]
    if rustix::process::geteuid().is_root() {
        command.args(
            ["CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER"]
                .iter()
                .flat_map(|capability| ["--cap-add", capability]),
        );
    }
    if !limits.network {
        command.arg("--unshare-net");
    }
    for (path, access) in
        limits.in_order().into_iter().filter(|(path, _)| path.exists() && path.parent().is_some())
    {
        match access {
            Access::Writable => command.arg("--bind").args([path, path]),
            Access::ReadOnly => command.arg("--ro-bind").args([path, path]),
            Access::Unreadable if path.is_dir() => {
                command.arg("--tmpfs").arg(path).arg("--remount-ro").arg(path)
            }
            Access::Unreadable => command
                .arg("--ro-bind")
                .args([limits.stand_in.as_deref().unwrap_or(Path::new("/dev/null")), path]),
        };
    }
    command.arg("--").arg(inner.get_program()).args(inner.get_args());
    command
}
