use std::time::Duration;

use clap::{Args, Subcommand, ValueEnum};
use codeauto_autodev::{Mode, OnFailure, Options, parse_duration};

#[derive(Subcommand)]
pub enum Command {
    /// Start a run, or go on with the unfinished one. The permission mode is auto unless you say otherwise
    Run(Run),
    /// Show the checklist's items as they are understood, without a model
    Plan {
        /// The checklist [default: PRD.md or tasks/todo.md]
        #[arg(long, value_name = "FILE")]
        prd: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show where the run stands
    Status {
        /// Print the report as JSON
        #[arg(long)]
        json: bool,
    },
    /// Show each item with its commit, evidence and cost
    Report {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Stop the run so that it can be resumed
    Pause,
    /// Go on with the unfinished run, and answer its questions
    Resume(Common),
    /// Give up the goal. The branch stays
    Clear,
}

#[derive(Args)]
pub struct Run {
    /// The checklist [default: PRD.md or tasks/todo.md]
    #[arg(long, value_name = "FILE")]
    prd: Option<String>,
    /// What the work is for. Without a checklist, the model drafts one from it
    #[arg(long, value_name = "TEXT")]
    goal: Option<String>,
    /// Go on with the unfinished run, or start a new one and keep the old branch
    #[arg(long, value_enum, default_value_t)]
    mode: StartMode,
    /// Work in a separate checkout, and leave this one as it is
    #[arg(long)]
    worktree: bool,
    #[command(flatten)]
    pub(super) common: Common,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum StartMode {
    #[default]
    Continue,
    Reset,
}

/// What can also be changed when a run is resumed.
#[derive(Args)]
pub struct Common {
    /// A condition that a fresh context must find true before the run is completed
    #[arg(long, value_name = "TEXT")]
    done_when: Option<String>,
    /// The files that items may change. Repeatable
    #[arg(long, value_name = "GLOB")]
    scope: Vec<String>,
    /// The command that must exit 0 before each commit [default: detected]
    #[arg(long, value_name = "CMD")]
    verify: Option<String>,
    /// How long one check may take [default: 30m]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    verify_timeout: Option<Duration>,
    /// Let every item change existing tests
    #[arg(long)]
    tests_may_change: bool,
    /// What to do when an item fails twice: skip or stop [default: skip]
    #[arg(long, value_name = "ACTION")]
    on_failure: Option<OnFailure>,
    /// Prepares the checkout [default with --worktree: detected from the lockfile]
    #[arg(long, value_name = "CMD")]
    setup: Option<String>,
    /// Where TASKS.md, VALIDATION.md and RISKS.md go [default: docs/harness]
    #[arg(long, value_name = "DIR")]
    docs: Option<String>,
    /// Write no docs
    #[arg(long, conflicts_with = "docs")]
    no_docs: bool,
    /// Answers the question of a parked item. Repeatable, in the report's order
    #[arg(long, value_name = "TEXT")]
    answer: Vec<String>,
    /// Ask nothing
    #[arg(long, short)]
    yes: bool,
    /// Print the report as JSON
    #[arg(long)]
    pub(super) json: bool,
    /// How many items to try [default: 100]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_iterations: Option<u32>,
    /// Input and output tokens, over the whole run
    #[arg(long, value_name = "N", help_heading = "Limits")]
    budget_tokens: Option<u64>,
    /// US dollars, over the whole run
    #[arg(long, value_name = "USD", value_parser = parse_dollars, help_heading = "Limits")]
    budget_usd: Option<f64>,
    /// Running time, such as 8h
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Limits")]
    budget_time: Option<Duration>,
}

fn parse_dollars(text: &str) -> Result<f64, &'static str> {
    text.trim_start_matches('$')
        .parse()
        .ok()
        .filter(|usd: &f64| usd.is_finite() && *usd >= 0.0)
        .ok_or("expected an amount such as 2.50")
}

impl Run {
    pub(super) fn options(&self) -> Options {
        let mode = if self.mode == StartMode::Reset { Mode::Reset } else { Mode::Continue };
        Options {
            mode,
            prd: self.prd.clone(),
            goal: self.goal.clone(),
            worktree: self.worktree,
            ..self.common.options()
        }
    }
}

impl Common {
    pub(super) fn options(&self) -> Options {
        Options {
            done_when: self.done_when.clone(),
            scope: self.scope.clone(),
            verify: self.verify.clone(),
            verify_timeout: self.verify_timeout,
            tests_may_change: self.tests_may_change,
            max_iterations: self.max_iterations,
            on_failure: self.on_failure,
            budget_tokens: self.budget_tokens,
            budget_usd: self.budget_usd,
            budget_time: self.budget_time,
            setup: self.setup.clone(),
            docs: self.docs.clone(),
            no_docs: self.no_docs,
            yes: self.yes,
            answers: self.answer.clone(),
            ..Options::default()
        }
    }
}
