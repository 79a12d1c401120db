//! What the model is told. The rules are stated so that it can keep them; none depends on that.

use std::collections::BTreeSet;

use codeauto_core::text::{clip, fenced, one_line};

use super::Run;
use crate::checklist::Item;
use crate::proof::Evidence;
use crate::schedule::REPAIR_ID;
use crate::scope::Scope;
use crate::state::Offer;

const MOST_NOTES: usize = 12;
const LONGEST_DIFF: usize = 60_000;

const RULES: &str = "\
You work unattended on this one item. Plan the smallest change that really does it, with no stubs, make it, and add tests where they fit.
When your turn ends, a controller checks the change, commits it and ticks the box. Do not commit, change branches or git's settings, or touch the checklist.
Whatever would need approval is denied. If only a person can do or decide something, call ask_user, which sets the item aside for them.
End with one or two sentences on what you did, for whoever takes the next item.";

impl Run {
    pub(super) fn item_prompt(&self, item: &Item, scope: &Scope, earlier: &Offer) -> String {
        let state = &self.state;
        let failing = state.baseline.as_ref().filter(|_| item.id == REPAIR_ID);
        let setback = earlier.setback.as_ref().map(|setback| {
            let kept = earlier.commit.iter().map(|commit| {
                format!(
                    "\n`git show {commit}` prints it. Do the item anew on the project as it is now."
                )
            });
            format!("{setback}{}", kept.collect::<String>())
        });
        let proof = match state.require {
            Evidence::Proven => {
                "\nThe change is accepted only if a check or a test that you add fails without it."
            }
            _ => "",
        };
        let mut notes: Vec<_> = state
            .landed()
            .rev()
            .take(MOST_NOTES)
            .map(|(outcome, landed)| format!("- {}: {}", one_line(&outcome.text, 100), landed.note))
            .collect();
        notes.reverse();
        let checks: Vec<_> = item
            .verify
            .iter()
            .chain(&state.verify_command)
            .map(|check| format!("- {check}"))
            .collect();
        let answers = state
            .answers
            .get(&item.id)
            .into_iter()
            .flatten()
            .map(|(question, answer)| format!("Q: {question}\nA: {answer}"));
        let tests = match state.tests_may_change || item.tests_may_change {
            true => "This item may change existing tests, where it has to.",
            false => {
                "Existing tests, and whatever defines the checks, must stay as they are. You may add tests, to existing files too, and update imports."
            }
        };
        let is_red = state.is_red() && item.verify.is_some();
        sections(&[
            ("Goal", &self.goal()),
            ("Done so far", &notes.join("\n")),
            ("Your item", format!("{}\n{}", item.text, item.details).trim_end()),
            ("The user's answers", &answers.collect::<Vec<_>>().join("\n")),
            ("What fails now", failing.map_or("", |baseline| &baseline.output)),
            ("Why an earlier change for it could not land", &setback.unwrap_or_default()),
            ("You may change", &scope.to_string()),
            (
                if is_red {
                    "Checks (the first must pass; the last was failing before you came)"
                } else {
                    "Checks that must pass"
                },
                &checks.join("\n"),
            ),
            ("Rules", &format!("{RULES}\n{tests}{proof}")),
        ])
    }

    pub(super) fn judge_prompt(&self, done_when: &str, stat: &str) -> String {
        let passed: BTreeSet<_> =
            self.state.landed().flat_map(|(_, landed)| landed.passed.clone()).collect();
        let task = format!(
            "Look at the project and decide whether the condition holds. Trust the files, not the checklist's ticks. \
             `git diff {}` shows the work. Give your decision with the verdict tool.",
            self.state.start_commit
        );
        sections(&[
            ("Goal", &self.goal()),
            ("It is done when", done_when),
            ("What changed", stat),
            (
                "Checks that passed, which you cannot run",
                &passed.into_iter().collect::<Vec<_>>().join("\n"),
            ),
            ("Your task", &task),
        ])
    }

    pub(super) fn review_prompt(&self, item: &Item, diff: &str) -> String {
        let task = "Review the change against the item. Its checks pass, and its files are in the project for you to read. \
            It does not meet the item if it leaves a stub or a placeholder, misses a requirement, or special-cases the tests. \
            Style is no reason to reject it. Give your decision with the verdict tool.";
        sections(&[
            ("Goal", &self.goal()),
            ("The item", format!("{}\n{}", item.text, item.details).trim_end()),
            ("The change", &fenced(&clip(diff, LONGEST_DIFF))),
            ("Your task", task),
        ])
    }

    fn goal(&self) -> String {
        let state = &self.state;
        let spec = state
            .spec_path
            .iter()
            .map(|spec| format!("\nThe requirements are in {}.", self.origin.join(spec).display()));
        format!(
            "{}\nThe checklist is in {}.{}",
            state.prompt,
            state.prd_path,
            spec.collect::<String>()
        )
    }
}

pub(super) fn fix_prompt(rejection: &str) -> String {
    format!(
        "The controller did not accept the change.\n\n{rejection}\n\nMend the cause. This is the last attempt at this item."
    )
}

/// Empty sections are left out.
fn sections(sections: &[(&str, &str)]) -> String {
    let filled = sections.iter().filter(|(_, text)| !text.is_empty());
    filled.map(|(heading, text)| format!("# {heading}\n{text}")).collect::<Vec<_>>().join("\n\n")
}
