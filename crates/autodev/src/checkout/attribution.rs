//! Who made a change. People and their programs go on working during a run, so a change is the coder's
//! only if there is a reason to think so. Any other is the user's.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use codeauto_sys::fs::changed_at;
use serde::{Deserialize, Serialize};

/// Words that are followed by a file that the command writes.
const WRITING_WORDS: [&str; 6] = [">", ">>", "-o", "--output", "tee", "touch"];

/// What a coder tells of its turn. One that tells nothing is taken to be acting throughout.
pub(crate) enum CoderActivity {
    /// It waits for its model, and nothing of its own is running.
    Waiting,
    Acting,
    Command(String),
    /// An outside program starts, whose commands pass no permission gate.
    Outside {
        tells_commands: bool,
    },
    /// A file tool writes this path, from the repository's root.
    Write(String),
}

/// Tells the versions of a file apart. `None` where there is no file.
pub(super) type Stamp = Option<(SystemTime, u64)>;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Attribution {
    /// No coder has acted since the protected files were last looked at.
    pub(super) is_coder_idle: bool,
    /// What changes after this is the user's doing.
    pub(super) users_since: Option<SystemTime>,
    /// The sandbox keeps commands from writing git's hooks and config, and `read_only`.
    pub(super) is_confined: bool,
    pub(super) read_only: BTreeSet<String>,
    /// The files that were changed or new when the coder began to wait.
    #[serde(skip)]
    pub(super) stamps: BTreeMap<PathBuf, Stamp>,
    #[serde(skip)]
    pub(super) commands: Vec<String>,
    #[serde(skip)]
    pub(super) has_unseen_commands: bool,
    #[serde(skip)]
    pub(super) written: BTreeSet<String>,
}

impl Attribution {
    pub(super) fn is_users_doing(&self, file: &Path) -> bool {
        let Some(since) = self.users_since else { return false };
        let modified = fs::symlink_metadata(file).and_then(|file| file.modified());
        modified.is_ok_and(|modified| modified > since)
    }

    /// Whether the coder can have changed this file of the user's.
    pub(super) fn may_be_coders(&self, root: &Path, path: &str) -> bool {
        let file = root.join(path);
        // The folder around a read-only file can still be moved.
        let was_out_of_reach =
            self.read_only.contains(path) && file.parent().is_some_and(Path::exists);
        !self.is_coder_idle && !was_out_of_reach && !self.is_users_doing(&file)
    }

    /// Whether one of the coder's commands has all these words, or may have.
    pub(super) fn has_run(&self, words: &[&str]) -> bool {
        self.has_unseen_commands
            || self.commands.iter().any(|command| words.iter().all(|word| command.contains(word)))
    }

    /// Whether the coder wrote this file by name, and not as the by-product of a build or a test.
    pub(super) fn has_written(&self, path: &str) -> bool {
        let is_named = |word: &str| {
            let word = word.trim_matches(['"', '\'']).trim_start_matches("./");
            !word.is_empty() && (path == word || path.ends_with(&format!("/{word}")))
        };
        let writes = |simple: &str| {
            let spaced = simple.replace('>', " > ");
            let words: Vec<_> = spaced.split_whitespace().collect();
            matches!(words[..], ["cp" | "mv", .., last] if is_named(last))
                || words
                    .windows(2)
                    .any(|pair| WRITING_WORDS.contains(&pair[0]) && is_named(pair[1]))
        };
        self.written.contains(path)
            || self.commands.iter().any(|command| command.split([';', '&', '|', '\n']).any(writes))
    }
}

pub(super) fn stamp(file: &Path) -> Stamp {
    let metadata = fs::symlink_metadata(file).ok()?;
    // What happens within a folder that is ignored as a whole is not followed.
    Some(if metadata.is_dir() {
        (SystemTime::UNIX_EPOCH, 0)
    } else {
        (changed_at(&metadata), metadata.len())
    })
}
