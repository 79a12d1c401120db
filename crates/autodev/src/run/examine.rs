//! Decides whether an attempt deserves its tick.

use std::fs::File;
use std::path::Path;
use std::time::SystemTime;

use super::Run;
use super::trial::Tried;
use super::work::Job;
use crate::bench::Bench;
use crate::checklist::Checklist;
use crate::error::{Result, Verdict};
use crate::git::Change;
use crate::guard::{self, Checks};
use crate::lockfiles::is_lockfile_of;
use crate::schedule::REPAIR_ID;
use crate::state::{Baseline, Landed, Phase};
use crate::store::remove_file;

const MOST_PROBLEMS_SHOWN: usize = 20;
const TESTS_MAY_CHANGE: &str = "Put the tests back (git show HEAD:FILE prints the original). \
    If the item really has to change them, the user can give it the line \"tests: may-change\", or pass --tests-may-change.";

pub(super) struct Passed {
    /// What the checks ran on.
    pub(super) tree: String,
    pub(super) baseline: Baseline,
    pub(super) landed: Landed,
}

impl Run {
    pub(super) async fn examine(&mut self, job: &mut Job<'_>) -> Result<Verdict<Passed>> {
        let mut problems = self.put_back(&job.bench)?;
        let (mut tree, strays) = job.bench.stage_without_strays(&self.state.leavings)?;
        problems.extend(self.keep_to_scope(job, &mut tree)?);
        let changes = self.changes_of(&job.bench, &tree)?;
        changes
            .iter()
            .filter_map(|change| change.new.as_ref())
            .for_each(|path| touch(&self.git.root.join(path)));
        let weakenings = self.weakenings(&job.bench, &tree, &changes)?;
        let tests_may_change = self.state.tests_may_change || job.item.tests_may_change;
        if !weakenings.is_empty() && !tests_may_change {
            problems.extend(
                weakenings
                    .iter()
                    .take(MOST_PROBLEMS_SHOWN)
                    .cloned()
                    .chain([TESTS_MAY_CHANGE.to_owned()]),
            );
        }
        if problems.is_empty()
            && changes.is_empty()
            && job.item.verify.is_none()
            && job.item.id != REPAIR_ID
        {
            problems.push(
                "Nothing changed, so the item is not done. If you cannot do it, call ask_user."
                    .to_owned(),
            );
        }
        let verdict = match problems.is_empty() {
            true => {
                self.run_checks(
                    job,
                    tree,
                    Landed { changed_tests: weakenings, ..Landed::default() },
                )
                .await?
            }
            false => Err(problems.join("\n")),
        };
        Ok(verdict.map_err(|rejection| match strays.get(..strays.len().min(MOST_PROBLEMS_SHOWN)) {
            Some([]) | None => rejection,
            Some(strays) => format!("{rejection}\nThese cannot be committed (git ignores them, they are the user's, or they are in a submodule), so they were taken out first: {}", strays.join(", ")),
        }))
    }

    /// Undoes all that an attempt must not do, and says what that was.
    pub(super) fn put_back(&mut self, bench: &Bench) -> Result<Vec<String>> {
        let is_state_intact = self.store.holds(&self.state);
        let mut offences = bench.put_back()?;
        if !is_state_intact {
            offences.push("It changed the run's state in .codeauto/autodev.".to_owned());
            self.save()?;
        }
        let file = self.checklist_file();
        if file.is_symlink()
            || !Checklist::read(&file).is_ok_and(|on_disk| on_disk.text == self.checklist.text)
        {
            offences.push(format!(
                "It changed the checklist, {}, which only the controller may do.",
                self.state.prd_path
            ));
            bench.shelve(&bench.stage()?, "An attempt that changed the checklist")?;
            remove_file(&file)?;
            self.git.restore(bench.base_tree(), &[self.state.checklist_path()])?;
            self.checklist.write(&file)?;
            bench.unstage()?;
        }
        Ok(offences.into_iter().map(|offence| offence + " That was undone.").collect())
    }

    pub(super) fn changes_of(&self, bench: &Bench, tree: &str) -> Result<Vec<Change>> {
        let mut changes = self.git.changes(bench.base_tree(), tree)?;
        changes.retain(|change| change.paths().any(|path| *path != self.state.checklist_path()));
        Ok(changes)
    }

    /// Takes back what lies outside the scope, which the model's file tools could not do, and updates `tree`.
    fn keep_to_scope(&self, job: &Job<'_>, tree: &mut String) -> Result<Option<String>> {
        let paths: Vec<_> =
            self.changes_of(&job.bench, tree)?.iter().flat_map(Change::paths).cloned().collect();
        let follows_manifest = |path: &str| {
            job.scope.holds_manifest_of(path)
                || paths.iter().any(|other| is_lockfile_of(path, other) && job.scope.holds(other))
        };
        let mut outside: Vec<_> = paths
            .iter()
            .filter(|path| !job.scope.holds(path) && !follows_manifest(path))
            .cloned()
            .collect();
        if !outside.is_empty() {
            job.bench.shelve(tree, "An attempt that left its scope")?;
            self.git.restore(job.bench.base_tree(), &outside)?;
            *tree = job.bench.stage()?;
        }
        outside.retain(|path| !self.state.leavings.contains(path));
        outside.truncate(MOST_PROBLEMS_SHOWN);
        Ok((!outside.is_empty()).then(|| {
            format!(
                "It changed {}, outside the scope ({}). That was undone.",
                outside.join(", "),
                job.scope
            )
        }))
    }

    fn weakenings(&self, bench: &Bench, tree: &str, changes: &[Change]) -> Result<Vec<String>> {
        let own: Vec<_> =
            self.checklist.items.iter().filter_map(|item| item.verify.as_deref()).collect();
        let verify = self.state.verify_command.as_deref();
        let checks = Checks { prefix: &self.git.prefix, verify, own: &own };
        guard::compare(&self.git, [bench.base_tree(), tree], changes, checks)
    }

    async fn run_checks(
        &mut self,
        job: &mut Job<'_>,
        mut tree: String,
        mut landed: Landed,
    ) -> Result<Verdict<Passed>> {
        let mut baseline = self.state.baseline.clone().unwrap_or_default();
        let verify = self.state.verify_command.clone();
        let own_check = job.item.verify.clone().filter(|check| Some(check) != verify.as_ref());
        let may_stay_red = baseline.is_red && own_check.is_some();
        for (command, is_verify) in [(own_check, false), (verify, true)] {
            let Some(command) = command else { continue };
            let Tried { checked, is_flaky, offences } =
                self.try_check(&command, Phase::Verify, &mut job.bench, &mut tree).await?;
            if !offences.is_empty() {
                return Ok(Err(format!(
                    "Running `{command}` had effects that it must not have.\n{}",
                    offences.join("\n")
                )));
            }
            match checked.failure {
                Some(_) if is_verify && may_stay_red => landed.leaves_verify_red = true,
                Some(_) => {
                    job.has_failed_check = true;
                    return Ok(Err(checked.to_string()));
                }
                None => landed.passed.push(command),
            }
            landed.is_flaky |= is_flaky;
            if is_verify {
                let (before, now) =
                    (baseline.tests_passed.unwrap_or(0), checked.tests_passed.unwrap_or(0));
                if now < before && !landed.leaves_verify_red {
                    let loss = format!(
                        "`{}` reported {before} passing tests before, and {now} now.",
                        checked.command
                    );
                    if !self.state.tests_may_change && !job.item.tests_may_change {
                        return Ok(Err(format!("{loss}\n{TESTS_MAY_CHANGE}")));
                    }
                    landed.changed_tests.push(loss);
                }
                baseline = Baseline { red_checks: baseline.red_checks, ..Baseline::of(&checked) };
            }
        }
        Ok(Ok(Passed { tree, baseline, landed }))
    }
}

/// Makes a changed source newer than whatever was built from it, so that the checks build it again.
fn touch(path: &Path) {
    if !path.is_symlink() {
        // The checks still run if this fails, as they would for the user.
        let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
    }
}
