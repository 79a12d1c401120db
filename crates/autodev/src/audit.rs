//! `autodev audit`: whether a branch's ticks hold, from git alone. The JSON is a released interface.

mod clone;
mod replay;
mod ticks;

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use codeauto_core::internal::text::count;
use codeauto_core::{AgentBuilder, CancellationToken};
use serde::Serialize;

use self::clone::SandboxedClone;
use self::replay::Replay;
use self::ticks::Tick;
use crate::check::USUAL_TIMEOUT;
use crate::error::{Error, Result, refuse};
use crate::git::{Commit, CommitId, Git};
use crate::plan::{Evidence, ItemId};
use crate::state::Landed;
use crate::state::reporter::Reporter;
use crate::state::trailers::Trailers;
use crate::thread::on_own_thread;

/// Where a branch may have started, if the user does not say.
const USUAL_BASES: [&str; 6] =
    ["origin/HEAD", "origin/main", "origin/master", "main", "master", "HEAD"];

#[derive(Debug, Clone, Default)]
pub struct AuditOptions {
    pub branch: String,
    pub base: Option<String>,
    pub prd: Option<String>,
    /// These two take the place of what the commits record.
    pub verify: Option<String>,
    pub setup: Option<String>,
    pub verify_timeout: Option<Duration>,
    pub require: Evidence,
    /// What a commit says of this counts for nothing.
    pub tests_may_change: bool,
}

#[derive(Debug, Serialize)]
pub struct Audit {
    pub holds: bool,
    branch: String,
    base: CommitId,
    ticks: Vec<Finding>,
    /// What is wrong with the last commit, apart from any one tick.
    problems: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize)]
struct Finding {
    id: ItemId,
    text: String,
    commit: CommitId,
    status: Standing,
    /// What the replay has shown, whatever the commit says.
    evidence: Option<Evidence>,
    /// The commands that exited 0.
    checks: Vec<String>,
    /// Why it is false, or what a reviewer should know.
    remarks: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum Standing {
    #[default]
    Holds,
    False,
    /// It was ticked already when the checklist came into git.
    Unaudited,
}

pub async fn audit(
    agents: AgentBuilder,
    options: AuditOptions,
    reporter: Reporter,
    interrupt: &CancellationToken,
) -> Result<Audit> {
    let work =
        async move |reporter, interrupt| audit_here(agents, &options, reporter, interrupt).await;
    match on_own_thread(reporter, interrupt, work).await {
        Err(Error::Halted) => Err(Error::Failed("the audit was interrupted".to_owned())),
        ended => ended,
    }
}

async fn audit_here(
    agents: AgentBuilder,
    options: &AuditOptions,
    reporter: Reporter,
    interrupt: CancellationToken,
) -> Result<Audit> {
    let git = Git::open(&agents.host()?)?;
    if git.run(&["rev-parse", "--is-shallow-repository"])? == "true" {
        return refuse("an audit needs the whole history. Run git fetch --unshallow.");
    }
    let tip = git.commit_named(&options.branch)?;
    let base = match &options.base {
        Some(base) => CommitId::new(git.run(&["merge-base", &git.commit_named(base)?, &tip])?),
        None => find_base(&git, &tip)?,
    };
    let commits = git.commits(&base, &tip)?;
    let ticks = ticks::find(&git, &base, &commits, options.prd.as_deref())?;
    if ticks.is_empty() {
        return refuse(format!(
            "{} ticks no box after {base:.7}, so there is nothing to audit. Name where it started with --base, or its checklist with --prd.",
            options.branch
        ));
    }
    let timeout = options.verify_timeout.unwrap_or(USUAL_TIMEOUT);
    let clone = SandboxedClone::new(&git, &tip, agents, timeout, reporter.clone(), interrupt)?;
    let mut replay = Replay::new(&git, options, &commits, &ticks, clone);
    let (mut findings, mut judged) = (Vec::new(), HashMap::new());
    for (index, tick) in ticks.iter().enumerate() {
        let (commit, item) = (&tick.commit.id, &tick.item);
        reporter.note(format!("[{}/{}] {commit:.7} {}", index + 1, ticks.len(), item.text));
        // Tests that waited for their code stand and fall with the item that brought it.
        let brings_code = |other: &&Tick<'_>| {
            other.commit.id == *commit
                && tick.trailers().is_some_and(|trailers| trailers.item == other.item.id)
        };
        let main = ticks.iter().find(brings_code).unwrap_or(tick);
        let finding = match judged.remove(&(commit, &main.item.id)) {
            Some(finding) => finding,
            None => replay.judge(main).await?,
        };
        findings.push(Finding {
            id: item.id.clone(),
            text: item.text.clone(),
            ..Finding::clone(&finding)
        });
        judged.insert((commit, &main.item.id), finding);
    }
    let others = other_work(&git, &commits, &ticks)?;
    let problems = replay.recheck(&tip, &others, &mut findings, &reporter).await?;
    let holds = problems.is_empty() && findings.iter().all(|tick| tick.status != Standing::False);
    Ok(Audit { holds, branch: options.branch.clone(), base, ticks: findings, problems })
}

/// Where the branch leaves the main line, or else the commit before its first item.
fn find_base(git: &Git, tip: &CommitId) -> Result<CommitId> {
    let mut forks = USUAL_BASES.iter().filter_map(|other| git.merge_base(other, tip));
    let before_first_item = || {
        let items = git.try_run(&["rev-list", "--topo-order", "--grep=^Autodev-Item: ", tip])?;
        git.resolve(&format!("{}^", items.lines().last()?))
    };
    match forks.find(|fork| fork != tip).or_else(before_first_item) {
        Some(base) => Ok(base),
        None => refuse("it is not clear where the branch started. Name that commit with --base."),
    }
}

/// The commits that no check has seen, and that change more than documents.
fn other_work<'a>(git: &Git, commits: &'a [Commit], ticks: &[Tick<'_>]) -> Result<Vec<&'a Commit>> {
    let mut others = Vec::new();
    let is_replayed = |commit: &&Commit| {
        Trailers::parse(&commit.message).is_some()
            && ticks.iter().any(|tick| tick.commit.id == commit.id)
    };
    for commit in commits.iter().filter(|commit| !is_replayed(commit)) {
        for parent in &commit.parents {
            if git
                .changed_paths(&parent.tree(), &commit.id.tree())?
                .iter()
                .any(|path| !path.ends_with(".md"))
            {
                others.push(commit);
                break;
            }
        }
    }
    Ok(others)
}

impl Finding {
    fn of(tick: &Tick<'_>) -> Self {
        let (id, text) = (tick.item.id.clone(), tick.item.text.clone());
        Self { id, text, commit: tick.commit.id.clone(), ..Self::default() }
    }

    fn confirm(&mut self, landed: &Landed) {
        (self.evidence, self.checks) = (Some(landed.evidence()), landed.passed.clone());
        if let Some(change) = landed.changed_tests.first() {
            self.remarks.push(format!("It changes tests, as it may. {change}"));
        }
        if landed.leaves_verify_red {
            self.remarks.push("Verify was red before this item, and after it.".to_owned());
        }
    }

    fn refute(&mut self, reason: String) {
        (self.status, self.evidence) = (Standing::False, None);
        self.remarks.push(reason);
    }
}

impl Display for Audit {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for tick in &self.ticks {
            writeln!(f, "{:9}  {:.7}  {}", tick.status, tick.commit, tick.text)?;
            let checks: String =
                tick.checks.iter().map(|check| format!(" · `{check}` passes")).collect();
            let evidence = tick.evidence.map(|evidence| format!("{evidence}{checks}"));
            for line in evidence.iter().chain(&tick.remarks).flat_map(|text| text.lines()) {
                writeln!(f, "{:20}{line}", "")?;
            }
        }
        for problem in &self.problems {
            writeln!(f, "\n{problem}")?;
        }
        let number = |status| self.ticks.iter().filter(|tick| tick.status == status).count();
        write!(
            f,
            "\nThe audit of {} since {:.7} {}. Of {}: {} true, {} false, {} unaudited.",
            self.branch,
            self.base,
            if self.holds { "passes" } else { "fails" },
            count(self.ticks.len(), "tick"),
            number(Standing::Holds),
            number(Standing::False),
            number(Standing::Unaudited),
        )
    }
}
