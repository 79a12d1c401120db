//! What a plan can demand of an item's change, and what it can allow.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

/// From the weakest to the strongest.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Display,
    EnumString,
    Serialize,
    Deserialize,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Evidence {
    /// No command has checked it.
    #[default]
    Unverified,
    /// The checks pass.
    Checked,
    /// A test fails without the change, and when the change is broken on purpose.
    Proven,
    /// It is proven, and has passed tests that its coder never saw.
    Confirmed,
}

/// How far a change may weaken the checks.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) enum MayChange {
    #[default]
    Nothing,
    /// The existing tests in the files that these globs match, or in any file if there are none.
    Tests(Vec<String>),
    /// Also what defines a check. Only someone who has seen the change can allow that.
    Anything,
}

impl MayChange {
    /// Also allows what `other` does.
    pub(crate) fn widen(&mut self, other: &Self) {
        match (&mut *self, other) {
            (Self::Anything, _) | (_, Self::Nothing) => {}
            (Self::Tests(globs), _) if globs.is_empty() => {}
            (Self::Tests(globs), Self::Tests(more)) if !more.is_empty() => {
                globs.extend(more.clone())
            }
            _ => *self = other.clone(),
        }
    }
}
