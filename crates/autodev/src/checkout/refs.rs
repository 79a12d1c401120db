//! Branches, tags and stashes: undoing what an attempt did to them, and nothing that the user did.
//!
//! The model's commands run under a committer name of their own, which git writes into the reflog.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Snapshot;
use crate::check::MODELS_GIT_NAME;
use crate::error::Result;
use crate::git::{CommitId, Git};
use crate::state::WORKER_MARK;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Refs {
    tips: BTreeMap<String, CommitId>,
    /// Commit and message, the newest first.
    stashes: Vec<(CommitId, String)>,
    /// The ref that `HEAD` names.
    #[serde(skip)]
    checked_out: Option<String>,
}

struct Move {
    to: CommitId,
    by: String,
    message: String,
}

impl Refs {
    pub(super) fn read(git: &Git) -> Result<Self> {
        let listing = git.run(&[
            "for-each-ref",
            "--format=%(HEAD)%(refname) %(objectname)",
            "refs/heads",
            "refs/tags",
            "refs/stash",
        ])?;
        let (mut tips, mut checked_out) = (BTreeMap::new(), None);
        for (marked, tip) in listing.lines().filter_map(|line| line.trim_start().split_once(' ')) {
            let name = marked.trim_start_matches('*').to_owned();
            if marked.starts_with('*') {
                checked_out = Some(name.clone());
            }
            tips.insert(name, CommitId::new(tip));
        }
        let stashes =
            tips.remove("refs/stash").map(|_| reflog(git, "refs/stash")).unwrap_or_default();
        Ok(Self {
            tips,
            checked_out,
            stashes: stashes.into_iter().map(|stash| (stash.to, stash.message)).collect(),
        })
    }

    /// Makes the refs what they were, but for what the user has done to them. Says what had been changed.
    pub(super) fn restore(&self, snapshot: &mut Snapshot) -> Result<Vec<String>> {
        let now = Self::read(snapshot.git())?;
        let mut violations = self.restore_others(&now, snapshot)?;
        let coder = snapshot.attribution();
        let has_dropped =
            ["clear", "drop", "pop"].iter().any(|verb| coder.has_run(&["git", "stash", verb]));
        for stash @ (commit, message) in self.stashes.iter().rev() {
            if now.stashes.contains(stash) {
                continue;
            }
            if has_dropped {
                snapshot.git().run(&["stash", "store", "-m", message, commit])?;
            } else {
                snapshot.keep_and_tell(commit, &format!("The stash \"{message}\" is gone"))?;
            }
        }
        violations.extend(now.restore_own_branch(snapshot)?);
        Ok(violations)
    }

    fn restore_others(&self, now: &Self, snapshot: &Snapshot) -> Result<Vec<String>> {
        // The branches of a run and its workers move all the time, and each has its own snapshot.
        let ours = format!("refs/heads/{}", snapshot.branch());
        let runs_branch = ours.split_once(WORKER_MARK).map_or(ours.as_str(), |(run, _)| run);
        let mut violations = Vec::new();
        for (name, before) in &self.tips {
            let tip = now.tips.get(name);
            if name == runs_branch || name.contains(WORKER_MARK) || tip == Some(before) {
                continue;
            }
            let mut rightful = before.clone();
            if let Some(tip) = tip {
                rightful = rightful_tip(snapshot, name, before, tip);
                if rightful == *tip {
                    continue;
                }
                snapshot.keep_and_tell(tip, &format!("{name} was put back"))?;
                violations.push(format!("It moved {name}."));
            } else if !was_named(snapshot, name) {
                // A deletion leaves no trace of who did it.
                snapshot.keep_and_tell(before, &format!("{name} is gone"))?;
                continue;
            }
            snapshot.git().run(&["update-ref", "-m", "autodev: put back", name, &rightful])?;
        }
        Ok(violations)
    }

    /// Commits that the attempt made on the branch are undone without blame: their changes stay in the tree.
    fn restore_own_branch(&self, snapshot: &mut Snapshot) -> Result<Vec<String>> {
        let (git, branch, head) = (snapshot.git(), snapshot.branch(), snapshot.head());
        let ours = format!("refs/heads/{branch}");
        let is_on_branch = self.checked_out.as_ref() == Some(&ours);
        let mut violations = Vec::new();
        if is_on_branch && self.tips.get(&ours) == Some(head) {
            return Ok(violations);
        }
        let checked_out = git.resolve("HEAD");
        let builds_on_head =
            checked_out.as_ref().is_some_and(|commit| git.is_ancestor(head, commit));
        if !is_on_branch || !builds_on_head {
            violations.push(format!("It left or rewound the branch {branch}."));
        }
        for commit in checked_out.iter().chain(self.tips.get(&ours)) {
            if commit != head {
                snapshot.keep_and_tell(
                    commit,
                    "The run's branch was put back, as only autodev commits there",
                )?;
            }
        }
        git.run(&["update-ref", "-m", "autodev: put back", &ours, head])?;
        git.run(&["symbolic-ref", "HEAD", &ours])?;
        if !builds_on_head {
            // Such a tree lacks earlier items. To go on from it would undo them.
            snapshot.archive_and_reset("An attempt on another base")?;
            violations.push("Its changes were taken out of the tree, so start again.".to_owned());
        }
        Ok(violations)
    }
}

fn was_named(snapshot: &Snapshot, name: &str) -> bool {
    let short = name.splitn(3, '/').last().unwrap_or(name);
    ["branch", "tag", "update-ref"]
        .iter()
        .any(|verb| snapshot.attribution().has_run(&["git", verb, short]))
}

/// Where the user last put a ref that was at `before` and is now at `tip`.
fn rightful_tip(snapshot: &Snapshot, name: &str, before: &CommitId, tip: &CommitId) -> CommitId {
    let git = snapshot.git();
    let moves = reflog(git, name);
    if moves.is_empty() {
        // Without a reflog nobody can be blamed, so a branch that has only grown is left.
        let has_only_grown = name.starts_with("refs/heads/") && git.is_ancestor(before, tip);
        return if has_only_grown { tip } else { before }.clone();
    }
    // A command can give itself the user's name, but its commits are still in this checkout's reflog.
    let made_here = if snapshot.follows_crash() { Vec::new() } else { reflog(git, "HEAD") };
    let was_made_here = |commit: &CommitId| {
        commit != before
            && made_here
                .iter()
                .any(|entry| entry.to == *commit && entry.message.starts_with("commit"))
            && !git.is_ancestor(commit, snapshot.head())
    };
    let users_move =
        moves.into_iter().find(|entry| entry.by != MODELS_GIT_NAME && !was_made_here(&entry.to));
    users_move.map_or(before.clone(), |entry| entry.to)
}

/// The newest first.
fn reflog(git: &Git, name: &str) -> Vec<Move> {
    let log = git
        .try_run(&[
            "log",
            "--walk-reflogs",
            "--no-show-signature",
            "-n",
            "500",
            "--format=%H%x00%gn%x00%gs",
            name,
            "--",
        ])
        .unwrap_or_default();
    let parse = |line: &str| {
        let mut fields = line.split('\0').map(str::to_owned);
        Some(Move {
            to: CommitId::new(fields.next()?),
            by: fields.next()?,
            message: fields.next()?,
        })
    };
    log.lines().filter_map(parse).collect()
}
