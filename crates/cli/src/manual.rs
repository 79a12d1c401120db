//! What is made from the definition of the command line: completions, man pages and `docs/flags.md`.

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
    use std::collections::BTreeMap;

    use clap::{Arg, Command, Parser};

    use super::*;

    fn row(flag: &Arg) -> Option<String> {
        let short = flag.get_short().map(|short| format!("-{short}, ")).unwrap_or_default();
        let names = flag.get_value_names().filter(|_| flag.get_action().takes_values());
        let value = match (names, flag.get_num_args().is_some_and(|range| range.min_values() == 0))
        {
            (None, _) => String::new(),
            (Some(names), true) if flag.is_require_equals_set() => format!("[={}]", names[0]),
            (Some(names), true) => format!(" [{}]", names[0]),
            (Some(names), false) => format!(" {}", names[0]),
        };
        Some(format!("| `{short}--{}{value}` | {} |\n", flag.get_long()?, flag.get_help()?))
    }

    /// A section for each command that has flags. A flag that several have is explained under the first,
    /// which `seen` remembers.
    fn sections(name: &str, command: &Command, seen: &mut Vec<(String, String)>) -> String {
        let (mut rows, mut shared) = (String::new(), BTreeMap::<_, Vec<_>>::new());
        for flag in command.get_arguments() {
            let Some(row) = row(flag) else { continue };
            match seen.iter().find(|(other, _)| *other == row) {
                Some((_, first)) => {
                    let flag = format!("`--{}`", flag.get_long().unwrap());
                    shared.entry(first.clone()).or_default().push(flag);
                }
                None => {
                    rows += &row;
                    seen.push((row, name.to_owned()));
                }
            }
        }
        let mut text = String::new();
        let arguments: String = command
            .get_positionals()
            .filter(|argument| argument.is_required_set())
            .filter_map(|argument| Some(format!(" {}", argument.get_value_names()?[0])))
            .collect();
        if !rows.is_empty() || !shared.is_empty() {
            text += &format!(
                "\n## `{name}{arguments}`\n\n{}.\n",
                command.get_about().unwrap().to_string().trim_end_matches('.')
            );
        }
        if !rows.is_empty() {
            text += &format!("\n| Flag | Meaning |\n| --- | --- |\n{rows}");
        }
        for (first, flags) in shared {
            text += &format!("\nLike `{first}`, it also takes {}.\n", flags.join(", "));
        }
        for below in command.get_subcommands() {
            let name = format!("{name} {}", below.get_name());
            text += &sections(name.trim_start_matches("codeauto "), below, seen);
        }
        text
    }

    /// `CODEAUTO_UPDATE_DOCS=1` rewrites the page.
    #[test]
    fn the_page_of_flags_is_true() {
        let mut page = "# Flags\n\n`codeauto --help` lists the commands. The flags of `codeauto` itself, from `--cwd` on, work with every command.\n".to_owned();
        page += &sections("codeauto", &Args::command(), &mut Vec::new());
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/flags.md");
        if std::env::var_os("CODEAUTO_UPDATE_DOCS").is_some() {
            std::fs::write(path, &page).unwrap();
        }
        assert_eq!(std::fs::read_to_string(path).unwrap(), page, "set CODEAUTO_UPDATE_DOCS=1");
    }

    #[test]
    fn every_example_in_the_help_and_the_manual_is_a_valid_command_line() {
        let command = Args::command();
        let helps = command.get_subcommands().chain([&command]).filter_map(Command::get_after_help);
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
