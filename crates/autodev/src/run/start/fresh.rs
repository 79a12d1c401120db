//! The state of a new run: what the user gave, what can be found, and what has to be asked.

use std::sync::Arc;

use codeauto_core::internal::text::one_line;

use super::selection;
use crate::check::USUAL_TIMEOUT;
use crate::disk;
use crate::error::{Result, refuse};
use crate::git::{Origin, file_name};
use crate::options::Options;
use crate::plan::find::{Finder, TODO_FILE};
use crate::plan::{Checklist, Grouping, ItemId, Reading, detect, listing};
use crate::reporter::Reporter;
use crate::state::{RunConfig, RunLocation, RunProgress, State};
use crate::syntax;

const MAX_CONVERSATION_BYTES: usize = 24_000;

pub(super) async fn new_state(
    branch: &str,
    options: &Options,
    origin: &Origin,
    reporter: &Reporter,
) -> Result<State> {
    let git = &origin.git;
    let Some(head) = origin.head() else {
        return refuse(
            "the repository is empty: it has no commits to branch from. Make a first one.",
        );
    };
    let mut state = State {
        config: RunConfig {
            max_iterations: 100,
            verify_timeout_seconds: USUAL_TIMEOUT.as_secs_f64(),
            // They would copy the issue into the branch.
            docs: options.issue.is_none().then(|| "docs/harness".to_owned()),
            issue: options.issue.clone(),
            conversation: end_of(options.conversation.as_deref().unwrap_or_default()).to_owned(),
            ..RunConfig::default()
        },
        location: RunLocation {
            branch: branch.to_owned(),
            start_branch: origin.branch(),
            start_commit: head.clone(),
            folder: git.prefix.clone(),
            checkout: origin.checkout_name(),
            ..RunLocation::default()
        },
        progress: RunProgress {
            head,
            started_at: jiff::Timestamp::now(),
            ..RunProgress::default()
        },
        ..State::default()
    };
    let workspace = git.root.join(&git.prefix);
    state.config.verify_command = options.verify.clone().or_else(|| detect::verify(&workspace));
    state.config.verify_command.take_if(|command| command.trim().is_empty());
    state.config.adopts_checks = options.verify.is_none();
    state.config.is_new_project = syntax::is_blank(git, &state.progress.head.tree())?;
    let grouping = options.items.unwrap_or(Grouping::Auto);
    let finder = Finder { host: git.host(), workspace: &workspace, grouping };
    choose_checklist(&mut state, options, &finder, reporter).await?;
    state.config.is_checklist_ignored = git.is_ignored(&state.plan_path());
    state.progress.users_plan = state.plan.text.clone();

    if let Some(id) = &options.item {
        selection::choose_item(&mut state, ItemId::new(id))?;
    }
    if !options.sources.is_empty() {
        selection::queue_branches(
            &mut state,
            &options.sources,
            options.review.is_some(),
            git,
            reporter,
        )?;
    }
    let could_have_one = options.verify.is_none() && !state.config.is_new_project;
    if state.config.verify_command.is_none() && could_have_one && !options.yes {
        let answer = reporter
            .ask("Which command verifies the project? With none, the run is unverified.", false)
            .await;
        state.config.verify_command = answer.filter(|command| !command.is_empty());
        state.config.adopts_checks = state.config.verify_command.is_none();
    }
    if state.plan.text.is_empty() {
        state.plan = Arc::new(finder.parse("", Reading::default())?);
    }
    Ok(state)
}

fn end_of(conversation: &str) -> &str {
    let start = conversation.len().saturating_sub(MAX_CONVERSATION_BYTES);
    &conversation[conversation.ceil_char_boundary(start)..]
}

/// Whether the goal means the plan at `path`, which was merely found.
async fn is_about(
    goal: &str,
    path: &str,
    checklist: &Checklist,
    options: &Options,
    reporter: &Reporter,
) -> Result<bool> {
    let first = checklist.open_items().next();
    if first.is_none() && !checklist.items.is_empty() {
        return Ok(false);
    }
    if options.yes || goal.to_lowercase().contains(&file_name(path).to_lowercase()) {
        return Ok(true);
    }
    let next = first.map(|item| format!(", whose next item is \"{}\"", one_line(&item.text, 80)));
    let question = format!(
        "The project has {path}{}.\nIs that the plan for this goal? If not, a new one is drafted. [y/n]",
        next.unwrap_or_default()
    );
    match reporter.ask(question, options.is_casual()).await.map(|it| it.to_lowercase()).as_deref() {
        Some("y" | "yes") => Ok(true),
        Some("n" | "no") => Ok(false),
        None if !options.is_casual() => Ok(true),
        _ => refuse(format!(
            "nothing was started. To work through {path}, name it in the goal. To have a new plan drafted, pass --draft (in a chat, add ; draft)."
        )),
    }
}

/// Leaves the checklist without items if the model is to draft some.
async fn choose_checklist(
    state: &mut State,
    options: &Options,
    finder: &Finder<'_>,
    reporter: &Reporter,
) -> Result<()> {
    let mut goal = options.goal.clone().filter(|goal| !goal.trim().is_empty());
    if options.issue.as_ref().is_some_and(|issue| issue.to_plan.is_some()) {
        state.config.prd_path = options.prd.clone().unwrap_or_default();
        state.config.goal = goal.unwrap_or_default();
        return Ok(());
    }
    let workspace = finder.workspace;
    let mut found = if options.draft { None } else { finder.best(options.prd.as_deref())? };
    if let (Some((path, checklist)), Some(goal), None) = (&found, &goal, &options.prd)
        && !is_about(goal, path, checklist, options, reporter).await?
    {
        found = None;
    }
    if found.is_none() && goal.is_none() {
        if let Some(others) = finder.name_others() {
            return refuse(others);
        }
        let answer = if options.yes {
            None
        } else {
            reporter.ask("There is no PRD.md or tasks/todo.md. What is the goal?", false).await
        };
        goal = answer.filter(|goal| !goal.is_empty());
        if goal.is_none() {
            return refuse(
                "there is no PRD.md or tasks/todo.md. Name a checklist with --prd FILE, or give a --goal.",
            );
        }
    }
    match found {
        Some((path, checklist)) if checklist.items.is_empty() && options.yes => {
            return refuse(format!(
                "{path} has no checklist items such as \"- [ ] Add login\". Add some, or leave out --yes to have them drafted.{}",
                listing::text(&checklist).trim_end()
            ));
        }
        Some((path, checklist)) if !checklist.items.is_empty() => {
            state.config.prd_path = path;
            state.plan = Arc::new(checklist);
        }
        found => {
            state.config.spec_path = found.map(|(path, _)| path);
            // A file of the user's is never drafted into.
            let mut names =
                [TODO_FILE.to_owned(), format!("tasks/todo-{}.md", state.location.name())]
                    .into_iter();
            state.config.prd_path =
                names.find(|name| !workspace.join(name).exists()).unwrap_or_default();
        }
    }
    let real_path = disk::resolve(&workspace.join(&state.config.prd_path))?;
    let Ok(inside) = real_path.strip_prefix(workspace) else {
        return refuse(format!(
            "{} is outside the workspace. Move it in: its ticks are committed with the work.",
            real_path.display()
        ));
    };
    state.config.prd_path = inside.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
    state.config.goal = goal.unwrap_or_else(|| {
        format!(
            "Do what {} asks for.",
            state.config.spec_path.as_ref().unwrap_or(&state.config.prd_path)
        )
    });
    Ok(())
}
