//! Makes a fresh context for each job: coding, drafting, judging and writing tests.

use std::path::PathBuf;
use std::time::Duration;

use codeauto_core::AgentBuilder;
use codeauto_core::internal::Steering;

use super::built_in::{BuiltInCoder, WritePolicy};
use super::outside::{OutsideCoder, Place};
use super::{Coder, CoderReply, ModelKind, Program, Role};
use crate::error::Result;
use crate::git::{Git, TreeId};
use crate::state::meter::Meter;
use crate::state::reporter::Reporter;

/// Makes the contexts of one model in one checkout.
#[derive(Clone)]
pub(crate) struct Agents {
    pub(crate) kind: ModelKind,
    /// For an outside coder too, it has the settings and the environment.
    pub(crate) builder: AgentBuilder,
    pub(crate) git: Git,
    pub(crate) meter: Meter,
    pub(crate) reporter: Reporter,
    /// For one turn of an outside coder.
    pub(crate) timeout: Duration,
}

/// A model's yes or no, with its reason. Only a typed answer counts as either.
pub(crate) enum Judgement {
    Met(String),
    Unmet(String),
    Unknown(String),
}

impl Agents {
    /// The sandbox, if it can, keeps it from writing `read_only`.
    pub(crate) fn coder(
        self,
        policy: WritePolicy,
        read_only: Vec<PathBuf>,
    ) -> Result<Box<dyn Coder>> {
        Ok(match self.kind.clone() {
            ModelKind::BuiltIn(_) => {
                let agents = Self { builder: self.builder.protecting(read_only), ..self };
                Box::new(BuiltInCoder::new(agents, Role::Coder, Some(policy))?)
            }
            ModelKind::Outside(program) => {
                let place = Place::checkout(&self.git, read_only);
                Box::new(OutsideCoder::new(self, program, Role::Coder, place)?)
            }
        })
    }

    /// `tree` is what the checkout holds, here and below.
    pub(crate) fn drafter(self, tree: &TreeId) -> Result<Box<dyn Coder>> {
        self.reader(Role::Drafter, tree)
    }

    /// It answers with [`CoderReply::Tests`].
    pub(crate) fn test_author(self, tree: &TreeId) -> Result<Box<dyn Coder>> {
        self.reader(Role::TestAuthor, tree)
    }

    pub(crate) async fn judge(self, prompt: &str, tree: &TreeId) -> Result<Judgement> {
        let mut judge = self.reader(Role::Judge, tree)?;
        let mut reply = judge.prompt(prompt, &mut |_| Ok(())).await?;
        if !matches!(reply, CoderReply::Verdict(_) | CoderReply::Question(_)) {
            reply =
                judge.prompt("Give your decision with the verdict tool.", &mut |_| Ok(())).await?;
        }
        judge.close().await?;
        Ok(match reply {
            CoderReply::Verdict(judgement) => judgement,
            CoderReply::Question(why) | CoderReply::Aborted(why) | CoderReply::Exited(why) => {
                Judgement::Unknown(why)
            }
            _ => Judgement::Unknown("the model gave no verdict".to_owned()),
        })
    }

    /// Makes sure that the program can work, and says what is enforced on it.
    pub(crate) async fn try_program(self, program: &Program) -> Result<String> {
        // Only a preset is sent a prompt, and another's command may name files of the project.
        let place = match program {
            Program::Preset(..) => Place::empty()?,
            _ => Place::checkout(&self.git, Vec::new()),
        };
        OutsideCoder::new(self, program.clone(), Role::Drafter, place)?.try_out().await
    }

    /// A context that can change nothing: ours by its mode, and another by working in a copy.
    fn reader(self, role: Role, tree: &TreeId) -> Result<Box<dyn Coder>> {
        // What the user types is for the coder.
        let builder = self.builder.steering(Steering::default());
        Ok(match self.kind.clone() {
            ModelKind::BuiltIn(_) => {
                let builder = builder.setting("permissionMode", "plan");
                Box::new(BuiltInCoder::new(Self { builder, ..self }, role, None)?)
            }
            ModelKind::Outside(program) => {
                let place = Place::copy(&self.git, tree)?;
                Box::new(OutsideCoder::new(Self { builder, ..self }, program, role, place)?)
            }
        })
    }
}
