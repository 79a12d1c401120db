//! The commands of `codeauto autodev`, and the flags of those that start no run.

mod common;
mod run;
mod values;

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand};
use codeauto_autodev::{
    AuditOptions, Decision, Evidence, Grouping, Mode, Options, parse_duration, parse_report_glob,
};

use self::common::Common;
use self::run::Integrate;
pub use self::run::Run;
use self::values::{parse_evidence, parse_grouping};

pub const EXAMPLES: &str = "\
Examples:
  codeauto autodev check --prd specs/001-login/tasks.md
  codeauto autodev run --prd PRD.md --verify 'make test' --budget-time 8h
  codeauto autodev run --parallel 4 --require proven
  codeauto autodev run --coder claude --ladder haiku:2,opus
  codeauto autodev run --issue 12 --pr
  codeauto autodev report --html report.html
  codeauto autodev audit HEAD --base main";

#[derive(Subcommand)]
pub enum Command {
    /// Start a run, or go on with the unfinished one
    ///
    /// The permission mode is auto unless you say otherwise.
    #[command(after_long_help = EXAMPLES)]
    Run(Run),
    /// Find out whether a run could work, without a model
    ///
    /// It tries the plan, the setup, verify, the hooks, signing and the sandbox as run would.
    Check(Run),
    /// Show how the checklist is understood, or have one drafted
    Plan {
        /// What the plan is to achieve
        #[arg(long, value_name = "TEXT", conflicts_with = "prd")]
        goal: Option<String>,
        /// The new file for the draft [default: PRD.md]
        #[arg(long, value_name = "FILE", requires = "goal")]
        out: Option<String>,
        /// The checklist [default: PRD.md or tasks/todo.md]
        #[arg(long, value_name = "FILE")]
        prd: Option<String>,
        /// What an item is: headings or boxes [default: a heading that names a task or story, else a box]
        #[arg(long, value_name = "KIND", value_parser = parse_grouping)]
        items: Option<Grouping>,
        /// As for run. It has no bearing on how a plan is read
        #[arg(long, value_name = "CMD", hide = true)]
        verify: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show where the run stands
    Status {
        /// Print the report as JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        run: WhichRun,
    },
    /// Show what needs you, what is proven, and what is only checked
    Report(Report),
    /// Push what is verified, and open or update a draft pull request
    Pr {
        /// Then make items of its failed jobs and its review comments, until it is green
        #[arg(long)]
        watch: bool,
        /// Push nothing, and print the commit, the title and the body as JSON
        #[arg(long, conflicts_with = "watch")]
        dry_run: bool,
        #[command(flatten)]
        run: WhichRun,
    },
    /// Follow the run from another terminal
    Watch(WhichRun),
    /// Go through the items that need you, with one key for each
    Review(WhichRun),
    /// Show an item with its change
    Show(Named),
    /// Land an item's attempt if its checks pass, or tick your own step
    Accept(Named),
    /// Have the model try an item again
    Retry {
        #[command(flatten)]
        item: Named,
        /// What the model should know this time
        #[arg(long, value_name = "TEXT")]
        hint: Option<String>,
        /// Let it change existing tests
        #[arg(long)]
        allow_test_changes: bool,
    },
    /// Answer an item's question, and have the model go on with it
    Answer {
        #[command(flatten)]
        item: Named,
        text: String,
        /// Let it change existing tests
        #[arg(long)]
        allow_test_changes: bool,
    },
    /// Add an item to the plan, also while the run is going on
    Add {
        text: String,
        /// Put it before the other open items
        #[arg(long)]
        next: bool,
        #[command(flatten)]
        run: WhichRun,
    },
    /// Strike an item out of the plan
    Drop(Named),
    /// Take back an item's commit, and clear its box
    Revert(Named),
    /// Judge any branch's ticks and tests, from git alone
    Audit(Audit),
    /// Land the items of other branches on a new one, verifying each
    Integrate(Integrate),
    /// Stop the run so that it can be resumed
    Pause {
        /// Let the items in hand end first
        #[arg(long)]
        after_item: bool,
        #[command(flatten)]
        run: WhichRun,
    },
    /// Go on with the unfinished run, and answer its questions
    Resume {
        #[command(flatten)]
        run: WhichRun,
        #[command(flatten)]
        common: Common,
    },
    /// List the workspaces, attempts and snapshots that are left over
    Gc {
        /// Remove them
        #[arg(long)]
        remove: bool,
    },
    /// Give up the goal. The branch stays
    Clear(WhichRun),
}

#[derive(Args)]
pub struct Named {
    /// Its number in the report, its id, or a part of its title that no other has
    pub(super) item: String,
    #[command(flatten)]
    pub(super) run: WhichRun,
}

#[derive(Args)]
pub struct WhichRun {
    /// The branch of the run that you mean [default: this checkout's current run]
    #[arg(long, value_name = "BRANCH")]
    pub(super) branch: Option<String>,
}

#[derive(Args)]
pub struct Report {
    /// The branch of an earlier run [default: the last run]
    pub(super) branch: Option<String>,
    /// Print JSON
    #[arg(long)]
    pub(super) json: bool,
    /// Print the body of a pull request
    #[arg(long, conflicts_with = "json")]
    pub(super) markdown: bool,
    /// Write one page with the diffs, the logs and a timeline
    #[arg(long, value_name = "FILE", conflicts_with_all = ["json", "markdown"])]
    pub(super) html: Option<PathBuf>,
    /// Keep that page current until the run ends
    #[arg(long, requires = "html")]
    pub(super) follow: bool,
}

#[derive(Args)]
pub struct Audit {
    branch: String,
    /// Where the branch started [default: where it leaves the main branch]
    #[arg(long, value_name = "COMMIT")]
    base: Option<String>,
    /// A checklist to look at, besides those that the commits name
    #[arg(long, value_name = "FILE")]
    prd: Option<String>,
    /// Takes the place of the command that each commit records
    #[arg(long, value_name = "CMD")]
    verify: Option<String>,
    /// Prepares each commit [default: as recorded, or detected]
    #[arg(long, value_name = "CMD")]
    setup: Option<String>,
    /// How long one check may take [default: 30m]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    verify_timeout: Option<Duration>,
    /// The weakest evidence that holds: checked or proven
    #[arg(long, value_name = "EVIDENCE", value_parser = parse_evidence)]
    require: Option<Evidence>,
    /// Accept changes to existing tests that the checklist does not allow
    #[arg(long)]
    tests_may_change: bool,
    /// Believe the commits that say that a person has accepted them
    #[arg(long)]
    trust_accepted: bool,
    /// Accept the tests that fail where the branch started
    #[arg(long)]
    allow_known_failures: bool,
    /// The JUnit XML files that the checks write [default: as recorded]
    #[arg(long, value_name = "GLOB", value_parser = parse_report_glob)]
    test_report: Option<String>,
    /// Print a comment for a pull request
    #[arg(long, conflicts_with = "json")]
    pub(super) markdown: bool,
    /// Print JSON
    #[arg(long)]
    pub(super) json: bool,
}

impl Named {
    pub(super) fn options(&self, decision: Decision) -> Options {
        self.run.deciding(vec![(self.item.clone(), decision)])
    }
}

impl WhichRun {
    pub(super) fn branch(&self) -> Option<&str> {
        self.branch.as_deref()
    }

    pub(super) fn deciding(&self, decisions: Vec<(String, Decision)>) -> Options {
        let branch = self.branch.clone();
        Options { mode: Mode::Resume, branch, decisions, yes: true, ..Options::default() }
    }
}

impl Audit {
    pub(super) fn options(&self) -> AuditOptions {
        AuditOptions {
            branch: self.branch.clone(),
            base: self.base.clone(),
            prd: self.prd.clone(),
            verify: self.verify.clone(),
            setup: self.setup.clone(),
            verify_timeout: self.verify_timeout,
            trust_accepted: self.trust_accepted,
            require: self.require.unwrap_or_default(),
            tests_may_change: self.tests_may_change,
            allow_known_failures: self.allow_known_failures,
            test_report: self.test_report.clone(),
        }
    }
}
