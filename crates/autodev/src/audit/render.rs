//! An audit for people: as text, and as a comment on a pull request.

use std::fmt::{self, Display, Formatter};

use codeauto_core::internal::text::{count, fenced, one_line};

use super::Audit;
use super::finding::{Finding, Standing};

impl Audit {
    /// All that comes from the branch is set as code, so that it can neither link nor mention anyone.
    pub fn markdown(&self) -> String {
        let code = |text: &str| format!("`{}`", one_line(text, 300).replace('`', "'"));
        let mut parts = vec![format!("## {}", self.conclusion(&code(&self.branch)))];
        for finding in self.change.iter().chain(&self.ticks) {
            let grade =
                finding.evidence.map(|evidence| format!(", {evidence}")).unwrap_or_default();
            parts.push(format!(
                "**{}{grade}** {:.7} {}",
                finding.status,
                finding.commit,
                code(&finding.text)
            ));
            let details = finding.details();
            parts.extend((!details.is_empty()).then(|| fenced(&details.join("\n"))));
        }
        parts.extend(self.notes.iter().chain(&self.problems).map(|text| fenced(text)));
        parts.join("\n\n")
    }

    fn conclusion(&self, branch: &str) -> String {
        let verdict = if self.holds { "passes" } else { "fails" };
        let mut text = format!("The audit of {branch} since {:.7} {verdict}.", self.base);
        if !self.ticks.is_empty() {
            let number = |status| self.ticks.iter().filter(|tick| tick.status == status).count();
            text.push_str(&format!(
                " Of {}: {} true, {} false, {} unaudited.",
                count(self.ticks.len(), "tick"),
                number(Standing::Holds),
                number(Standing::False),
                number(Standing::Unaudited),
            ));
        }
        text
    }
}

impl Finding {
    fn details(&self) -> Vec<String> {
        let mut details = Vec::new();
        if let Some(evidence) = self.evidence {
            let test = self.proving_test.iter().map(|test| format!(" by {test}"));
            let checks = self.checks.iter().map(|check| format!(" · `{check}` passes"));
            details.push([evidence.to_string()].into_iter().chain(test).chain(checks).collect());
        }
        details.extend(self.remarks.iter().cloned());
        details.extend(self.survivors.iter().map(ToString::to_string));
        details
    }
}

impl Display for Audit {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for finding in self.change.iter().chain(&self.ticks) {
            writeln!(f, "{:9}  {:.7}  {}", finding.status, finding.commit, finding.text)?;
            for line in finding.details().iter().flat_map(|text| text.lines()) {
                writeln!(f, "{:20}{line}", "")?;
            }
        }
        for text in self.notes.iter().chain(&self.problems) {
            writeln!(f, "\n{text}")?;
        }
        write!(f, "\n{}", self.conclusion(&self.branch))
    }
}
