//! An error means that the work could not be done. A change that is not accepted is no error, but a
//! `Rejection`.

use std::io;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The user has to change something first. The message says what.
    #[error("{0}")]
    Refused(String),
    /// Git or the disk failed. The same command takes the run up again.
    #[error("{0}")]
    Failed(String),
    /// The run was told to stop. This only unwinds it, and never leaves the crate.
    #[error("stopped")]
    Halted,
}

impl From<codeauto_core::Error> for Error {
    fn from(error: codeauto_core::Error) -> Self {
        Self::Refused(error.to_string())
    }
}

/// Files are reached through `fs_err` and `disk`, whose errors name the file.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<walkdir::Error> for Error {
    fn from(error: walkdir::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

pub(crate) fn refuse<T>(reason: impl Into<String>) -> Result<T> {
    Err(Error::Refused(reason.into()))
}
