//! What a workspace is told by the run or the audit that opens it.

use std::path::PathBuf;
use std::time::Duration;

use codeauto_core::internal::seal::{Needs, Refusals};
use codeauto_core::{AgentBuilder, CancellationToken};

use crate::git::RunRepo;
use crate::reporter::Reporter;

/// What all workspaces of a run or an audit share.
#[derive(Clone)]
pub(crate) struct Site {
    /// The slot.
    pub(crate) folder: PathBuf,
    pub(crate) repo: RunRepo,
    pub(crate) builder: AgentBuilder,
    /// What a workspace's own git calls its branch.
    pub(crate) branch: String,
    /// The folders, from where the commands run, in which the user has installed dependencies.
    pub(crate) installed_in: Vec<String>,
    /// The packages that the project's manifests name, from the folder above the user's checkout.
    pub(crate) neighbours: Vec<String>,
    pub(crate) needs: Needs,
    pub(crate) browser: Option<PathBuf>,
    pub(crate) refusals: Refusals,
    pub(crate) timeout: Duration,
    pub(crate) reporter: Reporter,
    pub(crate) halted: CancellationToken,
}

/// How a tree is prepared and checked.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Commands {
    /// Where they run: empty, or ending in `/`.
    pub(crate) folder: String,
    /// Without one, it is detected from each tree. An empty one does nothing.
    pub(crate) setup: Option<String>,
    pub(crate) verify: Option<String>,
    pub(crate) test_report: Option<String>,
}
