//! autodev: works through a plan so that every tick is true.
//!
//! A [`coder`] only edits a folder. The [`gates`] judge what it did, a [`checkout`] undoes what it
//! must not do, and a [`run`](mod@run) commits and ticks. `docs/architecture.md` has the layers.
//!
//! This crate is internal to codeauto. Its command line and its files are what is stable.

mod audit;
mod check;
mod checkout;
mod coder;
mod control;
mod error;
mod gates;
mod gc;
mod git;
mod goal;
mod options;
mod plan;
mod report;
mod run;
mod state;
mod syntax;
mod thread;
mod watch;

pub use audit::{Audit, AuditOptions, audit};
pub use control::{add, clear, needing_person, page, pause, plan, report, show};
pub use error::Error;
pub use gc::gc;
pub use goal::GoalCommand;
pub use options::{Mode, Options, parse_duration, parse_report_glob, parse_workers};
pub use plan::{Evidence, Grouping};
pub use report::Report;
pub use run::{Readiness, check, run};
pub use state::reporter::{Ask, Progress, Reporter, Tone};
pub use state::{Decision, ItemRow, Ladder, OnFailure, RunView, Standing};
pub use watch::watch;

#[cfg(test)]
mod tests {
    /// `docs/architecture.md` shows these layers.
    #[test]
    fn imports_point_down() {
        codeauto_testkit::assert_layers(
            concat!(env!("CARGO_MANIFEST_DIR"), "/src"),
            &[
                &["error"],
                &["git"],
                &["plan"],
                &["state"],
                &["check", "options", "syntax", "thread"],
                &["checkout", "coder", "gates", "report"],
                &["run"],
                &["audit", "control", "gc", "goal", "watch"],
            ],
        );
    }
}
