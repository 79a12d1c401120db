//! The result of a turn.

use codeauto_llm::{ProviderError, Usage};
use serde::{Deserialize, Serialize};

/// What came of a prompt.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Turn {
    pub ending: Ending,
    /// The model's last words. They are its answer if the turn ended with [`Ending::Answered`].
    pub answer: String,
    /// How many replies the model gave.
    pub steps: u32,
    pub spend: Spend,
}

/// Why a turn ended. The conversation can go on after any of these.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub enum Ending {
    Answered,
    /// The model was still working after `maxSteps` replies.
    StepLimit,
    /// Reply after reply ran into `maxOutputTokens`.
    OutputLimit,
    #[default]
    Interrupted,
    Failed(ProviderError),
    /// By one of the user's hooks, for this reason.
    Blocked(String),
}

impl std::fmt::Display for Ending {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Answered => f.write_str("Answered."),
            Self::StepLimit => {
                f.write_str("Stopped at the step limit. Ask it to go on, or raise --max-steps.")
            }
            Self::OutputLimit => f.write_str(
                "Stopped: the model's replies keep hitting the output limit. Raise --max-tokens.",
            ),
            Self::Interrupted => f.write_str("Interrupted."),
            Self::Blocked(reason) => write!(f, "Stopped by a hook: {reason}"),
            Self::Failed(error) => match error.kind.hint() {
                Some(hint) => write!(f, "{error}\n{hint}"),
                None => write!(f, "{error}"),
            },
        }
    }
}

/// Tokens, and what they cost.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Spend {
    pub usage: Usage,
    /// US dollars, or `None` if some of the tokens have no known price.
    pub cost: Option<f64>,
}

impl Default for Spend {
    fn default() -> Self {
        Self { usage: Usage::default(), cost: Some(0.0) }
    }
}

impl Spend {
    #[doc(hidden)]
    pub fn add(&mut self, usage: Usage, cost: Option<f64>) {
        self.usage += usage;
        self.cost = self.cost.zip(cost).map(|(so_far, more)| so_far + more);
    }
}

impl std::fmt::Display for Spend {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let about = if self.usage.estimated { "about " } else { "" };
        write!(f, "{about}{} tokens, ", self.usage.total())?;
        match self.cost {
            Some(cost) => write!(f, "${cost:.4}"),
            None => f.write_str("cost unknown"),
        }
    }
}
