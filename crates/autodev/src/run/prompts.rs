//! What the model is told. The rules are stated so that it can keep them; none depends on that.
//!
//! What the items share comes first and seldom changes, so that a provider's cache serves it. The item
//! is never cut. Each other part has a budget in characters, and what is cut can be read in the plan's file.

use std::collections::BTreeSet;

use codeauto_core::internal::text::{both_ends, clip, fenced, one_line};

use super::context::RunContext;
use super::merge;
use super::task::Task;
use crate::error::Result;
use crate::gates::Rejection;
use crate::git::names::is_at_or_below;
use crate::plan::{Evidence, Item, MayChange, REPAIR_ID};
use crate::state::checks::{self, When};
use crate::state::{Decision, State, schedule};

const MAX_PROSE_CHARS: usize = 16_000;
const MAX_HEADINGS_CHARS: usize = 4_000;
const MAX_NOTE_CHARS: usize = 300;
const MAX_TITLE_CHARS: usize = 120;
const MAX_DONE_LISTED: usize = 30;
const MAX_COMING_LISTED: usize = 10;
/// Finished items move into the shared part this many at a time, because each move empties the cache.
const DONE_BATCH: usize = 10;
const MAX_FILES_LISTED: usize = 8;

const RULES: &str = "\
You work unattended on one item of a plan. Make the smallest change that really does it, with no stubs, and add tests where they fit.
When your turn ends, a controller checks the change in a copy without the ignored files that you make, has it reviewed against the item, commits it with the project's git hooks on, and ticks its boxes. Do not commit, change branches or git's settings, or touch the checklist, even where the plan says to.
Whatever would need approval is denied. If only a person can decide something, call ask_user. The controller runs no command that a sentence of the plan names, so run those that the item asks for yourself.
Call decline_item if you cannot do the item, if it is done already and no test is missing, if a test in its way is wrong, if it or one of its boxes takes a person, or if it asks for no change.
End with one or two sentences on what you did and what you did not, for whoever takes the next item.";

const KEEP_TESTS: &str = "\
You may add tests, and restructure existing ones if they keep their assertions. Your code must also pass the tests as they are now. \
Change or remove an expectation only if the item demands it. Do not ask first: the item is then held for the user to accept.";

pub(super) const CONVERSATION: &str = "The conversation that led to the goal, whose decisions hold";

pub(super) const UNFINISHED: &str = "\n\n# Where you were\nThe run was paused during this item. What you had done is in the project (git status shows it). Go on from there.";

pub(super) const BEFORE_HOLD: &str = "\
If the item can do without that, put it back (git show HEAD:FILE prints the original) and mend the code. \
If the item really changes what is expected, leave everything as it is, and add why to your summary of the whole item: it is then held for the user to decide.";

/// What a coder is told before [`item_prompt`].
pub(super) fn shared_prompt(task: &Task<'_>, about_application: &str) -> String {
    let rules = sections(&[("Rules", RULES), ("The running application", about_application)]);
    format!("{rules}\n\n{}", about_plan(task))
}

pub(super) fn item_prompt(task: &Task<'_>) -> Result<String> {
    let Task { state, item, .. } = task;
    let red = state.progress.baseline.as_ref().filter(|_| &*item.id == REPAIR_ID);
    let mut checks = Vec::from_iter(item.verify.as_deref());
    checks.extend(state.verify().map(String::as_str).filter(|verify| !checks.contains(verify)));
    let of_project = checks::commands(state.project_checks(), &When::EachItem);
    checks.splice(..0, of_project.iter().map(String::as_str).filter(|_| !state.is_red()));
    let checks_title = match state.is_red() && item.verify.is_some() {
        true => "Checks (the first must pass; the last was failing before you came)",
        false => "Checks that must pass",
    };
    let demands = sections(&[
        ("The merge", &merge::description(task)?),
        ("What fails now", red.map_or("", |baseline| &baseline.output)),
        ("An earlier try", &earlier_try(task)),
        ("Tests that wait for their code", &waiting_tests(task)?),
        ("You may change", &task.scope.to_string()),
        (checks_title, &bullets(checks)),
        ("Tests", &rules_for_tests(state, item)),
    ]);
    Ok(format!("{}\n\n{demands}", about_item("Your item", task)))
}

pub(super) fn acceptance_prompt(task: &Task<'_>) -> String {
    let request = format!(
        "Write acceptance tests for the item. Someone else will do it, and will not see them. \
         Read the project's tests first, and write yours in their style, in new files that `{}` runs by itself. \
         Put \"acceptance\" in the name of each file, and in any name that could clash with the other's tests. \
         Cover each thing that the item asks for, with other inputs than its examples, and nothing that it does not ask for. \
         Use only names that the item gives or the project has. Name each test for its behaviour, without its inputs: only the names of failing tests are passed on. \
         The tests must fail now, and pass once the item is done. You cannot run or write anything: hand them in with submit_tests.",
        task.cx.verify().as_deref().unwrap_or_default()
    );
    format!("{}\n\n{}", briefing("The item to test", task), sections(&[("Your task", &request)]))
}

pub(super) fn judge_prompt(cx: &RunContext, done_when: &str) -> Result<String> {
    let state = &cx.state();
    let range = [&*cx.location.start_commit, &state.progress.head];
    let stat = cx.repo().git.run(&["diff-tree", "-M", "--stat=120,80,100", range[0], range[1]])?;
    let passed: BTreeSet<_> =
        state.landed().into_iter().flat_map(|(_, landed)| &landed.passed).collect();
    let task = format!(
        "Look at the project and decide whether the condition holds. Trust the files, not the checklist's ticks. \
             What only a person, or a command that you cannot run, could settle does not count against it: name that in your reason. \
             `git diff {}` shows the work. Give your decision with the verdict tool.",
        state.location.start_commit
    );
    Ok(sections(&[
        ("Goal", &goal(cx)),
        ("From the plan", &shared_prose(state)),
        ("It is done when", done_when),
        ("What changed", &stat),
        ("Checks that passed, which you cannot run", &bullets(passed)),
        ("Your task", &task),
    ]))
}

/// What a reviewer or an author of tests is told of the work.
pub(super) fn briefing(title: &str, task: &Task<'_>) -> String {
    format!("{}\n\n{}", about_plan(task), about_item(title, task))
}

fn about_plan(task: &Task<'_>) -> String {
    let state = &task.state;
    let said = &state.config.conversation;
    let criteria = state.plan.criteria.iter().map(|criterion| criterion.text.as_str());
    let done_when: Vec<_> = state.config.done_when.as_deref().into_iter().chain(criteria).collect();
    sections(&[
        ("Goal", &goal(task.cx)),
        (CONVERSATION, &if said.is_empty() { String::new() } else { fenced(said) }),
        ("From the plan", &shared_prose(state)),
        ("The whole plan is done when", &clip(&done_when.join("\n"), MAX_HEADINGS_CHARS)),
        ("Done earlier", &done_items(state).0),
    ])
}

fn about_item(title: &str, task: &Task<'_>) -> String {
    let Task { state, item, .. } = task;
    let is_to_come =
        |other: &&Item| other.id != item.id && state.state_of(&other.id).waiting_tests().is_none();
    let to_come = state.plan.open_items().filter(is_to_come).take(MAX_COMING_LISTED).map(|other| {
        let parked = if state.state_of(&other.id).need().is_some() { " (parked)" } else { "" };
        format!("{}{parked}", one_line(&other.text, MAX_TITLE_CHARS))
    });
    let text = format!("{}\n{}", item.text, item.details);
    let hint = match state.decision_on(&item.id) {
        Some(Decision::Retry { hint: Some(hint), .. }) => hint.as_str(),
        _ => "",
    };
    let left = item.steps_for_person().map(|(step, _)| &step.text);
    let answers = state.items.get(&item.id).into_iter().flat_map(|record| &record.answers);
    let answers: Vec<_> =
        answers.map(|(question, answer)| format!("Q: {question}\nA: {answer}")).collect();
    sections(&[
        ("Done so far", &done_items(state).1),
        ("Still to come, and not yours to do", &bullets(to_come)),
        (
            "Where the item stands in the plan",
            &within(MAX_HEADINGS_CHARS, &state.plan.prose_above(item)).join("\n"),
        ),
        (title, text.trim_end()),
        ("Its steps that are left for a person", &bullets(left)),
        ("The user's answers", &answers.join("\n")),
        ("A hint from the user", hint),
    ])
}

fn goal(cx: &RunContext) -> String {
    let config = &cx.config;
    let users_folder = cx.origin().git.workspace();
    // A workspace has only what is committed, so any other document is named by its whole path.
    let place_of = |path: &str| {
        let from_root = format!("{}{path}", cx.location.folder);
        let is_uncommitted = cx.users_files.paths().any(|own| is_at_or_below(&from_root, own));
        if is_uncommitted { users_folder.join(path).display().to_string() } else { path.to_owned() }
    };
    let mut goal = format!("{}\nThe checklist is in {}.", config.goal, config.prd_path);
    if let Some(spec) = &config.spec_path {
        goal.push_str(&format!("\nThe requirements are in {}.", place_of(spec)));
    }
    let mut companions = cx.documents();
    companions.retain(|path| Some(path) != config.spec_path.as_ref());
    let companions = Vec::from_iter(companions.iter().map(|path| place_of(path)));
    if !companions.is_empty() {
        goal.push_str(&format!(" Its documents are {}.", companions.join(", ")));
    }
    goal
}

fn shared_prose(state: &State) -> String {
    let whole = state.plan.shared_prose();
    let mut parts = within(MAX_PROSE_CHARS, &whole);
    if parts != whole {
        parts.push(format!("That is cut short. The rest is in {}.", state.config.prd_path));
    }
    parts.join("\n\n")
}

/// The list of the earlier ones, and that of the latest.
fn done_items(state: &State) -> (String, String) {
    let is_from_before = |item: &&Item| item.done && state.state_of(&item.id).landed().is_none();
    let before_run = state.plan.items.iter().filter(is_from_before);
    let mut lines: Vec<_> = before_run.map(|item| one_line(&item.text, MAX_TITLE_CHARS)).collect();
    let plan = state.plan_path();
    for (id, landed) in state.landed() {
        let files = landed.files.iter().filter(|path| **path != plan);
        let files: Vec<_> = files.take(MAX_FILES_LISTED).map(String::as_str).collect();
        let title = one_line(state.title_of(id), MAX_TITLE_CHARS);
        lines.push(if files.is_empty() {
            title
        } else {
            format!(
                "{title}: {} (files: {})",
                both_ends(&landed.note, MAX_NOTE_CHARS),
                files.join(", ")
            )
        });
    }
    let (earlier, latest) = lines.split_at(lines.len() - lines.len() % DONE_BATCH);
    (bullets(&earlier[earlier.len().saturating_sub(MAX_DONE_LISTED)..]), bullets(latest))
}

fn earlier_try(task: &Task<'_>) -> String {
    let parked = task.state.items.get(&task.item.id).and_then(|record| record.history.last());
    let (what, cause, kept_at) = match (&task.earlier.rejection, parked) {
        (Some(rejection), _) => {
            ("An earlier change for it could not land\n", rejection, &task.earlier.commit)
        }
        (None, Some(parked)) => ("It was parked: ", &parked.cause, &parked.kept_at),
        (None, None) => return String::new(),
    };
    let mut text = format!("{what}{}", clip(cause, MAX_HEADINGS_CHARS));
    // A workspace has the user's objects, but not our refs.
    if let Some((commit, _)) = kept_at.as_ref().and_then(|kept_at| task.cx.repo().find(kept_at)) {
        text.push_str(&format!("\n`git show {commit:.12}` prints that attempt. Do the item anew on the project as it is now."));
    }
    text
}

fn waiting_tests(task: &Task<'_>) -> Result<String> {
    let mut lines = Vec::new();
    for tests in task.waiting.present() {
        let files = task.git().changed_paths(&tests.trees[0], &tests.trees[1])?.join(", ");
        let due = if tests.id == task.item.id { " They must pass now." } else { "" };
        let title = one_line(task.state.title_of(&tests.id), MAX_TITLE_CHARS);
        lines.push(format!("{title} ({files}).{due}"));
    }
    if lines.is_empty() {
        return Ok(String::new());
    }
    Ok(format!(
        "{}\nEarlier items wrote these. They are in the project, and fail for now. Leave their files as they are. \
             Make those pass that are about your item; the others do not count against it, \
             so leave their files out when you run the tests, and write no stubs for them.",
        bullets(lines)
    ))
}

fn rules_for_tests(state: &State, item: &Item) -> String {
    let leave = match state.may_change(item) {
        MayChange::Nothing => KEEP_TESTS.to_owned(),
        MayChange::Tests(globs) if !globs.is_empty() => {
            format!(
                "This item may change existing tests in {}. Elsewhere: {KEEP_TESTS}",
                globs.join(", ")
            )
        }
        _ => "This item may change existing tests, where it has to.".to_owned(),
    };
    let mut rules = vec![leave.as_str(), "Leave whatever defines the checks as it is."];
    if state.verify().is_none() && state.config.adopts_checks {
        rules.push("The project has no test command yet. If you add tests, give it the usual one, such as a test script or make test. It then has to pass for this item and all later ones.");
    }
    if schedule::may_wait_for_code(state, item) {
        rules.push("If the item asks only for tests whose code a later item brings, write no stubs, and let them fail. They are kept, and land with that code.");
    }
    if state.config.required_of(item) >= Evidence::Proven {
        rules.push(
            "A change to code is accepted only if a check or a test that you add fails without it, and fails when a line of it is broken.",
        );
    }
    rules.join("\n")
}

/// What the coder is told of a rejected change: each cause with its cure.
pub(super) fn feedback(rejections: &[Rejection]) -> String {
    let with_cure = |rejection: &Rejection| {
        let cure = match rejection {
            Rejection::OutsideScope { .. } | Rejection::ChangedPlan(_) => " That was undone.",
            Rejection::ChangedWaitingTests(_) => " They were put back.",
            Rejection::IgnoredSource(_) => {
                " If it belongs to the item, write it elsewhere or change .gitignore. If not, remove it."
            }
            Rejection::MissingBehaviour { .. } => {
                "\nDo all that the item asks, for any input and with the names that it gives. If the item does not ask for this, \
                 call decline_item with test_is_wrong: your change is then held for the user."
            }
            Rejection::Survivors(_) => {
                "\nAdd tests that notice these faults, where one changes what the code does."
            }
            Rejection::NoWalk { .. } => {
                " Add a walk that uses what the item brings, and expects what must then be there."
            }
            Rejection::FailedWalk { is_earlier: true, .. } => {
                "\nMend the code. Change that walk only if the item demands it: the item is then held for the user."
            }
            Rejection::DeadButton { .. } => {
                "\nMake it work. If it acts only in some state, add a walk that gets there and presses it."
            }
            Rejection::NoChange => {
                " If it asks for no change, takes a person, was done already or cannot be done, call decline_item."
            }
            Rejection::WeakEvidence { found: Evidence::Checked, .. } => {
                "\nAdd a test that asserts the new behaviour, so that it fails without the rest of your change."
            }
            _ => "",
        };
        format!("{rejection}{cure}")
    };
    rejections.iter().map(with_cure).collect::<Vec<_>>().join("\n")
}

pub(super) fn fix_prompt(rejection: &str) -> String {
    format!(
        "The controller did not accept the change.\n\n{rejection}\n\nMend the cause. This is the last attempt at this item. End with one or two sentences on the whole item."
    )
}

/// Cuts the longest parts until all fit the budget, so that no part crowds another out.
fn within(budget: usize, parts: &[String]) -> Vec<String> {
    let mut lengths: Vec<_> = parts.iter().map(|part| part.chars().count()).collect();
    lengths.sort_unstable();
    let mut left = budget;
    let mut limit = budget;
    for (index, length) in lengths.iter().enumerate() {
        limit = left / (lengths.len() - index);
        if *length > limit {
            break;
        }
        left -= length;
    }
    parts.iter().map(|part| clip(part, limit)).collect()
}

pub(super) fn bullets(lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    lines.into_iter().map(|line| format!("- {}", line.as_ref())).collect::<Vec<_>>().join("\n")
}

/// Empty sections are left out.
pub(super) fn sections(sections: &[(&str, &str)]) -> String {
    let filled = sections.iter().filter(|(_, text)| !text.is_empty());
    filled.map(|(heading, text)| format!("# {heading}\n{text}")).collect::<Vec<_>>().join("\n\n")
}
