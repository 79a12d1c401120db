//! Makes a fresh context for each job: coding, drafting, judging and writing tests.

use std::path::PathBuf;
use std::time::Duration;

use codeauto_core::AgentBuilder;
use codeauto_core::internal::Steering;

use super::built_in::{BuiltInCoder, WritePolicy};
use super::models::ModelKind;
use super::outside::{OutsideCoder, Place, Program, Surroundings};
use super::{Coder, CoderReply, Judgement, Role};
use crate::error::Result;
use crate::git::{CommitId, RunRepo, TreeId};
use crate::meter::Meter;
use crate::reporter::Reporter;

const REVIEWER: &str = "You review work that another model has done unattended. The project is in the current folder, for you to read.";

/// Makes the contexts of one model in one workspace.
#[derive(Clone)]
pub(crate) struct Agents {
    pub(crate) kind: ModelKind,
    /// For an outside coder too, it has the settings and the environment.
    pub(crate) builder: AgentBuilder,
    pub(crate) repo: RunRepo,
    /// The workspace's.
    pub(crate) root: PathBuf,
    pub(crate) head: CommitId,
    pub(crate) meter: Meter,
    pub(crate) reporter: Reporter,
    /// For one turn of an outside coder.
    pub(crate) timeout: Duration,
}

impl Agents {
    pub(crate) fn coder(self, policy: WritePolicy) -> Result<Box<dyn Coder>> {
        Ok(match self.kind.clone() {
            ModelKind::BuiltIn(_) => self.built_in(Role::Coder, Some(policy))?,
            ModelKind::Outside(program) => {
                let place = Place::workspace(&self.root, &self.repo.git.prefix);
                Box::new(self.outside(program, Role::Coder, place)?)
            }
        })
    }

    /// `tree` is what the workspace holds, here and below.
    pub(crate) fn drafter(self, tree: &TreeId) -> Result<Box<dyn Coder>> {
        self.reader(Role::Drafter, tree)
    }

    /// It answers with [`CoderReply::Tests`].
    pub(crate) fn test_author(self, tree: &TreeId) -> Result<Box<dyn Coder>> {
        self.reader(Role::TestAuthor, tree)
    }

    /// A judge that reads files, and hears nothing that a coder could have left for it.
    pub(crate) async fn review(mut self, prompt: &str, tree: &TreeId) -> Result<Judgement> {
        self.builder = self.builder.only_reading(REVIEWER);
        self.judge(prompt, tree).await
    }

    pub(crate) async fn judge(self, prompt: &str, tree: &TreeId) -> Result<Judgement> {
        let mut judge = self.reader(Role::Judge, tree)?;
        let mut reply = judge.prompt(prompt).await?;
        if !matches!(reply, CoderReply::Verdict(_) | CoderReply::Question(_)) {
            reply = judge.prompt("Give your decision with the verdict tool.").await?;
        }
        judge.close().await?;
        Ok(match reply {
            CoderReply::Verdict(judgement) => judgement,
            CoderReply::Question(why)
            | CoderReply::Aborted(why)
            | CoderReply::Exited(why)
            | CoderReply::KeepsFailing(why) => Judgement::Unknown(why),
            _ => Judgement::Unknown("the model gave no verdict".to_owned()),
        })
    }

    /// Makes sure that the program can work, and says what is enforced on it.
    pub(crate) async fn try_program(self, program: &Program) -> Result<String> {
        // Only a preset is sent a prompt, and another's command may name files of the project.
        let place = match program {
            Program::Preset(..) => Place::empty()?,
            _ => Place::workspace(&self.root, &self.repo.git.prefix),
        };
        self.outside(program.clone(), Role::Drafter, place)?.try_out().await
    }

    /// A context that can change nothing: ours by its mode, and another by working in a copy.
    fn reader(mut self, role: Role, tree: &TreeId) -> Result<Box<dyn Coder>> {
        // What the user types is for the coder.
        self.builder = self.builder.steering(Steering::default());
        Ok(match self.kind.clone() {
            ModelKind::BuiltIn(_) => {
                self.builder = self.builder.setting("permissionMode", "plan");
                self.built_in(role, None)?
            }
            ModelKind::Outside(program) => {
                let place = Place::copy(&self.repo, tree, &self.head)?;
                Box::new(self.outside(program, role, place)?)
            }
        })
    }

    fn built_in(self, role: Role, policy: Option<WritePolicy>) -> Result<Box<dyn Coder>> {
        Ok(Box::new(BuiltInCoder::new(self.builder, self.meter, self.reporter, role, policy)?))
    }

    fn outside(self, program: Program, role: Role, place: Place) -> Result<OutsideCoder> {
        let Self { builder, meter, reporter, timeout, repo, .. } = self;
        let host = repo.git.host().clone();
        OutsideCoder::new(
            Surroundings { builder, host, meter, reporter, timeout },
            program,
            role,
            place,
        )
    }
}
