//! What an item's commit says of itself, so that git alone can replay it. This is a released format.

use std::collections::BTreeMap;

use serde_json::Value;

use super::checks::{self, When};
use super::run::State;
use crate::plan::{Evidence, Grouping, ItemId};

const NO_VERIFY: &str = "none (unverified)";
/// The body of such a commit, in every release.
pub(crate) const PERSONS_TICK: &str = "A person has done this.";
const MAX_FOLDED_CHARS: usize = 60;

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Trailers {
    pub(crate) item: ItemId,
    /// The ids of the other items that it ticks: tests that waited for its code.
    pub(crate) with: Vec<ItemId>,
    pub(crate) evidence: Option<Evidence>,
    /// The item's own.
    pub(crate) check: Option<String>,
    /// `None` in the commits of 0.2.0 and earlier.
    pub(crate) review: Option<Reviewer>,
    /// Its box asks for no change.
    pub(crate) only_checks: bool,
    pub(crate) verify: Option<String>,
    /// The project's own, which run with verify.
    pub(crate) checks: Vec<String>,
    /// Those that run only on the last commit.
    pub(crate) final_checks: Vec<String>,
    pub(crate) setup: Option<String>,
    pub(crate) test_report: Option<String>,
    /// The files of its acceptance tests.
    pub(crate) acceptance: Vec<String>,
    /// The files outside its scope that the checks or the hooks have written.
    pub(crate) generated: Vec<String>,
    /// From the repository's root.
    pub(crate) checklist: Option<String>,
    /// How that was read.
    pub(crate) grouping: Grouping,
    pub(crate) tag: Option<String>,
    /// Where the commands run: empty, or ending in `/`.
    pub(crate) folder: String,
    pub(crate) tests_may_change: bool,
    /// A person has accepted it, or has let it change tests.
    pub(crate) is_accepted: bool,
}

/// Who has judged whether the change does what its item asks.
#[derive(Debug, Clone, Copy, PartialEq, strum::Display, strum::EnumString)]
pub(crate) enum Reviewer {
    #[strum(to_string = "by a model")]
    Model,
    #[strum(to_string = "by a person")]
    Person,
    #[strum(to_string = "none (--no-review)")]
    Nobody,
    #[strum(to_string = "none (git has merged it)")]
    NoneNeeded,
}

/// Whether the commit only records that a person has done what no run could.
pub(crate) fn is_persons_tick(message: &str) -> bool {
    message.lines().any(|line| line == PERSONS_TICK)
}

impl Trailers {
    /// Those that each commit of this run has.
    pub(crate) fn of_run(state: &State, item: ItemId) -> Self {
        let reading = &state.plan.reading;
        Self {
            item,
            verify: state.verify().cloned(),
            checks: checks::commands(state.project_checks(), &When::EachItem),
            final_checks: checks::commands(state.project_checks(), &When::AtEnd),
            test_report: state.config.test_report.clone(),
            checklist: Some(state.plan_path()),
            grouping: reading.grouping,
            tag: reading.tag.clone(),
            folder: state.location.folder.clone(),
            ..Self::default()
        }
    }

    /// `None` if the commit is not an item's.
    pub(crate) fn parse(message: &str) -> Option<Self> {
        let unfolded = message.replace("\"\n \"", "");
        let lines =
            unfolded.lines().filter_map(|line| line.strip_prefix("Autodev-")?.split_once(": "));
        let values: BTreeMap<_, _> = lines.collect();
        let value = |key| -> Option<String> {
            values.get(key).map(|value| serde_json::from_str(value).unwrap_or((*value).to_owned()))
        };
        let paths = |key| value(key).unwrap_or_default().lines().map(str::to_owned).collect();
        let commands =
            |key| value(key).and_then(|list| serde_json::from_str(&list).ok()).unwrap_or_default();
        // 0.2.0 ticked such a box without a model, which only the body of its commit shows.
        let has_line = |start| message.lines().any(|line| line.starts_with(start));
        let is_old_check = value("Review").is_none()
            && value("Grouping").is_some()
            && (has_line("Checked by `") || has_line("No command has checked this."))
            && !has_line("The model says: ");
        Some(Self {
            item: ItemId::new(value("Item")?),
            with: value("With").unwrap_or_default().split_whitespace().map(ItemId::new).collect(),
            evidence: value("Evidence").and_then(|evidence| evidence.parse().ok()),
            check: value("Check"),
            review: value("Review").and_then(|review| review.parse().ok()),
            only_checks: value("Only-Checks").is_some() || is_old_check,
            verify: value("Verify").filter(|command| command != NO_VERIFY),
            checks: commands("Project-Checks"),
            final_checks: commands("Final-Checks"),
            setup: value("Setup"),
            test_report: value("Test-Report"),
            acceptance: paths("Acceptance"),
            generated: paths("Generated"),
            checklist: value("Checklist"),
            grouping: value("Grouping")
                .and_then(|grouping| grouping.parse().ok())
                .unwrap_or_default(),
            tag: value("Tag"),
            folder: value("Folder").unwrap_or_default(),
            tests_may_change: value("Tests").is_some(),
            is_accepted: value("Accepted").is_some(),
        })
    }

    /// Those of each item whose message a squash has kept, whether git has indented them or not.
    pub(crate) fn parse_all(message: &str) -> Vec<Self> {
        let lines = message.lines().map(|line| line.strip_prefix("    ").unwrap_or(line));
        let text = format!("\n{}", Vec::from_iter(lines).join("\n"));
        // The body of an old commit says something that its trailers do not.
        if text.matches("\nAutodev-Item: ").count() == 1 {
            return Vec::from_iter(Self::parse(&text));
        }
        let blocks = text.split("\nAutodev-Item: ").skip(1);
        blocks.filter_map(|block| Self::parse(&format!("Autodev-Item: {block}"))).collect()
    }

    /// If it `folds`, a long value is written as several JSON strings, one a line.
    pub(crate) fn text(&self, folds: bool) -> String {
        let evidence = self.evidence.map(|evidence| evidence.to_string());
        let review = self.review.map(|review| review.to_string());
        let with = Vec::from_iter(self.with.iter().map(|id| &**id)).join(" ");
        let grouping = self.grouping.to_string();
        let generated = self.generated.join("\n");
        let acceptance = self.acceptance.join("\n");
        let list =
            |commands: &[String]| (!commands.is_empty()).then(|| Value::from(commands).to_string());
        let checks = list(&self.checks);
        let final_checks = list(&self.final_checks);
        let trailers = [
            ("Item", Some(&*self.item)),
            ("With", Some(with.as_str()).filter(|with| !with.is_empty())),
            ("Evidence", evidence.as_deref()),
            ("Check", self.check.as_deref()),
            ("Review", review.as_deref()),
            ("Only-Checks", self.only_checks.then_some("the box asks for no change")),
            ("Verify", self.verify.as_deref().or(Some(NO_VERIFY))),
            ("Project-Checks", checks.as_deref()),
            ("Final-Checks", final_checks.as_deref()),
            ("Setup", self.setup.as_deref()),
            ("Test-Report", self.test_report.as_deref()),
            ("Acceptance", Some(acceptance.as_str()).filter(|paths| !paths.is_empty())),
            ("Generated", Some(generated.as_str()).filter(|paths| !paths.is_empty())),
            ("Checklist", self.checklist.as_deref()),
            ("Grouping", Some(grouping.as_str()).filter(|_| self.grouping != Grouping::Flat)),
            ("Tag", self.tag.as_deref()),
            ("Folder", Some(self.folder.as_str()).filter(|folder| !folder.is_empty())),
            ("Accepted", self.is_accepted.then_some("by a person")),
            ("Tests", self.tests_may_change.then_some("may-change")),
        ];
        let mut text = String::new();
        for (key, value) in trailers.into_iter().filter_map(|(key, value)| Some((key, value?))) {
            let characters: Vec<_> = value.chars().collect();
            let value = if folds && characters.len() > MAX_FOLDED_CHARS {
                let pieces = characters
                    .chunks(MAX_FOLDED_CHARS)
                    .map(|piece| Value::from(String::from_iter(piece)).to_string());
                pieces.collect::<Vec<_>>().join("\n ")
            } else if value.contains(char::is_control)
                || value.starts_with('"')
                || value != value.trim()
            {
                // It would not come back whole from one line as it is.
                Value::from(value).to_string()
            } else {
                value.to_owned()
            };
            text.push_str(&format!("Autodev-{key}: {value}\n"));
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_command_comes_back_whole_and_forges_nothing() {
        for command in ["make test", "a\nAutodev-Tests: may-change", "\"my tests\"", " 1 ", "测试"]
        {
            let trailers = Trailers {
                item: ItemId::new("7"),
                verify: Some(command.into()),
                checks: vec![command.into(); 2],
                ..Trailers::default()
            };
            assert_eq!(
                Trailers::parse(&format!("[autodev] x\n\n{}", trailers.text(false))),
                Some(trailers)
            );
        }
    }

    #[test]
    fn fuzz_trailers() {
        let sample = "x\n\nAutodev-Item: 7\nAutodev-Verify: \"a\\nb\"\nAutodev-With: 1 2\nAutodev-Check: \"a\n b\"";
        codeauto_testkit::fuzz(&[sample], |text| {
            for trailers in Trailers::parse_all(text) {
                let again = Trailers::parse(&format!("x\n\n{}", trailers.text(true)));
                assert_eq!(again.map(|again| again.verify), Some(trailers.verify));
            }
        });
    }
}
