//! How a run stands. Status, the report, the live views and `--notify` all show this one value, and its
//! JSON is a released interface.

use std::fmt::{self, Display, Formatter};
use std::path::PathBuf;

use codeauto_core::Spend;
use codeauto_core::internal::seal::Refusal;
use codeauto_core::internal::text::{count, one_line};
use serde::Serialize;

use super::row::{ItemRow, MAX_NAME_CHARS};
use crate::error::{Result, refuse};
use crate::plan::{Evidence, Item, ItemId, Remark, listing};
use crate::state::checks::ProjectCheck;
use crate::state::{ItemState, Phase, ProviderWait, State, Status};

#[derive(Debug, Clone, Default, Serialize)]
pub struct RunView {
    pub(crate) status: Status,
    pub(crate) reason: Option<String>,
    pub(crate) verify_command: Option<String>,
    /// The project's other checks, also those that do not run.
    pub(crate) checks: Vec<ProjectCheck>,
    /// It is false with `--no-review`.
    pub(crate) reviews: bool,
    /// Whether verify names its tests. `None` until it has run.
    pub(crate) names_tests: Option<bool>,
    /// The tests that failed before the run, and may go on failing.
    pub(crate) known_failures: Vec<String>,
    pub(crate) goal: String,
    /// Why the judge found `done_when` met.
    pub(crate) judgement: Option<String>,
    pub(crate) branch: String,
    pub(crate) start_branch: Option<String>,
    pub(crate) worktree: Option<PathBuf>,
    pub(crate) phase: Option<Phase>,
    pub(crate) current_item: Option<String>,
    /// The items that workers have, or that wait to land.
    pub(crate) in_progress: Vec<String>,
    /// The items that the run is about. Empty for all.
    pub(crate) only: Vec<ItemId>,
    pub(crate) iteration: u32,
    pub(crate) max_iterations: u32,
    pub done: usize,
    pub total: usize,
    tokens: u64,
    cost_usd: Option<f64>,
    pub(crate) seconds: f64,
    /// With a ladder or an outside coder: each rung, and then any other model that has been used.
    pub(crate) rungs: Vec<RungRow>,
    pub items: Vec<ItemRow>,
    /// The open boxes that no run ticks.
    pub(crate) for_person: Vec<Remark>,
    /// The open boxes that are not work.
    pub(crate) passed_over: Vec<Remark>,
    /// What the seal has kept from the run.
    pub(crate) refused: Vec<Refusal>,
    /// `None` unless it waits for a provider.
    pub(crate) waiting: Option<ProviderWait>,
    /// The headings of the plan under which there is no item.
    pub(crate) background: Vec<Remark>,
    #[serde(skip)]
    pub spend: Spend,
    /// For a live view: the run's own phase, or else that of the worker that began last.
    #[serde(skip)]
    pub live_phase: String,
    /// The item that `live_phase` is about.
    #[serde(skip)]
    pub live_item: String,
    /// What a command needs in order to be about this run: nothing, or ` --branch NAME`.
    #[serde(skip)]
    pub(super) selector: String,
}

#[derive(Debug, Clone, Serialize)]
pub(crate) struct RungRow {
    name: String,
    /// How many items it has landed.
    landed: usize,
    tokens: u64,
    cost_usd: Option<f64>,
    #[serde(skip)]
    spend: Spend,
}

impl RunView {
    /// Names the items that have landed with no check, in a run in which others have one.
    pub(super) fn unchecked(&self) -> Option<String> {
        let rows = self.items.iter().filter(|row| row.evidence == Some(Evidence::Unverified));
        let numbers = Vec::from_iter(rows.map(|row| row.number.to_string()));
        let noun = if numbers.len() == 1 { "item" } else { "items" };
        (self.verify_command.is_some() && !numbers.is_empty()).then(|| {
            format!(
                "Not checked: {noun} {} landed before the project had a check.",
                numbers.join(", ")
            )
        })
    }

    /// What the plan has beside its items, each with a title.
    pub(crate) fn rest_of_plan(&self) -> [(&str, &[Remark]); 3] {
        [
            ("For a person", &self.for_person),
            ("Passed over", &self.passed_over),
            (listing::BACKGROUND, &self.background),
        ]
    }

    pub(crate) fn new(state: &State) -> Self {
        let State { config, location, progress, plan, .. } = state;
        // The work that has no box shows once something has become of it.
        let [repair, definition, slow_checks] =
            Item::all_unlisted().map(|item| match state.state_of(&item.id) {
                ItemState::Landed(_) => Some(Item { done: true, ..item }),
                ItemState::NeedsUser { .. } => Some(item),
                _ => None,
            });
        let items = repair.iter().chain(&plan.items).chain(&definition).chain(&slow_checks);
        let is_elsewhere = |item: &&Item| match state.state_of(&item.id) {
            ItemState::Working { worker: Some(_), .. } => true,
            other => other.queued().is_some(),
        };
        let current_item = state.item_of(None).map(|id| state.title_of(id).to_owned());
        let (live_item, live_phase) = live_activity(state);
        let known_failures = progress.known_failures.iter().flat_map(|known| known.names.clone());
        Self {
            status: progress.status,
            reason: progress.reason.clone(),
            verify_command: state.verify().cloned(),
            checks: state.project_checks().to_vec(),
            reviews: !config.skips_review,
            names_tests: progress.names_tests,
            known_failures: known_failures.collect(),
            goal: config.goal.clone(),
            judgement: progress.judgement.clone(),
            branch: location.branch.clone(),
            start_branch: location.start_branch.clone(),
            worktree: location.worktree.clone(),
            phase: progress.phase,
            current_item,
            in_progress: plan.open_items().filter(is_elsewhere).map(|it| it.text.clone()).collect(),
            only: config.only.clone(),
            iteration: progress.iteration,
            max_iterations: config.max_iterations,
            done: plan.items.iter().filter(|item| item.done).count(),
            total: plan.items.len(),
            tokens: progress.used.spend.usage.total(),
            cost_usd: progress.used.spend.cost,
            seconds: progress.used.seconds,
            rungs: RungRow::all(state),
            items: items.map(|item| ItemRow::new(item, state)).collect(),
            for_person: plan.for_person(),
            passed_over: plan.passed_over.clone(),
            refused: state.progress.refusals.iter().cloned().collect(),
            waiting: None,
            background: plan.background.clone(),
            spend: progress.used.spend,
            live_phase: live_phase.map(|phase| phase.to_string()).unwrap_or_default(),
            live_item: live_item.to_owned(),
            selector: String::new(),
        }
    }

    /// The item with this number or id, or else the only one with this in its title.
    pub(crate) fn find(&self, name: &str) -> Result<&ItemRow> {
        let name = name.trim();
        let rows = || self.items.iter();
        let by_number = rows().find(|row| row.number.to_string() == name);
        let is_title = |row: &&ItemRow| row.text.to_lowercase() == name.to_lowercase();
        if let Some(row) =
            by_number.or(rows().find(|row| &*row.id == name)).or(rows().find(is_title))
        {
            return Ok(row);
        }
        // A number is never taken for a part of a title: its item may have been dropped.
        let is_part = |row: &&ItemRow| {
            name.contains(|c: char| !c.is_ascii_digit())
                && row.text.to_lowercase().contains(&name.to_lowercase())
        };
        match Vec::from_iter(rows().filter(is_part))[..] {
            [row] => Ok(row),
            [] => refuse(format!(
                "no item is called \"{name}\". codeauto autodev report lists their numbers."
            )),
            ref several => {
                let numbers = Vec::from_iter(several.iter().map(|row| row.number.to_string()));
                refuse(format!(
                    "\"{name}\" is in the titles of the items {}. Give one's number.",
                    numbers.join(", ")
                ))
            }
        }
    }
}

fn live_activity(state: &State) -> (&str, Option<Phase>) {
    let mut in_hand = Vec::new();
    for record in state.items.values() {
        if let ItemState::Working { worker, phase, .. } = record.state {
            in_hand.push((worker.is_none(), record.started_at, record.title.as_str(), phase));
        }
    }
    match in_hand.into_iter().max_by_key(|(is_own, started_at, ..)| (*is_own, *started_at)) {
        Some((_, _, title, phase)) => (title, Some(phase)),
        None => ("", state.progress.phase),
    }
}

impl RungRow {
    fn all(state: &State) -> Vec<Self> {
        let State { config, progress, .. } = state;
        let mut rows: Vec<Self> = Vec::new();
        let rungs = config.ladder.rungs().iter().map(|rung| &rung.name);
        for name in rungs.chain(progress.spend_by_model.keys()) {
            if !config.names_rungs() || rows.iter().any(|row| row.name.eq_ignore_ascii_case(name)) {
                continue;
            }
            let is_it = |other: &String| other.eq_ignore_ascii_case(name);
            let spend = progress.spend_by_model.iter().find(|(other, _)| is_it(other));
            let spend = spend.map(|(_, spend)| *spend).unwrap_or_default();
            let landed =
                state.landed().into_iter().filter(|(_, landed)| landed.rung.iter().any(is_it));
            rows.push(Self {
                name: name.clone(),
                landed: landed.count(),
                tokens: spend.usage.total(),
                cost_usd: spend.cost,
                spend,
            });
        }
        rows
    }
}

impl Display for RungRow {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let name = one_line(&self.name, MAX_NAME_CHARS);
        write!(f, "{name}: {} landed, {}", count(self.landed, "item"), self.spend)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::plan::{Checklist, Reading};
    use crate::state::{QueuedChange, RunEvent, Used};

    #[test]
    fn each_busy_worker_shows_on_its_item_also_if_two_have_one_title() {
        let mut state = State::default();
        let plan = Checklist::parse("- [ ] a\n- [ ] b\n- [ ] a\n", &Reading::default()).unwrap();
        let [first, last] = [0, 2].map(|index| plan.items[index].id.clone());
        state.set_plan(Arc::new(plan));
        let mut briefs_after = |worker, event| -> Vec<String> {
            state.apply(&event, Some(worker));
            RunView::new(&state).items.into_iter().map(|row| row.brief).collect()
        };
        briefs_after(1, RunEvent::ItemTaken { id: first.clone(), text: "a".into() });
        briefs_after(2, RunEvent::ItemTaken { id: last, text: "a".into() });
        briefs_after(2, RunEvent::Entered { phase: Phase::Implement });
        assert_eq!(
            briefs_after(1, RunEvent::Entered { phase: Phase::Verify }),
            ["worker 1: verify", "", "worker 2: implement"]
        );
        let queued =
            RunEvent::Queued { id: first, change: QueuedChange::default(), used: Used::default() };
        assert_eq!(briefs_after(1, queued), ["", "", "worker 2: implement"]);
    }
}
