//! `autodev audit`: whether a branch's ticks hold, from git alone. The JSON is a released interface.

mod replay;
mod ticks;

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use codeauto_core::text::count;
use codeauto_core::{AgentBuilder, CancellationToken};
use serde::Serialize;

use self::replay::Replayer;
use self::ticks::Tick;
use crate::error::{Error, Result, refuse};
use crate::git::{Commit, Git};
use crate::progress::Reporter;
use crate::proof::Evidence;
use crate::trailers::Trailers;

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
    base: String,
    ticks: Vec<Finding>,
    /// What is wrong with the last commit, apart from any one tick.
    problems: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize)]
struct Finding {
    id: String,
    text: String,
    commit: String,
    status: Standing,
    /// What the replay has shown, whatever the commit says.
    evidence: Option<Evidence>,
    /// The commands that exited 0.
    checks: Vec<String>,
    /// Why it is false, or what a reviewer should know.
    remarks: Vec<String>,
    #[serde(skip)]
    leaves_verify_red: bool,
    /// The box only checks, so there is no change to prove.
    #[serde(skip)]
    only_checks: bool,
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
    let git = Git::open(&agents.host()?)?;
    if git.run(&["rev-parse", "--is-shallow-repository"])? == "true" {
        return refuse("an audit needs the whole history. Run git fetch --unshallow.");
    }
    let tip = git.commit_named(&options.branch)?;
    let base = match &options.base {
        Some(base) => git.run(&["merge-base", &git.commit_named(base)?, &tip])?,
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
    let replayer = Replayer::new(&git, &tip, agents, &options, &reporter)?;
    let replaying = async {
        let (mut findings, mut judged) = (Vec::new(), HashMap::new());
        for (index, tick) in ticks.iter().enumerate() {
            reporter.note(format!(
                "[{}/{}] {:.7} {}",
                index + 1,
                ticks.len(),
                tick.commit.id,
                tick.item.text
            ));
            // Tests that waited for their code stand and fall with the item that brought it.
            let is_main = |other: &&Tick<'_>| {
                other.commit.id == tick.commit.id
                    && tick.trailers().is_some_and(|trailers| trailers.item == other.item.id)
            };
            let main = ticks.iter().find(is_main).unwrap_or(tick);
            let key = (&main.commit.id, &main.item.id);
            let finding = match judged.get(&key) {
                Some(finding) => Finding::clone(finding),
                None => replayer.judge(main).await?,
            };
            findings.push(Finding {
                id: tick.item.id.clone(),
                text: tick.item.text.clone(),
                ..finding.clone()
            });
            judged.insert(key, finding);
        }
        let others = other_work(&git, &commits, &ticks)?;
        let problems = replayer.recheck(&tip, &others, &ticks, &mut findings).await?;
        Ok::<_, Error>((findings, problems))
    };
    let interrupted = || Error::Failed("the audit was interrupted".to_owned());
    let (ticks, problems) =
        interrupt.run_until_cancelled(replaying).await.ok_or_else(interrupted)??;
    let holds = problems.is_empty() && ticks.iter().all(|tick| tick.status != Standing::False);
    Ok(Audit { holds, branch: options.branch.clone(), base, ticks, problems })
}

/// Where the branch leaves the main line, or else the commit before its first item.
fn find_base(git: &Git, tip: &str) -> Result<String> {
    let mut forks = USUAL_BASES.iter().filter_map(|other| git.ask(&["merge-base", other, tip]));
    let first_item = || {
        let items = git.ask(&["rev-list", "--topo-order", "--grep=^Autodev-Item: ", tip])?;
        git.resolve(&format!("{}^", items.lines().last()?))
    };
    forks.find(|fork| fork != tip).or_else(first_item).map_or_else(
        || refuse("it is not clear where the branch started. Name that commit with --base."),
        Ok,
    )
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
            if git.changed_paths(parent, &commit.id)?.iter().any(|path| !path.ends_with(".md")) {
                others.push(commit);
                break;
            }
        }
    }
    Ok(others)
}

impl Finding {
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
        self.problems.iter().try_for_each(|problem| writeln!(f, "\n{problem}"))?;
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
