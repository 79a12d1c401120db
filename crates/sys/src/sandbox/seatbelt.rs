//! A profile for macOS's `sandbox-exec`, in which the last rule that matches wins.

use std::ffi::OsString;
use std::process::Command;

use super::{Access, Limits};

pub(super) const PROGRAM: &str = "/usr/bin/sandbox-exec";

pub(super) fn command(limits: &Limits, inner: &Command) -> Command {
    let mut command = Command::new(PROGRAM);
    let mut profile = String::from(
        "(version 1)\n(allow default)\n(deny file-write*)\n(allow file-write* (subpath \"/dev\"))\n",
    );
    for (index, (path, access)) in limits.in_order().into_iter().enumerate() {
        let rule = match access {
            Access::Writable => "allow file-write*",
            Access::ReadOnly => "deny file-write*",
            Access::Unreadable => "deny file-read* file-write*",
        };
        // As a parameter, no path can be taken for part of the profile.
        profile.push_str(&format!("({rule} (subpath (param \"P{index}\")))\n"));
        command.arg(OsString::from_iter([format!("-DP{index}=").as_ref(), path.as_os_str()]));
    }
    if !limits.network {
        profile.push_str("(deny network-outbound (remote ip))\n");
    }
    command.args(["-p", &profile, "--"]).arg(inner.get_program()).args(inner.get_args());
    command
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inner_paths_come_last_and_stay_out_of_the_profile() {
        let limits = Limits {
            writable: vec!["/w\")".into()],
            read_only: vec!["/w\")/.git/hooks".into()],
            ..Limits::default()
        };
        let command = command(&limits, &Command::new("true"));
        let arguments: Vec<_> =
            command.get_args().map(|argument| argument.to_str().unwrap()).collect();
        assert_eq!(arguments[..2], ["-DP0=/w\")", "-DP1=/w\")/.git/hooks"]);
        assert!(arguments[3].ends_with("(allow file-write* (subpath (param \"P0\")))\n(deny file-write* (subpath (param \"P1\")))\n(deny network-outbound (remote ip))\n"));
    }
}
