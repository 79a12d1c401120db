//! The files of one run.
//!
//! They lie in git's own folder, where no `git clean` reaches and no clone can put any.
//! `.codeauto/autodev/state.json` is a summary for people and scripts, and no run is taken up from it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use codeauto_core::internal::host::write_unlisted;
use codeauto_sys::fs::Lock;
use serde::Serialize;

use super::config::{RunConfig, RunLocation};
use super::event::RunEvent;
use super::file;
use super::outcome::Used;
use super::progress::{Phase, Status};
use super::run::State;
use crate::disk;
use crate::error::{Result, refuse};
use crate::git::CommitId;
use crate::plan::PlanEdit;

/// How long a run that was asked to stop may take to do so.
const TIME_TO_STOP: Duration = Duration::from_secs(60);
/// `status` holds the lock for a moment, to see whether the run is alive.
const TIME_TO_LOOK: Duration = Duration::from_millis(200);

const STATE_FILE: &str = "state.jsonl";
const USED_FILE: &str = "used.json";
const REQUEST_FILE: &str = "request";
const PAUSE_FILE: &str = "pause-after-item";
const PLAN_EDITS: &str = "plan-edits";
const SUMMARY: &str = "autodev/state.json";

#[derive(Clone)]
pub(crate) struct Store {
    /// `.git/codeauto`, which has all runs.
    shared: PathBuf,
    name: String,
    /// The root of the checkout that gets `.codeauto`.
    checkout: PathBuf,
}

/// This is a released format.
#[derive(Serialize, PartialEq)]
struct Summary<'a> {
    version: u32,
    active: bool,
    status: Status,
    reason: &'a Option<String>,
    phase: Option<Phase>,
    current_item: Option<&'a str>,
    iteration: u32,
    head: &'a CommitId,
}

#[derive(Serialize)]
struct SummaryFile<'a> {
    #[serde(flatten)]
    summary: Summary<'a>,
    started_at: jiff::Timestamp,
    used: Used,
    #[serde(flatten)]
    config: &'a RunConfig,
    #[serde(flatten)]
    location: &'a RunLocation,
}

impl Store {
    pub(crate) fn new(shared: &Path, name: &str, checkout: &Path) -> Self {
        Self { shared: shared.to_owned(), name: name.to_owned(), checkout: checkout.to_owned() }
    }

    pub(crate) fn folder(&self) -> PathBuf {
        self.shared.join("runs").join(&self.name)
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder().join(name)
    }

    pub(crate) fn log_file(&self) -> PathBuf {
        self.shared.join("logs").join(&self.name).join("events.jsonl")
    }

    pub(crate) fn sessions(&self) -> PathBuf {
        self.shared.join("sessions").join(&self.name)
    }

    /// All runs share these, because a run may take over another's items.
    pub(crate) fn picture(&self, name: &str) -> PathBuf {
        self.shared.join("pictures").join(crate::git::file_name(name))
    }

    /// Returns its name.
    pub(crate) fn save_picture(&self, jpeg: &[u8]) -> Result<String> {
        let name = format!("{:.16}.jpg", codeauto_core::internal::text::digest(jpeg));
        disk::write(&self.picture(&name), jpeg).map(|()| name)
    }

    /// Holds the tool call that the model has made last.
    pub(crate) fn call_file(&self) -> PathBuf {
        self.path("call.json")
    }

    /// Says until when the run waits for a provider, and why.
    pub(crate) fn wait_file(&self) -> PathBuf {
        self.path("wait.json")
    }

    /// Has the ticks of a plan that git ignores.
    pub(crate) fn ticked_plan(&self, state: &State) -> PathBuf {
        self.path("plan").join(crate::git::file_name(&state.config.prd_path))
    }

    /// Keeps a copy of something of the user's, and returns its place.
    pub(crate) fn set_aside(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let digest = codeauto_core::internal::text::digest(bytes);
        let place = self.shared.join("set-aside").join(&digest[..12]).join(name);
        disk::write_durably(&place, bytes)?;
        Ok(place)
    }

    /// The sole right to work on this run.
    pub(crate) fn lock(&self) -> Result<Lock> {
        let started = Instant::now();
        loop {
            if let Some(lock) = self.try_lock()? {
                for file in [
                    self.path(REQUEST_FILE),
                    self.path(PAUSE_FILE),
                    self.call_file(),
                    self.wait_file(),
                ] {
                    disk::remove(&file)?;
                }
                return Ok(lock);
            }
            let patience = if self.requested().is_some() { TIME_TO_STOP } else { TIME_TO_LOOK };
            if started.elapsed() > patience {
                return already_running();
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    pub(crate) fn try_lock(&self) -> Result<Option<Lock>> {
        disk::try_lock(&self.path("run"))
    }

    /// Asks the running run to end with this status.
    pub(crate) fn request(&self, status: Status) -> Result<()> {
        disk::write_json(&self.path(REQUEST_FILE), &status)
    }

    pub(crate) fn requested(&self) -> Option<Status> {
        let status = disk::read_json(&self.path(REQUEST_FILE)).ok()?;
        status.filter(|status| matches!(status, Status::Paused | Status::Cleared))
    }

    pub(crate) fn request_pause_after_item(&self) -> Result<()> {
        disk::write_json(&self.path(PAUSE_FILE), &true)
    }

    pub(crate) fn is_to_pause_after_item(&self) -> bool {
        self.path(PAUSE_FILE).exists()
    }

    pub(super) fn plan_edits_folder(&self) -> PathBuf {
        self.path(PLAN_EDITS)
    }

    /// Leaves a change of the user's for the run to take up. Another process may do this while it runs.
    pub(crate) fn queue_plan_edit(&self, edit: &PlanEdit) -> Result<()> {
        let name = format!("{:020}.json", jiff::Timestamp::now().as_nanosecond());
        disk::write_json(&self.plan_edits_folder().join(name), edit)
    }

    /// Each with its file, the oldest first.
    pub(crate) fn plan_edits(&self) -> Result<Vec<(PathBuf, PlanEdit)>> {
        let mut edits = Vec::new();
        for file in disk::entries(&self.plan_edits_folder())? {
            if file.extension().is_some_and(|extension| extension == "json")
                && let Some(edit) = disk::read_json(&file)?
            {
                edits.push((file, edit));
            }
        }
        Ok(edits)
    }

    pub(crate) fn has_state(&self) -> bool {
        self.path(STATE_FILE).exists()
    }

    pub(crate) fn load(&self) -> Result<Option<State>> {
        let Some(mut state) = file::load(&self.path(STATE_FILE))? else { return Ok(None) };
        // A run that was killed has used more than it last saved.
        if let Ok(Some(used)) = disk::read_json::<Used>(&self.path(USED_FILE))
            && used.seconds > state.progress.used.seconds
        {
            state.progress.used = used;
        }
        Ok(Some(state))
    }

    pub(super) fn save_state(&self, state: &State) -> Result<()> {
        file::save(&self.path(STATE_FILE), state)
    }

    pub(super) fn save(&self, state: &State) -> Result<()> {
        self.save_state(state)?;
        self.publish_summary(state)
    }

    pub(super) fn save_change(&self, saved: &State, state: &State, event: &RunEvent) -> Result<()> {
        file::append(&self.path(STATE_FILE), saved, state, event.is_lasting())?;
        let is_news = match event {
            // Each is followed by a phase.
            RunEvent::ItemTaken { .. } | RunEvent::Attempted { .. } => false,
            _ => Summary::of(saved) != Summary::of(state),
        };
        if is_news { self.publish_summary(state) } else { Ok(()) }
    }

    pub(crate) fn save_used(&self, used: Used) -> Result<()> {
        disk::write(&self.path(USED_FILE), &disk::to_json(&used)?)
    }

    /// Leaves nothing of a run that never began.
    pub(crate) fn forget(&self, state: &State) -> Result<()> {
        disk::remove(&self.public_path(state, SUMMARY))?;
        for folder in [self.shared.join("logs").join(&self.name), self.folder()] {
            match codeauto_sys::fs::remove_all(&folder) {
                // The files that the run has open may keep their names until it closes them.
                Err(error) if cfg!(windows) && error.kind() == ErrorKind::DirectoryNotEmpty => {}
                removed => disk::naming(&folder, removed)?,
            }
        }
        Ok(())
    }

    pub(crate) fn publish_summary(&self, state: &State) -> Result<()> {
        let file = SummaryFile {
            summary: Summary::of(state),
            started_at: state.progress.started_at,
            used: state.progress.used,
            config: &state.config,
            location: &state.location,
        };
        self.publish(state, SUMMARY, &disk::to_json(&file)?)
    }

    pub(crate) fn public_path(&self, state: &State, name: &str) -> PathBuf {
        self.checkout.join(&state.location.folder).join(".codeauto").join(name)
    }

    /// Writes a file in a folder of `.codeauto` that git does not see.
    pub(crate) fn publish(&self, state: &State, name: &str, bytes: &[u8]) -> Result<()> {
        let path = self.public_path(state, name);
        // The user may run `git clean` at any moment, which takes the folder away under the first try.
        disk::naming(&path, write_unlisted(&path, bytes).or_else(|_| write_unlisted(&path, bytes)))
    }
}

impl<'a> Summary<'a> {
    fn of(state: &'a State) -> Self {
        let progress = &state.progress;
        Self {
            version: 2,
            active: progress.status.is_active(),
            status: progress.status,
            reason: &progress.reason,
            phase: progress.phase,
            current_item: state.item_of(None).map(|id| state.title_of(id)),
            iteration: progress.iteration,
            head: &progress.head,
        }
    }
}

pub(super) fn already_running<T>() -> Result<T> {
    refuse(
        "autodev is already running on this plan. See codeauto autodev status, or stop it with codeauto autodev pause.",
    )
}

/// Whether `path` is one of the files that codeauto keeps in a project for itself.
pub(crate) fn is_ours(path: &str) -> bool {
    const FOLDERS: [&str; 5] = ["autodev", "bullets", "commits", "compacted", "reflections"];
    let folder = path.split_once(".codeauto/").and_then(|(_, rest)| rest.split_once('/'));
    folder.is_some_and(|(folder, _)| FOLDERS.contains(&folder))
}
