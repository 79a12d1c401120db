//! `codeauto skills`.

use std::path::PathBuf;

use codeauto_core::internal::host::Host;
use codeauto_core::internal::skills;
use codeauto_core::internal::text::clip;

use crate::console;
use crate::failure::{Exit, Failure};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the skills that are found from here
    List,
    /// Make a skill available in every project
    Add {
        name: String,
        /// A folder with a SKILL.md, or the file itself
        path: PathBuf,
    },
    /// Forget a skill that was added. Its files stay
    Remove { name: String },
}

pub fn run(command: &Command, host: &Host) -> Result<Exit, Failure> {
    let output = match command {
        Command::List => {
            let found = skills::list(host, |warning| console::warn(&warning))?;
            let mut lines = String::new();
            for skill in found {
                let description = clip(&skill.description, 200);
                lines += &format!("{}: {}\n  {description}\n", skill.name, skill.file.display());
            }
            if lines.is_empty() { "(none)".to_owned() } else { lines }
        }
        Command::Add { name, path } => {
            skills::register(host, name, path)?;
            format!("Added the skill {name}.")
        }
        Command::Remove { name } => {
            skills::unregister(host, name)?;
            format!("Removed the skill {name}.")
        }
    };
    console::say(&output)?;
    Ok(Exit::Done)
}
