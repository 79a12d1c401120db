//! The text after `/goal`. Each `key=value` in it is an option of `autodev run`.

use clap::{CommandFactory, Parser};
use codeauto_autodev::{Decision, Error, Mode, Options, split_globs};

use super::args::Run;

const SEPARATORS: [char; 2] = [';', '；'];
const ALLOW_TEST_CHANGES: &str = "--allow-test-changes";

#[derive(Debug, PartialEq)]
pub enum GoalCommand {
    Status,
    Pause,
    Clear,
    Report,
    /// With the item's number.
    Show(String),
    Run(Box<Options>),
}

#[derive(Parser)]
#[command(
    name = "/goal",
    no_binary_name = true,
    disable_help_flag = true,
    args_override_self = true
)]
struct Flags {
    #[command(flatten)]
    run: Run,
}

/// A part of the text, from one `;` that separates to the next.
struct Field {
    /// As the flag is spelt. It is empty for the goal itself.
    key: String,
    value: String,
}

impl std::str::FromStr for GoalCommand {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if let Some(command) = about_item(text.trim()) {
            return Ok(command);
        }
        Ok(match text.trim().to_lowercase().as_str() {
            "report" => Self::Report,
            "" | "status" => Self::Status,
            "pause" => Self::Pause,
            "clear" => Self::Clear,
            _ => Self::Run(Box::new(options(text).map_err(Error::Refused)?)),
        })
    }
}

/// `None` for a goal that only begins alike, such as "drop 2 tables".
fn about_item(text: &str) -> Option<GoalCommand> {
    let (verb, rest) = text.split_once(char::is_whitespace)?;
    let rest = rest.trim();
    let (number, words) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    number.parse::<usize>().ok()?;
    let allows_test_changes = words.contains(ALLOW_TEST_CHANGES);
    let words = words.replace(ALLOW_TEST_CHANGES, "");
    let decision = match (verb.to_lowercase().as_str(), words.trim()) {
        ("show", "") => return Some(GoalCommand::Show(number.to_owned())),
        ("accept", "") => Decision::Accept,
        ("drop", "") => Decision::Drop,
        ("revert", "") => Decision::Revert,
        ("retry", "") => Decision::Retry { hint: None, allows_test_changes },
        ("retry", words) => {
            let hint = words.strip_prefix("--hint")?.trim_start_matches('=');
            Decision::Retry { hint: Some(unquoted(hint)), allows_test_changes }
        }
        ("answer", words) if !words.is_empty() => {
            Decision::Answer { text: unquoted(words), allows_test_changes }
        }
        _ => return None,
    };
    let decisions = vec![(number.to_owned(), decision)];
    Some(GoalCommand::Run(Box::new(Options {
        mode: Mode::Resume,
        decisions,
        yes: true,
        ..Options::default()
    })))
}

/// The report shows the text in quotes, as a shell needs it. A chat does not.
fn unquoted(text: &str) -> String {
    let text = text.trim();
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or(inside('\'')).unwrap_or(text).to_owned()
}

fn options(text: &str) -> Result<Options, String> {
    let mut arguments = Vec::new();
    let mut is_resume = false;
    for Field { key, value } in fields(text)? {
        let value = value.trim();
        let value = value.strip_suffix(SEPARATORS).unwrap_or(value).trim();
        match (key.as_str(), takes_value(&key)) {
            ("", _) if value.eq_ignore_ascii_case("resume") => is_resume = true,
            ("", _) => arguments.extend((!value.is_empty()).then(|| format!("--goal={value}"))),
            (_, Some(false)) => match value.to_lowercase().as_str() {
                "true" | "yes" | "1" => arguments.push(format!("--{key}")),
                "false" | "no" | "0" => {}
                _ => return Err(format!("{key}= takes true or false, and not \"{value}\"")),
            },
            _ if value.is_empty() => return Err(format!("{key}= has no value")),
            ("scope", _) => {
                arguments.extend(split_globs(value).iter().map(|it| format!("--scope={it}")))
            }
            _ => arguments.push(format!("--{key}={value}")),
        }
    }
    let flags = Flags::try_parse_from(arguments).map_err(|error| {
        let message = error.to_string();
        message.lines().next().unwrap_or_default().trim_start_matches("error: ").to_owned()
    })?;
    if flags.run.pr || flags.run.issue.is_some() || flags.run.label.is_some() {
        return Err(
            "/goal does not call a forge. Use codeauto autodev run for issue=, label= and pr="
                .to_owned(),
        );
    }
    let mut options = flags.run.options();
    if is_resume {
        options.mode = Mode::Resume;
    }
    Ok(options)
}

/// A `;` separates only before a key, so that goals and commands may hold one.
fn fields(text: &str) -> Result<Vec<Field>, String> {
    let mut fields = Vec::new();
    let mut field = Field { key: String::new(), value: String::new() };
    for (index, piece) in text.split_inclusive(SEPARATORS).enumerate() {
        let bare = piece.trim().trim_end_matches(SEPARATORS).trim_end();
        let (name, value) = piece.split_once(['=', '＝']).unwrap_or((bare, "true"));
        let name = name.trim();
        let key = name.trim_start_matches('-').replace('_', "-").to_lowercase();
        let has_sign = piece.contains(['=', '＝']);
        let is_flag = takes_value(&key)
            .is_some_and(|takes_value| has_sign || (!takes_value && name != "yes"));
        let is_word = !key.is_empty() && key.chars().all(|c| c == '-' || c.is_alphanumeric());
        // As in `CI=1 make test`.
        let is_variable =
            name == name.to_uppercase() && name.is_ascii() && value.trim().contains(' ');
        if is_flag && (index > 0 || has_sign) {
            fields.push(std::mem::replace(&mut field, Field { key, value: value.to_owned() }));
        } else if index > 0 && is_word && (has_sign || name.starts_with("--")) && !is_variable {
            return Err(format!(
                "{name} is no option of /goal. It takes those of codeauto autodev run, as in max_iterations=5. In a command, write && in place of that ;"
            ));
        } else {
            field.value.push_str(piece);
        }
    }
    fields.push(field);
    Ok(fields)
}

/// `None` if `run` has no such flag.
fn takes_value(key: &str) -> Option<bool> {
    let command = Flags::command();
    let flag = command.get_arguments().find(|flag| flag.get_long() == Some(key))?;
    Some(flag.get_action().takes_values())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_semicolon_separates_only_before_a_key() {
        let options = options(r#"Fix a; then b=c; verify=cd x; CI=1 make test；Scope=["src/**", "a,b"]; done_when=x=1; docs=docs/harness/*; max_iterations=5; no-review; worktree=true;"#).unwrap();
        assert_eq!(options.goal.unwrap(), "Fix a; then b=c");
        assert_eq!(options.verify.unwrap(), "cd x; CI=1 make test");
        assert_eq!(options.scope, ["src/**", "a,b"]);
        assert_eq!(options.done_when.unwrap(), "x=1");
        assert_eq!(options.docs.unwrap(), "docs/harness/*");
        assert_eq!(
            (options.max_iterations, options.no_review, options.worktree),
            (Some(5), true, true)
        );
    }

    #[test]
    fn what_is_no_option_is_refused() {
        for (text, problem) in [
            ("a; verify=sh check.sh; max_iteration=5", "max_iteration is no option"),
            ("a; verify=sh check.sh; LIMIT=5", "LIMIT is no option"),
            ("a; verify=sh check.sh; 次数=5", "次数 is no option"),
            ("a; max_iterations=many", "invalid value 'many'"),
            ("a; no_review=perhaps", "true or false"),
            ("a; verify=", "no value"),
        ] {
            assert!(options(text).unwrap_err().contains(problem), "{text}");
        }
    }

    #[test]
    fn fuzz_goals() {
        let samples =
            [r#"修; verify=a；scope=["src/**", "*.{a,b}"]; parallel=2; budget_time=1h30m"#];
        codeauto_testkit::fuzz(&samples, |text| {
            if let Ok(options) = options(text) {
                assert!(options.goal.is_none_or(|goal| text.contains(&goal)));
            }
        });
    }
}
