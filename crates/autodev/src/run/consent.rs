//! What only the user can agree to before a run. `--yes` agrees to none of it.

use std::path::PathBuf;

use codeauto_core::internal::PermissionFile;

use super::context::RunContext;
use crate::disk;
use crate::error::Result;
use crate::options::Options;
use crate::state::Runs;
use crate::workspace::IncludeList;

pub(super) struct Consent {
    may_ask: bool,
    /// Holds the last list of files that the user has agreed to.
    approval_file: PathBuf,
}

impl Consent {
    pub(super) fn new(runs: &Runs, options: &Options) -> Self {
        Self { may_ask: !options.yes, approval_file: runs.approval_file() }
    }

    pub(super) async fn ask(&self, cx: &RunContext, question: String) -> Result<bool> {
        if !self.may_ask {
            return Ok(false);
        }
        let answer =
            cx.meter.unless_halted(cx.reporter.ask(format!("{question} [y/N]"), true)).await?;
        Ok(answer.is_some_and(|answer| ["y", "yes"].contains(&answer.to_lowercase().as_str())))
    }

    pub(super) fn is_given(&self, cx: &RunContext, list: &IncludeList) -> Result<bool> {
        let approved = disk::read_json::<Vec<String>>(&self.approval_file)?;
        Ok(approved.as_ref() == Some(&list.patterns)
            || PermissionFile::is_trusted(cx.origin().git.host())?)
    }

    pub(super) fn remember(&self, list: &IncludeList) -> Result<()> {
        disk::write_json(&self.approval_file, &list.patterns)
    }
}
