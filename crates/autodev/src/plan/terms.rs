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
    /// A check fails without the change, and passes with it.
    Proven,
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
