//! From the user's request to a run that is ready to go. Whatever can be refused is refused here,
//! before any tokens are spent.

mod choice;
mod configure;
mod decide;
mod draft;
mod fresh;
mod models;
mod new_project;
mod resume;
mod selection;
mod sequel;

pub(super) use self::choice::{Chosen, Request, choose, earlier_run, new_run};
pub(super) use self::configure::configure;
pub(super) use self::draft::draft_checklist;
pub(super) use self::models::{check_models, needs_models};
pub(super) use self::new_project::make_repository;
