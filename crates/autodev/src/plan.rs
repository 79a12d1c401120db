//! The plan: what people write, read as they mean it. No model has a say in any of this.
//!
//! [`markdown`] and [`json`] turn a file into [`Item`]s, [`role`] says what each box asks for, and
//! [`order`] what each item waits for. A [`Checklist`] is the result, and can tick itself.

mod attributes;
mod checklist;
mod command;
pub(crate) mod detect;
mod edits;
mod fences;
pub(crate) mod find;
mod item;
mod json;
pub(crate) mod listing;
pub(crate) mod lockfiles;
mod markdown;
mod order;
mod outline;
mod reading;
mod role;
pub(crate) mod scope;
mod terms;
#[cfg(test)]
mod tests;
mod vocabulary;

pub(crate) use self::checklist::{Checklist, Remark};
pub(crate) use self::command::{is_known_check, programs_of};
pub(crate) use self::edits::PlanEdit;
pub(crate) use self::item::{DEFINITION_ID, Item, ItemId, Kind, REPAIR_ID, Step};
pub(crate) use self::order::without_label;
pub use self::reading::Grouping;
pub(crate) use self::reading::{Reading, Tool};
pub(crate) use self::role::Role;
pub use self::terms::Evidence;
pub(crate) use self::terms::MayChange;
