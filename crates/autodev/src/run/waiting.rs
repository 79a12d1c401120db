//! Tests that come before their code. They cannot be committed while they fail, so they are kept on a
//! ref, put in the checkout for each later item, and land with the first one that turns them green.

use super::queue::{Applied, apply};
use super::task::Task;
use crate::check::{CheckRunner, Experiment};
use crate::error::Result;
use crate::gates::{self, Rejection};
use crate::git::{Git, Merge, TreeId};
use crate::plan::lockfiles::is_about_dependencies;
use crate::plan::{Item, ItemId, Kind};
use crate::state::{QueuedChange, RunEvent, schedule};
use crate::syntax::is_test_file;

/// The waiting tests, as one item meets them.
pub(super) struct WaitingTests {
    /// All that were put in the checkout for the coder, the oldest first.
    all: Vec<QueuedChange>,
    /// The base with all of them.
    tree_with_all: TreeId,
    /// Those that are taken out again for the checks because they still fail.
    left_out: Vec<ItemId>,
    /// The base with the others.
    tree: TreeId,
}

impl WaitingTests {
    pub(super) fn none(base: &TreeId) -> Self {
        Self::new(Vec::new(), base.clone())
    }

    fn new(all: Vec<QueuedChange>, tree: TreeId) -> Self {
        Self { all, tree_with_all: tree.clone(), left_out: Vec::new(), tree }
    }

    /// Those that are in the checkout.
    pub(super) fn present(&self) -> impl Iterator<Item = &QueuedChange> {
        self.all.iter().filter(|tests| !self.left_out.contains(&tests.id))
    }

    /// The item's own change is what differs from this.
    pub(super) fn tree(&self) -> &TreeId {
        &self.tree
    }
}

/// Sets the attempt aside, whose checks have failed, if it is only tests that later code may turn green.
/// Returns whether it was.
pub(super) fn set_aside(task: &mut Task<'_>, note: &str) -> Result<bool> {
    let state = task.checkout.state();
    if state.progress.is_red() || !schedule::may_wait_for_code(&state, &task.item) {
        return Ok(false);
    }
    let (tree, _) = task.transaction.stage_committable()?;
    if !is_only_tests(task, &tree)? {
        return Ok(false);
    }
    let snapshot = &task.transaction.snapshot;
    let message = format!("Tests that wait for their code: {}", task.item.text);
    let kept_at = snapshot.archive_change(&task.waiting.tree, &tree, &message)?;
    task.cx.journal.record(RunEvent::Waiting { tests: task.queued_change(Some(kept_at), note) })?;
    task.checkout.git.switch_tree(&tree, snapshot.base_tree())?;
    snapshot.unstage()?;
    Ok(true)
}

/// Puts the waiting tests in the checkout.
pub(super) fn bring_in(task: &mut Task<'_>) -> Result<()> {
    let (cx, state) = (task.cx, task.checkout.state());
    if state.progress.waiting.is_empty() || task.item.kind == Kind::Check {
        return Ok(());
    }
    let (mut fitting, mut tree) = (Vec::new(), task.transaction.base_tree().clone());
    for tests in &state.progress.waiting {
        if let Some(merged) = with_tests(&task.checkout.git, &tree, tests)? {
            tree = merged;
            fitting.push(tests.clone());
        } else {
            cx.reporter.warn(format!(
                "The tests of \"{}\" no longer fit the project, so they are written anew. They are kept at {}.",
                tests.text,
                tests.commit.clone().unwrap_or_default()
            ));
            cx.journal.record(RunEvent::WaitingDropped { id: tests.id.clone() })?;
        }
    }
    match apply(&task.transaction, &tree)? {
        Applied::Changing(_) => task.waiting = WaitingTests::new(fitting, tree),
        Applied::No(reason) | Applied::Never(reason) => {
            cx.reporter.warn(format!("The tests that wait for their code are left out. {reason}"));
        }
    }
    Ok(())
}

/// Takes the waiting tests that still fail out of the checkout, which is `whole`, and returns the tree
/// that is left. Those that are due stay, and so do those that the item's change is entangled with.
pub(super) async fn leave_out_failing(task: &mut Task<'_>, whole: TreeId) -> Result<TreeId> {
    let git = &task.checkout.git;
    let present: Vec<_> = task.waiting.present().cloned().collect();
    if present.is_empty() {
        return Ok(whole);
    }
    let may_turn_green = whole != task.waiting.tree && !is_only_tests(task, &whole)?;
    if may_turn_green && are_green(task, &present, &whole).await? {
        return Ok(whole);
    }
    // Later tests were written on top of earlier ones, so they come out first and go back in last.
    let (mut tree, mut removed) = (whole.clone(), Vec::new());
    for tests in present.iter().rev().filter(|tests| !is_due(task, tests)) {
        if let Some(without) = without_tests(git, &tree, tests)? {
            tree = without;
            removed.insert(0, tests);
        }
    }
    for tests in removed {
        // `whole` is known to fail.
        if let Some(with) =
            with_tests(git, &tree, tests)?.filter(|with| may_turn_green && *with != whole)
            && are_green(task, std::slice::from_ref(tests), &with).await?
        {
            tree = with;
        } else {
            task.waiting.left_out.push(tests.id.clone());
        }
    }
    let mut start = task.transaction.base_tree().clone();
    for tests in task.waiting.present() {
        start = with_tests(git, &start, tests)?.unwrap_or(start);
    }
    task.waiting.tree = start;
    task.transaction.switch_to(&tree)?;
    Ok(tree)
}

/// After a rejection, gives the coder back the tests that were left out.
pub(super) fn bring_back(task: &mut Task<'_>) -> Result<()> {
    let left_out = std::mem::take(&mut task.waiting.left_out);
    task.waiting.tree = task.waiting.tree_with_all.clone();
    if left_out.is_empty() {
        return Ok(());
    }
    let mut tree = task.transaction.snapshot.stage()?;
    for tests in task.waiting.all.iter().filter(|tests| left_out.contains(&tests.id)) {
        tree = with_tests(&task.checkout.git, &tree, tests)?.unwrap_or(tree);
    }
    task.transaction.switch_to(&tree)
}

/// Undoes the attempt's changes to the files of waiting tests, which no commit could give back.
pub(super) fn restore(task: &mut Task<'_>) -> Result<Option<Rejection>> {
    let (git, start) = (&task.checkout.git, &task.waiting.tree);
    let exempt_paths = git.changed_paths(task.transaction.base_tree(), start)?;
    let mut paths = git.changed_paths(start, &task.transaction.snapshot.stage()?)?;
    paths.retain(|path| exempt_paths.contains(path) && is_test_file(path));
    if paths.is_empty() {
        return Ok(None);
    }
    task.transaction.revert(
        &paths,
        start,
        "An attempt that changed tests that wait for their code",
    )?;
    let sentence =
        format!("An earlier item wrote the tests in {}. They were put back.", paths.join(", "));
    Ok(Some(Rejection::Violation(sentence)))
}

/// Whether this is the item that has to turn them green.
pub(super) fn is_due(task: &Task<'_>, tests: &QueuedChange) -> bool {
    let checklist = &task.checkout.state().progress.checklist;
    let due_at = checklist.item(&tests.id).and_then(|item| item.due_at.as_ref());
    tests.id == task.item.id || due_at == Some(&task.item.id)
}

async fn are_green(task: &mut Task<'_>, waiting: &[QueuedChange], tree: &TreeId) -> Result<bool> {
    let checklist = &task.checkout.state().progress.checklist;
    let items = waiting.iter().filter_map(|tests| checklist.item(&tests.id));
    let mut commands: Vec<_> = items.flat_map(Item::commands).collect();
    commands.extend(task.cx.config.verify_command.as_deref());
    commands.dedup();
    let experiment =
        Experiment { purpose: "With tests that wait for their code", ..Experiment::default() };
    for command in commands {
        if !task.transaction.experiment(tree, command, &experiment).await?.has_passed() {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Tests may bring a dependency with them.
fn is_only_tests(task: &Task<'_>, tree: &TreeId) -> Result<bool> {
    let (git, start) = (&task.checkout.git, &task.waiting.tree);
    let mut changes = task.rules().changes(git, start, tree)?;
    changes.retain(|change| !change.paths().all(|path| is_about_dependencies(path)));
    gates::is_only_tests(git, [start, tree], &changes)
}

/// `None` after a conflict.
fn with_tests(git: &Git, tree: &TreeId, tests: &QueuedChange) -> Result<Option<TreeId>> {
    let commit = tests.commit.clone().unwrap_or_default();
    Ok(clean(git.merge(tree, &commit.parent_tree(), &commit.tree())?))
}

fn without_tests(git: &Git, tree: &TreeId, tests: &QueuedChange) -> Result<Option<TreeId>> {
    let commit = tests.commit.clone().unwrap_or_default();
    Ok(clean(git.merge(tree, &commit.tree(), &commit.parent_tree())?))
}

fn clean(merge: Merge) -> Option<TreeId> {
    if let Merge::Clean(tree) = merge { Some(tree) } else { None }
}
