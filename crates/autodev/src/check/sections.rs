//! Sorts a check's output by the test that it is about, so that a failing test has its message.

use std::collections::BTreeMap;

use crate::state::results::TestOutcome;

pub(super) const MAX_SECTIONS: usize = 200;
const MAX_SECTION_BYTES: usize = 100_000;

#[derive(Default)]
pub(super) struct Sections {
    current: Option<String>,
    texts: BTreeMap<String, String>,
}

impl Sections {
    pub(super) fn open(&mut self, name: Option<String>) {
        self.current = name.filter(|_| self.texts.len() < MAX_SECTIONS);
    }

    pub(super) fn push(&mut self, line: &str) {
        let Some(name) = &self.current else { return };
        let text = self.texts.entry(name.clone()).or_default();
        if text.len() < MAX_SECTION_BYTES {
            text.extend([line, "\n"]);
        }
    }

    /// A test that did not fail has nothing to say.
    pub(super) fn conclude(&mut self, name: &str, outcome: TestOutcome) {
        if outcome != TestOutcome::Failed {
            self.texts.remove(name);
        }
        self.open((outcome == TestOutcome::Failed).then(|| name.to_owned()));
    }

    /// A heading names its test without the file or the binary, and pytest's puts a dot after a class.
    pub(super) fn of(&self, name: &str) -> &str {
        let name = name.replace("::", ".");
        let is_its = |heading: &str| {
            let rest = name.strip_suffix(&heading.replace("::", "."));
            rest.is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        let texts = self.texts.iter().filter(|(heading, _)| is_its(heading));
        texts.map(|(_, text)| text.as_str()).max_by_key(|text| text.len()).unwrap_or_default()
    }
}
