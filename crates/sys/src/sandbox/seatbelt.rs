//! A profile for macOS's `sandbox-exec`, in which the last rule that matches wins.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use super::{Access, Limits};

pub(super) const PROGRAM: &str = "/usr/bin/sandbox-exec";

const OPEN: &str =
    "(version 1)\n(allow default)\n(deny file-write*)\n(allow file-write* (subpath \"/dev\"))\n";
/// The services are those that name users, log, and check certificates. The keychain's is not among them.
/// Git and make are shims, which keep a cache in the user's temporary folder.
const SEALED: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata ipc-posix-sem ipc-posix-shm pseudo-tty system-socket)
(allow signal process-info* (target same-sandbox))
(allow file-read* (literal "/"))
(allow file-read* file-write* file-ioctl (subpath "/dev"))
(allow file-read* file-write* (regex #"^/private/var/folders/[^/]+/[^/]+/T/xcrun_db"))
(allow mach-lookup
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.logd")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.trustd.agent"))
"#;
/// The proxy listens there. `(remote ip)` would cover it too, so it has rules of its own.
const LOOPBACK: &str = "(allow network-bind network-inbound (local ip \"localhost:*\"))\n(allow network-outbound (remote ip \"localhost:*\"))\n";

pub(super) fn command(limits: &Limits, inner: &Command) -> Command {
    let mut command = Command::new(PROGRAM);
    let mut profile = String::from(if limits.sealed.is_some() { SEALED } else { OPEN });
    // As a parameter, no path can be taken for part of the profile.
    let mut count = 0;
    let mut parameter = |path: &Path| {
        let name = format!("P{count}");
        count += 1;
        command.arg(OsString::from_iter([format!("-D{name}=").as_ref(), path.as_os_str()]));
        format!("(param \"{name}\")")
    };
    let mut above_protected = BTreeSet::new();
    for (path, access) in limits.in_order() {
        let rules: &[&str] = match access {
            Access::Writable => &["allow file-read* file-write*"],
            Access::ReadOnly => &["allow file-read*", "deny file-write*"],
            Access::Unreadable => &["deny file-read-data file-write*"],
        };
        let place = parameter(path);
        for rule in rules {
            profile.push_str(&format!("({rule} (subpath {place}))\n"));
        }
        if access != Access::Writable {
            let is_writable = |it: &&Path| limits.writable.iter().any(|root| it.starts_with(root));
            above_protected.extend(path.ancestors().skip(1).filter(is_writable));
        }
    }
    // A rule matches a path, so renaming a folder would take its files out from under their rules.
    for folder in above_protected {
        profile.push_str(&format!("(deny file-write-unlink (literal {}))\n", parameter(folder)));
    }
    if limits.sealed.is_some() {
        profile.push_str(LOOPBACK);
    } else if !limits.network {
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
        let profile = arguments[5];
        let rules = [
            "(allow file-read* file-write* (subpath (param \"P0\")))",
            "(deny file-write* (subpath (param \"P1\")))",
            "(deny file-write-unlink (literal (param \"P3\")))",
            "(deny network-outbound (remote ip))",
        ];
        assert!(rules.map(|rule| profile.find(rule).unwrap()).is_sorted(), "{profile}");
        assert_eq!(arguments[3], "-DP3=/w\")/.git");
    }
}
