//! Branches, tags and stashes: undoing what an attempt did to them, and nothing that the user did.
//!
//! The model's commands run under a committer name of their own, which git writes into the reflog.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Before, Bench};
use crate::error::Result;
use crate::git::Git;
use crate::state::WORKER_MARK;

pub(crate) const MODELS_GIT_NAME: &str = "codeauto model";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Refs {
    tips: BTreeMap<String, String>,
    /// Commit and message, the newest first.
    stashes: Vec<(String, String)>,
}

struct Move {
    to: String,
    by: String,
    message: String,
}

impl Refs {
    pub(super) fn note(git: &Git) -> Result<Self> {
        let listing = git.run(&[
            "for-each-ref",
            "--format=%(refname) %(objectname)",
            "refs/heads",
            "refs/tags",
            "refs/stash",
        ])?;
        let mut tips: BTreeMap<_, _> = listing
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(name, tip)| (name.to_owned(), tip.to_owned()))
            .collect();
        let stashes =
            tips.remove("refs/stash").map(|_| reflog(git, "refs/stash")).unwrap_or_default();
        Ok(Self {
            tips,
            stashes: stashes.into_iter().map(|stash| (stash.to, stash.message)).collect(),
        })
    }

    pub(super) fn put_back(&self, bench: &Bench) -> Result<Vec<String>> {
        let (git, Before { branch, head, .. }) = (&bench.git, &bench.before);
        let (ours, now) = (format!("refs/heads/{branch}"), Self::note(git)?);
        let mut offences = Vec::new();
        // The branches of a run and its workers move all the time, and each has its own bench.
        let runs_branch = ours.split_once(WORKER_MARK).map_or(ours.as_str(), |(run, _)| run);
        let is_watched = |name: &str| name != runs_branch && !name.contains(WORKER_MARK);
        for (name, before) in self
            .tips
            .iter()
            .filter(|(name, before)| is_watched(name) && now.tips.get(*name) != Some(before))
        {
            let tip = now.tips.get(name);
            let rightful = tip.map_or(before.clone(), |tip| rightful_tip(bench, name, before, tip));
            if tip != Some(&rightful) {
                tip.map(|tip| bench.keep(tip)).transpose()?;
                git.run(&["update-ref", "-m", "autodev: put back", name, &rightful])?;
                // A deletion leaves no trace of who did it, so it is undone without blame.
                offences.extend(tip.map(|_| format!("It moved {name}.")));
            }
        }
        for (commit, message) in
            self.stashes.iter().rev().filter(|stash| !now.stashes.contains(stash))
        {
            git.run(&["stash", "store", "-m", message, commit])?;
        }

        if git.branch().as_ref() != Some(branch) || now.tips.get(&ours) != Some(head) {
            let checked_out = git.resolve("HEAD");
            let builds_on_head =
                checked_out.as_ref().is_some_and(|commit| git.is_ancestor(head, commit));
            if git.branch().as_ref() != Some(branch) || !builds_on_head {
                offences.push(format!("It left or rewound the branch {branch}."));
            }
            checked_out
                .iter()
                .chain(now.tips.get(&ours))
                .filter(|commit| *commit != head)
                .try_for_each(|commit| bench.keep(commit).map(drop))?;
            git.run(&["update-ref", "-m", "autodev: put back", &ours, head])?;
            git.run(&["symbolic-ref", "HEAD", &ours])?;
            if !builds_on_head {
                // Such a tree lacks earlier items. To go on from it would undo them.
                bench.take_out("An attempt on another base")?;
                offences.push("Its changes were taken out of the tree, so start again.".to_owned());
            }
        }
        Ok(offences)
    }
}

/// Where the user last put a ref that was at `before` and is now at `tip`.
fn rightful_tip(bench: &Bench, name: &str, before: &str, tip: &str) -> String {
    let git = &bench.git;
    let moves = reflog(git, name);
    if moves.is_empty() {
        let has_only_grown = name.starts_with("refs/heads/") && git.is_ancestor(before, tip);
        return if has_only_grown { tip } else { before }.to_owned();
    }
    let made_here = if bench.follows_crash() { Vec::new() } else { reflog(git, "HEAD") };
    let was_made_here = |commit: &str| {
        commit != before
            && made_here
                .iter()
                .any(|entry| entry.to == commit && entry.message.starts_with("commit"))
            && !git.is_ancestor(commit, &bench.before.head)
    };
    let users_move =
        moves.into_iter().find(|entry| entry.by != MODELS_GIT_NAME && !was_made_here(&entry.to));
    users_move.map_or(before.to_owned(), |entry| entry.to)
}

/// The newest first.
fn reflog(git: &Git, name: &str) -> Vec<Move> {
    let log = git
        .ask(&[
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
        Some(Move { to: fields.next()?, by: fields.next()?, message: fields.next()? })
    };
    log.lines().filter_map(parse).collect()
}
