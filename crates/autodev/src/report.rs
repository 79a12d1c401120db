//! A run for people: as text, as a page, and as the docs that are committed with it. Only this module
//! turns a run's state into sentences.

mod advice;
pub(crate) mod docs;
mod ending;
pub(crate) mod html;
mod markdown;
mod opening;
mod pictures;
mod remark;
mod row;
pub(crate) mod text;
mod view;

pub use self::ending::Report;
pub(crate) use self::ending::view_of;
pub(crate) use self::markdown::{outcome_of, request_body};
pub(crate) use self::opening::plan_summary;
pub(crate) use self::row::Hold;
pub use self::row::{ItemRow, Standing};
pub use self::view::RunView;

pub(crate) const NAMES_NO_TESTS: &str = "Verify does not name its tests, so it is judged by its exit status and any count that it prints. If it can write JUnit XML, pass --test-report GLOB.";

fn time(seconds: f64) -> String {
    format!("{:#}", jiff::SignedDuration::from_secs(seconds.ceil() as i64))
}
