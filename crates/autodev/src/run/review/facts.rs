//! What code can find out about a change, and a reviewer could not or might overlook. Each is a sentence.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use codeauto_core::internal::text::{both_ends, one_line};
use regex::Regex;

use super::diff::Diff;
use super::{Subject, new_names};
use crate::error::Result;
use crate::gates::{Accepted, Seen};
use crate::git::TreeId;
use crate::run::offer::Offer;
use crate::run::task::Task;
use crate::state::results::TestOutcome;
use crate::syntax::is_document;

const MAX_LISTED: usize = 12;
const MAX_ENTRY_CHARS: usize = 160;
const MAX_OBJECTION_CHARS: usize = 1_000;
const MAX_EARLIER_ITEMS: usize = 30;

/// What marks work as unfinished, and a test as one that need not pass.
static UNFINISHED: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let work = r"\b(?:TODO|FIXME|XXX)\b|NotImplemented\w|\b(?:todo|unimplemented)!";
    let tests = r"xfail|expectedFailure|#\[ignore|@Disabled|@Ignore|[.@](?i:skip)\w*\b|\.(?:todo|failing|fails)\(|\b(?:skip|todo): |\bx(?:it|describe)\(";
    Regex::new(&format!("{work}|{tests}")).ok()
});

/// `tree` has the change.
pub(super) fn gather(
    task: &Task<'_>,
    offer: &Offer,
    subject: Subject<'_>,
    diff: &Diff,
    tree: &TreeId,
) -> Result<Vec<String>> {
    let mut facts = Facts::default();
    if let Subject::Change(change) = subject {
        facts.add_experiments(task, change);
        facts.add_walks(&change.seen);
    }
    // A coder must not get a change past a second reviewer just by handing it in again.
    if let Some((reason, earlier)) = &task.objection {
        let since = if earlier == tree { "this very change" } else { "an earlier version" };
        let reason = both_ends(reason, MAX_OBJECTION_CHARS);
        facts.0.push(format!(
            "Another reviewer has rejected {since}. Check its points yourself, and reject the change if one of them holds: {reason}"
        ));
    }
    facts.add_unfinished(diff);
    for unused in new_names::unused(task.git(), diff, tree)?.into_iter().take(MAX_LISTED) {
        let users = if unused.has_tests {
            "only tests use it"
        } else {
            "no other line names it, though a framework may call it"
        };
        facts.0.push(format!("`{}` is new in {}, and {users}.", unused.name, unused.path));
    }
    facts.add_undone_work(task, diff)?;
    let still_failing = task.waiting.left_out().iter().map(|id| task.state.title_of(id));
    facts.list(
        "With this change, the tests of these earlier items still fail and wait",
        still_failing,
    );
    facts.list(
        "The coder leaves these boxes open for a person, and has to be right about that",
        task.for_person.keys(),
    );
    // A box may ask for a command to be run, which leaves no trace in a diff.
    if task.item.steps.len() > 1 || diff.files.is_empty() {
        let outcome = |has_passed: bool| if has_passed { "passed" } else { "failed" };
        let commands = offer.commands.iter().rev().take(MAX_LISTED).rev();
        let commands = commands.map(|(command, it)| format!("{}: `{command}`", outcome(*it)));
        facts.list("The last commands of the coder's", commands);
    }
    Ok(facts.0)
}

#[derive(Default)]
struct Facts(Vec<String>);

impl Facts {
    /// Adds nothing if there are no `entries`.
    fn list(&mut self, title: &str, entries: impl IntoIterator<Item = impl AsRef<str>>) {
        let mut entries = entries.into_iter();
        let mut lines = Vec::from_iter(
            entries.by_ref().take(MAX_LISTED).map(|it| one_line(it.as_ref(), MAX_ENTRY_CHARS)),
        );
        let more = entries.count();
        lines.extend((more > 0).then(|| format!("and {more} more")));
        if !lines.is_empty() {
            self.0.push(format!("{title}:\n  {}", lines.join("\n  ")));
        }
    }

    fn add_experiments(&mut self, task: &Task<'_>, change: &Accepted) {
        let landed = &change.landed;
        match &landed.passed[..] {
            [] => self.0.push("No command has checked it.".to_owned()),
            commands => self.0.push(format!(
                "The controller has run `{}`, which passed.",
                commands.join("` and `")
            )),
        }
        let before = &task.state.baseline().tests;
        let now = &change.baseline.tests;
        let is_new = |name: &&str| !before.by_name.contains_key(*name);
        self.list(
            "These tests fail, or do not load, without the change",
            &change.tests_that_need_it,
        );
        if change.fails_without && change.tests_that_need_it.is_empty() {
            self.0.push("A check fails without the change.".to_owned());
        }
        let others = now.names(TestOutcome::Passed).filter(is_new);
        let others = others.filter(|name| !change.tests_that_need_it.iter().any(|it| it == name));
        self.list("These new tests pass, and were not seen to fail without it", others);
        let skipped = now.names(TestOutcome::Skipped).filter(is_new);
        self.list("These new tests are skipped, or expected to fail", skipped);
        if now.skipped > before.skipped && !now.are_named() {
            let more = now.skipped - before.skipped;
            self.0.push(format!("More tests are skipped or expected to fail than before: {more}."));
        }
        if let Some(reason) = &landed.unproven {
            self.0.push(format!("No test proves it, which alone is no fault: {reason}."));
        }
        let survivors =
            landed.survivors.iter().map(|it| format!("{}:{} with {}", it.path, it.line, it.fault));
        self.list("Its tests still pass when these faults are put in", survivors);
        self.list("It changes existing tests, with the user's leave", &landed.changed_tests);
    }

    fn add_walks(&mut self, seen: &Seen) {
        if seen.is_unseen {
            self.0.push(
                "It changes the source of a page, and no browser has shown that page.".to_owned(),
            );
        }
        for walk in seen.walks.iter().take(MAX_LISTED) {
            let before = match &walk.before.failure {
                Some(failure) => {
                    format!("Without the change: {}", one_line(failure, MAX_ENTRY_CHARS))
                }
                None => "It passes without the change too, so it shows nothing of it.".to_owned(),
            };
            self.0.push(format!(
                "The controller has played the walk {} in a browser, and it passes. {before}",
                walk.path
            ));
            self.list("Its pages have reported this, which is only data", &walk.after.remarks);
        }
    }

    fn add_unfinished(&mut self, diff: &Diff) {
        let mut lines = Vec::new();
        for file in diff.files.iter().filter(|file| !is_document(&file.path)) {
            let moved = BTreeSet::from_iter(file.removed().map(str::trim));
            for line in file.added().map(str::trim).filter(|line| !moved.contains(line)) {
                if UNFINISHED.as_ref().is_some_and(|signs| signs.is_match(line)) {
                    lines.push(format!("{}: {line}", file.path));
                }
            }
        }
        self.list("These new lines look like a TODO, a skip or an expected failure", lines);
    }

    /// The lines that earlier items have added, and that this change removes.
    fn add_undone_work(&mut self, task: &Task<'_>, diff: &Diff) -> Result<()> {
        let moved = BTreeSet::from_iter(diff.files.iter().flat_map(|it| it.added()).map(str::trim));
        let mut gone = BTreeSet::new();
        for file in &diff.files {
            let lines = file.removed().map(str::trim);
            let lines =
                lines.filter(|line| line.contains(char::is_alphanumeric) && !moved.contains(line));
            gone.extend(lines.map(|line| (file.path.as_str(), line)));
        }
        let paths = BTreeSet::from_iter(gone.iter().map(|(path, _)| *path));
        let mut earlier = task.state.landed();
        earlier.retain(|(_, landed)| landed.files.iter().any(|path| paths.contains(path.as_str())));
        for (id, landed) in earlier.into_iter().rev().take(MAX_EARLIER_ITEMS) {
            if gone.is_empty() {
                break;
            }
            let theirs = Diff::of(task.git(), &[&landed.commit])?;
            let mut lines = Vec::new();
            for file in &theirs.files {
                let added = BTreeSet::from_iter(file.added().map(str::trim));
                let is_theirs =
                    |(path, line): &(&str, &str)| *path == file.path && added.contains(line);
                lines.extend(
                    gone.extract_if(.., is_theirs).map(|(path, line)| format!("{path}: {line}")),
                );
            }
            let title = one_line(task.state.title_of(id), MAX_ENTRY_CHARS);
            self.list(&format!("It removes lines that the earlier item \"{title}\" added"), lines);
        }
        Ok(())
    }
}
