//! What a project says of itself as an application: the services that have to run, and the walks through
//! its pages. Both are files in its tree, so an item can bring them and an audit finds them.

mod services;
mod suggestions;
mod walk;

pub(crate) use self::services::{SERVICES_FILE, Service, Services};
pub(crate) use self::suggestions::{compose_advice, suggest};
pub(crate) use self::walk::{WALK_ENDING, Walk, is_page_source, is_walk};

/// The newest format of both files that this release knows.
const VERSION: u32 = 1;

fn check_version(version: Option<u32>) -> Result<(), String> {
    match version {
        Some(later) if later > VERSION => {
            Err(format!("it has version {later}. Upgrade codeauto to use it."))
        }
        _ => Ok(()),
    }
}
