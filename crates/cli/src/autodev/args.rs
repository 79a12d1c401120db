use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand, ValueEnum};
use codeauto_autodev::{
    AuditOptions, Decision, Evidence, Grouping, Ladder, Mode, OnFailure, Options, parse_duration,
    parse_report_glob, parse_workers,
};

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
        common: Common,
        #[command(flatten)]
        run: WhichRun,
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
pub struct Run {
    /// The checklist [default: PRD.md or tasks/todo.md]
    #[arg(long, value_name = "FILE", help_heading = "The work")]
    prd: Option<String>,
    /// What an item is: headings or boxes [default: a heading that names a task or story, else a box]
    #[arg(long, value_name = "KIND", value_parser = parse_grouping, hide_short_help = true, help_heading = "The work")]
    items: Option<Grouping>,
    /// What the work is for. Without a checklist, the model drafts one from it. An empty folder becomes a repository
    #[arg(long, value_name = "TEXT", help_heading = "The work")]
    goal: Option<String>,
    /// Have a checklist drafted for the goal, even if the project has one
    #[arg(
        long,
        requires = "goal",
        conflicts_with = "prd",
        hide_short_help = true,
        help_heading = "The work"
    )]
    draft: bool,
    /// Take the work from this issue on GitHub or GitLab. With --prd, the branch keeps the plan in that file
    #[arg(long, value_name = "NUMBER_OR_URL", conflicts_with_all = ["items", "goal"], help_heading = "The work")]
    pub(super) issue: Option<String>,
    /// Do each open issue that has this label, in a run of its own. With --issue, only that one
    #[arg(long, value_name = "NAME", conflicts_with_all = ["prd", "items", "goal", "item", "json"], hide_short_help = true, help_heading = "The work")]
    pub(super) label: Option<String>,
    /// At the end, push what is verified and open a draft pull request
    #[arg(long, help_heading = "The result")]
    pub(super) pr: bool,
    /// continue the unfinished run, or reset: start a new one and keep the old branch
    #[arg(long, value_enum, default_value_t, hide_short_help = true, help_heading = "The work")]
    mode: StartMode,
    /// Leave this checkout on its branch when the run ends
    #[arg(long, hide_short_help = true, help_heading = "The result")]
    worktree: bool,
    /// Do only the item with this id, and write no docs
    #[arg(long, value_name = "ID", hide_short_help = true, help_heading = "The work")]
    item: Option<String>,
    #[command(flatten)]
    pub(super) common: Common,
}

#[derive(Args)]
pub struct Integrate {
    /// Branches that runs have made, such as origin/items/login
    #[arg(required = true, value_name = "BRANCH")]
    branches: Vec<String>,
    /// Leave an item that cannot land to you, and do not have the model redo it
    #[arg(long, hide_short_help = true)]
    no_redo: bool,
    /// The checklist [default: PRD.md or tasks/todo.md]
    #[arg(long, value_name = "FILE", help_heading = "The work")]
    prd: Option<String>,
    /// What an item is: headings or boxes [default: a heading that names a task or story, else a box]
    #[arg(long, value_name = "KIND", value_parser = parse_grouping, hide_short_help = true, help_heading = "The work")]
    items: Option<Grouping>,
    /// continue the unfinished run, or reset: start a new one and keep the old branch
    #[arg(long, value_enum, default_value_t, hide_short_help = true, help_heading = "The work")]
    mode: StartMode,
    /// Leave this checkout on its branch when the run ends
    #[arg(long, hide_short_help = true, help_heading = "The result")]
    worktree: bool,
    #[command(flatten)]
    pub(super) common: Common,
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
    #[arg(long, value_name = "TEXT", hide_short_help = true, help_heading = "The work")]
    done_when: Option<String>,
    /// The files that items may change. Repeatable
    #[arg(long, value_name = "GLOB", hide_short_help = true, help_heading = "The work")]
    scope: Vec<String>,
    /// The command that must exit 0 before each commit [default: detected]
    #[arg(long, value_name = "CMD", help_heading = "Checks")]
    verify: Option<String>,
    /// How long one check may take [default: 30m]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, hide_short_help = true, help_heading = "Checks")]
    verify_timeout: Option<Duration>,
    /// Let every item change existing tests
    #[arg(long, hide_short_help = true, help_heading = "Checks")]
    tests_may_change: bool,
    /// Go on beside the tests that fail before the run
    #[arg(long, hide_short_help = true, help_heading = "Checks")]
    allow_known_failures: bool,
    /// The JUnit XML files that the checks write, for a test runner that autodev does not know
    #[arg(long, value_name = "GLOB", value_parser = parse_report_glob, hide_short_help = true, help_heading = "Checks")]
    test_report: Option<String>,
    /// Have a fresh context write tests from each item's text, which the coder has to pass unseen [default: the run's model]
    #[arg(long, value_name = "MODEL", num_args = 0..=1, default_missing_value = "", hide_short_help = true, help_heading = "Checks")]
    acceptance: Option<String>,
    /// Send weaker evidence back to the model: checked, proven or confirmed
    #[arg(long, value_name = "EVIDENCE", value_parser = parse_evidence, hide_short_help = true, help_heading = "Checks")]
    require: Option<Evidence>,
    /// Skip the extra runs of the checks that prove an item. Items are then only checked
    #[arg(long, hide_short_help = true, help_heading = "Checks")]
    no_prove: bool,
    /// The model that reviews each item, in a fresh, read-only context [default: the run's model]
    #[arg(long, value_name = "MODEL", num_args = 0..=1, default_missing_value = "", hide_short_help = true, help_heading = "Checks")]
    review: Option<String>,
    /// Tick items that no reviewer has seen. The report and the commits say so
    #[arg(long, conflicts_with = "review", hide_short_help = true, help_heading = "Checks")]
    no_review: bool,
    /// Who writes the code: claude, codex, gemini, opencode, acp:COMMAND or cmd:COMMAND [default: codeauto]
    #[arg(long, value_name = "CODER", help_heading = "Coders")]
    coder: Option<String>,
    /// How long one turn of an outside coder may take [default: 1h]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, hide_short_help = true, help_heading = "Coders")]
    coder_timeout: Option<Duration>,
    /// The models that try each item in turn, with their attempts, such as cheap:2,strong
    #[arg(long, value_name = "MODELS", hide_short_help = true, help_heading = "Coders")]
    ladder: Option<Ladder>,
    /// How many items to work on at once, each in a workspace of its own
    #[arg(long, value_name = "N", value_parser = parse_workers, help_heading = "Coders")]
    parallel: Option<usize>,
    /// Gets a JSON event on its stdin when an item needs you and when the run ends
    #[arg(long, value_name = "CMD", hide_short_help = true, help_heading = "The result")]
    notify: Option<String>,
    /// What to do when an item fails twice: skip or stop [default: skip]
    #[arg(long, value_name = "ACTION", hide_short_help = true, help_heading = "Coders")]
    on_failure: Option<OnFailure>,
    /// Installs the dependencies in a workspace [default: detected]
    #[arg(long, value_name = "CMD", hide_short_help = true, help_heading = "Checks")]
    setup: Option<String>,
    /// The commits' subjects: autodev, conventional, or a line such as 'ABC-1 {title}' [default: the first of those two that the commit-msg hook takes]
    #[arg(long, value_name = "FORMAT", hide_short_help = true, help_heading = "The result")]
    commit_format: Option<String>,
    /// Where TASKS.md, VALIDATION.md and RISKS.md go [default: docs/harness]
    #[arg(long, value_name = "DIR", hide_short_help = true, help_heading = "The result")]
    docs: Option<String>,
    /// Write no docs
    #[arg(long, conflicts_with = "docs", hide_short_help = true, help_heading = "The result")]
    no_docs: bool,
    /// Answers an item's question. Repeatable, in the report's order
    #[arg(long, value_name = "TEXT", hide_short_help = true, help_heading = "The work")]
    answer: Vec<String>,
    /// Ask nothing
    #[arg(long, short)]
    yes: bool,
    /// Print the report as JSON
    #[arg(long)]
    pub(super) json: bool,
    /// How many items to try [default: 100]
    #[arg(long, value_name = "N", help_heading = "Limits", hide_short_help = true)]
    max_iterations: Option<u32>,
    /// Input and output tokens, over the whole run
    #[arg(long, value_name = "N", help_heading = "Limits", hide_short_help = true)]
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

fn parse_evidence(text: &str) -> Result<Evidence, &'static str> {
    text.parse().map_err(|_| "expected checked, proven or confirmed")
}

fn parse_grouping(text: &str) -> Result<Grouping, &'static str> {
    text.parse()
        .ok()
        .filter(|grouping| *grouping != Grouping::Flat)
        .ok_or("expected headings or boxes")
}

impl From<StartMode> for Mode {
    fn from(mode: StartMode) -> Self {
        if mode == StartMode::Reset { Self::Reset } else { Self::Continue }
    }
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

impl Run {
    pub(super) fn options(&self) -> Options {
        Options {
            mode: self.mode.into(),
            items: self.items,
            prd: self.prd.clone(),
            goal: self.goal.clone(),
            draft: self.draft,
            worktree: self.worktree,
            item: self.item.clone(),
            ..self.common.options()
        }
    }
}

impl Integrate {
    pub(super) fn options(&self) -> Options {
        Options {
            mode: self.mode.into(),
            items: self.items,
            prd: self.prd.clone(),
            worktree: self.worktree,
            sources: self.branches.clone(),
            no_redo: self.no_redo,
            ..self.common.options()
        }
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

impl Common {
    pub(super) fn options(&self) -> Options {
        Options {
            done_when: self.done_when.clone(),
            scope: self.scope.clone(),
            verify: self.verify.clone(),
            verify_timeout: self.verify_timeout,
            tests_may_change: self.tests_may_change,
            require: self.require,
            allow_known_failures: self.allow_known_failures,
            test_report: self.test_report.clone(),
            acceptance: self.acceptance.clone(),
            no_prove: self.no_prove,
            review: self.review.clone(),
            no_review: self.no_review,
            coder: self.coder.clone(),
            coder_timeout: self.coder_timeout,
            ladder: self.ladder.clone(),
            parallel: self.parallel,
            notify: self.notify.clone(),
            commit_format: self.commit_format.clone(),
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
