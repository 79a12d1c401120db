//! The flags with which a run begins.

use clap::{Args, ValueEnum};
use codeauto_autodev::{Grouping, Mode, Options};

use super::common::Common;
use super::values::parse_grouping;

#[derive(Args)]
#[command(next_help_heading = "The work")]
pub struct Run {
    #[command(flatten)]
    start: Start,
    /// What the work is for. Without a checklist, the model drafts one from it. An empty folder becomes a repository
    #[arg(long, value_name = "TEXT")]
    goal: Option<String>,
    /// Have a checklist drafted for the goal, even if the project has one
    #[arg(long, requires = "goal", conflicts_with = "prd", hide_short_help = true)]
    draft: bool,
    /// Take the work from this issue on GitHub or GitLab. With --prd, the branch keeps the plan in that file
    #[arg(long, value_name = "NUMBER_OR_URL", conflicts_with_all = ["items", "goal"])]
    pub issue: Option<String>,
    /// Do each open issue that has this label, in a run of its own. With --issue, only that one
    #[arg(long, value_name = "NAME", conflicts_with_all = ["prd", "items", "goal", "item", "json"], hide_short_help = true)]
    pub label: Option<String>,
    /// Do only the item with this id, and write no docs
    #[arg(long, value_name = "ID", hide_short_help = true)]
    item: Option<String>,
    /// At the end, push what is verified and open a draft pull request
    #[arg(long, help_heading = "The result")]
    pub pr: bool,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Integrate {
    /// Branches that runs have made, such as origin/items/login
    #[arg(required = true, value_name = "BRANCH")]
    branches: Vec<String>,
    /// Leave an item that cannot land to you, and do not have the model redo it
    #[arg(long, hide_short_help = true)]
    no_redo: bool,
    #[command(flatten)]
    start: Start,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
#[command(next_help_heading = "The work")]
struct Start {
    /// The checklist [default: PRD.md or tasks/todo.md]
    #[arg(long, value_name = "FILE")]
    prd: Option<String>,
    /// What an item is: headings or boxes [default: a heading that names a task or story, else a box]
    #[arg(long, value_name = "KIND", value_parser = parse_grouping, hide_short_help = true)]
    items: Option<Grouping>,
    /// continue the unfinished run, or reset: start a new one and keep the old branch
    #[arg(long, value_enum, default_value_t, hide_short_help = true)]
    mode: StartMode,
    /// Leave this checkout on its branch when the run ends
    #[arg(long, hide_short_help = true, help_heading = "The result")]
    worktree: bool,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum StartMode {
    #[default]
    Continue,
    Reset,
}

impl Run {
    pub fn options(&self) -> Options {
        Options {
            goal: self.goal.clone(),
            draft: self.draft,
            item: self.item.clone(),
            ..self.start.options(&self.common)
        }
    }
}

impl Integrate {
    pub fn options(&self) -> Options {
        Options {
            sources: self.branches.clone(),
            no_redo: self.no_redo,
            ..self.start.options(&self.common)
        }
    }
}

impl Start {
    fn options(&self, common: &Common) -> Options {
        Options {
            mode: if self.mode == StartMode::Reset { Mode::Reset } else { Mode::Continue },
            items: self.items,
            prd: self.prd.clone(),
            worktree: self.worktree,
            ..common.options()
        }
    }
}
