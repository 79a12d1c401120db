//! `codeauto trust`.

use codeauto_core::internal::PermissionFile;
use codeauto_core::internal::host::Host;

use crate::console;
use crate::failure::{Exit, Failure};

pub fn run(host: &Host, revoke: bool) -> Result<Exit, Failure> {
    PermissionFile::set_trusted(host, !revoke)?;
    let state = if revoke {
        "is no longer trusted"
    } else {
        "is trusted: its own files may change the endpoint, widen rights and start programs"
    };
    console::say(&format!("{} {state}.", host.repository.display()))?;
    Ok(Exit::Done)
}
