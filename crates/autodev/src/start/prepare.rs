//! Puts branch, checkout and checklist in place. Each step can be repeated after a crash.

use codeauto_sys::fs::{copy_faithfully, if_exists};

use crate::copy;
use crate::error::{At, Error, Result};
use crate::run::Run;
use crate::state::Phase;
use crate::store::remove_folder;

impl Run {
    pub(crate) async fn prepare(&mut self) -> Result<()> {
        if !self.state.is_prepared {
            self.check_out_branch()?;
        }
        if self.state.needs_setup {
            self.enter(Phase::Setup)?;
            self.run_setup().await?;
            self.state.needs_setup = false;
        }
        self.save()
    }

    fn check_out_branch(&mut self) -> Result<()> {
        self.enter(Phase::Setup)?;
        let (branch, head) = (&self.state.branch, &self.state.head);
        if let Some(worktree) = &self.state.worktree {
            remove_folder(worktree)?;
            self.origin.run(&[
                "worktree",
                "add",
                "--force",
                "--force",
                "--detach",
                &worktree.to_string_lossy(),
                head,
            ])?;
            copy::equip(&self.origin, worktree, head)?;
            let original = self.origin.workspace().join(&self.state.prd_path);
            if_exists(copy_faithfully(&original, &self.checklist_file())).at(&original)?;
        }
        self.git.run(&["switch", "--no-track", "-C", branch, head])?;
        if !self.checklist.text.is_empty() {
            self.checklist.write(&self.checklist_file())?;
        }
        (self.state.is_prepared, self.state.needs_setup) = (true, true);
        Ok(())
    }

    pub(crate) async fn run_setup(&self) -> Result<()> {
        let Some(setup) = &self.state.setup_command else { return Ok(()) };
        let checked = self.meter.unless_halted(self.checker.for_setup().run(setup)).await?;
        match checked.failure {
            Some(_) => Err(Error::Failed(format!(
                "the setup failed. Give another with --setup.\n{checked}"
            ))),
            None => Ok(()),
        }
    }
}
