//! Where the seal cannot be enforced whole, no command runs until the user has accepted what stays open.

use std::path::PathBuf;

use codeauto_core::internal::host::Host;
use codeauto_core::internal::shell::Shell;
use serde::{Deserialize, Serialize};

use crate::disk;
use crate::error::Result;

const FILE: &str = "accepted-sandbox.json";
const HOW_TO_CLOSE: &str = if cfg!(target_os = "linux") {
    "To close that, install bubblewrap. On Ubuntu 24.04, also copy /usr/share/apparmor/extra-profiles/bwrap-userns-restrict \
     (package apparmor-profiles) to /etc/apparmor.d, and load it with apparmor_parser -r. A container has to allow user namespaces."
} else if cfg!(windows) {
    "Windows has no sandbox for it. To close that, run codeauto in WSL 2, with bubblewrap."
} else {
    "To close that, run codeauto in a Linux machine that has bubblewrap."
};

/// The user has not accepted it yet.
pub(crate) struct OpenSeal {
    description: String,
    /// The name of the strongest back end that works, as the setting `sandbox` has it.
    backend: &'static str,
    file: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Acceptance {
    version: u32,
    /// To accept one back end is not to accept a weaker one.
    backend: String,
}

/// For a home folder that is made only to run commands of our own.
pub fn accept_any_sandbox(host: &Host) -> Result<()> {
    disk::write_json(&host.home.join(FILE), &Acceptance { version: 1, backend: "off".to_owned() })
}

impl OpenSeal {
    /// `None` if it is whole, or the user has chosen or accepted what there is.
    pub(crate) fn of(shell: &Shell, host: &Host) -> Result<Option<Self>> {
        if shell.sandbox.seal().is_none_or(|seal| seal.is_whole()) || shell.sandbox.is_named() {
            return Ok(None);
        }
        let file = host.home.join(FILE);
        let backend = shell.sandbox.backend_name();
        let accepted = disk::read_json::<Acceptance>(&file)?;
        let is_accepted = accepted.is_some_and(|it| it.backend == backend || it.backend == "off");
        Ok((!is_accepted).then(|| Self { description: shell.sandbox.describe(), backend, file }))
    }

    pub(crate) fn question(&self) -> String {
        format!(
            "A run cannot be sealed here. Its sandbox is {}.\n{HOW_TO_CLOSE}\nAccept that, for all runs on this machine?",
            self.description
        )
    }

    pub(crate) fn refusal(&self) -> String {
        format!(
            "commands cannot be sealed here. The sandbox is {}.\n{HOW_TO_CLOSE}\nTo accept it, answer y to codeauto autodev check, or set CODEAUTO_SANDBOX={}. --yes does not accept it.",
            self.description, self.backend
        )
    }

    pub(crate) fn accept(self) -> Result<()> {
        disk::write_json(&self.file, &Acceptance { version: 1, backend: self.backend.to_owned() })
    }
}
