//! The user's changes to a plan that a run is working through.

use serde::{Deserialize, Serialize};

use super::{Checklist, ItemId, layout};
use crate::error::{Result, refuse};
use crate::git::trees::{self, Keep};
use crate::git::{CommitId, Git};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "edit", rename_all = "snake_case")]
pub(crate) enum PlanEdit {
    /// They have changed the text `from` one version `to` another. The run's own may differ from both.
    Text {
        from: String,
        to: String,
    },
    Add {
        title: String,
        is_next: bool,
    },
}

impl PlanEdit {
    /// The run's ticks stay as they are: an editor may still hold the plan from before the last one.
    pub(crate) fn apply(&self, plan: &Checklist, git: &Git) -> Result<Checklist> {
        match self {
            Self::Add { title, is_next } => with_item(plan, title, *is_next),
            Self::Text { from, to } => Ok(merge(git, plan, [from, to], Keep::Theirs)?.0),
        }
    }
}

/// `plan`, with what another branch has changed `from` one text `to` another, and with that branch's ticks.
pub(crate) fn with_merged_changes(
    git: &Git,
    plan: &Checklist,
    texts: [&str; 2],
) -> Result<Checklist> {
    let (merged, their_ticks) = merge(git, plan, texts, Keep::Both)?;
    merged.with_ticks(&Vec::from_iter(&their_ticks))
}

/// Also returns the items that only they have ticked, which it leaves open.
fn merge(
    git: &Git,
    plan: &Checklist,
    [from, to]: [&str; 2],
    keep: Keep,
) -> Result<(Checklist, Vec<ItemId>)> {
    let parse = |text: &str| Checklist::parse(text, &plan.reading);
    let base = parse(from)?;
    let ticked_since = |list: &Checklist| -> Vec<ItemId> {
        let is_new = |id: &&ItemId| base.item(id).is_none_or(|item| !item.done);
        let ticked = list.items.iter().filter(|item| item.done).map(|item| &item.id);
        ticked.filter(is_new).cloned().collect()
    };
    // Ticks would conflict with any edit of the lines beside them.
    let earned = ticked_since(plan);
    let ours = plan.without_ticks(&Vec::from_iter(&earned))?;
    let theirs = parse(to)?;
    let mut their_ticks = ticked_since(&theirs);
    let theirs = theirs.without_ticks(&Vec::from_iter(&their_ticks))?;
    their_ticks.retain(|id| !earned.contains(id));
    let merged = parse(&trees::merge_texts(git, [&ours.text, from, &theirs.text], keep)?)?;
    Ok((merged.with_ticks(&Vec::from_iter(&earned))?, their_ticks))
}

/// The text of the plan at `path` in `commit`. `None` if there is none that could be read.
pub(crate) fn committed_plan(git: &Git, commit: &CommitId, path: &str) -> Option<String> {
    Checklist::decode(&git.read_filtered(&commit.tree(), path).ok()??).ok()
}

/// The new box stands before the first open item or after the last one, whichever reading of the plan
/// finds it to be one more item there.
fn with_item(plan: &Checklist, title: &str, is_next: bool) -> Result<Checklist> {
    let title = Vec::from_iter(title.split_whitespace()).join(" ");
    if title.is_empty() {
        return refuse("an item needs a title.");
    }
    // So neither the user nor the run adds it twice, when they do it again after a crash.
    if plan.open_items().flat_map(|item| &item.steps).any(|step| step.text == title) {
        return refuse(format!("\"{title}\" is open in the plan already."));
    }
    if !plan.is_markdown() {
        return match layout::with_story(&plan.text, &title).filter(|_| !is_next) {
            Some(text) => Checklist::parse(&text, &plan.reading),
            None => refuse(
                "an item can be added only to a Markdown checklist, or at the end of ralph's stories. Edit the file yourself.",
            ),
        };
    }
    let lines = Vec::from_iter(plan.text.lines());
    let after_last =
        plan.items.iter().flat_map(|item| &item.steps).map(|step| step.line).max().unwrap_or(0);
    let is_its_own = |line: &&&str| line.starts_with([' ', '\t']);
    let after_last = after_last + lines.iter().skip(after_last).take_while(is_its_own).count();
    let before_next =
        plan.open_items().next().filter(|_| is_next).map(|item| item.line().saturating_sub(1));
    let place = before_next.unwrap_or(after_last).min(lines.len());
    let level = plan
        .items
        .last()
        .and_then(|item| lines.get(item.line().saturating_sub(1)))
        .map_or("", |line| line.split(' ').next().unwrap_or_default());
    let mut forms = vec![format!("- [ ] {title}")];
    if level.starts_with('#') {
        forms.push(format!("\n{level} Task {}: {title}\n\n- [ ] {title}\n", plan.items.len() + 1));
    }
    for form in forms {
        let text = [&lines[..place], &[&form], &lines[place..], &[""]].concat().join("\n");
        let longer = Checklist::parse(&text, &plan.reading)?;
        if longer.items.len() == plan.items.len() + 1
            && plan.items.iter().all(|item| longer.item(&item.id).is_some())
        {
            return Ok(longer);
        }
    }
    refuse("no place was found where that would be an item of its own. Edit the plan yourself.")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{Grouping, Reading};

    #[test]
    fn an_item_is_added_in_the_plans_own_form() {
        let reading = Reading { grouping: Grouping::Auto, ..Reading::default() };
        let flat = "- [x] Add a\n- [ ] Add b\n  verify: true\n\n## Notes\n";
        let tasks = "### Task 1: Add a\n- [ ] Write a\n### Task 2: Add b\n- [ ] Write b\n";
        for (text, is_next, place) in
            [(flat, false, 2), (flat, true, 1), (tasks, false, 2), (tasks, true, 0)]
        {
            let plan = Checklist::parse(text, &reading).unwrap();
            let longer = with_item(&plan, "Add\n  verify: 新", is_next).unwrap();
            assert!(longer.items[place].text.ends_with("Add verify: 新"), "{}", longer.text);
            let checks = |list: &Checklist| {
                list.items
                    .iter()
                    .filter(|item| item.verify.is_some())
                    .map(|item| item.id.clone())
                    .collect::<Vec<_>>()
            };
            assert_eq!(checks(&longer), checks(&plan));
        }
    }
}
