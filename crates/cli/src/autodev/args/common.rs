//! The flags of a run that can also be changed when it is resumed, in the groups of the help.

use std::time::Duration;

use clap::Args;
use codeauto_autodev::{
    Evidence, Ladder, OnFailure, Options, parse_duration, parse_report_glob, parse_workers,
};

use super::values::{parse_dollars, parse_evidence};

#[derive(Args)]
#[command(next_help_heading = None)]
pub struct Common {
    /// Ask nothing
    #[arg(long, short)]
    yes: bool,
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    work: Work,
    #[command(flatten)]
    checks: Checks,
    #[command(flatten)]
    coders: Coders,
    #[command(flatten)]
    result: RunResult,
    #[command(flatten)]
    limits: Limits,
}

#[derive(Args)]
#[command(next_help_heading = "The work")]
struct Work {
    /// A condition that a fresh context must find true before the run is completed
    #[arg(long, value_name = "TEXT", hide_short_help = true)]
    done_when: Option<String>,
    /// The files that items may change. Repeatable
    #[arg(long, value_name = "GLOB", hide_short_help = true)]
    scope: Vec<String>,
    /// Answers an item's question. Repeatable, in the report's order
    #[arg(long, value_name = "TEXT", hide_short_help = true)]
    answer: Vec<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Checks")]
struct Checks {
    /// The command that must exit 0 before each commit [default: detected]
    #[arg(long, value_name = "CMD")]
    verify: Option<String>,
    /// How long one check may take [default: 30m]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, hide_short_help = true)]
    verify_timeout: Option<Duration>,
    /// Installs the dependencies in a workspace [default: detected]
    #[arg(long, value_name = "CMD", hide_short_help = true)]
    setup: Option<String>,
    /// Let every item change existing tests
    #[arg(long, hide_short_help = true)]
    tests_may_change: bool,
    /// Go on beside the tests that fail before the run
    #[arg(long, hide_short_help = true)]
    allow_known_failures: bool,
    /// The JUnit XML files that the checks write, for a test runner that autodev does not know
    #[arg(long, value_name = "GLOB", value_parser = parse_report_glob, hide_short_help = true)]
    test_report: Option<String>,
    /// Have a fresh context write tests from each item's text, which the coder has to pass unseen [default: the run's model]
    #[arg(long, value_name = "MODEL", num_args = 0..=1, default_missing_value = "", hide_short_help = true)]
    acceptance: Option<String>,
    /// Send weaker evidence back to the model: checked, proven or confirmed
    #[arg(long, value_name = "EVIDENCE", value_parser = parse_evidence, hide_short_help = true)]
    require: Option<Evidence>,
    /// Skip the extra runs of the checks that prove an item. Items are then only checked
    #[arg(long, hide_short_help = true)]
    no_prove: bool,
    /// The model that reviews each item, in a fresh, read-only context [default: the run's model]
    #[arg(long, value_name = "MODEL", num_args = 0..=1, default_missing_value = "", hide_short_help = true)]
    review: Option<String>,
    /// Tick items that no reviewer has seen. The report and the commits say so
    #[arg(long, conflicts_with = "review", hide_short_help = true)]
    no_review: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Coders")]
struct Coders {
    /// Who writes the code: claude, codex, gemini, opencode, acp:COMMAND or cmd:COMMAND [default: codeauto]
    #[arg(long, value_name = "CODER")]
    coder: Option<String>,
    /// How long one turn of an outside coder may take [default: 1h]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, hide_short_help = true)]
    coder_timeout: Option<Duration>,
    /// The models that try each item in turn, with their attempts, such as cheap:2,strong
    #[arg(long, value_name = "MODELS", hide_short_help = true)]
    ladder: Option<Ladder>,
    /// How many items to work on at once, each in a workspace of its own
    #[arg(long, value_name = "N", value_parser = parse_workers)]
    parallel: Option<usize>,
    /// What to do when an item fails twice: skip or stop [default: skip]
    #[arg(long, value_name = "ACTION", hide_short_help = true)]
    on_failure: Option<OnFailure>,
}

#[derive(Args)]
#[command(next_help_heading = "The result")]
struct RunResult {
    /// Gets a JSON event on its stdin when an item needs you and when the run ends
    #[arg(long, value_name = "CMD", hide_short_help = true)]
    notify: Option<String>,
    /// The commits' subjects: autodev, conventional, or a line such as 'ABC-1 {title}' [default: the first of those two that the commit-msg hook takes]
    #[arg(long, value_name = "FORMAT", hide_short_help = true)]
    commit_format: Option<String>,
    /// Where TASKS.md, VALIDATION.md and RISKS.md go [default: docs/harness]
    #[arg(long, value_name = "DIR", hide_short_help = true)]
    docs: Option<String>,
    /// Write no docs
    #[arg(long, conflicts_with = "docs", hide_short_help = true)]
    no_docs: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Limits")]
struct Limits {
    /// How many items to try [default: 100]
    #[arg(long, value_name = "N", hide_short_help = true)]
    max_iterations: Option<u32>,
    /// Input and output tokens, over the whole run
    #[arg(long, value_name = "N", hide_short_help = true)]
    budget_tokens: Option<u64>,
    /// US dollars, over the whole run
    #[arg(long, value_name = "USD", value_parser = parse_dollars)]
    budget_usd: Option<f64>,
    /// Running time, such as 8h
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    budget_time: Option<Duration>,
}

impl Common {
    pub fn options(&self) -> Options {
        let Self { work, checks, coders, result, limits, .. } = self;
        Options {
            done_when: work.done_when.clone(),
            scope: work.scope.clone(),
            verify: checks.verify.clone(),
            verify_timeout: checks.verify_timeout,
            tests_may_change: checks.tests_may_change,
            require: checks.require,
            allow_known_failures: checks.allow_known_failures,
            test_report: checks.test_report.clone(),
            acceptance: checks.acceptance.clone(),
            no_prove: checks.no_prove,
            review: checks.review.clone(),
            no_review: checks.no_review,
            coder: coders.coder.clone(),
            coder_timeout: coders.coder_timeout,
            ladder: coders.ladder.clone(),
            parallel: coders.parallel,
            notify: result.notify.clone(),
            commit_format: result.commit_format.clone(),
            max_iterations: limits.max_iterations,
            on_failure: coders.on_failure,
            budget_tokens: limits.budget_tokens,
            budget_usd: limits.budget_usd,
            budget_time: limits.budget_time,
            setup: checks.setup.clone(),
            docs: result.docs.clone(),
            no_docs: result.no_docs,
            yes: self.yes,
            answers: work.answer.clone(),
            ..Options::default()
        }
    }
}
