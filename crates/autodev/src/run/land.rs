//! The one way to a tick, whoever made the change: examine, grade, tick, commit.

use super::Run;
use super::commit::{Committed, MOST_REFORMATS};
use super::examine::Passed;
use super::work::{Cause, Job};
use crate::error::{Result, Verdict};
use crate::message::Message;
use crate::plan::{Checklist, Kind};
use crate::state::{Fate, Landed, Offer, Outcome, Pending};
use crate::trailers::Trailers;

impl Run {
    /// Commits the change that is in the checkout, or says why not. A worker only offers it.
    pub(super) async fn try_to_land(
        &mut self,
        job: &mut Job<'_>,
        note: &str,
    ) -> Result<Verdict<()>> {
        let held = job.held.clone();
        job.cause = Cause::Other;
        let verdict = self.commit_if_accepted(job, note).await?;
        if verdict.is_err() {
            self.bring_back_left_out(job, held)?;
        }
        Ok(verdict)
    }

    async fn commit_if_accepted(&mut self, job: &mut Job<'_>, note: &str) -> Result<Verdict<()>> {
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
            let message = self.commit_message(job, &passed, note)?;
            let Some(pending) = self.tick(job, passed, note)? else { continue };
            match self.commit(&mut job.bench, &message, pending).await? {
                Committed::Yes => {
                    for text in
                        self.companions(job).iter().map(|tests| &tests.text).chain([&job.item.text])
                    {
                        self.reporter.note(format!("✓ {:.7} {text} ({evidence})", self.state.head));
                    }
                    for kept in job.held.present.iter().filter_map(|tests| tests.commit.as_ref()) {
                        self.git.run(&["update-ref", "-d", kept])?;
                    }
                    return Ok(Ok(()));
                }
                Committed::Reformatted => self.untick()?,
                Committed::Refused(output) => {
                    self.untick()?;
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
        let companions = self.companions(job);
        let ids: Vec<_> = companions
            .iter()
            .map(|tests| tests.id.as_str())
            .chain([job.item.id.as_str()])
            .collect();
        let ticked = self.checklist.with_ticks(&ids)?;
        ticked.write(&self.checklist_file())?;
        let tree = job.bench.stage_again(&passed.tree)?;
        if self
            .git
            .changed_paths(&passed.tree, &tree)?
            .iter()
            .any(|path| *path != self.state.checklist_path())
        {
            return self.untick().map(|()| None);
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
        let with = companions.into_iter().map(|tests| Outcome {
            ended_at: Some(jiff::Timestamp::now()),
            result: Fate::Done(Landed { note: tests.note, ..landed.clone() }),
            id: tests.id,
            text: tests.text,
            started_at: tests.started_at,
            used: tests.used,
        });
        Ok(Some(Pending {
            with: with.collect(),
            tree,
            checklist: ticked.text,
            baseline: Some(passed.baseline),
            outcome: Some(self.outcome(job, Fate::Done(landed))),
        }))
    }

    /// The other items that the commit ticks: held tests, and the boxes that asked to see them fail.
    fn companions(&self, job: &Job<'_>) -> Vec<Offer> {
        let mut companions = Vec::new();
        for tests in &job.held.present {
            if tests.id != job.item.id {
                companions.push(tests.clone());
            }
            let before_code = self
                .checklist
                .following(&tests.id)
                .iter()
                .take_while(|item| item.kind != Kind::Work);
            for item in before_code.filter(|item| item.expects_failure()).take(1) {
                if !companions.iter().any(|other| other.id == item.id) {
                    companions.push(Offer {
                        id: item.id.clone(),
                        text: item.text.clone(),
                        ..Offer::default()
                    });
                }
            }
        }
        companions
    }

    /// Keeps what a hook made of the checklist's layout, as long as it says the same.
    fn untick(&mut self) -> Result<()> {
        let on_disk = Checklist::read(&self.checklist_file(), &self.state.reading)
            .and_then(|checklist| checklist.without_ticks_beyond(&self.checklist));
        if let Some(reformatted) = on_disk
            .ok()
            .filter(|other| self.checklist.is_kept_by(other) && other.is_kept_by(&self.checklist))
        {
            self.set_checklist(reformatted);
        }
        self.checklist.write(&self.checklist_file())?;
        self.save()
    }

    fn commit_message(&self, job: &Job<'_>, passed: &Passed, note: &str) -> Result<Message> {
        let (item, companions) = (job.item, self.companions(job));
        let mut body = Vec::new();
        if !note.is_empty() {
            body.push(format!("The model says: {note}"));
        }
        body.extend(companions.iter().map(|tests| format!("This also ticks: {}", tests.text)));
        let checks: Vec<_> =
            passed.landed.passed.iter().map(|check| format!("`{check}`")).collect();
        body.push(match checks.is_empty() {
            true => "No command has checked this.".to_owned(),
            false => format!("Checked by {}.", checks.join(" and ")),
        });
        let steps =
            item.checks.iter().filter(|check| self.state.verify_command.as_ref() != Some(check));
        let steps: Vec<_> = steps.map(String::as_str).collect();
        let trailers = Trailers {
            item: item.id.clone(),
            with: companions.into_iter().map(|tests| tests.id).collect(),
            evidence: Some(passed.landed.evidence()),
            check: item.verify.clone(),
            steps: match &steps[..] {
                [] => None,
                [only] => Some((*only).to_owned()),
                several => Some(format!("({})", several.join(") && ("))),
            },
            tests_may_change: self.state.tests_may_change || item.tests_may_change,
            ..self.trailers()
        };
        let changes = self.changes_between(job.bench.base_tree(), &passed.tree)?;
        let files = changes.iter().flat_map(|change| change.paths().cloned()).collect();
        Ok(Message {
            id: item.id.clone(),
            title: item.text.clone(),
            files,
            body,
            trailers: Some(trailers),
        })
    }

    /// Those that all of the run's commits have.
    pub(crate) fn trailers(&self) -> Trailers {
        let state = &self.state;
        Trailers {
            verify: state.verify_command.clone(),
            setup: state.setup_command.clone(),
            checklist: Some(state.checklist_path()),
            grouping: state.reading.grouping,
            tag: state.reading.tag.clone(),
            folder: state.folder.clone(),
            ..Trailers::default()
        }
    }
}
