//! The folders in which coders work and checks run. None of them is the user's.
//!
//! A [`Workspace`] has two verbs: check a tree out, and take a snapshot. Beside the tree it holds only
//! what the setup has made, what the user has listed, and the caches that say that they are.

mod files;
mod folder;
mod hooks;
mod included;
mod installation;
mod installer;
pub(crate) mod kinds;
mod launcher;
pub(crate) mod needs;
mod neighbours;
mod open_seal;
pub(crate) mod python;
mod read_watch;
mod secrets;
mod site;
mod slot;
mod snapshot;
mod supplies;
#[cfg(test)]
#[cfg(unix)]
mod tests;
mod tree_commit;
mod unfinished;
mod variables;

pub(crate) use self::folder::Workspace;
pub(crate) use self::hooks::Hooks;
pub(crate) use self::included::{INCLUDE_FILE, IncludeList};
pub(crate) use self::neighbours::Neighbours;
pub(crate) use self::open_seal::OpenSeal;
pub use self::open_seal::accept_any_sandbox;
pub(crate) use self::read_watch::ReadWatch;
pub(crate) use self::secrets::find_secrets;
pub(crate) use self::site::{Commands, Site};
pub(crate) use self::slot::{CHECKS, Slot};
pub(crate) use self::unfinished::{Rescued, Unfinished, rescue};
