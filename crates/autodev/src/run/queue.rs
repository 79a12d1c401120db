//! The merge queue: a change that was made elsewhere lands only if the combined tree passes.

use super::Run;
use super::work::Job;
use crate::bench::Bench;
use crate::error::{Result, Verdict};
use crate::git::Merge;
use crate::lockfiles::is_lockfile;
use crate::plan::Item;
use crate::state::{Offer, Parked, Phase};

pub(super) enum Applied {
    /// With the paths that it changes.
    Changing(Vec<String>),
    No(String),
    /// To redo it here would harm a file that nothing could bring back.
    Never(String),
}

impl Run {
    /// Takes a worker's change out of its checkout, and into its queue.
    pub(super) fn offer(&mut self, job: &Job<'_>, note: &str) -> Result<()> {
        let commit = job.bench.take_out(&format!("Offered: {}", job.item.text))?;
        self.state.queue.push(self.offer_of(job, commit, note));
        self.state.current_item = None;
        self.save()
    }

    pub(super) fn offer_of(&self, job: &Job<'_>, commit: Option<String>, note: &str) -> Offer {
        Offer {
            id: job.item.id.clone(),
            text: job.item.text.clone(),
            commit,
            note: note.to_owned(),
            is_reviewed: job.is_reviewed,
            setback: None,
            started_at: Some(job.started_at),
            used: self.used_for(job),
        }
    }

    /// If the item's offer cannot land, it stays in the queue with the reason, to be redone.
    pub(super) async fn land_offer(&mut self, item: &Item) -> Result<()> {
        let mut job = self.take_up(item)?;
        self.enter(Phase::Merge)?;
        let changed = match self.apply_offer(&job)? {
            Applied::Changing(paths) => Ok(paths),
            Applied::No(setback) => Err(setback),
            Applied::Never(cause) => {
                return self.park(job, Parked { cause, ..Parked::default() }).await;
            }
        };
        let has_new_dependencies = changed.iter().flatten().any(|path| is_lockfile(path));
        let setback = match changed {
            Ok(_) => self.try_combined(&mut job, has_new_dependencies).await?.err(),
            Err(conflict) => Some(conflict),
        };
        let Some(setback) = setback else {
            let kept =
                job.earlier.commit.iter().filter(|name| name.starts_with("refs/autodev-kept/"));
            kept.into_iter()
                .try_for_each(|kept| self.git.run(&["update-ref", "-d", kept]).map(drop))?;
            return job.bench.put_away();
        };
        self.put_back(&job.bench)?;
        self.note_rejection(&setback)?;
        job.bench.take_out(&format!("Could not land: {}", item.text))?;
        if has_new_dependencies && let Err(failure) = self.reinstall(&mut job).await? {
            self.reporter.warn(failure);
        }
        if self.state.no_redo {
            return self.park(job, Parked { cause: setback, ..Parked::default() }).await;
        }
        let used = self.used_for(&job);
        if let Some(offer) = self.state.queue.iter_mut().find(|offer| offer.id == item.id) {
            (offer.setback, offer.used) = (Some(setback), used);
        }
        self.state.current_item = None;
        self.save()?;
        job.bench.put_away()
    }

    /// Puts the offered change in the checkout.
    fn apply_offer(&self, job: &Job<'_>) -> Result<Applied> {
        let Some(commit) = &job.earlier.commit else { return Ok(Applied::Changing(Vec::new())) };
        let (git, base, parent) = (&self.git, job.bench.base_tree(), format!("{commit}^"));
        // Only the controller ticks, whatever the offer did to the checklist.
        let offered = git.compose(commit, &parent, &[self.state.checklist_path()], &[])?;
        match git.merge(base, &parent, &offered)? {
            Merge::Clean(merged) => self.put_in_checkout(&job.bench, &merged),
            Merge::Conflict(paths) => {
                let place = if paths.is_empty() {
                    String::new()
                } else {
                    format!(", in {}", paths.join(", "))
                };
                Ok(Applied::No(format!("It conflicts with what has landed since{place}.")))
            }
        }
    }

    /// Makes the checkout, which is at its base, the tree `merged`.
    pub(super) fn put_in_checkout(&self, bench: &Bench, merged: &str) -> Result<Applied> {
        let git = &self.git;
        let changes = git.changes(bench.base_tree(), merged)?;
        let in_the_way = changes.iter().find_map(|change| {
            let is_new = change.old != change.new;
            let new = change
                .new
                .as_ref()
                .filter(|path| is_new && git.root.join(path).symlink_metadata().is_ok());
            new.or(change.paths().find(|path| bench.users_files().contains(*path)))
        });
        if let Some(path) = in_the_way {
            let reason = format!("It would overwrite {path}, which is the user's own file.");
            let is_guarded = bench.users_files().contains(path);
            return Ok(if is_guarded { Applied::No(reason) } else { Applied::Never(reason) });
        }
        let paths: Vec<_> = changes.iter().flat_map(|change| change.paths().cloned()).collect();
        git.restore(merged, &paths)?;
        bench.unstage().map(|()| Applied::Changing(paths))
    }

    async fn try_combined(
        &mut self,
        job: &mut Job<'_>,
        has_new_dependencies: bool,
    ) -> Result<Verdict<()>> {
        if has_new_dependencies && let Err(failure) = self.reinstall(job).await? {
            return Ok(Err(failure));
        }
        let note = job.earlier.note.clone();
        let verdict = self.try_to_land(job, &note).await?;
        Ok(verdict.map_err(|rejection| format!("On the combined tree: {rejection}")))
    }

    /// Installs what the lockfiles now say, as the model did where it made the change.
    async fn reinstall(&mut self, job: &mut Job<'_>) -> Result<Verdict<()>> {
        let Some(setup) = self.setup_for_copies() else { return Ok(Ok(())) };
        self.install(&setup, &mut job.bench).await
    }
}
