//! Opens the runs of releases 0.1.0 and 0.2.0, which is version 1 of the state.
//!
//! Each checkout had one run, in `codeauto/state.json` of its git folder, and the earlier ones beside
//! their logs. Any command moves those to where runs are now. The files that such a run was working on
//! are touched only when it is taken up, by [`take_over`].

mod checkout;
mod state;

use std::collections::HashMap;
use std::path::Path;

use codeauto_core::internal::text::digest;
use codeauto_sys::fs::if_exists;

pub(crate) use self::checkout::take_over;
use self::state::OldState;
use super::outcome::Used;
use super::run::State;
use super::store::Store;
use crate::disk;
use crate::error::{Result, refuse};
use crate::git::{Origin, names};
use crate::plan::ItemId;

/// In a run's folder, this holds what version 1 left until the run is taken up.
const OLD_FOLDER: &str = "version-1";
/// The files of the attempt in hand. `used.json` is also the run's last sign of life.
const ATTEMPT_FILES: [&str; 4] = ["attempt.json", "copies", "workers", "used.json"];

/// It can be repeated after a crash, because each `state.json` is moved last.
pub(super) fn move_old_runs(origin: &Origin, shared: &Path) -> Result<()> {
    let mut git_folders = disk::entries(&origin.common_folder.join("worktrees"))?;
    git_folders.push(origin.common_folder.clone());
    for git_folder in git_folders {
        let old = git_folder.join("codeauto");
        let last = old.join("state.json");
        if !last.exists() {
            continue;
        }
        let Some(_lock) = disk::try_lock(&old.join("run"))? else {
            return refuse(
                "an earlier codeauto is running in this repository. Let it end, or pause it with that version.",
            );
        };
        let checkout = names::of_path(&origin.common_folder, &git_folder).unwrap_or_default();
        let mover = Mover { origin, shared, old: &old, checkout };
        let Some(last_run) = OldState::read(&last)? else { continue };
        for folder in disk::entries(&old.join("logs"))? {
            let file = folder.join("state.json");
            if let Some(earlier) = OldState::read(&file)?.filter(|it| it.name() != last_run.name())
            {
                let store = mover.convert(earlier)?;
                mover.finish(&file, &store)?;
            }
        }
        mover.move_last(last_run, &last)?;
    }
    Ok(())
}

struct Mover<'a> {
    origin: &'a Origin,
    shared: &'a Path,
    /// The checkout's own `codeauto` folder.
    old: &'a Path,
    checkout: String,
}

impl Mover<'_> {
    fn convert(&self, old: OldState) -> Result<Store> {
        let store = Store::new(self.shared, old.name(), self.origin.root());
        let mut state = old.into_state(self.origin)?;
        state.location.checkout.clone_from(&self.checkout);
        store.save_state(&state)?;
        for kind in ["logs", "sessions"] {
            let name = state.location.name();
            rename(&self.old.join(kind).join(name), &self.shared.join(kind).join(name))?;
        }
        Ok(store)
    }

    fn move_last(&self, old: OldState, file: &Path) -> Result<()> {
        let branch = old.branch().to_owned();
        let store = self.convert(old)?;
        // A run that was killed has used more than it last saved.
        if let Ok(Some((owner, used))) =
            disk::read_json::<(String, Used)>(&self.old.join("used.json"))
            && owner == branch
        {
            store.save_used(used)?;
        }
        for name in ATTEMPT_FILES {
            rename(&self.old.join(name), &store.path(OLD_FOLDER).join(name))?;
        }
        rename(&self.old.join("plan-edits"), &store.plan_edits_folder())?;
        self.finish(file, &store)
    }

    /// The old state stays with the run. A linked checkout's has moved with the log that it lay beside.
    fn finish(&self, file: &Path, store: &Store) -> Result<()> {
        let kept = store.path(OLD_FOLDER).join("state.json");
        rename(file, &kept)?;
        rename(&store.log_file().with_file_name("state.json"), &kept)
    }
}

/// Does nothing if there is no `from`, or if `to` is taken.
fn rename(from: &Path, to: &Path) -> Result<()> {
    if disk::is_taken(from) && !disk::is_taken(to) {
        fs_err::create_dir_all(to.parent().unwrap_or(to))?;
        fs_err::rename(from, to)?;
    }
    Ok(())
}

/// Version 1 of the log knows an item only by its title.
pub(super) fn item_titled(state: &State, title: &str) -> Option<ItemId> {
    let titled = state.items.iter().filter(|(_, record)| record.title == title);
    titled.min_by_key(|(_, record)| record.number).map(|(id, _)| id.clone())
}

/// Release 0.1.0 wrote no events, but a file for each item, which is named after its title.
pub(super) fn logs_before_events(log: &Path, state: &State) -> Result<HashMap<ItemId, String>> {
    let mut logs = HashMap::new();
    for (id, record) in &state.items {
        let file = log.with_file_name(&digest(record.title.as_bytes())[..16]);
        if let Some(bytes) = if_exists(fs_err::read(file))? {
            logs.insert(id.clone(), String::from_utf8_lossy(&bytes).into_owned());
        }
    }
    Ok(logs)
}
