//! The one way to a tick, whoever made the change: examine, grade, tick, commit.

use codeauto_core::text::one_line;

use super::Run;
use super::commit::{Committed, MOST_REFORMATS};
use super::examine::Passed;
use super::work::Job;
use crate::checklist::{Checklist, Item};
use crate::error::{Result, Verdict};
use crate::proof::Evidence;
use crate::state::{Fate, Landed, Pending};
use crate::trailers::Trailers;

const LONGEST_NOTE: usize = 300;

impl Run {
    /// Commits the change that is in the checkout, or says why not. A worker only offers it.
    pub(super) async fn try_to_land(
        &mut self,
        job: &mut Job<'_>,
        answer: &str,
    ) -> Result<Verdict<()>> {
        let note = one_line(answer, LONGEST_NOTE);
        for _ in 0..MOST_REFORMATS {
            let mut passed = match self.examine(job).await? {
                Ok(passed) => passed,
                Err(rejection) => return Ok(Err(rejection)),
            };
            if let Err(rejection) = self.grade(job, &mut passed).await? {
                return Ok(Err(rejection));
            }
            if self.state.is_worker() {
                return self.offer(job, note).map(Ok);
            }
            let evidence = passed.landed.evidence();
            let Some(pending) = self.tick(job, passed, &note)? else { continue };
            let message = self.commit_message(job.item, evidence);
            match self.commit(&mut job.bench, &message, pending).await? {
                Committed::Yes => {
                    self.reporter
                        .note(format!("✓ {:.7} {} ({evidence})", self.state.head, job.item.text));
                    return Ok(Ok(()));
                }
                Committed::Reformatted => self.untick(job.item)?,
                Committed::Refused(output) => {
                    self.untick(job.item)?;
                    return Ok(Err(output));
                }
            }
        }
        Ok(Err(
            "Something keeps changing the files after they are verified, perhaps a commit hook."
                .to_owned(),
        ))
    }

    /// Ticks the box and stages it. Returns `None` if the change itself has altered since the checks.
    fn tick(&mut self, job: &Job<'_>, passed: Passed, note: &str) -> Result<Option<Pending>> {
        let ticked = self.checklist.with_box(&job.item.id, true)?;
        ticked.write(&self.checklist_file())?;
        let tree = job.bench.stage_again(&passed.tree)?;
        if self
            .git
            .changed_paths(&passed.tree, &tree)?
            .iter()
            .any(|path| *path != self.state.checklist_path())
        {
            return self.untick(job.item).map(|()| None);
        }
        let landed = Landed {
            files: self.git.changed_paths(&self.state.head, &tree)?,
            stat: self
                .git
                .run(&["diff-tree", "-M", "--shortstat", &self.state.head, &tree])?
                .trim()
                .to_owned(),
            note: note.to_owned(),
            ..passed.landed
        };
        Ok(Some(Pending {
            tree,
            checklist: ticked.text,
            baseline: Some(passed.baseline),
            outcome: Some(self.outcome(job, Fate::Done(landed))),
        }))
    }

    /// Keeps what a hook made of the checklist's layout, as long as it says the same.
    fn untick(&mut self, item: &Item) -> Result<()> {
        let on_disk = Checklist::read(&self.checklist_file())
            .and_then(|checklist| checklist.with_box(&item.id, false));
        if let Some(reformatted) = on_disk
            .ok()
            .filter(|other| self.checklist.is_kept_by(other) && other.is_kept_by(&self.checklist))
        {
            self.set_checklist(reformatted);
        }
        self.checklist.write(&self.checklist_file())?;
        self.save()
    }

    fn commit_message(&self, item: &Item, evidence: Evidence) -> String {
        let state = &self.state;
        let trailers = Trailers {
            item: item.id.clone(),
            evidence: Some(evidence),
            check: item.verify.clone(),
            verify: state.verify_command.clone(),
            setup: state.setup_command.clone(),
            checklist: Some(state.checklist_path()),
            folder: state.folder.clone(),
            tests_may_change: state.tests_may_change || item.tests_may_change,
        };
        let subject = one_line(&item.text.replace(char::is_control, " "), 100);
        format!("[autodev] {subject}\n\n{trailers}")
    }
}
