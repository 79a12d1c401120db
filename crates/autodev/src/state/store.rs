//! Where a checkout's run is stored.
//!
//! The true files lie in git's own folder, where no `git clean` reaches and no clone can put any.
//! `.codeauto/autodev/state.json` is a copy for people and scripts, and no run is taken up from it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use codeauto_core::internal::host::write_unlisted;
use codeauto_core::internal::text::digest;
use codeauto_sys::fs::{Lock, if_exists, write_preserving, write_private};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{State, Status, Used, VERSION, run_name};
use crate::error::{At, Error, Result, refuse};
use crate::git::{Git, is_within};
use crate::plan::PlanEdit;

/// How long a run that was asked to stop may take to do so.
const TIME_TO_STOP: Duration = Duration::from_secs(60);

/// Holds the tool call that the model has made last.
pub(crate) const CALL_FILE: &str = "call.json";
const PLAN_EDITS: &str = "plan-edits";
const PAUSE_FILE: &str = "pause-after-item";

#[derive(Clone)]
pub(crate) struct Store {
    folder: PathBuf,
    /// For what outlasts a worker: the folder of the run that it works for.
    lasting: PathBuf,
    root: PathBuf,
}

impl Store {
    pub(crate) fn of(git: &Git) -> Result<Self> {
        let folder = git.path_of("codeauto")?;
        Ok(Self { lasting: folder.clone(), folder, root: git.root.clone() })
    }

    pub(crate) fn of_worker(&self, number: usize, root: &Path) -> Self {
        let folder = self.path("workers").join(number.to_string());
        Self { folder, lasting: self.lasting.clone(), root: root.to_owned() }
    }

    /// For `autodev check`, which publishes nothing in the project.
    pub(crate) fn of_check(&self) -> Self {
        let folder = self.path("check");
        Self { root: folder.clone(), folder, lasting: self.lasting.clone() }
    }

    /// Makes `earlier` the checkout's run again, in place of one that never began.
    pub(crate) fn forget(&self, state: &State, earlier: Option<&State>) -> Result<()> {
        self.remove("used.json")?;
        if earlier.is_none_or(|earlier| earlier.location.branch != state.location.branch) {
            remove_file(&self.events_of(state))?;
        }
        match earlier {
            Some(earlier) => self.save(earlier),
            None => self
                .remove("state.json")
                .and(remove_file(&self.public_path(state, "autodev/state.json"))),
        }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub(crate) fn lasting_path(&self, name: &str) -> PathBuf {
        self.lasting.join(name)
    }

    pub(crate) fn events_of(&self, state: &State) -> PathBuf {
        self.path("logs").join(state.location.name()).join("events.jsonl")
    }

    /// Where a run that wrote no events has what the checks said of the item with this title.
    pub(crate) fn old_log_of(&self, state: &State, item: &str) -> PathBuf {
        self.events_of(state).with_file_name(&digest(item.as_bytes())[..16])
    }

    /// The sole right to run in this checkout.
    pub(crate) fn lock(&self) -> Result<Lock> {
        let started = Instant::now();
        loop {
            match self.try_lock()? {
                Some(lock) => {
                    for name in ["request", PAUSE_FILE, CALL_FILE] {
                        self.remove(name)?;
                    }
                    return Ok(lock);
                }
                None if started.elapsed() < self.patience() => {
                    std::thread::sleep(Duration::from_millis(20))
                }
                None => {
                    return refuse(
                        "autodev is already running in this checkout. See codeauto autodev status, or stop it with codeauto autodev pause.",
                    );
                }
            }
        }
    }

    /// A run that was asked to stop needs time for that, and `status` holds the lock for a moment.
    fn patience(&self) -> Duration {
        if self.requested().is_some() { TIME_TO_STOP } else { Duration::from_millis(200) }
    }

    pub(crate) fn try_lock(&self) -> Result<Option<Lock>> {
        Lock::try_acquire(&self.path("run")).at(&self.folder)
    }

    /// Asks the running run to end with this status.
    pub(crate) fn request(&self, status: Status) -> Result<()> {
        self.write("request", &status)
    }

    pub(crate) fn requested(&self) -> Option<Status> {
        self.read("request")
            .ok()?
            .filter(|status| matches!(status, Status::Paused | Status::Cleared))
    }

    pub(crate) fn request_pause_after_item(&self) -> Result<()> {
        self.write(PAUSE_FILE, &true)
    }

    pub(crate) fn is_to_pause_after_item(&self) -> bool {
        self.path(PAUSE_FILE).exists()
    }

    /// Leaves a change of the user's for the run to take up. Another process may do this while it runs.
    pub(crate) fn queue_plan_edit(&self, edit: &PlanEdit) -> Result<()> {
        self.write(
            &format!("{PLAN_EDITS}/{:020}.json", jiff::Timestamp::now().as_nanosecond()),
            edit,
        )
    }

    /// Each with its file, the oldest first.
    pub(crate) fn plan_edits(&self) -> Result<Vec<(PathBuf, PlanEdit)>> {
        let (folder, mut edits) = (self.path(PLAN_EDITS), Vec::new());
        for entry in if_exists(fs::read_dir(&folder)).at(&folder)?.into_iter().flatten() {
            let name = entry.at(&folder)?.file_name().to_string_lossy().into_owned();
            if name.ends_with(".json")
                && let Some(edit) = self.read(&format!("{PLAN_EDITS}/{name}"))?
            {
                edits.push((folder.join(name), edit));
            }
        }
        edits.sort_by(|one, other| one.0.cmp(&other.0));
        Ok(edits)
    }

    /// Returns where the user's words are kept.
    pub(crate) fn set_plan_edit_aside(&self, file: &Path, edit: &PlanEdit) -> Result<PathBuf> {
        let (PlanEdit::Text { to: text, .. } | PlanEdit::Add { title: text, .. }) = edit;
        let place = self.path("set-aside/plan").join(file.file_stem().unwrap_or_default());
        write_private(&place, text.as_bytes()).at(&place)?;
        remove_file(file).map(|()| place)
    }

    /// Keeps a run's state beside its log, where the next run does not replace it.
    pub(crate) fn archive(&self, state: &State) -> Result<()> {
        self.write(&format!("logs/{}/state.json", state.location.name()), state)
    }

    pub(crate) fn load_archived(&self, branch: &str) -> Result<Option<State>> {
        let name = Some(run_name(branch)).filter(|name| is_within(name));
        name.map_or(Ok(None), |name| self.load_from(&format!("logs/{name}/state.json")))
    }

    pub(crate) fn load(&self) -> Result<Option<State>> {
        self.load_from("state.json")
    }

    fn load_from(&self, name: &str) -> Result<Option<State>> {
        let Some(mut state) = self.read::<State>(name)? else { return Ok(None) };
        if state.version > VERSION {
            return refuse(format!(
                "{} was written by a later codeauto. Upgrade to use it.",
                self.path(name).display()
            ));
        }
        // A run that was killed has used more than it last saved.
        if let Ok(Some((branch, used))) = self.read::<(String, Used)>("used.json")
            && branch == state.location.branch
            && used.seconds > state.progress.used.seconds
        {
            state.progress.used = used;
        }
        Ok(Some(state))
    }

    pub(crate) fn save(&self, state: &State) -> Result<()> {
        let (path, json) = (self.path("state.json"), to_json(state)?);
        write_private(&path, &json).at(&path)?;
        self.publish(state, "autodev/state.json", &json)
    }

    /// Whether both files still say what `state` says.
    pub(crate) fn holds(&self, state: &State) -> bool {
        let json = to_json(state).ok();
        let is_intact = |path: PathBuf| fs::read(path).ok() == json;
        is_intact(self.path("state.json"))
            && is_intact(self.public_path(state, "autodev/state.json"))
    }

    /// Saves what was used, which is also the run's sign of life.
    pub(crate) fn save_used(&self, branch: &str, used: Used) -> Result<()> {
        write_preserving(&self.path("used.json"), &to_json(&(branch, used))?).at(&self.folder)
    }

    pub(crate) fn last_sign_of_life(&self) -> SystemTime {
        let modified =
            |name| fs::metadata(self.path(name)).and_then(|metadata| metadata.modified()).ok();
        modified("used.json").max(modified("state.json")).unwrap_or(SystemTime::UNIX_EPOCH)
    }

    fn public_path(&self, state: &State, name: &str) -> PathBuf {
        self.root.join(&state.location.folder).join(".codeauto").join(name)
    }

    /// Writes a file in a folder of `.codeauto` that git does not see.
    pub(crate) fn publish(&self, state: &State, name: &str, bytes: &[u8]) -> Result<()> {
        let path = self.public_path(state, name);
        write_unlisted(&path, bytes).at(&path)
    }

    pub(crate) fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let path = self.path(name);
        let damaged = |error| {
            Error::Refused(format!(
                "{} is damaged: {error}. Remove it to start anew; the branch keeps the work.",
                path.display()
            ))
        };
        if_exists(fs::read(&path))
            .at(&path)?
            .map(|bytes| serde_json::from_slice(&bytes).map_err(damaged))
            .transpose()
    }

    pub(crate) fn write(&self, name: &str, value: &impl Serialize) -> Result<()> {
        write_private(&self.path(name), &to_json(value)?).at(&self.path(name))
    }

    pub(crate) fn remove(&self, name: &str) -> Result<()> {
        remove_file(&self.path(name))
    }
}

pub(crate) fn remove_file(path: &Path) -> Result<()> {
    if_exists(fs::remove_file(path)).map(drop).at(path)
}

pub(crate) fn remove_folder(path: &Path) -> Result<()> {
    if_exists(fs::remove_dir_all(path)).map(drop).at(path)
}

pub(crate) fn to_json(value: &impl Serialize) -> Result<Vec<u8>> {
    let json =
        serde_json::to_string_pretty(value).map_err(|error| Error::Failed(error.to_string()))?;
    Ok((json + "\n").into_bytes())
}

/// Whether `path` is one of the files that codeauto keeps in a workspace for itself.
pub(crate) fn is_ours(path: &str) -> bool {
    let folder = path.split_once(".codeauto/").and_then(|(_, rest)| rest.split_once('/'));
    folder.is_some_and(|(folder, _)| {
        ["autodev", "bullets", "commits", "compacted", "reflections"].contains(&folder)
    })
}
