//! The variables that make commands use a workspace's files where they would use the user's.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use codeauto_core::internal::host::Host;
use codeauto_sys::names::PYTHON_PROGRAMS;
use codeauto_sys::process::{find_program, output_with_input};

use super::python;
use crate::error::{Error, Result};
use crate::git::Origin;

/// Variables that hold paths, which may lead into the user's checkout.
const PATH_VARIABLES: [&str; 3] = ["PATH", "PYTHONPATH", "NODE_PATH"];

pub(super) type Variables = Vec<(&'static str, OsString)>;

/// `python_sources` are folders of the workspace at `root`. Commands run in its `folder`.
pub(super) fn of_workspace(
    origin: &Origin,
    root: &Path,
    folder: &str,
    python_sources: &[PathBuf],
) -> Result<Variables> {
    let host = origin.git.host();
    let environment = python::find_in(root, folder).map(|place| root.join(place));
    let mut variables = Variables::new();
    for name in PATH_VARIABLES {
        let old = Vec::from_iter(host.variable(name).into_iter().flat_map(std::env::split_paths));
        let mut new = Vec::new();
        if name == "PATH" {
            new.extend(environment.iter().map(|environment| environment.join(PYTHON_PROGRAMS)));
        } else if name == "PYTHONPATH" {
            // An editable install points at the user's sources, but `PYTHONPATH` comes before it.
            new.extend_from_slice(python_sources);
            new.extend(packages_for_system_tools(environment.as_deref())?);
        }
        for path in &old {
            let inside = path.strip_prefix(origin.root()).ok();
            new.extend(inside.map(|inside| root.join(inside)));
            // A program that the workspace lacks is still to be found.
            if inside.is_none() || name == "PATH" {
                new.push(path.clone());
            }
        }
        if new != old {
            let joined = std::env::join_paths(new);
            variables
                .push((name, joined.map_err(|error| Error::Failed(format!("{name}: {error}")))?));
        }
    }
    let activated = Path::new(host.variable("VIRTUAL_ENV").unwrap_or_default());
    let counterpart = activated.strip_prefix(origin.root()).ok().map(|inside| root.join(inside));
    if let Some(environment) = environment.or(counterpart) {
        variables.push(("VIRTUAL_ENV", environment.into()));
    }
    // Cargo would take what one workspace has built in a shared folder for another's.
    if host.variable("CARGO_TARGET_DIR").is_some() {
        variables.push(("CARGO_TARGET_DIR", root.join(folder).join("target").into()));
    }
    Ok(variables)
}

/// An environment that builds on the system's may have no `pytest` of its own. The system's then has to
/// see what the setup has installed.
fn packages_for_system_tools(environment: Option<&Path>) -> Result<Vec<PathBuf>> {
    let Some(environment) = environment else { return Ok(Vec::new()) };
    let settings = fs_err::read_to_string(environment.join("pyvenv.cfg"))?;
    if settings.lines().any(|line| line == "include-system-site-packages = true") {
        python::site_packages(environment)
    } else {
        Ok(Vec::new())
    }
}

/// What `go env -w` has stored. Go would drop that for the variable that we set to name its tests.
pub(super) fn stored_go_flags(host: &Host) -> Option<OsString> {
    let go = find_program("go", host.variable("PATH")?.as_ref())?;
    let mut command = Command::new(go);
    command.args(["env", "GOFLAGS"]).env_clear().envs(&host.variables).current_dir(&host.home);
    // Without this, a `go.mod` could have it download another Go.
    command.env("GOTOOLCHAIN", "local");
    let output = output_with_input(&mut command, b"").ok().filter(|it| it.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().into())
}
