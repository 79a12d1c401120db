//! How the program ends. The exit codes are a released interface.

use std::io;

use codeauto_core::Ending;

use crate::console;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Limit = 3,
    Interrupted = 130,
}

impl From<&Ending> for Exit {
    fn from(ending: &Ending) -> Self {
        match ending {
            Ending::Answered => Self::Done,
            Ending::StepLimit | Ending::OutputLimit => Self::Limit,
            Ending::Interrupted => Self::Interrupted,
            _ => Self::Failed,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Setup(#[from] codeauto_core::Error),
    #[error(transparent)]
    Autodev(#[from] codeauto_autodev::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Failure {
    pub fn exit(&self) -> Exit {
        match self {
            // The reader has all that it wants, as after `| head`.
            Self::Io(error) if error.kind() == io::ErrorKind::BrokenPipe => Exit::Done,
            Self::Usage(_)
            | Self::Setup(_)
            | Self::Autodev(codeauto_autodev::Error::Refused(_)) => Exit::Usage,
            Self::Io(_) | Self::Autodev(_) => Exit::Failed,
        }
    }

    pub fn report(self) -> Exit {
        if self.exit() != Exit::Done {
            console::error(&self.to_string());
        }
        self.exit()
    }
}
