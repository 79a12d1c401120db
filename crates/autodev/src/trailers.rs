//! What an item's commit says of itself, so that git alone can replay it. This is a released format.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use serde_json::Value;

use crate::proof::Evidence;

const NO_VERIFY: &str = "none (unverified)";

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Trailers {
    pub(crate) item: String,
    pub(crate) evidence: Option<Evidence>,
    /// The item's own.
    pub(crate) check: Option<String>,
    pub(crate) verify: Option<String>,
    pub(crate) setup: Option<String>,
    /// From the repository's root.
    pub(crate) checklist: Option<String>,
    /// Where the commands run: empty, or ending in `/`.
    pub(crate) folder: String,
    pub(crate) tests_may_change: bool,
}

impl Trailers {
    /// `None` if the commit is not an item's.
    pub(crate) fn parse(message: &str) -> Option<Self> {
        let lines =
            message.lines().filter_map(|line| line.strip_prefix("Autodev-")?.split_once(": "));
        let values: BTreeMap<_, _> = lines.collect();
        let value = |key| {
            values.get(key).map(|value| serde_json::from_str(value).unwrap_or((*value).to_owned()))
        };
        Some(Self {
            item: value("Item")?,
            evidence: value("Evidence").and_then(|evidence: String| evidence.parse().ok()),
            check: value("Check"),
            verify: value("Verify").filter(|command| command != NO_VERIFY),
            setup: value("Setup"),
            checklist: value("Checklist"),
            folder: value("Folder").unwrap_or_default(),
            tests_may_change: value("Tests").is_some(),
        })
    }
}

impl Display for Trailers {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let evidence = self.evidence.map(|evidence| evidence.to_string());
        let trailers = [
            ("Item", Some(self.item.as_str())),
            ("Evidence", evidence.as_deref()),
            ("Check", self.check.as_deref()),
            ("Verify", self.verify.as_deref().or(Some(NO_VERIFY))),
            ("Setup", self.setup.as_deref()),
            ("Checklist", self.checklist.as_deref()),
            ("Folder", Some(self.folder.as_str()).filter(|folder| !folder.is_empty())),
            ("Tests", self.tests_may_change.then_some("may-change")),
        ];
        for (key, value) in trailers.into_iter().filter_map(|(key, value)| Some((key, value?))) {
            // What would not come back whole from one line is written as a JSON string.
            if value.contains(char::is_control) || value.starts_with('"') || value != value.trim() {
                writeln!(f, "Autodev-{key}: {}", Value::from(value))?;
            } else {
                writeln!(f, "Autodev-{key}: {value}")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_command_comes_back_whole_and_forges_nothing() {
        for command in ["make test", "a\nAutodev-Tests: may-change", "\"my tests\"", " 1 ", "测试"]
        {
            let trailers =
                Trailers { item: "7".into(), verify: Some(command.into()), ..Trailers::default() };
            assert_eq!(Trailers::parse(&format!("[autodev] x\n\n{trailers}")), Some(trailers));
        }
    }
}
