//! The text after `/goal`.

use crate::error::{Error, Result, refuse};
use crate::options::{Mode, Options, parse_workers};
use crate::plan::scope::split_globs;

const KEYS: [&str; 8] =
    ["done_when", "scope", "verify", "prd", "docs", "parallel", "coder", "ladder"];

#[derive(Debug, PartialEq)]
pub enum GoalCommand {
    Status,
    Pause,
    Clear,
    Run(Box<Options>),
}

impl std::str::FromStr for GoalCommand {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match text.trim().to_lowercase().as_str() {
            "" | "status" => Self::Status,
            "pause" => Self::Pause,
            "clear" => Self::Clear,
            _ => Self::Run(Box::new(options(text)?)),
        })
    }
}

fn options(text: &str) -> Result<Options> {
    // A `;` separates only before a known key, so that goals and commands may hold one.
    let mut fields = vec![("", String::new())];
    for piece in text.split_inclusive([';', '；']) {
        match (keyed(piece), fields.last_mut()) {
            (Some((key, value)), _) => fields.push((key, value.to_owned())),
            (None, Some((_, value))) => value.push_str(piece),
            (None, None) => {}
        }
    }
    let mut options = Options::default();
    for (key, value) in &fields {
        let value = value.trim().trim_end_matches('；');
        let value = value.strip_suffix(';').unwrap_or(value).trim().to_owned();
        match *key {
            "" if value.eq_ignore_ascii_case("resume") => options.mode = Mode::Resume,
            "" => options.goal = Some(value).filter(|goal| !goal.is_empty()),
            _ if value.is_empty() => return refuse(format!("{key}= has no value")),
            "done_when" => options.done_when = Some(value),
            "scope" => options.scope.extend(split_globs(&value)),
            "verify" => options.verify = Some(value),
            "prd" => options.prd = Some(value),
            "parallel" => options.parallel = Some(parse_workers(&value).or_else(refuse)?),
            "coder" => options.coder = Some(value),
            "ladder" => options.ladder = Some(value.parse().map_err(Error::Refused)?),
            _ => options.docs = Some(value),
        }
    }
    Ok(options)
}

fn keyed(piece: &str) -> Option<(&'static str, &str)> {
    let (name, value) = piece.split_once('=')?;
    Some((
        KEYS.into_iter().find(|key| name.trim().replace('-', "_").eq_ignore_ascii_case(key))?,
        value,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_semicolon_separates_only_before_a_known_key() {
        let options = options(r#"Fix a; then b=c; verify=cd x; make test；Scope=["src/**", "a,b"]; done_when=x=1; docs=docs/harness/*;"#).unwrap();
        assert_eq!(options.goal.unwrap(), "Fix a; then b=c");
        assert_eq!(options.verify.unwrap(), "cd x; make test");
        assert_eq!(options.scope, ["src/**", "a,b"]);
        assert_eq!(options.done_when.unwrap(), "x=1");
        assert_eq!(options.docs.unwrap(), "docs/harness/*");
    }

    #[test]
    fn fuzz_goals_and_their_values() {
        let samples = [r#"修; verify=a；scope=["src/**", "*.{a,b}"]; parallel=2"#, "1h30m", "2.5s"];
        codeauto_testkit::fuzz(&samples, |text| {
            if let Ok(options) = options(text) {
                assert!(options.goal.is_none_or(|goal| text.contains(&goal)));
                drop(crate::plan::scope::Scope::new(&options.scope, "app/"));
            }
            drop(crate::options::parse_duration(text));
        });
    }
}
