//! The scheduler and the events as tables, and the file that holds their result.

use std::path::Path;
use std::sync::Arc;

use super::schedule::{self, Next};
use super::*;
use crate::git::{CommitId, Revision};
use crate::plan::{Checklist, ItemId, Reading};

const PLAN: &str = "- [ ] a\n  id: a\n- [ ] b\n  id: b\n  after: a\n- [ ] c\n  id: c\n";

fn new_state() -> State {
    let mut state = State::default();
    state.config.max_iterations = 3;
    state.set_plan(Arc::new(Checklist::parse(PLAN, &Reading::default()).unwrap()));
    state
}

/// `step` is a verb and the id of an item.
fn event(state: &State, step: &str) -> RunEvent {
    let (verb, name) = step.split_once(' ').unwrap_or((step, ""));
    let id = ItemId::new(name);
    let used = Used::default();
    let kept_at = Revision::new(format!("kept-{name}"));
    let parked = |why| {
        let attempt = Some(kept_at.clone());
        RunEvent::Parked {
            id: id.clone(),
            why,
            attempt,
            rung: None,
            used,
            change: QueuedChange::default(),
        }
    };
    let landed = |effect, plan| RunEvent::Landed {
        commit: CommitId::new(step),
        effect,
        plan: Arc::new(plan),
        baseline: None,
    };
    match verb {
        "take" => RunEvent::ItemTaken { id, text: name.to_owned() },
        "attempt" => RunEvent::Attempted { id },
        "fail" => parked(NeedsUser::Failed("It failed.".to_owned())),
        "ask" => parked(NeedsUser::Question("Which?".to_owned())),
        "queue" => {
            let change = QueuedChange { commit: Some(kept_at), ..QueuedChange::default() };
            RunEvent::Queued { id, change, used }
        }
        "land" => {
            let plan = state.plan.with_ticks(&[&id]).unwrap();
            landed(Effect::Ticks { id, landed: Box::default(), used, with: Vec::new() }, plan)
        }
        "revert" => landed(Effect::Reverts(id.clone()), state.plan.without_ticks(&[&id]).unwrap()),
        "interrupt" => RunEvent::Interrupted,
        "cut" => RunEvent::CutShort { id, kept_at },
        _ => panic!("{step}"),
    }
}

fn after(steps: &[&str]) -> State {
    let mut state = new_state();
    for step in steps {
        state.apply(&event(&state, step), None);
    }
    state
}

fn next(state: &State) -> String {
    match schedule::next(state) {
        Next::Settle(item, _) => format!("settle {}", item.id),
        Next::Land(item) => format!("land {}", item.id),
        Next::Work(item) => format!("work {}", item.id),
        Next::Delegate => "delegate".to_owned(),
        Next::Finish => "finish".to_owned(),
        Next::Stop(reason) => reason,
    }
}

#[test]
fn what_comes_next_follows_from_what_has_happened() {
    let rows: [(&[&str], &str); 9] = [
        (&[], "work a"),
        (&["land a"], "work b"),
        (&["fail a"], "work c"),
        (&["ask a", "land c"], "what is left needs you, or waits for an item that does"),
        (&["queue c"], "land c"),
        (&["queue b"], "work a"),
        (&["land a", "land b", "land c"], "finish"),
        (&["fail a", "fail b", "fail c"], "three items in a row have failed"),
        (&["attempt a", "attempt a", "attempt a"], "the limit of 3 iterations is reached"),
    ];
    for (steps, expected) in rows {
        let next = next(&after(steps));
        assert!(next.starts_with(expected), "{steps:?}: {next}");
    }
}

#[test]
fn the_configuration_and_the_users_decisions_change_what_comes_next() {
    type Row = (&'static [&'static str], fn(&mut State), &'static str);
    let drop_a = |state: &mut State| {
        state.record_mut(&ItemId::new("a")).decision = Some(Decision::Drop);
    };
    let rows: [Row; 5] = [
        (&[], |state| state.config.parallel = 2, "delegate"),
        (&[], |state| state.config.only = vec![ItemId::new("c")], "work c"),
        (&["fail a"], |state| state.config.on_failure = OnFailure::Stop, "an item failed twice"),
        (&["fail a"], drop_a, "settle a"),
        (&[], |state| state.progress.focus = [ItemId::new("c")].into(), "work c"),
    ];
    for (steps, adjust, expected) in rows {
        let mut state = after(steps);
        adjust(&mut state);
        assert_eq!(next(&state), expected, "{steps:?}");
    }
}

#[test]
fn each_event_leaves_the_item_in_one_state_with_the_change_that_it_needs() {
    let rows: [(&[&str], &str, Option<&str>, u32); 7] = [
        (&["take a", "attempt a"], "Working", None, 1),
        (&["take a", "attempt a", "interrupt"], "Open", None, 0),
        (&["take a", "interrupt", "cut a", "take a"], "Working", Some("kept-a"), 0),
        (&["queue a", "take a", "interrupt"], "Queued", Some("kept-a"), 0),
        (&["take a", "attempt a", "fail a", "interrupt"], "NeedsUser", Some("kept-a"), 1),
        (&["queue a", "take a", "land a"], "Landed", None, 0),
        (&["land a", "revert a"], "NeedsUser", Some("land a"), 0),
    ];
    for (steps, kind, change, iterations) in rows {
        let state = after(steps);
        let own = state.state_of(&ItemId::new("a"));
        assert!(format!("{own:?}").starts_with(kind), "{steps:?}: {own:?}");
        assert_eq!(own.kept_change().map(|it| &**it), change, "{steps:?}");
        assert_eq!(state.progress.iteration, iterations, "{steps:?}");
    }
}

#[test]
fn a_file_that_is_torn_anywhere_gives_the_state_after_its_last_whole_line() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("state.jsonl");
    let describe =
        |state: &State| format!("{:?}", (&state.progress, &state.items, &state.plan.text));
    let mut state = new_state();
    file::save(&path, &state).unwrap();
    let length = || path.metadata().unwrap().len() as usize;
    let mut states = vec![(length(), describe(&state))];
    for step in ["take a", "attempt a", "land a", "queue c", "take b", "ask b", "revert a"] {
        let saved = state.clone();
        state.apply(&event(&state, step), None);
        file::append(&path, &saved, &state, false).unwrap();
        states.push((length(), describe(&state)));
    }
    let bytes = std::fs::read(&path).unwrap();
    let mut random = fastrand::Rng::with_seed(24);
    for end in (0..40).map(|_| random.usize(states[0].0..bytes.len())).chain([bytes.len()]) {
        std::fs::write(&path, &bytes[..end]).unwrap();
        let (_, expected) = states.iter().rfind(|(length, _)| *length <= end).unwrap();
        assert_eq!(&describe(&file::load(&path).unwrap().unwrap()), expected);
    }
}

#[test]
fn version_2_opens_and_a_later_one_is_refused() {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/state-v2.jsonl");
    let state = file::load(&fixture).unwrap().unwrap();
    let kinds = state.plan.items.iter().map(|item| format!("{:?}", state.state_of(&item.id)));
    let expected = ["Landed", "NeedsUser { why: Question", "NeedsUser { why: Failed", "Open"];
    assert_eq!(kinds.zip(expected).filter(|(kind, start)| kind.starts_with(start)).count(), 4);
    assert_eq!(state.progress.status, Status::Stopped);
    assert!(state.plan.text.contains("[x] one"));

    let later = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&later, "{\"version\": 3}\n").unwrap();
    assert!(file::load(later.path()).unwrap_err().to_string().contains("Upgrade"));
}
