//! Markdown files that open with `key: value` lines between two `---`.

use std::collections::BTreeMap;

use serde_json::Value;

use super::text::split_list;

/// The front matter of a skill, a command, an agent or a rule, with its keys in lower case.
pub(crate) struct Yaml(BTreeMap<String, Value>);

impl Yaml {
    pub(crate) fn parse(front_matter: &str) -> Self {
        // Many real files have a colon in an unquoted description, or a bare `*.ts`, which is no valid YAML.
        let as_lines =
            |_| fields(front_matter).map(|(key, value)| (key.to_owned(), value.into())).collect();
        let fields: BTreeMap<String, Value> =
            serde_saphyr::from_str(front_matter).unwrap_or_else(as_lines);
        Self(fields.into_iter().map(|(key, value)| (key.to_lowercase(), value)).collect())
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub(crate) fn text(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.as_str()
    }

    pub(crate) fn is_true(&self, key: &str) -> bool {
        self.0.get(key).is_some_and(|value| *value == true || *value == "true")
    }

    /// A list, or text with commas between its items. Those in brackets are a part of an item.
    pub(crate) fn list(&self, key: &str) -> Vec<String> {
        if let Some(Value::Array(items)) = self.0.get(key) {
            return items.iter().filter_map(Value::as_str).map(str::to_owned).collect();
        }
        split_list(self.text(key).unwrap_or_default(), &[','])
    }
}

/// The front matter, which may be empty, and the body. `text` has LF line ends and no BOM.
///
/// `pulldown-cmark` would miss front matter that is empty or opens with a blank line.
pub(crate) fn split(text: &str) -> (&str, &str) {
    let is_rule = |line: &str| line.trim_end() == "---";
    let Some((_, rest)) = text.trim_start().split_once('\n').filter(|(first, _)| is_rule(first))
    else {
        return ("", text);
    };
    let length: usize =
        rest.split_inclusive('\n').take_while(|line| !is_rule(line)).map(str::len).sum();
    if length == rest.len() {
        ("", text)
    } else {
        (&rest[..length], rest[length..].split_once('\n').map_or("", |(_, body)| body))
    }
}

/// Each line, split at its first colon. This is the Java CodeAuto's format, which is not YAML.
pub(crate) fn fields(front_matter: &str) -> impl Iterator<Item = (&str, &str)> {
    front_matter
        .lines()
        .filter_map(|line| line.split_once([':', '：']))
        .map(|(key, value)| (key.trim(), value.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_front_matter() {
        let sample = "---\nname: a: b\npaths:\n  - \"*.{ts,中}\"\ntools: Read, Bash(a, b)\nx: &a [*a]\n---\nBody";
        codeauto_testkit::fuzz(&[sample], |text| {
            let (front_matter, body) = split(text);
            assert!(text.contains(body));
            let yaml = Yaml::parse(front_matter);
            assert!(yaml.list("paths").len() + yaml.list("tools").len() <= text.len());
        });
    }
}
