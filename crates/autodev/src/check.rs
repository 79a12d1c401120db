//! Checks: the commands whose exit status decides whether a tree is good.

mod command;
mod environment;
mod play;
mod reader;
mod reports;
mod result;
mod runner;
mod sections;
mod service;
mod services;

pub(crate) use self::command::{Checker, NO_BYTECODE, USUAL_TIMEOUT};
pub(crate) use self::environment::{install_reporters, reporters_folder};
pub(crate) use self::play::{Pictures, Played};
pub(crate) use self::result::{CommandResult, Exit, baseline_of};
pub(crate) use self::runner::{CheckRun, CheckRunner, Experiment};
pub(crate) use self::services::{Running, ServiceStarter};
