//! Gets the checks' workspace to where verify fares as it does in the user's checkout, so that no model is
//! paid to repair a missing dependency or a missing `.env`.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use codeauto_core::internal::PermissionFile;
use codeauto_core::internal::text::one_line;

use super::baseline;
use super::checks::Checks;
use super::context::RunContext;
use super::workspaces::{self, uncommitted_instructions, users_environment};
use crate::check::{CheckRun, CommandResult};
use crate::disk;
use crate::error::{Error, Result, refuse};
use crate::git::{TreeId, names};
use crate::options::Options;
use crate::state::{Phase, Preparation, RunEvent, Runs};
use crate::workspace::{INCLUDE_FILE, IncludeList, Workspace, kinds};

/// What is larger is not tried, because it would have to be copied for each try.
const MAX_SUSPECT_FILES: usize = 5_000;
const MAX_SUSPECT_BYTES: u64 = 256 << 20;
/// After this, the files that explain a failure are not narrowed down any further.
const TIME_TO_NARROW: Duration = Duration::from_secs(120);
const MAX_NAMES_CHARS: usize = 600;

/// How the user can agree to copies of their files.
pub(super) struct Consent {
    may_ask: bool,
    /// Holds the last list that they have agreed to.
    approval_file: PathBuf,
}

/// A file or folder of the user's that the workspace lacks.
#[derive(Clone)]
struct Suspect {
    path: String,
    files: Vec<String>,
}

impl Consent {
    pub(super) fn new(runs: &Runs, options: &Options) -> Self {
        Self { may_ask: !options.yes, approval_file: runs.approval_file() }
    }

    async fn ask(&self, cx: &RunContext, question: String) -> Result<bool> {
        if !self.may_ask {
            return Ok(false);
        }
        let answer =
            cx.meter.unless_halted(cx.reporter.ask(format!("{question} [y/N]"), true)).await?;
        Ok(answer.is_some_and(|answer| ["y", "yes"].contains(&answer.to_lowercase().as_str())))
    }

    fn is_given(&self, cx: &RunContext, list: &IncludeList) -> Result<bool> {
        let approved = disk::read_json::<Vec<String>>(&self.approval_file)?;
        Ok(approved.as_ref() == Some(&list.patterns)
            || PermissionFile::is_trusted(cx.origin().git.host())?)
    }

    fn remember(&self, list: &IncludeList) -> Result<()> {
        disk::write_json(&self.approval_file, &list.patterns)
    }
}

/// Returns how verify has run on `base`, if there is a verify command.
pub(super) async fn prepare(
    cx: &RunContext,
    workspace: &mut Workspace,
    base: &TreeId,
    consent: &Consent,
) -> Result<Option<CheckRun>> {
    let mut list = IncludeList::read(cx.origin())?;
    let withheld = withhold_unless_agreed(cx, &mut list, consent).await?;
    include(cx, workspace, &list.files)?;
    let verified = set_up_and_verify(cx, workspace, base, list.has_environment).await?;
    let Some(failure) = verified.as_ref().map(|run| &run.result).filter(|it| !it.has_passed())
    else {
        return Ok(verified);
    };
    if let Some(names) = withheld {
        return refuse(format!(
            "verify fails without {names}, which {INCLUDE_FILE} lists. To have that copied, run codeauto trust, or leave out --yes and agree."
        ));
    }
    let needed = find_what_is_missing(cx, workspace, base, &list.files, failure).await?;
    if needed.is_empty() {
        return match Some(&failure.command) == cx.config.verify_command.as_ref() {
            true => Ok(verified),
            false => Err(setup_has_failed(failure)),
        };
    }
    offer_to_list(cx, &needed, consent).await?;
    let list = IncludeList::read(cx.origin())?;
    consent.remember(&list)?;
    include(cx, workspace, &list.files)?;
    let verified = set_up_and_verify(cx, workspace, base, list.has_environment).await?;
    match &verified {
        Some(run) if Some(&run.result.command) != cx.config.verify_command.as_ref() => {
            Err(setup_has_failed(&run.result))
        }
        _ => Ok(verified),
    }
}

fn setup_has_failed(failure: &CommandResult) -> Error {
    Error::Failed(format!("the setup failed. Give another with --setup.\n{failure}"))
}

/// A stranger's project could list the user's secrets, to have its checks read them. Returns the names of
/// the files that are then not copied.
async fn withhold_unless_agreed(
    cx: &RunContext,
    list: &mut IncludeList,
    consent: &Consent,
) -> Result<Option<String>> {
    for warning in &list.warnings {
        cx.reporter.warn(format!("{INCLUDE_FILE}: {warning}"));
    }
    if list.files.is_empty() || consent.is_given(cx, list)? {
        return Ok(None);
    }
    let names = one_line(&list.files.join(", "), MAX_NAMES_CHARS);
    let question =
        format!("{INCLUDE_FILE} lists {names}. May the model and the checks have a copy?");
    if consent.ask(cx, question).await? {
        return consent.remember(list).map(|()| None);
    }
    cx.reporter.warn(format!(
        "{INCLUDE_FILE} counts only after codeauto trust, or if you agree when you are asked. These are not copied: {names}"
    ));
    list.files.clear();
    Ok(Some(names))
}

fn include(cx: &RunContext, workspace: &mut Workspace, files: &[String]) -> Result<()> {
    workspace.expect_other_supplies();
    cx.slot.include(files)
}

/// Tries the ways to set up, from what a fresh clone would have to what the user's checkout has, and keeps
/// the first with which verify passes. If the setup fails, that is the result.
async fn set_up_and_verify(
    cx: &RunContext,
    workspace: &mut Workspace,
    base: &TreeId,
    lists_environment: bool,
) -> Result<Option<CheckRun>> {
    let environment = users_environment(cx);
    let mut first = cx.state().progress.preparation;
    first.borrows_environment |= lists_environment;
    let mut verified = try_preparation(cx, workspace, base, first).await?;
    if !has_passed(verified.as_ref()) && workspace.doubt_setup() {
        verified = try_preparation(cx, workspace, base, first).await?;
    }
    let mut chosen = first;
    if let Some(environment) = environment.filter(|_| !first.borrows_environment)
        && !has_passed(verified.as_ref())
    {
        chosen.borrows_environment = true;
        verified = try_preparation(cx, workspace, base, chosen).await?;
        if has_passed(verified.as_ref()) {
            cx.reporter.note(format!(
                "Verify needs packages that the project does not install, so it gets those of {}.",
                environment.users.display()
            ));
        }
    }
    let is_detected_setup = |run: &&CheckRun| {
        cx.config.setup_command.is_none()
            && Some(&run.result.command) != cx.config.verify_command.as_ref()
    };
    if let Some(failure) = verified.as_ref().filter(is_detected_setup) {
        let without = Preparation { skips_setup: true, ..chosen };
        let unprepared = try_preparation(cx, workspace, base, without).await?;
        if has_passed(unprepared.as_ref()) {
            cx.reporter.warn(format!(
                "The run installs nothing, because verify passes as it is and the setup does not. Give another with --setup.\n{}",
                failure.result
            ));
            chosen = without;
            verified = unprepared;
        }
    }
    workspaces::prepare(cx, workspace, chosen);
    cx.journal.record(RunEvent::Prepared { preparation: chosen })?;
    Ok(verified)
}

fn has_passed(verified: Option<&CheckRun>) -> bool {
    verified.is_none_or(|run| run.result.has_passed())
}

async fn try_preparation(
    cx: &RunContext,
    workspace: &mut Workspace,
    base: &TreeId,
    preparation: Preparation,
) -> Result<Option<CheckRun>> {
    workspaces::prepare(cx, workspace, preparation);
    cx.journal.enter(Phase::Setup)?;
    if let Some(failure) = workspace.check_out(base).await? {
        return Ok(Some(CheckRun::without_effects(failure, base)));
    }
    let mut checks = Checks::new(cx, workspace);
    checks.phase = Phase::Baseline;
    baseline::verify(cx, &mut checks, base).await
}

/// The user's uncommitted files with which the setup and verify get further than `failure`. No code of a
/// model's runs with them, and nothing that is printed meanwhile is kept.
async fn find_what_is_missing(
    cx: &RunContext,
    workspace: &mut Workspace,
    base: &TreeId,
    listed: &[String],
    failure: &CommandResult,
) -> Result<Vec<String>> {
    let mut needed = suspects(cx, workspace, base)?;
    let progress = &cx.state().progress;
    if needed.is_empty() || progress.head != cx.location.start_commit {
        return Ok(Vec::new());
    }
    let verify = cx.config.verify_command.as_deref().unwrap_or("true");
    let mut score_with = async |suspects: &[Suspect]| -> Result<(bool, bool, Option<u64>)> {
        let more = suspects.iter().flat_map(|suspect| &suspect.files);
        include(cx, workspace, &Vec::from_iter(listed.iter().chain(more).cloned()))?;
        Ok(score(&workspace.run_in_secret(base, &[], verify).await?, verify))
    };
    let best = score_with(&needed).await?;
    if best <= score(failure, verify) {
        needed.clear();
    }
    let started = Instant::now();
    let mut index = 0;
    while index < needed.len() && needed.len() > 1 && started.elapsed() < TIME_TO_NARROW {
        let mut fewer = needed.clone();
        fewer.remove(index);
        if score_with(&fewer).await? >= best {
            needed = fewer;
        } else {
            index += 1;
        }
    }
    include(cx, workspace, listed)?;
    workspace.check_out_files(base)?;
    Ok(needed.into_iter().map(|suspect| suspect.path).collect())
}

/// The higher, the further the setup and verify have got.
fn score(result: &CommandResult, verify: &str) -> (bool, bool, Option<u64>) {
    (result.has_passed(), result.command == verify, result.tests.passed.filter(|count| *count > 0))
}

fn suspects(cx: &RunContext, workspace: &mut Workspace, base: &TreeId) -> Result<Vec<Suspect>> {
    let origin = cx.origin();
    let instructions = uncommitted_instructions(cx);
    workspace.check_out_files(base)?;
    let mut suspects = Vec::new();
    let mut room = MAX_SUSPECT_BYTES;
    for path in cx.users_files.outside_git() {
        let is_ours =
            path.contains(".codeauto/") || *path == cx.plan_file.path || path == INCLUDE_FILE;
        let is_made_anew = kinds::is_cache(origin.root(), path)
            || kinds::is_environment(origin.root(), path)
            || kinds::is_bytecode(path);
        if is_ours || is_made_anew || instructions.contains(path) || workspace.has(path) {
            continue;
        }
        // A folder that cannot be read is none that verify reads.
        let files = disk::files(&origin.file(path)).unwrap_or_default();
        let size: u64 = files.iter().map(|file| file.metadata().map_or(0, |it| it.len())).sum();
        if files.len() <= MAX_SUSPECT_FILES && size <= room {
            room -= size;
            let files =
                files.iter().filter_map(|file| names::of_path(origin.root(), file)).collect();
            suspects.push(Suspect { path: path.clone(), files });
        }
    }
    Ok(suspects)
}

async fn offer_to_list(cx: &RunContext, needed: &[String], consent: &Consent) -> Result<()> {
    let (ignored, untracked): (Vec<_>, Vec<_>) =
        needed.iter().cloned().partition(|path| cx.users_files.ignored.contains(path));
    let named = |paths: &[String]| one_line(&paths.join(", "), MAX_NAMES_CHARS);
    if !untracked.is_empty() {
        return refuse(format!(
            "verify needs {}, which no commit has, and a run works from the last commit. Commit that, or have git ignore it and list it in {INCLUDE_FILE}.",
            named(&untracked)
        ));
    }
    let finding = format!(
        "verify needs {}, which git ignores, so the run's workspaces lack it",
        named(&ignored)
    );
    let question = format!(
        "Your {finding}. Add it to {INCLUDE_FILE}, so that the model and the checks get a copy?"
    );
    if consent.ask(cx, question).await? {
        return IncludeList::extend(cx.origin(), &ignored);
    }
    let lines = Vec::from_iter(ignored.iter().map(|path| IncludeList::pattern_for(path)));
    refuse(format!(
        "{finding}. Have --setup make it, or put these lines in {INCLUDE_FILE} at the repository's root and run codeauto trust:\n{}",
        lines.join("\n")
    ))
}
