//! `autodev audit`: whether a branch's ticks hold, or for a branch without items whether its change does,
//! from git alone. The JSON is a released interface.

mod finding;
mod history;
mod render;
mod replay;
mod rest;
mod rules;
mod ticks;
mod verifier;
mod workspace;

use std::collections::HashMap;
use std::time::Duration;

use codeauto_core::{AgentBuilder, CancellationToken};
use serde::Serialize;

use self::finding::{Finding, Standing};
use self::history::Branch;
use self::replay::Replay;
use self::ticks::Tick;
use self::workspace::AuditWorkspace;
use crate::check::USUAL_TIMEOUT;
use crate::error::{Error, Result, refuse};
use crate::git::{CommitId, Git, Origin};
use crate::plan::Evidence;
use crate::reporter::Reporter;
use crate::thread::on_own_thread;
use crate::workspace::INCLUDE_FILE;

/// Where a branch may have started, if the user does not say.
const USUAL_BASES: [&str; 6] =
    ["origin/HEAD", "origin/main", "origin/master", "main", "master", "HEAD"];
const LOCAL_BASES: [&str; 2] = ["refs/heads/main", "refs/heads/master"];
const ITEM_COMMITS: &str = "--grep=^Autodev-Item: ";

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
    /// Believe the commits that say that a person has accepted them.
    pub trust_accepted: bool,
    pub allow_known_failures: bool,
    pub test_report: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Audit {
    pub holds: bool,
    branch: String,
    base: CommitId,
    ticks: Vec<Finding>,
    /// The branch as one change, if no commit of autodev's has made a tick.
    change: Option<Finding>,
    /// What a reviewer should know, and what is not wrong.
    notes: Vec<String>,
    /// What is wrong with the last commit, apart from any one tick.
    problems: Vec<String>,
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
    let origin = Origin::open(&agents.host()?)?;
    let git = &origin.git;
    if git.run(&["rev-parse", "--is-shallow-repository"])? == "true" {
        return refuse("an audit needs the whole history. Run git fetch --unshallow.");
    }
    if options.require == Evidence::Confirmed {
        return refuse(
            "git cannot show what a coder has seen, so an audit grades nothing as confirmed. Pass --require proven.",
        );
    }
    let tip = git.commit_named(&options.branch)?;
    let base = match &options.base {
        Some(base) => CommitId::new(git.run(&["merge-base", &git.commit_named(base)?, &tip])?),
        None => find_base(git, &tip)?,
    };
    let commits = git.commits(&base, &tip)?;
    if commits.is_empty() {
        return refuse(format!(
            "{} has no commit after {base:.7}, so there is nothing to audit. Name where it started with --base.",
            options.branch
        ));
    }
    let ticks = ticks::find(git, &base, &commits, options.prd.as_deref())?;
    let branch = Branch { base: &base, tip: &tip, commits: &commits, ticks: &ticks };
    let timeout = options.verify_timeout.unwrap_or(USUAL_TIMEOUT);
    let commands = Vec::from_iter(options.verify.iter().chain(&options.setup));
    let workspace = AuditWorkspace::new(
        &origin,
        &tip,
        agents,
        &commands,
        timeout,
        reporter.clone(),
        interrupt,
    )?;
    if origin.file(INCLUDE_FILE).exists() {
        reporter.warn(format!(
            "An audit runs the branch's commands, so it gets none of the files that {INCLUDE_FILE} lists. \
             If the checks need one, have --setup make it, as with cp .env.example .env."
        ));
    }
    let own_git = workspace.repo.git.clone();
    let mut replay = Replay::new(&own_git, options, branch, workspace);
    let commands = replay.rules.last_commands();
    let mut notes = replay.verifier.learn_baseline(&commands, options.allow_known_failures).await?;
    let change = if branch.has_items() { None } else { Some(replay.judge_whole().await?) };
    let mut findings = judge_ticks(&mut replay, change.as_ref(), &reporter).await?;
    notes.extend(branch.account_for_reverts(&mut findings));
    let mut problems = Vec::new();
    if change.as_ref().is_none_or(|change| change.status == Standing::Holds) || !ticks.is_empty() {
        problems = rest::recheck(&mut replay, &mut findings, &reporter).await?;
    }
    let holds = problems.is_empty()
        && findings.iter().chain(&change).all(|it| it.status != Standing::False);
    let branch = options.branch.clone();
    Ok(Audit { holds, branch, base: base.clone(), ticks: findings, change, notes, problems })
}

/// `whole` is what was found of a branch that has no items' commits.
async fn judge_ticks(
    replay: &mut Replay<'_>,
    whole: Option<&Finding>,
    reporter: &Reporter,
) -> Result<Vec<Finding>> {
    let ticks = replay.branch.ticks;
    let mut findings = Vec::new();
    let mut judged = HashMap::new();
    for (index, tick) in ticks.iter().enumerate() {
        let commit = &tick.commit.id;
        let item = &tick.item;
        reporter.note(format!("[{}/{}] {commit:.7} {}", index + 1, ticks.len(), item.text));
        // The items that share a commit stand and fall with the one that it names first.
        let is_first = |other: &&Tick<'_>| {
            other.commit.id == *commit
                && tick.trailers().is_some_and(|trailers| trailers.item == other.item.id)
        };
        let main = ticks.iter().find(is_first).unwrap_or(tick);
        let finding = match judged.remove(&(commit, &main.item.id)) {
            Some(finding) => finding,
            None => replay.judge(main, whole).await?,
        };
        findings.push(Finding {
            id: item.id.clone(),
            text: item.text.clone(),
            ..Finding::clone(&finding)
        });
        judged.insert((commit, &main.item.id), finding);
    }
    Ok(findings)
}

/// Where the branch leaves the main line, or else the commit before its first item.
fn find_base(git: &Git, tip: &CommitId) -> Result<CommitId> {
    let mut forks = USUAL_BASES.iter().filter_map(|other| git.merge_base(other, tip));
    let before_first_item = || {
        let items = git.try_run(&["rev-list", "--topo-order", ITEM_COMMITS, tip])?;
        git.resolve(&format!("{}^", items.lines().last()?))
    };
    let Some(mut base) = forks.find(|fork| fork != tip).or_else(before_first_item) else {
        return refuse("it is not clear where the branch started. Name that commit with --base.");
    };
    // The user's own main branch may have commits that they have not pushed.
    for fork in LOCAL_BASES.iter().filter_map(|other| git.merge_base(other, tip)) {
        let items = git.run(&["rev-list", ITEM_COMMITS, &format!("{base}..{fork}")])?;
        if fork != *tip && git.is_ancestor(&base, &fork) && items.is_empty() {
            base = fork;
        }
    }
    Ok(base)
}
