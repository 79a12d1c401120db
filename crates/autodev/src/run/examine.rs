//! Decides whether an attempt deserves its tick.

use std::fs::File;
use std::path::Path;
use std::time::SystemTime;

use super::Run;
use super::trial::Tried;
use super::work::{Cause, Job};
use crate::bench::Bench;
use crate::error::{Result, Verdict};
use crate::git::Change;
use crate::guard::{self, Checks};
use crate::lockfiles::is_lockfile_of;
use crate::plan::{Checklist, Item, Kind, is_known_check};
use crate::schedule::REPAIR_ID;
use crate::state::{Baseline, Landed, Phase};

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
        let changes = self.changes_between(&job.held.tree, &tree)?;
        changes
            .iter()
            .filter_map(|change| change.new.as_ref())
            .for_each(|path| touch(&self.git.root.join(path)));
        let weakenings = self.weakenings(job, &tree, &changes)?;
        let tests_may_change = self.state.tests_may_change || job.item.tests_may_change;
        if !weakenings.is_empty() && !tests_may_change {
            problems.extend(weakenings.iter().take(MOST_PROBLEMS_SHOWN).cloned());
            problems.extend(self.restore_held(job, &tree)?);
            problems.push(TESTS_MAY_CHANGE.to_owned());
        }
        job.is_unchanged = changes.is_empty();
        if problems.is_empty() && job.is_unchanged && !self.can_pass_unchanged(job.item) {
            job.cause = Cause::NoChange;
            problems.push(
                "Nothing changed, so the item is not done. If you cannot do it, or it was done already, call decline_item."
                    .to_owned(),
            );
        }
        let verdict = if problems.is_empty() {
            let tree = self.leave_out_failing(job, tree).await?;
            self.run_checks(job, tree, Landed { changed_tests: weakenings, ..Landed::default() })
                .await?
        } else {
            Err(problems.join("\n"))
        };
        Ok(verdict.map_err(|rejection| match strays.get(..strays.len().min(MOST_PROBLEMS_SHOWN)) {
            Some([]) | None => rejection,
            Some(strays) => format!("{rejection}\nThese cannot be committed (git ignores them, they are the user's, or they are in a submodule), so they were taken out first: {}", strays.join(", ")),
        }))
    }

    /// Verify passed before the item, so to name it as the item's own check shows nothing.
    fn can_pass_unchanged(&self, item: &Item) -> bool {
        let has_own_check = item.verify.is_some()
            && (item.verify != self.state.verify_command || self.state.is_red());
        has_own_check
            || item.kind == Kind::Check
            || item.id == REPAIR_ID
            || self.state.is_held(&item.id)
    }

    /// Undoes all that an attempt must not do, and says what that was.
    pub(crate) fn put_back(&mut self, bench: &Bench) -> Result<Vec<String>> {
        let is_state_intact = self.store.holds(&self.state);
        let mut offences = bench.put_back()?;
        if !is_state_intact {
            offences.push("It changed the run's state in .codeauto/autodev.".to_owned());
            self.save()?;
        }
        let file = self.checklist_file();
        // Until it is drafted, there is no checklist.
        let is_intact = self.checklist.text.is_empty()
            || (!file.is_symlink()
                && Checklist::read_text(&file).is_ok_and(|text| text == self.checklist.text));
        if !is_intact {
            offences.push(format!(
                "It changed the checklist, {}, which only the controller may do.",
                self.state.prd_path
            ));
            bench.take_out_checklist()?;
            self.checklist.write(&file)?;
        }
        Ok(offences.into_iter().map(|offence| offence + " That was undone.").collect())
    }

    pub(super) fn changes_between(&self, base: &str, tree: &str) -> Result<Vec<Change>> {
        let mut changes = self.git.changes(base, tree)?;
        changes.retain(|change| change.paths().any(|path| *path != self.state.checklist_path()));
        Ok(changes)
    }

    /// Takes back what lies outside the scope, which the model's file tools could not do, and updates `tree`.
    fn keep_to_scope(&self, job: &Job<'_>, tree: &mut String) -> Result<Option<String>> {
        let paths: Vec<_> = self
            .changes_between(&job.held.tree, tree)?
            .iter()
            .flat_map(Change::paths)
            .cloned()
            .collect();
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
            self.git.restore(&job.held.tree, &outside)?;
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

    fn weakenings(&self, job: &Job<'_>, tree: &str, changes: &[Change]) -> Result<Vec<String>> {
        let mut own: Vec<_> =
            self.checklist.items.iter().filter_map(|item| item.verify.as_deref()).collect();
        // How a project is built changes with honest work, so that is guarded only where it is the item.
        let checks = self.checklist.open_items().flat_map(|item| &item.checks);
        let is_guarded = |check: &&String| {
            !check.contains("build")
                || (job.item.kind == Kind::Check && job.item.checks.contains(check))
        };
        own.extend(checks.filter(is_guarded).map(String::as_str));
        own.sort_unstable();
        own.dedup();
        let verify = self.state.verify_command.as_deref();
        let checks = Checks { prefix: &self.git.prefix, verify, own: &own };
        guard::compare(&self.git, [&job.held.tree, tree], changes, checks)
    }

    async fn run_checks(
        &mut self,
        job: &mut Job<'_>,
        mut tree: String,
        mut landed: Landed,
    ) -> Result<Verdict<Passed>> {
        let mut baseline = self.state.baseline.clone().unwrap_or_default();
        let verify = self.state.verify_command.clone();
        let held = job.held.present.iter().filter_map(|tests| self.checklist.item(&tests.id));
        let mut commands: Vec<String> = Vec::new();
        for command in std::iter::once(job.item).chain(held).flat_map(Item::commands) {
            if Some(command) != verify.as_deref() && !commands.iter().any(|other| other == command)
            {
                commands.push(command.to_owned());
            }
        }
        let names_verify =
            job.item.commands().into_iter().any(|command| Some(command) == verify.as_deref());
        let may_stay_red = baseline.is_red && job.item.verify.is_some() && !names_verify;
        for command in commands.into_iter().chain(verify.clone()) {
            let is_verify = Some(&command) == verify.as_ref();
            let leavings = self.state.leavings.clone();
            let Tried { checked, is_flaky, offences } =
                self.try_check(&command, Phase::Verify, &mut job.bench, &mut tree).await?;
            // "Run `./regenerate.sh`" asks for the files that it writes, and we have just removed those.
            let is_step = !is_verify && job.is_unchanged && job.item.checks.contains(&command);
            if is_step && self.state.leavings != leavings && !is_known_check(&command) {
                self.state.leavings = leavings;
                self.save()?;
                return Ok(Err(format!(
                    "`{command}` changes files, so it is more than a check. Run it, and keep what it is meant to change."
                )));
            }
            if !offences.is_empty() {
                return Ok(Err(format!(
                    "Running `{command}` had effects that it must not have.\n{}",
                    offences.join("\n")
                )));
            }
            match checked.failure {
                Some(_) if is_verify && may_stay_red => landed.leaves_verify_red = true,
                Some(_) => {
                    job.cause = Cause::FailedCheck;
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
                baseline =
                    Baseline { red_checks: baseline.red_checks, ..Baseline::of(Some(&checked)) };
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
