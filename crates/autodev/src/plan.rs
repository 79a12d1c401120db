//! The plan: what people write, read by its structure. No sentence of it is classified or run.
//!
//! A [`layout`] turns a file into [`Item`]s, and [`order`] says what each waits for. A [`Checklist`] is
//! the result, and can tick itself.

mod attributes;
mod checklist;
pub(crate) mod ci;
mod command;
mod contents;
pub(crate) mod detect;
mod draft;
mod edits;
mod fences;
pub(crate) mod find;
pub(crate) mod forge_text;
pub(crate) mod issue;
mod item;
mod label;
mod layout;
pub(crate) mod listing;
pub(crate) mod lockfiles;
pub(crate) mod makefile;
mod markdown;
mod order;
mod outline;
mod reading;
mod remark;
pub(crate) mod scope;
mod task_headings;
mod terms;
#[cfg(test)]
mod tests;
mod topic;

pub(crate) use self::checklist::Checklist;
pub(crate) use self::command::{does_nothing, programs_of};
pub use self::draft::Draft;
pub(crate) use self::draft::{prompt_for_questions, questions_in};
pub(crate) use self::edits::{PlanEdit, committed_plan, with_merged_changes};
pub(crate) use self::item::{CHECKS_ID, DEFINITION_ID, Item, ItemId, Kind, REPAIR_ID, Step};
pub(crate) use self::label::without_label;
pub use self::reading::Grouping;
pub(crate) use self::reading::Reading;
pub(crate) use self::remark::Remark;
pub use self::terms::Evidence;
pub(crate) use self::terms::MayChange;
