//! autodev: works through a plan so that every tick is true.
//!
//! A [`coder`] only edits a [`workspace`], which is none of the user's. The [`gates`] judge the tree
//! that it leaves, and a [`run`](mod@run) commits and ticks. `docs/architecture.md` has the layers.
//!
//! This crate is internal to codeauto. Its command line and its files are what is stable.

mod app;
mod audit;
mod check;
mod coder;
mod control;
mod disk;
mod error;
mod forge;
mod gates;
mod gc;
mod git;
mod meter;
mod options;
mod plan;
mod report;
mod reporter;
mod run;
mod state;
mod syntax;
mod thread;
mod watch;
mod workspace;

pub use self::workspace::accept_any_sandbox;
pub use audit::{Audit, AuditOptions, audit};
pub use control::{add, clear, needing_person, page, pause, plan, report, show, status};
pub use error::Error;
pub use forge::{
    Ending, Proposal, check_publishing, follow, labelled_issues, propose, publish, take_issue,
};
pub use gc::gc;
pub use options::{Mode, Options, parse_duration, parse_report_glob, parse_workers};
pub use plan::scope::split_globs;
pub use plan::{Draft, Evidence, Grouping};
pub use report::{ItemRow, Report, RunView, Standing};
pub use reporter::{Ask, Progress, Reporter, Tone};
pub use run::{Readiness, check, run};
pub use state::{Action, Decision, Ladder, OnFailure};
pub use watch::watch;

#[cfg(test)]
mod tests {
    #[test]
    fn no_files_import_each_other() {
        codeauto_testkit::assert_no_cycles(concat!(env!("CARGO_MANIFEST_DIR"), "/src"));
    }

    /// `docs/architecture.md` shows these layers.
    #[test]
    fn imports_point_down() {
        codeauto_testkit::assert_layers(
            concat!(env!("CARGO_MANIFEST_DIR"), "/src"),
            &[
                &["error", "disk"],
                &["git"],
                &["plan"],
                &["app", "state"],
                &["report"],
                &["meter", "options", "reporter", "thread"],
                &["check", "syntax"],
                &["workspace"],
                &["coder", "gates"],
                &["run"],
                &["audit", "control", "forge", "gc", "watch"],
            ],
        );
    }
}
