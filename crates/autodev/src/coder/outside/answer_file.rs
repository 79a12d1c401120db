//! An outside coder has none of our tools. It gives a typed answer by writing one call to a file.

use std::fs;
use std::path::{Path, PathBuf};

use codeauto_core::internal::shell::Shell;
use codeauto_sys::fs::if_exists;
use serde::Deserialize;
use tempfile::TempDir;

use crate::coder::answers::{Decision, Declined, Tests};
use crate::coder::{CoderReply, Role};
use crate::disk;
use crate::error::Result;

const MAX_BYTES: u64 = 4 << 20;

pub(super) struct AnswerFile {
    path: PathBuf,
    role: Role,
    _folder: TempDir,
}

#[derive(Deserialize)]
#[serde(tag = "tool", rename_all = "snake_case")]
enum Call {
    AskUser { question: String },
    DeclineItem(Declined),
    Verdict(Decision),
    SubmitTests(Tests),
}

impl AnswerFile {
    /// It is outside the workspace, so that it is never a part of a change.
    pub(super) fn new(role: Role) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let path = disk::resolve(folder.path())?.join("answer.json");
        Ok(Self { path, role, _folder: folder })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// The end of the first prompt.
    pub(super) fn instructions(&self) -> String {
        let calls = match self.role {
            Role::Coder => {
                r#"{"tool": "ask_user", "question": "…"}
{"tool": "decline_item", "status": "cannot_do" or "already_done" or "test_is_wrong" or "needs_person" or "only_checks", "reason": "…", "boxes": ["with needs_person, if you have done the rest: the titles of the boxes that are left"]}
Write no such file if you have simply done the item."#
            }
            Role::Judge => {
                r#"{"tool": "verdict", "met": true or false, "reason": "the evidence, or what is missing", "requirements": [{"requirement": "…", "code": "file and function", "test": "…"}], "for_person": []}"#
            }
            Role::TestAuthor => {
                r#"{"tool": "submit_tests", "files": [{"path": "a new file, from the current folder", "content": "…", "behaviour": "what its tests are about, in one sentence without their inputs or results"}]}"#
            }
            Role::Drafter => return String::new(),
        };
        format!(
            "\n\n# How to call the controller's tools\nThey are not among your own tools, even if one has the same name, and your words are not read for them. \
             To call one, write one JSON object to {}, which you may do in any case, and end your turn.\n{calls}",
            self.path.display()
        )
    }

    /// Removes the answer, and returns it. The error is for the coder.
    pub(super) fn take(&self, shell: &Shell) -> std::result::Result<Option<CoderReply>, String> {
        let file = if_exists(self.path.symlink_metadata()).map_err(|error| error.to_string())?;
        let Some(file) = file else { return Ok(None) };
        let text = match file.is_file() && file.len() <= MAX_BYTES {
            true => fs::read_to_string(&self.path).map_err(|error| error.to_string()),
            false => Err(format!("it has to be a plain file of at most {MAX_BYTES} bytes")),
        };
        fs::remove_file(&self.path).map_err(|error| error.to_string())?;
        read(&shell.redact(text?), self.role)
    }
}

fn read(text: &str, role: Role) -> std::result::Result<Option<CoderReply>, String> {
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.is_empty() {
        return Ok(None);
    }
    Ok(Some(match (serde_json::from_str(text).map_err(|error| error.to_string())?, role) {
        (Call::AskUser { question }, _) => CoderReply::Question(question),
        (Call::DeclineItem(declined), Role::Coder) => declined.into(),
        (Call::Verdict(decision), Role::Judge) => decision.into(),
        (Call::SubmitTests(tests), Role::TestAuthor) => tests.into(),
        _ => return Err("that tool is not one of those that you were given".to_owned()),
    }))
}
