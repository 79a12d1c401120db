//! Holds a change to what a browser shows. The walks that were there must still pass, its own must pass,
//! and a button that it brings must do something.

use std::collections::{BTreeMap, BTreeSet};

use super::{Rejection, Rules};
use crate::app::{Services, Walk, is_page_source, is_walk};
use crate::check::{CheckRunner, Exit, Experiment, Pictures, Played};
use crate::error::{Error, Result};
use crate::git::{Change, Git, TreeId, trees};
use crate::syntax::{Weakening, is_document, is_test_file};

/// Each takes one more walk.
const MAX_BUTTONS_TRIED: usize = 8;

/// One of a change's own walks, which has passed.
#[derive(Clone)]
pub(crate) struct OwnWalk {
    pub(crate) path: String,
    pub(super) walk: Walk,
    pub(crate) before: Played,
    pub(crate) after: Played,
}

/// What the browser has shown of a change that it has no objection to.
#[derive(Clone, Default)]
pub(crate) struct Seen {
    pub(crate) walks: Vec<OwnWalk>,
    /// It changes the source of a page, and has no walk.
    pub(crate) is_unseen: bool,
    /// The earlier walks that fail without the change too.
    pub(crate) broken_walks: Vec<String>,
    /// The earlier walks that it has changed, and that fail as they were.
    pub(super) outdated: Vec<Weakening>,
}

type Judged<T> = Result<std::result::Result<T, Rejection>>;

impl OwnWalk {
    pub(crate) fn needs_change(&self) -> bool {
        self.before.failure.is_some()
    }

    pub(crate) fn pictures(&self) -> [Option<&Pictures>; 2] {
        [self.before.pictures.as_ref(), self.after.pictures.as_ref()]
    }
}

/// A walk may gain steps, as a test may gain assertions. It may lose or change none.
pub(super) fn weakenings(
    git: &Git,
    [old, new]: [&TreeId; 2],
    changes: &[Change],
) -> Result<Vec<Weakening>> {
    let mut found = Vec::new();
    for change in changes {
        let Some(path) = change.old.as_ref().filter(|path| is_walk(path)) else { continue };
        let Ok(before) = Walk::read(git, old, path)? else { continue };
        let after = change.new.as_ref().filter(|path| is_walk(path));
        let after = after.map(|path| Walk::read(git, new, path)).transpose()?;
        if !after.is_some_and(|walk| walk.is_ok_and(|walk| walk.keeps(&before))) {
            found.push(Weakening::of_test(
                path,
                "steps of an existing walk were removed or changed.",
            ));
        }
    }
    Ok(found)
}

/// `changes` lead from the first tree to the second.
pub(super) async fn walk_pages(
    git: &Git,
    ends @ [base, tree]: [&TreeId; 2],
    changes: &[Change],
    rules: &Rules,
    runner: &mut impl CheckRunner,
) -> Judged<Seen> {
    let paths = || changes.iter().flat_map(Change::paths);
    let own = Vec::from_iter(
        changes.iter().filter_map(|it| it.new.as_ref()).filter(|path| is_walk(path)),
    );
    let pages = Vec::from_iter(paths().filter(|path| is_page_source(path) && !is_test_file(path)));
    let mut seen = Seen { is_unseen: own.is_empty() && !pages.is_empty(), ..Seen::default() };
    let has_application = match Services::in_tree(git, tree, &rules.folder)? {
        Ok(services) => services.application().is_some(),
        Err(problem) => return Ok(Err(Rejection::BadFile(problem))),
    };
    if seen.is_unseen && rules.needs_walks && (has_application || rules.is_new_project) {
        return Ok(Err(Rejection::NoWalk { page: pages[0].clone(), has_application }));
    }
    if !has_application
        && own.is_empty()
        && !paths().any(|path| Services::is_file(path, &rules.folder))
    {
        return Ok(Ok(seen));
    }

    let mut passed = Vec::new();
    for path in &own {
        let walk = match Walk::read(git, tree, path)? {
            Ok(walk) => walk,
            Err(problem) => return Ok(Err(Rejection::BadFile(problem))),
        };
        let played = runner.play_with_retry(tree, &walk).await?;
        if played.lacks_application && has_application {
            check_services_start(base, runner).await?;
        }
        if played.failure.is_some() {
            return Ok(Err(Rejection::failed_walk(path, &played, false)));
        }
        passed.push((walk, played));
    }
    match play_earlier_walks(git, ends, changes, rules, &mut seen, runner).await? {
        Ok(earlier) => passed.extend(earlier),
        Err(rejection) => return Ok(Err(rejection)),
    }
    for (path, (walk, after)) in own.into_iter().zip(&passed) {
        let before = runner.play(base, walk, false).await?;
        seen.walks.push(OwnWalk {
            path: path.clone(),
            walk: walk.clone(),
            before,
            after: after.clone(),
        });
    }
    Ok(match dead_button(git, ends, changes, &passed, &seen, runner).await? {
        Some(rejection) => Err(rejection),
        None => Ok(seen),
    })
}

/// What fails without the change too is the machine's fault, and must cost no coder an attempt.
pub(super) async fn check_services_start(
    base: &TreeId,
    runner: &mut impl CheckRunner,
) -> Result<()> {
    let experiment = Experiment { purpose: "Without the change", ..Default::default() };
    let result = runner.experiment(base, "true", &experiment).await?;
    match result.exit {
        Exit::NoService(problem) => Err(Error::Failed(format!(
            "{problem}, also without the item's change.{}",
            result.service_logs
        ))),
        _ => Ok(()),
    }
}

/// The walks of a tree that are about the folder in which the commands run.
pub(crate) fn walks_in(git: &Git, tree: &TreeId, folder: &str) -> Result<Vec<String>> {
    let paths = trees::files(git, tree)?.into_iter().map(|file| file.path);
    Ok(paths.filter(|path| is_walk(path) && path.starts_with(folder)).collect())
}

/// Plays them as they were, and returns those that pass.
async fn play_earlier_walks(
    git: &Git,
    [base, tree]: [&TreeId; 2],
    changes: &[Change],
    rules: &Rules,
    seen: &mut Seen,
    runner: &mut impl CheckRunner,
) -> Judged<Vec<(Walk, Played)>> {
    let mut passed = Vec::new();
    if changes.iter().flat_map(Change::paths).all(|path| is_document(path)) && !rules.only_checks {
        return Ok(Ok(passed));
    }
    for path in walks_in(git, base, &rules.folder)? {
        let is_changed = changes.iter().any(|change| change.old.as_ref() == Some(&path));
        let Ok(walk) = Walk::read(git, base, &path)? else {
            seen.broken_walks.extend((!is_changed).then_some(path));
            continue;
        };
        let played = runner.play_with_retry(tree, &walk).await?;
        if played.failure.is_none() {
            passed.push((walk, played));
            continue;
        }
        if played.lacks_application {
            check_services_start(base, runner).await?;
        }
        if runner.play(base, &walk, false).await?.failure.is_some() {
            seen.broken_walks.extend((!is_changed).then_some(path));
        } else if is_changed {
            let failure = played.failure.unwrap_or_default();
            seen.outdated.push(Weakening::of_test(
                &path,
                format!("the walk was changed, and fails as it was. {failure}"),
            ));
        } else {
            return Ok(Err(Rejection::failed_walk(&path, &played, true)));
        }
    }
    Ok(Ok(passed))
}

/// A walk may only look for a button, so the controller presses each new one that no walk has seen work.
async fn dead_button(
    git: &Git,
    [base, tree]: [&TreeId; 2],
    changes: &[Change],
    passed: &[(Walk, Played)],
    seen: &Seen,
    runner: &mut impl CheckRunner,
) -> Result<Option<Rejection>> {
    let working = BTreeSet::from_iter(passed.iter().flat_map(|(_, played)| &played.working));
    let mut untried = BTreeMap::new();
    for (walk, played) in passed {
        for (name, steps) in played.buttons.iter().filter(|(name, _)| !working.contains(name)) {
            untried.entry(name).or_insert_with(|| walk.up_to_button(*steps, name));
        }
    }
    if untried.is_empty() {
        return Ok(None);
    }
    // A name may be put together, as "Delete milk" is. Its first word is then what the source has.
    let label = |name: &str| name.split(' ').next().unwrap_or_default().to_lowercase();
    let [old, new] = sources(git, [base, tree], changes)?;
    let is_old =
        |name: &String| seen.walks.iter().any(|walk| walk.before.buttons.contains_key(name));
    let is_new = |name: &&String| {
        let label = label(name);
        !label.is_empty()
            && !is_old(name)
            && new.matches(&label).count() > old.matches(&label).count()
    };
    for (name, walk) in untried.iter().filter(|(name, _)| is_new(name)).take(MAX_BUTTONS_TRIED) {
        let is_dead = |played: &Played| played.failure.is_none() && !played.working.contains(*name);
        let played = runner.play(tree, walk, true).await?;
        if is_dead(&played) && !is_dead(&runner.play(base, walk, false).await?) {
            return Ok(Some(Rejection::DeadButton {
                name: (*name).clone(),
                details: played.details,
            }));
        }
    }
    Ok(None)
}

/// The product's files that have changed, as they were and as they are, in lower case.
fn sources(git: &Git, [base, tree]: [&TreeId; 2], changes: &[Change]) -> Result<[String; 2]> {
    let mut texts = [String::new(), String::new()];
    for change in changes {
        for (text, tree, path) in [(0, base, &change.old), (1, tree, &change.new)] {
            if let Some(path) =
                path.as_ref().filter(|path| !is_test_file(path) && !is_document(path))
            {
                texts[text].push_str(&git.read(tree, path)?.unwrap_or_default().to_lowercase());
            }
        }
    }
    Ok(texts)
}
