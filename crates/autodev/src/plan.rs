//! The plan: what people write, read as they mean it. No model has a say in any of this.
//!
//! [`markdown`] and [`json`] turn a file into [`Item`]s, [`role`] says what each box asks for, and
//! [`order`] what each item waits for. A [`Checklist`] is the result, and can tick itself.

mod attributes;
mod checklist;
mod command;
mod contents;
pub(crate) mod detect;
mod draft;
mod edits;
mod fences;
pub(crate) mod find;
mod item;
mod json;
mod label;
pub(crate) mod listing;
pub(crate) mod lockfiles;
pub(crate) mod makefile;
mod markdown;
mod order;
mod outline;
mod reading;
mod remark;
mod role;
pub(crate) mod scope;
mod terms;
#[cfg(test)]
mod tests;
mod vocabulary;

pub(crate) use self::checklist::Checklist;
pub(crate) use self::command::{is_known_check, programs_of};
pub use self::draft::Draft;
pub(crate) use self::edits::{PlanEdit, committed_plan};
pub(crate) use self::item::{DEFINITION_ID, Item, ItemId, Kind, REPAIR_ID, Step};
pub(crate) use self::label::without_label;
pub use self::reading::Grouping;
pub(crate) use self::reading::{Reading, Tool};
pub(crate) use self::remark::Remark;
pub(crate) use self::role::Role;
pub use self::terms::Evidence;
pub(crate) use self::terms::MayChange;
