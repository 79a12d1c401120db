//! The `key: value` lines under an item. The same keys begin plain sentences too, and a sentence is
//! never a command: it stays text for the model, and the user is told.

use super::command::{is_command, is_command_code, is_sentence_word};
use super::item::{Item, ItemId, Reference};
use super::label::{begins_with, is_among};
use super::reading::Reading;
use super::terms::{Evidence, MayChange};
use crate::plan::scope::{Scope, split_globs};

const DEPENDENCY_KEYS: &[&str] =
    &["depends on", "dependencies", "blocked by", "依赖", "前置", "의존", "선행"];
const MAY_CHANGE: &str = "may-change";
const SIZES: &str = "xs s m l xl tiny small medium large big minimal low high none";

pub(super) enum Line {
    /// It has been put in the item.
    Attribute,
    Text,
    /// Text, of which the user may think that it is an attribute. With what to tell them.
    Doubtful(String),
}

pub(super) fn read(line: &str, item: &mut Item, reading: &Reading) -> Line {
    let Some((key, value)) = line.split_once([':', '：']) else { return Line::Text };
    let key = key.trim_matches(|c: char| c.is_whitespace() || "-*+".contains(c));
    let value = value.trim_start_matches("** ").trim();
    let code = value.strip_prefix('`').and_then(|code| code.strip_suffix('`'));
    let code = code.filter(|code| !code.contains('`'));
    let value = code.unwrap_or(value);
    let is_check = || match code {
        // Code with arguments is meant to be run, even if its program is missing here.
        Some(code) => code.contains(' ') || is_command_code(code, reading),
        None => is_command(value, reading),
    };
    let may_change = value.replace([' ', '_'], "-").to_lowercase();
    let doubt = |what: &str, cure: &str| {
        Line::Doubtful(format!(
            "\"{key}: {value}\" is text for the model, as it is not {what}. {cure}"
        ))
    };
    let name = key.to_lowercase();
    let evidence = value.parse::<Evidence>().ok();
    match name.as_str() {
        _ if value.is_empty() || value == "**" => return Line::Text,
        "verify" if is_check() => {
            item.verify = Some(match item.verify.take() {
                Some(first) => format!("({first}) && ({value})"),
                None => value.to_owned(),
            });
        }
        "verify" => return doubt("a command", "If it is one, put it alone in backticks."),
        "scope" if are_globs(value, reading) => item.scope.extend(split_globs(value)),
        "scope" => return doubt("a list of paths", "If it is one, write each as src/ or *.md."),
        "after" => {
            let is_meant_as_order = key == "after";
            item.references.push(Reference::After { value: value.to_owned(), is_meant_as_order });
            return if is_meant_as_order && !value.contains(' ') {
                Line::Attribute
            } else {
                Line::Text
            };
        }
        "id" if value.contains(char::is_whitespace) => {
            return doubt("one word", "Use - for spaces.");
        }
        "id" => item.id = ItemId::new(value),
        "tests" if may_change.starts_with(MAY_CHANGE) => {
            // Lower case can change the length of a letter, so the globs are found by counting letters.
            let rest: String = value.chars().skip(MAY_CHANGE.len()).collect();
            let rest = rest.trim_start_matches([':', '：', ' ']);
            let mut globs = split_globs(rest);
            if !are_globs(rest, reading) || Scope::new(&globs, "").is_err() {
                return doubt("followed by paths alone", "Write each as tests/a.py or tests/**.");
            }
            // A second line adds to the first, and one without globs allows every test.
            if let MayChange::Tests(earlier) = &item.may_change {
                if earlier.is_empty() || globs.is_empty() {
                    globs.clear();
                } else {
                    globs.splice(0..0, earlier.clone());
                }
            }
            item.may_change = MayChange::Tests(globs);
        }
        "require" if evidence.is_some() => item.require = evidence,
        "require" if !value.contains(' ') => {
            return doubt("a grade of evidence", "Write confirmed, proven, checked or unverified.");
        }
        _ if key.len() < 16 && begins_with(key, DEPENDENCY_KEYS) => {
            item.references.push(Reference::Labels(value.to_owned()));
            return Line::Text;
        }
        _ => {
            let is_near = |known: &str| strsim::osa_distance(&name, known) == 1;
            let meant = if is_near("verify") {
                "verify:"
            } else if is_near("scope")
                && value.contains(['/', '*', '.'])
                && are_globs(value, reading)
            {
                "scope:"
            } else if is_near("after") && !value.contains(' ') {
                "after:"
            } else if is_near("require") && evidence.is_some() {
                "require:"
            } else if name.starts_with("te") && strsim::osa_distance(&may_change, MAY_CHANGE) <= 2 {
                "tests: may-change"
            } else {
                return Line::Text;
            };
            return doubt("a line that autodev knows", &format!("Did you mean \"{meant}\"?"));
        }
    }
    Line::Attribute
}

fn are_globs(value: &str, reading: &Reading) -> bool {
    let globs = split_globs(value);
    let is_path = |glob: &String| {
        let name = glob.trim_start_matches('!');
        let has_path_syntax = name == "." || name.trim_end_matches('.').contains(['/', '*', '.']);
        reading.paths.contains(name)
            || (has_path_syntax && !name.starts_with('(') && !name.ends_with(')'))
    };
    // A folder that the item is to make, such as `docs`.
    let is_name = |glob: &String| {
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "_-!".contains(c);
        (glob.chars().all(is_plain) || glob.ends_with("file") && glob.is_ascii())
            && !glob.starts_with(|c: char| c.is_ascii_digit())
            && !is_sentence_word(glob)
            && !is_among(glob, SIZES)
    };
    // Two unknown words with only a space between them are a phrase.
    let has_phrase = value.split([',', '，', '、']).any(|part| {
        let words = split_globs(part);
        words.len() > 1 && words.iter().filter(|word| !is_path(word)).count() > 1
    });
    globs.iter().all(|glob| is_path(glob) || is_name(glob)) && !has_phrase
}
