//! Finds in a branch's history the commit that ticked each box.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::error::{Result, refuse};
use crate::git::{Commit, CommitId, Git};
use crate::plan::{Checklist, Grouping, Item, ItemId, MayChange, Reading, Step, committed_plan};
use crate::state::trailers::{Trailers, is_persons_tick};
use crate::syntax::{is_code, may_hold_tests};

/// Of two titles, from 0 to 1.
const MIN_LIKENESS: f64 = 0.5;

pub(super) struct Tick<'a> {
    pub(super) commit: &'a Commit,
    /// As this commit found it, with the rules that it has at the branch's base, so that no later
    /// edit can soften them.
    pub(super) item: Item,
    /// The item's scope at the base, and the one that the branch gives it. Both hold.
    pub(super) scopes: Vec<Vec<String>>,
    /// The checklist's path.
    pub(super) path: String,
    /// That file has items, and had some before if it was there. Only then is it no part of the change.
    pub(super) has_real_plan: bool,
    /// As this commit leaves it.
    pub(super) checklist: Rc<Checklist>,
    pub(super) origin: Origin,
    /// Its commit is the squash of several, and has their messages.
    pub(super) is_squashed: bool,
    /// The checklist at the tip gives it no check.
    pub(super) has_dropped_check: bool,
}

impl Tick<'_> {
    pub(super) fn trailers(&self) -> Option<&Trailers> {
        if let Origin::Autodev(trailers) = &self.origin { Some(trailers) } else { None }
    }
}

pub(super) enum Origin {
    /// The commit is this item's, or the item is tests that waited for that commit.
    Autodev(Box<Trailers>),
    /// A commit that is not this item's.
    Hand,
    /// A commit that changes only the checklist, and says that a person has done the item.
    Person,
    /// The box was ticked when its checklist was first committed.
    Inherited,
}

/// Each checklist that a commit has, by its path.
type Checklists = Vec<(String, Rc<Checklist>)>;

/// A box that is cleared again by the end is no tick.
pub(super) fn find<'a>(
    git: &Git,
    base: &CommitId,
    commits: &'a [Commit],
    named: Option<&str>,
) -> Result<Vec<Tick<'a>>> {
    let Some(tip) = commits.last() else { return Ok(Vec::new()) };
    let mut history = History { git, readings: readings(git, base, commits, named)? };
    let at_base = history.at(base)?;
    let mut ticks: Vec<Tick<'_>> = Vec::new();
    // The items that had no tick when they were last in their checklist.
    let mut cleared = BTreeSet::new();
    for commit in commits {
        let (trailers, is_squashed) = trailers_of(commit);
        let mut before = Vec::new();
        for parent in &commit.parents {
            before.extend(history.at(parent)?);
        }
        if let Some(trailers) = &trailers {
            history.note_steps_left(&commit.id, trailers, &before);
        }
        let lists = history.at(&commit.id)?;
        let parent = commit.parents.first().unwrap_or(&commit.id);
        let changed = git.changed_paths(&parent.tree(), &commit.id.tree())?;
        let tick = |item, path: &str, origin| Tick {
            commit,
            item,
            scopes: Vec::new(),
            path: path.to_owned(),
            has_real_plan: find_list(&lists, path).is_some_and(|list| !list.items.is_empty())
                && [&at_base, &before]
                    .iter()
                    .filter_map(|it| find_list(it, path))
                    .all(|list| !list.items.is_empty() || !may_hold_tests(path)),
            checklist: find_list(&lists, path).cloned().unwrap_or_default(),
            origin,
            is_squashed,
            has_dropped_check: false,
        };
        if let Some(trailers) = &trailers {
            let path = trailers.checklist.clone().unwrap_or_default();
            let is_ignored = trailers.checklist.is_some()
                && !at_base.iter().chain(&lists).any(|(other, _)| *other == path);
            let unlisted = Item::all_unlisted().into_iter().find(|item| item.id == trailers.item);
            let item = unlisted
                .or_else(|| is_ignored.then(|| item_of_ignored_checklist(commit, trailers)));
            ticks.extend(
                item.map(|item| tick(item, &path, Origin::Autodev(Box::new(trailers.clone())))),
            );
        }
        for (path, list) in &lists {
            let is_new = !before.iter().any(|(other, _)| other == path);
            for item in &list.items {
                let key = (path.clone(), item.id.clone());
                if ticked_steps(item).next().is_none() {
                    cleared.insert(key);
                    continue;
                }
                cleared.remove(&key);
                // A checklist that is new under its name may be an old one that was moved.
                let lists = before.iter().filter(|(other, _)| is_new || other == path);
                let earlier = lists
                    .filter_map(|(_, list)| list.item(&item.id))
                    .max_by_key(|item| ticked_steps(item).count());
                let was_ticked = |step: &Step| {
                    earlier.is_some_and(|earlier| {
                        ticked_steps(earlier).any(|old| {
                            old.text == step.text
                                || (old.line == earlier.line() && step.line == item.line())
                        })
                    })
                };
                let steps: Vec<_> = ticked_steps(item).filter(|step| !was_ticked(step)).collect();
                if steps.is_empty() {
                    continue;
                }
                // Tests wait for the code of a later item, and land with it.
                let may_have_waited = |trailers: &Trailers| {
                    is_squashed
                        || (list.is_before(&item.id, &trailers.item)
                            && changed.iter().any(|it| may_hold_tests(it)))
                };
                let origin = match trailers.clone() {
                    Some(trailers)
                        if trailers.item == item.id
                            || (trailers.with.contains(&item.id) && may_have_waited(&trailers))
                            || is_named_as_before(&trailers, list, item, &steps) =>
                    {
                        Origin::Autodev(Box::new(trailers))
                    }
                    None if is_persons_tick(&commit.message) && changed == [path.clone()] => {
                        Origin::Person
                    }
                    _ if is_new && earlier.is_none() => Origin::Inherited,
                    _ => Origin::Hand,
                };
                let original = {
                    // A checklist may have been moved since the base.
                    let old = find_list(&at_base, path)
                        .or(at_base.first().map(|(_, list)| list).filter(|_| at_base.len() == 1));
                    old.and_then(|old| original_of(item, list, old))
                };
                if earlier.is_none_or(|earlier| ticked_steps(earlier).next().is_none()) {
                    ticks.retain(|tick| (&tick.path, &tick.item.id) != (path, &item.id));
                }
                let scopes =
                    original.into_iter().chain([item]).map(|item| item.scope.clone()).collect();
                ticks.push(Tick { scopes, ..tick(as_ticked(item, original), path, origin) });
            }
        }
    }
    ticks.retain(|tick| !cleared.contains(&(tick.path.clone(), tick.item.id.clone())));
    for (path, list) in history.at(&tip.id)? {
        for tick in ticks.iter_mut().filter(|tick| tick.path == path) {
            tick.has_dropped_check =
                list.item(&tick.item.id).is_some_and(|item| item.verify.is_none());
        }
    }
    Ok(ticks)
}

/// Also returns whether the commit is a squash. Its items then count as one that brings the others.
pub(super) fn trailers_of(commit: &Commit) -> (Option<Trailers>, bool) {
    let mut all = Trailers::parse_all(&commit.message);
    let Some(mut trailers) = all.pop() else { return (None, false) };
    let is_squashed = !all.is_empty() || Trailers::parse(&commit.message).is_none();
    for other in all {
        trailers.with.extend([other.item].into_iter().chain(other.with));
        trailers.acceptance.extend(other.acceptance);
        trailers.is_accepted |= other.is_accepted;
        trailers.evidence = trailers.evidence.max(other.evidence);
    }
    (Some(trailers), is_squashed)
}

fn find_list<'a>(lists: &'a Checklists, path: &str) -> Option<&'a Rc<Checklist>> {
    lists.iter().find(|(other, _)| other == path).map(|(_, list)| list)
}

/// The item as the branch's base has it. A new title makes a new id, but must not shed the item's
/// rules. So an item that is new is taken for one that is gone, if it is in its place or much like it.
fn original_of<'a>(item: &Item, now: &Checklist, at_base: &'a Checklist) -> Option<&'a Item> {
    if let Some(original) = at_base.item(&item.id) {
        return Some(original);
    }
    let is_gone = |old: &&Item| !old.done && now.item(&old.id).is_none();
    let likeness = |old: &Item| strsim::sorensen_dice(&old.text, &item.text);
    let most_alike =
        at_base.items.iter().filter(is_gone).max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let place = now.items.iter().position(|other| other.id == item.id)?;
    most_alike
        .filter(|old| likeness(old) >= MIN_LIKENESS)
        .or(at_base.items.get(place).filter(is_gone))
}

/// A box that is for a person is theirs to tick.
fn ticked_steps(item: &Item) -> impl Iterator<Item = &Step> {
    item.steps.iter().filter(|step| step.is_ticked && step.for_person.is_none())
}

/// 0.2.0 and earlier grouped some plans otherwise. Their commits may name one of the item's steps, or a
/// heading above it.
fn is_named_as_before(trailers: &Trailers, list: &Checklist, item: &Item, steps: &[&Step]) -> bool {
    let ids = Vec::from_iter(trailers.with.iter().chain([&trailers.item]));
    // A title that repeats has a number after its id.
    // 0.1.0 took the star of an optional box for a part of its title.
    let is_named = |title: &str| {
        let own = [ItemId::of_title(title), ItemId::of_title(&format!("* {title}"))];
        ids.iter().any(|id| own.iter().any(|own| id.starts_with(&**own)))
    };
    trailers.review.is_none()
        && list.item(&trailers.item).is_none()
        && (steps.iter().any(|step| is_named(&step.text))
            || list.headings_above(item).any(is_named))
}

/// The item as its tick has to answer for it. `original` is the item at the branch's base.
fn as_ticked(item: &Item, original: Option<&Item>) -> Item {
    // A check that the branch gives the item comes on top of the one that it had.
    let verify = match (original.and_then(|original| original.verify.as_ref()), &item.verify) {
        (Some(old), Some(new)) if old != new => Some(format!("({old}) && ({new})")),
        (old, new) => old.or(new.as_ref()).cloned(),
    };
    // Only the base can allow tests to change, and only to the very item that it names.
    let is_allowed = original.is_some_and(|original| original.text == item.text)
        && item.may_change != MayChange::Nothing;
    let allowed = original.filter(|_| is_allowed).map(|original| original.may_change.clone());
    Item {
        may_change: allowed.unwrap_or_default(),
        require: original.and_then(|original| original.require).max(item.require),
        verify,
        ..item.clone()
    }
}

/// With the checklist out of git, a commit's own word is all there is of its item.
fn item_of_ignored_checklist(commit: &Commit, trailers: &Trailers) -> Item {
    let subject = commit.message.lines().next().unwrap_or_default();
    Item::unlisted(&trailers.item, subject)
}

/// How to read each checklist: the one that the user names, those that the commits name, and those
/// with a usual name.
fn readings(
    git: &Git,
    base: &CommitId,
    commits: &[Commit],
    named: Option<&str>,
) -> Result<BTreeMap<String, Reading>> {
    let mut paths = BTreeSet::from_iter(
        named.map(|path| format!("{}{}", git.prefix, path.trim_start_matches("./"))),
    );
    let usual = ["PRD.md", "tasks/todo.md"].map(|name| format!("{}{name}", git.prefix));
    if let Some(tip) = commits.last() {
        let changed = git.changed_paths(&base.tree(), &tip.id.tree())?.into_iter();
        paths.extend(
            changed.filter(|path| usual.iter().any(|name| name.eq_ignore_ascii_case(path))),
        );
    }
    let mut reading = Reading::default();
    let mut readings = BTreeMap::new();
    let mut add = |path, grouping, tag| {
        reading.grouping = grouping;
        reading.tag = tag;
        readings.insert(path, reading.clone());
    };
    for path in paths {
        add(path, Grouping::Auto, None);
    }
    for trailers in commits.iter().filter_map(|commit| trailers_of(commit).0) {
        // No program is a checklist, whatever boxes its comments have.
        if let Some(path) = trailers.checklist.filter(|path| !is_code(path)) {
            add(path, trailers.grouping, trailers.tag);
        }
    }
    Ok(readings)
}

/// Reads the checklists commit after commit, each in the light of the last.
struct History<'a> {
    git: &'a Git,
    readings: BTreeMap<String, Reading>,
}

impl History<'_> {
    /// The boxes that an item's own commit leaves open are a person's from then on.
    fn note_steps_left(&mut self, commit: &CommitId, trailers: &Trailers, before: &Checklists) {
        let Some(path) = &trailers.checklist else { return };
        let Some(list) = find_list(before, path) else { return };
        let text = committed_plan(self.git, commit, path).unwrap_or_default();
        for id in trailers.with.iter().chain([&trailers.item]) {
            let left = list.steps_left_open_in(&text, id);
            if let Some(reading) = self.readings.get_mut(path).filter(|_| !left.is_empty()) {
                reading.for_person.entry(id.clone()).or_default().extend(left);
            }
        }
    }

    fn at(&mut self, commit: &CommitId) -> Result<Checklists> {
        let mut checklists = Vec::new();
        for (path, reading) in &mut self.readings {
            let Some((blob, size)) = self.git.find_blob(&commit.tree(), path)? else { continue };
            let text = Checklist::check_size(size)
                .and_then(|()| Checklist::decode(&self.git.read_blob(&blob)?));
            let checklist = text.and_then(|text| {
                reading.look_up(&text, &self.git.workspace(), self.git.host());
                Checklist::parse(&text, reading)
            });
            let checklist =
                checklist.or_else(|error| refuse(format!("{path} in {commit:.7}: {error}")))?;
            reading.clone_from(&checklist.reading);
            checklists.push((path.clone(), Rc::new(checklist)));
        }
        Ok(checklists)
    }
}
