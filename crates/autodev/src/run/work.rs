//! One iteration: an attempt at an item, one more if that fails, and then a commit or none.

use codeauto_core::text::one_line;

use super::Run;
use super::commit::{Committed, MOST_REFORMATS};
use super::examine::Passed;
use super::model::Said;
use super::prompts::fix_prompt;
use crate::OnFailure;
use crate::bench::Bench;
use crate::checklist::{Checklist, Item};
use crate::error::Result;
use crate::schedule::REPAIR_ID;
use crate::scope::Scope;
use crate::state::{Fate, Landed, Outcome, Parked, Pending, Phase, Used};

const LONGEST_NOTE: usize = 300;

/// An item in hand.
pub(super) struct Job<'a> {
    pub(super) item: &'a Item,
    pub(super) scope: Scope,
    pub(super) bench: Bench,
    /// The last rejection was a check's, not a rule's.
    pub(super) has_failed_check: bool,
    used_before: Used,
}

impl Run {
    pub(super) async fn work_on(&mut self, item: &Item) -> Result<()> {
        self.meter.check()?;
        let scope = Scope::new(
            if item.scope.is_empty() { &self.state.scope } else { &item.scope },
            &self.git.prefix,
        )?;
        let mut job = Job {
            item,
            scope,
            bench: self.set_up_bench()?,
            has_failed_check: false,
            used_before: self.meter.used(),
        };
        self.state.iteration += 1;
        self.state.current_item = Some(item.text.clone());

        let mut model = self.coder(&job.scope, &job.bench)?;
        let failing_output = self
            .state
            .baseline
            .as_ref()
            .filter(|_| item.id == REPAIR_ID)
            .map(|baseline| baseline.output.as_str());
        let mut prompt = self.item_prompt(item, &job.scope, failing_output);
        let mut parked = Parked::default();
        for phase in [Phase::Implement, Phase::Fix] {
            self.enter(phase)?;
            parked.cause = match model.tell(&prompt).await? {
                Said::Answer(answer) => match self.try_to_land(&mut job, &answer).await? {
                    Ok(()) => {
                        if job.item.verify.is_some() || self.state.verify_command.is_some() {
                            model.hear_verdict(None);
                        }
                        job.bench.put_away()?;
                        return model.reflect().await;
                    }
                    Err(rejection) => {
                        if std::mem::take(&mut job.has_failed_check) {
                            model.hear_verdict(Some(&rejection));
                        }
                        rejection
                    }
                },
                Said::Nothing(reason) => format!("The turn broke off: {reason}"),
                Said::Question(question) => {
                    parked = Parked {
                        cause: "It needs an answer from you.".to_owned(),
                        question: Some(question),
                        kept_at: None,
                    };
                    break;
                }
            };
            self.put_back(&job.bench)?;
            self.reporter.note(format!(
                "  rejected: {}",
                one_line(parked.cause.lines().next().unwrap_or_default(), 200)
            ));
            prompt = fix_prompt(&parked.cause);
        }
        self.park(job, parked)?;
        model.reflect().await
    }

    /// Commits the change, or says why not.
    async fn try_to_land(
        &mut self,
        job: &mut Job<'_>,
        answer: &str,
    ) -> Result<std::result::Result<(), String>> {
        for _ in 0..MOST_REFORMATS {
            let passed = match self.examine(job).await? {
                Ok(passed) => passed,
                Err(rejection) => return Ok(Err(rejection)),
            };
            let Some(pending) = self.tick(job, passed, answer)? else { continue };
            let message = self.commit_message(job.item);
            match self.commit(&mut job.bench, &message, pending).await? {
                Committed::Yes => {
                    let commit = self.state.head.get(..7).unwrap_or_default();
                    let unverified =
                        if self.state.verify_command.is_none() && job.item.verify.is_none() {
                            " (unverified)"
                        } else {
                            ""
                        };
                    self.reporter.note(format!("✓ {commit} {}{unverified}", job.item.text));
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

    /// Ticks the box and stages it. Returns `None` if anything else has changed since the checks.
    fn tick(&mut self, job: &Job<'_>, passed: Passed, answer: &str) -> Result<Option<Pending>> {
        let ticked = self.checklist.with_box(&job.item.id, true)?;
        ticked.write(&self.checklist_file())?;
        let tree = job.bench.stage()?;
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
            note: one_line(answer, LONGEST_NOTE),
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

    fn commit_message(&self, item: &Item) -> String {
        let plain = |text: &str| text.replace(char::is_control, " ");
        let trailers = [
            ("Item", Some(&item.id)),
            ("Check", item.verify.as_ref()),
            (
                "Verify",
                Some(self.state.verify_command.as_ref().unwrap_or(&"none (unverified)".to_owned())),
            ),
            ("Setup", self.state.setup_command.as_ref()),
        ]
        .map(|(key, value)| {
            value.map(|value| format!("Autodev-{key}: {}\n", plain(value))).unwrap_or_default()
        });
        format!("[autodev] {}\n\n{}", one_line(&plain(&item.text), 100), trailers.concat())
    }

    fn park(&mut self, job: Job<'_>, mut parked: Parked) -> Result<()> {
        self.put_back(&job.bench)?;
        let message = format!("Parked: {}", job.item.text);
        parked.kept_at = if self.state.on_failure == OnFailure::Stop && parked.question.is_none() {
            let kept_at = job.bench.shelve(&job.bench.stage()?, &message)?;
            job.bench.unstage().map(|()| kept_at)?
        } else {
            job.bench.take_out(&message)?
        };
        self.checklist.write(&self.checklist_file())?;

        let diff = parked
            .kept_at
            .as_ref()
            .map(|kept| self.git.run(&["diff-tree", "-p", "-M", job.bench.base_tree(), kept]))
            .transpose()?;
        let record = format!("{message}\n\n{}\n\n{}\n", parked.cause, diff.unwrap_or_default());
        self.store.publish(
            &self.state,
            &format!("autodev/parked-{}-{}.log", self.state.name(), self.state.iteration),
            record.as_bytes(),
        )?;
        self.reporter.note(format!(
            "✗ parked: {}{}",
            job.item.text,
            parked
                .question
                .iter()
                .map(|question| format!("\n  asks: {question}"))
                .collect::<String>()
        ));
        self.state.outcomes.push(self.outcome(&job, Fate::Parked(parked)));
        self.state.parked_in_a_row += 1;
        self.state.current_item = None;
        self.save()?;
        job.bench.put_away()
    }

    fn outcome(&self, job: &Job<'_>, result: Fate) -> Outcome {
        Outcome {
            id: job.item.id.clone(),
            text: job.item.text.clone(),
            result,
            used: self.meter.used().since(job.used_before),
        }
    }
}
