//! What an audit holds a commit to. The rules come from the plan at the branch's base and from the
//! reviewer's flags. A commit supplies only the commands.

use super::AuditOptions;
use super::history::Branch;
use super::ticks::Tick;
use crate::error::Result;
use crate::gates::Rules;
use crate::git::{Change, CommitId, Git, is_within};
use crate::options::parse_report_glob;
use crate::plan::lockfiles::is_about_dependencies;
use crate::plan::scope::Scope;
use crate::plan::{Evidence, MayChange, detect};
use crate::state::trailers::Trailers;
use crate::syntax::{is_document, is_test_file, may_hold_tests};
use crate::workspace::{Commands, INCLUDE_FILE};

pub(super) struct AuditRules<'a> {
    pub(super) git: &'a Git,
    pub(super) options: &'a AuditOptions,
    pub(super) branch: Branch<'a>,
}

impl AuditRules<'_> {
    pub(super) fn of_commit(
        &self,
        tick: &Tick<'_>,
        trailers: &Trailers,
        parent: &CommitId,
    ) -> Result<Rules> {
        let mut rules = self.common(Some(tick), self.commands(Some(trailers)));
        rules.own_check = rules.own_check.or(trailers.check.clone());
        let changes = rules.changes(self.git, &parent.tree(), &tick.commit.id.tree())?;
        let paths = || changes.iter().flat_map(Change::paths);
        rules.only_checks = trailers.only_checks && changes.is_empty();
        if self.options.verify.is_none() {
            rules.project_checks.clone_from(&trailers.checks);
        }
        rules.scopes = scopes_of(tick, &rules.folder)?;
        let is_new_test = |path: &&String| {
            is_test_file(path)
                && changes.iter().any(|it| it.old.is_none() && it.new.as_ref() == Some(path))
        };
        rules.exempt_paths.extend(trailers.acceptance.iter().filter(is_new_test).cloned());
        rules.exempt_paths.extend(trailers.generated.iter().cloned());
        // A squash has the run's documents in it too.
        rules
            .exempt_paths
            .extend(paths().filter(|path| tick.is_squashed && is_document(path)).cloned());
        for other in self.branch.ticks {
            if other.commit.id != tick.commit.id
                || other.item.id == tick.item.id
                || other.trailers().is_none()
            {
                continue;
            }
            // Unless it is a squash, the other item is tests that waited for this code.
            let may_be_its = |path: &&String| {
                tick.is_squashed || may_hold_tests(path) || is_about_dependencies(path)
            };
            let scopes = scopes_of(other, &rules.folder)?;
            let its_own = paths()
                .filter(may_be_its)
                .filter(|path| scopes.iter().all(|scope| scope.allows(path)));
            rules.exempt_paths.extend(its_own.cloned());
            if tick.is_squashed {
                rules.other_checks.extend(other.item.verify.clone());
                rules.may_change.widen(&other.item.may_change);
            }
        }
        rules.minimum = rules.minimum.min(Evidence::Proven);
        rules.proves = rules.require.max(rules.minimum).max(trailers.evidence.unwrap_or_default())
            >= Evidence::Proven;
        if trailers.is_accepted && self.options.trust_accepted {
            rules.waive_all_but_checks();
        }
        Ok(rules)
    }

    /// Those for what is no one item's.
    pub(super) fn of_branch(&self) -> Rules {
        let rules = self.common(self.branch.last_tick(), self.last_commands());
        let may_change =
            if self.options.tests_may_change { MayChange::Anything } else { MayChange::Nothing };
        let Rules { checklist_path, folder, verify, guarded, guarded_files, require, .. } = rules;
        let has_ticks = true;
        Rules {
            checklist_path,
            has_ticks,
            folder,
            verify,
            guarded,
            guarded_files,
            require,
            may_change,
            ..Rules::default()
        }
    }

    fn common(&self, tick: Option<&Tick<'_>>, Commands { folder, verify, .. }: Commands) -> Rules {
        let mut rules =
            tick.map(|tick| Rules::of_item(&tick.item, &tick.checklist)).unwrap_or_default();
        if self.options.tests_may_change {
            rules.may_change = MayChange::Anything;
        }
        let checklist_path =
            tick.filter(|tick| tick.has_real_plan).map(|it| it.path.clone()).unwrap_or_default();
        Rules {
            checklist_path,
            has_ticks: true,
            folder,
            verify,
            require: self.options.require,
            guarded_files: vec![INCLUDE_FILE.to_owned()],
            ..rules
        }
    }

    pub(super) fn last_commands(&self) -> Commands {
        self.commands(self.branch.last_trailers().as_ref())
    }

    /// A reviewer's own verify command runs where the reviewer is, whatever the commit says.
    pub(super) fn commands(&self, trailers: Option<&Trailers>) -> Commands {
        let AuditOptions { verify, setup, test_report, .. } = self.options.clone();
        let Some(trailers) = trailers else {
            let verify = verify.or_else(|| detect::verify(&self.git.workspace()));
            return Commands { folder: self.git.prefix.clone(), setup, verify, test_report };
        };
        let is_followed = verify.is_none() && is_within(&trailers.folder);
        let recorded_report =
            trailers.test_report.as_deref().and_then(|glob| parse_report_glob(glob).ok());
        Commands {
            folder: if is_followed { &trailers.folder } else { &self.git.prefix }.clone(),
            setup: setup.or(trailers.setup.clone()),
            verify: verify.or(trailers.verify.clone()),
            test_report: test_report.or(recorded_report),
        }
    }
}

fn scopes_of(tick: &Tick<'_>, folder: &str) -> Result<Vec<Scope>> {
    tick.scopes.iter().map(|globs| Scope::new(globs, folder)).collect()
}
