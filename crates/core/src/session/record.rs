//! The lines of a session log. This is a released format: add to it, but change nothing.

use std::path::PathBuf;

use codeauto_llm::{Block, Image, ToolResult, Usage};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Checkpoint;
use crate::base::{Host, Spend};

pub(super) const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Record {
    /// The first line.
    Session {
        version: u32,
        workspace: String,
    },
    /// Stored, because signed thinking is valid only under the prompt that it was written for.
    System {
        text: String,
    },
    User {
        text: String,
        time: Timestamp,
    },
    /// Something that we tell the model. The latest note on a `topic` outlasts compaction.
    Note {
        text: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        topic: Option<String>,
    },
    Assistant {
        blocks: Vec<Block>,
        origin: Option<String>,
        usage: Usage,
        cost: Option<f64>,
    },
    ToolResult(ToolResult),
    /// Outlasts compaction as a note on `topic` does. Until then, a tool result has said it.
    Pin {
        topic: String,
        text: String,
    },
    /// A request outside the conversation, such as for a summary.
    Aside {
        usage: Usage,
        cost: Option<f64>,
    },
    /// From here on, the model has the tools whose definitions have this hash.
    Tools {
        fingerprint: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        names: Vec<String>,
    },
    /// A file that the user mentioned.
    Attachment {
        text: String,
        images: Vec<Image>,
    },
    /// A turn begins. `label` is its first words.
    Turn {
        id: String,
        label: String,
    },
    /// The workspace's snapshot from before the turn's changes.
    Before {
        tree: String,
        time: Timestamp,
    },
    After {
        tree: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        unsaved: Vec<String>,
    },
    /// The user went back to before a turn. `files` is what that did to them; if it `rewinds`, a `Rewind` follows.
    Restore {
        id: String,
        turn: String,
        files: Option<Checkpoint>,
        rewinds: bool,
    },
    /// The last `Restore` is taken back.
    Redo,
    /// The conversation is again what it was before the `Turn` or `Restore` with this id.
    Rewind {
        to: String,
    },
    /// These results make room.
    Clear {
        call_ids: Vec<String>,
    },
    /// The model knows the file as it was when it had this hash; `None` once it deleted the file.
    Seen {
        path: PathBuf,
        hash: Option<String>,
        /// If it has not read all of the file: how many of the first lines it has.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        lines_read: Option<usize>,
    },
    /// The provider refused the thinking so far.
    DropThinking,
    /// The provider refused the images so far.
    DropImages,
    /// `summary` stands in for all but the last `kept` messages.
    Compaction {
        summary: String,
        kept: usize,
    },
}

impl Record {
    pub(crate) fn header(host: &Host) -> Self {
        Self::Session { version: VERSION, workspace: host.workspace.to_string_lossy().into_owned() }
    }

    pub(crate) fn user(text: impl Into<String>) -> Self {
        Self::User { text: text.into(), time: Timestamp::now() }
    }

    pub(crate) fn note(text: impl Into<String>) -> Self {
        Self::Note { text: text.into(), topic: None }
    }

    /// A note that holds, through compaction, until the next one on its topic.
    pub(crate) fn standing_note(topic: &str, text: impl Into<String>) -> Self {
        Self::Note { text: text.into(), topic: Some(topic.to_owned()) }
    }

    pub(crate) fn aside(Spend { usage, cost }: Spend) -> Self {
        Self::Aside { usage, cost }
    }
}
