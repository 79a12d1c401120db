//! The setting `autodev`, which holds flags for `autodev run` and `autodev check`.

use std::ffi::OsString;

use clap::Parser;
use serde_json::Value;

use super::Command;
use crate::args::{Args, Subcommand};
use crate::failure::Failure;

/// The command line, with the setting's flags before its own, which therefore win.
pub fn with_settings(args: Args) -> Result<Args, Failure> {
    let Some(Subcommand::Autodev { command }) = &args.subcommand else { return Ok(args) };
    let verb = match **command {
        Command::Run(_) => "run",
        Command::Check(_) => "check",
        _ => return Ok(args),
    };
    let settings = args.agent.builder()?.survey()?.0;
    if settings.files().iter().flat_map(|file| &file.held_back).any(|key| key == "autodev") {
        return Err(Failure::Usage(
            "the project's setting autodev has commands or lifts a guard, which takes effect only after `codeauto trust`.".to_owned(),
        ));
    }
    let mut flags = Vec::new();
    for (name, value) in &settings.autodev {
        for value in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            match value {
                Value::Bool(true) => flags.push(format!("--{name}")),
                Value::Bool(false) | Value::Null => {}
                Value::String(text) => flags.push(format!("--{name}={text}")),
                other => flags.push(format!("--{name}={other}")),
            }
        }
    }
    if flags.is_empty() {
        return Ok(args);
    }
    let mut words = Vec::from_iter(std::env::args_os());
    let start = words.iter().position(|word| word == "autodev").unwrap_or(0);
    let after_verb = words
        .iter()
        .skip(start)
        .position(|word| word == verb)
        .map_or(words.len(), |index| start + index + 1);
    words.splice(after_verb..after_verb, flags.into_iter().map(OsString::from));
    Args::try_parse_from(words).map_err(|error| {
        let cause = error.to_string();
        Failure::Usage(format!(
            "in the setting autodev: {}",
            cause.lines().next().unwrap_or_default().trim_start_matches("error: ")
        ))
    })
}
