//! Why an agent could not be set up or changed. A turn's failure is an [`Ending`](crate::Ending).

use std::fmt::Display;
use std::path::Path;

/// The message names the cause and, where there is one, the fix.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting, a rule or a file of them is wrong or missing.
    #[error("{0}")]
    #[non_exhaustive]
    Settings(String),
    /// There is no key, or no model, to start with.
    #[error("{0}")]
    #[non_exhaustive]
    NoModel(String),
    /// A session cannot be found or read.
    #[error("{0}")]
    #[non_exhaustive]
    Session(String),
    /// A command of the user's cannot be carried out.
    #[doc(hidden)]
    #[error("{0}")]
    Command(String),
}

impl Error {
    pub(crate) fn in_file(path: &Path, problem: impl Display) -> Self {
        Self::Settings(format!("{}: {problem}", path.display()))
    }

    pub(crate) fn at_line(path: &Path, line: usize, problem: impl Display) -> Self {
        Self::Settings(format!("{}:{line}: {problem}", path.display()))
    }
}
