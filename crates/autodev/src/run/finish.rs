//! The end of a run: the judgement of `done_when`, the docs, and verify on the final commit.

use codeauto_sys::fs::write_preserving;

use super::Run;
use super::commit::{Committed, MOST_REFORMATS};
use crate::bench::Bench;
use crate::error::{At, Result};
use crate::message::Message;
use crate::plan::{Item, Role};
use crate::report::{Report, docs};
use crate::schedule::{DEFINITION_ID, unlisted_items};
use crate::state::{Baseline, Pending, Phase};

/// Of the definition of done.
enum Judgement {
    Met,
    Unmet(String),
    Unknown(String),
}

impl Run {
    /// With every box ticked, returns what still stands in the way of completion.
    pub(super) async fn finish(&mut self) -> Result<Option<String>> {
        let mut withheld = self.find_undone_item().await?;
        if withheld.is_none() && self.state.only.is_empty() {
            withheld = self.meet_definition().await?;
        }
        self.write_docs(withheld.as_deref()).await?;
        if self.is_tree_left_dirty() {
            return Ok(withheld);
        }
        let mut bench = self.set_up_bench()?;
        let baseline = Baseline::of(self.verify_head(Phase::Verify, &mut bench).await?.as_ref());
        let red = baseline
            .is_red
            .then(|| format!("verify is red on the final commit. {}", baseline.output));
        self.state.baseline = Some(baseline);
        bench.unstage().and_then(|()| bench.put_away())?;
        Ok(red.or(withheld))
    }

    /// A later item may have broken an earlier one in a way that only its own check sees.
    async fn find_undone_item(&mut self) -> Result<Option<String>> {
        let earlier = self.state.landed().filter(|(_, landed)| landed.commit != self.state.head);
        let checks: Vec<_> = earlier
            .filter_map(|(outcome, _)| self.checklist.item(&outcome.id))
            .filter(|item| item.verify != self.state.verify_command)
            .filter_map(|item| Some((item.text.clone(), item.verify.clone()?)))
            .collect();
        if checks.is_empty() {
            return Ok(None);
        }
        let (mut bench, mut undone) = (self.set_up_bench()?, None);
        for (text, check) in checks {
            let checked = self.check_head(&check, Phase::Verify, &mut bench).await?.checked;
            if checked.failure.is_some() {
                undone = Some(format!(
                    "later work has undone \"{text}\". Clear its box to have it redone, or remove its check if that is out of date.\n{checked}"
                ));
                break;
            }
        }
        bench.unstage().and_then(|()| bench.put_away()).map(|()| undone)
    }

    /// Returns why completion is withheld. If the definition of done is not met, the model gets one round.
    async fn meet_definition(&mut self) -> Result<Option<String>> {
        let mut judgement = self.judge().await?;
        if let Judgement::Unmet(reason) = &judgement
            && self.state.iteration < self.state.max_iterations
        {
            let [_, item] = unlisted_items();
            let details = format!("Every item is done, but this is still wanting: {reason}");
            self.work_on(&Item { details, checks: self.commands_of_criteria(), ..item }).await?;
            if !self.state.is_parked(DEFINITION_ID) {
                judgement = self.judge().await?;
                if let Some(undone) = self.find_undone_item().await? {
                    return Ok(Some(undone));
                }
            }
        }
        Ok(match judgement {
            Judgement::Met => None,
            Judgement::Unmet(reason) => Some(format!("done_when is not met: {reason}")),
            Judgement::Unknown(reason) => Some(format!("done_when could not be judged: {reason}")),
        })
    }

    fn commands_of_criteria(&self) -> Vec<String> {
        let checks =
            self.checklist.criteria.iter().filter(|criterion| criterion.role == Role::Check);
        checks.flat_map(|criterion| criterion.commands.clone()).collect()
    }

    /// Commands settle what they can, and a model the rest. No clear yes counts as a no.
    async fn judge(&mut self) -> Result<Judgement> {
        self.state.judgement = None;
        for command in self.commands_of_criteria() {
            let mut bench = self.set_up_bench()?;
            let checked = self.check_head(&command, Phase::Verify, &mut bench).await?.checked;
            bench.unstage().and_then(|()| bench.put_away())?;
            if checked.failure.is_some() {
                return Ok(Judgement::Unmet(checked.to_string()));
            }
        }
        let criteria = self
            .checklist
            .criteria
            .iter()
            .filter(|criterion| !matches!(criterion.role, Role::Check | Role::Person(_)));
        let conditions: Vec<_> = self
            .state
            .done_when
            .iter()
            .chain(criteria.map(|criterion| &criterion.text))
            .cloned()
            .collect();
        if conditions.is_empty() {
            return Ok(Judgement::Met);
        }
        self.enter(Phase::Judge)?;
        let stat = self.git.run(&[
            "diff-tree",
            "-M",
            "--stat=120,80,100",
            &self.state.start_commit,
            &self.state.head,
        ])?;
        let prompt = self.judge_prompt(&conditions.join("\n"), &stat);
        Ok(match self.ask_for_verdict(self.agents.clone(), &prompt).await? {
            Ok(decision) if decision.met => {
                self.state.judgement = Some(decision.reason);
                Judgement::Met
            }
            Ok(decision) => Judgement::Unmet(decision.reason),
            Err(reason) => Judgement::Unknown(reason),
        })
    }

    fn is_tree_left_dirty(&self) -> bool {
        self.state.leaves_failure_in_tree() && self.state.parked_in_a_row > 0
    }

    /// Docs that cannot be committed are a warning: they take nothing from the work.
    pub(super) async fn write_docs(&mut self, obstacle: Option<&str>) -> Result<()> {
        let Some(folder) = self.state.docs.clone().filter(|_| !self.is_tree_left_dirty()) else {
            return Ok(());
        };
        let mut bench = self.set_up_bench()?;
        self.enter(Phase::Document)?;
        let mut written = Vec::new();
        for (name, section) in docs::sections(&Report::of(&self.state, &self.git)?, obstacle) {
            let path = format!("{}{folder}/{name}", self.git.prefix);
            if self.write_doc(&bench, &path, &section)? {
                written.push(self.git.root.join(path));
            }
        }
        for _ in (0..MOST_REFORMATS).filter(|_| !written.is_empty()) {
            let tree = bench.stage()?;
            let changed = self.git.changed_paths(bench.base_tree(), &tree)?;
            if let Some(other) =
                changed.iter().find(|path| !written.contains(&self.git.root.join(path)))
            {
                self.reporter
                    .warn(format!("The docs are not committed: a hook changed {other} too."));
                break;
            }
            let (checklist, baseline) = (self.state.checklist.clone(), self.state.baseline.clone());
            let pending = Pending { tree, checklist, baseline, outcome: None, with: Vec::new() };
            let message = Message {
                id: "docs".to_owned(),
                title: "Record tasks, validation and risks".to_owned(),
                files: changed,
                body: vec![format!(
                    "What became of each item of {}, and what checked it.",
                    self.state.prd_path
                )],
                trailers: None,
            };
            match self.commit(&mut bench, &message, pending).await? {
                Committed::Yes => {
                    self.reporter.note(format!(
                        "✓ {:.7} TASKS.md, VALIDATION.md and RISKS.md in {folder}",
                        self.state.head
                    ));
                    return bench.put_away();
                }
                Committed::Reformatted => {}
                Committed::Refused(output) => {
                    self.reporter.warn(format!("The docs are not committed: {output}"));
                    break;
                }
            }
        }
        bench.take_out("Docs that were not committed")?;
        bench.put_away()
    }

    /// Returns whether the file changed.
    fn write_doc(&self, bench: &Bench, path: &str, section: &str) -> Result<bool> {
        let file = self.git.root.join(path);
        let leads_elsewhere = codeauto_sys::fs::resolve(&file).at(&file)? != file;
        let old = codeauto_sys::fs::if_exists(std::fs::read(&file)).at(&file)?.unwrap_or_default();
        match docs::with_section(&old, section).filter(|_| {
            !leads_elsewhere && !bench.users_files().contains(path) && !self.git.is_ignored(path)
        }) {
            Some(new) if new == old => Ok(false),
            Some(new) => write_preserving(&file, &new).at(&file).map(|()| true),
            None => {
                self.reporter.warn(format!(
                    "{path} is left alone: it is uncommitted, ignored, a link or not UTF-8."
                ));
                Ok(false)
            }
        }
    }
}
