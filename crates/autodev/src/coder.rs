//! The model's part. A [`Coder`] only edits a folder: whatever it says, trees and exit codes decide.

mod agent;
mod answers;

use codeauto_core::async_trait;

pub(crate) use self::agent::{Agents, Judgement, WritePolicy};
pub(crate) use self::answers::TestFile;
use crate::checkout::CoderActivity;
use crate::error::Result;

/// Is told what a coder does, before it goes on.
pub(crate) type Observer<'a> = dyn FnMut(CoderActivity) -> Result<()> + 'a;

/// One context, for one item.
#[async_trait(?Send)]
pub(crate) trait Coder {
    /// Takes one turn. Nothing of the coder's is still running when this returns.
    async fn prompt(&mut self, text: &str, observer: &mut Observer<'_>) -> Result<CoderReply>;

    /// Hears how the checks judged its last turn. `failure` is the output of the one that failed.
    fn hear_checks(&mut self, failure: Option<&str>);

    async fn close(self: Box<Self>) -> Result<()>;
}

/// How a turn ended. Each has the coder's own words, or the reason why there are none.
pub(crate) enum CoderReply {
    Done(String),
    AlreadyDone(String),
    CannotDo(String),
    /// A test stands in the way, and the coder thinks that it is wrong.
    Disputed(String),
    Question(String),
    Aborted(String),
}
