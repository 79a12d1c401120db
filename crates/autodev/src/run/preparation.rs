//! Gets the checks' workspace to where verify fares as it does in the user's checkout, so that no model is
//! paid to repair a missing dependency or a missing `.env`.

use codeauto_core::internal::text::one_line;

use super::checks::Checks;
use super::consent::Consent;
use super::context::RunContext;
use super::missing_files::{self, Missing};
use super::workspaces::{self, users_environment};
use super::{baseline, secrets};
use crate::check::{CheckRun, CommandResult};
use crate::error::{Error, Result, refuse};
use crate::git::TreeId;
use crate::state::{Phase, Preparation, RunEvent};
use crate::workspace::{INCLUDE_FILE, IncludeList, Workspace};

const MAX_NAMES_CHARS: usize = 600;

/// Returns how verify has run on `base`, if there is a verify command.
pub(super) async fn prepare(
    cx: &RunContext,
    workspace: &mut Workspace,
    base: &TreeId,
    consent: &Consent,
) -> Result<Option<CheckRun>> {
    let mut list = IncludeList::read(cx.origin())?;
    let withheld = withhold_unless_agreed(cx, &mut list, consent).await?;
    // A file that is added to the list may get verify to where it needs another.
    loop {
        workspace.expect_other_supplies();
        cx.slot.include(&list.files)?;
        secrets::mask(cx, &list.files)?;
        let verified = set_up_and_verify(cx, workspace, base, list.has_environment).await?;
        let Some(failure) = verified.as_ref().map(|run| &run.result).filter(|it| !it.has_passed())
        else {
            return Ok(verified);
        };
        if offer_to_allow(cx, failure, consent).await? {
            workspace.reseal();
            continue;
        }
        if let Some(names) = &withheld {
            return refuse(format!(
                "verify fails without {names}, which {INCLUDE_FILE} lists. To have that copied, run codeauto trust, or agree when you are asked, at a terminal and without --yes."
            ));
        }
        if let Some(folder) = cx.neighbours.too_far.first() {
            return refuse(format!(
                "a manifest names {} by a relative path, and a workspace reaches only the folders right beside the repository. Move it there, or name it by its full path.\n{failure}",
                folder.display()
            ));
        }
        let Some(missing) = missing_files::find(cx, workspace, base, &list.files, failure).await?
        else {
            if Some(&failure.command) == cx.verify().as_ref() {
                return Ok(verified);
            }
            let problem = format!("the setup failed. Give another with --setup.\n{failure}");
            return Err(Error::Failed(problem));
        };
        if !missing.is_certain && Some(&failure.command) != cx.verify().as_ref() {
            cx.reporter.warn(format!("The setup fails. {failure}"));
        }
        offer_to_list(cx, &missing, consent).await?;
        let longer = IncludeList::read(cx.origin())?;
        if longer.files == list.files {
            return refuse(format!(
                "{INCLUDE_FILE} cannot bring {}. Have --setup make it. {}",
                named(&missing.paths),
                longer.warnings.join(" ")
            ));
        }
        consent.remember(&longer)?;
        list = longer;
    }
}

/// Returns whether the user has allowed more. No change to the project would bring what the seal has refused,
/// so a run does not start without it.
async fn offer_to_allow(
    cx: &RunContext,
    failure: &CommandResult,
    consent: &Consent,
) -> Result<bool> {
    let refusals = cx.refusals.take();
    let is_verify = Some(&failure.command) == cx.verify().as_ref();
    if refusals.is_empty() || (is_verify && cx.config.allows_known_failures) {
        cx.record_refusals(refusals)?;
        return Ok(false);
    }
    let host = cx.origin().git.host();
    let settings = host.home.join("settings.json");
    let mut has_allowed = false;
    for refusal in &refusals {
        let question = format!(
            "`{}` fails, and the sandbox has kept {refusal} from it. Add {} to {}?",
            one_line(&failure.command, 80),
            refusal.line(),
            settings.display()
        );
        if consent.ask(cx, question).await? {
            refusal.allow(host)?;
            has_allowed = true;
        }
    }
    if has_allowed {
        return Ok(true);
    }
    let lines = Vec::from_iter(refusals.iter().map(|it| format!("  {it}: {}", it.line())));
    let other_cause = if is_verify {
        "\nIf verify fails outside the sandbox too, pass --allow-known-failures."
    } else {
        ""
    };
    refuse(format!(
        "{failure}\n\nThe sandbox has refused these. To allow one, put its line in {}, or in the settings of a project that you trust:\n{}{other_cause}",
        settings.display(),
        lines.join("\n")
    ))
}

fn named(paths: &[String]) -> String {
    one_line(&paths.join(", "), MAX_NAMES_CHARS)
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
    let names = named(&list.files);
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
        cx.config.setup_command.is_none() && Some(&run.result.command) != cx.verify().as_ref()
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

async fn offer_to_list(cx: &RunContext, missing: &Missing, consent: &Consent) -> Result<()> {
    let mut verb = "needs";
    let mut other_cause = "";
    if !missing.is_certain {
        verb = "fails, and opens";
        other_cause = "\nIf verify fails in your checkout too, run only codeauto trust. The run then tries it with the real files.";
    }
    let (ignored, untracked): (Vec<_>, Vec<_>) =
        missing.paths.iter().cloned().partition(|path| cx.users_files.ignored.contains(path));
    if !untracked.is_empty() {
        return refuse(format!(
            "verify {verb} {}, which no commit has, and a run works from the last commit. Commit that, or have git ignore it and list it in {INCLUDE_FILE}.{other_cause}",
            named(&untracked)
        ));
    }
    let finding = format!(
        "verify {verb} {}, which git ignores, so the run's workspaces lack it",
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
        "{finding}. Have --setup make it, or put these lines in {INCLUDE_FILE} at the repository's root and run codeauto trust:\n{}{other_cause}",
        lines.join("\n")
    ))
}
