//! What is made from the definition of the command line: completions and man pages.

use std::path::Path;

use clap::CommandFactory;
use clap_complete::Shell;
use codeauto_core::internal::Mode;
use codeauto_llm::{Effort, PRESETS};
use strum::VariantNames;

use crate::args::Args;
use crate::console;
use crate::failure::{Exit, Failure};

pub fn print_completions(shell: Shell) -> Result<Exit, Failure> {
    let mut script = Vec::new();
    // The settings check these values, so the parser does not know them.
    let choices = [
        ("provider", PRESETS.iter().map(|preset| preset.name).collect()),
        ("thinking", Effort::VARIANTS.to_vec()),
        ("permission_mode", Mode::VARIANTS.to_vec()),
    ];
    let mut command = choices.into_iter().fold(Args::command(), |command, (flag, values)| {
        command.mut_arg(flag, |flag| flag.value_parser(values))
    });
    clap_complete::generate(shell, &mut command, "codeauto", &mut script);
    console::say(&String::from_utf8_lossy(&script))?;
    Ok(Exit::Done)
}

pub fn write_pages(folder: &Path) -> Result<Exit, Failure> {
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Args::command(), folder))
        .map_err(|error| Failure::Usage(format!("{}: {error}", folder.display())))?;
    console::say(&format!("The man pages are in {}.", folder.display()))?;
    Ok(Exit::Done)
}

#[cfg(test)]
mod tests {
    use clap::{Command, Parser};

    use super::*;

    #[test]
    fn every_short_help_fits_a_screen() {
        fn check(command: &mut Command) {
            let help = command.render_help().to_string();
            assert!(help.lines().count() <= 40, "{help}");
            command.get_subcommands_mut().for_each(check);
        }
        let mut command = Args::command();
        command.build();
        check(&mut command);
    }

    #[test]
    fn every_example_in_the_help_and_the_manual_is_a_valid_command_line() {
        let command = Args::command();
        let helps = command
            .get_subcommands()
            .chain([&command])
            .flat_map(|it| it.get_after_help().into_iter().chain(it.get_after_long_help()));
        let mut texts: Vec<_> = helps.map(ToString::to_string).collect();
        for (_, page) in codeauto_testkit::manual() {
            texts.extend(
                page.split("```sh\n")
                    .skip(1)
                    .filter_map(|rest| Some(rest.split_once("```")?.0.to_owned())),
            );
        }
        let lines = texts.iter().flat_map(|text| text.lines()).map(str::trim);
        let examples: Vec<_> =
            lines.filter_map(|line| line.rsplit(" | ").next()?.strip_prefix("codeauto ")).collect();
        assert!(examples.len() > 20);
        for example in examples {
            let example = example.split("  ").next().unwrap().split(" > ").next().unwrap();
            let parsed =
                Args::try_parse_from(shlex::split(&format!("codeauto {example}")).unwrap());
            assert!(parsed.is_ok(), "{example}");
        }
    }
}
