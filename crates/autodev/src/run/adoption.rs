//! Finds the checks that the project has and the run lacks: those of its CI at the start, and those that an
//! item brings. Checks are only ever added.

use codeauto_core::internal::text::one_line;

use super::checks::Checks;
use super::context::RunContext;
use super::task::Task;
use crate::check::{CheckRun, CheckRunner, Exit};
use crate::error::Result;
use crate::git::TreeId;
use crate::plan::lockfiles::is_manifest;
use crate::plan::{ci, detect, makefile};
use crate::state::checks::{Brought, ProjectCheck, When};
use crate::state::results::{TestOutcome, TestResults};
use crate::state::{Phase, RunEvent};
use crate::syntax;
use crate::workspace::Workspace;

/// A check is slow if it takes this share of the time that a check may take, which is usually a minute.
const SLOW_SHARE: f64 = 1.0 / 30.0;
const NOT_FOUND: Exit = Exit::Code(127);

/// Tries CI's commands on `base`, once for a run.
pub(super) async fn adopt_at_start(
    cx: &RunContext,
    workspace: &mut Workspace,
    base: &TreeId,
) -> Result<()> {
    let state = cx.state();
    if state.progress.checks.is_some() {
        return Ok(());
    }
    workspace.check_out_files(base)?;
    let mut commands = ci::commands(workspace.root(), &cx.location.folder);
    // What is there at the start is known, so that no item is later taken to have brought it.
    for (text, _) in own_commands(workspace) {
        if commands.iter().all(|other| other.text != text)
            && Some(&text) != state.verify()
            && cx.config.adopts_checks
        {
            commands.push(ci::Command {
                text,
                source: String::new(),
                obstacle: Some("no CI runs it".to_owned()),
            });
        }
    }
    let mut checks = Checks::new(cx, workspace);
    checks.phase = Phase::Baseline;
    let mut found: Vec<ProjectCheck> = Vec::new();
    for mut command in commands {
        let when = match command.obstacle {
            _ if Some(&command.text) == state.verify() => continue,
            Some(reason) => When::Never(reason),
            None if !cx.config.adopts_checks => {
                When::Never("you have named the verify command".to_owned())
            }
            None => {
                let earlier = found
                    .last()
                    .filter(|it| it.source == command.source && !matches!(it.when, When::Never(_)));
                try_alone_or_after(cx, &mut checks, base, &mut command.text, earlier).await?
            }
        };
        found.push(ProjectCheck { command: command.text, source: command.source, when });
    }
    // What a check that is left out was refused is of no use to know.
    cx.refusals.take();
    cx.journal.record(RunEvent::ChecksFound { checks: found })
}

/// Finds what `task.attempt` brings, which is checked out.
pub(super) async fn find_brought(task: &mut Task<'_>, checks: &mut Checks<'_>) -> Result<()> {
    let Task { cx, state, base, attempt, .. } = &*task;
    let mut brought = Brought::default();
    checks.workspace.commands.verify = state.verify().cloned();
    let may_bring = |path: &String| {
        is_manifest(path)
            || ci::is_definition(path)
            || makefile::FILE_NAMES.iter().any(|name| path.ends_with(name))
    };
    let is_worth_a_look = cx.config.adopts_checks
        && (state.verify().is_none()
            || task.git().changed_paths(base, attempt)?.iter().any(may_bring));
    if !is_worth_a_look {
        task.brought = brought;
        return Ok(());
    }
    checks.workspace.check_out_files(attempt)?;
    let own = own_commands(checks.workspace);
    let of_ci = ci::commands(checks.workspace.root(), &cx.location.folder);
    let mut known =
        Vec::from_iter(state.project_checks().iter().map(|check| check.command.clone()));
    known.extend(state.verify().cloned());
    let has_tests = syntax::has_tests(task.git(), attempt)?;
    for (command, is_suite) in own {
        if known.contains(&command) {
            continue;
        }
        known.push(command.clone());
        // Tests that an item brings have to pass. Any other check is taken only if it does.
        let is_required = is_suite && has_tests;
        if is_required && state.verify().is_none() && brought.verify.is_none() {
            checks.workspace.commands.verify = Some(command.clone());
            brought.verify = Some(command);
        } else if is_required {
            brought.checks.push(ProjectCheck {
                command,
                source: String::new(),
                when: When::EachItem,
            });
        } else if !is_suite {
            let when = try_out(cx, checks, attempt, &command).await?;
            brought.checks.push(ProjectCheck { command, source: String::new(), when });
        }
    }
    let is_known =
        |text: &str| known.iter().any(|it| it == text || it.ends_with(&format!("(\n{text}\n)")));
    for command in of_ci.into_iter().filter(|command| !is_known(&command.text)) {
        let when = match command.obstacle {
            Some(reason) => When::Never(reason),
            None => try_out(cx, checks, attempt, &command.text).await?,
        };
        brought.checks.push(ProjectCheck { command: command.text, source: command.source, when });
    }
    task.brought = brought;
    Ok(())
}

/// Those that the manifests offer, each with whether it runs tests.
fn own_commands(workspace: &Workspace) -> Vec<(String, bool)> {
    let folder = workspace.working_folder();
    let suites = detect::suites(&folder).into_iter().map(|command| (command, true));
    suites.chain(detect::linters(&folder).into_iter().map(|command| (command, false))).collect()
}

/// A step may look at what the one before it has built. It then becomes one command with that, so that each
/// check can be run by itself.
async fn try_alone_or_after(
    cx: &RunContext,
    checks: &mut Checks<'_>,
    tree: &TreeId,
    command: &mut String,
    earlier: Option<&ProjectCheck>,
) -> Result<When> {
    let alone = try_out(cx, checks, tree, command).await?;
    let (When::Never(_), Some(earlier)) = (&alone, earlier) else { return Ok(alone) };
    // Within `&&`, a shell would pass over a script's `set -e`.
    let both = format!("set -e\n(\n{}\n)\n(\n{command}\n)", earlier.command);
    match try_out(cx, checks, tree, &both).await? {
        When::Never(_) => Ok(alone),
        when => {
            *command = both;
            Ok(when)
        }
    }
}

async fn try_out(
    cx: &RunContext,
    checks: &mut Checks<'_>,
    tree: &TreeId,
    command: &str,
) -> Result<When> {
    cx.reporter.note(format!("  Trying `{}`.", one_line(command, 100)));
    checks.workspace.check_out_files(tree)?;
    let run = checks.run(tree, command).await?;
    let CheckRun { result, tree_after, .. } = &run;
    let limit = cx.config.verify_timeout_seconds;
    Ok(if result.exit == NOT_FOUND {
        When::Never(format!("what it runs is not installed ({})", last_line(&result.output)))
    } else if !result.has_passed() {
        When::Never(format!("it fails already ({})", last_line(&result.to_string())))
    } else if tree_after != tree {
        When::Never("it rewrites the project's files".to_owned())
    } else if result.elapsed.as_secs_f64() > limit * SLOW_SHARE
        || repeats(&result.tests, &cx.state().baseline().tests)
    {
        When::AtEnd
    } else {
        When::EachItem
    })
}

/// Whether it runs only tests that verify runs too. It may still ask more of them, such as coverage.
fn repeats(tests: &TestResults, of_verify: &TestResults) -> bool {
    tests.are_named() && tests.names(TestOutcome::Passed).all(|name| of_verify.has_passed(name))
}

fn last_line(output: &str) -> String {
    one_line(output.trim_end().lines().last().unwrap_or_default(), 120)
}
