//! Finds in a branch's history the commit that ticked each box.

use std::collections::BTreeSet;

use crate::checklist::{Checklist, Item};
use crate::error::{Result, refuse};
use crate::git::{Commit, Git};
use crate::schedule::{REPAIR_ID, repair};
use crate::trailers::Trailers;

pub(super) struct Tick<'a> {
    pub(super) commit: &'a Commit,
    /// With the rules that it has at the branch's base, so that no later edit can soften them.
    pub(super) item: Item,
    /// The checklist's path.
    pub(super) path: String,
    /// The own checks of all items, which the guard protects.
    pub(super) checks: Vec<String>,
    pub(super) origin: Origin,
    /// The checklist at the tip gives it no check.
    pub(super) has_dropped_check: bool,
}

impl Tick<'_> {
    pub(super) fn trailers(&self) -> Option<&Trailers> {
        if let Origin::Autodev(trailers) = &self.origin { Some(trailers) } else { None }
    }
}

pub(super) enum Origin {
    Autodev(Trailers),
    /// A commit that is not this item's.
    Hand,
    /// The box was ticked when its checklist was first committed.
    Inherited,
}

/// A box that is cleared again by the end is no tick.
pub(super) fn find<'a>(
    git: &Git,
    base: &str,
    commits: &'a [Commit],
    named: Option<&str>,
) -> Result<Vec<Tick<'a>>> {
    let Some(tip) = commits.last() else { return Ok(Vec::new()) };
    let paths = checklist_paths(git, base, commits, named)?;
    let at = |commit: &str| -> Result<Vec<(&String, Checklist)>> {
        paths
            .iter()
            .filter_map(|path| Some(read(git, commit, path).transpose()?.map(|list| (path, list))))
            .collect()
    };
    let at_base = at(base)?;
    let mut ticks: Vec<Tick<'_>> = Vec::new();
    for commit in commits {
        let trailers = Trailers::parse(&commit.message);
        let before =
            commit.parents.iter().map(|parent| at(parent)).collect::<Result<Vec<_>>>()?.concat();
        let lists = at(&commit.id)?;
        let checks =
            lists.iter().flat_map(|(_, list)| &list.items).filter_map(|item| item.verify.clone());
        let checks: Vec<_> = checks.collect();
        if let Some(trailers) = trailers.clone().filter(|trailers| trailers.item == REPAIR_ID) {
            let path = trailers.checklist.clone().unwrap_or_default();
            ticks.push(Tick {
                commit,
                item: repair(),
                path,
                checks: checks.clone(),
                origin: Origin::Autodev(trailers),
                has_dropped_check: false,
            });
        }
        for (path, list) in &lists {
            let is_new = !before.iter().any(|(other, _)| other == path);
            // A checklist that is new under its name may be an old one that was moved.
            let earlier = |id| {
                let lists = before.iter().filter(|(other, _)| is_new || other == path);
                lists.filter_map(|(_, list)| list.item(id)).map(|item| item.done).max()
            };
            for item in
                list.items.iter().filter(|item| item.done && earlier(&item.id) != Some(true))
            {
                let origin = match trailers.clone().filter(|trailers| trailers.item == item.id) {
                    Some(trailers) => Origin::Autodev(trailers),
                    None if is_new && earlier(&item.id).is_none() => Origin::Inherited,
                    None => Origin::Hand,
                };
                let original = at_base
                    .iter()
                    .find(|(other, _)| other == path)
                    .and_then(|(_, list)| list.item(&item.id));
                let mut item = item.clone();
                item.verify = original.and_then(|item| item.verify.clone()).or(item.verify);
                item.tests_may_change &= original.is_none_or(|item| item.tests_may_change);
                ticks.retain(|tick| (&tick.path, &tick.item.id) != (*path, &item.id));
                ticks.push(Tick {
                    commit,
                    item,
                    path: (*path).clone(),
                    checks: checks.clone(),
                    origin,
                    has_dropped_check: false,
                });
            }
        }
    }
    for (path, list) in at(&tip.id)? {
        ticks.retain(|tick| {
            tick.path != *path || list.item(&tick.item.id).is_none_or(|item| item.done)
        });
        for tick in ticks.iter_mut().filter(|tick| tick.path == *path) {
            tick.has_dropped_check =
                list.item(&tick.item.id).is_some_and(|item| item.verify.is_none());
        }
    }
    Ok(ticks)
}

/// The one that the user names, those that the commits name, and those with a usual name.
fn checklist_paths(
    git: &Git,
    base: &str,
    commits: &[Commit],
    named: Option<&str>,
) -> Result<BTreeSet<String>> {
    let trailers = commits.iter().filter_map(|commit| Trailers::parse(&commit.message));
    let mut paths: BTreeSet<_> = trailers.filter_map(|trailers| trailers.checklist).collect();
    paths.extend(named.map(|path| format!("{}{}", git.prefix, path.trim_start_matches("./"))));
    let usual = ["PRD.md", "tasks/todo.md"].map(|name| format!("{}{name}", git.prefix));
    if let Some(tip) = commits.last() {
        let changed = git.changed_paths(base, &tip.id)?.into_iter();
        paths.extend(
            changed.filter(|path| usual.iter().any(|name| name.eq_ignore_ascii_case(path))),
        );
    }
    Ok(paths)
}

/// `None` if the commit has no such file.
fn read(git: &Git, commit: &str, path: &str) -> Result<Option<Checklist>> {
    let Some((blob, size)) = git.find_blob(commit, path)? else { return Ok(None) };
    let checklist =
        Checklist::check_size(size).and_then(|()| Checklist::decode(&git.read_blob(&blob)?));
    checklist.map(Some).or_else(|error| refuse(format!("{path} in {commit:.7}: {error}")))
}
