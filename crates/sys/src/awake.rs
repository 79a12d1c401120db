//! Keeps the machine from going to sleep while a run works.

use std::ffi::OsStr;
use std::process::{Child, Command, Stdio};

use crate::process::{find_program, shield_from_interrupts};

/// Each of these holds the machine awake for as long as the command after it runs.
const PROGRAMS: [(&str, &[&str]); 2] = [
    ("caffeinate", &["-i", "-s"]),
    ("systemd-inhibit", &["--what=idle:sleep", "--who=codeauto", "--why=autodev is working"]),
];

/// It holds until it is dropped, or we are killed.
pub struct Awake(Child);

impl Awake {
    /// `None` if `path` leads to no program that can do it.
    pub fn hold(path: &OsStr) -> Option<Self> {
        let (program, arguments) = PROGRAMS
            .iter()
            .find_map(|(name, arguments)| Some((find_program(name, path)?, arguments)))?;
        let mut command = Command::new(program);
        command.args(*arguments).args(["/bin/sh", "-c", "read line"]);
        shield_from_interrupts(&mut command);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        command.spawn().ok().map(Self)
    }
}

impl Drop for Awake {
    fn drop(&mut self) {
        // These fail only if it has ended already, as it does where no service answers it.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
