//! Runs the `git` program. Paths start at the repository's root, and have `/` between their parts.
//!
//! [`Git`] answers questions on objects and refs. [`Origin`] is the user's checkout, [`RunRepo`] the
//! repository that a run owns, and a [`WorkTree`] a folder of files that belongs to that.

mod ids;
mod merging;
pub(crate) mod names;
mod origin;
mod overlap;
mod repository;
mod run_repo;
mod template;
pub(crate) mod trees;
mod work_tree;

pub(crate) use self::ids::{CommitId, Revision, TreeId, id_type};
pub(crate) use self::merging::Merging;
pub(crate) use self::names::{file_name, is_within};
pub(crate) use self::origin::{Origin, Status};
pub(crate) use self::overlap::both;
pub(crate) use self::repository::{Change, Commit, Git};
pub(crate) use self::run_repo::{
    KEPT_REFS, Published, RunRepo, kept_refs_of, run_name, waiting_head,
};
pub(crate) use self::template::Template;
pub(crate) use self::trees::Merge;
pub(crate) use self::work_tree::{Scan, WorkTree};
