//! Tests that come before their code. They cannot be committed while they fail, so they are held on a
//! ref, put in the checkout for each later item, and land with the first one that turns them green.

use super::Run;
use super::queue::Applied;
use super::work::Job;
use crate::error::Result;
use crate::git::Merge;
use crate::guard::is_test_file;
use crate::lockfiles::is_about_dependencies;
use crate::plan::Kind;
use crate::proof;
use crate::state::Offer;

/// The held tests, as one item meets them.
#[derive(Clone, Default)]
pub(super) struct Held {
    /// Those that are in the checkout, the oldest first.
    pub(super) present: Vec<Offer>,
    /// Those that were taken out again because they still fail.
    left_out: Vec<Offer>,
    /// The base with those that are present. The item's own change is what differs from this.
    pub(super) tree: String,
}

impl Run {
    /// Puts the held tests in the checkout.
    pub(super) fn bring_in_held(&mut self, job: &mut Job<'_>) -> Result<()> {
        if self.state.held.is_empty() || job.item.kind == Kind::Check {
            return Ok(());
        }
        let mut tree = job.held.tree.clone();
        for tests in std::mem::take(&mut self.state.held) {
            match self.with_tests(&tree, &tests)? {
                Some(merged) => {
                    tree = merged;
                    self.state.held.push(tests);
                }
                None => self.reporter.warn(format!(
                    "The tests of \"{}\" no longer fit the project, so they are written anew. They are kept at {}.",
                    tests.text,
                    tests.commit.unwrap_or_default()
                )),
            }
        }
        match self.put_in_checkout(&job.bench, &tree)? {
            Applied::Changing(_) => {
                job.held = Held { present: self.state.held.clone(), left_out: Vec::new(), tree }
            }
            Applied::No(reason) | Applied::Never(reason) => {
                self.reporter
                    .warn(format!("The tests that wait for their code are left out. {reason}"));
            }
        }
        Ok(())
    }

    /// Holds the attempt if it is only tests, and says whether it was. Its checks have failed.
    pub(super) fn hold(&mut self, job: &Job<'_>, note: &str) -> Result<bool> {
        let tree = job.bench.stage_without_strays(&self.state.leavings)?.0;
        if self.state.is_red() || !self.is_only_tests(job, &tree)? {
            return job.bench.unstage().map(|()| false);
        }
        let message = format!("Tests that wait for their code: {}", job.item.text);
        let kept_at = job.bench.keep_change(&job.held.tree, &tree, &message)?;
        self.reporter
            .note(format!("… {} (held until a later item turns its tests green)", job.item.text));
        self.state.held.push(self.offer_of(job, Some(kept_at), note));
        (self.state.current_item, self.state.parked_in_a_row) = (None, 0);
        self.save()?;
        self.git.turn(&tree, job.bench.base_tree())?;
        job.bench.unstage().map(|()| true)
    }

    /// Takes the held tests that still fail out of the checkout, and returns the tree that is left.
    /// Those that are due stay, and so do those that the item's change is entangled with.
    pub(super) async fn leave_out_failing(
        &mut self,
        job: &mut Job<'_>,
        whole: String,
    ) -> Result<String> {
        let held = job.held.present.clone();
        if held.is_empty() {
            return Ok(whole);
        }
        let may_turn_green = !self.is_only_tests(job, &whole)?;
        if may_turn_green && self.are_green(job, &held, &whole, &whole).await? {
            return Ok(whole);
        }
        let (mut tree, mut left_out) = (whole.clone(), Vec::new());
        for tests in held.iter().rev().filter(|tests| !self.is_due(job, tests)) {
            if let Some(without) = self.without_tests(&tree, tests)? {
                tree = without;
                left_out.insert(0, tests);
            }
        }
        for tests in left_out {
            let with =
                self.with_tests(&tree, tests)?.filter(|with| may_turn_green && *with != whole);
            match with {
                Some(with)
                    if self.are_green(job, std::slice::from_ref(tests), &with, &whole).await? =>
                {
                    tree = with
                }
                _ => job.held.left_out.push(tests.clone()),
            }
        }
        let Held { present, left_out, tree: start } = &mut job.held;
        present.retain(|tests| !left_out.iter().any(|other| other.id == tests.id));
        job.bench.base_tree().clone_into(start);
        for tests in present.iter() {
            *start = self.with_tests(start, tests)?.unwrap_or(start.clone());
        }
        self.git.turn(&job.bench.stage()?, &tree)?;
        Ok(tree)
    }

    /// After a rejection, makes the checkout and `job.held` what the model had them as.
    pub(super) fn bring_back_left_out(&self, job: &mut Job<'_>, held: Held) -> Result<()> {
        if !job.held.left_out.is_empty() {
            let staged = job.bench.stage()?;
            let mut tree = staged.clone();
            for tests in &job.held.left_out {
                tree = self.with_tests(&tree, tests)?.unwrap_or(tree);
            }
            self.git.turn(&staged, &tree)?;
            job.bench.unstage()?;
        }
        job.held = held;
        Ok(())
    }

    /// Undoes the attempt's changes to the files of held tests, and says so if there were any.
    pub(super) fn restore_held(&self, job: &Job<'_>, tree: &str) -> Result<Option<String>> {
        let held_paths = self.git.changed_paths(job.bench.base_tree(), &job.held.tree)?;
        let mut paths = self.git.changed_paths(&job.held.tree, tree)?;
        paths.retain(|path| held_paths.contains(path) && is_test_file(path));
        if paths.is_empty() {
            return Ok(None);
        }
        job.bench.shelve(tree, "An attempt that changed tests that wait for their code")?;
        self.git.restore(&job.held.tree, &paths)?;
        Ok(Some(format!(
            "An earlier item wrote the tests in {}. They were put back.",
            paths.join(", ")
        )))
    }

    pub(super) fn is_due(&self, job: &Job<'_>, tests: &Offer) -> bool {
        let due_at = self.checklist.item(&tests.id).and_then(|item| item.due_at.as_ref());
        tests.id == job.item.id || due_at == Some(&job.item.id)
    }

    async fn are_green(
        &mut self,
        job: &mut Job<'_>,
        held: &[Offer],
        part: &str,
        whole: &str,
    ) -> Result<bool> {
        let items = held.iter().filter_map(|tests| self.checklist.item(&tests.id));
        let mut commands: Vec<_> =
            items.flat_map(|item| item.commands()).map(str::to_owned).collect();
        commands.extend(self.state.verify_command.clone());
        commands.dedup();
        for command in commands {
            if self.run_on(part, &command, &mut job.bench, whole).await?.failure.is_some() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Tests may bring a dependency with them.
    fn is_only_tests(&self, job: &Job<'_>, tree: &str) -> Result<bool> {
        let mut changes = self.changes_between(&job.held.tree, tree)?;
        changes.retain(|change| !change.paths().all(|path| is_about_dependencies(path)));
        proof::is_only_tests(&self.git, [&job.held.tree, tree], &changes)
    }

    fn with_tests(&self, tree: &str, tests: &Offer) -> Result<Option<String>> {
        let commit = tests.commit.clone().unwrap_or_default();
        Ok(clean(self.git.merge(tree, &format!("{commit}^"), &commit)?))
    }

    fn without_tests(&self, tree: &str, tests: &Offer) -> Result<Option<String>> {
        let commit = tests.commit.clone().unwrap_or_default();
        Ok(clean(self.git.merge(tree, &commit, &format!("{commit}^"))?))
    }
}

impl Held {
    pub(super) fn none(base: &str) -> Self {
        Self { tree: base.to_owned(), ..Self::default() }
    }
}

fn clean(merge: Merge) -> Option<String> {
    if let Merge::Clean(tree) = merge { Some(tree) } else { None }
}
